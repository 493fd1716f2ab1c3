//! One form for a value at any width, so that code which is narrowed or cast gives the terms of the code before.
//!
//! A *field* is a run of a term's bits. Fields side by side are a sum with powers of two, and a bitwise operation on such
//! a sum is done field by field. An extension moves into an operation that cannot wrap, and so does a truncation.

use super::facts::Cast;
use super::intervals::{Interval, length, mask};
use super::terms::{Linear, Node, Term, Terms};
use crate::semantics::{IntOp, signed};

/// How deep a field or an extension is pushed into its operand.
const MOST_DEPTH: usize = 24;
/// A mask with more changes between set and clear bits makes no fields.
const MOST_EDGES: u32 = 8;

impl Terms {
    pub fn resize(&mut self, a: Term, to: u8, is_signed: bool) -> Term {
        if to <= self.bits(a) { self.field(a, 0, to) } else { self.cast(a, Cast::Extension { to, signed: is_signed }) }
    }

    /// The `width` bits of `a` above its lowest `from`.
    pub fn field(&mut self, a: Term, from: u8, width: u8) -> Term {
        if width == self.bits(a) { a } else { self.cast(a, Cast::Field { from, width }) }
    }

    fn cast(&mut self, a: Term, cast: Cast) -> Term {
        match (self.value(a), cast) {
            (Some(value), Cast::Field { from, width }) => return self.constant(value >> from, width),
            (Some(value), Cast::Extension { to, signed: false }) => return self.constant(value, to),
            (Some(value), Cast::Extension { to, .. }) => return self.constant(signed(value, self.bits(a)) as u128, to),
            (None, _) => {}
        }
        if let Some(&known) = self.facts.casts.get(&(a, cast)) {
            return known;
        }
        self.cast_depth += 1;
        let is_shallow = self.cast_depth < MOST_DEPTH && !self.has_undef(a);
        let result = match cast {
            Cast::Field { from, width } => {
                let inner = if is_shallow { self.inner_field(a, from, width) } else { None };
                inner.unwrap_or_else(|| self.plain_field(a, from, width))
            }
            Cast::Extension { to, signed } => {
                let inner = if is_shallow { self.inner_extension(a, to, signed) } else { None };
                inner.unwrap_or_else(|| self.make(Node::Resize { signed, a }, to))
            }
        };
        self.cast_depth -= 1;
        self.facts.casts.insert((a, cast), result);
        result
    }

    fn plain_field(&mut self, a: Term, from: u8, width: u8) -> Term {
        let by = self.constant(from.into(), self.bits(a));
        let shifted = if from == 0 { a } else { self.make(Node::Int(IntOp::LShr, a, by), self.bits(a)) };
        if self.value(shifted).is_some() {
            return self.field(shifted, 0, width);
        }
        self.make(Node::Resize { signed: false, a: shifted }, width)
    }

    /// The term and the place of which `term` is a plain field that does not start at the lowest bit.
    fn origin(&self, term: Term) -> Option<(Term, u8)> {
        let Node::Resize { a, .. } = *self.node(term) else { return None };
        let Node::Int(IntOp::LShr, whole, by) = *self.node(a) else { return None };
        let from = self.value(by).filter(|&from| from.saturating_add(self.bits(term).into()) <= self.bits(a).into())?;
        Some((whole, from as u8))
    }

