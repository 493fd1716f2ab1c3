//! Searches for an input on which two pieces of code differ, within a budget of work.
//!
//! An input is kept, and others are made from it, if it runs a block of either side or a number of iterations that
//! none has before. From there the search aims at the branches that it has missed, first at those that lead to a block
//! that is needed. That finds its way past guards and checks, and into the main loop, the epilogue and the remainder.

use rustc_hash::{FxHashMap, FxHashSet};

use super::aim::Aim;
use super::class::Class;
use super::data::{Aliasing, Data, Distribution, Poison};
use super::example::{Finding, describe};
use super::generate::Generator;
use super::inputs::{Argument, Input, Pin, Planted};
use super::marks::FLAGS;
use super::memory::Touch;
use super::numbers::Value;
use super::pair::Pair;
use super::stop::{Halt, Stop};
use super::trial::{Divergence, TestResult, Trial, Visibility};
use crate::obligation::{Assumption, Assumptions, Doubt, Skip};
use crate::semantics::{Scalar, Trap};

/// The scalar steps of the longest run.
const LONGEST_RUN: u64 = 1_500_000;

/// With fewer inputs than this, and less work than `ENOUGH_STEPS`, nothing is claimed.
const FEWEST_INPUTS: usize = 8;
const ENOUGH_STEPS: u64 = 100_000;

/// How many inputs may wait for their turn, and how many values one may pin by having read them.
const MOST_WAITING: usize = 48;
const MOST_PINS: usize = 192;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Effort {
    pub seed: u64,
    /// The search ends after this many inputs, if it has reached the vector code.
    pub inputs: usize,
    /// It ends after this many steps of all runs together in any case.
    pub steps: u64,
    /// Not where a plan assumes that pointers are apart, and has no check for that.
    pub may_overlap: bool,
    /// Whether counters may start anywhere. Without its checks, a plan is right only far from wrapping.
    pub has_extreme_counts: bool,
    pub visibility: Visibility,
}

pub(crate) enum Found {
    Nothing {
        inputs: usize,
        discarded: usize,
        /// The blocks of the target that have run in a run that was compared.
        reached: Vec<u32>,
        assumptions: Assumptions,
    },
    Difference(Box<Finding>),
    Suspect(Box<Finding>, Doubt),
    Skipped(Skip),
}

impl Found {
    fn of(trial: &mut Trial, input: &Input, divergence: Divergence) -> Found {
        let finding = Box::new(describe(trial, input, &divergence));
        match divergence.doubt {
            Some(doubt) => Found::Suspect(finding, doubt),
            None => Found::Difference(finding),
        }
    }
}

/// What makes an input worth keeping, the first time that it is seen.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Feature {
    /// A block of the source, even in a run that then stopped.
    Approached(usize),
    Source {
        block: usize,
        times: u64,
    },
    Target {
        block: usize,
        times: u64,
    },
    Trips {
        vectors: u64,
        rest: u64,
    },
}

/// The least is the one to report: a difference before a suspect, and then the worse class.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_unmodelled: bool,
    is_suspect: bool,
    class: Class,
}

impl Rank {
    fn of(divergence: &Divergence) -> Rank {
        let is_unmodelled = divergence.doubt.as_ref().is_some_and(|doubt| !doubt.is_of_state());
        Rank { is_unmodelled, is_suspect: divergence.doubt.is_some(), class: divergence.class }
    }
}

/// The worst difference so far.
struct Worst {
    rank: Rank,
    input: Input,
    limit: u64,
    /// The search gives up on a worse one after this many attempts.
    last_attempt: usize,
}

struct Search<'s> {
    pair: &'s Pair<'s>,
    effort: Effort,
    needed: &'s [u32],
    trial: Trial<'s>,
    generator: Generator<'s>,
    seen: FxHashSet<Feature>,
    /// By block of the target: whether it has run in a run that was compared.
    is_reached: Vec<bool>,
    /// By block of the target: how far it is from a needed block that has not been reached.
    distances: Vec<u32>,
    /// Inputs on which both sides have run, those of them that have run a needed block, and those that have only got
    /// further than others.
    whole: Vec<Input>,
    deep: Vec<Input>,
    partial: Vec<Input>,
    /// To be tried next, the last first.
    waiting: Vec<Input>,
    /// The trip counts that are still to be crossed.
    wrapping_counts: Vec<i128>,
    worst: Option<Worst>,
    /// In steps of one run of the source. Some runs get the longer limit, if the usual one has been too short.
    limit: u64,
    longer_limit: u64,
    /// What the runs have cost that were longer than the usual limit.
    long_steps: u64,
    compared: usize,
    compared_deep: usize,
    compared_steps: u64,
    attempts: usize,
    limited: usize,
    assumptions: Assumptions,
    last_halt: Option<Halt>,
}

