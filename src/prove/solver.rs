//! Answers questions on terms: in `integers` where that settles them, and else by an SMT solver, in SMT-LIB.

use easy_smt::{Context, ContextBuilder, SExpr};
use rustc_hash::FxHashMap;

use super::atoms::Symbol;
use super::integers::{self, Decision};
use super::session::{Question, Session};
use super::terms::{Node, TRUE, Term, Terms};
use super::unproved::Unproved;
use crate::semantics::{IntOp, signed};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Answer {
    Possible,
    Impossible,
    Unknown,
}

/// What a question is asked of.
#[derive(Clone, Copy)]
pub(super) enum Logic {
    Integers,
    Bits,
}

/// The most work that one question gets as integers.
const MOST_INTEGER_WORK: u64 = 400_000;
const INTEGER_STEPS_PER_WORK: u64 = 10;

pub(super) type Model = FxHashMap<Term, u128>;

struct Script<'s> {
    terms: &'s Terms,
    smt: Context,
    text: String,
    functions: FxHashMap<(Symbol, Vec<u8>, u8), SExpr>,
}

impl<'s> Script<'s> {
    fn call(&self, name: &str, operands: impl IntoIterator<Item = SExpr>) -> SExpr {
        self.smt.list([self.smt.atom(name)].into_iter().chain(operands).collect())
    }

    fn indexed(&self, name: &str, indices: &[u32], operand: SExpr) -> SExpr {
        let head =
            self.call("_", [self.smt.atom(name)].into_iter().chain(indices.iter().map(|&it| self.smt.numeral(it))));
        self.smt.list(vec![head, operand])
    }

    fn say(&mut self, name: &str, operands: impl IntoIterator<Item = SExpr>) {
        self.text += &format!("{}\n", self.smt.display(self.call(name, operands)));
    }

    fn sort(&self, bits: u8) -> SExpr {
        self.smt.bit_vec_sort(self.smt.numeral(bits))
    }

    fn number(&self, value: u128, bits: u8) -> SExpr {
        self.call(
            "_",
            [self.smt.atom(format!("bv{}", crate::semantics::truncate(value, bits))), self.smt.numeral(bits)],
        )
    }

    /// A term of one bit is a `Bool`.
    fn name(&self, term: Term) -> SExpr {
        self.smt.atom(format!("t{}", term.0))
    }

    fn vector(&self, term: Term) -> SExpr {
        match (self.terms.value(term), self.terms.bits(term)) {
            (Some(value), bits) => self.number(value, bits),
            (None, 1) => self.smt.ite(self.name(term), self.number(1, 1), self.number(0, 1)),
            _ => self.name(term),
        }
    }

    fn extended(&self, operand: SExpr, by: u8, is_signed: bool) -> SExpr {
        self.indexed(if is_signed { "sign_extend" } else { "zero_extend" }, &[by.into()], operand)
    }

    fn operation(&self, op: IntOp, a: SExpr, b: SExpr) -> SExpr {
        let extreme = |test: &str| self.smt.ite(self.call(test, [a, b]), a, b);
        match op {
            IntOp::SMin => extreme("bvslt"),
            IntOp::SMax => extreme("bvsgt"),
            IntOp::UMin => extreme("bvult"),
            IntOp::UMax => extreme("bvugt"),
            _ => self.call(&format!("bv{op:?}").to_lowercase(), [a, b]),
        }
    }

    fn truth(&mut self, term: Term) -> SExpr {
        match *self.terms.node(term) {
            Node::Not(a) => self.smt.not(self.name(a)),
            Node::Many(IntOp::And, ref members) => self.call("and", members.iter().map(|&it| self.name(it))),
            Node::IsZero(gap) => {
                // With each part on the side where it is positive, the solver sees an equality that it can use.
                let (sum, bits) = (self.terms.linear(gap), self.terms.bits(gap));
                let (left, right): (Vec<_>, Vec<_>) = sum.terms.iter().partition(|it| signed(it.1, bits) > 0);
                let right: Vec<_> =
                    right.into_iter().map(|(term, by): (Term, u128)| (term, by.wrapping_neg())).collect();
                self.smt.eq(self.sum(&left, 0, bits), self.sum(&right, sum.constant.wrapping_neg(), bits))
            }
            Node::Less { signed, a, b } => {
                self.call(if signed { "bvslt" } else { "bvult" }, [a, b].map(|it| self.vector(it)))
            }
            Node::Overflows { op: IntOp::Mul, signed: is_signed, a, b }
                if self.terms.bits(a) <= 64
                    && self.terms.value(b).is_some_and(|it| signed(it, self.terms.bits(b)) > 0) =>
            {
                let (bits, by) = (self.terms.bits(a), self.terms.value(b).unwrap_or(1) as i128);
                let (least, less) = if is_signed { (-(1i128 << (bits - 1)), "bvslt") } else { (0, "bvult") };
                let [low, high] = [least, least + (1 << bits) - 1].map(|end| self.number((end / by) as u128, bits));
                self.smt.or(self.call(less, [self.vector(a), low]), self.call(less, [high, self.vector(a)]))
            }
            Node::Overflows { op, signed, a, b } => {
                let by = if op == IntOp::Mul { self.terms.bits(a) } else { 1 };
                let [a, b] = [a, b].map(|it| self.vector(it));
                let exact = self.operation(op, self.extended(a, by, signed), self.extended(b, by, signed));
                self.smt.distinct(exact, self.extended(self.operation(op, a, b), by, signed))
            }
            _ => {
                let bit = self.bits(term);
                self.smt.eq(bit, self.number(1, 1))
            }
        }
    }

