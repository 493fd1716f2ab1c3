//! How an address in a widened loop moves from lane to lane, and the recipes that a consecutive access needs.

use rustc_hash::FxHashMap;

use super::PassError;
use super::sum::{Factor, Sum};
use crate::ir::{Flags, Opcode, Step, Type};
use crate::plan::{At, Detail, Form, Kind, NewRecipe, NodeId, Plan, Recipe, RecipeId, Shape, Symbol, ValueId, View};

/// How many recipes deep an address is followed.
const MOST_DEPTH: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pattern {
    Invariant,
    Consecutive,
    Reversed,
    Scattered,
}

impl Pattern {
    pub fn of_step(step: i64, bytes: u32) -> Pattern {
        if step == i64::from(bytes) {
            Pattern::Consecutive
        } else if step == -i64::from(bytes) {
            Pattern::Reversed
        } else {
            Pattern::Scattered
        }
    }
}

/// A vector of a type with padding is not laid out as an array of it is.
pub(super) fn is_dense(plan: &Plan, access: &Recipe) -> bool {
    let data = access.result().or(access.stored_value()).and_then(|value| plan[value].ty());
    matches!(access.detail, Detail::Bytes(bytes) if bytes.is_power_of_two())
        && data.is_some_and(|ty| !matches!(ty, Type::Int(bits) if bits % 8 != 0))
}

/// Values as sums of other values' first lanes and of the lane's number, for which the loop's counter stands.
pub(super) struct Lanes {
    region: NodeId,
    known: FxHashMap<ValueId, Option<Sum>>,
}

impl Lanes {
    pub fn new(region: NodeId) -> Lanes {
        Lanes { region, known: FxHashMap::default() }
    }

    /// The address in the first lane, and the bytes from each lane to the next.
    pub fn start_and_step(&mut self, plan: &Plan, address: ValueId) -> Option<(Sum, i64)> {
        let (start, step) = self.sum(plan, address, 0)?.split(self.region);
        Some((start, step.as_constant()?))
    }

    fn sum(&mut self, plan: &Plan, value: ValueId, depth: usize) -> Option<Sum> {
        if let Some(number) = plan[value].as_int() {
            return Some(Sum::from(number as i64));
        }
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        let is_wide_enough = matches!(plan[value].ty(), Some(Type::Int(64) | Type::Ptr(_)));
        let sum = if is_wide_enough && depth < MOST_DEPTH { self.compute(plan, value, depth + 1) } else { None };
        self.known.insert(value, sum.clone());
        sum
    }

    fn compute(&mut self, plan: &Plan, value: ValueId, depth: usize) -> Option<Sum> {
        let own = Sum::from(Factor::Value { value, unsigned: false });
        let Some(recipe) = plan.definer(value).filter(|it| plan.lies_in(it.block, self.region)) else {
            let is_uniform = plan.definer(value).is_none_or(|it| is_uniform(plan, it, MOST_DEPTH / 6));
            return is_uniform.then_some(own);
        };
        let lane = Sum::from(Factor::Counter(self.region));
        let mut sum = |value: ValueId| self.sum(plan, value, depth);
        let sum = match recipe.view() {
            _ if recipe.signature().shape == Shape::Uniform => own,
            View::Induction { step, .. } | View::ScalarSteps { step, .. } => own.plus(&sum(step)?.times(&lane), 1),
            View::PtrAdd { base, bytes } => sum(base)?.plus(&sum(bytes)?, 1),
            View::Operation { opcode, operands, .. } => match (opcode, &operands[..], &recipe.detail) {
                (Opcode::Add, &[a, b], _) => sum(a)?.plus(&sum(b)?, 1),
                (Opcode::Or, &[a, b], _) if recipe.flags.contains(Flags::DISJOINT) => sum(a)?.plus(&sum(b)?, 1),
                (Opcode::Sub, &[a, b], _) => sum(a)?.plus(&sum(b)?, -1),
                (Opcode::Xor, &[a, b], _) if plan[b].as_int() == Some(-1) => Sum::from(-1).plus(&sum(a)?, -1),
                (Opcode::Mul, &[a, b], _) => sum(a)?.times(&sum(b)?),
                (Opcode::Shl, &[a, b], _) => {
                    Sum::default().plus(&sum(a)?, 1i64.checked_shl(u32::try_from(plan[b].as_int()?).ok()?)?)
                }
                (Opcode::GetElementPtr, &[base, ref indices @ ..], Detail::Steps(steps)) => {
                    steps.iter().zip(indices).try_fold(sum(base)?, |total, (step, &index)| match *step {
                        Step::Field(offset) => Some(total.plus(&offset.into(), 1)),
                        Step::Scale(scale) => Some(total.plus(&sum(index)?, scale)),
                    })?
                }
                _ => return None,
            },
            _ => return None,
        };
        sum.is_affine().then_some(sum)
    }