    fn inner_field(&mut self, a: Term, from: u8, width: u8) -> Option<Term> {
        let (bits, end) = (self.bits(a), from + width);
        if (self.ones(a) >> from) & mask(width) == 0 {
            return Some(self.constant(0, width));
        }
        if let Some((whole, start)) = self.origin(a) {
            return Some(self.field(whole, start + from, width));
        }
        if from > 0 {
            if end < bits {
                let low = self.field(a, 0, end);
                return Some(self.field(low, from, width));
            }
            let is_signed = self.may_be_negative(a);
            let used = if is_signed { self.extent(a).interval.width() } else { length(self.ones(a)) };
            if used < end {
                let from = from.min(used - 1);
                let narrow = self.field(a, from, used - from);
                return Some(self.resize(narrow, width, is_signed));
            }
        }
        match self.node(a).clone() {
            Node::Resize { signed, a: inner } if from == 0 => Some(self.resize(inner, width, signed)),
            Node::Sum(sum) if from == 0 => self.low_bits_of_sum(&sum, width),
            Node::Sum(sum) => {
                let starts = sum.terms.iter().map(|it| it.1.trailing_zeros() as u8).filter(|it| (1..from).contains(it));
                let mut cuts: Vec<u8> = starts.chain([from]).collect();
                cuts.sort_unstable();
                cuts.dedup();
                let cut = cuts.into_iter().rev().find(|&cut| self.carries_nothing(&sum, bits, cut))?;
                let high = sum.terms.iter().filter(|it| it.1 & mask(cut) == 0).map(|&(atom, by)| (atom, by >> cut));
                let high = self.sum(Linear { constant: sum.constant >> cut, terms: high.collect() }, bits);
                Some(self.field(high, from - cut, width))
            }
            Node::Many(op, members) => {
                let op = match op {
                    IntOp::And | IntOp::Or | IntOp::Xor => op,
                    _ if from > 0 || width == 1 => return None,
                    // What a trip count leaves to the remainder must stay a part of that count.
                    IntOp::Mul if width < 8 && self.is_count(a) => return None,
                    IntOp::Mul => op,
                    _ => self.extreme_in(op, &members, width)?,
                };
                let parts: Vec<_> = members.into_iter().map(|it| self.field(it, from, width)).collect();
                Some(self.fold(op, &parts))
            }
            Node::Ite(condition, then, otherwise) => {
                let [then, otherwise] = [then, otherwise].map(|it| self.field(it, from, width));
                Some(self.ite(condition, then, otherwise))
            }
            _ => None,
        }
    }

    fn low_bits_of_sum(&mut self, sum: &Linear, width: u8) -> Option<Term> {
        let sum = sum.clone().truncated(width);
        if width == 1 {
            let [(only, _)] = sum.terms[..] else { return sum.terms.is_empty().then(|| self.sum(sum, 1)) };
            let bit = self.field(only, 0, 1);
            return Some(if sum.constant == 1 { self.not(bit) } else { bit });
        }
        let parts: Vec<_> = sum.terms.iter().map(|&(atom, by)| (self.field(atom, 0, width), by)).collect();
        Some(self.total(sum.constant, &parts, width))
    }

    /// Whether the parts of a sum that have bits below `cut` add up to none above.
    fn carries_nothing(&self, sum: &Linear, bits: u8, cut: u8) -> bool {
        let low = sum.terms.iter().copied().filter(|it| it.1 & mask(cut) != 0);
        let low = Linear { constant: sum.constant & mask(cut), terms: low.collect() };
        self.measure(&Node::Sum(low), bits).ones >> cut == 0
    }

    /// The minimum or maximum that picks the same one of `members` when they are cut down to `width` bits.
    fn extreme_in(&self, op: IntOp, members: &[Term], width: u8) -> Option<IntOp> {
        let is_signed = matches!(op, IntOp::SMin | IntOp::SMax);
        let fit = |kind| {
            let fits = |&it: &Term| {
                self.interval(it, is_signed).is_some_and(|it| it.is_inside(Interval::of_type(width, kind)))
            };
            members.iter().all(fits)
        };
        match op {
            IntOp::SMin | IntOp::UMin if fit(false) => Some(IntOp::UMin),
            IntOp::SMax | IntOp::UMax if fit(false) => Some(IntOp::UMax),
            _ => fit(true).then_some(op),
        }
    }

