//! Turns a function into [`Code`]. This file walks the blocks and keeps the registers.

mod calls;
mod constants;
mod freedom;
mod instructions;
mod promises;
mod reorder;
mod variants;
mod vectors;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::constants::constant_bytes;
pub(crate) use self::variants::Variants;
use super::{
    Action, Block, Code, Edge, Exit, FALSE, Form, Format, Input, IntOp, Move, Obstacle, Op, Origin, Preset, Register,
    Scalar, Slot, TRUE, compare, signed, truncate,
};
use crate::digraph::reverse_postorder;
use crate::ir::{BlockId, Flags, Function, Inst, InstId, Module, Opcode, Operand, Predicate, Shape, Type, Value};

/// The most scalars in one value, and the most ops in one function.
const MOST_SCALARS: usize = 1 << 14;
const MOST_OPS: usize = 1 << 21;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings<'s> {
    pub vscale: u32,
    /// Every loop may reorder its float reductions, as under `-force-vector-width`.
    pub reorders_floats: bool,
    pub variants: Option<&'s Variants>,
    /// For testing. In the target, each flag that allows several results is put to use as a later pass might. In the
    /// source, `contract` then counts as freedom to round otherwise.
    pub uses_freedom: bool,
    /// Which of the two it is. Only `uses_freedom` tells them apart.
    pub is_target: bool,
}

impl Default for Settings<'_> {
    fn default() -> Self {
        Settings { vscale: 1, reorders_floats: false, variants: None, uses_freedom: false, is_target: false }
    }
}

/// A value's scalars, in the order of its lanes and members.
type Lanes = Vec<Slot>;

type Compiled<T> = Result<T, Obstacle>;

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
    /// The op that gave each float, with the flags that it had in the IR.
    float_ops: FxHashMap<Register, Op>,
    origin: Origin,
}

