//! Replicate regions: recognizing their shape, and making them for masked recipes.

use compact_str::format_compact;

use super::PassError;
use crate::plan::{At, Kind, NewRecipe, NodeId, NodeKind, Plan, RecipeId};

/// A replicate region of the usual shape: a branch on a mask, a conditional block, and a join with only phis.
#[derive(Clone, Copy)]
pub(super) struct Guard {
    pub region: NodeId,
    pub branch: RecipeId,
    pub then: NodeId,
    pub join: NodeId,
}

impl Guard {
    pub fn of(plan: &Plan, region: NodeId) -> Option<Guard> {
        let entry = plan[region].entry.filter(|_| plan[region].kind == NodeKind::Replicator)?;
        let (branch, &[then, join]) = (plan[entry].first?, plan[entry].successors()) else { return None };
        let is_triangle = plan[then].successors() == [join]
            && plan[region].exiting == Some(join)
            && plan[join].predecessors.len() == 2;
        let holds_only_phis = plan.recipes_in(join).all(|phi| plan[phi].kind == Kind::PredicatedPhi);
        let is_plain = plan[then].kind == NodeKind::Block
            && plan[then].predecessors.len() == 1
            && plan.phis(then).next().is_none();
        (plan[branch].kind == Kind::BranchOnMask
            && is_triangle
            && holds_only_phis
            && is_plain
            && plan[region].values.is_empty())
        .then_some(Guard { region, branch, then, join })
    }

    /// Turns a region whose recipes are all gone into an empty block, in its place.
    pub fn empty_into_block(self, plan: &mut Plan) {
        plan.relabel(self.region, self.join, self.region);
        [plan.entry_block(self.region), self.then, self.join].into_iter().for_each(|block| plan.remove_node(block));
        let node = &mut plan.nodes[self.region];
        (node.kind, node.entry, node.exiting) = (NodeKind::Block, None, None);
    }

    /// Makes an empty region that branches on `mask`, on the only edge out of `after`.
    pub fn add(plan: &mut Plan, after: NodeId, name: &str, branch: NewRecipe) -> Result<Guard, PassError> {
        let region = plan.new_node(name, NodeKind::Replicator, plan[after].parent);
        let [entry, then, join] = ["entry", "if", "continue"]
            .map(|part| plan.new_node(&format_compact!("{name}.{part}"), NodeKind::Block, Some(region)));
        (plan.nodes[region].entry, plan.nodes[region].exiting) = (Some(entry), Some(join));
        [(entry, then), (entry, join), (then, join)].into_iter().for_each(|(from, to)| plan.connect(from, to));
        plan.splice(after, region, plan[after].successors[0]);
        Ok(Guard { region, branch: plan.insert(At::End(entry), branch)?, then, join })
    }
}

/// The block that runs just before `region`, which is made if a region or a branch is there instead.
pub(super) fn block_before(plan: &mut Plan, region: NodeId) -> NodeId {
    let before = plan[region].predecessors[0];
    if !plan[before].is_region() && plan.branch(before).is_none() {
        return before;
    }
    let block = plan.new_node(&format_compact!("{}.mask", plan[region].name), NodeKind::Block, plan[region].parent);
    plan.splice(before, block, region);
    block
}

/// Puts each of `masked`, which are in order and have a mask as their last operand, in a region of its own.
pub(super) fn add_regions(plan: &mut Plan, masked: &[RecipeId]) -> Result<(), PassError> {
    // From the end, so that each split moves only the recipes up to the split before.
    for (number, &recipe) in masked.iter().enumerate().rev() {
        let (block, mask) = (plan[recipe].block, plan[recipe].operands().next_back());
        let rest = crate::ir::suffixed(plan[block].name(), &format_compact!(".{number}"));
        plan.split_block(At::After(recipe), &rest)?;
        let name = format_compact!("pred.{}", plan[recipe].kind.name());
        let guard = Guard::add(plan, block, &name, NewRecipe::new(Kind::BranchOnMask, mask))?;
        plan.pop_operand(recipe);
        plan.move_recipe(recipe, At::End(guard.then))?;
        if let Some(result) = plan[recipe].result().filter(|&result| plan.is_used(result)) {
            let phi = plan.insert(
                At::End(guard.join),
                NewRecipe::new(Kind::PredicatedPhi, [result]).typed(plan[result].ty().cloned()),
            )?;
            plan.replace_uses_where(result, plan[phi].results[0], |used| used.recipe != phi)?;
        }
    }
    Ok(())
}