    fn sum(&self, terms: &[(Term, u128)], constant: u128, bits: u8) -> SExpr {
        let scaled = |&(term, by): &(Term, u128)| match signed(by, bits) {
            1 => self.vector(term),
            -1 => self.smt.bvneg(self.vector(term)),
            _ => self.smt.bvmul(self.number(by, bits), self.vector(term)),
        };
        terms.iter().map(scaled).fold(self.number(constant, bits), |sum, it| self.smt.bvadd(sum, it))
    }

    fn function(&mut self, symbol: Symbol, operands: Vec<u8>, bits: u8) -> SExpr {
        let key = (symbol, operands, bits);
        if let Some(&known) = self.functions.get(&key) {
            return known;
        }
        let own = self.smt.atom(format!("f{}", self.functions.len()));
        self.say("declare-fun", [own, self.smt.list(key.1.iter().map(|&it| self.sort(it)).collect()), self.sort(bits)]);
        *self.functions.entry(key).or_insert(own)
    }

    fn bits(&mut self, term: Term) -> SExpr {
        let (terms, bits) = (self.terms, self.terms.bits(term));
        match *terms.node(term) {
            Node::Constant(value) => self.number(value, bits),
            Node::Variable(_) => {
                let own = self.smt.atom(format!("x{}", term.0));
                self.say("declare-fun", [own, self.smt.list(Vec::new()), self.sort(bits)]);
                own
            }
            Node::Apply(symbol, ref operands) => {
                let function = self.function(symbol, operands.iter().map(|&it| terms.bits(it)).collect(), bits);
                let all: Vec<_> = [function].into_iter().chain(operands.iter().map(|&it| self.vector(it))).collect();
                if operands.is_empty() { function } else { self.smt.list(all) }
            }
            Node::Sum(ref sum) => self.sum(&sum.terms, sum.constant, bits),
            Node::Many(op, ref members) if bits > 1 => {
                // A minimum names each operand twice, so the steps of a long one need names.
                let mut total = self.vector(members[0]);
                for (&member, step) in members[1..].iter().zip(0..) {
                    let (name, next) =
                        (self.smt.atom(format!("t{}.{step}", term.0)), self.operation(op, total, self.vector(member)));
                    self.say("define-fun", [name, self.smt.list(Vec::new()), self.sort(bits), next]);
                    total = name;
                }
                total
            }
            Node::Int(op, a, b) => self.operation(op, self.vector(a), self.vector(b)),
            Node::Resize { signed, a } if terms.bits(a) < bits => {
                self.extended(self.vector(a), bits - terms.bits(a), signed)
            }
            Node::Resize { a, .. } => self.indexed("extract", &[u32::from(bits) - 1, 0], self.vector(a)),
            Node::Ite(condition, then, otherwise) => {
                self.smt.ite(self.name(condition), self.vector(then), self.vector(otherwise))
            }
            Node::Many(..) | Node::Not(_) | Node::IsZero(_) | Node::Less { .. } | Node::Overflows { .. } => {
                self.vector(term)
            }
        }
    }

    /// Asserts all of `conditions`, and defines `wanted`.
    fn assert(&mut self, conditions: &[Term], wanted: &[Term]) {
        for term in self.terms.closure(&[conditions, wanted].concat()) {
            let (sort, body) = match self.terms.bits(term) {
                1 => (self.smt.bool_sort(), self.truth(term)),
                bits => (self.sort(bits), self.bits(term)),
            };
            self.say("define-fun", [self.name(term), self.smt.list(Vec::new()), sort, body]);
        }
        conditions.iter().for_each(|&truth| self.say("assert", [self.name(truth)]));
    }
}

fn in_bits(terms: &Terms, conditions: &[Term], wanted: &[Term]) -> Result<Question, Unproved> {
    let smt = ContextBuilder::new().build().map_err(|error| Unproved::Solver(error.to_string()))?;
    let mut script = Script { terms, smt, text: String::new(), functions: FxHashMap::default() };
    script.assert(conditions, wanted);
    Ok(Question { assertions: script.text, wanted: wanted.iter().map(|term| format!("t{} ", term.0)).collect() })
}

