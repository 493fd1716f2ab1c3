//! Holds the rewrites of terms, and what is drawn from facts, against the numbers that the interpreter computes.

use fastrand::Rng;

use super::atoms::{Part, Symbol, Variable};
use super::facts::Ground;
use super::floats::{Freedoms, Operation};
use super::integers::{Decision, Start, decide};
use super::solver::Answer;
use super::terms::{FALSE, Node, TRUE, Term, Terms};
use super::unproved::Unproved;
use crate::ir::{Flags, Predicate};
use crate::semantics::{FloatOp, Format, IntOp, compare, overflows, signed, truncate};

const WIDTHS: [u8; 7] = [1, 3, 8, 16, 32, 64, 128];
const INT_OPS: [IntOp; 21] = {
    use IntOp::*;
    [
        Add,
        Sub,
        Mul,
        UDiv,
        SDiv,
        URem,
        SRem,
        Shl,
        LShr,
        AShr,
        And,
        Or,
        Xor,
        SMin,
        SMax,
        UMin,
        UMax,
        CountOnes,
        LeadingZeros,
        TrailingZeros,
        ReverseBits,
    ]
};
const PREDICATES: [Predicate; 10] = {
    use Predicate::*;
    [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle]
};

/// Terms beside the numbers that they stand for, on one input.
struct Twins {
    rng: Rng,
    terms: Terms,
    variables: Vec<u128>,
    pairs: Vec<(Term, u128)>,
}

fn resized(value: u128, from: u8, to: u8, is_signed: bool) -> u128 {
    truncate(if is_signed { signed(value, from) as u128 } else { value }, to)
}

impl Twins {
    fn new(seed: u64) -> Twins {
        Twins { rng: Rng::with_seed(seed), terms: Terms::new(), variables: Vec::new(), pairs: Vec::new() }
    }

    fn number(&mut self, bits: u8) -> u128 {
        let near = [0, 1 << self.rng.u8(..bits), 1 << (bits - 1), self.rng.u128(..)][self.rng.usize(..4)];
        truncate(near.wrapping_add(self.rng.i128(-2..3) as u128), bits)
    }

    fn leaf(&mut self, value: u128, bits: u8) -> (Term, u128) {
        let index = self.variables.len() as u32;
        self.variables.push(value);
        let term = match self.rng.u8(..5) {
            0 | 1 => self.terms.constant(value, bits),
            2 => self.terms.variable(Variable::Counter(index), bits),
            _ => self.terms.variable(Variable::Input { index, part: Part::Bits }, bits),
        };
        self.pairs.push((term, value));
        (term, value)
    }

    fn operand(&mut self, bits: u8) -> (Term, u128) {
        let fitting: Vec<_> = self.pairs.iter().copied().filter(|it| self.terms.bits(it.0) == bits).collect();
        match self.rng.choice(fitting).filter(|_| self.rng.u8(..4) > 0) {
            Some(known) => known,
            None => {
                let value = self.number(bits);
                self.leaf(value, bits)
            }
        }
    }

    /// What a term is by its structure alone.
    fn evaluate(&self, root: Term) -> u128 {
        let mut values = rustc_hash::FxHashMap::<Term, u128>::default();
        for term in self.terms.closure(&[root]) {
            let (bits, of) = (self.terms.bits(term), |operand: &Term| values[operand]);
            let value = match self.terms.node(term) {
                Node::Constant(value) => *value,
                Node::Variable(Variable::Counter(index) | Variable::Input { index, .. }) => {
                    self.variables[*index as usize]
                }
                Node::Sum(sum) => {
                    sum.terms.iter().fold(sum.constant, |all, (it, by)| all.wrapping_add(of(it).wrapping_mul(*by)))
                }
                Node::Many(op, operands) => operands.iter().map(of).reduce(|a, b| op.apply(a, b, bits)).unwrap(),
                Node::Int(op, a, b) => op.apply(of(a), of(b), bits),
                Node::Not(a) | Node::IsZero(a) => u128::from(of(a) == 0),
                Node::Less { signed, a, b } => {
                    compare(if *signed { Predicate::Slt } else { Predicate::Ult }, of(a), of(b), self.terms.bits(*a))
                        .into()
                }
                Node::Overflows { op, signed, a, b } => {
                    overflows(*op, *signed, of(a), of(b), self.terms.bits(*a)).into()
                }
                Node::Resize { signed, a } => resized(of(a), self.terms.bits(*a), bits, *signed),
                Node::Ite(condition, then, otherwise) => of(if of(condition) == 1 { then } else { otherwise }),
                Node::Apply(Symbol::Int(op), operands) => op.apply(of(&operands[0]), 0, bits),
                Node::Apply(Symbol::Float { op, format }, operands) => {
                    op.apply(*format, [0, 1, 2].map(|at| operands.get(at).map_or(0, of)))
                }
                other => panic!("no test makes {other:?}"),
            };
            values.insert(term, truncate(value, bits));
        }
        values[&root]
    }

