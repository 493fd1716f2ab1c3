//! The parts that every vectorized loop has, found from the graph alone.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Kind, NodeId, NodeKind, Plan, RegionRole, Symbol};

/// What becomes of the iterations that do not fill a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Remainder {
    /// The scalar loop runs them, if there are any.
    Scalar,
    /// The scalar loop runs at least one iteration.
    Required,
    /// The vector loop runs them, with the other lanes off.
    Folded,
}

/// The top-level nodes of a plan by their roles. Any may be missing: early plans lack some, and late ones lose some.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Skeleton {
    /// The blocks before the loop that can go straight to the scalar loop, in order.
    pub checks: Vec<NodeId>,
    /// The block that enters the vector loop.
    pub preheader: Option<NodeId>,
    /// The vector loop, while it is a region.
    pub region: Option<NodeId>,
    /// The vector loop's first block.
    pub header: Option<NodeId>,
    /// The block that repeats the vector loop.
    pub latch: Option<NodeId>,
    /// The block that the vector loop ends in when it has done all its iterations.
    pub middle: Option<NodeId>,
    /// The block that holds the scalar loop's resume values.
    pub scalar_preheader: Option<NodeId>,
    /// The block that wraps the scalar loop's header.
    pub scalar_header: Option<NodeId>,
    /// The blocks that wrap the scalar loop's exits.
    pub exits: Vec<NodeId>,
    /// Who runs the last iterations.
    pub remainder: Remainder,
}

impl Plan {
    /// The wrapped instruction that the live-in `value` is named after.
    #[cfg(feature = "equiv")]
    pub(crate) fn wrapped_definer(&self, value: super::ValueId) -> Option<&crate::ir::LoneInst> {
        let name = self[value].ir_text()?;
        self.recipes.values().filter_map(|recipe| recipe.wrapped()).find(|wrapped| wrapped.name == name)
    }

    /// Finds the checks, the vector loop, the middle block, the exits and the way into the scalar loop.
    pub fn skeleton(&self) -> Skeleton {
        let order = self.walk_shallow(None);
        let rank: FxHashMap<NodeId, usize> = order.iter().copied().zip(0..).collect();
        let latch_of = |node: NodeId| match self[node].kind {
            NodeKind::Loop => Some(node),
            _ => self[node]
                .predecessors
                .iter()
                .copied()
                .filter(|from| rank.get(from) >= rank.get(&node))
                .max_by_key(|from| rank[from]),
        };
        let (first, last) = order.iter().find_map(|&node| Some((node, latch_of(node)?))).unzip();
        let after_loop = first.map(|first| self.siblings_from(first).into_iter().collect::<FxHashSet<_>>());
        let is_before_loop = |node: &NodeId| after_loop.as_ref().is_some_and(|after| !after.contains(node));

        let is_sink = |&node: &NodeId| {
            self[node].kind == NodeKind::IrBlock && self[node].successors.is_empty() && node != self.entry
        };
        let sinks: Vec<_> = self.nodes().filter(is_sink).collect();
        let ways_in = || {
            sinks.iter().filter_map(|&sink| match self[sink].predecessors[..] {
                [only] if self[only].successors.len() == 1 && !self[only].is_region() && only != self.entry => {
                    Some((only, sink))
                }
                _ => None,
            })
        };
        let is_bypass_target = |block: NodeId| {
            let sources = &self[block].predecessors;
            !rank.contains_key(&block)
                || sources
                    .iter()
                    .any(|from| is_before_loop(from) || (*from == self.entry && self[*from].successors.len() > 1))
        };
        // With every check folded away, the scalar loop still shows in its header's phis.
        let only_resumes = |block: NodeId, sink: NodeId| {
            let has_loop_phi = self.phis(sink).any(|phi| self[phi].wrapped().is_some_and(|it| it.operands.len() >= 4));
            let is_resume =
                |recipe: super::RecipeId| self[recipe].kind.is_phi() || self[recipe].kind == Kind::ResumeForEpilogue;
            !self[block].predecessors.iter().any(|&from| Some(from) == last)
                && self.recipes_in(block).all(is_resume)
                && has_loop_phi
        };
        let way_in = ways_in()
            .find(|&(block, _)| is_bypass_target(block))
            .or_else(|| ways_in().find(|&(block, sink)| only_resumes(block, sink)));
        let (scalar_preheader, scalar_header) = way_in.unzip();

        let bypasses =
            |node: &&NodeId| scalar_preheader.is_some_and(|target| self[**node].successors.contains(&target));
        let is_check = |node: &&NodeId| match first {
            Some(_) => is_before_loop(node),
            None => {
                self[**node].kind == NodeKind::IrBlock && self[**node].successors.first().copied() == scalar_preheader
            }
        };
        let checks: Vec<_> = order.iter().filter(bypasses).filter(is_check).copied().collect();
        let leaves_loop = |last: NodeId| self[last].successors.iter().rev().copied().find(|&next| Some(next) != first);
        let middle =
            order.iter().filter(bypasses).copied().find(|node| !checks.contains(node)).or(last.and_then(leaves_loop));
        let entries = first.iter().flat_map(|&first| &self[first].predecessors);
        Skeleton {
            checks,
            preheader: entries.copied().find(is_before_loop).map(|node| self.exiting_block(node)),
            region: first.filter(|&node| self[node].kind == NodeKind::Loop),
            header: first.map(|node| self.entry_block(node)),
            latch: last.map(|node| self.exiting_block(node)),
            middle,
            scalar_preheader,
            scalar_header,
            exits: sinks.iter().copied().filter(|&sink| Some(sink) != scalar_header).collect(),
            remainder: self.remainder(middle, scalar_preheader),
        }
    }

    fn remainder(&self, middle: Option<NodeId>, scalar_preheader: Option<NodeId>) -> Remainder {
        let masks_tail = |kind| matches!(kind, Kind::ActiveLaneMask | Kind::WideLaneMask | Kind::VectorLength);
        let has_header_mask =
            || self.nodes.values().flat_map(|it| &it.values).any(|it| it.role == RegionRole::HeaderMask);
        if self.symbol(Symbol::BackedgeTakenCount).is_some()
            || has_header_mask()
            || self.recipes.values().any(|it| masks_tail(it.kind))
        {
            return Remainder::Folded;
        }
        // Once the backedge-taken count is spelled out, the header mask is a plain comparison.
        let is_header_mask = |recipe: &super::Recipe| recipe.predicate() == Some(crate::ir::Predicate::Ule);
        if scalar_preheader.is_none() && self.recipes.values().any(is_header_mask) {
            return Remainder::Folded;
        }
        let Some(middle) = middle else { return Remainder::Scalar };
        let condition = self.branch(middle).and_then(|branch| self[self[branch].operand(0)?].as_int());
        match (self[middle].successors(), condition) {
            ([_, _], Some(0)) => Remainder::Required,
            (&[only], _) if Some(only) == scalar_preheader => Remainder::Required,
            _ => Remainder::Scalar,
        }
    }
}
