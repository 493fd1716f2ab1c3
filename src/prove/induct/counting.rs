//! Inductions, how long a loop goes on, and what its later iterations show.

use super::walk::Target;
use super::{Induction, Phis};
use crate::ir::Predicate;
use crate::prove::booleans::MARGIN;
use crate::prove::execute::{Arrival, End, Register, State};
use crate::prove::terms::{Node, Term, Terms};
use crate::semantics::{Action, IntOp, Lane, Scalar, Slot, signed};

/// By phi: what each iteration adds to it, if that never changes.
pub(super) type Steps = Vec<Option<Term>>;

impl Terms {
    /// `start + count * step`, in the bits of `start`.
    pub fn advanced(&mut self, start: Register, step: Term, count: Term) -> Register {
        let count = self.resize(count, self.bits(step), false);
        let distance = self.int(IntOp::Mul, count, step);
        Register { value: Lane { bits: self.int(IntOp::Add, start.value.bits, distance), ..start.value }, ..start }
    }

    /// `term`, less the multiple of `zero` that leaves it the fewest atoms that are not counters.
    pub fn without_multiple_of(&mut self, zero: Term, term: Term) -> Term {
        let (own, bits) = (self.linear(term), self.bits(term));
        if bits == 1 || bits > self.bits(zero) {
            return term;
        }
        let zero = self.resize(zero, bits, false);
        let zero = self.linear(zero);
        let units = zero.terms.iter().filter(|(atom, by)| !self.is_counter(*atom) && signed(*by, bits).abs() == 1);
        let scales = units.filter_map(|(atom, by)| {
            Some(own.terms.iter().find(|it| it.0 == *atom)?.1.wrapping_mul(*by).wrapping_neg())
        });
        let candidates = std::iter::once(own.clone()).chain(scales.map(|scale| own.plus_in(&zero, scale, bits)));
        let best = candidates.min_by_key(|sum| sum.terms.iter().filter(|it| !self.is_counter(it.0)).count());
        best.map_or(term, |sum| self.sum(sum, bits))
    }

    /// `term` at the count 0, and what each further count adds.
    pub fn start_and_slope(&mut self, term: Term, counter: Term) -> (Term, i128) {
        let (mut sum, bits) = (self.linear(term), self.bits(term));
        let own = self.resize(counter, bits, false);
        let slope = sum.terms.iter().position(|it| it.0 == own).map_or(0, |at| signed(sum.terms.remove(at).1, bits));
        (self.sum(sum, bits), slope)
    }

    /// For each part of `goes_on` that compares the counter with a bound, a guess at the first count at which it fails.
    pub fn last_counts(&mut self, goes_on: Term, counter: Term) -> Vec<Term> {
        let parts = match self.node(goes_on) {
            Node::Many(IntOp::And, parts) => parts.clone(),
            _ => vec![goes_on],
        };
        let mut all: Vec<_> = parts.into_iter().filter_map(|part| self.last_count(part, counter)).collect();
        all.retain(|&last| !self.closure(&[last]).contains(&counter));
        all
    }

    fn last_count(&mut self, goes_on: Term, counter: Term) -> Option<Term> {
        let (test, holds) = if let Node::Not(inner) = *self.node(goes_on) { (inner, false) } else { (goes_on, true) };
        let last = match *self.node(test) {
            Node::IsZero(gap) if !holds => {
                let (start, slope) = self.start_and_slope(gap, counter);
                let distance = self.scaled(start, (-slope.signum()) as u128);
                self.divided(distance, slope)?
            }
            Node::Less { signed, a, b } => {
                let [(a, up), (b, down)] = [a, b].map(|side| self.start_and_slope(side, counter));
                let is_less = self.less(signed, a, b);
                let (at_first, low, high) = if holds { (is_less, a, b) } else { (self.not(is_less), b, a) };
                let room = self.int(IntOp::Sub, high, low);
                let room = self.offset(room, -i128::from(holds));
                let further = self.divided(room, up - down)?;
                let (count, zero) = (self.offset(further, 1), self.constant(0, self.bits(room)));
                self.plain_ite(at_first, count, zero)
            }
            _ => return None,
        };
        Some(self.resize(last, 64, false))
    }

    /// A loop whose only way out is an equality ends only if its steps can meet the bound.
    fn assume_exit_is_met(&mut self, goes_on: Term, counter: Term) {
        let Node::Not(test) = *self.node(goes_on) else { return };
        let Node::IsZero(gap) = *self.node(test) else { return };
        let (start, slope) = self.start_and_slope(gap, counter);
        if slope != 0
            && !self
                .closure(&[start])
                .iter()
                .any(|&it| self.counters.contains(&it) || super::questions::is_data(self.node(it)))
        {
            let [mask, zero] = [(1 << slope.trailing_zeros()) - 1, 0].map(|it| self.constant(it, self.bits(gap)));
            let missed_by = self.int(IntOp::And, start, mask);
            let is_met = self.equal(missed_by, zero);
            self.assume(is_met);
        }
    }

    fn divided(&mut self, distance: Term, slope: i128) -> Option<Term> {
        let size = self.constant(slope.unsigned_abs(), self.bits(distance));
        (slope != 0).then(|| self.int(IntOp::UDiv, distance, size))
    }
}