impl Session<'_> {
    fn decide(&self, terms: &Terms, conditions: &[Term], wanted: &[Term]) -> Result<Decision, Unproved> {
        let (decision, work) =
            integers::decide(terms, conditions, wanted, &mut self.last_model.borrow_mut(), MOST_INTEGER_WORK);
        tracing::debug!(
            work,
            "as integers: {}",
            match decision {
                Decision::Impossible => "impossible",
                Decision::Model(_) => "possible",
                Decision::TooHard => "too hard",
            }
        );
        self.budget.spend(work / INTEGER_STEPS_PER_WORK).map(|()| decision)
    }

    /// For each question, whether all of its conditions can hold.
    pub fn check(&self, terms: &Terms, questions: &[Vec<Term>]) -> Result<Vec<Answer>, Unproved> {
        let (mut answers, mut open) = (Vec::new(), Vec::new());
        for conditions in questions {
            answers.push(match self.decide(terms, conditions, &[])? {
                Decision::Impossible => Answer::Impossible,
                Decision::Model(_) if terms.are_linear(conditions) => Answer::Possible,
                Decision::Model(_) | Decision::TooHard => {
                    tracing::debug!("for the solver:{}", terms.show(conditions));
                    open.push(in_bits(terms, conditions, &[])?);
                    Answer::Unknown
                }
            });
        }
        let places = answers.iter_mut().filter(|answer| **answer == Answer::Unknown);
        places.zip(self.answers(&open)?).for_each(|(place, answer)| *place = answer);
        Ok(answers)
    }

    /// Asks the program a question whose answer is known.
    pub fn try_solver(&self) -> Result<(), Unproved> {
        match self.answers(&[in_bits(&Terms::new(), &[TRUE], &[])?])?[..] {
            [Answer::Possible] => Ok(()),
            _ => Err(Unproved::Solver("it does not find that `true` can hold".into())),
        }
    }

    /// Only as integers, for where a wrong "possible" does no harm.
    pub fn may_hold(&self, terms: &Terms, conditions: &[Term]) -> Result<bool, Unproved> {
        Ok(!matches!(self.decide(terms, conditions, &[])?, Decision::Impossible))
    }

    fn answers(&self, questions: &[Question]) -> Result<Vec<Answer>, Unproved> {
        let output = self.ask(questions)?;
        let answer = |line: &str| match line.trim() {
            "sat" => Ok(Answer::Possible),
            "unsat" => Ok(Answer::Impossible),
            "unknown" => Ok(Answer::Unknown),
            "timeout" => Err(Unproved::TimeOut),
            other => Err(Unproved::Solver(format!("it said `{}`", crate::diagnostic::excerpt(other)))),
        };
        let answers: Result<Vec<_>, _> = output.lines().filter(|line| line.trim() != "success").map(answer).collect();
        match answers {
            Ok(answers) if answers.len() == questions.len() => Ok(answers),
            other => {
                Err(self.budget.failures.noted(other.err().unwrap_or(Unproved::Solver("it gave no answer".into()))))
            }
        }
    }

    /// Values of `wanted` for which all of `conditions` hold, if there are any. As integers, what is not linear may have
    /// a value that it cannot have.
    pub fn model(
        &self,
        logic: Logic,
        terms: &Terms,
        conditions: &[Term],
        wanted: &[Term],
    ) -> Result<Option<Model>, Unproved> {
        match (self.decide(terms, conditions, wanted)?, logic) {
            (Decision::Impossible, _) => return Ok(None),
            (Decision::TooHard, Logic::Integers) => return Err(Unproved::Undecided),
            (Decision::TooHard, Logic::Bits) => {}
            (Decision::Model(_), Logic::Bits) if !terms.are_linear(&[conditions, wanted].concat()) => {}
            (Decision::Model(values), _) => return Ok(Some(wanted.iter().copied().zip(values).collect())),
        }
        let output = self.ask(&[in_bits(terms, conditions, wanted)?])?;
        let value = |word: &str| match (word, word.split_at_checked(2)) {
            ("true" | "false", _) => Some((word == "true").into()),
            (_, Some(("#x", digits))) => u128::from_str_radix(digits, 16).ok(),
            (_, Some(("#b", digits))) => u128::from_str_radix(digits, 2).ok(),
            (_, Some(("bv", digits))) => digits.parse().ok(),
            _ => None,
        };
        let values: Vec<_> = output.split(['(', ')', ' ', '\n', '\r']).filter_map(value).collect();
        let is_possible = output.lines().any(|line| line.trim() == "sat") && values.len() == wanted.len();
        match output.lines().map(str::trim).find(|&line| line != "success") {
            Some("unsat") => Ok(None),
            _ if is_possible => Ok(Some(wanted.iter().copied().zip(values).collect())),
            _ => Err(Unproved::Undecided),
        }
    }
}
