//! `fold-tail`.

use super::skeleton::VectorLoop;
use super::{Dce, Pass, PassError, decline, guard};
use crate::ir::{Opcode, Predicate, Type};
use crate::plan::{
    At, Effect, Form, Kind, NewRecipe, Plan, Recipe, RecipeId, Remainder, Symbol, Traits, ValueId, View,
};

/// Makes the vector loop do every iteration, with the lanes past the trip count masked off, so that the scalar loop
/// never runs.
///
/// The plan must be widened for one VF, have a loop region with a canonical induction and a middle block that leads to
/// the exit, and be neither unrolled nor folded yet. The pass declines for a recipe that it cannot mask.
#[derive(Clone, Copy, Debug, Default)]
pub struct FoldTail;

impl Pass for FoldTail {
    fn name(&self) -> &str {
        "fold-tail"
    }

    fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
        let shape = VectorLoop::of(plan)?;
        let recipes = plan.walk_recipes(Some(shape.region));
        let (Some(scalar_preheader), Some(_)) =
            (shape.scalar_preheader.filter(|_| shape.remainder == Remainder::Scalar), plan.branch(shape.middle))
        else {
            return decline("the tail is folded already, or the loop needs its scalar remainder");
        };
        if shape.early_exit.is_some() {
            return decline("the loop has an early exit");
        }
        if plan.uf().is_some_and(|uf| uf > 1) {
            return decline("the plan is unrolled; fold the tail first");
        }
        if let Some(recipe) = recipes.iter().map(|&recipe| &plan[recipe]).find(|recipe| !can_mask(plan, recipe)) {
            return decline(format!("`{}` cannot be masked", recipe.kind.name()));
        }
        let escapes = shape.escapes(plan, &recipes);
        let is_understood = |id: RecipeId, value: ValueId| {
            let user = &plan[id];
            let is_partial_result = plan.users(value).any(|it| it.kind == Kind::ReductionPhi);
            let only_last_lane = || plan.users(user.results[0]).all(|it| it.kind == Kind::ExtractLastLane);
            matches!(user.kind, Kind::ReductionResult | Kind::AnyOfResult | Kind::FindIvResult)
                || (user.kind == Kind::ExtractLastPart && only_last_lane())
                || user.kind == Kind::ExtractLastLane
                || (is_partial_result && (user.kind == Kind::ExtractLastActive || shape.is_wide_after_loop(plan, id)))
                || plan.definer(value).is_some_and(|definer| definer.kind == Kind::Reduce)
        };
        let only_resumes = |user: &Recipe| user.block == scalar_preheader;
        if let Some((user, _)) =
            escapes.iter().find(|(user, value)| !is_understood(*user, *value) && !only_resumes(&plan[*user]))
        {
            return decline(format!("`{}` after the loop would see lanes past the end", plan[*user].kind.name()));
        }
        if plan.users(shape.vector_trip_count).any(|user| {
            user.kind == Kind::IrPhi
                || (user.kind == Kind::DerivedIv && plan.users(user.results[0]).any(|it| !only_resumes(it)))
                || (user.block == shape.middle && !user.is(Opcode::ICmp) && user.kind != Kind::DerivedIv)
        }) {
            return decline("a value after the loop is computed from the vector trip count, which folding rounds up");
        }

        let index_type = plan[shape.index].ty().cloned();
        let lanes = plan.insert(
            At::AfterPhis(shape.header),
            NewRecipe::new(Kind::WideCanonicalIv, [shape.index]).typed(index_type),
        )?;
        let last = plan.declare(Symbol::BackedgeTakenCount);
        let mask = plan.define(
            At::After(lanes),
            NewRecipe::icmp(Predicate::Ule, plan[lanes].results[0], last).typed(Type::BOOL),
        )?;
        let mut unguarded = Vec::new();
        for &recipe in &recipes {
            apply_mask(plan, &shape, recipe, mask, &mut unguarded)?;
        }
        for (user, value) in escapes {
            if matches!(plan[user].kind, Kind::ExtractLastPart | Kind::ExtractLastLane) {
                let lane = plan.define(
                    At::Before(user),
                    NewRecipe::new(Kind::LastActiveLane, [mask]).typed(plan.index_type.clone()),
                )?;
                let extracted = plan.define(
                    At::Before(user),
                    NewRecipe::new(Kind::ExtractLane, [lane, value]).typed(plan[value].ty().cloned()),
                )?;
                let old = plan[user].results[0];
                let last_lanes: Vec<_> =
                    plan.users(old).filter(|it| it.kind == Kind::ExtractLastLane).map(|it| it.results[0]).collect();
                last_lanes.into_iter().chain([old]).try_for_each(|old| plan.replace_uses(old, extracted))?;
            }
        }
        guard::add_regions(plan, &unguarded)?;
        plan.branch(shape.middle).map_or(Ok(()), |branch| plan.erase(branch))?;
        plan.remove_edge(shape.middle, scalar_preheader)?;
        if let Some(check) = shape.minimum_check(plan).and(plan.branch(plan.entry)) {
            let never = plan.live_in("false");
            plan.set_operand(check, 0, never)?;
        }
        Dce.run(plan)?;
        Ok(true)
    }
}

