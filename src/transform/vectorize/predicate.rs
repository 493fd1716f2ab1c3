//! Turns the body's branches into masks and its joins into blends, and lines its blocks up.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::nest::{Nest, is_hint};
use crate::ir::{Opcode, Predicate, Type};
use crate::plan::{At, Kind, Label, NewRecipe, NodeId, Plan, RecipeId, ValueId};
use crate::transform::PassError;

/// `None` is the mask with every lane set.
type Mask = Option<ValueId>;

/// Gives the mask of each recipe that does not run in every iteration.
pub(super) fn linearize(plan: &mut Plan, nest: &Nest) -> Result<FxHashMap<RecipeId, ValueId>, PassError> {
    let hints: Vec<_> = nest.recipes.iter().copied().filter(|&recipe| is_hint(&plan[recipe])).collect();
    plan.erase_all(&hints)?;
    let nodes = plan.walk_deep(Some(nest.region));
    let mut masks = Masks { plan, of_node: FxHashMap::from_iter([(nest.region, None)]), of_edge: FxHashMap::default() };
    let mut of_recipe = FxHashMap::default();
    let mut children = IndexMap::<Option<NodeId>, Vec<NodeId>, FxBuildHasher>::default();
    for node in nodes {
        children.entry(masks.plan[node].parent).or_default().push(node);
        let mask = match nest.runs_with.get(&node) {
            Some(above) => masks.of_node[above],
            None => masks.join(node)?,
        };
        masks.of_node.insert(node, mask);
        masks.blend_phis(node)?;
        of_recipe.extend(mask.iter().flat_map(|&mask| masks.plan.recipes_in(node).map(move |recipe| (recipe, mask))));
        masks.split(node, mask)?;
    }
    children.into_values().try_for_each(|siblings| line_up(plan, &siblings))?;
    Ok(of_recipe)
}

struct Masks<'p> {
    plan: &'p mut Plan,
    of_node: FxHashMap<NodeId, Mask>,
    of_edge: FxHashMap<(NodeId, NodeId), Mask>,
}

impl Masks<'_> {
    fn emit(
        &mut self,
        at: At,
        kind: impl Into<Kind>,
        operands: impl IntoIterator<Item = ValueId>,
    ) -> Result<ValueId, PassError> {
        Ok(self.plan.define(at, NewRecipe::new(kind, operands).typed(Type::BOOL))?)
    }

    fn any_of(&mut self, at: At, masks: Vec<ValueId>) -> Result<Mask, PassError> {
        masks.into_iter().try_fold(None, |all: Mask, mask| {
            all.map_or(Ok(mask), |all| self.emit(at, Opcode::Or, [all, mask])).map(Some)
        })
    }

    fn join(&mut self, block: NodeId) -> Result<Mask, PassError> {
        let mut sources = self.plan[block].predecessors.to_vec();
        sources.sort_unstable();
        sources.dedup();
        let masks: Option<Vec<_>> = sources.into_iter().map(|from| self.of_edge[&(from, block)]).collect();
        let at = self.plan[block].first.map_or(At::End(block), At::Before);
        masks.map_or(Ok(None), |masks| self.any_of(at, masks))
    }

    /// Header phis and the LCSSA phis after inner loops stay.
    fn blend_phis(&mut self, block: NodeId) -> Result<(), PassError> {
        let plan = &mut *self.plan;
        if plan[block].predecessors.iter().all(|&from| plan[from].is_region()) {
            return Ok(());
        }
        for phi in plan.recipes_in(block).filter(|&recipe| plan[recipe].kind.is_phi()).collect::<Vec<_>>() {
            let mut blend = plan.describe(phi);
            let masks = blend
                .labels
                .drain(..)
                .map(|label| if let Label::Node(from) = label { self.of_edge[&(from, block)] } else { None });
            let pairs: Vec<_> = blend.operands.iter().copied().zip(masks).collect();
            let (result, first) = (plan[phi].results[0], pairs[0].0);
            let others: Vec<_> = pairs
                .iter()
                .filter(|pair| pair.0 != first)
                .flat_map(|&(value, mask)| [Some(value), mask])
                .flatten()
                .collect();
            let operands = std::iter::once(first).chain(others.iter().copied());
            let blend =
                NewRecipe { results: blend.results, origin: blend.origin, ..NewRecipe::new(Kind::Blend, operands) };
            let value = if others.is_empty() { first } else { plan.define(At::Before(phi), blend)? };
            plan.replace_uses(result, value)?;
            plan.erase(phi)?;
        }
        Ok(())
    }

    /// Gives each edge out of `node` its mask, and erases the branch.
    fn split(&mut self, node: NodeId, mask: Mask) -> Result<(), PassError> {
        let targets = self.plan[node].successors.to_vec();
        let Some(branch) = self.plan.branch(node) else {
            self.of_edge.extend(targets.into_iter().map(|to| ((node, to), mask)));
            return Ok(());
        };
        let (at, operands) = (At::Before(branch), Vec::from_iter(self.plan[branch].operands()));
        if targets.is_empty() {
            // An inner loop that is masked off runs once, doing nothing.
            if let Some(mask) = mask {
                let always = self.plan.typed_live_in("true", Type::BOOL);
                let leaves = self.emit(at, Opcode::Select, [mask, operands[0], always])?;
                self.plan.set_operand(branch, 0, leaves)?;
            }
            return Ok(());
        }
        let is_switch = self.plan[branch].is(Opcode::Switch);
        let otherwise = targets[usize::from(!is_switch)];
        let mut conditions = IndexMap::<NodeId, Vec<ValueId>, FxBuildHasher>::default();
        let cases = targets.iter().zip(&operands).skip(is_switch.into());
        for (&to, &operand) in cases.filter(|case| *case.0 != otherwise) {
            let matches = NewRecipe::icmp(Predicate::Eq, operands[0], operand).typed(Type::BOOL);
            conditions.entry(to).or_default().push(if is_switch { self.plan.define(at, matches)? } else { operand });
        }
        let mut taken = Vec::new();
        for (to, conditions) in conditions {
            taken.extend(self.any_of(at, conditions)?.map(|condition| (to, condition)));
        }
        match self.any_of(at, taken.iter().map(|edge| edge.1).collect())? {
            Some(any) => taken.push((otherwise, self.emit(at, Kind::Not, [any])?)),
            None => _ = self.of_edge.insert((node, otherwise), mask),
        }
        for (to, condition) in taken {
            // A plain `and` would let poison from an inactive lane's condition through.
            let edge = mask.map_or(Ok(condition), |mask| self.emit(at, Kind::LogicalAnd, [mask, condition]))?;
            self.of_edge.insert((node, to), Some(edge));
        }
        Ok(self.plan.erase(branch)?)
    }
}

/// Chains `siblings` in their order, and merges the blocks that then touch.
fn line_up(plan: &mut Plan, siblings: &[NodeId]) -> Result<(), PassError> {
    for &node in siblings {
        plan.nodes[node].successors.clear();
        plan.nodes[node].predecessors.clear();
    }
    siblings.windows(2).for_each(|pair| plan.connect(pair[0], pair[1]));
    let mut last = siblings[0];
    for &node in &siblings[1..] {
        if plan[last].is_region() || plan[node].is_region() {
            last = node;
        } else {
            plan.merge_blocks(last, node)?;
        }
    }
    Ok(())
}
