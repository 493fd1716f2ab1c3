//! The shape of some code: its loops, and where each register's value comes from.

use rustc_hash::FxHashMap;

use crate::digraph::{Cycles, Digraph};
use crate::semantics::{Action, Code, Register};

#[derive(Clone, Copy, Debug)]
pub(super) enum Definition {
    Constant,
    Input(usize),
    Op(usize),
    Result { op: usize, position: u32 },
    Phi,
}

pub(super) struct Flow {
    pub predecessors: Digraph,
    pub cycles: Cycles,
    /// By register.
    pub definitions: Vec<Definition>,
    /// For each phi, the blocks that it comes from with their values.
    pub incoming: FxHashMap<Register, Vec<(u32, Register)>>,
    /// By register: a branch or an address depends on it.
    pub steers: Vec<bool>,
    /// By op: it lies in a loop that has no other inside it.
    pub is_innermost: Vec<bool>,
}

impl Flow {
    pub fn of(code: &Code) -> Flow {
        let successors = |block: u32| code.blocks[block as usize].exit.edges().into_iter().map(|edge| edge.block);
        let graph = Digraph::new(code.blocks.len(), successors);
        let predecessors = graph.reversed();
        let cycles = Cycles::all(&graph, &predecessors, code.entry);
        let outer: rustc_hash::FxHashSet<_> = cycles.ids().filter_map(|cycle| cycles.parent(cycle)).collect();
        let mut definitions = vec![Definition::Constant; code.registers];
        let (mut incoming, mut is_innermost) = (FxHashMap::<_, Vec<_>>::default(), vec![false; code.ops.len()]);
        for (index, input) in code.inputs.iter().enumerate() {
            definitions[input.slot.register as usize] = Definition::Input(index);
        }
        for (index, op) in code.ops.iter().enumerate() {
            definitions[op.to as usize] = Definition::Op(index);
            if let Action::Call(number) = op.action {
                for (result, position) in code.calls[number as usize].results.iter().zip(0..) {
                    definitions[result.register as usize] = Definition::Result { op: index, position };
                }
            }
        }
        for (block, number) in code.blocks.iter().zip(0..) {
            is_innermost[block.ops.clone()].fill(cycles.innermost(number).is_some_and(|cycle| !outer.contains(&cycle)));
            for moved in block.exit.edges().into_iter().flat_map(|edge| &edge.moves) {
                definitions[moved.to.register as usize] = Definition::Phi;
                incoming.entry(moved.to.register).or_default().push((number, moved.from));
            }
        }
        Flow { predecessors, cycles, definitions, incoming, steers: code.sources_of(code.steering()), is_innermost }
    }

    /// For each block, the fewest edges that lead from it to one of `goals`, or `u32::MAX`.
    pub fn distances(&self, goals: impl Iterator<Item = u32>) -> Vec<u32> {
        let mut distances = vec![u32::MAX; self.predecessors.len()];
        let mut work: std::collections::VecDeque<_> = goals.map(|goal| (goal, 0)).collect();
        while let Some((block, distance)) = work.pop_front() {
            if let Some(known) = distances.get_mut(block as usize).filter(|known| **known == u32::MAX) {
                *known = distance;
                work.extend(self.predecessors.successors(block).iter().map(|&before| (before, distance + 1)));
            }
        }
        distances
    }
}
