//! `sink`.

use rustc_hash::FxHashMap;

use super::guard::Guard;
use super::{Pass, PassError};
use crate::plan::{At, Effect, Form, Kind, Plan};

/// Moves scalar recipes into the replicate region that is their only user, so that they run for active lanes alone.
/// `SCALAR-STEPS` that others use too are copied.
///
/// It has no preconditions. Only pure, unmasked recipes of the same loop are moved.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sink;

impl Pass for Sink {
    fn name(&self) -> &str {
        "sink"
    }

    fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
        let mut changed = false;
        let guards: Vec<_> = plan.walk_deep(None).into_iter().filter_map(|node| Guard::of(plan, node)).collect();
        for Guard { region, then, .. } in guards {
            let mut work: Vec<_> = plan.recipes_in(then).collect();
            let mut copies = FxHashMap::default();
            while let Some(user) = work.pop() {
                for index in 0..plan[user].operands.len() {
                    let value = plan[user].operands[index].value;
                    let Some(id) = plan.defining_recipe(value) else { continue };
                    let recipe = &plan[id];
                    let is_scalar = recipe.form == Form::Replicate || recipe.kind == Kind::ScalarSteps;
                    if !is_scalar
                        || recipe.effect() != Effect::Pure
                        || recipe.mask().is_some()
                        || plan[recipe.block].parent != plan[region].parent
                    {
                        continue;
                    }
                    if plan.users(value).all(|user| user.block == then) && !copies.contains_key(&value) {
                        plan.move_recipe(id, At::Start(then))?;
                        work.push(id);
                    } else if recipe.kind == Kind::ScalarSteps {
                        let copy =
                            copies.get(&value).copied().map_or_else(|| plan.clone_recipe(id, At::Start(then)), Ok)?;
                        copies.insert(value, copy);
                        plan.set_operand(user, index, plan[copy].results[0])?;
                    } else {
                        continue;
                    }
                    changed = true;
                }
            }
            // What is sunk later goes in front, and may use a copy.
            let mut copies: Vec<_> = copies.into_values().collect();
            copies.sort_unstable();
            copies.into_iter().try_for_each(|copy| plan.move_recipe(copy, At::Start(then)))?;
        }
        Ok(changed)
    }
}
