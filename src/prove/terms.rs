//! Shared terms over bit vectors. Each is made in a normal form, so that equal values are mostly one term.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::atoms::{Symbol, Variable};
use super::facts::Facts;
use super::intervals::{Extent, Interval};
use crate::ir::Flags;
use crate::obligation::Assumptions;
use crate::semantics::{IntOp, signed, truncate};

pub(super) use super::atoms::{FALSE, TRUE, Term};

/// No atom is a sum or a constant.
pub(super) type Linear = crate::linear::Linear<Term, u128>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Constant(u128),
    Variable(Variable),
    Sum(Linear),
    /// An operation that is associative and commutative, with its operands sorted. For conditions, `or` is never used.
    Many(IntOp, Vec<Term>),
    Int(IntOp, Term, Term),
    Not(Term),
    IsZero(Term),
    Less {
        signed: bool,
        a: Term,
        b: Term,
    },
    Overflows {
        op: IntOp,
        signed: bool,
        a: Term,
        b: Term,
    },
    Resize {
        signed: bool,
        a: Term,
    },
    Ite(Term, Term, Term),
    /// A function of which nothing is known.
    Apply(Symbol, Vec<Term>),
}

impl Node {
    pub fn operands(&self) -> Vec<Term> {
        match *self {
            Node::Constant(_) | Node::Variable(_) => Vec::new(),
            Node::Sum(ref sum) => sum.terms.iter().map(|term| term.0).collect(),
            Node::Many(_, ref operands) | Node::Apply(_, ref operands) => operands.clone(),
            Node::Int(_, a, b) | Node::Less { a, b, .. } | Node::Overflows { a, b, .. } => vec![a, b],
            Node::Not(a) | Node::IsZero(a) | Node::Resize { a, .. } => vec![a],
            Node::Ite(condition, a, b) => vec![condition, a, b],
        }
    }
}

pub(super) struct Terms {
    nodes: IndexSet<(Node, u8), FxBuildHasher>,
    /// By term: whether it is computed from `undef`, and whether from memory or a carried value.
    has_undef: Vec<bool>,
    has_data: Vec<bool>,
    /// And whether from floats that may be regrouped, and that a flag makes poison in some orders.
    has_risky_order: Vec<bool>,
    extents: Vec<Extent>,
    /// How many casts are being worked out, one for the sake of another.
    pub cast_depth: usize,
    /// A proof of a loop reads its counts off the terms that have no data, so those are not taken apart into fields.
    pub keeps_counts: bool,
    /// An operation may then read a subnormal float as zero, so none is looked into.
    pub flushes_subnormals: bool,
    /// What the facts have taken for granted, in any scope.
    pub assumed: Assumptions,
    /// What the case that is being run takes for true. New terms are simplified by it.
    pub facts: Facts,
}

impl Linear {
    /// `self + scale * other`, in this many bits.
    pub fn plus_in(&self, other: &Linear, scale: u128, bits: u8) -> Linear {
        self.plus(other, scale).truncated(bits)
    }

    pub fn truncated(mut self, bits: u8) -> Linear {
        self.constant = truncate(self.constant, bits);
        self.terms.iter_mut().for_each(|term| term.1 = truncate(term.1, bits));
        self.terms.retain(|term| term.1 != 0);
        self
    }

    fn is_part_of(&self, other: &Linear) -> bool {
        self.terms.iter().all(|term| other.terms.binary_search_by_key(&term.0, |it| it.0).is_ok())
    }
}

impl Terms {
    pub fn new() -> Terms {
        let mut terms = Terms {
            nodes: IndexSet::default(),
            has_undef: Vec::new(),
            has_data: Vec::new(),
            has_risky_order: Vec::new(),
            extents: Vec::new(),
            cast_depth: 0,
            keeps_counts: false,
            flushes_subnormals: false,
            assumed: Assumptions::new(),
            facts: Facts::default(),
        };
        [FALSE, TRUE].into_iter().for_each(|truth| _ = terms.constant(truth.0.into(), 1));
        terms
    }

    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    pub fn node(&self, term: Term) -> &Node {
        &self.nodes[term.0 as usize].0
    }