/// `needed` are the blocks of the target that must run for the search to end early. `leads` are tried first.
pub(crate) fn search(pair: &Pair, effort: Effort, needed: &[u32], leads: &[Input]) -> Found {
    let mut generator = Generator::new(pair, effort.seed);
    (generator.may_overlap, generator.has_extreme_counts) = (effort.may_overlap, effort.has_extreme_counts);
    generator.is_for_cpu = effort.visibility != Visibility::All;
    let leads = leads.iter().filter(|lead| lead.fits(&pair.roles, pair.globals.all.len()));
    let mut wrapping_counts =
        if effort.has_extreme_counts { pair.constants.wrapping_counts.clone() } else { Vec::new() };
    generator.rng.shuffle(&mut wrapping_counts);
    let wrapping_counts = wrapping_counts.into_iter().take(4).flat_map(|count| [count; 4]).collect();
    let limit = steps_for(pair, 320).min((effort.steps / 24).max(steps_for(pair, 0) / 4));
    let search = Search {
        pair,
        effort,
        needed,
        trial: Trial::new(pair, effort.visibility),
        generator,
        seen: FxHashSet::default(),
        is_reached: vec![false; pair.target.blocks.len()],
        distances: pair.flows[1].distances(needed.iter().copied()),
        whole: Vec::new(),
        deep: Vec::new(),
        partial: Vec::new(),
        waiting: Vec::new(),
        wrapping_counts,
        worst: None,
        limit,
        longer_limit: limit,
        long_steps: 0,
        compared: 0,
        compared_deep: 0,
        compared_steps: 0,
        attempts: 0,
        limited: 0,
        assumptions: pair.assumptions(),
        last_halt: None,
    };
    search.run(leads)
}

/// Enough steps for a few vectors and so many iterations.
fn steps_for(pair: &Pair, iterations: u64) -> u64 {
    ((8 * pair.constants.width + iterations) * (pair.source.ops.len() as u64 + 8).min(400)).min(LONGEST_RUN)
}

fn is_allowed(pair: &Pair, effort: Effort, input: &Input) -> bool {
    input.has_allowed_counts(&pair.roles, effort.has_extreme_counts)
        && (effort.may_overlap || !input.has_overlap(&pair.roles))
}

/// The input that the source has just stopped on, with the last event that need not have returned as its end.
fn ended_early(trial: &Trial, input: &Input) -> Option<Input> {
    let turn = trial.source.record.events.iter().rposition(|event| event.may_not_return)?;
    Some(Input { last_event: Some(turn), ..input.clone() })
}

/// What one input shows, if the search could have drawn it.
pub(crate) fn replay(pair: &Pair, effort: Effort, input: &Input) -> Found {
    let (mut trial, mut inputs) = (Trial::new(pair, Visibility::All), 0);
    let is_possible = input.fits(&pair.roles, pair.globals.all.len()) && is_allowed(pair, effort, input);
    let mut next = is_possible.then(|| input.clone());
    while let Some(input) = next.take() {
        match trial.run(&input, LONGEST_RUN) {
            TestResult::Different(divergence) => return Found::of(&mut trial, &input, divergence),
            TestResult::Discarded(_) if input.last_event.is_none() => next = ended_early(&trial, &input),
            TestResult::Same => inputs = 1,
            _ => {}
        }
    }
    let ran = trial.target.counts.iter().zip(0..).filter(|&(&times, _)| times > 0 && inputs > 0);
    let reached = ran.map(|(_, block)| block).collect();
    Found::Nothing { inputs, discarded: 1 - inputs, reached, assumptions: pair.assumptions() }
}

