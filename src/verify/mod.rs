//! The plan rules. Every fault is collected; one in the graph stops only the checks that need the graph.
//!
//! - `shared`: the rules of structure and dominance, which [`crate::graph`] has for any graph
//! - `wrapped`: `wrapped-twice`
//! - `blocks`: `terminator`, `ir-recipe`, `lane-mask-phi`, `loop-form`
//! - `recipes`: `operand-count`, `unknown-recipe`, `vector-length`, `guessed-reading`
//! - `lanes`: `varying-branch`, `prefix-mask`
//! - `types`: `type-mismatch`, `token-phi`
//!
//! The passing path allocates next to nothing, and everything that words a fault is marked cold.

mod blocks;
mod faults;
mod lanes;
mod recipes;
mod shared;
mod types;
mod wrapped;

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

pub use self::faults::Faults;
use crate::diagnostic::{Finding, Report};
use crate::graph::Rules;
use crate::plan::{DominatorTree, NodeKind, Plan, RecipeId};
use crate::text::Site;

struct Checker<'p, 't> {
    plan: &'p Plan,
    tree: &'t DominatorTree<'p>,
    /// Phis with the wrong number of operands.
    ill_formed: FxHashSet<RecipeId>,
    /// Unknown recipes that are spelled as phis are, and stand among them.
    possible_phis: FxHashSet<RecipeId>,
    /// Float operations, whose types a literal operand alone can break.
    literal_users: SmallVec<[RecipeId; 8]>,
    faults: Faults<'p>,
}

/// Checks every rule, and reports every fault.
///
/// Lines are those of the text that the plan was read from. Once it is edited, or if it was built, they are those of
/// its printed form.
///
/// ```
/// let plan: vplanck::Plan = "VPlan 'a recipe that uses itself' {
/// body:
///   WIDEN ir<%x> = add ir<%x>, ir<1>
/// No successors
/// }".parse()?;
/// let report = vplanck::verify(&plan);
/// let fault = &report.diagnostics()[0];
/// assert_eq!((fault.rule().id(), fault.line()), ("use-before-def", 3));
/// # Ok::<(), vplanck::ReadError>(())
/// ```
pub fn verify(plan: &Plan) -> Report {
    check(plan, |_, _| {}).into_report()
}

/// The faults at the plan's own parts, for a picture.
pub(crate) fn findings(plan: &Plan) -> Vec<Finding<Site>> {
    check(plan, |_, _| {}).found
}

/// Runs the built-in rules, and then `more`.
fn check<'p>(plan: &'p Plan, more: impl FnOnce(&DominatorTree<'p>, &mut Faults<'p>)) -> Faults<'p> {
    let (tree, (ill_formed, possible_phis, literal_users)) = (DominatorTree::new(plan), Default::default());
    let mut checker =
        Checker { plan, tree: &tree, ill_formed, possible_phis, literal_users, faults: Faults::new(plan) };
    let (mut rules, mut wrapped) = (Rules::new(&tree.inner, plan.value_slots), SmallVec::<[_; 8]>::new());
    rules.structure();
    checker.definitions();
    for (id, node) in plan.nodes.iter().filter(|(_, node)| !node.is_region()) {
        checker.block(&mut rules, id, node);
        if node.kind == NodeKind::IrBlock {
            wrapped.push((node.name(), id));
        }
    }
    checker.wrapped_blocks(&mut wrapped);
    let found = rules.finish();
    if !found.is_empty() {
        checker.report_shared(&found);
    }
    checker.guesses();
    if !plan.typed.is_empty() || !checker.literal_users.is_empty() {
        checker.types();
    }
    more(&tree, &mut checker.faults);
    checker.faults
}

type Check = dyn Fn(&Plan, &DominatorTree, &mut Faults) + Send + Sync;

/// The built-in rules, and rules of your own.
///
/// ```
/// use vplanck::{Plan, Rule, Severity, Verifier, ir::Opcode};
///
/// const NO_DIVISION: Rule = Rule::new("no-division", Severity::Error, "the target cannot divide");
/// let verifier = Verifier::new().with_rule(|plan, _tree, faults| {
///     for recipe in plan.walk_recipes(None).into_iter().filter(|&recipe| plan[recipe].is(Opcode::SDiv)) {
///         faults.at_recipe(NO_DIVISION, recipe, "this target has no vector division");
///     }
/// });
/// let plan: Plan = "VPlan 'p' {\nb:\n  WIDEN ir<%q> = sdiv ir<%a>, ir<%b>\nNo successors\n}".parse()?;
/// assert!(verifier.verify(&plan).breaks(NO_DIVISION));
/// # Ok::<(), vplanck::ReadError>(())
/// ```
#[derive(Clone, Default)]
pub struct Verifier {
    checks: Vec<Arc<Check>>,
}

impl Verifier {
    /// The built-in rules alone.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a check, which runs after the built-in ones whatever they found.
    #[must_use]
    pub fn with_rule(mut self, check: impl Fn(&Plan, &DominatorTree, &mut Faults) + Send + Sync + 'static) -> Self {
        self.checks.push(Arc::new(check));
        self
    }

    /// As [`verify`], with the added rules.
    pub fn verify(&self, plan: &Plan) -> Report {
        self.verify_and(plan, |_| {})
    }

    pub(crate) fn verify_and(&self, plan: &Plan, more: impl FnOnce(&mut Faults)) -> Report {
        let mut faults = check(plan, |tree, faults| self.checks.iter().for_each(|added| added(plan, tree, faults)));
        more(&mut faults);
        faults.into_report()
    }
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verifier").field("added_rules", &self.checks.len()).finish()
    }
}
