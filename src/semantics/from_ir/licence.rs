//! Only the scalar code grants freedom. Where vector code has a fast-math flag beyond that, it is compiled as a later
//! pass might compile it, so that the flag shows in its results.

use rustc_hash::FxHashMap;

use super::Compiler;
use crate::ir::{Flags, Predicate};
use crate::semantics::{Action, FloatOp, Format, IntOp, Op, Scalar, Slot};

/// The flags that let an operation give more than one result.
const CHOICES: Flags = Flags::REASSOC.union(Flags::CONTRACT).union(Flags::ARCP).union(Flags::AFN).union(Flags::NSZ);

/// The fast-math flags that some code has on each kind of operation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Licence {
    by_operation: FxHashMap<FloatOp, Flags>,
    /// On any operation.
    pub anywhere: Flags,
}

/// A vectorizer turns subtractions into additions.
fn kind(op: FloatOp) -> FloatOp {
    if op == FloatOp::Sub { FloatOp::Add } else { op }
}

impl Licence {
    fn add(&mut self, op: FloatOp, flags: Flags) {
        *self.by_operation.entry(kind(op)).or_default() |= flags;
        self.anywhere |= flags;
    }

    /// A vectorizer moves `nsz` between selects, comparisons and minima. It also makes operations that the scalar code
    /// lacks, such as an induction's product, with the flags of those that they stand for.
    fn grants(&self, op: FloatOp) -> Flags {
        self.by_operation.get(&kind(op)).map_or(self.anywhere, |&flags| flags | (self.anywhere & Flags::NSZ))
    }
}

impl Compiler<'_> {
    /// Freedom that no flag states. In vector code it is not put to use, since no later pass could read it there.
    pub(super) fn unspoken(&self, flags: Flags) -> Flags {
        self.settings.licence.map_or(flags, |licence| flags & licence.anywhere)
    }

    pub(super) fn licensed_float(
        &mut self,
        op: FloatOp,
        format: Format,
        flags: Flags,
        operands: &[Slot],
        to: Scalar,
    ) -> Slot {
        self.code.licence.add(op, flags);
        let beyond = self.settings.licence.map_or(Flags::empty(), |licence| (flags & CHOICES) - licence.grants(op));
        let first_op = self.code.ops.len();
        let result = match self.rewritten(op, format, flags, beyond, operands) {
            Some(rewritten) => rewritten,
            None => self.emit(Action::Float { op, format }, to, flags - beyond, operands),
        };
        if self.code.ops.len() == first_op + 1 && self.code.ops[first_op].action == (Action::Float { op, format }) {
            self.float_ops.insert(result.register, Op { flags, ..self.code.ops[first_op] });
        }
        match to {
            Scalar::Float(format) if beyond.contains(Flags::NSZ) => self.with_other_zero(format, result),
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

    /// The operation in another form that the flags `beyond` the licence allow.
    fn rewritten(
        &mut self,
        op: FloatOp,
        format: Format,
        flags: Flags,
        beyond: Flags,
        operands: &[Slot],
    ) -> Option<Slot> {
        let (ty, kept) = (Scalar::Float(format), flags - CHOICES);
        let emit = |compiler: &mut Self, op, operands: &[Slot]| {
            compiler.emit(Action::Float { op, format }, ty, kept, operands)
        };
        match (op, operands) {
            (FloatOp::Add | FloatOp::Sub | FloatOp::Mul, &[a, b]) => {
                let may_fuse = op != FloatOp::Mul
                    && flags.contains(Flags::CONTRACT)
                    && self
                        .settings
                        .licence
                        .is_some_and(|it| !(it.grants(op) & it.grants(FloatOp::Mul)).contains(Flags::CONTRACT));
                for (first, second) in [(a, b), (b, a)] {
                    if let Some([x, y]) = self.operands_of(first, FloatOp::Mul, Flags::CONTRACT).filter(|_| may_fuse) {
                        let (x, second) = match op {
                            FloatOp::Sub if first == a => (x, emit(self, FloatOp::Neg, &[second])),
                            FloatOp::Sub => (emit(self, FloatOp::Neg, &[x]), second),
                            _ => (x, second),
                        };
                        return Some(emit(self, FloatOp::Fma, &[x, y, second]));
                    }
                    let may_regroup = op != FloatOp::Sub && beyond.contains(Flags::REASSOC);
                    if let Some([x, y]) = self.operands_of(first, op, Flags::REASSOC).filter(|_| may_regroup) {
                        let inner = emit(self, op, &[y, second]);
                        return Some(emit(self, op, &[x, inner]));
                    }
                }
                None
            }
            (FloatOp::Div, &[a, b]) if beyond.contains(Flags::ARCP) => {
                let one = self.number(format.encode(1.0) as i128, ty);
                let reciprocal = emit(self, FloatOp::Div, &[one, b]);
                Some(emit(self, FloatOp::Mul, &[a, reciprocal]))
            }
            (FloatOp::Math(_), _) if beyond.contains(Flags::AFN) => {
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
