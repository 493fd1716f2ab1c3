//! Settles what a spelling means where that depends on the LLVM that printed it.

use super::recipe::Draft;
use crate::ir::{Class, Opcode};
use crate::plan::{Detail, Form, Kind, NodeKind, Plan, Recipe, RecipeId, Spelling, Symbol, Traits, ValueId};

/// Spellings that only some versions print. Our own plans are spelled as LLVM 22's are.
#[derive(Default)]
pub(super) struct Evidence {
    until_20: bool,
    from_21: bool,
    from_22: bool,
    after_22: bool,
    /// Some recipe's meaning depends on the answer.
    matters: bool,
}

impl Evidence {
    pub fn see_region_value(&mut self) {
        self.after_22 = true;
    }

    pub fn see(&mut self, draft: &Draft, is_in_entry: bool) {
        let recipe = &draft.recipe;
        match recipe.kind {
            Kind::ResumePhi | Kind::ExtractFromEnd | Kind::ReverseVectorPointer | Kind::VpOperation => {
                self.until_20 = true
            }
            Kind::Llvm19Induction | Kind::LiveOut => self.until_20 = true,
            Kind::ScalarSteps if draft.operands.len() == 2 => self.until_20 = true,
            Kind::ReductionStart | Kind::Broadcast | Kind::ExtractLastElement | Kind::StepVector => self.from_21 = true,
            Kind::Op(Opcode::Phi) if !draft.labels.is_empty() => self.from_21 = true,
            Kind::Reverse | Kind::ExtractLastLane | Kind::ExtractLastPart | Kind::VScale => self.from_22 = true,
            Kind::BranchOnCond if is_in_entry => self.from_22 = true,
            Kind::CurrentIterationPhi | Kind::MaskedCond | Kind::ExitingIvValue => self.after_22 = true,
            Kind::VectorPointer | Kind::VectorEndPointer if matches!(recipe.detail, Detail::Element(_)) => {
                self.after_22 = true
            }
            Kind::InsertLane => self.after_22 = true,
            Kind::VectorPointer if draft.operands.len() == 3 => self.after_22 = true,
            Kind::ResumeForEpilogue if draft.operands.len() == 2 => self.after_22 = true,
            // Earlier ones have a part's number there, which is a literal and not negative.
            Kind::VectorEndPointer if draft.operands.get(2).is_some_and(|(name, _)| !is_count(name)) => {
                self.after_22 = true
            }
            Kind::ReductionPhi if draft.names_its_reduction => self.after_22 = true,
            _ if recipe.traits.contains(Traits::WITHOUT_PHI) => self.after_22 = true,
            _ if matches!(&recipe.detail, Detail::Call(call) if call.intrinsic.as_deref() == Some("vp.reverse")) => {
                self.from_22 = true
            }
            _ => {}
        }
        self.matters |= depends_on_dialect(recipe.kind);
    }

    /// Whether phis at joins may lack their labels, as before LLVM 21.
    pub fn omits_labels(&self) -> bool {
        !(self.from_21 || self.from_22 || self.after_22)
    }

    pub fn settle(mut self, plan: &mut Plan) {
        let step = plan.symbol(Symbol::VfTimesUf);
        let is_step_spelled_out = step.is_none_or(|step| plan[step].spelling != Spelling::Own);
        let is_executable = plan.uf().is_some() && is_step_spelled_out;
        // LLVM 22 drops the symbol once it has its value, and earlier ones declare that value.
        self.from_22 |= self.after_22 || (is_executable && step.is_none());
        self.from_21 |= self.from_22;
        let is_check = |node: crate::plan::NodeId| {
            plan[node].kind == NodeKind::IrBlock && plan[node].successors.len() == 2 && node != plan.entry
        };
        plan.has_its_checks = (is_executable && self.from_21) || plan.nodes().any(is_check);
        if self.after_22 && plan.vfs().is_empty() {
            widen_placeholders(plan);
        }
        if !self.matters {
            return;
        }
        let ids: Vec<RecipeId> =
            plan.recipes.iter().filter(|(_, it)| depends_on_dialect(it.kind)).map(|(id, _)| id).collect();
        // A part's number is below UF, and an offset of a later part is at least VF.
        let is_no_part =
            |value: ValueId| plan[value].as_int().is_none_or(|number| number >= plan.uf().unwrap_or(u32::MAX).into());
        let steps = || ids.iter().map(|&id| &plan[id]).filter(|it| it.kind == Kind::ScalarSteps);
        let steps_count_elements = self.after_22 || steps().any(|it| it.operand(3).is_some_and(is_no_part));
        for id in ids {
            let traits = self.traits(plan, &plan[id], steps_count_elements);
            plan.recipes[id].traits |= traits;
            match plan[id].kind {
                Kind::VectorEndPointer | Kind::ReverseVectorPointer => self.settle_reversal(plan, id),
                Kind::VectorPointer if plan[id].traits.contains(Traits::BACKWARDS) => self.settle_reversal(plan, id),
                _ => {}
            }
        }
    }

