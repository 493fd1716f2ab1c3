//! Questions in linear integer arithmetic, which solvers settle far sooner than they do sums of 64 bits.
//!
//! Each term stands for its unsigned value. What is not linear is any value of its width, so "impossible" always
//! carries over to the bits, and "possible" does if all is linear.

use std::fmt::Write;

use super::terms::{Linear, Node, Term, Terms};
use crate::semantics::{IntOp, signed, truncate};

const MOST_BITS: u8 = 64;

fn number(value: i128) -> String {
    if value < 0 { format!("(- {})", value.unsigned_abs()) } else { value.to_string() }
}

/// Where a mask's ones begin and end, if they are side by side.
fn run_of_ones(mask: u128) -> Option<(u32, u32)> {
    let (low, high) = (mask.trailing_zeros(), 128 - mask.leading_zeros());
    (mask != 0 && mask.count_ones() == high - low).then_some((low, high))
}

impl Terms {
    /// Whether `condition` speaks of an overflow anywhere.
    pub fn is_about_overflow(&self, condition: Term) -> bool {
        self.closure(&[condition]).into_iter().any(|it| matches!(self.node(it), Node::Overflows { .. }))
    }

    /// Whether the integers say all of how `term` follows from its operands.
    pub fn is_linear(&self, term: Term) -> bool {
        let is_constant = |term: Term| self.value(term).is_some_and(|it| it != 0);
        let node = self.node(term);
        let is_narrow = self.bits(term) <= MOST_BITS && node.operands().iter().all(|&it| self.bits(it) <= MOST_BITS);
        is_narrow
            && match *node {
                Node::Many(IntOp::And, _) if self.bits(term) == 1 => true,
                Node::Many(IntOp::And | IntOp::Or, ref members) => {
                    matches!(members[..], [_, mask] if self.value(mask).and_then(run_of_ones).is_some())
                }
                Node::Many(IntOp::Xor, ref members) => {
                    matches!(members[..], [_, mask] if self.value(mask) == Some((1 << self.bits(term)) - 1))
                }
                Node::Many(op, _) => op != IntOp::Mul,
                Node::Int(IntOp::UDiv | IntOp::URem, _, by) => is_constant(by),
                Node::Int(IntOp::LShr | IntOp::AShr, _, by) => {
                    self.value(by).is_some_and(|it| it < self.bits(term).into())
                }
                Node::Overflows { op, b, .. } => op != IntOp::Mul || is_constant(b),
                Node::Int(..) | Node::Apply(..) => false,
                _ => true,
            }
    }
}

struct Script<'t> {
    terms: &'t Terms,
    text: String,
    unknowns: usize,
    stems: rustc_hash::FxHashMap<String, String>,
}

