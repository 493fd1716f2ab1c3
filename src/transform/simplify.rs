//! `simplify`.

use super::{Pass, PassError};
use crate::ir::{Opcode, Type};
use crate::plan::{Kind, Plan, Recipe, Spelling, ValueId};

/// Replaces a recipe by a value that it always equals: `x + 0`, `x * 1`, `not (not x)`, `x or not x`, a select or a
/// blend with one outcome, and the like. Recipes that this leaves unused are for [`Dce`](super::Dce).
///
/// It has no preconditions. Masked and unknown recipes stay.
#[derive(Clone, Copy, Debug, Default)]
pub struct Simplify;

impl Pass for Simplify {
    fn name(&self) -> &str {
        "simplify"
    }

    fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
        let (mut changed, has_one_part) = (false, plan.uf() == Some(1));
        for id in plan.walk_recipes(None) {
            let (recipe, Some(result)) = (&plan[id], plan[id].result()) else { continue };
            let equal = match recipe.exactly() {
                _ if recipe.mask().is_some() => None,
                Some([whole]) if recipe.kind == Kind::ExtractLastPart && has_one_part => Some(whole),
                _ if is_always_true(plan, recipe) => Some(plan.live_in("true")),
                _ => equal_value(plan, recipe),
            };
            // A vector length may only be used where one belongs, which its arithmetic's users may not be.
            let is_length = |value| plan.definer(value).is_some_and(|definer| definer.kind == Kind::VectorLength);
            if let Some(equal) = equal.filter(|&equal| !is_length(equal)) {
                plan.replace_uses(result, equal)?;
                plan.erase(id)?;
                changed = true;
            }
        }
        Ok(changed)
    }
}

fn operands_of<const N: usize>(plan: &Plan, value: ValueId, kind: Kind) -> Option<[ValueId; N]> {
    plan.definer(value).filter(|definer| definer.kind == kind)?.exactly()
}

fn are_opposite(plan: &Plan, a: ValueId, b: ValueId) -> bool {
    operands_of(plan, a, Kind::Not) == Some([b]) || operands_of(plan, b, Kind::Not) == Some([a])
}

/// `not` is also bitwise, so this holds only of masks.
fn is_always_true(plan: &Plan, recipe: &Recipe) -> bool {
    let is_mask = |value: ValueId| {
        plan[value].ty() == Some(&Type::BOOL)
            || plan.definer(value).is_some_and(|it| it.is(Opcode::ICmp) || it.is(Opcode::FCmp))
    };
    recipe.is(Opcode::Or)
        && recipe.exactly().is_some_and(|[a, b]| are_opposite(plan, a, b) && (is_mask(a) || is_mask(b)))
}

fn equal_value(plan: &Plan, recipe: &Recipe) -> Option<ValueId> {
    use Opcode::*;
    let int = |value: ValueId| plan[value].as_int();
    let operands: smallvec::SmallVec<[ValueId; 4]> = recipe.operands().collect();
    let either = |a, b, rule: &dyn Fn(ValueId, ValueId) -> Option<ValueId>| rule(a, b).or_else(|| rule(b, a));
    match (recipe.kind, &operands[..]) {
        (Kind::Op(Add | Xor), &[a, b]) => either(a, b, &|x, c| (int(c) == Some(0)).then_some(x)),
        (Kind::Op(Sub | Shl | LShr | AShr), &[a, b]) => (int(b) == Some(0)).then_some(a),
        (Kind::Op(UDiv | SDiv), &[a, b]) => (int(b) == Some(1)).then_some(a),
        (Kind::Op(Mul), &[a, b]) => either(a, b, &|x, c| [c, x].get(usize::try_from(int(c)?).ok()?).copied()),
        (Kind::Op(FAdd), &[a, b]) => {
            either(a, b, &|x, c| (plan[c].spelling == Spelling::Float { is_negative_zero: true }).then_some(x))
        }
        (Kind::Op(And | Or) | Kind::LogicalAnd, &[a, b]) if a == b => Some(a),
        (Kind::Op(And) | Kind::LogicalAnd, &[a, b]) => either(a, b, &|x, c| match int(c)? {
            0 => Some(c),
            -1 => Some(x),
            _ => None,
        }),
        (Kind::Op(Or), &[a, b]) => either(a, b, &|x, c| match int(c) {
            Some(0) => Some(x),
            Some(-1) => Some(c),
            _ => {
                let ([mask, one], [same, other]) =
                    (operands_of(plan, x, Kind::LogicalAnd)?, operands_of(plan, c, Kind::LogicalAnd)?);
                (mask == same && are_opposite(plan, one, other)).then_some(mask)
            }
        }),
        (Kind::Not | Kind::Reverse, &[a]) => operands_of(plan, a, recipe.kind).map(|[inner]| inner),
        (Kind::Op(Select), &[_, a, b]) if a == b => Some(a),
        (Kind::Op(Select), &[condition, a, b]) => int(condition).map(|holds| if holds != 0 { a } else { b }),
        (Kind::Blend, &[first, ..]) => recipe.blended().all(|(value, _)| value == first).then_some(first),
        _ => None,
    }
}
