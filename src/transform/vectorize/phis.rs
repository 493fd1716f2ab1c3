//! Sorts the header's phis into inductions, reductions and fixed-order recurrences.

use rustc_hash::{FxHashMap, FxHashSet};

use super::affine::{Analysis, View};
use super::min_max_index;
use super::nest::name;
use super::reduction::{self, Reduction, Way};
use crate::ir::{Flags, Opcode};
use crate::plan::{RecipeId, ValueId};
use crate::transform::sum::Sum;
use crate::transform::{PassError, decline};

pub(super) enum Class {
    /// An integer or a pointer that each iteration adds this to.
    Induction(Sum),
    /// A float that this `fadd` or `fsub` advances by an invariant.
    FloatInduction(RecipeId, ValueId),
    Reduction(Reduction),
    /// The phi is the value that something else had in the iteration before.
    Recurrence,
}

pub(super) fn classify(analysis: &mut Analysis) -> Result<Vec<(RecipeId, Class)>, PassError> {
    let (plan, nest) = (analysis.plan, analysis.nest);
    const MOST_PHIS: usize = 256;
    if plan.phis(nest.header).nth(MOST_PHIS).is_some() {
        return decline(format!("a loop with more than {MOST_PHIS} header phis is not widened; split it"));
    }
    let mut selections = FxHashMap::default();
    for phi in plan.phis(nest.header).filter(|&phi| plan.users(plan[phi].results[0]).any(|it| it.predicate().is_some()))
    {
        if let Some((selection, followers)) =
            min_max_index::recognize(plan, nest, phi, &dependents(analysis, plan[phi].results[0]))
        {
            selections.extend(followers.into_iter().chain([phi]).map(|member| (member, selection)));
        }
    }
    let class_of = |id: RecipeId| {
        if let Some(&selection) = selections.get(&id) {
            let reduction = Reduction { way: Way::Winner(selection), stores: Vec::new(), flags: Flags::empty() };
            return Ok((id, Class::Reduction(reduction)));
        }
        let (phi, next) = (plan[id].results[0], plan[id].operands[1].value);
        if let Some((_, step)) = analysis.induction(phi, View::Wrapping) {
            return Ok((id, Class::Induction(step)));
        }
        let advance = plan.defining_recipe(next).filter(|&it| plan[it].flags.contains(Flags::REASSOC));
        let step = advance.and_then(|it| match (plan[it].opcode()?, plan[it].exactly()?) {
            (Opcode::FAdd | Opcode::FSub, [same, step]) | (Opcode::FAdd, [step, same])
                if same == phi && nest.is_invariant(plan, step) =>
            {
                Some(step)
            }
            _ => None,
        });
        if let Some((advance, step)) = advance.zip(step) {
            return Ok((id, Class::FloatInduction(advance, step)));
        }
        let chain = dependents(analysis, phi);
        if chain.contains(&next) {
            return Ok((id, Class::Reduction(reduction::recognize(analysis, id, &chain)?)));
        }
        if nest.has_inner_loops {
            return decline(format!(
                "{} is a recurrence, which is widened only in an innermost loop; the inner loop has a plan of its own",
                name(plan, phi)
            ));
        }
        Ok((id, Class::Recurrence))
    };
    plan.phis(nest.header).map(class_of).collect()
}

/// `phi`, and the values of the same iteration that are computed from it.
fn dependents(analysis: &Analysis, phi: ValueId) -> FxHashSet<ValueId> {
    let (plan, nest) = (analysis.plan, analysis.nest);
    let (mut found, mut work) = (FxHashSet::from_iter([phi]), vec![phi]);
    while let Some(value) = work.pop() {
        let users = plan
            .users(value)
            .filter(|user| nest.contains(plan, user.block) && !(user.kind.is_phi() && user.block == nest.header));
        work.extend(users.filter_map(|user| user.result()).filter(|&result| found.insert(result)));
    }
    found
}
