//! How each load and store moves through memory.

use super::affine::{Affine, Analysis, View};
use super::nest::name;
use crate::ir::Opcode;
use crate::plan::{Detail, Plan, RecipeId, ValueId};
use crate::transform::address::{Pattern, is_dense};
use crate::transform::sum::Sum;

pub(super) struct Access {
    pub recipe: RecipeId,
    pub address: ValueId,
    pub bytes: i128,
    pub writes: bool,
    /// The order of two accesses in one iteration says nothing if either is in an inner loop or is moved.
    pub keeps_order: bool,
    /// It will run only once, after the loop.
    pub is_moved: bool,
    pub pattern: Pattern,
    pub affine: Option<Affine>,
    /// The address in the first iteration, and what each iteration adds.
    pub start: Sum,
    pub step: Sum,
}

impl Access {
    pub fn of(analysis: &mut Analysis, id: RecipeId, is_moved: bool) -> Option<Access> {
        let (plan, nest, recipe) = (analysis.plan, analysis.nest, &analysis.plan[id]);
        let (Some(address), &Detail::Bytes(bytes)) = (recipe.address(), &recipe.detail) else { return None };
        let affine = analysis.affine(address, View::Wrapping);
        let (start, step) = affine.as_ref().map(|affine| affine.sum.split(nest.region)).unwrap_or_default();
        let is_exact = is_dense(plan, recipe) && affine.as_ref().is_some_and(|affine| affine.unless_wrapped.is_empty());
        let pattern = match step.as_constant() {
            _ if nest.is_invariant(plan, address) => Pattern::Invariant,
            Some(step) if is_exact => Pattern::of_step(step, bytes),
            _ => Pattern::Scattered,
        };
        Some(Access {
            recipe: id,
            address,
            bytes: bytes.into(),
            writes: recipe.is(Opcode::Store),
            keeps_order: plan[recipe.block].parent == Some(nest.region) && !is_moved,
            is_moved,
            pattern,
            affine,
            start,
            step,
        })
    }

    pub fn describe(&self, plan: &Plan) -> String {
        format!("the {} {}", if self.writes { "store to" } else { "load from" }, name(plan, self.address))
    }
}
