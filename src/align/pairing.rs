//! Guesses which blocks and values of the target stand for which of the source, and which loops have been replaced.
//!
//! A pass that keeps the graph pairs each block with itself. A loop vectorizer adds blocks and leaves the others, with
//! their names, in their order. Numbered blocks are matched by a diff of what they do, and by their neighbours.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::{Both, LoopForm};
use crate::ir::{BlockId, Class, Function, Inst, InstId, Opcode, Value, is_numbered};

/// What is known of how the target was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Guide {
    Nothing,
    /// From a copy of the source, so that each block and value has kept its number.
    SameIds,
}

pub(crate) struct Pairing {
    /// Blocks are values too.
    forwards: FxHashMap<Value, Value>,
    backwards: FxHashMap<Value, Value>,
    /// The headers of the source's loops that other code stands in the place of.
    pub replaced: Vec<BlockId>,
}

/// What a block does that a vectorizer leaves as it is. `None` for a block that only leads on.
fn fingerprint(form: &LoopForm, block: BlockId) -> Option<u64> {
    let (function, mut hasher) = (&form.function, FxHasher::default());
    let insts = || function[block].insts.iter().map(|&id| &function[id]);
    let has_effect = |inst: &&Inst| {
        let only_computes = form.module.call_attributes(function, inst).contains(crate::ir::Attributes::PURE);
        inst.opcode.class() == Class::Other
            && !matches!(inst.opcode, Opcode::Phi | Opcode::DebugRecord)
            && !only_computes
    };
    let mut has_effects = false;
    for inst in insts().filter(has_effect) {
        (inst.opcode, inst.access().map_or(&inst.ty, |(_, ty)| ty), function.callee(inst)).hash(&mut hasher);
        has_effects = true;
    }
    let end = insts().next_back()?;
    if !has_effects {
        let test = function.inst(end.operands.first().map_or(Value::Undefined, |it| it.value));
        let name = test.map(|it| &it.name).filter(|name| !is_numbered(name));
        (end.opcode, end.operands.len(), test.map(|it| (it.opcode, it.predicate())), name).hash(&mut hasher);
    }
    (has_effects || end.opcode != Opcode::Br || end.operands.len() > 1).then(|| hasher.finish())
}

/// The constants that each iteration adds to the phis of a loop's header.
fn strides(function: &Function, header: BlockId) -> Vec<i128> {
    let stride = |phi: InstId, next: Value| match &function.inst(next).filter(|it| it.opcode == Opcode::Add)?.operands[..]
    {
        [own, step] if own.value == Value::Inst(phi) => function.constant(step.value)?.as_int(),
        _ => None,
    };
    function.phis(header).filter_map(|phi| function[phi].incoming().find_map(|(it, _)| stride(phi, it.value))).collect()
}

impl Pairing {
    pub fn new(forms: Both<&LoopForm>, guide: Guide) -> Pairing {
        let (source, target) = (&forms.source.function, &forms.target.function);
        let mut pairing =
            Pairing { forwards: FxHashMap::default(), backwards: FxHashMap::default(), replaced: Vec::new() };
        let keeps_graph = source.order == target.order
            && source.order.iter().all(|&block| source.successors(block).eq(target.successors(block)));
        if keeps_graph || guide == Guide::SameIds {
            source.order.iter().for_each(|&block| pairing.pair(Value::Block(block), Value::Block(block)));
        } else {
            pairing.pair_blocks(forms);
            pairing.pair_along_edges(forms);
            pairing.pair_lone_exits(forms);
        }
        let cycles = forms.source.loops.cycles.ids();
        let replaced: Vec<u32> = cycles.filter(|&cycle| !pairing.keeps_loop(forms, cycle)).collect();
        if guide == Guide::SameIds {
            source.inst_ids().for_each(|id| pairing.pair(Value::Inst(id), Value::Inst(id)));
        } else if !replaced.is_empty() {
            pairing.pair_values(forms);
            for exit in replaced.iter().flat_map(|&cycle| forms.source.loops.exits(cycle)) {
                pairing.pair_exit_phis(forms, exit);
                pairing.pair_dropped_phis(forms, exit);
            }
        }
        pairing.replaced = replaced.into_iter().map(|cycle| forms.source.header(cycle)).collect();
        pairing.replaced.sort_unstable();
        pairing
    }

    /// The pairs of blocks outside the loops that have been replaced.
    pub fn cut_points(&self, source: &LoopForm) -> Vec<Both<BlockId>> {
        let loops = self.replaced.iter().filter_map(|&header| source.headed_by(header));
        let inside: FxHashSet<u32> = loops.flat_map(|cycle| source.loops.cycles.members(cycle)).copied().collect();
        let outside = source.function.order.iter().filter(|block| !inside.contains(&block.0));
        outside.filter_map(|&block| Some(Both { source: block, target: self.block_after(block)? })).collect()
    }

    pub fn value_after(&self, before: Value) -> Option<Value> {
        self.forwards.get(&before).copied()
    }

