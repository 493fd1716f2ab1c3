//! What is carried between iterations and out of the loop: header phis, live-outs, and the scalar loop's resume values.

mod choices;

use rustc_hash::{FxHashMap, FxHashSet};

use super::expand::Expander;
use super::nest::Nest;
use super::phis::Class;
use super::reduction::{Reduction, Way};
use crate::ir::{Flags, Opcode, Predicate, Type};
use crate::plan::{At, Detail, Form, Kind, NewRecipe, Plan, RecipeId, ReductionOp, Symbol, ValueId};
use crate::transform::PassError;

struct Carrier<'a> {
    plan: &'a mut Plan,
    nest: &'a Nest,
    expander: &'a mut Expander,
    trip_count: ValueId,
    /// What each value of the loop is after its last iteration.
    finals: FxHashMap<ValueId, ValueId>,
    /// Each lane's iteration, once something needs it.
    iteration: Option<ValueId>,
    /// For a selection's comparison, the mask of the lane that has won.
    winners: FxHashMap<ValueId, ValueId>,
}

/// Makes the loop count by VF × UF, and gives the canonical induction.
pub(super) fn rewrite(
    plan: &mut Plan,
    nest: &Nest,
    expander: &mut Expander,
    carried: Vec<(RecipeId, Class)>,
    trip_count: ValueId,
) -> Result<ValueId, PassError> {
    let [_, step, vector_trip_count] =
        [Symbol::Vf, Symbol::VfTimesUf, Symbol::VectorTripCount].map(|symbol| plan.declare(symbol));
    let (exit, latch) = (plan[nest.middle].successors[0], plan.exiting_block(nest.region));
    let resume_phis: Vec<_> = plan.phis(nest.scalar_preheader).collect();
    let mut carrier = Carrier {
        plan,
        nest,
        expander,
        trip_count,
        finals: FxHashMap::default(),
        iteration: None,
        winners: FxHashMap::default(),
    };
    // A recurrence may carry a reduction's or an induction's value, so those must be final first.
    let mut carried: Vec<_> = carried.into_iter().zip(resume_phis).collect();
    carried.sort_by_key(|((_, class), _)| matches!(class, Class::Recurrence));
    let mut recurrences = Vec::new();
    for ((phi, class), resume_phi) in carried {
        let resume = match class {
            Class::Induction(step) => {
                let ty = carrier.ty(phi).filter(Type::is_int).unwrap_or(Type::I64);
                let step = carrier.expander.sum(carrier.plan, &step, &ty)?;
                carrier.induction(phi, step, Flags::empty())?
            }
            Class::FloatInduction(advance, step) => carrier.float_induction(phi, advance, step)?,
            Class::Reduction(reduction) => carrier.reduction(phi, reduction)?,
            Class::Recurrence => {
                recurrences.push((carrier.recurrence(phi)?, resume_phi));
                continue;
            }
        };
        carrier.plan.push_incoming(resume_phi, resume, nest.middle)?;
    }
    for (phi, resume_phi) in recurrences {
        let resume = carrier.final_value(carrier.plan[phi].operands[1].value)?;
        carrier.plan.push_incoming(resume_phi, resume, nest.middle)?;
    }
    for phi in carrier.plan.phis(exit).collect::<Vec<_>>() {
        let value = carrier.final_value(carrier.plan[phi].operands[0].value)?;
        carrier.plan.set_operand(phi, 0, value)?;
    }

    let zero = plan.integer(0, Some(Type::I64));
    let canonical = plan.insert(At::Start(nest.header), NewRecipe::new(Kind::CanonicalIv, [zero]).typed(Type::I64))?;
    let index = plan[canonical].results[0];
    plan.branch(latch).map_or(Ok(()), |branch| plan.erase(branch))?;
    let next = plan.define(
        At::End(latch),
        NewRecipe::new(Opcode::Add, [index, step]).flags(Flags::NUW).named("index.next").typed(Type::I64),
    )?;
    plan.push_operand(canonical, next)?;
    plan.insert(At::End(latch), NewRecipe::new(Kind::BranchOnCount, [next, vector_trip_count]))?;
    for (block, predicate, bound, name) in [
        (plan.entry, Predicate::Ult, step, "min.iters.check"),
        (nest.middle, Predicate::Eq, vector_trip_count, "cmp.n"),
    ] {
        let condition =
            plan.define(At::End(block), NewRecipe::icmp(predicate, trip_count, bound).named(name).typed(Type::BOOL))?;
        plan.insert(At::End(block), NewRecipe::new(Kind::BranchOnCond, [condition]))?;
    }
    plan.connect(nest.middle, nest.scalar_preheader);
    Ok(index)
}

