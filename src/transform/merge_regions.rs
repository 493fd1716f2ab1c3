//! `merge-regions`.

use super::guard::Guard;
use super::{Pass, PassError};
use crate::plan::{At, Effect, NodeId, NodeKind, Plan};

/// Merges replicate regions that have the same mask and nothing but empty blocks between them.
///
/// The two then alternate lane by lane, which is the scalar loop's order, so the plan must be a legal vectorization.
/// In an unrolled plan the regions may be different parts, so there a store is not merged with another access.
/// Regions with unknown recipes stay.
#[derive(Clone, Copy, Debug, Default)]
pub struct MergeRegions;

impl Pass for MergeRegions {
    fn name(&self) -> &str {
        "merge-regions"
    }

    fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
        let (mut changed, is_unrolled) = (false, plan.uf().is_some_and(|uf| uf > 1));
        for node in plan.walk_deep(None) {
            let Some(first) = plan.contains(node).then(|| Guard::of(plan, node)).flatten() else { continue };
            let Some(mut touches) = memory_effect(plan, &first) else { continue };
            while let Some((between, second)) = next_guard(plan, first.region)
                && plan[second.branch].operand(0) == plan[first.branch].operand(0)
                && let Some(more) = memory_effect(plan, &second)
                && !(is_unrolled && touches.min(more) != Touches::Nothing && touches.max(more) == Touches::Writes)
            {
                touches = touches.max(more);
                for recipe in plan.recipes_in(second.then).collect::<Vec<_>>() {
                    plan.move_recipe(recipe, At::End(first.then))?;
                    look_through_phis(plan, recipe, first.join)?;
                }
                for phi in plan.recipes_in(second.join).collect::<Vec<_>>() {
                    plan.move_recipe(phi, At::End(first.join))?;
                    look_through_phis(plan, phi, first.join)?;
                }
                plan.erase(second.branch)?;
                second.empty_into_block(plan);
                for block in between.into_iter().chain([second.region]) {
                    plan.disconnect(first.region, block);
                    plan.hand_over_exit(block, first.region);
                    plan.relabel(first.region, block, first.join);
                    plan.remove_node(block);
                }
                changed = true;
            }
        }
        Ok(changed)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Touches {
    Nothing,
    Reads,
    Writes,
}

fn memory_effect(plan: &Plan, guard: &Guard) -> Option<Touches> {
    plan.recipes_in(guard.then).try_fold(Touches::Nothing, |most, recipe| match plan[recipe].effect() {
        _ if plan[recipe].kind.is_unknown() => None,
        Effect::Writes => Some(Touches::Writes),
        Effect::Reads => Some(most.max(Touches::Reads)),
        _ => Some(most),
    })
}

/// The replicate region that follows `region`, and the empty blocks on the way.
fn next_guard(plan: &Plan, region: NodeId) -> Option<(Vec<NodeId>, Guard)> {
    let (mut between, mut node) = (Vec::new(), region);
    loop {
        let &[next] = plan[node].successors() else { return None };
        match plan[next].kind {
            _ if plan[next].predecessors.len() != 1 => return None,
            NodeKind::Block if plan[next].first.is_none() => between.push(next),
            _ => return Some((between, Guard::of(plan, next)?)),
        }
        node = next;
    }
}

/// Inside the region, a predicated phi's value is its operand.
fn look_through_phis(plan: &mut Plan, recipe: crate::plan::RecipeId, join: NodeId) -> Result<(), PassError> {
    for index in 0..plan[recipe].operands.len() {
        let phi = plan.definer(plan[recipe].operands[index].value).filter(|phi| phi.block == join);
        if let Some(inner) = phi.and_then(|phi| phi.operand(0)) {
            plan.set_operand(recipe, index, inner)?;
        }
    }
    Ok(())
}
