//! The region-aware dominator tree.
//!
//! A region is a node of the tree's graph, with one edge to its entry; its successors follow its exiting block.
//! Implied back edges are left out: their targets dominate their sources, so they change nothing.

use std::cell::OnceCell;

use slotmap::{Key, SecondaryMap};
use smallvec::SmallVec;

use super::{Definition, NodeId, Plan, RecipeId, ValueId, slot};
use crate::graph::{Dominators, Graph, path_avoiding};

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
    pub(crate) plan: &'p Plan,
    pub(crate) tree: Dominators,
    /// By slot: each node, and the nodes that its edges in the tree's graph lead to.
    edges: SmallVec<[(NodeId, &'p [NodeId]); 32]>,
    positions: OnceCell<SecondaryMap<RecipeId, u32>>,
}

impl<'p> DominatorTree<'p> {
    /// Builds the tree, in time linear in the number of nodes and edges.
    pub fn new(plan: &'p Plan) -> Self {
        let mut edges = SmallVec::<[(NodeId, &[NodeId]); 32]>::from_elem((NodeId::null(), &[]), plan.node_slots);
        for (id, node) in &plan.nodes {
            let targets = if node.entry.is_some() {
                node.entry.as_slice()
            } else if node.successors.is_empty() && node.parent.is_some() {
                plan.left_through(id)
                    .map(|left| &plan[left].successors[..])
                    .find(|next| !next.is_empty())
                    .unwrap_or(&[])
            } else {
                &node.successors
            };
            edges[slot(id) as usize] = (id, targets);
        }
        let successors = |node: u32| edges[node as usize].1.iter().map(|&next| slot(next));
        let tree = Dominators::from_successors(plan.node_slots, slot(plan.entry), successors);
        DominatorTree { plan, tree, edges, positions: OnceCell::new() }
    }

    /// Whether a path leads from the plan's entry to `node`.
    pub fn is_reachable(&self, node: NodeId) -> bool {
        self.tree.is_reachable(self.number(node))
    }

    /// Whether every path from the entry to `b` passes `a`. A node dominates itself.
    pub fn dominates(&self, a: NodeId, b: NodeId) -> bool {
        self.tree.dominates(self.number(a), self.number(b))
    }

    /// The nearest other block that dominates `node`. The entry has none.
    pub fn immediate_dominator(&self, node: NodeId) -> Option<NodeId> {
        self.block_from(self.tree.parent(self.number(node))?)
    }

    /// The nearest block that dominates both nodes.
    pub fn nearest_common_dominator(&self, a: NodeId, b: NodeId) -> Option<NodeId> {
        self.block_from(self.tree.nearest_common(self.number(a), self.number(b))?)
    }

    /// Whether `a` comes strictly before `b` on every path to `b`.
    pub fn recipe_dominates(&self, a: RecipeId, b: RecipeId) -> bool {
        let plan = self.plan;
        if plan[a].block != plan[b].block {
            return self.dominates(plan[a].block, plan[b].block);
        }
        let positions =
            self.positions.get_or_init(|| plan.nodes().flat_map(|block| plan.recipes_in(block).zip(0..)).collect());
        positions[a] < positions[b] && self.is_reachable(plan[a].block)
    }

    /// Whether `value` may be an ordinary operand of `user`.
    pub fn is_available(&self, value: ValueId, user: RecipeId) -> bool {
        match self.plan[value].definition {
            Definition::Recipe(definition) => self.recipe_dominates(definition, user),
            _ => self.is_available_at_end(value, self.plan[user].block),
        }
    }

    /// Whether `value` may come in to a phi from `block`.
    #[inline]
    pub fn is_available_at_end(&self, value: ValueId, block: NodeId) -> bool {
        match self.plan[value].definition {
            Definition::LiveIn => true,
            Definition::Recipe(definition) => {
                self.tree.dominates(slot(self.plan[definition].block), self.number(block))
            }
            Definition::Region(region) => self.dominates(region, block),
            Definition::Undefined => false,
        }
    }

    /// The blocks of a shortest path from the entry to `to` that does not pass `avoided` on the way.
    pub fn path_avoiding(&self, to: NodeId, avoided: NodeId) -> Option<Vec<NodeId>> {
        let path = path_avoiding(&self.graph(), slot(self.plan.entry), self.number(to), self.number(avoided))?;
        Some(path.into_iter().map(|number| self.node(number)).filter(|&node| !self.plan[node].is_region()).collect())
    }

    /// Whether `block` is the entry of a loop region, at any depth, or the target of a back edge.
    pub fn is_header(&self, block: NodeId) -> bool {
        self.plan.incoming_edges(block).iter().any(|&from| self.is_back_edge(from, block))
            || self.plan.entered_through(block).any(|node| self.plan[node].kind == super::NodeKind::Loop)
    }

    pub(crate) fn is_back_edge(&self, from: NodeId, to: NodeId) -> bool {
        self.tree.dominates(slot(to), slot(from))
    }

    /// The tree's graph, over slots.
    pub(crate) fn graph(&self) -> Graph {
        Graph::new(self.edges.len(), |node| self.edges[node as usize].1.iter().map(|&next| slot(next)))
    }

    pub(crate) fn node(&self, number: u32) -> NodeId {
        self.edges[number as usize].0
    }

    #[inline]
    fn number(&self, node: NodeId) -> u32 {
        slot(self.plan.entry_block(node))
    }

    /// The node of this number if it is a block, or else the nearest block above it.
    fn block_from(&self, number: u32) -> Option<NodeId> {
        let upwards = std::iter::successors(Some(number), |&number| self.tree.parent(number));
        upwards.map(|number| self.node(number)).find(|&node| !self.plan[node].is_region())
    }
}
