//! Which float operations a vectorizer may reorder although they have no `reassoc`.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{BlockId, Function, InstId, Loops, Module, Value};

/// The instructions that carry a float round a loop whose hints allow reordering, or with `everywhere` round any.
pub(super) fn reorderable(module: &Module, function: &Function, everywhere: bool) -> FxHashSet<InstId> {
    let mut found = FxHashSet::default();
    let is_float = |id: InstId| function[id].ty.lane().is_float();
    if !function.order.iter().any(|&block| function.phis(block).any(is_float)) {
        return found;
    }
    let loops = Loops::new(function);
    for cycle in loops.cycles.ids() {
        let branches =
            loops.entries_and_latches(cycle).1.into_iter().filter_map(|latch| function.terminator(BlockId(latch)));
        let mut hints = branches.map(|branch| module.loop_hints(function, &function[branch]));
        if !everywhere && !hints.any(|hints| hints.allows_reordering) {
            continue;
        }
        let float_operands = |id: InstId| {
            function[id].operands.iter().filter_map(|operand| match operand.value {
                Value::Inst(source) if is_float(source) && loops.cycles.contains(cycle, function[source].block.0) => {
                    Some(source)
                }
                _ => None,
            })
        };
        let mut users = FxHashMap::<InstId, Vec<InstId>>::default();
        for &id in loops.cycles.members(cycle).iter().flat_map(|&block| &function[BlockId(block)].insts) {
            float_operands(id).for_each(|source| users.entry(source).or_default().push(id));
        }
        for phi in function.phis(BlockId(loops.cycles.header(cycle))).filter(|&phi| is_float(phi)) {
            let sources = reached(phi, |id| float_operands(id).collect());
            found.extend(reached(phi, |id| users.get(&id).cloned().unwrap_or_default()).intersection(&sources));
        }
    }
    found
}

fn reached(start: InstId, next: impl Fn(InstId) -> Vec<InstId>) -> FxHashSet<InstId> {
    let (mut seen, mut work) = (FxHashSet::default(), vec![start]);
    while let Some(id) = work.pop() {
        work.extend(next(id).into_iter().filter(|&other| seen.insert(other)));
    }
    seen
}
