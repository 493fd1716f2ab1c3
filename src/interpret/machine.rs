//! The state of one run, and the values that it finds in memory.
//!
//! The source's run makes the world up as it goes. The target's run then gets the same world from its record.

use rustc_hash::{FxHashMap, FxHashSet};

use super::data::{Aliasing, Constants, Data, mix};
use super::globals::Globals;
use super::inputs::{Argument, Skipping};
use super::marks::{FLAGS, FROM_UNDEF, Marks, PADDED, POISON, Provenance, ROUNDED, TOP, UNDEF};
use super::memory::{Contents, Placement, Span, Touch};
use super::numbers::{Numbers, Value, plain};
use super::sites::Sites;
use super::space::{Anchor, Birth};
use super::stop::Halt;
use crate::semantics::{Lane, Scalar, truncate};

/// The value of a scalar that was read before it was written.
#[derive(Clone, Copy)]
pub(super) struct FirstRead {
    pub at: Touch,
    pub value: Value,
    /// Of its object at that time.
    pub epoch: u32,
}

/// A call that may have effects, which both sides must make alike.
#[derive(Clone)]
pub(super) struct Event {
    pub op: usize,
    /// A hash of the callee and its types.
    pub signature: u64,
    pub arguments: Vec<Value>,
    pub results: Vec<Value>,
    /// The objects that it may read.
    pub readable: Vec<usize>,
    /// A hash of what has been stored in those since an event could last read them.
    pub digest: u64,
    /// Those that it has written, and the marks of what it has put there.
    pub written: Vec<(usize, Marks)>,
    pub may_not_return: bool,
}

/// What the source has asked of the world, with the answers.
#[derive(Clone, Default)]
pub(super) struct Record {
    pub events: Vec<Event>,
    /// The results of the pure calls, by a hash of the callee and the arguments.
    pub pure_calls: FxHashMap<u64, Vec<Value>>,
    /// The signatures of those that have had an argument which the target may give another value.
    pub open_calls: FxHashSet<u64>,
}

/// One thing that a run has done, for the promises of metadata.
#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Block(u32),
    Access { at: Touch, writes: bool },
    DeclareScope(u32),
}

/// The event at which a run ends, by its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LastEvent {
    None,
    /// The first from this one on that need not return.
    From(usize),
    Exactly(usize),
}

pub(super) struct Machine<'g> {
    pub numbers: Numbers,
    pub globals: &'g Globals,
    pub constants: &'g Constants,
    pub sites: &'g Sites,
    pub data: Data,
    pub steps_left: u64,
    /// By op and position.
    pub pins: FxHashMap<(u32, u32), Argument>,
    /// Bytes that the input gives, by their addresses. `None` is poison.
    pub planted: FxHashMap<u64, Option<u8>>,
    /// With the number of the source's iterations that are skipped.
    pub skipping: Option<(Skipping, u64)>,
    pub last_event: LastEvent,
    pub first_reads: Vec<FirstRead>,
    pub stores: Vec<Touch>,
    pub record: Record,
    /// In the target's machine: the source's record, and what it has read after events, the latest first.
    pub script: Record,
    pub later_reads: Vec<FirstRead>,
    /// The op of a pure call of the target that is not speculatable, and that the source has not made.
    pub unmatched_call: Option<usize>,
    /// Where pointers to objects that have not escaped were stored.
    pub private_pointers: FxHashSet<u64>,
    /// Objects whose addresses it has exposed, or stored where the caller finds them.
    pub published: FxHashSet<usize>,
    /// The address of a stack object has been computed with.
    pub uses_stack_address: bool,
    /// How often each `alloca` has run.
    pub allocations: FxHashMap<u32, u32>,
    /// The elements that were left at the last vector length, and that length.
    pub last_length: (u128, u128),
    pub trace: Option<Vec<Step>>,
    /// How often each block has run.
    pub counts: Vec<u64>,
    /// The op at which the run stopped, or the block whose exit did.
    pub stopped_at: Result<usize, u32>,
    /// As the last run has left them.
    pub registers: Vec<Value>,
}

