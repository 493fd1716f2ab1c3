//! What `!tbaa` and alias scopes promise: the source's promises are facts, and the target's must follow from them, or
//! be shown to hold.

use rustc_hash::{FxHashMap, FxHashSet};

use super::execute::Executor;
use super::metadata::Metadata;
use super::scopes::Scoped;
use super::terms::{FALSE, TRUE};
use super::trace::{Cell, Touch, Trace};
use super::unproved::{Claim, End};
use crate::ir::InstId;

/// A run of the target, with the run of the source that it stands for.
#[derive(Clone, Copy)]
pub(super) struct Runs<'t> {
    pub source: &'t Trace,
    pub target: &'t Trace,
}

/// Which accesses are held against each other.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Among {
    /// Those of an iteration that repeats the source's. Only its promises may be made.
    Twins,
    OneStep,
    TwoSteps,
}

/// The source's accesses that `touch`, on the target's `cell`, may stand for.
fn twins_of<'t>(source: &'t Trace, cell: &Cell, touch: &Touch) -> impl Iterator<Item = &'t Touch> + use<'t> {
    let Touch { writes, phase, .. } = *touch;
    source
        .twin(cell)
        .into_iter()
        .flat_map(|twin| &twin.accesses)
        .filter(move |twin| twin.writes == writes && twin.phase <= phase)
}

