//! The operation that a reduction combines its lanes with.

use rustc_hash::FxHashSet;

use super::{Detail, Kind, Plan, Recipe, RecipeId, ValueId};
#[cfg(feature = "equiv")]
use crate::ir::Constant;
use crate::ir::{Opcode, Type};

/// How a reduction combines two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReductionOp {
    /// `add`, `mul`, `and`, `or`, `xor`, `fadd` or `fmul`. With `sub` or `fsub`, the lanes' sum is subtracted.
    Arithmetic(Opcode),
    /// A minimum or a maximum, by the name of its intrinsic, such as `smax`.
    Extreme(&'static str),
}

const EXTREMES: [&str; 10] =
    ["smin", "smax", "umin", "umax", "minnum", "maxnum", "minimum", "maximum", "minimumnum", "maximumnum"];

impl ReductionOp {
    /// The word that a dump has for it.
    pub fn name(self) -> &'static str {
        match self {
            ReductionOp::Arithmetic(opcode) => opcode.spelling(),
            ReductionOp::Extreme(name) => name,
        }
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let name = match name {
            "fmin" => "minnum",
            "fmax" => "maxnum",
            "fmuladd" => "fadd",
            "add-chain-with-subs" => "add",
            "sub" => return Some(ReductionOp::Arithmetic(Opcode::Sub)),
            "fsub" => return Some(ReductionOp::Arithmetic(Opcode::FSub)),
            _ => name.strip_prefix('f').filter(|rest| EXTREMES.contains(rest)).unwrap_or(name),
        };
        let extreme = || EXTREMES.into_iter().find(|&known| known == name).map(ReductionOp::Extreme);
        Opcode::from_word(name).and_then(Self::from_opcode).or_else(extreme)
    }

    /// The operation between lanes and between parts.
    pub(crate) fn between_lanes(self) -> ReductionOp {
        match self {
            ReductionOp::Arithmetic(opcode) => Self::from_opcode(opcode).unwrap_or(self),
            ReductionOp::Extreme(_) => self,
        }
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
    pub(crate) fn identity(self, ty: &Type) -> Option<&'static str> {
        let ReductionOp::Arithmetic(opcode) = self.between_lanes() else { return None };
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

    /// [`identity`](Self::identity) as a constant of the IR.
    #[cfg(feature = "equiv")]
    pub(crate) fn identity_constant(self, ty: &Type) -> Option<Constant> {
        let ReductionOp::Arithmetic(opcode) = self.between_lanes() else { return None };
        Some(match opcode {
            Opcode::FAdd => Constant::Float((-0.0f64).to_bits()),
            Opcode::Mul | Opcode::FMul => Constant::number(1, ty),
            Opcode::And => Constant::number(-1, ty),
            _ => Constant::number(0, ty),
        })
    }
}

impl Plan {
    /// The operation with which `recipe` would take part in a reduction.
    pub(crate) fn reduction_op(&self, recipe: &Recipe) -> Option<ReductionOp> {
        match (recipe.kind, &recipe.detail) {
            (Kind::Reduce | Kind::PartialReduce, Detail::Reduction(op)) => Some(op.between_lanes()),
            (_, Detail::Bundle(bundle)) => Some(bundle.op.between_lanes()),
            (_, Detail::Call(call)) => call
                .intrinsic
                .as_deref()
                .and_then(|name| ReductionOp::from_name(name.strip_prefix("vp.").unwrap_or(name))),
            (Kind::Op(Opcode::Select), _) => self.selected_extreme(recipe.exactly()?),
            (Kind::Op(opcode), _) | (Kind::VpOperation, &Detail::Operation(opcode)) => ReductionOp::from_opcode(opcode),
            _ => None,
        }
    }

    /// The recipes on the way from a reduction's phi to its back-edge value, from the last one back.
    pub(crate) fn reduction_chain(&self, phi: RecipeId) -> Vec<RecipeId> {
        let mut reached = FxHashSet::default();
        let mut work: Vec<_> = self[phi].results().to_vec();
        while let Some(value) = work.pop() {
            for user in self[value].uses().iter().map(|used| used.recipe).filter(|&user| user != phi) {
                work.extend(self[user].result().filter(|_| reached.insert(user)));
            }
        }
        let hides_chain = |recipe: RecipeId| matches!(&self[recipe].detail, Detail::Bundle(it) if it.hides_chain);
        let (mut chain, mut work) = (Vec::new(), Vec::from_iter(self[phi].operand(1)));
        while let Some(value) = work.pop() {
            if let Some(link) = self
                .defining_recipe(value)
                .filter(|&link| reached.remove(&link) || (chain.is_empty() && hides_chain(link)))
            {
                chain.push(link);
                work.extend(self[link].operands());
            }
        }
        chain
    }

    /// The operation of a reduction, which a dump need not name. A mask that narrows the sum comes before it.
    #[cfg(feature = "equiv")]
    pub(crate) fn reduction_of(&self, phi: RecipeId) -> Option<ReductionOp> {
        self.reduction_chain(phi).into_iter().find_map(|link| self.reduction_op(&self[link]))
    }

    /// Whether a reduction takes its lanes in as the loop runs, so that its phi is a scalar.
    #[cfg(feature = "equiv")]
    pub(crate) fn is_in_loop_reduction(&self, phi: RecipeId) -> bool {
        let gives_scalar =
            |link: &Recipe| link.kind == Kind::Reduce || matches!(&link.detail, Detail::Bundle(it) if !it.is_partial);
        self.reduction_chain(phi).into_iter().any(|link| gives_scalar(&self[link]))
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
