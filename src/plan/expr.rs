//! Expressions over live-ins: what `EXPAND SCEV` computes, and what an assumption says.

use compact_str::CompactString;

use super::Symbol;
use crate::ir::{Opcode, Predicate, Type};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Expr {
    /// It has the type of the operands beside it.
    Number(i128),
    /// An IR value or a constant, as the plan spells it. Assumptions know its type.
    LiveIn(CompactString, Option<Type>),
    Symbol(Symbol),
    VScale,
    Apply(Operator, Vec<Expr>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operator {
    /// A binary operation, `select` or `freeze`.
    Op(Opcode),
    Cast(Opcode, Type),
    Compare(Predicate),
    /// A lane-wise intrinsic whose result has its first argument's type.
    Intrinsic(&'static str),
    /// A pointer and a number of bytes.
    PtrAdd,
}

impl Expr {
    pub fn binary(self, opcode: Opcode, other: Expr) -> Expr {
        match (self, opcode, other) {
            (Expr::Number(a), Opcode::Add, Expr::Number(b)) => Expr::Number(a.wrapping_add(b)),
            (Expr::Number(a), Opcode::Mul, Expr::Number(b)) => Expr::Number(a.wrapping_mul(b)),
            (same, Opcode::Add | Opcode::Sub, Expr::Number(0)) | (Expr::Number(0), Opcode::Add, same) => same,
            (same, Opcode::Mul, Expr::Number(1)) | (Expr::Number(1), Opcode::Mul, same) => same,
            (_, Opcode::Mul, Expr::Number(0)) | (Expr::Number(0), Opcode::Mul, _) => Expr::Number(0),
            (left, _, right) => Expr::Apply(Operator::Op(opcode), vec![left, right]),
        }
    }

    pub fn compare(self, predicate: Predicate, other: Expr) -> Expr {
        Expr::Apply(Operator::Compare(predicate), vec![self, other])
    }

    pub fn cast(self, opcode: Opcode, to: Type) -> Expr {
        Expr::Apply(Operator::Cast(opcode, to), vec![self])
    }

    pub fn intrinsic(self, name: &'static str, other: Expr) -> Expr {
        if self == other { self } else { Expr::Apply(Operator::Intrinsic(name), vec![self, other]) }
    }

    /// Its type, where a part of it states one. `type_of` gives that of a live-in that states none.
    pub fn ty(&self, type_of: &dyn Fn(&str) -> Option<Type>) -> Option<Type> {
        match self {
            Expr::Number(_) | Expr::VScale => None,
            Expr::LiveIn(name, ty) => ty.clone().or_else(|| type_of(name)),
            Expr::Symbol(_) => Some(Type::I64),
            Expr::Apply(Operator::Cast(_, to), _) => Some(to.clone()),
            Expr::Apply(Operator::Compare(_), _) => Some(Type::BOOL),
            Expr::Apply(operator, operands) => {
                let skipped = usize::from(*operator == Operator::Op(Opcode::Select));
                operands.iter().skip(skipped).find_map(|operand| operand.ty(type_of))
            }
        }
    }

    pub fn for_each_live_in<'a>(&'a self, visit: &mut dyn FnMut(&'a str)) {
        match self {
            Expr::LiveIn(name, _) => visit(name),
            Expr::Apply(_, operands) => operands.iter().for_each(|operand| operand.for_each_live_in(visit)),
            Expr::Number(_) | Expr::Symbol(_) | Expr::VScale => {}
        }
    }
}
