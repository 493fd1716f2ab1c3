//! `load-pre`: removes loads whose value is known on every incoming path, or on all but one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::alias::{Base, Object, Pointer};
use super::split_edges::SplitEdges;
use super::ssa::{SsaUpdater, resolve};
use super::{
    Attributes, BlockId, Detail, Flags, Function, Inst, InstId, Loops, Module, Opcode, Type, Value, intrinsic, suffixed,
};
use crate::digraph::reverse_postorder;

/// How far one load looks back, which keeps the pass linear.
const MOST_INSTRUCTIONS: usize = 2_000;
const MOST_BLOCKS: usize = 200;

/// What is being looked for.
struct Wanted {
    address: Value,
    pointer: Pointer,
    ty: Type,
}

enum Found {
    Value(Value),
    Clobber,
    /// The block neither gives the value nor changes it.
    Nothing,
}

struct Eliminator<'a> {
    module: &'a Module,
    function: &'a mut Function,
    loops: &'a Loops,
    replaced: FxHashMap<Value, Value>,
    /// Allocas whose address is only loaded from and stored to, so that no call and no other pointer reaches them.
    private: FxHashSet<Value>,
    phis: Vec<InstId>,
    budget: usize,
}

/// Gives the number of loads that were removed.
pub(super) fn run(module: &Module, function: &mut Function) -> usize {
    if module.layout.is_guessed {
        return 0;
    }
    let (first_new, blocks) = (function.insts.len(), function.blocks.len());
    let has_load = |function: &Function, block: BlockId| {
        function[block].insts.iter().any(|&id| function[id].opcode == Opcode::Load)
    };
    let edges = SplitEdges::new(function, has_load);
    let loops = Loops::new(function);
    let private = private_allocas(module, function);
    let mut pass = Eliminator {
        module,
        function,
        loops: &loops,
        replaced: FxHashMap::default(),
        private,
        phis: Vec::new(),
        budget: 0,
    };
    for block in reverse_postorder(&loops.graph, pass.function.entry().0).into_iter().map(BlockId) {
        let mut position = 0;
        while let Some(&id) = pass.function[block].insts.get(position) {
            let inst = &pass.function[id];
            if inst.opcode == Opcode::Load && inst.flags.is_empty() && (id.0 as usize) < first_new {
                let value = pass.value_of(id, position).filter(|&value| value != Value::Inst(id));
                pass.replaced.extend(value.map(|value| (Value::Inst(id), value)));
            }
            position += 1;
        }
    }
    let Eliminator { mut replaced, phis, .. } = pass;
    function.place_phis(phis);
    function
        .insts
        .iter_mut()
        .flat_map(|inst| &mut inst.operands)
        .for_each(|operand| operand.value = resolve(&mut replaced, operand.value));
    function.blocks.iter_mut().for_each(|block| block.insts.retain(|&id| !replaced.contains_key(&Value::Inst(id))));
    edges.undo_unused(function);
    function.make_names_unique(first_new, blocks);
    replaced.len()
}

fn private_allocas(module: &Module, function: &Function) -> FxHashSet<Value> {
    let mut private: FxHashSet<_> =
        function.inst_ids().filter(|&id| function[id].opcode == Opcode::Alloca).map(Value::Inst).collect();
    for inst in function
        .inst_ids()
        .map(|id| &function[id])
        .filter(|inst| !function.callee(inst).is_some_and(intrinsic::is_hint))
    {
        for (index, operand) in inst.operands.iter().enumerate().filter(|(_, operand)| operand.ty.lane().is_ptr()) {
            let pointer = module.pointer(function, operand.value);
            // An address that is too far from its base to be traced back counts as having escaped.
            let stays_traceable = || {
                inst.ty.is_ptr()
                    && function.inst(operand.value).is_none_or(|it| {
                        function
                            .inst(it.operands.first().map_or(Value::Undefined, |it| it.value))
                            .is_none_or(|it| it.opcode == Opcode::Alloca)
                    })
            };
            let is_contained = matches!((inst.opcode, index), (Opcode::Load, 0) | (Opcode::Store, 1))
                || (inst.opcode == Opcode::GetElementPtr && stays_traceable());
            if let (Base::Local(base), false) = (pointer.base, is_contained) {
                private.remove(&base);
            }
        }
    }
    private
}

