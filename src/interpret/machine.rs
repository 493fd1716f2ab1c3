//! The interpreter: runs [`Code`] on numbers.

use std::hash::{Hash, Hasher};

use super::data::{Aliasing, Constants, Data, mix};
use super::globals::Globals;
use super::inputs::Skipping;
use super::memory::{Birth, Memory};
use super::numbers::{ARBITRARY, Numbers, POISON, Slack, Value, plain};
use super::stop::Halt;
use crate::ir::Predicate;
use crate::semantics::{
    self, Access, Action, Call, Code, Domain, Edge, Exit, FloatOp, Form, Format, IntOp, Lane, Op, Preset, Register,
    Scalar, Trap, truncate,
};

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
    pub op: usize,
    pub arguments: Vec<Value>,
    /// What was stored since the call before, as this one finds it.
    pub stored: Vec<(Touch, Value)>,
    stores_before: usize,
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
    pub seeded: Vec<(Touch, Value)>,
    /// The objects of inputs that a pointer from memory or from a call may point into.
    pub reachable: Vec<u64>,
    pub skipping: Option<Skipping>,
    /// Whether the last run has stopped where its skipping said.
    pub has_stopped: bool,
    /// Whether this is the vector code's machine.
    is_target: bool,
    /// The elements that were left at the last vector length, and that length.
    last_length: (u128, u128),
    /// Bytes that the input gives, by their addresses.
    pub planted: rustc_hash::FxHashMap<u64, u8>,
    pub stores: Vec<Touch>,
    pub events: Vec<Event>,
    /// If it is kept: every access, with the number of blocks that had begun.
    pub trace: Option<Vec<(Touch, u64)>>,
    /// How often each block has run.
    pub counts: Vec<u64>,
    /// The op at which the run stopped, or the block whose exit did.
    pub stopped_at: Result<usize, u32>,
    /// As the last run has left them.
    pub registers: Vec<Value>,
    allocations: u64,
}

impl<'g> Machine<'g> {
    pub fn new(globals: &'g Globals, constants: &'g Constants) -> Self {
        Machine {
            numbers: Numbers {
                memory: Memory::new(globals.space),
                trap: None,
                slack: Slack::default(),
                noise: 0,
                is_shaky: false,
                has_poison_select: false,
            },
            globals,
            constants,
            data: Data::PLAIN,
            steps_left: 0,
            seeded: Vec::new(),
            planted: Default::default(),
            stores: Vec::new(),
            events: Vec::new(),
            trace: None,
            counts: Vec::new(),
            reachable: Vec::new(),
            skipping: None,
            has_stopped: false,
            is_target: false,
            last_length: (0, 0),
            stopped_at: Err(0),
            registers: Vec::new(),
            allocations: 0,
        }
    }

