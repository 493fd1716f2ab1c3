//! Where a plan meets the code around it: implied checks, the scalar loop, the exits, and an epilogue.

use rustc_hash::FxHashMap;

use super::Lowerer;
use crate::ir::{BlockId, Flags, InstId, LoneOperand, Opcode, Predicate, Step, Type};
use crate::lower::lane_builder::Val;
use crate::obligation::{Lowering, Skip};
use crate::plan::{Condition, Detail, Kind, NodeId, RecipeId, Remainder, Symbol, Vf};

/// An edge from the plan's code to the loop's header or to one of its exits.
#[derive(Clone, Debug)]
pub(in crate::lower) struct Arrival {
    pub from: BlockId,
    pub target: BlockId,
    /// One for each phi of the target.
    pub values: Vec<Val>,
}

/// What a main plan leaves to its epilogue.
#[derive(Clone, Debug)]
pub(super) struct Handover {
    pub start: BlockId,
    /// The values of the main plan's scalar preheader, which the epilogue's wrapped phis are.
    pub resumed: Vec<Val>,
    /// The scalar loop's start values, if the epilogue does not run.
    pub for_scalar_loop: Vec<Val>,
    pub has_run: Val,
    pub done: Val,
    pub left: Val,
    /// The main plan's wrapped instructions.
    pub made: FxHashMap<RecipeId, Lowering<Val>>,
}

impl Lowerer<'_, '_> {
    /// A block of its own that jumps to `target`.
    fn arrival(&mut self, target: BlockId, values: Vec<Val>) -> BlockId {
        let (before, from) = (self.builder.ir.current_block(), self.builder.ir.new_block());
        self.builder.ir.switch_to(from);
        self.builder.ir.jump(target);
        self.builder.ir.switch_to(before);
        self.out.arrivals.push(Arrival { from, target, values });
        from
    }

    /// Starts the scalar loop from its beginning if `condition` holds.
    fn bypass_if(&mut self, condition: &Val) {
        let header = self.source.header_block();
        let starts = self.source.function().phis(header).filter_map(|phi| self.source.start_and_next(phi));
        let starts = starts.map(|(start, _)| self.source_value(start.value, &start.ty)).collect();
        let (bypass, next) = (self.arrival(header, starts), self.builder.ir.new_block());
        self.builder.branch(condition, bypass, next);
        self.builder.ir.switch_to(next);
    }

    pub(super) fn implied_bypasses(&mut self) -> Lowering<()> {
        if self.handover.is_some() {
            return Ok(());
        }
        self.builder.set_place(None);
        for assumption in self.planned.assumptions {
            if let Condition::Holds(condition) = &assumption.condition {
                let holds = self.expression(condition, &Type::BOOL)?;
                let holds = self.builder.freeze(&holds);
                let fails = self.builder.plain(Opcode::Xor, &holds, &Val::truth(true));
                self.bypass_if(&fails);
            }
        }
        // LLVM 20 keeps even the edge for short trips outside the plan.
        let plan = self.plan;
        if plan[plan.entry].successors.len() == 1 && plan.recipes.values().any(|recipe| recipe.kind == Kind::ResumePhi)
        {
            let is_short = self.is_too_short(self.vf, self.uf)?;
            self.bypass_if(&is_short);
        }
        Ok(())
    }

    fn is_too_short(&mut self, vf: Vf, uf: u32) -> Lowering<Val> {
        let predicate = match self.skeleton.remainder {
            _ if self.plan.symbol(Symbol::VectorTripCount).or(self.plan.symbol(Symbol::TripCount)).is_none() => {
                return Ok(Val::truth(false));
            }
            Remainder::Folded => return Ok(Val::truth(false)),
            Remainder::Scalar => Predicate::Ult,
            Remainder::Required => Predicate::Ule,
        };
        let count = self.trip_count()?;
        let step = self.lanes_of(vf, uf, &count.ty);
        Ok(self.builder.compare(predicate, Flags::empty(), &count, &step))
    }

