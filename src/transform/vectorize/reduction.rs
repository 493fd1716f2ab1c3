//! Recognizes a reduction: a phi whose value only flows, through one kind of operation, into its next value.

use rustc_hash::{FxHashMap, FxHashSet};

use super::affine::{Affine, Analysis, View, Wrap};
use super::conditions;
use super::min_max_index::MinMaxIndex;
use super::nest::name;
use crate::ir::{Flags, Opcode};
use crate::plan::{Plan, Recipe, RecipeId, ReductionOp, ValueId};
use crate::transform::{PassError, decline};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    /// Each lane has a partial result, and they are combined after the loop.
    ByLane(ReductionOp),
    /// Floats that may not be reassociated are taken in one at a time, in the loop.
    InOrder(ReductionOp),
    /// The result is this invariant if any iteration chose it.
    AnyOf(ValueId),
    /// The result is the last value of an induction that an iteration chose.
    FindLast { rising: bool },
    /// The result is the last value that an iteration chose, whatever it is.
    Last,
    /// The result is the value that the winning iteration chose.
    Winner(MinMaxIndex),
}

pub(super) struct Reduction {
    pub way: Way,
    /// Stores of the running value to an invariant address. Only the last iteration's counts.
    pub stores: Vec<RecipeId>,
    pub flags: Flags,
}

/// `chain` holds the phi and all that depends on it.
pub(super) fn recognize(
    analysis: &mut Analysis,
    phi: RecipeId,
    chain: &FxHashSet<ValueId>,
) -> Result<Reduction, PassError> {
    let (plan, nest) = (analysis.plan, analysis.nest);
    let (value, next) = (plan[phi].results[0], plan[phi].operands[1].value);
    let fail = |why: String| {
        decline(format!("the phi {} is no induction or recurrence, and no reduction either: {why}", name(plan, value)))
    };
    let mut reduction = Reduction { way: Way::FindLast { rising: true }, stores: Vec::new(), flags: Flags::FAST };
    let (mut ops, mut choices, mut compares) = (Vec::new(), Vec::new(), false);
    // What the start value meets, if it can pass through the loop untouched.
    let mut passing_flags = Flags::FAST;
    // How many operations lie on the longest way from the phi to each value.
    let mut depths = FxHashMap::from_iter([(value, 0)]);
    for &id in &nest.recipes {
        let recipe = &plan[id];
        let inputs: Vec<usize> =
            recipe.operands().enumerate().filter(|it| chain.contains(&it.1)).map(|it| it.0).collect();
        if inputs.is_empty() || id == phi || super::nest::is_hint(recipe) {
            continue;
        }
        let depth = recipe.operands().filter_map(|operand| depths.get(&operand).copied()).max().unwrap_or(0);
        let is_last_store =
            recipe.stored_value() == Some(next) && nest.unconditional.contains(&recipe.block) && inputs == [0];
        let is_plain =
            plan[recipe.block].parent == Some(nest.region) && !(recipe.block == nest.header && recipe.kind.is_phi());
        let op = plan.reduction_op(recipe).filter(|_| accumulates(recipe, &inputs));
        let first_arm = usize::from(recipe.is(Opcode::Select));
        if is_plain && is_last_store && recipe.address().is_some_and(|address| nest.is_invariant(plan, address)) {
            reduction.stores.push(id);
            continue;
        } else if let Some(op) = op.filter(|_| is_plain) {
            ops.push(op);
            compares |= first_arm == 1;
            let compared =
                recipe.operand(0).and_then(|it| plan.definer(it)).filter(|_| first_arm == 1).map(|it| it.flags);
            reduction.flags &= recipe.flags | compared.unwrap_or_default();
        } else if is_plain && (recipe.is(Opcode::Select) || recipe.is(Opcode::Phi)) && inputs[0] >= first_arm {
            passing_flags &= recipe.flags;
            choices.extend(recipe.operands().skip(first_arm).filter(|arm| !chain.contains(arm)));
        } else if !is_plain || !only_picks_extreme(plan, recipe) {
            return fail(format!(
                "a `{}` needs its value in the middle of the loop; a running result cannot be widened, so give it a loop of its own",
                recipe.kind.name()
            ));
        }
        depths.extend(recipe.result().map(|result| (result, depth + usize::from(op.is_some()))));
    }
    let leaves = |&&link: &&ValueId| link != next && plan.users(link).any(|user| !nest.contains(plan, user.block));
    if let Some(&partial) = chain.iter().filter(leaves).min() {
        return fail(format!(
            "the partial result {} is used after the loop; use the whole result instead",
            name(plan, partial)
        ));
    }
    ops.dedup();
    choices.dedup();
    let is_float = plan[value].ty().is_some_and(|ty| ty.is_float());
    reduction.way = match (&ops[..], &choices[..]) {
        (&[op @ ReductionOp::Arithmetic(_)], []) if is_float && !reduction.flags.contains(Flags::REASSOC) => {
            match depths[&next] {
                1 => Way::InOrder(op),
                _ if plan.scalar_loop.as_ref().is_some_and(|scalar| scalar.allows_reordering) => {
                    reduction.flags |= Flags::REASSOC;
                    Way::ByLane(op)
                }
                _ => {
                    return fail(
                        "one iteration adds several floats, in an order that may not change; allow `reassoc`, or add `#pragma clang loop vectorize(enable)`".into(),
                    );
                }
            }
        }
        (&[ReductionOp::Extreme(_)], [])
            if is_float && compares && !reduction.flags.contains(Flags::NNAN | Flags::NSZ) =>
        {
            return fail(
                "here a NaN or a zero's sign makes the order matter; call `fmin` or `fmax`, or allow `nnan nsz`".into(),
            );
        }
        (&[op], []) => Way::ByLane(op),
        ([], &[chosen]) if nest.is_invariant(plan, chosen) => Way::AnyOf(chosen),
        ([], &[chosen]) => direction(analysis, chosen).map_or(Way::Last, |rising| Way::FindLast { rising }),
        ([], _) => Way::Last,
        _ => return fail("it mixes several kinds of operation; give each a variable of its own".into()),
    };
    if !is_float {
        reduction.flags = Flags::empty();
    } else if let [ReductionOp::Arithmetic(_)] = ops[..] {
        reduction.flags -= (Flags::NSZ | Flags::NNAN | Flags::NINF) - passing_flags;
    }
    Ok(reduction)
}

