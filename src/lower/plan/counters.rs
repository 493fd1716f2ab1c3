//! Inductions' arithmetic, lane masks and vector lengths.

use super::Lowerer;
use crate::ir::{Flags, Opcode, Operand, Predicate, Type, Value};
use crate::lower::lane_builder::Val;
use crate::obligation::Lowering;
use crate::plan::{Distance, RecipeId, Remainder, Symbol, Traits, ValueId, View};

/// How an induction takes a step.
#[derive(Clone, Copy)]
pub(super) struct Advance {
    subtracts: bool,
    flags: Flags,
}

impl Lowerer<'_, '_> {
    /// A dump leaves the direction and the flags of a float induction to the IR.
    pub(super) fn advance_of(&self, id: RecipeId, start: Option<ValueId>, step: ValueId, ty: &Type) -> Advance {
        let (function, recipe) = (self.source.function(), &self.plan[id]);
        let mut advance = Advance { subtracts: false, flags: recipe.flags };
        let is = |value: ValueId, operand: &Operand| self.references.is_same(self.source, value, operand);
        let mut fitting = Vec::new();
        for phi in function.phis(self.source.header_block()).filter(|&phi| ty.is_float() && function[phi].ty == *ty) {
            let Some((first, next)) =
                self.source.start_and_next(phi).and_then(|(first, next)| Some((first, function.inst(next)?)))
            else {
                continue;
            };
            if next.operands.iter().any(|it| it.value == Value::Inst(phi))
                && next.operands.iter().any(|it| is(step, it))
            {
                fitting.push((start.is_some_and(|start| is(start, first)), next));
            }
        }
        if let Some((_, next)) = fitting.into_iter().max_by_key(|&(starts_alike, _)| starts_alike) {
            advance.subtracts = next.opcode == Opcode::FSub && recipe.traits.contains(Traits::DIRECTION_UNSTATED);
            advance.flags |= next.flags;
        }
        advance
    }

    /// The step of an induction of type `ty`. It is frozen, so that no steps at all leave the start as it is.
    pub(super) fn step(&mut self, step: ValueId, ty: &Type) -> Lowering<Val> {
        let ty = if ty.is_ptr() { self.source.index_type() } else { ty.clone() };
        let step = self.value(step, Some(&ty))?;
        let step = self.first_lane(&step);
        let step = self.builder.convert(&step, &ty, true);
        Ok(if step.as_constant().is_some() { step } else { self.builder.freeze(&step) })
    }

    fn together(&mut self, a: &Val, b: &Val) -> (Val, Val) {
        if a.is_wide || b.is_wide { (self.widened(a), self.widened(b)) } else { (a.clone(), b.clone()) }
    }

    pub(super) fn moved(&mut self, from: &Val, distance: &Val, advance: Advance) -> Val {
        let opcode = match from.ty.lane() {
            Type::Ptr(_) => return self.builder.offset(Flags::empty(), from, distance, 1),
            Type::Float(_) if advance.subtracts => Opcode::FSub,
            Type::Float(_) => Opcode::FAdd,
            _ => Opcode::Add,
        };
        let (from, distance) = self.together(from, distance);
        self.builder.binary(opcode, advance.flags, &from, &distance)
    }

    /// `from + count * step`.
    pub(super) fn advanced(&mut self, from: &Val, count: &Val, step: &Val, advance: Advance) -> Val {
        let distance = if step.as_int() == Some(1) {
            count.clone()
        } else {
            let (count, step) = self.together(count, step);
            self.builder.binary(
                if step.ty.lane().is_float() { Opcode::FMul } else { Opcode::Mul },
                advance.flags & Flags::FAST,
                &count,
                &step,
            )
        };
        self.moved(from, &distance, advance)
    }

