//! Recipes that move values between lanes, or find a lane.

use super::Lowerer;
use crate::ir::{Flags, Opcode, Predicate, Type};
use crate::lower::lane_builder::Val;
use crate::obligation::{Lowering, Skip};
use crate::plan::{RecipeId, ValueId};

impl Lowerer<'_, '_> {
    pub(super) fn build_vector(&mut self, id: RecipeId, lanes: &[ValueId]) -> Lowering<Val> {
        let mut vector = Val::poison(&self.wide_type(&self.result_type(id)?), true);
        for (&value, lane) in lanes.iter().zip(0..self.vf.lanes) {
            let value = self.like_result(id, value)?;
            let value = self.first_lane(&value);
            vector = self.builder.insert(&vector, &value, &Val::int(lane.into(), &Type::I32));
        }
        Ok(vector)
    }

    pub(super) fn insert_lane(
        &mut self,
        id: RecipeId,
        vector: ValueId,
        value: ValueId,
        lane: ValueId,
    ) -> Lowering<Val> {
        let (vector, value) = (self.like_result(id, vector)?, self.like_result(id, value)?);
        let (vector, value, lane) = (self.widened(&vector), self.first_lane(&value), self.count(lane, &Type::I32)?);
        Ok(self.builder.insert(&vector, &value, &lane))
    }

    /// With a length, only the lanes below it are turned round.
    pub(super) fn reversed(&mut self, value: &Val, length: Option<&Val>) -> Val {
        match length {
            _ if !value.is_wide => value.clone(),
            // Most targets with fixed vectors cannot compile `vp.reverse` or `vp.splice`.
            Some(length) if !self.vf.scalable => {
                let mut reversed = Val::poison(&value.ty, true);
                for lane in 0..i128::from(self.vf.lanes) {
                    let from = self.builder.plain(Opcode::Sub, length, &Val::int(lane + 1, &length.ty));
                    let element = self.builder.extract(value, &from);
                    reversed = self.builder.insert(&reversed, &element, &Val::int(lane, &Type::I32));
                }
                reversed
            }
            Some(length) => {
                let all = self.widened(&Val::truth(true));
                self.builder.intrinsic(
                    "experimental.vp.reverse",
                    &[&value.ty],
                    Flags::empty(),
                    &[value, &all, length],
                    &value.ty,
                )
            }
            None if self.vf.scalable => {
                self.builder.intrinsic("vector.reverse", &[&value.ty], Flags::empty(), &[value], &value.ty)
            }
            None => self.builder.shuffle(value, value, (0..self.vf.lanes.into()).rev()),
        }
    }

    pub(super) fn splice(&mut self, id: RecipeId, before: ValueId, now: ValueId) -> Lowering<Val> {
        let [before, now] = [self.like_result(id, before)?, self.like_result(id, now)?].map(|it| self.widened(&it));
        if self.vf.scalable {
            return Ok(self.builder.intrinsic(
                "vector.splice",
                &[&now.ty],
                Flags::empty(),
                &[&before, &now, &Val::int(-1, &Type::I32)],
                &now.ty,
            ));
        }
        let lanes = u64::from(self.vf.lanes);
        Ok(self.builder.shuffle(&before, &now, lanes - 1..2 * lanes - 1))
    }

    /// The last of `before`'s active lanes and then those of `now`, in vectors of fixed length.
    pub(super) fn splice_by_lengths(
        &mut self,
        [before, now, mask]: [&Val; 3],
        [before_length, length]: [&Val; 2],
    ) -> Val {
        let last = self.builder.plain(Opcode::Sub, before_length, &Val::int(1, &Type::I32));
        let (carried, lanes) = (self.builder.extract(before, &last), u64::from(self.vf.lanes));
        let shifted = self.builder.shuffle(now, now, lanes - 1..2 * lanes - 1);
        let spliced = self.builder.insert(&shifted, &carried, &Val::int(0, &Type::I32));
        let (numbers, length) = (self.step_vector(&Type::I32), self.widened(length));
        let is_inside = self.builder.compare(crate::ir::Predicate::Ult, Flags::empty(), &numbers, &length);
        let is_active = self.builder.plain(Opcode::And, mask, &is_inside);
        self.builder.select(&is_active, &spliced, &Val::poison(&now.ty, true))
    }

    fn wide_mask(&mut self, mask: ValueId) -> Lowering<Val> {
        let mask = self.value(mask, Some(&Type::BOOL))?;
        Ok(self.widened(&mask))
    }

    /// Lanes past an early exit may be poison, and count either way.
    pub(super) fn any_of(&mut self, parts: &[ValueId]) -> Lowering<Val> {
        let mut any = Val::truth(false);
        for (index, &part) in parts.iter().enumerate() {
            let mask = self.wide_mask(part)?;
            let mask = self.builder.freeze(&mask);
            let here = self.builder.intrinsic("vector.reduce.or", &[&mask.ty], Flags::empty(), &[&mask], &Type::BOOL);
            any = if index == 0 { here } else { self.builder.plain(Opcode::Or, &any, &here) };
        }
        Ok(any)
    }

