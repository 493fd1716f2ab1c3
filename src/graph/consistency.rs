//! Numbers a graph's nodes, and finds what would make a walk over it fail or never end.

use rustc_hash::FxHashMap;

use super::Graph;
use super::problem::{Found, Inconsistency, Problem};
use crate::diagnostic::{Rule, Severity};
use crate::digraph::Digraph;

/// `inconsistent-graph`: a [`Graph`]'s methods contradict each other, so that no other rule can be checked.
pub const INCONSISTENT_GRAPH: Rule =
    Rule::new("inconsistent-graph", Severity::Error, "a graph's methods contradict each other");

/// Numbers start at 1.
pub(super) struct Numbering<N> {
    pub numbers: FxHashMap<N, u32>,
    pub predecessors: Digraph,
}

pub(super) fn number<G: Graph>(graph: &G) -> Result<Numbering<G::Node>, Vec<Found<G>>> {
    let (mut nodes, mut numbers, mut found) = (vec![graph.entry()], FxHashMap::default(), Vec::new());
    let mut report = |node, why| found.push(Found::at_node(node, Problem::Inconsistent(why)));
    for node in graph.nodes() {
        match *numbers.entry(node).or_insert(nodes.len() as u32) as usize == nodes.len() {
            true => nodes.push(node),
            false => report(node, Inconsistency::ListedTwice),
        }
    }
    if !numbers.contains_key(&nodes[0]) || graph.parent(nodes[0]).is_some() {
        report(nodes[0], Inconsistency::Entry);
    }
    let (mut edges, mut parents) = (Vec::new(), vec![0; nodes.len()]);
    for (&node, number) in nodes[1..].iter().zip(1..) {
        for next in graph.successors(node) {
            match numbers.get(&next) {
                Some(&target) => edges.push((target, number)),
                None => report(node, Inconsistency::EdgeToNowhere(next)),
            }
        }
        match graph.parent(node).map(|parent| (parent, numbers.get(&parent))) {
            Some((parent, Some(&above))) if graph.region(parent).is_some() => parents[number as usize] = above,
            Some((parent, _)) => report(node, Inconsistency::ParentIsNoRegion(parent)),
            None => {}
        }
        let ends = graph.region(node).into_iter().flat_map(|region| [region.entry, region.exiting]).flatten();
        if let Some(end) = ends.into_iter().find(|&end| !numbers.contains_key(&end) || graph.parent(end) != Some(node))
        {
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
        let listed: smallvec::SmallVec<[u32; 4]> =
            listed.map(|from| numbers.get(&from).copied().unwrap_or(0)).collect();
        let mut sorted = listed.clone();
        sorted.sort_unstable();
        if sorted[..] != *wanted {
            report(node, Inconsistency::Predecessors);
        }
        listed
    });
    if found.is_empty() { Ok(Numbering { numbers, predecessors }) } else { Err(found) }
}