    fn restart(&mut self, data: Data, steps: u64) {
        (self.numbers.trap, self.numbers.slack, self.numbers.noise) = (None, Slack::default(), data.seed);
        (self.numbers.is_shaky, self.numbers.has_poison_select, self.has_stopped) = (false, false, false);
        (self.data, self.steps_left, self.allocations, self.last_length) = (data, steps, 0, (0, 0));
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
        self.is_target = true;
        self.reachable.clone_from(&other.reachable);
        // The two sides' choices have nothing to do with each other.
        self.numbers.noise = !self.numbers.noise;
        for (touch, value) in &other.seeded {
            self.numbers.memory.seed(touch.address, touch.ty.bytes(), value.bits, value.marks);
        }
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
            if let Some(skipping) = self.skipping.as_ref().filter(|it| it.header == number) {
                let done = self.counts[number as usize];
                if skipping.stops_after == Some(done) {
                    self.has_stopped = true;
                    return Ok(Vec::new());
                }
                for (slot, advance) in skipping.advances.iter().filter(|_| done == 0) {
                    let bits = &mut registers[slot.register as usize].bits;
                    let advanced = truncate(bits.wrapping_add(*advance), slot.ty.bits());
                    if slot.ty.is_pointer() {
                        self.numbers.leaves_object(*bits, advanced);
                    }
                    *bits = advanced;
                }
            }
            self.counts[number as usize] += 1;
            self.spend(block.ops.len() as u64 + 1).inspect_err(|_| self.stopped_at = Err(number))?;
            let mut frame = Frame { machine: self, registers, host };
            for (op, index) in code.ops[block.ops.clone()].iter().zip(block.ops.start..) {
                if let Err(halt) = frame.step(code, op, index) {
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

    pub fn allocate(&mut self, bytes: u64) -> Result<u64, Halt> {
        self.allocations += 1;
        self.numbers.memory.object(Birth::Stack(self.allocations), Some(bytes))
    }

    #[inline(always)]
    fn touch(&mut self, access: Access<u128>, writes: bool) -> Result<Touch, Halt> {
        let touch = Touch { address: access.address as u64, ty: access.ty, op: access.index as u32 };
        self.numbers.memory.check(touch.address, touch.ty.bytes() as u64, writes)?;
        if let Some(trace) = &mut self.trace {
            trace.push((touch, self.steps_left));
        }
        Ok(touch)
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
        let (space, Touch { address, ty, .. }) = (self.numbers.memory.space, touch);
        let object = space.object(address);
        let object_start = self.numbers.memory.objects.get(object).map_or(0, |object| object.start);
        let image = self.globals.all.get_index(object.wrapping_sub(1)).and_then(|(_, global)| global.image.as_ref());
        let from_bytes = |byte: &dyn Fn(u64) -> u8| {
            let little_endian =
                (0..ty.bytes() as u64).rev().fold(0, |value, at| value << 8 | u128::from(byte(address + at)));
            space.in_memory_order(little_endian, ty.bytes())
        };
        let (value, is_drawn) = match image {
            Some(image) => {
                (from_bytes(&|at| image.get(at.wrapping_sub(object_start) as usize).copied().unwrap_or(0)), false)
            }
            None if !ty.is_pointer() && self.planted.contains_key(&address) => {
                (from_bytes(&|at| self.planted.get(&at).copied().unwrap_or(0)), false)
            }
            // A list must end somewhere.
            None if ty.is_pointer() && self.data.has_null_at(address) => (0, false),
            None if ty.is_pointer() => (self.pointer(Birth::Loaded(address), address)?, false),
            None => {
                let drawn = self.data.value(self.constants, object as u64, address, ty);
                (if self.is_target { drawn } else { self.constants.fit_for_load(touch.op, drawn, ty.bits()) }, true)
            }
        };
        // What the scalar code has not read is free.
        let may_be_poison = self.is_target || self.constants.may_load_poison.get(touch.op as usize) == Some(&true);
        let marks = if is_drawn && may_be_poison && self.data.has_poison_at(address) { POISON } else { 0 };
        let memory = &mut self.numbers.memory;
        memory.seed(address, ty.bytes(), value, marks);
        self.seeded.push((touch, Lane { bits: value, marks }));
        memory.read(address, ty.bytes()).filter(|_| memory.page_count() <= MOST_PAGES).ok_or(Halt::Limit)
    }

    /// A pointer that comes from memory or from a call. `key` tells it from the others.
    fn pointer(&mut self, birth: Birth, key: u64) -> Result<u128, Halt> {
        let noise = mix(self.data.seed, !key);
        let (objects, places) = match self.data.aliasing {
            Aliasing::Apart => return self.numbers.memory.object(birth, None).map(u128::from),
            Aliasing::Equal => (3, 1),
            Aliasing::Overlapping => (1, 2 * self.constants.width),
        };
        let start = match self.reachable.get((noise % 2) as usize).filter(|_| self.data.seed.is_multiple_of(2)) {
            Some(&input) => input,
            None => self.numbers.memory.object(Birth::Shared(noise % objects), None)?,
        };
        Ok(start.wrapping_add((noise >> 8) % places * self.constants.alignment).into())
    }

    /// Notes a call with effects, with the memory that it can see.
    fn event(&mut self, op: usize, arguments: Vec<Value>) -> Result<(), Halt> {
        let since = self.events.last().map_or(0, |event| event.stores_before);
        let stored = self.stores[since.min(self.stores.len())..].to_vec();
        let stored = stored.into_iter().map(|touch| Ok((touch, self.peek(touch)?))).collect::<Result<_, Halt>>()?;
        self.events.push(Event { op, arguments, stored, stores_before: self.stores.len() });
        Ok(())
    }
}

/// A machine with the registers of the code that it runs.
struct Frame<'f, 'g> {
    machine: &'f mut Machine<'g>,
    registers: &'f mut [Value],
    host: &'f dyn Host,
}

impl Frame<'_, '_> {
    /// Each arm passes a constant action or type, so that the step is compiled for just that one.
    #[inline(always)]
    fn step(&mut self, code: &Code, op: &Op, index: usize) -> Result<(), Halt> {
        const INT: Scalar = Scalar::Int(32);
        const LONG: Scalar = Scalar::Int(64);
        const FLOAT: Scalar = Scalar::Float(Format::Float);
        let float = |op| Action::Float { op, format: Format::Float };
        let with = |action, ty| Op { action, ty, ..*op };
        match (op.form, op.action) {
            (Form::AddInt, _) => semantics::step(self, code, &with(Action::Int(IntOp::Add), INT), index),
            (Form::AddLong, _) => semantics::step(self, code, &with(Action::Int(IntOp::Add), LONG), index),
            (Form::SubLong, _) => semantics::step(self, code, &with(Action::Int(IntOp::Sub), LONG), index),
            (Form::ShiftOrMaskInt, Action::Int(kind @ (IntOp::Shl | IntOp::LShr | IntOp::AShr | IntOp::And))) => {
                semantics::step(self, code, &with(Action::Int(kind), INT), index)
            }
            (Form::EqualLong, _) => semantics::step(self, code, &with(Action::Compare(Predicate::Eq), LONG), index),
            (Form::CompareLong, Action::Compare(kind)) => {
                semantics::step(self, code, &with(Action::Compare(kind), LONG), index)
            }
            (Form::OffsetLong, Action::Offset { scale }) => {
                semantics::step(self, code, &with(Action::Offset { scale }, Scalar::Pointer(64)), index)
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
            _ => self.any_step(code, op, index),
        }
    }

    #[inline(never)]
    fn any_step(&mut self, code: &Code, op: &Op, index: usize) -> Result<(), Halt> {
        if matches!(op.action, Action::CopyBytes { .. } | Action::FillBytes) {
            self.machine.spend(u64::try_from(self.registers[op.c as usize].bits).unwrap_or(u64::MAX))?;
        }
        semantics::step(self, code, op, index)
    }
}

impl semantics::Machine for Frame<'_, '_> {
    type Domain = Numbers;
    type Stop = Halt;

    #[inline(always)]
    fn domain(&mut self) -> &mut Numbers {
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
        let touch = self.machine.touch(access, false)?;
        self.machine.peek(touch)
    }

    #[inline(always)]
    fn store(&mut self, access: Access<u128>, value: Value) -> Result<(), Halt> {
        let touch = self.machine.touch(access, true)?;
        let memory = &mut self.machine.numbers.memory;
        memory.write(touch.address, touch.ty.bytes(), value.bits, value.marks);
        self.machine.stores.push(touch);
        if memory.page_count() > MOST_PAGES { Err(Halt::Limit) } else { Ok(()) }
    }

    fn allocate(&mut self, _: usize, bytes: u128, _: u8) -> Result<u128, Halt> {
        self.machine.allocate(bytes as u64).map(u128::from)
    }

    fn dereferenceable(&mut self, _: Register, address: u128, bytes: u128, _: u128) -> Result<(), Halt> {
        if bytes == 0 { Ok(()) } else { self.machine.numbers.memory.check(address as u64, bytes as u64, false) }
    }

    fn lifetime(&mut self, _: usize, _: Register, _: u128, _: bool) -> Result<(), Halt> {
        Ok(())
    }

    fn declare_scope(&mut self, _: u32) {}

    /// A pure call gives a function of its name and arguments, and any other what its turn decides.
    fn call(&mut self, index: usize, call: &Call, arguments: Vec<Value>, _: u128) -> Result<Vec<Value>, Halt> {
        let machine = &mut *self.machine;
        if let Some(results) = self.host.call(machine, call, &arguments) {
            return results;
        }
        machine.spend(8)?;
        let (mut hasher, mut marks) = (rustc_hash::FxHasher::default(), 0);
        if call.effects.is_pure() {
            call.callee.hash(&mut hasher);
            arguments.iter().for_each(|argument| argument.bits.hash(&mut hasher));
            // It may turn the least difference into any.
            if arguments.iter().any(|argument| argument.marks & !POISON != 0) {
                marks = ARBITRARY;
            }
        } else {
            machine.events.len().hash(&mut hasher);
            machine.event(index, arguments)?;
        }
        let mut results = Vec::new();
        for (slot, position) in call.results.iter().zip(0..) {
            let key = mix(hasher.finish(), position);
            let bits = match slot.ty {
                Scalar::Pointer(_) if call.effects.allocates => {
                    machine.numbers.memory.object(Birth::Returned(key), None)?.into()
                }
                Scalar::Pointer(_) => machine.pointer(Birth::Returned(key), key)?,
                ty => machine.data.value(machine.constants, position, key, ty),
            };
            results.push(Lane { bits, marks });
        }
        Ok(results)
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
