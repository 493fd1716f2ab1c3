//! Edges and regions: `sibling-edge`, `region-boundary` and `unreachable-block`.

use super::problem::{Found, Problem};
use super::{Graph, Rules, walk};

impl<G: Graph> Rules<'_, G> {
    /// Comes before all blocks.
    pub fn structure(&mut self) {
        let (tree, graph) = (self.tree, self.tree.graph);
        let mut all_reachable = true;
        for node in graph.nodes() {
            let (parent, region) = (graph.parent(node), graph.region(node));
            let (entry, exiting) =
                parent.and_then(|it| graph.region(it)).map_or((Some(graph.entry()), None), |it| (it.entry, it.exiting));
            let leads_on = parent.is_none() || graph.successors(node).next().is_none() == (exiting == Some(node));
            let edges_fit = graph.successors(node).all(|next| Some(next) != entry && graph.parent(next) == parent);
            if !leads_on || !edges_fit || region.is_some_and(|it| it.entry.is_none()) {
                self.report_edges(node);
            }
            if region.is_some() {
                self.block.node = node;
                self.block.number = tree.number(node);
                self.define(None, graph.region_values(node));
            }
            all_reachable &= tree.dominators.is_reachable(tree.number(node));
        }
        if !all_reachable && self.is_sound {
            self.report_unreachable();
        }
    }

    #[cold]
    fn report_edges(&mut self, node: G::Node) {
        let graph = self.tree.graph;
        let problem = if graph.region(node).is_some_and(|it| it.entry.is_none()) {
            Problem::EmptyRegion
        } else if let Some(next) = graph.successors(node).find(|&next| graph.parent(next) != graph.parent(node)) {
            Problem::EdgeAcrossBoundary(next)
        } else if let Some(entry) = graph.successors(node).find(|&next| walk::is_entry(graph, next)) {
            Problem::EdgeToEntry(entry)
        } else if graph.successors(node).next().is_none() {
            Problem::DeadEnd
        } else {
            Problem::EdgeFromExiting
        };
        self.found.push(Found::at_node(node, problem));
        self.is_sound = false;
    }

    /// Once for each unreachable part: at the nodes that nothing leads to, then in the cycles that are left.
    #[cold]
    fn report_unreachable(&mut self) {
        let (tree, graph, digraph) = (self.tree, self.tree.graph, self.tree.digraph());
        let mut covered: Vec<bool> = (0..digraph.len() as u32).map(|node| tree.dominators.is_reachable(node)).collect();
        let is_start = |&node: &G::Node| tree.predecessors(node).next().is_none() && !walk::is_entry(graph, node);
        for start in graph.nodes().filter(is_start).chain(graph.nodes()) {
            let mut work = vec![tree.number(start)];
            if std::mem::replace(&mut covered[work[0] as usize], true) {
                continue;
            }
            while let Some(node) = work.pop() {
                work.extend(
                    digraph
                        .successors(node)
                        .iter()
                        .filter(|&&next| !std::mem::replace(&mut covered[next as usize], true)),
                );
            }
            self.found.push(Found::at_node(start, Problem::Unreachable));
        }
    }
}
