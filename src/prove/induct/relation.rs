//! Guesses how the phis of a vector loop and of the scalar loop are related, after some count of iterations.
//!
//! An induction follows from the count. Any other scalar phi is what the code after the vector loop would make of the
//! vector phis, so the vectorizer's own middle block is the relation.

use rustc_hash::FxHashMap;

use super::counting::Steps;
use super::state::{Cut, Induction};
use crate::ir::{Flags, Predicate};
use crate::prove::execute::{Destination, LengthCall, State, Values};
use crate::prove::symbols::{Held, Role};
use crate::prove::terms::{FALSE, Node, TRUE, Term};
use crate::prove::unproved::{End, Limit};
use crate::semantics::{Action, Block, Exit, IntOp, Lane, Op, Scalar, Slot, signed};
use crate::slice::operands;

/// Where a scalar phi that is no induction comes from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// The value that the remainder's phi in its place resumes from.
    Resumed,
    /// This result.
    Returned(usize),
    /// This scalar of the vector phis, as the last lane of a recurrence is.
    Lane(usize),
    /// The last that was active, of the lanes that end with this one.
    LastActive(usize),
}

/// A vector phi that holds its start, or else a value that an induction has had.
#[derive(Clone, Copy)]
struct LastMatch {
    phi: usize,
    sentinel: Term,
    /// The induction's first value, and what each count adds.
    start: Term,
    slope: i128,
}

/// How many scalar iterations one of the vector loop takes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pace {
    /// The count is of vector iterations.
    Fixed(u64),
    /// `get.vector.length` picks it, up to this. The count is of scalar iterations.
    Chosen(u64),
}

pub(super) struct Relation {
    pub pace: Pace,
    /// Both for each count.
    pub scalar_steps: Steps,
    pub vector_steps: Steps,
    /// The vector phis whose next values follow from the count alone, as a lane mask's do.
    is_determined: Vec<bool>,
    /// The vector phis that are guessed never to be poison: last matches, and those that are frozen after the loop.
    is_defined: Vec<bool>,
    last_matches: Vec<LastMatch>,
    /// The vector phi that holds the previous iteration's vector length.
    last_length: Option<usize>,
    sources: Vec<Option<Source>>,
    /// Guesses at the last count.
    pub bounds: Vec<Term>,
    /// The vector code's registers after an iteration, for those that are not carried.
    after_iteration: State,
}

impl Relation {
    /// Whether the count says all there is to say of a state, memory aside.
    pub fn has_only_inductions(&self) -> bool {
        self.scalar_steps.iter().chain(&self.vector_steps).all(Option::is_some)
    }
}