    /// One more operation, on terms and on numbers.
    fn step(&mut self) -> (Term, u128) {
        let bits = self.rng.choice(WIDTHS).unwrap();
        let ((a, x), (b, y), (condition, holds)) = (self.operand(bits), self.operand(bits), self.operand(1));
        let (terms, rng) = (&mut self.terms, &mut self.rng);
        let (is_signed, simple) = (rng.bool(), INT_OPS[rng.usize(..3)]);
        let pair = match rng.u8(..22) {
            12..15 => {
                let (op, by) = (rng.choice([IntOp::Shl, IntOp::LShr, IntOp::AShr]).unwrap(), rng.u8(..bits));
                let by = u128::from(if rng.bool() { by & !7 } else { by });
                let constant = terms.constant(by, bits);
                (terms.int(op, a, constant), op.apply(x, by, bits))
            }
            15 if bits.is_multiple_of(16) => (terms.int(IntOp::SwapBytes, a, a), IntOp::SwapBytes.apply(x, 0, bits)),
            16 => {
                let (zero, other) = (terms.constant(0, bits), rng.bool());
                let (bound, arm, z) = if other { (b, b, y) } else { (zero, terms.int(IntOp::Sub, zero, a), 0) };
                let is_less = terms.less(is_signed, a, bound);
                let holds = compare(if is_signed { Predicate::Slt } else { Predicate::Ult }, x, z, bits);
                let chosen = if other { y } else { IntOp::Sub.apply(0, x, bits) };
                (terms.ite(is_less, arm, a), if holds { chosen } else { x })
            }
            17 | 18 => {
                let op = rng.choice([IntOp::And, IntOp::Or, IntOp::Xor]).unwrap();
                (terms.int(op, a, b), op.apply(x, y, bits))
            }
            0..4 => {
                let op = rng.choice(INT_OPS).unwrap();
                (terms.int(op, a, b), op.apply(x, y, bits))
            }
            4 | 5 => (terms.int(simple, a, b), simple.apply(x, y, bits)),
            6..9 => {
                let predicate = rng.choice(PREDICATES).unwrap();
                (terms.compare(predicate, a, b), compare(predicate, x, y, bits).into())
            }
            9 if rng.bool() => {
                (terms.overflows(simple, is_signed, a, b), overflows(simple, is_signed, x, y, bits).into())
            }
            9 | 10 => (terms.ite(condition, a, b), if holds == 1 { x } else { y }),
            _ => {
                let to = rng.choice(WIDTHS).unwrap();
                (terms.resize(a, to, is_signed), resized(x, bits, to, is_signed))
            }
        };
        self.pairs.push(pair);
        pair
    }

    fn check(&self, (term, value): (Term, u128), seed: u64) {
        let (bits, node) = (self.terms.bits(term), self.terms.node(term));
        assert_eq!(self.evaluate(term), value, "seed {seed}: {node:?}");
        assert_eq!(value & !self.terms.ones(term), 0, "seed {seed}: {node:?} is {value:x}");
        assert!(!self.terms.facts.excludes(term, value, bits), "seed {seed}: {node:?} may be {value}");
        assert!(bits > 1 || value == 0 || !self.terms.is_refuted(term), "seed {seed}: {node:?} holds");
        for (is_signed, number) in [(true, signed(value, bits)), (false, value as i128)] {
            let Some((least, most)) = self.terms.range(term, is_signed) else { continue };
            assert!((least..=most).contains(&number), "seed {seed}: {node:?} is {number}, outside {least}..={most}");
        }
    }
}

