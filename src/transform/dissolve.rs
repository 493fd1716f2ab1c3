//! `dissolve`.

use super::{Pass, PassError, decline};
use crate::ir::Opcode;
use crate::plan::{At, Kind, NewRecipe, NodeId, NodeKind, Plan};

/// Turns loop regions into plain cycles, and their canonical inductions into scalar phis. Replicate regions stay.
///
/// Each region must start and end with a block, follow one node, and end in a branch with a way out for each successor.
/// The pass declines if a value that a region defines is in use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dissolve;

impl Pass for Dissolve {
    fn name(&self) -> &str {
        "dissolve"
    }

    fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
        let loops: Vec<_> =
            plan.walk_deep(None).into_iter().filter(|&node| plan[node].kind == NodeKind::Loop).collect();
        if let Some(problem) = loops.iter().find_map(|&region| obstacle(plan, region)) {
            return decline(problem);
        }
        for &region in &loops {
            let (header, latch) = (plan.entry_block(region), plan.exiting_block(region));
            let preheader = plan.exiting_block(plan[region].predecessors[0]);
            for old in plan.phis(header).filter(|&phi| plan[phi].kind == Kind::CanonicalIv).collect::<Vec<_>>() {
                let (index, operands) = (plan[old].results[0], plan[old].operands());
                let phi =
                    NewRecipe::phi(operands.zip([preheader, latch])).named("index").typed(plan[index].ty().cloned());
                let new = plan.define(At::Before(old), phi)?;
                plan.replace_uses(index, new)?;
                plan.erase(old)?;
            }
            plan.dissolve_region(region)?;
        }
        Ok(!loops.is_empty())
    }
}

fn obstacle(plan: &Plan, region: NodeId) -> Option<&'static str> {
    let node = &plan[region];
    let (header, latch) = (plan.entry_block(region), plan.exiting_block(region));
    let exits = plan.branch(latch).map(|branch| match plan[branch].kind {
        Kind::BranchOnTwoConds => 2,
        Kind::Op(Opcode::Switch) => plan[branch].operands.len() - 1,
        _ => 1,
    });
    if node.values.iter().any(|defined| plan.is_used(defined.value)) {
        Some("a value that the loop region defines is in use, and the text does not say how it advances")
    } else if node.entry != Some(header) || node.exiting != Some(latch) || node.predecessors.len() != 1 {
        Some("a loop region must start and end with a block, and follow one node")
    } else if exits != Some(node.successors.len()) {
        Some("a loop region's branch does not choose among all its successors")
    } else if plan.recipes_in(header).any(|recipe| {
        plan[recipe].kind == Kind::Unknown || (plan[recipe].kind.is_opaque() && plan[recipe].kind.is_phi())
    }) {
        Some("an unknown recipe in a loop's header may be a phi that needs the region")
    } else {
        None
    }
}
