//! Reductions whose result is the value of one iteration.
//!
//! Each lane keeps its own choice, as the scalar loop would, and notes when it made it. After the loop those times say
//! whose choice the scalar loop would have been left with.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Carrier;
use crate::ir::{Flags, Opcode, Predicate, Type};
use crate::plan::{At, Detail, Kind, NewRecipe, RecipeId, ReductionOp, Symbol, ValueId};
use crate::transform::PassError;
use crate::transform::vectorize::min_max_index::MinMaxIndex;

/// The time of a lane that has made no choice, and so still has the start value.
const NEVER: i128 = -1;

impl Carrier<'_> {
    fn iteration(&mut self) -> Result<ValueId, PassError> {
        if let Some(known) = self.iteration {
            return Ok(known);
        }
        let [zero, one] = [0, 1].map(|number| self.plan.integer(number, Some(Type::I64)));
        let counter = NewRecipe::new(Kind::Induction, [zero, one, self.plan.declare(Symbol::Vf)]);
        let counter = self.plan.define(At::AfterPhis(self.nest.header), counter.named("iteration").typed(Type::I64))?;
        Ok(*self.iteration.insert(counter))
    }

    /// Its back-edge value is yet to be pushed.
    fn time_phi(&mut self) -> Result<(RecipeId, ValueId), PassError> {
        let never = self.plan.integer(NEVER, Some(Type::I64));
        let phi = NewRecipe::new(Kind::ReductionPhi, [never]).named("chosen.at").typed(Type::I64);
        let phi = self.plan.insert(At::AfterPhis(self.nest.header), phi)?;
        Ok((phi, self.plan[phi].results[0]))
    }

    fn extreme(&mut self, op: ReductionOp, phi: ValueId, lanes: ValueId) -> Result<ValueId, PassError> {
        let result = NewRecipe::new(Kind::ReductionResult, [phi, lanes]).detail(Detail::Reduction(op));
        self.after_loop(result, self.plan[phi].ty().cloned())
    }

    fn lanes_equal_to(&mut self, lanes: ValueId, value: ValueId) -> Result<ValueId, PassError> {
        let comparison = match self.plan[value].ty().is_some_and(Type::is_float) {
            // If the start is a NaN, nothing beats it and every lane has it.
            true => NewRecipe::widen(Opcode::FCmp, [lanes, value]).predicate(Predicate::Ueq),
            false => NewRecipe::widen(Opcode::ICmp, [lanes, value]).predicate(Predicate::Eq),
        };
        self.after_loop(comparison, Some(Type::BOOL))
    }

    /// In the scalar loop a later choice replaces one that poison has made. In another lane it would not.
    pub(super) fn freeze_condition(&mut self, select: RecipeId) -> Result<(), PassError> {
        let frozen = NewRecipe::new(Opcode::Freeze, [self.plan[select].operands[0].value]).typed(Type::BOOL);
        let frozen = self.plan.define(At::Before(select), frozen)?;
        self.plan.set_operand(select, 0, frozen)?;
        Ok(())
    }

    /// The mask of the lane that chose last. `links` are the selects and blends from the phi's `value` to `next`.
    pub(super) fn last_choice(
        &mut self,
        value: ValueId,
        next: ValueId,
        links: &[RecipeId],
    ) -> Result<ValueId, PassError> {
        let (now, (phi, time)) = (self.iteration()?, self.time_phi()?);
        let (mut times, links) = (FxHashMap::from_iter([(value, time)]), FxHashSet::from_iter(links));
        for link in self.plan.walk_recipes(Some(self.nest.region)).into_iter().filter(|id| links.contains(id)) {
            let (kind, Some(result)) = (self.plan[link].kind, self.plan[link].result()) else { continue };
            let is_arm = |index: usize| if kind == Kind::Blend { index == 0 || index % 2 == 1 } else { index > 0 };
            let timed = |(index, operand)| if is_arm(index) { *times.get(&operand).unwrap_or(&now) } else { operand };
            let twin = NewRecipe::new(kind, self.plan[link].operands().enumerate().map(timed)).typed(Type::I64);
            times.insert(result, self.plan.define(At::After(link), twin)?);
        }
        self.plan.push_operand(phi, times[&next])?;
        let latest = self.extreme(ReductionOp::Extreme("smax"), time, times[&next])?;
        self.lanes_equal_to(times[&next], latest)
    }

    /// The mask of the lane that has the best value: of several, the one that had it first, or last.
    pub(super) fn winner(&mut self, selection: MinMaxIndex) -> Result<ValueId, PassError> {
        if let Some(&known) = self.winners.get(&selection.comparison) {
            return Ok(known);
        }
        let (now, (phi, time)) = (self.iteration()?, self.time_phi()?);
        let [then, otherwise] = if selection.wins_on { [now, time] } else { [time, now] };
        let times = self.plan.define(
            At::BeforeBranch(self.plan.exiting_block(self.nest.region)),
            NewRecipe::new(Opcode::Select, [selection.comparison, then, otherwise]).typed(Type::I64),
        )?;
        self.plan.push_operand(phi, times)?;
        // A lane's own best may have another sign than the overall best.
        if let Some(comparison) = self.plan.defining_recipe(selection.comparison) {
            self.plan.recipes[comparison].flags -= Flags::SAMESIGN;
        }
        let (best, bests) = (self.plan[selection.best].results[0], self.plan[selection.best].operands[1].value);
        let overall = self.extreme(selection.op, best, bests)?;
        let is_tied = self.lanes_equal_to(bests, overall)?;
        let (op, out_of_it) = if selection.is_strict { ("smin", i64::MAX.into()) } else { ("smax", NEVER) };
        let out_of_it = self.plan.integer(out_of_it, Some(Type::I64));
        let tied_times =
            self.after_loop(NewRecipe::widen(Opcode::Select, [is_tied, times, out_of_it]), Some(Type::I64))?;
        let decisive = self.extreme(ReductionOp::Extreme(op), time, tied_times)?;
        let mask = self.lanes_equal_to(times, decisive)?;
        self.winners.insert(selection.comparison, mask);
        Ok(mask)
    }

    /// Makes `phi` a reduction whose result is its value in the lane of `mask`.
    pub(super) fn take_lane(&mut self, phi: RecipeId, mask: ValueId) -> Result<ValueId, PassError> {
        let (start, next) = (self.plan[phi].operands[0].value, self.plan[phi].operands[1].value);
        self.retype(phi, Kind::ReductionPhi, &[start, next])?;
        self.after_loop(NewRecipe::new(Kind::ExtractLastActive, [next, mask, start]), self.ty(phi))
    }
}
