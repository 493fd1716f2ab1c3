//! Collects faults at the parts of a plan, and finds their lines at the end.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;

use crate::diagnostic::{Finding, MOST_EXPLAINED, Report, Rule, excerpt};
use crate::plan::{NodeId, Plan, RecipeId, ValueId};
use crate::text::{Names, Printed, Site};

/// Where a rule of your own reports what it finds. See [`Verifier`](super::Verifier).
pub struct Faults<'p> {
    pub(super) plan: &'p Plan,
    names: OnceCell<Box<Names<'p>>>,
    pub(crate) found: Vec<Finding<Site>>,
    /// What has been said once, and is not said again.
    said: FxHashSet<String>,
}

impl<'p> Faults<'p> {
    pub(super) fn new(plan: &'p Plan) -> Self {
        Faults { plan, names: OnceCell::new(), found: Vec::new(), said: FxHashSet::default() }
    }

    /// Reports a fault in a recipe.
    pub fn at_recipe(&mut self, rule: Rule, recipe: RecipeId, message: impl Into<String>) {
        self.add(Finding::new(rule, Site::Recipe(recipe), message));
    }

    /// Reports a fault in one operand, or in the recipe if it has no operand at `index`.
    pub fn at_operand(&mut self, rule: Rule, recipe: RecipeId, index: usize, message: impl Into<String>) {
        let site = self.plan[recipe].operand(index).map_or(Site::Recipe(recipe), |_| Site::Operand(recipe, index));
        self.add(Finding::new(rule, site, message));
    }

    /// Reports a fault in a block or a region.
    pub fn at_node(&mut self, rule: Rule, node: NodeId, message: impl Into<String>) {
        self.add(Finding::new(rule, Site::Node(node), message));
    }

    /// A value's name as it is printed, in backquotes.
    pub fn value(&self, value: ValueId) -> String {
        format!("`{}`", excerpt(self.names().value(value)))
    }

    /// A node's name as it is printed, in backquotes.
    pub fn node(&self, node: NodeId) -> String {
        format!("`{}`", self.bare_node(node))
    }

    pub(super) fn bare_node(&self, node: NodeId) -> String {
        let name = self.names().node(node);
        if name.is_empty() { "(unnamed)".into() } else { excerpt(name).into() }
    }

    pub(crate) fn add(&mut self, finding: Finding<Site>) {
        self.found.push(finding);
    }

    pub(super) fn is_first(&mut self, topic: &str) -> bool {
        !self.said.contains(topic) && self.said.insert(topic.into())
    }

    /// Whether a further fault is worth a path, which takes time in proportion to the plan.
    pub(super) fn wants_paths(&self) -> bool {
        self.found.len() < MOST_EXPLAINED
    }

    pub(super) fn names(&self) -> &Names<'p> {
        self.names.get_or_init(|| Box::new(Names::new(self.plan)))
    }

    pub(super) fn into_report(mut self) -> Report {
        if self.found.is_empty() {
            return Report::default();
        }
        let found = std::mem::take(&mut self.found).into_iter();
        if let Some(source) = &self.plan.source {
            return Report::new(
                source,
                found.map(|finding| finding.locate(|site| site.span_as_read(self.plan))).collect(),
            );
        }
        let (source, spans) = Printed::new(self.plan, self.names()).into_source();
        let span_of = |site| spans.get(&site).copied().unwrap_or_default();
        Report::new(&source, found.map(|finding| finding.locate(span_of)).collect())
    }
}
