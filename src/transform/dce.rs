//! `dce`.

use super::guard::Guard;
use super::{Pass, PassError};
use crate::plan::{Effect, Kind, Plan, slot};

/// Erases recipes that nothing with an effect depends on, dead phi cycles included, and replicate regions left empty.
///
/// It has no preconditions. A loop region keeps its canonical induction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dce;

impl Pass for Dce {
    fn name(&self) -> &str {
        "dce"
    }

    fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
        let is_root = |id| {
            matches!(plan.recipes[id].effect(), Effect::Writes | Effect::Branches)
                || plan.recipes[id].kind == Kind::CanonicalIv
        };
        let declared = plan.declarations.iter().filter_map(|declaration| plan.defining_recipe(declaration.value));
        let mut work: Vec<_> = plan.recipes.keys().filter(|&id| is_root(id)).chain(declared).collect();
        let mut live = vec![false; plan.recipes.capacity() + 1];
        // An empty region's branch is no root, or its mask would outlive it.
        let guards: Vec<_> = plan.nodes().filter_map(|node| Guard::of(plan, node)).collect();
        guards.iter().for_each(|guard| live[slot(guard.branch) as usize] = true);
        while let Some(recipe) = work.pop() {
            if !std::mem::replace(&mut live[slot(recipe) as usize], true) {
                work.extend(plan[recipe].operands().filter_map(|operand| plan.defining_recipe(operand)));
                let region = plan[plan[recipe].block].parent.filter(|_| plan.in_replicator(plan[recipe].block));
                let mask = region
                    .and_then(|region| plan.branch(plan[region].entry?))
                    .and_then(|branch| plan[branch].operand(0));
                work.extend(mask.and_then(|mask| plan.defining_recipe(mask)));
            }
        }
        let is_idle = |guard: &Guard| {
            [guard.then, guard.join]
                .into_iter()
                .flat_map(|block| plan.recipes_in(block))
                .all(|recipe| !live[slot(recipe) as usize])
        };
        let idle: Vec<_> = guards.into_iter().filter(is_idle).collect();
        idle.iter().for_each(|guard| live[slot(guard.branch) as usize] = false);
        let dead: Vec<_> = plan.recipes.keys().filter(|&recipe| !live[slot(recipe) as usize]).collect();
        plan.erase_all(&dead)?;
        idle.into_iter().for_each(|guard| guard.empty_into_block(plan));
        Ok(!dead.is_empty())
    }
}
