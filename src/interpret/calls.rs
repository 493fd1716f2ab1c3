//! What a call does to a machine: a pure one is a function of its arguments, and an event does what its effects allow.

use std::hash::{Hash, Hasher};

use super::callees::{CallSite, CalleeKind};
use super::data::mix;
use super::machine::{Event, LastEvent, Machine};
use super::marks::{ARBITRARY, FLAGS, LAST_PLACE, MADE_UP, Marks, OPEN, POISON, TOP, merged};
use super::memory::{Contents, Object};
use super::numbers::{Value, plain};
use super::space::{Anchor, Birth};
use super::stop::Halt;
use crate::semantics::{Call, Callee, Domain, ModRef, Trap};

/// One call as it is being made.
pub(super) struct Invocation<'c> {
    pub op: usize,
    pub call: &'c Call,
    pub site: CallSite,
    pub arguments: Vec<Value>,
}

impl Invocation<'_> {
    fn signature(&self) -> u64 {
        let mut hasher = rustc_hash::FxHasher::default();
        self.call.callee.hash(&mut hasher);
        for slots in [&self.call.arguments, &self.call.results] {
            slots.len().hash(&mut hasher);
            slots.iter().for_each(|slot| slot.ty.bits().hash(&mut hasher));
        }
        hasher.finish()
    }

    /// Whether the target may give one of the arguments another value.
    fn is_open(&self) -> bool {
        self.arguments.iter().any(|it| it.marks & (POISON | OPEN) != 0)
    }

    /// Whether the call may find other bytes in an object from one run to the next, or put them there.
    fn may_access(&self, object: &Object) -> bool {
        let is_spared = self.site.spares_stack && matches!(object.birth, Birth::Stack { .. });
        !object.is_constant && object.contents != Contents::Dead && !is_spared
    }

    /// A hash of the callee and the arguments.
    fn key(&self) -> u64 {
        self.arguments.iter().fold(self.signature(), |key, argument| {
            let bits = if argument.marks & POISON == 0 { argument.bits } else { u128::MAX - 1 };
            mix(mix(key, bits as u64), (bits >> 64) as u64)
        })
    }

    /// The pointer arguments for whose position `is_wanted` holds.
    fn pointers(&self, is_wanted: impl Fn(usize) -> bool) -> impl Iterator<Item = Value> {
        let is_such = move |&at: &usize| self.call.arguments[at].ty.is_pointer() && is_wanted(at);
        (0..self.arguments.len()).filter(is_such).map(|at| self.arguments[at])
    }

    fn captured(&self) -> impl Iterator<Item = Value> {
        self.pointers(|at| self.call.effects.captures.get(at) == Some(&true))
    }

    fn accessed(&self, is_wanted: fn(ModRef) -> bool) -> impl Iterator<Item = Value> {
        self.pointers(move |at| self.call.effects.through_arguments.get(at).copied().is_some_and(is_wanted))
    }
}

