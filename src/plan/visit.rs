//! petgraph's visit traits for `&Plan`. The graph is the flat one: blocks only, with loop regions' back edges.

use std::collections::HashSet;

use petgraph::Direction;
use petgraph::visit::{
    GraphBase, GraphProp, IntoNeighbors, IntoNeighborsDirected, IntoNodeIdentifiers, NodeCount, Visitable,
};

use super::{NodeId, Plan};

impl GraphBase for Plan {
    type NodeId = NodeId;
    type EdgeId = (NodeId, NodeId);
}

impl GraphProp for Plan {
    type EdgeType = petgraph::Directed;
}

impl NodeCount for Plan {
    fn node_count(&self) -> usize {
        self.node_identifiers().len()
    }
}

impl IntoNodeIdentifiers for &Plan {
    type NodeIdentifiers = std::vec::IntoIter<NodeId>;

    fn node_identifiers(self) -> Self::NodeIdentifiers {
        self.nodes().filter(|&node| !self[node].is_region()).collect::<Vec<_>>().into_iter()
    }
}

impl IntoNeighbors for &Plan {
    type Neighbors = std::vec::IntoIter<NodeId>;

    fn neighbors(self, block: NodeId) -> Self::Neighbors {
        self.neighbors_directed(block, Direction::Outgoing)
    }
}

impl IntoNeighborsDirected for &Plan {
    type NeighborsDirected = std::vec::IntoIter<NodeId>;

    fn neighbors_directed(self, block: NodeId, direction: Direction) -> Self::NeighborsDirected {
        match direction {
            Direction::Outgoing => self.flat_successors(self.exiting_block(block)).into_iter(),
            Direction::Incoming => self.flat_predecessors(self.entry_block(block)).into_iter(),
        }
    }
}

impl Visitable for Plan {
    type Map = HashSet<NodeId>;

    fn visit_map(&self) -> Self::Map {
        HashSet::new()
    }

    fn reset_map(&self, map: &mut Self::Map) {
        map.clear();
    }
}
