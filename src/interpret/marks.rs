//! What the interpreter notes about a value besides its bits, packed into one word.
//!
//! The low bits are flags. Above them is the [`Cause`] of a flag that has one. The top holds a pointer's
//! [`Provenance`], or how far a rounded float may be off.

pub(super) type Marks = u64;

pub(super) const POISON: Marks = 1;
/// A float that `reassoc` or its like lets differ by rounding.
pub(super) const ROUNDED: Marks = 1 << 1;
/// A zero whose sign is open.
pub(super) const ZERO_SIGN: Marks = 1 << 2;
/// A NaN whose sign and payload are open.
pub(super) const NAN_BITS: Marks = 1 << 3;
/// Another choice of the code's may give any other value.
pub(super) const ARBITRARY: Marks = 1 << 4;
/// All its bits are `undef`.
pub(super) const UNDEF: Marks = 1 << 5;
/// It is computed from `undef`, and may or may not depend on it.
pub(super) const FROM_UNDEF: Marks = 1 << 6;
/// It is computed from frozen poison.
pub(super) const FROZEN: Marks = 1 << 7;
/// It is computed from a result that was made up for something that has a meaning of its own.
pub(super) const MADE_UP: Marks = 1 << 8;
/// It is computed from a function whose last place differs from one library to another.
pub(super) const LAST_PLACE: Marks = 1 << 9;
/// Only in memory: the bytes of a number that does not fill them, whose other bits are open.
pub(super) const PADDED: Marks = 1 << 10;

pub(super) const FLAGS: Marks = (1 << CAUSE_SHIFT) - 1;
/// The flags that leave a choice of bits.
pub(super) const OPEN: Marks = ROUNDED | ZERO_SIGN | NAN_BITS | ARBITRARY | UNDEF | FROM_UNDEF;
/// The flags that have a cause.
pub(super) const CAUSED: Marks = POISON | UNDEF | FROM_UNDEF | FROZEN | MADE_UP;

const CAUSE_SHIFT: u32 = 12;
const TOP_SHIFT: u32 = 36;
const INDEX_BITS: u32 = 22;
pub(super) const TOP: Marks = Marks::MAX << TOP_SHIFT;
pub(super) const CAUSE: Marks = !TOP & !FLAGS;

/// Where poison, `undef` or a made-up value has arisen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Argument(usize),
    /// The source's op of this number.
    Source(usize),
    Target(usize),
}

impl Cause {
    #[inline(always)]
    pub fn marks(self) -> Marks {
        let (kind, index) = match self {
            Cause::Argument(index) => (1, index),
            Cause::Source(index) => (2, index),
            Cause::Target(index) => (3, index),
        };
        (kind << INDEX_BITS | index as u64 & ((1 << INDEX_BITS) - 1)) << CAUSE_SHIFT
    }

    pub fn of(marks: Marks) -> Option<Cause> {
        let field = (marks & CAUSE) >> CAUSE_SHIFT;
        let index = (field & ((1 << INDEX_BITS) - 1)) as usize;
        match field >> INDEX_BITS {
            1 => Some(Cause::Argument(index)),
            2 => Some(Cause::Source(index)),
            3 => Some(Cause::Target(index)),
            _ => None,
        }
    }
}

/// The flags of both, with the cause of the graver.
pub(super) fn merged(a: Marks, b: Marks) -> Marks {
    let gravity = |marks: Marks| (marks & POISON, marks & CAUSE != 0, marks & FROZEN);
    let cause = if gravity(a) >= gravity(b) { a } else { b } & CAUSE;
    (a | b) & FLAGS | cause
}

/// The marks of what is computed from a value with these.
#[inline(always)]
pub(super) fn derived(marks: Marks) -> Marks {
    if marks & UNDEF == 0 { marks } else { marks & !UNDEF | FROM_UNDEF }
}

/// What a pointer may access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Provenance {
    None,
    /// It was made from an integer.
    Any,
    Object(usize),
}

impl Provenance {
    #[inline(always)]
    pub fn marks(self) -> Marks {
        match self {
            Provenance::None => 0,
            Provenance::Any => 1 << TOP_SHIFT,
            Provenance::Object(object) => (object as u64 + 2) << TOP_SHIFT,
        }
    }

    #[inline(always)]
    pub fn of(marks: Marks) -> Provenance {
        match marks >> TOP_SHIFT {
            0 => Provenance::None,
            1 => Provenance::Any,
            field => Provenance::Object(field as usize - 2),
        }
    }
}

/// How far a float may be off, by the rounding of what it is computed from.
pub(super) fn error_bound(marks: Marks) -> f64 {
    if marks & ROUNDED == 0 { 0.0 } else { f64::from_bits((marks & TOP) >> 1) }
}

pub(super) fn with_error_bound(marks: Marks, bound: f64) -> Marks {
    let bound = if bound.is_nan() { f64::INFINITY } else { bound.abs() * 1.001 };
    marks & !TOP | bound.to_bits() << 1 & TOP
}