    pub fn bits(&self, term: Term) -> u8 {
        self.nodes[term.0 as usize].1
    }

    pub fn value(&self, term: Term) -> Option<u128> {
        if let Node::Constant(value) = self.node(term) { Some(*value) } else { None }
    }

    /// Without a look at the facts.
    pub fn intern(&mut self, node: Node, bits: u8) -> Term {
        let (index, is_new) = self.nodes.insert_full((node, bits));
        if is_new {
            let (has_undef, has_data) = match &self.nodes[index].0 {
                Node::Variable(variable) => (variable.may_be_undef(), variable.is_data()),
                node => {
                    let operands = node.operands();
                    (operands.iter().any(|&it| self.has_undef(it)), operands.iter().any(|&it| self.has_data(it)))
                }
            };
            let node = &self.nodes[index].0;
            let is_risky = matches!(node, Node::Apply(Symbol::AnyOrder { flags, .. }, _) if flags.intersects(Flags::NNAN | Flags::NINF));
            let has_risky_order = is_risky || node.operands().iter().any(|&it| self.has_risky_order(it));
            self.extents.push(self.measure(node, bits));
            self.has_risky_order.push(has_risky_order);
            self.has_undef.push(has_undef);
            self.has_data.push(has_data);
        }
        Term(index as u32)
    }

    pub fn variable(&mut self, variable: Variable, bits: u8) -> Term {
        self.make(Node::Variable(variable), bits)
    }

    /// A number that no variable has yet.
    pub fn fresh_number(&self) -> u32 {
        self.nodes.len() as u32
    }

    /// Such a term may have another value at each use, so no operation on it may be rewritten.
    pub fn has_undef(&self, term: Term) -> bool {
        self.has_undef[term.0 as usize]
    }

    pub fn has_risky_order(&self, term: Term) -> bool {
        self.has_risky_order[term.0 as usize]
    }

    /// Whether it depends on more than the inputs and the counters.
    pub fn has_data(&self, term: Term) -> bool {
        self.has_data[term.0 as usize]
    }

    pub fn extent(&self, term: Term) -> Extent {
        self.extents[term.0 as usize]
    }

    pub fn is_count(&self, term: Term) -> bool {
        self.keeps_counts && !self.has_data(term)
    }

    pub fn make(&mut self, node: Node, bits: u8) -> Term {
        let term = self.intern(node, bits);
        self.facts.replacement(term)
    }

    pub fn constant(&mut self, value: u128, bits: u8) -> Term {
        self.intern(Node::Constant(truncate(value, bits)), bits)
    }

    pub fn linear(&self, term: Term) -> Linear {
        match self.node(term) {
            Node::Constant(constant) => Linear { constant: *constant, terms: Vec::new() },
            Node::Sum(sum) => sum.clone(),
            _ => Linear { constant: 0, terms: vec![(term, 1)] },
        }
    }

    pub fn sum(&mut self, sum: Linear, bits: u8) -> Term {
        match sum.terms[..] {
            [] => self.constant(sum.constant, bits),
            [(only, 1)] if sum.constant == 0 => only,
            _ => self.make(Node::Sum(sum), bits),
        }
    }

    /// `a + scale * b`.
    fn add_scaled(&mut self, a: Term, b: Term, scale: u128) -> Term {
        self.total(0, &[(a, 1), (b, scale)], self.bits(a))
    }

    /// `constant`, and each part times its scale.
    pub fn total(&mut self, constant: u128, parts: &[(Term, u128)], bits: u8) -> Term {
        let (mut constant, mut atoms) = (constant, Vec::new());
        for &(part, scale) in parts {
            let own = self.linear(part);
            constant = constant.wrapping_add(own.constant.wrapping_mul(scale));
            for (atom, by) in own.terms.into_iter().map(|(atom, by)| (atom, by.wrapping_mul(scale))) {
                match self.without_lost_extension(atom, by.trailing_zeros()).map(|plain| self.linear(plain)) {
                    Some(plain) => {
                        constant = constant.wrapping_add(plain.constant.wrapping_mul(by));
                        atoms.extend(plain.terms.into_iter().map(|(atom, own)| (atom, own.wrapping_mul(by))));
                    }
                    None => atoms.push((atom, by)),
                }
            }
        }
        self.sum(Linear::new(constant, atoms).truncated(bits), bits)
    }

