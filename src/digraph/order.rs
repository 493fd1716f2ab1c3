//! Depth-first orders and paths.

use std::collections::VecDeque;

use super::{Digraph, NONE};

/// Walks depth first from `root`, calling `event` with `true` on entering a node and `false` on leaving it.
#[cfg(feature = "plan")]
pub(super) fn depth_first(graph: &Digraph, root: u32, mut event: impl FnMut(u32, bool)) {
    let mut seen = vec![false; graph.len()];
    let mut stack = vec![(root, graph.successors(root).iter())];
    seen[root as usize] = true;
    event(root, true);
    while let Some((node, successors)) = stack.last_mut() {
        if let Some(&next) = successors.find(|&&next| !seen[next as usize]) {
            seen[next as usize] = true;
            event(next, true);
            stack.push((next, graph.successors(next).iter()));
        } else {
            event(*node, false);
            stack.pop();
        }
    }
}

/// The nodes that `root` reaches, in the order in which a depth-first walk enters them.
#[cfg(feature = "plan")]
pub(crate) fn preorder(graph: &Digraph, root: u32) -> Vec<u32> {
    let mut order = Vec::with_capacity(graph.len());
    depth_first(graph, root, |node, entering| order.extend(entering.then_some(node)));
    order
}

/// The nodes that `root` reaches, each before its successors except along cycles.
#[cfg(feature = "plan")]
pub(crate) fn reverse_postorder(graph: &Digraph, root: u32) -> Vec<u32> {
    let mut order = Vec::with_capacity(graph.len());
    depth_first(graph, root, |node, entering| order.extend((!entering).then_some(node)));
    order.reverse();
    order
}

/// A shortest path from `from` to `to` that does not pass through `avoided` before its end.
pub(crate) fn path_avoiding(graph: &Digraph, from: u32, to: u32, avoided: u32) -> Option<Vec<u32>> {
    let mut came_from = vec![NONE; graph.len()];
    came_from[from as usize] = from;
    let mut queue = VecDeque::from([from]);
    while let Some(node) = queue.pop_front() {
        if node == to {
            let back = std::iter::successors(Some(to), |&at| (at != from).then(|| came_from[at as usize]));
            let mut path: Vec<u32> = back.collect();
            path.reverse();
            return Some(path);
        }
        for &next in graph.successors(node).iter().filter(|_| node != avoided) {
            if came_from[next as usize] == NONE {
                came_from[next as usize] = node;
                queue.push_back(next);
            }
        }
    }
    None
}

/// Joins the names along a path with arrows, and leaves out the middle of a long one.
pub(crate) fn describe_path<N: Copy>(path: &[N], name: impl Fn(N) -> String) -> String {
    const ENDS: usize = 5;
    let join = |nodes: &[N]| nodes.iter().map(|&node| name(node)).collect::<Vec<_>>().join(" → ");
    if path.len() <= 2 * ENDS + 2 {
        return join(path);
    }
    format!("{} → ({} more) → {}", join(&path[..ENDS]), path.len() - 2 * ENDS, join(&path[path.len() - ENDS..]))
}
