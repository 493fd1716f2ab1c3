//! Runs an obligation's two sides on one input after another.

use super::compare::{Difference, Finished, first_difference};
use super::inputs::{Anchor, Input};
use super::machine::{Machine, Opaque, Touch};
use super::memory::Birth;
use super::numbers::Value;
use super::pair::Pair;
use super::reproducer::{Reproducer, Runs};
use super::stop::Halt;
use crate::obligation::Start;
use crate::semantics::Trap;

/// In steps of the scalar code.
const SHORT_RUN: u64 = 20_000;

/// Which differences count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Visibility {
    All,
    /// Those that a CPU shows, with memory on both sides of each object.
    Values,
    /// Those that a CPU shows, where an object may end with its page.
    Faults,
}

pub(super) enum Outcome {
    /// The scalar code has stopped, so the input says nothing.
    Discarded(Halt),
    /// They differ where the scalar code's behaviour is open or undefined after all.
    Inconclusive,
    /// They differ, which says nothing until these arguments are made small.
    TooLarge(Vec<usize>),
    /// The vector code has come to something that is not run.
    Unsupported(u32),
    Same,
    Different(Difference),
}

pub(super) struct Trial<'t> {
    pub pair: &'t Pair<'t>,
    pub source: Machine<'t>,
    pub target: Machine<'t>,
    /// Of all runs so far.
    pub steps: u64,
    /// Of the last run of the scalar code.
    pub last_steps: u64,
    long_runs: usize,
    pub visibility: Visibility,
    /// The last difference's input, where a CPU can show it.
    pub reproducer: Option<Reproducer>,
}

impl<'t> Trial<'t> {
    pub fn new(pair: &'t Pair<'t>, visibility: Visibility) -> Self {
        let [source, target] = [(); 2].map(|()| Machine::new(&pair.globals, &pair.constants));
        Trial { pair, source, target, steps: 0, last_steps: 0, long_runs: 0, visibility, reproducer: None }
    }

    fn run_source(&mut self, input: &Input, limit: u64) -> Result<[Vec<Value>; 2], Halt> {
        self.source.start(input.data, limit);
        let values = input.values(&self.pair.roles, &mut self.source.numbers.memory)?;
        let reachable =
            values.iter().zip(&self.pair.roles).filter(|(_, role)| role.ty.is_pointer() && role.may_overlap);
        self.source.reachable = reachable.map(|(value, _)| value.bits as u64).collect();
        self.source.skipping = input.late_start.as_ref().map(|it| it.scalar.clone());
        self.target.skipping = input.late_start.as_ref().map(|it| it.vector.clone());
        self.source.planted.clear();
        for planted in &input.planted {
            let start = Input::address(planted.anchor, planted.offset, &mut self.source.numbers.memory)?;
            let bytes = planted.value.to_le_bytes().into_iter().take(usize::from(planted.bits / 8));
            self.source.planted.extend(bytes.zip(0..).map(|(byte, at)| (start.wrapping_add(at), byte)));
        }
        let results = self.source.run(self.pair.source, &values, &Opaque);
        self.last_steps = limit - self.source.steps_left;
        self.steps += self.last_steps;
        Ok([values, results?])
    }

