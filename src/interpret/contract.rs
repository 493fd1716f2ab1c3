//! Whether a run of the source has kept what the attributes of its function promise. If not, it is undefined.
//!
//! In an object that several pointers share, each access is taken to go through one that allows it.

use super::compare::returned_slots;
use super::inputs::Input;
use super::machine::{Machine, Step};
use super::marks::Provenance;
use super::numbers::Value;
use super::pair::Pair;
use super::space::{Anchor, Birth};
use crate::ir::{Attributes, ModRef};
use crate::obligation::Start;

/// `machine` has run the source on `input`, and it has returned `results` unless it was ended early.
pub(super) fn keeps_attributes(
    pair: &Pair,
    input: &Input,
    machine: &Machine,
    trace: &[Step],
    results: Option<&[Value]>,
) -> bool {
    if pair.obligation.start != Start::Entry {
        return true;
    }
    let (module, function, memory) =
        (pair.obligation.source.module, pair.obligation.source.function, &machine.numbers.memory);
    let (attributes, effects) = (module.attributes(&function.attributes), module.memory(&function.attributes));
    let by_birth = |birth| match birth {
        Birth::Stack { .. } | Birth::Heap(_) => ModRef::ALL,
        _ => effects.other,
    };
    let mut allowed: Vec<_> =
        memory.objects.iter().map(|it| if it.is_constant { ModRef::READS } else { by_birth(it.birth) }).collect();
    let (mut through_arguments, mut is_uncaptured) = (vec![None; allowed.len()], vec![true; allowed.len()]);
    for (argument, scalar) in input.arguments.iter().zip(&pair.source.inputs) {
        let Some(object) = argument.anchor().and_then(|anchor| memory.find(Birth::Given(anchor))) else { continue };
        let declared = function.parameters[scalar.parameter].attributes;
        let own = effects.arguments & ModRef::allowed_by(declared);
        through_arguments[object] = Some(through_arguments[object].unwrap_or(ModRef::NONE) | own);
        is_uncaptured[object] &= declared.contains(Attributes::NO_CAPTURE);
    }
    let is_found = |object: usize| {
        let results = machine.record.events.iter().flat_map(|event| &event.results);
        let mut found = machine.first_reads.iter().map(|read| &read.value).chain(results);
        found.any(|value| Provenance::of(value.marks) == Provenance::Object(object))
    };
    for (object, through) in through_arguments.into_iter().enumerate() {
        let is_named = matches!(memory.objects[object].birth, Birth::Given(Anchor::Global(_)));
        match through {
            Some(through) if is_named || is_found(object) => {
                (allowed[object], is_uncaptured[object]) = (allowed[object] | through, false)
            }
            Some(through) => allowed[object] = through,
            None => is_uncaptured[object] = false,
        }
    }
    // An address in no object is captured too. Object 0 stands for those.
    is_uncaptured[0] =
        input.arguments.iter().zip(&pair.roles).any(|(it, role)| role.is_uncaptured && it.anchor().is_none());
    let is_allowed = |step: &Step| match *step {
        Step::Access { at, writes } => {
            allowed.get(memory.number_at(at.address)).is_none_or(|it| if writes { it.writes } else { it.reads })
        }
        _ => true,
    };
    // What is said of a result cannot hold of a stack object, which has died.
    let is_leak = |value: Value| {
        let is_on_stack = |object: usize| matches!(memory.objects[object].birth, Birth::Stack { .. });
        memory.pointee(0, value.marks).is_some_and(|object| is_uncaptured[object] || is_on_stack(object))
    };
    let returned = results.unwrap_or_default().iter().zip(returned_slots(pair.source));
    let mut leaks = returned.filter(|(_, slot)| slot.ty.is_pointer()).any(|(&value, _)| is_leak(value));
    leaks |= machine.published.iter().any(|&object| is_uncaptured[object]);
    trace.iter().all(is_allowed) && !leaks && !(results.is_some() && attributes.contains(Attributes::NO_RETURN))
}
