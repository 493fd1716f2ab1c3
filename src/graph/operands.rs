//! One pass over the operations: each operand is defined, once, and before it is read; each phi fits its block's edges.
//!
//! The caller walks the blocks, so that it can check rules of its own on the way.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::incoming::Edges;
use super::problem::{Found, Problem};
use super::table::Table;
use super::{DominatorTree, Graph, Incoming, PhiClass};

/// In place of a node's number.
const UNSEEN: u32 = 0;
const LIVE_IN: u32 = u32::MAX;

pub(crate) struct Rules<'t, G: Graph> {
    pub(super) tree: &'t DominatorTree<'t, G>,
    /// Whether edges and regions are right. If not, dominance would give a flood of faults that are not real.
    pub is_sound: bool,
    pub(super) block: Block<G>,
    /// For each value whose definition has been passed, the number of its node.
    homes: Table<G::Value>,
    /// Uses that came before their definitions in the walk.
    early: SmallVec<[Use<G>; 4]>,
    pub(super) found: Vec<Found<G>>,
}

pub(super) struct Block<G: Graph> {
    pub node: G::Node,
    pub number: u32,
    checks_dominance: bool,
    first_ordinary: Option<G::Op>,
}

struct Use<G: Graph> {
    block: G::Node,
    /// `None` for the argument of an edge into the block.
    op: Option<G::Op>,
    index: usize,
    value: G::Value,
    reading: Reading<G::Node>,
}

/// Where an operand is read.
#[derive(Clone, Copy)]
enum Reading<N> {
    InBlock,
    AtEndOf(Incoming<N>),
    /// Only that it has a definition can be checked.
    Unknown,
}

impl<'t, G: Graph> Rules<'t, G> {
    /// It makes room for so many indices of `values`. Next comes [`structure`](Self::structure).
    #[inline]
    pub fn new(tree: &'t DominatorTree<'t, G>, values: usize) -> Self {
        let block = Block { node: tree.graph.entry(), number: 0, checks_dominance: false, first_ordinary: None };
        Rules { tree, is_sound: true, block, homes: Table::new(values), early: SmallVec::new(), found: Vec::new() }
    }

    #[inline]
    pub fn enter(&mut self, node: G::Node) {
        let number = self.tree.number(node);
        let checks_dominance = self.is_sound && self.tree.dominators.is_reachable(number);
        self.block = Block { node, number, checks_dominance, first_ordinary: None };
    }

    /// Notes an operation that no phi may follow.
    #[inline]
    pub fn end_phis(&mut self, op: G::Op) {
        self.block.first_ordinary.get_or_insert(op);
    }

    #[cfg(feature = "plan")]
    pub fn is_among_phis(&self) -> bool {
        self.block.first_ordinary.is_none()
    }

    /// Comes before [`define`](Self::define), since an operation must not use itself.
    #[inline]
    pub fn ordinary(&mut self, op: G::Op, operands: impl Iterator<Item = G::Value>) {
        let own = self.block.number;
        for (index, value) in operands.enumerate() {
            let home = self.home(value);
            if home != own && home != LIVE_IN && !self.tree.dominators.dominates(home, own) {
                self.read(
                    op,
                    index,
                    value,
                    if self.block.checks_dominance { Reading::InBlock } else { Reading::Unknown },
                );
            }
        }
    }

    #[inline]
    pub fn define(&mut self, op: Option<G::Op>, results: impl Iterator<Item = G::Value>) {
        for value in results {
            let (graph, number) = (self.tree.graph, self.block.number);
            let is_live_in = !self.tree.is_of_consistent() && graph.is_live_in(value);
            if is_live_in || std::mem::replace(self.homes.entry(value, graph.value_index(value)), number) != UNSEEN {
                self.found.push(Found {
                    node: self.block.node,
                    op,
                    operand: None,
                    value: Some(value),
                    problem: Problem::DefinedAgain,
                });
            }
        }
    }

    /// `edges` is `None` at the start of each block.
    #[inline(never)]
    pub fn phi(
        &mut self,
        edges: &mut Option<Edges<G::Node>>,
        op: G::Op,
        class: PhiClass,
        operands: impl Iterator<Item = G::Value>,
    ) {
        if let Some(ordinary) = self.block.first_ordinary {
            self.report(op, None, Problem::LatePhi(ordinary));
        }
        let (tree, block) = (self.tree, self.block.node);
        let edges = &*edges.get_or_insert_with(|| tree.edges_into(block));
        let is_misplaced = match class {
            PhiClass::Header | PhiClass::Induction => !edges.is_header,
            PhiClass::Predicated | PhiClass::Resume => edges.is_header,
            PhiClass::General | PhiClass::Wrapped => false,
        };
        if is_misplaced && self.block.checks_dominance {
            self.report(op, None, Problem::MisplacedPhi { is_in_header: edges.is_header });
        }
        let fits = self.block.checks_dominance && !is_misplaced;
        let (mut all_come_in, mut is_labelled, mut sources) =
            (fits, false, SmallVec::<[(u32, usize, G::Value); 4]>::new());
        for (index, value) in operands.enumerate() {
            let label = tree.graph.label(op, index);
            let incoming = fits.then(|| tree.incoming_over(edges, class, label, index)).flatten();
            let (home, from) = (self.home(value), incoming.map_or(UNSEEN, |it| tree.number(it.block)));
            if home != LIVE_IN && !tree.dominators.dominates(home, from) {
                self.read(op, index, value, incoming.map_or(Reading::Unknown, Reading::AtEndOf));
            }
            if fits && incoming.is_none() && (all_come_in || label.is_some()) {
                self.report(op, Some((index, value)), Problem::NoIncomingEdge);
            }
            (all_come_in, is_labelled) = (all_come_in && incoming.is_some(), is_labelled || label.is_some());
            sources.push((from, index, value));
        }
        let wanted = if edges.is_header && class == PhiClass::General { 2 } else { edges.sources.len() };
        let is_counted = class == PhiClass::General || (class == PhiClass::Wrapped && !sources.is_empty());
        if all_come_in && is_labelled {
            self.match_labels_with_edges(op, &mut sources, edges);
        } else if all_come_in && is_counted && sources.len() != wanted {
            self.report(op, None, Problem::OperandCount { found: sources.len(), wanted });
        }
    }

