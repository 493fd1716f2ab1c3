//! Tries random loops on a vectorizer, and makes each kind of fault into a file that is ready to report.

mod campaign;
mod finding;
mod llvm;
mod own;
mod witness;

pub(crate) use self::campaign::{Campaign, Event, Tally};
pub(crate) use self::finding::{Cause, Cpu, Finding};
pub(crate) use self::llvm::{Opt, symptom_of};
pub(crate) use self::own::Own;

use crate::reduce::{Case, Setup, Symptom};

/// A vectorizer that can be hunted.
pub(crate) trait Quarry: Sync {
    type Setup: Setup;

    /// Tries the loops of these seeds, with flags that `rng` chooses.
    fn try_batch(&self, seeds: &[u64], rng: &mut fastrand::Rng) -> Result<Batch<Self::Setup>, String>;

    /// Says what is wrong with a case that has been shrunk.
    fn examine(&self, case: &Case<Self::Setup>) -> Finding;
}

pub(crate) struct Batch<S> {
    pub tally: Tally,
    pub suspects: Vec<Suspect<S>>,
}

/// A loop that has gone wrong, before it is shrunk.
pub(crate) struct Suspect<S> {
    pub case: Case<S>,
    pub seed: u64,
    /// The loop has much that is beside the point, so this is only a guess.
    pub cause: Cause,
}

impl<S> Suspect<S> {
    fn new(seed: u64, setup: S, symptom: Symptom, cause: Cause) -> Self {
        Suspect { case: Case { ir: crate::testing::random_loop(seed), setup, symptom }, seed, cause }
    }
}

/// The function of each seed is named after its position.
fn batch_module(seeds: &[u64]) -> String {
    crate::testing::random_loops(seeds.iter().enumerate().map(|(index, &seed)| (format!("f{index}"), seed)))
}
