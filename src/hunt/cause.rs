//! What the findings of one fault have in common: the pass, the kind of difference, and what is left after shrinking.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use crate::interpret::{Effect, Visibility};
use crate::ir::{Class, Flags, Function, Inst, Opcode, Type, Value, intrinsic};
use crate::plan::{Detail, Kind, Plan, Recipe, ReductionOp, Remainder, Spelling, ValueId};
use crate::reduce::Symptom;

#[derive(Clone, Debug)]
pub(crate) struct Cause {
    /// A difference has no particular visibility here.
    pub symptom: Symptom,
    pub effect: Option<Effect>,
    /// The pass to blame, or for a crash how and where it happens.
    pub place: Option<String>,
    /// The plan before that pass is shown right.
    pub is_certain: bool,
    /// The flags that the fault needs, beyond a target and the factors.
    pub flags: BTreeSet<String>,
    /// What the plans have, beyond plain arithmetic and accesses; or without plans, the operations.
    pub features: BTreeSet<String>,
}

fn feature(plan: &Plan, recipe: &Recipe) -> Option<&'static str> {
    let is_float = |value: ValueId| {
        matches!(plan[value].spelling, Spelling::Float { .. }) || plan[value].ty().is_some_and(Type::is_float)
    };
    Some(match (recipe.kind, &recipe.detail) {
        (Kind::AnyOfResult, _) => "an any-of reduction",
        (Kind::FindIvResult | Kind::ExtractLastActive, _) => "a picked value",
        (Kind::PartialReduce, _) => "a partial reduction",
        (Kind::Expression | Kind::Reduce, _) => "an in-loop reduction",
        (Kind::ReductionResult, Detail::Reduction(ReductionOp::Extreme(_))) => "a minimum or maximum",
        (Kind::ReductionResult, _) => "a reduction",
        (Kind::RecurrencePhi | Kind::Splice | Kind::ExtractPenultimate, _) => "a recurrence",
        (Kind::Interleave, _) if recipe.mask().is_some() => "a masked interleave group",
        (Kind::Interleave, _) => "an interleave group",
        (Kind::BranchOnTwoConds, _) => "an early exit",
        (Kind::Histogram, _) => "a histogram",
        (Kind::AliasMask, _) => "an alias mask",
        (Kind::Op(Opcode::Call), _) if recipe.intrinsic().is_none() => "a call",
        (Kind::Induction | Kind::DerivedIv, _) if recipe.operands().any(is_float) => "a float counter",
        _ => return None,
    })
}

/// What tells apart loops that do nothing but load and store.
fn accesses(plan: &Plan) -> BTreeSet<String> {
    let count = |opcode| plan.recipes.values().filter(|recipe| recipe.is(opcode)).count();
    let size = |access: &Recipe| if let Detail::Bytes(bytes) = access.detail { Some(bytes) } else { None };
    let sizes: FxHashSet<_> = plan.recipes.values().filter(|it| it.address().is_some()).filter_map(size).collect();
    let facts = [
        (count(Opcode::Store) > 1, "several stores"),
        (count(Opcode::Store) > 0 && count(Opcode::Load) > 0, "a load and a store"),
        (sizes.len() > 1, "accesses of several sizes"),
    ];
    facts.into_iter().filter(|(holds, _)| *holds).map(|(_, words)| words.into()).collect()
}

/// `None` for what nearly every function has.
fn operation(function: &Function, inst: &Inst) -> Option<String> {
    let has_variable_lane = matches!(inst.opcode, Opcode::ExtractElement | Opcode::InsertElement)
        && inst.operands.last().is_some_and(|lane| !matches!(lane.value, Value::Constant(_)));
    Some(match inst.opcode {
        _ if has_variable_lane => "a variable lane".into(),
        _ if inst.flags.intersects(Flags::ATOMIC | Flags::VOLATILE) => "an atomic or volatile access".into(),
        Opcode::Call => {
            function.callee(inst).and_then(intrinsic::base_name).map_or("a call".into(), |it| format!("`{it}`"))
        }
        Opcode::Load | Opcode::Store | Opcode::GetElementPtr | Opcode::ExtractElement | Opcode::InsertElement => {
            return None;
        }
        opcode if opcode.is_terminator() => return None,
        opcode if opcode.class() == Class::Cast => "a cast".into(),
        opcode => format!("`{opcode}`"),
    })
}

impl Cause {
    pub(super) fn new(symptom: &Symptom, effect: Option<Effect>) -> Cause {
        let symptom =
            if let Symptom::Different(_) = symptom { Symptom::Different(Visibility::All) } else { symptom.clone() };
        Cause { symptom, effect, place: None, is_certain: false, flags: BTreeSet::new(), features: BTreeSet::new() }
    }

    /// Of a loop that has been shrunk, so that all in it matters.
    pub(super) fn note_recipes(&mut self, plan: &Plan) {
        self.features.extend(plan.recipes.values().filter_map(|recipe| feature(plan, recipe)).map(String::from));
        self.features.extend((plan.skeleton().remainder == Remainder::Folded).then(|| "a folded tail".into()));
        if self.features.is_empty() {
            self.features = accesses(plan);
        }
    }

    pub(super) fn note_instructions(&mut self, function: &Function) {
        self.features.extend(function.inst_ids().filter_map(|id| operation(function, &function[id])));
    }

    /// With a pass to blame, one of the loops may have more than it needs. A plan that this pass has surely broken may
    /// show it in any way. And a fault that takes several unusual flags at once is in what those do together.
    pub fn is_like(&self, other: &Cause) -> bool {
        let (own, others) = (&self.features, &other.features);
        let is_nested = !own.is_empty() && !others.is_empty() && (own.is_subset(others) || others.is_subset(own));
        let has_like_loop = own == others || (is_nested && self.place.is_some());
        let has_like_effect = self.effect == other.effect || (self.is_certain && other.is_certain);
        let has_like_flags = self.flags.len() > 1 && self.flags == other.flags && self.symptom != Symptom::Crash;
        self.symptom == other.symptom
            && (has_like_flags || (self.place == other.place && has_like_loop && has_like_effect))
    }
}
