//! The blocks around the vector loop: making them, and finding them again.

use super::{PassError, decline};
use crate::ir::{Opcode, Predicate};
use crate::plan::{
    At, Definition, Detail, Effect, Form, Kind, Label, NewRecipe, NodeId, NodeKind, Plan, RecipeId, Remainder,
    Spelling, Symbol, ValueId, Vf,
};

/// Puts `vector.ph` before a built plan's loop and `middle.block` after it, and adds the way to the scalar loop.
pub(super) fn add(plan: &mut Plan, region: NodeId) -> Result<(), PassError> {
    let Some(scalar) = plan.scalar_loop.clone() else { return Ok(()) };
    let (entry, header, exit) = (plan.entry, plan.entry_block(region), plan[region].successors[0]);
    plan.rename(region, "vector loop")?;
    plan.rename(header, "vector.body")?;
    let [preheader, middle, scalar_preheader] =
        ["vector.ph", "middle.block", "scalar.ph"].map(|name| plan.new_node(name, NodeKind::Block, None));
    let scalar_header = plan.add_ir_block(&scalar.header);
    let starts: Vec<_> =
        plan.phis(header).map(|phi| (plan[phi].operands[0].value, plan[plan[phi].results[0]].ty().cloned())).collect();
    plan.splice(entry, preheader, region);
    plan.splice(region, middle, exit);
    plan.connect(entry, scalar_preheader);
    plan.nodes[entry].successors.reverse();
    plan.connect(scalar_preheader, scalar_header);
    let mut starts = starts.into_iter();
    for text in &scalar.instructions {
        let resume = starts.next().map(|(start, ty)| {
            plan.define(At::End(scalar_preheader), NewRecipe::phi([(start, entry)]).named("resume").typed(ty))
        });
        let mut wrapped = NewRecipe::wrapped(text, resume.transpose()?);
        wrapped.labels = vec![Label::Node(scalar_preheader); wrapped.operands.len()];
        plan.insert(At::End(scalar_header), wrapped)?;
    }
    Ok(())
}

/// The comparison that sends short trips to the scalar loop.
fn minimum_check(plan: &Plan) -> Option<RecipeId> {
    let check = plan.defining_recipe(plan[plan.branch(plan.entry)?].operand(0)?)?;
    (plan[check].is(Opcode::ICmp) && plan[check].operand(0) == plan.symbol(Symbol::TripCount)).then_some(check)
}

/// Makes the scalar loop run at least the last iteration. `middle` branches to the exit or to that loop.
pub(super) fn require_remainder(plan: &mut Plan, middle: NodeId) -> Result<(), PassError> {
    plan.branch(middle).map_or(Ok(()), |branch| plan.erase(branch))?;
    plan.remove_edge(middle, plan[middle].successors[0])?;
    if let Some(check) = minimum_check(plan) {
        plan.recipes[check].detail = Detail::Predicate(Predicate::Ule);
        plan.forget_text(check);
    }
    Ok(())
}

pub(super) fn erase_unreached_exits(plan: &mut Plan) -> Result<(), PassError> {
    let is_unreached = |&node: &NodeId| {
        plan[node].kind == NodeKind::IrBlock && plan[node].predecessors.is_empty() && node != plan.entry
    };
    for exit in plan.nodes().filter(is_unreached).collect::<Vec<_>>() {
        plan.erase_all(&plan.recipes_in(exit).collect::<Vec<_>>())?;
        plan.erase_block(exit)?;
    }
    Ok(())
}

/// `problem`, and for `-O0` IR what to do about its real cause.
pub(super) fn advice(plan: &Plan, problem: String) -> String {
    match plan.scalar_loop.as_ref().is_some_and(|scalar| scalar.unoptimized) {
        true => "this looks like `-O0` IR, with its variables in memory: run \
                 `opt -passes='sroa,instcombine<no-verify-fixpoint>,simplifycfg,loop-rotate,loop-mssa(licm)'` first \
                 (compile with `-Xclang -disable-O0-optnone`, or `opt` skips the function)"
            .into(),
        false => problem,
    }
}

/// The parts of a widened plan whose VF, UF and vector trip count are still symbols.
pub(super) struct VectorLoop {
    pub region: NodeId,
    pub preheader: NodeId,
    pub header: NodeId,
    pub latch: NodeId,
    pub middle: NodeId,
    pub early_exit: Option<NodeId>,
    /// The canonical induction's value.
    pub index: ValueId,
    pub vector_trip_count: ValueId,
    pub vf: Vf,
    pub scalar_preheader: Option<NodeId>,
    pub remainder: Remainder,
}