    pub fn run(&mut self, input: &Input, limit: u64) -> Outcome {
        // Setting up counts as work too.
        self.steps += (self.pair.source.registers + self.pair.target.registers) as u64 / 8 + 100;
        let [values, wanted] = match self.run_source(input, limit) {
            Ok(both) => both,
            Err(halt) => return Outcome::Discarded(halt),
        };
        // Vector code also works on lanes that are off, and on masks, but not without bound.
        let allowance =
            64 * self.last_steps + 8 * (self.pair.target.ops.len() as u64 + 1000) * self.pair.constants.width.min(64);
        self.target.start_as(&self.source, allowance);
        if self.visibility == Visibility::Values {
            self.target.numbers.memory.let_all_grow();
        }
        // Alias scopes hold for one run of a loop. Without overlap, every run breaks the same promises.
        let checks_promises = self.pair.target_promises.are_any
            && self.pair.obligation.start == Start::CutPoint
            && !self.pair.obligation.is_plan
            && self.visibility == Visibility::All
            && (input.shares_an_object() || self.last_steps < SHORT_RUN || self.long_runs == 0);
        self.long_runs += usize::from(self.last_steps >= SHORT_RUN);
        self.target.trace = checks_promises.then(Vec::new);
        let found = self.target.run(self.pair.target, &values, &Opaque);
        let trace = self.target.trace.take().unwrap_or_default();
        self.steps +=
            allowance - self.target.steps_left + 2 * (self.source.seeded.len() + self.source.stores.len()) as u64;
        let difference = match &found {
            Err(Halt::Unsupported(obstacle)) => return Outcome::Unsupported(*obstacle),
            Err(Halt::Limit) if self.target.steps_left > self.pair.target.ops.len() as u64 => {
                return Outcome::Inconclusive;
            }
            // The scalar code has not yet shown how large its objects are, or the two have not done the same iterations.
            Err(Halt::OutOfBounds { .. } | Halt::Trap(Trap::PoisonAddress)) if self.source.has_stopped => {
                return Outcome::Inconclusive;
            }
            Ok(_) if self.source.has_stopped != self.target.has_stopped => return Outcome::Inconclusive,
            Err(halt) => Some(Difference::Halt(*halt)),
            Ok(found) => {
                let wanted = Finished { code: self.pair.source, machine: &mut self.source, results: &wanted };
                match first_difference(
                    wanted,
                    Finished { code: self.pair.target, machine: &mut self.target, results: found },
                ) {
                    Ok(difference) => difference.or_else(|| self.broken_promise(trace)),
                    Err(_) => return Outcome::Inconclusive,
                }
            }
        };
        let rests_on_poison = input.data.has_poison && self.source.numbers.has_poison_select;
        let too_large = if difference.is_some() { self.pair.too_large_for_nest(input, &values) } else { Vec::new() };
        match difference {
            None => Outcome::Same,
            Some(_) if !too_large.is_empty() => Outcome::TooLarge(too_large),
            Some(_) if self.source.numbers.is_shaky || rests_on_poison || !self.keeps_promises(input, limit) => {
                Outcome::Inconclusive
            }
            Some(difference) if self.visibility != Visibility::All => {
                let (memory, mut overrun) = (&self.target.numbers.memory, None);
                let found = match &found {
                    Ok(found) => Some(&found[..]),
                    Err(Halt::Trap(Trap::DivisionByZero)) => None,
                    Err(Halt::OutOfBounds { address, bytes }) => {
                        let object = memory.space.object(*address);
                        let past_end = |it: &super::memory::Object| (address + bytes).wrapping_sub(it.high + 1) < 4096;
                        if !memory.objects.get(object).is_some_and(past_end) {
                            return Outcome::Same;
                        }
                        overrun = Some(object);
                        None
                    }
                    Err(_) => return Outcome::Same,
                };
                let (source, target) = (&mut self.source, &mut self.target);
                self.reproducer =
                    Runs { pair: self.pair, source, target, arguments: &values, wanted: &wanted, found, overrun }
                        .reproducer();
                if self.reproducer.is_some() { Outcome::Different(difference) } else { Outcome::Same }
            }
            Some(difference) => Outcome::Different(difference),
        }
    }

    fn keeps_promises(&mut self, input: &Input, limit: u64) -> bool {
        self.source.trace = Some(Vec::new());
        let ran = self.run_source(input, limit);
        let trace = self.source.trace.take().unwrap_or_default();
        self.steps += 8 * trace.len() as u64;
        ran.is_ok() && self.pair.source_promises.first_broken(self.pair.source, &trace).is_none()
    }

    /// Lanes that the vector code loads only because it safely can do not count.
    fn broken_promise(&self, mut trace: Vec<(Touch, u64)>) -> Option<Difference> {
        let promises = &self.pair.target_promises;
        promises.first_broken(self.pair.target, &trace)?;
        let speculated: rustc_hash::FxHashSet<_> =
            self.target.seeded.iter().map(|(at, _)| (at.address, at.op)).collect();
        trace.retain(|(at, _)| !speculated.contains(&(at.address, at.op)));
        promises.first_broken(self.pair.target, &trace).map(|(op, broken)| Difference::Promise { op, broken })
    }

    /// A store and another access of the last run of the scalar code, each as an anchor with an offset.
    pub fn two_accesses(&self, rng: &mut fastrand::Rng) -> Option<[(Anchor, i64); 2]> {
        let Machine { stores, seeded, numbers, .. } = &self.source;
        let store = *rng.choice(stores)?;
        // Accesses from about the same time of the run are the ones that vector code reorders.
        let position = stores.iter().position(|it| it.address == store.address)?;
        let near =
            |count: usize, rng: &mut fastrand::Rng| (position * count / stores.len() + rng.usize(..4)).min(count - 1);
        let other = if seeded.is_empty() || rng.u8(..4) == 0 {
            stores[near(stores.len(), rng)]
        } else {
            seeded[near(seeded.len(), rng)].0
        };
        let place = |touch: Touch| {
            let object = &numbers.memory.objects[numbers.memory.space.object(touch.address)];
            let anchor = match object.birth {
                Birth::Input(index) => Anchor::Input(index),
                Birth::Global(index) => Anchor::Global(index),
                _ => return None,
            };
            Some((anchor, touch.address.wrapping_sub(object.start) as i64))
        };
        Some([place(store)?, place(other)?])
    }

    /// How often the scalar loop has run, or in a whole function the loop that has run most.
    pub fn trips(&self) -> u64 {
        self.pair
            .obligation
            .source
            .bodies
            .iter()
            .filter_map(|body| self.source.counts.get(*body as usize))
            .copied()
            .max()
            .unwrap_or(0)
    }
}