    /// A wrapped block's branch is in the IR, on what the block computes last. The entry's tests for short trips.
    pub(super) fn implied_condition(&mut self, block: NodeId) -> Lowering<Val> {
        let last =
            self.plan[block].last.filter(|&last| self.plan[last].wrapped().is_some_and(|it| it.inst.ty == Type::BOOL));
        let added = last.and_then(|last| self.references.added(self.source, self.plan, last));
        if let Some(made) = added.and_then(|id| self.wrapped.get(&id)) {
            return made.clone();
        }
        match self.planned.epilogue {
            // Without a vector trip count, the loop has run to its end.
            _ if self.skeleton.middle == Some(block) && self.plan.symbol(Symbol::VectorTripCount).is_none() => {
                Ok(Val::truth(true))
            }
            _ if block != self.plan.entry => Err(Skip::Graph("a wrapped block's condition is not shown")),
            Some((epilogue, vf)) => self.is_too_short(vf, epilogue.plan.uf().unwrap_or(1)),
            None => self.is_too_short(self.vf, self.uf),
        }
    }

    /// The value that a wrapped phi takes from `from`, in the type `ty`.
    fn wrapped_incoming(&mut self, phi: RecipeId, from: NodeId, ty: &Type) -> Lowering<Option<Val>> {
        let Some(index) = self.tree.all_incoming(phi).into_iter().position(|it| it.is_some_and(|it| it.block == from))
        else {
            return Ok(None);
        };
        self.enter(phi);
        let value = self.value(self.plan[phi].operands[index].value, Some(ty))?;
        let value = self.first_lane(&value);
        Ok(Some(if value.ty.is_int() && ty.is_int() { self.builder.convert(&value, ty, true) } else { value }))
    }

    pub(super) fn arrive(&mut self, from: NodeId, block: NodeId) -> Lowering<BlockId> {
        let (plan, function) = (self.plan, self.source.function());
        if self.skeleton.scalar_header != Some(block) {
            let exit = self.exit_for(block)?;
            let values = function.phis(exit).map(|phi| self.live_out(phi, from, block)).collect::<Lowering<_>>()?;
            return Ok(self.arrival(exit, values));
        }
        let header = self.source.header_block();
        let has_all = plan.phis(block).count() == function.phis(header).count();
        let (mut wrapped_phis, mut values) = (plan.phis(block).peekable(), Vec::new());
        for phi in function.phis(header) {
            let value = match wrapped_phis
                .next_if(|&wrapped| has_all || self.references.wraps_header_phi(self.source, plan, wrapped, phi))
            {
                Some(wrapped) => self.wrapped_incoming(wrapped, from, &function[phi].ty)?,
                None => self.resumed_induction(phi, from)?,
            };
            values.push(value.ok_or(Skip::Unfinished("a phi of the scalar loop has no resume value"))?);
        }
        if wrapped_phis.next().is_some() {
            return Err(Skip::Unbound("the plan's scalar header differs from the IR's".into()));
        }
        match self.planned.epilogue.filter(|_| self.handover.is_none()) {
            Some(_) => self.hand_over(from, values),
            None => Ok(self.arrival(header, values)),
        }
    }

    /// A main plan leaves out the inductions that its epilogue has no use for. LLVM resumes them by the count of
    /// iterations done, which is the first phi of the scalar preheader.
    fn resumed_induction(&mut self, phi: InstId, scalar_preheader: NodeId) -> Lowering<Option<Val>> {
        let (plan, source, function) = (self.plan, self.source, self.source.function());
        let done = plan.phis(scalar_preheader).next().and_then(|first| plan[first].result());
        let may_be_main = self.planned.epilogue.is_some()
            || plan.recipes_in(scalar_preheader).any(|id| plan[id].kind == Kind::ResumeForEpilogue)
            || (plan.has_its_checks && plan.symbol(Symbol::VfTimesUf).is_some());
        let (Some(done), Some((start, mut link)), true) = (done, source.start_and_next(phi), may_be_main) else {
            return Ok(None);
        };
        let (done, mut value) = (self.value(done, None)?, self.source_value(start.value, &start.ty));
        // LLVM has checked that casts on the way lose nothing, so the steps may be those of a narrower twin.
        while let Some(inst) = function.inst(link).filter(|inst| inst.opcode != Opcode::Phi) {
            if let (
                Opcode::ZExt | Opcode::SExt | Opcode::Trunc | Opcode::And | Opcode::Shl | Opcode::AShr,
                [inner, ..],
            ) = (inst.opcode, &inst.operands[..])
            {
                link = inner.value;
                continue;
            }
            let (inner, step) = match (inst.opcode, &inst.operands[..]) {
                (Opcode::Add | Opcode::Sub | Opcode::GetElementPtr, [inner, step]) if !source.defines(step.value) => {
                    (inner, step)
                }
                (Opcode::Add, [step, inner]) if !source.defines(step.value) => (inner, step),
                _ => return Ok(None),
            };
            let step = self.source_value(step.value, &step.ty);
            let ty = if value.ty.is_ptr() { source.index_type() } else { value.ty.clone() };
            let step = self.builder.convert(&step, &ty, true);
            let count = self.builder.convert(&done, &step.ty, false);
            let distance = self.builder.plain(Opcode::Mul, &count, &step);
            value = match crate::build::detail_of(source.module, function, inst) {
                Detail::Steps(steps) => match steps[..] {
                    [Step::Scale(scale)] => self.builder.offset(Flags::empty(), &value, &distance, scale),
                    _ => return Ok(None),
                },
                _ if value.ty.is_int() => self.builder.plain(inst.opcode, &value, &distance),
                _ => return Ok(None),
            };
            link = inner.value;
        }
        Ok(function.inst(link).filter(|end| end.block == source.header_block()).map(|_| value))
    }

