//! Gives a copy of a function's loops a preheader, one latch, dedicated exits and LCSSA phis.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::print::suffixed;
use super::ssa::SsaUpdater;
use super::{BlockId, Function, Inst, InstId, Opcode, Type, Value};
use crate::digraph::{Cycles, Digraph, Dominators};

/// A function's graph and natural loops.
#[derive(Debug)]
pub(crate) struct Loops {
    pub graph: Digraph,
    pub predecessors: Digraph,
    pub dominators: Dominators,
    pub cycles: Cycles,
}

impl Loops {
    pub fn new(function: &Function) -> Self {
        let graph = function.graph();
        let (predecessors, dominators) = (graph.reversed(), Dominators::new(&graph, function.entry().0));
        let cycles = Cycles::natural(&predecessors, &dominators);
        Loops { graph, predecessors, dominators, cycles }
    }

    /// The predecessors of a loop's header: from outside it, and from inside.
    pub fn entries_and_latches(&self, cycle: u32) -> (Vec<u32>, Vec<u32>) {
        let sources = self.predecessors.successors(self.cycles.header(cycle));
        sources.iter().partition(|&&from| !self.cycles.contains(cycle, from))
    }

    /// The blocks outside the loop that it branches to, in the order of their numbers.
    pub fn exits(&self, cycle: u32) -> Vec<BlockId> {
        let targets = self.cycles.members(cycle).iter().flat_map(|&block| self.graph.successors(block));
        let mut exits: Vec<_> =
            targets.filter(|&&to| !self.cycles.contains(cycle, to)).map(|&to| BlockId(to)).collect();
        exits.sort_unstable();
        exits.dedup();
        exits
    }
}

/// The function in loop form, with its loops. Unreachable blocks are dropped; old ids keep their meaning.
///
/// The edges of an `indirectbr` or a `callbr` are split too, so a function that has one cannot be printed in this form.
pub(crate) fn in_loop_form(original: &Function, mut loops: Loops) -> (Function, Loops) {
    let mut function = original.clone();
    if function.order.iter().any(|block| !loops.dominators.is_reachable(block.0)) {
        function.retain_blocks(|block| loops.dominators.is_reachable(block.0));
        loops = Loops::new(&function);
    }
    for step in [add_preheaders_and_latches, dedicate_exits] {
        let blocks = function.blocks.len();
        step(&mut function, &loops);
        if function.blocks.len() != blocks {
            loops = Loops::new(&function);
        }
    }
    add_lcssa_phis(&mut function, &loops);
    function.make_names_unique(original.insts.len(), original.blocks.len());
    (function, loops)
}

fn add_preheaders_and_latches(function: &mut Function, loops: &Loops) {
    for cycle in loops.cycles.ids() {
        let header = BlockId(loops.cycles.header(cycle));
        let (entries, latches) = loops.entries_and_latches(cycle);
        let mut groups = Vec::new();
        if !matches!(entries[..], [only] if loops.graph.successors(only).len() == 1) {
            groups.push((entries, ".preheader"));
        }
        if latches.len() > 1 {
            groups.push((latches, ".backedge"));
        }
        reroute(function, header, &groups);
    }
}

/// Edges into a block that leave different loops, or none, get a block for each loop that they leave.
fn dedicate_exits(function: &mut Function, loops: &Loops) {
    for block in 0..loops.graph.len() as u32 {
        let left = |from: u32| loops.cycles.innermost(from).filter(|&cycle| !loops.cycles.contains(cycle, block));
        let sources = loops.predecessors.successors(block);
        // An unwind edge cannot be split, and a loop that has one is not planned.
        let is_pad = || function[BlockId(block)].insts.iter().any(|&id| function[id].opcode == Opcode::LandingPad);
        if sources.windows(2).all(|pair| left(pair[0]) == left(pair[1])) || is_pad() {
            continue;
        }
        let mut by_loop = IndexMap::<u32, Vec<u32>, FxBuildHasher>::default();
        for (cycle, from) in sources.iter().filter_map(|&from| Some((left(from)?, from))) {
            by_loop.entry(cycle).or_default().push(from);
        }
        let groups: Vec<_> = by_loop.into_values().map(|sources| (sources, ".loopexit")).collect();
        reroute(function, BlockId(block), &groups);
    }
}

