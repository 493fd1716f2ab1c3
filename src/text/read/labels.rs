//! Turns a phi's labels into blocks. A label is one of the block's real predecessors, whatever else has that name.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::ir::Opcode;
use crate::plan::{DominatorTree, Label, NodeId, Plan, RecipeId, ValueId};

/// Above this many predecessors of one name, operands are taken in print order.
const MOST_MATCHED: usize = 64;

pub(super) fn resolve(plan: &mut Plan, phis: Vec<(RecipeId, Vec<Cow<str>>)>, omits_labels: bool) {
    let mut resolved = Vec::with_capacity(phis.len());
    let tree = std::cell::LazyCell::new(|| DominatorTree::new(plan));
    for same_block in phis.chunk_by(|a, b| plan[a.0].block == plan[b.0].block) {
        let block = plan[same_block[0].0].block;
        let mut named: Vec<(&str, NodeId)> =
            plan.incoming_edges(block).into_iter().map(|from| (plan[from].name(), from)).collect();
        named.sort_unstable();
        let called =
            |name: &str| &named[named.partition_point(|it| it.0 < name)..named.partition_point(|it| it.0 <= name)];
        for (phi, names) in same_block {
            let mut namesakes = FxHashMap::<&str, Vec<usize>>::default();
            let label = |(index, name): (usize, &'_ Cow<str>)| match called(name) {
                [] => region_called(plan, block, name).map_or_else(|| Label::Stray(name.as_ref().into()), Label::Node),
                [first, .., last] if first.1 != last.1 => {
                    namesakes.entry(first.0).or_default().push(index);
                    Label::Node(first.1)
                }
                [first, ..] => Label::Node(first.1),
            };
            let mut labels: Vec<_> = names.iter().enumerate().map(label).collect();
            for (name, indices) in namesakes {
                let values: Vec<_> = indices.iter().map(|&index| plan[*phi].operands[index].value).collect();
                let blocks: Vec<_> = called(name).iter().map(|it| it.1).collect();
                indices
                    .into_iter()
                    .zip(pair(&tree, &values, &blocks))
                    .for_each(|(index, from)| labels[index] = Label::Node(from));
            }
            resolved.push((*phi, labels));
        }
    }
    // LLVM 19 and 20 print a join's phi with no labels, and the order of predecessors is never printed.
    let mut guesses = Vec::new();
    for (id, phi) in
        plan.recipes.iter().filter(|(_, phi)| omits_labels && phi.is(Opcode::Phi) && phi.operands.len() > 1)
    {
        let sources = &plan[phi.block].predecessors;
        if !phi.text.contains('[') && sources.len() == phi.operands.len() && !tree.is_header(phi.block) {
            let (values, blocks) = (Vec::from_iter(phi.operands()), plan.flat_predecessors(phi.block));
            let paired = pair(&tree, &values, &blocks);
            if paired != blocks {
                guesses.push((id, "LLVM 19 and 20 do not print which operand comes from which block, so they were paired in the order in which they dominate"));
            }
            resolved.push((id, paired.into_iter().map(Label::Node).collect()));
        }
    }
    drop(tree);
    plan.guesses.extend(guesses);
    resolved.into_iter().for_each(|(phi, labels)| plan.recipes[phi].labels = labels);
}

fn region_called(plan: &Plan, block: NodeId, name: &str) -> Option<NodeId> {
    let sources = plan.entered_through(block).flat_map(|node| plan[node].predecessors.iter().copied());
    sources.take(MOST_MATCHED).find(|&from| plan[from].name() == name)
}

/// A block for each value. The text does not say which namesake is which, so a phi is wrong only if every pairing is:
/// this finds a pairing in which as many values as possible reach their blocks.
fn pair(tree: &DominatorTree, values: &[ValueId], blocks: &[NodeId]) -> Vec<NodeId> {
    fn place(value: usize, fits: &dyn Fn(usize, usize) -> bool, owners: &mut [Option<usize>], tried: &mut u64) -> bool {
        let free_first = (0..owners.len()).filter(|&block| owners[block].is_none()).chain(0..owners.len());
        for block in free_first.collect::<Vec<_>>() {
            if *tried & (1 << block) == 0 && fits(value, block) {
                *tried |= 1 << block;
                if owners[block].is_none_or(|owner| place(owner, fits, owners, tried)) {
                    owners[block] = Some(value);
                    return true;
                }
            }
        }
        false
    }
    let mut owners = vec![None; blocks.len()];
    if blocks.len().max(values.len()) <= MOST_MATCHED {
        let fits = |value: usize, block: usize| tree.is_available_at_end(values[value], blocks[block]);
        (0..values.len()).for_each(|value| _ = place(value, &fits, &mut owners, &mut 0));
    }
    let mut paired = vec![None; values.len()];
    owners.iter().zip(blocks).for_each(|(owner, &block)| owner.iter().for_each(|&value| paired[value] = Some(block)));
    let mut free = owners.iter().zip(blocks).filter(|(owner, _)| owner.is_none()).map(|(_, &block)| block);
    paired.into_iter().map(|block| block.or_else(|| free.next()).unwrap_or(blocks[0])).collect()
}
