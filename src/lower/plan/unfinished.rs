//! Refuses the plans that LLVM has yet to complete, where what is missing shows. Running those would give false alarms.

use rustc_hash::FxHashSet;

use super::Lowerer;
use crate::ir::{Opcode, Value};
use crate::obligation::{Lowering, Skip};
use crate::plan::{Form, Kind, Recipe, Symbol};

const REDUCTION_ENDS: [Kind; 4] =
    [Kind::ReductionResult, Kind::AnyOfResult, Kind::FindIvResult, Kind::ExtractLastActive];

impl Lowerer<'_, '_> {
    pub(super) fn refuse_unfinished(&self) -> Lowering<()> {
        let plan = self.plan;
        if let Some((id, _)) =
            plan.recipes.iter().find(|(_, it)| matches!(it.kind, Kind::LiveOut | Kind::Llvm19Induction))
        {
            return self.no_meaning(id);
        }
        let is_widened = plan.symbol(Symbol::VectorTripCount).is_some();
        let is_early = is_widened && plan.uf().is_none() && plan.branch(plan.entry).is_none();
        let awaits_group = |access: &Recipe| {
            access.form == Form::Widen
                && access.address().and_then(|it| plan.definer(it)).is_some_and(|it| it.form == Form::Clone)
        };
        let splices = |user: &Recipe| user.kind == Kind::Splice || user.intrinsic() == Some("vp.splice");
        let awaits_splice = |phi: &Recipe| phi.kind == Kind::RecurrencePhi && !plan.users(phi.results[0]).any(splices);
        let awaits_end_value = |phi: &Recipe| {
            Some(phi.block) == self.skeleton.scalar_preheader
                && phi
                    .operands()
                    .filter_map(|it| plan.definer(it))
                    .any(|it| it.kind.is_phi() && Some(it.block) == self.skeleton.header)
        };
        let has = |kinds: &[Kind]| plan.recipes.values().any(|recipe| kinds.contains(&recipe.kind));
        // LLVM 23 makes its header phis before it has a vector trip count.
        let has_no_width = plan.vfs().is_empty() && plan.uf().is_none() && has(&[Kind::ExtractLastPart]);
        let missing = if !is_early && !has_no_width {
            None
        } else if is_early && plan.recipes.values().any(awaits_end_value) {
            Some("it does not yet compute its resume values")
        } else if has(&[Kind::ReductionPhi]) && !has(&REDUCTION_ENDS) {
            Some("a reduction has no result yet")
        } else if plan.recipes.values().any(awaits_splice) {
            Some("a recurrence has no splice yet")
        } else {
            (is_early && plan.recipes.values().any(awaits_group)).then_some("it has no interleave groups yet")
        };
        match missing {
            Some(what) => Err(Skip::Unfinished(what)),
            None if is_widened && !plan.has_its_checks && self.takes_a_stride_for_one(is_early) => {
                Err(Skip::Unfinished("it takes a stride for 1, and has no check of that yet"))
            }
            None => Ok(()),
        }
    }

    /// Whether the loop scales or steps its addresses by an invariant that the plan does without.
    /// An early plan may still multiply by it, and yet take the access for consecutive.
    fn takes_a_stride_for_one(&self, is_early: bool) -> bool {
        let (plan, source, function) = (self.plan, self.source, self.source.function());
        let mentioned = self.references.used_values(source, plan);
        let is_mentioned = |value: Value| {
            mentioned.contains(&value)
                || function.inst(value).is_some_and(|it| it.operands.iter().any(|it| mentioned.contains(&it.value)))
        };
        // Each value, with whether a plain sum or index leads from it to an address.
        let mut work: Vec<_> = source.insts().filter_map(|id| Some((function[id].access()?.0.value, false))).collect();
        let mut seen = FxHashSet::default();
        while let Some((value, is_carried)) = work.pop() {
            let Some(inst) = function
                .inst(value)
                .filter(|inst| source.contains(inst.block) && inst.opcode != Opcode::Load && seen.insert(value))
            else {
                continue;
            };
            work.extend(inst.operands.iter().map(|operand| (operand.value, inst.opcode == Opcode::Phi)));
            let is_factor = inst.opcode == Opcode::Mul || (is_carried && inst.opcode != Opcode::Phi);
            let mut invariants = inst
                .operands
                .iter()
                .filter(|it| it.ty.is_int() && function.constant(it.value).is_none() && !source.defines(it.value));
            if is_factor && invariants.any(|it| is_early || !is_mentioned(it.value)) {
                return true;
            }
        }
        false
    }
}
