//! Two functions, as a verdict takes them.

use crate::align::{Alignment, Both, LoopForm, Pairing};
use crate::ir::BlockId;

/// Two valid functions, laid side by side.
pub(crate) struct Refinement<'m> {
    pub(super) forms: Both<LoopForm<'m>>,
    pub(super) pairing: Pairing,
    pub(super) alignment: Alignment,
    /// Only if the target is a plan's code.
    pub(super) plan: Option<PlanTerms>,
}

/// What a plan's code is held to. It is given for its vector body, so that must run.
pub(super) struct PlanTerms {
    /// The first block of each vector body, the main loop's first.
    pub bodies: Vec<BlockId>,
    /// The plan is the epilogue's, so the main loop need not run.
    pub is_epilogue: bool,
    /// Without its run-time checks, a plan is right only for pointers that are apart and counters that do not wrap.
    pub may_overlap: bool,
    pub has_extreme_counts: bool,
}
