//! What the rules for any graph have found, with a plan's exceptions, at the plan's own parts.

use rustc_hash::FxHashSet;

use super::{Checker, Faults};
use crate::diagnostic::{Finding, Rule, excerpt};
use crate::graph::{Found, Names, Problem, Wording};
use crate::plan::{Definition, Kind, Label, NodeId, NodeKind, Plan, RecipeId, Spelling, ValueId};
use crate::text::Site;

impl Checker<'_, '_> {
    /// Names with two definitions, and the value that the trip-count line refers to.
    pub(super) fn definitions(&mut self) {
        let plan = self.plan;
        for &(again, first) in
            plan.redefinitions.iter().filter(|(again, first)| plan.contains(*again) && plan.contains(*first))
        {
            let message = format!("{} is defined twice", self.faults.value(again));
            let finding = Finding::new(Rule::DUPLICATE_DEFINITION, Site::Definition(again), message);
            self.faults.add(finding.related(Site::Definition(first), "first here"));
        }
        for (index, declaration) in plan.declarations.iter().enumerate() {
            if plan[declaration.value].definition == Definition::Undefined {
                self.report_undefined(Site::Declaration(index), declaration.value);
            }
        }
    }

    #[cold]
    fn report_undefined(&mut self, site: Site, value: ValueId) {
        let what =
            if self.plan[value].spelling == Spelling::Dangling { "is a dangling value" } else { "is defined nowhere" };
        let finding = Finding::new(Rule::UNDEFINED_VALUE, site, format!("{} {what}", self.faults.value(value)));
        self.faults.add(finding.label("no recipe, region or `Live-in` line defines it"));
    }

    #[cold]
    pub(super) fn report_shared(&mut self, all: &[Found<Plan>]) {
        let (plan, tree) = (self.plan, self.tree);
        // Which definition a use means is open, so its uses are not checked.
        let ambiguous: FxHashSet<_> =
            plan.redefinitions.iter().filter(|it| plan.contains(it.0)).map(|it| it.1).collect();
        let wording = Wording::new(Some(&tree.inner));
        for found in all {
            let site = match (found.op, found.operand, &found.problem) {
                (Some(recipe), Some(index), _) => Site::Operand(recipe, index),
                (Some(recipe), None, _) => Site::Recipe(recipe),
                (None, _, Problem::EmptyRegion | Problem::Unreachable) => Site::Node(found.node),
                (None, _, _) => Site::Successors(found.node),
            };
            match (&found.problem, found.value) {
                (Problem::Undefined, Some(value)) => self.report_undefined(site, value),
                (Problem::UseNotDominated | Problem::PhiNotDominated(_), Some(value)) if ambiguous.contains(&value) => {
                }
                _ if self.is_excused(found) => {}
                _ => {
                    let fault = wording.word(found, &self.faults, self.faults.wants_paths());
                    let related = match found.problem {
                        Problem::EdgeAcrossBoundary(next) => Some((Site::Node(next), "this is not its sibling".into())),
                        Problem::LatePhi(ordinary) => {
                            Some((Site::Recipe(ordinary), "phis must come before this".into()))
                        }
                        _ => found
                            .value
                            .filter(|_| !fault.related.is_empty())
                            .map(|value| (Site::Definition(value), fault.related)),
                    };
                    self.faults.add(Finding {
                        rule: fault.rule,
                        message: fault.message,
                        at: site,
                        label: fault.label,
                        related,
                        notes: fault.notes,
                    });
                }
            }
        }
    }

    fn is_excused(&self, found: &Found<Plan>) -> bool {
        let (Some(recipe), block) = (found.op, found.node) else { return false };
        match (&found.problem, found.value) {
            // The wrong number of operands has been reported, and says nothing more about a phi's edges.
            (Problem::NoIncomingEdge | Problem::OperandCount { .. } | Problem::EdgeMismatch(..), _) => {
                self.ill_formed.contains(&recipe)
            }
            (Problem::UseNotDominated, Some(value)) => {
                // An unknown recipe among a header's phis may be a new kind of phi, whose later operands come round the loop.
                let may_come_in =
                    self.possible_phis.contains(&recipe) && (found.operand > Some(0) || !self.tree.is_header(block));
                let comes_in =
                    || self.plan.incoming_edges(block).iter().any(|&from| self.tree.is_available_at_end(value, from));
                self.awaits_linearization(value, block) || (may_come_in && comes_in())
            }
            _ => false,
        }
    }

    /// The block of a `masked-cond` will dominate its uses once it is linearized, and so the ways to the exits.
    fn awaits_linearization(&self, value: ValueId, used_in: NodeId) -> bool {
        let plan = self.plan;
        let Some(definer) = plan.definer(value).filter(|definer| definer.block != used_in) else { return false };
        let leads_to_exit = || {
            plan[used_in]
                .successors
                .iter()
                .any(|&next| plan[next].kind == NodeKind::IrBlock && plan[next].successors.is_empty())
        };
        let has_masked_cond = || plan.recipes_in(definer.block).any(|recipe| plan[recipe].kind == Kind::MaskedCond);
        definer.kind == Kind::MaskedCond || (leads_to_exit() && has_masked_cond())
    }
}

impl Names<Plan> for Faults<'_> {
    fn node(&self, node: NodeId) -> String {
        self.bare_node(node)
    }

    fn op(&self, recipe: RecipeId) -> String {
        self.plan[recipe].kind.name().into()
    }

    fn value(&self, value: ValueId) -> String {
        excerpt(self.names().value(value)).into()
    }

    fn stray_label(&self, phi: RecipeId, index: usize) -> String {
        match &self.plan[phi].labels[index] {
            Label::Stray(name) => excerpt(name).into(),
            Label::Node(node) => self.bare_node(*node),
        }
    }
}
