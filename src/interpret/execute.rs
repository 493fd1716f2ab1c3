//! Runs [`Code`] on a machine, block by block and op by op.

use super::calls::Invocation;
use super::data::mix;
use super::inputs::Skipping;
use super::machine::{Machine, Step};
use super::marks::{CAUSE, FROM_UNDEF, POISON, Provenance, TOP, UNDEF, derived};
use super::memory::{Contents, Touch};
use super::numbers::{Value, plain};
use super::sites::StackSlot;
use super::space::Birth;
use super::stop::Halt;
use crate::ir::{Flags, Predicate};
use crate::semantics::{
    self, Access, Action, Call, Code, Domain, Edge, Exit, FloatOp, Form, Format, IntOp, Lane, Machine as _, Op, Preset,
    Register, Scalar, Slot, Trap, signed, truncate,
};

/// What the caller of the machine adds to a run.
pub(super) trait Host {
    /// `None` leaves the call opaque.
    fn call(&self, _: &mut Machine, _: &Call, _: &[Value]) -> Option<Result<Vec<Value>, Halt>> {
        None
    }

    /// A block begins. It is called only in a run that keeps a trace.
    fn enter(&self, _: &mut Machine, _block: u32, _registers: &[Value]) {}
}

pub(super) struct Opaque;

impl Host for Opaque {}

