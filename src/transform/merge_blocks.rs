//! `merge-blocks`.

use super::{Pass, PassError};
use crate::plan::{NodeKind, Plan};

/// Merges each recipe block with its successor, where the edge between them is the only one of both.
///
/// It has no preconditions. Wrapped IR blocks stay, and so does a successor with a phi that is not a plain copy.
#[derive(Clone, Copy, Debug, Default)]
pub struct MergeBlocks;

impl Pass for MergeBlocks {
    fn name(&self) -> &str {
        "merge-blocks"
    }

    fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
        let mut changed = false;
        for block in plan.walk_deep(None) {
            while plan.contains(block)
                && let (NodeKind::Block, &[next]) = (plan[block].kind, plan[block].successors())
                && plan.merge_blocks(block, next).is_ok()
            {
                changed = true;
            }
        }
        Ok(changed)
    }
}