impl Carrier<'_> {
    fn ty(&self, recipe: RecipeId) -> Option<Type> {
        self.plan[self.plan[recipe].results[0]].ty().cloned()
    }

    fn after_loop(&mut self, recipe: NewRecipe, ty: Option<Type>) -> Result<ValueId, PassError> {
        Ok(self.plan.define(At::End(self.nest.middle), recipe.typed(ty))?)
    }

    /// Makes `phi` a header phi of `kind`. Its result, and so every use, stays.
    fn retype(&mut self, phi: RecipeId, kind: Kind, operands: &[ValueId]) -> Result<(), PassError> {
        self.plan.retain_operands(phi, |_| false);
        let recipe = &mut self.plan.recipes[phi];
        (recipe.kind, recipe.form, recipe.flags) = (kind, kind.usual_form(), Flags::empty());
        Ok(operands.iter().try_for_each(|&operand| self.plan.push_operand(phi, operand))?)
    }

    fn final_value(&mut self, value: ValueId) -> Result<ValueId, PassError> {
        if self.plan.defining_node(value).is_none_or(|node| !self.nest.contains(self.plan, node)) {
            return Ok(value);
        }
        if let Some(&known) = self.finals.get(&value) {
            return Ok(known);
        }
        let ty = self.plan[value].ty().cloned();
        let part = self.after_loop(NewRecipe::new(Kind::ExtractLastPart, [value]), ty.clone())?;
        let lane = self.after_loop(NewRecipe::new(Kind::ExtractLastLane, [part]), ty)?;
        self.finals.insert(value, lane);
        Ok(lane)
    }

    /// Gives the resume value.
    fn induction(&mut self, phi: RecipeId, step: ValueId, flags: Flags) -> Result<ValueId, PassError> {
        let (ty, start, next) = (self.ty(phi), self.plan[phi].operands[0].value, self.plan[phi].operands[1].value);
        let (kind, advance) = if ty.as_ref().is_some_and(Type::is_ptr) {
            (Kind::PointerInduction, Symbol::VfTimesUf)
        } else {
            (Kind::Induction, Symbol::Vf)
        };
        let (advance, vector_trip_count) = (self.plan.declare(advance), self.plan.declare(Symbol::VectorTripCount));
        self.retype(phi, kind, &[start, step, advance])?;
        self.plan.recipes[phi].flags = flags;
        let is_canonical =
            ty == Some(Type::I64) && (self.plan[start].as_int(), self.plan[step].as_int()) == (Some(0), Some(1));
        let mut after = |count: ValueId| match is_canonical {
            true => Ok(count),
            false => self.after_loop(NewRecipe::new(Kind::DerivedIv, [start, count, step]), ty.clone()),
        };
        let (resume, last) = (after(vector_trip_count)?, self.trip_count);
        let last = if is_canonical {
            last
        } else {
            self.after_loop(NewRecipe::new(Kind::DerivedIv, [start, last, step]), ty)?
        };
        // Only the exit may take this: a recurrence resumes from the vector loop's last value, not the trip's.
        let exit = self.plan[self.nest.middle].successors[0];
        let exit_uses: Vec<_> =
            self.plan[next].uses().iter().copied().filter(|used| self.plan[used.recipe].block == exit).collect();
        exit_uses.into_iter().try_for_each(|used| self.plan.set_operand(used.recipe, used.index, last))?;
        Ok(resume)
    }

    fn float_induction(&mut self, phi: RecipeId, advance: RecipeId, step: ValueId) -> Result<ValueId, PassError> {
        let mut step = self.expander.invariant(self.plan, step)?;
        if let Some(ty) = self.ty(phi).filter(|_| self.plan[advance].is(Opcode::FSub)) {
            step = self.expander.emit(self.plan, NewRecipe::new(Opcode::FNeg, [step]), &ty)?;
        }
        // The first iteration sees the start as it is, and the sign of a zero with it.
        self.induction(phi, step, self.plan[advance].flags - Flags::NSZ)
    }

    /// The phi holds the vector of the iteration before, and its users get that shifted by one lane.
    fn recurrence(&mut self, phi: RecipeId) -> Result<RecipeId, PassError> {
        let (value, start, next) =
            (self.plan[phi].results[0], self.plan[phi].operands[0].value, self.plan[phi].operands[1].value);
        self.retype(phi, Kind::RecurrencePhi, &[start, next])?;
        let splice = self
            .plan
            .insert(At::AfterPhis(self.nest.header), NewRecipe::new(Kind::Splice, [value, next]).typed(self.ty(phi)))?;
        self.plan.replace_uses_where(value, self.plan[splice].results[0], |used| used.recipe != splice)?;
        Ok(phi)
    }

    /// Gives the result, which is also the resume value.
    fn reduction(&mut self, phi: RecipeId, Reduction { way, stores, flags }: Reduction) -> Result<ValueId, PassError> {
        let ty = self.ty(phi).unwrap_or(Type::I64);
        let (value, start, next) =
            (self.plan[phi].results[0], self.plan[phi].operands[0].value, self.plan[phi].operands[1].value);
        let links = self.links(value);
        // A lane's partial result may wrap where the whole does not.
        for &link in &links {
            self.plan.recipes[link].flags -= Flags::NUW | Flags::NSW | Flags::DISJOINT;
            if self.plan[link].is(Opcode::Select) && matches!(way, Way::AnyOf(_) | Way::Last | Way::FindLast { .. }) {
                self.freeze_condition(link)?;
            }
        }
        let result = match way {
            Way::ByLane(op) => self.by_lane(phi, op, [start, next], flags)?,
            Way::InOrder(op) => {
                // With the identity in the phi's place, the chain computes what this iteration takes in.
                let identity = self.plan.typed_live_in(op.identity(&ty).unwrap_or("poison"), ty.clone());
                self.plan.replace_uses(value, identity)?;
                let reduce =
                    NewRecipe::new(Kind::Reduce, [value, next]).flags(flags).detail(Detail::Reduction(op)).typed(ty);
                let total = self.plan.define(At::BeforeBranch(self.plan.exiting_block(self.nest.region)), reduce)?;
                self.retype(phi, Kind::ReductionPhi, &[start, total])?;
                total
            }
            Way::AnyOf(chosen) => {
                let [no, yes] = ["false", "true"].map(|text| self.plan.typed_live_in(text, Type::BOOL));
                let members: FxHashSet<_> = links.iter().copied().collect();
                let is_arm = |plan: &Plan, used: &crate::plan::Use| {
                    if plan[used.recipe].kind == Kind::Blend {
                        used.index % 2 == 1 || used.index == 0
                    } else {
                        used.index > 0
                    }
                };
                let arms: Vec<_> = self.plan[chosen]
                    .uses()
                    .iter()
                    .copied()
                    .filter(|used| members.contains(&used.recipe) && is_arm(self.plan, used))
                    .collect();
                arms.into_iter().try_for_each(|used| self.plan.set_operand(used.recipe, used.index, yes))?;
                for link in links.into_iter().chain([phi]) {
                    let (result, recipe) = (self.plan[link].results[0], &mut self.plan.recipes[link]);
                    // They are flags now, and no longer the IR's values.
                    let flag = &mut self.plan.values[result];
                    (recipe.flags, flag.ty, flag.name) = (Flags::empty(), Some(Type::BOOL), Default::default());
                }
                let any = self.by_lane(phi, ReductionOp::Arithmetic(Opcode::Or), [no, next], Flags::empty())?;
                let chosen = self.expander.invariant(self.plan, chosen)?;
                self.after_loop(NewRecipe::new(Opcode::Select, [any, chosen, start]), Some(ty))?
            }
            Way::Last => {
                let lane = self.last_choice(value, next, &links)?;
                self.take_lane(phi, lane)?
            }
            Way::Winner(selection) => {
                let lane = self.winner(selection)?;
                self.take_lane(phi, lane)?
            }
            Way::FindLast { rising } => {
                let bits = if let Type::Int(bits) = ty { bits } else { 64 };
                let none = self.plan.integer((1i128 << (bits - 1)) - i128::from(!rising), Some(ty.clone()));
                self.retype(phi, Kind::ReductionPhi, &[none, next])?;
                self.after_loop(NewRecipe::new(Kind::FindIvResult, [value, start, none, next]), Some(ty))?
            }
        };
        self.finals.insert(next, result);
        for store in stores {
            let address = self.expander.invariant(self.plan, self.plan[store].operands[1].value)?;
            self.plan.move_recipe(store, At::End(self.nest.middle))?;
            self.plan.set_operand(store, 0, result)?;
            self.plan.set_operand(store, 1, address)?;
            self.plan.set_form(store, Form::Clone)?;
        }
        Ok(result)
    }

    /// The recipes of the loop that compute a value from a reduction's phi. Its joins are blends by now.
    fn links(&self, phi: ValueId) -> Vec<RecipeId> {
        let plan = &*self.plan;
        let (mut links, mut work) = (indexmap::IndexSet::<RecipeId, rustc_hash::FxBuildHasher>::default(), vec![phi]);
        while let Some(value) = work.pop() {
            for user in plan[value].uses().iter().map(|used| used.recipe).filter(|&user| !plan[user].kind.is_phi()) {
                work.extend(plan[user].result().filter(|_| links.insert(user)));
            }
        }
        links.into_iter().collect()
    }

    fn by_lane(
        &mut self,
        phi: RecipeId,
        op: ReductionOp,
        [mut start, next]: [ValueId; 2],
        flags: Flags,
    ) -> Result<ValueId, PassError> {
        let ty = self.ty(phi);
        if let Some(identity) = ty.as_ref().and_then(|ty| op.identity(ty)) {
            let operands =
                [start, self.plan.typed_live_in(identity, ty.clone()), self.plan.integer(1, Some(Type::Int(32)))];
            start = self.plan.define(
                At::End(self.nest.preheader),
                NewRecipe::new(Kind::ReductionStart, operands).typed(ty.clone()),
            )?;
        }
        self.retype(phi, Kind::ReductionPhi, &[start, next])?;
        let result = NewRecipe::new(Kind::ReductionResult, [self.plan[phi].results[0], next])
            .flags(flags)
            .detail(Detail::Reduction(op));
        self.after_loop(result, ty)
    }
}
