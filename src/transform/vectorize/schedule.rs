//! Reorders the body so that a recurrence's users follow the value that it carries.

use rustc_hash::FxHashMap;

use super::nest::Nest;
use crate::plan::{At, Effect, Plan, RecipeId, ValueId};
use crate::transform::{PassError, decline};

/// Sorts the one block of an innermost loop: each recipe after its operands and its mask, and stores in their order with all accesses.
pub(super) fn after_operands(
    plan: &mut Plan,
    nest: &Nest,
    masks: &FxHashMap<RecipeId, ValueId>,
) -> Result<(), PassError> {
    let body: Vec<_> = plan
        .recipes_in(nest.header)
        .filter(|&recipe| !plan[recipe].kind.is_phi() && !plan[recipe].kind.is_branch())
        .collect();
    let mut waits_for = FxHashMap::<RecipeId, Vec<RecipeId>>::default();
    let (mut last_store, mut loads) = (None, Vec::new());
    for &id in &body {
        let operands =
            plan[id].operands().chain(masks.get(&id).copied()).filter_map(|operand| plan.defining_recipe(operand));
        let mut needs: Vec<_> =
            operands.filter(|&definer| plan[definer].block == nest.header && !plan[definer].kind.is_phi()).collect();
        match plan[id].effect() {
            Effect::Writes => needs.extend(loads.drain(..).chain(last_store.replace(id))),
            Effect::Reads => {
                needs.extend(last_store);
                loads.push(id);
            }
            _ => {}
        }
        needs.reverse();
        waits_for.insert(id, needs);
    }
    // `false` while a recipe is on the stack, and `true` once it has its place.
    let (mut placed, mut order) = (FxHashMap::default(), Vec::new());
    for &root in &body {
        let mut stack = Vec::from_iter((!placed.contains_key(&root)).then_some(root));
        while let Some(&id) = stack.last() {
            placed.insert(id, false);
            match waits_for.get_mut(&id).and_then(Vec::pop).map(|need| (need, placed.get(&need))) {
                Some((need, None)) => stack.push(need),
                Some((_, Some(true))) => {}
                Some((_, Some(false))) => {
                    return decline(
                        "a recurrence is used before its next value is computed, and memory accesses or other phis keep that order; compute the next value first",
                    );
                }
                None => {
                    placed.insert(id, true);
                    order.extend(stack.pop());
                }
            }
        }
    }
    Ok(order.into_iter().try_for_each(|recipe| plan.move_recipe(recipe, At::BeforeBranch(nest.header)))?)
}