    fn wraps(&self, wrapped: RecipeId, phi: InstId) -> bool {
        self.references.likeness(self.source, self.plan, wrapped, phi).is_some()
    }

    fn exit_for(&self, block: NodeId) -> Lowering<BlockId> {
        let (plan, function, exits) = (self.plan, self.source.function(), self.source.exits());
        let only = |test: &dyn Fn(BlockId) -> bool| {
            let mut fitting = exits.iter().copied().filter(|&exit| test(exit));
            fitting.next().filter(|_| fitting.next().is_none())
        };
        let is_counted = self.skeleton.middle.is_some_and(|middle| plan[block].predecessors.contains(&middle));
        only(&|_| true)
            .or_else(|| self.source.exit_wrapped_by(plan, block))
            .or_else(|| {
                only(&|exit| function.phis(exit).any(|phi| plan.phis(block).any(|wrapped| self.wraps(wrapped, phi))))
            })
            .or_else(|| only(&|exit| function.successors(self.source.latch()).any(|next| next == exit) == is_counted))
            .ok_or_else(|| Skip::Unbound("an exit of the plan matches none of the loop's".into()))
    }

    /// A value that the loop gives and the plan does not is poison.
    fn live_out(&mut self, phi: InstId, from: NodeId, block: NodeId) -> Lowering<Val> {
        let (plan, function) = (self.plan, self.source.function());
        let (ty, exit) = (&function[phi].ty, function[phi].block);
        let is_spare = |&wrapped: &RecipeId| {
            plan[wrapped].wrapped().is_none_or(|it| it.inst.ty == *ty)
                && !function.phis(exit).any(|other| self.wraps(wrapped, other))
        };
        let spare: Vec<_> = plan.phis(block).filter(is_spare).collect();
        let is_lacking =
            |&other: &InstId| function[other].ty == *ty && !plan.phis(block).any(|wrapped| self.wraps(wrapped, other));
        let mut values = function[phi].incoming().map(|(operand, _)| operand);
        let invariant = values.next().filter(|first| {
            !self.source.defines(first.value) && values.all(|other| function.same_value(first.value, other.value))
        });
        let closest = plan
            .phis(block)
            .filter(|&it| self.wraps(it, phi))
            .min_by_key(|&it| self.references.likeness(self.source, plan, it, phi));
        let wrapped = match (closest, &spare[..]) {
            (Some(wrapped), _) => Some(wrapped),
            (None, _) if invariant.is_some() => None,
            (None, []) => None,
            (None, &[only]) if function.phis(exit).filter(is_lacking).count() == 1 => Some(only),
            (None, _) => return Err(Skip::UnknownValue(format!("%{}", function[phi].name))),
        };
        let given = wrapped.map(|wrapped| self.wrapped_incoming(wrapped, from, ty)).transpose()?.flatten();
        Ok(given
            .or_else(|| invariant.map(|it| self.source_value(it.value, ty)))
            .unwrap_or_else(|| Val::poison(ty, false)))
    }

