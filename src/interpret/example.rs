//! Puts a difference into words.

use super::compare::Difference;
use super::inputs::Input;
use super::machine::Machine;
use super::memory::Birth;
use super::numbers::{ARBITRARY, POISON, Value, plain};
use super::stop::{Halt, Stop};
use super::trial::Trial;
use crate::ir::{InstId, Printer};
use crate::semantics::{Code, Scalar, Trap, signed};

/// How many of the values that were read from memory are shown.
const MOST_LOADS: usize = 24;

/// An input on which vector code and its scalar form differ.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "cli", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Counterexample {
    /// How often the scalar loop ran.
    pub trip_count: u64,
    /// Each input with its value, and then the first values that were read from memory.
    pub inputs: Vec<String>,
    /// The first address or live-out that differs, or the undefined behaviour.
    pub difference: String,
    /// The text of the recipe or the instruction that produced it, unless the vector code left it out.
    pub recipe: Option<String>,
    /// That recipe's lane.
    pub lane: Option<usize>,
    /// The VF of the plan, where there is one.
    pub vf: Option<crate::ir::Vf>,
    /// The `vscale`, where the code depends on it.
    pub vscale: Option<u32>,
}

/// The kind of a difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Effect {
    #[error("a wrong value")]
    Value,
    #[error("poison")]
    Poison,
    #[error("an access out of bounds")]
    OutOfBounds,
    #[error("undefined behaviour")]
    Undefined,
}

impl Effect {
    fn of(difference: Difference) -> Effect {
        match difference {
            Difference::Memory { found, .. } | Difference::Result { found, .. }
                if found.marks & (POISON | ARBITRARY) != 0 =>
            {
                Effect::Poison
            }
            Difference::Halt(Halt::OutOfBounds { .. } | Halt::ReadOnly { .. }) => Effect::OutOfBounds,
            Difference::Halt(_) | Difference::Promise { .. } => Effect::Undefined,
            _ => Effect::Value,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub example: Counterexample,
    pub effect: Effect,
    /// The instruction of the vector code that made the difference.
    pub inst: Option<InstId>,
    pub reproducer: Option<super::Reproducer>,
    pub input: Input,
}

struct Words<'w> {
    trial: &'w Trial<'w>,
    /// The arguments.
    values: Vec<u128>,
    shows_alignment: bool,
}

impl Words<'_> {
    fn address(&self, address: u64) -> String {
        let (pair, memory) = (self.trial.pair, &self.trial.source.numbers.memory);
        let object = memory.space.object(address);
        let name = match memory.objects.get(object).map(|it| it.birth) {
            Some(Birth::Global(index)) => {
                format!("@{}", pair.globals.all.get_index(index).map_or("", |(name, _)| name))
            }
            Some(Birth::Input(index)) => pair.obligation.live_ins[index].name.clone(),
            Some(Birth::Loaded(_)) => format!("loaded pointer {object}"),
            Some(Birth::Shared(_)) => format!("shared object {object}"),
            Some(Birth::Returned(_)) => format!("returned pointer {object}"),
            Some(Birth::Stack(number)) => format!("stack slot {number}"),
            Some(Birth::Null) | None => return if address == 0 { "null".into() } else { format!("{address:#x}") },
        };
        let named = match memory.objects[object].birth {
            Birth::Input(index) => {
                self.values.get(index).map(|&it| it as u64).filter(|&it| memory.space.object(it) == object)
            }
            _ => None,
        };
        match address.wrapping_sub(named.unwrap_or(memory.objects[object].start)) as i64 {
            0 => name,
            offset @ 1.. => format!("{name} + {offset}"),
            offset => format!("{name} - {}", offset.unsigned_abs()),
        }
    }

