//! Values for the unknowns, what terms come to there, and the linear constraints that make a condition come to that.
//!
//! Near one point each term is a sum, since it is settled there which arm a choice takes and how often a sum wraps.

use rustc_hash::FxHashMap;

use super::eliminate::{Bound, Range, Row, extreme};
use super::sums::{MOST_BITS, run_of_ones};
use super::sums::{Sum, TooHard, Unknown, gcd, multiply_add};
use crate::ir::Predicate;
use crate::prove::atoms::Symbol;
use crate::prove::intervals::Interval;
use crate::prove::terms::{Node, Term, Terms};
use crate::semantics::{IntOp, compare, overflows, signed, truncate};

/// A sum that has been seen to wrap in more ways than this gets an unknown for how often it does.
const MOST_WRAPS: usize = 2;

const MOST_DEPTH: usize = 200;

/// An unknown that is a sum divided by a number, rounded down.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Quotient {
    dividend: Sum,
    divisor: i128,
}

/// Some unknowns, by the low bits of their numbers.
type Unknowns = u64;

fn only(unknown: Unknown) -> Unknowns {
    1 << (unknown % 64)
}

/// Values for terms that are not linear.
pub(in crate::prove) type Start = FxHashMap<Term, i128>;

pub(super) struct Point<'t> {
    terms: &'t Terms,
    start: &'t Start,
    /// By unknown. A range holds wherever all conditions do.
    pub values: Vec<i128>,
    pub ranges: Vec<Range>,
    definitions: Vec<Option<Quotient>>,
    /// The unknown of each term that is not linear.
    opaque: FxHashMap<Term, Unknown>,
    quotients: FxHashMap<Quotient, Unknown>,
    /// The quotients that each has been seen to have.
    wraps: FxHashMap<Quotient, Vec<i128>>,
    /// What has been worked out for these values, each with what was read for it. And that of the term at hand.
    evaluated: FxHashMap<Term, (u128, Unknowns)>,
    read: Unknowns,
    /// Of the explanation at hand: the constraints so far, and each term's sum where they hold.
    region: Vec<Sum>,
    sums: FxHashMap<Term, Sum>,
    depth: usize,
    pub work: u64,
}

impl<'t> Point<'t> {
    pub fn new(terms: &'t Terms, start: &'t Start) -> Self {
        Point {
            terms,
            start,
            values: Vec::new(),
            ranges: Vec::new(),
            definitions: Vec::new(),
            opaque: FxHashMap::default(),
            quotients: FxHashMap::default(),
            wraps: FxHashMap::default(),
            evaluated: FxHashMap::default(),
            read: 0,
            region: Vec::new(),
            sums: FxHashMap::default(),
            depth: 0,
            work: 0,
        }
    }

    /// Some values have changed, so the quotients follow.
    pub fn moved_from(&mut self, before: &[i128]) -> Result<(), TooHard> {
        let changed = (0..before.len()).filter(|&at| before[at] != self.values[at]).fold(0, |all, it| all | only(it));
        self.work += self.evaluated.len() as u64 / 16;
        self.evaluated.retain(|_, (_, read)| *read & changed == 0);
        for (unknown, definition) in self.definitions.iter().enumerate() {
            if let Some(Quotient { dividend, divisor }) = definition {
                self.values[unknown] = dividend.at(&self.values)?.div_euclid(*divisor);
            }
        }
        Ok(())
    }

    pub fn opaque_values(&self) -> Start {
        self.opaque.iter().map(|(&term, &unknown)| (term, self.values[unknown])).collect()
    }

    pub fn is_outside_its_range(&self, unknown: Unknown) -> bool {
        let [least, most] = self.ranges[unknown];
        !(least.value..=most.value).contains(&self.values[unknown])
    }

    /// The constraints that make `unknown` what it is defined as.
    pub fn definition(&self, unknown: Unknown) -> Result<Vec<Row>, TooHard> {
        let Some(Quotient { dividend, divisor }) = &self.definitions[unknown] else { return Ok(Vec::new()) };
        let remainder = dividend.plus(&Sum::of(unknown), -divisor)?;
        let room = Sum::constant(divisor - 1).plus(&remainder, -1)?;
        Ok([remainder, room].map(|sum| Row { sum, guesses: 0 }).into())
    }

    fn new_unknown(
        &mut self,
        value: i128,
        Interval { least, most }: Interval,
        definition: Option<Quotient>,
    ) -> Unknown {
        self.values.push(value);
        self.ranges.push([least, most].map(|value| Bound { value, guesses: 0 }));
        self.definitions.push(definition);
        self.values.len() - 1
    }

