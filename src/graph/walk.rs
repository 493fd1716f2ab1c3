//! A consistent graph with its regions flattened away.

use super::Graph;

/// The block where `node` starts: itself, or a region's entry through any depth of nesting.
#[inline]
pub(crate) fn entry_block<G: Graph>(graph: &G, mut node: G::Node) -> G::Node {
    while let Some(entry) = graph.region(node).and_then(|region| region.entry) {
        node = entry;
    }
    node
}

/// The block where `node` ends.
#[inline]
pub(crate) fn exiting_block<G: Graph>(graph: &G, mut node: G::Node) -> G::Node {
    while let Some(exiting) = graph.region(node).and_then(|region| region.exiting) {
        node = exiting;
    }
    node
}

/// `node`, then each region that starts with it, from the inside out.
#[inline]
pub(crate) fn entered_through<G: Graph>(graph: &G, node: G::Node) -> impl Iterator<Item = G::Node> {
    let starts_with = |parent, inner| graph.region(parent).is_some_and(|region| region.entry == Some(inner));
    std::iter::successors(Some(node), move |&inner| graph.parent(inner).filter(|&parent| starts_with(parent, inner)))
}

/// `node`, then each region that ends with it, from the inside out.
#[inline]
pub(crate) fn left_through<G: Graph>(graph: &G, node: G::Node) -> impl Iterator<Item = G::Node> {
    let ends_with = |parent, inner| graph.region(parent).is_some_and(|region| region.exiting == Some(inner));
    std::iter::successors(Some(node), move |&inner| graph.parent(inner).filter(|&parent| ends_with(parent, inner)))
}

#[inline]
pub(crate) fn is_loop<G: Graph>(graph: &G, node: G::Node) -> bool {
    graph.region(node).is_some_and(|region| region.is_loop)
}

pub(crate) fn in_replicator<G: Graph>(graph: &G, node: G::Node) -> bool {
    graph.parent(node).and_then(|parent| graph.region(parent)).is_some_and(|region| !region.is_loop)
}

pub(crate) fn is_entry<G: Graph>(graph: &G, node: G::Node) -> bool {
    graph.parent(node).map_or(Some(graph.entry()), |parent| graph.region(parent)?.entry) == Some(node)
}

pub(crate) fn is_exiting<G: Graph>(graph: &G, node: G::Node) -> bool {
    graph.parent(node).and_then(|parent| graph.region(parent)?.exiting) == Some(node)
}

/// Each block that may run right after `block`, with the node that has the edge, and the edge's position there.
pub(crate) fn edges_out<G: Graph>(graph: &G, block: G::Node) -> impl Iterator<Item = (G::Node, G::Node, usize)> {
    left_through(graph, block).flat_map(move |node| {
        let repeats = graph.parent(node).filter(|&parent| is_loop(graph, parent) && is_exiting(graph, node));
        let targets = graph.successors(node).chain(repeats).enumerate();
        targets.map(move |(position, target)| (entry_block(graph, target), node, position))
    })
}

/// The blocks that may run right before `block`, across region boundaries and implied back edges.
#[inline]
pub(crate) fn flat_predecessors<G: Graph, I: Iterator<Item = G::Node>>(
    graph: &G,
    block: G::Node,
    predecessors: impl Fn(G::Node) -> I,
) -> smallvec::SmallVec<[G::Node; 4]> {
    let mut sources = smallvec::SmallVec::new();
    for node in entered_through(graph, block) {
        predecessors(node).for_each(|from| sources.push(exiting_block(graph, from)));
        if is_loop(graph, node) {
            sources.push(exiting_block(graph, node));
        }
    }
    sources
}
