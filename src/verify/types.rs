//! Operand types, where they are known.

use super::Checker;
use crate::diagnostic::Rule;
use crate::ir::{Class, Opcode, Type, can_cast};
use crate::plan::{Form, Kind, PhiClass, Recipe, RecipeId, ValueId};

impl<'p> Checker<'p> {
    pub(super) fn types(&mut self) {
        for (id, recipe) in &self.plan.recipes {
            if !recipe.operands.is_empty() {
                self.recipe_types(id, recipe);
            }
        }
    }

    fn ty(&self, value: Option<ValueId>) -> Option<&'p Type> {
        self.plan[value?].ty()
    }

    fn recipe_types(&mut self, id: RecipeId, recipe: &Recipe) {
        let (count, result) = (recipe.operands.len(), self.ty(recipe.result()));
        let is_mask = |ty: &Type| *ty.lane() == Type::BOOL;
        match (recipe.kind, recipe.opcode().map(Opcode::class)) {
            (_, Some(Class::IntBinary)) | (Kind::Not, _) => {
                _ = self.each(id, 0..2, "an integer", |ty| ty.lane().is_int()) && self.agree(id, 0..2, result);
            }
            (_, Some(Class::FloatBinary)) => {
                _ = self.each(id, 0..2, "a float", |ty| ty.lane().is_float()) && self.agree(id, 0..2, result)
            }
            (Kind::Op(Opcode::ICmp), _) => {
                _ = self.each(id, 0..2, "an integer or a pointer", |ty| !ty.lane().is_float())
                    && self.agree(id, 0..2, None)
            }
            (Kind::Op(Opcode::FCmp), _) => {
                _ = self.each(id, 0..2, "a float", |ty| ty.lane().is_float()) && self.agree(id, 0..2, None)
            }
            (Kind::Op(opcode), Some(Class::Cast)) => {
                if let Some(to) = result {
                    self.each(id, 0..1, "something that it can turn into its result", |from| {
                        can_cast(opcode, from.lane(), to.lane())
                    });
                }
            }
            (Kind::Op(Opcode::Select), _) => _ = self.each(id, 0..1, "an `i1`", is_mask) & self.agree(id, 1..3, result),
            (
                Kind::Op(Opcode::GetElementPtr)
                | Kind::PtrAdd
                | Kind::WidePtrAdd
                | Kind::VectorPointer
                | Kind::VectorEndPointer,
                _,
            ) => {
                _ = self.each(id, 0..1, "a pointer", |ty| ty.lane().is_ptr())
                    & self.each(id, 1..count, "an integer", |ty| ty.lane().is_int());
            }
            (Kind::Op(Opcode::Load | Opcode::Store) | Kind::VpLoad | Kind::VpStore | Kind::Interleave, _) => {
                let address = usize::from(recipe.is(Opcode::Store) && recipe.form != Form::Widen);
                self.each(id, address..address + 1, "a pointer", Type::is_ptr);
            }
            (
                Kind::BranchOnCond
                | Kind::BranchOnMask
                | Kind::BranchOnTwoConds
                | Kind::LogicalAnd
                | Kind::LogicalOr
                | Kind::AnyOf,
                _,
            )
            | (Kind::FirstActiveLane | Kind::LastActiveLane, _) => _ = self.each(id, 0..count, "an `i1`", is_mask),
            (Kind::Blend, _) => {
                let first = count % 2;
                _ = self.each(id, (first + 1..count).step_by(2), "an `i1`", is_mask)
                    & self.agree(id, (0..first).chain((first..count).step_by(2)), result);
            }
            (Kind::BranchOnCount, _) => {
                _ = self.each(id, 0..2, "an integer", Type::is_int) && self.agree(id, 0..2, None)
            }
            (Kind::Splice | Kind::Reduce, _) => _ = self.agree(id, 0..2, result),
            (Kind::IrPhi, _) => {
                _ = self.agree(
                    id,
                    0..count,
                    recipe
                        .text
                        .split_once(" = phi ")
                        .and_then(|(_, rest)| Type::from_word(rest.split_once(" [")?.0))
                        .as_ref(),
                )
            }
            (kind, _) => match kind.row().phi {
                PhiClass::Header => _ = self.agree(id, 0..2, result),
                PhiClass::General | PhiClass::Predicated | PhiClass::Resume if !kind.is_unknown() => {
                    _ = self.agree(id, 0..count, result)
                }
                _ => {}
            },
        }
        if recipe.mask().is_some() {
            self.each(id, count - 1..count, "an `i1` as its mask", is_mask);
        }
        let merges = recipe.kind.is_phi() || recipe.kind == Kind::Blend || recipe.is(Opcode::Select);
        if let Some(ty) = result.filter(|ty| merges && ty.is_token_like()) {
            self.faults.at_recipe(
                Rule::TOKEN_PHI,
                id,
                format!("a value of type `{ty}` may not pass through `{}`", recipe.kind.name()),
            );
        }
    }

    /// Whether the operands at `indices` that have a type pass `fits`.
    #[inline]
    fn each(
        &mut self,
        id: RecipeId,
        mut indices: impl Iterator<Item = usize>,
        wanted: &str,
        fits: impl Fn(&Type) -> bool,
    ) -> bool {
        let recipe = &self.plan[id];
        let misfit = indices.find(|&index| self.ty(recipe.operand(index)).is_some_and(|ty| !fits(ty)));
        misfit.inspect(|&index| self.report_type(id, index, wanted)).is_none()
    }

    /// Whether the operands at `indices` have one type, which is `wanted` if that is known.
    #[inline]
    fn agree(&mut self, id: RecipeId, indices: impl Iterator<Item = usize> + Clone, wanted: Option<&Type>) -> bool {
        let recipe = &self.plan[id];
        let Some(wanted) = wanted.or_else(|| indices.clone().find_map(|index| self.ty(recipe.operand(index)))) else {
            return true;
        };
        let fits = |value: ValueId| {
            self.plan[value].ty().map_or_else(|| literal_fits(self.plan[value].ir_text(), wanted), |ty| ty == wanted)
        };
        let misfit = indices.into_iter().find(|&index| recipe.operand(index).is_some_and(|value| !fits(value)));
        misfit.inspect(|&index| self.report_type(id, index, &format!("`{wanted}`"))).is_none()
    }

    #[cold]
    fn report_type(&mut self, id: RecipeId, index: usize, wanted: &str) {
        let (recipe, value) = (&self.plan[id], self.plan[id].operands[index].value);
        let has =
            self.plan[value].ty().map_or_else(|| "is another kind of number".into(), |ty| format!("has type `{ty}`"));
        let message = format!("{} {has}, but `{}` needs {wanted} here", self.faults.value(value), recipe.kind.name());
        self.faults.at_operand(Rule::TYPE_MISMATCH, id, index, message);
    }
}

/// A dump's constants have no types, but a float's spelling is never an integer's.
fn literal_fits(text: Option<&str>, ty: &Type) -> bool {
    match text.map(|text| text.trim_start_matches('-')).filter(|text| text.starts_with(|c: char| c.is_ascii_digit())) {
        Some(number) if number.contains(['.', 'x']) => ty.is_float(),
        Some(_) => ty.is_int(),
        None => true,
    }
}
