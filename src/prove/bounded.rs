//! A proof up to a bound on the trip counts. A branch that enters, repeats or leaves a loop splits the inputs into
//! cases, so each case has fixed trip counts.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::execute::{Arrival, Case, End, Executor, Shape, State};
use super::inputs::Inputs;
use super::memory::Aliasing;
use super::solver::{Answer, Solver};
use super::symbols::{Symbols, Value};
use super::terms::{FALSE, TRUE, Term};
use super::{Outcome, Proof, Unproved, model};
use crate::interpret::{Effort, Finding, Pair, replay};
use crate::ir::BlockId;
use crate::semantics::Code;

/// The most iterations of a loop whose trip count is a constant.
pub(super) const LONGEST_CONSTANT_TRIP: u64 = 512;

struct Session<'s> {
    pair: &'s Pair<'s>,
    effort: Effort,
    solver: &'s Solver<'s>,
    symbols: Symbols,
    inputs: Inputs,
    shapes: [Shape; 2],
    visited: FxHashSet<u32>,
    /// For each case that is not settled, its assumptions and that one of its faults holds.
    questions: Vec<Vec<Term>>,
    /// The most iterations that the scalar code has had in any case.
    longest_trip: u64,
}

/// `needed` are the vector bodies that some case must run.
pub(super) fn prove(pair: &Pair, solver: &Solver, effort: Effort, needed: &[BlockId]) -> Result<Outcome, Unproved> {
    let mut symbols = Symbols::new();
    let mut session = Session {
        inputs: Inputs::new(pair, effort, &mut symbols)?,
        pair,
        effort,
        solver,
        symbols,
        shapes: [Shape::of(pair.source)?, Shape::of(pair.target)?],
        visited: FxHashSet::default(),
        questions: Vec::new(),
        longest_trip: 0,
    };
    let mut bound = 2 * pair.constants.width + 1;
    let mut cases = vec![Case { facts: session.symbols.terms.facts.clone(), doubts: 0 }];
    loop {
        cases = session.explore(cases, bound)?;
        if let Some(finding) = session.settle()? {
            return Ok(Outcome::Refuted(finding));
        }
        // A compiler may ask for more than one vector's worth of iterations.
        if needed.iter().all(|body| session.visited.contains(&body.0)) {
            let proof = match cases.is_empty() {
                true => Proof::EveryTripCount { greatest: session.longest_trip },
                false => Proof::Bounded { bound, not_by_induction: None },
            };
            return Ok(Outcome::Proved(proof));
        } else if cases.is_empty() || bound > LONGEST_CONSTANT_TRIP / 2 {
            return Err(Unproved::NotReached(bound));
        }
        bound = 2 * bound - 1;
    }
}

/// One side of one case, run to its end.
struct Finished {
    state: State,
    results: Vec<Value>,
    longest_trip: u64,
}

impl Executor<'_> {
    /// Leaves in the symbols' faults all that the two sides may differ by. Gives the scalar code's longest trip.
    fn both(&mut self, shapes: &[Shape; 2], bound: u64) -> Result<u64, End> {
        let wanted = self.side(self.pair.source, &shapes[0], bound)?;
        self.check_what_was_taken_apart(&wanted.state.touches)?;
        self.take_side(false);
        let found = self.side(self.pair.target, &shapes[1], bound)?;
        self.symbols.guard = TRUE;
        for (&wanted, &found) in wanted.results.iter().zip(&found.results) {
            self.require_refinement(TRUE, wanted, found);
        }
        self.require_promises(&wanted.state.touches, &found.state.touches, &found.state.touches)?;
        self.compare_memory(&wanted.state.stores, &found.state.stores)?;
        Ok(wanted.longest_trip)
    }

    /// Whether an edge is taken in this case. If `stays`, this run goes on with it.
    fn decide(&mut self, guard: Term, stays: bool, is_past_bound: bool) -> Result<bool, End> {
        let terms = &mut self.symbols.terms;
        let denial = terms.not(guard);
        if terms.is_refuted(guard) || terms.is_refuted(denial) {
            return Ok(!terms.is_refuted(guard));
        } else if self.symbols.is_scalar && is_past_bound {
            return Err(End::Beyond);
        } else if self.symbols.is_scalar {
            return self.leave_to_another_case(if stays { denial } else { guard }).map(|()| stays);
        }
        let (truth, doubts) = terms.least_of_few().map_or((guard, self.doubts + 1), |truth| (truth, self.doubts));
        let denial = terms.not(truth);
        [truth, denial].into_iter().for_each(|truth| self.split_off(truth, doubts));
        Err(End::Done)
    }

    fn side(&mut self, code: &Code, shape: &Shape, bound: u64) -> Result<Finished, End> {
        let (mut state, mut returns, mut longest_trip) = (self.start(code), Vec::new(), 0);
        let mut pending = BTreeMap::from([((0, code.entry), vec![Arrival { guard: TRUE, values: Vec::new() }])]);
        let mut iterations = FxHashMap::<u32, u64>::default();
        while let Some(((_, number), arrivals)) = pending.pop_first() {
            let Some(arrival) = self.merge(arrivals) else { continue };
            state.set(&arrival.values);
            // With no other way open, this one is taken.
            self.symbols.guard = if pending.is_empty() && returns.is_empty() { TRUE } else { arrival.guard };
            returns.extend(self.block(code, number, &mut state)?);
            let cycle = shape.cycles.innermost(number);
            let done = cycle.map_or(0, |cycle| iterations[&shape.cycles.header(cycle)]);
            for (edge, mut guard) in self.edges(&code.blocks[number as usize].exit, &state.registers) {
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
            self.spend(0)?;
            if self.symbols.terms.facts.assumptions.last() == Some(&FALSE) {
                return Err(End::Done);
            }
        }
        let results = self.merge(returns).into_iter().flat_map(|it| it.values).map(|(_, it)| it.value).collect();
        Ok(Finished { state, results, longest_trip })
    }
}