impl Induction<'_> {
    pub(super) fn guess_relation(&mut self, cut: &Cut) -> Result<Relation, End> {
        let each = self.steps(Role::Source, self.header, &cut.scalar, &cut.scalar_phis)?;
        self.executor.lengths.chosen = Some(1);
        let mut vector_steps = self.steps(Role::Target, cut.header, &cut.vector, &cut.vector_phis)?;
        let pace = self.guess_pace(cut, &each, &mut vector_steps)?;
        let per_count = if let Pace::Fixed(width) = pace { width } else { 1 };
        let terms = &mut self.executor.symbols.terms;
        let scalar_steps: Steps = each.iter().map(|step| Some(terms.scaled((*step)?, per_count.into()))).collect();

        let counter = self.counter();
        let (scalar_phis, mut scalar) = (self.phis_after(&cut.scalar_phis, &each, counter), cut.scalar.clone());
        let scalar_back = self.try_iteration(Role::Source, self.header, &mut scalar, &scalar_phis)?;
        let (vector_phis, mut after_iteration) =
            (self.phis_after(&cut.vector_phis, &vector_steps, counter), cut.vector.clone());
        let vector_back = self.try_iteration(Role::Target, cut.header, &mut after_iteration, &vector_phis)?;
        let terms = &mut self.executor.symbols.terms;
        let mut bounds = vector_back.as_ref().map(|back| terms.last_counts(back.guard, counter)).unwrap_or_default();
        if let Some(back) = scalar_back.as_ref().filter(|_| bounds.is_empty()) {
            let per_count = terms.constant(per_count.into(), 64);
            bounds = terms
                .last_counts(back.guard, counter)
                .into_iter()
                .map(|it| terms.int(IntOp::UDiv, it, per_count))
                .collect();
        }
        bounds.retain(|&bound| self.is_pure(bound));
        let nexts = vector_back.map(|back| back.values).unwrap_or_default();
        let is_determined = (0..vector_steps.len())
            .map(|index| {
                let is_open = vector_steps[index].is_none() && matches!(pace, Pace::Fixed(_));
                is_open && nexts.get(index).is_some_and(|(_, next)| self.is_pure(next.value.bits))
            })
            .collect();
        let (is_defined, last_matches) =
            (vec![false; vector_steps.len()], self.guess_last_matches(cut, &vector_phis, &nexts, counter));
        let mut relation = Relation {
            pace,
            scalar_steps,
            vector_steps,
            is_determined,
            is_defined,
            last_matches,
            last_length: self.guess_last_length(cut, pace, &nexts),
            sources: Vec::new(),
            bounds,
            after_iteration,
        };
        let outcomes: Vec<_> =
            self.after_loop(cut, &relation, &vector_phis)?.iter().flatten().map(|(_, it)| it.value.bits).collect();
        let used = self.executor.symbols.terms.closure(&outcomes);
        relation.is_defined =
            vector_phis.iter().map(|(_, it)| it.value.marks != FALSE && used.contains(&it.value.marks)).collect();
        let defined = relation.last_matches.iter().map(|it| it.phi).chain(relation.last_length);
        defined.for_each(|phi| relation.is_defined[phi] = true);
        let scalar_nexts = scalar_back.map(|back| back.values).unwrap_or_default();
        relation.sources = self.guess_sources(cut, &relation, &scalar, &scalar_nexts)?;
        Ok(relation)
    }

    /// `nexts` are those after an iteration of length 1.
    fn guess_last_length(&self, cut: &Cut, pace: Pace, nexts: &Values) -> Option<usize> {
        let Pace::Chosen(most) = pace else { return None };
        let number = |(_, phi): &(Slot, Held)| self.executor.symbols.terms.value(phi.value.bits);
        cut.vector_phis
            .iter()
            .zip(nexts)
            .position(|(start, next)| (number(start), number(next)) == (Some(most.into()), Some(1)))
    }

    /// Of the `most` vector phis that end with the one at `last`.
    fn last_active(&mut self, phis: &Values, last: usize, most: u64, length: usize) -> Option<(Slot, Held)> {
        let (length, lanes) = (phis[length].1.value.bits, phis.get((last + 1).checked_sub(most as usize)?..=last)?);
        let (symbols, (slot, mut chosen)) = (&mut self.executor.symbols, phis[last]);
        for (&(_, lane), count) in lanes.iter().filter(|(own, _)| own.ty == slot.ty).zip(1..) {
            let count = symbols.terms.constant(count, symbols.terms.bits(length));
            let is_last = symbols.terms.equal(length, count);
            chosen = symbols.choose(is_last, lane, chosen, false);
        }
        Some((slot, chosen))
    }

    fn guess_last_matches(&mut self, cut: &Cut, phis: &Values, nexts: &Values, counter: Term) -> Vec<LastMatch> {
        let mut all = Vec::new();
        for (phi, ((_, own), (_, next))) in phis.iter().zip(nexts).enumerate() {
            let terms = &self.executor.symbols.terms;
            let other_arm = |term: Term| match *terms.node(term) {
                Node::Ite(_, kept, other) | Node::Ite(_, other, kept) if kept == own.value.bits => Some(other),
                _ => None,
            };
            let Some(found) = terms.closure(&[next.value.bits]).into_iter().find_map(other_arm) else { continue };
            let (start, slope) = self.executor.symbols.terms.start_and_slope(found, counter);
            if slope != 0 && self.is_pure(start) {
                all.push(LastMatch { phi, sentinel: cut.vector_phis[phi].1.value.bits, start, slope });
            }
        }
        // Each lane is measured against the first.
        let terms = &mut self.executor.symbols.terms;
        let starts: Vec<_> = all.iter().map(|it| (terms.split(it.start), *it)).collect();
        for own in &mut all {
            let stem = terms.split(own.start).0;
            let lanes = starts.iter().filter(|((other, _), it)| *other == stem && it.slope == own.slope);
            own.start =
                lanes.min_by_key(|((_, offset), _)| offset * own.slope.signum()).map_or(own.start, |(_, it)| it.start);
        }
        all
    }

    /// With a vector length, only the steps that are in proportion to it are kept.
    fn guess_pace(&mut self, cut: &Cut, scalar_steps: &Steps, vector_steps: &mut Steps) -> Result<Pace, End> {
        const MOST: u64 = 512;
        if let [LengthCall { most, .. }] = self.executor.lengths.calls[..] {
            let terms = &self.executor.symbols.terms;
            let lanes = terms.node(most).operands().into_iter().chain([most]).filter_map(|it| terms.value(it)).min();
            let Some(lanes) = lanes.filter(|&it| it <= MOST.into()) else { return Err(Limit::VectorLength.into()) };
            self.executor.lengths.chosen = Some(lanes);
            let whole = self.steps(Role::Target, cut.header, &cut.vector, &cut.vector_phis)?;
            self.executor.lengths.chosen = Some(1);
            let terms = &mut self.executor.symbols.terms;
            for (step, whole) in vector_steps.iter_mut().zip(whole) {
                *step = step.filter(|&step| Some(terms.scaled(step, lanes)) == whole);
            }
            return Ok(Pace::Chosen(lanes as u64));
        }
        let terms = &self.executor.symbols.terms;
        let size = |step: &Option<Term>| Some(signed(terms.value((*step)?)?, terms.bits((*step)?)).unsigned_abs());
        // The canonical induction comes first, and counts scalar iterations.
        let width = vector_steps.iter().find_map(size).filter(|_| scalar_steps.iter().any(Option::is_some));
        match width.filter(|width| (1..=MOST.into()).contains(width)) {
            Some(width) if self.executor.lengths.calls.is_empty() => Ok(Pace::Fixed(width as u64)),
            _ => Err(Limit::NoCounter.into()),
        }
    }

    /// `scalar` has just run an iteration, which has given its phis `nexts`.
    fn guess_sources(
        &mut self,
        cut: &Cut,
        relation: &Relation,
        scalar: &State,
        nexts: &Values,
    ) -> Result<Vec<Option<Source>>, End> {
        let returned = self.executor.obligation.source.code.blocks.iter().filter_map(|block| match &block.exit {
            Exit::Return(slots) => Some(slots),
            _ => None,
        });
        let returned: Vec<_> = returned.flat_map(|slots| slots.iter().enumerate()).collect();
        let [resumed, results] = self.after_loop(cut, relation, &cut.vector_phis)?;
        let mut sources = Vec::new();
        for (index, &(slot, start)) in cut.scalar_phis.iter().enumerate() {
            if relation.scalar_steps[index].is_some() {
                sources.push(None);
                continue;
            }
            let next = nexts.get(index).map(|(_, next)| next.value.bits);
            let result =
                returned.iter().find(|(_, it)| Some(scalar.registers[it.register as usize].value.bits) == next);
            let starts_alike = |(_, (own, value)): &(usize, &(Slot, Held))| {
                own.ty == slot.ty && value.value.bits == start.value.bits && value.value.marks != TRUE
            };
            let is_taken = |at: usize| {
                [Source::Lane(at), Source::LastActive(at)].iter().any(|it| sources.contains(&Some(*it)))
                    || relation.vector_steps[at].is_some()
                    || relation.last_length == Some(at)
            };
            let follows_poison = |at: usize| at > 0 && cut.vector_phis[at - 1].1.value.marks == TRUE;
            let lane =
                cut.vector_phis.iter().enumerate().filter(starts_alike).map(|(at, _)| at).find(|&at| !is_taken(at));
            sources.push(Some(match (resumed.get(index), result, lane) {
                (_, _, Some(at)) if relation.last_length.is_some() && follows_poison(at) => Source::LastActive(at),
                (Some((own, _)), _, _) if own.ty == slot.ty => Source::Resumed,
                (_, Some(&(position, _)), _) if results.get(position).is_some_and(|(own, _)| own.ty == slot.ty) => {
                    Source::Returned(position)
                }
                (_, _, Some(at)) => Source::Lane(at),
                _ => return Err(Limit::Phi.into()),
            }));
        }
        Ok(sources)
    }

    /// What the remainder would resume from and what would be returned, had the vector loop just given its phis these values.
    fn after_loop(&mut self, cut: &Cut, relation: &Relation, phis: &Values) -> Result<[Values; 2], End> {
        let (code, cycles) = (&self.executor.obligation.target.code, &self.flows.target.cycles);
        let is_latch = |block: &&Block| block.exit.edges().iter().any(|edge| edge.block == cut.header);
        let members = cycles.innermost(cut.header).map_or(&[][..], |cycle| cycles.members(cycle));
        let Some(latch) = members.iter().map(|&it| &code.blocks[it as usize]).find(is_latch) else {
            return Ok(Default::default());
        };
        let (back, out): (Vec<_>, Vec<_>) = latch.exit.edges().into_iter().partition(|edge| edge.block == cut.header);
        let Some(out) = out.first() else { return Ok(Default::default()) };
        let mut state = relation.after_iteration.clone();
        let leaving: FxHashMap<_, _> = out.moves.iter().map(|moved| (moved.to.register, moved.from)).collect();
        let inside = |register| leaving.get(&register).copied().unwrap_or(register);
        // Two recurrences may take one value. A lane that starts as poison is not used, so the other lane counts.
        let mut carried: Vec<_> = back[0].moves.iter().zip(phis).zip(&cut.vector_phis).collect();
        carried.sort_by_key(|(_, (_, start))| start.value.marks != TRUE);
        for ((moved, (_, value)), _) in carried {
            state.registers[moved.from as usize] = *value;
            // With a folded tail, what leaves the loop is the next value in the active lanes and the phi in the others.
            let is_masked_next =
                |op: &&Op| op.action == Action::Select && [op.b, op.c].map(inside) == [moved.from, moved.to.register];
            for op in code.ops.iter().filter(is_masked_next) {
                state.registers[op.to as usize] = *value;
                // LLVM 23 picks after the loop, where the `select` is run again.
                let mask = &mut state.registers[inside(op.a) as usize];
                *mask = Held::new(Lane { bits: TRUE, marks: FALSE }, mask.provenance);
            }
        }
        state.set(&state.along(out, TRUE).values);
        let ends = self.without_facts(|this| {
            // A relation is stated in several epochs, so it may hold only if it says nothing of their memory.
            this.forget_memory(&mut [&mut state]);
            this.executor.symbols.freedoms.states_relation = true;
            let ends = this.run_to_headers(out.block, &mut state, false);
            this.executor.symbols.freedoms.states_relation = false;
            ends
        })?;
        let resumed =
            ends.iter().find(|(end, _)| matches!(end, Destination::Block(header) if self.is_remainder(*header)));
        Ok([resumed.map(|(_, it)| it), ends.get(&Destination::Return)]
            .map(|it| it.map(|it| it.values.clone()).unwrap_or_default()))
    }

    /// Whether a float phi of the scalar loop may start as `-0.0`, and has a use without `nsz`.
    pub(super) fn shows_sign_of_start(&self, starts: &Values) -> bool {
        let code = &self.executor.obligation.source.code;
        starts.iter().any(|(phi, start)| {
            let Scalar::Float(format) = phi.ty else { return false };
            let known = self.executor.symbols.terms.value(start.value.bits);
            let mut moves = code.blocks.iter().flat_map(|block| block.exit.edges()).flat_map(|edge| &edge.moves);
            let shows = |op: &Op| !op.flags.contains(Flags::NSZ) && operands(code, op).contains(&phi.register);
            known.is_none_or(|bits| bits == 1 << (format.bits() - 1))
                && (code.ops.iter().any(shows) || moves.any(|moved| moved.from == phi.register))
        })
    }

    /// A relation is one function of the state, so what is known of one iteration must not decide how it is computed.
    fn without_facts<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let mut branch = super::Branch::default();
        (branch.facts.keeps_terms, branch.scope.epoch) = (true, self.executor.symbols.scope.epoch);
        self.executor.symbols.take_role(Role::Target);
        self.on_branch(branch, work)
    }

    /// The vector phis at `count`. Those that do not follow from it are `carried`, or else anything.
    pub(super) fn vector_phis(
        &mut self,
        cut: &Cut,
        relation: &Relation,
        count: Term,
        carried: Option<&Values>,
    ) -> Result<Values, End> {
        let mut phis = self.phis_after(&cut.vector_phis, &relation.vector_steps, count);
        if relation.is_determined.contains(&true) {
            let terms = &mut self.executor.symbols.terms;
            let (zero, previous) = (terms.constant(0, 64), terms.offset(count, -1));
            let is_first = terms.equal(count, zero);
            let before = self.phis_after(&cut.vector_phis, &relation.vector_steps, previous);
            let back = self
                .without_facts(|this| this.try_iteration(Role::Target, cut.header, &mut cut.vector.clone(), &before))?;
            for (index, (_, next)) in
                back.into_iter().flat_map(|it| it.values).enumerate().filter(|(at, _)| relation.is_determined[*at])
            {
                let first = cut.vector_phis[index].1;
                let bits = self.executor.symbols.terms.plain_ite(is_first, first.value.bits, next.value.bits);
                phis[index].1 = Held::new(Lane { bits, ..first.value }, first.provenance);
            }
        }
        for (index, value) in carried.into_iter().flatten().enumerate() {
            if relation.vector_steps[index].is_none() && !relation.is_determined[index] {
                phis[index] = *value;
            }
        }
        for ((_, phi), _) in phis.iter_mut().zip(&relation.is_defined).filter(|(_, is_defined)| **is_defined) {
            phi.value.marks = FALSE;
        }
        Ok(phis)
    }

    /// The scalar phis that go with `vector_phis` at `count`.
    pub(super) fn scalar_phis(
        &mut self,
        cut: &Cut,
        relation: &Relation,
        count: Term,
        vector_phis: &Values,
    ) -> Result<Values, End> {
        let mut phis = self.phis_after(&cut.scalar_phis, &relation.scalar_steps, count);
        if relation.sources.iter().any(Option::is_some) {
            let [resumed, results] = self.after_loop(cut, relation, vector_phis)?;
            for (index, source) in relation.sources.iter().enumerate() {
                let value = match *source {
                    None => continue,
                    Some(Source::Resumed) => resumed.get(index).copied(),
                    Some(Source::Returned(position)) => results.get(position).copied(),
                    Some(Source::Lane(at)) => vector_phis.get(at).copied(),
                    Some(Source::LastActive(at)) => match (relation.pace, relation.last_length) {
                        (Pace::Chosen(most), Some(length)) => self.last_active(vector_phis, at, most, length),
                        _ => None,
                    },
                };
                let Some((_, value)) = value else { return Err(Limit::Phi.into()) };
                phis[index].1 = value;
            }
        }
        Ok(phis)
    }

    /// That `count` has not passed any of the bounds, that a length is one, and that no last match is ahead of its induction.
    pub(super) fn invariants(&mut self, relation: &Relation, count: Term, vector_phis: &Values) -> Vec<Term> {
        let terms = &mut self.executor.symbols.terms;
        let mut all: Vec<_> =
            relation.bounds.iter().map(|&bound| terms.compare(Predicate::Ule, count, bound)).collect();
        if let (Pace::Chosen(most), Some(phi)) = (relation.pace, relation.last_length) {
            let less_one = terms.offset(vector_phis[phi].1.value.bits, -1);
            let most = terms.constant(most.into(), terms.bits(less_one));
            all.push(terms.less(false, less_one, most));
        }
        for &LastMatch { phi, sentinel, start, slope } in &relation.last_matches {
            let (held, bits) = (vector_phis[phi].1.value.bits, terms.bits(start));
            let count = terms.resize(count, bits, false);
            let distance = terms.scaled(count, slope as u128);
            let now = terms.int(IntOp::Add, start, distance);
            let is_signed = !terms.value(sentinel).is_some_and(|it| matches!(signed(it, bits), 0 | -1));
            let mut precedes = |a, b| if slope > 0 { terms.less(is_signed, a, b) } else { terms.less(is_signed, b, a) };
            let (is_behind, is_too_early) = (precedes(held, now), precedes(held, start));
            let ways = [terms.equal(held, sentinel), terms.unless(is_behind, is_too_early)];
            all.push(terms.any(ways));
        }
        all
    }
}
