//! Values, and why a run may stop.

use std::fmt;
use std::sync::Arc;

use crate::ir::{FloatKind, Type};

#[derive(Clone, Debug)]
pub(super) enum Val {
    Poison,
    /// An integer, sign-extended from its width, or an address.
    Int(i128),
    /// A `double`, or a `float` that has been rounded as one.
    Float(f64),
    /// A vector's lanes, or a structure's or array's members.
    Parts(Arc<[Val]>),
}

/// Why a run ended without a result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Stop {
    /// The code has undefined behaviour for this input.
    #[error("undefined behaviour: {0}")]
    Undefined(String),
    /// The interpreter cannot run something.
    #[error("{0}")]
    Unsupported(String),
    /// The step limit was reached.
    #[error("the step limit was reached")]
    Limit,
}

pub(super) fn undefined<T>(what: impl Into<String>) -> Result<T, Stop> {
    Err(Stop::Undefined(what.into()))
}

pub(super) fn unsupported<T>(what: impl fmt::Display) -> Result<T, Stop> {
    Err(Stop::Unsupported(format!("{what} cannot be run")))
}

impl From<bool> for Val {
    fn from(holds: bool) -> Val {
        Val::Int(-i128::from(holds))
    }
}

impl Val {
    /// The integer, where poison would be undefined behaviour.
    pub fn defined(&self, role: &str) -> Result<i128, Stop> {
        match self {
            Val::Int(number) => Ok(*number),
            Val::Poison => undefined(format!("{role} is poison")),
            _ => unsupported(format!("{role} that is not an integer")),
        }
    }

    pub fn part(&self, index: usize) -> Val {
        match self {
            Val::Parts(parts) => parts.get(index).cloned().unwrap_or(Val::Poison),
            whole => whole.clone(),
        }
    }

    /// Whether `actual` may stand for this value. Anything may stand for poison.
    pub fn is_refined_by(&self, actual: &Val, may_reassociate: bool) -> bool {
        const TOLERANCE: f64 = 1e-4;
        match (self, actual) {
            (Val::Poison, _) => true,
            (Val::Int(a), Val::Int(b)) => a == b,
            (Val::Float(a), Val::Float(b)) => {
                let is_close = || !a.is_finite() || (a - b).abs() <= TOLERANCE * a.abs().max(1.0);
                a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()) || (may_reassociate && is_close())
            }
            (Val::Parts(a), _) => {
                a.iter().enumerate().all(|(index, a)| a.is_refined_by(&actual.part(index), may_reassociate))
            }
            _ => false,
        }
    }
}

impl fmt::Display for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Val::Poison => f.write_str("poison"),
            Val::Int(number) => write!(f, "{number}"),
            Val::Float(number) => write!(f, "{number:?}"),
            Val::Parts(parts) => write!(f, "<{}>", parts.iter().map(Val::to_string).collect::<Vec<_>>().join(", ")),
        }
    }
}

pub(super) fn width(ty: &Type) -> Result<u32, Stop> {
    match *ty {
        Type::Int(bits @ ..=128) => Ok(bits),
        Type::Ptr(_) | Type::Float(FloatKind::Double) => Ok(64),
        Type::Float(FloatKind::Float) => Ok(32),
        _ => unsupported(format!("the type `{ty}`")),
    }
}

/// Rounding an exact `double` result once more gives the right `float` for +, -, ×, ÷ and square root.
pub(super) fn rounded(number: f64, bits: u32) -> f64 {
    if bits == 32 { f64::from(number as f32) } else { number }
}

/// A scalar's bits, as memory and `bitcast` see them.
pub(super) fn to_bits(value: &Val, bits: u32) -> Option<u128> {
    match *value {
        Val::Int(number) => Some(crate::ir::zero_extend(number as u128, bits)),
        Val::Float(number) if bits == 32 => Some((number as f32).to_bits().into()),
        Val::Float(number) => Some(number.to_bits().into()),
        _ => None,
    }
}

pub(super) fn from_bits(raw: u128, ty: &Type, bits: u32) -> Val {
    match ty {
        Type::Float(_) if bits == 32 => Val::Float(f32::from_bits(raw as u32).into()),
        Type::Float(_) => Val::Float(f64::from_bits(raw as u64)),
        _ => Val::Int(crate::ir::sign_extend(raw as i128, bits)),
    }
}
