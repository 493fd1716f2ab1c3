//! Lays a function beside its vectorized form, to find the code that stands in each loop's place.
//!
//! A vectorizer adds blocks and leaves the others, with their names, in their order. Numbered blocks are matched by a
//! diff of what they do, and a loop's preheader and exits by their neighbours.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use crate::build::{Loop, Prepared};
use crate::ir::{BlockId, Function, Inst, InstId, Loops, Module, Opcode, Value, is_numbered};
use crate::obligation::{Lowering, Skip};

pub(crate) struct Pairing<'m> {
    pub(super) module: &'m Module,
    pub(super) after: Prepared,
    /// Blocks from this number on are not the vectorizer's, but were added to give its loops their form.
    own_blocks: u32,
    /// Blocks are values too.
    forwards: FxHashMap<Value, Value>,
    backwards: FxHashMap<Value, Value>,
}

/// The code in a loop's place.
#[derive(Clone, Debug)]
pub(crate) struct Region {
    /// The loop's preheader, whose branch is the region's first.
    pub(super) before: BlockId,
    pub(super) blocks: Vec<BlockId>,
    /// In the order of the scalar loop's, each with a phi for each of that one's.
    pub(super) exits: Vec<(BlockId, Vec<InstId>)>,
    /// The first block of each vector body, the main loop's first.
    pub bodies: Vec<BlockId>,
}