fn can_mask(plan: &Plan, recipe: &Recipe) -> bool {
    match (recipe.kind, recipe.effect()) {
        (Kind::BranchOnMask, _) => {
            recipe.operands.len() == 1
                && guard::Guard::of(plan, plan[recipe.block].parent.unwrap_or(recipe.block)).is_some()
        }
        (Kind::Op(Opcode::Load | Opcode::Store), _) => {
            recipe.form != Form::Emit && !recipe.traits.contains(Traits::REVERSES_DATA)
        }
        (
            Kind::AnyOf
            | Kind::ActiveLaneMask
            | Kind::VectorLength
            | Kind::PartialReduce
            | Kind::Expression
            | Kind::ReverseVectorPointer,
            _,
        ) => false,
        (Kind::Reduce, _) => recipe.operands.len() <= 3,
        (Kind::Interleave, _) => matches!(recipe.view(), View::Interleave { .. }),
        (Kind::Op(_), Effect::Traps) => {
            recipe.form == Form::Replicate || (recipe.form == Form::Widen && recipe.callee().is_none())
        }
        (_, effect) => matches!(effect, Effect::Pure | Effect::Branches),
    }
}

fn apply_mask(
    plan: &mut Plan,
    shape: &VectorLoop,
    id: RecipeId,
    mut mask: ValueId,
    unguarded: &mut Vec<RecipeId>,
) -> Result<(), PassError> {
    // With one lane, a later part's first lane may be off, so a single scalar needs its mask too.
    let has_effect = matches!(plan[id].effect(), Effect::Reads | Effect::Writes | Effect::Traps);
    if shape.vf.is_scalar() && plan[id].form == Form::Clone && has_effect && !plan.in_replicator(plan[id].block) {
        plan.set_form(id, Form::Replicate)?;
    }
    let recipe = &plan[id];
    let mask_type = plan[mask].ty().cloned();
    let mut at = At::Before(id);
    let own_mask = match (recipe.kind, recipe.effect()) {
        (Kind::BranchOnMask, _) => {
            let region = plan[recipe.block].parent.unwrap_or(recipe.block);
            at = At::End(guard::block_before(plan, region));
            Some(0)
        }
        // The lowest address of a reversed access may now lie before the array.
        (Kind::VectorEndPointer, _) if !recipe.flags.is_empty() => {
            plan.recipes[id].flags = crate::ir::Flags::empty();
            plan.forget_text(id);
            return Ok(());
        }
        (Kind::ReductionPhi, _) => return keep_inactive_lanes(plan, shape, id, mask),
        (Kind::Reduce, _) => (recipe.operands.len() == 3).then_some(2),
        (Kind::Interleave, _) => return mask_group(plan, id, mask),
        // The first lane is always active, and a guarded recipe is masked through its region.
        _ if recipe.form == Form::Clone || plan.in_replicator(recipe.block) => return Ok(()),
        (Kind::Op(_), Effect::Traps) if recipe.form == Form::Widen => {
            let divisor = recipe.operands[1].value;
            if plan[divisor].as_int().is_none_or(|constant| matches!(constant, 0 | -1)) {
                let (ty, one) = (plan[divisor].ty().cloned(), plan.integer(1, plan[divisor].ty().cloned()));
                let safe = plan.define(at, NewRecipe::new(Opcode::Select, [mask, divisor, one]).typed(ty))?;
                plan.set_operand(id, 1, safe)?;
            }
            return Ok(());
        }
        (Kind::Op(_), Effect::Reads | Effect::Writes | Effect::Traps) => {
            recipe.mask().map(|_| recipe.operands.len() - 1)
        }
        _ => return Ok(()),
    };
    if plan[id]
        .address()
        .and_then(|address| plan.definer(address))
        .is_some_and(|pointer| pointer.kind == Kind::VectorEndPointer)
        && !plan[id].traits.contains(Traits::REVERSES_MASK)
    {
        mask = plan.define(at, NewRecipe::new(Kind::Reverse, [mask]).typed(mask_type.clone()))?;
    }
    if let Some(index) = own_mask {
        let both =
            plan.define(at, NewRecipe::new(Kind::LogicalAnd, [mask, plan[id].operands[index].value]).typed(mask_type))?;
        return Ok(plan.set_operand(id, index, both)?);
    }
    unguarded.extend((plan[id].form == Form::Replicate).then_some(id));
    Ok(plan.push_operand(id, mask)?)
}

/// A group's mask stands between its address and the values that it stores, in the order of the iterations.
fn mask_group(plan: &mut Plan, id: RecipeId, mask: ValueId) -> Result<(), PassError> {
    if let View::Interleave { active: crate::plan::Active { mask: Some(own), .. }, .. } = plan[id].view() {
        let both = plan.define(At::Before(id), NewRecipe::new(Kind::LogicalAnd, [mask, own]).typed(Type::BOOL))?;
        return Ok(plan.set_operand(id, 1, both)?);
    }
    let stored: Vec<_> = plan[id].operands().skip(1).collect();
    plan.retain_operands(id, |index| index == 0);
    Ok([mask].into_iter().chain(stored).try_for_each(|operand| plan.push_operand(id, operand))?)
}

/// A lane that is masked off must keep its partial result.
fn keep_inactive_lanes(plan: &mut Plan, shape: &VectorLoop, phi: RecipeId, mask: ValueId) -> Result<(), PassError> {
    let (old, new) = (plan[phi].results[0], plan[phi].operands[1].value);
    if plan.definer(new).is_some_and(|definer| definer.kind == Kind::Reduce) {
        return Ok(());
    }
    let kept = plan.define(
        At::BeforeBranch(shape.latch),
        NewRecipe::new(Opcode::Select, [mask, new, old]).typed(plan[old].ty().cloned()),
    )?;
    let is_result = |reader: &Recipe| reader.block == shape.middle && reader.kind != Kind::ExtractLastPart;
    let uses: Vec<_> = plan[new].uses().iter().copied().filter(|used| is_result(&plan[used.recipe])).collect();
    // A reduction's result names its phi first, which is `new` too if the loop leaves it alone.
    for used in uses.into_iter().filter(|used| new != old || used.index > 0) {
        plan.set_operand(used.recipe, used.index, kept)?;
    }
    Ok(plan.set_operand(phi, 1, kept)?)
}
