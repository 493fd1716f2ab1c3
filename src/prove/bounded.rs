//! A proof up to a bound on the trip counts. A branch that enters, repeats or leaves a loop splits the inputs into
//! cases, so each case has fixed trip counts.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::execute::{Arrival, Executor, State, Values};
use super::facts::{Facts, Ground};
use super::flow::Flow;
use super::promises::{Among, Runs};
use super::session::Session;
use super::solver::{Answer, Logic};
use super::symbols::{Role, Scope};
use super::terms::{FALSE, TRUE, Term};
use super::unproved::{Claim, Conclusion, End, LONGEST_CONSTANT_TRIP, Proof, Unproved};
use crate::align::Both;
use crate::interpret::{Effort, Found, Pair, replay};

/// Some of the inputs.
struct Case {
    facts: Facts,
    /// How often the target has split it. Such a case may be empty.
    splits: u32,
}

struct Exploration<'s> {
    pair: &'s Pair<'s>,
    effort: Effort,
    solver: &'s Session<'s>,
    executor: Executor<'s>,
    /// What holds before the code starts.
    start: Scope,
    flows: &'s Both<Flow>,
    /// Of the case at hand: how often it has been split, the cases that have been split off, and the target's blocks.
    splits: u32,
    others: Vec<Case>,
    run: FxHashSet<u32>,
    /// The target's blocks in all cases that have come to an end.
    visited: FxHashSet<u32>,
    /// For each case that is not settled, its assumptions and that one of its faults holds.
    questions: Vec<Vec<Term>>,
    /// The most iterations that the source has had in any case.
    longest_trip: u64,
}

/// `needed` are the vector bodies that some case must run.
pub(super) fn prove(pair: &Pair, solver: &Session, effort: Effort, needed: &[u32]) -> Result<Conclusion, Unproved> {
    let flows = &Both { source: Flow::of(pair.source)?, target: Flow::of(pair.target)? };
    let mut executor = Executor::new(pair.obligation, Some(&solver.budget), false);
    executor.takes_objects_apart = !effort.may_overlap;
    let mut cases = vec![Case { facts: executor.symbols.terms.facts.clone(), splits: 0 }];
    let (others, run, visited, questions) = Default::default();
    let start = executor.symbols.scope.clone();
    let mut exploration = Exploration {
        pair,
        effort,
        solver,
        executor,
        start,
        flows,
        splits: 0,
        others,
        run,
        visited,
        questions,
        longest_trip: 0,
    };
    let mut bound = 2 * pair.constants.width + 1;
    loop {
        cases = exploration.explore(cases, bound)?;
        if let Some(found) = exploration.settle()? {
            return Ok(Conclusion::Refuted(found));
        }
        // A compiler may ask for more than one vector's worth of iterations.
        if needed.iter().all(|body| exploration.visited.contains(body)) {
            let proof = if cases.is_empty() {
                Proof::EveryTripCount { greatest: exploration.longest_trip }
            } else {
                Proof::Bounded { bound, not_by_induction: None }
            };
            return Ok(exploration.executor.proved(proof));
        } else if cases.is_empty() || bound > LONGEST_CONSTANT_TRIP / 2 {
            return Err(Unproved::NotReached(bound));
        }
        bound = 2 * bound - 1;
    }
}

/// One side of one case, run to its end.
struct Finished {
    state: State,
    results: Values,
    longest_trip: u64,
}

