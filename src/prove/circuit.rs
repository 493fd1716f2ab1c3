//! Questions as circuits, for the SAT solver that is built in. It settles what is local: which value is poison where, and
//! a few operations on narrow numbers.
//!
//! A term that is not opened up is any value, so "impossible" always carries over. Its budgets count work, not time.

use std::collections::VecDeque;

use batsat::{Callbacks, ClauseKind, Lit, SolverInterface, lbool};
use rustc_hash::{FxHashMap, FxHashSet};

use super::terms::{Node, Term, Terms};
use crate::semantics::{IntOp, signed};

/// How many operations on numbers are opened up below the conditions, in each try.
const DEPTHS: [usize; 3] = [0, 4, 10];
const MOST_GATES: usize = 60_000;
const MOST_CONFLICTS: usize = 2_000;

/// The bits of a value, from the lowest.
type Word = Vec<Lit>;

#[derive(Default)]
struct Budget {
    conflicts: usize,
}

impl Callbacks for Budget {
    fn on_new_clause(&mut self, _: &[Lit], kind: ClauseKind) {
        self.conflicts += usize::from(kind == ClauseKind::Learnt);
    }

    fn stop(&self) -> bool {
        self.conflicts > MOST_CONFLICTS
    }
}

struct Circuit<'t> {
    terms: &'t Terms,
    sat: batsat::Solver<Budget>,
    one: Lit,
    words: FxHashMap<Term, Word>,
    ands: FxHashMap<[Lit; 2], Lit>,
    xors: FxHashMap<[Lit; 2], Lit>,
}

impl Terms {
    /// Those of `faults` that are not shown to be impossible where `facts` hold.
    pub fn left_open(&self, facts: &[Term], mut faults: Vec<Term>) -> Vec<Term> {
        for depth in DEPTHS {
            if faults.is_empty() {
                break;
            }
            let mut circuit = Circuit::new(self);
            // The facts are many, and mostly far from the fault.
            circuit.build(&faults, depth);
            circuit.build(facts, depth.saturating_sub(DEPTHS[1]));
            for fact in facts {
                circuit.sat.add_clause_reuse(&mut circuit.words[fact].clone());
            }
            faults.retain(|fault| circuit.sat.solve_limited(&circuit.words[fault]) != lbool::FALSE);
        }
        faults
    }

    fn is_connective(&self, term: Term) -> bool {
        self.bits(term) == 1 && matches!(self.node(term), Node::Constant(_) | Node::Not(_) | Node::Many(IntOp::And, _))
    }
}

impl<'t> Circuit<'t> {
    fn new(terms: &'t Terms) -> Self {
        let mut sat = batsat::Solver::new(Default::default(), Budget::default());
        let one = Lit::new(sat.new_var_default(), true);
        sat.add_clause_reuse(&mut vec![one]);
        Circuit { terms, sat, one, words: Default::default(), ands: Default::default(), xors: Default::default() }
    }

    fn build(&mut self, roots: &[Term], depth: usize) {
        let (terms, mut seen, mut order) = (self.terms, FxHashSet::default(), Vec::new());
        let mut work: VecDeque<_> = roots.iter().map(|&root| (root, 0)).collect();
        while let Some((term, level)) = work.pop_front() {
            if self.words.contains_key(&term) || !seen.insert(term) {
                continue;
            }
            let is_open = terms.is_connective(term) || terms.value(term).is_some() || level < depth;
            order.push((term, is_open));
            match terms.node(term) {
                Node::Apply(..) => {}
                node if terms.is_connective(term) => {
                    node.operands().into_iter().for_each(|it| work.push_front((it, level)))
                }
                node if is_open => work.extend(node.operands().into_iter().map(|it| (it, level + 1))),
                _ => {}
            }
        }
        order.sort_unstable();
        for (term, is_open) in order {
            let has_room = terms.is_connective(term) || self.ands.len() + self.xors.len() < MOST_GATES;
            let word = if is_open && has_room { self.operation(term) } else { None };
            let word = word.unwrap_or_else(|| self.any_value(term));
            self.words.insert(term, word);
        }
    }

    fn fresh(&mut self) -> Lit {
        Lit::new(self.sat.new_var_default(), true)
    }

    fn any_value(&mut self, term: Term) -> Word {
        let ones = self.terms.ones(term);
        (0..self.terms.bits(term)).map(|bit| if ones >> bit & 1 == 1 { self.fresh() } else { !self.one }).collect()
    }

