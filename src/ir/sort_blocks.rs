//! `sort-blocks`: puts each block before all that it dominates, and keeps each loop's blocks together.

use super::{BlockId, Function, Loops};
use crate::digraph::{Digraph, reverse_postorder};

/// The order depends only on the graph, so sorting twice changes nothing. Unreachable blocks go last, as they stood.
pub(super) fn run(function: &mut Function) -> usize {
    let Loops { graph, dominators, cycles, .. } = Loops::new(function);
    // Mirrored, so that a branch's first target comes first.
    let mirrored = Digraph::new(graph.len(), |block| graph.successors(block).iter().rev().copied());
    // Reverse postorder has dominators first. Each block is listed under its loop's header, and each header under
    // that of the loop around it, so a loop is moved up as a whole to where its header was.
    let top = graph.len() as u32;
    let owner = |block: u32| {
        let own = cycles.innermost(block);
        let around = own.and_then(|cycle| if cycles.header(cycle) == block { cycles.parent(cycle) } else { own });
        around.map_or(top, |cycle| cycles.header(cycle))
    };
    let reachable = reverse_postorder(&mirrored, function.entry().0);
    let nesting = Digraph::from_edges(graph.len() + 1, reachable.iter().map(|&block| (owner(block), block)));
    let unreachable = function.order.iter().copied().filter(|block| !dominators.is_reachable(block.0));
    let order: Vec<_> =
        crate::digraph::preorder(&nesting, top).into_iter().skip(1).map(BlockId).chain(unreachable).collect();
    let moved = order.iter().zip(&function.order).filter(|(new, old)| new != old).count();
    function.order = order;
    moved
}
