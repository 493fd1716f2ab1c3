//! Graphviz's DOT: regions as nested clusters, implied back edges dashed, branch edges labelled.

use std::fmt::Write;

use super::view::{Line, View};
use crate::plan::{NodeId, NodeKind, Plan};

const PREAMBLE: &str = "digraph plan {\n  graph [compound=true, labelloc=t, labeljust=l, fontname=\"monospace\", fontsize=11];\n  \
                        node [shape=box, fontname=\"monospace\", fontsize=10];\n  edge [fontname=\"monospace\", fontsize=9];\n";

/// A string of left-aligned lines. Graphviz limits the length of one quoted string, so long ones are joined with `+`.
fn quoted(lines: impl IntoIterator<Item = String>) -> String {
    const LONGEST_PIECE: usize = 1000;
    const LONGEST_LINE: usize = 400;
    let (mut text, mut piece_start) = (String::from('"'), 0);
    for line in lines {
        for (index, c) in line.chars().enumerate() {
            if text.len() - piece_start > LONGEST_PIECE {
                text += "\" + \"";
                piece_start = text.len();
            }
            text += if index > 0 && index % LONGEST_LINE == 0 { "\\l" } else { "" };
            match c {
                '"' | '\\' => text.extend(['\\', c]),
                '&' => text += "&amp;",
                _ => text.push(c),
            }
        }
        text += "\\l";
    }
    text + "\""
}

fn with_faults(view: &View, lines: &[Line]) -> Vec<String> {
    let faults = |line: &'_ Line| {
        line.faults.iter().map(|&fault| format!("    ^ {}", view.fault_text(fault))).collect::<Vec<_>>()
    };
    lines.iter().flat_map(|line| std::iter::once(format!("  {}", line.text())).chain(faults(line))).collect()
}

fn label(view: &View, node: NodeId) -> String {
    let faults = view.node_faults(node).iter().map(|&fault| format!("  ^ {}", view.fault_text(fault)));
    quoted(std::iter::once(view.title(node)).chain(faults).chain(with_faults(view, view.lines(node))))
}

/// The plan's graph, with its recipes and its faults.
pub fn dot(plan: &Plan) -> String {
    let view = View::new(plan);
    let (numbers, mut open) = (view.numbers(), Vec::new());
    let mut text = format!(
        "{PREAMBLE}  label={};\n",
        quoted(std::iter::once(view.name()).chain(with_faults(&view, &view.declarations)))
    );
    for &node in &view.names.order {
        while open.pop_if(|region| Some(*region) != plan[node].parent()).is_some() {
            text += "  }\n";
        }
        let (id, label) = (numbers[&node], label(&view, node));
        let is_wrong = view
            .lines(node)
            .iter()
            .flat_map(|line| &line.faults)
            .chain(view.node_faults(node))
            .any(|&fault| view.is_error(fault));
        let style = match plan[node].kind() {
            NodeKind::Loop => "style=\"rounded,filled\"; color=\"#3b6fb6\"; fillcolor=\"#edf3fc\"",
            NodeKind::Replicator => "style=\"dashed,filled\"; color=\"#8a5fb8\"; fillcolor=\"#f6f0fb\"",
            _ if is_wrong => "style=\"filled,bold\", color=\"#b3261e\", fillcolor=\"#fdeceb\"",
            NodeKind::IrBlock => "style=filled, fillcolor=\"#f0f0f0\"",
            _ => "style=filled, fillcolor=white",
        };
        if plan[node].is_region() {
            _ = writeln!(text, "  subgraph cluster_{id} {{\n  label={label}; {style};");
            open.push(node);
        } else {
            _ = writeln!(text, "  n{id} [label={label}, {style}];");
        }
    }
    text += &"  }\n".repeat(open.len());
    let ends = |from: NodeId, to: NodeId| {
        format!("  n{} -> n{}", numbers[&plan.exiting_block(from)], numbers[&plan.entry_block(to)])
    };
    for edge in view.edges() {
        let clip = |key: &str, node: NodeId| {
            (plan[node].is_region() && edge.from != edge.to).then(|| format!("{key}=cluster_{}", numbers[&node]))
        };
        let label = (!edge.label.is_empty()).then(|| format!("label={}", quoted([format!(" {}", edge.label)])));
        let attributes: Vec<_> =
            [clip("ltail", edge.from), clip("lhead", edge.to), label].into_iter().flatten().collect();
        _ = writeln!(text, "{} [{}];", ends(edge.from, edge.to), attributes.join(", "));
    }
    for &region in view.names.order.iter().filter(|&&node| plan[node].kind() == NodeKind::Loop) {
        _ = writeln!(text, "{} [style=dashed, constraint=false, color=\"#3b6fb6\"];", ends(region, region));
    }
    text + "}\n"
}

/// The dominator tree of the plan's blocks.
pub fn dominators_dot(plan: &Plan) -> String {
    let view = View::new(plan);
    let numbers = view.numbers();
    let mut text = format!("{PREAMBLE}  label={};\n", quoted([format!("Dominators of {}", view.name())]));
    view.blocks()
        .for_each(|block| _ = writeln!(text, "  n{} [label={}];", numbers[&block], quoted([view.title(block)])));
    view.tree_edges()
        .iter()
        .for_each(|edge| _ = writeln!(text, "  n{} -> n{};", numbers[&edge.from], numbers[&edge.to]));
    text + "}\n"
}
