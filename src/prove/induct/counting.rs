//! Inductions, how long a loop goes on, and what its later iterations show.

use super::state::Induction;
use crate::obligation::Assumption;
use crate::prove::atoms::Variable;
use crate::prove::execute::{Arrival, Destination, State, Values};
use crate::prove::facts::Ground;
use crate::prove::symbols::{Held, Role};
use crate::prove::terms::{Node, TRUE, Term, Terms};
use crate::prove::trace::{Location, Trace};
use crate::prove::unproved::End;
use crate::semantics::{IntOp, Lane, Scalar, Slot, signed};

/// By phi: what each iteration adds to it, if that never changes.
pub(super) type Steps = Vec<Option<Term>>;

impl Terms {
    /// `start + count * step`, in the bits of `start`.
    pub fn advanced(&mut self, start: Held, step: Term, count: Term) -> Held {
        let count = self.resize(count, self.bits(step), false);
        let distance = self.int(IntOp::Mul, count, step);
        Held::new(Lane { bits: self.int(IntOp::Add, start.value.bits, distance), ..start.value }, start.provenance)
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
        let parts = self.conjuncts(goes_on);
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
        if slope != 0 && !self.has_data(start) && !self.closure(&[start]).contains(&counter) {
            let [mask, zero] = [(1 << slope.trailing_zeros()) - 1, 0].map(|it| self.constant(it, self.bits(gap)));
            let missed_by = self.int(IntOp::And, start, mask);
            let is_met = self.equal(missed_by, zero);
            self.assume(is_met, Ground::Assumed(Assumption::ScalarLoopEnds));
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
        role: Role,
        header: u32,
        state: &mut State,
        phis: &Values,
    ) -> Result<Option<Arrival>, End> {
        self.scoped(|this| {
            this.forget_memory(&mut [state]);
            this.executor.symbols.take_role(role);
            this.executor.lengths.calls.clear();
            state.set(phis);
            Ok(this.run_to_headers(header, state, role == Role::Target)?.remove(&Destination::Block(header)))
        })
    }

    pub(super) fn steps(&mut self, role: Role, header: u32, state: &State, phis: &Values) -> Result<Steps, End> {
        let first_new = self.executor.symbols.terms.count();
        // The source's steps give facts, so one that `freeze` would cut off from a poison start must not count.
        let any: Values = phis.iter().map(|&(slot, _)| (slot, self.any_value(slot, role == Role::Source))).collect();
        let Some(back) = self.try_iteration(role, header, &mut state.clone(), &any)? else {
            return Ok(vec![None; phis.len()]);
        };
        let terms = &mut self.executor.symbols.terms;
        let step = |((slot, before), (_, after)): (&(Slot, Held), &(_, Held))| {
            let step = terms.int(IntOp::Sub, after.value.bits, before.value.bits);
            let varies = |it: &Term| match terms.node(*it) {
                Node::Variable(Variable::Undef) => true,
                node => it.0 as usize >= first_new && matches!(node, Node::Variable(_)),
            };
            let counts =
                matches!(slot.ty, Scalar::Int(2..=64) | Scalar::Pointer(_)) && after.provenance == before.provenance;
            (counts && !terms.closure(&[step]).iter().any(varies)).then_some(step)
        };
        Ok(any.iter().zip(&back.values).map(step).collect())
    }

    /// The phis after `count` iterations from `start`. Those that are no inductions may be anything.
    pub(super) fn phis_after(&mut self, start: &Values, steps: &Steps, count: Term) -> Values {
        let after = |(&(slot, start), step): (&(_, Held), &Option<Term>)| match *step {
            Some(step) => (slot, self.executor.symbols.terms.advanced(start, step, count)),
            None => (slot, self.any_value(slot, true)),
        };
        start.iter().zip(steps).map(after).collect()
    }

    /// The facts get what the loop's first iteration needs to be defined. A check for overlap covers the whole loop, and
    /// is sound only because no address wraps up to the last iteration, so they get that too. Gives the greatest trip count.
    pub(super) fn assume_what_iterations_show(&mut self, state: &State, start: &Values) -> Result<u64, End> {
        let first = self.assume_iteration_is_defined(state, start)?;
        let (steps, counter) = (self.steps(Role::Source, self.header, state, start)?, self.counter());
        let (phis, mut any) = (self.phis_after(start, &steps, counter), state.clone());
        let Some(back) = self.try_iteration(Role::Source, self.header, &mut any, &phis)? else { return Ok(1) };
        let terms = &mut self.executor.symbols.terms;
        let lasts = terms.last_counts(back.guard, counter);
        let Some(&last) = lasts.iter().find(|&&last| !terms.has_data(last)) else { return Ok(u64::MAX) };
        self.last_iteration = Some(last);
        terms.assume_exit_is_met(back.guard, counter);
        let (is_earlier, ends) = (terms.less(false, counter, last), terms.not(back.guard));
        let is_last = terms.equal(counter, last);
        let [ends_early, goes_past] = [[is_earlier, ends], [is_last, back.guard]].map(|it| self.with_assumptions(&it));
        let [may_end_early, may_go_past] = self.may_hold(&[ends_early, goes_past])?[..] else { return Ok(u64::MAX) };
        let range = self.executor.symbols.terms.range(last, false).filter(|_| !may_go_past);
        let greatest = range.and_then(|(_, most)| u64::try_from(most + 1).ok()).unwrap_or(u64::MAX);
        if !may_end_early && self.has_overlap_to_rule_out(&any.trace) {
            let phis = self.phis_after(start, &steps, last);
            let at_last = self.assume_iteration_is_defined(state, &phis)?;
            self.assume_objects_are_whole([&first, &any.trace, &at_last], counter, last);
        }
        Ok(greatest)
    }

    fn has_overlap_to_rule_out(&self, trace: &Trace) -> bool {
        let mut stored = trace.cells.iter().filter(|cell| !cell.stores.is_empty());
        stored.any(|a| trace.cells.iter().any(|b| a.location.stem != b.location.stem && a.places & b.places != 0))
    }

    /// Of the facts, those stay that speak only of the inputs. Gives what the iteration has done.
    fn assume_iteration_is_defined(&mut self, state: &State, phis: &Values) -> Result<Trace, End> {
        let (mut state, known) = (state.clone(), self.executor.symbols.terms.facts.assumptions.len());
        let learnt = self.scoped(|this| {
            this.forget_memory(&mut [&mut state]);
            state.set(phis);
            this.scalar_from(this.header, &mut state)?;
            Ok::<_, End>(this.executor.symbols.terms.facts.assumptions[known..].to_vec())
        })?;
        let terms = &mut self.executor.symbols.terms;
        for truth in learnt.into_iter().flat_map(|truth| terms.conjuncts(truth)).collect::<Vec<_>>() {
            if !terms.has_data(truth) {
                terms.assume(truth, Ground::SourceIsDefined);
            }
        }
        Ok(state.trace)
    }

    /// What an op accesses in every iteration through one pointer lies in one object, which does not wrap round and is
    /// smaller than half of the address space. `traces` are of the first iteration, of any, and of the last.
    fn assume_objects_are_whole(&mut self, traces: [&Trace; 3], counter: Term, last: Term) {
        let terms = &mut self.executor.symbols.terms;
        let certain = |trace: &Trace, op: usize| -> Option<Location> {
            let mut touches = trace.touches().filter(|(_, touch)| touch.op == op);
            touches
                .next()
                .filter(|(_, touch)| touch.guard == TRUE && touches.next().is_none())
                .map(|(location, _)| location)
        };
        let mut facts = Vec::new();
        for (_, touch) in traces[1].touches() {
            let [Some(first), Some(any), Some(end)] = traces.map(|trace| certain(trace, touch.op)) else { continue };
            let is_plain =
                |location: Location| !terms.has_data(location.address) && !terms.has_data(location.provenance);
            if !is_plain(first) || !is_plain(end) || first.provenance != end.provenance {
                continue;
            }
            let (bits, (start, slope)) = (terms.bits(first.address), terms.start_and_slope(any.address, counter));
            let (zero, bytes) = (terms.constant(0, bits), terms.constant(first.bytes() as u128, bits));
            for address in [first.address, end.address] {
                let wraps = terms.overflows(IntOp::Add, false, address, bytes);
                facts.push(terms.not(wraps));
            }
            let distance = terms.int(IntOp::Sub, end.address, first.address);
            let (goes_down, is_below) =
                (terms.less(true, distance, zero), terms.less(false, end.address, first.address));
            facts.push(terms.equal(goes_down, is_below));
            if slope != 0 && start == first.address && any.provenance == first.provenance {
                let most = terms.constant((1u128 << (bits - 1)).div_ceil(slope.unsigned_abs()), 64);
                facts.push(terms.less(false, last, most));
            }
        }
        facts.into_iter().for_each(|truth| terms.assume(truth, Ground::Access));
    }
}
