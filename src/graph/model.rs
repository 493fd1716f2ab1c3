//! What the rules ask of a graph.

use std::fmt::Debug;
use std::hash::Hash;

/// Nested regions, blocks, ordered edges, and operations with operands and results.
///
/// Ids may be sparse. Only nodes that [`nodes`](Self::nodes) lists are ever asked about, but for their index, so a method may index with its
/// argument. Each method should take constant time for each item that it gives.
pub trait Graph {
    /// A block or a region.
    type Node: Copy + Eq + Hash + Debug;
    /// An operation.
    type Op: Copy + Eq + Debug;
    /// A result or a live-in.
    type Value: Copy + Eq + Hash + Debug;

    /// The top-level node where the graph starts.
    fn entry(&self) -> Self::Node;

    /// Every block and every region, at any depth, once.
    fn nodes(&self) -> impl Iterator<Item = Self::Node>;

    /// The targets of a node's edges, which are its siblings. A loop region's back edge is implied, and not listed.
    fn successors(&self, node: Self::Node) -> impl Iterator<Item = Self::Node>;

    /// A block's operations, in order.
    fn ops(&self, block: Self::Node) -> impl Iterator<Item = Self::Op>;

    /// The values that an operation uses, in order.
    fn operands(&self, op: Self::Op) -> impl Iterator<Item = Self::Value>;

    /// The values that an operation defines.
    fn results(&self, op: Self::Op) -> impl Iterator<Item = Self::Value>;

    /// Whether a value comes from outside the graph, as arguments and constants do.
    fn is_live_in(&self, value: Self::Value) -> bool;

    /// Whether an operation is a phi, and of which class.
    fn phi(&self, _op: Self::Op) -> Option<PhiClass> {
        None
    }

    /// The values that a block defines before its operations, in place of phis. Each edge into it gives them.
    fn parameters(&self, _block: Self::Node) -> impl Iterator<Item = Self::Value> {
        std::iter::empty()
    }

    /// What the edge at `position` among a node's successors gives the parameters of the block that it leads to.
    ///
    /// A loop region's back edge counts as the only edge of its exiting node.
    fn arguments(&self, _node: Self::Node, _position: usize) -> impl Iterator<Item = Self::Value> {
        std::iter::empty()
    }

    /// `None` for a block.
    fn region(&self, _node: Self::Node) -> Option<Region<Self::Node>> {
        None
    }

    /// The region that a node lies directly in.
    fn parent(&self, _node: Self::Node) -> Option<Self::Node> {
        None
    }

    /// The sources of the edges into a node, in the order that its phis go by. By default that is the order of `nodes`.
    fn predecessors(&self, _node: Self::Node) -> Option<impl Iterator<Item = Self::Node>> {
        None::<std::iter::Empty<Self::Node>>
    }

    /// The predecessor that a phi names for its operand at `index`. A label overrules the phi's class.
    fn label(&self, _phi: Self::Op, _index: usize) -> Option<Self::Node> {
        None
    }

    /// The values that a region defines on entry to it.
    fn region_values(&self, _region: Self::Node) -> impl Iterator<Item = Self::Value> {
        std::iter::empty()
    }

    /// Asked for only after a fault, and by [`Plan::from_graph`](crate::Plan::from_graph).
    fn node_name(&self, node: Self::Node) -> String {
        format!("{node:?}")
    }

    /// As [`node_name`](Self::node_name).
    fn op_name(&self, op: Self::Op) -> String {
        format!("{op:?}")
    }

    /// As [`node_name`](Self::node_name).
    fn value_name(&self, value: Self::Value) -> String {
        format!("{value:?}")
    }

    /// A small number that no other node has, such as its place in a vector. It spares the checks a hash table.
    fn node_index(&self, _node: Self::Node) -> Option<usize> {
        None
    }

    /// As [`node_index`](Self::node_index). Some values may have none, such as constants.
    fn value_index(&self, _value: Self::Value) -> Option<usize> {
        None
    }
}

/// A node with a graph of its own, which is entered at one of its nodes and left from one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region<N> {
    pub(crate) is_loop: bool,
    pub(crate) entry: Option<N>,
    pub(crate) exiting: Option<N>,
}

impl<N> Region<N> {
    /// A loop. Its back edge, from `exiting` to `entry`, is implied.
    pub fn looping(entry: N, exiting: N) -> Self {
        Region { is_loop: true, entry: Some(entry), exiting: Some(exiting) }
    }

    /// A region without a back edge, such as one that runs once for each lane.
    pub fn replicating(entry: N, exiting: N) -> Self {
        Region { is_loop: false, entry: Some(entry), exiting: Some(exiting) }
    }
}

/// Which rule picks a phi's incoming blocks where its operands have no labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PhiClass {
    /// A header phi in a loop's header, and elsewhere one operand for each predecessor. An LCSSA phi is one.
    General,
    /// A start value from the preheader, then values from the back edge.
    Header,
    /// A start value and a step from the preheader, then values from the back edge.
    Induction,
    /// Its operand comes from the conditional block of a replicating region, at whose join it stands.
    Predicated,
    /// One value from the last predecessor, the middle block, and one from the first, which bypasses the loop.
    Resume,
    /// One operand for each predecessor, in a header too, as an IR phi has. With no operands it is not connected yet.
    Wrapped,
}
