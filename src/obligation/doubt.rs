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
    /// The function or the operation that is not modelled.
    #[error(
        "they differ, but perhaps only because one side has replaced, folded or moved `{0}`, which is not modelled"
    )]
    Replaced(String),
    #[error("they differ, but perhaps only on something that `{0}` never does; it is not modelled")]
    MadeUp(String),
    #[error("the target runs `{0}` where the source does not, and whether that is harmless is not modelled")]
    Speculated(String),
    #[error("the target has {0} where the source does not, and what that promises is not modelled")]
    Annotation(String),
    #[error("they differ, but perhaps only in the last place of a function of the C library")]
    LastPlace,
    #[error("a branch, an address or a divisor of the target is computed from `undef`")]
    Undef,
    #[error("no choice for the source's `undef` was found that gives the target's value")]
    Choices,
    #[error("they differ, but perhaps only in where a stack slot or a constant lies")]
    StackLayout,
    #[error("they differ, but perhaps only in the provenance of a pointer, which is not fully modelled")]
    Provenance,
    #[error("they differ, but perhaps only in the poison of lanes that share a byte, which is not modelled")]
    PackedLanes,
    #[error("they differ, but perhaps only on an input that breaks `!invariant.group`, which is not modelled")]
    InvariantGroup,
}

impl Doubt {
    /// Whether only the state that the runs start from is in doubt. A run from the entry may then confirm the difference.
    pub fn is_of_state(&self) -> bool {
        matches!(self, Doubt::CutPoint | Doubt::LateStart | Doubt::LaterIterations)
    }
}