    /// An associative operation on one or more operands.
    pub fn fold(&mut self, op: IntOp, operands: &[Term]) -> Term {
        operands[1..].iter().fold(operands[0], |all, &operand| self.int(op, all, operand))
    }

    pub fn offset(&mut self, a: Term, by: i128) -> Term {
        let by = self.constant(by as u128, self.bits(a));
        self.add_scaled(a, by, 1)
    }

    pub fn scaled(&mut self, a: Term, scale: u128) -> Term {
        let zero = self.constant(0, self.bits(a));
        self.add_scaled(zero, a, scale)
    }

    /// The term without its constant, and that constant.
    pub fn split(&mut self, term: Term) -> (Term, i128) {
        let (sum, bits) = (self.linear(term), self.bits(term));
        let constant = signed(sum.constant, bits);
        (if constant == 0 { term } else { self.sum(Linear { constant: 0, ..sum }, bits) }, constant)
    }

    pub fn int(&mut self, op: IntOp, a: Term, b: Term) -> Term {
        use IntOp::*;
        let (bits, right) = (self.bits(a), self.value(b));
        let is_unary = matches!(op, CountOnes | LeadingZeros | TrailingZeros | SwapBytes | ReverseBits);
        if let (Some(a), Some(b)) = (self.value(a), right.or(is_unary.then_some(0))) {
            return self.constant(op.apply(a, b, bits), bits);
        }
        let are_counts = self.is_count(a) && self.is_count(b);
        match (op, right) {
            (SwapBytes, _) if bits % 8 == 0 => self.with_bytes_swapped(a),
            _ if is_unary => self.make(Node::Apply(Symbol::Int(op), vec![a]), bits),
            (And | Mul | UMin | SMax, _) if bits == 1 => self.all([a, b]),
            (Or | UMax | SMin, _) if bits == 1 => self.any([a, b]),
            (Xor | Add | Sub, _) if bits == 1 => {
                let not_b = self.not(b);
                self.ite(a, not_b, b)
            }
            (Add, _) => self.add_scaled(a, b, 1),
            (Sub, _) => self.add_scaled(a, b, u128::MAX),
            (Mul, Some(scale)) => self.scaled(a, scale),
            (Mul, None) if self.value(a).is_some() => self.int(Mul, b, a),
            (Mul, None) if self.has_counter(a) != self.has_counter(b) => self.multiplied_out(a, b),
            (Shl, Some(by)) if by < bits.into() => self.scaled(a, 1 << by),
            (LShr | AShr, Some(0)) | (UDiv | SDiv, Some(1)) => a,
            (LShr | AShr, Some(by)) if by < bits.into() && !are_counts => self.shifted_right(a, by as u8, op == AShr),
            (UDiv, Some(by)) if by.is_power_of_two() => {
                let by = self.constant(by.trailing_zeros().into(), bits);
                self.int(LShr, a, by)
            }
            (URem, Some(by)) if by.is_power_of_two() => {
                let mask = self.constant(by - 1, bits);
                self.int(And, a, mask)
            }
            (And | Or | Xor, _) if !are_counts => self.bitwise(op, a, b),
            (And, Some(mask)) if mask > 1 && mask != truncate(u128::MAX, bits) && (mask + 1).is_power_of_two() => {
                let low = self.resize(a, mask.count_ones() as u8, false);
                self.resize(low, bits, false)
            }
            (Xor, Some(ones)) if ones == truncate(u128::MAX, bits) => self.int(Sub, b, a),
            (Or | Xor, Some(low)) if low & self.ones(a) == 0 => self.add_scaled(a, b, 1),
            (And | Or | Xor, None) if self.value(a).is_some() => self.int(op, b, a),
            (Mul | And | Or | Xor | SMin | SMax | UMin | UMax, _) => self.many(op, &[a, b]),
            _ => self.make(Node::Int(op, a, b), bits),
        }
    }

