//! How many times the loop runs, from the comparison that ends it.

use super::affine::{Analysis, View, Wrap};
use super::expand::Expander;
use super::nest::name;
use crate::ir::{Opcode, Predicate, Type, sign_extend};
use crate::plan::{Kind, NewRecipe, NodeId, Plan, Symbol, ValueId};
use crate::transform::sum::Sum;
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
    /// Another test may end the loop before this one is made.
    pub may_be_poison: bool,
}

/// A condition, and the value for which the loop ends.
#[derive(Clone, Copy)]
pub(super) struct Test {
    pub condition: ValueId,
    pub ends_on: bool,
}

pub(super) fn latch_test(plan: &Plan, region: NodeId) -> Option<Test> {
    let condition = plan[plan.branch(plan.exiting_block(region))?].operand(0)?;
    Some(Test { condition, ends_on: true })
}

/// The parts of a test, any of which ends the loop: those that a counter decides, and the others.
pub(super) fn split(analysis: &mut Analysis, region: NodeId, test: Test) -> (Vec<Count>, Vec<Test>) {
    const MOST_PARTS: usize = 16;
    let plan = analysis.plan;
    let (mut work, mut counts, mut others) = (vec![(test, false)], Vec::new(), Vec::new());
    let truth = |value: ValueId| plan[value].as_int().map(|number| number != 0);
    while let Some((test @ Test { condition, ends_on }, may_be_poison)) = work.pop() {
        let recipe = plan.definer(condition).filter(|_| work.len() + counts.len() + others.len() < MOST_PARTS);
        let operands: Vec<_> = recipe.iter().flat_map(|recipe| recipe.operands()).collect();
        let part = |condition| Test { condition, ends_on };
        match (recipe.map(|recipe| recipe.kind), &operands[..], ends_on) {
            _ if truth(condition) == Some(!ends_on) => {}
            (Some(Kind::Not), &[inner], _) => work.push((Test { condition: inner, ends_on: !ends_on }, may_be_poison)),
            (Some(Kind::Op(Opcode::Xor)), &[inner, all], _) if truth(all) == Some(true) => {
                work.push((Test { condition: inner, ends_on: !ends_on }, may_be_poison))
            }
            (Some(Kind::Op(Opcode::Or)), &[a, b], true) | (Some(Kind::Op(Opcode::And)), &[a, b], false) => {
                work.extend([(part(a), may_be_poison), (part(b), may_be_poison)])
            }
            (Some(Kind::Op(Opcode::Select)), &[a, fixed, b], true)
            | (Some(Kind::Op(Opcode::Select)), &[a, b, fixed], false)
                if truth(fixed) == Some(ends_on) =>
            {
                work.extend([(part(a), may_be_poison), (part(b), true)])
            }
            (Some(Kind::Op(Opcode::ICmp)), &[a, b], _) if recipe.and_then(|it| it.predicate()).is_some() => {
                let predicate = recipe.and_then(|it| it.predicate()).unwrap_or(Predicate::Eq);
                let goes_on = predicate.outcomes().map(|holds| holds != ends_on);
                let [less, equal, greater] = goes_on;
                let found = count(analysis, region, [a, b], goes_on, predicate.is_signed())
                    .or_else(|| count(analysis, region, [b, a], [greater, equal, less], predicate.is_signed()));
                match found {
                    Some(count) => counts.push(Count { may_be_poison, ..count }),
                    None => others.push(test),
                }
            }
            _ => others.push(test),
        }
    }
    (counts, others)
}

pub(super) fn unknown<T>(plan: &Plan, condition: ValueId) -> Result<T, PassError> {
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
    Some(Count { from, to, step, bits, goes_on, wraps, may_be_poison: false })
}

impl Count {
    /// A counter that must equal its bound may step over it, if something else ends the loop.
    pub fn may_miss_its_bound(&self) -> bool {
        self.goes_on == Predicate::Ne && self.step != Sum::from(1)
    }

    /// A bound on the number of iterations, where both ends are constants.
    pub fn most_iterations(&self) -> Option<i128> {
        let distance = i128::from(self.to.plus(&self.from, -1).as_constant()?);
        let step = i128::from(self.step.as_constant()?);
        let back_edges = match self.goes_on {
            _ if step <= 0 || !(0..1 << (self.bits - 1)).contains(&distance) || !self.wraps.is_empty() => return None,
            Predicate::Ne if distance % step != 0 => return None,
            Predicate::Ne => distance / step,
            Predicate::Ult | Predicate::Slt => (distance + step - 1) / step,
            _ => distance / step + 1,
        };
        Some(back_edges + 1)
    }

    /// As [`most_back_edges`](Self::most_back_edges), where the sum is the number itself and not only its low bits.
    pub fn most_back_edges_exactly(&self) -> Option<Sum> {
        self.most_back_edges().filter(|_| self.bits == 64)
    }

    /// A bound on how often the back edge is taken, where the counter moves by one.
    pub fn most_back_edges(&self) -> Option<Sum> {
        let is_inclusive = matches!(self.goes_on, Predicate::Ule | Predicate::Sle);
        (self.step == Sum::from(1) && self.wraps.is_empty())
            .then(|| self.to.plus(&self.from, -1).plus(&i64::from(is_inclusive).into(), 1))
    }
}

/// Computes the trip count in the entry block, as an `i64`, and declares it.
pub(super) fn emit(
    plan: &mut Plan,
    expander: &mut Expander,
    counts: &[Count],
    invariant: &[Test],
) -> Result<ValueId, PassError> {
    let trip_count = match counts {
        [only @ Count { goes_on: Predicate::Ne, .. }]
            if only.step == Sum::from(1)
                && !only.may_be_poison
                && invariant.is_empty()
                && (only.bits == 64 || is_small(only)) =>
        {
            expander.sum(plan, &only.to.plus(&only.from, -1).plus(&1.into(), 1), &Type::I64)?
        }
        _ => {
            let mut least = None;
            for count in counts {
                let mut taken = back_edges(plan, expander, count)?;
                if count.may_be_poison && plan[taken].as_int().is_none() {
                    taken = expander.emit(plan, NewRecipe::new(Opcode::Freeze, [taken]), &Type::Int(count.bits))?;
                }
                let taken = expander.cast(plan, taken, true, &Type::I64)?;
                least = Some(least.map_or(Ok(taken), |other| {
                    expander.emit(plan, NewRecipe::call("llvm.umin.i64", [other, taken]), &Type::I64)
                })?);
            }
            let [zero, one] = [0, 1].map(|number| plan.integer(number, Some(Type::I64)));
            for test in invariant {
                let condition = expander.invariant(plan, test.condition)?;
                let condition = expander.emit(plan, NewRecipe::new(Opcode::Freeze, [condition]), &Type::BOOL)?;
                let arms = if test.ends_on { [Some(zero), least] } else { [least, Some(zero)] };
                let choice = NewRecipe::new(Opcode::Select, [condition].into_iter().chain(arms.into_iter().flatten()));
                least = Some(expander.emit(plan, choice, &Type::I64)?);
            }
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
            // A loop that ends in its first iteration may never use its step, which may then be poison.
            step = expander.emit(plan, NewRecipe::new(Opcode::Freeze, [step]), &ty)?;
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
