//! `vector-length`.

use super::skeleton::VectorLoop;
use super::{Dce, FoldTail, Pass, PassError, decline};
use crate::ir::{Flags, Opcode, Predicate, Type};
use crate::plan::{Active, At, Form, Kind, NewRecipe, Plan, RecipeId, Remainder, Symbol, Traits, ValueId, View};

/// Folds the tail with an explicit vector length: each iteration asks how many lanes it may do, and moves on by that.
///
/// Accesses become `vp.load` and `vp.store`, and whatever else was masked gets a mask made from the length. The plan
/// must be one that [`FoldTail`] takes or has given, and not be unrolled. Its UF is 1 afterwards.
#[derive(Clone, Copy, Debug, Default)]
pub struct VectorLength;

impl Pass for VectorLength {
    fn name(&self) -> &str {
        "vector-length"
    }

    fn run(&self, original: &mut Plan) -> Result<bool, PassError> {
        let mut folded = original.clone();
        let plan = &mut folded;
        if VectorLoop::with_checks(plan)?.remainder != Remainder::Folded {
            FoldTail.run(plan)?;
        }
        let shape = VectorLoop::with_checks(plan)?;
        let (Some(trip_count), Some(masks)) = (plan.symbol(Symbol::TripCount), header_masks(plan)) else {
            return decline("the tail is folded already, and not by comparing each lane with the backedge-taken count");
        };
        if plan.uf().is_some_and(|uf| uf > 1) || shape.vf.is_scalar() {
            return decline("a vector length needs several lanes and one part; use `--uf 1`");
        }
        let recipes = plan.walk_recipes(Some(shape.region));
        if let Some(&odd) = recipes.iter().find(|&&id| !can_shorten(plan, id)) {
            return decline(format!("this `{}` counts on whole vectors", plan[odd].kind.name()));
        }
        let length = count_by_length(plan, &shape, trip_count, &recipes)?;
        let after_length = plan.defining_recipe(length).map_or(At::AfterPhis(shape.header), At::After);
        let lanes = plan.insert(after_length, NewRecipe::new(Kind::StepVector, []).typed(Type::I32))?;
        let below = NewRecipe::icmp(Predicate::Ult, plan[lanes].results[0], length).typed(Type::BOOL);
        let mask = plan.define(At::After(lanes), below)?;
        masks.into_iter().try_for_each(|old| plan.replace_uses(old, mask))?;
        for id in recipes {
            shorten(plan, &shape, id, length, mask)?;
        }
        Dce.run(plan)?;
        plan.set_unrolled(1);
        *original = folded;
        Ok(true)
    }
}

/// `None` if the backedge-taken count has any other use.
fn header_masks(plan: &Plan) -> Option<Vec<ValueId>> {
    let users = plan.users(plan.symbol(Symbol::BackedgeTakenCount)?);
    let masks: Option<Vec<_>> =
        users.map(|it| it.result().filter(|_| it.predicate() == Some(Predicate::Ule))).collect();
    masks.filter(|_| plan.recipes.values().all(|it| it.kind != Kind::VectorLength))
}

fn can_shorten(plan: &Plan, id: RecipeId) -> bool {
    match (plan[id].kind, plan[id].view()) {
        (_, View::Induction { advance, wide_step, .. }) => advance.is_some() && wide_step.is_none(),
        (Kind::ActiveLaneMask | Kind::LaneMaskPhi | Kind::WideLaneMask, _) | (_, View::Opaque) => false,
        _ => true,
    }
}

