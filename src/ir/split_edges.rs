//! Gives critical edges a block of their own for a while, so that a pass can put code on them.

use rustc_hash::FxHashMap;

use super::{BlockId, Function, Inst, Opcode, Value, is_numbered, suffixed};

/// For each block that was added: the edge that it stands on.
pub(super) struct SplitEdges(FxHashMap<BlockId, (BlockId, BlockId)>);

impl SplitEdges {
    /// Splits the edges from a `br` or a `switch` with several targets into a join that passes `is_wanted`.
    /// Parallel edges stay, since their phi entries must move together.
    pub fn new(function: &mut Function, is_wanted: impl Fn(&Function, BlockId) -> bool) -> Self {
        let (predecessors, mut added) = (function.graph().reversed(), FxHashMap::default());
        for to in function.order.clone() {
            let sources = predecessors.successors(to.0);
            if sources.len() < 2 || !is_wanted(function, to) {
                continue;
            }
            let mut through = FxHashMap::default();
            for parallel in sources.chunk_by(|a, b| a == b) {
                let from = BlockId(parallel[0]);
                let is_critical =
                    |end: &Inst| matches!(end.opcode, Opcode::Br | Opcode::Switch) && end.operands.len() > 2;
                let Some(end) =
                    function.terminator(from).filter(|&end| parallel.len() == 1 && is_critical(&function[end]))
                else {
                    continue;
                };
                let name = &function[from].name;
                let block = function.add_block(
                    if is_numbered(name) { Default::default() } else { suffixed(name, ".edge") },
                    function[to].at,
                );
                function.add_branch(block, to);
                relabel(&mut function[end], |label| (label == to).then_some(block));
                through.insert(from, block);
                added.insert(block, (from, to));
            }
            for phi in function.phis(to).collect::<Vec<_>>() {
                relabel(&mut function[phi], |label| through.get(&label).copied());
            }
        }
        SplitEdges(added)
    }

    /// Removes the added blocks that got no code, and puts the others just before their targets.
    pub fn undo_unused(self, function: &mut Function) {
        let (unused, used): (FxHashMap<_, _>, FxHashMap<_, _>) =
            self.0.into_iter().partition(|(block, _)| function[*block].insts.len() == 1);
        for inst in &mut function.insts {
            let is_phi = inst.opcode == Opcode::Phi;
            relabel(inst, |label| unused.get(&label).map(|&(from, to)| if is_phi { from } else { to }));
        }
        unused.keys().for_each(|&block| function[block].insts.clear());
        function.order.retain(|block| !unused.contains_key(block));
        let position: FxHashMap<_, _> = function.order.iter().copied().zip(0..).collect();
        function.order.sort_by_key(|block| used.get(block).map_or((position[block], 1), |(_, to)| (position[to], 0)));
    }
}

fn relabel(inst: &mut Inst, new_for: impl Fn(BlockId) -> Option<BlockId>) {
    for operand in &mut inst.operands {
        operand.value = operand.block().and_then(&new_for).map_or(operand.value, Value::Block);
    }
}