    fn value(&self, value: Value, ty: Scalar) -> String {
        match ty {
            _ if value.marks & POISON != 0 => "poison".into(),
            Scalar::Int(1) => (value.bits != 0).to_string(),
            Scalar::Int(bits) => signed(value.bits, bits).to_string(),
            Scalar::Float(crate::semantics::Format::Double) => format!("{:?}", f64::from_bits(value.bits as u64)),
            Scalar::Float(format) => format!("{:?}", format.decode(value.bits) as f32),
            Scalar::Pointer(_) => self.address(value.bits as u64),
        }
    }

    fn call(&self, machine: &Machine, code: &Code, index: usize) -> String {
        let Some(event) = machine.events.get(index) else { return "no more calls".into() };
        let Some(call) = code.call_at(event.op) else { return String::new() };
        let arguments: Vec<_> =
            event.arguments.iter().zip(&call.arguments).map(|(&value, slot)| self.value(value, slot.ty)).collect();
        format!("`{}({})`", call.callee, arguments.join(", "))
    }

    /// The words, and the op of the vector code that is to blame.
    fn difference(&self, difference: Difference) -> (String, Option<usize>) {
        let Trial { pair, source, target, .. } = self.trial;
        let (old, new) = if pair.obligation.is_plan { ("scalar loop", "plan") } else { ("scalar code", "vector code") };
        match difference {
            Difference::Halt(halt) => match halt.worded(pair.target, |address| self.address(address)) {
                Stop::Limit => (format!("the {new} does not finish"), target.stopped_at.ok()),
                stop => (format!("the {new} has {stop}"), target.stopped_at.ok()),
            },
            Difference::Memory { at, wanted, found, op } => {
                let found = if op.is_some() { self.value(found, at.ty) } else { "untouched".into() };
                let (address, wanted) = (self.address(at.address), self.value(wanted, at.ty));
                (
                    format!("the `{}` at {address} is {wanted} after the {old}, and {found} after the {new}", at.ty),
                    op.map(|op| op as usize),
                )
            }
            Difference::Stray { at, found } => {
                let (address, found) = (self.address(at.address), self.value(found, at.ty));
                (
                    format!("the `{}` at {address} is untouched after the {old}, and {found} after the {new}", at.ty),
                    Some(at.op as usize),
                )
            }
            Difference::Result { index: 0, wanted, found, .. } if !pair.obligation.exits.is_empty() => {
                let exit = |number: Value| pair.obligation.exits.get(number.bits as usize).map_or("", String::as_str);
                (format!("the {old} leaves to `{}`, and the {new} to `{}`", exit(wanted), exit(found)), None)
            }
            Difference::Result { index, ty, wanted, found } => {
                let first = usize::from(!pair.obligation.exits.is_empty());
                let name = pair.obligation.results.get(index - first).map_or("", String::as_str);
                let what =
                    if pair.obligation.exits.is_empty() { name.to_owned() } else { format!("the live-out {name}") };
                (
                    format!(
                        "{what} is {} after the {old}, and {} after the {new}",
                        self.value(wanted, ty),
                        self.value(found, ty)
                    ),
                    None,
                )
            }
            Difference::MemoryAtCall { index, address } => {
                let (call, address) = (self.call(source, pair.source, index), self.address(address));
                let text =
                    format!("as call {} both make {call}, but with different stores to {address} before it", index + 1);
                (text, target.events.get(index).map(|it| it.op))
            }
            Difference::Promise { op, broken } => {
                (format!("the {new} has undefined behaviour: {broken}"), Some(op as usize))
            }
            Difference::Event { index } => {
                let (wanted, found) = (self.call(source, pair.source, index), self.call(target, pair.target, index));
                (
                    format!("as call {} the {old} makes {wanted}, and the {new} {found}", index + 1),
                    target.events.get(index).map(|it| it.op),
                )
            }
        }
    }

