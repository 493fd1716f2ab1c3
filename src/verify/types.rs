//! Operand types against the signatures, as far as types are stated or follow from stated ones.

use super::Checker;
use crate::diagnostic::Rule;
use crate::ir::role::Sort;
use crate::ir::{Class, Opcode, Type, can_cast};
use crate::plan::{Kind, Recipe, RecipeId, Spelling, Types, ValueId};

impl Checker<'_, '_> {
    pub(super) fn types(&mut self) {
        let plan = self.plan;
        let mut types = Types::new(plan);
        let mut concerned = std::mem::take(&mut self.literal_users).into_vec();
        if plan.typed.len() * 2 > plan.values.len() {
            concerned = plan.recipes.keys().collect();
            let is_untyped = |recipe: &Recipe| recipe.result().is_some_and(|result| plan[result].ty().is_none());
            types.forwards(&mut concerned.iter().copied().filter(|&id| is_untyped(&plan[id])).collect(), |_| {});
        } else {
            // A dump states few types, so only the recipes that they reach are looked at.
            let typed = plan.typed.iter().filter(|&&value| plan.contains(value));
            let users =
                |&value: &ValueId| plan[value].uses().iter().map(|used| used.recipe).chain(plan.defining_recipe(value));
            types.forwards(&mut typed.flat_map(users).collect(), |id| concerned.push(id));
            concerned.sort_unstable();
            concerned.dedup();
        }
        for id in concerned {
            if !plan[id].operands.is_empty() && !self.is_left_by_any_of(&types, &plan[id]) {
                self.recipe_types(&types, id, &plan[id]);
            }
        }
    }

    /// LLVM 19 turns an any-of reduction's phi into a truth value, and leaves its old `select` to be erased later.
    fn is_left_by_any_of(&self, types: &Types, recipe: &Recipe) -> bool {
        let is_flag = |value: ValueId| {
            self.plan.definer(value).is_some_and(|it| it.kind == Kind::ReductionPhi)
                && types.of(value) == Some(&Type::BOOL)
        };
        recipe.is(Opcode::Select)
            && recipe.result().is_some_and(|result| self.plan[result].uses().is_empty())
            && recipe.operands().skip(1).any(is_flag)
    }

    fn recipe_types(&mut self, types: &Types, id: RecipeId, recipe: &Recipe) {
        let (signature, result) = (recipe.signature(), recipe.result().and_then(|result| types.of(result)));
        let fits_sort = |value: ValueId, sort: Sort| match types.of(value) {
            Some(ty) => sort.takes(ty),
            None => literal_fits(self.plan[value].spelling, sort),
        };
        let role = |index: usize| signature.operand(index);
        if let Some((index, _)) =
            recipe.operands().enumerate().find(|&(index, value)| !fits_sort(value, role(index).sort))
        {
            return self.report_type(types, id, index, role(index).sort.describe());
        }
        if let Some(tied) = types.tied(recipe) {
            let differs = |value: ValueId| match types.of(value) {
                Some(ty) => *ty != tied,
                None => !literal_fits(self.plan[value].spelling, sort_of(&tied)),
            };
            if let Some((index, _)) =
                recipe.operands().enumerate().find(|&(index, value)| role(index).is_tied && differs(value))
            {
                return self.report_type(types, id, index, &format!("`{tied}`"));
            }
        }
        let Some(result) = result else { return };
        let cast =
            recipe.opcode().filter(|opcode| opcode.class() == Class::Cast).zip(types.of(recipe.operands[0].value));
        // When LLVM narrows arithmetic, it may extend a value to its own type. No code is made for that.
        let is_idle = |cast, from: &Type| cast == Opcode::ZExt && from.lane().is_int() && from.lane() == result.lane();
        if cast.is_some_and(|(cast, from)| !can_cast(cast, from.lane(), result.lane()) && !is_idle(cast, from)) {
            self.report_type(types, id, 0, "something that it can turn into its result");
        } else if !signature.result.sort.takes(result) {
            let message = format!(
                "`{}` gives {}, but its result has type `{result}`",
                recipe.kind.name(),
                signature.result.sort.describe()
            );
            self.faults.at_recipe(Rule::TYPE_MISMATCH, id, message);
        } else if result.is_token_like()
            && (recipe.kind.is_phi() || recipe.kind == Kind::Blend || recipe.is(Opcode::Select))
        {
            let message = format!("a value of type `{result}` may not pass through `{}`", recipe.kind.name());
            self.faults.at_recipe(Rule::TOKEN_PHI, id, message);
        }
    }

    #[cold]
    fn report_type(&mut self, types: &Types, id: RecipeId, index: usize, wanted: &str) {
        let (recipe, value) = (&self.plan[id], self.plan[id].operands[index].value);
        let has = types.of(value).map_or_else(|| "is another kind of number".into(), |ty| format!("has type `{ty}`"));
        let message = format!("{} {has}, but `{}` needs {wanted} here", self.faults.value(value), recipe.kind.name());
        self.faults.at_operand(Rule::TYPE_MISMATCH, id, index, message);
    }
}

fn sort_of(ty: &Type) -> Sort {
    match ty.lane() {
        Type::Int(_) => Sort::Int,
        Type::Float(_) => Sort::Float,
        Type::Ptr(_) => Sort::Pointer,
        _ => Sort::Any,
    }
}

/// A dump's constants have no types, but a float's spelling is never an integer's.
fn literal_fits(spelling: Spelling, sort: Sort) -> bool {
    match spelling {
        Spelling::Int(_) => !matches!(sort, Sort::Float | Sort::Pointer),
        Spelling::Float { .. } => matches!(sort, Sort::Any | Sort::Float | Sort::IntOrFloat),
        _ => true,
    }
}
