//! Phis, and what each takes on an edge.

use super::Lowerer;
use super::control::Edge;
use crate::ir::{Flags, InstId, Opcode, Predicate, Type};
use crate::lower::lane_builder::Val;
use crate::obligation::{Lowering, Skip};
use crate::plan::{Form, Kind, NodeId, RecipeId, RegionRole, Symbol, Traits, ValueId, View};

#[derive(Clone, Copy, Debug)]
pub(super) enum Phi {
    Recipe(RecipeId),
    /// The canonical induction that a loop region defines.
    Counter(ValueId),
}

impl Lowerer<'_, '_> {
    pub(super) fn block_phis(&mut self, block: NodeId) -> Lowering<()> {
        let plan = self.plan;
        self.resumed_phis(block);
        let of_regions: Vec<_> = plan.entered_through(block).flat_map(|region| &plan[region].values).collect();
        let counter = of_regions.iter().find(|it| it.role == RegionRole::CanonicalIv).map(|it| it.value);
        let recipes = plan.phis(block).filter(|&phi| plan[phi].kind != Kind::IrPhi).map(Phi::Recipe);
        let mut phis = Vec::new();
        for phi in counter.map(Phi::Counter).into_iter().chain(recipes) {
            let (value, ty, is_wide) = match phi {
                Phi::Counter(value) => {
                    (value, plan[value].ty().cloned().map_or_else(|| self.trip_count().map(|it| it.ty), Ok)?, false)
                }
                Phi::Recipe(id) => {
                    self.enter(id);
                    let (ty, is_wide) = self.phi_type(id)?;
                    (plan[id].result().map_or_else(|| self.no_meaning(id), Ok)?, ty, is_wide)
                }
            };
            let (result, id) = self.builder.phi(&ty, is_wide);
            self.values.insert(value, result);
            phis.push((phi, id));
        }
        let own = self.builder.ir.current_block();
        for edge in self.edges.get(&block).cloned().unwrap_or_default() {
            self.builder.ir.switch_to(edge.label);
            phis.iter().try_for_each(|&(phi, id)| self.feed(phi, id, edge))?;
        }
        self.builder.ir.switch_to(own);
        self.phis.insert(block, phis);
        if let (Some(mask), Some(counter)) = (of_regions.iter().find(|it| it.role == RegionRole::HeaderMask), counter) {
            let index = self.value(counter, None)?;
            let (lanes, last) = (self.lanes_from(&index), self.symbol(Symbol::BackedgeTakenCount, &index.ty)?);
            let last = self.widened(&last);
            let is_active = self.builder.compare(Predicate::Ule, Flags::empty(), &lanes, &last);
            self.values.insert(mask.value, is_active);
        }
        Ok(())
    }

    fn phi_type(&self, id: RecipeId) -> Lowering<(Type, bool)> {
        let (recipe, lane) = (&self.plan[id], self.result_type(id)?);
        let takes_vector = || recipe.operands().any(|it| self.values.get(it).is_some_and(|value| value.is_wide));
        let is_wide = match recipe.view() {
            View::Phi if recipe.form == Form::Widen => true,
            // Before predication a join's phi is spelled as a scalar, whatever comes in.
            View::Phi => self.plan.vfs().is_empty() && self.vf.is_scalar() && takes_vector(),
            View::PredicatedPhi { .. } => false,
            View::ReductionPhi { .. } if self.plan.is_in_loop_reduction(id) => false,
            View::ReductionPhi { scale, .. } => return Ok((self.scaled_type(id, &lane, scale)?, true)),
            View::Induction { .. } | View::RecurrencePhi { .. } | View::LaneMaskPhi { .. } => true,
            _ => return self.no_meaning(id),
        };
        Ok((if is_wide { self.wide_type(&lane) } else { lane }, is_wide))
    }

    pub(super) fn scaled_type(&self, id: RecipeId, lane: &Type, scale: u32) -> Lowering<Type> {
        match self.vf.lanes.checked_div(scale).filter(|lanes| lanes * scale == self.vf.lanes) {
            Some(lanes) => Ok(Type::vector(lanes.into(), self.vf.scalable, lane.clone())),
            None => self.no_meaning(id),
        }
    }

