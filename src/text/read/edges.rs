//! Turns successors' names into edges. Names repeat, so a successor is the next sibling of that name, else the last before.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::unnamed::{self, is_unnamed};
use crate::diagnostic::{Span, excerpt};
use crate::plan::{Kind, NodeId, NodeKind, Plan, RecipeId};

/// How many blocks of one name are asked whether an edge leads to them.
const MOST_NAMESAKES: usize = 8;

pub(super) enum Problem {
    Missing(Span, String),
    Ambiguous,
}

/// Nodes were made in print order and none has been erased, so their ids sort in that order.
pub(super) fn connect(
    plan: &mut Plan,
    edges: &[(NodeId, Cow<str>)],
    labels: &[(RecipeId, Vec<Cow<str>>)],
) -> Result<(), Problem> {
    let mut by_name: Vec<(Option<NodeId>, &str, NodeId)> =
        plan.nodes.iter().map(|(id, node)| (node.parent, node.name(), id)).collect();
    by_name.sort_unstable();
    let labelled: FxHashMap<NodeId, &[Cow<str>]> =
        labels.iter().map(|(phi, names)| (plan[*phi].block, &names[..])).collect();
    let mut anywhere: Option<FxHashMap<&str, NodeId>> = None;
    let mut targets = Vec::with_capacity(edges.len());
    // The regions in which an unnamed target has namesakes.
    let mut unsettled = Vec::new();
    for (index, (from, name)) in edges.iter().enumerate() {
        let parent = plan[*from].parent;
        let after = by_name.partition_point(|&entry| entry <= (parent, name, *from));
        let namesake =
            |at: usize| by_name.get(at).filter(|entry| (entry.0, entry.1) == (parent, name)).map(|entry| entry.2);
        let before = |by: usize| after.checked_sub(by).and_then(namesake);
        if is_unnamed(name) && [namesake(after), namesake(after + 1), before(1), before(2)].iter().flatten().count() > 1
        {
            unsettled.push(parent);
        }
        // A branch to two blocks of one name takes the later first, since LLVM prints in reverse postorder.
        let twice = edges.get(index + 1).is_some_and(|next| (next.0, &next.1) == (*from, name));
        let second = || namesake(after + 1).filter(|_| twice && !plan[*from].is_region());
        // A target in another region is a fault for the verifier to name.
        let elsewhere = || {
            anywhere
                .get_or_insert_with(|| by_name.iter().map(|entry| (entry.1, entry.2)).collect())
                .get(&**name)
                .copied()
        };
        // Where the next namesake's phis do not name this block and a later one's do, that one is meant.
        let names_source =
            |target: &NodeId| labelled.get(target).map(|names| names.iter().any(|it| it == plan[*from].name()));
        let by_labels = || {
            let is_passed_over = namesake(after + 1).is_some()
                && !is_unnamed(name)
                && names_source(&namesake(after)?) == Some(false)
                && !plan[*from].is_region();
            (1..MOST_NAMESAKES)
                .map_while(|by| namesake(after + by))
                .find(|it| is_passed_over && names_source(it) == Some(true))
        };
        let target = second().or_else(by_labels).or(namesake(after)).or(before(1)).or_else(elsewhere);
        let missing = || {
            Problem::Missing(plan[*from].successors_span, format!("no block or region is named `{}`", excerpt(name)))
        };
        targets.push((*from, target.ok_or_else(missing)?));
    }
    if !unsettled.is_empty() {
        plan.branch_order_unknown =
            unnamed::settle(plan, &unsettled, &mut targets, labels).ok_or(Problem::Ambiguous)?;
    }
    targets.into_iter().for_each(|(from, to)| plan.connect(from, to));
    connect_detached_preheader(plan);
    Ok(())
}

/// LLVM 19 prints the block that expands the trip count first, with no edge to the rest.
fn connect_detached_preheader(plan: &mut Plan) {
    let (first, second) = (plan.entry, plan.nodes().nth(1));
    let only_expands =
        plan[first].first.is_some() && plan.recipes_in(first).all(|recipe| plan[recipe].kind == Kind::ExpandScev);
    if let Some(second) = second.filter(|&second| plan[second].predecessors.is_empty())
        && plan[first].kind == NodeKind::IrBlock
        && plan[first].successors.is_empty()
        && only_expands
    {
        plan.connect(first, second);
        plan.nodes[first].edge_is_implied = true;
    }
}
