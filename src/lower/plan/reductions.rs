//! Reductions: how they start, take lanes in, and end.

use super::Lowerer;
use crate::ir::{Flags, Opcode, Predicate, Type, Value};
use crate::lower::lane_builder::Val;
use crate::obligation::Lowering;
use crate::plan::{Active, Detail, Kind, RecipeId, ReductionOp, Traits, ValueId};

impl Lowerer<'_, '_> {
    fn combine(&mut self, op: ReductionOp, flags: Flags, a: &Val, b: &Val) -> Val {
        match op {
            ReductionOp::Arithmetic(opcode) => self.builder.binary(opcode, flags & Flags::FAST, a, b),
            ReductionOp::Extreme(name) => self.builder.intrinsic(name, &[&a.ty], flags, &[a, b], &a.ty),
        }
    }

    /// All lanes as one scalar. Floats are taken into `start` in order, unless the flags allow another.
    fn across(&mut self, op: ReductionOp, flags: Flags, start: Option<&Val>, lanes: &Val) -> Val {
        let (between, ty) = (op.between_lanes(), lanes.ty.lane());
        let name = match between.name() {
            "minnum" | "minimumnum" => "fmin",
            "maxnum" | "maximumnum" => "fmax",
            "minimum" => "fminimum",
            "maximum" => "fmaximum",
            name => name,
        };
        let name = format!("vector.reduce.{name}");
        let total = match between.identity_constant(ty).filter(|_| ty.is_float()) {
            Some(identity) if op == between => {
                let identity = Val::constant(identity, ty);
                return self.builder.intrinsic(&name, &[&lanes.ty], flags, &[start.unwrap_or(&identity), lanes], ty);
            }
            Some(identity) => {
                self.builder.intrinsic(&name, &[&lanes.ty], flags, &[&Val::constant(identity, ty), lanes], ty)
            }
            None => self.builder.intrinsic(&name, &[&lanes.ty], flags, &[lanes], ty),
        };
        start.map_or(total.clone(), |start| self.combine(op, flags, start, &total))
    }

    fn in_first_lane(&mut self, start: &Val, others: &Val, ty: &Type) -> Val {
        let others = self.builder.splat(others, ty);
        self.builder.insert(&others, start, &Val::int(0, &Type::I32))
    }

    pub(super) fn reduction_start(
        &mut self,
        id: RecipeId,
        start: ValueId,
        identity: ValueId,
        scale: ValueId,
    ) -> Lowering<Val> {
        let [start, identity] =
            [self.like_result(id, start)?, self.like_result(id, identity)?].map(|it| self.first_lane(&it));
        let scale = self.plan[scale].as_int().and_then(|scale| u32::try_from(scale).ok());
        let ty = self.scaled_type(id, &start.ty, scale.unwrap_or(0))?;
        Ok(self.in_first_lane(&start, &identity, &ty))
    }

    /// A minimum, a maximum or an any-of starts with its start value in every lane.
    pub(super) fn spread_start(
        &mut self,
        id: RecipeId,
        own: &Val,
        start: ValueId,
        is_later_part: bool,
    ) -> Lowering<Val> {
        let start = self.value(start, Some(own.lane_type()))?;
        let start = self.first_lane(&start);
        let identity = self.plan.reduction_of(id).and_then(|op| op.identity_constant(&start.ty));
        let others = identity.map_or(start.clone(), |identity| Val::constant(identity, &start.ty));
        let first = if is_later_part { &others } else { &start };
        Ok(if own.is_wide { self.in_first_lane(first, &others, &own.ty) } else { first.clone() })
    }

    pub(super) fn take_in(
        &mut self,
        id: RecipeId,
        op: ReductionOp,
        chain: &Val,
        values: &Val,
        is_partial: bool,
        active: Active,
    ) -> Lowering<Val> {
        let (flags, mut values) = (self.plan[id].flags, self.widened(values));
        let chain = if is_partial { chain.clone() } else { self.first_lane(chain) };
        if let Some(mask) = self.mask(active)? {
            let idle = op
                .identity_constant(values.ty.lane())
                .map_or(chain.clone(), |identity| Val::constant(identity, values.ty.lane()));
            values = self.masked(&mask, &values, &idle);
        }
        if !is_partial {
            return Ok(self.across(op, flags, Some(&chain), &values));
        }
        let Some((lanes, _)) = chain.ty.length().filter(|_| chain.is_wide) else { return self.no_meaning(id) };
        let mut total = chain;
        for start in (0..self.vf.lanes).step_by(lanes as usize) {
            let part = self.subvector(&values, &total.ty, start.into());
            total = self.combine(op, flags, &total, &part);
        }
        Ok(total)
    }

