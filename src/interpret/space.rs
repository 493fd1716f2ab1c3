//! The address space, and the names of the objects in it.

use crate::ir::{Module, Type};

/// A target's addresses. Each object has a window of its own, and starts in the middle of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Space {
    pub pointer_bits: u8,
    pub(super) window_bits: u8,
    pub big_endian: bool,
}

impl Space {
    pub fn of(module: &Module) -> Space {
        let (pointer_bits, window_bits) =
            if module.layout.bits(&Type::Ptr(0)) == Some(64) { (64, 40) } else { (32, 23) };
        Space { pointer_bits, window_bits, big_endian: module.layout.big_endian }
    }

    #[inline]
    pub fn window(self, address: u64) -> usize {
        (address >> self.window_bits) as usize
    }

    pub fn base(self, window: usize) -> u64 {
        (2 * window as u64 + 1) << (self.window_bits - 1)
    }

    pub fn half_window(self) -> u64 {
        1 << (self.window_bits - 1)
    }

    pub fn most_objects(self) -> usize {
        1 << (self.pointer_bits - self.window_bits).min(20)
    }

    /// Between a value and the little-endian number that its bytes in memory make.
    #[inline]
    pub fn in_memory_order(self, bits: u128, bytes: usize) -> u128 {
        if self.big_endian { bits.swap_bytes() >> (128 - 8 * bytes) } else { bits }
    }
}

/// An object that the world outside provides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Anchor {
    /// The object of the pointer input with this number.
    Input(usize),
    Global(usize),
    /// That of a pointer from memory. The key tells it from the others.
    Loaded(u64),
    Returned(u64),
    /// One that several pointers from memory and from calls share.
    Shared(u64),
}

/// Where an object comes from, which also names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Birth {
    /// What lies at low addresses, for pointers that are made from integers.
    Absolute,
    Given(Anchor),
    /// The new object that the event of this turn gives.
    Heap(usize),
    /// What an `alloca` gives when it has run so many times before.
    Stack {
        slot: u32,
        turn: u32,
    },
}
