//! Walking a plan, shallow and deep, and its graph with the regions flattened away.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{NodeId, NodeKind, Plan, RecipeId};
use crate::graph::walk;

impl Plan {
    /// A block's recipes, in order. Collect them first to edit as you go.
    pub fn recipes_in(&self, block: NodeId) -> impl Iterator<Item = RecipeId> {
        std::iter::successors(self[block].first, |&recipe| self[recipe].next)
    }

    /// The phis at the start of a block. An unknown recipe may be a new kind of phi, so it does not end them.
    pub fn phis(&self, block: NodeId) -> impl Iterator<Item = RecipeId> {
        self.recipes_in(block)
            .filter(|&recipe| self[recipe].kind != super::Kind::Unknown)
            .take_while(|&recipe| self[recipe].kind.is_phi())
    }

    /// The branch that ends a block.
    pub fn branch(&self, block: NodeId) -> Option<RecipeId> {
        self[block].last.filter(|&last| self[last].kind.is_branch())
    }

    /// The nodes directly in `region`, or at the top level, that its entry reaches.
    /// Each comes before its successors, except along cycles.
    pub fn walk_shallow(&self, region: Option<NodeId>) -> Vec<NodeId> {
        region
            .map_or(Some(self.entry), |region| self[region].entry)
            .map_or_else(Vec::new, |entry| self.siblings_from(entry))
    }

    /// As [`walk_shallow`](Self::walk_shallow), with each region followed by all that lies in it.
    pub fn walk_deep(&self, region: Option<NodeId>) -> Vec<NodeId> {
        let (mut order, mut work) = (Vec::new(), self.walk_shallow(region));
        work.reverse();
        while let Some(node) = work.pop() {
            order.push(node);
            if self[node].is_region() {
                work.extend(self.walk_shallow(Some(node)).into_iter().rev());
            }
        }
        order
    }

    /// The recipes in the blocks of [`walk_deep`](Self::walk_deep). A definition comes before the uses that it dominates.
    pub fn walk_recipes(&self, region: Option<NodeId>) -> Vec<RecipeId> {
        self.walk_deep(region).into_iter().flat_map(|node| self.recipes_in(node)).collect()
    }

    /// Every node, reachable or not, in no particular order.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.nodes.keys()
    }

    /// The number of recipes, wrapped IR instructions included.
    pub fn recipe_count(&self) -> usize {
        self.recipes.len()
    }

    /// Reverse postorder among siblings.
    pub(super) fn siblings_from(&self, entry: NodeId) -> Vec<NodeId> {
        let neighbours = |node: NodeId| self[node].successors.iter();
        let (mut order, mut seen) = (Vec::new(), FxHashSet::from_iter([entry]));
        let mut stack = vec![(entry, neighbours(entry))];
        while let Some((node, rest)) = stack.last_mut() {
            match rest.find(|&&next| self[next].parent == self[entry].parent && seen.insert(next)) {
                Some(&next) => stack.push((next, neighbours(next))),
                None => {
                    order.push(*node);
                    stack.pop();
                }
            }
        }
        order.reverse();
        order
    }

    /// The block where `node` starts: itself, or a region's entry through any depth of nesting.
    pub fn entry_block(&self, node: NodeId) -> NodeId {
        walk::entry_block(self, node)
    }

    /// The block where `node` ends: itself, or a region's exiting node through any depth of nesting.
    pub fn exiting_block(&self, node: NodeId) -> NodeId {
        walk::exiting_block(self, node)
    }

    /// The block that a phi's label stands for, unless the node has been erased.
    pub(crate) fn label_block(&self, label: NodeId) -> Option<NodeId> {
        self.contains(label).then(|| self.exiting_block(label))
    }

    /// The regions around `node`, from the inside out.
    pub fn enclosing_regions(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self[node].parent, |&region| self[region].parent)
    }

    pub(crate) fn lies_in(&self, node: NodeId, region: NodeId) -> bool {
        node == region || self.enclosing_regions(node).any(|around| around == region)
    }

    pub(crate) fn in_replicator(&self, node: NodeId) -> bool {
        walk::in_replicator(self, node)
    }

    pub(crate) fn is_entry(&self, node: NodeId) -> bool {
        walk::is_entry(self, node)
    }

    pub(crate) fn is_exiting(&self, node: NodeId) -> bool {
        walk::is_exiting(self, node)
    }

    /// `node`, then each region that starts with it, from the inside out.
    pub(crate) fn entered_through(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        walk::entered_through(self, node)
    }

    /// `node`, then each region that ends with it, from the inside out.
    pub(crate) fn left_through(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        walk::left_through(self, node)
    }

    /// The blocks that may run right after `block`, across region boundaries and implied back edges.
    pub fn flat_successors(&self, block: NodeId) -> Vec<NodeId> {
        let mut targets = Vec::new();
        for node in self.left_through(block) {
            targets.extend(self[node].successors.iter().map(|&next| self.entry_block(next)));
            targets.extend((self[node].kind == NodeKind::Loop).then(|| self.entry_block(node)));
        }
        targets
    }

    /// The blocks that may run right before `block`, across region boundaries and implied back edges.
    pub fn flat_predecessors(&self, block: NodeId) -> Vec<NodeId> {
        self.incoming_edges(block).into_vec()
    }

    pub(crate) fn incoming_edges(&self, block: NodeId) -> SmallVec<[NodeId; 4]> {
        walk::flat_predecessors(self, block, |node| self[node].predecessors.iter().copied())
    }

    /// The first top-level loop region.
    pub fn vector_loop(&self) -> Option<NodeId> {
        self.walk_shallow(None).into_iter().find(|&node| self[node].kind == NodeKind::Loop)
    }
}
