//! Finds inputs on which the scalar loop is defined, keeps the plan's assumptions, and runs as often as wanted.

use super::scalar::{Access, Frame, Machine};
use super::setup::{Finished, Setup};
use super::value::{Stop, Val};
use crate::ir::{InstId, zero_extend};
use crate::plan::{Assumption, Condition};

/// The steps that one run of the scalar loop may take: at first, and for loops that need more whatever their input.
pub(super) const STEP_LIMITS: [u64; 2] = [40_000, 1_000_000];
/// The steps of all runs for one loop together.
const TOTAL_STEPS: u64 = 12_000_000;
/// Inputs for each trip count: one for each kind of data.
const REPEATS: u64 = 6;
/// A knob is moved by this much, which is a multiple of the usual steps and element sizes.
const PROBE: i128 = 96;

pub(super) struct Input<'a> {
    /// The state before the loop, with just the memory that the scalar loop touches.
    pub machine: Machine<'a>,
    pub frame: Frame<'a>,
    pub expected: Finished<'a>,
}

pub(super) struct Inputs<'a> {
    /// The shortest trips first.
    pub usable: Vec<Input<'a>>,
    pub discarded: usize,
    /// Why the last input that did not count was dropped.
    pub obstacle: Option<Stop>,
}

struct Search<'s, 'a> {
    setup: &'s Setup<'a>,
    assumptions: &'s [Assumption],
    width: u64,
    limit: u64,
    steps_left: u64,
    obstacle: Option<Stop>,
}

/// Knobs that give a defined run, its trip count, and what moving them by `PROBE` in a direction adds to that.
struct Line {
    knobs: Vec<i128>,
    trips: i128,
    direction: Vec<i128>,
    gain: i128,
}

fn moved(knobs: &[i128], direction: &[i128], distance: i128) -> Vec<i128> {
    knobs.iter().zip(direction).map(|(knob, sign)| knob + sign * distance).collect()
}

pub(super) fn find<'a>(setup: &Setup<'a>, assumptions: &[Assumption], width: u64, seed: u64) -> Inputs<'a> {
    let mut search = Search { setup, assumptions, width, limit: 0, steps_left: TOTAL_STEPS, obstacle: None };
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut lines = Vec::new();
    for (limit, tries) in STEP_LIMITS.into_iter().zip([120, 3]) {
        if lines.is_empty() && search.obstacle.as_ref().is_none_or(|obstacle| *obstacle == Stop::Limit) {
            search.limit = limit * (1 + width / 32);
            lines = search.calibrate(&mut rng, tries);
        }
    }
    let width = i128::from(width);
    let targets = [1, width - 1, width, width + 1, 2 * width, 3 * width + 2, 5 * width - 1, 8 * width + 3];
    let (mut usable, mut discarded) = (Vec::new(), 0);
    let wanted = (0..REPEATS).flat_map(|repeat| targets.map(|target| (target.max(1), repeat)));
    for (number, (target, repeat)) in wanted.enumerate().filter(|_| !lines.is_empty()) {
        // Data that makes the loop undefined gets two more tries, with other kinds.
        for attempt in 0..3 {
            let Line { knobs, trips, direction, gain } = &lines[(number + attempt) % lines.len()];
            let knobs = moved(knobs, direction, (target - trips) * PROBE / gain);
            match search.input(&knobs, u64::from(rng.u32(..)) * REPEATS + repeat + attempt as u64) {
                Some(input) => {
                    usable.push(input);
                    break;
                }
                None => discarded += 1,
            }
        }
    }
    usable.sort_by_key(|input| input.expected.machine.iteration);
    Inputs { usable, discarded, obstacle: search.obstacle }
}

