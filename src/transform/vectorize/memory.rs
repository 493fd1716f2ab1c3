//! How each load and store moves through memory, and whether iterations may run at once despite them.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::affine::{Affine, Analysis, View};
use super::conditions;
use super::nest::name;
use super::phis::Class;
use super::sum::{Factor, Sum};
use crate::ir::alias::{Base, Object};
use crate::ir::{Opcode, Type};
use crate::plan::{Condition, Detail, Expr, RecipeId, ValueId};
use crate::transform::{PassError, decline};

/// Accesses are compared in pairs, so their number is limited.
const MOST_ACCESSES: usize = 2048;

/// The most pairs of accesses through one pointer that a run-time check compares.
const MOST_UNSETTLED: usize = 256;

/// The most pairs of pointers that may be assumed not to overlap.
const MOST_OVERLAPS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pattern {
    Invariant,
    Consecutive,
    Reversed,
    Scattered,
}

pub(super) struct Memory {
    pub patterns: FxHashMap<RecipeId, Pattern>,
    pub safe_width: Option<u64>,
}

pub(super) struct Access {
    address: ValueId,
    pub bytes: i128,
    writes: bool,
    /// The order of two accesses in one iteration says nothing if either is in an inner loop or is moved.
    keeps_order: bool,
    pub affine: Option<Affine>,
    /// The address in the first iteration, and what each iteration adds.
    pub start: Sum,
    pub step: Sum,
}

/// The memory that an access may touch.
#[derive(PartialEq, Eq, Hash)]
enum Root<'p> {
    Known(&'p Base),
    /// A pointer that is loaded or chosen in the loop.
    Computed(ValueId),
}

type Roots<'p> = IndexMap<Root<'p>, (ValueId, Object, Vec<usize>), FxBuildHasher>;

pub(super) fn check(analysis: &mut Analysis, carried: &[(RecipeId, Class)], width: u64) -> Result<Memory, PassError> {
    let (plan, nest) = (analysis.plan, analysis.nest);
    let sunk: FxHashSet<_> = carried
        .iter()
        .flat_map(|(_, class)| if let Class::Reduction(it) = class { &it.stores[..] } else { &[] })
        .collect();
    let (mut memory, mut accesses, mut roots) =
        (Memory { patterns: FxHashMap::default(), safe_width: None }, Vec::new(), Roots::default());
    for &id in &nest.recipes {
        let recipe = &plan[id];
        let (Some(address), &Detail::Bytes(bytes)) = (recipe.address(), &recipe.detail) else { continue };
        let affine = analysis.affine(address, View::Wrapping);
        let (start, step) = affine.as_ref().map(|affine| affine.sum.split(nest.region)).unwrap_or_default();
        // A vector of a type with padding is not laid out as an array of it is.
        let data = recipe.result().or(recipe.stored_value()).and_then(|value| plan[value].ty());
        let is_dense = bytes.is_power_of_two() && !matches!(data, Some(Type::Int(bits)) if bits % 8 != 0);
        let is_exact = is_dense && affine.as_ref().is_some_and(|affine| affine.unless_wrapped.is_empty());
        let pattern = match step.as_constant() {
            _ if nest.is_invariant(plan, address) => Pattern::Invariant,
            Some(step) if is_exact && step == i64::from(bytes) => Pattern::Consecutive,
            Some(step) if is_exact && step == -i64::from(bytes) => Pattern::Reversed,
            _ => Pattern::Scattered,
        };
        memory.patterns.insert(id, pattern);
        for (root, pointer, object) in roots_of(analysis, address) {
            roots.entry(root).or_insert((pointer, object, Vec::new())).2.push(accesses.len());
        }
        let keeps_order = plan[recipe.block].parent == Some(nest.region) && !sunk.contains(&id);
        accesses.push(Access {
            address,
            bytes: bytes.into(),
            writes: recipe.is(Opcode::Store),
            keeps_order,
            affine,
            start,
            step,
        });
    }
    if !accesses.iter().any(|access| access.writes) {
        return Ok(memory);
    }
    if accesses.len() > MOST_ACCESSES {
        return decline(format!("a loop with stores and more than {MOST_ACCESSES} memory accesses is not widened"));
    }
    let mut overlaps = 0;
    for (index, (root, (pointer, object, members))) in roots.iter().enumerate() {
        let mut checker = Dependences {
            analysis,
            pointer: *pointer,
            width,
            safe_width: &mut memory.safe_width,
            unsettled: Vec::new(),
        };
        for (at, &first) in members.iter().enumerate() {
            members[at..].iter().try_for_each(|&second| checker.pair(&accesses[first], &accesses[second]))?;
        }
        checker.record();
        for (other_root, (other, other_object, others)) in roots.iter().take(index) {
            let writes = members.iter().chain(others).any(|&it| accesses[it].writes);
            if !writes || object.is_apart_from(*other_object) || [*object, *other_object].contains(&Object::Constant) {
                continue;
            }
            let (a, b) = (name(plan, *other), name(plan, *pointer));
            if matches!(root, Root::Computed(_)) || matches!(other_root, Root::Computed(_)) {
                return decline(format!(
                    "{a} and {b} may overlap, and one is computed in the loop, so no check before it could tell"
                ));
            }
            overlaps += 1;
            if overlaps > MOST_OVERLAPS {
                return decline(format!(
                    "more than {MOST_OVERLAPS} pairs of pointers may overlap; mark those that do not as `noalias`"
                ));
            }
            let of = |members: &[usize]| members.iter().map(|&it| &accesses[it]).collect::<Vec<_>>();
            let apart = conditions::ranges_apart(analysis, &of(others), &of(members));
            analysis.assume(
                format!("{a} and {b} do not overlap"),
                apart.map_or(Condition::Apart, |it| Condition::Holds(it.into())),
            );
        }
    }
    Ok(memory)
}

