//! Settles edges to blocks that have no name, by searching for the graphs that LLVM would print as this text.
//!
//! Such a graph has its nodes in reverse postorder or depth-first order, has back edges only into blocks with phis,
//! and gives each labelled phi the predecessors that it lists. Where there are several, nothing is guessed.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::digraph::{Digraph, preorder, reverse_postorder};
use crate::plan::{Kind, NodeId, Plan, RecipeId};

/// The search gives up after this many steps for each edge, and the plan then counts as ambiguous.
const STEPS_PER_EDGE: usize = 2_000;

/// Whether a name is empty, or only what LLVM appends to an empty name: `.1`, `ir-bb<>`.
pub(in crate::text) fn is_unnamed(name: &str) -> bool {
    let name = name.strip_prefix("ir-bb<").and_then(|name| name.strip_suffix('>')).unwrap_or(name);
    name.is_empty() || name.starts_with('.')
}

/// One region's nodes and edges, by position in print order.
struct Search<'p> {
    plan: &'p Plan,
    nodes: Vec<NodeId>,
    namesakes: FxHashMap<&'p str, Vec<u32>>,
    edges: Vec<(u32, u32)>,
    /// The names that each node's first labelled phi lists, sorted.
    listed: Vec<Option<Vec<&'p str>>>,
    sources: Vec<Vec<u32>>,
}

/// Corrects `targets` in the given regions. Tells whether the order of some branch's successors stayed open.
pub(super) fn settle(
    plan: &Plan,
    regions: &[Option<NodeId>],
    targets: &mut [(NodeId, NodeId)],
    labels: &[(RecipeId, Vec<Cow<str>>)],
) -> Option<bool> {
    let mut parts: FxHashMap<_, (Vec<NodeId>, Vec<usize>)> =
        regions.iter().map(|&region| (region, Default::default())).collect();
    plan.nodes().for_each(|node| parts.get_mut(&plan[node].parent).into_iter().for_each(|part| part.0.push(node)));
    for (index, edge) in targets.iter().enumerate().filter(|(_, (from, to))| plan[*from].parent == plan[*to].parent) {
        parts.get_mut(&plan[edge.0].parent).into_iter().for_each(|part| part.1.push(index));
    }
    let labels_of: FxHashMap<_, _> = labels.iter().rev().map(|(phi, names)| (plan[*phi].block, names)).collect();
    let mut order_unknown = false;
    for (nodes, edge_indices) in parts.into_values() {
        let position = |node: NodeId| nodes.partition_point(|&other| other < node) as u32;
        let edges =
            edge_indices.iter().map(|&index| (position(targets[index].0), position(targets[index].1))).collect();
        let mut namesakes = FxHashMap::<_, Vec<_>>::default();
        nodes.iter().zip(0..).for_each(|(&node, at)| namesakes.entry(plan[node].name()).or_default().push(at));
        let listed = nodes.iter().map(|node| {
            let names = labels_of.get(node).filter(|_| !plan.is_entry(*node))?;
            let mut names: Vec<&str> = names.iter().map(|name| &**name).collect();
            names.sort_unstable();
            Some(names)
        });
        let mut search =
            Search { plan, namesakes, edges, listed: listed.collect(), sources: vec![Vec::new(); nodes.len()], nodes };
        let mut found = search.run()?;
        if found.is_empty() {
            // A phi may be what is wrong with the plan.
            search.listed.fill(None);
            found = search.run()?;
        }
        order_unknown |= found.len() > 1;
        for (&index, &(_, to)) in edge_indices.iter().zip(found.first()?) {
            targets[index].1 = search.nodes[to as usize];
        }
    }
    Some(order_unknown)
}

