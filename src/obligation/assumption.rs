//! What a verdict takes for granted, beyond what the IR states. Each is worded here, once.

use std::collections::BTreeSet;

pub(crate) type Assumptions = BTreeSet<Assumption>;

/// `Display` completes "assumes that".
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(crate) enum Assumption {
    #[error("a vector variant of `{0}` gives in each lane just what that function gives")]
    ExactVariant(String),
    #[error("`{0}` has no effects, since it has a vector variant")]
    PureByVariant(String),
    #[error(
        "a float operation that is repeated, or adds a masked lane's identity, gives the same rounding, NaN and sign of zero"
    )]
    FloatsRepeat,
    #[error("where pointers overlap, the nest's bounds and strides are too small for a check around it to wrap")]
    SmallNest,
    #[error("float reductions may be reordered, as a forced vector width lets LLVM do")]
    FloatsReordered,
    #[error("`vscale` is at most {0}")]
    VscaleAtMost(u32),
    #[error("the vector body is never entered at {0}, as no input was found that does")]
    WidthNotReached(String),
    #[error("what the function is given or loads may be poison, but is not `undef`")]
    NoUndef,
    #[error("a `select` that carries a value round a loop never recovers from poison in an argument or in memory")]
    PoisonLasts,
    #[error("the data layout, attributes and metadata that the dump leaves out change nothing")]
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    ExcerptIsWhole,
    #[error("the scalar loop ends")]
    ScalarLoopEnds,
    /// A condition of a plan that has no run-time checks yet, in the plan's words.
    #[error("{0}")]
    OfPlan(String),
}
