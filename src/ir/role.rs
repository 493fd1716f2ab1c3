//! The types that an operand or a result may have, in IR and in plans.

use super::Type;

/// The lane types that a place takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sort {
    Any,
    Int,
    Float,
    Pointer,
    Mask,
    /// An `i32`.
    Length,
    IntOrPointer,
    IntOrFloat,
}

impl Sort {
    pub fn takes(self, ty: &Type) -> bool {
        let lane = ty.lane();
        match self {
            Sort::Any => true,
            Sort::Int => lane.is_int(),
            Sort::Float => lane.is_float(),
            Sort::Pointer => lane.is_ptr(),
            Sort::Mask => *lane == Type::BOOL,
            Sort::Length => *lane == Type::I32,
            Sort::IntOrPointer => lane.is_int() || lane.is_ptr(),
            Sort::IntOrFloat => lane.is_int() || lane.is_float(),
        }
    }

    /// The one type that it takes, if it takes only one.
    pub fn only_type(self) -> Option<Type> {
        match self {
            Sort::Mask => Some(Type::BOOL),
            Sort::Length => Some(Type::I32),
            _ => None,
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Sort::Any => "a value",
            Sort::Int => "an integer",
            Sort::Float => "a float",
            Sort::Pointer => "a pointer",
            Sort::Mask => "an `i1`",
            Sort::Length => "an `i32`",
            Sort::IntOrPointer => "an integer or a pointer",
            Sort::IntOrFloat => "an integer or a float",
        }
    }
}

/// An operand's or a result's place. All of an operation's tied places have one type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Role {
    pub sort: Sort,
    pub is_tied: bool,
}

const fn free(sort: Sort) -> Role {
    Role { sort, is_tied: false }
}

const fn tied(sort: Sort) -> Role {
    Role { sort, is_tied: true }
}

pub(crate) const ANY: Role = free(Sort::Any);
pub(crate) const INT: Role = free(Sort::Int);
pub(crate) const POINTER: Role = free(Sort::Pointer);
pub(crate) const MASK: Role = free(Sort::Mask);
pub(crate) const LENGTH: Role = free(Sort::Length);
pub(crate) const NUMBER: Role = free(Sort::IntOrFloat);
pub(crate) const SAME: Role = tied(Sort::Any);
pub(crate) const SAME_INT: Role = tied(Sort::Int);
pub(crate) const SAME_FLOAT: Role = tied(Sort::Float);
pub(crate) const SAME_POINTER: Role = tied(Sort::Pointer);
pub(crate) const SAME_NUMBER: Role = tied(Sort::IntOrFloat);
pub(crate) const COMPARED: Role = tied(Sort::IntOrPointer);

/// The roles of an intrinsic's result and of its first arguments. Tied places have lanes of one type.
pub(crate) fn of_intrinsic(base_name: &str) -> Option<(Role, &'static [Role])> {
    Some(match base_name {
        "vscale" => (INT, &[]),
        "vp.merge" | "vp.select" => (SAME, &[MASK, SAME, SAME, LENGTH]),
        "masked.sdiv" | "masked.udiv" | "masked.srem" | "masked.urem" => (SAME_INT, &[SAME_INT, SAME_INT, MASK]),
        "vp.reverse" => (SAME, &[SAME, MASK, LENGTH]),
        "vp.splice" => (SAME, &[SAME, SAME, LENGTH, MASK, LENGTH, LENGTH]),
        // This is the cast. `llvm.trunc` rounds a float.
        "vp.trunc" => (INT, &[INT]),
        "vector.extract" => (SAME, &[SAME, INT]),
        "loop.dependence.war.mask" | "loop.dependence.raw.mask" => (MASK, &[]),
        _ => return of_lanewise(base_name.strip_prefix("vp.").unwrap_or(base_name)),
    })
}

/// The roles of a lane-wise intrinsic's result and of all its arguments.
pub(crate) fn of_lanewise(base_name: &str) -> Option<(Role, &'static [Role])> {
    Some(match base_name {
        "smin" | "smax" | "umin" | "umax" | "sadd.sat" | "uadd.sat" | "ssub.sat" | "usub.sat" | "sshl.sat"
        | "ushl.sat" => (SAME_INT, &[SAME_INT, SAME_INT]),
        "abs" | "ctlz" | "cttz" => (SAME_INT, &[SAME_INT, MASK]),
        "ctpop" | "bswap" | "bitreverse" => (SAME_INT, &[SAME_INT]),
        "fshl" | "fshr" => (SAME_INT, &[SAME_INT, SAME_INT, SAME_INT]),
        "scmp" | "ucmp" => (INT, &[SAME_INT, SAME_INT]),
        "fma" | "fmuladd" => (SAME_FLOAT, &[SAME_FLOAT, SAME_FLOAT, SAME_FLOAT]),
        "minnum" | "maxnum" | "minimum" | "maximum" | "minimumnum" | "maximumnum" | "copysign" | "pow" | "atan2" => {
            (SAME_FLOAT, &[SAME_FLOAT, SAME_FLOAT])
        }
        "ldexp" | "powi" => (SAME_FLOAT, &[SAME_FLOAT, INT]),
        "is.fpclass" => (MASK, &[SAME_FLOAT, LENGTH]),
        "fptosi.sat" | "fptoui.sat" | "lrint" | "llrint" | "lround" | "llround" => (INT, &[SAME_FLOAT]),
        other if super::intrinsic::is_lanewise(other) => (SAME_FLOAT, &[SAME_FLOAT]),
        _ => return None,
    })
}
