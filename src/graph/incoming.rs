//! The incoming block of a phi operand. It goes by label or position, never by comparing values.

use smallvec::SmallVec;

use super::{DominatorTree, Graph, PhiClass, walk};

/// Why a phi operand comes in from the block that it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The operand's label names it.
    Label,
    /// It is the predecessor at the operand's index.
    Position,
    /// The operand is a header phi's start value or an induction's step.
    Preheader,
    /// The operand is a header phi's back-edge value, and the loop is a region.
    ExitingBlock,
    /// The operand is a header phi's back-edge value, and the loop is a plain cycle.
    Latch,
    /// The phi is an LCSSA phi.
    OnlyPredecessor,
    /// The phi is a predicated phi.
    ConditionalBlock,
    /// The operand is a resume phi's first.
    MiddleBlock,
    /// The operand is a resume phi's second.
    Bypass,
    /// The value is an argument of its branch.
    Branch,
}

impl Reason {
    /// What the block is to the phi, such as "the loop's preheader".
    pub fn describe(self) -> &'static str {
        match self {
            Reason::Label => "the predecessor that its label names",
            Reason::Position => "the predecessor at its position",
            Reason::Preheader => "the loop's preheader",
            Reason::ExitingBlock => "the region's exiting block",
            Reason::Latch => "the loop's latch",
            Reason::OnlyPredecessor => "the block's only predecessor",
            Reason::ConditionalBlock => "the replicate region's conditional block",
            Reason::MiddleBlock => "the middle block",
            Reason::Bypass => "the block that bypasses the loop",
            Reason::Branch => "whose branch gives it",
        }
    }
}

/// The block at whose end a phi reads an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Incoming<N> {
    /// Always a block: where the predecessor is a region, its exiting block.
    pub block: N,
    /// Why it is that one.
    pub reason: Reason,
}

/// The edges into one block, worked out once for all its phis.
pub(crate) struct Edges<N> {
    block: N,
    /// The blocks that they come from, in order.
    pub sources: SmallVec<[N; 4]>,
    /// Their numbers, sorted, when there are too many to scan.
    sorted: Vec<u32>,
    pub is_header: bool,
    preheader: Option<N>,
    latch: Option<Incoming<N>>,
}

impl<G: Graph> DominatorTree<'_, G> {
    /// The incoming block of each operand of `phi`, which stands in `block`.
    ///
    /// An operand has none if the operation is not a phi, or does not fit its block's edges.
    pub fn incoming(&self, block: G::Node, phi: G::Op) -> Vec<Option<Incoming<G::Node>>> {
        let known = self.graph.phi(phi).filter(|_| self.contains(block)).map(|class| (class, self.edges_into(block)));
        let incoming = |index| {
            known
                .as_ref()
                .and_then(|(class, edges)| self.incoming_over(edges, *class, self.graph.label(phi, index), index))
        };
        (0..self.graph.operands(phi).count()).map(incoming).collect()
    }

    #[cfg(feature = "plan")]
    pub(crate) fn incoming_of_one(&self, block: G::Node, phi: G::Op, index: usize) -> Option<Incoming<G::Node>> {
        self.incoming_over(&self.edges_into(block), self.graph.phi(phi)?, self.graph.label(phi, index), index)
    }

    #[inline]
    pub(super) fn edges_into(&self, block: G::Node) -> Edges<G::Node> {
        let (graph, sources) = (self.graph, self.flat_predecessors(block));
        let mut sorted =
            if sources.len() > 16 { sources.iter().map(|&it| self.number(it)).collect() } else { Vec::new() };
        sorted.sort_unstable();
        let region = walk::entered_through(graph, block).find(|&node| walk::is_loop(graph, node));
        let exiting =
            region.map(|region| Incoming { block: walk::exiting_block(graph, region), reason: Reason::ExitingBlock });
        // A header entered from several blocks has no preheader, and one with several back edges has no latch.
        let (mut entries, mut latches) = (Only::None, Only::None);
        for &from in &sources {
            if exiting.is_some_and(|exiting| exiting.block == from) || self.is_back_edge(from, block) {
                latches.add(from);
            } else if sources.len() <= 2 || self.is_reachable(from) {
                entries.add(from);
            }
        }
        let latch = exiting.or(latches.get().map(|block| Incoming { block, reason: Reason::Latch }));
        Edges { block, is_header: !matches!(latches, Only::None), preheader: entries.get(), latch, sources, sorted }
    }

    #[inline]
    pub(super) fn incoming_over(
        &self,
        edges: &Edges<G::Node>,
        class: PhiClass,
        label: Option<G::Node>,
        index: usize,
    ) -> Option<Incoming<G::Node>> {
        let (graph, from) = (self.graph, |block, reason| Incoming { block, reason });
        if let Some(label) = label {
            let block = self.contains(label).then(|| walk::exiting_block(graph, label))?;
            let is_source = if edges.sorted.is_empty() {
                edges.sources.contains(&block)
            } else {
                edges.sorted.binary_search(&self.number(block)).is_ok()
            };
            return is_source.then(|| from(block, Reason::Label));
        }
        let header = |from_preheader: usize| match index < from_preheader {
            true => edges.preheader.filter(|_| edges.is_header).map(|block| from(block, Reason::Preheader)),
            false => edges.latch,
        };
        match (class, &edges.sources[..]) {
            (PhiClass::Induction, _) => header(2),
            (PhiClass::Header, _) => header(1),
            (PhiClass::General, _) if edges.is_header => header(1),
            (PhiClass::General, &[only]) => (index == 0).then(|| from(only, Reason::OnlyPredecessor)),
            (PhiClass::General | PhiClass::Wrapped, sources) => {
                sources.get(index).map(|&block| from(block, Reason::Position))
            }
            (PhiClass::Predicated, &[a, b]) if walk::in_replicator(graph, edges.block) => {
                let branches = |block| graph.successors(block).take(3).count() == 2;
                (branches(a) != branches(b)).then(|| from(if branches(a) { b } else { a }, Reason::ConditionalBlock))
            }
            (PhiClass::Predicated, _) => None,
            // LLVM 19 and 20 may leave out the edges that bypass the loop. They all start at or after the entry.
            (PhiClass::Resume, sources) => match (index, sources) {
                (0, [.., middle]) => Some(from(*middle, Reason::MiddleBlock)),
                (1, [bypass, _, ..]) => Some(from(*bypass, Reason::Bypass)),
                (1, [_]) => Some(from(walk::entry_block(graph, graph.entry()), Reason::Bypass)),
                _ => None,
            },
        }
    }
}

#[derive(Clone, Copy)]
enum Only<N> {
    None,
    One(N),
    Several,
}

impl<N: Copy + Eq> Only<N> {
    fn add(&mut self, node: N) {
        *self = match *self {
            Only::None => Only::One(node),
            Only::One(known) if known == node => *self,
            _ => Only::Several,
        }
    }

    fn get(self) -> Option<N> {
        if let Only::One(node) = self { Some(node) } else { None }
    }
}
