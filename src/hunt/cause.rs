//! What the findings of one fault have in common: the pass, the kind of difference, and the shrunk loop's recipes.

use std::collections::BTreeSet;

use crate::interpret::{Effect, Visibility};
use crate::ir::{Opcode, Type};
use crate::plan::{Detail, Kind, Plan, Recipe, ReductionOp, Remainder, ValueId};
use crate::reduce::Symptom;

#[derive(Clone, Debug)]
pub(crate) struct Cause {
    /// A difference has no particular visibility here.
    pub symptom: Symptom,
    pub effect: Option<Effect>,
    /// The pass that has made a right plan wrong, or for a crash how and where it happens.
    pub place: Option<String>,
    /// What the plans have, beyond plain arithmetic and accesses.
    pub features: BTreeSet<&'static str>,
}

fn feature(plan: &Plan, recipe: &Recipe) -> Option<&'static str> {
    let is_float = |value: ValueId| plan[value].ty().is_some_and(Type::is_float);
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

impl Cause {
    pub(super) fn new(symptom: &Symptom, effect: Option<Effect>) -> Cause {
        let symptom =
            if let Symptom::Different(_) = symptom { Symptom::Different(Visibility::All) } else { symptom.clone() };
        Cause { symptom, effect, place: None, features: BTreeSet::new() }
    }

    /// Of a loop that has been shrunk, so that all in it matters.
    pub(super) fn note_recipes(&mut self, plan: &Plan) {
        self.features.extend(plan.recipes.values().filter_map(|recipe| feature(plan, recipe)));
        self.features.extend((plan.skeleton().remainder == Remainder::Folded).then_some("a folded tail"));
    }

    /// With a pass to blame, a wrong plan may show in any way, and in a loop that has more than it needs.
    pub fn is_like(&self, other: &Cause) -> bool {
        let (own, others) = (&self.features, &other.features);
        let is_nested = !own.is_empty() && !others.is_empty() && (own.is_subset(others) || others.is_subset(own));
        self.symptom == other.symptom
            && self.place == other.place
            && match self.place {
                Some(_) => own == others || is_nested,
                None => own == others && self.effect == other.effect,
            }
    }
}
