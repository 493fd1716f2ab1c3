//! `licm`.

use super::{Pass, PassError};
use crate::plan::{At, Effect, Kind, NodeKind, Plan};

/// Hoists recipes whose operands do not change in a loop region to the block before it, from the inside out.
///
/// The region must follow one block. Only unmasked recipes that cannot trap, and that do not depend on the lane or
/// the part, are moved. Plain cycles and replicate regions are left alone.
#[derive(Clone, Copy, Debug, Default)]
pub struct Licm;

impl Pass for Licm {
    fn name(&self) -> &str {
        "licm"
    }

    fn run(&self, plan: &mut Plan) -> Result<bool, PassError> {
        let mut changed = false;
        for region in plan.walk_deep(None).into_iter().rev() {
            let (NodeKind::Loop, &[preheader]) = (plan[region].kind, plan[region].predecessors()) else { continue };
            if plan[preheader].is_region() {
                continue;
            }
            let recipes: Vec<_> =
                plan.walk_shallow(Some(region)).into_iter().flat_map(|block| plan.recipes_in(block)).collect();
            for id in recipes {
                let recipe = &plan[id];
                let is_lanewise = matches!(
                    recipe.kind,
                    Kind::Op(_)
                        | Kind::Not
                        | Kind::LogicalAnd
                        | Kind::LogicalOr
                        | Kind::Blend
                        | Kind::Broadcast
                        | Kind::StepVector
                );
                let is_outside = |operand| plan.defining_node(operand).is_none_or(|node| !plan.lies_in(node, region));
                if is_lanewise
                    && !recipe.kind.is_phi()
                    && recipe.effect() == Effect::Pure
                    && recipe.mask().is_none()
                    && recipe.operands().all(is_outside)
                {
                    plan.move_recipe(id, At::BeforeBranch(preheader))?;
                    changed = true;
                }
            }
        }
        Ok(changed)
    }
}
