//! Refuses the dumps whose text does not say all that LLVM means by them. Running those would give false alarms.

use rustc_hash::FxHashSet;

use crate::build::Loop;
use crate::ir::{Opcode, Printer, Value};
use crate::plan::{Form, Kind, Plan, Recipe};
use crate::run::value::{Stop, unsupported};

pub(super) fn check_complete(plan: &Plan, source: &Loop) -> Result<(), Stop> {
    let has = |kind: Kind| plan.recipes.values().any(|recipe| recipe.kind == kind);
    if has(Kind::ReverseVectorPointer) || (has(Kind::VectorEndPointer) && !has(Kind::Reverse)) {
        return unsupported("a reversed access that does not show its reversal, as before LLVM 22,");
    }
    let is_early = plan.uf().is_none() && plan.branch(plan.entry).is_none();
    let awaits_group = |access: &Recipe| {
        access.form == Form::Widen
            && access.address().and_then(|it| plan.definer(it)).is_some_and(|it| it.form == Form::Clone)
    };
    let awaits_splice = |phi: &Recipe| {
        phi.kind == Kind::RecurrencePhi && !plan.users(phi.results[0]).any(|user| user.kind == Kind::Splice)
    };
    if is_early && plan.recipes.values().any(|recipe| awaits_group(recipe) || awaits_splice(recipe)) {
        return unsupported("a plan that LLVM has not yet given its interleave groups or splices");
    }
    match unmentioned_stride(plan, source, is_early) {
        Some(stride) => {
            unsupported(format!("a plan that may take `{stride}` for a constant, which LLVM checks outside it,"))
        }
        None => Ok(()),
    }
}

/// An invariant that the loop scales or steps its addresses by, and that the plan does without.
/// An early plan may still multiply by it, and yet take the access for consecutive.
fn unmentioned_stride(plan: &Plan, source: &Loop, is_early: bool) -> Option<String> {
    let (function, printer) = (source.function(), Printer::new(source.function()));
    let insts = source.blocks().into_iter().flat_map(|block| &function[block].insts).map(|&id| &function[id]);
    let mut work: Vec<_> = insts.filter_map(|inst| Some(inst.access()?.0.value)).collect();
    let mut seen = FxHashSet::default();
    let used = plan.values.values().filter(|value| !value.uses.is_empty()).filter_map(|value| value.ir_text());
    let expanded =
        plan.recipes.values().filter(|it| it.kind == Kind::ExpandScev).flat_map(|it| it.text.split([' ', '(', ')']));
    let mentioned: FxHashSet<&str> = used.chain(expanded).collect();
    let inside = |value: Value| function.inst(value).filter(|inst| source.contains(inst.block));
    while let Some(value) = work.pop() {
        let Some(inst) = inside(value).filter(|inst| inst.opcode != Opcode::Load && seen.insert(value)) else {
            continue;
        };
        work.extend(inst.operands.iter().map(|operand| operand.value));
        let invariants = inst
            .operands
            .iter()
            .filter(|it| it.ty.is_int() && function.constant(it.value).is_none() && inside(it.value).is_none());
        let missing = invariants
            .map(|operand| printer.operand(operand))
            .find(|name| !mentioned.contains(name.as_str()) || (is_early && inst.opcode == Opcode::Mul));
        if let Some(name) = missing.filter(|_| inst.opcode != Opcode::Phi) {
            return Some(name.into());
        }
    }
    None
}
