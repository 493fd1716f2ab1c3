//! Chooses the loops of each batch: new ones, and variations of those that have reached something new.

use std::collections::VecDeque;

use fastrand::Rng;

use super::patterns::Frequencies;
use super::reach::{Changes, Reach};
use super::sources::{Provenance, Source};
use super::vectorizer::{Status, Tried, Vectorizer};

pub(super) const BATCH_SIZE: usize = 192;
/// A batch of long functions has fewer.
const MOST_BATCH_BYTES: usize = 1 << 20;
const PARENTS_OF_BATCH: usize = 6;

#[derive(Clone)]
pub(super) struct Sample {
    pub ir: String,
    pub provenance: Provenance,
    /// The kept loop that it is a variation of.
    parent: Option<usize>,
}

/// A loop that is varied.
struct Kept<S> {
    sample: Sample,
    setup: S,
    /// Those that have changed its plans.
    passes: Vec<String>,
    variations: u32,
    /// How many of those were vectorized and shown right. The others teach nothing, or show its fault again.
    useful: u32,
}

/// What a batch is made of. It is settled before the batches of a round start.
pub(super) enum Draw {
    Generated,
    /// As a compiler's earlier passes leave them.
    Prepared,
    Variations(Vec<usize>),
    Unchanged(Vec<usize>),
}

pub(super) struct Batch<S> {
    pub setup: S,
    pub loops: Vec<(Sample, Tried)>,
    /// Of some of the loops, by their positions.
    pub changes: Vec<(usize, Changes)>,
}

pub(super) struct Guide<'v, V: Vectorizer> {
    vectorizer: &'v V,
    kept: Vec<Kept<V::Setup>>,
    has_sources: bool,
    /// The user's loops that are still to be tried as they are, in runs with the same flags.
    untried: VecDeque<Vec<usize>>,
    /// Of the loops whose plans have been read.
    studied: Frequencies,
    pub reach: Reach,
}

impl<'v, V: Vectorizer> Guide<'v, V> {
    pub fn new(vectorizer: &'v V, sources: &[Source]) -> Self {
        let (mut kept, mut untried) = (Vec::new(), VecDeque::new());
        for run in sources.chunk_by(|a, b| a.flags == b.flags).flat_map(|run| run.chunks(BATCH_SIZE / 4)) {
            for setup in vectorizer.setups_with(&run[0].flags) {
                untried.push_back((kept.len()..kept.len() + run.len()).collect());
                kept.extend(run.iter().map(|Source { ir, name, .. }| Kept {
                    sample: Sample { ir: ir.clone(), provenance: Provenance::Source(name.clone()), parent: None },
                    setup: setup.clone(),
                    passes: Vec::new(),
                    variations: 0,
                    useful: 0,
                }));
            }
        }
        Guide {
            vectorizer,
            kept,
            has_sources: !sources.is_empty(),
            untried,
            studied: Frequencies::default(),
            reach: Reach::default(),
        }
    }

    /// More for a loop that a rare pass changes, and less the more often its variations were of no use.
    fn weight(&self, kept: &Kept<V::Setup>) -> f64 {
        let rarest = kept.passes.iter().map(|pass| self.reach.loops_changed_by(pass)).min().unwrap_or(1);
        let usefulness = f64::from(kept.useful + 1) / f64::from(kept.variations + 1);
        let freshness = 1.0 / (1.0 + f64::from(kept.variations) / BATCH_SIZE as f64);
        usefulness.powi(2) * freshness / (rarest as f64 + 8.0)
    }

    fn parents(&self, rng: &mut Rng) -> Vec<usize> {
        let mut total = 0.0;
        let sums: Vec<_> = self
            .kept
            .iter()
            .map(|kept| {
                total += self.weight(kept);
                total
            })
            .collect();
        let parent = |_| {
            let point = rng.f64() * total;
            sums.partition_point(|&sum| sum < point).min(sums.len() - 1)
        };
        (0..PARENTS_OF_BATCH).map(parent).collect()
    }

    pub fn next_draw(&mut self, rng: &mut Rng) -> Draw {
        if let Some(sources) = self.untried.pop_front() {
            return Draw::Unchanged(sources);
        }
        match rng.u8(..8) {
            _ if self.has_sources => Draw::Variations(self.parents(rng)),
            0..=3 if !self.kept.is_empty() => Draw::Variations(self.parents(rng)),
            4 => Draw::Prepared,
            _ => Draw::Generated,
        }
    }

