//! What is known of a number without any fact: its range, and its bits.

use crate::semantics::{IntOp, signed, truncate};

/// The integers from `least` to `most`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Interval {
    pub least: i128,
    pub most: i128,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    /// The bits that may be set.
    pub ones: u128,
    /// The term is in it as a signed number if it starts below zero, and otherwise as an unsigned one.
    pub interval: Interval,
}

pub(super) fn mask(bits: u8) -> u128 {
    if bits == 0 { 0 } else { truncate(u128::MAX, bits) }
}

pub(super) fn length(value: u128) -> u8 {
    (128 - value.leading_zeros()) as u8
}

impl Interval {
    pub fn only(value: i128) -> Interval {
        Interval { least: value, most: value }
    }

    /// All numbers of a type.
    pub fn of_type(bits: u8, is_signed: bool) -> Interval {
        let least = if is_signed { -(1 << (bits - 1)) } else { 0 };
        Interval { least, most: least + (1 << bits) - 1 }
    }

    pub fn is_inside(self, other: Interval) -> bool {
        other.least <= self.least && self.most <= other.most
    }

    pub fn hull(self, other: Interval) -> Interval {
        Interval { least: self.least.min(other.least), most: self.most.max(other.most) }
    }

    /// Of an addition, a subtraction or a multiplication that does not wrap.
    pub fn combined(self, op: IntOp, other: Interval) -> Option<Interval> {
        let exact = |a: i128, b: i128| match op {
            IntOp::Add => a.checked_add(b),
            IntOp::Sub => a.checked_sub(b),
            _ => a.checked_mul(b),
        };
        let mut all = Interval::only(exact(self.least, other.least)?);
        for (a, b) in [(self.least, other.most), (self.most, other.least), (self.most, other.most)] {
            all = all.hull(Interval::only(exact(a, b)?));
        }
        Some(all)
    }

    /// The numbers of a type that have the same bits, if they lie side by side.
    pub fn wrapped(self, bits: u8, is_signed: bool) -> Option<Interval> {
        let low = truncate(self.least as u128, bits);
        let least = if is_signed { signed(low, bits) } else { low as i128 };
        let moved = Interval { least, most: least.checked_add(self.most.checked_sub(self.least)?)? };
        moved.is_inside(Interval::of_type(bits, is_signed)).then_some(moved)
    }

    /// How many bits hold each of its numbers: with a sign if one is negative.
    pub fn width(self) -> u8 {
        if self.least >= 0 {
            return length(self.most as u128).max(1);
        }
        length(!self.least as u128).max(length(self.most.max(0) as u128)) + 1
    }
}
