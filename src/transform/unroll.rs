//! `unroll`.

use rustc_hash::FxHashMap;

use super::guard::Guard;
use super::skeleton::VectorLoop;
use super::{Dce, Pass, PassError, decline};
use crate::ir::{Flags, Opcode, Type};
use crate::plan::{
    At, Detail, Effect, Form, Kind, NewRecipe, NodeKind, Plan, Recipe, RecipeId, Spelling, Symbol, Traits, ValueId,
};

/// The most parts.
pub(crate) const MAX_UF: u32 = 64;

/// Makes each vector iteration do UF parts of VF lanes, with a copy of each recipe and replicate region for each part.
///
/// The plan must be widened for one VF, have a loop region with a canonical induction, and have `UF>=1` in its name.
/// A built plan knows its dependence distances, and the pass declines when they are too short. A dump does not
/// record them: there the caller vouches that VF × UF iterations may run at once.
#[derive(Clone, Copy, Debug)]
pub struct Unroll {
    uf: u32,
}

impl Unroll {
    /// Unrolls by `uf`, which is from 1 to 64.
    pub fn by(uf: u32) -> Unroll {
        Unroll { uf }
    }
}

impl Pass for Unroll {
    fn name(&self) -> &str {
        "unroll"
    }

    fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
        let shape = VectorLoop::of(plan)?;
        if !plan.factors.awaits_unrolling || !(1..=MAX_UF).contains(&self.uf) {
            return decline(format!("the plan must not be unrolled yet, and UF must be from 1 to {MAX_UF}"));
        }
        if self.uf > 1 {
            let recipes = plan.walk_recipes(Some(shape.region));
            let wide_after_loop = shape.wide_after_loop(plan);
            let mut escapes = shape.escapes(plan, &[&recipes[..], &wide_after_loop].concat());
            escapes.retain(|&(user, _)| !shape.is_wide_after_loop(plan, user));
            check(plan, &shape, &recipes, &escapes, shape.vf.most_lanes() * u64::from(self.uf))?;
            if let Some(check) = shape.minimum_check(plan) {
                let step = plan.declare(Symbol::VfTimesUf);
                plan.set_operand(check, 1, step)?;
            }
            let mut unroller =
                Unroller { plan, shape, uf: self.uf as usize, parts: FxHashMap::default(), back_edges: Vec::new() };
            unroller.body(wide_after_loop)?;
            escapes.into_iter().try_for_each(|(user, value)| unroller.escape(user, value))?;
            Dce.run(plan)?;
        }
        plan.set_unrolled(self.uf);
        Ok(true)
    }
}

fn check(
    plan: &Plan,
    shape: &VectorLoop,
    recipes: &[RecipeId],
    escapes: &[(RecipeId, ValueId)],
    width: u64,
) -> Result<(), PassError> {
    if let Some(safe) = plan.safe_width.filter(|&safe| safe < width) {
        return decline(format!("a memory dependence {safe} iteration(s) long is shorter than VF × UF = {width}"));
    }
    let is_skipped = plan.branch(plan.entry).is_some()
        && shape.minimum_check(plan).is_none()
        && plan.symbol(Symbol::BackedgeTakenCount).is_none();
    let trip_count = plan.symbol(Symbol::TripCount).and_then(|count| plan[count].as_int());
    if is_skipped && trip_count.is_none_or(|count| count <= width.into()) {
        return decline("nothing checks that the trip count is at least VF × UF");
    }
    if let Some(recipe) = recipes.iter().map(|&recipe| &plan[recipe]).find(|recipe| !can_unroll(plan, shape, recipe)) {
        return decline(format!("this `{}` cannot be split into parts", recipe.kind.name()));
    }
    let knows_parts = |&&(user, value): &&(RecipeId, ValueId)| match plan[user].kind {
        Kind::ReductionResult | Kind::AnyOfResult | Kind::FindIvResult | Kind::ExtractLane | Kind::LastActiveLane => {
            true
        }
        Kind::ExtractLastPart | Kind::ExtractLastLane | Kind::ExtractLastElement => true,
        Kind::ExtractPenultimate => !shape.vf.is_scalar(),
        Kind::FirstActiveLane => true,
        Kind::ExtractLastActive => plan[user].operands.len() == 3 && !plan[user].traits.contains(Traits::SWAPPED),
        _ => plan.definer(value).is_some_and(|definer| definer.kind == Kind::Reduce),
    };
    match escapes.iter().find(|escape| !knows_parts(escape)) {
        Some(&(user, _)) => {
            decline(format!("`{}` after the loop does not say which part it takes", plan[user].kind.name()))
        }
        None => Ok(()),
    }
}

