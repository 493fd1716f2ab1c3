//! A plan as a [`Graph`], on which its dominator tree and its rules of structure and dominance stand.

use slotmap::Key;

use super::{Definition, Label, NodeId, NodeKind, Plan, RecipeId, ValueId, slot};
use crate::graph::{Graph, PhiClass, Region};

impl Graph for Plan {
    type Node = NodeId;
    type Op = RecipeId;
    type Value = ValueId;

    #[inline]
    fn entry(&self) -> NodeId {
        self.entry
    }

    #[inline]
    fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.nodes.keys()
    }

    #[inline]
    fn successors(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self[node].successors.iter().copied()
    }

    #[inline]
    fn predecessors(&self, node: NodeId) -> Option<impl Iterator<Item = NodeId>> {
        Some(self[node].predecessors.iter().copied())
    }

    #[inline]
    fn region(&self, node: NodeId) -> Option<Region<NodeId>> {
        let node = &self[node];
        node.is_region().then_some(Region {
            is_loop: node.kind == NodeKind::Loop,
            entry: node.entry,
            exiting: node.exiting,
        })
    }

    #[inline]
    fn parent(&self, node: NodeId) -> Option<NodeId> {
        self[node].parent
    }

    fn region_values(&self, region: NodeId) -> impl Iterator<Item = ValueId> {
        self[region].values.iter().map(|defined| defined.value)
    }

    fn ops(&self, block: NodeId) -> impl Iterator<Item = RecipeId> {
        self.recipes_in(block)
    }

    fn operands(&self, recipe: RecipeId) -> impl Iterator<Item = ValueId> {
        self[recipe].operands()
    }

    fn results(&self, recipe: RecipeId) -> impl Iterator<Item = ValueId> {
        self[recipe].results.iter().copied()
    }

    fn phi(&self, recipe: RecipeId) -> Option<PhiClass> {
        self[recipe].kind.row().phi
    }

    #[inline]
    fn label(&self, phi: RecipeId, index: usize) -> Option<NodeId> {
        match self[phi].labels.get(index)? {
            Label::Node(node) => Some(*node),
            Label::Stray(_) => Some(NodeId::null()),
        }
    }

    #[inline]
    fn is_live_in(&self, value: ValueId) -> bool {
        self[value].definition == Definition::LiveIn
    }

    fn node_name(&self, node: NodeId) -> String {
        self[node].name().into()
    }

    fn op_name(&self, recipe: RecipeId) -> String {
        self[recipe].kind.name().into()
    }

    fn value_name(&self, value: ValueId) -> String {
        Some(self[value].name()).filter(|name| !name.is_empty()).map_or_else(|| format!("{value:?}"), Into::into)
    }

    #[inline]
    fn node_index(&self, node: NodeId) -> Option<usize> {
        Some(slot(node) as usize)
    }

    #[inline]
    fn value_index(&self, value: ValueId) -> Option<usize> {
        Some(slot(value) as usize)
    }
}