/// Whether the running value enters the operation once, in a place that allows regrouping.
fn accumulates(recipe: &Recipe, inputs: &[usize]) -> bool {
    match recipe.opcode() {
        Some(Opcode::Sub | Opcode::FSub) => inputs == [0],
        Some(Opcode::Select) => matches!(inputs, [0, _]),
        Some(Opcode::Call) if recipe.intrinsic() == Some("fmuladd") => inputs == [2],
        _ => inputs.len() == 1,
    }
}

/// Whether this is the comparison of `a < b ? a : b`, and of nothing else.
fn only_picks_extreme(plan: &Plan, recipe: &Recipe) -> bool {
    let picks = |user: &Recipe| user.is(Opcode::Select) && plan.reduction_op(user).is_some();
    recipe.predicate().is_some() && recipe.result().is_some_and(|condition| plan.users(condition).all(picks))
}

impl Plan {
    /// Whether an operation with one of `flags` leads to `value`, since the last phi, load or `freeze`.
    fn rests_on(&self, value: ValueId, flags: Flags) -> bool {
        let (mut work, mut seen) = (vec![value], FxHashSet::default());
        while let Some(value) = work.pop() {
            let computes = |it: &&Recipe| !it.kind.is_phi() && !it.is(Opcode::Load) && !it.is(Opcode::Freeze);
            match self.definer(value).filter(computes).filter(|_| seen.insert(value)) {
                Some(definer) if definer.flags.intersects(flags) => return true,
                Some(definer) => work.extend(definer.operands()),
                None => {}
            }
        }
        false
    }
}

/// Whether `value` rises or falls with each iteration. The end of the range that it starts from must mean "none".
fn direction(analysis: &mut Analysis, value: ValueId) -> Option<bool> {
    let bits =
        analysis.bits(value).filter(|&bits| bits > 1 && analysis.plan[value].ty().is_some_and(|ty| ty.is_int()))?;
    let Affine { sum, unless_wrapped } = analysis.affine(value, View::Wrapping)?;
    let (start, step) = sum.split(analysis.nest.region);
    let step = crate::ir::sign_extend(step.as_constant().filter(|_| start.counters().next().is_none())?.into(), bits);
    let is_an_end = |start: i64| crate::ir::sign_extend(start.into(), bits).unsigned_abs() + 1 >= 1 << (bits - 1);
    if step == 0 || start.as_constant().is_some_and(is_an_end) {
        return None;
    }
    // A value that is poison at first and sound later would spoil the greatest of all that were chosen.
    let rises_from_zero = step > 0 && start.as_constant().is_some_and(|start| start >= 0);
    if !rises_from_zero && analysis.plan.rests_on(value, Flags::NUW) {
        return None;
    }
    unless_wrapped.iter().for_each(|wrap| analysis.assume_no_wrap(wrap));
    let starts_inside = start.as_constant().is_some_and(|start| start.unsigned_abs() < 1 << (bits - 2));
    if !(starts_inside && analysis.affine(value, View::Signed).is_some_and(|exact| exact.unless_wrapped.is_empty())) {
        let wrap = Wrap { value, sum, bits, signed: true };
        let text = format!("{} stays inside the signed range of its type", name(analysis.plan, value));
        analysis.assume(text, conditions::known(conditions::stays_off_the_ends(analysis, &wrap)));
    }
    Some(step > 0)
}