/// Leads each group's edges into `target` through a new block of its own, named with the group's suffix.
fn reroute(function: &mut Function, target: BlockId, groups: &[(Vec<u32>, &str)]) {
    let mut through = IndexMap::<BlockId, usize, FxBuildHasher>::default();
    let mut blocks = Vec::new();
    for (group, (sources, suffix)) in groups.iter().enumerate() {
        blocks.push(function.add_block(suffixed(&function[target].name, suffix), function[target].at));
        through.extend(sources.iter().map(|&from| (BlockId(from), group)));
    }
    for (&from, &group) in &through {
        let Some(branch) = function.terminator(from) else { continue };
        let labels = function[branch].operands.iter_mut().filter(|operand| operand.block() == Some(target));
        labels.for_each(|label| label.value = Value::Block(blocks[group]));
    }
    let phis: Vec<_> = function.phis(target).filter(|_| !groups.is_empty()).collect();
    for phi in phis {
        let mut moved = vec![Vec::new(); groups.len()];
        for (operand, from) in function[phi].incoming() {
            through.get(&from).into_iter().for_each(|&group| moved[group].push((operand.value, from)));
        }
        function[phi].retain_incoming(|from| !through.contains_key(&from));
        for (entries, &block) in moved.into_iter().zip(&blocks) {
            let Some(&(mut value, _)) = entries.first() else { continue };
            if entries.iter().any(|entry| !function.same_value(entry.0, value)) {
                let (name, at) = (suffixed(&function[phi].name, ".ph"), function[phi].at);
                let mut merged = Inst { name, at, ..Inst::new(Opcode::Phi, function[phi].ty.clone(), block) };
                entries.into_iter().for_each(|(value, from)| merged.add_incoming(value, from));
                let merged = function.add_inst(merged);
                function[block].insts.push(merged);
                value = Value::Inst(merged);
            }
            function[phi].add_incoming(value, block);
        }
    }
    for block in blocks {
        function.add_branch(block, target);
    }
}

type Escapes = IndexMap<InstId, Vec<(InstId, usize)>, FxBuildHasher>;

/// Notes the operand if it is read outside the innermost loop of its definition.
fn note_escape(function: &Function, loops: &Loops, (user, index): (InstId, usize), escapes: &mut Escapes) {
    let operand = &function[user].operands[index];
    if let Value::Inst(source) = operand.value
        && let Some(cycle) = loops.cycles.innermost(function[source].block.0)
        && operand.ty != Type::Metadata
        && !loops.cycles.contains(cycle, function[user].use_block(index).0)
    {
        escapes.entry(source).or_default().push((user, index));
    }
}

fn add_lcssa_phis(function: &mut Function, loops: &Loops) {
    let operands =
        |function: &Function, user: InstId| (0..function[user].operands.len()).map(move |index| (user, index));
    let mut escapes = Escapes::default();
    for operand in function.inst_ids().flat_map(|user| operands(function, user)) {
        note_escape(function, loops, operand, &mut escapes);
    }
    escapes.reverse();
    let mut exits: Vec<Option<Vec<BlockId>>> = vec![None; loops.cycles.ids().len()];
    let mut phis = Vec::new();
    while let Some((source, uses)) = escapes.pop() {
        let Inst { block, ty, name, .. } = &function[source];
        let (block, name) = (*block, suffixed(name, ".lcssa"));
        // A token-like value stays as it is: it dominates its uses, and may not pass through a phi.
        let (Some(cycle), Ok(mut updater)) =
            (loops.cycles.innermost(block.0), SsaUpdater::new(&loops.predecessors, ty, name))
        else {
            continue;
        };
        for &exit in exits[cycle as usize].get_or_insert_with(|| loops.exits(cycle)).iter() {
            if loops.dominators.dominates(block.0, exit.0) {
                updater.define_by_phi(function, exit, Value::Inst(source));
            }
        }
        let exit_phis = updater.phis.len();
        for &(user, index) in &uses {
            function[user].operands[index].value = match updater.phis[..] {
                [only] if exit_phis == 1 => Value::Inst(only),
                _ => updater.value_at_start(function, function[user].use_block(index)),
            };
        }
        // The new phis may lie in other loops, which the uses and the other phis then escape from in turn.
        let joins = updater.phis[exit_phis..].iter().flat_map(|&phi| operands(function, phi));
        uses.iter().copied().chain(joins).for_each(|operand| note_escape(function, loops, operand, &mut escapes));
        phis.append(&mut updater.phis);
    }
    // An exit from which no use is reached needs no phi.
    let users = function.inst_ids().chain(phis.iter().copied());
    let first = phis.iter().min().copied().unwrap_or(InstId(u32::MAX));
    let values = users.flat_map(|user| &function[user].operands).map(|operand| operand.value);
    let used: FxHashSet<Value> = values.filter(|&value| matches!(value, Value::Inst(id) if id >= first)).collect();
    phis.retain(|&phi| used.contains(&Value::Inst(phi)));
    function.place_phis(phis);
}