impl Eliminator<'_> {
    /// `value`, or what has replaced it. Operands are brought up to date as they are looked at.
    fn current(&mut self, value: Value) -> Value {
        resolve(&mut self.replaced, value)
    }

    fn wanted(&mut self, address: Value, ty: &Type) -> Wanted {
        let address = self.current(address);
        let mut pointer = self.module.pointer(self.function, address);
        if let Base::Local(base) = pointer.base {
            let current = self.current(base);
            let deeper = self.module.pointer(self.function, current);
            pointer =
                Pointer { offset: pointer.offset.zip(deeper.offset).and_then(|(a, b)| a.checked_add(b)), ..deeper };
        }
        Wanted { address, pointer, ty: ty.clone() }
    }

    fn value_of(&mut self, load: InstId, position: usize) -> Option<Value> {
        let Inst { block, ty, operands, .. } = self.function[load].clone();
        let wanted = self.wanted(operands[0].value, &ty);
        self.budget = MOST_INSTRUCTIONS;
        match self.scan(block, position, &wanted) {
            Found::Value(value) => Some(value),
            Found::Clobber => None,
            Found::Nothing => self.across_blocks(load, position, &wanted),
        }
    }

    /// Looks back through the instructions of `block` that stand before `end`.
    fn scan(&mut self, block: BlockId, end: usize, wanted: &Wanted) -> Found {
        for position in (0..end).rev() {
            let id = self.function[block].insts[position];
            // Above its definition, the address's base is that of another iteration.
            if self.budget == 0
                || wanted.pointer.base == Base::Local(Value::Inst(id)) && self.function[id].opcode != Opcode::Phi
            {
                return Found::Clobber;
            }
            if wanted.pointer.offset.is_none()
                && wanted.address == Value::Inst(id)
                && self.function[id].opcode != Opcode::Phi
            {
                return Found::Clobber;
            }
            self.budget -= usize::from(self.function[id].opcode != Opcode::DebugRecord);
            if let found @ (Found::Value(_) | Found::Clobber) = self.effect(id, wanted) {
                return found;
            }
        }
        Found::Nothing
    }

    fn is_private(&self, pointer: &Pointer) -> bool {
        matches!(pointer.base, Base::Local(base) if self.private.contains(&base))
    }

    fn effect(&mut self, id: InstId, wanted: &Wanted) -> Found {
        let inst = &self.function[id];
        let clobbers_if = |clobbers: bool| if clobbers { Found::Clobber } else { Found::Nothing };
        let is_shared = wanted.pointer.object != Object::Constant && !self.is_private(&wanted.pointer);
        let Some((address, ty)) = inst.access().map(|(address, ty)| (address.value, ty.clone())) else {
            return match self.function.callee(inst) {
                Some(name) if intrinsic::is(name, "lifetime") => clobbers_if(inst.arguments().iter().any(|it| {
                    it.ty.is_ptr() && !self.are_apart(&self.module.pointer(self.function, it.value), &wanted.pointer)
                })),
                Some(name) if intrinsic::is_hint(name) => Found::Nothing,
                _ if inst.opcode.is_call() => {
                    let attributes = self.module.call_attributes(self.function, inst);
                    clobbers_if(
                        is_shared
                            && !(attributes.contains(Attributes::NO_WRITES)
                                && inst.call().is_some_and(|call| call.bundles.is_empty())),
                    )
                }
                _ => clobbers_if(
                    !inst.opcode.is_pure()
                        && !matches!(
                            inst.opcode,
                            Opcode::Phi | Opcode::Alloca | Opcode::Br | Opcode::Switch | Opcode::DebugRecord
                        ),
                ),
            };
        };
        if inst.flags.intersects(Flags::VOLATILE | Flags::ATOMIC) {
            return Found::Clobber;
        }
        let (stored, may_be_poison) = (
            (inst.opcode == Opcode::Store).then(|| inst.operands[0].value),
            matches!(inst.detail, Detail::MayBePoison),
        );
        let other = self.wanted(address, &ty);
        let same_base = other.pointer.base == wanted.pointer.base;
        let is_same = other.address == wanted.address
            || (same_base && other.pointer.offset.is_some() && other.pointer.offset == wanted.pointer.offset);
        if is_same && ty == wanted.ty && !may_be_poison {
            return Found::Value(self.current(stored.unwrap_or(Value::Inst(id))));
        }
        let range = |it: &Wanted| {
            Some(
                it.pointer.offset?
                    ..it.pointer.offset?.checked_add(self.module.layout.stored_size(&it.ty)?.try_into().ok()?)?,
            )
        };
        let is_beside =
            same_base && range(&other).zip(range(wanted)).is_some_and(|(a, b)| a.end <= b.start || b.end <= a.start);
        clobbers_if(stored.is_some() && !is_beside && !self.are_apart(&other.pointer, &wanted.pointer))
    }

    fn are_apart(&self, a: &Pointer, b: &Pointer) -> bool {
        a.base != b.base && (a.object.is_apart_from(b.object) || self.is_private(a) || self.is_private(b))
    }

    /// Whether `wanted` names the same memory at the ends of the predecessors of `block` as at its start.
    fn is_steady(&self, wanted: &Wanted, block: BlockId) -> bool {
        let anchor = match wanted.pointer {
            Pointer { base: Base::Local(base), offset: Some(_), .. } => base,
            _ => wanted.address,
        };
        self.function.inst(anchor).is_none_or(|inst| inst.block != block)
    }

    /// The blocks at whose ends the value is known, if every path back from the end of `from` meets one.
    fn known_at_end(&mut self, from: BlockId, wanted: &Wanted) -> Option<Vec<(BlockId, Value)>> {
        let (mut sources, mut seen, mut work) = (Vec::new(), FxHashSet::from_iter([from]), vec![from]);
        while let Some(block) = work.pop().filter(|_| seen.len() <= MOST_BLOCKS) {
            let before = self.loops.predecessors.successors(block.0);
            match self.scan(block, self.function[block].insts.len(), wanted) {
                _ if !self.loops.dominators.is_reachable(block.0) => {}
                Found::Value(value) => sources.push((block, value)),
                Found::Nothing if !before.is_empty() && self.is_steady(wanted, block) => {
                    work.extend(before.iter().copied().map(BlockId).filter(|&block| seen.insert(block)));
                }
                _ => return None,
            }
        }
        (seen.len() <= MOST_BLOCKS).then_some(sources)
    }

    fn across_blocks(&mut self, load: InstId, position: usize, wanted: &Wanted) -> Option<Value> {
        let (block, loops) = (self.function[load].block, self.loops);
        let mut edges: Vec<_> = loops.predecessors.successors(block.0).iter().copied().map(BlockId).collect();
        edges.dedup();
        let address_phi = self
            .function
            .inst(wanted.address)
            .filter(|inst| inst.opcode == Opcode::Phi && inst.block == block)
            .cloned();
        if edges.is_empty() || edges.len() > MOST_BLOCKS || (address_phi.is_none() && !self.is_steady(wanted, block)) {
            return None;
        }
        // Each edge has the address that a phi gives it, and the definitions that reach it.
        let mut reaching = Vec::new();
        for &from in &edges {
            let address = address_phi
                .as_ref()
                .map_or(Some(wanted.address), |phi| Some(phi.incoming().find(|it| it.1 == from)?.0.value))?;
            let on_edge = self.wanted(address, &wanted.ty);
            reaching.push((from, on_edge.address, self.known_at_end(from, &on_edge)));
        }
        let missing: Vec<_> = reaching.iter().filter(|edge| edge.2.is_none()).map(|edge| (edge.0, edge.1)).collect();
        let sources = || reaching.iter().flat_map(|edge| edge.2.iter().flatten()).copied();
        let own = Value::Inst(load);
        let mut others = sources().filter(|source| source.1 != own);
        let first = others.next();
        // One value that dominates needs no phi, so it serves for token-like types too.
        if let Some((_, only)) = first.filter(|first| missing.is_empty() && others.all(|other| other.1 == first.1))
            && self.function.inst(only).is_none_or(|inst| {
                inst.block != block
                    && loops.dominators.dominates(inst.block.0, block.0)
                    && loops.cycles.innermost(inst.block.0).is_none_or(|it| loops.cycles.contains(it, block.0))
                    && inst.opcode != Opcode::Invoke
            })
            && address_phi.is_none()
        {
            return Some(only);
        }
        let name = match &self.function[load].name {
            name if super::is_numbered(name) => Default::default(),
            name => suffixed(name, ".phi"),
        };
        let updater = || SsaUpdater::new(&loops.predecessors, &wanted.ty, name.clone()).ok();
        let mut joined = updater()?;
        match missing[..] {
            [] if first.is_some() => {}
            [(from, address)] if edges.len() > 1 && self.may_load_early(load, position, from, address) => {
                let copy = self.load_at_end(load, from, address);
                reaching.iter_mut().filter(|edge| edge.0 == from).for_each(|edge| edge.2 = Some(vec![(from, copy)]));
            }
            _ => return None,
        }
        // With one address for all edges one updater serves, and puts no phi where an earlier one does.
        for (from, _, sources) in reaching {
            let mut own_updater = address_phi.as_ref().and_then(|_| updater());
            let updater = own_updater.as_mut().unwrap_or(&mut joined);
            sources.into_iter().flatten().for_each(|(block, value)| updater.define(block, value));
            if let Some(mut updater) = own_updater {
                joined.define(from, updater.value_at_end(self.function, from));
                self.phis.append(&mut updater.phis);
            }
        }
        let value = joined.value_at_start(self.function, block);
        self.phis.append(&mut joined.phis);
        Some(self.current(value))
    }

    /// A load may move up to an edge's source if that leads nowhere else, and nothing before it could stop it running.
    fn may_load_early(&self, load: InstId, position: usize, from: BlockId, address: Value) -> bool {
        let (function, block) = (&*self.function, self.function[load].block);
        let goes_on = |&id: &InstId| {
            let inst = &function[id];
            let returns = || {
                self.module.call_attributes(function, inst).contains(Attributes::NO_UNWIND | Attributes::WILL_RETURN)
            };
            !inst.opcode.is_call() || returns() || function.callee(inst).is_some_and(intrinsic::is_hint)
        };
        let is_computed = function
            .inst(address)
            .is_none_or(|inst| inst.opcode != Opcode::Invoke && self.loops.dominators.dominates(inst.block.0, from.0));
        function
            .terminator(from)
            .is_some_and(|end| function[end].opcode == Opcode::Br && function[end].operands.len() == 1)
            && !self.loops.dominators.dominates(block.0, from.0)
            && is_computed
            && function[block].insts[..position].iter().all(goes_on)
    }

    fn load_at_end(&mut self, load: InstId, block: BlockId, address: Value) -> Value {
        let mut copy = Inst { block, ..self.function[load].clone() };
        copy.operands[0].value = address;
        if !super::is_numbered(&copy.name) {
            copy.name = suffixed(&copy.name, ".pre");
        }
        let copy = self.function.add_inst(copy);
        let insts = &mut self.function[block].insts;
        insts.insert(insts.len() - 1, copy);
        Value::Inst(copy)
    }
}