impl Search<'_> {
    /// Up to two solutions with the same edges, or `None` if solutions differ in more than successor order.
    fn run(&mut self) -> Option<Vec<Vec<(u32, u32)>>> {
        let sorted = |edges: &[(u32, u32)]| {
            let mut edges = edges.to_vec();
            edges.sort_unstable();
            edges
        };
        let mut found: Vec<Vec<(u32, u32)>> = Vec::new();
        // For each edge that has a target, the candidates that are left.
        let mut stack = vec![self.candidates(0)];
        let mut assigned = 0;
        let mut steps = STEPS_PER_EDGE * self.edges.len();
        while let Some(candidates) = stack.last_mut() {
            let (next, edge) = (candidates.pop(), stack.len() - 1);
            if assigned > edge {
                self.sources[self.edges[edge].1 as usize].pop();
                assigned = edge;
            }
            let Some(to) = next else {
                stack.pop();
                continue;
            };
            self.edges[edge].1 = to;
            self.sources[to as usize].push(self.edges[edge].0);
            assigned += 1;
            if assigned < self.edges.len() {
                stack.push(self.candidates(assigned));
                steps = steps.checked_sub(1 + stack[assigned].len())?;
                continue;
            }
            steps = steps.checked_sub(self.edges.len())?;
            if self.prints_alike() {
                if found.first().is_some_and(|first| sorted(first) != sorted(&self.edges)) {
                    return None;
                }
                found.truncate(1);
                found.push(self.edges.clone());
            }
        }
        Some(found)
    }

    fn candidates(&self, edge: usize) -> Vec<u32> {
        let (plan, (from, to)) = (self.plan, self.edges[edge]);
        let name = plan[self.nodes[to as usize]].name();
        if !is_unnamed(name) {
            return vec![to];
        }
        let is_first = edge == 0 || self.edges[edge - 1].0 != from;
        let is_last = self.edges.get(edge + 1).is_none_or(|next| next.0 != from);
        // Every node but the first follows an earlier one, and this is the last edge that could lead to the next node.
        if let Some(&next) =
            self.nodes.get(from as usize + 1).filter(|_| is_last && self.sources[from as usize + 1].is_empty())
        {
            return if plan[next].name() == name { vec![from + 1] } else { Vec::new() };
        }
        let switches =
            plan.branch(self.nodes[from as usize]).is_some_and(|branch| plan[branch].kind != Kind::BranchOnCond);
        let fits = |&&to: &&u32| {
            let (node, sources) = (self.nodes[to as usize], &self.sources[to as usize]);
            let is_full = self.listed[to as usize].as_ref().is_some_and(|names| sources.len() >= names.len());
            let can_be_header = !(is_first && is_last) && plan.phis(node).next().is_some() && to > 0;
            // In depth-first order an edge may lead to a join that an earlier branch has already reached.
            let can_be_join = plan[node].parent.is_some() && to > 0 && to < from;
            !is_full && (to > from || can_be_header || can_be_join) && (switches || sources.last() != Some(&from))
        };
        self.namesakes[name].iter().filter(fits).copied().collect()
    }

    fn prints_alike(&self) -> bool {
        let plan = self.plan;
        let graph = Digraph::from_edges(self.nodes.len(), self.edges.iter().copied());
        let in_order = |order: &[u32]| order.iter().copied().eq(0..self.nodes.len() as u32);
        let topological = reverse_postorder(&graph, 0);
        if !in_order(&topological) && !in_order(&preorder(&graph, 0)) {
            return false;
        }
        let mut rank = vec![0; self.nodes.len()];
        topological.iter().enumerate().for_each(|(index, &node)| rank[node as usize] = index);
        self.nodes.iter().enumerate().all(|(index, &node)| {
            let sources = &self.sources[index];
            let back_edges = sources.iter().filter(|&&from| rank[from as usize] >= rank[index]).count();
            let has_header_phi = plan.phis(node).any(|phi| plan[phi].kind.is_header_phi()) && index > 0;
            let may_loop = plan[node].kind == crate::plan::NodeKind::Block
                && plan.phis(node).next().is_some()
                && sources.len() == 2;
            let phis_agree = self.listed[index].as_ref().is_none_or(|listed| {
                let mut names: Vec<_> =
                    sources.iter().map(|&from| plan[plan.exiting_block(self.nodes[from as usize])].name()).collect();
                names.sort_unstable();
                names == *listed
            });
            phis_agree && back_edges >= has_header_phi.into() && back_edges <= may_loop.into()
        })
    }
}
