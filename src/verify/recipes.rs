//! What one recipe must be like, whatever block it is in.

use super::Checker;
use crate::diagnostic::{Rule, excerpt};
use crate::ir::{Class, Opcode, Predicate};
use crate::plan::{Definition, Detail, Form, Kind, MANY, RESULT_MARK, Recipe, RecipeId, Row, Use, ValueId};

/// How many recipes back a mask's origin is looked for.
const MASK_DEPTH: usize = 8;

impl Checker<'_> {
    /// False if the recipe has the wrong number of operands, which then says nothing more about a phi's edges.
    #[inline]
    pub(super) fn recipe(&mut self, id: RecipeId, recipe: &Recipe, row: &Row) -> bool {
        let within =
            |count: usize, (least, most): (u8, u8)| count >= least.into() && (count <= most.into() || most == MANY);
        match recipe.kind {
            Kind::Unknown | Kind::UnknownPhi => self.report_unknown(id, recipe),
            Kind::VectorLength => recipe.results.iter().for_each(|&length| self.vector_length_uses(length)),
            Kind::LastActiveLane => self.prefix_masks(id, recipe),
            _ => {}
        }
        (within(recipe.operands.len(), row.operands) && within(recipe.results.len(), row.results))
            || self.unusual_counts(id, recipe, row)
    }

    #[cold]
    fn unusual_counts(&mut self, id: RecipeId, recipe: &Recipe, row: &Row) -> bool {
        let (count, (least, most)) = (recipe.operands.len(), row.operands);
        // LLVM main masks the `EMIT` recipes that stand for IR instructions.
        let stands_for_ir = || recipe.result().is_none_or(|result| self.plan[result].name.starts_with("ir<"));
        let may_be_masked = match (recipe.form, recipe.opcode()) {
            (_, None) => false,
            (Form::Widen, Some(opcode)) => matches!(opcode, Opcode::Load | Opcode::Store),
            (Form::Emit | Form::EmitScalar, _) => stands_for_ir(),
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

    #[cold]
    fn report_unknown(&mut self, id: RecipeId, recipe: &Recipe) {
        // The kind is the head, and after a known head the word that follows it.
        let mut words = recipe
            .text
            .split([' ', ',', '('])
            .filter(|word| !word.is_empty() && *word != "=" && !word.starts_with(RESULT_MARK));
        let head = words.next().unwrap_or_default();
        let word = words.next().filter(|word| Form::from_head(head).is_some() && !word.contains(char::is_control));
        let kind = word.map_or_else(|| head.to_owned(), |word| format!("{head} {word}"));
        if recipe.detail != Detail::Opaque && self.faults.is_first(&kind) {
            let message =
                format!("`{}` is not a known kind of recipe, so only its def-use was checked", excerpt(&kind));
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
                (Kind::VpOperation, _) => index == last,
                (Kind::VectorEndPointer | Kind::ReverseVectorPointer, _) => index == 1,
                (Kind::ScalarSteps | Kind::Induction | Kind::PointerInduction, _) => index == 2,
                // `vp.splice` takes the length before this one as well.
                (Kind::Op(Opcode::Call), Form::Widen) => {
                    index + 1 >= last && user.callee().is_some_and(|name| name.contains("vp."))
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

    #[inline(never)]
    fn prefix_masks(&mut self, id: RecipeId, recipe: &Recipe) {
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
            // An undefined mask has been reported, a region's is its header mask, and a live-in is the same in all lanes.
            return self.plan[mask].definition != Definition::LiveIn || self.plan[mask].as_int().is_some();
        };
        match (recipe.kind, recipe.exactly()) {
            (Kind::ActiveLaneMask | Kind::LaneMaskPhi | Kind::Unknown, _) => true,
            (Kind::Op(Opcode::ICmp), Some([lanes, bound])) => {
                let is_uniform = self
                    .plan
                    .definer(bound)
                    .is_none_or(|it| it.kind != Kind::Op(Opcode::Load) && it.form != Form::Widen);
                matches!(recipe.predicate(), Some(Predicate::Ule | Predicate::Ult))
                    && is_uniform
                    && self.counts_lanes(lanes, depth)
            }
            // Both hold up to some lane, so they hold together up to the earlier one.
            (Kind::LogicalAnd, Some(masks)) => {
                depth > 0 && masks.iter().all(|&mask| self.is_prefix_mask(mask, depth - 1))
            }
            (Kind::Op(Opcode::Call), _) => recipe.callee().is_some_and(|name| name.contains("vector.extract")),
            _ => false,
        }
    }

    /// Whether the value rises with the lane, as the canonical induction does.
    fn counts_lanes(&self, value: ValueId, depth: usize) -> bool {
        let Some(recipe) = self.plan.definer(value) else { return self.plan[value].definition != Definition::LiveIn };
        match recipe.kind {
            Kind::WideCanonicalIv | Kind::StepVector | Kind::CanonicalIv | Kind::ScalarSteps | Kind::Unknown => true,
            Kind::Induction => recipe.operand(1).is_some_and(|step| self.plan[step].as_int() == Some(1)),
            // What inductions become when they are unrolled and lowered.
            Kind::Op(Opcode::Add | Opcode::Phi | Opcode::Mul) | Kind::BuildVector | Kind::Broadcast => {
                depth > 0 && recipe.operands().take(2).any(|operand| self.counts_lanes(operand, depth - 1))
            }
            _ => false,
        }
    }
}