impl Executor<'_> {
    /// A type's tag also speaks of accesses outside the function, so the target's must be one that the source has there.
    pub fn require_tbaa(&mut self, source: &Trace, target: &Trace) {
        for cell in &target.cells {
            for touch in &cell.accesses {
                let metadata = &mut self.metadata;
                if metadata.target.tags(touch.inst).tbaa.is_none() || !metadata.counts(touch.op) {
                    continue;
                }
                let twins =
                    twins_of(source, cell, touch).filter(|twin| metadata.is_tbaa_implied(twin.inst, touch.inst));
                let guards: Vec<_> = twins.map(|twin| twin.guard).collect();
                if !guards.contains(&touch.guard) {
                    let is_promised = self.symbols.terms.any(guards);
                    let mut is_added = self.symbols.terms.unless(touch.guard, is_promised);
                    // Where the source leaves the cell alone, the lane is as a gap: nothing may rest on its value.
                    if let Some(twin) = source.twin(cell).filter(|_| !touch.writes) {
                        let is_accessed = self.symbols.terms.any(twin.accesses.iter().map(|it| it.guard));
                        is_added = self.symbols.terms.all([is_added, is_accessed]);
                    }
                    self.symbols.fail_if(is_added, Claim::Promises);
                }
            }
        }
    }

    /// Whether `twin` runs wherever `touch` does, as far as normalizing shows.
    fn runs_with(&mut self, twin: &Touch, touch: &Touch) -> bool {
        let is_alone = self.symbols.terms.unless(touch.guard, twin.guard);
        is_alone == FALSE || self.symbols.terms.is_refuted(is_alone)
    }

    /// The target's accesses and events that have alias scopes.
    pub fn scoped(&mut self, source: &Trace, target: &Trace) -> Vec<Scoped> {
        let mut all = Vec::new();
        for cell in &target.cells {
            for touch in &cell.accesses {
                if self.metadata.target_has_scopes(touch.inst) && self.metadata.counts(touch.op) {
                    let twins = twins_of(source, cell, touch)
                        .filter(|twin| twin.declared == touch.declared && self.runs_with(twin, touch));
                    all.push(Scoped {
                        inst: touch.inst,
                        twins: twins.map(|twin| twin.inst).collect(),
                        vector_step: None,
                    });
                }
            }
        }
        for (twin, event) in source.events.iter().zip(&target.events) {
            if self.metadata.target_has_scopes(event.inst) {
                all.push(Scoped { inst: event.inst, twins: vec![twin.inst], vector_step: None });
            }
        }
        self.require_same_declarations(source, target);
        all
    }

    /// Without a declaration its scope would last longer, and promise more.
    pub fn require_same_declarations(&mut self, source: &Trace, target: &Trace) {
        let Metadata { source: old, target: new, .. } = &self.metadata;
        if old.positions(source) != new.positions(target)
            && new
                .side
                .function
                .inst_ids()
                .any(|inst| new.side.function.attachment(&new.side.function[inst], "noalias").is_some())
        {
            self.symbols.fail_if(TRUE, Claim::Promises);
        }
    }

    /// Each of the target's accesses that has alias scopes, with those of the source that run wherever it does. One whose
    /// cell the source does not access is left out.
    fn scoped_accesses(&mut self, Runs { source, target }: Runs, are_twins: bool) -> Vec<Scoped> {
        let mut all = Vec::new();
        for cell in target.cells.iter().filter(|cell| source.twin(cell).is_some()) {
            for touch in &cell.accesses {
                if self.metadata.target_has_scopes(touch.inst) && self.metadata.counts(touch.op) {
                    let twins = twins_of(source, cell, touch)
                        .filter(|twin| !are_twins || twin.declared == touch.declared)
                        .filter(|twin| self.runs_with(twin, touch));
                    let twins = twins.map(|twin| twin.inst).collect();
                    all.push(Scoped { inst: touch.inst, twins, vector_step: None });
                }
            }
        }
        all
    }

    /// Keeps them, to be held against the accesses of other steps. With `are_compared`, this proof compares any two.
    pub fn note_scoped(&mut self, runs: Runs, are_compared: bool) {
        let all = self.scoped_accesses(runs, !are_compared);
        self.scoped_in_loops.extend(all.into_iter().map(|it| Scoped { vector_step: are_compared.then_some(0), ..it }));
    }

    /// Notes the faults by which a store of `some` and an access of `others` break what the target's scopes promise. A
    /// promise that the source makes of the same instructions needs no proof.
    pub fn require_scopes(&mut self, some: Runs, others: Runs, among: Among) -> Result<(), End> {
        let only_those = among == Among::Twins;
        // By instruction: one for each member of an interleave group, or `None` for a member that has none.
        let mut twins = FxHashMap::<InstId, Vec<Option<InstId>>>::default();
        let mut all = [self.scoped_accesses(some, only_those), self.scoped_accesses(others, only_those)].concat();
        if among == Among::TwoSteps {
            // These runs have the twins of one lane. The whole steps have shown those of the others.
            all.extend(self.scoped_in_loops.iter().cloned());
        }
        for scoped in all {
            let (known, twin) = (twins.entry(scoped.inst).or_default(), scoped.twins.first().copied());
            if !known.contains(&twin) {
                known.push(twin);
            }
        }
        let (source, some, others) = (some.source, some.target, others.target);
        let mut scoped = |trace: &'_ Trace| -> Vec<(usize, Touch)> {
            let all = trace
                .cells
                .iter()
                .enumerate()
                .flat_map(|(at, cell)| cell.accesses.iter().map(move |&touch| (at, touch)));
            all.filter(|(_, it)| self.metadata.target_has_scopes(it.inst) && self.metadata.counts(it.op)).collect()
        };
        let (stores, accesses) = (scoped(some), scoped(others));
        let has_scopes: FxHashSet<_> = stores.iter().chain(&accesses).map(|(_, touch)| touch.inst).collect();
        // In vector code, one declaration may stand for those of several iterations, and need not stand in its turn.
        let lapses = |scope| source.declarations.get(&scope).is_some_and(|times| times.len() > 1 || !only_those);
        // Such a scope says nothing of two steps.
        let is_renewed = |scope: &u32| {
            let is_first = |trace: &Trace| {
                let position = trace.declared.iter().position(|&it| it == (*scope, TRUE));
                position.is_some_and(|at| {
                    trace.touches().all(|(_, touch)| touch.declared > at || !has_scopes.contains(&touch.inst))
                })
            };
            among == Among::TwoSteps && is_first(some) && is_first(others)
        };
        let mut meetings = Vec::new();
        for (cell, store) in stores.into_iter().filter(|(_, touch)| touch.writes) {
            self.spend(accesses.len() / 16)?;
            for &(other_cell, other) in &accesses {
                let metadata = &mut self.metadata;
                if metadata.target.apart_by_scopes(store.inst, other.inst).iter().all(is_renewed) {
                    continue;
                }
                let is_promised = twins.get(&store.inst).zip(twins.get(&other.inst)).is_some_and(|(some, others)| {
                    let mut pairs = some.iter().flat_map(|&a| others.iter().map(move |&b| a.zip(b)));
                    pairs.all(|pair| pair.is_some_and(|(a, b)| metadata.source_keeps_apart(a, b, lapses)))
                });
                let (cell, other_cell) = (&some.cells[cell], &others.cells[other_cell]);
                if is_promised || (!only_those && cell.places & other_cell.places == 0) {
                    continue;
                }
                let both_run = self.symbols.terms.all([store.guard, other.guard]);
                let meeting = self.meeting(cell.location, other_cell.location);
                if both_run == TRUE && !only_those {
                    meetings.push(meeting);
                } else {
                    let meets = if only_those { TRUE } else { self.happens(meeting) };
                    let fault = self.symbols.terms.all([both_run, meets]);
                    self.symbols.fail_if(fault, Claim::Promises);
                }
            }
        }
        self.require_no_meeting(meetings, Claim::Promises);
        Ok(())
    }
}
