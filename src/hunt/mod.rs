//! Tries loops on a vectorizer, and makes each kind of fault into a file that is ready to report.

mod campaign;
mod cause;
mod cpu;
mod draw;
mod finding;
mod flags;
mod guide;
mod link;
mod llvm;
mod opt;
mod own;
mod patterns;
mod reach;
mod sources;
mod suspects;
mod vary;
mod witness;

pub(crate) use self::campaign::{Campaign, Event, Tally};
pub(crate) use self::cpu::Cpu;
pub(crate) use self::finding::Finding;
pub(crate) use self::llvm::symptom_of;
pub(crate) use self::opt::Opt;
pub(crate) use self::own::Own;
pub(crate) use self::reach::Reach;
pub(crate) use self::sources::Source;

use self::patterns::Patterns;
use self::reach::Changes;
use crate::reduce::{Case, Setup, Symptom};

/// A vectorizer that can be hunted. Each module that it is given is valid, and defines one function.
pub(crate) trait Vectorizer: Sync {
    type Setup: Setup + Send + Sync;

    fn random_setup(&self, rng: &mut fastrand::Rng) -> Self::Setup;

    /// `setup` with one choice made anew.
    fn varied_setup(&self, setup: &Self::Setup, rng: &mut fastrand::Rng) -> Self::Setup;

    /// For a loop that came with these flags of `opt`.
    fn setup_with(&self, flags: &[String]) -> Self::Setup;

    /// Each module as a compiler's earlier passes would leave it.
    fn simplified(&self, setup: &Self::Setup, modules: Vec<String>) -> Vec<String>;

    /// One result for each module, or for the first few if the rest are given up.
    fn try_all(&self, setup: &Self::Setup, modules: &[String]) -> Result<Vec<Tried>, String>;

    /// What the passes do to the plans of each module.
    fn changes(&self, setup: &Self::Setup, modules: &[String]) -> Vec<Changes>;

    /// Says what is wrong with a case that has been shrunk.
    fn examine(&self, case: &Case<Self::Setup>) -> Finding;
}

/// What a vectorizer has made of a loop.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum LoopStatus {
    #[default]
    Scalar,
    Unchecked,
    Right,
    Wrong(Symptom),
}

#[derive(Clone, Default)]
pub(crate) struct Tried {
    status: LoopStatus,
    /// Of the vector code, or of the loop if there is none.
    patterns: Patterns,
}

/// Where a loop is from.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Provenance {
    #[default]
    Generated,
    /// It is `testing::random_loop` of this seed.
    Seed(u64),
    /// It is this function of the user's, or was made from it.
    Source(std::sync::Arc<str>),
}