impl Machine<'_> {
    pub fn call(&mut self, invocation: Invocation) -> Result<Vec<Value>, Halt> {
        self.spend(4 + invocation.arguments.len() as u64)?;
        if let (Callee::Pointer, Some(callee)) = (&invocation.call.callee, invocation.arguments.first()) {
            self.numbers.trap_if_poison(callee.marks, Trap::PoisonAddress);
            if let Some(trap) = self.numbers.trap {
                return Err(Halt::Trap(trap));
            } else if callee.bits == 0 {
                return Err(Halt::OutOfBounds { address: 0, bytes: 1 });
            }
        }
        if let (true, false, &[a, b]) =
            (invocation.call.effects.separates, self.numbers.is_target, &invocation.arguments[..])
        {
            let [a, b] = [a, b].map(|it| self.numbers.memory.pointee(it.bits as u64, it.marks));
            if a.is_some() && a == b {
                return Err(Halt::RuledOut);
            }
        }
        if !invocation.call.effects.is_pure() {
            if self.numbers.is_target { self.repeat_event(invocation) } else { self.event(invocation) }
        } else {
            self.pure_call(&invocation)
        }
    }

    fn pure_call(&mut self, invocation: &Invocation) -> Result<Vec<Value>, Halt> {
        let is_on_stack = |machine: &Self, pointer: Value| {
            machine
                .numbers
                .memory
                .object_at(pointer.bits as u64)
                .is_some_and(|it| matches!(it.birth, Birth::Stack { .. }))
        };
        self.uses_stack_address |= invocation.pointers(|_| true).any(|pointer| is_on_stack(self, pointer));
        if !self.numbers.is_target && invocation.is_open() {
            self.record.open_calls.insert(invocation.signature());
        }
        let is_unmatched = self.numbers.is_target
            && !invocation.call.effects.is_speculatable
            && !self.script.pure_calls.contains_key(&invocation.key())
            && !self.script.open_calls.contains(&invocation.signature());
        // Only a call of an unknown function is a difference for certain.
        if is_unmatched && (self.unmatched_call.is_none() || invocation.site.kind == CalleeKind::External) {
            self.unmatched_call = Some(invocation.op);
        }
        self.function_of_arguments(invocation)
    }

    /// The same results for the same arguments, on both sides.
    fn function_of_arguments(&mut self, invocation: &Invocation) -> Result<Vec<Value>, Halt> {
        let key = invocation.key();
        let mut results = match self.script.pure_calls.get(&key).or(self.record.pure_calls.get(&key)) {
            Some(known) => known.clone(),
            None => {
                let results = self.results(invocation, key, 0)?;
                self.record.pure_calls.insert(key, results.clone());
                results
            }
        };
        let marks = invocation.arguments.iter().fold(0, |all, it| merged(all, it.marks));
        let inherited = if marks & MADE_UP == 0 { marks & LAST_PLACE } else { marks & !(POISON | OPEN) };
        // The call may turn the least difference in its arguments into any.
        let openness = if invocation.is_open() { ARBITRARY } else { 0 };
        for result in &mut results {
            result.marks = merged(result.marks, inherited) | result.marks & TOP | openness;
        }
        Ok(results)
    }

    /// The marks of what the running call makes up.
    fn invention(&self, kind: CalleeKind) -> Marks {
        if kind.has_own_meaning() { MADE_UP | self.numbers.here() } else { 0 }
    }

    /// `key` tells the call from the others. A pointer may be into what has escaped by `epoch`.
    fn results(&mut self, invocation: &Invocation, key: u64, epoch: u32) -> Result<Vec<Value>, Halt> {
        if let Some(position) = invocation.site.returned {
            return Ok(vec![invocation.arguments[position]]);
        }
        let (op, mut results) = (invocation.op as u32, Vec::new());
        let is_private = |pointer: Value| {
            self.numbers
                .memory
                .object_at(pointer.bits as u64)
                .is_some_and(|it| it.escaped_at != Some(0) || it.is_constant)
        };
        // Only another thread or a device can make such an access give any value.
        let is_determined = invocation.site.kind == CalleeKind::Access && invocation.pointers(|_| true).any(is_private);
        let invention = self.invention(if is_determined { CalleeKind::Unmodelled } else { invocation.site.kind });
        for (slot, position) in invocation.call.results.iter().zip(0..) {
            let key = mix(key, position.into());
            let mut result = match self.pinned(op, position, slot.ty, epoch)? {
                Some(pinned) => pinned,
                None if slot.ty.is_pointer() => {
                    let captured: Vec<_> = invocation.captured().collect();
                    self.found_pointer(Anchor::Returned(key), key, epoch, &captured)?
                }
                None => plain(self.data.value(self.constants, position.into(), key, slot.ty)),
            };
            result.marks |= invention;
            if !self.numbers.is_target && result.marks & FLAGS == 0 && self.data.has_poison_at(false, op, key) {
                result.marks = POISON | self.numbers.here();
            }
            results.push(result);
        }
        Ok(results)
    }

    /// The pointer of a call that allocates.
    fn allocation(&mut self, invocation: &Invocation, turn: usize) -> Result<Value, Halt> {
        let is_null = match self.pins.get(&(invocation.op as u32, 0)) {
            Some(pinned) => pinned.anchor().is_none(),
            None => self.data.has_null_at(turn as u64),
        };
        if is_null {
            return Ok(plain(0));
        }
        let invention = self.invention(invocation.site.kind);
        let CalleeKind::Allocator { factors, is_zeroed } = invocation.site.kind else {
            let object = self.numbers.memory.object(Birth::Heap(turn), None)?;
            self.numbers.memory.set_first_contents(object, Contents::Given(invention));
            self.numbers.memory.objects[object].unknown_use = invention;
            return Ok(self.reached(object, 0));
        };
        let size = invocation.arguments[..factors].iter().try_fold(1u64, |size, it| size.checked_mul(it.bits as u64));
        self.numbers.course.depends_on_choice |= invocation.is_open();
        let Some(size) = size.filter(|&size| self.numbers.memory.has_room_for(size)) else { return Ok(plain(0)) };
        let contents = if is_zeroed { Contents::Zeros } else { Contents::Undef };
        let object = self.numbers.memory.allocate(Birth::Heap(turn), 0, size, contents)?;
        Ok(self.pointer_into(object, 0))
    }

    /// Whether a pointer is null, or may be the start of something on the heap.
    fn can_free(&self, pointer: Value) -> bool {
        let Some(object) = self.numbers.memory.object_at(pointer.bits as u64) else { return false };
        match object.birth {
            _ if pointer.marks & POISON != 0 => false,
            Birth::Stack { .. } | Birth::Given(Anchor::Global(_)) => false,
            Birth::Heap(_) => object.start == pointer.bits as u64,
            Birth::Absolute | Birth::Given(_) => pointer.bits == 0 || pointer.marks & TOP != 0,
        }
    }

    /// Adds the private objects to which those of `is_reached` hold pointers, and so on. It gives the added ones.
    pub fn follow_pointers(&mut self, is_reached: &mut [bool]) -> Vec<usize> {
        let (memory, mut held) = (&mut self.numbers.memory, rustc_hash::FxHashMap::<usize, Vec<usize>>::default());
        self.private_pointers.retain(|&address| {
            let pointee = memory.read(address, 1).and_then(|(_, marks)| memory.pointee(0, marks));
            let Some(pointee) = pointee.filter(|&it| memory.objects[it].escaped_at.is_none()) else { return false };
            held.entry(memory.number_at(address)).or_default().push(pointee);
            true
        });
        let mut work: Vec<_> = held.keys().copied().filter(|&holder| is_reached[holder]).collect();
        let mut found = Vec::new();
        while let Some(holder) = work.pop() {
            for pointee in held.remove(&holder).unwrap_or_default() {
                is_reached[pointee] = true;
                found.push(pointee);
                work.push(pointee);
            }
        }
        found
    }

    fn pointees(&self, pointers: impl Iterator<Item = Value>) -> Vec<usize> {
        pointers.filter_map(|it| self.numbers.memory.pointee(it.bits as u64, it.marks)).collect()
    }

    /// For each object, whether the callee can come by it without being handed a pointer.
    fn known_objects(&self, kind: CalleeKind) -> Vec<bool> {
        // Unknown code may call back into the module, which names its globals.
        let is_named = |birth| kind == CalleeKind::External && matches!(birth, Birth::Given(Anchor::Global(_)));
        self.numbers.memory.objects.iter().map(|it| it.escaped_at.is_some() || is_named(it.birth)).collect()
    }

    /// Whether unknown code may be known not to access an object, though a run lets it.
    pub fn may_be_out_of_reach(&self, object: &Object) -> bool {
        match object.escaped_at {
            None => matches!(object.birth, Birth::Given(Anchor::Global(_))),
            Some(epoch) => epoch > 0 && self.sites.captures_in_part,
        }
    }

    /// The objects that an event may read. Those that it can keep have escaped from then on.
    fn expose(&mut self, invocation: &Invocation, epoch: u32) -> Vec<usize> {
        let other = invocation.call.effects.other;
        let mut readable = self.pointees(invocation.accessed(|it| it.reads));
        let mut kept = self.pointees(invocation.captured());
        if other.reads && !matches!(invocation.site.kind, CalleeKind::Allocator { .. }) {
            let mut is_reached = self.known_objects(invocation.site.kind);
            readable.iter().for_each(|&object| is_reached[object] = true);
            kept.extend(self.follow_pointers(&mut is_reached));
            readable = (0..is_reached.len()).filter(|&object| is_reached[object]).collect();
        }
        let objects = &mut self.numbers.memory.objects;
        if other.writes && !invocation.site.kind.has_own_meaning() && invocation.site.kind != CalleeKind::Access {
            for object in kept {
                if objects[object].may_escape {
                    objects[object].escaped_at.get_or_insert(epoch);
                }
            }
        }
        readable.retain(|&object| invocation.may_access(&objects[object]));
        readable
    }

    /// The objects that an event writes in this run, with the marks of what it puts there.
    fn victims(&self, invocation: &Invocation, turn: usize) -> Vec<(usize, Marks)> {
        let (kind, made_up) = (invocation.site.kind, MADE_UP | self.numbers.here());
        let has_own_meaning = kind.has_own_meaning() || kind == CalleeKind::Access;
        let given = self.pointees(invocation.accessed(|it| it.writes));
        let is_free = self.data.calls_write
            && self.sites.lets_calls_write
            && !invocation.site.is_restrained
            && !mix(self.data.seed, turn as u64).is_multiple_of(4);
        let objects = &self.numbers.memory.objects;
        let mut victims = given.clone();
        if !is_free && !has_own_meaning && !invocation.site.initializes {
            // A callee that is handed fresh memory mostly fills it, and few runs would be defined if it did not.
            victims.retain(|&object| objects[object].contents == Contents::Undef);
        }
        let is_in_library = matches!(kind, CalleeKind::Library | CalleeKind::Free | CalleeKind::Allocator { .. });
        if is_free && invocation.call.effects.other.writes && !is_in_library {
            let known = self.known_objects(kind);
            victims.extend((0..known.len()).filter(|&object| known[object]));
        }
        let may_change =
            |&object: &usize| invocation.may_access(&objects[object]) && !objects[object].is_spared_by_calls;
        let with_marks = |object: usize| {
            let is_initialized = invocation.site.initializes && given.contains(&object);
            let is_doubtful = has_own_meaning || is_initialized || self.may_be_out_of_reach(&objects[object]);
            (object, if is_doubtful { made_up } else { 0 })
        };
        victims.into_iter().filter(may_change).map(with_marks).collect()
    }

    fn digest(&mut self, readable: &[usize]) -> Result<u64, Halt> {
        let (mut sum, mut work) = (0u64, readable.len() as u64 / 2);
        for &object in readable {
            let (digest, pages) = self.numbers.memory.digest(object);
            (sum, work) = (sum.wrapping_add(digest), work + 2 * pages);
        }
        self.spend(work).map(|()| sum)
    }

    fn overwrite(&mut self, written: &[(usize, Marks)], epoch: u32) -> Result<(), Halt> {
        let (memory, mut work) = (&mut self.numbers.memory, written.len() as u64 / 2);
        for &(object, marks) in written {
            if memory.objects[object].contents != Contents::Dead {
                work += 2 * memory.replace(object, Contents::Given(marks));
                memory.objects[object].epoch = epoch;
            }
        }
        self.spend(work)
    }

    /// In the source's run.
    fn event(&mut self, invocation: Invocation) -> Result<Vec<Value>, Halt> {
        let (turn, kind, effects) = (self.record.events.len(), invocation.site.kind, &invocation.call.effects);
        let epoch = turn as u32 + 1;
        self.spend(self.private_pointers.len() as u64 + self.numbers.memory.objects.len() as u64 / 8)?;
        let readable = self.expose(&invocation, epoch);
        let may_not_return = !effects.returns
            && self.sites.lets_calls_stay
            && (invocation.site.never_returns
                || matches!(kind, CalleeKind::External | CalleeKind::Defined | CalleeKind::Library));
        if (invocation.site.never_returns && !may_not_return)
            || (kind == CalleeKind::Free && !self.can_free(invocation.arguments[0]))
        {
            return Err(Halt::Trap(Trap::Unreachable));
        }
        let is_invalid = |pointer: Value| pointer.bits == 0 || pointer.marks & POISON != 0;
        if (invocation.site.copies && invocation.accessed(|it| it == ModRef::READS).any(is_invalid))
            || (invocation.site.is_atomic && invocation.accessed(|it| it != ModRef::NONE).any(is_invalid))
        {
            return Err(Halt::OutOfBounds { address: 0, bytes: 1 });
        }
        if kind.has_own_meaning() || kind == CalleeKind::Access || invocation.site.copies {
            for object in self.pointees(invocation.pointers(|_| true)) {
                self.numbers.memory.objects[object].unknown_use = MADE_UP | self.numbers.here();
            }
        }
        let is_last = match self.last_event {
            _ if invocation.site.never_returns => true,
            LastEvent::None => false,
            LastEvent::From(first) => may_not_return && turn >= first,
            LastEvent::Exactly(last) => turn == last,
        };
        let (digest, mut results, mut written) = (self.digest(&readable)?, Vec::new(), Vec::new());
        if !is_last {
            written = self.victims(&invocation, turn);
            self.overwrite(&written, epoch)?;
            results = if invocation.site.only_reads {
                self.function_of_arguments(&invocation)?
            } else {
                self.results(&invocation, turn as u64, if effects.other.reads { epoch } else { 0 })?
            };
            let gives_pointer = invocation.call.results.first().is_some_and(|it| it.ty.is_pointer());
            if gives_pointer && (effects.allocates || matches!(kind, CalleeKind::Allocator { .. })) {
                results[0] = self.allocation(&invocation, turn)?;
            }
        }
        let (op, signature, arguments) = (invocation.op, invocation.signature(), invocation.arguments);
        let event =
            Event { op, signature, arguments, results: results.clone(), readable, digest, written, may_not_return };
        self.record.events.push(event);
        if is_last { Err(Halt::Cut) } else { Ok(results) }
    }

    /// In the target's run, the world does just what it did for the source. The run ends where that has no answer.
    fn repeat_event(&mut self, invocation: Invocation) -> Result<Vec<Value>, Halt> {
        let (turn, signature) = (self.record.events.len(), invocation.signature());
        let mut event = Event {
            op: invocation.op,
            signature,
            arguments: invocation.arguments,
            results: Vec::new(),
            readable: Vec::new(),
            digest: 0,
            written: Vec::new(),
            may_not_return: false,
        };
        let Some(scripted) = self.script.events.get_mut(turn).filter(|it| it.signature == signature) else {
            self.record.events.push(event);
            return Err(Halt::Cut);
        };
        let (readable, written) = (std::mem::take(&mut scripted.readable), std::mem::take(&mut scripted.written));
        let results = std::mem::take(&mut scripted.results);
        event.digest = self.digest(&readable)?;
        self.record.events.push(event);
        if self.last_event == LastEvent::Exactly(turn) {
            return Err(Halt::Cut);
        }
        let epoch = turn as u32 + 1;
        self.overwrite(&written, epoch)?;
        while let Some(read) = self.later_reads.pop_if(|read| read.epoch == epoch) {
            let memory = &mut self.numbers.memory;
            if memory.object_at(read.at.address).is_some_and(|it| it.epoch == epoch) {
                memory.seed(read.at.address, read.at.ty.bytes(), read.value.bits, read.value.marks);
            }
        }
        Ok(results)
    }
}
