//! The region-aware dominator tree.
//!
//! A region is a node of the tree's graph, with one edge to its entry; its successors follow its exiting block.
//! Implied back edges are left out: their targets dominate their sources, so they change nothing.

use std::cell::OnceCell;

use smallvec::SmallVec;

use super::consistency::{self, Numbering};
use super::problem::Found;
use super::{Graph, walk};
use crate::digraph::{Digraph, Dominators, path_avoiding};

/// Dominance among a graph's blocks and regions. It borrows the graph, so it is never out of date.
///
/// A region dominates what its entry block dominates. An unreachable node dominates nothing and is dominated by nothing.
/// A query about a node that the graph does not list is answered as for an unreachable one.
pub struct DominatorTree<'g, G: Graph> {
    pub(crate) graph: &'g G,
    pub(crate) dominators: Dominators,
    /// By number. None has the number 0.
    nodes: SmallVec<[Option<G::Node>; 24]>,
    /// `None` for a graph that is consistent by construction, and whose indices start at 1.
    numbering: Option<Box<Numbering<G::Node>>>,
    digraph: OnceCell<Box<Digraph>>,
}

impl<G: Graph> std::fmt::Debug for DominatorTree<'_, G> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.nodes.iter().flatten().map(|&node| (node, self.immediate_dominator(node)))).finish()
    }
}

/// What the edges of `node` in the tree's graph lead to.
#[inline]
fn targets<G: Graph>(graph: &G, node: G::Node) -> impl Iterator<Item = G::Node> {
    let entry = graph.region(node).and_then(|region| region.entry);
    let leads_on = |&left: &G::Node| graph.successors(left).next().is_some();
    let source = match entry {
        Some(_) => None,
        None if leads_on(&node) => Some(node),
        None => walk::left_through(graph, node).find(leads_on),
    };
    entry.into_iter().chain(source.into_iter().flat_map(|source| graph.successors(source)))
}

#[inline]
fn number_in<G: Graph>(graph: &G, numbering: &Option<Box<Numbering<G::Node>>>, node: G::Node) -> u32 {
    match (numbering, graph.node_index(node)) {
        (None, index) => index.unwrap_or(0) as u32,
        (Some(numbering), index) => numbering.numbers.get(node, index),
    }
}

impl<'g, G: Graph> DominatorTree<'g, G> {
    pub(super) fn build(graph: &'g G) -> Result<Self, Vec<Found<G>>> {
        let numbering = consistency::number(graph)?;
        Ok(Self::numbered(graph, numbering.predecessors.len(), Some(Box::new(numbering))))
    }

    /// For a graph that lists its predecessors, and whose nodes' indices are in `1..count`.
    #[cfg(feature = "plan")]
    #[inline]
    pub(crate) fn of_consistent(graph: &'g G, count: usize) -> Self {
        Self::numbered(graph, count, None)
    }

    #[inline]
    pub(super) fn is_of_consistent(&self) -> bool {
        self.numbering.is_none()
    }

    #[inline]
    fn numbered(graph: &'g G, count: usize, numbering: Option<Box<Numbering<G::Node>>>) -> Self {
        let (mut nodes, number) =
            (SmallVec::<[_; 24]>::from_elem(None, count), |node| number_in(graph, &numbering, node));
        let table = &mut nodes[..];
        graph.nodes().for_each(|node| table[number(node) as usize] = Some(node));
        let successors = |at: u32| targets(graph, table[at as usize].unwrap_or_else(|| graph.entry())).map(number);
        let dominators = Dominators::from_successors(count, number(graph.entry()), successors);
        DominatorTree { graph, dominators, nodes, numbering, digraph: OnceCell::new() }
    }

    /// Whether a path leads from the entry to `node`.
    pub fn is_reachable(&self, node: G::Node) -> bool {
        self.dominators.is_reachable(self.start(node))
    }

    /// Whether every path from the entry to `b` passes `a`. A node dominates itself.
    pub fn dominates(&self, a: G::Node, b: G::Node) -> bool {
        self.dominators.dominates(self.start(a), self.start(b))
    }

    /// The nearest other block that dominates `node`. The entry has none.
    pub fn immediate_dominator(&self, node: G::Node) -> Option<G::Node> {
        self.block_from(self.dominators.parent(self.start(node))?)
    }

    /// The nearest block that dominates both nodes.
    pub fn nearest_common_dominator(&self, a: G::Node, b: G::Node) -> Option<G::Node> {
        self.block_from(self.dominators.nearest_common(self.start(a), self.start(b))?)
    }

    /// The blocks of a shortest path from the entry to `to` that does not pass `avoided` on the way.
    pub fn path_avoiding(&self, to: G::Node, avoided: G::Node) -> Option<Vec<G::Node>> {
        let path = path_avoiding(self.digraph(), self.number(self.graph.entry()), self.start(to), self.start(avoided))?;
        Some(
            path.into_iter()
                .filter_map(|number| self.node(number))
                .filter(|&node| self.graph.region(node).is_none())
                .collect(),
        )
    }

    /// Whether `block` is the entry of a loop region, at any depth, or the target of a back edge.
    pub fn is_header(&self, block: G::Node) -> bool {
        self.contains(block)
            && (self.flat_predecessors(block).iter().any(|&from| self.is_back_edge(from, block))
                || walk::entered_through(self.graph, block).any(|node| walk::is_loop(self.graph, node)))
    }

    #[inline]
    pub(crate) fn is_back_edge(&self, from: G::Node, to: G::Node) -> bool {
        self.dominators.dominates(self.number(to), self.number(from))
    }

    /// The tree's graph, over numbers.
    pub(crate) fn digraph(&self) -> &Digraph {
        let successors =
            |at| self.node(at).into_iter().flat_map(|node| targets(self.graph, node)).map(|next| self.number(next));
        self.digraph.get_or_init(|| Box::new(Digraph::new(self.nodes.len(), successors)))
    }

    #[inline]
    pub(crate) fn predecessors(&self, node: G::Node) -> impl Iterator<Item = G::Node> {
        let own = self.is_of_consistent().then(|| self.graph.predecessors(node)).flatten();
        let numbers = self.numbering.as_ref().map_or(&[][..], |it| it.predecessors.successors(self.number(node)));
        own.into_iter().flatten().chain(numbers.iter().filter_map(|&number| self.node(number)))
    }

    #[inline]
    pub(crate) fn flat_predecessors(&self, block: G::Node) -> SmallVec<[G::Node; 4]> {
        walk::flat_predecessors(self.graph, block, |node| self.predecessors(node))
    }

    #[inline]
    pub(crate) fn contains(&self, node: G::Node) -> bool {
        self.nodes.get(self.number(node) as usize) == Some(&Some(node))
    }

    #[inline]
    pub(crate) fn node(&self, number: u32) -> Option<G::Node> {
        self.nodes[number as usize]
    }

    #[inline]
    pub(crate) fn number(&self, node: G::Node) -> u32 {
        number_in(self.graph, &self.numbering, node)
    }

    /// The number of the block where `node` starts.
    #[inline]
    fn start(&self, node: G::Node) -> u32 {
        if self.contains(node) { self.number(walk::entry_block(self.graph, node)) } else { 0 }
    }

    /// The node of this number if it is a block, or else the nearest block above it.
    fn block_from(&self, number: u32) -> Option<G::Node> {
        let upwards = std::iter::successors(Some(number), |&number| self.dominators.parent(number));
        upwards.filter_map(|number| self.node(number)).find(|&node| self.graph.region(node).is_none())
    }
}
