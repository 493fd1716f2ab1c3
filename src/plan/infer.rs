//! Spreads types along the ties of the signatures.

use slotmap::SecondaryMap;

use super::{Kind, Plan, Recipe, RecipeId, Spelling, ValueId};
use crate::ir::{Opcode, Type};

/// A plan's own types, and those that follow from them.
pub(crate) struct Types<'p> {
    plan: &'p Plan,
    inferred: SecondaryMap<ValueId, Type>,
}

impl<'p> Types<'p> {
    pub fn new(plan: &'p Plan) -> Self {
        Types { plan, inferred: SecondaryMap::new() }
    }

    #[inline]
    pub fn of(&self, value: ValueId) -> Option<&Type> {
        self.plan[value].ty().or_else(|| self.inferred.get(value))
    }

    pub fn into_inferred(self) -> SecondaryMap<ValueId, Type> {
        self.inferred
    }

    /// The type of the recipe's tied places: its result's, or else that of the first operand that has one.
    pub fn tied(&self, recipe: &Recipe) -> Option<Type> {
        let signature = recipe.signature();
        if recipe.kind == Kind::IrPhi
            && let Some(wrapped) = recipe.wrapped()
        {
            return Some(wrapped.inst.ty.clone());
        }
        let result = recipe.result().filter(|_| signature.result.is_tied);
        let operands = recipe.operands().enumerate().filter(|&(index, _)| signature.operand(index).is_tied);
        result.into_iter().chain(operands.map(|(_, value)| value)).find_map(|value| self.of(value)).cloned()
    }

    /// The type that the recipe's operands give its result.
    fn result(&self, recipe: &Recipe) -> Option<Type> {
        let role = recipe.signature().result;
        match recipe.kind {
            _ if role.is_tied => self.tied(recipe).filter(|ty| role.sort.takes(ty)),
            Kind::Op(Opcode::GetElementPtr) => self.of(recipe.operand(0)?).filter(|ty| ty.is_ptr()).cloned(),
            Kind::Op(Opcode::ExtractElement) => self.of(recipe.operand(0)?).map(|ty| ty.lane().clone()),
            Kind::WideIvStep => self.of(recipe.operand(1)?).cloned(),
            _ => role.sort.only_type(),
        }
    }

    /// Gives `value` a type unless it has one, and adds the recipes that this may tell something to `work`.
    pub fn learn(&mut self, value: ValueId, ty: Type, work: &mut Vec<RecipeId>) {
        // One literal stands for constants of many types.
        if self.of(value).is_none() && !self.plan[value].spelling.is_literal() {
            self.inferred.insert(value, ty);
            work.extend(self.plan[value].uses().iter().map(|used| used.recipe).chain(self.plan.defining_recipe(value)));
        }
    }

    /// Infers results from operands, starting at the recipes of `work`. `visit` sees each recipe that is looked at.
    pub fn forwards(&mut self, work: &mut Vec<RecipeId>, mut visit: impl FnMut(RecipeId)) {
        while let Some(id) = work.pop() {
            visit(id);
            let recipe = &self.plan[id];
            if let &[result] = recipe.results()
                && self.of(result).is_none()
                && let Some(ty) = self.result(recipe)
            {
                self.learn(result, ty, work);
            }
        }
    }

    /// Infers operands from results and from each other too. In a wrong plan that could blame a right recipe.
    pub fn both_ways(&mut self, mut work: Vec<RecipeId>) {
        while !work.is_empty() {
            let mut seen = Vec::new();
            self.forwards(&mut work, |id| seen.push(id));
            for recipe in seen.into_iter().map(|id| &self.plan[id]) {
                let (signature, tied) = (recipe.signature(), self.tied(recipe));
                for (index, value) in recipe.operands().enumerate() {
                    let role = signature.operand(index);
                    let is_extracted = recipe.is(Opcode::ExtractElement) && index == 0;
                    let ty = match recipe.result() {
                        Some(result) if is_extracted => self.of(result).cloned(),
                        _ if role.is_tied => tied.clone(),
                        _ => role.sort.only_type(),
                    };
                    if let Some(ty) = ty.filter(|_| self.plan[value].spelling != Spelling::Dangling) {
                        self.learn(value, ty, &mut work);
                    }
                }
            }
        }
    }
}
