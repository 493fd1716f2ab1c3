//! Dominators, cycles and orders over dense node numbers. Nothing here recurses, and nothing knows IR or plans.

#[cfg(feature = "plan")]
mod cycles;
mod dominators;
mod order;

#[cfg(feature = "plan")]
pub(crate) use cycles::Cycles;
pub(crate) use dominators::Dominators;
pub(crate) use order::{describe_path, path_avoiding};
#[cfg(feature = "plan")]
pub(crate) use order::{preorder, reverse_postorder};

/// Stands for "no node" in dense tables.
pub(crate) const NONE: u32 = u32::MAX;

/// The ordered targets of each node's edges, packed into two vectors.
#[derive(Clone, Debug)]
pub(crate) struct Digraph {
    starts: Vec<u32>,
    targets: Vec<u32>,
}

impl Digraph {
    /// Builds the graph of nodes `0..nodes` from each node's successors.
    pub fn new<I: IntoIterator<Item = u32>>(nodes: usize, mut successors: impl FnMut(u32) -> I) -> Self {
        let mut starts = Vec::with_capacity(nodes + 1);
        let mut targets = Vec::with_capacity(2 * nodes);
        starts.push(0);
        for node in 0..nodes as u32 {
            targets.extend(successors(node));
            starts.push(targets.len() as u32);
        }
        Digraph { starts, targets }
    }

    /// Builds a graph from `(from, to)` pairs, whose order each node keeps.
    pub fn from_edges(nodes: usize, edges: impl Iterator<Item = (u32, u32)> + Clone) -> Self {
        let mut starts = vec![0; nodes + 2];
        edges.clone().for_each(|(from, _)| starts[from as usize + 2] += 1);
        (2..starts.len()).for_each(|node| starts[node] += starts[node - 1]);
        let mut targets = vec![0; starts[nodes + 1] as usize];
        for (from, to) in edges {
            targets[starts[from as usize + 1] as usize] = to;
            starts[from as usize + 1] += 1;
        }
        starts.pop();
        Digraph { starts, targets }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn successors(&self, node: u32) -> &[u32] {
        &self.targets[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    #[cfg(feature = "plan")]
    pub fn edges(&self) -> impl Iterator<Item = (u32, u32)> + Clone {
        (0..self.len() as u32).flat_map(|from| self.successors(from).iter().map(move |&to| (from, to)))
    }

    #[cfg(feature = "plan")]
    pub fn reversed(&self) -> Digraph {
        Digraph::from_edges(self.len(), self.edges().map(|(from, to)| (to, from)))
    }
}
