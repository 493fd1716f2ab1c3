//! Puts a difference into words.

use super::class::Class;
use super::compare::{Difference, Mismatch};
use super::inputs::Input;
use super::machine::Machine;
use super::marks::{Cause, FROM_UNDEF, FROZEN, Marks, POISON, Provenance, UNDEF};
use super::numbers::Value;
use super::reproducer::Reproducer;
use super::space::{Anchor, Birth};
use super::stop::{Halt, Stop};
use super::trial::{Divergence, Trial};
use crate::ir::{InstId, Printer};
use crate::obligation::{Doubt, Side};
use crate::semantics::{Action, Callee, Code, Scalar, Trap, signed};

/// How many of the values that were read from memory are shown.
const MOST_LOADS: usize = 24;
/// And how many of the results of calls.
const MOST_RESULTS: usize = 8;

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
    /// How bad it is. Of several differences, the worst that was found is the one that is shown.
    #[cfg_attr(feature = "cli", serde(default))]
    pub class: Class,
    /// The text of the recipe or the instruction that produced it, unless the vector code left it out.
    pub recipe: Option<String>,
    /// That recipe's lane.
    pub lane: Option<usize>,
    /// The VF of the plan, where there is one.
    pub vf: Option<crate::ir::Vf>,
    /// The `vscale`, where the code depends on it.
    pub vscale: Option<u32>,
    /// Whether vplanck's prover had taken the code to be right, which is a fault of vplanck.
    #[cfg_attr(feature = "cli", serde(default, skip_serializing_if = "std::ops::Not::not"))]
    pub contradicts_proof: bool,
}

/// What tells the faults of a hunt apart: a class, with accesses out of bounds by themselves.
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
    fn of(divergence: &Divergence) -> Effect {
        match (divergence.difference, divergence.class) {
            (
                Some(Difference::Halt(Halt::OutOfBounds { .. } | Halt::OtherObject { .. } | Halt::ReadOnly { .. })),
                _,
            ) => Effect::OutOfBounds,
            (_, Class::Undefined) => Effect::Undefined,
            (_, Class::Poison) => Effect::Poison,
            (_, Class::Value | Class::ZeroSign) => Effect::Value,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub example: Counterexample,
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub effect: Effect,
    /// The instruction of the vector code that made the difference.
    pub inst: Option<InstId>,
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub reproducer: Option<Reproducer>,
    pub input: Input,
}

struct Words<'w> {
    trial: &'w Trial<'w>,
    /// What the source and the target are called.
    old: &'static str,
    new: &'static str,
}

fn instruction(side: &Side, inst: InstId) -> String {
    let mut text = String::new();
    _ = Printer::new(side.function).operation(&side.function[inst], &mut text);
    text
}

