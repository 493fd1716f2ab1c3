//! The interpreter: runs [`Code`] on numbers.

use std::hash::{Hash, Hasher};

use super::data::{Constants, Data, Mood, mix};
use super::globals::Globals;
use super::memory::{Birth, Memory};
use super::numbers::{ARBITRARY, Numbers, POISON, Slack, Value, plain};
use super::stop::Halt;
use crate::code::{
    Action, Call, Code, Edge, Exit, FloatOp, Form, Format, IntOp, Lane, Op, Preset, Scalar, Trap, evaluate, truncate,
};
use crate::ir::Predicate;

/// The most pages of one run, which is about 32 MB.
const MOST_PAGES: usize = 1 << 16;

/// A scalar in memory, and the op that touched it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Touch {
    pub address: u64,
    pub ty: Scalar,
    pub op: u32,
}

/// A call that may have effects, which both sides must make alike.
pub(super) struct Event {
    pub call: u32,
    pub op: usize,
    pub arguments: Vec<Value>,
}

/// What the caller of the machine makes of a call.
pub(super) trait Host {
    /// `None` leaves the call opaque.
    fn call(&self, machine: &mut Machine, call: &Call, arguments: &[Value]) -> Option<Result<Vec<Value>, Halt>>;
}

pub(super) struct Opaque;

impl Host for Opaque {
    fn call(&self, _: &mut Machine, _: &Call, _: &[Value]) -> Option<Result<Vec<Value>, Halt>> {
        None
    }
}

pub(super) struct Machine<'g> {
    pub numbers: Numbers,
    globals: &'g Globals,
    constants: &'g Constants,
    data: Data,
    pub steps_left: u64,
    /// The first value of each scalar that was read before it was written.
    pub seeded: Vec<(Touch, u128)>,
    /// Bytes that the input gives, by their addresses.
    pub planted: rustc_hash::FxHashMap<u64, u8>,
    pub stores: Vec<Touch>,
    pub events: Vec<Event>,
    /// If it is kept: every access, with the number of blocks that had begun.
    pub trace: Option<Vec<(Touch, u64)>>,
    /// How often each block has run.
    pub counts: Vec<u64>,
    /// A branch or an address has depended on a value that the flags leave open.
    pub is_shaky: bool,
    /// The op at which the run stopped, or the block whose exit did.
    pub stopped_at: Result<usize, u32>,
    /// As the last run has left them.
    pub registers: Vec<Value>,
    allocations: u64,
}

impl<'g> Machine<'g> {
    pub fn new(globals: &'g Globals, constants: &'g Constants) -> Self {
        Machine {
            numbers: Numbers { memory: Memory::new(globals.space), trap: None, slack: Slack::default(), noise: 0 },
            globals,
            constants,
            data: Data { seed: 0, mood: Mood::Zeros },
            steps_left: 0,
            seeded: Vec::new(),
            planted: Default::default(),
            stores: Vec::new(),
            events: Vec::new(),
            trace: None,
            counts: Vec::new(),
            is_shaky: false,
            stopped_at: Err(0),
            registers: Vec::new(),
            allocations: 0,
        }
    }

    fn restart(&mut self, data: Data, steps: u64) {
        (self.numbers.trap, self.numbers.slack, self.numbers.noise) = (None, Slack::default(), data.seed);
        (self.data, self.steps_left, self.is_shaky, self.allocations) = (data, steps, false, 0);
        self.seeded.clear();
        self.stores.clear();
        self.events.clear();
        self.counts.clear();
    }

    pub fn start(&mut self, data: Data, steps: u64) {
        self.restart(data, steps);
        self.numbers.memory.reset(self.globals);
    }