/// The pointers that `address` may be computed from.
fn roots_of<'p>(analysis: &Analysis<'p>, address: ValueId) -> Vec<(Root<'p>, ValueId, Object)> {
    const MOST_STEPS: usize = 64;
    let plan = analysis.plan;
    let (mut roots, mut seen, mut work) = (Vec::new(), Vec::new(), vec![address]);
    while let Some(value) = work.pop() {
        if seen.contains(&value) {
            continue;
        }
        seen.push(value);
        match (analysis.pointer(value), plan.definer(value).filter(|_| seen.len() < MOST_STEPS)) {
            (Some(pointer), _) if roots.iter().any(|(root, _, _)| *root == Root::Known(&pointer.base)) => {}
            (Some(pointer), _) => roots.push((Root::Known(&pointer.base), value, pointer.object)),
            (_, Some(recipe)) if recipe.is(Opcode::GetElementPtr) => work.extend(recipe.operand(0)),
            (_, Some(recipe)) if recipe.is(Opcode::Select) => work.extend(recipe.operands().skip(1)),
            (_, Some(recipe)) if recipe.is(Opcode::Phi) => work.extend(recipe.operands()),
            _ => roots.push((Root::Computed(value), value, Object::Unknown)),
        }
    }
    roots
}

/// Compares accesses that go through one pointer.
struct Dependences<'a, 'p> {
    analysis: &'a mut Analysis<'p>,
    pointer: ValueId,
    width: u64,
    safe_width: &'a mut Option<u64>,
    /// For each pair whose distance or stride is invariant but unknown, what keeps the two apart.
    unsettled: Vec<Option<Expr>>,
}