    /// The first parent gives the flags, and half of the variations.
    fn variations(&self, parents: &[usize], count: usize, rng: &mut Rng) -> Vec<Sample> {
        let (mut samples, mut bytes) = (Vec::new(), 0);
        while samples.len() < count && bytes < MOST_BATCH_BYTES {
            let parent = parents[if rng.bool() { 0 } else { rng.usize(..parents.len()) }];
            let Sample { ir, provenance, .. } = &self.kept[parent].sample;
            let provenance = if self.has_sources { provenance.clone() } else { Provenance::Generated };
            bytes += ir.len();
            samples.push(Sample { ir: super::vary::varied(ir, rng), provenance, parent: Some(parent) });
        }
        samples
    }

    fn samples(&self, draw: &Draw, count: usize, rng: &mut Rng) -> (V::Setup, Vec<Sample>) {
        match draw {
            Draw::Generated => {
                let setup = self.vectorizer.random_setup(rng);
                let feeds = self.vectorizer.feeds(&setup);
                let sample = |_| {
                    let (ir, provenance) = feeds[rng.usize(..feeds.len())].draw(rng);
                    Sample { ir, provenance, parent: None }
                };
                (setup, (0..count).map(sample).collect())
            }
            Draw::Prepared => {
                let setup = self.vectorizer.random_setup(rng);
                let sample = |ir| Sample { ir, provenance: Provenance::Generated, parent: None };
                let samples = self.vectorizer.prepared(&setup, count, rng).into_iter().map(sample).collect();
                (setup, samples)
            }
            Draw::Variations(parents) => {
                let mut setup = self.kept[parents[0]].setup.clone();
                for _ in 0..rng.u8(..4) {
                    setup = self.vectorizer.varied_setup(&setup, rng);
                }
                (setup, self.variations(parents, count, rng))
            }
            Draw::Unchanged(sources) => {
                let sample = |&source: &usize| Sample { parent: Some(source), ..self.kept[source].sample.clone() };
                (self.kept[sources[0]].setup.clone(), sources.iter().take(count).map(sample).collect())
            }
        }
    }

    /// Tries at most `count` loops, and studies those whose vector code is the most unusual.
    pub fn run(&self, draw: &Draw, count: usize, rng: &mut Rng) -> Result<Batch<V::Setup>, String> {
        let _span = tracing::info_span!("batch").entered();
        let (setup, samples) = self.samples(draw, count, rng);
        let modules: Vec<_> = samples.iter().map(|sample| sample.ir.clone()).collect();
        let tried = self.vectorizer.try_all(&setup, &modules)?;
        // A short loop is cheaper to print, and what is new in it is more likely to last through an edit.
        let worth = |position: usize| self.studied.novelty(&tried[position].patterns) / modules[position].len() as f64;
        let vectorized =
            tried.iter().enumerate().filter(|(_, it)| matches!(it.status, Status::Right | Status::Unchecked));
        let mut ranked: Vec<_> = vectorized.map(|(position, _)| (worth(position), position)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let positions: Vec<_> =
            ranked.iter().take(self.vectorizer.studied_of_batch(&setup)).map(|&(_, position)| position).collect();
        let studied: Vec<_> = positions.iter().map(|&position| modules[position].clone()).collect();
        let changes = positions.into_iter().zip(self.vectorizer.changes(&setup, &studied)).collect();
        Ok(Batch { setup, loops: samples.into_iter().zip(tried).collect(), changes })
    }

    pub fn learn(&mut self, batch: &Batch<V::Setup>) {
        for (sample, tried) in &batch.loops {
            if let Some(parent) = sample.parent {
                self.kept[parent].variations += 1;
                self.kept[parent].useful += u32::from(tried.status == Status::Right);
            }
        }
        for (position, changes) in &batch.changes {
            let (sample, tried) = &batch.loops[*position];
            self.studied.add(&tried.patterns);
            if self.reach.add(changes) && tried.status == Status::Right {
                let passes = changes.changing_passes().cloned().collect();
                self.kept.push(Kept {
                    sample: sample.clone(),
                    setup: batch.setup.clone(),
                    passes,
                    variations: 0,
                    useful: 0,
                });
            }
        }
    }
}
