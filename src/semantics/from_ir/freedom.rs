//! Puts the fast-math flags of the target to use, as a later pass might, so that a test sees what they allow.

use super::Compiler;
use crate::ir::{Flags, Predicate};
use crate::semantics::{Action, FloatOp, Format, IntOp, LOOSE_FLAGS, Op, Scalar, Slot};

impl Compiler<'_> {
    pub(super) fn puts_freedom_to_use(&self) -> bool {
        self.settings.uses_freedom && self.settings.is_target
    }

    pub(super) fn emit_float(
        &mut self,
        op: FloatOp,
        format: Format,
        flags: Flags,
        operands: &[Slot],
        to: Scalar,
    ) -> Slot {
        if !self.puts_freedom_to_use() {
            return self.emit(Action::Float { op, format }, to, flags, operands);
        }
        let first_op = self.code.ops.len();
        let result = match self.rewritten(op, format, flags, operands) {
            Some(rewritten) => rewritten,
            None => self.emit(Action::Float { op, format }, to, flags - LOOSE_FLAGS, operands),
        };
        if self.code.ops.len() == first_op + 1 && self.code.ops[first_op].action == (Action::Float { op, format }) {
            self.float_ops.insert(result.register, Op { flags, ..self.code.ops[first_op] });
        }
        match to {
            Scalar::Float(format) if flags.contains(Flags::NSZ) => self.with_other_zero(format, result),
            _ => result,
        }
    }

    /// The operands of the `op` with `flag` that gave `value`, if one did.
    fn operands_of(&self, value: Slot, op: FloatOp, flag: Flags) -> Option<[Slot; 2]> {
        let is_such =
            |it: &&Op| matches!(it.action, Action::Float { op: own, .. } if own == op) && it.flags.contains(flag);
        let inner = self.float_ops.get(&value.register).filter(is_such)?;
        Some([inner.a, inner.b].map(|register| Slot { register, ty: value.ty }))
    }

    /// The operation in another form that its flags allow.
    fn rewritten(&mut self, op: FloatOp, format: Format, flags: Flags, operands: &[Slot]) -> Option<Slot> {
        let (ty, kept) = (Scalar::Float(format), flags - LOOSE_FLAGS);
        let emit = |compiler: &mut Self, op, operands: &[Slot]| {
            compiler.emit(Action::Float { op, format }, ty, kept, operands)
        };
        match (op, operands) {
            (FloatOp::Add | FloatOp::Sub | FloatOp::Mul, &[a, b]) => {
                let may_fuse = op != FloatOp::Mul && flags.contains(Flags::CONTRACT);
                for (first, second) in [(a, b), (b, a)] {
                    if let Some([x, y]) = self.operands_of(first, FloatOp::Mul, Flags::CONTRACT).filter(|_| may_fuse) {
                        let (x, second) = match op {
                            FloatOp::Sub if first == a => (x, emit(self, FloatOp::Neg, &[second])),
                            FloatOp::Sub => (emit(self, FloatOp::Neg, &[x]), second),
                            _ => (x, second),
                        };
                        return Some(emit(self, FloatOp::Fma, &[x, y, second]));
                    }
                    let may_regroup = op != FloatOp::Sub && flags.contains(Flags::REASSOC);
                    if let Some([x, y]) = self.operands_of(first, op, Flags::REASSOC).filter(|_| may_regroup) {
                        let inner = emit(self, op, &[y, second]);
                        return Some(emit(self, op, &[x, inner]));
                    }
                }
                None
            }
            (FloatOp::Div, &[a, b]) if flags.contains(Flags::ARCP) => {
                let one = self.number(format.encode(1.0) as i128, ty);
                let reciprocal = emit(self, FloatOp::Div, &[one, b]);
                Some(emit(self, FloatOp::Mul, &[a, reciprocal]))
            }
            (FloatOp::Math(_), _) if flags.contains(Flags::AFN) => {
                let (exact, last_place) = (emit(self, op, operands), self.number(1, ty));
                Some(self.int(IntOp::Xor, exact, last_place))
            }
            _ => None,
        }
    }

    fn with_other_zero(&mut self, format: Format, value: Slot) -> Slot {
        let zero = self.number(0, value.ty);
        let float = |op| Action::Float { op, format };
        let is_zero = self.emit(float(FloatOp::Compare(Predicate::Oeq)), Scalar::BOOL, Flags::empty(), &[value, zero]);
        let negated = self.emit(float(FloatOp::Neg), value.ty, Flags::empty(), &[value]);
        self.select(is_zero, negated, value)
    }
}
