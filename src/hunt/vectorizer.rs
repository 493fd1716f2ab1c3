//! What a hunt asks of the vectorizer that it hunts.

use fastrand::Rng;

use super::draw::Feed;
use super::finding::Finding;
use super::patterns::Patterns;
use super::reach::Changes;
use crate::reduce::{Case, Setup, Symptom};

/// Each module that it is given is valid, and defines one function.
pub(crate) trait Vectorizer: Sync {
    type Setup: Setup + Send + Sync;

    fn random_setup(&self, rng: &mut Rng) -> Self::Setup;

    /// `setup` with one choice made anew.
    fn varied_setup(&self, setup: &Self::Setup, rng: &mut Rng) -> Self::Setup;

    /// One for each pass, for a function that came with these flags of `opt`.
    fn setups_with(&self, flags: &[String]) -> Vec<Self::Setup>;

    /// Each is drawn as often as it is listed.
    fn feeds(&self, setup: &Self::Setup) -> Vec<Feed>;

    /// So many random modules, as a compiler's earlier passes would leave them.
    fn prepared(&self, setup: &Self::Setup, count: usize, rng: &mut Rng) -> Vec<String>;

    /// One result for each module, or for the first few if the rest are given up.
    fn try_all(&self, setup: &Self::Setup, modules: &[String]) -> Result<Vec<Tried>, String>;

    /// Of how many modules in a batch it is worth asking for the changes.
    fn studied_of_batch(&self, setup: &Self::Setup) -> usize;

    /// What the passes do to each module, or to its plans.
    fn changes(&self, setup: &Self::Setup, modules: &[String]) -> Vec<Changes>;

    /// Says what is wrong with a case that has been shrunk.
    fn examine(&self, case: &Case<Self::Setup>) -> Finding;
}

/// What a vectorizer has made of a function.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Status {
    #[default]
    Untouched,
    Unchecked,
    Right,
    Wrong(Symptom),
}

#[derive(Clone, Default)]
pub(crate) struct Tried {
    pub(super) status: Status,
    /// It is wrong only by poison or by the sign of a zero, which hurts less.
    pub(super) is_mild: bool,
    /// Of the vector code, or of the function if there is none.
    pub(super) patterns: Patterns,
}
