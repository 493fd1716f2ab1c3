//! What terms are made of: variables, and functions of which nothing is known.

use crate::ir::Flags;
use crate::semantics::{FloatOp, Format, IntOp};

/// A term's operands are older than it is, and have lower numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Term(pub u32);

pub(super) const FALSE: Term = Term(0);
pub(super) const TRUE: Term = Term(1);

/// One of the three things that are known of a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Bits,
    IsPoison,
    /// The object that a pointer is based on.
    Provenance,
}

/// A scalar in memory between two accesses that may change it in ways that are not followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct CellName {
    pub epoch: u32,
    pub address: Term,
    pub provenance: Term,
    pub bits: u8,
    pub version: u32,
}

/// The terms in these only tell one variable from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Variable {
    Input {
        index: u32,
        part: Part,
    },
    Global {
        index: u32,
        part: Part,
    },
    /// The provenance of null, and of what else is based on no object.
    NoObject,
    /// A count of a loop's iterations.
    Counter(u32),
    /// The result of this call of `get.vector.length`.
    Length(u32),
    /// What a phi holds at a cut point, or a loop gives.
    Carried {
        number: u32,
        part: Part,
        may_be_undef: bool,
    },
    /// A value of the target for which no relation was found.
    Unrelated {
        number: u32,
        part: Part,
    },
    /// What a cell holds before the code stores to it.
    Cell {
        name: CellName,
        part: Part,
    },
    /// A result of the event of this turn.
    Event {
        epoch: u32,
        turn: u32,
        result: u32,
        part: Part,
    },
    /// What poison becomes, the so-manieth time that this value is frozen.
    Frozen {
        epoch: u32,
        value: Term,
        turn: u32,
    },
    Undef,
}

impl Variable {
    pub fn may_be_undef(self) -> bool {
        matches!(self, Variable::Undef | Variable::Carried { may_be_undef: true, .. })
    }

    /// Whether it is more than an input or a count.
    pub fn is_data(self) -> bool {
        use Variable::{Counter, Global, Input, Length, NoObject};
        !matches!(self, Input { .. } | Global { .. } | NoObject | Counter(_) | Length(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Symbol {
    /// An operation of one operand, such as a count of bits.
    Int(IntOp),
    Float {
        op: FloatOp,
        format: Format,
    },
    /// One of the results that these flags allow in the place of its operand.
    Loose(Flags),
    /// As `Loose`, where the target takes a freedom that the source does not grant.
    Ungranted(Flags),
    /// The operation on all of its operands, in any order.
    AnyOrder {
        op: FloatOp,
        format: Format,
        flags: Flags,
    },
    /// A result of the pure callee of this number.
    Call {
        callee: u32,
        result: u32,
        part: Part,
    },
    /// Whether an address is in bounds of the object of a provenance.
    InBounds,
    /// The provenance of a pointer that is made from an address.
    Exposed,
    /// The operation of this number, on operands that are computed from `undef`.
    OnUndef {
        operation: u32,
        part: Part,
    },
    /// Whether an operand that is computed from `undef` can have more than one value.
    Varies,
}
