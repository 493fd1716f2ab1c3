//! Finds the first thing that one finished run has done differently from another.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::machine::{Event, Machine, Touch};
use super::memory::Birth;
use super::numbers::{ARBITRARY, POISON, ROUNDED, Value, ZERO_SIGN};
use super::promises::Broken;
use super::stop::Halt;
use crate::semantics::{Code, Exit, Scalar};

#[derive(Clone, Copy)]
pub(super) enum Difference {
    Halt(Halt),
    /// `op` is the vector code's last store there, if it has one.
    Memory {
        at: Touch,
        wanted: Value,
        found: Value,
        op: Option<u32>,
    },
    /// The vector code writes where the scalar code does not.
    Stray {
        at: Touch,
        found: Value,
    },
    Result {
        index: usize,
        ty: Scalar,
        wanted: Value,
        found: Value,
    },
    /// The calls of this turn differ, or one side lacks it.
    Event {
        index: usize,
    },
    /// The call of this turn finds other bytes at this address.
    MemoryAtCall {
        index: usize,
        address: u64,
    },
    /// The vector code's access at `op` breaks what its metadata promises.
    Promise {
        op: u32,
        broken: Broken,
    },
}

/// Whether `found` is one of the values that `wanted` allows.
fn allows(wanted: Value, found: Value, ty: Scalar, tolerance: f64) -> bool {
    // Without a bound, another order may overflow, which `ninf` makes poison.
    if wanted.marks & POISON != 0 || (wanted.marks & ROUNDED != 0 && tolerance.is_infinite()) {
        return true;
    }
    let Scalar::Float(format) = ty else {
        return found.marks & POISON == 0 && (wanted.bits == found.bits || wanted.marks != 0);
    };
    let (a, b) = (format.decode(wanted.bits), format.decode(found.bits));
    let is_near = wanted.marks & ROUNDED != 0 && found.marks & POISON == 0 && (a - b).abs() <= tolerance;
    let is_same = wanted.bits == found.bits || (a.is_nan() && b.is_nan()) || (a == b && wanted.marks & ZERO_SIGN != 0);
    is_near || (found.marks & POISON == 0 && (is_same || wanted.marks & ARBITRARY != 0))
}

pub(super) struct Finished<'r, 'g> {
    pub code: &'r Code,
    pub machine: &'r mut Machine<'g>,
    pub results: &'r [Value],
}

/// An error is a value that could not be read, which is never agreement.
pub(super) fn first_difference(mut wanted: Finished, mut found: Finished) -> Result<Option<Difference>, Halt> {
    let tolerance = wanted.machine.numbers.slack.tolerance(found.machine.numbers.slack);
    if let Some(difference) = events(&wanted, &found, tolerance).or_else(|| memory_at_calls(&wanted, &found)) {
        return Ok(Some(difference));
    }
    Ok(memory(&mut wanted, &mut found, tolerance)?.or_else(|| results(&wanted, &found, tolerance)))
}

/// The objects that a call has been shown. What else is on the stack is the run's own, and ends with it.
fn shown_objects(machine: &Machine) -> FxHashSet<usize> {
    let space = machine.numbers.memory.space;
    machine.events.iter().flat_map(|it| &it.arguments).map(|it| space.object(it.bits as u64)).collect()
}

fn is_observed(machine: &Machine, shown: &FxHashSet<usize>, address: u64) -> bool {
    let object = machine.numbers.memory.space.object(address);
    !matches!(machine.numbers.memory.objects[object].birth, Birth::Stack(_)) || shown.contains(&object)
}

