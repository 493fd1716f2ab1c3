//! Searches for an input on which two pieces of code differ, within a budget of work.
//!
//! An input is kept, and others are made from it, if it runs a block of either side or a number of iterations that
//! none has before. That finds its way past guards and checks, and into the main loop, the epilogue and the remainder.

use rustc_hash::FxHashSet;

use super::aim::aimed;
use super::data::Distribution;
use super::example::{Finding, describe};
use super::inputs::{Argument, Generator, Input};
use super::pair::Pair;
use super::stop::Halt;
use super::trial::{Outcome, Trial, Visibility};
use crate::obligation::{Assumption, Assumptions, Doubt, Skip};

/// The scalar steps of the longest run.
const LONGEST_RUN: u64 = 1_500_000;

/// With fewer inputs than this, and less work than `ENOUGH_STEPS`, nothing is claimed.
const FEWEST_INPUTS: usize = 8;
const ENOUGH_STEPS: u64 = 100_000;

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
        /// The most iterations of a loop of the source in such a run.
        longest_trip: u64,
        assumptions: Assumptions,
    },
    Difference(Box<Finding>),
    Suspect(Box<Finding>, Doubt),
    Skipped(Skip),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Feature {
    /// A block of the scalar code, even in a run that then stopped.
    Approached(usize),
    Scalar {
        block: usize,
        times: u64,
    },
    Vector {
        block: usize,
        times: u64,
    },
    Trips {
        vectors: u64,
        rest: u64,
    },
}

struct Search<'s> {
    trial: Trial<'s>,
    generator: Generator<'s>,
    seen: FxHashSet<Feature>,
    /// Inputs on which both sides have run, and those that have only got further than others.
    whole: Vec<Input>,
    partial: Vec<Input>,
    limit: u64,
    compared: usize,
    compared_steps: u64,
    attempts: usize,
    limited: usize,
    longest_trip: u64,
    last_halt: Option<Halt>,
}

impl Found {
    /// Of a difference or a suspect.
    pub fn finding(self) -> Option<Finding> {
        match self {
            Found::Difference(finding) | Found::Suspect(finding, _) => Some(*finding),
            Found::Nothing { .. } | Found::Skipped(_) => None,
        }
    }

    fn of(pair: &Pair, finding: Finding) -> Found {
        match pair.doubt(&finding.input) {
            Some(doubt) => Found::Suspect(Box::new(finding), doubt),
            None => Found::Difference(Box::new(finding)),
        }
    }
}

fn generator<'p>(pair: &'p Pair, effort: Effort) -> Generator<'p> {
    Generator {
        roles: &pair.roles,
        constants: &pair.constants,
        globals: &pair.globals,
        may_overlap: effort.may_overlap,
        has_extreme_counts: effort.has_extreme_counts,
        may_alias: effort.may_overlap && pair.finds_pointers(),
        rng: fastrand::Rng::with_seed(effort.seed),
    }
}

/// The input of a slice's suspect, as a wish for the whole function.
pub(crate) fn lead_from(slice: &Pair, finding: &Finding, whole: &Pair) -> Input {
    let effort = Effort {
        seed: 0,
        inputs: 0,
        steps: 0,
        may_overlap: false,
        has_extreme_counts: false,
        visibility: Visibility::All,
    };
    let mut lead = generator(whole, effort).fresh(finding.input.data.distribution);
    lead.data = finding.input.data;
    for (live_in, &argument) in slice.obligation.live_ins.iter().zip(&finding.input.arguments) {
        let position = whole.source.inputs.iter().position(|it| it.slot.register == live_in.register);
        if let (Some(position), Argument::Bits(_)) = (position, argument) {
            lead.arguments[position] = argument;
        }
    }
    lead
}

/// `needed` are the blocks of the target that must run for the search to end early. `leads` are tried first.
pub(crate) fn search(pair: &Pair, effort: Effort, needed: &[u32], leads: &[Input]) -> Found {
    for lead in leads.iter().filter(|lead| lead.fits(&pair.roles)) {
        if let found @ (Found::Difference(_) | Found::Suspect(..)) = replay(pair, effort, lead) {
            return found;
        }
    }
    let generator = generator(pair, effort);
    let limit = ((8 * pair.constants.width + 320) * (pair.source.ops.len() as u64 + 8).min(400)).min(LONGEST_RUN);
    let (seen, whole, partial) = Default::default();
    let mut search = Search {
        trial: Trial::new(pair, effort.visibility),
        generator,
        seen,
        whole,
        partial,
        limit,
        compared: 0,
        compared_steps: 0,
        attempts: 0,
        limited: 0,
        longest_trip: 0,
        last_halt: None,
    };
    search.run(effort, needed)
}