/// `function` must be valid.
pub(crate) fn compile(module: &Module, function: &Function, settings: Settings) -> Result<Code, Obstacle> {
    let mut compiler = Compiler::new(module, function, settings);
    compiler.reorderable = reorder::reorderable(module, function, settings.reorders_floats);
    compiler.code.reorders_floats = !compiler.reorderable.is_empty();
    for (parameter, declared) in function.parameters.iter().enumerate() {
        // A parameter that cannot be run is an obstacle only where it is used.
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
        if compiler.code.ops.len() > MOST_OPS {
            return Err(Obstacle::TooLarge(MOST_OPS));
        }
    }
    compiler.code.contracts = settings.uses_freedom && !settings.is_target;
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
            float_ops: FxHashMap::default(),
            origin: Origin { inst: InstId(0), lane: None },
        };
        let conditions = [0, 1].map(|truth| compiler.number(truth, Scalar::BOOL).register);
        debug_assert_eq!(conditions, [FALSE, TRUE]);
        compiler
    }

    fn block(&mut self, block: BlockId) {
        let start = self.code.ops.len();
        if block == self.function.entry() {
            self.restrict_parameters();
        }
        let mut exit = Exit::Unreachable;
        for &id in &self.function[block].insts {
            let inst = &self.function[id];
            self.origin = Origin { inst: id, lane: None };
            let outcome = match inst.opcode {
                Opcode::Phi | Opcode::DebugRecord => Ok(()),
                _ if self.code.ops.len() > MOST_OPS => break,
                opcode if opcode.is_terminator() => self.terminator(id, inst).map(|made| exit = made),
                _ => self.define(id, inst),
            };
            if let Err(obstacle) = outcome {
                self.code.obstacles.push(obstacle);
                self.emit(Action::Unsupported(self.code.obstacles.len() as u32 - 1), Scalar::BOOL, Flags::empty(), &[]);
                break;
            }
        }
        let terminator = self.function.terminator(block);
        self.code.blocks[block.0 as usize] = Block { ops: start..self.code.ops.len(), exit, terminator };
    }

    fn define(&mut self, id: InstId, inst: &Inst) -> Compiled<()> {
        let first_op = self.code.ops.len();
        let lanes = self.instruction(id, inst)?;
        let lanes = self.restrict_result(inst, lanes, first_op);
        self.values.insert(Value::Inst(id), lanes);
        Ok(())
    }

    fn terminator(&mut self, id: InstId, inst: &Inst) -> Compiled<Exit> {
        let edge = |compiler: &mut Self, label: &Operand| compiler.edge(inst.block, label);
        Ok(match (inst.opcode, &inst.operands[..]) {
            (Opcode::Ret, []) => Exit::Return(Vec::new()),
            (Opcode::Ret, [value]) => Exit::Return(self.operand(value)?),
            (Opcode::Br, [target]) => Exit::Jump(edge(self, target)?),
            (Opcode::Br, [condition, then, otherwise]) => Exit::Branch {
                condition: self.scalar(condition)?.register,
                then: edge(self, then)?,
                otherwise: edge(self, otherwise)?,
            },
            (Opcode::Switch, [value, otherwise, rest @ ..]) => {
                let mut cases = Vec::new();
                for case in rest.chunks_exact(2) {
                    cases.push((self.constant_number(&case[0])?, edge(self, &case[1])?));
                }
                Exit::Switch { value: self.scalar(value)?, cases, otherwise: edge(self, otherwise)? }
            }
            // Nothing that is run throws.
            (Opcode::Invoke, [.., normal, _]) => {
                self.define(id, inst)?;
                Exit::Jump(edge(self, normal)?)
            }
            (Opcode::Unreachable, _) => Exit::Unreachable,
            (opcode, _) => return Err(Obstacle::Operation(opcode.to_string())),
        })
    }

    fn edge(&mut self, from: BlockId, label: &Operand) -> Compiled<Edge> {
        let target = label.block().unwrap_or(from);
        let mut moves = Vec::new();
        for phi in self.function.phis(target) {
            let Some((operand, _)) = self.function[phi].incoming().find(|&(_, block)| block == from) else { continue };
            let sources = self.operand(operand)?;
            let targets = self.values.get(&Value::Inst(phi)).into_iter().flatten();
            moves.extend(targets.zip(sources).map(|(&to, from)| Move { to, from: from.register }));
        }
        Ok(Edge { block: target.0, moves })
    }

    fn operand(&mut self, operand: &Operand) -> Compiled<Lanes> {
        if let Some(constant) = self.function.constant(operand.value) {
            return self.constant(constant, &operand.ty);
        }
        // Its definition met an obstacle.
        self.values.get(&operand.value).cloned().ok_or_else(|| Obstacle::Type(operand.ty.to_string()))
    }

    fn scalar(&mut self, operand: &Operand) -> Compiled<Slot> {
        match self.operand(operand)?[..] {
            [only] => Ok(only),
            _ => Err(Obstacle::Type(operand.ty.to_string())),
        }
    }

    fn constant_number(&mut self, operand: &Operand) -> Compiled<u128> {
        let slot = self.scalar(operand)?;
        self.known.get(&slot.register).copied().ok_or_else(|| Obstacle::Operation("an immediate that varies".into()))
    }

    fn scalar_type(&self, ty: &Type) -> Compiled<Scalar> {
        let layout = &self.module.layout;
        let scalar = match *ty {
            Type::Int(bits @ ..=128) => Some(Scalar::Int(bits as u8)),
            Type::Float(kind) => Format::of(kind).map(Scalar::Float),
            Type::Ptr(_) => {
                let bits = layout.bits(ty).filter(|&bits| Some(bits) == layout.bits(&Type::Ptr(0)));
                bits.filter(|bits| matches!(bits, 32 | 64)).map(|bits| Scalar::Pointer(bits as u8))
            }
            _ => None,
        };
        scalar.ok_or_else(|| Obstacle::Type(ty.to_string()))
    }

    /// How many lanes a vector type has. Any other has one.
    fn length(&self, ty: &Type) -> usize {
        match ty.length() {
            Some((len, true)) => (len as usize).saturating_mul(self.settings.vscale as usize),
            Some((len, false)) => len as usize,
            None => 1,
        }
    }

    /// Each scalar of a type, with its offset in memory.
    fn scalars(&self, ty: &Type) -> Compiled<Vec<(Scalar, u64)>> {
        let (layout, unsupported) = (&self.module.layout, || Obstacle::Type(ty.to_string()));
        let (mut scalars, mut work) = (Vec::new(), vec![(ty, 0u64)]);
        let mut visits = 0;
        while let Some((ty, offset)) = work.pop() {
            visits += 1;
            match layout.shape(ty) {
                _ if *ty == Type::Void => {}
                None => scalars.push((self.scalar_type(ty)?, offset)),
                Some(Shape::Vector { element, .. }) if self.length(ty) <= MOST_SCALARS => {
                    let lane = self.scalar_type(element)?;
                    scalars.extend((0..self.length(ty)).map(|at| (lane, offset + (at * lane.bytes()) as u64)));
                }
                Some(_) => {
                    let count = layout.member_count(ty).filter(|&count| count <= MOST_SCALARS as u64);
                    for index in (0..count.ok_or_else(unsupported)? as usize).rev() {
                        let member = layout.member(ty, index).ok_or_else(unsupported)?;
                        work.push((member, offset.wrapping_add(layout.member_offset(ty, index).unwrap_or(0))));
                    }
                }
            }
            if scalars.len().max(visits) > MOST_SCALARS {
                return Err(unsupported());
            }
        }
        Ok(scalars)
    }

    fn new_slot(&mut self, ty: Scalar) -> Slot {
        self.code.registers += 1;
        Slot { register: self.code.registers as Register - 1, ty }
    }

    fn fresh(&mut self, ty: &Type) -> Compiled<Lanes> {
        Ok(self.scalars(ty)?.into_iter().map(|(scalar, _)| self.new_slot(scalar)).collect())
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
        debug_assert!(a.ty == to || !(a.ty.is_pointer() || to.is_pointer()));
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

    /// Runs `make` for each of `count` lanes, and notes the lane in what it emits.
    fn each_lane(&mut self, count: usize, mut make: impl FnMut(&mut Self, usize) -> Compiled<Slot>) -> Compiled<Lanes> {
        let in_lane = |lane: usize| {
            self.origin.lane = (count > 1).then_some(lane as u32);
            make(self, lane)
        };
        let lanes = (0..count).map(in_lane).collect();
        self.origin.lane = None;
        lanes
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
