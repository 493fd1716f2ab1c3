//! What one recipe must be like, whatever block it is in.

use super::Checker;
use crate::diagnostic::{Rule, excerpt};
use crate::ir::role::Sort;
use crate::ir::{Class, Opcode};
use crate::plan::{Definition, Detail, Effect, Form, Kind, MANY, Recipe, RecipeId, Row, Traits, Use, ValueId};

/// How many recipes back a mask's origin is looked for.
const MASK_DEPTH: usize = 8;

impl Checker<'_, '_> {
    /// False if the recipe has the wrong number of operands, which then says nothing more about a phi's edges.
    #[inline]
    pub(super) fn recipe(&mut self, id: RecipeId, recipe: &Recipe, row: &Row) -> bool {
        let within =
            |count: usize, (least, most): (u8, u8)| count >= least.into() && (count <= most.into() || most == MANY);
        match recipe.kind {
            Kind::Unknown | Kind::UnknownPhi => self.report_unknown(id, recipe),
            Kind::VectorLength => recipe.results.iter().for_each(|&length| self.vector_length_uses(length)),
            Kind::LastActiveLane => self.prefix_masks(id, recipe),
            Kind::Op(Opcode::FNeg | Opcode::FAdd | Opcode::FSub | Opcode::FMul | Opcode::FDiv)
                if recipe.operands().any(|operand| self.plan[operand].as_int().is_some()) =>
            {
                self.literal_users.push(id)
            }
            _ => {}
        }
        (within(recipe.operands.len(), row.operands) && within(recipe.results.len(), row.results))
            || self.unusual_counts(id, recipe, row)
    }

    #[cold]
    fn unusual_counts(&mut self, id: RecipeId, recipe: &Recipe, row: &Row) -> bool {
        let (count, (least, most)) = (recipe.operands.len(), row.operands);
        let may_be_masked = match (recipe.form, recipe.opcode()) {
            (_, None) => false,
            (Form::Widen, Some(opcode)) => matches!(opcode, Opcode::Load | Opcode::Store),
            // LLVM main masks even the `EMIT` recipes that need no mask, but one too many operands is likelier.
            (Form::Emit | Form::EmitScalar, _) if row.effect == Effect::Pure => {
                recipe.mask().is_none_or(|mask| self.is_mask(mask, id, MASK_DEPTH))
            }
            _ => true,
        };
        let results_fit = (row.results.0.into()..=row.results.1.into()).contains(&recipe.results.len());
        // A lit test's pattern may hide operands.
        if recipe.detail == Detail::Opaque || (results_fit && may_be_masked && count == usize::from(most) + 1) {
            return true;
        }
        let (what, found, (least, most)) =
            if results_fit { ("operand", count, (least, most)) } else { ("result", recipe.results.len(), row.results) };
        let wanted = match most {
            MANY => format!("at least {least}"),
            _ if most == least => least.to_string(),
            _ => format!("{least} to {most}"),
        };
        let mask = if results_fit && may_be_masked { " and perhaps a mask" } else { "" };
        self.faults.at_recipe(
            Rule::OPERAND_COUNT,
            id,
            format!("`{}` has {wanted} {what}(s){mask}, but this one has {found}", recipe.kind.name()),
        );
        false
    }

    /// Whether its recipe gives a mask, or a recipe other than `user` takes it as one.
    fn is_mask(&self, value: ValueId, user: RecipeId, depth: usize) -> bool {
        let plan = self.plan;
        let takes_mask = |used: &Use| {
            let other = &plan[used.recipe];
            let is_surplus = other.effect() == Effect::Pure && other.mask() == Some(value);
            used.recipe != user
                && !is_surplus
                && (other.signature().operand(used.index).sort == Sort::Mask || other.kind == Kind::Not)
        };
        let gives_mask = |recipe: &Recipe| match recipe.signature().result {
            role if role.is_tied && depth > 0 => {
                recipe.operands().take(2).any(|operand| self.is_mask(operand, user, depth - 1))
            }
            role => role.sort == Sort::Mask || recipe.kind.is_unknown(),
        };
        match (plan[value].ty(), plan[value].definition) {
            (Some(ty), _) => Sort::Mask.takes(ty),
            (_, Definition::Region(_)) => true,
            _ => plan.definer(value).is_some_and(gives_mask) || plan[value].uses().iter().take(64).any(takes_mask),
        }
    }

    pub(super) fn guesses(&mut self) {
        for &(recipe, guess) in self.plan.guesses.iter().filter(|(recipe, _)| self.plan.contains(*recipe)) {
            self.faults.at_recipe(Rule::GUESSED_READING, recipe, guess);
        }
    }

    #[cold]
    fn report_unknown(&mut self, id: RecipeId, recipe: &Recipe) {
        let Detail::UnknownKind(kind) = &recipe.detail else { return };
        if self.faults.is_first(kind) {
            let message = format!("`{}` is not a known kind of recipe, so only its def-use was checked", excerpt(kind));
            self.faults.at_recipe(Rule::UNKNOWN_RECIPE, id, message);
        }
    }

    #[inline(never)]
    fn vector_length_uses(&mut self, length: ValueId) {
        for &Use { recipe: id, index } in self.plan[length].uses() {
            let user = &self.plan[id];
            let last = user.operands.len() - 1;
            let belongs = match (user.kind, user.form) {
                (Kind::VpLoad | Kind::Interleave | Kind::FirstFaultingLoad, _) => index == 1,
                (Kind::VpStore | Kind::Reduce, _) => index == 2,
                (Kind::PartialReduce, _) => index == 2 && user.traits.contains(Traits::HAS_LENGTH),
                (Kind::VpOperation, _) => index == last,
                (Kind::VectorEndPointer | Kind::ReverseVectorPointer, _) => index == 1,
                (Kind::ScalarSteps | Kind::Induction | Kind::PointerInduction, _) => index == 2,
                // `vp.splice` takes the length before this one as well.
                (Kind::Op(Opcode::Call), Form::Widen) => {
                    index + 1 >= last && user.intrinsic().is_some_and(|name| name.starts_with("vp."))
                }
                (Kind::Op(opcode), Form::Emit | Form::EmitScalar) => {
                    use Opcode::*;
                    opcode.class() == Class::Cast || matches!(opcode, Add | Sub | Mul | Shl | FMul | ICmp | Phi)
                }
                (kind, _) => {
                    kind.is_unknown()
                        || matches!(kind, Kind::Broadcast | Kind::PtrAdd | Kind::WideIvStep | Kind::Expression)
                }
            };
            if !belongs {
                let message = format!(
                    "{} is a vector length, which `{}` does not take here",
                    self.faults.value(length),
                    user.kind.name()
                );
                self.faults.at_operand(Rule::VECTOR_LENGTH, id, index, message);
            }
        }
    }
}