/// A call may read any memory, so no store may move across one.
fn memory_at_calls(wanted: &Finished, found: &Finished) -> Option<Difference> {
    let (shown, space) = (shown_objects(wanted.machine), wanted.machine.numbers.memory.space);
    let bytes_of = |event: &Event, machine: &Machine| {
        let mut bytes = BTreeMap::new();
        for (at, value) in event.stored.iter().filter(|(at, _)| is_observed(machine, &shown, at.address)) {
            let in_memory = space.in_memory_order(value.bits, at.ty.bytes()).to_le_bytes();
            // A float is compared when the run ends, with what its flags allow.
            let is_open =
                value.marks != 0 || matches!(at.ty, Scalar::Float(format) if format.decode(value.bits).is_nan());
            bytes.extend((at.address..).zip(in_memory[..at.ty.bytes()].iter().map(|&byte| (byte, is_open))));
        }
        bytes
    };
    wanted.machine.events.iter().zip(&found.machine.events).enumerate().find_map(|(index, (a, b))| {
        let (a, b) = (bytes_of(a, wanted.machine), bytes_of(b, found.machine));
        let differs = |address: &&u64| match (a.get(*address), b.get(*address)) {
            (Some(&(wanted, is_open)), Some(&(found, _))) => !is_open && wanted != found,
            _ => true,
        };
        a.keys().chain(b.keys()).find(differs).map(|&address| Difference::MemoryAtCall { index, address })
    })
}

fn events(wanted: &Finished, found: &Finished, tolerance: f64) -> Option<Difference> {
    let differs = |index: usize| {
        let (Some(a), Some(b)) = (wanted.machine.events.get(index), found.machine.events.get(index)) else {
            return true;
        };
        let (Some(first), Some(second)) = (wanted.code.call_at(a.op), found.code.call_at(b.op)) else { return true };
        let mut arguments = a.arguments.iter().zip(&b.arguments).zip(&first.arguments);
        first.callee != second.callee
            || a.arguments.len() != b.arguments.len()
            || !arguments.all(|((&a, &b), slot)| allows(a, b, slot.ty, tolerance))
    };
    (0..wanted.machine.events.len().max(found.machine.events.len()))
        .find(|&index| differs(index))
        .map(|index| Difference::Event { index })
}

/// The difference at the lowest address.
fn memory(wanted: &mut Finished, found: &mut Finished, tolerance: f64) -> Result<Option<Difference>, Halt> {
    let (source, target) = (&mut *wanted.machine, &mut *found.machine);
    let shown = shown_objects(source);
    let lasts = |machine: &Machine, address: u64| is_observed(machine, &shown, address);
    let mut first: Option<(Touch, Value, Value)> = None;
    for index in (0..source.stores.len()).rev() {
        let store = source.stores[index];
        let fresh =
            if lasts(source, store.address) { source.numbers.memory.claim(store.address, store.ty.bytes()) } else { 0 };
        let is_whole = fresh.count_ones() as usize == store.ty.bytes();
        let bytes = (0..store.ty.bytes() as u64).filter(|byte| !is_whole && fresh >> byte & 1 == 1);
        let parts = bytes.map(|byte| Touch { address: store.address + byte, ty: Scalar::Int(8), ..store });
        for at in parts.chain(is_whole.then_some(store)) {
            let (a, b) = (source.peek(at)?, target.peek(at)?);
            if !allows(a, b, at.ty, tolerance) && first.is_none_or(|(known, ..)| at.address < known.address) {
                first = Some((at, a, b));
            }
        }
    }
    if let Some((at, wanted, found)) = first {
        let covers = |store: &&Touch| (store.address..store.address + store.ty.bytes() as u64).contains(&at.address);
        let op = target.stores.iter().rfind(covers).map(|store| store.op);
        return Ok(Some(Difference::Memory { at, wanted, found, op }));
    }
    let strays = target
        .stores
        .iter()
        .filter(|it| !source.numbers.memory.is_written(it.address, it.ty.bytes()) && lasts(target, it.address));
    let Some(&at) = strays.min_by_key(|it| it.address) else { return Ok(None) };
    Ok(Some(Difference::Stray { at, found: target.peek(at)? }))
}

fn results(wanted: &Finished, found: &Finished, tolerance: f64) -> Option<Difference> {
    let slots = wanted
        .code
        .blocks
        .iter()
        .find_map(|block| if let Exit::Return(slots) = &block.exit { Some(slots) } else { None })?;
    let mut all = wanted.results.iter().zip(found.results).zip(slots).enumerate();
    let (index, ((&wanted, &found), slot)) = all.find(|(_, ((a, b), slot))| !allows(**a, **b, slot.ty, tolerance))?;
    Some(Difference::Result { index, ty: slot.ty, wanted, found })
}