    fn inner_extension(&mut self, a: Term, to: u8, is_signed: bool) -> Option<Term> {
        let from = self.bits(a);
        if from == 1 {
            let [set, clear] = [if is_signed { u128::MAX } else { 1 }, 0].map(|value| self.constant(value, to));
            return Some(self.ite(a, set, clear));
        }
        let has_no_sign = self.ones(a) >> (from - 1) == 0;
        match self.node(a).clone() {
            Node::Resize { signed, a: inner } if self.bits(inner) < from && (is_signed || !signed) => {
                Some(self.resize(inner, to, signed))
            }
            _ if self.is_count(a) => None,
            _ if is_signed && has_no_sign => Some(self.resize(a, to, false)),
            Node::Sum(sum) => {
                let exact = self.exact_sum(&sum, from);
                let Some(shift) = exact.and_then(|it| Some(it.wrapped(from, is_signed)?.least.wrapping_sub(it.least)))
                else {
                    return self.extension_by_fields(a, to, is_signed);
                };
                let wide = |&(atom, by): &(Term, u128)| (self.as_its_interval(atom, to), signed(by, from) as u128);
                let parts: Vec<_> = sum.terms.iter().map(wide).collect();
                Some(self.total(signed(sum.constant, from).wrapping_add(shift) as u128, &parts, to))
            }
            Node::Many(IntOp::Mul, factors) => {
                self.exact_product(&factors).filter(|it| it.is_inside(Interval::of_type(from, is_signed)))?;
                let wide: Vec<_> = factors.into_iter().map(|it| self.as_its_interval(it, to)).collect();
                Some(self.fold(IntOp::Mul, &wide))
            }
            Node::Many(op @ (IntOp::SMin | IntOp::SMax | IntOp::UMin | IntOp::UMax), members) => {
                let kind = matches!(op, IntOp::SMin | IntOp::SMax);
                (kind == is_signed || has_no_sign).then(|| {
                    let wide: Vec<_> = members.into_iter().map(|it| self.resize(it, to, kind)).collect();
                    self.fold(op, &wide)
                })
            }
            Node::Ite(condition, then, otherwise) => {
                let [then, otherwise] = [then, otherwise].map(|it| self.resize(it, to, is_signed));
                Some(self.ite(condition, then, otherwise))
            }
            _ => None,
        }
    }

    fn extension_by_fields(&mut self, a: Term, to: u8, is_signed: bool) -> Option<Term> {
        let cut = self.edges(a).checked_ilog2()? as u8;
        let (low, high) = (self.field(a, 0, cut), self.field(a, cut, self.bits(a) - cut));
        let parts = [(self.resize(low, to, false), 1), (self.resize(high, to, is_signed), 1 << cut)];
        Some(self.total(0, &parts, to))
    }

    fn as_its_interval(&mut self, term: Term, to: u8) -> Term {
        self.resize(term, to, self.may_be_negative(term))
    }

    /// `atom` times a number with `zeros` low zeros loses its highest bits. If those are all that an extension gave it,
    /// any other extension will do, and this one undoes a truncation.
    pub fn without_lost_extension(&mut self, atom: Term, zeros: u32) -> Option<Term> {
        let Node::Resize { a, .. } = *self.node(atom) else { return None };
        let added = self.bits(atom).checked_sub(self.bits(a))?;
        (u32::from(added) <= zeros && !self.is_count(atom)).then(|| self.any_extension(a, self.bits(atom), 0))
    }

    /// A term of `to` bits whose low bits are `a`.
    fn any_extension(&mut self, a: Term, to: u8, depth: usize) -> Term {
        match self.node(a).clone() {
            Node::Resize { a: whole, .. } if self.bits(whole) > self.bits(a) && self.origin(a).is_none() => {
                self.resize(whole, to, false)
            }
            Node::Resize { signed, a: inner } if self.bits(inner) < self.bits(a) => self.resize(inner, to, signed),
            Node::Sum(sum) if depth < 3 => {
                let bits = self.bits(a);
                let wide =
                    |&(atom, by): &(Term, u128)| (self.any_extension(atom, to, depth + 1), signed(by, bits) as u128);
                let parts: Vec<_> = sum.terms.iter().map(wide).collect();
                self.total(sum.constant, &parts, to)
            }
            Node::Many(IntOp::Mul, factors) if depth < 3 => {
                let wide: Vec<_> = factors.into_iter().map(|it| self.any_extension(it, to, depth + 1)).collect();
                self.fold(IntOp::Mul, &wide)
            }
            _ => self.resize(a, to, false),
        }
    }

    /// A right shift by a constant that is less than the width.
    pub fn shifted_right(&mut self, a: Term, by: u8, is_signed: bool) -> Term {
        let bits = self.bits(a);
        let high = self.field(a, by, bits - by);
        self.resize(high, bits, is_signed)
    }

