//! The prover's domain for the operations of [`crate::semantics`]: bits are terms, and a mark says when they are poison.

use rustc_hash::FxHashMap;

use super::floats::Freedoms;
use super::memory::Bounds;
use super::terms::{FALSE, Node, TRUE, Term, Terms};
use crate::ir::{Flags, Predicate};
use crate::semantics::{Domain, FloatOp, Format, IntOp, Lane, Trap};

pub(super) type Value = Lane<Symbols>;

pub(super) struct Symbols {
    pub terms: Terms,
    /// Undefined behaviour is assumed away in the scalar code, and is a fault in the vector code.
    pub is_scalar: bool,
    /// When the present block runs.
    pub guard: Term,
    /// If any of these can hold, the vector code is wrong.
    pub faults: Vec<Term>,
    pub freedoms: Freedoms,
    pub bounds: Bounds,
    /// Whether the value that is being selected is a float.
    pub selects_float: bool,
    /// How often each value has been frozen on this side.
    pub freezes: FxHashMap<(Term, Term), u32>,
    /// Tells one stretch of a run from another, each of which starts with unknown memory and makes its own choices.
    pub epoch: u32,
}

pub(super) fn plain(bits: Term) -> Value {
    Lane { bits, marks: FALSE }
}

impl Symbols {
    pub fn new() -> Symbols {
        let (faults, freedoms, bounds, freezes) = Default::default();
        Symbols {
            terms: Terms::new(),
            is_scalar: true,
            guard: TRUE,
            faults,
            freedoms,
            bounds,
            selects_float: false,
            freezes,
            epoch: 0,
        }
    }

    pub fn fail_if(&mut self, condition: Term) {
        if condition == FALSE {
            return;
        }
        let fails = self.terms.all([self.guard, condition]);
        if self.is_scalar {
            let holds = self.terms.not(fails);
            self.terms.assume(holds);
        } else if fails != FALSE && !self.terms.is_refuted(fails) {
            self.faults.push(fails);
        }
    }

    pub fn choose(&mut self, condition: Term, then: Value, otherwise: Value, is_float: bool) -> Value {
        self.selects_float = is_float;
        self.select(plain(condition), then, otherwise)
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

    fn overflows(&mut self, op: IntOp, signed: bool, a: Term, b: Term, _: u8) -> Term {
        self.terms.overflows(op, signed, a, b)
    }

    fn resize(&mut self, a: Term, _: u8, to: u8, signed: bool) -> Term {
        self.terms.resize(a, to, signed)
    }

    fn leaves_object(&mut self, base: Term, moved: Term) -> Term {
        if base == moved {
            return FALSE;
        }
        let inside = [base, moved].map(|address| self.reach(address, 0, self.guard));
        let (both, stays) = (self.terms.all(inside), self.terms.equal(base, moved));
        let is_fine = self.terms.any([both, stays]);
        self.terms.not(is_fine)
    }

    fn is_misaligned(&mut self, address: Term, low: u8) -> Term {
        if low == 0 {
            return FALSE;
        }
        // What is added in multiples of the alignment drops out, so the lanes of an array share one term.
        let bits = self.terms.bits(address);
        let rest = self.terms.sum(self.terms.linear(address).truncated(low), bits);
        let (mask, zero) = (self.terms.constant((1 << low) - 1, bits), self.terms.constant(0, bits));
        let low_bits = self.terms.int(IntOp::And, rest, mask);
        self.terms.compare(Predicate::Ne, low_bits, zero)
    }

    fn is_excluded(&mut self, format: Format, a: Term, mut flags: Flags) -> Term {
        if let Some(&shared) = self.freedoms.partials.get(&a).filter(|_| !self.is_scalar) {
            flags -= shared;
        }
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
        let bits = match (then.marks, otherwise.marks) {
            // The bits of poison mean nothing.
            (TRUE, _) => otherwise.bits,
            (_, TRUE) => then.bits,
            _ if self.selects_float => self.terms.plain_ite(condition.bits, then.bits, otherwise.bits),
            _ => self.terms.ite(condition.bits, then.bits, otherwise.bits),
        };
        let marks = self.terms.plain_ite(condition.bits, then.marks, otherwise.marks);
        Lane { bits, marks: self.join(condition.marks, marks) }
    }

    fn float(&mut self, op: FloatOp, format: Format, flags: Flags, operands: [Value; 3]) -> Value {
        let bits = self.freedoms.apply(&mut self.terms, self.is_scalar, op, format, flags, operands.map(|it| it.bits));
        Lane { bits, marks: operands.into_iter().fold(FALSE, |all, it| self.join(all, it.marks)) }
    }

    /// Any value may come out. The scalar code is given the one that the vector code gets, which is one of its choices.
    fn undef(&mut self, bits: u8) -> Value {
        let poison = Lane { bits: self.terms.constant(0, bits), marks: TRUE };
        self.freeze(poison, bits)
    }

    fn freeze(&mut self, a: Value, bits: u8) -> Value {
        if a.marks == FALSE {
            return a;
        }
        let turn = self.freezes.entry((a.bits, a.marks)).or_default();
        *turn += 1;
        let any = self
            .terms
            .make(Node::Variable(format!("frozen.{}.{}.{}.{turn}", self.epoch, a.bits.0, a.marks.0).into()), bits);
        plain(self.terms.plain_ite(a.marks, any, a.bits))
    }

    fn trap_if(&mut self, condition: Term, _: Trap) {
        self.fail_if(condition);
    }

    fn trap_if_poison(&mut self, marks: Term, _: Trap) {
        self.fail_if(marks);
    }
}
