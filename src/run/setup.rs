//! Runs a loop apart from its function. Its live-ins are computed as the function computes them, from *leaves*:
//! the arguments, loads, calls and phis that they go back to, which get seeded values.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::data::Data;
use super::memory::Memory;
use super::scalar::{Exit, Frame, Machine};
use super::value::{Stop, Val, undefined, unsupported, width};
use crate::build::Loop;
use crate::ir::{BlockId, Flags, Inst, Opcode, Operand, Printer, Type, Value, intrinsic, sign_extend};

type Values = IndexSet<Value, FxBuildHasher>;

/// How many blocks up from the loop its guards are looked for.
const MOST_GUARDS: usize = 16;

pub(super) struct Setup<'a> {
    pub source: &'a Loop<'a>,
    /// What the loop needs from before it, each after what it is computed from.
    needed: Values,
    /// The leaves that the trip count depends on.
    pub knobs: Vec<Value>,
    /// Conditions that hold whenever the loop is reached, each with the value that it has then.
    guards: Vec<(&'a Operand, bool)>,
    constants: Vec<i128>,
    pub may_reassociate: bool,
}

/// A finished run of the scalar loop.
pub(super) struct Finished<'a> {
    pub machine: Machine<'a>,
    pub frame: Frame<'a>,
    /// The block that left the loop, and the one that it went to.
    pub edge: (BlockId, BlockId),
}

impl<'a> Setup<'a> {
    /// With `guarded`, only inputs that pass the branches before the loop count. LLVM's plans rely on those.
    pub fn new(source: &'a Loop<'a>, guarded: bool) -> Self {
        let (function, loops) = (source.function(), &source.prepared.loops);
        let blocks = source.blocks();
        let insts = || blocks.iter().flat_map(|&block| &function[block].insts).map(|&id| &function[id]);
        let exit_phis =
            loops.exits(source.cycle).into_iter().flat_map(|exit| function.phis(exit)).map(|id| &function[id]);
        let compared =
            insts().filter(|inst| matches!(inst.opcode, Opcode::ICmp | Opcode::Switch)).flat_map(|inst| &inst.operands);
        let mut setup = Setup {
            source,
            needed: Values::default(),
            knobs: Vec::new(),
            guards: Vec::new(),
            constants: compared.filter_map(|operand| function.constant(operand.value)?.as_int()).take(64).collect(),
            may_reassociate: insts().any(|inst| inst.flags.intersects(Flags::REASSOC | Flags::NSZ)),
        };
        setup.needed = setup.slice(insts().chain(exit_phis).flat_map(|inst| &inst.operands), false);
        let leaves_loop = |inst: &&Inst| {
            inst.operands.iter().filter_map(Operand::block).any(|to| inst.opcode != Opcode::Phi && !source.contains(to))
        };
        let exits = setup.slice(insts().filter(leaves_loop).flat_map(|inst| &inst.operands), true);
        setup.knobs = exits
            .into_iter()
            .filter(|&value| setup.is_leaf(value) && (setup.ty(value).is_int() || setup.ty(value).is_ptr()))
            .collect();
        let above = std::iter::successors(Some(source.preheader().0), |&block| loops.dominators.parent(block));
        for block in above.take(if guarded { MOST_GUARDS } else { 0 }) {
            let &[from] = loops.predecessors.successors(block) else { continue };
            let Some([condition, taken, _]) = function
                .terminator(BlockId(from))
                .map(|id| &function[id])
                .filter(|it| it.opcode == Opcode::Br)
                .map(|it| &it.operands[..])
            else {
                continue;
            };
            let more = setup.slice([condition].into_iter(), false);
            if more.iter().any(|value| setup.needed.contains(value) && setup.ty(*value).is_int())
                || more.iter().all(|&it| !setup.is_leaf(it) || setup.needed.contains(&it))
            {
                setup.needed.extend(more);
                setup.guards.push((condition, taken.block() == Some(BlockId(block))));
            }
        }
        setup
    }

