//! Chooses each recipe's form: on all lanes at once, lane by lane, or on the first lane only.

use rustc_hash::FxHashMap;

use super::memory::Memory;
use super::nest::Nest;
use crate::ir::{Opcode, Type, intrinsic};
use crate::plan::{At, Effect, Form, Kind, NewRecipe, Plan, Recipe, RecipeId, Symbol, ValueId};
use crate::transform::PassError;
use crate::transform::address::{Pattern, address_by_vector};

pub(super) fn is_safe_division(plan: &Plan, recipe: &Recipe) -> bool {
    recipe.effect() == Effect::Traps
        && recipe.callee().is_none()
        && recipe.operand(1).and_then(|divisor| plan[divisor].as_int()).is_some_and(|it| !matches!(it, 0 | -1))
}

/// Gives the recipes that must not run in inactive lanes, each replicated and with its mask as a last operand.
pub(super) fn choose_forms(
    plan: &mut Plan,
    nest: &Nest,
    masks: &FxHashMap<RecipeId, ValueId>,
    memory: &Memory,
) -> Result<Vec<RecipeId>, PassError> {
    let mut guarded = Vec::new();
    for id in plan.walk_recipes(Some(nest.region)) {
        let recipe = &plan[id];
        // Masks and the canonical induction's increment stay as they were emitted.
        if recipe.opcode().is_none() || recipe.origin.is_none() {
            continue;
        }
        let may_run_anyway = recipe.effect() == Effect::Pure || is_safe_division(plan, recipe);
        let mask = masks.get(&id).filter(|_| !may_run_anyway);
        let pattern = memory.patterns.get(&id).copied();
        let form = match (pattern, recipe.callee()) {
            _ if mask.is_some() => Form::Replicate,
            (Some(Pattern::Invariant), _) if recipe.is(Opcode::Load) => Form::Clone,
            (Some(Pattern::Invariant), _) => Form::Replicate,
            (_, Some(callee)) if intrinsic::lanewise(callee).is_none() => Form::Replicate,
            _ => Form::Widen,
        };
        if recipe.is(Opcode::Call) {
            plan.pop_operand(id);
        }
        plan.set_form(id, form)?;
        if let Some(&mask) = mask {
            plan.push_operand(id, mask)?;
            guarded.push(id);
        } else if let Some(pattern @ (Pattern::Consecutive | Pattern::Reversed)) = pattern {
            address_by_vector(plan, id, pattern == Pattern::Reversed)?;
        }
    }
    Ok(guarded)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Demand {
    FirstLane,
    EachLane,
    Vector,
}

fn demand(user: &Recipe, value: ValueId) -> Demand {
    match (user.kind, user.form) {
        _ if user.mask() == Some(value) => Demand::Vector,
        (Kind::VectorPointer | Kind::VectorEndPointer, _) | (_, Form::Clone) => Demand::FirstLane,
        (_, Form::Replicate) => Demand::EachLane,
        _ => Demand::Vector,
    }
}

/// Makes scalars of the recipes and inductions whose users take no vector.
pub(super) fn narrow_to_scalars(plan: &mut Plan, nest: &Nest, index: ValueId) -> Result<(), PassError> {
    for id in plan.walk_recipes(Some(nest.region)).into_iter().rev() {
        let recipe = &plan[id];
        let Some(result) = recipe.result() else { continue };
        let demands = || plan.users(result).map(|user| demand(user, result));
        if matches!(recipe.kind, Kind::Induction | Kind::PointerInduction) && demands().any(|it| it != Demand::Vector) {
            let uses: Vec<_> = plan[result]
                .uses()
                .iter()
                .copied()
                .filter(|used| demand(&plan[used.recipe], result) != Demand::Vector)
                .collect();
            let steps = scalar_steps(plan, id, index)?;
            uses.into_iter().try_for_each(|used| plan.set_operand(used.recipe, used.index, steps))?;
        } else if recipe.form == Form::Widen && recipe.effect() == Effect::Pure && !recipe.kind.is_phi() {
            match demands().max() {
                Some(Demand::FirstLane) => plan.set_form(id, Form::Clone)?,
                Some(Demand::EachLane) => plan.set_form(id, Form::Replicate)?,
                _ => {}
            }
        }
    }
    Ok(())
}

/// An induction's value in each lane, as scalars computed from the canonical induction.
fn scalar_steps(plan: &mut Plan, induction: RecipeId, index: ValueId) -> Result<ValueId, PassError> {
    let (start, step, is_pointer) = (
        plan[induction].operands[0].value,
        plan[induction].operands[1].value,
        plan[induction].kind == Kind::PointerInduction,
    );
    let (ty, vf) = (plan[step].ty().cloned(), plan.declare(Symbol::Vf));
    let block = plan[induction].block;
    let at = plan.recipes_in(block).find(|&recipe| !plan[recipe].kind.is_phi()).map_or(At::End(block), At::Before);
    let origin = if is_pointer { plan.integer(0, ty.clone()) } else { start };
    let first = match (plan[origin].as_int(), plan[step].as_int(), &ty) {
        (Some(0), Some(1), Some(Type::Int(64))) => index,
        _ => plan.define(at, NewRecipe::new(Kind::DerivedIv, [origin, index, step]).typed(ty.clone()))?,
    };
    let steps = plan.define(at, NewRecipe::new(Kind::ScalarSteps, [first, step, vf]).typed(ty))?;
    match is_pointer {
        true => Ok(plan.define(
            at,
            NewRecipe::new(Kind::PtrAdd, [start, steps]).named("next.gep").typed(plan[start].ty().cloned()),
        )?),
        false => Ok(steps),
    }
}
