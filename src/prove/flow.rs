//! The order in which to run the blocks of some code, and its loops.

use super::unproved::Limit;
use crate::digraph::{Cycles, Digraph, Dominators, reverse_postorder};
use crate::semantics::Code;

pub(super) struct Flow {
    pub ranks: Vec<usize>,
    pub cycles: Cycles,
    pub dominators: Dominators,
}

impl Flow {
    pub fn of(code: &Code) -> Result<Flow, Limit> {
        let graph = Digraph::new(code.blocks.len(), |block| {
            code.blocks[block as usize].exit.edges().into_iter().map(|it| it.block)
        });
        let (dominators, mut ranks) = (Dominators::new(&graph, code.entry), vec![usize::MAX; graph.len()]);
        reverse_postorder(&graph, code.entry)
            .into_iter()
            .zip(0..)
            .for_each(|(block, rank)| ranks[block as usize] = rank);
        let goes_back =
            |&(from, to): &(u32, u32)| dominators.is_reachable(from) && ranks[to as usize] <= ranks[from as usize];
        if graph.edges().filter(goes_back).any(|(from, to)| !dominators.dominates(to, from)) {
            return Err(Limit::Irreducible);
        }
        Ok(Flow { ranks, cycles: Cycles::natural(&graph.reversed(), &dominators), dominators })
    }

    pub fn is_header(&self, block: u32) -> bool {
        self.cycles.innermost(block).is_some_and(|cycle| self.cycles.header(cycle) == block)
    }

    pub fn headers(&self) -> Vec<u32> {
        self.cycles.ids().map(|cycle| self.cycles.header(cycle)).collect()
    }

    /// Whether the edge stays in the loop that it starts in.
    pub fn stays(&self, from: u32, to: u32) -> bool {
        self.cycles.innermost(from).is_some_and(|cycle| self.cycles.contains(cycle, to))
    }
}
