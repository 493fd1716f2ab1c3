//! A phi that follows a narrower counter, as in `for (unsigned i = 0; i < size; i++)` with a 64-bit `size`.

use crate::ir::Opcode;
use crate::plan::{At, NewRecipe, Plan, RecipeId};
use crate::transform::PassError;

/// A copy in which the users of each such phi take the counter's extension instead, if there is one.
pub(super) fn with_casts(plan: &Plan) -> Result<Option<Plan>, PassError> {
    let mut copy: Option<Plan> = None;
    for id in plan.walk_recipes(None) {
        if let Some((cast, counter)) = followed_counter(plan, id) {
            let (copy, phi) = (copy.get_or_insert_with(|| plan.clone()), plan[id].results[0]);
            let extension =
                NewRecipe::new(cast, [plan[counter].results[0]]).typed(plan[phi].ty().cloned()).named(plan[phi].name());
            let extension = copy.define(At::AfterPhis(plan[id].block), extension)?;
            // The scalar loop still resumes from the phi.
            let is_plain = |user: RecipeId| plan.contains(user) && !plan[user].kind.is_phi();
            copy.replace_uses_where(phi, extension, |used| is_plain(used.recipe))?;
        }
    }
    Ok(copy)
}

/// Both start at one number that is not negative, and the one's next value is an extension of the other's.
fn followed_counter(plan: &Plan, id: RecipeId) -> Option<(Opcode, RecipeId)> {
    let wide = &plan[id];
    let [start, next] = wide.exactly().filter(|_| wide.kind.is_phi() && wide.results.len() == 1)?;
    let (start, cast) = (plan[start].as_int().filter(|start| *start >= 0)?, plan.definer(next)?);
    let opcode = cast.opcode().filter(|opcode| matches!(opcode, Opcode::ZExt | Opcode::SExt))?;
    let is_followed = |&other: &RecipeId| {
        plan[other]
            .exactly()
            .is_some_and(|[first, next]| plan[first].as_int() == Some(start) && cast.operand(0) == Some(next))
    };
    plan.phis(wide.block).find(is_followed).map(|counter| (opcode, counter))
}
