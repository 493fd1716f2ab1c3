//! Copies a graph of a user's own types into a plan of opaque recipes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::new_recipe::plain_name;
use super::{Definition, Kind, Label, NewRecipe, NodeId, NodeKind, Plan, RecipeId, RegionRole, RegionValue, ValueId};
use crate::diagnostic::Span;
use crate::graph::{self, Graph, Incoming, PhiClass, Reason, Report};

struct Copier<'g, G: Graph> {
    graph: &'g G,
    tree: graph::DominatorTree<'g, G>,
    plan: Plan,
    nodes: FxHashMap<G::Node, NodeId>,
    values: FxHashMap<G::Value, ValueId>,
    outside_names: FxHashSet<String>,
}

impl Plan {
    /// A plan with the graph's shape and names, and an opaque recipe for each operation and each parameter. It has the graph's faults too,
    /// but for an argument that is too many.
    /// Only an inconsistent graph has no plan.
    pub fn from_graph<G: Graph>(name: &str, graph: &G) -> Result<Plan, Report<G>> {
        let (tree, (nodes, values, outside_names)) = (graph::DominatorTree::new(graph)?, Default::default());
        let mut copier = Copier { graph, tree, plan: Plan::without_entry(name), nodes, values, outside_names };
        copier.copy_nodes();
        let blocks: Vec<_> = graph.nodes().filter(|&node| graph.region(node).is_none()).collect();
        let ops: Vec<_> = blocks.iter().flat_map(|&block| graph.ops(block).map(move |op| (block, op))).collect();
        let phis: FxHashMap<_, _> = blocks.iter().map(|&block| (block, copier.copy_parameters(block))).collect();
        let recipes: Vec<_> = ops.iter().map(|&(block, op)| copier.copy_op(block, op)).collect();
        for ((block, op), recipe) in ops.into_iter().zip(recipes) {
            copier.copy_operands(block, op, recipe);
        }
        for block in blocks {
            copier.copy_arguments(block, &phis);
            copier.add_branch(block);
        }
        Ok(copier.plan)
    }
}