    /// The fields, from the lowest, side by side.
    pub fn packed(&mut self, mut fields: Vec<Term>) -> Term {
        let bits: u8 = fields.iter().map(|&it| self.bits(it)).sum();
        let (mut parts, mut at) = (Vec::new(), bits);
        while let Some(mut high) = fields.pop() {
            while let Some(both) = fields.last().and_then(|&low| self.joined(low, high)) {
                fields.pop();
                high = both;
            }
            at -= self.bits(high);
            parts.push((self.resize(high, bits, false), 1 << at));
        }
        if let [(only, _)] = parts[..] { only } else { self.total(0, &parts, bits) }
    }

    /// The term of which these two are neighbouring fields, if there is one.
    fn joined(&mut self, low: Term, high: Term) -> Option<Term> {
        let (below, above) = (self.bits(low), self.bits(high));
        let guess =
            self.grown_downwards(high, below, 0).filter(|&it| self.value(it).is_none() && !self.has_undef(it))?;
        (self.field(guess, 0, below) == low && self.field(guess, below, above) == high).then_some(guess)
    }

    fn grown_downwards(&mut self, term: Term, by: u8, depth: usize) -> Option<Term> {
        let bits = self.bits(term);
        match self.node(term).clone() {
            Node::Constant(value) => {
                Some(self.constant(value << by | if value & 1 == 1 { mask(by) } else { 0 }, bits + by))
            }
            Node::Many(op @ (IntOp::And | IntOp::Or | IntOp::Xor), members) if depth < 4 && bits > 1 => {
                let grown: Option<Vec<_>> =
                    members.into_iter().map(|it| self.grown_downwards(it, by, depth + 1)).collect();
                Some(self.many(op, &grown?))
            }
            _ => {
                let (whole, from) = self.origin(term)?;
                Some(self.field(whole, from.checked_sub(by)?, bits + by))
            }
        }
    }

    /// The bits at which a field of `term` starts, the lowest aside.
    fn edges(&self, term: Term) -> u128 {
        let (ones, bits) = (self.ones(term), self.bits(term));
        let changes = (ones ^ (ones << 1)) & mask(bits) & !1;
        match self.node(term) {
            Node::Constant(_) if changes.count_ones() > MOST_EDGES => 0,
            Node::Sum(sum) => {
                let starts = sum.terms.iter().fold(0u128, |all, it| all | 1 << it.1.trailing_zeros());
                let cuts = (1..bits).filter(|&cut| starts >> cut & 1 == 1 && self.carries_nothing(sum, bits, cut));
                cuts.fold(changes, |all, cut| all | 1 << cut)
            }
            _ => changes,
        }
    }

    /// `and`, `or` or `xor`.
    pub fn bitwise(&mut self, op: IntOp, a: Term, b: Term) -> Term {
        let bits = self.bits(a);
        let both = self.interval(a, true).zip(self.interval(b, true)).map(|(a, b)| a.hull(b));
        if let Some(width) = both.filter(|it| it.least < 0).map(Interval::width).filter(|&width| width < bits) {
            let [a, b] = [a, b].map(|it| self.field(it, 0, width));
            let narrow = self.int(op, a, b);
            return self.resize(narrow, bits, true);
        }
        // A flipped sign stays one term.
        let cutting = [a, b].into_iter().filter(|&it| op != IntOp::Xor || self.value(it).is_none());
        let edges = cutting.fold(0, |all, it| all | self.edges(it));
        if edges == 0 || self.cast_depth >= MOST_DEPTH {
            return self.many(op, &[a, b]);
        }
        let (mut fields, mut from) = (Vec::new(), 0);
        for end in (1..bits).filter(|&at| edges >> at & 1 == 1).chain([bits]) {
            let [a, b] = [a, b].map(|it| self.field(it, from, end - from));
            fields.push(self.int(op, a, b));
            from = end;
        }
        self.packed(fields)
    }

    pub fn with_bytes_swapped(&mut self, a: Term) -> Term {
        let bytes = (0..self.bits(a) / 8).rev().map(|byte| self.field(a, 8 * byte, 8)).collect();
        self.packed(bytes)
    }
}
