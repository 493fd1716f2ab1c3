//! Runs a hunt in rounds. A round shrinks a few wrong loops and tries some batches, on all cores.
//!
//! What a round does depends only on the seed and the rounds before, and its results are taken in order. So the time
//! and the number of cores change how far a hunt gets, and nothing else.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;
use rayon::prelude::*;

use super::finding::Finding;
use super::guide::{BATCH_SIZE, Batch, Draw, Guide};
use super::patterns::Patterns;
use super::reach::Reach;
use super::sources::Source;
use super::suspects::{Suspect, Suspects};
use super::vectorizer::{Status, Tried, Vectorizer};
use crate::child;
use crate::reduce::{Case, Setup, Symptom};

/// The first rounds are shorter, so that a short hunt learns too.
const MOST_BATCHES_OF_ROUND: usize = 16;
const SHRUNK_IN_ROUND: usize = 3;
/// How much longer than the hunt its shrinking may take.
const GRACE: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub loops: usize,
    pub vectorized: usize,
    pub unchecked: usize,
    pub wrong: usize,
    pub shrunk: usize,
}

pub(crate) enum Event {
    /// Since the start.
    Tried(Tally),
    /// In the same order for every run with one seed.
    Found(Box<Finding>),
}

pub(crate) struct Campaign {
    pub seed: u64,
    pub time: Duration,
    /// The hunt also ends after this many loops.
    pub most_loops: Option<u64>,
    /// If there are any, only these and their variations are tried.
    pub sources: Vec<Source>,
}

enum Task<S> {
    Shrink(Suspect<S>),
    Try { draw: Draw, count: usize, seed: u64 },
}

enum Done<S> {
    Shrunk(Box<Finding>, Patterns),
    Tried(Batch<S>),
    Skipped,
}

struct Hunter<'a, V: Vectorizer> {
    campaign: &'a Campaign,
    vectorizer: &'a V,
    start: Instant,
    rng: Rng,
    guide: Guide<'a, V>,
    suspects: Suspects<V::Setup>,
    tally: Tally,
}

impl Campaign {
    /// If `take` gives an error, the hunt ends.
    pub fn run<V: Vectorizer, E: From<String>>(
        &self,
        vectorizer: &V,
        mut take: impl FnMut(Event) -> Result<(), E>,
    ) -> Result<Reach, E> {
        let mut hunter = Hunter {
            campaign: self,
            vectorizer,
            start: Instant::now(),
            rng: Rng::with_seed(self.seed),
            guide: Guide::new(vectorizer, &self.sources),
            suspects: Suspects::new(),
            tally: Tally::default(),
        };
        for round in 1.. {
            let tasks = hunter.tasks((4 * round).min(MOST_BATCHES_OF_ROUND));
            if tasks.is_empty() {
                break;
            }
            // The long tasks come first, and a bridge starts them in order.
            let numbered = tasks.into_iter().enumerate().par_bridge();
            let mut results: Vec<_> = numbered.map(|(number, task)| (number, hunter.perform(task))).collect();
            results.sort_by_key(|(number, _)| *number);
            for (_, result) in results {
                match result? {
                    Done::Shrunk(finding, patterns) => {
                        hunter.tally.shrunk += 1;
                        hunter.suspects.note_shrunk(patterns);
                        take(Event::Found(finding))?;
                    }
                    Done::Tried(batch) => hunter.learn(batch),
                    Done::Skipped => {}
                }
            }
            take(Event::Tried(hunter.tally))?;
        }
        Ok(hunter.guide.reach)
    }
}

impl<V: Vectorizer> Hunter<'_, V> {
    fn is_over(&self, grace: Duration) -> bool {
        self.start.elapsed() >= self.campaign.time.saturating_add(grace) || child::is_interrupted()
    }

    fn tasks(&mut self, batches: usize) -> Vec<Task<V::Setup>> {
        let mut left = self.campaign.most_loops.unwrap_or(u64::MAX).saturating_sub(self.tally.loops as u64);
        let goes_on = left > 0 && !self.is_over(Duration::ZERO);
        let count = if self.is_over(GRACE / 2) { 0 } else { SHRUNK_IN_ROUND };
        let mut tasks: Vec<_> = self.suspects.choose(count, goes_on).into_iter().map(Task::Shrink).collect();
        for _ in 0..batches {
            let count = left.min(BATCH_SIZE as u64);
            if goes_on && count > 0 {
                let draw = self.guide.next_draw(&mut self.rng);
                tasks.push(Task::Try { draw, count: count as usize, seed: self.rng.u64(..) });
                left -= count;
            }
        }
        tasks
    }

    fn perform(&self, task: Task<V::Setup>) -> Result<Done<V::Setup>, String> {
        let work = AssertUnwindSafe(|| match task {
            Task::Shrink(suspect) => self.shrink(suspect),
            Task::Try { .. } if self.is_over(Duration::ZERO) => Ok(Done::Skipped),
            Task::Try { draw, count, seed } => self.guide.run(&draw, count, &mut Rng::with_seed(seed)).map(Done::Tried),
        });
        match catch_unwind(work) {
            // After Ctrl-C no compiler can be run, so a result may be wrong.
            _ if child::is_interrupted() => Ok(Done::Skipped),
            Ok(result) => result,
            Err(_) => Err(format!("vplanck panicked in the hunt with the seed {}", self.campaign.seed)),
        }
    }

    fn shrink(&self, Suspect { mut case, provenance, .. }: Suspect<V::Setup>) -> Result<Done<V::Setup>, String> {
        let _span = tracing::info_span!("shrink").entered();
        // Among other functions, it may have gone wrong through them.
        if self.is_over(GRACE) || !case.setup.shows(&case.ir, &case.symptom) {
            return Ok(Done::Skipped);
        }
        case.shrink(&|| self.is_over(GRACE));
        let tried = self.vectorizer.try_all(&case.setup, std::slice::from_ref(&case.ir))?.pop().unwrap_or_default();
        Ok(Done::Shrunk(Box::new(self.vectorizer.examine(&case).coming_from(&provenance)), tried.patterns))
    }

    fn learn(&mut self, mut batch: Batch<V::Setup>) {
        self.guide.learn(&batch);
        for (position, changes) in &batch.changes {
            if let Some(broken) = &changes.broken {
                batch.loops[*position].1.status = Status::Wrong(Symptom::Invalid(broken.rule));
            }
        }
        for (sample, Tried { status, is_mild, patterns }) in batch.loops {
            self.tally.loops += 1;
            self.tally.vectorized += usize::from(status != Status::Untouched);
            self.tally.unchecked += usize::from(status == Status::Unchecked);
            if status != Status::Untouched {
                self.suspects.frequencies.add(&patterns);
            }
            if let Status::Wrong(symptom) = status {
                self.tally.wrong += 1;
                let case = Case { ir: sample.ir, setup: batch.setup.clone(), symptom };
                self.suspects.add(Suspect { case, provenance: sample.provenance, patterns, is_mild });
            }
        }
    }
}