impl Induction<'_> {
    /// One iteration of either side from `phis`, which leaves no trace in the facts. Gives the way back to the header.
    pub(super) fn try_iteration(
        &mut self,
        is_scalar: bool,
        header: u32,
        state: &mut State,
        phis: &Phis,
    ) -> Result<Option<Arrival>, End> {
        let symbols = &*self.executor.symbols;
        let kept = (symbols.terms.facts.clone(), symbols.faults.clone(), symbols.bounds.clone(), symbols.epoch);
        self.forget_memory(&mut [state]);
        self.executor.take_side(is_scalar);
        self.executor.lengths.calls.clear();
        state.set(phis);
        let back = self.walk(header, state, !is_scalar)?.remove(&Target::Header(header));
        let symbols = &mut *self.executor.symbols;
        (symbols.terms.facts, symbols.faults, symbols.bounds, symbols.epoch) = kept;
        Ok(back)
    }

    pub(super) fn steps(&mut self, is_scalar: bool, header: u32, state: &State, phis: &Phis) -> Result<Steps, End> {
        let first_new = self.executor.symbols.terms.count();
        let any: Phis = phis.iter().map(|&(slot, _)| (slot, self.any_value(slot, false))).collect();
        let Some(back) = self.try_iteration(is_scalar, header, &mut state.clone(), &any)? else {
            return Ok(vec![None; phis.len()]);
        };
        let terms = &mut self.executor.symbols.terms;
        let step = |((slot, before), (_, after)): (&(Slot, Register), &(_, Register))| {
            let step = terms.int(IntOp::Sub, after.value.bits, before.value.bits);
            let varies =
                |it: &Term| it.0 as usize >= first_new && matches!(terms.node(*it), Node::Variable(_) | Node::Load(..));
            let counts = matches!(slot.ty, Scalar::Int(2..=64) | Scalar::Pointer(_));
            (counts && !terms.closure(&[step]).iter().any(varies)).then_some(step)
        };
        Ok(any.iter().zip(&back.values).map(step).collect())
    }

    /// The phis after `count` iterations from `start`. Those that are no inductions may be anything.
    pub(super) fn phis_after(&mut self, start: &Phis, steps: &Steps, count: Term) -> Phis {
        let after = |(&(slot, start), step): (&(_, Register), &Option<Term>)| match *step {
            Some(step) => (slot, self.executor.symbols.terms.advanced(start, step, count)),
            None => (slot, self.any_value(slot, true)),
        };
        start.iter().zip(steps).map(after).collect()
    }

    /// A check for overlap covers the whole loop, and is sound only because no address of its last iteration wraps.
    /// So the facts get what that iteration needs to be defined. Gives the greatest trip count.
    pub(super) fn assume_what_later_iterations_show(&mut self, state: &State, start: &Phis) -> Result<u64, End> {
        let (steps, counter) = (self.steps(true, self.header, state, start)?, self.counter());
        let (phis, mut trial) = (self.phis_after(start, &steps, counter), state.clone());
        let Some(back) = self.try_iteration(true, self.header, &mut trial, &phis)? else { return Ok(1) };
        let terms = &mut self.executor.symbols.terms;
        let lasts = terms.last_counts(back.guard, counter);
        let Some(&last) = lasts.first() else { return Ok(u64::MAX) };
        terms.assume_exit_is_met(back.guard, counter);
        let (is_earlier, ends) = (terms.less(false, counter, last), terms.not(back.guard));
        let is_last = terms.equal(counter, last);
        let [ends_early, goes_past] = [[is_earlier, ends], [is_last, back.guard]].map(|it| self.with_assumptions(&it));
        let answers = self.may_hold(&[ends_early, goes_past])?;
        let terms = &mut self.executor.symbols.terms;
        let greatest =
            terms.range(last, false).filter(|_| !answers[1]).and_then(|(_, most)| u64::try_from(most + 1).ok());
        let pair = self.executor.pair;
        let may_overlap = pair.roles.iter().any(|role| role.ty.is_pointer() && role.may_overlap);
        if !answers[0] && may_overlap && pair.source.ops.iter().any(|op| op.action == Action::Store) {
            let mut strides: Vec<_> =
                trial.touches.iter().map(|it| terms.start_and_slope(it.place.address, counter).1.abs()).collect();
            strides.sort_unstable();
            // By then the longest stride would have left the lower half of the address space.
            let half = 1u128 << (pair.globals.space.pointer_bits - 1);
            let too_far = terms.constant(half / strides.last().copied().unwrap_or(0).max(1) as u128, 64);
            for count in [terms.constant(0, 64), terms.int(IntOp::UMin, last, too_far), last] {
                self.assume_iteration_is_defined(state, start, &steps, count)?;
            }
        }
        Ok(greatest.unwrap_or(u64::MAX))
    }

    fn assume_iteration_is_defined(
        &mut self,
        state: &State,
        start: &Phis,
        steps: &Steps,
        count: Term,
    ) -> Result<(), End> {
        let (before, bounds, epoch) = (self.facts(), self.executor.symbols.bounds.clone(), self.executor.symbols.epoch);
        let (mut state, phis) = (state.clone(), self.phis_after(start, steps, count));
        self.forget_memory(&mut [&mut state]);
        state.set(&phis);
        self.scalar_from(self.header, &mut state)?;
        let terms = &mut self.executor.symbols.terms;
        for touch in &state.touches {
            let bits = terms.bits(touch.place.address);
            let [low, high] = [MARGIN as u128, (1 << (bits - 1)) - MARGIN as u128].map(|it| terms.constant(it, bits));
            let ends = [(low, touch.place.address), (touch.place.address, high)]
                .map(|(a, b)| terms.compare(Predicate::Ult, a, b));
            let is_inside = terms.all(ends);
            let is_outside = terms.unless(touch.guard, is_inside);
            let holds = terms.not(is_outside);
            terms.assume(holds);
        }
        let learned =
            std::mem::replace(&mut terms.facts, before.clone()).assumptions.split_off(before.assumptions.len());
        for assumption in learned {
            if self.is_pure(assumption) {
                self.executor.symbols.terms.assume(assumption);
            }
        }
        (self.executor.symbols.bounds, self.executor.symbols.epoch) = (bounds, epoch);
        Ok(())
    }
}
