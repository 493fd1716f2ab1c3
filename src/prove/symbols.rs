//! The prover's domain for the operations of [`crate::semantics`]: bits are terms, and a mark says when they are poison.

use rustc_hash::FxHashMap;

use super::atoms::{Part, Symbol, Variable};
use super::bounds::{Bounds, Need};
use super::facts::Ground;
use super::floats::{Freedoms, Operation};
use super::terms::{FALSE, Node, TRUE, Term, Terms};
use super::unproved::Claim;
use crate::digraph::NONE;
use crate::ir::{Flags, Predicate};
use crate::semantics::{Domain, FloatOp, Format, IntOp, Lane, Slot, Trap};

pub(super) type Value = Lane<Symbols>;

/// The width of the terms that stand for provenance.
pub(super) const PROVENANCE_BITS: u8 = 32;

/// What a register holds.
#[derive(Clone, Copy)]
pub(super) struct Held {
    pub value: Value,
    /// Only a pointer that is not certainly poison has one.
    pub provenance: Option<Term>,
    /// The op that has computed it, or `NONE`.
    pub op: u32,
}

/// Undefined behaviour is assumed away in the source, and is a fault in the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Source,
    Target,
}

/// If `condition` can hold, the target is not shown to be right.
#[derive(Clone)]
pub(super) struct Fault {
    pub condition: Term,
    pub claim: Claim,
    pub phase: u32,
}

/// What the source's being defined shows, once `phase` calls that need not return have returned.
#[derive(Clone)]
pub(super) struct Fact {
    pub truth: Term,
    pub ground: Ground,
    pub phase: u32,
}

/// All that goes out of scope with the facts.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub faults: Vec<Fault>,
    pub bounds: Bounds,
    /// Tells one stretch of a run from another, each of which starts with unknown memory and makes its own choices.
    pub epoch: u32,
    /// What the source has frozen in this epoch, by its bits: the operand's mark and the result.
    pub frozen: FxHashMap<Term, Vec<(Term, Term)>>,
    /// The regrouped floats that the source needs to be defined in every order, each with when it does.
    pub needed_in_any_order: Vec<(Term, Term)>,
}

pub(super) struct Symbols {
    pub terms: Terms,
    pub role: Role,
    /// When the present block runs.
    pub guard: Term,
    pub scope: Scope,
    /// If facts are put off, they gather here, and no term depends on them.
    pub put_off: Option<Vec<Fact>>,
    pub freedoms: Freedoms,
    /// How many calls that need not return this side has made, and how many events that may free memory.
    pub phase: u32,
    pub era: u32,
    /// No two steps of a walk share an era.
    pub first_era: u32,
    /// How often this side has frozen each value.
    pub freezes: FxHashMap<Term, u32>,
    /// Of the op at hand: whether it selects bits that are no number, and the provenance of the pointer that it moves.
    pub selects_bits: bool,
    pub moved_provenance: Option<Term>,
}

pub(super) fn plain(bits: Term) -> Value {
    Lane { bits, marks: FALSE }
}

impl Held {
    pub fn new(value: Value, provenance: Option<Term>) -> Held {
        Held { value, provenance, op: NONE }
    }

    pub fn key(self) -> (Term, Term, Option<Term>) {
        (self.value.bits, self.value.marks, self.provenance)
    }
}

impl Symbols {
    pub fn new() -> Symbols {
        Symbols {
            terms: Terms::new(),
            role: Role::Source,
            guard: TRUE,
            scope: Scope::default(),
            put_off: None,
            freedoms: Freedoms::default(),
            phase: 0,
            era: 0,
            first_era: 0,
            freezes: FxHashMap::default(),
            selects_bits: false,
            moved_provenance: None,
        }
    }

    /// What follows is this side's code, from the start of a step.
    pub fn take_role(&mut self, role: Role) {
        (self.role, self.guard, self.phase, self.era) = (role, TRUE, 0, self.first_era);
        self.freezes.clear();
        // Only in a walk do the values of one run reach the next.
        if self.put_off.is_none() {
            self.freedoms.groupings.clear();
        }
    }

    /// From here on, memory is any that the two sides share.
    pub fn start_epoch(&mut self) {
        self.scope.epoch = self.terms.fresh_number();
        self.terms.variable(Variable::Carried { number: self.scope.epoch, part: Part::Bits, may_be_undef: false }, 1);
        self.scope.frozen.clear();
    }