impl Script<'_> {
    fn unknown(&mut self, below: Option<i128>) -> String {
        self.unknowns += 1;
        let name = format!("k{}", self.unknowns);
        _ = writeln!(self.text, "(declare-fun {name} () Int)");
        if let Some(limit) = below {
            _ = writeln!(self.text, "(assert (and (<= 0 {name}) (< {name} {limit})))");
        }
        name
    }

    /// The quotient, rounded down, and the remainder. Solvers do better with these than with `div` and `mod`.
    fn divided(&mut self, value: &str, by: i128) -> (String, String) {
        let (quotient, remainder) = (self.unknown(None), self.unknown(Some(by)));
        _ = writeln!(self.text, "(assert (= {value} (+ (* {by} {quotient}) {remainder})))");
        (quotient, remainder)
    }

    fn low_bits(&mut self, value: &str, bits: u32) -> String {
        if bits == 0 { "0".into() } else { self.divided(value, 1 << bits).1 }
    }

    /// The value of a sum without its constant. Sums that differ only in that share it.
    fn stem(&mut self, sum: &Linear, bits: u8) -> String {
        let part =
            |&(atom, by): &(Term, u128)| format!(" (* {} {})", number(signed(by, bits)), self.value(atom, false));
        let exact = match sum.terms[..] {
            [(only, 1)] => return self.value(only, false),
            _ => format!("(+ 0{})", sum.terms.iter().map(part).collect::<String>()),
        };
        let known = self.stems.get(&exact).cloned().unwrap_or_else(|| self.low_bits(&exact, bits.into()));
        self.stems.entry(exact).or_insert(known).clone()
    }

    fn value(&self, term: Term, is_signed: bool) -> String {
        let (bits, name) = (self.terms.bits(term), format!("t{}", term.0));
        match self.terms.value(term) {
            Some(value) => number(if is_signed { signed(value, bits) } else { value as i128 }),
            None if bits == 1 => format!("(ite {name} {} 0)", number(if is_signed { -1 } else { 1 })),
            None if is_signed => {
                format!("(ite (< {name} {}) {name} (- {name} {}))", 1u128 << (bits - 1), 1u128 << bits)
            }
            None => name,
        }
    }

    /// The unsigned value of a signed one.
    fn unsigned(value: &str, bits: u8) -> String {
        format!("(ite (< {value} 0) (+ {value} {}) {value})", 1u128 << bits)
    }

    fn condition(&mut self, term: Term) -> String {
        let terms = self.terms;
        match *terms.node(term) {
            Node::Constant(value) => (value != 0).to_string(),
            Node::Not(a) => format!("(not t{})", a.0),
            Node::Many(IntOp::And, ref members) => {
                format!("(and {})", members.iter().map(|it| format!("t{}", it.0)).collect::<Vec<_>>().join(" "))
            }
            Node::IsZero(gap) if terms.is_linear(gap) && matches!(terms.node(gap), Node::Sum(_)) => {
                let (sum, bits) = (terms.linear(gap), terms.bits(gap));
                format!("(= {} {})", self.stem(&sum, bits), truncate(sum.constant.wrapping_neg(), bits))
            }
            Node::IsZero(gap) => format!("(= {} 0)", self.value(gap, false)),
            Node::Less { signed, a, b } => format!("(< {} {})", self.value(a, signed), self.value(b, signed)),
            Node::Overflows { op, signed, a, b } => {
                let sign = match op {
                    IntOp::Add => '+',
                    IntOp::Sub => '-',
                    _ => '*',
                };
                let (exact, size) =
                    (format!("({sign} {} {})", self.value(a, signed), self.value(b, signed)), 1i128 << terms.bits(a));
                let least = if signed { -size / 2 } else { 0 };
                format!("(or (< {exact} {}) (>= {exact} {}))", number(least), least + size)
            }
            _ => format!("(= {} 1)", self.integer(term)),
        }
    }

    fn integer(&mut self, term: Term) -> String {
        let (terms, bits) = (self.terms, self.terms.bits(term));
        let constant = |term: Term| terms.value(term).unwrap_or_default();
        match *terms.node(term) {
            Node::Constant(value) => value.to_string(),
            Node::Sum(ref sum) => {
                let (stem, size) = (self.stem(sum, bits), 1u128 << bits);
                let (moved, room) = (format!("(+ {stem} {})", sum.constant), size - sum.constant);
                if sum.constant == 0 { stem } else { format!("(ite (< {stem} {room}) {moved} (- {stem} {room}))") }
            }
            Node::Many(IntOp::Xor, ref members) => {
                format!("(- {} {})", constant(members[1]), self.value(members[0], false))
            }
            Node::Many(op @ (IntOp::And | IntOp::Or), ref members) => {
                let (whole, mask) = (self.value(members[0], false), constant(members[1]));
                let (low, high) = run_of_ones(mask).unwrap_or_default();
                let below_high = if high == u32::from(bits) { whole.clone() } else { self.low_bits(&whole, high) };
                let kept = format!("(- {below_high} {})", self.low_bits(&below_high, low));
                if op == IntOp::And { kept } else { format!("(- (+ {whole} {mask}) {kept})") }
            }
            Node::Many(op, ref members) => {
                let is_signed = matches!(op, IntOp::SMin | IntOp::SMax);
                let (extreme, order) =
                    (self.unknown(None), if matches!(op, IntOp::SMin | IntOp::UMin) { "<=" } else { ">=" });
                let each = |test: &str| {
                    members
                        .iter()
                        .map(|&it| format!(" ({test} {extreme} {})", self.value(it, is_signed)))
                        .collect::<String>()
                };
                self.text += &format!("(assert (and (or{}){}))\n", each("="), each(order));
                if is_signed { Self::unsigned(&extreme, bits) } else { extreme }
            }
            Node::Int(IntOp::URem, a, by) => self.divided(&self.value(a, false), constant(by) as i128).1,
            Node::Int(IntOp::UDiv, a, by) => self.divided(&self.value(a, false), constant(by) as i128).0,
            Node::Int(IntOp::LShr, a, by) => self.divided(&self.value(a, false), 1 << constant(by)).0,
            Node::Int(IntOp::AShr, a, by) => {
                Self::unsigned(&self.divided(&self.value(a, true), 1 << constant(by)).0, bits)
            }
            Node::Resize { a, .. } if terms.bits(a) > bits => self.low_bits(&self.value(a, false), bits.into()),
            Node::Resize { signed: true, a } => Self::unsigned(&self.value(a, true), bits),
            Node::Resize { signed: false, a } => self.value(a, false),
            Node::Ite(condition, a, b) => {
                format!("(ite t{} {} {})", condition.0, self.value(a, false), self.value(b, false))
            }
            _ => self.unknown(Some(1 << bits)),
        }
    }
}

/// Asserts all of `conditions`, and defines `wanted`.
pub(super) fn assertions(terms: &Terms, conditions: &[Term], wanted: &[Term]) -> String {
    let mut script = Script { terms, text: String::new(), unknowns: 0, stems: Default::default() };
    let (mut needed, mut work) = (std::collections::BTreeSet::new(), [conditions, wanted].concat());
    while let Some(term) = work.pop() {
        if needed.insert(term) && terms.is_linear(term) {
            work.extend(terms.node(term).operands());
        }
    }
    for term in needed {
        let (sort, body) = match (terms.bits(term), terms.is_linear(term)) {
            (1, true) => ("Bool", script.condition(term)),
            (1, false) => ("Bool", format!("(= {} 1)", script.unknown(Some(2)))),
            (_, true) => ("Int", script.integer(term)),
            (bits, false) => ("Int", script.unknown((bits <= MOST_BITS).then(|| 1 << bits))),
        };
        _ = writeln!(script.text, "(define-fun t{} () {sort} {body})", term.0);
    }
    script.text.extend(
        std::collections::BTreeSet::from_iter(conditions).into_iter().map(|it| format!("(assert t{})\n", it.0)),
    );
    script.text
}