    /// Computes, in the present block, what the phi takes on `edge`.
    pub(super) fn feed(&mut self, phi: Phi, id: InstId, edge: Edge) -> Lowering<()> {
        let place = self.builder.place();
        let value = match phi {
            Phi::Counter(counter) => self.next_count(counter, edge)?,
            Phi::Recipe(recipe) => {
                self.enter(recipe);
                self.incoming(recipe, edge)?
            }
        };
        self.builder.add_incoming(id, &value, edge.label);
        self.builder.set_place(place);
        Ok(())
    }

    fn next_count(&mut self, counter: ValueId, edge: Edge) -> Lowering<Val> {
        let (plan, index) = (self.plan, self.value(counter, None)?);
        if !plan.defining_node(counter).is_some_and(|region| plan.lies_in(edge.from, region)) {
            return Ok(Val::int(0, &index.ty));
        }
        // The increment is the sum that the latch tests, where that is spelled out.
        let tested = plan
            .branch(edge.from)
            .filter(|&it| plan[it].kind == Kind::BranchOnCount)
            .and_then(|it| plan[it].operand(0));
        if let Some(next) = tested
            .filter(|&it| plan.definer(it).is_some_and(|add| add.is(Opcode::Add) && add.operand(0) == Some(counter)))
        {
            return self.value(next, None);
        }
        let step = self.symbol(Symbol::VfTimesUf, &index.ty)?;
        Ok(self.builder.plain(Opcode::Add, &index, &step))
    }

    fn incoming(&mut self, id: RecipeId, edge: Edge) -> Lowering<Val> {
        let (recipe, own) = (&self.plan[id], self.value(self.plan[id].results[0], None)?);
        let mut index =
            self.tree.all_incoming(id).into_iter().position(|it| it.is_some_and(|it| it.block == edge.from));
        if recipe.kind == Kind::ResumePhi {
            index = Some(usize::from(self.skeleton.middle != Some(edge.from)));
        }
        let value = match (recipe.view(), index) {
            (View::Induction { .. }, _) => return self.induction(id, &own, index == Some(0)),
            (View::PredicatedPhi { .. }, None) => return Ok(Val::poison(&own.ty, false)),
            (View::ReductionPhi { start, part, .. }, Some(0)) if recipe.traits.contains(Traits::SPREADS_START) => {
                return self.spread_start(id, &own, start, part.is_some());
            }
            (_, Some(index)) => self.value(recipe.operands[index].value, Some(own.lane_type()))?,
            (_, None) => return Err(Skip::Graph("a phi has no operand for one of its edges")),
        };
        Ok(match (own.is_wide, value.is_wide) {
            (true, false) => self.builder.splat(&value, &own.ty),
            (false, true) => self.first_lane(&value),
            _ => value,
        })
    }

    fn induction(&mut self, id: RecipeId, own: &Val, is_first: bool) -> Lowering<Val> {
        let View::Induction { start, step, advance, wide_step, last_part } = self.plan[id].view() else {
            return self.no_meaning(id);
        };
        let ty = own.lane_type();
        // Before LLVM 22 each part of a pointer induction is a phi, which names the first part and its own number.
        let is_own_phi =
            wide_step.and_then(|it| self.plan.definer(it)).is_some_and(|it| it.kind == Kind::PointerInduction);
        let advance_kind = self.advance_of(id, Some(start), step, ty);
        let step = self.step(step, ty)?;
        if is_first {
            let start = self.value(start, Some(ty))?;
            let start = self.first_lane(&start);
            let start = if ty.is_int() { self.builder.convert(&start, ty, true) } else { start };
            let mut lanes = self.step_vector(&step.ty);
            if let Some(part) = last_part.filter(|_| is_own_phi) {
                let skipped = self.distance(crate::plan::Distance::Parts(part), &step.ty)?;
                lanes = self.lanes_from(&skipped);
            }
            return Ok(self.advanced(&start, &lanes, &step, advance_kind));
        }
        if let (Some(wide_step), Some(last_part), false) = (wide_step, last_part, is_own_phi) {
            let (last_part, wide_step) = (self.value(last_part, Some(ty))?, self.value(wide_step, Some(&step.ty))?);
            let wide_step = self.builder.convert(&wide_step, &step.ty, true);
            return Ok(self.moved(&last_part, &wide_step, advance_kind));
        }
        let count = match advance {
            Some(advance) => self.count(advance, &step.ty)?,
            None => {
                let count = self.symbol(Symbol::VfTimesUf, &Type::I64)?;
                self.builder.convert(&count, &step.ty, false)
            }
        };
        Ok(self.advanced(own, &count, &step, advance_kind))
    }
}