impl<G: Graph> Copier<'_, G> {
    fn copy_nodes(&mut self) {
        let graph = self.graph;
        for node in graph.nodes() {
            let kind = match graph.region(node) {
                Some(region) if region.is_loop => NodeKind::Loop,
                Some(_) => NodeKind::Replicator,
                None => NodeKind::Block,
            };
            self.nodes.insert(node, self.plan.new_node(&plain_name(&graph.node_name(node)), kind, None));
        }
        self.plan.entry = self.nodes[&graph.entry()];
        for node in graph.nodes() {
            let (id, copied) = (self.nodes[&node], |node: G::Node| self.nodes[&node]);
            let own = &mut self.plan.nodes[id];
            own.parent = graph.parent(node).map(copied);
            own.successors = graph.successors(node).map(copied).collect();
            own.predecessors = self.tree.predecessors(node).map(copied).collect();
            let Some(region) = graph.region(node) else { continue };
            (own.entry, own.exiting) = (region.entry.map(copied), region.exiting.map(copied));
            for value in graph.region_values(node) {
                let own = self.plan.new_value(&self.name_of(value), Definition::Region(id), None);
                self.plan.nodes[id].values.push(RegionValue {
                    value: own,
                    role: RegionRole::Unknown,
                    text: "OPAQUE".into(),
                });
                self.note_definition(value, own);
            }
        }
    }

    fn name_of(&self, value: G::Value) -> String {
        format!("vp<%{}>", plain_name(self.graph.value_name(value).trim_start_matches('%')))
    }

    fn note_definition(&mut self, value: G::Value, own: ValueId) {
        let first = *self.values.entry(value).or_insert(own);
        self.plan.redefinitions.extend((first != own).then_some((own, first)));
    }

    /// Each becomes a phi.
    fn copy_parameters(&mut self, block: G::Node) -> Vec<RecipeId> {
        let graph = self.graph;
        let copy = |value| {
            let results = [(self.name_of(value).into(), None)].into_iter().collect();
            let new = NewRecipe {
                kind: Kind::opaque(Some(PhiClass::Wrapped)),
                results,
                ..NewRecipe::opaque("parameter", [], 0)
            };
            let phi = self.plan.insert_unchecked(self.nodes[&block], None, new);
            self.note_definition(value, self.plan[phi].results[0]);
            phi
        };
        graph.parameters(block).map(copy).collect()
    }

    fn copy_arguments(&mut self, block: G::Node, phis: &FxHashMap<G::Node, Vec<RecipeId>>) {
        let graph = self.graph;
        for (target, node, position) in graph::walk::edges_out(graph, block) {
            for (&phi, value) in phis.get(&target).into_iter().flatten().zip(graph.arguments(node, position)) {
                let own = self.values.get(&value).copied().unwrap_or_else(|| self.add_outside(value));
                self.plan.attach(phi, own, Span::default());
                self.plan.recipes[phi].labels.push(Label::Node(self.nodes[&block]));
            }
        }
    }

    fn copy_op(&mut self, block: G::Node, op: G::Op) -> RecipeId {
        let graph = self.graph;
        let results = graph.results(op).map(|value| (self.name_of(value).into(), None)).collect();
        let new =
            NewRecipe { kind: Kind::opaque(graph.phi(op)), results, ..NewRecipe::opaque(&graph.op_name(op), [], 0) };
        let recipe = self.plan.insert_unchecked(self.nodes[&block], None, new);
        for (value, own) in graph.results(op).zip(self.plan[recipe].results.clone()) {
            self.note_definition(value, own);
        }
        recipe
    }

    fn copy_operands(&mut self, block: G::Node, op: G::Op, recipe: RecipeId) {
        for value in self.graph.operands(op) {
            let own = self.values.get(&value).copied().unwrap_or_else(|| self.add_outside(value));
            self.plan.attach(recipe, own, Span::default());
        }
        if self.graph.phi(op).is_none() {
            return;
        }
        // A dump does not give the order of a block's predecessors, so an operand that goes by it gets a label.
        let label = |(index, incoming): (usize, Option<Incoming<G::Node>>)| {
            let from = self
                .graph
                .label(op, index)
                .or(incoming.filter(|it| it.reason == Reason::Position).map(|it| it.block))?;
            Some(
                self.nodes
                    .get(&from)
                    .map_or_else(|| Label::Stray(plain_name(&format!("{from:?}")).into()), |&it| Label::Node(it)),
            )
        };
        let labels: Option<Vec<_>> = self.tree.incoming(block, op).into_iter().enumerate().map(label).collect();
        let mut labels = labels.unwrap_or_default();
        // One label for two values would be a fault, which two edges from one block are not.
        if self.graph.label(op, 0).is_none() && labels.iter().collect::<FxHashSet<_>>().len() < labels.len() {
            labels.clear();
        }
        self.plan.recipes[recipe].labels = labels;
    }

    /// A live-in, or a value that is defined nowhere.
    fn add_outside(&mut self, value: G::Value) -> ValueId {
        let mut name = plain_name(self.graph.value_name(value).trim_start_matches('%'));
        if !self.outside_names.insert(name.clone()) {
            name = format!("{name}.{}", self.values.len());
        }
        let own = match self.graph.is_live_in(value) {
            true => self.plan.live_in(&format!("%{name}")),
            false => self.plan.new_value(&format!("vp<%{name}>"), Definition::Undefined, None),
        };
        *self.values.entry(value).or_insert(own)
    }

    /// A graph need not have its branches as operations, but a plan must.
    fn add_branch(&mut self, block: G::Node) {
        let (plan, block) = (&mut self.plan, self.nodes[&block]);
        let ends_loop = plan.left_through(block).any(|node| plan[node].kind == NodeKind::Loop);
        let has_branch = plan[block].last.is_some_and(|last| plan[last].kind == Kind::Opaque);
        if !has_branch && (ends_loop || plan.flat_successors(block).len() > 1) {
            plan.insert_unchecked(block, None, NewRecipe::opaque("branch", [], 0));
        }
    }
}