fn seeds() -> std::ops::Range<u64> {
    0..if std::env::var_os("VPLANCK_FULL").is_some() { 200_000 } else { 3_000 }
}

#[test]
fn each_rewrite_gives_the_interpreters_number() {
    for seed in seeds() {
        let mut twins = Twins::new(seed);
        twins.terms.keeps_counts = seed % 4 == 0;
        for _ in 0..150 {
            let pair = twins.step();
            twins.check(pair, seed);
        }
    }
}

#[test]
fn what_is_drawn_from_true_facts_is_true() {
    for seed in seeds() {
        let mut twins = Twins::new(seed);
        twins.terms.facts.keeps_terms = seed % 2 == 0;
        for _ in 0..60 {
            let (term, value) = twins.step();
            if twins.terms.bits(term) == 1 {
                let truth = if value == 1 { term } else { twins.terms.not(term) };
                twins.terms.assume(truth, Ground::Guard);
            }
            let earlier = twins.rng.choice(twins.pairs.clone()).unwrap();
            [(term, value), earlier].into_iter().for_each(|pair| twins.check(pair, seed));
        }
    }
}

#[test]
fn a_fact_ends_with_its_scope() {
    let mut terms = Terms::new();
    let (count, four) = (terms.variable(Variable::Counter(0), 64), terms.constant(4, 64));
    let (is_short, mark) = (terms.less(false, count, four), terms.facts.mark());
    terms.assume(is_short, Ground::Guard);
    assert_eq!((terms.less(false, count, four), terms.range(count, false)), (TRUE, Some((0, 3))));
    terms.facts.rewind(mark);
    assert_eq!((terms.less(false, count, four), terms.range(count, false)), (is_short, Some((0, u64::MAX.into()))));
    assert!(terms.facts.assumptions.is_empty());
}

#[test]
fn float_rewrites_give_the_interpreters_number() {
    use Predicate::{Oeq, Oge, Ogt, Ole, Olt, One, Ord, Ueq, Uge, Ugt, Ule, Ult, Une, Uno};
    let comparisons = [Oeq, Ogt, Oge, Olt, Ole, One, Ord, Ueq, Ugt, Uge, Ult, Ule, Une, Uno].map(FloatOp::Compare);
    let others = [FloatOp::Add, FloatOp::Sub, FloatOp::Mul, FloatOp::Div, FloatOp::Neg, FloatOp::Abs];
    let format = Format::of(crate::ir::FloatKind::Float).unwrap();
    let numbers = [0.0, -0.0, 1.0, -1.0, 1.5, 1e-44, 3e38, f64::INFINITY, f64::NEG_INFINITY, f64::NAN]
        .map(|it| format.encode(it));
    let mut twins = Twins::new(0);
    for (op, x, y) in comparisons
        .into_iter()
        .chain(others)
        .flat_map(|op| numbers.into_iter().flat_map(move |x| numbers.map(|y| (op, x, y))))
    {
        let operands = [twins.leaf(x, 32).0, twins.leaf(y, 32).0, FALSE];
        let term = Freedoms::default().in_source(&mut twins.terms, Operation { op, format, operands }, Flags::empty());
        let (found, wanted) = (twins.evaluate(term), op.apply(format, [x, y, 0]));
        let are_nan = op.result(format).is_some() && format.decode(found).is_nan() && format.decode(wanted).is_nan();
        assert!(found == wanted || are_nan, "{op:?} of {x:x} and {y:x}: {found:x}, not {wanted:x}");
    }
}