    /// `truth` holds wherever the present block runs.
    pub fn learn(&mut self, truth: Term, ground: Ground) {
        let fails = self.terms.unless(self.guard, truth);
        let truth = self.terms.not(fails);
        match &mut self.put_off {
            _ if truth == TRUE => {}
            Some(facts) => facts.push(Fact { truth, ground, phase: self.phase }),
            None => self.terms.assume(truth, ground),
        }
    }

    /// The target fails `claim` if `condition` holds where the present block runs.
    pub fn fail_if(&mut self, condition: Term, claim: Claim) {
        if condition == FALSE {
            return;
        }
        let condition = self.terms.all([self.guard, condition]);
        if condition != FALSE && (self.put_off.is_some() || !self.terms.is_refuted(condition)) {
            self.scope.faults.push(Fault { condition, claim, phase: self.phase });
        }
    }

    /// A scalar of the slot's type whose parts are the variables that `name` gives.
    pub fn unknown(&mut self, slot: Slot, name: impl Fn(Part) -> Variable) -> Held {
        let bits = self.terms.variable(name(Part::Bits), slot.ty.bits());
        let marks = self.terms.variable(name(Part::IsPoison), 1);
        let provenance = slot.ty.is_pointer().then(|| self.terms.variable(name(Part::Provenance), PROVENANCE_BITS));
        Held::new(Lane { bits, marks }, provenance)
    }

    /// Any value, or poison.
    pub fn carried(&mut self, slot: Slot, may_be_undef: bool) -> Held {
        let number = self.terms.fresh_number();
        self.unknown(slot, |part| Variable::Carried { number, part, may_be_undef: may_be_undef && part == Part::Bits })
    }

    pub fn choose(&mut self, condition: Term, then: Held, otherwise: Held, is_number: bool) -> Held {
        if then.key() == otherwise.key() {
            return Held { op: NONE, ..then };
        }
        self.selects_bits = !is_number;
        let value = self.select(plain(condition), then.value, otherwise.value);
        Held::new(value, self.chosen_provenance(condition, then, otherwise))
    }

    pub fn chosen_provenance(&mut self, condition: Term, then: Held, otherwise: Held) -> Option<Term> {
        match (then.provenance, otherwise.provenance) {
            (Some(then), Some(otherwise)) => Some(self.terms.plain_ite(condition, then, otherwise)),
            (only, None) if otherwise.value.marks == TRUE => only,
            (None, only) if then.value.marks == TRUE => only,
            (None, None) => None,
            (then, otherwise) => {
                let none = self.no_object();
                Some(self.terms.plain_ite(condition, then.unwrap_or(none), otherwise.unwrap_or(none)))
            }
        }
    }

    pub fn no_object(&mut self) -> Term {
        self.terms.variable(Variable::NoObject, PROVENANCE_BITS)
    }

    /// Notes the faults by which `found` may be no refinement of `wanted` where `guard` holds.
    pub fn require_refinement(&mut self, guard: Term, wanted: Held, found: Held) {
        let differs = self.fails_to_refine(wanted, found);
        for condition in differs {
            let condition = self.terms.all([guard, condition]);
            self.fail_if(condition, Claim::SameValues);
        }
    }

    /// When `found` is more poisonous than `wanted`, has other bits, and has another provenance.
    pub fn fails_to_refine(&mut self, wanted: Held, found: Held) -> [Term; 3] {
        if wanted.key() == found.key() {
            return [FALSE; 3];
        }
        if self.terms.bits(wanted.value.bits) != self.terms.bits(found.value.bits) {
            return [TRUE; 3];
        }
        let none = self.no_object();
        let terms = &mut self.terms;
        let is_any = matches!(terms.node(wanted.value.bits), Node::Variable(Variable::Undef));
        let is_equal = match (wanted.value.bits, found.value.bits) {
            _ if is_any => TRUE,
            // An `undef` that cancels out in the sum is still two choices.
            (a, b) if terms.has_undef(b) && !terms.has_undef(a) => FALSE,
            (a, b) => terms.equal(a, b),
        };
        let is_based_alike = match wanted.provenance {
            Some(provenance) if !is_any => terms.equal(provenance, found.provenance.unwrap_or(none)),
            _ => TRUE,
        };
        let matters = terms.not(wanted.value.marks);
        [
            terms.unless(found.value.marks, wanted.value.marks),
            terms.unless(matters, is_equal),
            terms.unless(matters, is_based_alike),
        ]
    }