    fn inputs(&self) -> Vec<String> {
        let Trial { pair, source, .. } = self.trial;
        let all = || pair.source.inputs.iter().zip(&pair.obligation.live_ins).zip(&self.values);
        let named = all().map(|((input, live_in), &bits)| (&live_in.name, self.value(plain(bits), input.slot.ty)));
        let mut inputs: Vec<_> =
            named.filter(|(name, value)| *name != value).map(|(name, value)| format!("{name} = {value}")).collect();
        let is_misplaced = |bits: u128| !bits.is_multiple_of(64);
        for ((input, live_in), &bits) in all().filter(|_| self.shows_alignment) {
            if input.slot.ty.is_pointer() && is_misplaced(bits) {
                let name = &live_in.name;
                inputs.push(format!("{name} is aligned to {} byte(s)", 1 << bits.trailing_zeros()));
            }
        }
        let mut seeded: Vec<_> = source.seeded.iter().take(MOST_LOADS).collect();
        seeded.sort_by_key(|(at, _)| at.address);
        let space = source.numbers.memory.space;
        for array in seeded.chunk_by(|a, b| space.object(a.0.address) == space.object(b.0.address)) {
            let values: Vec<_> = array.iter().map(|(at, value)| self.value(*value, at.ty)).collect();
            let more = if source.seeded.len() > MOST_LOADS { ", ..." } else { "" };
            inputs.push(format!("read from {} on: {}{more}", self.address(array[0].0.address), values.join(", ")));
        }
        inputs
    }
}

/// `trial` has just run `input`.
pub(super) fn describe(trial: &mut Trial, input: &Input, difference: Difference) -> Finding {
    let values = input.values(&trial.pair.roles, &mut trial.source.numbers.memory).unwrap_or_default();
    let shows_alignment = matches!(difference, Difference::Halt(Halt::Trap(Trap::Misaligned)));
    let words = Words { trial, values: values.iter().map(|value| value.bits).collect(), shows_alignment };
    let (text, op) = words.difference(difference);
    let (side, code) = (&trial.pair.obligation.target, trial.pair.target);
    let at_exit = trial
        .target
        .stopped_at
        .err()
        .filter(|_| matches!(difference, Difference::Halt(_)))
        .and_then(|block| code.blocks[block as usize].terminator);
    let inst: Option<InstId> = op.map(|op| code.origins[op].inst).or(at_exit);
    let instruction = inst.map(|inst| {
        let mut text = String::new();
        _ = Printer::new(side.function).operation(&side.function[inst], &mut text);
        // Outlining has put a prefix before each number.
        let prefix = side.function.name().strip_suffix("outlined");
        prefix.map_or_else(|| text.clone(), |prefix| text.replace(&format!("%{prefix}n"), "%"))
    });
    let lane = op.and_then(|op| code.origins[op].lane);
    let skipped = input.late_start.as_ref().map(|start| start.iteration).filter(|&it| it > 0);
    let (inputs, trip_count) = (words.inputs(), trial.trips() + skipped.unwrap_or(0));
    let text = skipped.map_or(text.clone(), |iteration| format!("from iteration {iteration} on, {text}"));
    let example = Counterexample {
        trip_count,
        inputs,
        difference: text,
        recipe: instruction,
        lane: lane.map(|it| it as usize),
        vf: None,
        vscale: None,
    };
    Finding { example, effect: Effect::of(difference), inst, reproducer: trial.reproducer.take(), input: input.clone() }
}

impl std::fmt::Display for Counterexample {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}\n  trip count: {}", self.difference, self.trip_count)?;
        self.vf.iter().try_for_each(|vf| write!(f, ", at VF {vf}"))?;
        self.vscale.iter().try_for_each(|vscale| write!(f, ", with vscale {vscale}"))?;
        self.inputs.iter().try_for_each(|input| write!(f, "\n  input: {input}"))?;
        let lane = self.lane.map_or_else(String::new, |lane| format!("lane {lane} of "));
        self.recipe.iter().try_for_each(|recipe| write!(f, "\n  produced by {lane}`{recipe}`"))
    }
}