impl Machine<'_> {
    pub fn run(&mut self, code: &Code, inputs: &[Value], host: &dyn Host) -> Result<Vec<Value>, Halt> {
        let mut registers = std::mem::take(&mut self.registers);
        registers.resize(code.registers, plain(0));
        let results = self.run_in(code, inputs, &mut registers, host);
        self.registers = registers;
        results
    }

    fn run_in(
        &mut self,
        code: &Code,
        inputs: &[Value],
        registers: &mut [Value],
        host: &dyn Host,
    ) -> Result<Vec<Value>, Halt> {
        for (slot, preset) in &code.presets {
            registers[slot.register as usize] = match preset {
                Preset::Bits(bits) => plain(*bits),
                Preset::Poison => Lane { bits: 0, marks: POISON },
                Preset::Global(name, offset) => {
                    self.pointer_into(self.globals.all.get_index_of(name).map_or(0, |index| index + 1), *offset)
                }
            };
            if !slot.ty.is_pointer() {
                registers[slot.register as usize].marks &= !TOP;
            }
        }
        code.inputs.iter().zip(inputs).for_each(|(input, &value)| registers[input.slot.register as usize] = value);
        let contraction = if code.contracts { Flags::CONTRACT } else { Flags::empty() };
        self.numbers.rounding_flags = Flags::REASSOC | Flags::ARCP | Flags::AFN | contraction;
        self.counts.resize(self.counts.len().max(code.blocks.len()), 0);
        let (mut number, mut moved) = (code.entry, Vec::new());
        loop {
            let block = &code.blocks[number as usize];
            if self.skipping.as_ref().is_some_and(|(skipping, _)| skipping.header == number) {
                self.skip(code, registers)?;
            }
            if let Some(trace) = &mut self.trace {
                trace.push(Step::Block(number));
                host.enter(self, number, registers);
            }
            self.counts[number as usize] += 1;
            self.spend(block.ops.len() as u64 + 1).inspect_err(|_| self.stopped_at = Err(number))?;
            let mut frame = Frame { machine: self, code, registers, host };
            for (op, index) in code.ops[block.ops.clone()].iter().zip(block.ops.start..) {
                if let Err(halt) = frame.step(op, index) {
                    self.stopped_at = Ok(index);
                    return Err(halt);
                }
            }
            let edge = match self.leave(&block.exit, registers).inspect_err(|_| self.stopped_at = Err(number))? {
                Some(edge) => edge,
                None => return Ok(returned(&block.exit, registers)),
            };
            if let [only] = edge.moves[..] {
                registers[only.to.register as usize] = fieldwise(&registers[only.from as usize]);
            } else if !edge.moves.is_empty() {
                moved.clear();
                moved.extend(edge.moves.iter().map(|it| fieldwise(&registers[it.from as usize])));
                edge.moves.iter().zip(&moved).for_each(|(it, &value)| registers[it.to.register as usize] = value);
            }
            number = edge.block;
        }
    }

    /// At the header of the loop that starts late.
    #[cold]
    fn skip(&mut self, code: &Code, registers: &mut [Value]) -> Result<(), Halt> {
        let Some((Skipping { header, advances, stops_after }, iterations)) = &self.skipping else { return Ok(()) };
        let done = self.counts[*header as usize];
        if *stops_after == Some(done) {
            return Err(Halt::Cut);
        }
        for &(slot, advance) in advances.iter().filter(|_| done == 0) {
            let start = registers[slot.register as usize];
            let mut advanced = Lane { bits: truncate(start.bits.wrapping_add(advance), slot.ty.bits()), ..start };
            if slot.ty.is_pointer() {
                self.numbers.leaves_object(start.bits, advanced.bits);
            } else if !self.numbers.is_target && overflows_on_the_way(code, registers, slot, *iterations) {
                advanced.marks = POISON;
            }
            registers[slot.register as usize] = advanced;
        }
        Ok(())
    }

    /// The bits of a value that decides what happens next.
    #[inline(always)]
    fn decisive(&mut self, value: Value, trap: Trap) -> Result<u128, Halt> {
        self.numbers.trap_if_poison(value.marks, trap);
        self.numbers.trap.map_or(Ok(value.bits), |trap| Err(Halt::Trap(trap)))
    }

    #[inline(always)]
    fn leave<'c>(&mut self, exit: &'c Exit, registers: &[Value]) -> Result<Option<&'c Edge>, Halt> {
        Ok(Some(match exit {
            Exit::Jump(edge) => edge,
            Exit::Branch { condition, then, otherwise } => {
                if self.decisive(registers[*condition as usize], Trap::PoisonBranch)? != 0 { then } else { otherwise }
            }
            Exit::Switch { value, cases, otherwise } => {
                let value = self.decisive(registers[value.register as usize], Trap::PoisonBranch)?;
                cases.iter().find(|(case, _)| *case == value).map_or(otherwise, |(_, edge)| edge)
            }
            Exit::Return(_) => return Ok(None),
            Exit::Unreachable => return Err(Halt::Trap(Trap::Unreachable)),
        }))
    }

    /// The object of an `alloca`, which is no better aligned than it says.
    pub fn allocate(&mut self, slot: StackSlot, bytes: u64, contents: Contents) -> Result<Value, Halt> {
        let turn = self.allocations.entry(slot.number).or_default();
        let birth = Birth::Stack { slot: slot.number, turn: std::mem::replace(turn, *turn + 1) };
        let offset = if slot.align < 16 { 1 << slot.align } else { 0 };
        let object = self.numbers.memory.allocate(birth, offset, bytes, contents)?;
        Ok(self.pointer_into(object, 0))
    }
}

/// Whether an increment of the induction `phi` breaks its `nsw` or `nuw` within so many iterations.
fn overflows_on_the_way(code: &Code, registers: &[Value], phi: Slot, iterations: u64) -> bool {
    let moves = code.blocks.iter().flat_map(|block| block.exit.edges()).flat_map(|edge| &edge.moves);
    let incoming: Vec<_> = moves.filter(|it| it.to.register == phi.register).map(|it| it.from).collect();
    let bits = phi.ty.bits();
    let overflows = |op: &Op| {
        let (step, sign) = match op.action {
            Action::Int(IntOp::Add) if op.b == phi.register => (op.a, 1),
            Action::Int(IntOp::Add) if op.a == phi.register => (op.b, 1),
            Action::Int(IntOp::Sub) if op.a == phi.register => (op.b, -1),
            _ => return false,
        };
        let (start, step) = (registers[phi.register as usize].bits, registers[step as usize].bits);
        let end = |start: i128, step: i128| start.saturating_add(step.saturating_mul(sign * i128::from(iterations)));
        let (signed_end, unsigned_end) =
            (end(signed(start, bits), signed(step, bits)), end(start as i128, step as i128));
        (op.flags.contains(Flags::NSW) && signed(truncate(signed_end as u128, bits), bits) != signed_end)
            || (op.flags.contains(Flags::NUW) && truncate(unsigned_end as u128, bits) != unsigned_end as u128)
    };
    code.ops.iter().filter(|op| incoming.contains(&op.to)).any(overflows)
}

