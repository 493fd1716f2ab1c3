//! The region-aware dominator tree of a plan, with its recipes and values.

use std::cell::OnceCell;

use slotmap::SecondaryMap;

use super::{Definition, Incoming, NodeId, Plan, RecipeId, ValueId};
use crate::graph;

/// Dominance among a plan's blocks, regions and recipes. It borrows the plan, so it is never out of date.
///
/// A region dominates what its entry block dominates. An unreachable node dominates nothing and is dominated by nothing.
///
/// ```
/// use vplanck::plan::{DominatorTree, Plan};
///
/// let plan: Plan = "VPlan 'diamond' {
/// top:
///   EMIT branch-on-cond ir<%c>
/// Successor(s): left, join
/// left:
/// Successor(s): join
/// join:
///   EMIT-SCALAR vp<%0> = phi [ ir<1>, left ], [ ir<2>, top ]
/// No successors
/// }".parse()?;
/// let [top, left, join] = plan.walk_deep(None)[..] else { panic!() };
/// let tree = DominatorTree::new(&plan);
/// assert_eq!(tree.immediate_dominator(join), Some(top));
/// assert!(!tree.dominates(left, join));
///
/// let phi = plan.phis(join).next().unwrap();
/// assert_eq!(tree.incoming(phi, 0).unwrap().block, left);
/// # Ok::<(), vplanck::ReadError>(())
/// ```
#[derive(Debug)]
pub struct DominatorTree<'p> {
    pub(crate) inner: graph::DominatorTree<'p, Plan>,
    positions: OnceCell<SecondaryMap<RecipeId, u32>>,
}

impl<'p> DominatorTree<'p> {
    /// Builds the tree, in time linear in the number of nodes and edges.
    #[inline]
    pub fn new(plan: &'p Plan) -> Self {
        DominatorTree { inner: graph::DominatorTree::of_consistent(plan, plan.node_slots), positions: OnceCell::new() }
    }

    /// Whether a path leads from the plan's entry to `node`.
    pub fn is_reachable(&self, node: NodeId) -> bool {
        self.inner.is_reachable(node)
    }

    /// Whether every path from the entry to `b` passes `a`. A node dominates itself.
    pub fn dominates(&self, a: NodeId, b: NodeId) -> bool {
        self.inner.dominates(a, b)
    }

    /// The nearest other block that dominates `node`. The entry has none.
    pub fn immediate_dominator(&self, node: NodeId) -> Option<NodeId> {
        self.inner.immediate_dominator(node)
    }

    /// The nearest block that dominates both nodes.
    pub fn nearest_common_dominator(&self, a: NodeId, b: NodeId) -> Option<NodeId> {
        self.inner.nearest_common_dominator(a, b)
    }

    /// Whether `a` comes strictly before `b` on every path to `b`.
    pub fn recipe_dominates(&self, a: RecipeId, b: RecipeId) -> bool {
        let plan = self.inner.graph;
        if plan[a].block != plan[b].block {
            return self.dominates(plan[a].block, plan[b].block);
        }
        let positions =
            self.positions.get_or_init(|| plan.nodes().flat_map(|block| plan.recipes_in(block).zip(0..)).collect());
        positions[a] < positions[b] && self.is_reachable(plan[a].block)
    }

    /// Whether `value` may be an ordinary operand of `user`.
    pub fn is_available(&self, value: ValueId, user: RecipeId) -> bool {
        match self.inner.graph[value].definition {
            Definition::Recipe(definition) => self.recipe_dominates(definition, user),
            _ => self.is_available_at_end(value, self.inner.graph[user].block),
        }
    }

    /// Whether `value` may come in to a phi from `block`.
    #[inline]
    pub fn is_available_at_end(&self, value: ValueId, block: NodeId) -> bool {
        match self.inner.graph[value].definition {
            Definition::LiveIn => true,
            Definition::Recipe(definition) => self.dominates(self.inner.graph[definition].block, block),
            Definition::Region(region) => self.dominates(region, block),
            Definition::Undefined => false,
        }
    }

    /// The blocks of a shortest path from the entry to `to` that does not pass `avoided` on the way.
    pub fn path_avoiding(&self, to: NodeId, avoided: NodeId) -> Option<Vec<NodeId>> {
        self.inner.path_avoiding(to, avoided)
    }

    /// Whether `block` is the entry of a loop region, at any depth, or the target of a back edge.
    pub fn is_header(&self, block: NodeId) -> bool {
        self.inner.is_header(block)
    }

    /// The incoming block of operand `index` of `phi`.
    ///
    /// There is none if the recipe is not a phi, has no such operand, or does not fit its block's edges.
    pub fn incoming(&self, phi: RecipeId, index: usize) -> Option<Incoming> {
        let recipe = &self.inner.graph[phi];
        recipe.operand(index).and_then(|_| self.inner.incoming_of_one(recipe.block, phi, index))
    }

    /// The incoming block of each operand of `phi`.
    pub fn all_incoming(&self, phi: RecipeId) -> Vec<Option<Incoming>> {
        self.inner.incoming(self.inner.graph[phi].block, phi)
    }

    /// The node with this number in the tree's graph.
    pub(crate) fn node(&self, number: u32) -> NodeId {
        self.inner.node(number).unwrap_or_default()
    }
}
