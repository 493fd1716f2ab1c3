//! An obligation's two sides as code, with what is known of their inputs.

use super::data::Constants;
use super::globals::Globals;
use super::inputs::{Input, Role, roles};
use super::numbers::Value;
use super::promises::Promises;
use crate::obligation::{Assumption, Assumptions, Doubt, Obligation, Side, Skip, Start};
use crate::semantics::{Action, Code, Obstacle, Scalar, signed};

pub(crate) struct Pair<'p> {
    pub obligation: &'p Obligation<'p>,
    pub source: &'p Code,
    pub target: &'p Code,
    pub source_promises: Promises<'p>,
    pub target_promises: Promises<'p>,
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
    pub fn new(obligation: &'p Obligation<'p>) -> Result<Self, Skip> {
        let (scalar, vector) = (&obligation.source, &obligation.target);
        let (source, target) = (&scalar.code, &vector.code);
        let (mut globals, mut constants) = (Globals::new(scalar.module, false), Constants::default());
        for (code, side) in [(source, scalar), (target, vector)] {
            constants.add_those_of(code);
            globals.add_those_of(code, side.module, side.function)?;
        }
        constants.load_ranges.clone_from(&source.load_ranges);
        constants.width = width(target, vector, obligation.vscale);
        let accesses = source.ops.iter().filter(|op| matches!(op.action, Action::Load | Action::Store));
        constants.alignment = accesses.map(|op| op.ty.bytes().next_power_of_two() as u64).max().unwrap_or(1);
        let conditions = source.ops.iter().filter(|op| op.action == Action::Select).map(|op| op.a);
        let decides = source.sources_of(source.steering().chain(conditions));
        constants.may_load_poison =
            source.ops.iter().map(|op| op.action == Action::Load && !decides[op.to as usize]).collect();
        let mut roles = roles(source, obligation);
        // A check may depend on what the loop itself only computes with.
        for (role, other) in roles.iter_mut().zip(self::roles(target, obligation)) {
            role.steers |= other.steers;
        }
        let (source_promises, target_promises) = (Promises::of(scalar, source), Promises::of(vector, target));
        Ok(Pair { obligation, roles, source, target, source_promises, target_promises, globals, constants })
    }

    /// Whether the scalar code takes pointers from memory or from calls.
    pub fn finds_pointers(&self) -> bool {
        let mut results = self.source.calls.iter().flat_map(|call| &call.results);
        results.any(|slot| slot.ty.is_pointer())
            || self.source.ops.iter().any(|op| op.action == Action::Load && op.ty.is_pointer())
    }

    /// What the obligation takes for granted, and what running these two sides does besides.
    pub fn assumptions(&self) -> Assumptions {
        let (mut all, code) = (Assumptions::new(), self.source);
        let has = |action: Action| code.ops.iter().any(|op| op.action == action);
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
        all.extend(self.target.variants_of.iter().map(|name| Assumption::ExactVariant(name.to_string())));
        all
    }

    /// Why the function may never come to this input, if it may not.
    pub(super) fn doubt(&self, input: &Input) -> Option<Doubt> {
        match self.obligation.start {
            Start::CutPoint if self.obligation.is_in_nest && input.has_overlap(&self.roles) => {
                Some(Doubt::LaterIterations)
            }
            _ if input.late_start.is_some() => Some(Doubt::LateStart),
            Start::CutPoint => Some(Doubt::CutPoint),
            Start::Entry => None,
        }
    }

    /// LLVM checks for overlap once for a whole nest, with bounds that wrap if a later outer iteration is undefined.
    /// These are the arguments that make that likely, in an input whose pointers overlap.
    pub(super) fn too_large_for_nest(&self, input: &Input, values: &[Value]) -> Vec<usize> {
        const SMALL: i128 = 1 << 12;
        if !self.obligation.is_in_nest || !input.has_overlap(&self.roles) {
            return Vec::new();
        }
        let is_large = |&index: &usize| {
            let role = &self.roles[index];
            // A stride may be negative, but an outer bound that is may be unsigned.
            let least = if self.obligation.live_ins[index].is_own { -SMALL } else { 0 };
            let Scalar::Int(bits @ 32..) = role.ty else { return false };
            role.steers && !(least..SMALL).contains(&signed(values[index].bits, bits))
        };
        (0..values.len()).filter(is_large).collect()
    }
}

/// About how many iterations one of the vector loop's does: what its counter goes up by, or the lanes of its vectors.
fn width(code: &Code, side: &Side, vscale: u32) -> u64 {
    const MOST: u64 = 2048;
    let function = side.function;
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
                .filter(move |edge| edge.block == body)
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
