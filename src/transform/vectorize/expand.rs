//! Computes sums and invariant values before the loop.

use rustc_hash::FxHashMap;

use crate::ir::{Opcode, Type};
use crate::plan::{At, Form, NewRecipe, NodeId, Plan, ValueId};
use crate::transform::sum::{Factor, Sum};
use crate::transform::{PassError, decline};

pub(super) struct Expander {
    block: NodeId,
    hoisted: FxHashMap<ValueId, ValueId>,
}

impl Expander {
    pub fn new(block: NodeId) -> Self {
        Expander { block, hoisted: FxHashMap::default() }
    }

    pub fn emit(&self, plan: &mut Plan, recipe: NewRecipe, ty: &Type) -> Result<ValueId, PassError> {
        Ok(plan.define(At::BeforeBranch(self.block), recipe.form(Form::EmitScalar).typed(ty.clone()))?)
    }

    /// A copy before the loop of an invariant that the loop computes.
    pub fn invariant(&mut self, plan: &mut Plan, value: ValueId) -> Result<ValueId, PassError> {
        let mut work = vec![value];
        while let Some(&next) = work.last() {
            let is_pending = |value: &ValueId| {
                !self.hoisted.contains_key(value)
                    && plan.defining_node(*value).is_some_and(|node| plan[node].parent.is_some())
            };
            let Some(recipe) = plan.defining_recipe(next).filter(|_| is_pending(&next)) else {
                work.pop();
                continue;
            };
            if let Some(operand) = plan[recipe].operands().find(is_pending) {
                work.push(operand);
                continue;
            }
            let mut copy = plan.describe(recipe);
            copy.results[0].0.clear();
            copy.operands.iter_mut().for_each(|operand| *operand = *self.hoisted.get(operand).unwrap_or(operand));
            self.hoisted.insert(next, plan.define(At::BeforeBranch(self.block), copy)?);
        }
        Ok(*self.hoisted.get(&value).unwrap_or(&value))
    }

    pub fn cast(&self, plan: &mut Plan, value: ValueId, unsigned: bool, to: &Type) -> Result<ValueId, PassError> {
        let opcode = match (plan[value].ty(), to) {
            (Some(from), _) if from == to => return Ok(value),
            (Some(Type::Int(from)), Type::Int(to)) if from > to => Opcode::Trunc,
            (Some(Type::Ptr(_)), _) => Opcode::PtrToInt,
            _ if unsigned => Opcode::ZExt,
            _ => Opcode::SExt,
        };
        self.emit(plan, NewRecipe::new(opcode, [value]), to)
    }

    /// `sum`, which has no counters, as an integer of type `ty`.
    pub fn sum(&mut self, plan: &mut Plan, sum: &Sum, ty: &Type) -> Result<ValueId, PassError> {
        let mut total = None;
        let (positive, negative): (Vec<_>, Vec<_>) = sum.terms.iter().partition(|term| term.1 > 0);
        for (factors, coefficient) in positive.into_iter().chain(negative) {
            let subtracts = *coefficient < 0 && total.is_some();
            let scale = if subtracts { -i128::from(*coefficient) } else { (*coefficient).into() };
            let mut product = (scale != 1).then(|| plan.integer(scale, Some(ty.clone())));
            for factor in factors {
                let &Factor::Value { value, unsigned } = factor else {
                    return decline("an iteration counter has no value before the loop");
                };
                let value = self.invariant(plan, value)?;
                let value = self.cast(plan, value, unsigned, ty)?;
                product =
                    Some(product.map_or(Ok(value), |before| {
                        self.emit(plan, NewRecipe::new(Opcode::Mul, [value, before]), ty)
                    })?);
            }
            total = match (total, product) {
                (Some(a), Some(b)) => Some(self.emit(
                    plan,
                    NewRecipe::new(if subtracts { Opcode::Sub } else { Opcode::Add }, [a, b]),
                    ty,
                )?),
                _ => product,
            };
        }
        let constant = plan.integer(sum.constant.into(), Some(ty.clone()));
        match total {
            Some(total) if sum.constant != 0 => self.emit(plan, NewRecipe::new(Opcode::Add, [total, constant]), ty),
            total => Ok(total.unwrap_or(constant)),
        }
    }
}