/// A machine with the registers of the code that it runs.
struct Frame<'f, 'g> {
    machine: &'f mut Machine<'g>,
    code: &'f Code,
    registers: &'f mut [Value],
    host: &'f dyn Host,
}

impl Frame<'_, '_> {
    /// Each arm passes a constant action or type, so that the step is compiled for just that one.
    #[inline(always)]
    fn step(&mut self, op: &Op, index: usize) -> Result<(), Halt> {
        const INT: Scalar = Scalar::Int(32);
        const LONG: Scalar = Scalar::Int(64);
        const FLOAT: Scalar = Scalar::Float(Format::Float);
        let code = self.code;
        self.machine.numbers.op = index;
        let float = |op| Action::Float { op, format: Format::Float };
        let with = |action, ty| Op { action, ty, ..*op };
        match (op.form, op.action) {
            (Form::AddInt, _) => semantics::step(self, code, &with(Action::Int(IntOp::Add), INT), index),
            (Form::AddLong, _) => semantics::step(self, code, &with(Action::Int(IntOp::Add), LONG), index),
            (Form::SubLong, _) => semantics::step(self, code, &with(Action::Int(IntOp::Sub), LONG), index),
            (Form::ShiftOrMaskInt, Action::Int(kind @ (IntOp::Shl | IntOp::LShr | IntOp::AShr | IntOp::And))) => {
                semantics::step(self, code, &with(Action::Int(kind), INT), index)
            }
            (Form::EqualLong, _) if op.a != op.b => {
                semantics::step(self, code, &with(Action::Compare(Predicate::Eq), LONG), index)
            }
            (Form::CompareLong, Action::Compare(kind)) => {
                semantics::step(self, code, &with(Action::Compare(kind), LONG), index)
            }
            (Form::OffsetLong, Action::Offset { scale }) => {
                semantics::step(self, code, &with(Action::Offset { scale }, Scalar::Pointer(64)), index)?;
                self.keep_provenance(op);
                Ok(())
            }
            (Form::AddFloat, _) => semantics::step(self, code, &with(float(FloatOp::Add), FLOAT), index),
            (Form::MultiplyFloat, _) => semantics::step(self, code, &with(float(FloatOp::Mul), FLOAT), index),
            (Form::SubtractOrCompareFloat, Action::Float { op: kind @ (FloatOp::Sub | FloatOp::Compare(_)), .. }) => {
                semantics::step(self, code, &with(float(kind), op.ty), index)
            }
            (Form::LoadInt, _) => semantics::step(self, code, &with(Action::Load, INT), index),
            (Form::LoadFloat, _) => semantics::step(self, code, &with(Action::Load, FLOAT), index),
            (Form::Load, _) => semantics::step(self, code, &with(Action::Load, op.ty), index),
            (Form::StoreInt, _) => semantics::step(self, code, &with(Action::Store, INT), index),
            (Form::StoreFloat, _) => semantics::step(self, code, &with(Action::Store, FLOAT), index),
            (Form::Store, _) => semantics::step(self, code, &with(Action::Store, op.ty), index),
            _ => self.any_step(op, index),
        }
    }

    /// The result points into what the first operand does. `step` itself knows nothing of provenance.
    #[inline(always)]
    fn keep_provenance(&mut self, op: &Op) {
        let base = self.registers[op.a as usize].marks & TOP;
        let marks = &mut self.registers[op.to as usize].marks;
        *marks = *marks & !TOP | base;
    }

