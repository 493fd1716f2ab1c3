//! Recognizes a minimum or maximum that other values follow, as the index of the least element does.

use rustc_hash::FxHashSet;

use super::nest::Nest;
use crate::ir::{Flags, Opcode, Predicate};
use crate::plan::{Plan, Recipe, RecipeId, ReductionOp, ValueId};

/// One comparison decides, in each iteration, whether a new value beats the best so far.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct MinMaxIndex {
    /// The phi of the best value.
    pub best: RecipeId,
    pub comparison: ValueId,
    /// The comparison's result when the new value wins.
    pub wins_on: bool,
    pub op: ReductionOp,
    /// Of equal values, the first stays.
    pub is_strict: bool,
}

/// The selection for the best value `phi`, and the phis that follow it. `chain` is what depends on `phi`.
///
/// A plain minimum or maximum that needs no order is left to be an ordinary reduction.
pub(super) fn recognize(
    plan: &Plan,
    nest: &Nest,
    phi: RecipeId,
    chain: &FxHashSet<ValueId>,
) -> Option<(MinMaxIndex, Vec<RecipeId>)> {
    let (best, next) = (plan[phi].result()?, plan[phi].operand(1)?);
    let compare = plan.users(best).find(|user| user.predicate().is_some())?;
    let (comparison, predicate, [left, right]) = (compare.result()?, compare.predicate()?, compare.exactly()?);
    let (update, new) = (plan.definer(next)?, if left == best { right } else { left });
    let is_own_loop = |recipe: &Recipe| plan[recipe.block].parent == Some(nest.region);
    if chain.contains(&new) || !is_own_loop(compare) || !is_own_loop(update) {
        return None;
    }
    let mut choices = Vec::new();
    for select in plan.users(comparison) {
        let [_, then, otherwise] = select.exactly().filter(|_| select.is(Opcode::Select))?;
        let carrier = plan[select.result()?]
            .uses()
            .iter()
            .map(|used| used.recipe)
            .find(|&it| plan[it].kind.is_phi() && plan[it].block == nest.header)?;
        let kept = plan[carrier].result()?;
        let (wins_on, taken) = if otherwise == kept { (true, then) } else { (false, otherwise) };
        if ![then, otherwise].contains(&kept) || chain.contains(&taken) || (carrier == phi && taken != new) {
            return None;
        }
        choices.push((carrier, wins_on, taken));
    }
    let wins_on = choices.first()?.1;
    let [less, equal, greater] = predicate.outcomes().map(|holds| holds == wins_on);
    let is_minimum = if left == new { less } else { greater };
    let is_float = compare.is(Opcode::FCmp);
    let op = ReductionOp::Extreme(match (is_float, predicate.is_signed(), is_minimum) {
        (true, _, true) => "minnum",
        (true, _, false) => "maxnum",
        (_, true, true) => "smin",
        (_, true, false) => "smax",
        (_, _, true) => "umin",
        (_, _, false) => "umax",
    });
    let flags = compare.flags | update.flags;
    let is_ordered = matches!(predicate, Predicate::Ogt | Predicate::Oge | Predicate::Olt | Predicate::Ole);
    // A NaN that won would lose to whatever comes next.
    let may_nan_win = is_float && is_ordered != wins_on && !flags.contains(Flags::NNAN);
    let needs_no_order = !is_float || flags.contains(Flags::NNAN | Flags::NSZ);
    let is_selected = choices.iter().any(|choice| choice.0 == phi);
    let is_called = needs_no_order
        && update.callee().is_some()
        && update.flags.contains(compare.flags & (Flags::NNAN | Flags::NINF))
        && plan.reduction_op(update) == Some(op)
        && [new, best].iter().all(|&value| update.operands().take(2).any(|it| it == value));
    let followers: Vec<_> = choices.iter().map(|choice| choice.0).filter(|&carrier| carrier != phi).collect();
    let members: Vec<_> = followers.iter().copied().chain([phi]).collect();
    // Each lane has its own best so far, so nothing else may look at one.
    let is_private = |&member: &RecipeId| {
        let (own, next) = (plan[member].results[0], plan[member].operands[1].value);
        plan.users(own).all(|user| user.result() == Some(next) || (member == phi && user.result() == Some(comparison)))
            && plan[next]
                .uses()
                .iter()
                .all(|used| used.recipe == member || !nest.contains(plan, plan[used.recipe].block))
    };
    let is_selection = less != greater
        && !may_nan_win
        && plan[best].ty().is_some_and(|ty| !ty.is_ptr())
        && (is_selected || is_called)
        && choices
            .iter()
            .all(|choice| choice.1 == wins_on && members.iter().all(|&it| plan[it].result() != Some(choice.2)))
        && members.iter().all(is_private)
        && !(followers.is_empty() && needs_no_order);
    is_selection.then_some((MinMaxIndex { best: phi, comparison, wins_on, op, is_strict: !equal }, followers))
}
