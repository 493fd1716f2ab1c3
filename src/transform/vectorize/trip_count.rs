//! How many times the loop runs, from the comparison that ends it.

use super::affine::{Analysis, View, Wrap};
use super::expand::Expander;
use super::nest::name;
use super::sum::Sum;
use crate::ir::{Opcode, Predicate, Type, sign_extend};
use crate::plan::{Kind, NewRecipe, NodeId, Plan, Symbol, ValueId};
use crate::transform::{PassError, decline};

/// The loop goes on while a counter has not reached a bound. A count down has its two ends swapped.
pub(super) struct Count {
    from: Sum,
    to: Sum,
    /// Positive, if the loop is finite.
    step: Sum,
    bits: u32,
    /// `Ne`, or a "less" predicate.
    goes_on: Predicate,
    /// The count is right only while these do not wrap.
    pub wraps: Vec<Wrap>,
}

/// The loop ends when the first of the counts does.
pub(super) fn find(analysis: &mut Analysis, region: NodeId) -> Result<Vec<Count>, PassError> {
    const MOST_CONDITIONS: usize = 8;
    let plan = analysis.plan;
    let branch = plan.branch(plan.exiting_block(region)).and_then(|branch| plan[branch].operand(0));
    // Conditions, each with the value for which the loop ends.
    let (mut work, mut counts) = (Vec::from_iter(branch.map(|condition| (condition, true))), Vec::new());
    while let Some((condition, ends_on)) = work.pop() {
        let recipe = plan.definer(condition).filter(|_| work.len() + counts.len() < MOST_CONDITIONS);
        let operands: Vec<_> = recipe.iter().flat_map(|recipe| recipe.operands()).collect();
        match (recipe.map(|recipe| recipe.kind), &operands[..], ends_on) {
            (Some(Kind::Not), &[inner], _) => work.push((inner, !ends_on)),
            (Some(Kind::Op(Opcode::Or)), &[a, b], true) | (Some(Kind::Op(Opcode::And)), &[a, b], false) => {
                work.extend([(a, ends_on), (b, ends_on)])
            }
            (Some(Kind::Op(Opcode::ICmp)), &[a, b], _) if recipe.and_then(|it| it.predicate()).is_some() => {
                let predicate = recipe.and_then(|it| it.predicate()).unwrap_or(Predicate::Eq);
                let goes_on = predicate.outcomes().map(|holds| holds != ends_on);
                let [less, equal, greater] = goes_on;
                let found = count(analysis, region, [a, b], goes_on, predicate.is_signed())
                    .or_else(|| count(analysis, region, [b, a], [greater, equal, less], predicate.is_signed()));
                counts.push(found.map_or_else(|| unknown(plan, condition), Ok)?);
            }
            _ => return unknown(plan, condition),
        }
    }
    Ok(counts)
}

fn unknown<T>(plan: &Plan, condition: ValueId) -> Result<T, PassError> {
    decline(format!(
        "the trip count is unknown: {} must compare a counter that has a fixed step with a bound that the loop neither loads nor changes",
        name(plan, condition)
    ))
}

fn count(
    analysis: &mut Analysis,
    region: NodeId,
    [counter, bound]: [ValueId; 2],
    goes_on: [bool; 3],
    signed: bool,
) -> Option<Count> {
    let bits = analysis.bits(counter)?;
    let (moving, end) = (analysis.affine(counter, View::Wrapping)?, analysis.affine(bound, View::Wrapping)?.sum);
    let (start, step) = moving.sum.split(region);
    let is_exact =
        moving.unless_wrapped.is_empty() || start.as_constant().is_some_and(|start| (0..128).contains(&start));
    if end.counters().chain(start.counters()).next().is_some() || !is_exact {
        return None;
    }
    let stride = step.as_constant().map(|step| sign_extend(step.into(), bits) as i64);
    let (rising, inclusive) = match goes_on {
        [true, false, true] => (stride? > 0, None),
        [true, equal, false] => (true, Some(equal)),
        [false, equal, true] => (false, Some(equal)),
        _ => return None,
    };
    if stride.is_some_and(|stride| stride == 0 || (stride > 0) != rising) {
        return None;
    }
    let mut cannot_wrap = |view| analysis.affine(counter, view).is_some_and(|exact| exact.unless_wrapped.is_empty());
    // A step of one meets an excluded bound before it can wrap.
    let is_safe = (matches!(stride, Some(1 | -1)) && inclusive != Some(true))
        || ((signed || inclusive.is_none()) && cannot_wrap(View::Signed))
        || (!signed && cannot_wrap(View::Unsigned));
    let own = (!is_safe).then(|| Wrap { value: counter, sum: moving.sum.clone(), bits, signed });
    let wraps = moving.unless_wrapped.into_iter().chain(own).collect();
    let goes_on = match (inclusive, signed) {
        (None, _) => Predicate::Ne,
        (Some(false), false) => Predicate::Ult,
        (Some(true), false) => Predicate::Ule,
        (Some(false), true) => Predicate::Slt,
        (Some(true), true) => Predicate::Sle,
    };
    let step = Sum::default().plus(&stride.map_or(step, Sum::from), if rising { 1 } else { -1 });
    let (from, to) = if rising { (start, end) } else { (end, start) };
    Some(Count { from, to, step, bits, goes_on, wraps })
}

