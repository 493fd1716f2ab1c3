//! Float operations as opaque functions, which are reordered only where the scalar code's flags allow it.

use rustc_hash::FxHashMap;

use super::terms::{FALSE, Node, TRUE, Term, Terms};
use crate::ir::{Flags, Predicate};
use crate::semantics::{FloatOp, Format, IntOp};

/// The flags that let an operation give more than one result.
const LOOSE: Flags = Flags::REASSOC.union(Flags::NSZ).union(Flags::ARCP).union(Flags::AFN);

/// What the scalar code has allowed, for the vector code to draw on.
#[derive(Clone, Default)]
pub(super) struct Freedoms {
    /// Each operation that it has done in order, with its loose flags.
    exact: FxHashMap<Term, Flags>,
    /// The operations that it lets be regrouped, with the flags that all of them have.
    regrouped: FxHashMap<(FloatOp, Format), Flags>,
    /// Partial results in an order that it could have taken itself, with those flags.
    pub partials: FxHashMap<Term, Flags>,
}

impl Terms {
    fn magnitude(&mut self, format: Format, a: Term) -> Term {
        let mask = self.constant(format.sign() - 1, format.bits());
        self.int(IntOp::And, a, mask)
    }

    pub fn is_nan(&mut self, format: Format, a: Term) -> Term {
        let (magnitude, infinity) = (self.magnitude(format, a), self.constant(format.infinity(), format.bits()));
        self.less(false, infinity, magnitude)
    }

    pub fn is_infinite(&mut self, format: Format, a: Term) -> Term {
        let (magnitude, infinity) = (self.magnitude(format, a), self.constant(format.infinity(), format.bits()));
        self.equal(infinity, magnitude)
    }

    /// A signed integer that is ordered as the float is, with both zeros at 0.
    fn rank(&mut self, format: Format, a: Term) -> Term {
        let (magnitude, zero) = (self.magnitude(format, a), self.constant(0, format.bits()));
        let (is_negative, negated) = (self.less(true, a, zero), self.int(IntOp::Sub, zero, magnitude));
        self.plain_ite(is_negative, negated, magnitude)
    }

    fn compare_floats(&mut self, predicate: Predicate, format: Format, a: Term, b: Term) -> Term {
        let takes_nan = FloatOp::Compare(predicate).apply(format, [format.encode(f64::NAN), 0, 0]) != 0;
        let (nans, [a, b]) = ([a, b].map(|it| self.is_nan(format, it)), [a, b].map(|it| self.rank(format, it)));
        // One that holds for a NaN is the denial of one that does not.
        let relation = match predicate.outcomes().map(|holds| holds != takes_nan) {
            [false, false, false] => FALSE,
            [true, true, true] => TRUE,
            [true, false, false] => self.compare(Predicate::Slt, a, b),
            [true, true, false] => self.compare(Predicate::Sle, a, b),
            [false, false, true] => self.compare(Predicate::Sgt, a, b),
            [false, true, true] => self.compare(Predicate::Sge, a, b),
            [false, true, false] => self.compare(Predicate::Eq, a, b),
            [true, false, true] => self.compare(Predicate::Ne, a, b),
        };
        let has_nan = self.any(nans);
        let ordered = self.unless(relation, has_nan);
        if takes_nan { self.not(ordered) } else { ordered }
    }
}