impl Words<'_> {
    fn object(&self, number: usize) -> Option<String> {
        let pair = self.trial.pair;
        Some(match self.trial.target.numbers.memory.objects.get(number)?.birth {
            Birth::Absolute => return None,
            Birth::Given(Anchor::Global(index)) => format!("@{}", pair.globals.all.get_index(index)?.0),
            Birth::Given(Anchor::Input(index)) => pair.obligation.live_ins[index].name.clone(),
            Birth::Given(Anchor::Loaded(_)) => format!("loaded pointer {number}"),
            Birth::Given(Anchor::Shared(_)) => format!("shared object {number}"),
            Birth::Given(Anchor::Returned(_)) | Birth::Heap(_) => format!("returned pointer {number}"),
            Birth::Stack { slot, .. } => match pair.source.origins.get(slot as usize) {
                Some(origin) => format!("%{}", pair.obligation.source.function[origin.inst].name),
                None => format!("stack slot {number}"),
            },
        })
    }

    fn address(&self, address: u64) -> String {
        let memory = &self.trial.target.numbers.memory;
        let number = memory.number_at(address);
        let Some(name) = self.object(number).filter(|_| address != 0) else {
            return if address == 0 { "null".into() } else { format!("{address:#x}") };
        };
        let named = match memory.objects[number].birth {
            Birth::Given(Anchor::Input(index)) => {
                Some(self.trial.arguments[index].bits as u64).filter(|&it| it != 0 && memory.number_at(it) == number)
            }
            _ => None,
        };
        match address.wrapping_sub(named.unwrap_or(memory.objects[number].start)) as i64 {
            0 => name,
            offset @ 1.. => format!("{name} + {offset}"),
            offset => format!("{name} - {}", offset.unsigned_abs()),
        }
    }

    fn value(&self, value: Value, ty: Scalar) -> String {
        match ty {
            _ if value.marks & POISON != 0 => "poison".into(),
            _ if value.marks & UNDEF != 0 => "undef".into(),
            Scalar::Int(1) => (value.bits != 0).to_string(),
            Scalar::Int(bits) => signed(value.bits, bits).to_string(),
            Scalar::Float(format) if format.decode(value.bits).is_nan() && value.bits != format.encode(f64::NAN) => {
                format!("NaN ({:#x})", value.bits)
            }
            Scalar::Float(crate::semantics::Format::Double) => format!("{:?}", f64::from_bits(value.bits as u64)),
            Scalar::Float(format) => format!("{:?}", format.decode(value.bits) as f32),
            Scalar::Pointer(_) => {
                let (address, memory) = (value.bits as u64, &self.trial.target.numbers.memory);
                let basis = match Provenance::of(value.marks) {
                    Provenance::Object(object) if object != memory.number_at(address) => self.object(object),
                    Provenance::Any if memory.number_at(address) != 0 => Some("an integer".into()),
                    _ => None,
                };
                self.address(address) + &basis.map_or_else(String::new, |basis| format!(" (based on {basis})"))
            }
        }
    }

    fn call(&self, machine: &Machine, code: &Code, turn: usize) -> String {
        let Some(event) = machine.record.events.get(turn) else { return "no more calls".into() };
        let Some(call) = code.call_at(event.op) else { return String::new() };
        let arguments: Vec<_> =
            event.arguments.iter().zip(&call.arguments).map(|(&value, slot)| self.value(value, slot.ty)).collect();
        format!("`{}({})`", call.callee, arguments.join(", "))
    }

    /// The words, and the op of the target that is to blame.
    fn difference(&self, difference: Difference) -> (String, Option<usize>) {
        let (Trial { pair, source, target, .. }, Words { old, new, .. }) = (self.trial, self);
        let both = |Mismatch { ty, wanted, .. }: Mismatch, found: String| {
            format!("is {} after the {old}, and {found} after the {new}", self.value(wanted, ty))
        };
        match difference {
            Difference::Halt(halt) => match halt.worded(pair.target, |address| self.address(address)) {
                Stop::Limit => (format!("the {new} does not finish"), target.stopped_at.ok()),
                stop => (format!("the {new} has {stop}"), target.stopped_at.ok()),
            },
            Difference::Memory { address, mismatch, op } => {
                let found = if op.is_some() { self.value(mismatch.found, mismatch.ty) } else { "untouched".into() };
                let text = format!("the `{}` at {} {}", mismatch.ty, self.address(address), both(mismatch, found));
                (text, op.map(|op| op as usize))
            }
            Difference::Stray { at, found } => {
                let (address, found) = (self.address(at.address), self.value(found, at.ty));
                (
                    format!("the `{}` at {address} is untouched after the {old}, and {found} after the {new}", at.ty),
                    Some(at.op as usize),
                )
            }
            Difference::Result { index: 0, mismatch } if !pair.obligation.exits.is_empty() => {
                let exit = |number: Value| pair.obligation.exits.get(number.bits as usize).map_or("", String::as_str);
                (
                    format!(
                        "the {old} leaves to `{}`, and the {new} to `{}`",
                        exit(mismatch.wanted),
                        exit(mismatch.found)
                    ),
                    None,
                )
            }
            Difference::Result { index, mismatch } => {
                let first = usize::from(!pair.obligation.exits.is_empty());
                let name = pair.obligation.results.get(index - first).map_or("", String::as_str);
                let kind = if pair.obligation.exits.is_empty() { "" } else { "the live-out " };
                (format!("{kind}{name} {}", both(mismatch, self.value(mismatch.found, mismatch.ty))), None)
            }
            Difference::Promise { op, broken } => {
                (format!("the {new} has undefined behaviour: {broken}"), Some(op as usize))
            }
            Difference::Call { op } => {
                let text = match pair.target.call_at(op).map(|call| &call.callee) {
                    Some(kept @ Callee::Kept(_)) => format!("the {new} has {kept}, and the {old} does not"),
                    callee => {
                        let callee = callee.map_or_else(String::new, Callee::to_string);
                        format!(
                            "the {new} calls `{callee}`, which is not speculatable, with arguments that the {old} does not"
                        )
                    }
                };
                (text, Some(op))
            }
            Difference::Event { turn } | Difference::Argument { turn, .. } => {
                let (wanted, found) = (self.call(source, pair.source, turn), self.call(target, pair.target, turn));
                (
                    format!("as call {} the {old} makes {wanted}, and the {new} {found}", turn + 1),
                    target.record.events.get(turn).map(|it| it.op),
                )
            }
        }
    }

    /// Where the poison or the `undef` has arisen that a value with these marks is, or comes from.
    fn cause(&self, marks: Marks) -> Option<String> {
        let obligation = self.trial.pair.obligation;
        let (side, op) = match Cause::of(marks).filter(|_| marks & (POISON | UNDEF | FROM_UNDEF | FROZEN) != 0)? {
            Cause::Argument(index) => {
                return Some(format!("the poison is the input {}", obligation.live_ins.get(index)?.name));
            }
            Cause::Source(op) => (&obligation.source, op),
            Cause::Target(op) => (&obligation.target, op),
        };
        let (text, action) = (instruction(side, side.code.origins.get(op)?.inst), side.code.ops[op].action);
        let what = match marks & (POISON | FROZEN) {
            0 => "the `undef`",
            FROZEN if action == Action::Undef => "the frozen `undef`",
            FROZEN => "the frozen poison",
            _ => "the poison",
        };
        let verb = if action == Action::Load { "comes from" } else { "arises in" };
        Some(format!("{what} {verb} `{text}`"))
    }

    fn divergence(&self, divergence: &Divergence) -> (String, Option<usize>) {
        let Trial { pair, source, target, .. } = self.trial;
        let course = target.numbers.course;
        let (mut text, op) = match divergence.difference {
            Some(difference) => self.difference(difference),
            None if divergence.doubt == Some(Doubt::Choices) => {
                (format!("the {} gives a value that the {} has not been seen to", self.new, self.old), None)
            }
            None => (format!("a branch, an address or a divisor of the {} may depend on `undef`", self.new), None),
        };
        if let Some(turn) = divergence.seen_by {
            let call = format!("call {}, {}", turn + 1, self.call(source, pair.source, turn));
            text = match divergence.difference {
                Some(Difference::Memory { .. } | Difference::Stray { .. }) => format!("as seen by {call}, {text}"),
                Some(Difference::Event { .. } | Difference::Argument { .. }) => text,
                _ => format!("if {call}, does not return, {text}"),
            };
        }
        let found = divergence.difference.and_then(Difference::mismatch).map_or(0, |it| it.found.marks);
        let causes = [found, course.fatal, course.frozen, course.from_undef];
        if let Some(cause) =
            causes.into_iter().find_map(|marks| self.cause(marks)).filter(|_| divergence.class != Class::Value)
        {
            text = format!("{text}; {cause}");
        }
        (text, op)
    }

    fn arguments(&self, input: &Input, shows_alignment: bool) -> Vec<String> {
        let Trial { pair, arguments, source, .. } = self.trial;
        let all = || pair.source.inputs.iter().zip(&pair.obligation.live_ins).zip(arguments);
        let named = all().map(|((input, live_in), &value)| (&live_in.name, self.value(value, input.slot.ty)));
        let mut lines: Vec<_> =
            named.filter(|(name, value)| *name != value).map(|(name, value)| format!("{name} = {value}")).collect();
        for ((input, live_in), value) in all() {
            if shows_alignment && input.slot.ty.is_pointer() && !value.bits.is_multiple_of(64) {
                lines.push(format!("{} is aligned to {} byte(s)", live_in.name, 1 << value.bits.trailing_zeros()));
            }
        }
        let memory = &source.numbers.memory;
        if let Some(low) = input.low.and_then(|anchor| memory.find(Birth::Given(anchor))) {
            let start = memory.objects[low].start;
            lines.push(format!("{} is at the address {start:#x}", self.address(start)));
        }
        lines
    }

    /// What the source has found in memory, and what its calls have given.
    fn world(&self) -> Vec<String> {
        let (Trial { pair, source, .. }, mut lines) = (self.trial, Vec::new());
        let mut reads: Vec<_> = source.first_reads.iter().take(MOST_LOADS).collect();
        reads.sort_by_key(|read| (read.epoch, read.at.address));
        let array_of =
            |read: &super::machine::FirstRead| (read.epoch, source.numbers.memory.number_at(read.at.address));
        for array in reads.chunk_by(|a, b| array_of(a) == array_of(b)) {
            let values: Vec<_> = array.iter().map(|read| self.value(read.value, read.at.ty)).collect();
            let more = if source.first_reads.len() > MOST_LOADS { ", ..." } else { "" };
            let when = if array[0].epoch == 0 { String::new() } else { format!(", after call {}", array[0].epoch) };
            lines.push(format!(
                "read from {} on{when}: {}{more}",
                self.address(array[0].at.address),
                values.join(", ")
            ));
        }
        let giving = source.record.events.iter().enumerate().filter(|(_, event)| !event.results.is_empty());
        for (turn, event) in giving.take(MOST_RESULTS) {
            let Some(call) = pair.source.call_at(event.op) else { continue };
            let results: Vec<_> =
                event.results.iter().zip(&call.results).map(|(&it, slot)| self.value(it, slot.ty)).collect();
            lines.push(format!("call {}, to `{}`, gives {}", turn + 1, call.callee, results.join(", ")));
        }
        lines
    }
}