#[test]
fn a_circuit_finds_just_the_value_that_an_input_gives() {
    let mut settled = 0;
    for seed in 0..seeds().end / 10 {
        let mut twins = Twins::new(seed);
        (0..12).for_each(|_| _ = twins.step());
        let mut has_value = |(term, value): (Term, u128)| {
            let number = twins.terms.constant(value, twins.terms.bits(term));
            twins.terms.equal(term, number)
        };
        let mut facts: Vec<_> = twins.pairs.iter().copied().map(&mut has_value).collect();
        let last = facts.pop().unwrap();
        assert_eq!(twins.terms.left_open(&facts, vec![last]), [last], "seed {seed}");
        let is_other = twins.terms.not(last);
        settled += u64::from(twins.terms.left_open(&facts, vec![is_other]).is_empty());
    }
    assert!(settled > seeds().end / 10 * 8 / 10, "only {settled} were settled");
}

#[test]
fn the_integers_find_a_true_model_where_an_input_shows_one() {
    let (mut models, mut ruled_out) = (0, 0);
    for seed in seeds() {
        let mut twins = Twins::new(seed);
        twins.terms.keeps_counts = seed % 4 != 0;
        (0..10 + seed % 50).for_each(|_| _ = twins.step());
        // Each bounds a value closely, so that few inputs are left.
        let mut conditions = Vec::new();
        for (term, value) in twins.pairs.clone() {
            let bits = twins.terms.bits(term);
            let (near, predicate) =
                (truncate(value ^ twins.rng.u128(..4), bits), twins.rng.choice(PREDICATES).unwrap());
            let bound = twins.terms.constant(near, bits);
            let truth = twins.terms.compare(predicate, term, bound);
            if !matches!(twins.terms.node(term), Node::Variable(_)) && twins.terms.are_linear(&[truth]) {
                conditions.push(if compare(predicate, value, near, bits) { truth } else { twins.terms.not(truth) });
            }
        }
        let mut variables = twins.terms.closure(&conditions);
        variables.retain(|&it| matches!(twins.terms.node(it), Node::Variable(_)));
        let mut pinned = conditions.clone();
        for &variable in &variables {
            let number = twins.terms.constant(twins.evaluate(variable), twins.terms.bits(variable));
            pinned.push(twins.terms.equal(variable, number));
        }
        assert!(
            !matches!(decide(&twins.terms, &pinned, &[], &mut Start::default(), 100_000).0, Decision::Impossible),
            "seed {seed}"
        );
        pinned[0..conditions.len().min(1)].iter_mut().for_each(|first| *first = twins.terms.not(*first));
        ruled_out += u64::from(matches!(
            decide(&twins.terms, &pinned, &[], &mut Start::default(), 100_000).0,
            Decision::Impossible
        ));
        match decide(&twins.terms, &conditions, &variables, &mut Start::default(), 100_000).0 {
            Decision::Impossible => panic!("seed {seed}: an input is ruled out"),
            Decision::TooHard => {}
            Decision::Model(values) => {
                for (&variable, value) in variables.iter().zip(values) {
                    if let Node::Variable(Variable::Counter(index) | Variable::Input { index, .. }) =
                        *twins.terms.node(variable)
                    {
                        twins.variables[index as usize] = value;
                    }
                }
                assert!(conditions.iter().all(|&it| twins.evaluate(it) == 1), "seed {seed}: the model is none");
                models += 1;
            }
        }
    }
    assert!(models.min(ruled_out) > seeds().end * 8 / 10, "{models} models, and {ruled_out} ruled out");
}

#[test]
fn the_solver_never_rules_out_what_an_input_shows() {
    for seed in 0..20 {
        let (mut twins, mut questions) = (Twins::new(seed), Vec::new());
        let fixed = |twins: &mut Twins, (term, value): (Term, u128)| {
            let number = twins.terms.constant(value, twins.terms.bits(term));
            twins.terms.equal(term, number)
        };
        for _ in 0..30 {
            twins.step();
            // With all earlier values given, the question is easy.
            questions.push(twins.pairs.clone().into_iter().map(|pair| fixed(&mut twins, pair)).collect());
        }
        let prover = super::Prover::new();
        let solver = prover.session(1);
        match solver.check(&twins.terms, &questions) {
            Err(Unproved::NoSolver) if std::env::var_os("CI").is_none() => return eprintln!("skipped: z3 is missing"),
            answers => assert!(answers.unwrap().iter().all(|it| !matches!(it, Answer::Impossible)), "seed {seed}"),
        }
    }
}
