//! Turns a function into [`Code`]. This file walks the blocks and keeps the registers.

mod calls;
mod constants;
mod control;
mod effects;
mod freedom;
mod instructions;
mod intrinsics;
mod kept;
mod lasting;
mod library;
mod memory;
mod promises;
mod reorder;
mod types;
mod unmodelled;
mod variants;
mod vectors;

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use self::Refusal::NotModelled;
pub(crate) use self::constants::constant_bytes;
use self::kept::ParallelLoops;
pub(crate) use self::lasting::{Carrying, carrying_selects};
pub(crate) use self::variants::Variants;
use super::{
    Action, Block, Code, Exit, FALSE, Form, Input, IntOp, Obstacle, Op, Origin, Preset, Register, Scalar, Slot, TRUE,
    compare, signed, truncate,
};
use crate::digraph::reverse_postorder;
use crate::ir::{Attributes, BlockId, Flags, Function, Inst, InstId, Module, Opcode, Operand, Predicate, Type, Value};

/// The most scalars in one value, and the most ops in one function.
const MOST_SCALARS: usize = 1 << 14;
const MOST_OPS: usize = 1 << 21;
/// The most scalars in all of a function's values, arguments and phis.
const MOST_SLOTS: usize = 1 << 24;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings<'s> {
    pub vscale: u32,
    /// Every loop may reorder its float reductions, as under `-force-vector-width`.
    pub reorders_floats: bool,
    pub variants: Option<&'s Variants>,
    /// For testing. In the target, each flag that allows several results is put to use as a later pass might. In the
    /// source, `contract` then counts as freedom to round otherwise.
    pub uses_freedom: bool,
    pub carrying: Carrying,
    /// Which of the two it is. Only `uses_freedom` tells them apart.
    pub is_target: bool,
}

impl Default for Settings<'_> {
    fn default() -> Self {
        Settings {
            vscale: 1,
            reorders_floats: false,
            variants: None,
            uses_freedom: false,
            carrying: Carrying::AsWritten,
            is_target: false,
        }
    }
}

/// A value's scalars, in the order of its lanes and members.
type Lanes = Vec<Slot>;

#[derive(Debug)]
enum Refusal {
    /// It becomes a call that is not looked into.
    NotModelled,
    Obstacle(Obstacle),
}

impl From<Obstacle> for Refusal {
    fn from(obstacle: Obstacle) -> Refusal {
        Refusal::Obstacle(obstacle)
    }
}

impl From<Refusal> for Obstacle {
    fn from(refusal: Refusal) -> Obstacle {
        match refusal {
            Refusal::Obstacle(obstacle) => obstacle,
            NotModelled => Obstacle::IllTyped,
        }
    }
}

type Compiled<T> = Result<T, Refusal>;

struct Compiler<'a> {
    module: &'a Module,
    function: &'a Function,
    settings: Settings<'a>,
    code: Code,
    values: FxHashMap<Value, Lanes>,
    presets: FxHashMap<(Scalar, Preset), Register>,
    /// The registers whose bits are known now.
    known: FxHashMap<Register, u128>,
    reorderable: FxHashSet<InstId>,
    /// The `select`s that `settings.carrying` applies to, each with the position of its phi.
    carrying_selects: FxHashMap<InstId, usize>,
    /// The op that gave each float, with the flags that it had in the IR.
    float_ops: FxHashMap<Register, Op>,
    origin: Origin,
    /// While a terminator is compiled as an event: its result that says which successor comes next.
    successor: Option<Slot>,
    /// An op has operands that do not fit it, as that of an intrinsic with a wrong signature may.
    is_ill_typed: bool,
    /// How much of [`MOST_SLOTS`] is used up.
    spent: usize,
    has_stack_objects: bool,
    parallel: OnceCell<ParallelLoops>,
    partial_sums_are_only_added: OnceCell<bool>,
}

