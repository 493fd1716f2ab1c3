//! Infers a dump's types, and the other things that its text leaves out, from its IR.
//!
//! LLVM narrows arithmetic without renaming it, so a type comes from the operands where it can, and from the name last.

use super::Binding;
use super::plain::detail_of;
use crate::ir::{Class, Opcode, Type, Value};
use crate::plan::{Definition, Detail, Kind, PhiClass, Plan, Recipe, RecipeId, Symbol, ValueId};

pub(super) fn types(plan: &mut Plan, binding: &Binding) {
    let function = binding.source.function();
    let by_name = |plan: &Plan, value: ValueId| match (binding.ir_value(plan, value), plan[value].ir_text()?) {
        (Some(Value::Argument(index)), _) => Some(function.parameters[index as usize].ty.clone()),
        (Some(Value::Inst(id)), _) => Some(function[id].ty.clone()),
        (_, "true" | "false") => Some(Type::BOOL),
        _ => None,
    };
    plan.has_types = true;
    for value in plan.values.keys().collect::<Vec<_>>() {
        if plan[value].definition == Definition::LiveIn {
            plan.values[value].ty = by_name(plan, value);
        }
    }
    let recipes = plan.walk_recipes(None);
    for &id in &recipes {
        let origin = plan[id].result().and_then(|result| binding.loop_inst(plan, result));
        plan.recipes[id].origin = origin;
        if let Some(inst) =
            origin.map(|id| &function[id]).filter(|inst| plan[id].is(inst.opcode) && plan[id].detail == Detail::None)
        {
            plan.recipes[id].detail = detail_of(binding.source.module, function, inst);
        }
    }
    let mut work: Vec<_> = recipes.iter().rev().copied().collect();
    propagate(plan, &mut work, &|plan, recipe, result| match recipe.kind {
        Kind::Op(Opcode::Load) | Kind::VpLoad | Kind::Interleave => by_name(plan, result),
        // The lanes may be narrower than the result, or an any-of's flags.
        Kind::ReductionResult => by_name(
            plan,
            recipe.operand(0).filter(|&phi| plan.definer(phi).is_some_and(|it| it.kind == Kind::ReductionPhi))?,
        ),
        _ => None,
    });
    // What is left has only constants for operands, or is a cycle of such.
    let is_narrowed = recipes
        .iter()
        .any(|&id| plan[id].is(Opcode::Trunc) && plan[id].result().is_some_and(|it| plan[it].ir_text().is_none()));
    for &id in &recipes {
        let keeps_type = match plan[id].kind {
            Kind::PointerInduction | Kind::Op(Opcode::GetElementPtr) => true,
            // With a constant trip count, LLVM narrows the induction that only the header mask uses.
            Kind::Induction => {
                plan.symbol(Symbol::TripCount).is_none_or(|count| plan[count].as_int().is_none())
                    || plan.symbol(Symbol::BackedgeTakenCount).is_none()
            }
            _ => !is_narrowed,
        };
        let Some(result) = plan[id].result().filter(|&result| keeps_type && plan[result].ty.is_none()) else {
            continue;
        };
        if plan[id].kind != Kind::Llvm19Induction || plan[id].origin.is_some() {
            plan.values[result].ty = by_name(plan, result);
            work.extend(plan[result].uses().iter().map(|used| used.recipe));
            propagate(plan, &mut work, &|_, _, _| None);
        }
    }
}

fn propagate(plan: &mut Plan, work: &mut Vec<RecipeId>, seed: &dyn Fn(&Plan, &Recipe, ValueId) -> Option<Type>) {
    while let Some(id) = work.pop() {
        for result in plan[id].results.clone() {
            if plan[result].ty.is_none()
                && let Some(ty) = seed(plan, &plan[id], result).or_else(|| from_operands(plan, &plan[id]))
            {
                plan.values[result].ty = Some(ty);
                work.extend(plan[result].uses().iter().map(|used| used.recipe));
            }
        }
    }
}

fn from_operands(plan: &Plan, recipe: &Recipe) -> Option<Type> {
    use Kind::*;
    let first_of =
        |indices: std::ops::Range<usize>| indices.filter_map(|index| plan[recipe.operand(index)?].ty()).next().cloned();
    let count = recipe.operands.len();
    match (recipe.kind, &recipe.detail) {
        (_, Detail::Stated(ty)) => Some(ty.clone()),
        (Op(Opcode::ICmp | Opcode::FCmp) | LogicalAnd | LogicalOr | AnyOf | ActiveLaneMask | LaneMaskPhi, _) => {
            Some(Type::BOOL)
        }
        (VectorLength, _) => Some(Type::Int(32)),
        (Op(Opcode::Select), _) => first_of(1..3),
        (Op(opcode), _) if matches!(opcode.class(), Class::IntBinary | Class::FloatBinary) => first_of(0..2),
        (Op(Opcode::Call), Detail::Call(call)) => {
            let same_as_first = ["abs", "max", "min", "sqrt", "fmuladd", "vp.reverse", "vp.splice"]
                .iter()
                .any(|part| call.0.contains(part));
            if call.0.contains("vp.merge") {
                first_of(1..3)
            } else {
                first_of(0..1).filter(|_| same_as_first && call.0.starts_with("llvm."))
            }
        }
        (
            Op(Opcode::FNeg | Opcode::Freeze | Opcode::GetElementPtr | Opcode::ExtractElement)
            | Not
            | PtrAdd
            | WidePtrAdd
            | VectorPointer
            | VectorEndPointer,
            _,
        )
        | (
            ReverseVectorPointer | PointerInduction | DerivedIv | ScalarSteps | WideCanonicalIv | Reverse | Broadcast
            | Unpack | Reduce | ReductionStart,
            _,
        )
        | (
            ExtractLastPart | ExtractLastLane | ExtractLastElement | ExtractPenultimate | ExtractFromEnd
            | PartIncrement | TripCountMinusVf,
            _,
        ) => first_of(0..1),
        (Induction | Splice, _) => first_of(0..2),
        (ExtractLane | FindIvResult, _) => first_of(1..count),
        (ReductionResult, _) if recipe.operand(0).is_some_and(|phi| plan[phi].ir_text().is_none()) => first_of(0..1),
        (AnyOfResult, _) => first_of(1..2),

        (BuildVector, _) => first_of(0..count),
        (Blend, _) => recipe.blended().find_map(|(value, _)| plan[value].ty()).cloned(),
        (kind, _) => match kind.row().phi {
            PhiClass::Header => first_of(0..2),
            PhiClass::General | PhiClass::Predicated | PhiClass::Resume if !kind.is_unknown() => first_of(0..count),
            _ => None,
        },
    }
}
