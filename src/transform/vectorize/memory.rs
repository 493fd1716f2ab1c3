//! Whether iterations may run at once, despite what they load and store.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::access::Access;
use super::affine::Analysis;
use super::conditions;
use super::distance::distance;
use super::exits::Ending;
use super::nest::name;
use super::phis::Class;
use super::trip_count::Count;
use crate::ir::alias::{Base, Object};
use crate::ir::{Opcode, Value};
use crate::plan::{Condition, Expr, Plan, RecipeId, ValueId};
use crate::transform::address::Pattern;
use crate::transform::sum::{Factor, Sum};
use crate::transform::{PassError, decline};

/// Accesses are compared in pairs, so their number is limited.
const MOST_ACCESSES: usize = 2048;

/// The most pairs of accesses through one pointer that run-time checks compare.
const MOST_UNSETTLED: usize = 256;

/// The most pairs of pointers that may be assumed not to overlap.
const MOST_OVERLAPS: usize = 256;

const VOUCH: &str = "if they never do, say so with `#pragma clang loop vectorize(assume_safety)`";

pub(super) struct Memory {
    pub patterns: FxHashMap<RecipeId, Pattern>,
    pub safe_width: Option<u64>,
}

/// The memory that an access may touch.
#[derive(PartialEq, Eq, Hash)]
enum Root<'p> {
    Known(&'p Base),
    /// A pointer that is loaded or chosen in the loop.
    Computed(ValueId),
}

type Roots<'p, 'a> = IndexMap<Root<'p>, (ValueId, Object, Vec<&'a Access>), FxBuildHasher>;

pub(super) fn check(
    analysis: &mut Analysis,
    carried: &[(RecipeId, Class)],
    ending: &Ending,
    width: u64,
) -> Result<Memory, PassError> {
    let (plan, nest) = (analysis.plan, analysis.nest);
    let sunk: FxHashSet<_> = carried
        .iter()
        .flat_map(|(_, class)| if let Class::Reduction(it) = class { &it.stores[..] } else { &[] })
        .collect();
    let accesses: Vec<_> = nest.recipes.iter().filter_map(|id| Access::of(analysis, *id, sunk.contains(id))).collect();
    let mut memory = Memory { patterns: accesses.iter().map(|it| (it.recipe, it.pattern)).collect(), safe_width: None };
    if ending.is_early() {
        accesses.iter().try_for_each(|access| check_readable(analysis, ending, access))?;
    }
    let is_parallel = plan.scalar_loop.as_ref().is_some_and(|scalar| scalar.is_parallel) && sunk.is_empty();
    if is_parallel || !accesses.iter().any(|access| access.writes) {
        return Ok(memory);
    }
    if accesses.len() > MOST_ACCESSES {
        return decline(format!(
            "a loop with stores and more than {MOST_ACCESSES} memory accesses is not widened; split it"
        ));
    }
    let mut roots = Roots::default();
    for access in &accesses {
        for (root, pointer, object) in roots_of(analysis, access.address) {
            roots.entry(root).or_insert((pointer, object, Vec::new())).2.push(access);
        }
    }
    for (_, _, members) in roots.values() {
        let (counts, safe_width) = (&ending.counts[..], &mut memory.safe_width);
        let mut checker = Dependences { analysis, counts, width, safe_width, unsettled: Vec::new() };
        for (at, first) in members.iter().enumerate() {
            members[at..].iter().try_for_each(|second| checker.pair(first, second))?;
        }
    }
    check_overlaps(analysis, &roots)?;
    Ok(memory)
}

fn check_overlaps(analysis: &mut Analysis, roots: &Roots) -> Result<(), PassError> {
    let (plan, mut overlaps) = (analysis.plan, 0);
    for (index, (root, (pointer, object, members))) in roots.iter().enumerate() {
        for (other_root, (other, other_object, others)) in roots.iter().take(index) {
            let is_apart = object.is_apart_from(*other_object)
                || [*object, *other_object].contains(&Object::Constant)
                || excludes(plan, root, other_root)
                || excludes(plan, other_root, root);
            if is_apart || !members.iter().chain(others).any(|access| access.writes) {
                continue;
            }
            let (a, b) = (name(plan, *other), name(plan, *pointer));
            if matches!(root, Root::Computed(_)) || matches!(other_root, Root::Computed(_)) {
                return decline(format!(
                    "{a} and {b} may overlap, and one is computed in the loop, so no check before it could tell; {VOUCH}, or make the other `restrict`"
                ));
            }
            overlaps += 1;
            if overlaps > MOST_OVERLAPS {
                return decline(format!(
                    "more than {MOST_OVERLAPS} pairs of pointers may overlap; mark those that do not as `noalias`"
                ));
            }
            let apart = conditions::ranges_apart(analysis, others, members);
            analysis.assume(
                format!("{a} and {b} do not overlap"),
                apart.map_or(Condition::Apart, |it| Condition::Holds(it.into())),
            );
        }
    }
    Ok(())
}