/// `function` must be valid.
pub(crate) fn compile(module: &Module, function: &Function, settings: Settings) -> Result<Code, Obstacle> {
    let mut compiler = Compiler::new(module, function, settings);
    compiler.reorderable = reorder::reorderable(module, function, settings.reorders_floats);
    if settings.carrying != Carrying::AsWritten {
        compiler.carrying_selects = carrying_selects(module, function);
    }
    compiler.code.reorders_floats = !compiler.reorderable.is_empty();
    compiler.has_stack_objects = function.inst_ids().any(|id| function[id].opcode == Opcode::Alloca)
        || function.parameters.iter().any(|it| it.attributes.contains(Attributes::BY_VALUE));
    // Only in the default address space is there nothing at address zero.
    let is_elsewhere = |operand: &Operand| matches!(operand.ty.lane(), Type::Ptr(1..));
    compiler.code.null_is_valid = module.attributes(&function.attributes).contains(Attributes::NULL_IS_VALID)
        || function.inst_ids().any(|id| function[id].operands.iter().any(is_elsewhere));
    for (parameter, declared) in function.parameters.iter().enumerate() {
        // A parameter that is too large is an obstacle only where it is used.
        let Ok(lanes) = compiler.fresh(&declared.ty) else { continue };
        compiler.code.inputs.extend(lanes.iter().map(|&slot| Input { slot, parameter }));
        compiler.values.insert(Value::Argument(parameter as u32), lanes);
    }
    let order = reverse_postorder(&function.graph(), function.entry().0);
    for phi in order.iter().flat_map(|&block| function.phis(BlockId(block))) {
        if let Ok(lanes) = compiler.fresh(&function[phi].ty) {
            compiler.values.insert(Value::Inst(phi), lanes);
        }
    }
    for block in order {
        compiler.block(BlockId(block));
        compiler.spend(0)?;
    }
    // Since LLVM 23, a parameter is dereferenceable only until something may have freed it.
    if !module.attributes(&function.attributes).contains(Attributes::NO_FREE)
        && compiler.code.calls.iter().any(|call| call.effects.may_write())
    {
        for op in compiler.code.ops.iter_mut().filter(|op| op.action == Action::Dereferenceable { lasts: true }) {
            op.action = Action::Dereferenceable { lasts: false };
        }
    }
    compiler.code.contracts = !settings.is_target;
    compiler.code.may_flush_subnormals = module
        .compared(&function.attributes)
        .any(|it| matches!(it.name.as_str(), "denormal_fpenv" | "\"denormal-fp-math\"" | "\"denormal-fp-math-f32\""));
    compiler.code.slots = compiler.values;
    Ok(compiler.code)
}

impl<'a> Compiler<'a> {
    fn new(module: &'a Module, function: &'a Function, settings: Settings<'a>) -> Self {
        let blocks = vec![Block::default(); function.blocks.len()];
        let mut compiler = Compiler {
            module,
            function,
            settings,
            code: Code { entry: function.entry().0, blocks, ..Code::default() },
            values: FxHashMap::default(),
            presets: FxHashMap::default(),
            known: FxHashMap::default(),
            reorderable: FxHashSet::default(),
            carrying_selects: FxHashMap::default(),
            float_ops: FxHashMap::default(),
            origin: Origin { inst: InstId(0), lane: None },
            successor: None,
            is_ill_typed: false,
            spent: 0,
            has_stack_objects: false,
            parallel: OnceCell::new(),
            partial_sums_are_only_added: OnceCell::new(),
        };
        let conditions = [0, 1].map(|truth| compiler.number(truth, Scalar::BOOL).register);
        debug_assert_eq!(conditions, [FALSE, TRUE]);
        compiler
    }

    fn block(&mut self, block: BlockId) {
        let start = self.code.ops.len();
        if block == self.function.entry() {
            self.origin.inst = self.function[block].insts.first().copied().unwrap_or(InstId(0));
            self.restrict_parameters();
            for op in &mut self.code.ops[start..] {
                if let Action::Dereferenceable { lasts } = &mut op.action {
                    *lasts = true;
                }
            }
        }
        let mut exit = Exit::Unreachable;
        for &id in &self.function[block].insts {
            let inst = &self.function[id];
            self.origin = Origin { inst: id, lane: None };
            let outcome = match inst.opcode {
                Opcode::DebugRecord => Ok(()),
                Opcode::Phi => self.annotate_phi(id, inst),
                opcode if opcode.is_terminator() => self.terminator(id, inst).map(|made| exit = made),
                _ => self.define(id, inst),
            };
            if let Err(refusal) = outcome.and_then(|()| self.spend(0)) {
                self.code.obstacles.push(refusal.into());
                self.emit(Action::Unsupported(self.code.obstacles.len() as u32 - 1), Scalar::BOOL, Flags::empty(), &[]);
                break;
            }
        }
        let terminator = self.function.terminator(block);
        self.code.blocks[block.0 as usize] = Block { ops: start..self.code.ops.len(), exit, terminator };
    }