    pub fn block_after(&self, before: BlockId) -> Option<BlockId> {
        if let Value::Block(block) = self.value_after(Value::Block(before))? { Some(block) } else { None }
    }

    fn pair(&mut self, before: Value, after: Value) {
        if !self.forwards.contains_key(&before) && !self.backwards.contains_key(&after) {
            self.forwards.insert(before, after);
            self.backwards.insert(after, before);
        }
    }

    fn pair_blocks(&mut self, forms: Both<&LoopForm>) {
        let (before, after) = (&forms.source.function, &forms.target.function);
        let own = after.order.iter().copied().filter(|block| block.0 < forms.target.own_blocks);
        let named: FxHashMap<&str, BlockId> =
            own.map(|block| (after[block].name.as_str(), block)).filter(|it| !is_numbered(it.0)).collect();
        let mut pairs = vec![(before.entry(), after.entry())];
        pairs.extend(before.order.iter().filter_map(|&block| Some((block, *named.get(before[block].name.as_str())?))));
        let numbered = |form: &LoopForm| -> (Vec<BlockId>, Vec<u64>) {
            let blocks = form.function.order[1..].iter().filter(|&&block| is_numbered(&form.function[block].name));
            blocks.filter_map(|&block| Some((block, fingerprint(form, block)?))).unzip()
        };
        let ((old_blocks, old), (new_blocks, new)) = (numbered(forms.source), numbered(forms.target));
        for change in similar::capture_diff_slices(similar::Algorithm::Myers, &old, &new) {
            if let similar::DiffOp::Equal { old_index, new_index, len } = change {
                pairs.extend((0..len).map(|at| (old_blocks[old_index + at], new_blocks[new_index + at])));
            }
        }
        pairs.into_iter().for_each(|(old, new)| self.pair(Value::Block(old), Value::Block(new)));
    }

    /// A block that only leads on is known by the edge into it, unless that edge now leads into vector code.
    fn pair_along_edges(&mut self, forms: Both<&LoopForm>) {
        let (before, cycles) = (&forms.source.function, &forms.source.loops.cycles);
        let outer: FxHashSet<u32> = cycles.ids().filter_map(|cycle| cycles.parent(cycle)).collect();
        for block in forms.source.loops.dominators.preorder().into_iter().map(BlockId) {
            for (index, next) in before.successors(block).enumerate() {
                let Some(found) = self.follow(forms, block, index) else { continue };
                let is_same = match forms.source.headed_by(next) {
                    // An outer loop's header is renamed if it is also the preheader of a loop that gets an epilogue.
                    Some(cycle) => outer.contains(&cycle) && forms.target.headed_by(found).is_some(),
                    None => true,
                };
                if is_same {
                    self.pair(Value::Block(next), Value::Block(found));
                }
            }
        }
    }

    /// Where the edge at `index` out of `block` leads now.
    fn follow(&self, forms: Both<&LoopForm>, block: BlockId, index: usize) -> Option<BlockId> {
        let (before, after, own) = (&forms.source.function, &forms.target.function, self.block_after(block)?);
        if after.successors(own).count() != before.successors(block).count() {
            return None;
        }
        let (wanted, found) = (before.successors(block).nth(index)?, after.successors(own).nth(index)?);
        // The scalar loop shares its exit with the vector loop, so it has been given a dedicated one before that.
        let is_dedicated = found.0 >= forms.target.own_blocks && forms.target.loops.cycles.innermost(own.0).is_some();
        let is_free =
            |next: &BlockId| self.backwards.get(&Value::Block(*next)).is_none_or(|it| *it == Value::Block(wanted));
        Some(after.successors(found).next().filter(|next| is_dedicated && is_free(next)).unwrap_or(found))
    }

    /// With the scalar loop gone, an exit that only leads on is the one way from the vector code to where it led.
    fn pair_lone_exits(&mut self, forms: Both<&LoopForm>) {
        let (before, loops) = (&forms.source.function, &forms.target.loops);
        for cycle in forms.source.loops.cycles.ids() {
            let Some(start) = forms.source.preheader(cycle).and_then(|block| self.block_after(block)) else { continue };
            for exit in forms.source.loops.exits(cycle) {
                let Some(next) = before.successors(exit).next().and_then(|next| self.block_after(next)) else {
                    continue;
                };
                let sources = loops.predecessors.successors(next.0).iter();
                let ways: Vec<_> = sources.filter(|&&from| loops.dominators.dominates(start.0, from)).collect();
                if let [&only] = ways[..] {
                    self.pair(Value::Block(exit), Value::Block(BlockId(only)));
                }
            }
        }
    }

