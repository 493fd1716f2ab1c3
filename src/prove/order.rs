//! Compares what the two sides have done in a step.
//!
//! Each was run as if its cells were apart. That is sound for two cells, or a cell and an event, of which one is done
//! with before the other begins, in the same order on both sides: each load then sees the same memory. Any other two,
//! of which one writes, must be apart by a clause of the language reference, or be shown to be.

use super::execute::StaleReads;
use super::execute::{Executor, State};
use super::symbols::Role;
use super::terms::{FALSE, TRUE, Term};
use super::trace::{Cell, Event, Happening, Interval, Location, Touch, Trace};
use super::unproved::{Claim, End};
use crate::ir::InstId;
use crate::semantics::{IntOp, signed};

#[derive(Clone, Copy)]
enum Subject<'t> {
    /// With the source's accesses to it.
    Cell(&'t Cell, &'t [Touch]),
    Event(&'t Event),
}

/// A cell or an event, and when each side deals with it.
struct Item<'t> {
    subject: Subject<'t>,
    writes: bool,
    source: Option<Interval>,
    target: Option<Interval>,
}

/// The values of a distance between two addresses, without its constant, at which their bytes meet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Meeting {
    distance: Term,
    least: i128,
    most: i128,
}

fn at(time: usize) -> Interval {
    Interval { first: time, last: time }
}

fn insts(touches: &[Touch]) -> impl Iterator<Item = InstId> + Clone {
    touches.iter().map(|touch| touch.inst)
}

/// Those of the source in its order, and then those that only the target has.
fn items<'t>(source: &'t Trace, target: &'t Trace) -> Vec<Item<'t>> {
    let mut all = Vec::new();
    for cell in &source.cells {
        let twin = target.twin(cell);
        let writes = !cell.stores.is_empty() || twin.is_some_and(|twin| !twin.stores.is_empty());
        let subject = Subject::Cell(cell, &cell.accesses);
        all.push(Item { subject, writes, source: Some(cell.time), target: twin.map(|twin| twin.time) });
    }
    for (event, twin) in source.events.iter().zip(&target.events) {
        all.push(Item {
            subject: Subject::Event(event),
            writes: true,
            source: Some(at(event.time)),
            target: Some(at(twin.time)),
        });
    }
    all.sort_by_key(|item| item.source.map(|time| time.first));
    for cell in target.cells.iter().filter(|cell| source.twin(cell).is_none()) {
        all.push(Item {
            subject: Subject::Cell(cell, &[]),
            writes: !cell.stores.is_empty(),
            source: None,
            target: Some(cell.time),
        });
    }
    all
}

impl Item<'_> {
    fn keeps_order_with(&self, other: &Item) -> bool {
        let precedes = |first: &Item, second: &Item| {
            let sides = [first.source.zip(second.source), first.target.zip(second.target)];
            sides.into_iter().flatten().all(|(first, second)| first.precedes(second))
        };
        precedes(self, other) || precedes(other, self)
    }
}

