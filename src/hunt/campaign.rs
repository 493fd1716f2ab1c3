//! Runs batches on all cores, and decides which of the loops that go wrong are worth shrinking.
//!
//! Each batch depends only on the seed and its number, and decisions are made in the order of the batches. So the time
//! and the number of cores change how far a hunt gets, and nothing else.

use std::collections::BTreeMap;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::{Cause, Finding, Quarry, Suspect};
use crate::child;

const BATCH_SIZE: usize = 96;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub loops: usize,
    pub vectorized: usize,
    pub unchecked: usize,
    pub wrong: usize,
}

pub(crate) enum Event {
    Tried(Tally),
    /// In the same order for every run with one seed.
    Found(Box<Finding>),
}

enum Message {
    Tried(Tally),
    /// A batch's number, and what has been made of its suspects.
    Done(u64, Vec<Finding>),
    Failed(String),
}

pub(crate) struct Campaign {
    pub seed: u64,
    pub time: Duration,
    /// The hunt also ends after this many loops.
    pub most_loops: Option<u64>,
}

#[derive(Default)]
struct Shared {
    started: u64,
    /// The batch whose turn it is to decide.
    turn: u64,
    sightings: BTreeMap<Cause, u64>,
    has_failed: bool,
}

struct Hunter<'a, Q> {
    campaign: &'a Campaign,
    quarry: &'a Q,
    start: Instant,
    shared: Mutex<Shared>,
    turn_ends: Condvar,
}

impl Campaign {
    /// If `take` gives an error, the hunt ends.
    pub fn run<Q: Quarry, E: From<String>>(
        &self,
        quarry: &Q,
        mut take: impl FnMut(Event) -> Result<(), E>,
    ) -> Result<(), E> {
        let hunter = Hunter {
            campaign: self,
            quarry,
            start: Instant::now(),
            shared: Mutex::default(),
            turn_ends: Condvar::new(),
        };
        let (sender, messages) = channel();
        std::thread::scope(|scope| {
            for sender in vec![sender; rayon::current_num_threads()] {
                let hunter = &hunter;
                scope.spawn(move || hunter.work(&sender));
            }
            let (mut waiting, mut next) = (BTreeMap::new(), 0);
            let result = messages.iter().try_for_each(|message| {
                match message {
                    Message::Tried(tally) => take(Event::Tried(tally))?,
                    Message::Done(number, findings) => _ = waiting.insert(number, findings),
                    Message::Failed(why) => return Err(why.into()),
                }
                while let Some(findings) = waiting.remove(&next) {
                    findings.into_iter().try_for_each(|finding| take(Event::Found(Box::new(finding))))?;
                    next += 1;
                }
                Ok(())
            });
            hunter.lock().has_failed = true;
            result
        })
    }
}

impl<Q: Quarry> Hunter<'_, Q> {
    fn lock(&self) -> std::sync::MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_over(&self, time: Duration) -> bool {
        self.start.elapsed() >= time || child::is_interrupted() || self.lock().has_failed
    }

    fn work(&self, sender: &Sender<Message>) {
        let Campaign { seed, time, most_loops } = *self.campaign;
        while !self.is_over(time) {
            let number = {
                let mut shared = self.lock();
                shared.started += 1;
                shared.started - 1
            };
            let left = most_loops.map_or(u64::MAX, |most| most.saturating_sub(number * BATCH_SIZE as u64));
            let mut rng = fastrand::Rng::with_seed(fastrand::Rng::with_seed(seed).u64(..).wrapping_add(number));
            let seeds: Vec<_> = (0..left.min(BATCH_SIZE as u64)).map(|_| rng.u32(..).into()).collect();
            let attempt = std::panic::AssertUnwindSafe(|| self.quarry.try_batch(&seeds, &mut rng));
            // The others wait for this batch's turn, so it must be taken whatever happens.
            let suspects = match (left > 0).then(|| std::panic::catch_unwind(attempt)) {
                Some(Ok(Ok(batch))) => {
                    _ = sender.send(Message::Tried(batch.tally));
                    batch.suspects
                }
                Some(failure) if !child::is_interrupted() => {
                    let why = failure
                        .ok()
                        .and_then(Result::err)
                        .unwrap_or_else(|| format!("vplanck panicked on the loops of the seeds {seeds:?}"));
                    _ = sender.send(Message::Failed(why));
                    Vec::new()
                }
                _ => Vec::new(),
            };
            let findings = self.choose(number, suspects).into_iter().filter_map(|suspect| self.shrink(suspect));
            if sender.send(Message::Done(number, findings.collect())).is_err() || left == 0 {
                return;
            }
        }
    }

    /// Of suspects that look alike, ever fewer are shrunk: the 1st, 4th, 16th and so on. A rare fault gets its turn.
    fn choose(&self, number: u64, mut suspects: Vec<Suspect<Q::Setup>>) -> Vec<Suspect<Q::Setup>> {
        let waited = self.turn_ends.wait_while(self.lock(), |shared| shared.turn != number);
        let mut shared = waited.unwrap_or_else(PoisonError::into_inner);
        suspects.retain(|suspect| {
            let sightings = shared.sightings.entry(suspect.cause.clone()).or_default();
            *sightings += 1;
            sightings.is_power_of_two() && sightings.trailing_zeros().is_multiple_of(2)
        });
        shared.turn += 1;
        self.turn_ends.notify_all();
        suspects
    }

    fn shrink(&self, mut suspect: Suspect<Q::Setup>) -> Option<Finding> {
        const GRACE: Duration = Duration::from_secs(15);
        let time = self.campaign.time.saturating_add(GRACE);
        suspect.case.shrink(&|| self.is_over(time));
        // After Ctrl-C no compiler can be run to say what the case shows.
        let finding = Finding { seed: Some(suspect.seed), ..self.quarry.examine(&suspect.case) };
        (!child::is_interrupted()).then_some(finding)
    }
}