/// `trial` has just run `input`.
pub(super) fn describe(trial: &mut Trial, input: &Input, divergence: &Divergence) -> Finding {
    let reproducer = trial.reproducer.take();
    let has_vectors = |Side { function, .. }: &Side| function.inst_ids().any(|id| function[id].ty.length().is_some());
    let (old, new) = match trial.pair.obligation {
        obligation if obligation.is_plan => ("scalar loop", "plan"),
        obligation if has_vectors(&obligation.target) && !has_vectors(&obligation.source) => {
            ("scalar code", "vector code")
        }
        _ => ("old code", "new code"),
    };
    let words = Words { trial, old, new };
    let (text, op) = words.divergence(divergence);
    let (side, code) = (&trial.pair.obligation.target, trial.pair.target);
    let at_exit = match (divergence.difference, trial.target.stopped_at) {
        (Some(Difference::Halt(_)), Err(block)) => code.blocks[block as usize].terminator,
        _ => None,
    };
    let inst = op.map(|op| code.origins[op].inst).or(at_exit);
    let skipped = input.late_start.as_ref().map(|start| start.iteration).filter(|&it| it > 0);
    let shows_alignment = matches!(divergence.difference, Some(Difference::Halt(Halt::Trap(Trap::Misaligned))));
    let example = Counterexample {
        trip_count: trial.trips() + skipped.unwrap_or(0),
        inputs: [words.arguments(input, shows_alignment), words.world()].concat(),
        difference: skipped.map_or(text.clone(), |iteration| format!("from iteration {iteration} on, {text}")),
        class: divergence.class,
        recipe: inst.map(|inst| instruction(side, inst)),
        lane: op.and_then(|op| code.origins[op].lane).map(|it| it as usize),
        vf: None,
        vscale: None,
        contradicts_proof: false,
    };
    Finding { example, effect: Effect::of(divergence), inst, reproducer, input: input.clone() }
}

impl std::fmt::Display for Counterexample {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.difference)?;
        if self.trip_count > 0 {
            write!(f, "\n  trip count: {}", self.trip_count)?;
        }
        self.vf.iter().try_for_each(|vf| write!(f, ", at VF {vf}"))?;
        self.vscale.iter().try_for_each(|vscale| write!(f, ", with vscale {vscale}"))?;
        self.inputs.iter().try_for_each(|input| write!(f, "\n  input: {input}"))?;
        let lane = self.lane.map_or_else(String::new, |lane| format!("lane {lane} of "));
        self.recipe.iter().try_for_each(|recipe| write!(f, "\n  produced by {lane}`{recipe}`"))?;
        if self.contradicts_proof {
            f.write_str("\n  vplanck had proved this code right, which is a fault of vplanck; please report it")?;
        }
        Ok(())
    }
}
