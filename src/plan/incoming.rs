//! The incoming block of a phi operand. It goes by label or position, never by comparing values.

use smallvec::SmallVec;

use super::{DominatorTree, Label, NodeId, NodeKind, PhiClass, Recipe, RecipeId};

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
        }
    }
}

/// The block at whose end a phi reads an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Incoming {
    /// Always a block: where the predecessor is a region, its exiting block.
    pub block: NodeId,
    /// Why it is that one.
    pub reason: Reason,
}

/// The edges into one block, worked out once for all its phis.
pub(crate) struct Edges {
    /// The blocks that they come from, in order.
    pub sources: SmallVec<[NodeId; 4]>,
    /// The same, sorted, when there are too many to scan.
    sorted: Vec<NodeId>,
    pub is_header: bool,
    preheader: Option<NodeId>,
    latch: Option<Incoming>,
}

impl Edges {
    pub fn contains(&self, block: NodeId) -> bool {
        if self.sorted.is_empty() { self.sources.contains(&block) } else { self.sorted.binary_search(&block).is_ok() }
    }
}

impl DominatorTree<'_> {
    /// The incoming block of operand `index` of `phi`.
    ///
    /// There is none if the recipe is not a phi, has no such operand, or does not fit its block's edges.
    pub fn incoming(&self, phi: RecipeId, index: usize) -> Option<Incoming> {
        let phi = &self.plan[phi];
        phi.operand(index).and_then(|_| self.incoming_over(&self.edges_into(phi.block), phi, index))
    }

    /// The incoming block of each operand of `phi`.
    pub fn all_incoming(&self, phi: RecipeId) -> Vec<Option<Incoming>> {
        let (phi, edges) = (&self.plan[phi], self.edges_into(self.plan[phi].block));
        (0..phi.operands.len()).map(|index| self.incoming_over(&edges, phi, index)).collect()
    }

    pub(crate) fn edges_into(&self, block: NodeId) -> Edges {
        let plan = self.plan;
        let sources = plan.incoming_edges(block);
        let mut sorted = if sources.len() > 16 { sources.to_vec() } else { Vec::new() };
        sorted.sort_unstable();
        let region = plan.entered_through(block).find(|&node| plan[node].kind == NodeKind::Loop);
        let exiting = region.map(|region| Incoming { block: plan.exiting_block(region), reason: Reason::ExitingBlock });
        let is_back =
            |from: NodeId| exiting.is_some_and(|exiting| exiting.block == from) || self.is_back_edge(from, block);
        // A header entered from several blocks has no preheader, and one with several back edges has no latch.
        let (mut entries, mut latches) = (Only::None, Only::None);
        for &from in &sources {
            if is_back(from) {
                latches.add(from);
            } else if sources.len() <= 2 || self.is_reachable(from) {
                entries.add(from);
            }
        }
        let latch = exiting.or(latches.get().map(|block| Incoming { block, reason: Reason::Latch }));
        Edges { is_header: !matches!(latches, Only::None), preheader: entries.get(), latch, sources, sorted }
    }

    #[inline]
    pub(crate) fn incoming_over(&self, edges: &Edges, phi: &Recipe, index: usize) -> Option<Incoming> {
        let from = |block: NodeId, reason| Incoming { block, reason };
        if let Some(label) = phi.labels.get(index) {
            let Label::Node(node) = *label else { return None };
            return self
                .plan
                .label_block(node)
                .filter(|&block| edges.contains(block))
                .map(|block| from(block, Reason::Label));
        }
        let header = |from_preheader: usize| match index < from_preheader {
            true => edges.preheader.filter(|_| edges.is_header).map(|block| from(block, Reason::Preheader)),
            false => edges.latch,
        };
        match (phi.kind.row().phi, &edges.sources[..]) {
            (PhiClass::No, _) => None,
            (PhiClass::Induction, _) => header(2),
            (PhiClass::Header, _) => header(1),
            (PhiClass::General, _) if edges.is_header => header(1),
            (PhiClass::General, &[only]) => (index == 0).then(|| from(only, Reason::OnlyPredecessor)),
            (PhiClass::General | PhiClass::Wrapped, sources) => {
                sources.get(index).map(|&block| from(block, Reason::Position))
            }
            (PhiClass::Predicated, &[a, b]) if self.plan.in_replicator(phi.block) => {
                let branches = |block: NodeId| self.plan[block].successors.len() == 2;
                (branches(a) != branches(b)).then(|| from(if branches(a) { b } else { a }, Reason::ConditionalBlock))
            }
            (PhiClass::Predicated, _) => None,
            // LLVM 19 and 20 may leave out the edges that bypass the loop. They all start at or after the entry.
            (PhiClass::Resume, sources) => match (index, sources) {
                (0, [.., middle]) => Some(from(*middle, Reason::MiddleBlock)),
                (1, [bypass, _, ..]) => Some(from(*bypass, Reason::Bypass)),
                (1, [_]) => Some(from(self.plan.entry_block(self.plan.entry), Reason::Bypass)),
                _ => None,
            },
        }
    }
}

#[derive(Clone, Copy)]
enum Only {
    None,
    One(NodeId),
    Several,
}

impl Only {
    fn add(&mut self, node: NodeId) {
        *self = match *self {
            Only::None => Only::One(node),
            Only::One(known) if known == node => *self,
            _ => Only::Several,
        }
    }

    fn get(self) -> Option<NodeId> {
        if let Only::One(node) = self { Some(node) } else { None }
    }
}