impl Session<'_> {
    /// Runs the cases and all that they split into. Gives those that lie beyond the bound.
    fn explore(&mut self, mut cases: Vec<Case>, bound: u64) -> Result<Vec<Case>, Unproved> {
        /// A few splits are as many run-time checks. More are a loop whose end the terms do not show.
        const MOST_DOUBTS: u32 = 3;
        let (mut beyond, mut doubtful) = (Vec::new(), Vec::<Case>::new());
        while let Some(Case { facts, doubts }) = cases.pop() {
            self.symbols.terms.facts = facts;
            let aliasing = Aliasing::ByDistance(Default::default());
            let mut executor =
                Executor::new(self.pair, &self.inputs, &mut self.symbols, self.solver.deadline, aliasing);
            executor.doubts = doubts;
            let (ended, others, visited) = (executor.both(&self.shapes, bound), executor.others, executor.visited);
            let terms = &mut self.symbols.terms;
            match ended {
                Ok(trip) => {
                    self.visited.extend(visited);
                    self.longest_trip = self.longest_trip.max(trip);
                    let (facts, faults) = (std::mem::take(&mut terms.facts), std::mem::take(&mut self.symbols.faults));
                    if !faults.is_empty() {
                        self.questions.push(facts.assumptions.into_iter().chain([terms.any(faults)]).collect());
                    }
                }
                Err(End::Done) => {}
                Err(End::Beyond) => beyond.push(Case { facts: std::mem::take(&mut terms.facts), doubts }),
                Err(End::GivenUp(why)) => return Err(why),
            }
            for other in others.into_iter().rev() {
                if other.doubts > doubts.max(MOST_DOUBTS) { doubtful.push(other) } else { cases.push(other) }
            }
            if cases.is_empty() && !doubtful.is_empty() {
                let questions: Vec<_> = doubtful.iter().map(|case| case.facts.assumptions.clone()).collect();
                let answers = self.solver.check(&self.symbols.terms, &questions)?;
                cases.extend(doubtful.drain(..).zip(answers).filter(|it| it.1 != Answer::Impossible).map(|it| it.0));
            }
        }
        Ok(beyond)
    }

    /// Asks the open questions, the smallest first and in growing batches, so that a fault shows early.
    fn settle(&mut self) -> Result<Option<Box<Finding>>, Unproved> {
        const MOST_REPLAYS: usize = 12;
        let mut questions = std::mem::take(&mut self.questions);
        questions.sort_by_cached_key(|conditions| self.symbols.terms.closure(conditions).len());
        tracing::info!("{} terms; {} cases go to the solver", self.symbols.terms.count(), questions.len());
        let (mut rest, mut size, mut failures) = (&questions[..], 2, Vec::new());
        while !rest.is_empty() && failures.len() < MOST_REPLAYS {
            let batch;
            (batch, rest) = rest.split_at(size.min(rest.len()));
            size *= 2;
            for (conditions, answer) in batch.iter().zip(self.solver.check(&self.symbols.terms, batch)?) {
                match answer {
                    Answer::Impossible => {}
                    Answer::Possible if failures.len() < MOST_REPLAYS => {
                        let input =
                            model::input_for(self.pair, &self.inputs, &self.symbols, self.solver, conditions, &[])?;
                        if let Some(finding) =
                            input.and_then(|(input, _)| replay(self.pair, self.effort, &input).finding())
                        {
                            return Ok(Some(Box::new(finding)));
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