impl Count {
    /// A bound on how often the back edge is taken, where the counter moves by one.
    pub fn most_back_edges(&self) -> Option<Sum> {
        let is_inclusive = matches!(self.goes_on, Predicate::Ule | Predicate::Sle);
        (self.step == Sum::from(1) && self.wraps.is_empty())
            .then(|| self.to.plus(&self.from, -1).plus(&i64::from(is_inclusive).into(), 1))
    }
}

/// Computes the trip count in the entry block, as an `i64`, and declares it.
pub(super) fn emit(plan: &mut Plan, expander: &mut Expander, counts: &[Count]) -> Result<ValueId, PassError> {
    let trip_count = match counts {
        [only @ Count { goes_on: Predicate::Ne, .. }]
            if only.step == Sum::from(1) && (only.bits == 64 || is_small(only)) =>
        {
            expander.sum(plan, &only.to.plus(&only.from, -1).plus(&1.into(), 1), &Type::I64)?
        }
        _ => {
            let mut least = None;
            for count in counts {
                let taken = back_edges(plan, expander, count)?;
                let taken = expander.cast(plan, taken, true, &Type::I64)?;
                least = Some(least.map_or(Ok(taken), |other| {
                    expander.emit(plan, NewRecipe::call("llvm.umin.i64", [other, taken]), &Type::I64)
                })?);
            }
            let one = plan.integer(1, Some(Type::I64));
            expander.emit(
                plan,
                NewRecipe::new(Opcode::Add, least.into_iter().chain([one])).named("trip.count"),
                &Type::I64,
            )?
        }
    };
    plan.declare_as(Symbol::TripCount, trip_count);
    Ok(trip_count)
}

fn is_small(count: &Count) -> bool {
    count
        .to
        .plus(&count.from, -1)
        .as_constant()
        .is_some_and(|distance| distance >= 0 && distance >> count.bits.min(63) == 0)
}

fn back_edges(plan: &mut Plan, expander: &mut Expander, count: &Count) -> Result<ValueId, PassError> {
    let ty = Type::Int(count.bits);
    let (zero, one) = (plan.integer(0, Some(ty.clone())), plan.integer(1, Some(ty.clone())));
    let is_unit = count.step == Sum::from(1);
    let excludes_bound = matches!(count.goes_on, Predicate::Ult | Predicate::Slt);
    let distance = count.to.plus(&count.from, -1).plus(&i64::from(excludes_bound && !is_unit).into(), -1);
    let mut taken = expander.sum(plan, &distance, &ty)?;
    if !is_unit {
        let mut step = expander.sum(plan, &count.step, &ty)?;
        if count.step.as_constant().is_none() {
            // With a step of zero a finite loop runs once, and the division must not trap.
            step = expander.emit(plan, NewRecipe::call(&format!("llvm.umax.{ty}"), [step, one]), &ty)?;
        }
        taken = expander.emit(plan, NewRecipe::new(Opcode::UDiv, [taken, step]), &ty)?;
    }
    if count.goes_on == Predicate::Ne {
        return Ok(taken);
    }
    if !(is_unit && excludes_bound) {
        taken = expander.emit(plan, NewRecipe::new(Opcode::Add, [taken, one]), &ty)?;
    }
    let (from, to) = (expander.sum(plan, &count.from, &ty)?, expander.sum(plan, &count.to, &ty)?);
    let repeats = expander.emit(plan, NewRecipe::icmp(count.goes_on, from, to), &Type::BOOL)?;
    expander.emit(plan, NewRecipe::new(Opcode::Select, [repeats, taken, zero]), &ty)
}