    fn define(&mut self, id: InstId, inst: &Inst) -> Compiled<()> {
        let (first_op, flags) = (self.code.ops.len(), self.flags_of(id, inst));
        let lanes = if inst.opcode.is_call() {
            self.call(inst, flags)?
        } else {
            match self.attempt_value(&inst.ty, |compiler| compiler.instruction(inst, flags))? {
                Some(lanes) => lanes,
                None => self.unmodelled(inst)?,
            }
        };
        if inst.opcode.is_call() || !inst.opcode.is_terminator() {
            self.keep_attachments(inst, &lanes, first_op)?;
        }
        let lanes = self.with_stated_accuracy(inst, lanes)?;
        let mut lanes = self.restrict_result(inst, lanes, first_op);
        if let Some(&arm) = self.carrying_selects.get(&id) {
            lanes = self.carry(inst, arm, lanes)?;
        }
        self.spend(lanes.len())?;
        self.values.insert(Value::Inst(id), lanes);
        Ok(())
    }

    /// Its registers get their values on the edges, so that here there is only metadata to keep.
    fn annotate_phi(&mut self, id: InstId, inst: &Inst) -> Compiled<()> {
        let (lanes, first_op) = (self.values.get(&Value::Inst(id)).cloned().unwrap_or_default(), self.code.ops.len());
        self.keep_attachments(inst, &lanes, first_op)?;
        self.restrict_result(inst, lanes, first_op);
        Ok(())
    }

    /// Gives `None`, and takes back what `make` has emitted, if it has met something that is not modelled.
    fn attempt<T>(&mut self, make: impl FnOnce(&mut Self) -> Compiled<T>) -> Compiled<Option<T>> {
        let (ops, calls, was_ill_typed) = (self.code.ops.len(), self.code.calls.len(), self.is_ill_typed);
        self.is_ill_typed = false;
        let made = make(self);
        match (made, std::mem::replace(&mut self.is_ill_typed, was_ill_typed)) {
            (Ok(made), false) => Ok(Some(made)),
            (Ok(_) | Err(NotModelled), _) => {
                self.code.ops.truncate(ops);
                self.code.origins.truncate(ops);
                self.code.calls.truncate(calls);
                self.origin.lane = None;
                Ok(None)
            }
            (Err(refusal), _) => Err(refusal),
        }
    }

    /// As [`attempt`](Self::attempt), for a value that must have the type `ty`.
    fn attempt_value(&mut self, ty: &Type, make: impl FnOnce(&mut Self) -> Compiled<Lanes>) -> Compiled<Option<Lanes>> {
        let wanted = self.scalars(ty)?;
        let has_type = |lanes: &Lanes| lanes.iter().map(|lane| lane.ty).eq(wanted.iter().map(|(ty, _)| *ty));
        self.attempt(|compiler| Some(make(compiler)?).filter(has_type).ok_or(NotModelled))
    }

    fn spend(&mut self, slots: usize) -> Compiled<()> {
        self.spent = self.spent.saturating_add(slots);
        if self.spent > MOST_SLOTS || self.code.ops.len() > MOST_OPS {
            return Err(Obstacle::TooLarge(MOST_OPS).into());
        }
        Ok(())
    }

    fn operand(&mut self, operand: &Operand) -> Compiled<Lanes> {
        let lanes = match (self.function.constant(operand.value), self.values.get(&operand.value)) {
            (Some(constant), _) => self.constant(constant, &operand.ty)?,
            (None, Some(lanes)) => lanes.clone(),
            // Its definition met an obstacle.
            (None, None) => {
                return Err(Obstacle::Type(crate::diagnostic::excerpt(&operand.ty.to_string()).into()).into());
            }
        };
        self.spend(lanes.len()).map(|()| lanes)
    }