impl VectorLoop {
    /// For a pass that changes how many iterations run at once.
    pub fn of(plan: &Plan) -> Result<VectorLoop, PassError> {
        let shape = VectorLoop::with_checks(plan)?;
        if plan[shape.preheader].predecessors.iter().any(|&from| from != plan.entry) {
            return decline("run-time checks stand before the loop, and they depend on VF and UF");
        }
        Ok(shape)
    }

    pub fn with_checks(plan: &Plan) -> Result<VectorLoop, PassError> {
        let skeleton = plan.skeleton();
        let (Some(region), Some(header), Some(latch)) = (skeleton.region, skeleton.header, skeleton.latch) else {
            return decline("the plan has no loop region");
        };
        let index =
            plan.phis(header).find(|&phi| plan[phi].kind == Kind::CanonicalIv).and_then(|phi| plan[phi].result());
        let (&[vf], Some(index)) = (plan.vfs(), index) else {
            return decline("the plan is not widened: it needs one `VF={N}` in its name, and a canonical induction");
        };
        let symbolic = |symbol| {
            plan.symbol(symbol)
                .filter(|&value| plan[value].spelling == Spelling::Own && plan[value].definition == Definition::LiveIn)
        };
        let (Some(_), Some(vector_trip_count)) = (symbolic(Symbol::VfTimesUf), symbolic(Symbol::VectorTripCount))
        else {
            return decline("`VF * UF` and the vector trip count must still be symbols");
        };
        let (&[preheader], &[middle] | &[_, middle]) = (plan[region].predecessors(), plan[region].successors()) else {
            return decline("the loop region must have one predecessor and one successor");
        };
        if plan[preheader].is_region() || plan[middle].is_region() {
            return decline("a block must stand before the loop region, and one after it");
        }
        let early_exit = plan[region].successors.first().copied().filter(|&first| first != middle);
        let last_branch = if early_exit.is_some() { Kind::BranchOnTwoConds } else { Kind::BranchOnCount };
        let counts = plan.branch(latch).is_some_and(|branch| plan[branch].kind == last_branch);
        let blocks = plan.walk_deep(Some(region));
        let branches = |&block: &NodeId| plan[block].successors.len() > 1 && !plan.in_replicator(block);
        let is_odd_region = |&node: &NodeId| {
            plan[node].kind == NodeKind::Replicator
                && (super::guard::Guard::of(plan, node).is_none()
                    || plan[node].predecessors.len() != 1
                    || plan[node].successors.len() != 1)
        };
        if !counts || blocks.iter().any(branches) || blocks.iter().any(is_odd_region) {
            return decline("the loop must be free of branches, other than masks' and a last `branch-on-count`");
        }
        let (scalar_preheader, remainder) = (skeleton.scalar_preheader, skeleton.remainder);
        Ok(VectorLoop {
            region,
            preheader,
            header,
            latch,
            middle,
            early_exit,
            index,
            vector_trip_count,
            vf,
            scalar_preheader,
            remainder,
        })
    }

    pub fn minimum_check(&self, plan: &Plan) -> Option<RecipeId> {
        minimum_check(plan)
    }

    /// The recipes of the middle block that still work on all lanes, as those that pick a reduction's best lane do.
    pub fn wide_after_loop(&self, plan: &Plan) -> Vec<RecipeId> {
        plan.recipes_in(self.middle).filter(|&id| self.is_wide_after_loop(plan, id)).collect()
    }

    pub fn is_wide_after_loop(&self, plan: &Plan, id: RecipeId) -> bool {
        let recipe = &plan[id];
        recipe.block == self.middle
            && recipe.form == Form::Widen
            && recipe.effect() == Effect::Pure
            && !recipe.kind.is_phi()
    }

    /// The recipes after the loop that use a value of `recipes`, each with that value.
    pub fn escapes(&self, plan: &Plan, recipes: &[RecipeId]) -> Vec<(RecipeId, ValueId)> {
        let values = recipes.iter().flat_map(|&recipe| plan[recipe].results()).copied();
        let uses = values.flat_map(|value| plan[value].uses().iter().map(move |used| (used.recipe, value)));
        uses.filter(|&(user, _)| !plan.lies_in(plan[user].block, self.region)).collect()
    }
}