impl<'a> Search<'_, 'a> {
    fn calibrate(&mut self, rng: &mut fastrand::Rng, tries: usize) -> Vec<Line> {
        let (mut sloped, mut flat) = (Vec::new(), Vec::new());
        for _ in 0..tries {
            let knobs: Vec<i128> =
                self.setup.knobs.iter().map(|_| [0, 0, 1, 1, 2, 3, 4, 8, 24, 48, 96][rng.usize(..11)]).collect();
            let seed = u64::from(rng.u32(..));
            let mut trips = |knobs: &[i128]| Some(i128::from(self.run(knobs, seed)?.1.machine.iteration));
            let Some(base) = trips(&knobs) else { continue };
            // One knob at a time, and then all at once, for a trip count that is the least of several.
            let alone = (0..knobs.len().min(16)).flat_map(|knob| {
                [1, -1].map(|sign| (0..knobs.len()).map(|it| if it == knob { sign } else { 0 }).collect())
            });
            let line = alone.chain([vec![1; knobs.len()]]).find_map(|direction: Vec<i128>| {
                // From a trip count of 1 the first move may be partly lost, so the second one gives the slope.
                let once = trips(&moved(&knobs, &direction, PROBE)).filter(|&once| once > base)?;
                let gain = trips(&moved(&knobs, &direction, 2 * PROBE)).map_or(once - base, |twice| twice - once);
                (gain > 0).then(|| Line { knobs: moved(&knobs, &direction, PROBE), trips: once, direction, gain })
            });
            match line {
                Some(line) => sloped.push(line),
                None => flat.push(Line { direction: vec![0; knobs.len()], knobs, trips: base, gain: 1 }),
            }
            if sloped.len() == 3 || flat.len() == if self.setup.knobs.is_empty() { 1 } else { 24 } {
                break;
            }
        }
        if sloped.is_empty() { flat } else { sloped }
    }

    fn run(&mut self, knobs: &[i128], seed: u64) -> Option<(Frame<'a>, Finished<'a>)> {
        let limit = self.limit.min(self.steps_left);
        let attempt = self.setup.start(knobs, seed, limit).and_then(|(mut machine, frame)| {
            let mut entered = frame.clone();
            let watched = self
                .assumptions
                .iter()
                .filter_map(|it| if let Condition::NoWrap { value, .. } = it.condition { Some(value) } else { None });
            machine.watched.extend(watched.map(|value| (value, Vec::new())));
            machine.enter(&mut entered, self.setup.source.preheader(), self.setup.source.header_block())?;
            Ok((frame, self.setup.finish(machine, entered)?))
        });
        self.steps_left -= match &attempt {
            Ok((.., finished)) => limit - finished.machine.steps_left,
            Err(Stop::Limit) => limit,
            Err(_) => limit / 64,
        };
        attempt.map_err(|stop| self.obstacle = Some(stop)).ok()
    }

    fn input(&mut self, knobs: &[i128], seed: u64) -> Option<Input<'a>> {
        let (frame, mut expected) = self.run(knobs, seed)?;
        if let Some(broken) = self.assumptions.iter().find(|assumption| !self.holds(&assumption.condition, &expected)) {
            self.obstacle = Some(Stop::Unsupported(format!("they break the assumption that {broken}")));
            return None;
        }
        let (_, mut memory) = expected.machine.seeding.take()?;
        memory.allocations = expected.machine.memory.allocations.clone();
        memory.allocations.iter_mut().for_each(|allocation| allocation.grows = false);
        expected.machine.watched.clear();
        let (accesses, seeded) =
            (std::mem::take(&mut expected.machine.accesses), std::mem::take(&mut expected.machine.seeded));
        let mut machine = expected.machine.clone();
        (expected.machine.accesses, expected.machine.seeded) =
            (accesses.into_iter().filter(|access| access.stored.is_some()).collect(), seeded);
        // A plan does more steps than its loop, on lanes that are masked off and on masks, but not without bound.
        (machine.memory, machine.iteration, machine.steps_left) =
            (memory, 0, 64 * (self.limit - machine.steps_left.min(self.limit)) + 4 * self.limit);
        Some(Input { machine, frame, expected })
    }

    fn holds(&self, condition: &Condition, run: &Finished) -> bool {
        let of = |insts: &[InstId]| {
            run.machine.accesses.iter().filter(|access| insts.contains(&access.inst)).collect::<Vec<_>>()
        };
        match condition {
            Condition::Disjoint(a, b) => {
                let ends = |insts| {
                    of(insts)
                        .iter()
                        .map(|it| (it.address, it.address + it.bytes))
                        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
                };
                ends(a).zip(ends(b)).is_none_or(|(a, b)| a.1 <= b.0 || b.1 <= a.0)
            }
            Condition::FarApart(insts) => {
                let mut accesses = of(insts);
                accesses.sort_by_key(|access| access.address);
                let conflicts = |a: &Access, b: &Access| {
                    (a.stored.is_some() || b.stored.is_some())
                        && (1..self.width).contains(&a.iteration.abs_diff(b.iteration))
                };
                let mut later = accesses
                    .iter()
                    .enumerate()
                    .map(|(at, a)| (a, accesses[at + 1..].iter().take_while(move |b| b.address < a.address + a.bytes)));
                later.all(|(a, mut overlapping)| !overlapping.any(|b| conflicts(a, b)))
            }
            &Condition::NoWrap { value, signed, rising } => {
                let ty = &run.frame.function[value].ty;
                let bits = super::value::width(ty).unwrap_or(64);
                let numbers = run.machine.watched[&value]
                    .iter()
                    .filter_map(|it| if let Val::Int(it) = it { Some(*it) } else { None });
                let numbers: Vec<_> = numbers
                    .map(|number| if signed { number } else { zero_extend(number as u128, bits) as i128 })
                    .collect();
                let at_edge = |number: &i128| signed && number.unsigned_abs() >= (1 << (bits - 1)) - 1;
                numbers.windows(2).all(|pair| (pair[0] < pair[1]) == rising) && !numbers.iter().any(at_edge)
            }
        }
    }
}