    fn scalar(&mut self, operand: &Operand) -> Compiled<Slot> {
        match self.operand(operand)?[..] {
            [only] => Ok(only),
            _ => Err(NotModelled),
        }
    }

    fn constant_number(&mut self, operand: &Operand) -> Compiled<u128> {
        let slot = self.scalar(operand)?;
        self.bits_of(slot).ok_or(NotModelled)
    }

    fn new_slot(&mut self, ty: Scalar) -> Slot {
        self.code.registers += 1;
        Slot { register: self.code.registers as Register - 1, ty }
    }

    fn fresh(&mut self, ty: &Type) -> Compiled<Lanes> {
        let scalars = self.scalars(ty)?;
        self.spend(scalars.len())?;
        Ok(scalars.into_iter().map(|(scalar, _)| self.new_slot(scalar)).collect())
    }

    fn preset(&mut self, ty: Scalar, preset: Preset) -> Slot {
        if let Some(&register) = self.presets.get(&(ty, preset.clone())) {
            return Slot { register, ty };
        }
        let slot = self.new_slot(ty);
        if let Preset::Bits(bits) = preset {
            self.known.insert(slot.register, bits);
        }
        self.presets.insert((ty, preset.clone()), slot.register);
        self.code.presets.push((slot, preset));
        slot
    }

    fn number(&mut self, value: i128, ty: Scalar) -> Slot {
        self.preset(ty, Preset::Bits(truncate(value as u128, ty.bits())))
    }

    fn truth(&mut self, holds: bool) -> Slot {
        self.number(holds.into(), Scalar::BOOL)
    }

    fn poison(&mut self, ty: Scalar) -> Slot {
        self.preset(ty, Preset::Poison)
    }

    fn bits_of(&self, slot: Slot) -> Option<u128> {
        self.known.get(&slot.register).copied()
    }

    fn emit(&mut self, action: Action, ty: Scalar, flags: Flags, operands: &[Slot]) -> Slot {
        self.is_ill_typed |= !fits(action, ty, operands);
        let to = self.new_slot(ty);
        let operand = |index: usize| operands.get(index).map_or(FALSE, |slot| slot.register);
        let form = Form::of(action, ty);
        self.code.ops.push(Op {
            action,
            ty,
            form,
            flags,
            align: 0,
            to: to.register,
            a: operand(0),
            b: operand(1),
            c: operand(2),
        });
        self.code.origins.push(self.origin);
        to
    }

    /// A load of `ty`, or a store of the third operand. `align` is a power of two.
    fn access(&mut self, action: Action, ty: Scalar, align: u8, operands: &[Slot]) -> Slot {
        let result = self.emit(action, ty, Flags::empty(), operands);
        let last = self.code.ops.len() - 1;
        self.code.ops[last].align = align;
        result
    }

    fn int(&mut self, op: IntOp, a: Slot, b: Slot) -> Slot {
        self.flagged_int(op, Flags::empty(), a, b)
    }

    /// Arithmetic on `vscale` and on lane numbers is done here, so that indices and masks are known.
    fn flagged_int(&mut self, op: IntOp, flags: Flags, a: Slot, b: Slot) -> Slot {
        let is_small = |bits: &u128| a.ty.bits() >= 32 && *bits < 1 << 15;
        if let (Some(x), Some(y)) = (self.bits_of(a).filter(is_small), self.bits_of(b).filter(is_small))
            && (matches!(op, IntOp::Add | IntOp::Mul) || (op == IntOp::Sub && x >= y) || (op == IntOp::Shl && y < 15))
        {
            return self.number(op.apply(x, y, a.ty.bits()) as i128, a.ty);
        }
        self.emit(Action::Int(op), a.ty, flags, &[a, b])
    }

    fn compare(&mut self, predicate: Predicate, a: Slot, b: Slot) -> Slot {
        match (self.bits_of(a), self.bits_of(b)) {
            (Some(x), Some(y)) => self.truth(compare(predicate, x, y, a.ty.bits())),
            _ => Slot { ty: Scalar::BOOL, ..self.emit(Action::Compare(predicate), a.ty, Flags::empty(), &[a, b]) },
        }
    }