/// What a block does that a vectorizer leaves as it is. `None` for a block that only leads on.
fn fingerprint(function: &Function, block: BlockId) -> Option<u64> {
    let mut hasher = FxHasher::default();
    let insts = || function[block].insts.iter().map(|&id| &function[id]);
    let mut effects = insts().filter(|it| {
        it.opcode.class() == crate::ir::Class::Other && !matches!(it.opcode, Opcode::Phi | Opcode::DebugRecord)
    });
    let is_added = |name: &str| {
        crate::ir::intrinsic::base_name(name)
            .is_some_and(|name| crate::ir::intrinsic::is_lanewise(name) || name == "vscale")
    };
    let mut has_effects = false;
    for inst in effects.by_ref().filter(|it| !function.callee(it).is_some_and(is_added)) {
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

impl<'m> Pairing<'m> {
    /// `loops` are all those of the function before, and at least one. `after` must be valid.
    pub fn new(loops: &[Loop], module: &'m Module, after: &Function) -> Self {
        let own_blocks = after.blocks.len() as u32;
        let (forwards, backwards) = Default::default();
        let mut pairing =
            Pairing { module, after: Prepared::new(after, Loops::new(after)), own_blocks, forwards, backwards };
        let Some(before) = loops.first().map(Loop::function) else { return pairing };
        pairing.pair_blocks(before);
        for source in loops {
            pairing.pair_around(source);
        }
        for index in 0..before.parameters.len().min(after.parameters.len()) as u32 {
            pairing.pair(Value::Argument(index), Value::Argument(index));
        }
        for &block in &before.order {
            pairing.pair_values(before, block);
        }
        for exit in loops.iter().flat_map(Loop::exits) {
            pairing.pair_exit_phis(before, exit);
            pairing.restore_exit_phis(before, exit);
        }
        pairing
    }

    fn pair(&mut self, before: Value, after: Value) {
        if !self.forwards.contains_key(&before) && !self.backwards.contains_key(&after) {
            self.forwards.insert(before, after);
            self.backwards.insert(after, before);
        }
    }

    pub(super) fn value_after(&self, before: Value) -> Option<Value> {
        self.forwards.get(&before).copied()
    }

    pub(super) fn value_before(&self, after: Value) -> Option<Value> {
        self.backwards.get(&after).copied()
    }

    pub(super) fn block_after(&self, before: BlockId) -> Option<BlockId> {
        if let Value::Block(block) = self.value_after(Value::Block(before))? { Some(block) } else { None }
    }

    pub(super) fn block_before(&self, after: BlockId) -> Option<BlockId> {
        if let Value::Block(block) = self.value_before(Value::Block(after))? { Some(block) } else { None }
    }

    fn pair_blocks(&mut self, before: &Function) {
        let after = &self.after.function;
        let own = || after.order.iter().copied().filter(|block| block.0 < self.own_blocks);
        let named: FxHashMap<&str, BlockId> =
            own().map(|block| (after[block].name.as_str(), block)).filter(|it| !is_numbered(it.0)).collect();
        let mut pairs = vec![(before.entry(), after.entry())];
        pairs.extend(before.order.iter().filter_map(|&block| Some((block, *named.get(before[block].name.as_str())?))));
        let numbered = |function: &Function| -> (Vec<BlockId>, Vec<u64>) {
            let blocks = function.order[1..].iter().filter(|&&block| is_numbered(&function[block].name));
            blocks.filter_map(|&block| Some((block, fingerprint(function, block)?))).unzip()
        };
        let ((old_blocks, old), (new_blocks, new)) = (numbered(before), numbered(after));
        for change in similar::capture_diff_slices(similar::Algorithm::Myers, &old, &new) {
            if let similar::DiffOp::Equal { old_index, new_index, len } = change {
                pairs.extend((0..len).map(|at| (old_blocks[old_index + at], new_blocks[new_index + at])));
            }
        }
        pairs.into_iter().for_each(|(old, new)| self.pair(Value::Block(old), Value::Block(new)));
        // A block that only leads on is known by the edge into it, unless that edge now leads into vector code.
        let cycles = Loops::new(before).cycles;
        let outer: FxHashSet<u32> = cycles.ids().filter_map(|cycle| cycles.parent(cycle)).collect();
        for &block in &before.order {
            for (index, next) in before.successors(block).enumerate() {
                let Some(found) = self.follow(before, block, index) else { continue };
                let after = &self.after.loops.cycles;
                let is_same = match cycles.innermost(next.0).filter(|&cycle| cycles.header(cycle) == next.0) {
                    // An outer loop's header is renamed if it is also the preheader of a loop that gets an epilogue.
                    Some(cycle) => {
                        outer.contains(&cycle) && after.innermost(found.0).is_some_and(|it| after.header(it) == found.0)
                    }
                    None => true,
                };
                if is_same {
                    self.pair(Value::Block(next), Value::Block(found));
                }
            }
        }
    }

    /// Where the edge at `index` out of `block` leads now.
    fn follow(&self, before: &Function, block: BlockId, index: usize) -> Option<BlockId> {
        let (after, own) = (&self.after.function, self.block_after(block)?);
        let mut target = after
            .successors(own)
            .nth(index)
            .filter(|_| after.successors(own).count() == before.successors(block).count())?;
        let is_shared_exit = |target: BlockId| {
            let next = after.successors(target).next();
            target.0 >= self.own_blocks
                && next.is_some_and(|next| {
                    self.block_before(next).is_none_or(|it| before.successors(block).nth(index) == Some(it))
                })
        };
        if is_shared_exit(target) && self.after.loops.cycles.innermost(own.0).is_some() {
            target = after.successors(target).next()?;
        }
        Some(target)
    }

    /// With the scalar loop gone, an exit that only leads on is the one way from the vector code to where it led.
    fn pair_around(&mut self, source: &Loop) {
        let (before, loops) = (source.function(), &self.after.loops);
        let Some(start) = self.block_after(source.preheader()) else { return };
        let find = |exit: BlockId| {
            let next =
                self.block_after(before.successors(exit).next()?).filter(|_| self.block_after(exit).is_none())?;
            let mut ways =
                loops.predecessors.successors(next.0).iter().filter(|&&from| loops.dominators.dominates(start.0, from));
            Some((exit, BlockId(*ways.next().filter(|_| ways.next().is_none())?)))
        };
        for (exit, found) in source.exits().into_iter().filter_map(find).collect::<Vec<_>>() {
            self.pair(Value::Block(exit), Value::Block(found));
        }
    }

    /// By name, and numbered ones in their order. What a vectorizer adds only computes, so loads and calls pair rightly.
    fn pair_values(&mut self, before: &Function, block: BlockId) {
        let (after, Some(own)) = (&self.after.function, self.block_after(block)) else { return };
        let mut numbered = after[own].insts.iter().copied().filter(|&id| is_numbered(&after[id].name));
        let mut pairs = Vec::new();
        for (id, inst) in
            before[block].insts.iter().map(|&id| (id, &before[id])).filter(|(_, inst)| !inst.name.is_empty())
        {
            let is_alike = |other: &InstId| {
                after[*other].opcode == inst.opcode
                    && after[*other].ty == inst.ty
                    && after.callee(&after[*other]) == before.callee(inst)
            };
            let found = match is_numbered(&inst.name) {
                true => numbered.find(is_alike),
                false => self
                    .after
                    .named(&format!("%{}", inst.name))
                    .and_then(|it| if let Value::Inst(id) = it { Some(id) } else { None }),
            };
            pairs.extend(found.filter(|it| is_alike(it) && after[*it].block == own).map(|found| (id, found)));
        }
        pairs.into_iter().for_each(|(old, new)| self.pair(Value::Inst(old), Value::Inst(new)));
    }

    /// Each side may have made the phi itself: it takes the scalar loop's value, or is the only one of its type.
    fn pair_exit_phis(&mut self, before: &Function, exit: BlockId) {
        let Some(own) = self.block_after(exit) else { return };
        for phi in before.phis(exit).filter(|&phi| self.value_after(Value::Inst(phi)).is_none()).collect::<Vec<_>>() {
            let after = &self.after.function;
            let wanted: Vec<_> = before[phi].incoming().filter_map(|(it, _)| self.value_after(it.value)).collect();
            let takes = |other: &InstId| {
                let inner = after[*other]
                    .incoming()
                    .filter_map(|(it, _)| after.inst(it.value))
                    .filter(|it| it.opcode == Opcode::Phi && it.block.0 >= self.own_blocks);
                after[*other]
                    .incoming()
                    .chain(inner.flat_map(|it| it.incoming()))
                    .any(|(it, _)| wanted.contains(&it.value))
            };
            let free: Vec<_> = after
                .phis(own)
                .filter(|&other| after[other].ty == before[phi].ty && self.value_before(Value::Inst(other)).is_none())
                .collect();
            let rivals = before
                .phis(exit)
                .filter(|&other| before[other].ty == before[phi].ty && self.value_after(Value::Inst(other)).is_none())
                .count();
            if let Some(found) =
                free.iter().copied().find(takes).or(free.first().copied().filter(|_| free.len() == 1 && rivals == 1))
            {
                self.pair(Value::Inst(phi), Value::Inst(found));
            }
        }
    }

    /// With the scalar loop gone, LLVM drops an exit's phis. Each is put back, for the value that its users now take.
    fn restore_exit_phis(&mut self, before: &Function, exit: BlockId) {
        let Some(own) = self.block_after(exit) else { return };
        let &[from] = self.after.loops.predecessors.successors(own.0) else { return };
        for phi in before.phis(exit).filter(|&phi| self.value_after(Value::Inst(phi)).is_none()).collect::<Vec<_>>() {
            let Some(value) = before.inst_ids().find_map(|user| self.operand_after(before, user, phi)) else {
                continue;
            };
            let Prepared { function, loops, .. } = &mut self.after;
            if function.inst(value).is_none_or(|it| !loops.dominators.dominates(it.block.0, from))
                || self.backwards.contains_key(&value)
            {
                continue;
            }
            let mut copy = Inst {
                name: format!("restored.{}", phi.0).into(),
                ..Inst::new(Opcode::Phi, before[phi].ty.clone(), own)
            };
            copy.add_incoming(value, BlockId(from));
            let copy = function.add_inst(copy);
            for user in function.inst_ids().collect::<Vec<_>>() {
                for index in 0..function[user].operands.len() {
                    if function[user].operands[index].value == value
                        && loops.dominators.dominates(own.0, function[user].use_block(index).0)
                    {
                        function[user].operands[index].value = Value::Inst(copy);
                    }
                }
            }
            function.place_phis(vec![copy]);
            self.pair(Value::Inst(phi), Value::Inst(copy));
        }
    }

    /// What stands in the vectorized code where `user` has `used` as an operand.
    fn operand_after(&self, before: &Function, user: InstId, used: InstId) -> Option<Value> {
        let (after, old) = (&self.after.function, &before[user]);
        let index = old.operands.iter().position(|it| it.value == Value::Inst(used) && it.ty == before[used].ty)?;
        let new = match self.value_after(Value::Inst(user)) {
            Some(paired) => after.inst(paired)?,
            // One without a result is as far from its block's end as it was.
            None => {
                let distance = before[old.block].insts.iter().rev().position(|&it| it == user)?;
                Some(&after[*after[self.block_after(old.block)?].insts.iter().nth_back(distance)?])
                    .filter(|it| it.opcode == old.opcode)?
            }
        };
        let operand = match old.opcode {
            Opcode::Phi => new.incoming().find(|(_, from)| Some(*from) == self.block_after(old.use_block(index)))?.0,
            _ => new.operands.get(index)?,
        };
        (operand.ty == before[used].ty).then_some(operand.value)
    }

    /// Whether the loop is still entered straight from its preheader.
    pub fn is_unchanged(&self, source: &Loop) -> bool {
        let Some(header) = self.block_after(source.header_block()) else { return false };
        let (after, loops) = (&self.after.function, &self.after.loops);
        let Some(cycle) = loops.cycles.innermost(header.0).filter(|&cycle| loops.cycles.header(cycle) == header.0)
        else {
            return false;
        };
        let (entries, latches) = loops.entries_and_latches(cycle);
        let is_marked = after
            .terminator(BlockId(latches[0]))
            .is_some_and(|branch| self.module.loop_hints(after, &after[branch]).is_vectorized);
        let is_entered_alike = self.block_after(source.preheader()).is_none_or(|preheader| entries == [preheader.0]);
        is_entered_alike && is_marked == source.hints().is_vectorized
    }

    pub fn region(&self, source: &Loop) -> Result<Region, Skip> {
        let (after, loops) = (&self.after.function, &self.after.loops);
        let before = self
            .block_after(source.preheader())
            .ok_or(Skip::Unpaired("the loop's preheader has no match in the vectorized code"))?;
        let exits: Vec<_> = source.exits().into_iter().map(|exit| self.exit(source, exit)).collect::<Lowering<_>>()?;
        let mut seen: FxHashSet<BlockId> = exits.iter().map(|&(exit, _)| exit).collect();
        let (mut blocks, mut work) = (Vec::new(), Vec::from_iter(after.successors(before)));
        while let Some(block) = work.pop() {
            if !seen.insert(block) {
                continue;
            }
            let is_foreign = self.block_before(block).is_some_and(|own| !source.contains(own));
            if is_foreign || !loops.dominators.dominates(before.0, block.0) || after.successors(block).next().is_none()
            {
                return Err(Skip::Unpaired("the vector code does not end where the loop does"));
            }
            blocks.push(block);
            work.extend(after.successors(block));
        }
        blocks.sort_unstable();
        let scalar = self.block_after(source.header_block());
        let is_new_loop = |block: &BlockId| {
            let cycle = loops.cycles.innermost(block.0).filter(|&cycle| loops.cycles.header(cycle) == block.0);
            Some(*block) != scalar
                && cycle.is_some_and(|cycle| loops.cycles.parent(cycle) == loops.cycles.innermost(before.0))
        };
        let has_vectors = |block: &BlockId| {
            after[*block].insts.iter().any(|&id| after[id].operands.iter().any(|it| it.ty.length().is_some()))
        };
        let mut bodies: Vec<_> = blocks.iter().copied().filter(is_new_loop).collect();
        if bodies.is_empty() {
            bodies.extend(blocks.iter().copied().find(has_vectors));
        }
        Ok(Region { before, blocks, exits, bodies })
    }

    fn exit(&self, source: &Loop, exit: BlockId) -> Lowering<(BlockId, Vec<InstId>)> {
        let own =
            self.block_after(exit).ok_or(Skip::Unpaired("an exit of the loop has no match in the vectorized code"))?;
        let phi = |phi: InstId| match self.value_after(Value::Inst(phi)) {
            Some(Value::Inst(found)) => Ok(found),
            _ => Err(Skip::Unpaired("a value that the loop gives has no match in the vectorized code")),
        };
        Ok((own, source.function().phis(exit).map(phi).collect::<Lowering<_>>()?))
    }
}