    pub(super) fn bundle(
        &mut self,
        id: RecipeId,
        op: ReductionOp,
        chain: Option<ValueId>,
        factors: &[ValueId],
        is_partial: bool,
        active: Active,
    ) -> Lowering<Val> {
        let plan = self.plan;
        let is_fed = |phi: &&crate::plan::Recipe| phi.kind == Kind::ReductionPhi && phi.operand(1) == plan[id].result();
        // A link that seems unused may be the chain that the dump hides. Without one, that chain is the phi.
        let is_loose_link = |&other: &RecipeId| {
            matches!(plan[other].kind, Kind::Expression | Kind::Reduce | Kind::PartialReduce)
                && plan[other].result().is_some_and(|it| plan[it].uses().is_empty())
        };
        let hidden = || {
            let phi = plan.users(plan[id].result()?).find(is_fed)?;
            phi.result().filter(|_| !plan.walk_recipes(None).iter().any(is_loose_link))
        };
        let (Detail::Bundle(bundle), Some(chain)) = (&plan[id].detail, chain.or_else(hidden)) else {
            return self.no_meaning(id);
        };
        let chain = self.like_result(id, chain)?;
        let (ty, mut product) = (chain.ty.lane(), None::<Val>);
        let (multiply, subtract) =
            if ty.is_float() { (Opcode::FMul, Opcode::FSub) } else { (Opcode::Mul, Opcode::Sub) };
        for (&factor, cast) in factors.iter().zip(&bundle.casts) {
            let factor = self.value(factor, Some(ty))?;
            let factor = self.widened(&factor);
            let factor = match cast {
                Some((opcode, to)) if to != factor.ty.lane() => self.builder.cast(*opcode, Flags::empty(), &factor, to),
                _ => factor,
            };
            product = Some(
                product.map_or(factor.clone(), |first| self.builder.binary(multiply, bundle.flags, &first, &factor)),
            );
        }
        let Some(mut values) = product else { return self.no_meaning(id) };
        if bundle.is_negated {
            let zero = self.widened(&Val::int(0, ty));
            values = self.builder.plain(subtract, &zero, &values);
        }
        self.take_in(id, op, &chain, &values, is_partial, active)
    }

    /// The parts as one, lane by lane, and then the lanes as one.
    fn total(
        &mut self,
        op: ReductionOp,
        flags: Flags,
        parts: &[ValueId],
        ty: Option<&Type>,
        is_in_loop: bool,
    ) -> Lowering<Val> {
        let mut total: Option<Val> = None;
        for &part in parts {
            let part = self.value(part, ty)?;
            let part = if is_in_loop { self.first_lane(&part) } else { self.widened(&part) };
            total = Some(total.map_or(part.clone(), |total| self.combine(op.between_lanes(), flags, &total, &part)));
        }
        let total = total.unwrap_or(Val::truth(false));
        Ok(if is_in_loop { total } else { self.across(op.between_lanes(), flags, None, &total) })
    }