    /// `operands` each have the number of a block that an edge comes from.
    fn match_labels_with_edges(&mut self, op: G::Op, operands: &mut [(u32, usize, G::Value)], edges: &Edges<G::Node>) {
        match (&*operands, &edges.sources[..]) {
            ([_], [_]) => return,
            ([a, b], [_, _]) if a.0 != b.0 => return,
            _ => operands.sort_unstable_by_key(|it| (it.0, it.1)),
        }
        let mut sources: Vec<_> = edges.sources.iter().map(|&from| (self.tree.number(from), from)).collect();
        sources.sort_unstable_by_key(|it| it.0);
        for parallel in sources.chunk_by(|a, b| a.0 == b.0) {
            let (number, from) = parallel[0];
            let given =
                &operands[operands.partition_point(|it| it.0 < number)..operands.partition_point(|it| it.0 <= number)];
            let (at, problem) = match given {
                [] => (None, "has no operand for the edge"),
                [.., last] if given.len() > parallel.len() => (Some(last), "has more operands than there are edges"),
                [first, rest @ ..] => match rest.iter().find(|other| other.2 != first.2) {
                    Some(other) => (Some(other), "has different values for the edges"),
                    None => continue,
                },
            };
            return self.report(op, at.map(|it| (it.1, it.2)), Problem::EdgeMismatch(from, problem));
        }
    }

    #[inline]
    fn home(&self, value: G::Value) -> u32 {
        self.homes.get(value, self.tree.graph.value_index(value))
    }

    pub(super) fn argument(&mut self, target: G::Node, index: usize, value: G::Value, from: Incoming<G::Node>) {
        let home = self.home(value);
        if home != self.block.number
            && !self.tree.graph.is_live_in(value)
            && !self.tree.dominators.dominates(home, self.block.number)
        {
            let reading = if self.block.checks_dominance { Reading::AtEndOf(from) } else { Reading::Unknown };
            self.early.push(Use { block: target, op: None, index, value, reading });
        }
    }

    /// For an operand that is not yet known to be right.
    #[inline]
    fn read(&mut self, op: G::Op, index: usize, value: G::Value, reading: Reading<G::Node>) {
        if self.home(value) != UNSEEN || !self.tree.graph.is_live_in(value) {
            self.early.push(Use { block: self.block.node, op: Some(op), index, value, reading });
        } else if let index @ Some(_) = self.tree.graph.value_index(value) {
            *self.homes.entry(value, index) = LIVE_IN;
        }
    }

    #[cold]
    fn report(&mut self, op: G::Op, operand: Option<(usize, G::Value)>, problem: Problem<G>) {
        let (operand, value) = operand.unzip();
        self.found.push(Found { node: self.block.node, op: Some(op), operand, value, problem });
    }

    /// Comes after all blocks.
    #[inline]
    pub fn finish(&mut self) -> Vec<Found<G>> {
        let (tree, mut found) = (self.tree, std::mem::take(&mut self.found));
        // Which definition a use means is open, so their uses are not checked.
        let ambiguous: FxHashSet<_> =
            found.iter().filter(|it| matches!(it.problem, Problem::DefinedAgain)).filter_map(|it| it.value).collect();
        for &Use { block, op, index, value, reading } in &self.early {
            let home = self.home(value);
            let problem = match reading {
                _ if home == UNSEEN => Problem::Undefined,
                Reading::InBlock
                    if home == tree.number(block) || !tree.dominators.dominates(home, tree.number(block)) =>
                {
                    Problem::UseNotDominated
                }
                Reading::AtEndOf(from)
                    if !tree.dominators.dominates(home, tree.number(from.block)) && tree.is_reachable(from.block) =>
                {
                    Problem::PhiNotDominated(from)
                }
                _ => continue,
            };
            if !ambiguous.contains(&value) {
                found.push(Found { node: block, op, operand: Some(index), value: Some(value), problem });
            }
        }
        found
    }
}
