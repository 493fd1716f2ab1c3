//! The whole plan as JSON, for scripts. `docs/reference/command.md` describes the fields.

use serde_json::{Value, json};

#[cfg(feature = "cli")]
use super::Entry;
use super::view::View;
use crate::plan::{Definition, NodeId, NodeKind, Plan, ValueId};

/// Raised when a field is removed or changes its meaning. Fields may be added without that.
const VERSION: u32 = 1;

/// The plan on one line, with its dominators, its phis' incoming blocks and its faults.
pub fn json(plan: &Plan) -> String {
    document(plan).to_string()
}

#[cfg(feature = "cli")]
pub(crate) fn entry_json(entry: &Entry) -> String {
    let (mut document, banner) = (document(&entry.plan), &entry.banner);
    let when = banner.pass.as_ref().map(|_| if banner.before { "before" } else { "after" });
    let place = [
        ("index", json!(entry.index)),
        ("line", json!(entry.line)),
        ("function", json!(banner.function)),
        ("pass", json!(banner.pass)),
        ("when", json!(when)),
    ];
    place.into_iter().for_each(|(key, value)| document[key] = value);
    document.to_string()
}

fn document(plan: &Plan) -> Value {
    let view = View::new(plan);
    let (numbers, report) = (view.numbers(), crate::verify(plan));
    let ids: indexmap::IndexSet<ValueId> =
        plan.values.keys().filter(|&it| plan.is_used(it) || plan.defining_node(it).is_some()).collect();
    let (node, value) = (|node: NodeId| numbers[&node], |value: ValueId| ids.get_index_of(&value));
    let nodes = view.names.order.iter().map(|&id| {
        let recipes = view.lines(id).chunk_by(|a, b| a.recipe == b.recipe).filter_map(|lines| {
            let (recipe, text) = (lines[0].recipe?, lines.iter().map(|line| line.text()).collect::<Vec<_>>().join("\n"));
            let incoming = if plan[recipe].kind().is_phi() { view.tree.all_incoming(recipe) } else { Vec::new() };
            let operands = plan[recipe].operands().enumerate().map(|(index, operand)| {
                let from = incoming.get(index).copied().flatten();
                json!({"value": value(operand), "incoming": from.map(|it| node(it.block)), "why": from.map(|it| it.reason.describe())})
            });
            let (recipe, operands) = (&plan[recipe], Vec::from_iter(operands));
            let results: Vec<_> = recipe.results().iter().map(|&it| value(it)).collect();
            Some(json!({"kind": recipe.kind().name(), "form": recipe.form().spelling(), "phi": recipe.kind().is_phi(), "text": text, "results": results, "operands": operands}))
        });
        let kind = match plan[id].kind() {
            NodeKind::Block => "block",
            NodeKind::IrBlock => "ir-block",
            NodeKind::Loop => "loop",
            NodeKind::Replicator => "replicator",
        };
        let list = |nodes: &[NodeId]| nodes.iter().map(|&it| node(it)).collect::<Vec<_>>();
        json!({
            "id": node(id), "name": view.names.node(id), "kind": kind, "parent": plan[id].parent().map(node),
            "entry": plan[id].entry().map(node), "exiting": plan[id].exiting().map(node),
            "successors": list(plan[id].successors()), "predecessors": list(plan[id].predecessors()),
            "reachable": view.tree.is_reachable(id), "idom": view.tree.immediate_dominator(id).map(node),
            "recipes": Vec::from_iter(recipes),
        })
    });
    let values = ids.iter().map(|&id| {
        let definition = match plan[id].definition() {
            Definition::LiveIn => "live-in",
            Definition::Recipe(_) => "recipe",
            Definition::Region(_) => "region",
            Definition::Undefined => "undefined",
        };
        let symbol = plan.declarations.iter().find(|it| it.value == id).map(|it| it.text.as_str());
        json!({"id": value(id), "name": view.names.value(id), "type": plan[id].ty().map(ToString::to_string), "definition": definition, "node": plan.defining_node(id).map(node), "symbol": symbol})
    });
    let diagnostics = report.diagnostics().iter().map(|it| {
        json!({"rule": it.rule().id(), "severity": it.severity().as_str(), "line": it.line(), "column": it.column(), "message": it.message()})
    });
    json!({
        "version": VERSION, "name": plan.name(), "entry": node(plan.entry()), "nodes": Vec::from_iter(nodes), "values": Vec::from_iter(values),
        "assumptions": plan.assumptions().iter().map(ToString::to_string).collect::<Vec<_>>(), "diagnostics": Vec::from_iter(diagnostics),
    })
}
