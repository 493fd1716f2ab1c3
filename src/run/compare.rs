//! Finds the first thing that one finished run has done differently from another.

use super::machine::{Machine, Touch};
use super::memory::Birth;
use super::numbers::{ARBITRARY, POISON, ROUNDED, Value, ZERO_SIGN};
use super::stop::Halt;
use crate::code::{Code, Exit, Scalar};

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
}

/// Whether `found` is one of the values that `wanted` allows.
fn allows(wanted: Value, found: Value, ty: Scalar, tolerance: f64) -> bool {
    if wanted.marks & POISON != 0 {
        return true;
    }
    let Scalar::Float(format) = ty else {
        return found.marks & POISON == 0 && (wanted.bits == found.bits || wanted.marks != 0);
    };
    let (a, b) = (format.decode(wanted.bits), format.decode(found.bits));
    let is_near = wanted.marks & ROUNDED != 0
        && (tolerance.is_infinite() || (found.marks & POISON == 0 && (a - b).abs() <= tolerance));
    let is_same = wanted.bits == found.bits || (a.is_nan() && b.is_nan()) || (a == b && wanted.marks & ZERO_SIGN != 0);
    is_near || (found.marks & POISON == 0 && (is_same || wanted.marks & ARBITRARY != 0))
}

pub(super) struct Finished<'r, 'g> {
    pub code: &'r Code,
    pub machine: &'r mut Machine<'g>,
    pub results: &'r [Value],
}

pub(super) fn first_difference(mut wanted: Finished, mut found: Finished) -> Option<Difference> {
    let tolerance = wanted.machine.numbers.slack.tolerance().max(found.machine.numbers.slack.tolerance());
    events(&wanted, &found, tolerance)
        .or_else(|| memory(&mut wanted, &mut found, tolerance))
        .or_else(|| results(&wanted, &found, tolerance))
}

fn events(wanted: &Finished, found: &Finished, tolerance: f64) -> Option<Difference> {
    let differs = |index: usize| {
        let (Some(a), Some(b)) = (wanted.machine.events.get(index), found.machine.events.get(index)) else {
            return true;
        };
        let (first, second) = (&wanted.code.calls[a.call as usize], &found.code.calls[b.call as usize]);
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
fn memory(wanted: &mut Finished, found: &mut Finished, tolerance: f64) -> Option<Difference> {
    let (reference, subject) = (&mut *wanted.machine, &mut *found.machine);
    let space = reference.numbers.memory.space;
    // What is on the stack ends with the run, unless a call has been shown it.
    let shown: rustc_hash::FxHashSet<usize> =
        reference.events.iter().flat_map(|it| &it.arguments).map(|it| space.object(it.bits as u64)).collect();
    let lasts = |machine: &Machine, address: u64| {
        let object = space.object(address);
        !matches!(machine.numbers.memory.objects[object].birth, Birth::Stack(_)) || shown.contains(&object)
    };
    let mut first: Option<(Touch, Value, Value)> = None;
    for index in (0..reference.stores.len()).rev() {
        let store = reference.stores[index];
        let fresh = if lasts(reference, store.address) {
            reference.numbers.memory.claim(store.address, store.ty.bytes())
        } else {
            0
        };
        let is_whole = fresh.count_ones() as usize == store.ty.bytes();
        let bytes = (0..store.ty.bytes() as u64).filter(|byte| !is_whole && fresh >> byte & 1 == 1);
        let parts = bytes.map(|byte| Touch { address: store.address + byte, ty: Scalar::Int(8), ..store });
        for at in parts.chain(is_whole.then_some(store)) {
            let (a, b) = (reference.peek(at).ok()?, subject.peek(at).ok()?);
            if !allows(a, b, at.ty, tolerance) && first.is_none_or(|(known, ..)| at.address < known.address) {
                first = Some((at, a, b));
            }
        }
    }
    if let Some((at, wanted, found)) = first {
        let covers = |store: &&Touch| (store.address..store.address + store.ty.bytes() as u64).contains(&at.address);
        return Some(Difference::Memory {
            at,
            wanted,
            found,
            op: subject.stores.iter().rfind(covers).map(|store| store.op),
        });
    }
    let strays = subject
        .stores
        .iter()
        .filter(|it| !reference.numbers.memory.is_written(it.address, it.ty.bytes()) && lasts(subject, it.address));
    let at = *strays.min_by_key(|it| it.address)?;
    Some(Difference::Stray { at, found: subject.peek(at).ok()? })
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