    /// Undefined behaviour if `bits`, which decide what happens next, can have more than one value.
    pub fn trap_if_varies(&mut self, bits: Term, guard: Term, trap: Trap) {
        if self.terms.has_undef(bits) {
            let varies = match self.terms.node(bits) {
                Node::Variable(Variable::Undef) => TRUE,
                _ => self.terms.make(Node::Apply(Symbol::Varies, vec![bits]), 1),
            };
            let varies = self.terms.all([guard, varies]);
            self.trap_if(varies, trap);
        }
    }

    /// `bits` decide what happens next. The target is spared the poison of a regrouping, which the source could have had
    /// too. That covers its undefined behaviour only where the source's would have been.
    pub fn require_defined_in_any_order(&mut self, bits: Term) {
        if !self.terms.has_risky_order(bits) {
            return;
        }
        if self.role == Role::Source {
            return self.scope.needed_in_any_order.push((bits, self.guard));
        }
        let alike = self.scope.needed_in_any_order.iter().filter(|(other, _)| *other == bits);
        let is_needed = self.terms.any(alike.map(|(_, guard)| *guard));
        let is_added = self.terms.not(is_needed);
        self.fail_if(is_added, Claim::Defined(Trap::PoisonBranch));
    }

    pub fn need(&self, provenance: Term, address: Term, bytes: i128) -> Need {
        Need { provenance, address, bytes, guard: self.guard, era: self.era }
    }
}

impl Domain for Symbols {
    type Bits = Term;
    type Marks = Term;
    const DEFINED: Term = FALSE;
    const POISON: Term = TRUE;

    fn constant(&mut self, value: u128, bits: u8) -> Term {
        self.terms.constant(value, bits)
    }

    fn int(&mut self, op: IntOp, a: Term, b: Term, _: u8) -> Term {
        self.terms.int(op, a, b)
    }

    fn compare(&mut self, predicate: Predicate, a: Term, b: Term, _: u8) -> Term {
        self.terms.compare(predicate, a, b)
    }

    /// A pointer that moves up within one object does not wrap.
    fn overflows(&mut self, op: IntOp, signed: bool, a: Term, b: Term, bits: u8) -> Term {
        let wraps = self.terms.overflows(op, signed, a, b);
        let distance =
            self.terms.value(b).filter(|&bytes| op == IntOp::Add && !signed && bytes >> (bits.max(3) - 3) == 0);
        match (self.role, self.moved_provenance, distance) {
            (Role::Target, Some(provenance), Some(bytes)) if wraps != FALSE => {
                let need = self.need(provenance, a, bytes as i128);
                if self.scope.bounds.holds_by_constants(&mut self.terms, need) == TRUE { FALSE } else { wraps }
            }
            _ => wraps,
        }
    }

    fn resize(&mut self, a: Term, _: u8, to: u8, signed: bool) -> Term {
        self.terms.resize(a, to, signed)
    }

    fn leaves_object(&mut self, base: Term, moved: Term) -> Term {
        if base == moved {
            return FALSE;
        }
        let provenance = self.moved_provenance.unwrap_or_else(|| self.no_object());
        match self.role {
            Role::Source => self.scope.bounds.source_leaves(&mut self.terms, [provenance, base, moved], self.guard),
            Role::Target => {
                let need = self.need(provenance, moved, 0);
                self.scope.bounds.target_leaves(&mut self.terms, base, need)
            }
        }
    }

    fn is_misaligned(&mut self, address: Term, low: u8) -> Term {
        if low == 0 {
            return FALSE;
        }
        // What is added in multiples of the alignment drops out, so the lanes of an array share one term.
        let low = low.min(self.terms.bits(address));
        let rest = self.terms.sum(self.terms.linear(address).truncated(low), self.terms.bits(address));
        let (low_bits, zero) = (self.terms.resize(rest, low, false), self.terms.constant(0, low));
        self.terms.compare(Predicate::Ne, low_bits, zero)
    }

