//! Why a difference is only a suspect. Each reason is worded here, once.

/// `Display` is a whole reason to leave code unchecked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Doubt {
    #[error("they differ, but perhaps only in a state that the code before the loop rules out")]
    CutPoint,
    #[error("they differ in a late iteration, but perhaps the source is undefined before it")]
    LateStart,
    #[error("they differ where pointers overlap, but perhaps only if a later iteration of an outer loop is undefined")]
    LaterIterations,
}
