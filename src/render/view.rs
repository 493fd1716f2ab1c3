//! What every renderer needs of a plan: its nodes in order, their lines cut at the values, its edges and its faults.

use rustc_hash::FxHashMap;

use crate::diagnostic::{Finding, Severity, Span};
use crate::ir::Opcode;
use crate::plan::{DominatorTree, Incoming, Kind, NodeId, NodeKind, Plan, RecipeId, ValueId};
use crate::text::{Names, Printed, Site};
use crate::verify::findings;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Text,
    Definition(ValueId),
    /// With the incoming block, for a phi's operand.
    Use(ValueId, Option<Incoming>),
}

#[derive(Default)]
pub(super) struct Line {
    pub recipe: Option<RecipeId>,
    pub pieces: Vec<(String, Role)>,
    /// Indices into `View::faults`.
    pub faults: Vec<usize>,
}

impl Line {
    pub fn text(&self) -> String {
        self.pieces.iter().map(|piece| piece.0.as_str()).collect()
    }
}

pub(super) struct Edge {
    pub from: NodeId,
    pub to: NodeId,
    pub label: String,
}

pub(super) struct Fault {
    pub finding: Finding<Site>,
    /// The blocks of a path to the use that avoids the definition.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub path: Vec<NodeId>,
}

pub(super) struct View<'p> {
    pub plan: &'p Plan,
    pub names: Names<'p>,
    pub tree: DominatorTree<'p>,
    pub printed: Printed,
    pub declarations: Vec<Line>,
    /// A block's recipes, or the values that a region defines.
    lines: FxHashMap<NodeId, Vec<Line>>,
    node_faults: FxHashMap<NodeId, Vec<usize>>,
    pub faults: Vec<Fault>,
}

/// Control characters have no place in a picture, and XML forbids most of them.
pub(super) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}

impl<'p> View<'p> {
    pub fn new(plan: &'p Plan) -> Self {
        let (names, tree) = (Names::new(plan), DominatorTree::new(plan));
        let printed = Printed::new(plan, &names);
        let (declarations, lines, node_faults, faults) = Default::default();
        let mut view = View { plan, names, tree, printed, declarations, lines, node_faults, faults };
        let mut at_site = FxHashMap::<Site, Vec<usize>>::default();
        for (index, finding) in findings(plan).into_iter().enumerate() {
            match finding.at {
                Site::Node(node) | Site::Successors(node) => view.node_faults.entry(node).or_default().push(index),
                site => at_site.entry(site).or_default().push(index),
            }
            let path = (index < crate::diagnostic::MOST_EXPLAINED).then(|| view.avoiding_path(&finding)).flatten();
            view.faults.push(Fault { finding, path: path.unwrap_or_default() });
        }
        view.cut_lines(&at_site);
        view
    }

    fn avoiding_path(&self, finding: &Finding<Site>) -> Option<Vec<NodeId>> {
        let (Site::Operand(user, index), Some((Site::Definition(value), _))) = (finding.at, &finding.related) else {
            return None;
        };
        let block = self.tree.incoming(user, index).map_or(self.plan[user].block(), |incoming| incoming.block);
        self.tree.path_avoiding(block, self.plan.defining_node(*value)?)
    }