impl<'g> Machine<'g> {
    pub fn new(globals: &'g Globals, constants: &'g Constants, sites: &'g Sites) -> Self {
        let mut numbers = Numbers::new(globals.space);
        numbers.may_flush = sites.may_flush_subnormals;
        Machine {
            numbers,
            globals,
            constants,
            sites,
            data: Data::PLAIN,
            steps_left: 0,
            pins: FxHashMap::default(),
            planted: FxHashMap::default(),
            skipping: None,
            last_event: LastEvent::None,
            first_reads: Vec::new(),
            stores: Vec::new(),
            record: Record::default(),
            script: Record::default(),
            later_reads: Vec::new(),
            unmatched_call: None,
            private_pointers: FxHashSet::default(),
            published: FxHashSet::default(),
            uses_stack_address: false,
            allocations: FxHashMap::default(),
            last_length: (0, 0),
            trace: None,
            counts: Vec::new(),
            stopped_at: Err(0),
            registers: Vec::new(),
        }
    }

    fn restart(&mut self, data: Data, steps: u64) {
        self.numbers.restart(data.seed);
        (self.data, self.steps_left, self.last_length) = (data, steps, (0, 0));
        (self.record, self.unmatched_call, self.uses_stack_address) = (Record::default(), None, false);
        self.first_reads.clear();
        self.stores.clear();
        self.private_pointers.clear();
        self.allocations.clear();
        self.published.clear();
        self.counts.clear();
    }

    pub fn start(&mut self, data: Data, placement: Placement, steps: u64) {
        self.restart(data, steps);
        self.numbers.memory.reset(self.globals, placement);
    }

    /// Starts where `source` did, in just the memory that it has turned out to need.
    pub fn start_as(&mut self, source: &Machine, steps: u64) {
        self.numbers.is_target = true;
        self.restart(source.data, steps);
        self.numbers.memory.reset_to_objects_of(&source.numbers.memory);
        self.script.clone_from(&source.record);
        self.planted.clone_from(&source.planted);
        self.later_reads.clear();
        for read in &source.first_reads {
            match read.epoch {
                0 => self.numbers.memory.seed(read.at.address, read.at.ty.bytes(), read.value.bits, read.value.marks),
                _ => self.later_reads.push(*read),
            }
        }
        self.later_reads.sort_by_key(|read| read.epoch);
        self.later_reads.reverse();
    }

    #[inline]
    pub fn spend(&mut self, steps: u64) -> Result<(), Halt> {
        self.steps_left = self.steps_left.checked_sub(steps).ok_or(Halt::Limit)?;
        Ok(())
    }

    /// A pointer `offset` bytes from the start of an object.
    pub fn pointer_into(&self, object: usize, offset: i64) -> Value {
        let address = self.numbers.memory.objects[object].start.wrapping_add(offset as u64);
        Lane {
            bits: truncate(address.into(), self.globals.space.pointer_bits),
            marks: Provenance::Object(object).marks(),
        }
    }

    /// The object and the offset of an address, if the world has given the object.
    pub fn place_of(&self, address: u64) -> Option<(Anchor, i64)> {
        let object = self.numbers.memory.object_at(address)?;
        let Birth::Given(anchor) = object.birth else { return None };
        Some((anchor, address.wrapping_sub(object.start) as i64))
    }

    /// An access through a pointer with these marks.
    #[inline(always)]
    pub fn touch(&mut self, pointer: Marks, at: Touch, writes: bool) -> Result<(), Halt> {
        self.numbers.memory.check(pointer, at.address, at.ty.bytes() as u64, writes)?;
        if let Some(trace) = &mut self.trace {
            trace.push(Step::Access { at, writes });
        }
        Ok(())
    }

    /// The bytes with their marks, whatever type they were stored with.
    #[inline(always)]
    pub fn peek_bytes(&mut self, at: Touch) -> Result<Value, Halt> {
        let (bits, marks) = match self.numbers.memory.read(at.address, at.ty.bytes()) {
            Some(known) => known,
            None => self.first_read(at)?,
        };
        Ok(Lane { bits: truncate(bits, at.ty.bits()), marks })
    }