    fn number(&self, value: u128, bits: usize) -> Word {
        (0..bits)
            .map(|bit| if value.checked_shr(bit as u32).unwrap_or(0) & 1 == 1 { self.one } else { !self.one })
            .collect()
    }

    fn all(&mut self, members: &[Lit]) -> Lit {
        if members.contains(&!self.one) {
            return !self.one;
        }
        let gate = self.fresh();
        members.iter().for_each(|&member| _ = self.sat.add_clause_reuse(&mut vec![!gate, member]));
        self.sat.add_clause_reuse(&mut members.iter().map(|&member| !member).chain([gate]).collect());
        gate
    }

    fn and(&mut self, a: Lit, b: Lit) -> Lit {
        let key = [a.min(b), a.max(b)];
        match self.ands.get(&key) {
            _ if a == !b => !self.one,
            _ if a == self.one || a == b => b,
            _ if b == self.one => a,
            Some(&gate) => gate,
            None => {
                let gate = self.all(&key);
                *self.ands.entry(key).or_insert(gate)
            }
        }
    }

    fn or(&mut self, a: Lit, b: Lit) -> Lit {
        !self.and(!a, !b)
    }

    fn xor(&mut self, a: Lit, b: Lit) -> Lit {
        let key = [a.min(b), a.max(b)];
        match self.xors.get(&key) {
            _ if a.var() == b.var() => {
                if a == b {
                    !self.one
                } else {
                    self.one
                }
            }
            _ if a.var() == self.one.var() => {
                if a == self.one {
                    !b
                } else {
                    b
                }
            }
            _ if b.var() == self.one.var() => self.xor(b, a),
            Some(&gate) => gate,
            None => {
                let gate = self.fresh();
                for clause in [[!a, !b, !gate], [a, b, !gate], [a, !b, gate], [!a, b, gate]] {
                    self.sat.add_clause_reuse(&mut clause.into());
                }
                *self.xors.entry(key).or_insert(gate)
            }
        }
    }

    fn choose(&mut self, condition: Lit, then: &[Lit], otherwise: &[Lit]) -> Word {
        let choose_bit = |(&then, &otherwise): (&Lit, &Lit)| {
            let ways = [self.and(condition, then), self.and(!condition, otherwise)];
            if then == otherwise { then } else { self.or(ways[0], ways[1]) }
        };
        then.iter().zip(otherwise).map(choose_bit).collect()
    }

    /// With the carry that comes out.
    fn add(&mut self, a: &[Lit], b: &[Lit], mut carry: Lit) -> (Word, Lit) {
        let mut sum = Vec::new();
        for (&a, &b) in a.iter().zip(b) {
            let half = self.xor(a, b);
            sum.push(self.xor(half, carry));
            let ways = [self.and(a, b), self.and(half, carry)];
            carry = self.or(ways[0], ways[1]);
        }
        (sum, carry)
    }

    fn subtract(&mut self, a: &[Lit], b: &[Lit]) -> (Word, Lit) {
        self.add(a, &Vec::from_iter(b.iter().map(|&bit| !bit)), self.one)
    }

    fn multiply(&mut self, a: &[Lit], b: &[Lit]) -> Word {
        let mut product = self.number(0, a.len());
        for (by, &bit) in b.iter().enumerate() {
            if bit != !self.one {
                let row: Word = a[..a.len() - by].iter().map(|&other| self.and(bit, other)).collect();
                let (high, _) = self.add(&product[by..], &row, !self.one);
                product[by..].copy_from_slice(&high);
            }
        }
        product
    }

    fn resized(&self, a: &[Lit], bits: usize, is_signed: bool) -> Word {
        let fill = if is_signed { a[a.len() - 1] } else { !self.one };
        a.iter().copied().chain(std::iter::repeat(fill)).take(bits).collect()
    }

    fn less(&mut self, is_signed: bool, a: &[Lit], b: &[Lit]) -> Lit {
        let [a, b] = [a, b].map(|word| self.resized(word, a.len() + 1, is_signed));
        self.subtract(&a, &b).0[a.len() - 1]
    }

    fn equal(&mut self, a: &[Lit], b: &[Lit]) -> Lit {
        let alike: Word = a.iter().zip(b).map(|(&a, &b)| !self.xor(a, b)).collect();
        self.all(&alike)
    }

    /// The parts of a sum with a positive coefficient and its constant, and those with a negative one.
    fn sides_of_sum(&mut self, term: Term) -> Option<[Word; 2]> {
        let (sum, bits) = (self.terms.linear(term), self.terms.bits(term));
        let mut sides = [sum.constant, 0].map(|start| self.number(start, bits.into()));
        for (atom, by) in sum.terms {
            let (by, atom) = (signed(by, bits), self.words.get(&atom)?.clone());
            let part = self.multiply(&atom, &self.number(by.unsigned_abs(), bits.into()));
            let side = &mut sides[usize::from(by < 0)];
            *side = self.add(side, &part, !self.one).0;
        }
        Some(sides)
    }

