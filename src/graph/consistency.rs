//! Numbers a graph's nodes, and finds what would make a walk over it fail or never end.

use super::Graph;
use super::problem::{Found, Inconsistency, Problem};
use super::table::Table;
use crate::diagnostic::{Rule, Severity};
use crate::digraph::Digraph;

/// `inconsistent-graph`: a [`Graph`]'s methods contradict each other, so that no other rule can be checked.
pub const INCONSISTENT_GRAPH: Rule =
    Rule::new("inconsistent-graph", Severity::Error, "a graph's methods contradict each other");

/// Numbers start at 1.
pub(super) struct Numbering<N> {
    pub numbers: Table<N>,
    pub predecessors: Digraph,
}

pub(super) fn number<G: Graph>(graph: &G) -> Result<Numbering<G::Node>, Vec<Found<G>>> {
    let (mut nodes, mut numbers, mut found) = (vec![graph.entry()], Table::new(0), Vec::new());
    let mut report = |node, why| found.push(Found::at_node(node, Problem::Inconsistent(why)));
    for node in graph.nodes() {
        match numbers.entry(node, graph.node_index(node)) {
            number @ 0 => {
                *number = nodes.len() as u32;
                nodes.push(node);
            }
            _ => report(node, Inconsistency::ListedTwice),
        }
    }
    // A node that is not listed may have the index of one that is.
    let number_of =
        |node| Some(numbers.get(node, graph.node_index(node))).filter(|&it| it > 0 && nodes[it as usize] == node);
    if number_of(nodes[0]).is_none() || graph.parent(nodes[0]).is_some() {
        report(nodes[0], Inconsistency::Entry);
    }
    let (mut edges, mut parents) = (Vec::new(), vec![0; nodes.len()]);
    for (&node, number) in nodes[1..].iter().zip(1..) {
        for next in graph.successors(node) {
            match number_of(next) {
                Some(target) => edges.push((target, number)),
                None => report(node, Inconsistency::EdgeToNowhere(next)),
            }
        }
        match graph.parent(node).map(|parent| (parent, number_of(parent))) {
            Some((parent, Some(above))) if graph.region(parent).is_some() => parents[number as usize] = above,
            Some((parent, _)) => report(node, Inconsistency::ParentIsNoRegion(parent)),
            None => {}
        }
        let ends = graph.region(node).into_iter().flat_map(|region| [region.entry, region.exiting]).flatten();
        if let Some(end) = ends.into_iter().find(|&end| number_of(end).is_none() || graph.parent(end) != Some(node)) {
            report(node, Inconsistency::EndOutside(end));
        }
    }
    // Each walk upwards marks its nodes with its start, and ends at the first that has a mark.
    let mut marks = vec![0; nodes.len()];
    for start in 1..nodes.len() {
        let mut at = start;
        while at != 0 && marks[at] == 0 {
            (marks[at], at) = (start, parents[at] as usize);
        }
        if at != 0 && marks[at] == start {
            report(nodes[at], Inconsistency::ContainsItself);
        }
    }
    let derived = Digraph::from_edges(nodes.len(), edges.iter().copied());
    let predecessors = Digraph::new(nodes.len(), |number| {
        let (node, wanted) = (nodes[number as usize], derived.successors(number));
        let Some(listed) = (number > 0).then(|| graph.predecessors(node)).flatten() else {
            return smallvec::SmallVec::from_slice(wanted);
        };
        let listed: smallvec::SmallVec<[u32; 4]> = listed.map(|from| number_of(from).unwrap_or(0)).collect();
        let mut sorted = listed.clone();
        sorted.sort_unstable();
        if sorted[..] != *wanted {
            report(node, Inconsistency::Predecessors);
        }
        listed
    });
    if found.is_empty() { Ok(Numbering { numbers, predecessors }) } else { Err(found) }
}