impl Search<'_> {
    fn is_covered(&self) -> bool {
        self.needed.iter().all(|&block| self.is_reached.get(block as usize) != Some(&false))
    }

    fn is_done(&self) -> bool {
        let Effort { inputs, steps, .. } = self.effort;
        let has_enough = self.compared >= inputs && (self.needed.is_empty() || self.compared_deep >= inputs / 4);
        self.trial.steps >= steps
            || self.attempts >= self.worst.as_ref().map_or(16 * inputs, |worst| worst.last_attempt)
            || (has_enough && self.is_covered())
    }

    fn run<'l>(mut self, leads: impl Iterator<Item = &'l Input>) -> Found {
        let mut leads = leads.map(|lead| (lead.clone(), LONGEST_RUN.min(self.effort.steps / 8))).collect::<Vec<_>>();
        leads.reverse();
        // Each has its own limit.
        let mut urgent = leads;
        while !self.is_done() {
            self.lengthen_runs();
            let can_afford = self.compared == 0 || 2 * self.long_steps <= self.trial.steps;
            let usual = if can_afford { self.longer_limit } else { self.limit };
            let (mut input, limit) = match urgent.pop() {
                Some((input, limit)) => (input, limit.max(usual)),
                None => (self.waiting.pop().unwrap_or_else(|| self.next_input()), usual),
            };
            // Few long runs can be afforded, and each would meet some poison.
            if self.compared == 0 && usual > self.limit {
                input.data.poison = Poison::None;
            }
            self.attempts += 1;
            if !is_allowed(self.pair, self.effort, &input) {
                continue;
            }
            let before = self.trial.steps;
            let result = self.trial.run(&input, limit);
            if self.trial.last_steps > self.limit {
                self.long_steps += self.trial.steps - before;
            }
            // In a nest, a count that fills the inner loop's vectors makes the outer loops far too long.
            let is_costly = self.trial.steps - before > self.effort.steps / 128;
            let shorter = if is_costly && !self.is_covered() && self.generator.rng.bool() {
                self.generator.with_a_small_count(&input)
            } else {
                None
            };
            match result {
                TestResult::Same => {
                    let is_last =
                        input.data.distribution == Distribution::Striped && input.data.poison == Poison::Scattered;
                    urgent.extend(self.note_whole(input));
                    if is_last {
                        break;
                    }
                }
                TestResult::Inconclusive => {}
                TestResult::TooLarge(arguments) => {
                    self.assumptions.insert(Assumption::SmallNest);
                    self.waiting.extend(self.generator.with_counts(&input, &arguments));
                }
                TestResult::Discarded(halt) => self.note_partial(input, halt),
                TestResult::Unsupported(_) if self.worst.is_some() => break,
                TestResult::Unsupported(obstacle) => {
                    return Found::Skipped(Skip::Unsupported(
                        self.pair.target.obstacles[obstacle as usize].to_string(),
                    ));
                }
                TestResult::Different(divergence) => self.note_difference(input, limit, &divergence),
            }
            self.wait(shorter);
        }
        match self.worst.take() {
            Some(worst) => {
                self.shortened(worst).unwrap_or_else(|| Found::Skipped(Skip::NoInputs("a run did not repeat".into())))
            }
            None => self.nothing(),
        }
    }

    fn nothing(&self) -> Found {
        if self.compared < FEWEST_INPUTS && self.compared_steps < ENOUGH_STEPS {
            let why = self.last_halt.map(|halt| halt.worded(self.pair.source, |_| "an address".into()));
            return Found::Skipped(match why {
                Some(Stop::Unsupported(what)) => Skip::Unsupported(what),
                why => Skip::NoInputs(why.map_or_else(|| "its behaviour is left open".into(), |why| why.to_string())),
            });
        }
        Found::Nothing {
            inputs: self.compared,
            discarded: self.attempts.saturating_sub(self.compared),
            reached: (0..)
                .zip(&self.is_reached)
                .filter(|(_, is_reached)| **is_reached)
                .map(|(block, _)| block)
                .collect(),
            assumptions: self.assumptions.clone(),
        }
    }

    /// A loop whose count is a constant, or that only long trips reach, needs longer runs.
    fn lengthen_runs(&mut self) {
        let patience = if self.compared == 0 && 2 * self.limited >= self.attempts { 6 } else { 24 };
        let is_shallow = !self.is_covered() || self.compared == 0;
        // Where few runs meet the limit, those are runs of extreme counts.
        if is_shallow
            && self.limited >= patience
            && (self.limited * 8 >= self.attempts || self.attempts > 4 * self.effort.inputs)
        {
            (self.longer_limit, self.limited) = ((self.longer_limit * 12).min(LONGEST_RUN).min(self.effort.steps), 0);
            if self.compared == 0 && self.worst.is_none() {
                self.attempts = 0;
            }
        }
    }

    fn next_input(&mut self) -> Input {
        let distribution = Distribution::ALL[self.attempts % Distribution::ALL.len()];
        let (is_covered, rng) = (self.is_covered(), &mut self.generator.rng);
        let pool = if self.whole.is_empty() || (rng.u8(..8) == 0 && !self.partial.is_empty()) {
            &self.partial
        } else if !self.deep.is_empty() && rng.u8(..if is_covered { 2 } else { 4 }) == 0 {
            &self.deep
        } else {
            &self.whole
        };
        if pool.is_empty() || rng.u8(..8) == 0 {
            return self.generator.fresh(distribution);
        }
        // Later ones have got further.
        let parent = &pool[rng.usize(..pool.len()).max(rng.usize(..pool.len()))];
        let keeps_data = rng.u8(..if self.whole.is_empty() { 2 } else { 6 }) == 0;
        let steers = keeps_data || rng.u8(..3) > 0;
        let mut input = if keeps_data { parent.clone() } else { self.generator.redrawn(parent, distribution) };
        if steers {
            self.generator.steer(&mut input);
        }
        input
    }

    /// From the input that has just run, on the source or on the target.
    fn aim<'a>(trial: &'a Trial, rng: &'a mut fastrand::Rng, input: &Input, is_target: bool) -> Aim<'a> {
        let (pair, source) = (trial.pair, (trial.pair.source, &trial.source));
        let (code, machine) = if is_target { (pair.target, &trial.target) } else { source };
        let flow = &pair.flows[usize::from(is_target)];
        Aim { code, flow, machine, source, rng, input: input.clone(), steps: 0, has_changed: false }
    }

    fn wait(&mut self, input: Option<Input>) {
        if self.waiting.len() >= MOST_WAITING {
            self.waiting.remove(0);
        }
        self.waiting.extend(input);
    }

    /// Pins what the source has just read once and steered by, so that other data takes the same path to the loops.
    fn with_path_pinned(&mut self, mut input: Input) -> Input {
        let (source, code, flow) = (&self.trial.source, self.pair.source, &self.pair.flows[0]);
        let mut found = FxHashMap::<(u32, u32), Option<(Scalar, Value)>>::default();
        let mut note = |op: u32, position: u32, register: u32, ty: Scalar, value: Value| {
            if flow.steers[register as usize] && !flow.is_innermost[op as usize] && !matches!(ty, Scalar::Float(_)) {
                found.entry((op, position)).and_modify(|again| *again = None).or_insert(Some((ty, value)));
            }
        };
        for read in &source.first_reads {
            note(read.at.op, 0, code.ops[read.at.op as usize].to, read.at.ty, read.value);
        }
        for event in &source.record.events {
            let slots = code.call_at(event.op).map_or(&[][..], |call| &call.results);
            for ((slot, &value), position) in slots.iter().zip(&event.results).zip(0..) {
                note(event.op as u32, position, slot.register, slot.ty, value);
            }
        }
        for ((op, position), once) in found.into_iter().take(MOST_PINS) {
            let Some((ty, value)) = once.filter(|(_, value)| value.marks & FLAGS == 0) else { continue };
            let value = match source.place_of(value.bits as u64) {
                _ if !ty.is_pointer() || value.bits == 0 => Argument::Bits(value.bits),
                Some((anchor, offset)) => Argument::Pointer { anchor, offset },
                None => continue,
            };
            if input.pins.len() < MOST_PINS {
                input.pin(Pin { op, position, ty, value });
            }
        }
        input
    }

    fn note_partial(&mut self, input: Input, halt: Halt) {
        self.limited += usize::from(halt == Halt::Limit);
        if !matches!(self.last_halt, Some(Halt::Unsupported(_))) && halt != Halt::RuledOut {
            self.last_halt = Some(halt);
        }
        let run = self.trial.source.counts.iter().enumerate().filter(|(_, times)| **times > 0);
        let is_new = run.filter(|&(block, _)| self.seen.insert(Feature::Approached(block))).count() > 0;
        if halt == Halt::RuledOut {
            return;
        }
        let goes_on = !self.is_covered() || self.compared < FEWEST_INPUTS;
        let is_poisoned = input.data.poison == Poison::Scattered && self.trial.source.numbers.course.fatal != 0;
        self.generator.is_often_undefined = self.attempts > 32 && self.attempts > 3 * self.compared;
        let goes_on = goes_on || is_poisoned || self.generator.is_often_undefined;
        let tries = if is_new && goes_on {
            2
        } else {
            usize::from(goes_on && self.generator.rng.u8(..if is_poisoned { 8 } else { 3 }) > 0)
        };
        let ended_early = ended_early(&self.trial, &input);
        if halt == Halt::Limit && tries > 0 && self.generator.rng.u8(..4) > 0 {
            // An exit that is aimed at comes about where the run has stopped, which should be after a few vectors.
            let early = self.generator.rng.u64(..=steps_for(self.pair, 0) / 3).min(self.limit);
            self.trial.run(&input, early + self.pair.source.ops.len().min(400) as u64);
        }
        for _ in 0..tries {
            let aimed = Self::aim(&self.trial, &mut self.generator.rng, &input, false).past(halt);
            self.wait(aimed);
        }
        let is_exit = halt == Halt::Trap(Trap::Unreachable);
        if self.effort.visibility == Visibility::All && (is_new || is_exit || self.generator.rng.u8(..3) == 0) {
            self.wait(ended_early);
        }
        if is_new {
            let input = self.with_path_pinned(input);
            self.partial.push(input);
        }
    }

    /// Notes the blocks and the trip count of the runs that were just compared, and tells whether one is new.
    fn note_features(&mut self) -> bool {
        let (trips, width) = (self.trial.trips(), self.pair.constants.width);
        let vectors =
            if trips < 4 * width { trips / width } else { (trips / width).ilog2().min(5).saturating_add(2).into() };
        let rest = if trips % width + 1 == width {
            u64::MAX
        } else {
            (trips % width).checked_ilog2().map_or(0, |log| u64::from(log) + 1)
        };
        fn ran(counts: &[u64]) -> impl Iterator<Item = (usize, u64)> {
            counts.iter().enumerate().filter(|(_, times)| **times > 0).map(|(block, &times)| (block, times.min(3)))
        }
        let source = ran(&self.trial.source.counts).map(|(block, times)| Feature::Source { block, times });
        let target = ran(&self.trial.target.counts).map(|(block, times)| Feature::Target { block, times });
        source.chain(target).chain([Feature::Trips { vectors, rest }]).filter(|&it| self.seen.insert(it)).count() > 0
    }

    /// Notes the blocks that the target has just run, and tells whether one is new.
    fn note_reached(&mut self) -> bool {
        let (mut is_new, mut is_needed) = (false, false);
        for (block, _) in self.trial.target.counts.iter().enumerate().filter(|(_, times)| **times > 0) {
            is_new |= !std::mem::replace(&mut self.is_reached[block], true);
            is_needed |= self.distances[block] == 0;
        }
        if is_needed {
            let left = self.needed.iter().copied().filter(|&block| self.is_reached.get(block as usize) == Some(&false));
            self.distances = self.pair.flows[1].distances(left);
        }
        is_new
    }

    /// It may give an input to try next, with its own limit.
    fn note_whole(&mut self, input: Input) -> Option<(Input, u64)> {
        let counts = &self.trial.target.counts;
        let is_deep = self.needed.iter().any(|&block| counts.get(block as usize).is_some_and(|&times| times > 0));
        self.compared += 1;
        self.compared_deep += usize::from(is_deep);
        self.compared_steps += self.trial.last_steps;
        let (has_new_block, is_new) = (self.note_reached(), self.note_features());
        let (is_covered, turn) = (self.is_covered(), self.generator.rng.u8(..48));
        let collides = is_covered && turn < 16 && self.trial.trips() >= self.pair.constants.width;
        let input = if is_new || collides { self.with_path_pinned(input) } else { input };
        let aims = match (is_covered, has_new_block) {
            (false, true) => 4,
            (false, false) => usize::from(self.waiting.is_empty() && turn < 38),
            (true, _) => usize::from(has_new_block || turn >= 46),
        };
        for _ in 0..aims {
            let (distances, is_reached) = (&self.distances, &self.is_reached);
            // A block that has run before is worth less than a new one at the same distance.
            let rank = |block: u32| match (distances[block as usize], is_reached[block as usize]) {
                (u32::MAX, true) => None,
                (u32::MAX, false) => Some(u32::MAX),
                (distance, is_reached) => Some(distance + 4 * u32::from(is_reached)),
            };
            let aimed = Self::aim(&self.trial, &mut self.generator.rng, &input, true).at_missed_edge(rank);
            self.wait(aimed);
        }
        if input.data.poison == Poison::None
            && !self.trial.target.first_reads.is_empty()
            && is_new
            && self.effort.visibility == Visibility::All
        {
            // The target has read more than the source.
            self.wait(Some(Input { data: Data { poison: Poison::Unread, ..input.data }, ..input.clone() }));
        }
        let mut urgent = None;
        if collides {
            let colliding = self.colliding(&input);
            self.wait(colliding);
        } else if is_covered && (16..22).contains(&turn) {
            let aimed = Self::aim(&self.trial, &mut self.generator.rng, &input, turn % 3 > 0).at_any_operation();
            self.wait(aimed);
        } else if is_covered && (22..36).contains(&turn) && input.data.poison == Poison::None {
            let poisoned = self.with_one_read_poisoned(&input);
            self.wait(poisoned);
        } else if is_covered
            && turn >= 36
            && (is_deep || self.needed.is_empty())
            && self.trial.trips() > 1
            && let Some(count) = self.wrapping_counts.pop()
        {
            let is_sparse = self.wrapping_counts.len().is_multiple_of(2);
            let limit = steps_for(self.pair, count as u64).min(self.effort.steps / 32);
            urgent =
                self.generator.past_wrapping(&input, self.trial.trips(), count, is_sparse).map(|input| (input, limit));
        }
        urgent = self.striped(&input).filter(|_| is_covered).map(|input| (input, 0)).or(urgent);
        if is_new {
            if is_deep {
                self.deep.push(input.clone());
            }
            self.whole.push(input);
        }
        urgent
    }

    /// A long loop over globals that carries only its counter does the same to each element. Two runs on striped data, the
    /// second with poison, then show what a run for each distribution would.
    fn striped(&mut self, input: &Input) -> Option<Input> {
        const LONG_TRIP: u64 = 8192;
        let pair = self.pair;
        if self.trial.trips() < LONG_TRIP
            || !pair.roles.is_empty()
            || pair.finds_pointers
            || !pair.obligation.results.is_empty()
        {
            return None;
        }
        let &[header] = &pair.obligation.source.bodies[..] else { return None };
        let mut edges = pair.source.blocks.iter().flat_map(|it| it.exit.edges());
        if edges.any(|edge| edge.block == header && edge.moves.len() != 1) {
            return None;
        }
        let mut striped = self.generator.redrawn(input, Distribution::Striped);
        striped.data.poison =
            if input.data.distribution == Distribution::Striped { Poison::Scattered } else { Poison::None };
        Some(striped)
    }

    /// Scattered poison mostly makes the source undefined somewhere. One element seldom does.
    fn with_one_read_poisoned(&mut self, input: &Input) -> Option<Input> {
        let read = self.generator.rng.choice(&self.trial.source.first_reads)?;
        if self.effort.visibility != Visibility::All || read.epoch != 0 || read.at.ty.is_pointer() {
            return None;
        }
        let (anchor, offset) = self.trial.source.place_of(read.at.address)?;
        let mut poisoned = input.clone();
        poisoned.planted.retain(|it| it.value.is_some() && (it.anchor, it.offset) != (anchor, offset));
        poisoned.planted.push(Planted { anchor, offset, bits: 8 * read.at.ty.bytes() as u8, value: None });
        Some(poisoned)
    }

    /// The input that has just run, with a store and another access brought together.
    fn colliding(&mut self, input: &Input) -> Option<Input> {
        let (source, rng) = (&self.trial.source, &mut self.generator.rng);
        let (stores, reads) = (&source.stores, &source.first_reads);
        let position = rng.choice(0..stores.len())?;
        // Accesses from about the same time of the run are the ones that vector code reorders.
        let near =
            |count: usize, rng: &mut fastrand::Rng| (position * count / stores.len() + rng.usize(..4)).min(count - 1);
        let other = if reads.is_empty() || rng.u8(..4) == 0 {
            stores[near(stores.len(), rng)]
        } else {
            reads[near(reads.len(), rng)].at
        };
        let place = |at: Touch| source.place_of(at.address);
        let (moved, target) = (place(stores[position])?, place(other)?);
        self.generator.colliding(input, moved, target)
    }

    /// After any difference but the worst that there can be, the search goes on for a while, and starts from that input.
    fn note_difference(&mut self, input: Input, limit: u64, divergence: &Divergence) {
        let rank = Rank::of(divergence);
        self.note_reached();
        if self.note_features() {
            self.whole.push(input.clone());
        }
        if self.worst.as_ref().is_none_or(|worst| rank < worst.rank) {
            let patience = match rank {
                Rank { is_unmodelled: true, .. } if self.pair.replaced.is_some() => 0,
                Rank { is_unmodelled: true, .. } | Rank { class: Class::Poison | Class::ZeroSign, .. } => {
                    self.effort.inputs
                }
                Rank { class: Class::Undefined, .. } => self.effort.inputs / 8,
                Rank { class: Class::Value, .. } => 0,
            };
            self.worst = Some(Worst { rank, input, limit, last_attempt: self.attempts + patience });
        }
    }

    /// Looks near the input for one that differs as badly in fewer steps, or with tamer data.
    fn shortened(&mut self, Worst { rank, mut input, limit, .. }: Worst) -> Option<Found> {
        const TRIES: usize = 300;
        let size = |input: &Input, steps: u64| {
            let magnitude = |argument: Argument| match argument {
                Argument::Bits(bits) => u64::from(128 - bits.leading_zeros()),
                Argument::Pointer { offset, .. } => u64::from(offset != 0),
                Argument::Poison => 256,
            };
            let data = input.data;
            let has_poison = data.poison != Poison::None || input.planted.iter().any(|it| it.value.is_none());
            let rarities = [has_poison, data.calls_write, data.aliasing != Aliasing::Apart, input.low.is_some()];
            let is_tame = matches!(data.distribution, Distribution::Positive | Distribution::Small);
            (steps, rarities, !is_tame, input.arguments.iter().copied().map(magnitude).sum::<u64>())
        };
        let (mut best, end) = (size(&input, limit), self.trial.steps + self.effort.steps / 4);
        let mut rank = rank;
        for attempt in 0..TRIES {
            if self.trial.steps > end {
                break;
            }
            let mut candidate = input.clone();
            match attempt {
                0 => {}
                1 | 200 => candidate.low = None,
                2 | 201 => {
                    candidate.data.poison = Poison::None;
                    candidate.planted.retain(|it| it.value.is_some());
                }
                3 | 202 => candidate.data.calls_write = false,
                _ if attempt % 3 == 0 => candidate = self.generator.redrawn(&input, Distribution::ALL[attempt / 3 % 2]),
                _ => self.generator.steer(&mut candidate),
            }
            if (input.shares_an_object() || !candidate.shares_an_object())
                && is_allowed(self.pair, self.effort, &candidate)
                && let TestResult::Different(divergence) = self.trial.run(&candidate, (4 * best.0).min(limit))
                && (Rank::of(&divergence), size(&candidate, self.trial.last_steps)) < (rank, best)
            {
                (rank, best, input) = (Rank::of(&divergence), size(&candidate, self.trial.last_steps), candidate);
            }
        }
        let TestResult::Different(divergence) = self.trial.run(&input, limit) else { return None };
        Some(Found::of(&mut self.trial, &input, divergence))
    }
}
