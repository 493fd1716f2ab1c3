//! The operation that a reduction combines its lanes with.

use super::{Recipe, ValueId};
use crate::ir::{Opcode, Type, intrinsic};
use crate::plan::Plan;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ReductionOp {
    Arithmetic(Opcode),
    /// A minimum or a maximum, by the name of its intrinsic.
    Extreme(&'static str),
}

const EXTREMES: [&str; 8] = ["smin", "smax", "umin", "umax", "minnum", "maxnum", "minimum", "maximum"];

impl ReductionOp {
    pub fn name(self) -> &'static str {
        match self {
            ReductionOp::Arithmetic(opcode) => opcode.spelling(),
            ReductionOp::Extreme(name) => name,
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        let extreme = || EXTREMES.into_iter().find(|&known| known == name).map(ReductionOp::Extreme);
        Opcode::from_word(name).and_then(Self::from_opcode).or_else(extreme)
    }

    /// Subtracting from the accumulator adds a negative amount, so the lanes are summed.
    fn from_opcode(opcode: Opcode) -> Option<Self> {
        use Opcode::*;
        match opcode {
            Add | Sub => Some(Add),
            FAdd | FSub => Some(FAdd),
            Mul | And | Or | Xor | FMul => Some(opcode),
            _ => None,
        }
        .map(ReductionOp::Arithmetic)
    }

    /// The literal that changes nothing. A minimum or maximum has none here: its start value serves.
    pub fn identity(self, ty: &Type) -> Option<&'static str> {
        let ReductionOp::Arithmetic(opcode) = self else { return None };
        Some(match (opcode, *ty == Type::BOOL) {
            (Opcode::FAdd, _) => "-0.000000e+00",
            (Opcode::FMul, _) => "1.000000e+00",
            (Opcode::Mul | Opcode::And, true) => "true",
            (Opcode::Mul, _) => "1",
            (Opcode::And, _) => "-1",
            (_, true) => "false",
            _ => "0",
        })
    }
}

impl Plan {
    /// The operation with which `recipe` would take part in a reduction.
    pub(crate) fn reduction_op(&self, recipe: &Recipe) -> Option<ReductionOp> {
        match recipe.opcode()? {
            Opcode::Call => match intrinsic::lanewise(recipe.callee()?)? {
                "fmuladd" => Some(ReductionOp::Arithmetic(Opcode::FAdd)),
                name => ReductionOp::from_name(name),
            },
            Opcode::Select => self.selected_extreme(recipe.exactly()?),
            opcode => ReductionOp::from_opcode(opcode),
        }
    }

    /// `a < b ? a : b` and its like.
    fn selected_extreme(&self, [condition, a, b]: [ValueId; 3]) -> Option<ReductionOp> {
        let comparison = self.definer(condition)?;
        let (predicate, compared) = (comparison.predicate()?, comparison.exactly()?);
        let [less, _, greater] = predicate.outcomes();
        if less == greater || (compared != [a, b] && compared != [b, a]) {
            return None;
        }
        let family = if comparison.is(Opcode::FCmp) {
            4
        } else if predicate.is_signed() {
            0
        } else {
            2
        };
        Some(ReductionOp::Extreme(EXTREMES[family + usize::from(greater == (compared == [a, b]))]))
    }
}
