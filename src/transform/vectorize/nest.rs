//! The loop's shape, and whether each of its instructions can run for several iterations at once.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::excerpt;
use crate::digraph::{Digraph, Dominators};
use crate::ir::{Attributes, Flags, Opcode, Type, intrinsic};
use crate::plan::{Detail, Effect, Kind, NodeId, NodeKind, Plan, Recipe, RecipeId, Skeleton, ValueId};
use crate::transform::{PassError, decline};

pub(super) struct Nest {
    pub region: NodeId,
    pub preheader: NodeId,
    pub header: NodeId,
    pub middle: NodeId,
    pub scalar_preheader: NodeId,
    /// Each definition before its uses, inner loops included.
    pub recipes: Vec<RecipeId>,
    pub has_inner_loops: bool,
    /// For a node that runs whenever its immediate dominator does, that dominator.
    pub runs_with: FxHashMap<NodeId, NodeId>,
    /// The nodes that run in every iteration.
    pub unconditional: FxHashSet<NodeId>,
    /// Values of the loop that are the same in every iteration, and can be computed before it.
    invariant: FxHashSet<ValueId>,
}

pub(super) fn name(plan: &Plan, value: ValueId) -> String {
    format!("`{}`", excerpt(plan[value].ir_text().unwrap_or("a mask")))
}

pub(super) fn is_hint(recipe: &Recipe) -> bool {
    recipe.callee().is_some_and(intrinsic::is_hint)
}

impl Nest {
    pub fn new(plan: &Plan, has_side_exits: bool) -> Result<Nest, PassError> {
        let Skeleton {
            region: Some(region),
            preheader: Some(preheader),
            middle: Some(middle),
            scalar_preheader: Some(scalar_preheader),
            ..
        } = plan.skeleton()
        else {
            return decline("only a plan that was built from IR, and has its regions, is widened");
        };
        let nodes = plan.walk_deep(Some(region));
        let recipes: Vec<_> = nodes.iter().flat_map(|&node| plan.recipes_in(node)).collect();
        recipes.iter().try_for_each(|&recipe| obstacle(plan, &plan[recipe]).map_or(Ok(()), decline))?;
        let inner: Vec<_> = nodes.iter().copied().filter(|&node| plan[node].kind == NodeKind::Loop).collect();
        let mut nest = Nest {
            region,
            preheader,
            header: plan.entry_block(region),
            middle,
            scalar_preheader,
            recipes,
            has_inner_loops: !inner.is_empty(),
            runs_with: FxHashMap::default(),
            unconditional: FxHashSet::from_iter([region]),
            invariant: FxHashSet::default(),
        };
        std::iter::once(&region).chain(&inner).try_for_each(|&region| nest.find_equivalent_nodes(plan, region))?;
        for node in nodes {
            if nest.runs_with.get(&node).is_some_and(|above| nest.unconditional.contains(above)) {
                nest.unconditional.insert(node);
            }
        }
        for recipe in nest.recipes.iter().map(|&recipe| &plan[recipe]) {
            let can_run_early = recipe.effect() == Effect::Pure
                || (recipe.effect() == Effect::Traps && nest.unconditional.contains(&recipe.block) && !has_side_exits)
                || super::widen::is_safe_division(plan, recipe) && has_side_exits;
            if can_run_early
                && !recipe.kind.is_phi()
                && recipe.operands().all(|operand| nest.is_invariant(plan, operand))
            {
                nest.invariant.extend(recipe.results());
            }
        }
        nest.check_lockstep(plan, &inner)?;
        Ok(nest)
    }

    pub fn contains(&self, plan: &Plan, node: NodeId) -> bool {
        plan[node].parent.is_some()
    }

    pub fn is_invariant(&self, plan: &Plan, value: ValueId) -> bool {
        plan.defining_node(value).is_none_or(|node| !self.contains(plan, node)) || self.invariant.contains(&value)
    }