impl Dependences<'_, '_> {
    /// `first` stands before `second` in the loop, or is the same access.
    fn pair(&mut self, first: &Access, second: &Access) -> Result<(), PassError> {
        let in_order = first.keeps_order && second.keeps_order;
        // One store's lanes, like its iterations, write in order.
        let is_lone = std::ptr::eq(first, second)
            && (in_order
                || self.analysis.nest.is_invariant(self.analysis.plan, first.address)
                    && !self.analysis.nest.has_inner_loops);
        if !(first.writes || second.writes) || is_lone {
            return Ok(());
        }
        let plan = self.analysis.plan;
        let accesses = || match first.address == second.address {
            true => format!("the accesses at {}", name(plan, first.address)),
            false => format!("the accesses at {} and {}", name(plan, first.address), name(plan, second.address)),
        };
        let (Some(a), Some(b)) = (&first.affine, &second.affine) else {
            return decline(format!(
                "{} may meet in any two iterations, and no check before the loop could rule that out",
                accesses()
            ));
        };
        a.unless_wrapped.iter().chain(&b.unless_wrapped).for_each(|wrap| self.analysis.assume_no_wrap(wrap));
        let Some(distance) = distance(first, second, in_order) else {
            let apart = conditions::far_apart(self.analysis, first, second, in_order);
            if self.unsettled.len() <= MOST_UNSETTLED && !self.unsettled.contains(&apart) {
                self.unsettled.push(apart);
            }
            return Ok(());
        };
        if distance < self.width {
            let advice = if distance > 1 { format!("; use a VF × UF of at most {distance}") } else { String::new() };
            return decline(format!(
                "{} depend on each other {distance} iteration(s) apart, which is less than VF × UF = {}{advice}",
                accesses(),
                self.width
            ));
        }
        *self.safe_width = Some(self.safe_width.unwrap_or(u64::MAX).min(distance)).filter(|&safe| safe != u64::MAX);
        Ok(())
    }

    fn record(self) {
        if !self.unsettled.is_empty() {
            let pointer = name(self.analysis.plan, self.pointer);
            let text = format!(
                "the distances and strides of the accesses through {pointer} keep them VF × UF iterations apart"
            );
            let is_short = self.unsettled.len() <= MOST_UNSETTLED;
            let conditions: Option<Vec<_>> = self.unsettled.into_iter().collect();
            self.analysis.assume(text, conditions::known(conditions.filter(|_| is_short).and_then(conditions::all)));
        }
    }
}

/// The fewest iterations between two accesses that touch the same byte and that widening would reorder:
/// `u64::MAX` if there are none, and `None` if only the invariants' values could tell.
fn distance(first: &Access, second: &Access, in_order: bool) -> Option<u64> {
    /// Dependences longer than the most lanes and parts do not matter.
    const FURTHEST: i128 = 1 << 16;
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
    let gap = i128::from(fixed(&second.start)?.plus(&fixed(&first.start)?, -1).as_constant()?);
    // `offset` is from the second access's address to the first's.
    let meets = |offset: i128| match modulus {
        0 => -first.bytes < offset && offset < second.bytes,
        _ => offset.rem_euclid(modulus) < second.bytes || (-offset).rem_euclid(modulus) < first.bytes,
    };
    if step != other_step {
        return unequal_steps(first, second, gap, modulus == 0);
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

/// Accesses with different steps are independent if they move apart. If they meet at once, no width is safe.
/// If they meet later, that depends on the trip count, which a check before the loop can settle.
fn unequal_steps(first: &Access, second: &Access, gap: i128, is_exact: bool) -> Option<u64> {
    let (a, b) = (i128::from(first.step.constant), i128::from(second.step.constant));
    let diverges = (gap >= first.bytes && a <= 0 && b >= 0) || (-gap >= second.bytes && a >= 0 && b <= 0);
    let meets = |(i, j): (i128, i128)| i != j && (1 - first.bytes..second.bytes).contains(&(i * a - gap - j * b));
    match is_exact {
        true if diverges => Some(u64::MAX),
        true if (0..3).flat_map(|i| (0..3).map(move |j| (i, j))).any(meets) => Some(1),
        _ => None,
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}