    /// LLVM leads the main loop's checks past the epilogue once both are written, all but the last.
    fn hand_over(&mut self, scalar_preheader: NodeId, for_scalar_loop: Vec<Val>) -> Lowering<BlockId> {
        let (plan, before) = (self.plan, self.builder.ir.current_block());
        let count = self.trip_count()?;
        let resumed =
            plan.phis(scalar_preheader).filter_map(|phi| self.values.get(plan[phi].result()?).cloned()).collect();
        self.builder.ir.switch_to(self.labels[&scalar_preheader]);
        let [(has_run, has_run_phi), (may_run, may_run_phi)] = [(); 2].map(|()| self.builder.phi(&Type::BOOL, false));
        for edge in self.edges[&scalar_preheader].clone() {
            let is_check = self.skeleton.checks.contains(&edge.from);
            self.builder.add_incoming(has_run_phi, &Val::truth(!is_check), edge.label);
            self.builder.add_incoming(
                may_run_phi,
                &Val::truth(!is_check || self.skeleton.checks.last() == Some(&edge.from)),
                edge.label,
            );
        }
        let (fork, start) = (self.builder.ir.new_block(), self.builder.ir.new_block());
        self.builder.ir.switch_to(fork);
        let whole_vectors = self.symbol(Symbol::VectorTripCount, &count.ty)?;
        let done = self.builder.select(&has_run, &whole_vectors, &Val::int(0, &count.ty));
        let left = self.builder.plain(Opcode::Sub, &count, &done);
        let bypass = self.arrival(self.source.header_block(), for_scalar_loop.clone());
        self.builder.branch(&may_run, start, bypass);
        self.builder.ir.switch_to(before);
        let made = self.wrapped.clone();
        self.to_hand_over = Some(Handover { start, resumed, for_scalar_loop, has_run, done, left, made });
        Ok(fork)
    }

    /// The epilogue's first test names one of the main loop's counts: it subtracts those done, or compares those left.
    /// Its counter starts from those done.
    pub(super) fn left_by_main(&self) -> Option<Val> {
        let (handover, recipe) = (self.handover.as_ref()?, &self.plan[self.builder.place()?.recipe]);
        let of_region = self.skeleton.region.and_then(|region| self.plan[region].values.first()).map(|it| it.value);
        let first_phi = || self.plan[self.plan.phis(self.skeleton.header?).next()?].result();
        let counter = of_region.or_else(first_phi);
        if counter.is_some() && (recipe.result() == counter || (recipe.is(Opcode::Add) && recipe.operand(0) == counter))
        {
            return Some(handover.done.clone());
        }
        match recipe
            .wrapped()
            .map(|it| it.inst.opcode)
            .or(recipe.opcode())
            .filter(|_| recipe.block == self.plan.entry)?
        {
            Opcode::Sub => Some(handover.done.clone()),
            Opcode::ICmp => Some(handover.left.clone()),
            _ => None,
        }
    }

    /// The wrapped phis that an epilogue starts from are the main plan's resume values, in their order.
    pub(super) fn resumed_phis(&mut self, block: NodeId) {
        let plan = self.plan;
        let added = plan.phis(block).filter(|&id| self.references.is_added(self.source, plan, id));
        let made: Vec<_> = added.filter_map(|id| Some((id, plan[id].wrapped()?))).collect();
        let resumed = self.handover.as_ref().map(|it| it.resumed.clone()).filter(|resumed| resumed.len() == made.len());
        for (index, (id, phi)) in made.into_iter().enumerate() {
            let value = match (&resumed, &phi.operands[..]) {
                (Some(resumed), _) if resumed[index].ty == phi.inst.ty => Ok(resumed[index].clone()),
                (_, [LoneOperand::Local(only), _]) => self.local(&self.references.local(self.source, only)),
                _ => Err(Skip::UnknownValue(crate::diagnostic::excerpt(&phi.name).into())),
            };
            self.wrapped.insert(id, value);
        }
    }

    /// The test of the iterations that are left counts only after the main loop has run.
    pub(super) fn enter_epilogue(&mut self, is_too_short: &Val, next: NodeId) -> Lowering<()> {
        let Some(handover) = self.handover.clone() else { return Ok(()) };
        let was_too_short = self.is_too_short(self.vf, self.uf)?;
        let skips = self.builder.select(&handover.has_run, is_too_short, &was_too_short);
        let bypass = self.arrival(self.source.header_block(), handover.for_scalar_loop);
        let next = self.edge_to(self.plan.entry, next)?;
        self.builder.branch(&skips, bypass, next);
        Ok(())
    }
}