    /// The number of the first lane, counted through all parts, that is set or with `is_set` false is not.
    pub(super) fn first_lane_that(&mut self, id: RecipeId, parts: &[ValueId], is_set: bool) -> Lowering<Val> {
        let ty = self.result_type(id)?;
        let (lanes, mut first) = (self.lanes_of(self.vf, 1, &ty), self.lanes_of(self.vf, parts.len() as u32, &ty));
        for (index, &part) in parts.iter().enumerate().rev() {
            let mut mask = self.wide_mask(part)?;
            if !is_set {
                let all = self.widened(&Val::truth(true));
                mask = self.builder.plain(Opcode::Xor, &mask, &all);
            }
            let here = self.builder.intrinsic(
                "experimental.cttz.elts",
                &[&ty, &mask.ty],
                Flags::empty(),
                &[&mask, &Val::truth(false)],
                &ty,
            );
            let (before, is_none) = (self.lanes_of(self.vf, index as u32, &ty), self.equal(&here, &lanes));
            let here = self.builder.plain(Opcode::Add, &here, &before);
            first = self.builder.select(&is_none, &first, &here);
        }
        Ok(first)
    }

    pub(super) fn last_active_lane(&mut self, id: RecipeId, parts: &[ValueId]) -> Lowering<Val> {
        let first_off = self.first_lane_that(id, parts, false)?;
        Ok(self.builder.plain(Opcode::Sub, &first_off, &Val::int(1, &first_off.ty)))
    }

    pub(super) fn active_lane_count(&mut self, id: RecipeId, parts: &[ValueId]) -> Lowering<Val> {
        let ty = self.result_type(id)?;
        let mut count = Val::int(0, &ty);
        for &part in parts {
            let mask = self.wide_mask(part)?;
            let ones = self.builder.convert(&mask, &ty, false);
            let here = self.builder.intrinsic("vector.reduce.add", &[&ones.ty], Flags::empty(), &[&ones], &ty);
            count = self.builder.plain(Opcode::Add, &here, &count);
        }
        Ok(count)
    }

    pub(super) fn extract_lane(&mut self, id: RecipeId, lane: ValueId, parts: &[ValueId]) -> Lowering<Val> {
        let lane = self.count(lane, &Type::I64)?;
        let mut chosen = Val::poison(&self.result_type(id)?, false);
        for (index, &part) in parts.iter().enumerate() {
            let (part, before) = (self.like_result(id, part)?, self.lanes_of(self.vf, index as u32, &Type::I64));
            let within = self.builder.plain(Opcode::Sub, &lane, &before);
            let here = self.builder.extract(&part, &within);
            let is_reached = self.builder.compare(Predicate::Uge, Flags::empty(), &lane, &before);
            chosen = if index == 0 { here } else { self.builder.select(&is_reached, &here, &chosen) };
        }
        Ok(chosen)
    }

    pub(super) fn extract_from_end(
        &mut self,
        id: RecipeId,
        value: ValueId,
        lanes: u32,
        by: Option<ValueId>,
    ) -> Lowering<Val> {
        let back = by.map_or(Ok(Val::int(lanes.into(), &Type::I32)), |by| self.count(by, &Type::I32))?;
        if self.vf.is_scalar() && back.as_int() != Some(1) {
            return Err(Skip::Unfinished("with one lane, the last value but one is in a part that unrolling makes"));
        }
        let (value, all) = (self.like_result(id, value)?, self.lanes_of(self.vf, 1, &Type::I32));
        let lane = self.builder.plain(Opcode::Sub, &all, &back);
        Ok(self.builder.extract(&value, &lane))
    }

    /// Not by LLVM's intrinsic: LLVM 19 lacks it, and the x86 back end of LLVM 22 hangs on it with AVX2.
    pub(super) fn extract_last_active(
        &mut self,
        id: RecipeId,
        parts: &[(ValueId, ValueId)],
        otherwise: ValueId,
    ) -> Lowering<Val> {
        let otherwise = self.like_result(id, otherwise)?;
        let mut last = self.first_lane(&otherwise);
        for &(values, mask) in parts {
            let (values, mask) = (self.like_result(id, values)?, self.wide_mask(mask)?);
            let values = self.widened(&values);
            let (lanes, one) = (self.step_vector(&Type::I32), Val::int(1, &Type::I32));
            let (ones, zeros) = (self.widened(&one), self.widened(&Val::int(0, &Type::I32)));
            let ranks = self.builder.plain(Opcode::Add, &lanes, &ones);
            let ranks = self.builder.select(&mask, &ranks, &zeros);
            let rank =
                self.builder.intrinsic("vector.reduce.umax", &[&ranks.ty], Flags::empty(), &[&ranks], &Type::I32);
            let (lane, is_none) =
                (self.builder.plain(Opcode::Sub, &rank, &one), self.equal(&rank, &Val::int(0, &Type::I32)));
            let here = self.builder.extract(&values, &lane);
            last = self.builder.select(&is_none, &last, &here);
        }
        Ok(last)
    }

    /// VF lanes of a longer vector, from `position` times `unit` on.
    pub(super) fn mask_part(&mut self, id: RecipeId, mask: ValueId, position: ValueId, unit: u32) -> Lowering<Val> {
        let (Some(position), mask) = (self.plan[position].as_int(), self.value(mask, None)?) else {
            return self.no_meaning(id);
        };
        let ty = self.wide_type(mask.ty.lane());
        Ok(self.subvector(&mask, &ty, position.wrapping_mul(unit.into())))
    }

    pub(super) fn subvector(&mut self, whole: &Val, ty: &Type, start: i128) -> Val {
        self.builder.intrinsic(
            "vector.extract",
            &[ty, &whole.ty],
            Flags::empty(),
            &[whole, &Val::int(start, &Type::I64)],
            ty,
        )
    }
}
