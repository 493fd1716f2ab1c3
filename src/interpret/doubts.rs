//! Whether a difference lies in something that is not modelled, so that it is only a suspect.

use super::callees::CalleeKind;
use super::class::Class;
use super::compare::{Difference, Mismatch};
use super::machine::Event;
use super::machine::Machine;
use super::marks::{Cause, LAST_PLACE, MADE_UP, Marks, POISON, Provenance, UNDEF};
use super::numbers::Value;
use super::pair::Pair;
use super::space::{Anchor, Birth};
use super::stop::Halt;
use crate::obligation::Doubt;
use crate::semantics::{Callee, Code, Effects, ModRef, Scalar};

/// Two runs that differ.
pub(super) struct Scrutiny<'s> {
    pub pair: &'s Pair<'s>,
    pub source: &'s Machine<'s>,
    pub target: &'s Machine<'s>,
}

fn callee(code: &Code, op: usize) -> String {
    code.call_at(op).map_or_else(String::new, |call| call.callee.to_string())
}

fn have_same_arguments(a: &Event, b: &Event) -> bool {
    a.arguments.iter().map(|it| it.bits).eq(b.arguments.iter().map(|it| it.bits))
}

/// Whether the event goes through some pointer, and each is to a constant or to a stack slot that has not escaped.
fn accesses_only_private_memory(machine: &Machine, event: &Event, effects: &Effects) -> bool {
    let memory = &machine.numbers.memory;
    let is_private = |pointer: &Value| {
        let object = memory.pointee(pointer.bits as u64, pointer.marks).map(|it| &memory.objects[it]);
        object.is_some_and(|it| it.is_constant || (matches!(it.birth, Birth::Stack { .. }) && it.escaped_at.is_none()))
    };
    let accessed = event.arguments.iter().zip(&effects.through_arguments).filter(|it| *it.1 != ModRef::NONE);
    let pointers = Vec::from_iter(accessed.map(|(argument, _)| argument));
    !pointers.is_empty() && pointers.into_iter().all(is_private)
}

