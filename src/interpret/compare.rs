//! Finds the worst thing that the target's run has done differently from the source's.

use super::class::Class;
use super::data::Poison;
use super::machine::Machine;
use super::marks::{
    ARBITRARY, FROM_UNDEF, FROZEN, NAN_BITS, OPEN, POISON, Provenance, ROUNDED, UNDEF, ZERO_SIGN, error_bound,
};
use super::memory::Touch;
use super::numbers::Value;
use super::promises::Broken;
use super::stop::Halt;
use crate::semantics::{Code, Exit, Scalar};

/// A value of the target that the source's does not allow.
#[derive(Clone, Copy)]
pub(super) struct Mismatch {
    pub ty: Scalar,
    pub wanted: Value,
    pub found: Value,
    pub class: Class,
}

#[derive(Clone, Copy)]
pub(super) enum Difference {
    Halt(Halt),
    /// `op` is the target's last store there, if it has one.
    Memory {
        address: u64,
        mismatch: Mismatch,
        op: Option<u32>,
    },
    /// The target writes where the source does not.
    Stray {
        at: Touch,
        found: Value,
    },
    Result {
        index: usize,
        mismatch: Mismatch,
    },
    /// The events of this turn have other callees, or one side lacks it.
    Event {
        turn: usize,
    },
    Argument {
        turn: usize,
        mismatch: Mismatch,
    },
    /// The target's pure call at `op` is not speculatable, and the source does not make it.
    Call {
        op: usize,
    },
    /// The target's access at `op` breaks what its metadata promises.
    Promise {
        op: u32,
        broken: Broken,
    },
}

impl Difference {
    pub fn mismatch(self) -> Option<Mismatch> {
        match self {
            Difference::Memory { mismatch, .. }
            | Difference::Result { mismatch, .. }
            | Difference::Argument { mismatch, .. } => Some(mismatch),
            _ => None,
        }
    }

    pub fn class(self) -> Class {
        match self {
            Difference::Halt(_) | Difference::Call { .. } | Difference::Promise { .. } => Class::Undefined,
            _ => self.mismatch().map_or(Class::Value, |it| it.class),
        }
    }
}

/// What another order of the source's rounded operations may do.
#[derive(Clone, Copy)]
struct Leeway {
    tolerance: f64,
    /// The source has ruled out NaN or infinity somewhere.
    bars_extremes: bool,
}

/// `None` if `found` is one of the values that `wanted` allows.
fn mismatch(wanted: Value, found: Value, ty: Scalar, leeway: Leeway) -> Option<Mismatch> {
    let tolerance = if wanted.marks & ROUNDED == 0 { 0.0 } else { leeway.tolerance + error_bound(wanted.marks) };
    let of = |class| Some(Mismatch { ty, wanted, found, class });
    // Without a bound, another order may overflow, which `ninf` makes poison.
    if wanted.marks & POISON != 0 || (tolerance.is_infinite() && leeway.bars_extremes) {
        return None;
    }
    if found.marks & POISON != 0 {
        return of(Class::Poison);
    }
    if wanted.marks & (UNDEF | FROM_UNDEF) != 0 || tolerance.is_infinite() {
        return None;
    }
    if found.marks & UNDEF != 0 {
        return of(Class::Poison);
    }
    let class = if found.marks & (FROZEN | FROM_UNDEF) == 0 { Class::Value } else { Class::Poison };
    match ty {
        _ if wanted.marks & ARBITRARY != 0 => None,
        Scalar::Pointer(_) if wanted.bits == found.bits => match Provenance::of(wanted.marks) {
            Provenance::None => None,
            provenance if provenance == Provenance::of(found.marks) => None,
            _ => of(class),
        },
        _ if wanted.bits == found.bits => None,
        Scalar::Int(_) | Scalar::Pointer(_) if wanted.marks & OPEN != 0 => None,
        Scalar::Int(_) | Scalar::Pointer(_) => of(class),
        Scalar::Float(format) => {
            let (a, b) = (format.decode(wanted.bits), format.decode(found.bits));
            let is_near = wanted.marks & ROUNDED != 0 && (a - b).abs() <= tolerance;
            // A reduction adds its neutral element to a NaN that the source only passes on, and nobody minds.
            let are_nans = a.is_nan() && b.is_nan() && (wanted.marks | found.marks) & (NAN_BITS | ROUNDED) != 0;
            let is_mangled =
                (wanted.marks & NAN_BITS != 0 && !a.is_nan()) || (wanted.marks & ZERO_SIGN != 0 && a != 0.0);
            match a == b {
                _ if is_near || are_nans || is_mangled => None,
                true if wanted.marks & ZERO_SIGN != 0 => None,
                true => of(Class::ZeroSign),
                false => of(class),
            }
        }
    }
}