    /// Whether `atom` is a counter, or its low bits.
    pub fn is_counter(&self, atom: Term) -> bool {
        let whole = if let Node::Resize { a, .. } = *self.node(atom) { a } else { atom };
        matches!(self.node(whole), Node::Variable(Variable::Counter(_)))
    }

    pub fn has_counter(&self, term: Term) -> bool {
        self.linear(term).terms.iter().any(|&(atom, _)| self.is_counter(atom))
    }

    fn multiplied_out(&mut self, a: Term, b: Term) -> Term {
        let (sum, factor) = if self.has_counter(a) { (self.linear(a), b) } else { (self.linear(b), a) };
        let mut total = self.scaled(factor, sum.constant);
        for (atom, coefficient) in sum.terms {
            let product = self.many(IntOp::Mul, &[atom, factor]);
            total = self.add_scaled(total, product, coefficient);
        }
        total
    }

    /// `roots` and all that they are made of, operands first.
    pub fn closure(&self, roots: &[Term]) -> Vec<Term> {
        let (mut seen, mut work) = (FxHashSet::default(), roots.to_vec());
        while let Some(term) = work.pop() {
            if seen.insert(term) {
                work.extend(self.node(term).operands());
            }
        }
        let mut all: Vec<_> = seen.into_iter().collect();
        all.sort_unstable();
        all
    }

    pub fn many(&mut self, op: IntOp, operands: &[Term]) -> Term {
        let bits = self.bits(operands[0]);
        let have_no_sign = || operands.iter().all(|&it| self.ones(it) >> (bits - 1) == 0);
        let op = match op {
            IntOp::SMin if have_no_sign() => IntOp::UMin,
            IntOp::SMax if have_no_sign() => IntOp::UMax,
            _ => op,
        };
        let (ones, least) = (truncate(u128::MAX, bits), 1 << (bits - 1));
        let (identity, absorbing) = match op {
            IntOp::Mul => (1, Some(0)),
            IntOp::And | IntOp::UMin => (ones, Some(0)),
            IntOp::Or | IntOp::UMax => (0, Some(ones)),
            IntOp::SMin => (least - 1, Some(least)),
            IntOp::SMax => (least, Some(least - 1)),
            _ => (0, None),
        };
        let (mut constant, mut members, mut work) = (identity, Vec::new(), operands.to_vec());
        while let Some(operand) = work.pop() {
            match self.node(operand) {
                Node::Constant(value) => constant = op.apply(constant, *value, bits),
                // A product keeps repeated factors, so squaring again and again would double its length.
                Node::Many(inner, more) if *inner == op && more.len() < 1024 => work.extend(more),
                Node::Sum(Linear { constant: 0, terms }) if op == IntOp::Mul && terms.len() == 1 => {
                    constant = op.apply(constant, terms[0].1, bits);
                    work.push(terms[0].0);
                }
                _ => members.push(operand),
            }
        }
        if matches!(op, IntOp::And | IntOp::Or | IntOp::Xor) && bits > 1 {
            members = self.with_one_mask(op, members, &mut constant);
        }
        members.sort_unstable();
        match op {
            IntOp::Mul => {}
            IntOp::Xor => {
                members = members.chunk_by(|a, b| a == b).filter(|it| it.len() % 2 == 1).map(|it| it[0]).collect()
            }
            _ => members.dedup(),
        }
        if members.is_empty() || Some(constant) == absorbing {
            return self.constant(constant, bits);
        }
        if constant != identity && op != IntOp::Mul {
            members.push(self.constant(constant, bits));
        }
        let result = if let [only] = members[..] { only } else { self.make(Node::Many(op, members), bits) };
        if op == IntOp::Mul { self.scaled(result, constant) } else { result }
    }

