//! Why an edit was refused.

/// A misuse of a plan's edits. The plan is as it was before the call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EditError {
    /// The id is of something that has been erased.
    #[error("this {0} id is stale: what it named has been erased")]
    Stale(&'static str),
    /// A value cannot be erased while it has uses.
    #[error("{0} is still used; replace its uses first")]
    StillUsed(String),
    /// The recipe has no operand at that index.
    #[error("there is no operand {index} in a recipe with {count}")]
    NoSuchOperand {
        /// The index that was asked for.
        index: usize,
        /// How many operands there are.
        count: usize,
    },
    /// A new edge needs one value for each phi of its target.
    #[error("the edge's target has {phis} phi(s), and {values} incoming value(s) were given")]
    PhiValues {
        /// How many phis need a value.
        phis: usize,
        /// How many values were given.
        values: usize,
    },
    /// The nodes that were to become a region are left by an edge that is not the exiting node's.
    #[error(
        "the edge from `{from}` to `{to}` is a side exit, and a region is left only from its exiting node; lead that edge through the exiting node, or keep the loop as a plain cycle"
    )]
    #[non_exhaustive]
    SideExit {
        /// The name of the node inside.
        from: String,
        /// The name of the node outside.
        to: String,
    },
    /// The nodes or recipes are not of the shape that the edit needs.
    #[error("{0}")]
    Shape(&'static str),
}

pub(super) fn require(holds: bool, otherwise: &'static str) -> Result<(), EditError> {
    if holds { Ok(()) } else { Err(EditError::Shape(otherwise)) }
}
