//! Runs the rules over a whole graph.

use std::fmt;

use super::fault::{Names, Wording};
use super::problem::Found;
use super::{DominatorTree, Fault, Graph, Rules};
use crate::diagnostic::{MOST_EXPLAINED, Rule, Severity, excerpt};

/// Every fault of one graph. `Display` words the first 50.
#[must_use]
pub struct Report<G: Graph> {
    faults: Vec<Fault<G>>,
}

impl<G: Graph> Report<G> {
    fn new(graph: &G, tree: Option<&DominatorTree<G>>, found: &[Found<G>]) -> Self {
        let wording = Wording::new(tree);
        let word = |(found, index)| wording.word(found, &OwnNames(graph), index < MOST_EXPLAINED);
        Report { faults: found.iter().zip(0..).map(word).collect() }
    }

    /// True when there is no error. There may be warnings, of unreachable blocks.
    pub fn is_valid(&self) -> bool {
        self.faults.iter().all(|fault| fault.rule.severity() != Severity::Error)
    }

    /// Errors and warnings.
    pub fn faults(&self) -> &[Fault<G>] {
        &self.faults
    }

    /// Whether any fault is of `rule`.
    pub fn breaks(&self, rule: Rule) -> bool {
        self.faults.iter().any(|fault| fault.rule == rule)
    }
}

impl<G: Graph> fmt::Display for Report<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (errors, warnings): (Vec<_>, Vec<_>) =
            self.faults.iter().partition(|it| it.rule.severity() == Severity::Error);
        let mut parts: Vec<_> = errors.iter().chain(&warnings).take(MOST_EXPLAINED).map(ToString::to_string).collect();
        if self.faults.len() > MOST_EXPLAINED {
            parts.push(format!(
                "... and {} more, of {} faults in all",
                self.faults.len() - MOST_EXPLAINED,
                self.faults.len()
            ));
        }
        f.write_str(&parts.join("\n\n"))
    }
}

impl<G: Graph> fmt::Debug for Report<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<G: Graph> std::error::Error for Report<G> {}

struct OwnNames<'g, G>(&'g G);

impl<G: Graph> Names<G> for OwnNames<'_, G> {
    fn node(&self, node: G::Node) -> String {
        excerpt(&self.0.node_name(node)).into()
    }

    fn op(&self, op: G::Op) -> String {
        excerpt(&self.0.op_name(op)).into()
    }

    fn value(&self, value: G::Value) -> String {
        excerpt(&self.0.value_name(value)).into()
    }

    fn stray_label(&self, phi: G::Op, index: usize) -> String {
        self.0.label(phi, index).map(|label| format!("{label:?}")).unwrap_or_default()
    }
}

impl<'g, G: Graph> DominatorTree<'g, G> {
    /// Builds the tree, in time linear in the number of nodes and edges. It fails if the graph is inconsistent.
    pub fn new(graph: &'g G) -> Result<Self, Report<G>> {
        Self::build(graph).map_err(|found| Report::new(graph, None, &found))
    }
}

/// Checks the rules of structure and dominance, in time and memory linear in the graph, and reports every fault.
///
/// For a [`Plan`](crate::Plan), [`crate::verify()`] checks the rules of its recipes too.
pub fn verify<G: Graph>(graph: &G) -> Report<G> {
    let tree = match DominatorTree::new(graph) {
        Ok(tree) => tree,
        Err(report) => return report,
    };
    let mut rules = Rules::new(&tree, 0);
    rules.structure();
    for block in graph.nodes().filter(|&node| graph.region(node).is_none()) {
        rules.enter(block);
        rules.define(None, graph.parameters(block));
        let mut edges = None;
        for op in graph.ops(block) {
            match graph.phi(op) {
                Some(class) => rules.phi(&mut edges, op, class, graph.operands(op)),
                None => {
                    rules.end_phis(op);
                    rules.ordinary(op, graph.operands(op));
                }
            }
            rules.define(Some(op), graph.results(op));
        }
        rules.arguments();
    }
    Report::new(graph, Some(&tree), &rules.finish())
}
