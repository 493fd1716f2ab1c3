//! Reductions: their start vectors, and combining their lanes.

use super::Runner;
use crate::ir::{Constant, Flags, Opcode, Type};
use crate::plan::{Detail, Kind, RecipeId, ReductionOp, ValueId};
use crate::run::intrinsics;
use crate::run::value::{Stop, Val, unsupported};

impl Runner<'_, '_> {
    fn combine(op: ReductionOp, ty: &Type, values: impl Iterator<Item = Val>) -> Result<Val, Stop> {
        let mut values = values.map(Ok);
        let first = values.next().unwrap_or(Ok(Val::Poison));
        values.fold(first, |total, value| match op {
            ReductionOp::Arithmetic(opcode) => Self::binary(opcode, ty, total?, value?),
            ReductionOp::Extreme(name) => intrinsics::call(name, &[total?, value?], ty, Flags::empty()),
        })
    }

    /// A dump does not name a reduction's operation, so it is the first one that its phi's value meets.
    fn operation_of(&self, phi: ValueId) -> Option<ReductionOp> {
        const MOST_LINKS: usize = 64;
        let plan = self.plan;
        let mut work = std::collections::VecDeque::from([phi]);
        for _ in 0..MOST_LINKS {
            for user in plan.users(work.pop_front()?) {
                match (&user.detail, plan.reduction_op(user)) {
                    (&Detail::Reduction(op), _) | (_, Some(op)) => return Some(op),
                    _ => work.extend(user.result().filter(|_| user.kind != Kind::ReductionResult)),
                }
            }
        }
        None
    }

    /// LLVM 20 and earlier leave it to code generation to put the start value in one lane only.
    pub(super) fn reduction_start(&mut self, id: RecipeId, start: ValueId) -> Result<Val, Stop> {
        let (plan, phi, value) = (self.plan, &self.plan[id], self.get(start)?);
        let is_spelled_out = plan.scalar_loop.is_some()
            || plan.recipes.values().any(|recipe| recipe.kind == Kind::ReductionStart)
            || phi.operand(1).and_then(|next| plan.definer(next)).is_some_and(|next| next.kind == Kind::Reduce);
        let ty = self.result_type(phi, Some(&value));
        let identity = self
            .operation_of(phi.results[0])
            .and_then(|op| Constant::literal(op.identity(&ty)?, &ty))
            .filter(|_| !is_spelled_out);
        let Some(identity) =
            identity.filter(|_| !plan.users(phi.results[0]).any(|user| user.kind == Kind::AnyOfResult))
        else {
            return Ok(value);
        };
        let identity = self.machine.constant(&identity, &ty)?;
        self.lanes(|_, lane| Ok(if lane == 0 && phi.operands.len() == 2 { value.part(0) } else { identity.clone() }))
    }

    pub(super) fn reduce(&mut self, id: RecipeId, operands: &[Val]) -> Result<Val, Stop> {
        let (recipe, vf) = (&self.plan[id], self.program.vf);
        let ty = self.result_type(recipe, operands.last());
        let lanes = |parts: &[Val]| {
            parts.iter().flat_map(|part| (0..vf).map(|lane| part.part(lane))).collect::<Vec<_>>().into_iter()
        };
        let phi = recipe
            .operand(0)
            .and_then(|first| self.plan.defining_recipe(first))
            .filter(|&it| self.plan[it].kind == Kind::ReductionPhi);
        match (recipe.kind, &recipe.detail, operands) {
            (Kind::ReductionStart, _, [start, identity, Val::Int(1)]) => {
                self.lanes(|_, lane| Ok(if lane == 0 { start } else { identity }.part(0)))
            }
            (Kind::Reduce, &Detail::Reduction(op), [total, values, mask @ ..]) if mask.len() < 2 => {
                let active =
                    (0..vf).filter(|&lane| !matches!(mask.first().map(|mask| mask.part(lane)), Some(Val::Int(0))));
                Self::combine(op, &ty, std::iter::once(total.part(0)).chain(active.map(|lane| values.part(lane))))
            }
            (Kind::ReductionResult, detail, [_, parts @ .., last]) if phi.is_some() => {
                let stated = if let Detail::Reduction(op) = detail { Some(*op) } else { None };
                let is_in_loop =
                    recipe.operand(0).is_some_and(|phi| self.plan.users(phi).any(|user| user.kind == Kind::Reduce));
                match stated.or_else(|| self.operation_of(recipe.operands[0].value)) {
                    // Before LLVM 21 an any-of's flags end in this recipe too, which then picks the result from the IR.
                    _ if self.plan[recipe.operands[0].value].ty().is_some_and(|lanes| *lanes != ty) => {
                        unsupported("a reduction whose lanes differ in type from its result")
                    }
                    Some(_) if is_in_loop && parts.is_empty() => Ok(last.part(0)),
                    Some(op) if !is_in_loop => Self::combine(op, &ty, lanes(&operands[1..])),
                    _ => unsupported("a reduction whose operation is not shown"),
                }
            }
            (Kind::FindIvResult, _, [_, start, Val::Int(none), parts @ ..]) if phi.is_some() => {
                let op = ReductionOp::Extreme(match none {
                    0 => "umax",
                    -1 => "umin",
                    ..0 => "smax",
                    _ => "smin",
                });
                Self::combine(op, &ty, lanes(parts))
                    .map(|found| if matches!(found, Val::Int(it) if it == *none) { start.part(0) } else { found })
            }
            (Kind::AnyOfResult, _, [_, start, parts @ ..]) => {
                match (Self::combine(ReductionOp::Arithmetic(Opcode::Or), &Type::BOOL, lanes(parts))?, phi) {
                    (Val::Int(0), _) => Ok(start.part(0)),
                    (Val::Int(_), Some(phi)) => self.chosen_value(phi),
                    _ => Ok(Val::Poison),
                }
            }
            (kind, ..) => unsupported(format!("a recipe of kind `{}`", kind.name())),
        }
    }

    /// LLVM takes an any-of's other outcome from the scalar loop's `select`.
    fn chosen_value(&mut self, phi: RecipeId) -> Result<Val, Stop> {
        let (function, own) = (self.frame.function, self.plan[phi].origin.map(crate::ir::Value::Inst));
        let mut selects = function.insts.iter().filter(|inst| {
            inst.opcode == Opcode::Select && inst.operands[1..].iter().any(|arm| Some(arm.value) == own)
        });
        let other = selects.next().and_then(|select| select.operands[1..].iter().find(|arm| Some(arm.value) != own));
        other.map_or_else(
            || unsupported("an any-of reduction that the IR does not explain"),
            |other| self.machine.operand(self.frame, other),
        )
    }
}
