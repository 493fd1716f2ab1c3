//! Block parameters: each edge gives as many arguments as its target takes, and each is defined where the edge leaves.

use super::problem::{Found, Problem};
use super::{Graph, Incoming, Reason, Rules, walk};

impl<G: Graph> Rules<'_, G> {
    /// Comes after the operations of the block at hand.
    pub(super) fn arguments(&mut self) {
        let (graph, block) = (self.tree.graph, self.block.node);
        for (target, node, position) in walk::edges_out(graph, block) {
            let (found, wanted) = (graph.arguments(node, position).count(), graph.parameters(target).count());
            if found != wanted {
                self.found.push(Found::at_node(target, Problem::ArgumentCount { from: block, found, wanted }));
            }
            for (index, value) in graph.arguments(node, position).enumerate() {
                self.argument(target, index, value, Incoming { block, reason: Reason::Branch });
            }
        }
    }
}