    /// 0, 1, 2 and so on.
    pub(super) fn step_vector(&mut self, lane: &Type) -> Val {
        // Narrower lanes are not allowed in a scalable one.
        if !matches!(lane, Type::Int(8..)) {
            let lanes = self.step_vector(&Type::I32);
            return self.builder.convert(&lanes, lane, false);
        }
        let ty = self.wide_type(lane);
        if self.vf.scalable {
            return self.builder.intrinsic("stepvector", &[&ty], Flags::empty(), &[], &ty);
        }
        Val::ints(0..self.vf.lanes.into(), lane)
    }

    /// `first`, and one more in each further lane.
    pub(super) fn lanes_from(&mut self, first: &Val) -> Val {
        let lanes = self.step_vector(&first.ty);
        if first.as_int() == Some(0) {
            return lanes;
        }
        self.moved(first, &lanes, Advance { subtracts: false, flags: Flags::empty() })
    }

    /// In elements, as an integer of type `ty`.
    pub(super) fn distance(&mut self, distance: Distance, ty: &Type) -> Lowering<Val> {
        Ok(match distance {
            Distance::None => Val::int(0, ty),
            Distance::Elements(elements) => {
                let elements = self.value(elements, Some(ty))?;
                let elements = self.first_lane(&elements);
                if elements.ty.is_float() {
                    self.builder.cast(Opcode::FpToSi, Flags::empty(), &elements, ty)
                } else {
                    self.builder.convert(&elements, ty, true)
                }
            }
            Distance::Parts(part) => {
                let (part, lanes) = (self.count(part, ty)?, self.lanes_of(self.vf, 1, ty));
                self.builder.plain(Opcode::Mul, &lanes, &part)
            }
        })
    }

    pub(super) fn scalar_steps(
        &mut self,
        id: RecipeId,
        first: ValueId,
        step: Option<ValueId>,
        distance: Distance,
    ) -> Lowering<Val> {
        let ty = self.result_type(id)?;
        let first = self.value(first, Some(&ty))?;
        let first = self.first_lane(&first);
        let first = if ty.is_int() { self.builder.convert(&first, &ty, true) } else { first };
        if let Distance::Elements(elements) = distance
            && ty.is_float()
            && self.plan[elements].as_int().is_none()
        {
            // A float induction may have its offset as a float.
            let offset = self.value(elements, Some(&ty))?;
            self.values.insert(elements, offset);
        }
        let skipped = self.distance(distance, if ty.is_int() { &ty } else { &Type::I32 })?;
        let counts = match self.lane.clone() {
            Some(lane) => {
                let lane = self.builder.convert(&lane, &skipped.ty, false);
                self.builder.plain(Opcode::Add, &skipped, &lane)
            }
            None => self.lanes_from(&skipped),
        };
        let counts = self.builder.convert(&counts, &ty, false);
        let (advance, step) = match step {
            Some(step) => (self.advance_of(id, None, step, &ty), self.step(step, &ty)?),
            None => (Advance { subtracts: false, flags: Flags::empty() }, Val::int(1, &ty)),
        };
        Ok(self.advanced(&first, &counts, &step, advance))
    }

    pub(super) fn part_increment(&mut self, id: RecipeId, index: ValueId, distance: Distance) -> Lowering<Val> {
        let ty = self.result_type(id)?;
        let (index, distance, flags) = (self.count(index, &ty)?, self.distance(distance, &ty)?, self.plan[id].flags);
        Ok(self.builder.binary(Opcode::Add, flags, &index, &distance))
    }

    pub(super) fn derived(&mut self, id: RecipeId, start: ValueId, count: ValueId, step: ValueId) -> Lowering<Val> {
        let ty = self.result_type(id)?;
        let advance = self.advance_of(id, Some(start), step, &ty);
        let (start, step, count) = (self.value(start, Some(&ty))?, self.step(step, &ty)?, self.value(count, None)?);
        let [start, count] = [start, count].map(|value| self.first_lane(&value));
        let count = self.builder.convert(&count, &step.ty, true);
        Ok(self.advanced(&start, &count, &step, advance))
    }