    /// Reads without an access. Only a pointer has provenance, and one that was stored as a number has any.
    #[inline(always)]
    pub fn peek(&mut self, at: Touch) -> Result<Value, Halt> {
        let Lane { bits, marks } = self.peek_bytes(at)?;
        let is_rounded = marks & ROUNDED != 0;
        let marks = match marks & PADDED {
            0 => marks,
            _ if at.ty.bits().is_multiple_of(8) => marks & !PADDED | FROM_UNDEF,
            _ => marks & !PADDED,
        };
        let marks = match at.ty {
            Scalar::Pointer(_) if bits != 0 && (marks & TOP == 0 || is_rounded) => {
                marks & !TOP | Provenance::Any.marks()
            }
            Scalar::Pointer(_) => marks,
            _ if is_rounded => marks,
            _ => marks & !TOP,
        };
        Ok(Lane { bits, marks })
    }

    /// Writes without an access.
    #[inline(always)]
    pub fn poke(&mut self, at: Touch, value: Value) -> Result<(), Halt> {
        let memory = &mut self.numbers.memory;
        let padding = if at.ty.bits().is_multiple_of(8) { 0 } else { PADDED };
        memory.write(at.address, at.ty.bytes(), value.bits, value.marks | padding);
        if value.marks & TOP != 0
            && value.marks & FLAGS == 0
            && let Provenance::Object(object) = Provenance::of(value.marks)
            && let Some(pointee) = memory.objects.get(object)
        {
            if pointee.escaped_at.is_none() {
                self.private_pointers.insert(at.address);
            }
            if !pointee.may_escape && memory.object_at(at.address).is_some_and(|holder| holder.outlives_call) {
                self.published.insert(object);
            }
        }
        self.stores.push(at);
        if memory.is_full() { Err(Halt::Limit) } else { Ok(()) }
    }

    #[inline(never)]
    fn first_read(&mut self, at: Touch) -> Result<(u128, Marks), Halt> {
        let Some(object) = self.numbers.memory.object_at(at.address) else { return Err(Halt::Limit) };
        let value = match object.contents {
            Contents::Given(marks) => {
                let epoch = object.epoch;
                let given = self.given(at)?;
                let value = Lane {
                    bits: given.bits,
                    marks: if given.marks & POISON == 0 { given.marks | marks } else { given.marks },
                };
                self.first_reads.push(FirstRead { at, value, epoch });
                value
            }
            Contents::Zeros => plain(0),
            Contents::Undef => Lane { bits: self.numbers.any_bits(at.ty.bits()), marks: UNDEF | self.numbers.here() },
            Contents::Dead => Lane { bits: 0, marks: POISON | self.numbers.here() },
        };
        let memory = &mut self.numbers.memory;
        memory.seed(at.address, at.ty.bytes(), value.bits, value.marks);
        memory.read(at.address, at.ty.bytes()).filter(|_| !memory.is_full()).ok_or(Halt::Limit)
    }

    /// What the world has put at an address of one of its objects.
    fn given(&mut self, at: Touch) -> Result<Value, Halt> {
        let (memory, Touch { address, ty, op }) = (&self.numbers.memory, at);
        let (space, object) = (memory.space, &memory.objects[memory.number_at(address)]);
        let (offset, epoch) = (address.wrapping_sub(object.start), object.epoch);
        let from_bytes = |byte: &dyn Fn(u64) -> u8| {
            let little_endian = (0..ty.bytes() as u64).rev().fold(0, |value, at| value << 8 | u128::from(byte(at)));
            space.in_memory_order(little_endian, ty.bytes())
        };
        if let Birth::Given(Anchor::Global(index)) = object.birth
            && let Some(image) = &self.globals.all[index].image
        {
            let bits = from_bytes(&|at| image.get(offset.wrapping_add(at) as usize).copied().unwrap_or(0));
            let pointee = memory.number_at(bits as u64);
            let is_pointer = ty.is_pointer() && (1..=self.globals.all.len()).contains(&pointee);
            return Ok(Lane { bits, marks: if is_pointer { Provenance::Object(pointee).marks() } else { 0 } });
        }
        if epoch == 0
            && !ty.is_pointer()
            && !self.planted.is_empty()
            && let Some(first) = self.planted.get(&address)
        {
            let bits = from_bytes(&|at| self.planted.get(&(address + at)).copied().flatten().unwrap_or(0));
            return Ok(Lane { bits, marks: if first.is_some() { 0 } else { POISON | self.numbers.here() } });
        }
        let group = object.key.wrapping_add(u64::from(epoch).wrapping_mul(0x9e37_79b9));
        let place = (group << 24).wrapping_add(offset);
        if let Some(pinned) = self.pinned(op, 0, ty, epoch)? {
            return Ok(pinned);
        }
        let mut value = if ty.is_pointer() {
            self.found_pointer(Anchor::Loaded(place), place, epoch, &[])?
        } else {
            let drawn = self.data.value(self.constants, group, place, ty);
            plain(if self.numbers.is_target { drawn } else { self.constants.fit_for_load(op, drawn, ty.bits()) })
        };
        if self.data.has_poison_at(self.numbers.is_target, op, place) {
            value.marks = POISON | self.numbers.here();
        }
        Ok(value)
    }