    fn find_equivalent_nodes(&mut self, plan: &Plan, region: NodeId) -> Result<(), PassError> {
        let nodes = plan.walk_shallow(Some(region));
        self.runs_with.insert(nodes[0], region);
        if nodes.len() == 1 {
            return Ok(());
        }
        let number: FxHashMap<_, _> = nodes.iter().copied().zip(0..).collect();
        let graph =
            Digraph::new(nodes.len(), |node| plan[nodes[node as usize]].successors.iter().map(|next| number[next]));
        if graph.edges().any(|(from, to)| to <= from) {
            return decline(
                "the loop's body has a cycle with several entries; run `opt -passes=fix-irreducible` first",
            );
        }
        let (before, after) = (Dominators::new(&graph, 0), Dominators::new(&graph.reversed(), nodes.len() as u32 - 1));
        for (&node, number) in nodes.iter().zip(0..) {
            let above = before.parent(number).filter(|&above| after.dominates(number, above));
            self.runs_with.extend(above.map(|above| (node, nodes[above as usize])));
        }
        Ok(())
    }

    /// All lanes go through an inner loop together, so neither entering it nor leaving it may depend on the lane.
    fn check_lockstep(&self, plan: &Plan, inner: &[NodeId]) -> Result<(), PassError> {
        if inner.is_empty() {
            return Ok(());
        }
        let is_source = |recipe: &Recipe| {
            recipe.kind.is_phi() && (recipe.block == self.header || plan[recipe.block].predecessors.len() > 1)
        };
        let mut work: Vec<_> = self
            .recipes
            .iter()
            .map(|&recipe| &plan[recipe])
            .filter(|it| is_source(it))
            .filter_map(Recipe::result)
            .collect();
        let mut varying = FxHashSet::default();
        while let Some(value) = work.pop() {
            if varying.insert(value) {
                work.extend(plan.users(value).filter_map(Recipe::result));
            }
        }
        let splits_lanes =
            |block: NodeId| plan.branch(block).is_some_and(|branch| varying.contains(&plan[branch].operands[0].value));
        let mut divergent = FxHashSet::default();
        for node in plan.walk_deep(Some(self.region)) {
            let by_edges =
                || plan[node].predecessors.iter().any(|from| divergent.contains(from) || splits_lanes(*from));
            if self.runs_with.get(&node).map_or_else(by_edges, |above| divergent.contains(above)) {
                divergent.insert(node);
            }
        }
        match inner.iter().find(|&&region| divergent.contains(&region) || splits_lanes(plan.exiting_block(region))) {
            Some(&region) => decline(format!(
                "how often the inner loop at `{}` runs differs between iterations of this one; the inner loop has a plan of its own",
                excerpt(plan[plan.entry_block(region)].name())
            )),
            None => Ok(()),
        }
    }
}

fn obstacle(plan: &Plan, recipe: &Recipe) -> Option<String> {
    let callee = || {
        recipe
            .callee()
            .filter(|name| !name.is_empty())
            .map_or("a function pointer".into(), |name| format!("`@{}`", excerpt(name)))
    };
    let types = recipe.operands().chain(recipe.result()).filter_map(|value| plan[value].ty());
    let odd_type = types.into_iter().find(|ty| !ty.is_scalar());
    Some(match (recipe.kind, &recipe.detail, recipe.effect()) {
        _ if is_hint(recipe) && recipe.result().is_none() => return None,
        (_, Detail::Call(call), _) if call.attributes.contains(Attributes::CONVERGENT) => {
            format!(
                "the call to {} is convergent, and widening would change which threads run it together; move it out of the loop",
                callee()
            )
        }
        (_, Detail::Call(_), Effect::Writes) => {
            format!(
                "the call to {} may have effects; inline it, or mark it `memory(none) nounwind willreturn`",
                callee()
            )
        }
        _ if recipe.flags.intersects(Flags::VOLATILE | Flags::ATOMIC) => {
            format!(
                "a volatile or atomic `{}` must run one iteration at a time; move it out of the loop",
                recipe.kind.name()
            )
        }
        _ if odd_type.is_some() => {
            let ty = odd_type.map(Type::to_string).unwrap_or_default();
            format!(
                "a `{}` works on `{}`, which cannot be a vector's lane; `opt -passes=sroa,scalarizer` may split it",
                recipe.kind.name(),
                excerpt(&ty)
            )
        }
        (Kind::Op(Opcode::Load | Opcode::Store), Detail::Bytes(_), _) => return None,
        (Kind::Op(opcode), Detail::Opaque, _) | (Kind::Op(opcode), _, Effect::Writes) => {
            format!("`{opcode}` has no vector form here; move it out of the loop")
        }
        _ => return None,
    })
}