    /// Computes the first lane of an address that has a sum. That lane may be off, so no flag may make it poison.
    pub fn first_lane(&self, plan: &mut Plan, address: ValueId, at: At) -> Result<ValueId, PassError> {
        self.copy(plan, address, at, &mut FxHashMap::default())
    }

    fn copy(
        &self,
        plan: &mut Plan,
        value: ValueId,
        at: At,
        copies: &mut FxHashMap<ValueId, ValueId>,
    ) -> Result<ValueId, PassError> {
        let is_arithmetic = |&id: &RecipeId| {
            matches!(plan[id].kind, Kind::Op(_) | Kind::PtrAdd | Kind::WidePtrAdd)
                && plan[id].signature().shape != Shape::Uniform
                && plan.lies_in(plan[id].block, self.region)
                && self.known.get(&value).is_some_and(Option::is_some)
        };
        let Some(id) = plan.defining_recipe(value).filter(is_arithmetic) else { return Ok(value) };
        if let Some(&copy) = copies.get(&value) {
            return Ok(copy);
        }
        let old = plan.describe(id);
        let operands: Vec<_> =
            old.operands.iter().map(|&it| self.copy(plan, it, at, copies)).collect::<Result<_, _>>()?;
        let new = match old.kind {
            Kind::Op(Opcode::Or) => NewRecipe::new(Opcode::Add, operands).form(Form::Clone),
            Kind::Op(_) => {
                NewRecipe { operands: operands.into(), flags: Flags::empty(), text: Default::default(), ..old }
                    .form(Form::Clone)
            }
            _ => NewRecipe::new(Kind::PtrAdd, operands),
        };
        let copy = plan.define(at, new.typed(plan[value].ty().cloned()))?;
        copies.insert(value, copy);
        Ok(copy)
    }
}

/// Before the loop, vectors are made too: of steps, for one.
fn is_uniform(plan: &Plan, recipe: &Recipe, depth: usize) -> bool {
    match recipe.signature().shape {
        Shape::Uniform => true,
        Shape::Lanewise if depth > 0 => {
            recipe.operands().filter_map(|it| plan.definer(it)).all(|it| is_uniform(plan, it, depth - 1))
        }
        _ => false,
    }
}

/// A consecutive access takes one address. A reversed one takes the lowest, and has its lanes turned round.
pub(super) fn address_by_vector(plan: &mut Plan, access: RecipeId, reversed: bool) -> Result<(), PassError> {
    let first = plan[access].operands[0].value;
    let pointer = match reversed {
        true => NewRecipe::new(Kind::VectorEndPointer, [first, plan.declare(Symbol::Vf)]),
        false => NewRecipe::new(Kind::VectorPointer, [first]),
    };
    let pointer =
        plan.define(At::Before(access), pointer.detail(plan[access].detail.clone()).typed(plan[first].ty().cloned()))?;
    plan.set_operand(access, 0, pointer)?;
    let reverse = |plan: &Plan, value: ValueId| NewRecipe::new(Kind::Reverse, [value]).typed(plan[value].ty().cloned());
    match (plan[access].result(), plan[access].stored_value()) {
        (Some(loaded), _) if reversed => {
            let turned = plan.insert(At::After(access), reverse(plan, loaded))?;
            plan.replace_uses_where(loaded, plan[turned].results[0], |used| used.recipe != turned)?;
        }
        (_, Some(stored)) if reversed => {
            let turned = plan.define(At::Before(access), reverse(plan, stored))?;
            plan.set_operand(access, 1, turned)?;
        }
        _ => {}
    }
    if let Some(mask) = plan[access].mask().filter(|_| reversed) {
        let turned = plan.define(At::Before(access), reverse(plan, mask))?;
        plan.set_operand(access, plan[access].operands.len() - 1, turned)?;
    }
    Ok(())
}
