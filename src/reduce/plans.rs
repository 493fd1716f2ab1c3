//! Reductions of a plan. They may make faults, and such candidates are dropped before any test sees them.

use rustc_hash::FxHashSet;

use super::{Chooser, Reduction, Subject};
#[cfg(feature = "cli")]
use crate::diagnostic::Report;
use crate::plan::{Definition, NodeId, NodeKind, Plan, RecipeId};

impl Subject for Plan {
    #[cfg(feature = "cli")]
    const STAYS_VALID: bool = false;
    const REDUCTIONS: &'static [Reduction<Self>] = &[
        ("regions", regions),
        ("recipes", recipes),
        ("loops", loops),
        ("edges", edges),
        ("basic-blocks", blocks),
        ("operands-poison", operands),
        ("live-ins", |plan, chooser| {
            let unused: Vec<_> =
                plan.declarations.iter().map(|it| plan[it.value].uses().is_empty() && chooser.take()).collect();
            let mut unused = unused.into_iter();
            plan.declarations.retain(|_| unused.next() != Some(true));
        }),
    ];

    #[cfg(feature = "cli")]
    fn check(text: &str) -> Option<Vec<Report>> {
        Some(vec![crate::verify(&text.parse().ok()?)])
    }
}

/// Erases recipes, whose uses become poison.
fn erase(plan: &mut Plan, recipes: &[RecipeId]) {
    let poison = plan.live_in("poison");
    for result in recipes.iter().flat_map(|&recipe| plan[recipe].results()).copied().collect::<Vec<_>>() {
        _ = plan.replace_uses(result, poison);
    }
    _ = plan.erase_all(recipes);
}

/// Erases nodes with all that is in them. Their edges to nodes that stay must be gone.
fn erase_nodes(plan: &mut Plan, nodes: &[NodeId]) {
    erase(plan, &nodes.iter().flat_map(|&node| plan.recipes_in(node)).collect::<Vec<_>>());
    let poison = plan.live_in("poison");
    for &node in nodes {
        plan[node].values.clone().into_iter().for_each(|defined| _ = plan.replace_uses(defined.value, poison));
        plan[node]
            .successors
            .clone()
            .into_iter()
            .filter(|&next| !nodes.contains(&next))
            .for_each(|next| _ = plan.remove_edge(node, next));
    }
    nodes.iter().for_each(|&node| plan.remove_node(node));
}

fn recipes(plan: &mut Plan, chooser: &mut Chooser) {
    let is_needed =
        |recipe: RecipeId| plan[recipe].kind().is_branch() && plan.flat_successors(plan[recipe].block()).len() > 1;
    let chosen: Vec<_> = plan
        .nodes()
        .flat_map(|node| plan.recipes_in(node))
        .filter(|&recipe| !is_needed(recipe) && chooser.take())
        .collect();
    erase(plan, &chosen);
}

/// A region becomes an empty block.
fn regions(plan: &mut Plan, chooser: &mut Chooser) {
    let chosen: Vec<_> = plan.nodes().filter(|&node| plan[node].is_region() && chooser.take()).collect();
    for region in chosen {
        let inside: Vec<_> = plan
            .nodes()
            .filter(|&node| node != region && plan.contains(region) && plan.lies_in(node, region))
            .collect();
        let is_sealed = |&node: &NodeId| {
            plan[node].successors.iter().chain(&plan[node].predecessors).all(|other| inside.contains(other))
        };
        if plan.contains(region) && inside.iter().all(is_sealed) && plan[region].values.is_empty() {
            plan.relabel(region, plan.exiting_block(region), region);
            let node = &mut plan.nodes[region];
            (node.kind, node.entry, node.exiting) = (NodeKind::Block, None, None);
            erase_nodes(plan, &inside);
        }
    }
}

/// A loop region's nodes take its place, and run once.
fn loops(plan: &mut Plan, chooser: &mut Chooser) {
    let chosen: Vec<_> = plan.nodes().filter(|&node| plan[node].kind == NodeKind::Loop && chooser.take()).collect();
    for region in chosen {
        let (Some(entry), Some(exiting)) = (plan[region].entry, plan[region].exiting) else { continue };
        if plan.dissolve_region(region).and_then(|()| plan.remove_edge(exiting, entry)).is_ok() {
            erase(plan, &Vec::from_iter(plan.branch(exiting).filter(|_| plan[exiting].successors.len() < 2)));
        }
    }
}

/// Drops one way out of a branch, and then what only that led to.
fn edges(plan: &mut Plan, chooser: &mut Chooser) {
    let is_optional = |from: NodeId, to: NodeId| {
        plan[from].successors.len() > 1 || (plan[from].parent.is_none() && plan[to].successors.is_empty())
    };
    let all = plan.nodes().flat_map(|from| plan[from].successors.iter().map(move |&to| (from, to)));
    let chosen: Vec<_> = all.filter(|&(from, to)| is_optional(from, to) && chooser.take()).collect();
    for &(from, to) in &chosen {
        _ = plan.remove_edge(from, to);
        if let Some(branch) = plan.branch(from).filter(|_| plan.flat_successors(from).len() < 2) {
            erase(plan, &[branch]);
        }
    }
    let reached: FxHashSet<_> = plan.walk_deep(None).into_iter().collect();
    let lost: Vec<_> = plan.nodes().filter(|node| !reached.contains(node)).collect();
    let is_cut_off = |&node: &NodeId| {
        plan[node].predecessors.iter().all(|from| !reached.contains(from))
            && !(plan.is_exiting(node) && plan[node].parent.is_some_and(|it| reached.contains(&it)))
    };
    if !chosen.is_empty() && lost.iter().all(is_cut_off) {
        erase_nodes(plan, &lost);
    }
}

/// Merges a block into the one before, or leads past it if it is empty.
fn blocks(plan: &mut Plan, chooser: &mut Chooser) {
    let chosen: Vec<_> = plan
        .nodes()
        .filter(|&node| !plan[node].is_region() && plan[node].predecessors.len() == 1 && chooser.take())
        .collect();
    for block in chosen {
        let before = plan[block].predecessors[0];
        let is_only_way = plan[before].successors.len() == 1
            && before != block
            && !plan.is_entry(block)
            && plan[before].parent == plan[block].parent;
        if plan.merge_blocks(before, block).is_err()
            && plan[block].first.is_none()
            && is_only_way
            && !plan.is_exiting(block)
        {
            plan.disconnect(before, block);
            plan.hand_over_exit(block, before);
            plan.relabel(before, block, plan.exiting_block(before));
            plan.remove_node(block);
        }
    }
}

fn operands(plan: &mut Plan, chooser: &mut Chooser) {
    let poison = plan.live_in("poison");
    let is_constant =
        |value| plan.values[value].definition == Definition::LiveIn && plan.values[value].ir_text().is_some();
    let all = plan
        .recipes
        .iter()
        .flat_map(|(id, recipe)| recipe.operands().enumerate().map(move |(index, value)| (id, index, value)));
    let chosen: Vec<_> = all.filter(|it| !is_constant(it.2) && chooser.take()).collect();
    chosen.into_iter().for_each(|(recipe, index, _)| _ = plan.set_operand(recipe, index, poison));
}