    /// Those `members` of a bitwise operation that are all ones or all zeros become one, as they do on their own.
    fn with_one_mask(&mut self, op: IntOp, members: Vec<Term>, constant: &mut u128) -> Vec<Term> {
        let is_mask = |&it: &Term| self.interval(it, true) == Some(Interval { least: -1, most: 0 });
        let (masks, mut others): (Vec<_>, Vec<_>) = members.iter().partition(|it| is_mask(it));
        let [first, _, ..] = masks[..] else { return members };
        let truths: Vec<_> = masks.into_iter().map(|mask| self.field(mask, 0, 1)).collect();
        let truth = self.fold(op, &truths);
        let mask = self.resize(truth, self.bits(first), true);
        match self.value(mask) {
            Some(value) => *constant = op.apply(*constant, value, self.bits(mask)),
            None => others.push(mask),
        }
        others
    }

    /// For integers. What both arms have in common is taken out, so that a conditional sum is still a sum.
    pub fn ite(&mut self, condition: Term, then: Term, otherwise: Term) -> Term {
        let bits = self.bits(then);
        if let Node::Not(inner) = *self.node(condition) {
            return self.ite(inner, otherwise, then);
        }
        if bits == 1 || then == otherwise || self.value(condition).is_some() {
            return self.plain_ite(condition, then, otherwise);
        }
        if let Some(extreme) = self.as_extreme(condition, then, otherwise) {
            return extreme;
        }
        let (first, second, zero) = (self.linear(then), self.linear(otherwise), self.constant(0, bits));
        let (common, arms) = if second.is_part_of(&first) {
            (otherwise, [self.int(IntOp::Sub, then, otherwise), zero])
        } else if first.is_part_of(&second) {
            (then, [zero, self.int(IntOp::Sub, otherwise, then)])
        } else {
            return self.plain_ite(condition, then, otherwise);
        };
        let (scale, then) = match self.value(arms[0]) {
            Some(scale) if arms[1] == zero => (scale, self.constant(1, bits)),
            _ => (1, arms[0]),
        };
        let rest = self.plain_ite(condition, then, arms[1]);
        self.add_scaled(common, rest, scale)
    }

    /// A choice of the lesser or the greater of two numbers, or of a magnitude.
    fn as_extreme(&mut self, condition: Term, then: Term, otherwise: Term) -> Option<Term> {
        let Node::Less { signed, a, b } = *self.node(condition) else { return None };
        let (narrow, bits) = (self.bits(a), self.bits(then));
        // The comparison may have been narrowed.
        let [a, b] = [a, b].map(|it| (narrow <= bits).then(|| self.resize(it, bits, signed)));
        let (a, b) = a.zip(b)?;
        if [a, b] == [then, otherwise] || [b, a] == [then, otherwise] {
            let ops = if signed { [IntOp::SMin, IntOp::SMax] } else { [IntOp::UMin, IntOp::UMax] };
            return Some(self.many(ops[usize::from(a != then)], &[a, b]));
        }
        let is_magnitude = signed && a == otherwise && self.value(b) == Some(0) && self.are_opposite(then, otherwise);
        is_magnitude.then(|| self.many(IntOp::SMax, &[then, otherwise]))
    }

    pub fn plain_ite(&mut self, condition: Term, then: Term, otherwise: Term) -> Term {
        match (self.node(condition), self.node(then), self.node(otherwise)) {
            _ if condition == TRUE || then == otherwise => then,
            _ if condition == FALSE => otherwise,
            (&Node::Not(inner), _, _) => self.plain_ite(inner, otherwise, then),
            (_, &Node::Ite(same, inner, _), _) if same == condition => self.plain_ite(condition, inner, otherwise),
            (_, _, &Node::Ite(same, _, inner)) if same == condition => self.plain_ite(condition, then, inner),
            _ if self.bits(then) == 1 => self.choose_truth(condition, then, otherwise),
            _ => self.make(Node::Ite(condition, then, otherwise), self.bits(then)),
        }
    }
}
