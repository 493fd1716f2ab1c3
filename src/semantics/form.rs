//! The pairs of action and type that most time goes to, numbered so that the interpreter finds each in one jump.

use super::{Action, FloatOp, Format, IntOp, Scalar};
use crate::ir::Predicate;

/// It says nothing that the op's action and type do not. `Int` is 32 bits wide, and `Long` 64.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Form {
    AddInt,
    AddLong,
    SubLong,
    ShiftOrMaskInt,
    EqualLong,
    CompareLong,
    OffsetLong,
    AddFloat,
    MultiplyFloat,
    SubtractOrCompareFloat,
    LoadInt,
    LoadFloat,
    Load,
    StoreInt,
    StoreFloat,
    Store,
    Other,
}

impl Form {
    pub fn of(action: Action, ty: Scalar) -> Form {
        match (action, ty) {
            (Action::Int(IntOp::Add), Scalar::Int(32)) => Form::AddInt,
            (Action::Int(IntOp::Add), Scalar::Int(64)) => Form::AddLong,
            (Action::Int(IntOp::Sub), Scalar::Int(64)) => Form::SubLong,
            (Action::Int(IntOp::Shl | IntOp::LShr | IntOp::AShr | IntOp::And), Scalar::Int(32)) => Form::ShiftOrMaskInt,
            (Action::Compare(Predicate::Eq), Scalar::Int(64)) => Form::EqualLong,
            (Action::Compare(_), Scalar::Int(64)) => Form::CompareLong,
            (Action::Offset { .. }, Scalar::Pointer(64)) => Form::OffsetLong,
            (Action::Float { op, format: Format::Float }, _) => match op {
                FloatOp::Add => Form::AddFloat,
                FloatOp::Mul => Form::MultiplyFloat,
                FloatOp::Sub | FloatOp::Compare(_) => Form::SubtractOrCompareFloat,
                _ => Form::Other,
            },
            (Action::Load, Scalar::Int(32)) => Form::LoadInt,
            (Action::Load, Scalar::Float(Format::Float)) => Form::LoadFloat,
            (Action::Load, _) => Form::Load,
            (Action::Store, Scalar::Int(32)) => Form::StoreInt,
            (Action::Store, Scalar::Float(Format::Float)) => Form::StoreFloat,
            (Action::Store, _) => Form::Store,
            _ => Form::Other,
        }
    }
}