impl Exploration<'_> {
    /// Leaves in the faults all that the two sides may differ by. Gives the source's longest trip.
    fn both(&mut self, bound: u64) -> Result<u64, End> {
        self.executor.symbols.take_role(Role::Source);
        let state = self.executor.start(self.pair.source);
        let wanted = self.side(state, &self.flows.source, bound)?;
        self.executor.symbols.take_role(Role::Target);
        let source = std::rc::Rc::new(wanted.state.trace);
        let state = State { source: source.clone(), ..self.executor.start(self.pair.target) };
        let found = self.side(state, &self.flows.target, bound)?;
        let executor = &mut self.executor;
        executor.symbols.guard = TRUE;
        // A source that returns nowhere is undefined throughout.
        if wanted.results.len() == found.results.len() {
            executor.require_refinements(TRUE, &wanted.results, &found.results);
        } else if !wanted.results.is_empty() {
            executor.symbols.fail_if(TRUE, Claim::SameBranch);
        }
        executor.require_same_effects(&source, &found.state.trace)?;
        executor.require_tbaa(&source, &found.state.trace);
        let runs = Runs { source: &source, target: &found.state.trace };
        executor.require_scopes(runs, runs, Among::OneStep)?;
        executor.note_scoped(runs, true);
        Ok(wanted.longest_trip)
    }

    fn split_off(&mut self, truth: Term, splits: u32) {
        let terms = &mut self.executor.symbols.terms;
        let mark = terms.facts.mark();
        terms.assume(truth, Ground::Case);
        self.others.push(Case { facts: terms.facts.clone(), splits });
        terms.facts.rewind(mark);
    }

    /// Goes on where `truth` does not hold.
    fn leave_to_another_case(&mut self, truth: Term) -> Result<(), End> {
        self.split_off(truth, self.splits);
        let terms = &mut self.executor.symbols.terms;
        let (denial, substitutions) = (terms.not(truth), terms.facts.substitutions);
        terms.assume(denial, Ground::Case);
        // What has been computed does not know the new value, so the case starts again.
        if terms.facts.substitutions > substitutions {
            self.split_off(TRUE, self.splits);
            return Err(End::Done);
        }
        Ok(())
    }

    /// Whether an edge is taken in this case. If `stays`, this run goes on with it.
    fn decide(&mut self, guard: Term, stays: bool, is_past_bound: bool) -> Result<bool, End> {
        let (role, terms) = (self.executor.symbols.role, &mut self.executor.symbols.terms);
        let denial = terms.not(guard);
        if terms.is_refuted(guard) || terms.is_refuted(denial) {
            return Ok(!terms.is_refuted(guard));
        } else if role == Role::Source && is_past_bound {
            return Err(End::Beyond);
        } else if role == Role::Source {
            return self.leave_to_another_case(if stays { denial } else { guard }).map(|()| stays);
        }
        let (truth, splits) = terms.least_of_few().map_or((guard, self.splits + 1), |truth| (truth, self.splits));
        let denial = terms.not(truth);
        [truth, denial].into_iter().for_each(|truth| self.split_off(truth, splits));
        Err(End::Done)
    }

    fn side(&mut self, mut state: State, shape: &Flow, bound: u64) -> Result<Finished, End> {
        let (code, mut returns, mut longest_trip) = (&self.executor.side().code, Vec::new(), 0);
        let mut pending = BTreeMap::from([((0, code.entry), vec![Arrival { guard: TRUE, values: Vec::new() }])]);
        let mut iterations = FxHashMap::<u32, u64>::default();
        while let Some(((_, number), arrivals)) = pending.pop_first() {
            let Some(arrival) = self.executor.merge(arrivals) else { continue };
            state.set(&arrival.values);
            // With no other way open, this one is taken.
            self.executor.symbols.guard = if pending.is_empty() && returns.is_empty() { TRUE } else { arrival.guard };
            self.run.extend((self.executor.symbols.role == Role::Target).then_some(number));
            returns.extend(self.executor.block(number, &mut state)?);
            let cycle = shape.cycles.innermost(number);
            let done = cycle.map_or(0, |cycle| iterations[&shape.cycles.header(cycle)]);
            for (edge, mut guard) in self.executor.edges(&code.blocks[number as usize].exit, &state.registers) {
                let stays = cycle.is_none_or(|cycle| shape.cycles.contains(cycle, edge.block));
                let is_decisive = !stays || shape.is_header(edge.block);
                if guard == FALSE || (is_decisive && guard != TRUE && !self.decide(guard, stays, done > bound)?) {
                    continue;
                }
                if is_decisive {
                    (guard, pending, returns) = (TRUE, BTreeMap::new(), Vec::new());
                }
                if shape.is_header(edge.block) {
                    let repeats = shape.ranks[edge.block as usize] <= shape.ranks[number as usize];
                    let count = iterations.entry(edge.block).or_default();
                    *count = if repeats { *count + 1 } else { 1 };
                    longest_trip = longest_trip.max(*count);
                    if *count > LONGEST_CONSTANT_TRIP.max(bound + 1) {
                        return Err(Unproved::LongTrip.into());
                    }
                }
                pending
                    .entry((shape.ranks[edge.block as usize], edge.block))
                    .or_default()
                    .push(state.along(edge, guard));
                if is_decisive {
                    break;
                }
            }
            self.executor.spend(0)?;
            if self.executor.symbols.terms.facts.assumptions.last() == Some(&FALSE) {
                return Err(End::Done);
            }
        }
        let results = self.executor.merge(returns).map(|it| it.values).unwrap_or_default();
        Ok(Finished { state, results, longest_trip })
    }

    /// Runs the cases and all that they split into. Gives those that lie beyond the bound.
    fn explore(&mut self, mut cases: Vec<Case>, bound: u64) -> Result<Vec<Case>, Unproved> {
        /// A few splits are as many run-time checks. More are a loop whose end the terms do not show.
        const MOST_SPLITS: u32 = 3;
        let (mut beyond, mut doubtful) = (Vec::new(), Vec::<Case>::new());
        while let Some(Case { facts, splits }) = cases.pop() {
            let symbols = &mut self.executor.symbols;
            (symbols.terms.facts, symbols.scope, self.splits) = (facts, self.start.clone(), splits);
            self.executor.lengths.calls.clear();
            self.run.clear();
            let ended = self.both(bound);
            self.questions.extend(self.executor.take_stale_reads());
            let symbols = &mut self.executor.symbols;
            let facts = std::mem::take(&mut symbols.terms.facts);
            match ended {
                Ok(trip) => {
                    self.visited.extend(&self.run);
                    self.longest_trip = self.longest_trip.max(trip);
                    if !symbols.scope.faults.is_empty() {
                        let fault = symbols.terms.any(symbols.scope.faults.iter().map(|fault| fault.condition));
                        self.questions.push(facts.assumptions.into_iter().chain([fault]).collect());
                    }
                }
                Err(End::Done) => {}
                Err(End::Beyond) => beyond.push(Case { facts, splits }),
                Err(End::GivenUp(why)) => return Err(why),
            }
            for other in self.others.drain(..).rev() {
                if other.splits > splits.max(MOST_SPLITS) { doubtful.push(other) } else { cases.push(other) }
            }
            if cases.is_empty() && !doubtful.is_empty() {
                let questions: Vec<_> = doubtful.iter().map(|case| case.facts.assumptions.clone()).collect();
                let answers = self.solver.check(&self.executor.symbols.terms, &questions)?;
                cases.extend(doubtful.drain(..).zip(answers).filter(|it| it.1 != Answer::Impossible).map(|it| it.0));
            }
        }
        Ok(beyond)
    }

    /// Asks the open questions, the smallest first and in growing batches, so that a fault shows early.
    fn settle(&mut self) -> Result<Option<Found>, Unproved> {
        const MOST_REPLAYS: usize = 12;
        let mut questions = std::mem::take(&mut self.questions);
        questions.sort_by_cached_key(|conditions| self.executor.symbols.terms.closure(conditions).len());
        tracing::info!("{} terms; {} cases go to the solver", self.executor.symbols.terms.count(), questions.len());
        let (mut rest, mut size, mut failures) = (&questions[..], 2, Vec::new());
        while !rest.is_empty() && failures.len() < MOST_REPLAYS {
            let batch;
            (batch, rest) = rest.split_at(size.min(rest.len()));
            size *= 2;
            for (conditions, answer) in batch.iter().zip(self.solver.check(&self.executor.symbols.terms, batch)?) {
                match answer {
                    Answer::Impossible => {}
                    Answer::Possible if failures.len() < MOST_REPLAYS => {
                        let witness = self.executor.witness(self.solver, Logic::Bits, conditions, &[])?;
                        let found = witness.map(|witness| replay(self.pair, self.effort, &witness.input(self.pair)));
                        if let Some(found @ (Found::Difference(_) | Found::Suspect(..))) = found {
                            return Ok(Some(found));
                        }
                        failures.push(Unproved::Spurious);
                    }
                    Answer::Possible | Answer::Unknown => failures.push(Unproved::Undecided),
                }
            }
        }
        failures.into_iter().next().map_or(Ok(None), Err)
    }
}