/// Adds the counters of iterations done and left, and gives the vector length. The canonical induction only ends the loop.
fn count_by_length(
    plan: &mut Plan,
    shape: &VectorLoop,
    trip_count: ValueId,
    recipes: &[RecipeId],
) -> Result<ValueId, PassError> {
    let ty = plan[shape.index].ty().cloned();
    let Some(canonical) = plan.defining_recipe(shape.index) else {
        return decline("the loop has no canonical induction");
    };
    let (start, increment) = (plan[canonical].operands[0].value, plan[canonical].operand(1));
    let done = plan.insert(At::After(canonical), NewRecipe::new(Kind::VectorLengthPhi, [start]).typed(ty.clone()))?;
    let left = NewRecipe::phi([(trip_count, shape.preheader)]).named("avl").typed(ty.clone());
    let left = plan.insert(At::AfterPhis(shape.header), left)?;
    let [done_value, left_value] = [done, left].map(|phi| plan[phi].results[0]);
    let length = NewRecipe::new(Kind::VectorLength, [left_value]).form(Form::EmitScalar).named("evl").typed(Type::I32);
    let length = plan.define(At::AfterPhis(shape.header), length)?;
    let increment = increment.and_then(|it| plan.defining_recipe(it));
    plan.replace_uses_where(shape.index, done_value, |used| Some(used.recipe) != increment)?;
    let at = increment.map_or(At::BeforeBranch(shape.latch), At::Before);
    let wide = match &ty {
        Some(Type::Int(32)) => length,
        Some(Type::Int(33..)) => {
            plan.define(at, NewRecipe::new(Opcode::ZExt, [length]).form(Form::EmitScalar).typed(ty.clone()))?
        }
        _ => return decline("the type of the canonical induction is not known; bind the plan to its IR with `--ir`"),
    };
    let next =
        plan.define(at, NewRecipe::new(Opcode::Add, [wide, done_value]).named("index.evl.next").typed(ty.clone()))?;
    plan.push_operand(done, next)?;
    let rest = NewRecipe::new(Opcode::Sub, [left_value, wide]).flags(Flags::NUW).named("avl.next").typed(ty);
    let rest = plan.define(at, rest)?;
    plan.push_incoming(left, rest, shape.latch)?;
    for &id in recipes {
        if matches!(plan[id].kind, Kind::Induction | Kind::PointerInduction | Kind::ScalarSteps)
            && plan[id].operands.len() == 3
        {
            plan.set_operand(id, 2, length)?;
        }
    }
    Ok(length)
}

/// What is left of `mask` once the length stands for the header mask. `None` if it does not hold that one.
fn without(plan: &Plan, mask: ValueId, header_mask: ValueId) -> Option<Option<ValueId>> {
    match plan.definer(mask).map(|it| it.view()) {
        _ if mask == header_mask => Some(None),
        Some(View::LogicalAnd { first, second }) if first == header_mask => Some(Some(second)),
        _ => None,
    }
}

fn shorten(
    plan: &mut Plan,
    shape: &VectorLoop,
    id: RecipeId,
    length: ValueId,
    header_mask: ValueId,
) -> Result<(), PassError> {
    let recipe = &plan[id];
    let is_forwards =
        recipe.form == Form::Widen && !recipe.traits.intersects(Traits::REVERSES_DATA | Traits::REVERSES_MASK);
    let active = recipe.mask().filter(|_| is_forwards).and_then(|mask| without(plan, mask, header_mask));
    let (active, origin) = (active.map(|mask| Active::ALL.length(length).mask(mask)), recipe.origin);
    let new = match (recipe.view(), active) {
        (View::Load { address, .. }, Some(active)) => {
            let operands = [address].into_iter().chain(active.operands());
            NewRecipe { results: plan.describe(id).results, origin, ..NewRecipe::new(Kind::VpLoad, operands) }
        }
        (View::Store { address, value, .. }, Some(active)) => {
            NewRecipe { origin, ..NewRecipe::store(address, value, active) }
        }
        (View::Splice { before, now }, _) => {
            let (vf, ty) = (plan.declare(Symbol::Vf), plan[now].ty().cloned());
            let whole = match plan[vf].ty() {
                Some(Type::Int(32)) => vf,
                _ => plan.define(
                    At::BeforeBranch(shape.preheader),
                    NewRecipe::new(Opcode::Trunc, [vf]).form(Form::EmitScalar).typed(Type::I32),
                )?,
            };
            let previous = NewRecipe::phi([(whole, shape.preheader), (length, shape.latch)]).named("prev.evl");
            let previous = plan.define(At::AfterPhis(shape.header), previous.typed(Type::I32))?;
            let (last, all) = (plan.integer(-1, Some(Type::I32)), plan.live_in("true"));
            NewRecipe::call("llvm.experimental.vp.splice", [before, now, last, all, previous, length]).typed(ty)
        }
        _ => return Ok(()),
    };
    let new = plan.insert(At::Before(id), new)?;
    if let Some(result) = plan[id].result() {
        plan.replace_uses(result, plan[new].results[0])?;
    }
    Ok(plan.erase(id)?)
}
