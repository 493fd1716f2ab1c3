//! Which float operations a vectorizer may reorder although they have no `reassoc`.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{BlockId, Function, Inst, InstId, Loops, Module, Opcode, Value, intrinsic};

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
            let members = &reached(phi, |id| users.get(&id).cloned().unwrap_or_default()) & &sources;
            let is_induction = members.iter().all(|&id| float_operands(id).all(|it| members.contains(&it)));
            let is_invariant = |value| function.inst(value).is_none_or(|it| !loops.cycles.contains(cycle, it.block.0));
            let only_picks = |test: InstId| {
                let all = loops.cycles.members(cycle).iter().flat_map(|&block| &function[BlockId(block)].insts);
                let mut uses = all.filter(|&&id| function[id].operands.iter().any(|it| it.value == Value::Inst(test)));
                uses.all(|id| members.contains(id))
            };
            // A running total that each iteration puts to use is no reduction.
            let only_totals = members.iter().flat_map(|id| users.get(id).into_iter().flatten()).all(|user| {
                match (function[*user].opcode, function[*user].access()) {
                    (Opcode::Store, Some((address, _))) => is_invariant(address.value),
                    (Opcode::FCmp, _) => only_picks(*user),
                    _ => members.contains(user),
                }
            });
            let mut used_by = members.iter().flat_map(|id| users.get(id).into_iter().flatten());
            let is_picked = !is_induction && used_by.any(|&user| function[user].opcode == Opcode::FCmp);
            if (is_induction || only_totals) && is_of_one_kind(function, &members, is_picked) {
                found.extend(members);
            }
        }
    }
    found
}

/// How a reduction takes a value in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Link {
    Sum,
    Product,
    Extreme,
}

/// Whether the members of a cycle only add to what it carries, only multiply that, or only pick. No other can be regrouped.
fn is_of_one_kind(function: &Function, members: &FxHashSet<InstId>, is_picked: bool) -> bool {
    let link = |inst: &Inst| {
        let operands = if inst.opcode.is_call() { inst.arguments() } else { &inst.operands[..] };
        let carried =
            Vec::from_iter(operands.iter().map(|it| matches!(it.value, Value::Inst(id) if members.contains(&id))));
        match (inst.opcode, function.callee(inst).and_then(intrinsic::base_name), &carried[..]) {
            (Opcode::FAdd, _, [true, false] | [false, true]) | (Opcode::FSub, _, [true, false]) => Some(Link::Sum),
            (Opcode::FMul, _, [true, false] | [false, true]) | (Opcode::FDiv, _, [true, false]) => Some(Link::Product),
            (_, Some("fmuladd" | "fma"), [false, false, true]) => Some(Link::Sum),
            (_, Some("minnum" | "maxnum" | "minimum" | "maximum" | "minimumnum" | "maximumnum"), _) => {
                Some(Link::Extreme)
            }
            _ => None,
        }
    };
    let computing =
        members.iter().map(|&id| &function[id]).filter(|it| !matches!(it.opcode, Opcode::Phi | Opcode::Select));
    computing
        .map(link)
        .chain(is_picked.then_some(Some(Link::Extreme)))
        .collect::<Option<FxHashSet<_>>>()
        .is_some_and(|kinds| kinds.len() <= 1)
}

fn reached(start: InstId, next: impl Fn(InstId) -> Vec<InstId>) -> FxHashSet<InstId> {
    let (mut seen, mut work) = (FxHashSet::default(), vec![start]);
    while let Some(id) = work.pop() {
        work.extend(next(id).into_iter().filter(|&other| seen.insert(other)));
    }
    seen
}
