//! Bounds-checked allocations. An address holds its allocation's number above bit 32, so it cannot stray into another.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::value::{Stop, Val, from_bits, to_bits, undefined, unsupported, width};
use crate::ir::{Layout, Type};

const PAGE: u64 = 64;
const POISON: u16 = 256;
const UNSET: u16 = 257;
/// An allocation's base is in the middle of its addresses, so that loops may also walk down from it.
const BASE: u64 = 1 << 31;
/// The most members of one vector or aggregate value.
pub(super) const MOST_MEMBERS: u64 = 1 << 16;

#[derive(Clone, Debug)]
pub(super) struct Allocation {
    pub name: String,
    /// The addresses that may be accessed.
    pub bounds: Range<u64>,
    /// Whether `bounds` grows with each access, for memory whose size the IR does not give.
    pub grows: bool,
    /// Whether the loop itself made it, so that it has another address in each run.
    pub is_temporary: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Memory {
    pub allocations: Vec<Allocation>,
    pages: FxHashMap<u64, [u16; PAGE as usize]>,
}

impl Memory {
    pub fn allocate(&mut self, name: String, bytes: u64, grows: bool) -> u64 {
        let base = ((self.allocations.len() as u64 + 1) << 32) + BASE;
        self.allocations.push(Allocation {
            name,
            bounds: base..base + bytes.min(BASE - 1),
            grows,
            is_temporary: false,
        });
        base
    }

    pub fn is_temporary(&self, address: u64) -> bool {
        self.allocations
            .get(((address >> 32) as usize).wrapping_sub(1))
            .is_some_and(|allocation| allocation.is_temporary)
    }

    /// An address as `%a + 12`.
    pub fn describe(&self, address: u64) -> String {
        let offset = i64::from(address as u32) - BASE as i64;
        match self.allocations.get(((address >> 32) as usize).wrapping_sub(1)) {
            Some(allocation) if offset == 0 => allocation.name.clone(),
            Some(allocation) => format!("{} {} {}", allocation.name, if offset < 0 { '-' } else { '+' }, offset.abs()),
            None => format!("{address:#x}"),
        }
    }

    /// The address, if `bytes` may be accessed there.
    pub fn check(&mut self, address: &Val, bytes: u64) -> Result<u64, Stop> {
        let start = address.defined("an address")? as u64;
        let end = start.saturating_add(bytes);
        if let Some(Allocation { bounds, grows, .. }) =
            self.allocations.get_mut(((start >> 32) as usize).wrapping_sub(1))
        {
            if *grows && start >> 32 == end >> 32 {
                *bounds = if bounds.is_empty() { start..end } else { bounds.start.min(start)..bounds.end.max(end) };
            }
            if bounds.start <= start && end <= bounds.end {
                return Ok(start);
            }
        }
        undefined(format!("an access of {bytes} byte(s) at {} is out of bounds", self.describe(start)))
    }

    pub fn byte(&self, address: u64) -> u16 {
        self.pages.get(&(address / PAGE)).map_or(UNSET, |page| page[(address % PAGE) as usize])
    }

    pub fn set_byte(&mut self, address: u64, byte: u16) {
        self.pages.entry(address / PAGE).or_insert([UNSET; PAGE as usize])[(address % PAGE) as usize] = byte;
    }

    pub fn is_unset(&self, address: u64) -> bool {
        self.byte(address) == UNSET
    }

    /// Bytes that were never written read as poison.
    pub fn read(&self, layout: &Layout, address: u64, ty: &Type) -> Result<Val, Stop> {
        if !ty.is_scalar() {
            let read = |(offset, member): (u64, &Type)| self.read(layout, address + offset, member);
            return members(layout, ty)?.into_iter().map(read).collect::<Result<_, _>>().map(Val::Parts);
        }
        let bits = width(ty)?;
        let mut raw = 0;
        for (place, at) in places(layout, address, bits) {
            match self.byte(at) {
                POISON.. => return Ok(Val::Poison),
                byte => raw |= u128::from(byte) << (8 * place),
            }
        }
        Ok(from_bits(raw, ty, bits))
    }

    pub fn write(&mut self, layout: &Layout, address: u64, ty: &Type, value: &Val) -> Result<(), Stop> {
        if !ty.is_scalar() {
            let mut members = members(layout, ty)?.into_iter().enumerate();
            return members.try_for_each(|(index, (offset, member))| {
                self.write(layout, address + offset, member, &value.part(index))
            });
        }
        let bits = width(ty)?;
        let raw = to_bits(value, bits);
        places(layout, address, bits)
            .for_each(|(place, at)| self.set_byte(at, raw.map_or(POISON, |raw| u16::from((raw >> (8 * place)) as u8))));
        Ok(())
    }
}

/// Each byte's significance, with its address.
fn places(layout: &Layout, address: u64, bits: u32) -> impl Iterator<Item = (u64, u64)> + use<> {
    let (bytes, big_endian) = (u64::from(bits.div_ceil(8)), layout.big_endian);
    (0..bytes).map(move |place| (place, address + if big_endian { bytes - 1 - place } else { place }))
}

/// Each member's offset and type.
pub(super) fn members<'a>(layout: &'a Layout, ty: &'a Type) -> Result<Vec<(u64, &'a Type)>, Stop> {
    let is_small = layout.size(ty).is_some_and(|size| size <= MOST_MEMBERS) && *ty.lane() != Type::BOOL;
    let count = layout.member_count(ty).filter(|&count| is_small && count <= MOST_MEMBERS);
    let member = |index: usize| layout.member_offset(ty, index).zip(layout.member(ty, index));
    count
        .and_then(|count| (0..count as usize).map(member).collect())
        .map_or_else(|| unsupported(format!("the type `{ty}`")), Ok)
}