/// Two runs on one input.
pub(super) struct Comparison<'r, 'g> {
    /// The source's.
    code: &'r Code,
    source: &'r mut Machine<'g>,
    target: &'r mut Machine<'g>,
    leeway: Leeway,
}

impl<'r, 'g> Comparison<'r, 'g> {
    pub fn new(code: &'r Code, source: &'r mut Machine<'g>, target: &'r mut Machine<'g>) -> Self {
        let slack = source.numbers.slack;
        let leeway = Leeway { tolerance: slack.tolerance(target.numbers.slack), bars_extremes: slack.bars_extremes };
        // What the target has left untouched is shown as a number.
        target.data.poison = Poison::None;
        Comparison { code, source, target, leeway }
    }

    /// Of the events that the target has made. Unless it `is_undefined` before the others, it must make those too.
    pub fn events(&self, is_undefined: bool) -> Option<Difference> {
        let (wanted, found) = (&self.source.record.events, &self.target.record.events);
        let mut worst: Option<Difference> = None;
        for turn in 0..if is_undefined { found.len() } else { wanted.len().max(found.len()) } {
            let both = wanted.get(turn).zip(found.get(turn)).filter(|(a, b)| a.signature == b.signature);
            let Some(((a, b), call)) = both.and_then(|both| Some((both, self.code.call_at(both.0.op)?))) else {
                return worst.or(Some(Difference::Event { turn }));
            };
            for ((&a, &b), slot) in a.arguments.iter().zip(&b.arguments).zip(&call.arguments) {
                let found = mismatch(a, b, slot.ty, self.leeway);
                worst = worse(worst, found.map(|mismatch| Difference::Argument { turn, mismatch }));
            }
        }
        worst
    }

    /// Each argument of an event, and then each result, with its type.
    pub fn outputs(code: &Code, machine: &Machine, results: &[Value]) -> Vec<(Scalar, Value)> {
        let of_events = machine
            .record
            .events
            .iter()
            .filter_map(|event| Some((&code.call_at(event.op)?.arguments[..], &event.arguments[..])));
        let all = of_events.chain([(returned_slots(code), results)]);
        all.flat_map(|(slots, values)| slots.iter().map(|slot| slot.ty).zip(values.iter().copied())).collect()
    }

    /// The turns of the events that may have found other bytes in memory.
    pub fn unlike_digests(&self) -> Vec<usize> {
        let both = self.source.record.events.iter().zip(&self.target.record.events);
        both.enumerate().filter(|(_, (a, b))| a.digest != b.digest).map(|(turn, _)| turn).collect()
    }

    /// Where both have stopped at an event: of the memory that it may read.
    pub fn at_event(&mut self) -> Result<Option<Difference>, Halt> {
        let mut is_observed = vec![false; self.source.numbers.memory.objects.len()];
        for &object in self.source.record.events.last().map_or(&[][..], |event| &event.readable) {
            is_observed[object] = true;
        }
        self.memory(&is_observed)
    }