    pub(super) fn reduction_result(
        &mut self,
        id: RecipeId,
        phi: Option<ValueId>,
        op: Option<ReductionOp>,
        parts: &[ValueId],
    ) -> Lowering<Val> {
        let (plan, recipe, ty) = (self.plan, &self.plan[id], self.result_type(id)?);
        let phi = phi.and_then(|phi| plan.defining_recipe(phi)).filter(|&phi| plan[phi].kind == Kind::ReductionPhi);
        let is_in_loop =
            recipe.traits.contains(Traits::IN_LOOP) || phi.is_some_and(|phi| plan.is_in_loop_reduction(phi));
        let chain = phi.map(|phi| plan.reduction_chain(phi)).unwrap_or_default();
        let is_link = |part: &ValueId| plan.defining_recipe(*part).is_some_and(|link| chain.contains(&link));
        if let Some(&last) = parts
            .last()
            .filter(|_| recipe.traits.contains(Traits::ORDERED) || (is_in_loop && parts.iter().all(is_link)))
        {
            let last = self.value(last, Some(&ty))?;
            return Ok(self.first_lane(&last));
        }
        let lanes = parts.iter().find_map(|&part| plan[part].ty()).unwrap_or(&ty);
        match (op.or_else(|| plan.reduction_of(phi?)), phi) {
            // Before LLVM 21 this recipe ends an any-of and a find-last too, with what the IR chooses between.
            (_, Some(phi)) if *lanes == Type::BOOL && ty != Type::BOOL => {
                let start = self.start_in_source(id, phi)?;
                self.chosen_if_any(id, phi, &start, parts)
            }
            (Some(op), _) if *lanes == ty => self.total(op, recipe.flags, parts, Some(&ty), is_in_loop),
            (None, Some(phi)) if plan[phi].traits.contains(Traits::SPREADS_START) => {
                let start = self.start_in_source(id, phi)?;
                self.found(id, &start, plan[phi].operands[0].value, parts)
            }
            _ => self.no_meaning(id),
        }
    }

    fn start_in_source(&mut self, id: RecipeId, phi: RecipeId) -> Lowering<Val> {
        let Some((start, _)) = self.plan[phi].origin.and_then(|origin| self.source.start_and_next(origin)) else {
            return self.no_meaning(id);
        };
        Ok(self.source_value(start.value, &start.ty))
    }

    /// LLVM takes an any-of's other outcome from the scalar loop's `select`.
    fn chosen_if_any(&mut self, id: RecipeId, phi: RecipeId, start: &Val, parts: &[ValueId]) -> Lowering<Val> {
        let (function, own) = (self.source.function(), self.plan[phi].origin.map(Value::Inst));
        let selects = self.source.insts().map(|it| &function[it]).filter(|inst| inst.opcode == Opcode::Select);
        let mut arms = selects
            .filter(|select| select.operands[1..].iter().any(|arm| Some(arm.value) == own))
            .flat_map(|it| &it.operands[1..]);
        let Some(chosen) = arms.find(|arm| !self.source.defines(arm.value)) else { return self.no_meaning(id) };
        let chosen = self.source_value(chosen.value, &chosen.ty);
        self.either(&chosen, start, parts)
    }

    fn either(&mut self, chosen: &Val, start: &Val, parts: &[ValueId]) -> Lowering<Val> {
        let any = self.total(ReductionOp::Arithmetic(Opcode::Or), Flags::empty(), parts, Some(&Type::BOOL), false)?;
        let any = self.builder.freeze(&any);
        Ok(self.builder.select(&any, chosen, start))
    }

    pub(super) fn any_of_result(
        &mut self,
        id: RecipeId,
        first: ValueId,
        second: ValueId,
        parts: &[ValueId],
    ) -> Lowering<Val> {
        let second = self.like_result(id, second)?;
        match self.plan.defining_recipe(first).filter(|&phi| self.plan[phi].kind == Kind::ReductionPhi) {
            Some(phi) => self.chosen_if_any(id, phi, &second, parts),
            None => {
                let start = self.like_result(id, first)?;
                self.either(&second, &start, parts)
            }
        }
    }

    pub(super) fn find_result(
        &mut self,
        id: RecipeId,
        start: ValueId,
        sentinel: ValueId,
        parts: &[ValueId],
    ) -> Lowering<Val> {
        let start = self.like_result(id, start)?;
        let start = self.first_lane(&start);
        self.found(id, &start, sentinel, parts)
    }

    /// The sentinel is the end of the range that every real index beats, so it tells the operation.
    fn found(&mut self, id: RecipeId, start: &Val, sentinel: ValueId, parts: &[ValueId]) -> Lowering<Val> {
        let op = ReductionOp::Extreme(match self.plan[sentinel].as_int() {
            Some(0) => "umax",
            Some(-1) => "umin",
            Some(..0) => "smax",
            Some(_) => "smin",
            None => return self.no_meaning(id),
        });
        let (best, none) =
            (self.total(op, Flags::empty(), parts, Some(&start.ty), false)?, self.value(sentinel, Some(&start.ty))?);
        let is_found = self.builder.compare(Predicate::Ne, Flags::empty(), &best, &none);
        Ok(self.builder.select(&is_found, &best, start))
    }
}