fn can_unroll(plan: &Plan, shape: &VectorLoop, recipe: &Recipe) -> bool {
    let count = recipe.operands.len();
    let definer = |index| recipe.operand(index).and_then(|value| plan.definer(value));
    match recipe.kind {
        Kind::Induction | Kind::PointerInduction => {
            count == 3 && recipe.detail == Detail::None && addition_for(plan, recipe).is_some()
        }
        Kind::ReductionPhi => match (definer(0), definer(1)) {
            (_, Some(last)) if last.kind == Kind::Reduce => last.operand(0) == recipe.result(),
            (Some(start), _) if start.kind == Kind::ReductionStart => true,
            // Repeating the start value in each part does no harm to a choice, a minimum, a maximum or an any-of.
            _ if recipe.result().and_then(|it| plan.defining_recipe(it)).is_some_and(|phi| only_chooses(plan, phi)) => {
                true
            }
            _ => plan.users(recipe.results[0]).any(|user| {
                matches!(user.kind, Kind::AnyOfResult | Kind::FindIvResult)
                    || matches!(user.detail, Detail::Reduction(crate::plan::ReductionOp::Extreme(_)))
                    || matches!(plan.reduction_op(user), Some(crate::plan::ReductionOp::Extreme(_)))
            }),
        },
        Kind::RecurrencePhi => {
            plan.users(recipe.results[0]).all(|user| user.kind == Kind::Splice || user.block == shape.middle)
        }
        Kind::Reduce => definer(0).is_some_and(|phi| phi.kind == Kind::ReductionPhi),
        Kind::Op(Opcode::Phi) => recipe.block != shape.header,
        Kind::Op(Opcode::Load | Opcode::Store) if recipe.form == Form::Widen => recipe
            .address()
            .and_then(|it| plan.definer(it))
            .is_none_or(|it| it.form != Form::Clone && it.kind != Kind::PtrAdd),
        Kind::ScalarSteps => count == 3,
        Kind::VectorPointer => count == 1 && !recipe.traits.intersects(Traits::BACKWARDS | Traits::HAS_STRIDE),
        Kind::VectorEndPointer => count == 2,
        Kind::WideCanonicalIv => count == 1,
        Kind::Op(_)
        | Kind::CanonicalIv
        | Kind::PredicatedPhi
        | Kind::Blend
        | Kind::DerivedIv
        | Kind::Interleave
        | Kind::Splice => true,
        Kind::Not
        | Kind::LogicalAnd
        | Kind::LogicalOr
        | Kind::PtrAdd
        | Kind::WidePtrAdd
        | Kind::Reverse
        | Kind::Broadcast => true,
        Kind::AnyOf => plan.users(recipe.results[0]).all(|user| user.kind == Kind::BranchOnTwoConds),
        kind => matches!(kind, Kind::BranchOnMask | Kind::BranchOnCond | Kind::BranchOnCount | Kind::BranchOnTwoConds),
    }
}

fn only_chooses(plan: &Plan, phi: RecipeId) -> bool {
    let chooses = |link: &Recipe| link.is(Opcode::Select) || link.kind == Kind::Blend || link.predicate().is_some();
    let chain = plan.reduction_chain(phi);
    !chain.is_empty() && chain.into_iter().all(|link| chooses(&plan[link]))
}

/// What advances an induction. A dump tells only by the spelling of a constant step or start.
fn addition_for(plan: &Plan, induction: &Recipe) -> Option<Kind> {
    let spelled_float = |index| match plan[induction.operand(index)?].spelling {
        Spelling::Int(_) => Some(false),
        Spelling::Float { .. } => Some(true),
        _ => None,
    };
    let is_float = plan[induction.result()?].ty().map(Type::is_float).or(spelled_float(1)).or(spelled_float(0));
    let is_known = !induction.traits.contains(Traits::DIRECTION_UNSTATED);
    match induction.kind {
        Kind::PointerInduction => Some(Kind::WidePtrAdd),
        _ if is_float? => is_known.then_some(Opcode::FAdd.into()),
        _ => Some(Opcode::Add.into()),
    }
}

struct Unroller<'p> {
    plan: &'p mut Plan,
    shape: VectorLoop,
    uf: usize,
    /// A value's copies for the parts after the first. A value that is not here serves every part.
    parts: FxHashMap<ValueId, Vec<ValueId>>,
    /// Phis whose operands must become those of a part, once the whole body has its parts.
    back_edges: Vec<(RecipeId, usize)>,
}