    /// What the input says that an op gets, unless that is a pointer which the world could not have by `epoch`.
    pub fn pinned(&mut self, op: u32, position: u32, ty: Scalar, epoch: u32) -> Result<Option<Value>, Halt> {
        if self.pins.is_empty() {
            return Ok(None);
        }
        Ok(match self.pins.get(&(op, position)).copied() {
            Some(Argument::Bits(bits)) => Some(plain(truncate(bits, ty.bits()))),
            Some(Argument::Poison) => Some(Lane { bits: 0, marks: POISON | self.numbers.here() }),
            Some(Argument::Pointer { anchor, offset }) if ty.is_pointer() => {
                let object = self.numbers.memory.object(Birth::Given(anchor), None)?;
                let has_escaped = self.numbers.memory.objects[object].escaped_at.is_some_and(|at| at <= epoch);
                has_escaped.then(|| self.reached(object, offset))
            }
            _ => None,
        })
    }

    /// A pointer that the world gives is in bounds, if its object can grow.
    pub fn reached(&mut self, object: usize, offset: i64) -> Value {
        let pointer = self.pointer_into(object, offset);
        self.numbers.memory.is_in_bounds(Span::at(pointer.bits as u64, 0));
        pointer
    }

    /// A pointer from memory or from a call: null, into an object of its own, into one that has escaped by `epoch`,
    /// or near one of `captured`. `key` tells it from the others.
    pub fn found_pointer(&mut self, own: Anchor, key: u64, epoch: u32, captured: &[Value]) -> Result<Value, Halt> {
        // A list must end somewhere.
        if self.data.has_null_at(key) {
            return Ok(plain(0));
        }
        let (noise, memory) = (mix(self.data.seed, !key), &mut self.numbers.memory);
        let (shared, places) = match self.data.aliasing {
            Aliasing::Apart => {
                let object = memory.object(Birth::Given(own), None)?;
                return Ok(self.reached(object, 0));
            }
            Aliasing::Equal => (3, 1),
            Aliasing::Overlapping => (1, 2 * self.constants.width),
        };
        let offset = ((noise >> 8) % places * self.constants.alignment) as i64;
        let is_known = |(_, it): &(usize, &super::memory::Object)| {
            let is_named = !matches!(it.birth, Birth::Absolute | Birth::Given(Anchor::Loaded(_) | Anchor::Returned(_)));
            is_named && it.contents != Contents::Dead && it.escaped_at.is_some_and(|at| at <= epoch)
        };
        let mut known = Vec::new();
        if self.data.seed.is_multiple_of(2) {
            let handed = captured.iter().filter_map(|it| memory.pointee(it.bits as u64, it.marks));
            known.extend(memory.objects.iter().enumerate().take(256).filter(is_known).map(|(object, _)| object));
            known.extend(handed.flat_map(|object| [object; 2]));
        }
        let object = match known.get((noise >> 32) as usize % known.len().max(1)) {
            Some(&object) => object,
            None => memory.object(Birth::Given(Anchor::Shared(noise % shared)), None)?,
        };
        Ok(self.reached(object, offset))
    }
}