impl Freedoms {
    pub fn apply(
        &mut self,
        terms: &mut Terms,
        is_scalar: bool,
        op: FloatOp,
        format: Format,
        flags: Flags,
        operands: [Term; 3],
    ) -> Term {
        use FloatOp::*;
        let (bits, [a, b, _]) = (format.bits(), operands);
        let (count, result_bits) = match op {
            Ldexp | PowInt => (2, bits),
            FromInt { .. } => (1, bits),
            Compare(_) | Class(_) | OutOfRange { .. } => (op.float_operands(), 1),
            ToInt { bits, .. } => (1, bits),
            _ => (op.float_operands(), op.result(format).map_or(bits, Format::bits)),
        };
        let is_regrouped =
            if is_scalar { flags.contains(Flags::REASSOC) } else { self.regrouped.contains_key(&(op, format)) };
        let values = operands.map(|operand| terms.value(operand));
        if values[..count].iter().all(Option::is_some) && !(is_regrouped && matches!(op, Add | Mul)) && op != Sub {
            return terms.constant(op.apply(format, values.map(|it| it.unwrap_or(0))), result_bits);
        }
        match op {
            Same => return a,
            Abs => return terms.magnitude(format, a),
            Neg => {
                let sign = terms.constant(format.sign(), bits);
                return terms.int(IntOp::Xor, a, sign);
            }
            Sub => {
                let negated = self.apply(terms, is_scalar, Neg, format, Flags::empty(), [b; 3]);
                return self.apply(terms, is_scalar, Add, format, flags, [a, negated, negated]);
            }
            Compare(predicate) => return terms.compare_floats(predicate, format, a, b),
            MinNum | MaxNum | Minimum | Maximum => return regrouped(terms, op, format, [a, b], &[]),
            _ => {}
        }
        let mut operands = operands[..count].to_vec();
        let identity = terms.constant(format.encode(if op == Add { -0.0 } else { 1.0 }), bits);
        if matches!(op, Add | Mul) {
            for (kept, other) in [(a, b), (b, a)] {
                match *terms.node(other) {
                    _ if other == identity => return kept,
                    // A masked lane of an ordered reduction takes the identity in.
                    Node::Ite(condition, then, otherwise) if [then, otherwise].contains(&identity) => {
                        let [then, otherwise] =
                            [then, otherwise].map(|it| self.apply(terms, is_scalar, op, format, flags, [kept, it, it]));
                        return terms.plain_ite(condition, then, otherwise);
                    }
                    _ => {}
                }
            }
            operands.sort_unstable();
        }
        let exact = terms.make(Node::Opaque(format!("{op:?}.{}", format.name()).into(), operands), result_bits);
        let is_regrouped = is_regrouped && matches!(op, Add | Mul);
        if is_scalar && !is_regrouped {
            *self.exact.entry(exact).or_insert(flags & LOOSE) &= flags;
        } else if is_scalar {
            *self.regrouped.entry((op, format)).or_insert(flags) &= flags;
        }
        let allowed = self.exact.get(&exact).copied().filter(|_| !(is_scalar && is_regrouped));
        match allowed {
            Some(allowed) if is_scalar || allowed.contains(flags & LOOSE) => exact,
            None if is_regrouped => {
                let shared = self.regrouped.get(&(op, format)).copied().unwrap_or_default();
                let zero = (op == Add && shared.contains(Flags::NSZ)).then(|| terms.constant(0, bits));
                let partial = regrouped(terms, op, format, [a, b], &[identity, zero.unwrap_or(identity)]);
                if ![a, b].contains(&partial) {
                    self.partials.insert(partial, shared);
                }
                partial
            }
            None if !flags.intersects(LOOSE) => exact,
            _ => terms.make(Node::Opaque("loosened".into(), vec![exact]), result_bits),
        }
    }
}

/// The operation on all of its operands at once, in no order. A minimum or maximum has no `identities`.
fn regrouped(terms: &mut Terms, op: FloatOp, format: Format, operands: [Term; 2], identities: &[Term]) -> Term {
    let (name, mut members) = (format!("any.order.{op:?}.{}", format.name()), Vec::new());
    for operand in operands.into_iter().filter(|it| !identities.contains(it)) {
        match terms.node(operand) {
            Node::Opaque(inner, more) if *inner == name && more.len() < 1024 => members.extend(more),
            _ => members.push(operand),
        }
    }
    members.sort_unstable();
    if identities.is_empty() {
        members.dedup();
    }
    match members[..] {
        [] => operands[0],
        [only] => only,
        _ => terms.make(Node::Opaque(name.into(), members), format.bits()),
    }
}