impl Executor<'_> {
    /// Whether two cells are apart whatever their addresses are. Each comes with the source's instructions on it.
    fn are_apart(
        &mut self,
        (a, some): (&Cell, impl Iterator<Item = InstId> + Clone),
        (b, others): (&Cell, impl Iterator<Item = InstId> + Clone),
        is_redeclared: impl Fn(u32) -> bool,
    ) -> bool {
        let (first, second) = (a.location, b.location);
        if first.stem == second.stem {
            let gap = signed((second.offset - first.offset) as u128, self.symbols.terms.bits(first.address));
            return gap >= first.bytes() || -gap >= second.bytes();
        }
        let mut pairs = some.flat_map(|a| others.clone().map(move |b| (a, b))).peekable();
        a.places & b.places == 0
            || (self.takes_objects_apart && first.provenance != second.provenance)
            || (pairs.peek().is_some() && pairs.all(|(a, b)| self.metadata.source_keeps_apart(a, b, &is_redeclared)))
    }

    /// A guess at whether `touch` must start a new cell, since something that may overlap the last has come between.
    pub fn is_disturbed(&mut self, state: &State, cell: usize, touch: Touch) -> Result<bool, End> {
        if !self.follows_aliasing {
            return Ok(false);
        }
        let (trace, own) = (&state.trace, &state.trace.cells[cell]);
        if self.symbols.role == Role::Target && state.source.cell(own.location, own.version + 1).is_none() {
            return Ok(false);
        }
        let is_alike = |twin: &Cell| twin.accesses.iter().any(|it| it.writes == touch.writes);
        if self.symbols.role == Role::Target && !state.source.twin(own).is_some_and(is_alike) {
            return Ok(true);
        }
        let (is_source, writes) = (self.symbols.role == Role::Source, touch.writes || !own.stores.is_empty());
        let source_insts = |cell: &Cell| -> Vec<InstId> {
            let shown = if is_source { Some(cell) } else { state.source.twin(cell) };
            shown.into_iter().flat_map(|cell| insts(&cell.accesses)).collect()
        };
        let mut own_insts = source_insts(own);
        own_insts.extend(is_source.then_some(touch.inst));
        let since = own.time.first;
        self.spend((trace.history.len() - since) / 16)?;
        for happening in &trace.history[since + 1..] {
            let conflicts = match *happening {
                Happening::Access { cell: other, writes: other_writes }
                    if other != cell && (writes || other_writes) =>
                {
                    let other = &trace.cells[other];
                    let other_insts = source_insts(other);
                    let is_redeclared =
                        |scope| is_source && is_declared_since(trace, scope, own.time.first.min(other.time.first));
                    !self.are_apart(
                        (own, own_insts.iter().copied()),
                        (other, other_insts.iter().copied()),
                        is_redeclared,
                    )
                }
                Happening::Event(turn) => trace.events[turn].footprint.conflicts(own.places, writes),
                Happening::Access { .. } | Happening::DeclareScope => false,
            };
            if conflicts {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `touch` is about to get what `cell` holds as if all cells were apart.
    pub fn note_stale_read(&mut self, trace: &Trace, cell: usize, touch: Touch) -> Result<(), End> {
        if self.follows_aliasing || touch.writes || self.symbols.role == Role::Target {
            return Ok(());
        }
        let own = &trace.cells[cell];
        // An earlier load has had its own faults.
        let since = if own.accesses.last().is_some_and(|it| !it.writes && it.guard == TRUE) {
            own.time.last
        } else {
            own.time.first
        };
        self.spend((trace.history.len() - since) / 4)?;
        for happening in &trace.history[since + 1..] {
            let fault = match *happening {
                Happening::Access { cell: other, writes: true } if other != cell => {
                    let other = &trace.cells[other];
                    let is_redeclared = |scope| is_declared_since(trace, scope, own.time.first.min(other.time.first));
                    let stores = other.accesses.iter().filter(|it| it.writes).map(|it| it.inst);
                    if self.are_apart((own, [touch.inst].into_iter()), (other, stores), is_redeclared) {
                        continue;
                    }
                    let meeting = self.meeting(own.location, other.location);
                    self.happens(meeting)
                }
                Happening::Event(turn) if trace.events[turn].footprint.conflicts(own.places, false) => {
                    trace.events[turn].guard
                }
                _ => continue,
            };
            if self.stale_reads.faults.is_empty() {
                self.stale_reads.facts.clone_from(&self.symbols.terms.facts.assumptions);
            }
            self.stale_reads.faults.push(fault);
        }
        Ok(())
    }

    /// Conditions that must not be able to hold together, if any load since the last call may be stale.
    pub fn take_stale_reads(&mut self) -> Option<Vec<Term>> {
        let StaleReads { mut facts, faults } = std::mem::take(&mut self.stale_reads);
        // The facts of now may be false.
        let now = std::mem::take(&mut self.symbols.terms.facts);
        let fault = self.symbols.terms.any(faults);
        self.symbols.terms.facts = now;
        facts.push(fault);
        (fault != FALSE).then_some(facts)
    }

    /// Notes the faults by which the target's events, or its memory at any of them or at the end, may differ.
    pub fn require_same_effects(&mut self, source: &Trace, target: &Trace) -> Result<(), End> {
        let phase = self.symbols.phase;
        self.require_same_events(source, target);
        // What is stored before a call that does not return may be seen, so it may count on no later fact.
        for cell in source.cells.iter().filter(|cell| !cell.stores.is_empty()) {
            self.symbols.phase = cell.accesses.last().map_or(0, |touch| touch.phase);
            self.require_same_content(cell, target.twin(cell));
        }
        for cell in target.cells.iter().filter(|cell| !cell.stores.is_empty()) {
            self.require_written(source.twin(cell), cell);
        }
        self.symbols.phase = 0;
        let is_hidden = |(provenance, &exposes)| exposes && target.is_exposed.get(provenance) == Some(&false);
        if source.is_exposed.iter().any(|it: (&Term, &bool)| is_hidden(it)) {
            self.symbols.fail_if(TRUE, Claim::SameExposure);
        }
        self.require_order(source, target)?;
        self.symbols.phase = phase;
        Ok(())
    }

    fn require_same_events(&mut self, source: &Trace, target: &Trace) {
        let symbols = &mut self.symbols;
        symbols.phase = 0;
        for turn in 0..source.events.len().max(target.events.len()) {
            match (source.events.get(turn), target.events.get(turn)) {
                (Some(wanted), Some(found))
                    if wanted.kind == found.kind && wanted.arguments.len() == found.arguments.len() =>
                {
                    let is_alike = symbols.terms.equal(wanted.guard, found.guard);
                    let differs = symbols.terms.not(is_alike);
                    symbols.fail_if(differs, Claim::SameEvents);
                    for (&argument, &other) in wanted.arguments.iter().zip(&found.arguments) {
                        symbols.require_refinement(wanted.guard, argument, other);
                    }
                    symbols.phase += u32::from(!wanted.returns);
                }
                (wanted, found) => {
                    let happens = symbols.terms.any(wanted.into_iter().chain(found).map(|event| event.guard));
                    symbols.fail_if(happens, Claim::SameEvents);
                }
            }
        }
    }

    fn require_same_content(&mut self, cell: &Cell, twin: Option<&Cell>) {
        let stores = twin.map_or(&[][..], |twin| &twin.stores);
        match (&cell.stores[..], stores) {
            ([wanted], [found]) if wanted.guard == found.guard => {
                self.symbols.require_refinement(wanted.guard, wanted.value, found.value)
            }
            (wanted, found) => {
                let (wanted, found) = (self.content(cell, wanted, cell.ty), self.content(cell, found, cell.ty));
                let before = self.symbols.scope.faults.len();
                self.symbols.require_refinement(TRUE, wanted, found);
                if stores.is_empty() {
                    self.symbols.scope.faults[before..].iter_mut().for_each(|fault| fault.claim = Claim::SameStores);
                }
            }
        }
    }

    /// Even the old value may not be written back: that memory may be read-only, or another thread's.
    fn require_written(&mut self, twin: Option<&Cell>, cell: &Cell) {
        for touch in cell.accesses.iter().filter(|touch| touch.writes) {
            let stores =
                twin.into_iter().flat_map(|twin| &twin.accesses).filter(|it| it.writes && it.phase <= touch.phase);
            let guards: Vec<_> = stores.map(|store| store.guard).collect();
            if !guards.contains(&touch.guard) {
                let is_written = self.symbols.terms.any(guards);
                let is_stray = self.symbols.terms.unless(touch.guard, is_written);
                self.symbols.phase = touch.phase;
                self.symbols.fail_if(is_stray, Claim::SameStores);
            }
        }
    }

    fn require_order(&mut self, source: &Trace, target: &Trace) -> Result<(), End> {
        let all = items(source, target);
        // By position: the earliest time at which the target begins with this item or a later one.
        let mut earliest = vec![usize::MAX; all.len() + 1];
        let shared = all.iter().take_while(|item| item.source.is_some()).count();
        for (position, item) in all[..shared].iter().enumerate().rev() {
            earliest[position] = earliest[position + 1].min(item.target.map_or(usize::MAX, |time| time.first));
        }
        let mut meetings = Vec::new();
        for (position, item) in all[..shared].iter().enumerate() {
            let may_cross = |&later: &usize| {
                all[later].source.zip(item.source).is_some_and(|(other, own)| other.first < own.last)
                    || item.target.is_some_and(|own| earliest[later] < own.last)
            };
            for later in (position + 1..shared).take_while(may_cross) {
                self.require_apart_unless_ordered(item, &all[later], source, &mut meetings)?;
            }
        }
        for (position, item) in all.iter().enumerate().skip(shared) {
            for other in &all[..position] {
                self.require_apart_unless_ordered(item, other, source, &mut meetings)?;
            }
        }
        self.require_no_meeting(meetings, Claim::SameOrder);
        Ok(())
    }

    fn require_apart_unless_ordered(
        &mut self,
        a: &Item,
        b: &Item,
        source: &Trace,
        meetings: &mut Vec<Meeting>,
    ) -> Result<(), End> {
        if !(a.writes || b.writes) || a.keeps_order_with(b) {
            return Ok(());
        }
        self.spend(0)?;
        match (a.subject, b.subject) {
            (Subject::Cell(first, some), Subject::Cell(second, others)) => {
                let times = || a.source.into_iter().chain(b.source);
                let (from, to) = (times().map(|it| it.first).min(), times().map(|it| it.last).max());
                let is_redeclared = |scope: u32| {
                    source
                        .declarations
                        .get(&scope)
                        .into_iter()
                        .flatten()
                        .any(|&time| from < Some(time) && Some(time) < to)
                };
                if !self.are_apart((first, insts(some)), (second, insts(others)), is_redeclared) {
                    meetings.push(self.meeting(first.location, second.location));
                }
            }
            (Subject::Cell(cell, _), Subject::Event(event)) | (Subject::Event(event), Subject::Cell(cell, _)) => {
                let writes = if let Subject::Cell(..) = a.subject { a.writes } else { b.writes };
                if event.footprint.conflicts(cell.places, writes) {
                    self.symbols.fail_if(event.guard, Claim::SameOrder);
                }
            }
            // Each side has its events in their turns.
            (Subject::Event(_), Subject::Event(_)) => {}
        }
        Ok(())
    }

    /// Notes the faults by which the target's next step may find other values for the loads that are postponed.
    pub fn require_postponed_loads_unchanged(&mut self, source: &Trace, target: &Trace) {
        let shown = |cell: &Cell| source.twin(cell).map_or(&[][..], |twin| &twin.accesses);
        let is_postponed = |cell: &&Cell| cell.accesses.iter().any(|touch| self.postponed.contains(&touch.op));
        let mut meetings = Vec::new();
        for loaded in Vec::from_iter(target.cells.iter().filter(is_postponed)) {
            for event in target.events.iter().filter(|event| event.footprint.conflicts(loaded.places, false)) {
                self.symbols.fail_if(event.guard, Claim::SameOrder);
            }
            for stored in target.cells.iter().filter(|cell| !cell.stores.is_empty()) {
                // A promise that rests on an access is made only where that runs.
                let certain = |cell| insts(shown(cell)).filter(move |_| shown(cell).iter().all(|it| it.guard == TRUE));
                let is_redeclared = |scope| source.declarations.contains_key(&scope);
                if !self.are_apart((loaded, certain(loaded)), (stored, insts(shown(stored))), is_redeclared) {
                    meetings.push(self.meeting(loaded.location, stored.location));
                }
            }
        }
        self.require_no_meeting(meetings, Claim::SameOrder);
    }

    pub fn meeting(&mut self, a: Location, b: Location) -> Meeting {
        let terms = &mut self.symbols.terms;
        let gap = terms.int(IntOp::Sub, a.address, b.address);
        let (distance, offset) = terms.split(gap);
        Meeting { distance, least: 1 - a.bytes() - offset, most: b.bytes() - 1 - offset }
    }

    pub fn happens(&mut self, Meeting { distance, least, most }: Meeting) -> Term {
        let terms = &mut self.symbols.terms;
        let (from_least, size) =
            (terms.offset(distance, -least), terms.constant((most - least + 1) as u128, terms.bits(distance)));
        terms.less(false, from_least, size)
    }

    /// The lanes of two accesses meet at distances that lie side by side, which makes one range.
    pub fn require_no_meeting(&mut self, mut meetings: Vec<Meeting>, claim: Claim) {
        meetings.sort_unstable();
        meetings.dedup_by(|next, range| {
            let joins = range.distance == next.distance && next.least <= range.most + 1;
            if joins {
                range.most = range.most.max(next.most);
            }
            joins
        });
        for range in meetings {
            let happens = self.happens(range);
            self.symbols.fail_if(happens, claim.clone());
        }
    }
}

fn is_declared_since(trace: &Trace, scope: u32, time: usize) -> bool {
    trace.declarations.get(&scope).and_then(|times| times.last()).is_some_and(|&last| last > time)
}