    /// By name, and numbered ones in their order. What a vectorizer adds only computes, so loads and calls pair rightly.
    fn pair_values(&mut self, forms: Both<&LoopForm>) {
        let (before, after) = (&forms.source.function, &forms.target.function);
        let named: FxHashMap<&str, InstId> = after.inst_ids().map(|id| (after[id].name.as_str(), id)).collect();
        for &block in &before.order {
            let Some(own) = self.block_after(block) else { continue };
            let mut numbered = after[own].insts.iter().copied().filter(|&id| is_numbered(&after[id].name));
            for &id in before[block].insts.iter().filter(|&&id| !before[id].name.is_empty()) {
                let inst = &before[id];
                let is_alike = |other: &InstId| {
                    let other = &after[*other];
                    (other.opcode, &other.ty, other.block) == (inst.opcode, &inst.ty, own)
                        && after.callee(other) == before.callee(inst)
                };
                let found = if is_numbered(&inst.name) {
                    numbered.clone().find(is_alike).and_then(|_| numbered.find(is_alike))
                } else {
                    named.get(inst.name.as_str()).copied().filter(is_alike)
                };
                if let Some(found) = found {
                    self.pair(Value::Inst(id), Value::Inst(found));
                }
            }
        }
    }

    fn unpaired_phis(&self, function: &Function, block: BlockId) -> Vec<InstId> {
        function.phis(block).filter(|&phi| self.value_after(Value::Inst(phi)).is_none()).collect()
    }

    /// Each side may have made the phi itself: it takes the scalar loop's value, or is the only one of its type.
    fn pair_exit_phis(&mut self, forms: Both<&LoopForm>, exit: BlockId) {
        let (before, after) = (&forms.source.function, &forms.target.function);
        let Some(own) = self.block_after(exit) else { return };
        for phi in self.unpaired_phis(before, exit) {
            let wanted: Vec<_> = before[phi].incoming().filter_map(|(it, _)| self.value_after(it.value)).collect();
            let takes = |other: &InstId| {
                let is_added = |inst: &&Inst| inst.opcode == Opcode::Phi && inst.block.0 >= forms.target.own_blocks;
                let inner = after[*other].incoming().filter_map(|(it, _)| after.inst(it.value)).filter(is_added);
                let mut values = after[*other].incoming().chain(inner.flat_map(Inst::incoming));
                values.any(|(it, _)| wanted.contains(&it.value))
            };
            let is_free = |other: &InstId| {
                after[*other].ty == before[phi].ty && !self.backwards.contains_key(&Value::Inst(*other))
            };
            let free: Vec<_> = after.phis(own).filter(is_free).collect();
            let rivals = self.unpaired_phis(before, exit).into_iter().filter(|&it| before[it].ty == before[phi].ty);
            let found = match (&free[..], rivals.count()) {
                (&[only], 1) => Some(only),
                _ => free.iter().copied().find(takes),
            };
            if let Some(found) = found {
                self.pair(Value::Inst(phi), Value::Inst(found));
            }
        }
    }

    /// With the scalar loop gone, LLVM drops an exit's phis. Each stands for the value that its users now take.
    fn pair_dropped_phis(&mut self, forms: Both<&LoopForm>, exit: BlockId) {
        let before = &forms.source.function;
        for phi in self.unpaired_phis(before, exit) {
            if let Some(value) = before.inst_ids().find_map(|user| self.operand_after(forms, user, phi)) {
                self.forwards.insert(Value::Inst(phi), value);
            }
        }
    }

    /// What stands in the target where `user` has `used` as an operand.
    fn operand_after(&self, forms: Both<&LoopForm>, user: InstId, used: InstId) -> Option<Value> {
        let (before, after) = (&forms.source.function, &forms.target.function);
        let old = &before[user];
        let index = old.operands.iter().position(|it| it.value == Value::Inst(used) && it.ty == before[used].ty)?;
        let new = match self.value_after(Value::Inst(user)) {
            Some(paired) => after.inst(paired)?,
            // One without a result is as far from its block's end as it was.
            None => {
                let distance = before[old.block].insts.iter().rev().position(|&it| it == user)?;
                &after[*after[self.block_after(old.block)?].insts.iter().nth_back(distance)?]
            }
        };
        let operand = match old.opcode {
            _ if new.opcode != old.opcode => return None,
            Opcode::Phi => new.incoming().find(|(_, from)| Some(*from) == self.block_after(old.use_block(index)))?.0,
            _ => new.operands.get(index)?,
        };
        (operand.ty == before[used].ty).then_some(operand.value)
    }

    /// Whether the loop is still entered straight from its preheader, and goes at its old pace.
    fn keeps_loop(&self, forms: Both<&LoopForm>, cycle: u32) -> bool {
        let Both { source, target } = forms;
        let Some(header) = self.block_after(source.header(cycle)) else { return false };
        let Some(own) = target.headed_by(header) else { return false };
        let preheader = source.preheader(cycle).and_then(|block| self.block_after(block));
        let (old, new) = (strides(&source.function, source.header(cycle)), strides(&target.function, header));
        preheader.is_none_or(|preheader| Some(preheader) == target.preheader(own))
            && target.hints(own).is_vectorized == source.hints(cycle).is_vectorized
            && (old.is_empty() || new.is_empty() || old.iter().any(|stride| new.contains(stride)))
    }
}
