//! An index as a sum, where flags say that it does not wrap: `a[i + 1]` then lies a constant after `a[i]`.
//!
//! Each result equals the register's bits unless the register is poison, and the bits of poison mean nothing.

use super::symbols::Held;
use super::terms::{Term, Terms};
use crate::ir::Flags;
use crate::semantics::{Action, Code, IntOp, Op, Register};

const MOST_DEPTH: usize = 6;

struct Reader<'r> {
    terms: &'r mut Terms,
    code: &'r Code,
    /// Each is written once, so an op's operands are still in them.
    registers: &'r [Held],
}

pub(super) fn index(terms: &mut Terms, code: &Code, registers: &[Held], register: Register) -> Term {
    Reader { terms, code, registers }.sum(register, 0)
}

impl Reader<'_> {
    fn definition(&self, register: Register, depth: usize) -> Option<Op> {
        self.code.ops.get(self.registers[register as usize].op as usize).copied().filter(|_| depth < MOST_DEPTH)
    }

    fn sum(&mut self, register: Register, depth: usize) -> Term {
        let own = self.registers[register as usize].value.bits;
        let Some(op) = self.definition(register, depth) else { return own };
        let kind = match op.action {
            Action::Resize { from, signed } if from < op.ty.bits() => {
                return self.extended(op.a, op.ty.bits(), signed, depth + 1);
            }
            Action::Int(IntOp::Or) if op.flags.contains(Flags::DISJOINT) => IntOp::Add,
            Action::Int(kind @ (IntOp::Add | IntOp::Sub | IntOp::Mul | IntOp::Shl)) => kind,
            _ => return own,
        };
        let (a, b) = (self.sum(op.a, depth + 1), self.sum(op.b, depth + 1));
        self.terms.int(kind, a, b)
    }

    fn extended(&mut self, register: Register, bits: u8, signed: bool, depth: usize) -> Term {
        let keeps = if signed { Flags::NSW } else { Flags::NUW };
        let is_constant = |register: Register| self.terms.value(self.registers[register as usize].value.bits).is_some();
        let exact = self.definition(register, depth).and_then(|op| match op.action {
            Action::Int(IntOp::Or) if op.flags.contains(Flags::DISJOINT) => Some((IntOp::Add, op)),
            Action::Int(kind @ (IntOp::Add | IntOp::Sub)) if op.flags.contains(keeps) => Some((kind, op)),
            Action::Int(kind @ (IntOp::Mul | IntOp::Shl)) if op.flags.contains(keeps) && is_constant(op.b) => {
                Some((kind, op))
            }
            _ => None,
        });
        let Some((kind, op)) = exact else {
            let narrow = self.sum(register, depth);
            return self.terms.resize(narrow, bits, signed);
        };
        let a = self.extended(op.a, bits, signed, depth + 1);
        let b = self.extended(op.b, bits, signed && kind != IntOp::Shl, depth + 1);
        self.terms.int(kind, a, b)
    }
}