    fn select(&mut self, condition: Slot, then: Slot, otherwise: Slot) -> Slot {
        match self.bits_of(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None => self.emit(Action::Select, then.ty, Flags::empty(), &[condition, then, otherwise]),
        }
    }

    fn resize(&mut self, a: Slot, to: Scalar, is_signed: bool) -> Slot {
        let from = a.ty.bits();
        self.is_ill_typed |= a.ty.is_pointer() || to.is_pointer();
        match self.bits_of(a) {
            _ if from == to.bits() => Slot { ty: to, ..a },
            Some(bits) => self.number(if is_signed { signed(bits, from) } else { bits as i128 }, to),
            None => self.emit(Action::Resize { from, signed: is_signed }, to, Flags::empty(), &[a]),
        }
    }

    /// A pointer's address, as an integer of its width.
    fn address_of(&mut self, pointer: Slot, exposes: bool) -> Slot {
        let ty = Scalar::Int(pointer.ty.bits());
        match self.bits_of(pointer) {
            _ if !pointer.ty.is_pointer() => pointer,
            Some(bits) => self.number(bits as i128, ty),
            None => self.emit(Action::ToAddress { exposes }, ty, Flags::empty(), &[pointer]),
        }
    }

    fn poison_if(&mut self, a: Slot, condition: Slot) -> Slot {
        self.emit(Action::PoisonIf, a.ty, Flags::empty(), &[a, condition])
    }

    fn poison_unless(&mut self, a: Slot, condition: Slot) -> Slot {
        let always = self.truth(true);
        let fails = self.int(IntOp::Xor, condition, always);
        self.poison_if(a, fails)
    }

    /// `a`, or poison if `other` is.
    fn with_poison_of(&mut self, a: Slot, other: Slot) -> Slot {
        let never = self.compare(Predicate::Ne, other, other);
        if self.bits_of(never).is_some() { a } else { self.poison_if(a, never) }
    }

    /// Runs `make` for each of `count` lanes, and notes the lane in what it emits.
    fn each_lane(&mut self, count: usize, mut make: impl FnMut(&mut Self, usize) -> Compiled<Slot>) -> Compiled<Lanes> {
        let in_lane = |lane: usize| {
            self.origin.lane = (count > 1).then_some(lane as u32);
            self.spend(0)?;
            make(self, lane)
        };
        let lanes = (0..count).map(in_lane).collect();
        self.origin.lane = None;
        lanes
    }
}

/// Whether an op's operands have the types that it takes.
fn fits(action: Action, ty: Scalar, operands: &[Slot]) -> bool {
    match (action, operands) {
        (Action::Int(op), [a, b]) => {
            a.ty.bits() == b.ty.bits() && !b.ty.is_pointer() && (op == IntOp::And || !ty.is_pointer())
        }
        (Action::Compare(_) | Action::Overflows { .. }, [a, b]) => a.ty == b.ty,
        (Action::Select, [condition, then, otherwise]) => condition.ty == Scalar::BOOL && then.ty == otherwise.ty,
        (Action::Float { op, format }, _) => {
            operands.iter().take(op.float_operands()).all(|it| it.ty == Scalar::Float(format))
        }
        (Action::Load | Action::Store, [address, mask, ..]) => address.ty.is_pointer() && mask.ty == Scalar::BOOL,
        (Action::Require(_), [.., condition]) | (Action::PoisonIf, [_, condition]) => condition.ty == Scalar::BOOL,
        (Action::CopyBytes { .. }, [to, from, _]) => to.ty.is_pointer() && from.ty == to.ty,
        (Action::FillBytes, [to, byte, _]) => to.ty.is_pointer() && byte.ty == Scalar::Int(8),
        (Action::Offset { .. } | Action::Dereferenceable { .. } | Action::Lifetime { .. }, [pointer, ..]) => {
            pointer.ty.is_pointer()
        }
        _ => true,
    }
}

/// One lane of each operand. A scalar stands for all lanes.
fn column(operands: &[Lanes], lane: usize) -> Vec<Slot> {
    operands.iter().filter_map(|operand| operand.get(lane).or(operand.first())).copied().collect()
}

/// The alignment that is left `offset` bytes after an address with `align`.
fn alignment_at(align: u8, offset: u64) -> u8 {
    align.min(offset.trailing_zeros() as u8)
}
