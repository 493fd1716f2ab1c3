//! What must be the same in all lanes, and what must be a prefix of them.

use super::Checker;
use crate::diagnostic::Rule;
use crate::ir::{Flags, Opcode, Predicate};
use crate::plan::{Definition, Form, Kind, Recipe, RecipeId, Shape, ValueId};

/// How many recipes are looked at for one question.
const MOST_RECIPES: usize = 64;

/// How many recipes back a mask's origin is looked for.
const MASK_DEPTH: usize = 8;

impl Checker<'_, '_> {
    /// All lanes go round a loop together.
    pub(super) fn uniform_latch(&mut self, id: RecipeId, branch: &Recipe) {
        for (index, condition) in branch.operands().enumerate() {
            // Until a plan has a VF, its `EMIT` recipes stand for the scalar loop's instructions.
            let is_scalar_yet =
                self.plan.vfs().is_empty() && self.plan.definer(condition).is_some_and(|it| it.form == Form::Emit);
            if !is_scalar_yet && self.varies(condition, &mut { MOST_RECIPES }) && self.plan.vf() != Some(1) {
                let message = format!(
                    "{} varies by lane, but all lanes leave a loop together; reduce it with `any-of`",
                    self.faults.value(condition)
                );
                self.faults.at_operand(Rule::VARYING_BRANCH, id, index, message);
            }
        }
    }

    /// Whether the lanes are shown to differ.
    fn varies(&self, value: ValueId, budget: &mut usize) -> bool {
        let Some(recipe) = self.plan.definer(value).filter(|_| *budget > 0) else { return false };
        *budget -= 1;
        match recipe.signature().shape {
            Shape::Uniform | Shape::LaneMask => false,
            Shape::Varying => true,
            // Round a loop, a phi's start value speaks for it.
            Shape::Lanewise if recipe.kind.is_phi() => {
                recipe.operand(0).is_some_and(|start| self.varies(start, budget))
            }
            Shape::Lanewise => {
                self.loads_consecutively(recipe) || recipe.operands().any(|operand| self.varies(operand, budget))
            }
        }
    }

    fn loads_consecutively(&self, recipe: &Recipe) -> bool {
        let address = recipe.address().and_then(|address| self.plan.definer(address));
        recipe.form == Form::Widen
            && address.is_some_and(|address| address.is_single_scalar() && address.block == recipe.block)
    }

    #[inline(never)]
    pub(super) fn prefix_masks(&mut self, id: RecipeId, recipe: &Recipe) {
        for (index, mask) in recipe.operands().enumerate() {
            if !self.is_prefix_mask(mask, MASK_DEPTH) {
                let message = format!(
                    "{} is not a header mask, so its active lanes may not be a prefix",
                    self.faults.value(mask)
                );
                self.faults.at_operand(Rule::PREFIX_MASK, id, index, message);
            }
        }
    }

    fn is_prefix_mask(&self, mask: ValueId, depth: usize) -> bool {
        let Some(recipe) = self.plan.definer(mask) else {
            // An undefined mask has been reported, a region's is its header mask, and a constant is the same in all lanes.
            return self.plan[mask].definition != Definition::LiveIn || self.plan[mask].as_int().is_some();
        };
        match (recipe.kind, recipe.exactly()) {
            (Kind::Op(Opcode::ICmp), Some([lanes, bound])) => {
                matches!(recipe.predicate(), Some(Predicate::Ule | Predicate::Ult))
                    && self.is_uniform(bound, depth)
                    && self.rises(lanes, depth)
            }
            // Both hold up to some lane, so they hold together up to the earlier one.
            (Kind::LogicalAnd | Kind::Op(Opcode::And), Some(masks)) => {
                depth > 0 && masks.iter().all(|&mask| self.is_prefix_mask(mask, depth - 1))
            }
            (kind, _) => matches!(kind, Kind::Unknown | Kind::Opaque) || recipe.signature().shape == Shape::LaneMask,
        }
    }

    /// Whether the lanes are shown to be the same.
    fn is_uniform(&self, value: ValueId, depth: usize) -> bool {
        self.plan.definer(value).is_none_or(|recipe| match recipe.signature().shape {
            Shape::Uniform => true,
            Shape::Varying | Shape::LaneMask => false,
            Shape::Lanewise => {
                depth > 0
                    && !recipe.is(Opcode::Load)
                    && recipe.operands().take(3).all(|it| self.is_uniform(it, depth - 1))
            }
        })
    }

    /// Whether the value does not fall from lane to lane.
    fn rises(&self, value: ValueId, depth: usize) -> bool {
        let Some(recipe) = self.plan.definer(value) else { return true };
        let constant = |index: usize| recipe.operand(index).and_then(|operand| self.plan[operand].as_int());
        let operands_rise = || depth > 0 && recipe.operands().take(2).all(|operand| self.rises(operand, depth - 1));
        match recipe.kind {
            Kind::WideCanonicalIv | Kind::StepVector | Kind::Unknown | Kind::Opaque | Kind::BuildVector => true,
            Kind::Induction => recipe.flags.contains(Flags::NUW) || constant(1) == Some(1),
            Kind::ScalarSteps => constant(1) == Some(1),
            // What inductions become when they are unrolled and lowered.
            Kind::Op(Opcode::Phi) if recipe.form == Form::Widen => {
                depth > 0 && recipe.operands().any(|it| self.rises(it, depth - 1))
            }
            Kind::Op(Opcode::Add) => operands_rise(),
            Kind::Op(Opcode::Mul) => constant(0).or(constant(1)).is_none_or(|factor| factor >= 0) && operands_rise(),
            _ => self.is_uniform(value, depth),
        }
    }
}