    #[inline(never)]
    fn any_step(&mut self, op: &Op, index: usize) -> Result<(), Halt> {
        semantics::step(self, self.code, op, index)?;
        let (a, to) = (self.registers[op.a as usize], op.to as usize);
        match op.action {
            Action::Offset { .. } | Action::PoisonIf => self.keep_provenance(op),
            Action::Int(IntOp::And) if op.ty.is_pointer() => self.keep_provenance(op),
            Action::FromAddress if a.bits != 0 => self.registers[to].marks = a.marks & !TOP | Provenance::Any.marks(),
            Action::ToAddress { exposes } => {
                if exposes {
                    self.machine
                        .published
                        .insert(self.machine.numbers.memory.pointee(a.bits as u64, a.marks).unwrap_or(0));
                }
                let object = self.machine.numbers.memory.object_at(a.bits as u64);
                self.machine.uses_stack_address |= object.is_some_and(|it| matches!(it.birth, Birth::Stack { .. }));
                self.registers[to].marks &= !TOP;
            }
            Action::Resize { .. } => self.registers[to].marks = derived(self.registers[to].marks) & !TOP,
            // This is how `noundef` is checked. Whatever one value is chosen, it equals itself.
            Action::Compare(Predicate::Eq) if op.a == op.b => {
                let is_undefined = a.marks & (POISON | UNDEF | FROM_UNDEF) != 0;
                self.registers[to].marks = if is_undefined { a.marks & !TOP } else { 0 };
            }
            Action::Allocate => {
                let object = self.machine.numbers.memory.number_at(self.registers[to].bits as u64);
                self.registers[to].marks = a.marks & (POISON | CAUSE) | Provenance::Object(object).marks();
                self.machine.numbers.trap_if_poison(a.marks, Trap::PoisonAddress);
                return self.stop_if_trapped();
            }
            _ => {}
        }
        Ok(())
    }
}

impl semantics::Machine for Frame<'_, '_> {
    type Domain = super::numbers::Numbers;
    type Stop = Halt;

    #[inline(always)]
    fn domain(&mut self) -> &mut Self::Domain {
        &mut self.machine.numbers
    }

    #[inline(always)]
    fn get(&self, register: Register) -> Value {
        fieldwise(&self.registers[register as usize])
    }

    #[inline(always)]
    fn set(&mut self, register: Register, value: Value) {
        self.registers[register as usize] = value;
    }

    #[inline(always)]
    fn number(&self, bits: u128) -> Option<u128> {
        Some(bits)
    }

    #[inline(always)]
    fn stop_if_trapped(&self) -> Result<(), Halt> {
        self.machine.numbers.trap.map_or(Ok(()), |trap| Err(Halt::Trap(trap)))
    }

    /// Only an obstacle stops it, since it knows every number.
    fn cannot_run(&self, obstacle: Option<u32>) -> Halt {
        obstacle.map_or(Halt::Limit, Halt::Unsupported)
    }

    #[inline(always)]
    fn load(&mut self, access: Access<u128>) -> Result<Value, Halt> {
        let at = Touch { address: access.address as u64, ty: access.ty, op: access.index as u32 };
        self.machine.touch(self.registers[access.pointer as usize].marks, at, false)?;
        self.machine.peek(at)
    }

    #[inline(always)]
    fn store(&mut self, access: Access<u128>, mut value: Value) -> Result<(), Halt> {
        let at = Touch { address: access.address as u64, ty: access.ty, op: access.index as u32 };
        self.machine.touch(self.registers[access.pointer as usize].marks, at, true)?;
        if value.marks == POISON {
            value.marks |= self.machine.numbers.here();
        }
        self.machine.poke(at, value)
    }