    fn traits(&self, plan: &Plan, recipe: &Recipe, steps_count_elements: bool) -> Traits {
        let is_phi = |value: ValueId| plan.definer(value).is_some_and(|it| it.kind == Kind::ReductionPhi);
        let is_mask = |value: ValueId| {
            plan[value].as_int().is_none()
                && plan.definer(value).is_some_and(|it| it.form != Form::Own || it.kind.is_phi())
        };
        let (traits, holds) = match recipe.kind {
            Kind::VectorPointer if self.after_22 => (Traits::HAS_STRIDE, recipe.operands.len() > 1),
            Kind::PartIncrement => (Traits::NAMES_VF, self.after_22),
            Kind::VectorPointer => {
                let is_number = recipe.operand(1).is_none_or(|offset| plan[offset].as_int().is_some());
                (Traits::COUNTS_PARTS, !self.from_22 && is_number)
            }
            Kind::VectorEndPointer | Kind::WideCanonicalIv => (Traits::COUNTS_ELEMENTS, self.after_22),
            Kind::ScalarSteps if self.until_20 => (Traits::COUNTS_PARTS, true),
            Kind::ScalarSteps => (Traits::COUNTS_ELEMENTS, steps_count_elements),
            Kind::ReductionPhi | Kind::ReductionResult => (Traits::SPREADS_START, self.until_20 || !self.from_21),
            Kind::FindIvResult => (Traits::WITHOUT_PHI, !recipe.operand(0).is_some_and(is_phi)),
            // The default comes last in LLVM 22's form of one part, and first in later ones.
            Kind::ExtractLastActive => {
                let is_carried = |value: ValueId| {
                    plan.users(value).any(|it| it.kind == Kind::ReductionPhi && it.operand(1) == Some(value))
                };
                let ends_in_mask = recipe.operand(2).is_some_and(is_mask) && !recipe.operand(0).is_some_and(is_mask);
                let is_later = self.after_22 || ends_in_mask || recipe.operand(1).is_some_and(is_carried);
                (Traits::SWAPPED, is_later && !recipe.operand(0).is_some_and(is_carried))
            }
            Kind::Induction | Kind::DerivedIv => (Traits::DIRECTION_UNSTATED, true),
            _ => (Traits::empty(), false),
        };
        let direction = if recipe.kind == Kind::ScalarSteps { Traits::DIRECTION_UNSTATED } else { Traits::empty() };
        if holds { traits | direction } else { direction }
    }

    /// LLVM 22 shows the reversal of an access's data, and only later ones that of its mask.
    fn settle_reversal(&self, plan: &mut Plan, pointer: RecipeId) {
        let Some(address) = plan[pointer].result() else { return };
        for access in plan[address].uses().iter().map(|used| used.recipe).collect::<Vec<_>>() {
            let mask = match plan[access].kind {
                Kind::VpLoad => plan[access].operand(2),
                Kind::VpStore => plan[access].operand(3),
                Kind::Op(Opcode::Load | Opcode::Store) => plan[access].mask(),
                _ => continue,
            };
            let hides_mask = mask.is_some_and(|mask| !self.from_22 || !is_reversed(plan, mask));
            plan.recipes[access].traits.set(Traits::REVERSES_DATA, !self.from_22);
            plan.recipes[access].traits.set(Traits::REVERSES_MASK, hides_mask);
        }
    }
}

fn is_count(name: &str) -> bool {
    name.strip_prefix("ir<").is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
}

/// Until it picks their recipes, LLVM 23 spells the loop's loads and casts as scalars, though they stand for every lane.
fn widen_placeholders(plan: &mut Plan) {
    let is_placeholder = |recipe: &Recipe| {
        recipe.form == Form::EmitScalar
            && recipe.opcode().is_some_and(|opcode| opcode == Opcode::Load || opcode.class() == Class::Cast)
    };
    for recipe in plan.recipes.values_mut().filter(|recipe| is_placeholder(recipe)) {
        recipe.form = Form::Emit;
    }
}

fn is_reversed(plan: &Plan, mask: ValueId) -> bool {
    let reverses = |recipe: &Recipe| recipe.kind == Kind::Reverse || recipe.intrinsic() == Some("vp.reverse");
    let first_reverses = |both: &Recipe| both.operand(0).and_then(|first| plan.definer(first)).is_some_and(reverses);
    plan.definer(mask).is_some_and(|it| reverses(it) || (it.kind == Kind::LogicalAnd && first_reverses(it)))
}

fn depends_on_dialect(kind: Kind) -> bool {
    use Kind::*;
    matches!(
        kind,
        VectorPointer
            | VectorEndPointer
            | ReverseVectorPointer
            | WideCanonicalIv
            | PartIncrement
            | ScalarSteps
            | ReductionPhi
            | ReductionResult
            | FindIvResult
            | ExtractLastActive
            | Induction
            | DerivedIv
    )
}