    fn unknown_of(&mut self, term: Term) -> Unknown {
        if let Some(&known) = self.opaque.get(&term) {
            return known;
        }
        let own = (self.terms.bits(term) <= MOST_BITS).then(|| self.terms.extent(term).interval);
        // No linear term has a wide operand, so nothing rests on the range of one.
        let interval = own.unwrap_or(Interval { least: 0, most: 0 });
        let value = self.start.get(&term).copied().unwrap_or(0).min(interval.most).max(interval.least);
        let unknown = self.new_unknown(value, interval, None);
        *self.opaque.entry(term).or_insert(unknown)
    }

    fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, TooHard>) -> Result<T, TooHard> {
        (self.depth, self.work) = (self.depth + 1, self.work + 1);
        let result = if self.depth > MOST_DEPTH { Err(TooHard) } else { work(self) };
        self.depth -= 1;
        result
    }

    /// It only guides the search: "impossible" rests on explanations alone.
    pub fn evaluate(&mut self, term: Term) -> Result<u128, TooHard> {
        if let Some(&(value, read)) = self.evaluated.get(&term) {
            self.read |= read;
            return Ok(value);
        }
        let outer = std::mem::take(&mut self.read);
        let value = truncate(self.deeper(|this| this.compute(term))?, self.terms.bits(term));
        self.evaluated.insert(term, (value, self.read));
        self.read |= outer;
        Ok(value)
    }

    fn value_of_unknown(&mut self, term: Term) -> u128 {
        let unknown = self.unknown_of(term);
        self.read |= only(unknown);
        self.values[unknown] as u128
    }

    fn compute(&mut self, term: Term) -> Result<u128, TooHard> {
        let (terms, bits) = (self.terms, self.terms.bits(term));
        Ok(match *terms.node(term) {
            _ if !terms.is_linear(term) => self.value_of_unknown(term),
            Node::Sum(ref sum) => sum.terms.iter().try_fold(sum.constant, |all, &(atom, by)| {
                Ok(all.wrapping_add(self.evaluate(atom)?.wrapping_mul(by)))
            })?,
            Node::Many(IntOp::And, ref members) if bits == 1 => self.first_false(members)?.is_none().into(),
            Node::Many(op, ref members) => {
                let first = self.evaluate(members[0])?;
                members[1..].iter().try_fold(first, |all, &it| Ok(op.apply(all, self.evaluate(it)?, bits)))?
            }
            Node::Int(op, a, b) => op.apply(self.evaluate(a)?, self.evaluate(b)?, bits),
            Node::Not(a) | Node::IsZero(a) => (self.evaluate(a)? == 0).into(),
            Node::Less { signed, a, b } => {
                let predicate = if signed { Predicate::Slt } else { Predicate::Ult };
                compare(predicate, self.evaluate(a)?, self.evaluate(b)?, terms.bits(a)).into()
            }
            Node::Overflows { op, signed, a, b } => {
                overflows(op, signed, self.evaluate(a)?, self.evaluate(b)?, terms.bits(a)).into()
            }
            Node::Resize { signed: true, a } => signed(self.evaluate(a)?, terms.bits(a)) as u128,
            Node::Resize { signed: false, a } => self.evaluate(a)?,
            Node::Ite(condition, then, otherwise) => {
                let arm = if self.evaluate(condition)? == 1 { then } else { otherwise };
                self.evaluate(arm)?
            }
            Node::Constant(value) => value,
            Node::Variable(_) | Node::Apply(..) => self.value_of_unknown(term),
        })
    }

    fn first_false(&mut self, conditions: &[Term]) -> Result<Option<Term>, TooHard> {
        for &condition in conditions {
            if self.evaluate(condition)? == 0 {
                return Ok(Some(condition));
            }
        }
        Ok(None)
    }

    /// Constraints that hold here, and under which `condition` has this `truth`.
    pub fn explain(&mut self, condition: Term, truth: bool) -> Result<Vec<Sum>, TooHard> {
        self.sums.clear();
        if self.truth(condition)? != truth { Err(TooHard) } else { Ok(std::mem::take(&mut self.region)) }
    }

    /// Constraints that hold here but cannot: that one function gives two values for the same operands.
    pub fn explain_clash(&mut self) -> Result<Option<Vec<Sum>>, TooHard> {
        let (terms, mut seen) = (self.terms, FxHashMap::default());
        let mut opaque: Vec<Term> = self.opaque.keys().copied().collect();
        opaque.sort_unstable();
        for term in opaque {
            let function = match *terms.node(term) {
                Node::Apply(symbol, _) => symbol,
                Node::Many(op, _) | Node::Int(op, ..) => Symbol::Int(op),
                _ => continue,
            };
            let operands = terms.node(term).operands();
            if operands.iter().chain([&term]).any(|&it| terms.bits(it) > MOST_BITS) {
                continue;
            }
            let values = operands.iter().map(|&it| Ok((terms.bits(it), self.evaluate(it)?)));
            let key = (function, terms.bits(term), values.collect::<Result<Vec<_>, _>>()?);
            let other = *seen.entry(key).or_insert(term);
            if self.evaluate(term)? != self.evaluate(other)? {
                self.sums.clear();
                for (a, b) in operands.into_iter().zip(terms.node(other).operands()) {
                    if !self.are_equal(a, b)? {
                        return Err(TooHard);
                    }
                }
                return if self.are_equal(term, other)? {
                    Err(TooHard)
                } else {
                    Ok(Some(std::mem::take(&mut self.region)))
                };
            }
        }
        Ok(None)
    }

    fn are_equal(&mut self, a: Term, b: Term) -> Result<bool, TooHard> {
        let gap = self.congruent(a)?.plus(&self.congruent(b)?, -1)?;
        let gap = self.wrapped(gap, self.terms.bits(a), false)?;
        Ok(!self.holds(gap.offset(-1)?)?)
    }

    /// Whether the constraint holds here. The region is narrowed to where that is so.
    fn holds(&mut self, sum: Sum) -> Result<bool, TooHard> {
        self.work += 2;
        let holds = sum.at(&self.values)? >= 0;
        let sum = if holds { sum } else { sum.denied()? }.tightened();
        if extreme(&sum, &self.ranges, false).is_none_or(|least| least.value < 0) {
            match self.region.iter_mut().find(|it| it.terms == sum.terms) {
                Some(alike) => alike.constant = alike.constant.min(sum.constant),
                None => self.region.push(sum),
            }
        }
        Ok(holds)
    }

    fn is_less(&mut self, a: &Sum, b: &Sum) -> Result<bool, TooHard> {
        Ok(!self.holds(a.plus(b, -1)?)?)
    }

    fn truth(&mut self, condition: Term) -> Result<bool, TooHard> {
        let bit = self.number(condition, false)?;
        self.holds(bit.offset(-1)?)
    }

    /// The term as a signed or an unsigned number.
    fn number(&mut self, term: Term, is_signed: bool) -> Result<Sum, TooHard> {
        let sum = self.congruent(term)?;
        self.wrapped(sum, self.terms.bits(term), is_signed)
    }

    fn wrapped(&mut self, sum: Sum, bits: u8, is_signed: bool) -> Result<Sum, TooHard> {
        const NARROW: u8 = 8;
        let shifted = sum.clone().offset(-Interval::of_type(bits, is_signed).least)?;
        let whole = Quotient { dividend: shifted, divisor: 1 << bits };
        if let Some(only) = self.quotient_range(&whole).filter(|it| it.least == it.most) {
            return sum.plus(&Sum::constant(only.least), -whole.divisor);
        }
        let count = whole.dividend.at(&self.values)?.div_euclid(whole.divisor);
        let seen = self.wraps.entry(whole.clone()).or_default();
        if !seen.contains(&count) {
            seen.push(count);
        }
        if seen.len() > MOST_WRAPS || bits < NARROW {
            return sum.plus(&self.quotient(&whole.dividend, whole.divisor)?, -whole.divisor);
        }
        let taken = multiply_add(count, -whole.divisor, 0)?;
        let remainder = whole.dividend.offset(taken)?;
        self.holds(remainder.clone())?;
        self.holds(remainder.offset(-whole.divisor)?)?;
        sum.offset(taken)
    }

    fn quotient_range(&self, Quotient { dividend, divisor }: &Quotient) -> Option<Interval> {
        let end = |is_greatest| Some(extreme(dividend, &self.ranges, is_greatest)?.value.div_euclid(*divisor));
        Some(Interval { least: end(false)?, most: end(true)? })
    }

    /// Rounded down. What the divisor divides stays outside, so that alike quotients share an unknown.
    fn quotient(&mut self, sum: &Sum, divisor: i128) -> Result<Sum, TooHard> {
        let (mut outside, mut inside) = (Sum::constant(sum.constant.div_euclid(divisor)), Sum::default());
        for &(unknown, by) in &sum.terms {
            if by % divisor == 0 {
                outside.terms.push((unknown, by / divisor))
            } else {
                inside.terms.push((unknown, by))
            }
        }
        let common = inside.terms.iter().fold(divisor, |all, term| gcd(term.1.abs(), all));
        inside.terms.iter_mut().for_each(|term| term.1 /= common);
        inside.constant = sum.constant.rem_euclid(divisor) / common;
        let rest = Quotient { dividend: inside, divisor: divisor / common };
        let range = self.quotient_range(&rest).ok_or(TooHard)?;
        let unknown = match self.quotients.get(&rest) {
            _ if range.least == range.most => return outside.offset(range.least),
            Some(&known) => known,
            None => {
                let value = rest.dividend.at(&self.values)?.div_euclid(rest.divisor);
                let unknown = self.new_unknown(value, range, Some(rest.clone()));
                *self.quotients.entry(rest).or_insert(unknown)
            }
        };
        outside.plus(&Sum::of(unknown), 1)
    }

    /// A sum whose low bits are the term's.
    fn congruent(&mut self, term: Term) -> Result<Sum, TooHard> {
        if let Some(known) = self.sums.get(&term) {
            return Ok(known.clone());
        }
        let sum = self.deeper(|this| this.linearize(term))?;
        self.sums.insert(term, sum.clone());
        Ok(sum)
    }

    fn linearize(&mut self, term: Term) -> Result<Sum, TooHard> {
        let (terms, bits) = (self.terms, self.terms.bits(term));
        let constant = |term: Term| terms.value(term).unwrap_or_default();
        let bit = |truth: bool| Ok(Sum::constant(truth.into()));
        match *terms.node(term) {
            _ if !terms.is_linear(term) => Ok(Sum::of(self.unknown_of(term))),
            Node::Variable(_) | Node::Apply(..) => Ok(Sum::of(self.unknown_of(term))),
            Node::Constant(value) => Ok(Sum::constant(value as i128)),
            Node::Sum(ref sum) => {
                let start = Sum::constant(signed(sum.constant, bits));
                sum.terms.iter().try_fold(start, |all, &(atom, by)| all.plus(&self.congruent(atom)?, signed(by, bits)))
            }
            Node::Not(a) => bit(!self.truth(a)?),
            Node::Many(IntOp::And, ref members) if bits == 1 => {
                let culprit = self.first_false(members)?;
                for &member in culprit.iter().chain(members) {
                    if !self.truth(member)? {
                        return bit(false);
                    }
                }
                bit(true)
            }
            Node::IsZero(a) => bit(!self.number(a, false).and_then(|it| self.holds(it.offset(-1)?))?),
            Node::Less { signed, a, b } => {
                let (a, b) = (self.number(a, signed)?, self.number(b, signed)?);
                bit(self.is_less(&a, &b)?)
            }
            Node::Overflows { op, signed, a, b } => {
                let Interval { least, most } = Interval::of_type(terms.bits(a), signed);
                let (a, b) = (self.number(a, signed)?, self.number(b, signed)?);
                let exact = match op {
                    IntOp::Add => a.plus(&b, 1)?,
                    IntOp::Sub => a.plus(&b, -1)?,
                    _ => Sum::default().plus(&a, b.constant)?,
                };
                let (least, most) = (Sum::constant(least), Sum::constant(most));
                bit(self.is_less(&exact, &least)? || self.is_less(&most, &exact)?)
            }
            Node::Many(IntOp::Xor, ref members) => self.congruent(members[0])?.denied(),
            Node::Many(op @ (IntOp::And | IntOp::Or), ref members) => {
                let (whole, mask) = (self.congruent(members[0])?, constant(members[1]));
                let (low, high) = run_of_ones(mask).unwrap_or_default();
                let below_high = if high == bits { whole.clone() } else { self.wrapped(whole.clone(), high, false)? };
                let kept = Sum::default().plus(&self.quotient(&below_high, 1 << low)?, 1 << low)?;
                if op == IntOp::And { Ok(kept) } else { whole.plus(&kept, -1)?.offset(mask as i128) }
            }
            Node::Many(op, ref members) => {
                let is_signed = matches!(op, IntOp::SMin | IntOp::SMax);
                let mut best = self.number(members[0], is_signed)?;
                for &member in &members[1..] {
                    let other = self.number(member, is_signed)?;
                    if self.is_less(&other, &best)? == matches!(op, IntOp::SMin | IntOp::UMin) {
                        best = other;
                    }
                }
                Ok(best)
            }
            Node::Int(op, a, by) => {
                let dividend = self.number(a, op == IntOp::AShr)?;
                let divisor = if matches!(op, IntOp::UDiv | IntOp::URem) { constant(by) } else { 1 << constant(by) };
                let quotient = self.quotient(&dividend, divisor as i128)?;
                if op == IntOp::URem { dividend.plus(&quotient, -(divisor as i128)) } else { Ok(quotient) }
            }
            Node::Resize { a, .. } if terms.bits(a) > bits => self.congruent(a),
            Node::Resize { signed, a } => self.number(a, signed),
            Node::Ite(condition, then, otherwise) => {
                let arm = if self.truth(condition)? { then } else { otherwise };
                self.congruent(arm)
            }
        }
    }
}