/// Whether `own` is a `noalias` argument that `other` cannot have been computed from.
fn excludes(plan: &Plan, own: &Root, other: &Root) -> bool {
    let (Root::Known(Base::Local(argument)), Some(scalar)) = (own, &plan.scalar_loop) else { return false };
    let Some(descendants) = scalar.descendants.get(argument) else { return false };
    match other {
        Root::Known(Base::Local(value)) => !descendants.contains(value),
        Root::Known(Base::Global(_)) => true,
        Root::Computed(value) => {
            plan.definer(*value).and_then(|it| it.origin).is_some_and(|it| !descendants.contains(&Value::Inst(it)))
        }
    }
}

/// Lanes past an early exit load too, so every iteration up to the trip count must be able to.
fn check_readable(analysis: &mut Analysis, ending: &Ending, access: &Access) -> Result<(), PassError> {
    let plan = analysis.plan;
    let fail = || {
        decline(format!(
            "{}, and in them {} might trap; search an array whose size is known, or mark the pointer `dereferenceable`",
            ending.about_early(plan),
            access.describe(plan)
        ))
    };
    // The object's first byte, and how many there are.
    let object = |(product, coefficient): &(crate::transform::sum::Product, i64)| {
        let ([anchor @ Factor::Value { value, .. }], 1) = (&product[..], coefficient) else { return None };
        let pointer = analysis.pointer(*value)?;
        let bytes = *plan.scalar_loop.as_ref()?.readable.get(&pointer.base)?;
        Some((*value, Sum::from(*anchor).plus(&pointer.offset?.into(), -1), i128::from(bytes)))
    };
    let (Some((anchor, start, bytes)), Some(affine)) = (access.start.terms.iter().find_map(object), &access.affine)
    else {
        return fail();
    };
    let iterations = ending.counts.iter().filter_map(Count::most_iterations).min();
    let first = access.start.plus(&start, -1).as_constant().filter(|_| affine.unless_wrapped.is_empty());
    if let (Some(first), Some(step)) = (first, access.step.as_constant())
        && let Some(iterations) = iterations.or((step == 0).then_some(1))
    {
        let ends = [first.into(), i128::from(first) + i128::from(step) * (iterations - 1)];
        return if ends.iter().all(|end| (0..=bytes - access.bytes).contains(end)) { Ok(()) } else { fail() };
    }
    let Some(condition) = conditions::lies_within(analysis, access, &start, bytes) else { return fail() };
    let text = format!(
        "{} would stay inside the {bytes} bytes of {} if no early exit were taken",
        access.describe(plan),
        name(plan, anchor)
    );
    analysis.assume(text, Condition::Holds(condition.into()));
    Ok(())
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
    counts: &'a [Count],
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
        let accesses = || match std::ptr::eq(first, second) {
            true => format!("two runs of {}", first.describe(plan)),
            false => format!("{} and {}", first.describe(plan), second.describe(plan)),
        };
        let (Some(a), Some(b)) = (&first.affine, &second.affine) else {
            return decline(format!(
                "{} may meet in any two iterations, and no check before the loop could rule that out; {VOUCH}",
                accesses()
            ));
        };
        a.unless_wrapped.iter().chain(&b.unless_wrapped).for_each(|wrap| self.analysis.assume_no_wrap(wrap));
        let Some(distance) = distance(plan, self.counts, [first, second], in_order) else {
            let apart = conditions::far_apart(self.analysis, first, second, in_order);
            if self.unsettled.contains(&apart) {
                return Ok(());
            }
            if self.unsettled.len() == MOST_UNSETTLED {
                return decline(format!("more than {MOST_UNSETTLED} pairs of accesses may meet; {VOUCH}"));
            }
            self.unsettled.push(apart.clone());
            let text = format!("{} {}", accesses(), describe_apart(plan, first, second));
            self.analysis.assume(text, conditions::known(apart));
            return Ok(());
        };
        if distance != u64::MAX && (first.is_moved || second.is_moved) {
            return decline(format!("{} meet, and one stores a running result; store that after the loop", accesses()));
        }
        if distance < self.width {
            let advice = match distance {
                1 => "carry the value in a variable, or write to another array".into(),
                _ => format!("use a VF × UF of at most {distance}"),
            };
            return decline(format!(
                "{} depend on each other {distance} iteration(s) apart, which is less than VF × UF = {}; {advice}",
                accesses(),
                self.width
            ));
        }
        *self.safe_width = Some(self.safe_width.unwrap_or(u64::MAX).min(distance)).filter(|&safe| safe != u64::MAX);
        Ok(())
    }
}

/// What keeps two accesses apart, in terms that a person can check.
fn describe_apart(plan: &Plan, first: &Access, second: &Access) -> String {
    let (gap, step) = (second.start.plus(&first.start, -1).describe(plan), first.step.describe(plan));
    if first.step == second.step {
        format!(
            "touch no common byte within VF × UF iterations: the second is `{gap}` bytes from the first, and both move by `{step}`"
        )
    } else {
        format!(
            "cover ranges that do not overlap: the second starts `{gap}` bytes from the first, and they move by `{step}` and `{}`",
            second.step.describe(plan)
        )
    }
}