    /// Where both have returned. An error is a value that could not be read, which is never agreement.
    pub fn at_return(&mut self, wanted: &[Value], found: &[Value]) -> Result<Option<Difference>, Halt> {
        let memory = &self.source.numbers.memory;
        let is_on_heap = |object: usize| matches!(memory.objects[object].birth, super::space::Birth::Heap(_));
        let mut is_observed: Vec<_> = (0..memory.objects.len())
            .map(|it| memory.objects[it].outlives_call || (is_on_heap(it) && memory.objects[it].escaped_at.is_some()))
            .collect();
        let slots = returned_slots(self.code);
        for (value, _) in wanted.iter().zip(slots).filter(|(_, slot)| slot.ty.is_pointer()) {
            if let Some(object) = memory.pointee(value.bits as u64, value.marks).filter(|&it| is_on_heap(it)) {
                is_observed[object] = true;
            }
        }
        for object in self.source.follow_pointers(&mut is_observed) {
            let it = &self.source.numbers.memory.objects[object];
            is_observed[object] = it.outlives_call || matches!(it.birth, super::space::Birth::Heap(_));
        }
        let mut worst = self.memory(&is_observed)?;
        for (index, ((&a, &b), slot)) in wanted.iter().zip(found).zip(slots).enumerate() {
            let found = mismatch(a, b, slot.ty, self.leeway);
            worst = worse(worst, found.map(|mismatch| Difference::Result { index, mismatch }));
        }
        Ok(worst)
    }

    /// Of the worst differences, that at the lowest address.
    fn memory(&mut self, is_observed: &[bool]) -> Result<Option<Difference>, Halt> {
        let (source, target) = (&mut *self.source, &mut *self.target);
        let lasts =
            |source: &Machine, at: Touch| is_observed.get(source.numbers.memory.number_at(at.address)) == Some(&true);
        let mut worst: Option<(u64, Mismatch)> = None;
        let mut note = |address: u64, found: Option<Mismatch>| {
            if let Some(found) = found
                && worst.is_none_or(|(known, other)| (found.class, address) < (other.class, known))
            {
                worst = Some((address, found));
            }
        };
        for index in (0..source.stores.len()).rev() {
            let store = source.stores[index];
            let fresh =
                if lasts(source, store) { source.numbers.memory.claim(store.address, store.ty.bytes()) } else { 0 };
            let is_whole = fresh.count_ones() as usize == store.ty.bytes();
            let bytes = (0..store.ty.bytes() as u64).filter(|byte| !is_whole && fresh >> byte & 1 == 1);
            let parts = bytes.map(|byte| Touch { address: store.address + byte, ty: Scalar::Int(8), ..store });
            for at in parts.chain(is_whole.then_some(store)) {
                note(at.address, mismatch(source.peek(at)?, target.peek(at)?, at.ty, self.leeway));
            }
        }
        let mut stray: Option<Touch> = None;
        for index in 0..target.stores.len() {
            let at = target.stores[index];
            if !lasts(source, at) || source.numbers.memory.is_stored(at) {
                continue;
            }
            let memory = &mut source.numbers.memory;
            if !memory.is_written(at) && !memory.object_at(at.address).is_some_and(|it| it.is_writable) {
                stray = stray.filter(|known| known.address <= at.address).or(Some(at));
            } else if target.numbers.memory.is_stored(at) && memory.read(at.address, at.ty.bytes()).is_some() {
                note(at.address, mismatch(source.peek(at)?, target.peek(at)?, at.ty, self.leeway));
            }
        }
        let changed = worst.map(|(address, mismatch)| {
            let op = target.stores.iter().rfind(|store| store.covers(address)).map(|store| store.op);
            Difference::Memory { address, mismatch, op }
        });
        let Some(at) = stray else { return Ok(changed) };
        Ok(worse(changed, Some(Difference::Stray { at, found: target.peek(at)? })))
    }
}

/// The first, unless the second is of a worse class.
pub(super) fn worse(first: Option<Difference>, second: Option<Difference>) -> Option<Difference> {
    first.into_iter().chain(second).min_by_key(|it| it.class())
}

pub(super) fn returned_slots(code: &Code) -> &[crate::semantics::Slot] {
    let returned = code
        .blocks
        .iter()
        .filter_map(|block| if let Exit::Return(slots) = &block.exit { Some(&slots[..]) } else { None });
    returned.max_by_key(|slots| slots.len()).unwrap_or_default()
}