    /// Starts where `other` did, in just the memory that it has turned out to need.
    pub fn start_as(&mut self, other: &Machine, steps: u64) {
        self.restart(other.data, steps);
        self.numbers.memory.reset_to_objects_of(&other.numbers.memory);
        other
            .seeded
            .iter()
            .for_each(|(touch, value)| self.numbers.memory.seed(touch.address, touch.ty.bytes(), *value));
    }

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
                Preset::Undef => Lane { bits: 0, marks: ARBITRARY },
                Preset::Global(name, offset) => {
                    plain(truncate(self.globals.address(name, *offset).into(), slot.ty.bits()))
                }
            };
        }
        code.inputs.iter().zip(inputs).for_each(|(input, &value)| registers[input.slot.register as usize] = value);
        self.counts.resize(self.counts.len().max(code.blocks.len()), 0);
        let (mut number, mut moved) = (code.entry, Vec::new());
        loop {
            let block = &code.blocks[number as usize];
            self.counts[number as usize] += 1;
            self.spend(block.ops.len() as u64 + 1).inspect_err(|_| self.stopped_at = Err(number))?;
            for (op, index) in code.ops[block.ops.clone()].iter().zip(block.ops.start..) {
                if let Err(halt) = self.step(code, op, index, registers, host) {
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

    #[inline]
    fn spend(&mut self, steps: u64) -> Result<(), Halt> {
        self.steps_left = self.steps_left.checked_sub(steps).ok_or(Halt::Limit)?;
        Ok(())
    }

    /// The bits of a value that decides what happens next.
    #[inline(always)]
    fn decisive(&mut self, value: Value, trap: Trap) -> Result<u128, Halt> {
        if value.marks != 0 {
            self.is_shaky = true;
            if value.marks & POISON != 0 {
                return Err(Halt::Trap(trap));
            }
        }
        Ok(value.bits)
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

    /// Each arm passes a constant action or type, so that `evaluate` or the access is compiled for just that one.
    #[inline(always)]
    fn step(
        &mut self,
        code: &Code,
        op: &Op,
        index: usize,
        registers: &mut [Value],
        host: &dyn Host,
    ) -> Result<(), Halt> {
        const INT: Scalar = Scalar::Int(32);
        const LONG: Scalar = Scalar::Int(64);
        const FLOAT: Scalar = Scalar::Float(Format::Float);
        let float = |op| Action::Float { op, format: Format::Float };
        match (op.form, op.action) {
            (Form::AddInt, _) => self.on_words(op, Action::Int(IntOp::Add), INT, registers),
            (Form::AddLong, _) => self.on_words(op, Action::Int(IntOp::Add), LONG, registers),
            (Form::SubLong, _) => self.on_words(op, Action::Int(IntOp::Sub), LONG, registers),
            (Form::ShiftOrMaskInt, Action::Int(kind @ (IntOp::Shl | IntOp::LShr | IntOp::AShr | IntOp::And))) => {
                self.on_words(op, Action::Int(kind), INT, registers)
            }
            (Form::EqualLong, _) => self.on_words(op, Action::Compare(Predicate::Eq), LONG, registers),
            (Form::CompareLong, Action::Compare(kind)) => self.on_words(op, Action::Compare(kind), LONG, registers),
            (Form::OffsetLong, Action::Offset { scale }) => {
                self.on_words(op, Action::Offset { scale }, Scalar::Pointer(64), registers)
            }
            (Form::AddFloat, _) => self.on_words(op, float(FloatOp::Add), FLOAT, registers),
            (Form::MultiplyFloat, _) => self.on_words(op, float(FloatOp::Mul), FLOAT, registers),
            (Form::SubtractOrCompareFloat, Action::Float { op: kind @ (FloatOp::Sub | FloatOp::Compare(_)), .. }) => {
                self.on_words(op, float(kind), op.ty, registers)
            }
            (Form::LoadInt, _) => self.step_load(op, INT, index, registers),
            (Form::LoadFloat, _) => self.step_load(op, FLOAT, index, registers),
            (Form::Load, _) => self.step_load(op, op.ty, index, registers),
            (Form::StoreInt, _) => self.step_store(op, INT, index, registers),
            (Form::StoreFloat, _) => self.step_store(op, FLOAT, index, registers),
            (Form::Store, _) => self.step_store(op, op.ty, index, registers),
            _ => self.step_other(code, op, index, registers, host),
        }
    }

    /// For an op that cannot trap, with two operands that each fit a machine word.
    #[inline(always)]
    fn on_words(&mut self, op: &Op, action: Action, ty: Scalar, registers: &mut [Value]) -> Result<(), Halt> {
        let word = |value: &Value| Lane { bits: (value.bits as u64).into(), marks: value.marks };
        let (a, b) = (word(&registers[op.a as usize]), word(&registers[op.b as usize]));
        registers[op.to as usize] = evaluate(&mut self.numbers, &Op { action, ty, ..*op }, a, b, plain(0));
        Ok(())
    }

    /// What a load or store touches, unless its mask is off.
    #[inline(always)]
    fn touched(&mut self, op: &Op, ty: Scalar, index: usize, registers: &[Value]) -> Result<Option<Touch>, Halt> {
        if self.decisive(fieldwise(&registers[op.b as usize]), Trap::PoisonMask)? == 0 {
            return Ok(None);
        }
        let address = self.decisive(fieldwise(&registers[op.a as usize]), Trap::PoisonAddress)? as u64;
        Ok(Some(Touch { address, ty, op: index as u32 }))
    }

    #[inline(always)]
    fn step_load(&mut self, op: &Op, ty: Scalar, index: usize, registers: &mut [Value]) -> Result<(), Halt> {
        registers[op.to as usize] = match self.touched(op, ty, index, registers)? {
            Some(touch) => self.load(touch)?,
            None => Lane { bits: 0, marks: POISON },
        };
        Ok(())
    }

    #[inline(always)]
    fn step_store(&mut self, op: &Op, ty: Scalar, index: usize, registers: &[Value]) -> Result<(), Halt> {
        match self.touched(op, ty, index, registers)? {
            Some(touch) => self.store(touch, fieldwise(&registers[op.c as usize])),
            None => Ok(()),
        }
    }

    #[inline(never)]
    fn step_other(
        &mut self,
        code: &Code,
        op: &Op,
        index: usize,
        registers: &mut [Value],
        host: &dyn Host,
    ) -> Result<(), Halt> {
        let operand = |register: u32| fieldwise(&registers[register as usize]);
        let (a, b, c) = (operand(op.a), operand(op.b), operand(op.c));
        registers[op.to as usize] = match op.action {
            Action::Call(call) => return self.call(code, call, index, registers, host),
            Action::Allocate => plain(self.allocate(a.bits as u64)?.into()),
            Action::CopyBytes | Action::FillBytes => return self.bytes(op, index as u32, [a, b, c]),
            Action::Unsupported(obstacle) => return Err(Halt::Unsupported(obstacle)),
            _ => evaluate(&mut self.numbers, op, a, b, c),
        };
        self.numbers.trap.map_or(Ok(()), |trap| Err(Halt::Trap(trap)))
    }

    pub fn allocate(&mut self, bytes: u64) -> Result<u64, Halt> {
        self.allocations += 1;
        self.numbers.memory.object(Birth::Stack(self.allocations), Some(bytes))
    }

    #[inline(always)]
    fn note(&mut self, touch: Touch) {
        if let Some(trace) = &mut self.trace {
            trace.push((touch, self.steps_left));
        }
    }

    #[inline(always)]
    fn load(&mut self, touch: Touch) -> Result<Value, Halt> {
        self.numbers.memory.check(touch.address, touch.ty.bytes() as u64, false)?;
        self.note(touch);
        self.peek(touch)
    }

    /// Reads without an access.
    #[inline(always)]
    pub fn peek(&mut self, touch: Touch) -> Result<Value, Halt> {
        let (bits, marks) = match self.numbers.memory.read(touch.address, touch.ty.bytes()) {
            Some(known) => known,
            None => self.first_read(touch)?,
        };
        Ok(Lane { bits: truncate(bits, touch.ty.bits()), marks })
    }

    #[inline(never)]
    fn first_read(&mut self, touch: Touch) -> Result<(u128, u8), Halt> {
        let (memory, Touch { address, ty, .. }) = (&mut self.numbers.memory, touch);
        let (space, object) = (memory.space, memory.space.object(address));
        let image = self.globals.all.get_index(object.wrapping_sub(1)).and_then(|(_, global)| global.image.as_ref());
        let from_bytes = |byte: &dyn Fn(u64) -> u8| {
            let little_endian =
                (0..ty.bytes() as u64).rev().fold(0, |value, at| value << 8 | u128::from(byte(address + at)));
            space.in_memory_order(little_endian, ty.bytes())
        };
        let value = match image {
            Some(image) => {
                from_bytes(&|at| image.get(at.wrapping_sub(space.base(object)) as usize).copied().unwrap_or(0))
            }
            None if !ty.is_pointer() && self.planted.contains_key(&address) => {
                from_bytes(&|at| self.planted.get(&at).copied().unwrap_or(0))
            }
            // A list must end somewhere.
            None if ty.is_pointer()
                && self.data.mood != Mood::Positive
                && mix(self.data.seed, address).is_multiple_of(32) =>
            {
                0
            }
            None if ty.is_pointer() => memory.object(Birth::Loaded(address), None)?.into(),
            None => {
                let drawn = self.data.value(self.constants, object as u64, address, ty);
                self.constants.fit_for_load(touch.op, drawn, ty.bits())
            }
        };
        memory.seed(address, ty.bytes(), value);
        self.seeded.push((touch, value));
        memory.read(address, ty.bytes()).filter(|_| memory.page_count() <= MOST_PAGES).ok_or(Halt::Limit)
    }

    #[inline(always)]
    fn store(&mut self, touch: Touch, value: Value) -> Result<(), Halt> {
        self.numbers.memory.check(touch.address, touch.ty.bytes() as u64, true)?;
        self.numbers.memory.write(touch.address, touch.ty.bytes(), value.bits, value.marks);
        self.note(touch);
        self.stores.push(touch);
        if self.numbers.memory.page_count() > MOST_PAGES { Err(Halt::Limit) } else { Ok(()) }
    }

    #[inline(never)]
    fn bytes(&mut self, op: &Op, index: u32, [to, from, count]: [Value; 3]) -> Result<(), Halt> {
        let count = u64::try_from(self.decisive(count, Trap::PoisonAddress)?).unwrap_or(u64::MAX);
        self.spend(count)?;
        if count == 0 {
            return Ok(());
        }
        let byte_at = |address: u128, at: u64| Touch {
            address: (address as u64).wrapping_add(at),
            ty: Scalar::Int(8),
            op: index,
        };
        let mut values = vec![from; count as usize];
        if op.action == Action::CopyBytes {
            let from = self.decisive(from, Trap::PoisonAddress)?;
            values = (0..count).map(|at| self.load(byte_at(from, at))).collect::<Result<_, _>>()?;
        }
        let to = self.decisive(to, Trap::PoisonAddress)?;
        values.into_iter().zip(0..).try_for_each(|(value, at)| self.store(byte_at(to, at), value))
    }

    /// A pure call gives a function of its name and arguments, and any other what its turn decides.
    #[inline(never)]
    fn call(
        &mut self,
        code: &Code,
        number: u32,
        op: usize,
        registers: &mut [Value],
        host: &dyn Host,
    ) -> Result<(), Halt> {
        let call = &code.calls[number as usize];
        let arguments: Vec<_> = call.arguments.iter().map(|slot| registers[slot.register as usize]).collect();
        if let Some(results) = host.call(self, call, &arguments) {
            call.results.iter().zip(results?).for_each(|(slot, value)| registers[slot.register as usize] = value);
            return Ok(());
        }
        self.spend(8)?;
        let mut hasher = rustc_hash::FxHasher::default();
        let mut marks = 0;
        if call.is_pure {
            call.callee.hash(&mut hasher);
            arguments.iter().for_each(|argument| argument.bits.hash(&mut hasher));
            let all = arguments.iter().fold(0, |all, argument| all | argument.marks);
            marks = all & POISON | if all & !POISON != 0 { ARBITRARY } else { 0 };
        } else {
            self.events.len().hash(&mut hasher);
            self.events.push(Event { call: number, op, arguments });
        }
        for (slot, position) in call.results.iter().zip(0..) {
            let key = mix(hasher.finish(), position);
            let bits = match slot.ty {
                Scalar::Pointer(_) => self.numbers.memory.object(Birth::Returned(key), None)?.into(),
                ty => self.data.value(self.constants, position, key, ty),
            };
            registers[slot.register as usize] = Lane { bits, marks };
        }
        Ok(())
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