    /// `None` for what has no small circuit.
    fn operation(&mut self, term: Term) -> Option<Word> {
        let (terms, bits) = (self.terms, usize::from(self.terms.bits(term)));
        let operands =
            terms.node(term).operands().iter().map(|it| self.words.get(it).cloned()).collect::<Option<Vec<_>>>()?;
        Some(match (terms.node(term), &operands[..]) {
            (&Node::Constant(value), _) => self.number(value, bits),
            (Node::Not(_), [a]) => vec![!a[0]],
            (Node::Many(IntOp::And, _), _) if bits == 1 => vec![self.all(&operands.concat())],
            (Node::Sum(_), _) => {
                let [plus, minus] = self.sides_of_sum(term)?;
                self.subtract(&plus, &minus).0
            }
            (&Node::IsZero(gap), [word]) => {
                // Two words are far more easily seen to be equal than their difference is to be zero.
                let zero = self.number(0, word.len());
                let is_zero = self.equal(word, &zero);
                if let Some([plus, minus]) = self.sides_of_sum(gap) {
                    let are_equal = self.equal(&plus, &minus);
                    self.sat.add_clause_reuse(&mut vec![!is_zero, are_equal]);
                    self.sat.add_clause_reuse(&mut vec![is_zero, !are_equal]);
                }
                vec![is_zero]
            }
            (&Node::Less { signed, .. }, [a, b]) => vec![self.less(signed, a, b)],
            (&Node::Overflows { op, signed, b: right, .. }, [a, b]) => {
                let wide = if op == IntOp::Mul { 2 * a.len() } else { a.len() + 1 };
                let [x, y] = [a, b].map(|word| self.resized(word, wide, signed));
                let exact = self.binary(op, &x, &y, terms.value(right))?;
                let again = self.resized(&exact[..a.len()], wide, signed);
                vec![!self.equal(&exact, &again)]
            }
            (&Node::Resize { signed, .. }, [a]) => self.resized(a, bits, signed),
            (Node::Ite(..), [condition, then, otherwise]) => self.choose(condition[0], then, otherwise),
            (&Node::Int(op, _, right), [a, b]) => self.binary(op, a, b, terms.value(right))?,
            (&Node::Many(op, _), [first, others @ ..]) => {
                others.iter().try_fold(first.clone(), |all, other| self.binary(op, &all, other, None))?
            }
            _ => return None,
        })
    }

    /// `constant` is the value of `b`, if it has only one.
    fn binary(&mut self, op: IntOp, a: &[Lit], b: &[Lit], constant: Option<u128>) -> Option<Word> {
        const WIDEST_PRODUCT: usize = 16;
        let pairs = a.iter().zip(b);
        Some(match op {
            IntOp::Add => self.add(a, b, !self.one).0,
            IntOp::Sub => self.subtract(a, b).0,
            IntOp::Mul if constant.is_some() || a.len() <= WIDEST_PRODUCT => self.multiply(a, b),
            IntOp::And => pairs.map(|(&a, &b)| self.and(a, b)).collect(),
            IntOp::Or => pairs.map(|(&a, &b)| self.or(a, b)).collect(),
            IntOp::Xor => pairs.map(|(&a, &b)| self.xor(a, b)).collect(),
            IntOp::SMin | IntOp::UMin | IntOp::SMax | IntOp::UMax => {
                let is_less = self.less(matches!(op, IntOp::SMin | IntOp::SMax), a, b);
                self.choose(if matches!(op, IntOp::SMin | IntOp::UMin) { is_less } else { !is_less }, a, b)
            }
            IntOp::Shl | IntOp::LShr | IntOp::AShr => {
                let (fill, mut word) = (if op == IntOp::AShr { a[a.len() - 1] } else { !self.one }, a.to_vec());
                for (power, &is_set) in b.iter().enumerate() {
                    let by = 1usize << power.min(16);
                    let from = |at: usize| if op == IntOp::Shl { at.checked_sub(by) } else { Some(at + by) };
                    let shifted: Word =
                        (0..a.len()).map(|at| *from(at).and_then(|at| word.get(at)).unwrap_or(&fill)).collect();
                    word = self.choose(is_set, &shifted, &word);
                }
                word
            }
            _ => return None,
        })
    }
}