    fn ty(&self, value: Value) -> &'a Type {
        let function = self.source.function();
        match value {
            Value::Argument(index) => &function.parameters[index as usize].ty,
            _ => function.inst(value).map_or(&Type::Void, |inst| &inst.ty),
        }
    }

    fn is_leaf(&self, value: Value) -> bool {
        let function = self.source.function();
        let is_computed = |inst: &Inst| {
            let is_simple = inst.opcode.is_pure() || function.callee(inst).and_then(intrinsic::lanewise).is_some();
            (is_simple && inst.operands.iter().all(|operand| operand.ty.is_scalar()))
                || (inst.opcode == Opcode::Alloca && inst.operands.is_empty())
        };
        !function.inst(value).is_some_and(is_computed)
    }

    /// The values from before the loop that `roots` are computed from. With `through_loop`, by way of the loop's own.
    fn slice(&self, roots: impl Iterator<Item = &'a Operand>, through_loop: bool) -> Values {
        let function = self.source.function();
        let is_value = |operand: &&Operand| {
            matches!(operand.value, Value::Argument(_) | Value::Inst(_)) && operand.ty != Type::Metadata
        };
        let (mut slice, mut seen) = (Values::default(), Values::default());
        let mut work: Vec<_> = roots.filter(is_value).map(|operand| (operand.value, false)).collect();
        work.reverse();
        while let Some((value, is_ready)) = work.pop() {
            let inside = function.inst(value).filter(|inst| self.source.contains(inst.block));
            if is_ready {
                slice.insert(value);
            } else if seen.insert(value) {
                work.extend(inside.is_none().then_some((value, true)));
                let follows = inside.map_or(!self.is_leaf(value), |inst| through_loop && inst.opcode != Opcode::Load);
                let operands = function.inst(value).filter(|_| follows).into_iter().flat_map(|inst| &inst.operands);
                work.extend(operands.filter(is_value).map(|operand| (operand.value, false)));
            }
        }
        slice
    }

    pub fn name(&self, value: Value) -> String {
        Printer::new(self.source.function()).value(value, self.ty(value)).into()
    }

    pub fn leaves(&self) -> impl Iterator<Item = (Value, &Type)> {
        self.needed.iter().filter(|&&value| self.is_leaf(value)).map(|&value| (value, self.ty(value)))
    }

    /// The state just before the loop. Pointers among the knobs share an allocation, at these offsets into it.
    pub fn start(&self, knobs: &[i128], seed: u64, steps: u64) -> Result<(Machine<'a>, Frame<'a>), Stop> {
        let (module, function) = (self.source.module, self.source.function());
        if module.layout.bits(&Type::Ptr(0)) != Some(64) {
            return unsupported("a target whose pointers are not 64 bits wide");
        }
        let (mut machine, mut frame) = (Machine::new(module, steps), Frame { function, values: Default::default() });
        let mut data = Data::new(seed, &self.constants, self.may_reassociate);
        machine.seeding = Some((data.clone(), Memory::default()));
        // The memory's stream starts where this one does; leaves should not repeat its first values.
        (0..7).for_each(|_| _ = data.value(&Type::BOOL, 1, &mut machine.memory, |_| String::new()));
        let mut shared = None;
        for &value in &self.needed {
            let ty = self.ty(value);
            let knob = self.knobs.iter().position(|&knob| knob == value).map(|index| knobs[index]);
            let computed = match (value, knob) {
                (Value::Inst(id), _) if !self.is_leaf(value) => machine.instruction(&frame, id)?.unwrap_or(Val::Poison),
                (_, Some(offset)) if ty.is_ptr() => Val::Int(
                    i128::from(*shared.get_or_insert_with(|| machine.memory.allocate(self.name(value), 0, true)))
                        + offset,
                ),
                (_, Some(number)) => Val::Int(sign_extend(number, width(ty)?)),
                (Value::Argument(index), _) if ty.is_ptr() => Val::Int(
                    machine
                        .memory
                        .allocate(self.name(value), function.parameters[index as usize].dereferenceable, true)
                        .into(),
                ),
                _ => data.value(ty.lane(), width(ty.lane())?, &mut machine.memory, |_| self.name(value)),
            };
            frame.values.insert(value, computed);
        }
        for &(condition, expected) in &self.guards {
            if (machine.operand(&frame, condition)?.defined("a guard")? != 0) != expected {
                return undefined("the loop is not reached");
            }
        }
        Ok((machine, frame))
    }

    /// Runs from the header, whose phis have their values, until the loop is left.
    pub fn finish(&self, mut machine: Machine<'a>, mut frame: Frame<'a>) -> Result<Finished<'a>, Stop> {
        let header = self.source.header_block();
        let mut block = header;
        loop {
            machine.iteration += u64::from(block == header);
            let Exit::To(next) = machine.block(&mut frame, block)? else { return unsupported("a return from a loop") };
            machine.enter(&mut frame, block, next)?;
            if !self.source.contains(next) {
                return Ok(Finished { machine, frame, edge: (block, next) });
            }
            block = next;
        }
    }
}
