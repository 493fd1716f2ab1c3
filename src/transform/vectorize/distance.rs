//! How many iterations lie between two accesses that touch the same byte.

use rustc_hash::FxHashMap;

use super::access::Access;
use super::trip_count::Count;
use crate::plan::Plan;
use crate::transform::sum::{Factor, Sum};

/// Dependences longer than the most lanes and parts do not matter.
const FURTHEST: i128 = 1 << 16;

/// The value of a sum whose live-ins cancel out, by what the code before the loop computes them from.
fn settled(plan: &Plan, sum: &Sum) -> Option<i128> {
    let (mut constant, mut atoms) = (sum.constant, FxHashMap::<_, i64>::default());
    for (product, coefficient) in &sum.terms {
        let [Factor::Value { value, unsigned }] = product[..] else { return None };
        let definition = plan.scalar_loop.as_ref()?.definitions.get(&(value, unsigned))?;
        constant = constant.wrapping_add(definition.constant.wrapping_mul(*coefficient));
        for (atom, scale) in &definition.terms {
            let total = atoms.entry(atom).or_default();
            *total = total.wrapping_add(scale.wrapping_mul(*coefficient));
        }
    }
    atoms.values().all(|&total| total == 0).then_some(constant.into())
}

/// Whether two accesses with one step start further apart than the whole loop moves them, as `a[i]` and `a[i + n]` do.
fn are_out_of_reach(plan: &Plan, counts: &[Count], first: &Access, second: &Access) -> bool {
    let Some(step) = first.step.as_constant().filter(|_| first.step == second.step) else { return false };
    let leaves_room = |low: &Access, high: &Access, back_edges: &Sum| {
        let room = high.start.plus(&low.start, -1).plus(back_edges, step.wrapping_abs().wrapping_neg());
        settled(plan, &room).is_some_and(|room| room >= low.bytes)
    };
    // Where something else may end the loop, this count need not be one that memory could hold.
    let [count] = counts else { return false };
    let bound = count.most_back_edges_exactly();
    bound.is_some_and(|bound| leaves_room(first, second, &bound) || leaves_room(second, first, &bound))
}

/// The fewest iterations between two accesses that touch the same byte and that widening would reorder:
/// `u64::MAX` if there are none, and `None` if only the invariants' values could tell.
pub(super) fn distance(plan: &Plan, counts: &[Count], [first, second]: [&Access; 2], in_order: bool) -> Option<u64> {
    if are_out_of_reach(plan, counts, first, second) {
        return Some(u64::MAX);
    }
    let (step, other_step) = (i128::from(first.step.as_constant()?), i128::from(second.step.as_constant()?));
    // Inner loops add multiples of their strides, so then only the offset modulo their common divisor is known.
    let mut modulus = 0;
    let mut fixed = |start: &Sum| {
        let mut fixed = start.clone();
        for (product, stride) in
            fixed.terms.extract_if(.., |term| term.0.iter().any(|factor| matches!(factor, Factor::Counter(_))))
        {
            modulus = (product.len() == 1).then(|| gcd(modulus, stride.unsigned_abs().into()))?;
        }
        Some(fixed)
    };
    let gap = settled(plan, &fixed(&second.start)?.plus(&fixed(&first.start)?, -1))?;
    // `offset` is from the second access's address to the first's.
    let meets = |offset: i128| match modulus {
        0 => -first.bytes < offset && offset < second.bytes,
        _ => offset.rem_euclid(modulus) < second.bytes || (-offset).rem_euclid(modulus) < first.bytes,
    };
    if step != other_step {
        let iterations = counts.iter().filter_map(Count::most_iterations).min().map(|all| all.max(2));
        return if modulus == 0 { unequal_steps([first, second], gap, iterations, in_order) } else { None };
    }
    if modulus != 0 || step == 0 {
        let conflicts = |apart: &i128| meets(apart * step - gap) || (!in_order && meets(-apart * step - gap));
        let horizon = if step == 0 { 1 } else { (modulus / gcd(modulus, step.abs())).min(4096) };
        return Some(
            (1..=horizon).find(conflicts).map_or(if horizon == 4096 { 4096 } else { u64::MAX }, |apart| apart as u64),
        );
    }
    // The first access of a later iteration is moved before the second access of an earlier one.
    let nearest = |step: i128| {
        let least = (if step > 0 { gap - first.bytes } else { -gap - second.bytes }).div_euclid(step.abs()) + 1;
        Some(least.max(1))
            .filter(|apart| meets(apart * step - gap) && *apart < FURTHEST)
            .map_or(u64::MAX, |apart| apart as u64)
    };
    Some(if in_order { nearest(step) } else { nearest(step).min(nearest(-step)) })
}

/// Accesses with different steps meet at most a few times. If that is at once, or the trip count is a constant, the
/// answer is known. Otherwise it depends on the trip count, which a check before the loop can settle.
fn unequal_steps([first, second]: [&Access; 2], gap: i128, iterations: Option<i128>, in_order: bool) -> Option<u64> {
    /// The most lanes times the most parts.
    const WIDEST: i128 = 4096;
    let (a, b) = (i128::from(first.step.constant), i128::from(second.step.constant));
    // The first iteration of `second` that `first` meets `apart` iterations later. Both sides of `<` are linear in it.
    let meeting = |apart: i128| {
        let (offset, slope, earliest) = (apart * a - gap, a - b, (-apart).max(0));
        let entered = if slope > 0 { -first.bytes - offset } else { offset - second.bytes };
        let turn = (entered.div_euclid(slope.abs()) + 1).max(earliest);
        let does_meet = (1 - first.bytes..second.bytes).contains(&(offset + turn * slope));
        does_meet.then_some(turn + apart.max(0)).filter(|&last| iterations.is_none_or(|all| last < all))
    };
    let mut distances = (1..=WIDEST).flat_map(|apart| [apart, -apart].into_iter().take(if in_order { 1 } else { 2 }));
    match distances.find_map(|apart| Some((apart, meeting(apart)?))) {
        None => Some(u64::MAX),
        Some((apart, last)) if iterations.is_some() || last < 3 => Some(apart.unsigned_abs() as u64),
        Some(_) => None,
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}
