//! What the rules find, before it is worded.

use super::{Graph, Incoming};

pub(crate) struct Found<G: Graph> {
    pub node: G::Node,
    pub op: Option<G::Op>,
    pub operand: Option<usize>,
    pub value: Option<G::Value>,
    pub problem: Problem<G>,
}

impl<G: Graph> Found<G> {
    pub fn at_node(node: G::Node, problem: Problem<G>) -> Self {
        Found { node, op: None, operand: None, value: None, problem }
    }
}

pub(crate) enum Problem<G: Graph> {
    Inconsistent(Inconsistency<G::Node>),
    EmptyRegion,
    EdgeAcrossBoundary(G::Node),
    EdgeToEntry(G::Node),
    DeadEnd,
    EdgeFromExiting,
    Unreachable,
    /// The phi stands after this operation.
    LatePhi(G::Op),
    MisplacedPhi {
        is_in_header: bool,
    },
    Undefined,
    DefinedAgain,
    UseNotDominated,
    PhiNotDominated(Incoming<G::Node>),
    NoIncomingEdge,
    OperandCount {
        found: usize,
        wanted: usize,
    },
    ArgumentCount {
        from: G::Node,
        found: usize,
        wanted: usize,
    },
    /// What the phi has for the edges from this block.
    EdgeMismatch(G::Node, &'static str),
}

pub(crate) enum Inconsistency<N> {
    ListedTwice,
    Entry,
    EdgeToNowhere(N),
    ParentIsNoRegion(N),
    /// A region's entry or exiting node.
    EndOutside(N),
    ContainsItself,
    Predecessors,
}
