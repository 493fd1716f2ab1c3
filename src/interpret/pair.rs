//! An obligation's two sides as code, with what is known of their inputs.

use super::data::Constants;
use super::globals::Globals;
use super::inputs::{Input, Role, roles};
use super::numbers::Value;
use super::promises::Promises;
use crate::obligation::{Assumption, Assumptions, Obligation, Side, Skip};
use crate::semantics::{Action, Code, Obstacle, Scalar, Settings, Variants, compile, signed};

pub(crate) struct Pair<'p> {
    pub obligation: &'p Obligation<'p>,
    pub reference: Code,
    pub subject: Code,
    pub reference_promises: Promises<'p>,
    pub subject_promises: Promises<'p>,
    pub globals: Globals,
    pub constants: Constants,
    pub roles: Vec<Role>,
}

impl From<Obstacle> for Skip {
    fn from(obstacle: Obstacle) -> Skip {
        Skip::Unsupported(obstacle.to_string())
    }
}

impl<'p> Pair<'p> {
    pub fn new(obligation: &'p Obligation<'p>, settings: Settings) -> Result<Self, Skip> {
        let (scalar, vector) = (&obligation.reference, &obligation.subject);
        let variants = Variants::of(scalar.module, vector.module);
        let settings = Settings { variants: Some(&variants), ..settings };
        let reference = compile(scalar.module, &scalar.function, settings)?;
        let subject = compile(vector.module, &vector.function, Settings { is_target: true, ..settings })?;
        let (mut globals, mut constants) = (Globals::new(scalar.module, false), Constants::default());
        for (code, side) in [(&reference, scalar), (&subject, vector)] {
            constants.add_those_of(code);
            globals.add_those_of(code, side.module, &side.function)?;
        }
        constants.load_ranges.clone_from(&reference.load_ranges);
        constants.width = width(&subject, vector, settings.vscale);
        let accesses = reference.ops.iter().filter(|op| matches!(op.action, Action::Load | Action::Store));
        constants.alignment = accesses.map(|op| op.ty.bytes().next_power_of_two() as u64).max().unwrap_or(1);
        let conditions = reference.ops.iter().filter(|op| op.action == Action::Select).map(|op| op.a);
        let decides = reference.sources_of(reference.steering().chain(conditions));
        constants.may_load_poison =
            reference.ops.iter().map(|op| op.action == Action::Load && !decides[op.to as usize]).collect();
        let mut roles = roles(&reference, &obligation.parameters);
        // A check may depend on what the loop itself only computes with.
        for (role, other) in roles.iter_mut().zip(self::roles(&subject, &obligation.parameters)) {
            role.steers |= other.steers;
        }
        let (reference_promises, subject_promises) = (Promises::of(scalar, &reference), Promises::of(vector, &subject));
        Ok(Pair { obligation, roles, reference, subject, reference_promises, subject_promises, globals, constants })
    }

    /// Whether the scalar code takes pointers from memory or from calls.
    pub fn finds_pointers(&self) -> bool {
        let mut results = self.reference.calls.iter().flat_map(|call| &call.results);
        results.any(|slot| slot.ty.is_pointer())
            || self.reference.ops.iter().any(|op| op.action == Action::Load && op.ty.is_pointer())
    }

    /// What the obligation takes for granted, and what running these two sides does besides.
    pub fn assumptions(&self) -> Assumptions {
        let (mut all, code) = (self.obligation.assumptions.clone(), &self.reference);
        let has = |action: Action| code.ops.iter().any(|op| op.action == action);
        if self.obligation.parameters.iter().any(|parameter| !parameter.is_defined) {
            all.insert(Assumption::DefinedLiveIns);
        }
        if has(Action::Select) && has(Action::Load) {
            all.insert(Assumption::NoPoisonInSelects);
        }
        if code.calls.iter().any(|call| !call.effects.is_pure()) {
            all.insert(Assumption::CallsLeaveMemory);
        }
        if self.finds_pointers() || self.roles.iter().any(|role| role.ty.is_pointer() && role.may_overlap) {
            let private =
                self.globals.all.iter().filter(|(_, it)| !it.is_visible && !it.is_constant && it.size.is_some());
            all.extend(private.map(|(name, _)| Assumption::PrivateGlobal(name.to_string())));
        }
        all.extend(self.subject.variants_of.iter().map(|name| Assumption::ExactVariant(name.to_string())));
        all
    }

    /// Why LLVM may have ruled the input out, if it may.
    pub fn doubt(&self, input: &Input) -> Option<Skip> {
        let decides = |role: &Role| match role.ty {
            Scalar::Int(_) => role.steers,
            Scalar::Pointer(_) => role.is_tied(&self.roles),
            Scalar::Float(_) => false,
        };
        let mut inputs = self.reference.inputs.iter().zip(&self.roles);
        let phi_decides =
            inputs.any(|(input, role)| self.obligation.parameters[input.parameter].is_phi && decides(role));
        if self.obligation.own_in_nest.is_some() && input.has_overlap(&self.roles) {
            Some(Skip::LaterIterations)
        } else {
            (phi_decides || self.obligation.may_lack_context).then_some(Skip::Context)
        }
    }

    /// LLVM checks for overlap once for a whole nest, with bounds that wrap if a later outer iteration is undefined.
    /// These are the arguments that make that likely, in an input whose pointers overlap.
    pub(super) fn too_large_for_nest(&self, input: &Input, values: &[Value]) -> Vec<usize> {
        const SMALL: i128 = 1 << 12;
        let Some(own) = self.obligation.own_in_nest.as_ref().filter(|_| input.has_overlap(&self.roles)) else {
            return Vec::new();
        };
        let is_large = |&index: &usize| {
            let role = &self.roles[index];
            // A stride may be negative, but an outer bound that is may be unsigned.
            let least = if own[self.reference.inputs[index].parameter] { -SMALL } else { 0 };
            let Scalar::Int(bits @ 32..) = role.ty else { return false };
            role.steers && !(least..SMALL).contains(&signed(values[index].bits, bits))
        };
        (0..values.len()).filter(is_large).collect()
    }
}

/// About how many iterations one of the vector loop's does: what its counter goes up by, or the lanes of its vectors.
fn width(code: &Code, side: &Side, vscale: u32) -> u64 {
    const MOST: u64 = 2048;
    let function = &*side.function;
    let lanes = function
        .inst_ids()
        .filter_map(|id| function[id].ty.length())
        .map(|(lanes, scalable)| if scalable { lanes * u64::from(vscale) } else { lanes });
    let known: rustc_hash::FxHashMap<_, _> =
        code.presets.iter().map(|(slot, preset)| (slot.register, preset)).collect();
    let counters: rustc_hash::FxHashSet<_> = side
        .bodies
        .iter()
        .flat_map(|&body| {
            code.blocks
                .iter()
                .flat_map(|block| block.exit.edges())
                .filter(move |edge| edge.block == body.0)
                .filter_map(|edge| Some(edge.moves.first()?.to.register))
        })
        .collect();
    let steps =
        code.ops.iter().filter(|op| op.action == Action::Int(crate::semantics::IntOp::Add) && counters.contains(&op.a));
    let steps = steps.filter_map(|op| {
        if let crate::semantics::Preset::Bits(step) = known.get(&op.b)? { u64::try_from(*step).ok() } else { None }
    });
    steps.filter(|&step| step <= MOST).chain(lanes.map(|lanes| lanes.min(MOST))).max().unwrap_or(1).max(1)
}
