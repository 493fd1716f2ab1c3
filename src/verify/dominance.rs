//! Each ordinary operand is defined, once, and strictly before its use.

use super::Checker;
use crate::diagnostic::{Finding, Rule};
use crate::graph::describe_path;
use crate::plan::{Definition, Kind, NodeId, NodeKind, Recipe, RecipeId, Spelling, Traits, ValueId, slot};
use crate::text::Site;

/// In `passed_in`, marks a live-in that has been looked up once.
const LIVE_IN: u32 = u32::MAX;

impl Checker<'_> {
    #[inline]
    pub(super) fn ordinary_operands(
        &mut self,
        id: RecipeId,
        recipe: &Recipe,
        checks_dominance: bool,
        among_phis: bool,
    ) {
        let block = slot(recipe.block);
        for (index, operand) in recipe.operands.iter().enumerate() {
            let holds = match self.passed_in[slot(operand.value) as usize] {
                0 => match self.plan[operand.value].definition {
                    Definition::LiveIn => {
                        self.passed_in[slot(operand.value) as usize] = LIVE_IN;
                        true
                    }
                    // Not passed yet: it is later in this block, or in a block that has not been walked.
                    Definition::Recipe(definer) if self.plan[definer].block == recipe.block => false,
                    _ => self.tree.is_available_at_end(operand.value, recipe.block),
                },
                passed_in => passed_in == block || passed_in == LIVE_IN || self.tree.tree.dominates(passed_in, block),
            };
            if !holds && self.is_defined(Site::Operand(id, index), operand.value) && checks_dominance {
                self.report_use(id, index, among_phis);
            }
        }
    }

    /// Names with two definitions, and the value that the trip-count line refers to.
    pub(super) fn definitions(&mut self) {
        let plan = self.plan;
        for &(again, first) in
            plan.redefinitions.iter().filter(|(again, first)| plan.contains(*again) && plan.contains(*first))
        {
            let message = format!("{} is defined twice", self.faults.value(again));
            self.faults.add(
                Finding::new(Rule::DUPLICATE_DEFINITION, Site::Definition(again), message)
                    .related(Site::Definition(first), "first here"),
            );
            // Which definition a use means is open, so its uses are not checked.
            self.ambiguous.insert(first);
        }
        for (index, declaration) in plan.declarations.iter().enumerate() {
            if plan[declaration.value].definition == Definition::Undefined {
                self.is_defined(Site::Declaration(index), declaration.value);
            }
        }
    }

    /// Reports a value that has no definition. True if it has exactly one.
    #[cold]
    pub(super) fn is_defined(&mut self, site: Site, value: ValueId) -> bool {
        if self.plan[value].definition != Definition::Undefined {
            return !self.ambiguous.contains(&value);
        }
        let what =
            if self.plan[value].spelling == Spelling::Dangling { "is a dangling value" } else { "is defined nowhere" };
        let finding = Finding::new(Rule::UNDEFINED_VALUE, site, format!("{} {what}", self.faults.value(value)));
        self.faults.add(finding.label("no recipe, region or `Live-in` line defines it"));
        false
    }

    #[cold]
    fn report_use(&mut self, user: RecipeId, index: usize, among_phis: bool) {
        let plan = self.plan;
        let (value, block) = (plan[user].operands[index].value, plan[user].block);
        if self.awaits_linearization(value, block) {
            return;
        }
        // An unknown recipe among a header's phis may be a new kind of phi, whose later operands come round the loop.
        if plan[user].traits.contains(Traits::PHI_LIKE) && among_phis {
            let sources = plan.incoming_edges(block);
            if (index > 0 || !self.tree.is_header(block))
                && sources.iter().any(|&from| self.tree.is_available_at_end(value, from))
            {
                return;
            }
        }
        let (name, place) = (self.faults.value(value), self.faults.node(block));
        let message = match plan.defining_node(value) {
            _ if plan.defining_recipe(value) == Some(user) => format!("{name} is used by its own recipe"),
            Some(same) if same == block => format!("{name} is used before its definition in {place}"),
            _ => format!("{name} is used in {place}, which its definition does not dominate"),
        };
        let finding = Finding::new(Rule::USE_BEFORE_DEF, Site::Operand(user, index), message).label("used here");
        self.explain(finding, value, block);
    }

    /// The block of a `masked-cond` will dominate its uses once it is linearized, and so the ways to the exits.
    pub(super) fn awaits_linearization(&self, value: ValueId, used_in: NodeId) -> bool {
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

    /// Adds the definition, and a path to `block` that avoids it.
    pub(super) fn explain(&mut self, mut finding: Finding<Site>, value: ValueId, block: NodeId) {
        let plan = self.plan;
        if let Some(home) = plan.defining_node(value) {
            finding = finding.related(Site::Definition(value), format!("defined in {}", self.faults.node(home)));
            if let Some(path) = self.faults.wants_paths().then(|| self.tree.path_avoiding(block, home)).flatten() {
                let path = describe_path(&path, |node| self.faults.bare_node(node));
                let outcome = if home == block { "reaches the use first" } else { "never passes that definition" };
                finding = finding.note(format!("{path} {outcome}"));
            }
            if plan.in_replicator(home) && plan[home].parent != plan[block].parent && !plan.is_exiting(home) {
                finding = finding.note("a value leaves a replicate region only through a `PHI-PREDICATED-INSTRUCTION`");
            }
        }
        self.faults.add(finding);
    }
}