    pub(super) fn exiting_value(&mut self, id: RecipeId, induction: ValueId) -> Lowering<Val> {
        let phi = self.plan.defining_recipe(induction);
        let Some((phi, View::Induction { start, step, .. })) = phi.map(|phi| (phi, self.plan[phi].view())) else {
            return self.no_meaning(id);
        };
        let ty = self.result_type(id)?;
        let advance = self.advance_of(phi, Some(start), step, &ty);
        let (start, step) = (self.value(start, Some(&ty))?, self.step(step, &ty)?);
        let start = if ty.is_int() { self.builder.convert(&start, &ty, true) } else { start };
        let done =
            if self.skeleton.remainder == Remainder::Folded { Symbol::TripCount } else { Symbol::VectorTripCount };
        let done = self.symbol(done, &step.ty)?;
        Ok(self.advanced(&start, &done, &step, advance))
    }

    pub(super) fn wide_step(&mut self, id: RecipeId, count: ValueId, step: ValueId) -> Lowering<Val> {
        let ty = self.result_type(id)?;
        let (step, flags) = (self.step(step, &ty)?, self.plan[id].flags & Flags::FAST);
        let count = self.count(count, &step.ty)?;
        Ok(self.builder.binary(if ty.is_float() { Opcode::FMul } else { Opcode::Mul }, flags, &count, &step))
    }

    pub(super) fn active_lane_mask(
        &mut self,
        id: RecipeId,
        first: ValueId,
        end: ValueId,
        parts: Option<ValueId>,
    ) -> Lowering<Val> {
        let parts = parts.map_or(Some(1), |parts| self.plan[parts].as_int()).filter(|parts| (1..=64).contains(parts));
        let Some(parts) = parts else { return self.no_meaning(id) };
        let counter = self.operand_type(id, 0).unwrap_or_else(|| self.source.widest_induction());
        let (first, end) = (self.count(first, &counter)?, self.count(end, &counter)?);
        let ty = Type::vector(u64::from(self.vf.lanes) * parts as u64, self.vf.scalable, Type::BOOL);
        Ok(self.builder.intrinsic("get.active.lane.mask", &[&ty, &counter], Flags::empty(), &[&first, &end], &ty))
    }

    /// The lanes below an explicit vector length.
    pub(super) fn below(&mut self, length: ValueId) -> Lowering<Val> {
        let (lanes, length) = (self.step_vector(&Type::I32), self.count(length, &Type::I32)?);
        let length = self.widened(&length);
        Ok(self.builder.compare(Predicate::Ult, Flags::empty(), &lanes, &length))
    }

    pub(super) fn vector_length(&mut self, id: RecipeId, left: ValueId, done: Option<ValueId>) -> Lowering<Val> {
        let counter = self.operand_type(id, 0).unwrap_or_else(|| self.source.widest_induction());
        let mut left = self.count(left, &counter)?;
        if let Some(done) = done {
            let done = self.count(done, &counter)?;
            left = self.builder.plain(Opcode::Sub, &left, &done);
        }
        let (lanes, scalable) = (Val::int(self.vf.lanes.into(), &Type::I32), Val::truth(self.vf.scalable));
        Ok(self.builder.intrinsic(
            "experimental.get.vector.length",
            &[&counter],
            Flags::empty(),
            &[&left, &lanes, &scalable],
            &Type::I32,
        ))
    }

    pub(super) fn trip_count_minus_step(&mut self, id: RecipeId, count: ValueId) -> Lowering<Val> {
        let ty = self.result_type(id)?;
        let (count, step) = (self.count(count, &ty)?, self.symbol(Symbol::VfTimesUf, &ty)?);
        Ok(self.builder.intrinsic("usub.sat", &[&ty], Flags::empty(), &[&count, &step], &ty))
    }
}
