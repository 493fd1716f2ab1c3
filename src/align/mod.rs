//! Lays two functions side by side: cut points pair a block of each, and a step goes from one cut point to the next.
//!
//! All of it is a guess. Whatever `pairing` guesses, `cuts` makes steps of it that hold every block once and have the
//! same exits on both sides, at worst one step for the whole function. The prover checks each step, so a wrong guess
//! loses a proof and cannot gain one.

mod cuts;
mod pairing;

pub(crate) use self::cuts::Alignment;
pub(crate) use self::pairing::{Guide, Pairing};
use crate::ir::{BlockId, Function, LoopHints, Loops, Module, in_loop_form};

/// One of something for the source, and one for the target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Both<T> {
    pub source: T,
    pub target: T,
}

impl<T> Both<T> {
    pub fn as_ref(&self) -> Both<&T> {
        Both { source: &self.source, target: &self.target }
    }
}

/// A valid function whose loops have preheaders, one latch, dedicated exits and LCSSA phis.
pub(crate) struct LoopForm<'m> {
    pub module: &'m Module,
    pub function: Function,
    pub loops: Loops,
    /// Blocks from this number on were added to give the loops their form.
    own_blocks: u32,
}

impl<'m> LoopForm<'m> {
    pub fn new(module: &'m Module, original: &Function) -> Self {
        let (function, loops) = in_loop_form(original, Loops::new(original));
        LoopForm { module, function, loops, own_blocks: original.blocks.len() as u32 }
    }

    /// The loop that `block` is the header of.
    pub fn headed_by(&self, block: BlockId) -> Option<u32> {
        let cycles = &self.loops.cycles;
        cycles.innermost(block.0).filter(|&cycle| cycles.header(cycle) == block.0)
    }

    pub fn header(&self, cycle: u32) -> BlockId {
        BlockId(self.loops.cycles.header(cycle))
    }

    fn preheader(&self, cycle: u32) -> Option<BlockId> {
        self.loops.entries_and_latches(cycle).0.first().copied().map(BlockId)
    }

    fn hints(&self, cycle: u32) -> LoopHints {
        let latch = self.loops.entries_and_latches(cycle).1.first().copied();
        let branch = latch.and_then(|latch| self.function.terminator(BlockId(latch)));
        branch.map(|branch| self.module.loop_hints(&self.function, &self.function[branch])).unwrap_or_default()
    }

    pub fn has_vectors(&self, block: BlockId) -> bool {
        let mut operands = self.function[block].insts.iter().flat_map(|&id| &self.function[id].operands);
        operands.any(|operand| operand.ty.length().is_some())
    }
}