impl Unroller<'_> {
    fn part(&self, value: ValueId, part: usize) -> ValueId {
        part.checked_sub(1).and_then(|index| self.parts.get(&value)?.get(index).copied()).unwrap_or(value)
    }

    fn number(&mut self, part: usize) -> ValueId {
        self.plan.integer(part as i128, self.plan[self.shape.index].ty().cloned())
    }

    fn body(&mut self, wide_after_loop: Vec<RecipeId>) -> Result<(), PassError> {
        let nodes = self.plan.walk_deep(Some(self.shape.region));
        let blocks: Vec<(_, Vec<_>)> =
            nodes.into_iter().map(|node| (node, self.plan.recipes_in(node).collect())).collect();
        let (offsets, after_phis) = (self.offsets()?, At::AfterPhis(self.shape.header));
        for (node, recipes) in blocks {
            if let Some(guard) = Guard::of(self.plan, node) {
                self.region(guard)?;
            } else if self.plan[node].kind == NodeKind::Block && !self.plan.in_replicator(node) {
                recipes.into_iter().try_for_each(|recipe| self.recipe(recipe, &offsets, after_phis))?;
            }
        }
        wide_after_loop.into_iter().try_for_each(|recipe| self.recipe(recipe, &offsets, after_phis))?;
        for (phi, part) in std::mem::take(&mut self.back_edges) {
            let first = usize::from(self.plan[phi].kind.is_header_phi());
            for index in first..self.plan[phi].operands.len() {
                self.plan.set_operand(phi, index, self.part(self.plan[phi].operands[index].value, part))?;
            }
        }
        Ok(())
    }

    /// VF times each part's number.
    fn offsets(&mut self) -> Result<Vec<ValueId>, PassError> {
        let (vf, uf) = (self.plan.declare(Symbol::Vf), self.uf);
        let offset = |part| {
            let product = NewRecipe::new(Opcode::Mul, [vf, self.number(part)])
                .flags(Flags::NUW | Flags::NSW)
                .typed(self.plan[vf].ty().cloned());
            if part == 1 { Ok(vf) } else { Ok(self.plan.define(At::BeforeBranch(self.shape.preheader), product)?) }
        };
        (0..uf).map(offset).collect()
    }

    /// Inserts the copy of `id` for `part`, after `adjust` has seen it with that part's operands.
    fn copy(
        &mut self,
        id: RecipeId,
        part: usize,
        at: At,
        adjust: impl FnOnce(&mut NewRecipe),
    ) -> Result<RecipeId, PassError> {
        let mut new = self.plan.describe(id);
        if !new.kind.is_phi() || new.kind == Kind::PredicatedPhi {
            new.operands.iter_mut().for_each(|operand| *operand = self.part(*operand, part));
        }
        // The selectors that are added here are spelled as LLVM 22's.
        new.traits -= Traits::COUNTS_ELEMENTS;
        if new.kind == Kind::VectorPointer {
            new.traits -= Traits::COUNTS_PARTS;
        }
        adjust(&mut new);
        let copy = self.plan.insert(at, new)?;
        for (&original, &result) in self.plan[id].results.iter().zip(&self.plan[copy].results) {
            self.parts.entry(original).or_default().push(result);
        }
        let selector = match self.plan[id].kind {
            Kind::ScalarSteps | Kind::VectorEndPointer | Kind::WideCanonicalIv | Kind::ReductionPhi => {
                Some(self.number(part))
            }
            _ => None,
        };
        selector.map_or(Ok(()), |selector| self.plan.push_operand(copy, selector))?;
        Ok(copy)
    }

    fn recipe(&mut self, id: RecipeId, offsets: &[ValueId], after_phis: At) -> Result<(), PassError> {
        let recipe = &self.plan[id];
        let (kind, first, second) = (recipe.kind, recipe.operand(0), recipe.operand(1));
        let definer = |value: Option<ValueId>| self.plan.definer(value?);
        let is_in_order = kind == Kind::ReductionPhi && definer(second).is_some_and(|last| last.kind == Kind::Reduce);
        let identity =
            definer(first).filter(|start| start.kind == Kind::ReductionStart).and_then(|start| start.operand(1));
        let depends_on_part = matches!(
            kind,
            Kind::ScalarSteps
                | Kind::VectorPointer
                | Kind::VectorEndPointer
                | Kind::WideCanonicalIv
                | Kind::Splice
                | Kind::Reduce
        ) || kind.is_phi()
            || recipe.effect() != Effect::Pure
            || recipe.operands().any(|operand| self.parts.contains_key(&operand));
        match kind {
            Kind::Induction | Kind::PointerInduction => return self.induction(id, after_phis),
            Kind::AnyOf => {
                return self.plan[id]
                    .operands()
                    .collect::<Vec<_>>()
                    .into_iter()
                    .try_for_each(|mask| self.push_parts(id, mask));
            }
            _ if kind == Kind::RecurrencePhi || is_in_order => {
                self.back_edges.push((id, self.uf - 1));
                return Ok(());
            }
            _ if kind == Kind::CanonicalIv || kind.is_branch() || !depends_on_part => return Ok(()),
            _ => {}
        }
        let mut previous = id;
        for (part, &offset) in offsets.iter().enumerate().skip(1) {
            let first = match kind {
                // Each part's address is an offset from the first part's.
                Kind::VectorPointer | Kind::VectorEndPointer => first,
                Kind::Splice => second.map(|carried| self.part(carried, part - 1)),
                Kind::Reduce => self.plan[previous].result(),
                Kind::ReductionPhi => identity,
                _ => None,
            };
            previous = self.copy(id, part, At::After(previous), |new| {
                first.into_iter().for_each(|first| new.operands[0] = first)
            })?;
            if kind == Kind::VectorPointer {
                self.plan.push_operand(previous, offset)?;
            } else if kind.is_phi() {
                self.back_edges.push((previous, part));
            }
        }
        Ok(())
    }

    /// Each part is VF steps on from the one before, and the next iteration goes on from the last.
    fn induction(&mut self, id: RecipeId, after_phis: At) -> Result<(), PassError> {
        let phi = &self.plan[id];
        let (value, step, flags) = (phi.results[0], phi.operands[1].value, phi.flags & Flags::FAST);
        let addition = addition_for(self.plan, phi).unwrap_or(Opcode::Add.into());
        let wide_step = NewRecipe::new(Kind::WideIvStep, [self.plan.declare(Symbol::Vf), step])
            .typed(self.plan[step].ty().cloned());
        let wide_step = self.plan.define(At::BeforeBranch(self.shape.preheader), wide_step)?;
        let (mut last, mut at) = (value, after_phis);
        for _ in 1..self.uf {
            let next = NewRecipe::new(addition, [last, wide_step])
                .flags(flags)
                .named("step.add")
                .typed(self.plan[value].ty().cloned());
            let next = self.plan.insert(at, next)?;
            (last, at) = (self.plan[next].results[0], At::After(next));
            self.parts.entry(value).or_default().push(last);
        }
        Ok([wide_step, last].into_iter().try_for_each(|operand| self.plan.push_operand(id, operand))?)
    }

    fn region(&mut self, guard: Guard) -> Result<(), PassError> {
        let (name, mut after) = (self.plan[guard.region].name.clone(), guard.region);
        for part in 1..self.uf {
            let mask = self.plan[guard.branch].operand(0).map(|mask| self.part(mask, part));
            let copy = Guard::add(self.plan, after, &name, NewRecipe::new(Kind::BranchOnMask, mask))?;
            for (from, to) in [(guard.then, copy.then), (guard.join, copy.join)] {
                for recipe in self.plan.recipes_in(from).collect::<Vec<_>>() {
                    self.copy(recipe, part, At::End(to), |_| {})?;
                }
            }
            after = copy.region;
        }
        Ok(())
    }

    fn push_parts(&mut self, user: RecipeId, value: ValueId) -> Result<(), PassError> {
        Ok((1..self.uf).try_for_each(|part| self.plan.push_operand(user, self.part(value, part)))?)
    }

    /// A use after the loop takes all the parts, or the last.
    fn escape(&mut self, user: RecipeId, value: ValueId) -> Result<(), PassError> {
        let last = self.part(value, self.uf - 1);
        let is_in_order = self.plan.definer(value).is_some_and(|definer| definer.kind == Kind::Reduce);
        match self.plan[user].kind {
            Kind::ExtractLastPart => self.plan.replace_uses(self.plan[user].results[0], last)?,
            Kind::ReductionResult
            | Kind::AnyOfResult
            | Kind::FindIvResult
            | Kind::ExtractLane
            | Kind::FirstActiveLane
            | Kind::LastActiveLane
                if !is_in_order =>
            {
                // A reduction's first operand only names its phi.
                if self.plan[user].operands.last().is_some_and(|last| last.value == value) {
                    self.push_parts(user, value)?;
                }
            }
            // It is here once for its values and once for their mask.
            Kind::ExtractLastActive => {
                if let Some([values, mask, otherwise]) = self.plan[user].exactly() {
                    self.plan.pop_operand(user);
                    let parts = (1..self.uf).flat_map(|part| [self.part(values, part), self.part(mask, part)]);
                    let parts: Vec<_> = parts.chain([otherwise]).collect();
                    parts.into_iter().try_for_each(|operand| self.plan.push_operand(user, operand))?;
                }
            }
            _ => self.plan.replace_uses_where(value, last, |used| used.recipe == user)?,
        }
        Ok(())
    }
}