    fn is_excluded(&mut self, format: Format, a: Term, flags: Flags) -> Term {
        let nan = if flags.contains(Flags::NNAN) { self.terms.is_nan(format, a) } else { FALSE };
        let infinite = if flags.contains(Flags::NINF) { self.terms.is_infinite(format, a) } else { FALSE };
        self.terms.any([nan, infinite])
    }

    fn join(&mut self, a: Term, b: Term) -> Term {
        match (a, b) {
            (FALSE, other) | (other, FALSE) => other,
            _ => self.terms.any([a, b]),
        }
    }

    fn poison_if(&mut self, marks: Term, condition: Term) -> Term {
        self.join(marks, condition)
    }

    fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        let is_number = !self.selects_bits && !self.terms.has_undef(then.bits) && !self.terms.has_undef(otherwise.bits);
        let bits = match (then.marks, otherwise.marks) {
            // The bits of poison mean nothing.
            (TRUE, _) => otherwise.bits,
            (_, TRUE) => then.bits,
            _ if is_number => self.terms.ite(condition.bits, then.bits, otherwise.bits),
            _ => self.terms.plain_ite(condition.bits, then.bits, otherwise.bits),
        };
        let marks = self.terms.plain_ite(condition.bits, then.marks, otherwise.marks);
        Lane { bits, marks: self.join(condition.marks, marks) }
    }

    fn float(&mut self, op: FloatOp, format: Format, flags: Flags, operands: [Value; 3]) -> Value {
        let operation = Operation { op, format, operands: operands.map(|it| it.bits) };
        let bits = match self.role {
            Role::Source => self.freedoms.in_source(&mut self.terms, operation, flags),
            Role::Target => self.freedoms.in_target(&mut self.terms, operation, flags),
        };
        Lane { bits, marks: operands.into_iter().fold(FALSE, |all, it| self.join(all, it.marks)) }
    }

    /// Any value may come out. Where the source has frozen the same bits, it is taken to choose as the target does.
    fn freeze(&mut self, a: Value, bits: u8) -> Value {
        let turn = self.freezes.entry(a.bits).or_default();
        *turn += 1;
        let (turn, epoch) = (*turn, self.scope.epoch);
        let twin = self.scope.frozen.get(&a.bits).and_then(|all| all.get(turn as usize - 1));
        if let (Role::Target, Some(&(marks, result))) = (self.role, twin) {
            let is_more_poisonous = self.terms.unless(a.marks, marks);
            if is_more_poisonous == FALSE || self.terms.is_refuted(is_more_poisonous) {
                return plain(result);
            }
        }
        let turn = 2 * turn + u32::from(self.role == Role::Target);
        let any = self.terms.variable(Variable::Frozen { epoch, value: a.bits, turn }, bits);
        let result = if self.terms.has_undef(a.bits) { any } else { self.terms.plain_ite(a.marks, any, a.bits) };
        if self.role == Role::Source {
            self.scope.frozen.entry(a.bits).or_default().push((a.marks, result));
        }
        plain(result)
    }

    fn undef(&mut self, bits: u8) -> Value {
        plain(self.terms.variable(Variable::Undef, bits))
    }

    fn trap_if(&mut self, condition: Term, trap: Trap) {
        match self.role {
            _ if condition == FALSE => {}
            Role::Source => {
                let holds = self.terms.not(condition);
                self.learn(holds, Ground::SourceIsDefined);
            }
            Role::Target => self.fail_if(condition, Claim::Defined(trap)),
        }
    }

    fn trap_if_poison(&mut self, marks: Term, trap: Trap) {
        self.trap_if(marks, trap);
    }
}

impl Terms {
    /// The marks of a group's `result`, less the NaNs and infinities of those `operands` that are its partial results.
    /// The source could have had these itself, in another order.
    pub fn without_partial_results(&mut self, result: Value, operands: [Term; 2]) -> Term {
        let Node::Apply(group @ Symbol::AnyOrder { format, flags, .. }, _) = *self.node(result.bits) else {
            return result.marks;
        };
        let mut spared = Vec::new();
        for partial in operands.into_iter().filter(|&it| it != result.bits) {
            if matches!(self.node(partial), Node::Apply(inner, _) if *inner == group) {
                spared.extend(flags.contains(Flags::NNAN).then(|| self.is_nan(format, partial)));
                spared.extend(flags.contains(Flags::NINF).then(|| self.is_infinite(format, partial)));
            }
        }
        self.without(result.marks, &spared)
    }
}