impl Scrutiny<'_> {
    /// `seen_by` is the turn of the event that finds a difference in memory.
    pub fn doubt(&self, difference: Difference, seen_by: Option<usize>) -> Option<Doubt> {
        let courses = [self.source.numbers.course, self.target.numbers.course];
        let has_other_stack = !self.source.sites.has_same_stack && self.source.uses_stack_address;
        let rests_on_libm = self.pair.has_other_libm && courses.iter().any(|it| it.last_place != 0);
        let may_be_spread_poison = self.pair.target.packs_lanes && difference.class() == Class::Poison;
        self.pair
            .replaced
            .clone()
            .map(Doubt::Replaced)
            .or_else(|| courses.iter().find_map(|it| self.made_up(it.made_up).or_else(|| self.made_up(it.fatal))))
            .or_else(|| self.of_difference(difference))
            .or_else(|| self.of_reader(difference, seen_by?))
            .or(has_other_stack.then_some(Doubt::StackLayout))
            .or(rests_on_libm.then_some(Doubt::LastPlace))
            .or(self.source.sites.has_invariant_groups.then_some(Doubt::InvariantGroup))
            .or(may_be_spread_poison.then_some(Doubt::PackedLanes))
    }

    fn made_up(&self, marks: Marks) -> Option<Doubt> {
        let name = match Cause::of(marks) {
            _ if marks & MADE_UP == 0 => return None,
            Some(Cause::Source(op)) => callee(self.pair.source, op),
            Some(Cause::Target(op)) => callee(self.pair.target, op),
            _ => String::new(),
        };
        Some(Doubt::MadeUp(if name.is_empty() { "a call".into() } else { name }))
    }

    fn of_difference(&self, difference: Difference) -> Option<Doubt> {
        match difference {
            Difference::Halt(Halt::OutOfBounds { address, .. }) => {
                self.made_up(self.source.numbers.memory.object_at(address)?.unknown_use)
            }
            Difference::Halt(_) | Difference::Promise { .. } | Difference::Stray { .. } => None,
            Difference::Event { turn } => self.of_turn(turn),
            Difference::Argument { turn, mismatch } => {
                let op = self.source.record.events[turn].op;
                let kind = self.source.sites.call_at(self.pair.source, op).kind;
                // A function that the module defines may be seen not to use the argument.
                let is_dropped = kind == CalleeKind::Defined && mismatch.found.marks & (POISON | UNDEF) != 0;
                let (wanted, found) = (&self.source.record.events, &self.target.record.events);
                let has_moved = |(from, to): (&[Event], &[Event])| {
                    to[turn + 1..].iter().any(|it| have_same_arguments(it, &from[turn]))
                };
                let is_shifted =
                    wanted.len() != found.len() || (has_moved((wanted, found)) && has_moved((found, wanted)));
                match kind.has_own_meaning() || is_dropped {
                    true => Some(Doubt::Replaced(callee(self.pair.source, op))),
                    false => self.of_values(mismatch).or_else(|| self.of_turn(turn).filter(|_| is_shifted)),
                }
            }
            Difference::Memory { mismatch, .. } | Difference::Result { mismatch, .. } => self.of_values(mismatch),
            Difference::Call { op } => match self.target.sites.call_at(self.pair.target, op).kind {
                CalleeKind::External => None,
                CalleeKind::Kept => Some(Doubt::Annotation(callee(self.pair.target, op))),
                _ => Some(Doubt::Speculated(callee(self.pair.target, op))),
            },
        }
    }

    /// One of the two events of this turn may be dropped, repeated or moved without anybody seeing it.
    fn of_turn(&self, turn: usize) -> Option<Doubt> {
        [(self.pair.source, self.source), (self.pair.target, self.target)].into_iter().find_map(|(code, machine)| {
            let event = machine.record.events.get(turn)?;
            let op = event.op;
            let (effects, site) = (&code.call_at(op)?.effects, machine.sites.call_at(code, op));
            let is_seen = effects.other.writes || (effects.hidden && !effects.allocates) || !effects.returns;
            // One of two such calls may go, even if it need not return.
            let is_idempotent = site.is_idempotent || (site.only_writes && self.is_repeated(event));
            // Nobody else can see it, so it may be dead or folded.
            let is_alone = (site.is_atomic || (site.only_writes && !effects.other.writes))
                && accesses_only_private_memory(machine, event, effects);
            // A call through a pointer may have become a direct one.
            let is_indirect = code.call_at(op)?.callee == Callee::Pointer;
            let is_direct = |(code, machine): (&Code, &Machine)| {
                let call = machine.record.events.get(turn).and_then(|event| code.call_at(event.op));
                call.is_some_and(|call| matches!(call.callee, Callee::Function(_)))
            };
            (site.kind.may_be_replaced()
                || (is_indirect && is_direct((self.pair.target, self.target)))
                || !is_seen
                || is_alone
                || is_idempotent)
                .then(|| Doubt::Replaced(callee(code, op)))
        })
    }

    /// Whether the source makes this call, with these arguments, more than once.
    fn is_repeated(&self, event: &Event) -> bool {
        let events = self.source.record.events.iter();
        let alike = events.filter(|it| it.signature == event.signature && have_same_arguments(it, event));
        alike.count() > 1
    }

    fn of_values(&self, Mismatch { ty, wanted, found, .. }: Mismatch) -> Option<Doubt> {
        if let Some(doubt) = self.made_up(wanted.marks).or_else(|| self.made_up(found.marks)) {
            return Some(doubt);
        }
        let is_close = |format: crate::semantics::Format| {
            let (a, b) = (format.decode(wanted.bits), format.decode(found.bits));
            a != b && (a - b).abs() <= a.abs() * 8.0 / (1u64 << format.fraction_bits()) as f64
        };
        if (wanted.marks | found.marks) & LAST_PLACE != 0
            && found.marks & POISON == 0
            && (self.pair.has_other_libm || matches!(ty, Scalar::Float(format) if is_close(format)))
        {
            return Some(Doubt::LastPlace);
        }
        // A pointer that the source has promised not to capture may be poison where it does.
        let may_be_uncaptured = match Provenance::of(wanted.marks) {
            Provenance::Object(object) => {
                self.source.numbers.memory.objects.get(object).is_some_and(|it| !it.may_escape)
            }
            Provenance::None | Provenance::Any => self.pair.roles.iter().any(|it| it.is_uncaptured),
        };
        if ty.is_pointer() && found.marks & POISON != 0 && may_be_uncaptured {
            return Some(Doubt::Provenance);
        }
        if !ty.is_pointer() || found.marks & (POISON | UNDEF) != 0 {
            return None;
        }
        let (memory, provenances) = (&self.target.numbers.memory, [wanted, found].map(|it| Provenance::of(it.marks)));
        let birth = |provenance| match provenance {
            Provenance::Object(object) => memory.objects.get(object).map(|it| it.birth),
            _ => None,
        };
        // A constant may be merged with a copy, and a stack slot with another or with what was copied into it.
        let is_movable = |provenance| match birth(provenance) {
            Some(Birth::Given(Anchor::Global(index))) => self.pair.globals.all[index].is_constant,
            birth => matches!(birth, Some(Birth::Stack { .. })),
        };
        if provenances[0] != provenances[1] && provenances.into_iter().any(is_movable) {
            return Some(Doubt::StackLayout);
        }
        (wanted.bits == found.bits && provenances.into_iter().any(|it| birth(it).is_none()))
            .then_some(Doubt::Provenance)
    }

    /// The event that finds other bytes may be known not to read them.
    fn of_reader(&self, difference: Difference, turn: usize) -> Option<Doubt> {
        let address = match difference {
            Difference::Memory { address, .. } => address,
            Difference::Stray { at, .. } => at.address,
            _ => return None,
        };
        let (op, object) = (self.source.record.events.get(turn)?.op, self.source.numbers.memory.object_at(address)?);
        let site = self.source.sites.call_at(self.pair.source, op);
        let is_known = !matches!(site.kind, CalleeKind::External | CalleeKind::Defined);
        (self.source.may_be_out_of_reach(object) || is_known || site.is_restrained || site.initializes)
            .then(|| Doubt::MadeUp(callee(self.pair.source, op)))
    }
}
