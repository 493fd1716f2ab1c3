//! An input as plain bytes, with what the scalar code makes of it, for a difference that a CPU can show.

use super::compare::returned_slots;
use super::machine::Machine;
use super::marks::{FLAGS, ROUNDED};
use super::memory::{Span, Touch};
use super::numbers::Value;
use super::pair::Pair;
use super::space::{Anchor, Birth};
use crate::semantics::{Callee, Scalar};

/// The most bytes of one object.
const MOST_BYTES: u64 = 1 << 14;

/// What memory holds where neither side has looked.
const FILLER: u8 = 0x55;

#[derive(Clone, Debug)]
pub(crate) struct Reproducer {
    pub objects: Vec<ReproducerObject>,
    pub arguments: Vec<(Scalar, ReproducerValue)>,
    pub results: Vec<(Scalar, ReproducerValue)>,
    /// The vector code reads past a global, where the bytes are the linker's choice; or it must fault on an access
    /// that a code generator may narrow.
    pub is_uncertain: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct ReproducerObject {
    /// A global's name, with where in it these bytes start.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub global: Option<(String, i64)>,
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub before: Vec<u8>,
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub after: Vec<u8>,
    /// The vector code touches what follows these bytes, so no memory must be there.
    pub is_fenced: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ReproducerValue {
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    Bits(u128),
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    Address { object: usize, offset: i64 },
}

/// Both sides after one input. The vector code has no results if it has trapped.
pub(super) struct Runs<'r, 'g> {
    pub pair: &'r Pair<'r>,
    pub source: &'r mut Machine<'g>,
    pub target: &'r mut Machine<'g>,
    pub arguments: &'r [Value],
    pub wanted: &'r [Value],
    pub found: Option<&'r [Value]>,
    /// The object past whose end the vector code has gone.
    pub overrun: Option<usize>,
}

/// Whether every machine gives just these bits.
fn is_definite(value: Value, ty: Scalar, machine: &Machine) -> bool {
    let is_exact = value.marks & FLAGS == 0 || (value.marks & FLAGS == ROUNDED && machine.numbers.slack.is_none());
    is_exact && !matches!(ty, Scalar::Float(format) if format.decode(value.bits).is_nan())
}

/// `before`, which starts at `low`, after the machine's stores.
fn after_stores(machine: &mut Machine, low: u64, before: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = before.to_vec();
    for store in machine.stores.clone().into_iter().filter(|it| it.address.wrapping_sub(low) < before.len() as u64) {
        let value = machine.peek(store).ok().filter(|&value| is_definite(value, store.ty, machine))?;
        let (at, count) = ((store.address - low) as usize, store.ty.bytes());
        bytes.get_mut(at..at + count)?.copy_from_slice(&value.bits.to_le_bytes()[..count]);
    }
    Some(bytes)
}

impl Runs<'_, '_> {
    /// `None` if a CPU may not show the difference, or the input cannot be written down.
    pub fn reproducer(self) -> Option<Reproducer> {
        let (pair, space) = (self.pair, self.source.numbers.memory.space);
        let reads = self.source.first_reads.iter().chain(&self.target.first_reads);
        let seeded: Vec<_> = reads.map(|read| (read.at, read.value)).collect();
        let is_plain = pair.source.calls.iter().all(|call| matches!(call.callee, Callee::Kept(_)))
            && !self.target.numbers.course.depends_on_choice;
        if !is_plain
            || space.big_endian
            || space.pointer_bits != 64
            || seeded.iter().any(|(at, value)| at.ty.is_pointer() || value.marks != 0)
        {
            return None;
        }
        let stores = [&self.source.stores[..], &self.target.stores].concat();
        let touches: Vec<Touch> = seeded.iter().map(|&(at, _)| at).chain(stores.iter().copied()).collect();
        let mut reproducer =
            Reproducer { objects: Vec::new(), arguments: Vec::new(), results: Vec::new(), is_uncertain: false };
        // Each object's number in memory, and the address of its first byte.
        let (mut starts, mut differs) = (Vec::new(), false);
        for (number, object) in self.source.numbers.memory.objects.clone().into_iter().enumerate() {
            let is_empty = object.in_bounds == Span::EMPTY;
            let bounds = if is_empty { Span::at(object.start, 0) } else { object.in_bounds };
            let own = || touches.iter().filter(|it| space.window(it.address) == number);
            let (mut low, mut high) =
                (own().map(|it| it.address).min(), own().map(|it| it.address + it.ty.bytes() as u64).max());
            let global = match object.birth {
                Birth::Given(Anchor::Input(_)) if bounds.high - bounds.low < MOST_BYTES / 2 => {
                    (low, high) = (Some(low.unwrap_or(u64::MAX).min(bounds.low) & !15), high.max(Some(bounds.high)));
                    None
                }
                Birth::Given(Anchor::Input(_)) => {
                    low = low.map(|low| low & !15);
                    None
                }
                Birth::Given(Anchor::Global(index)) => {
                    let (name, global) = pair.globals.all.get_index(index)?;
                    let overruns = low.is_some_and(|low| low < bounds.low) || high > Some(bounds.high);
                    reproducer.is_uncertain |= overruns;
                    match low {
                        Some(_) if overruns && !global.is_constant => return None,
                        Some(low) if !global.is_constant => {
                            Some((name.to_string(), low.wrapping_sub(object.start) as i64))
                        }
                        _ => continue,
                    }
                }
                _ if low.is_some() && !matches!(object.birth, Birth::Stack { .. }) => return None,
                _ => continue,
            };
            let is_fenced = self.overrun == Some(number) && global.is_none() && high == Some(bounds.high);
            reproducer.is_uncertain |= is_fenced;
            let low = low.unwrap_or(space.base(number));
            let mut before = vec![FILLER; Some(high.unwrap_or(low) - low).filter(|&size| size <= MOST_BYTES)? as usize];
            // A byte keeps the first value that it was given.
            for (at, value) in seeded.iter().rev().filter(|(at, _)| space.window(at.address) == number) {
                before[(at.address - low) as usize..][..at.ty.bytes()]
                    .copy_from_slice(&value.bits.to_le_bytes()[..at.ty.bytes()]);
            }
            let after = after_stores(self.source, low, &before)?;
            differs |= after != after_stores(self.target, low, &before)?;
            reproducer.objects.push(ReproducerObject { global, before, after, is_fenced });
            starts.push((number, low));
        }
        let written = |value: &Value, ty: Scalar| match ty {
            _ if value.marks & FLAGS & !ROUNDED != 0 => None,
            Scalar::Pointer(_) if value.bits != 0 => {
                let object = starts.iter().position(|&(number, _)| number == space.window(value.bits as u64))?;
                Some((
                    ty,
                    ReproducerValue::Address {
                        object,
                        offset: (value.bits as u64).wrapping_sub(starts[object].1) as i64,
                    },
                ))
            }
            _ => Some((ty, ReproducerValue::Bits(value.bits))),
        };
        let slots = returned_slots(pair.source);
        for (index, (wanted, slot)) in self.wanted.iter().zip(slots).enumerate() {
            let found = self.found.and_then(|found| found.get(index));
            differs |=
                found.is_some_and(|&found| found.bits != wanted.bits && is_definite(found, slot.ty, self.target));
            reproducer.results.push(written(wanted, slot.ty).filter(|_| is_definite(*wanted, slot.ty, self.source))?);
        }
        let arguments = self.arguments.iter().zip(&pair.source.inputs);
        reproducer.arguments = arguments.map(|(value, input)| written(value, input.slot.ty)).collect::<Option<_>>()?;
        match self.overrun {
            Some(_) => reproducer.objects.iter().any(|object| object.is_fenced).then_some(reproducer),
            None => (differs || self.found.is_none()).then_some(reproducer),
        }
    }
}