/// The difference on one input, if it has one and the search could have drawn it.
pub(crate) fn replay(pair: &Pair, effort: Effort, input: &Input) -> Found {
    let mut trial = Trial::new(pair, Visibility::All);
    if input.is_allowed(&pair.roles, effort.has_extreme_counts)
        && (effort.may_overlap || !input.has_overlap(&pair.roles))
        && let Outcome::Different(difference) = trial.run(input, LONGEST_RUN)
    {
        return Found::of(pair, describe(&mut trial, input, difference));
    }
    Found::Nothing { inputs: 0, discarded: 1, reached: Vec::new(), longest_trip: 0, assumptions: Assumptions::new() }
}

impl Search<'_> {
    fn has_reached(&self, block: u32) -> bool {
        (1..=3).any(|times| self.seen.contains(&Feature::Vector { block: block as usize, times }))
    }

    fn run(&mut self, effort: Effort, needed: &[u32]) -> Found {
        let (pair, mut last, mut retry) = (self.trial.pair, None, None);
        let mut has_set_aside = false;
        while self.trial.steps < effort.steps && self.attempts < 16 * effort.inputs {
            let is_covered = needed.iter().all(|&body| self.has_reached(body));
            if is_covered && self.compared >= effort.inputs {
                break;
            }
            // A loop whose count is a constant, or that only long trips reach, needs longer runs.
            if !is_covered && self.limited >= if self.compared == 0 && self.limited == self.attempts { 3 } else { 24 } {
                (self.limit, self.limited, self.attempts) = (
                    (self.limit * 12).min(LONGEST_RUN).min(effort.steps),
                    0,
                    if self.compared == 0 { 0 } else { self.attempts },
                );
            }
            let aimed = last.take().filter(|_| !is_covered).and_then(|(input, has_run)| self.aimed(&input, has_run));
            let input = retry.take().or(aimed).unwrap_or_else(|| self.next_input());
            self.attempts += 1;
            if !effort.may_overlap && input.has_overlap(&pair.roles) {
                continue;
            }
            let outcome = self.trial.run(&input, self.limit);
            last = Some((input.clone(), !matches!(outcome, Outcome::Discarded(_))));
            match outcome {
                Outcome::Same => {
                    retry = self.colliding(&input).filter(|_| is_covered);
                    let striped = self.striped(&input).filter(|_| is_covered);
                    let is_done = input.data.distribution == Distribution::Striped && input.data.has_poison;
                    self.note_whole(input);
                    if is_done {
                        break;
                    }
                    retry = striped.or(retry);
                }
                Outcome::Inconclusive => {}
                Outcome::TooLarge(arguments) => {
                    has_set_aside = true;
                    retry = self.generator.with_counts(&input, &arguments);
                }
                Outcome::Discarded(halt) => self.note_partial(input, halt),
                Outcome::Unsupported(obstacle) => {
                    return Found::Skipped(Skip::Unsupported(pair.target.obstacles[obstacle as usize].to_string()));
                }
                Outcome::Different(difference) => {
                    let first = describe(&mut self.trial, &input, difference);
                    return Found::of(pair, self.shortened(input, effort).unwrap_or(first));
                }
            }
        }
        if self.compared < FEWEST_INPUTS && self.compared_steps < ENOUGH_STEPS {
            let why = self.last_halt.map(|halt| halt.worded(pair.source, |_| "an address".into()));
            return Found::Skipped(match why {
                Some(super::Stop::Unsupported(what)) => Skip::Unsupported(what),
                why => Skip::NoInputs(why.map_or_else(|| "its behaviour is left open".into(), |why| why.to_string())),
            });
        }
        let reached = (0..pair.target.blocks.len() as u32).filter(|&block| self.has_reached(block)).collect();
        let mut assumptions = pair.assumptions();
        assumptions.extend(has_set_aside.then_some(Assumption::SmallNest));
        Found::Nothing {
            inputs: self.compared,
            discarded: self.attempts.saturating_sub(self.compared),
            reached,
            longest_trip: self.longest_trip,
            assumptions,
        }
    }

    /// A long loop over globals that carries only its counter does the same to each element. Two runs on striped data, the
    /// second with poison, then show what a run for each distribution would.
    fn striped(&mut self, input: &Input) -> Option<Input> {
        const LONG_TRIP: u64 = 8192;
        let pair = self.trial.pair;
        let (scalar, has_inputs) = (&pair.obligation.source, !pair.roles.is_empty() || self.generator.may_alias);
        let carries_only_counter = matches!(scalar.bodies[..], [header] if pair.source.blocks.iter().flat_map(|it| it.exit.edges()).all(|edge| edge.block != header || edge.moves.len() == 1));
        if has_inputs || !pair.obligation.results.is_empty() || !carries_only_counter || self.trial.trips() < LONG_TRIP
        {
            return None;
        }
        let mut striped = self.generator.redrawn(input, Distribution::Striped);
        striped.data.has_poison = input.data.distribution == Distribution::Striped;
        Some(striped)
    }

    /// Now and then, the input that has just run with two of its accesses brought together.
    fn colliding(&mut self, input: &Input) -> Option<Input> {
        let rng = &mut self.generator.rng;
        let is_turn = rng.u8(..3) == 0 && self.trial.trips() >= self.trial.pair.constants.width;
        let [moved, target] = is_turn.then(|| self.trial.two_accesses(rng))??;
        self.generator.colliding(input, moved, target)
    }

    /// From the input that has just run: past the guard that stopped the scalar code, or else into new vector code.
    fn aimed(&mut self, input: &Input, has_run: bool) -> Option<Input> {
        let (trial, seen, rng) = (&self.trial, &self.seen, &mut self.generator.rng);
        let is_new = |block: usize| !(1..=3).any(|times| seen.contains(&Feature::Vector { block, times }));
        match has_run {
            _ if rng.u8(..5) == 0 => None,
            true => aimed(input, trial.pair.target, &trial.target, is_new, rng),
            false => aimed(input, trial.pair.source, &trial.source, |_| true, rng),
        }
        .filter(|aimed| aimed.is_allowed(&trial.pair.roles, self.generator.has_extreme_counts))
    }

    fn next_input(&mut self) -> Input {
        let distribution = Distribution::ALL[self.attempts % Distribution::ALL.len()];
        let rng = &mut self.generator.rng;
        let pool = if self.whole.is_empty() || (rng.u8(..8) == 0 && !self.partial.is_empty()) {
            &self.partial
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

    fn note_partial(&mut self, input: Input, halt: Halt) {
        self.limited += usize::from(halt == Halt::Limit);
        if !matches!(self.last_halt, Some(Halt::Unsupported(_))) {
            self.last_halt = Some(halt);
        }
        let run = self.trial.source.counts.iter().enumerate().filter(|(_, times)| **times > 0);
        if run.filter(|&(block, _)| self.seen.insert(Feature::Approached(block))).count() > 0 {
            self.partial.push(input);
        }
    }

    fn note_whole(&mut self, input: Input) {
        self.compared += 1;
        self.compared_steps += self.trial.last_steps;
        let (trips, width) = (self.trial.trips(), self.trial.pair.constants.width);
        self.longest_trip = self.longest_trip.max(trips);
        let vectors =
            if trips < 4 * width { trips / width } else { (trips / width).ilog2().min(5).saturating_add(2).into() };
        let rest = if trips % width + 1 == width {
            u64::MAX
        } else {
            (trips % width).checked_ilog2().map_or(0, |log| u64::from(log) + 1)
        };
        let run = |counts: &'_ [u64]| {
            counts
                .iter()
                .enumerate()
                .filter(|(_, times)| **times > 0)
                .map(|(block, &times)| (block, times.min(3)))
                .collect::<Vec<_>>()
        };
        let scalar = run(&self.trial.source.counts).into_iter().map(|(block, times)| Feature::Scalar { block, times });
        let vector = run(&self.trial.target.counts).into_iter().map(|(block, times)| Feature::Vector { block, times });
        if scalar
            .chain(vector)
            .chain([Feature::Trips { vectors, rest }])
            .filter(|&feature| self.seen.insert(feature))
            .count()
            > 0
        {
            self.whole.push(input);
        }
    }

    /// Looks near `input` for one that differs in fewer steps, or with tamer data.
    fn shortened(&mut self, mut input: Input, effort: Effort) -> Option<Finding> {
        const TRIES: usize = 300;
        let size = |input: &Input, steps: u64| {
            let magnitude = |argument: &super::inputs::Argument| match *argument {
                super::inputs::Argument::Bits(bits) => u64::from(128 - bits.leading_zeros()),
                super::inputs::Argument::Pointer { offset, .. } => u64::from(offset != 0),
            };
            (
                steps,
                input.data.has_poison,
                !matches!(input.data.distribution, Distribution::Positive | Distribution::Small),
                input.arguments.iter().map(magnitude).sum::<u64>(),
            )
        };
        let (mut best, end) = (size(&input, self.trial.last_steps), self.trial.steps + effort.steps / 4);
        for attempt in 0..TRIES {
            if self.trial.steps > end {
                break;
            }
            let mut candidate = if attempt % 3 == 0 {
                self.generator.redrawn(&input, Distribution::ALL[attempt / 3 % 2])
            } else {
                input.clone()
            };
            if attempt % 3 != 0 {
                self.generator.steer(&mut candidate);
            }
            if (input.shares_an_object() || !candidate.shares_an_object())
                && matches!(self.trial.run(&candidate, best.0 + 1), Outcome::Different(_))
                && size(&candidate, self.trial.last_steps) < best
            {
                (best, input) = (size(&candidate, self.trial.last_steps), candidate);
            }
        }
        match self.trial.run(&input, self.limit) {
            Outcome::Different(difference) => Some(describe(&mut self.trial, &input, difference)),
            _ => None,
        }
    }
}
