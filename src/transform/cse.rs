//! `cse`.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Pass, PassError};
use crate::ir::{Class, Opcode};
use crate::plan::{Detail, DominatorTree, Effect, Kind, Plan, Recipe, RecipeId, Traits, ValueId};

/// Replaces a recipe by an equal one that dominates it. Loads, phis and unknown recipes stay.
///
/// It has no preconditions. A dump leaves out types, so there two recipes count as equal only if their operands settle
/// the type, or both stand for the same IR instruction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cse;

impl Pass for Cse {
    fn name(&self) -> &str {
        "cse"
    }

    fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
        let tree = DominatorTree::new(plan);
        #[expect(clippy::mutable_key_type, reason = "a `Detail` caches only what its own text says")]
        let mut candidates = FxHashMap::<_, Vec<RecipeId>>::default();
        let mut replaced = FxHashMap::<ValueId, ValueId>::default();
        let mut redundant = Vec::new();
        // In the tree's preorder, a candidate that fails to dominate one recipe dominates no later one.
        for id in tree.inner.dominators.preorder().into_iter().flat_map(|number| plan.recipes_in(tree.node(number))) {
            let recipe = &plan[id];
            let is_value = matches!(recipe.effect(), Effect::Pure | Effect::Traps)
                && !recipe.kind.is_phi()
                && recipe.detail != Detail::Opaque;
            let Some((&[result], identity)) =
                is_value.then(|| Some((recipe.results(), hidden_identity(plan, recipe)?))).flatten()
            else {
                continue;
            };
            let operands: SmallVec<[ValueId; 3]> =
                recipe.operands().map(|value| *replaced.get(&value).unwrap_or(&value)).collect();
            let key = (
                recipe.kind,
                recipe.form,
                recipe.flags,
                &recipe.detail,
                recipe.traits,
                plan[result].ty(),
                identity,
                operands,
            );
            let earlier = candidates.entry(key).or_default();
            // A value stays in its loop: outside, it would be that of the last iteration's last part only.
            let serves = |other: RecipeId| {
                let home = plan[other].block;
                tree.dominates(home, recipe.block)
                    && plan[home].parent.is_none_or(|region| plan.lies_in(recipe.block, region))
            };
            while earlier.pop_if(|other| !serves(*other)).is_some() {}
            match earlier.last() {
                Some(&other) => {
                    replaced.insert(result, plan[other].results[0]);
                    redundant.push(id);
                }
                None => earlier.push(id),
            }
        }
        drop((candidates, tree));
        for &recipe in &redundant {
            let result = plan[recipe].results[0];
            plan.replace_uses(result, replaced[&result])?;
        }
        plan.erase_all(&redundant)?;
        Ok(!redundant.is_empty())
    }
}

/// What must also match when the text leaves out a type or a predicate: the IR instruction's name.
/// `None` if there is not even that.
fn hidden_identity<'p>(plan: &'p Plan, recipe: &Recipe) -> Option<&'p str> {
    let result = &plan[recipe.result()?];
    let is_literal = |value: ValueId| plan[value].spelling.is_literal();
    let has_typed_operand =
        |from: usize| recipe.operands().skip(from).any(|value| !is_literal(value) || plan[value].ty().is_some());
    let is_settled = match (recipe.kind, recipe.opcode().map(Opcode::class)) {
        (Kind::Op(Opcode::GetElementPtr), _) => matches!(recipe.detail, Detail::Steps(_) | Detail::Element(_)),
        (Kind::ExpandScev, _) if recipe.detail == Detail::None => return None,
        (Kind::VectorPointer, _) if recipe.operands.len() == 1 && !recipe.traits.contains(Traits::BACKWARDS) => true,
        (Kind::VectorPointer | Kind::VectorEndPointer | Kind::ReverseVectorPointer, _) => {
            matches!(recipe.detail, Detail::Bytes(_))
        }
        (Kind::Op(Opcode::ICmp | Opcode::FCmp), _) => recipe.predicate().is_some() && has_typed_operand(0),
        _ if result.ty().is_some() || matches!(recipe.detail, Detail::Stated(_)) => true,
        (Kind::Op(Opcode::Select), _) => has_typed_operand(1),
        (_, Some(Class::IntBinary | Class::FloatBinary)) => has_typed_operand(0),
        (
            Kind::Not
            | Kind::LogicalAnd
            | Kind::PtrAdd
            | Kind::ScalarSteps
            | Kind::Reverse
            | Kind::Splice
            | Kind::Broadcast
            | Kind::Unpack,
            _,
        )
        | (
            Kind::ExtractLastPart
            | Kind::ExtractLastLane
            | Kind::ExtractLastElement
            | Kind::ExtractFromEnd
            | Kind::WideCanonicalIv,
            _,
        ) => has_typed_operand(0),
        _ => false,
    };
    if is_settled { Some("") } else { result.ir_text() }
}
