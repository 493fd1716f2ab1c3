//! `mask-accesses`.

use super::address::{Lanes, Pattern, address_by_vector, is_dense};
use super::guard::Guard;
use super::{Dce, MergeBlocks, Pass, PassError, decline};
use crate::ir::Opcode;
use crate::plan::{At, Detail, Effect, Form, Kind, NewRecipe, Plan, Recipe, RecipeId, ValueId};

/// Replaces replicate regions that load or store by masked accesses of all lanes at once.
///
/// An access is consecutive or reversed where its address is shown to be, and otherwise a gather or a scatter; a dump
/// shows that only once it is bound to its IR. A region that also divides or calls stays. The plan must be widened and
/// have its loop region.
#[derive(Clone, Copy, Debug, Default)]
pub struct MaskAccesses;

impl Pass for MaskAccesses {
    fn name(&self) -> &str {
        "mask-accesses"
    }

    fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
        let Some(region) = plan.vector_loop().filter(|_| !plan.vfs().is_empty()) else {
            return decline("the plan must be widened, and have its loop region");
        };
        let guards = plan.walk_deep(Some(region)).into_iter().filter_map(|node| Guard::of(plan, node));
        let guards: Vec<_> = guards.filter(|guard| can_mask(plan, guard)).collect();
        let mut lanes = Lanes::new(region);
        for &guard in &guards {
            let (mask, body) = (plan[guard.branch].operands[0].value, Vec::from_iter(plan.recipes_in(guard.then)));
            for phi in plan.recipes_in(guard.join).collect::<Vec<_>>() {
                plan.replace_uses(plan[phi].results[0], plan[phi].operands[0].value)?;
                plan.erase(phi)?;
            }
            plan.erase(guard.branch)?;
            let outside = super::guard::block_before(plan, guard.region);
            body.iter().try_for_each(|&recipe| plan.move_recipe(recipe, At::End(outside)))?;
            guard.empty_into_block(plan);
            for access in body.into_iter().filter(|&recipe| is_access(&plan[recipe])).collect::<Vec<_>>() {
                widen(plan, &mut lanes, access, mask)?;
            }
        }
        if !guards.is_empty() {
            Dce.run(plan)?;
            MergeBlocks.run(plan)?;
        }
        Ok(!guards.is_empty())
    }
}

fn is_access(recipe: &Recipe) -> bool {
    recipe.is(Opcode::Load) || recipe.is(Opcode::Store)
}

fn can_mask(plan: &Plan, guard: &Guard) -> bool {
    let body = || plan.recipes_in(guard.then).map(|recipe| &plan[recipe]);
    let is_plain_access = |recipe: &Recipe| {
        let is_ordered = recipe.flags.intersects(crate::ir::Flags::VOLATILE | crate::ir::Flags::ATOMIC);
        is_access(recipe) && recipe.form == Form::Replicate && recipe.mask().is_none() && !is_ordered
    };
    plan[guard.branch].operands.len() == 1
        && plan[guard.region].predecessors.len() == 1
        && body().any(is_access)
        && body().all(|recipe| is_plain_access(recipe) || (recipe.effect() == Effect::Pure && !recipe.kind.is_phi()))
}

fn widen(plan: &mut Plan, lanes: &mut Lanes, access: RecipeId, mask: ValueId) -> Result<(), PassError> {
    plan.set_form(access, Form::Widen)?;
    plan.push_operand(access, mask)?;
    let address = plan[access].operands[0].value;
    let pattern = match (lanes.start_and_step(plan, address), &plan[access].detail) {
        (Some((_, step)), &Detail::Bytes(bytes)) if is_dense(plan, &plan[access]) => Pattern::of_step(step, bytes),
        _ => Pattern::Scattered,
    };
    if pattern == Pattern::Scattered {
        let addresses = as_vector(plan, address, At::Before(access))?;
        return Ok(plan.set_operand(access, 0, addresses)?);
    }
    let first = lanes.first_lane(plan, address, At::Before(access))?;
    plan.set_operand(access, 0, first)?;
    address_by_vector(plan, access, pattern == Pattern::Reversed)
}

/// A widened access through a scalar would be consecutive, so a gather's addresses must be spelled as a vector.
fn as_vector(plan: &mut Plan, address: ValueId, at: At) -> Result<ValueId, PassError> {
    let Some(id) = plan.defining_recipe(address) else { return Ok(address) };
    let (recipe, ty) = (&plan[id], plan[address].ty().cloned());
    let vector = if recipe.kind == Kind::PtrAdd {
        NewRecipe::new(Kind::WidePtrAdd, recipe.operands())
    } else if recipe.is_single_scalar() || recipe.is(Opcode::ExtractElement) {
        NewRecipe::new(Kind::Broadcast, [address])
    } else if recipe.form == Form::Replicate && recipe.is(Opcode::GetElementPtr) {
        NewRecipe { text: Default::default(), ..plan.describe(id) }.form(Form::Widen)
    } else {
        return Ok(address);
    };
    Ok(plan.define(at, vector.typed(ty))?)
}