    /// A byte at a time, with the provenance of the pointers that they are part of.
    fn copy_bytes(&mut self, index: usize, op: &Op, to: u128, from: u128, count: u128) -> Result<(), Halt> {
        /// The most bytes of a copy that are taken for a structure of pointers.
        const STRUCTURE: u64 = 128;
        let (machine, count) = (&mut *self.machine, u64::try_from(count).unwrap_or(u64::MAX));
        machine.spend(count)?;
        let (to_marks, from_marks) = (self.registers[op.a as usize].marks, self.registers[op.b as usize].marks);
        let at =
            |start: u128, offset: u64, ty| Touch { address: (start as u64).wrapping_add(offset), ty, op: index as u32 };
        let holds_pointers = machine.constants.loads_pointers && count <= STRUCTURE && machine.data.seed & 4 == 0;
        let (pointer_bytes, mut copied) = (op.ty.bytes() as u64, Vec::new());
        // Poison in one byte would spread through any wider load that takes the copy's place, and LLVM makes those.
        let poison = std::mem::replace(&mut machine.data.poison, super::data::Poison::None);
        for offset in 0..count {
            let byte = at(from, offset, Scalar::Int(8));
            machine.touch(from_marks, byte, false)?;
            if holds_pointers && byte.address.is_multiple_of(pointer_bytes) && offset + pointer_bytes <= count {
                machine.peek(at(from, offset, op.ty))?;
            }
            copied.push(machine.peek_bytes(byte)?);
        }
        machine.data.poison = poison;
        for (value, offset) in copied.into_iter().zip(0..) {
            let byte = at(to, offset, Scalar::Int(8));
            machine.touch(to_marks, byte, true)?;
            machine.poke(byte, value)?;
        }
        Ok(())
    }

    fn fill_bytes(&mut self, index: usize, op: &Op, to: u128, byte: Value, count: u128) -> Result<(), Halt> {
        self.machine.spend(u64::try_from(count).unwrap_or(u64::MAX))?;
        (0..count).try_for_each(|offset| {
            self.store(Access { index, pointer: op.a, address: to + offset, ty: Scalar::Int(8), guard: 1 }, byte)
        })
    }

    fn allocate(&mut self, index: usize, bytes: u128, align: u8) -> Result<u128, Halt> {
        let own = StackSlot { number: index as u32, align, starts_dead: false };
        let slot = self.machine.sites.stack.get(&index).copied().unwrap_or(own);
        let contents = if slot.starts_dead { Contents::Dead } else { Contents::Undef };
        Ok(self.machine.allocate(slot, u64::try_from(bytes).unwrap_or(u64::MAX), contents)?.bits)
    }

    fn dereferenceable(&mut self, pointer: Register, address: u128, bytes: u128, _: u128) -> Result<(), Halt> {
        if bytes == 0 {
            return Ok(());
        }
        self.machine.numbers.memory.check(self.registers[pointer as usize].marks, address as u64, bytes as u64, false)
    }

    fn lifetime(&mut self, _: usize, pointer: Register, address: u128, starts: bool) -> Result<(), Halt> {
        let memory = &mut self.machine.numbers.memory;
        let Some(object) = memory.pointee(address as u64, self.registers[pointer as usize].marks) else {
            return Ok(());
        };
        let pages = memory.replace(object, if starts { Contents::Undef } else { Contents::Dead });
        self.machine.spend(pages)
    }

    fn declare_scope(&mut self, scope: u32) {
        if let Some(trace) = &mut self.machine.trace {
            trace.push(Step::DeclareScope(scope));
        }
    }

    fn call(&mut self, index: usize, call: &Call, arguments: Vec<Value>, _: u128) -> Result<Vec<Value>, Halt> {
        if let Some(results) = self.host.call(self.machine, call, &arguments) {
            return results;
        }
        let site = self.machine.sites.call_at(self.code, index);
        self.machine.call(Invocation { op: index, call, site, arguments })
    }

    /// The seed picks the longest, the shortest, or any.
    fn choose_length(&mut self, left: u128, least: u128, most: u128, _: u8) -> u128 {
        let (seed, (last_left, last)) = (self.machine.data.seed, self.machine.last_length);
        let most = if left <= last_left { most.min(last).max(least) } else { most };
        let length = match seed % 3 {
            _ if left == last_left => most,
            0 => most,
            1 => least,
            _ => least + u128::from(mix(seed, left as u64)) % (most.saturating_sub(least) + 1),
        };
        self.machine.last_length = (left, length);
        length
    }
}

fn returned(exit: &Exit, registers: &[Value]) -> Vec<Value> {
    let Exit::Return(slots) = exit else { return Vec::new() };
    slots.iter().map(|slot| registers[slot.register as usize]).collect()
}

/// A copy. One of the whole struct is a wide load, which stalls on the narrow stores that have just written it.
#[inline(always)]
fn fieldwise(value: &Value) -> Value {
    Lane { bits: value.bits, marks: value.marks }
}