    fn cut_lines(&mut self, at_site: &FxHashMap<Site, Vec<usize>>) {
        let (plan, text) = (self.plan, &self.printed.text);
        // A recipe's values end before it does, so they are here by the time that it comes.
        let mut values: Vec<(Site, Span)> = Vec::new();
        for &(site, span) in &self.printed.sites {
            let whole_line = || {
                let start = text[..span.start as usize].rfind('\n').map_or(0, |at| at + 1);
                let line = text[start..].lines().next().unwrap_or_default();
                Span::new(start + line.len() - line.trim_start().len(), start + line.len())
            };
            let (recipe, owner, extent) = match site {
                Site::Recipe(recipe) => (Some(recipe), Some(plan[recipe].block()), span),
                Site::Declaration(_) => (None, None, whole_line()),
                Site::Definition(value) if plan.defining_recipe(value).is_none() => {
                    (None, plan.defining_node(value), whole_line())
                }
                Site::Operand(..) | Site::Definition(_) => {
                    values.push((site, span));
                    continue;
                }
                _ => continue,
            };
            values.extend(recipe.is_none().then_some((site, span)));
            let incoming = recipe
                .filter(|&it| plan[it].kind().is_phi())
                .map(|phi| self.tree.all_incoming(phi))
                .unwrap_or_default();
            let faults_at = |site: Site| at_site.get(&site).into_iter().flatten().copied();
            let mut lines = vec![Line {
                recipe,
                faults: faults_at(site).filter(|_| recipe.is_some()).collect(),
                pieces: Vec::new(),
            }];
            let mut start = extent.start as usize;
            for value in values.drain(..).map(Some).chain([None]) {
                let end = value.map_or(extent.end, |(_, span)| span.start) as usize;
                for (index, part) in text[start..end].split('\n').enumerate() {
                    lines.extend((index > 0).then(|| Line { recipe, ..Line::default() }));
                    let part = if index > 0 { format!("  {}", printable(part.trim_start())) } else { printable(part) };
                    lines
                        .last_mut()
                        .into_iter()
                        .filter(|_| !part.is_empty())
                        .for_each(|line| line.pieces.push((part.clone(), Role::Text)));
                }
                let (Some((site, span)), Some(line)) = (value, lines.last_mut()) else { break };
                let role = match site {
                    Site::Operand(user, index) => {
                        Role::Use(plan[user].operands[index].value, incoming.get(index).copied().flatten())
                    }
                    Site::Declaration(index) if plan.defining_node(plan.declarations[index].value).is_some() => {
                        Role::Use(plan.declarations[index].value, None)
                    }
                    Site::Declaration(index) => Role::Definition(plan.declarations[index].value),
                    Site::Definition(value) => Role::Definition(value),
                    _ => Role::Text,
                };
                line.pieces.push((printable(&text[span.range()]), role));
                line.faults.extend(faults_at(site));
                start = span.end as usize;
            }
            owner.map_or(&mut self.declarations, |owner| self.lines.entry(owner).or_default()).extend(lines);
        }
    }

    pub fn lines(&self, node: NodeId) -> &[Line] {
        self.lines.get(&node).map_or(&[], |lines| lines)
    }

    pub fn node_faults(&self, node: NodeId) -> &[usize] {
        self.node_faults.get(&node).map_or(&[], |faults| faults)
    }

    pub fn is_error(&self, fault: usize) -> bool {
        self.faults[fault].finding.rule.severity() == Severity::Error
    }

    /// `error[rule]: message`.
    pub fn fault_text(&self, fault: usize) -> String {
        let Finding { rule, message, .. } = &self.faults[fault].finding;
        printable(&format!("{}[{rule}]: {message}", rule.severity().as_str()))
    }

    pub fn name(&self) -> String {
        printable(self.plan.name().trim())
    }

    pub fn title(&self, node: NodeId) -> String {
        let name = printable(self.names.node(node));
        match self.plan[node].kind() {
            NodeKind::Loop => format!("<x1> {name}"),
            NodeKind::Replicator => format!("<xVFxUF> {name}"),
            _ if name.is_empty() => "(unnamed)".into(),
            _ => name,
        }
    }

    /// The written edges, each labelled with the outcome of the branch that takes it.
    pub fn edges(&self) -> Vec<Edge> {
        let plan = self.plan;
        let edges =
            self.names.order.iter().flat_map(|&from| {
                plan[from].successors().iter().enumerate().map(move |(index, &to)| (from, index, to))
            });
        let labelled = |(from, index, to): (NodeId, usize, NodeId)| {
            let branch = plan
                .branch(plan.exiting_block(from))
                .map(|branch| &plan[branch])
                .filter(|_| plan[from].successors().len() > 1 && !plan.branch_order_unknown);
            let label = branch.map(|branch| match (branch.kind(), index) {
                (Kind::Op(Opcode::Switch), 0) => "default".into(),
                (Kind::Op(Opcode::Switch), _) => branch
                    .operand(index)
                    .map_or_else(String::new, |case| printable(&crate::diagnostic::excerpt(self.names.value(case)))),
                (Kind::BranchOnTwoConds, _) => ["first", "second", "neither"][index.min(2)].into(),
                (_, 0) => "true".into(),
                _ => "false".into(),
            });
            Edge { from, to, label: label.unwrap_or_default() }
        };
        edges.map(labelled).collect()
    }

    /// Each block's edge from its immediate dominator.
    pub fn tree_edges(&self) -> Vec<Edge> {
        self.blocks()
            .filter_map(|to| Some(Edge { from: self.tree.immediate_dominator(to)?, to, label: String::new() }))
            .collect()
    }

    pub fn blocks(&self) -> impl Iterator<Item = NodeId> {
        self.names.order.iter().copied().filter(|&node| !self.plan[node].is_region())
    }

    /// Each node's position in print order, which is its id in every format.
    pub fn numbers(&self) -> FxHashMap<NodeId, usize> {
        self.names.order.iter().copied().zip(0..).collect()
    }
}
