//! What a verdict takes for granted, beyond what the IR states. Each is worded here, once.

use std::collections::BTreeSet;

pub(crate) type Assumptions = BTreeSet<Assumption>;

/// `Display` completes "assumes that".
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(crate) enum Assumption {
    #[error("no poison from an argument, from memory or from a call decides a `select`")]
    NoPoisonInSelects,
    #[error("no two pointers overlap, since the function assumes `separate_storage`")]
    SeparateStorage,
    #[error("`{0}` is apart from all other pointers, since it may point into an object that the IR knows")]
    PointerApart(String),
    #[error("a vector variant of `{0}` gives in each lane just what that function gives")]
    ExactVariant(String),
    #[error("an outer loop's counter comes to its bound without wrapping")]
    OuterLoopEnds,
    #[error("where pointers overlap, the nest's bounds and strides are too small for a check around it to wrap")]
    SmallNest,
    #[error("float reductions may be reordered, as a forced vector width lets LLVM do")]
    FloatsReordered,
    #[error("`vscale` is {0}")]
    Vscale(String),
    #[error("the vector body is never entered at {0}, as no input was found that does")]
    WidthNotReached(String),
    #[error("objects lie in the lower half of the address space, and far from its ends")]
    AddressesInRange,
    #[error("the data layout, attributes and metadata that the dump leaves out change nothing")]
    ExcerptIsWhole,
    #[error("the scalar loop ends")]
    ScalarLoopEnds,
    #[error("the function's other code keeps its effect; it has changed in form, and was only tested")]
    OtherCodeTested,
    /// A condition of a plan that has no run-time checks yet, in the plan's words.
    #[error("{0}")]
    OfPlan(String),
}
