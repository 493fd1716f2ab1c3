//! What each operation means, with its poison and its undefined behaviour, over any domain of values.

use super::{Action, FloatOp, Format, IntOp, Op, truncate};
use crate::ir::{Flags, Predicate};

/// A kind of undefined behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub(crate) enum Trap {
    #[error("a division by zero")]
    DivisionByZero,
    #[error("a division by poison")]
    PoisonDivisor,
    #[error("a signed division that overflows")]
    DivisionOverflow,
    #[error("a branch on poison")]
    PoisonBranch,
    #[error("an access through a pointer that is poison")]
    PoisonAddress,
    #[error("an access under a mask that is poison")]
    PoisonMask,
    #[error("an `llvm.assume` that does not hold")]
    Assumption,
    #[error("a `noundef` value that is poison or outside its range")]
    OutOfRange,
    #[error("an access that is not aligned as it says")]
    Misaligned,
    #[error("a `dereferenceable` pointer whose bytes are not there")]
    NotDereferenceable,
    #[error("an `llvm.memcpy` between ranges that overlap")]
    OverlappingCopy,
    #[error("a vector length above the number of lanes")]
    VectorLength,
    #[error("`unreachable` is reached")]
    Unreachable,
}

/// A value, with what the domain notes about it: at least whether it is poison.
pub(crate) struct Lane<D: Domain + ?Sized> {
    pub bits: D::Bits,
    pub marks: D::Marks,
}

impl<D: Domain> Clone for Lane<D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D: Domain> Copy for Lane<D> {}

/// Total operations on bits, which a truth is one of. The interpreter's are numbers, and the prover's are terms.
pub(crate) trait Domain {
    type Bits: Copy;
    type Marks: Copy;

    fn constant(&mut self, value: u128, bits: u8) -> Self::Bits;
    fn int(&mut self, op: IntOp, a: Self::Bits, b: Self::Bits, bits: u8) -> Self::Bits;
    fn compare(&mut self, predicate: Predicate, a: Self::Bits, b: Self::Bits, bits: u8) -> Self::Bits;
    fn overflows(&mut self, op: IntOp, signed: bool, a: Self::Bits, b: Self::Bits, bits: u8) -> Self::Bits;
    fn resize(&mut self, a: Self::Bits, from: u8, to: u8, signed: bool) -> Self::Bits;
    /// Whether `inbounds` is broken by moving `base` to `moved`.
    fn leaves_object(&mut self, base: Self::Bits, moved: Self::Bits) -> Self::Bits;
    /// Whether one of the `low` lowest bits of an address is set.
    fn is_misaligned(&mut self, address: Self::Bits, low: u8) -> Self::Bits;
    /// Whether a float is a NaN, or an infinity, as the two flags ask.
    fn is_excluded(&mut self, format: Format, a: Self::Bits, flags: Flags) -> Self::Bits;

    /// The marks of a value that is just what it is, and those of poison.
    const DEFINED: Self::Marks;
    const POISON: Self::Marks;
    fn join(&mut self, a: Self::Marks, b: Self::Marks) -> Self::Marks;
    fn poison_if(&mut self, marks: Self::Marks, condition: Self::Bits) -> Self::Marks;
    fn select(&mut self, condition: Lane<Self>, then: Lane<Self>, otherwise: Lane<Self>) -> Lane<Self>;
    /// The operation, with the freedom that `reassoc`, `nsz` and their like give it.
    fn float(&mut self, op: FloatOp, format: Format, flags: Flags, operands: [Lane<Self>; 3]) -> Lane<Self>;
    fn freeze(&mut self, a: Lane<Self>, bits: u8) -> Lane<Self>;
    /// A value that may be another at each use.
    fn undef(&mut self, bits: u8) -> Lane<Self>;

    /// The behaviour is undefined if `condition` holds.
    fn trap_if(&mut self, condition: Self::Bits, trap: Trap);
    /// Or if a value that decides what happens next is poison or `undef`.
    fn trap_if_poison(&mut self, marks: Self::Marks, trap: Trap);
}

/// The result of an op that only computes. Any other gives `a`.
#[inline(always)]
pub(super) fn evaluate<D: Domain>(domain: &mut D, op: &Op, a: Lane<D>, b: Lane<D>, c: Lane<D>) -> Lane<D> {
    let bits = op.ty.bits();
    match op.action {
        Action::Int(int) => integer(domain, int, op.flags, a, b, bits),
        Action::Compare(predicate) => {
            let mut marks = domain.join(a.marks, b.marks);
            if op.flags.contains(Flags::SAMESIGN) {
                let both = domain.int(IntOp::Xor, a.bits, b.bits, bits);
                let signs_differ = is_negative(domain, both, bits);
                marks = domain.poison_if(marks, signs_differ);
            }
            Lane { bits: domain.compare(predicate, a.bits, b.bits, bits), marks }
        }
        Action::Overflows { op, signed } => {
            Lane { bits: domain.overflows(op, signed, a.bits, b.bits, bits), marks: domain.join(a.marks, b.marks) }
        }
        Action::Select => domain.select(a, b, c),
        Action::Resize { from, signed } => resize(domain, op.flags, a, from, bits, signed),
        Action::Float { op: float_op, format } => float(domain, float_op, format, op.flags, [a, b, c]),
        Action::Offset { scale } => offset(domain, op.flags, a, b, scale, bits),
        Action::Freeze => domain.freeze(a, bits),
        Action::Undef => domain.undef(bits),
        Action::PoisonIf => {
            let marks = domain.join(a.marks, b.marks);
            Lane { bits: a.bits, marks: domain.poison_if(marks, b.bits) }
        }
        Action::Require(trap) => {
            domain.trap_if_poison(a.marks, trap);
            let fails = is_constant(domain, a.bits, 0, 1);
            domain.trap_if(fails, trap);
            a
        }
        Action::Load
        | Action::Store
        | Action::VectorLength
        | Action::Call(_)
        | Action::Allocate
        | Action::FromAddress
        | Action::ToAddress { .. }
        | Action::Dereferenceable { .. }
        | Action::Lifetime { .. }
        | Action::DeclareScope(_)
        | Action::CopyBytes { .. }
        | Action::FillBytes
        | Action::Unsupported(_) => a,
    }
}

#[inline(always)]
fn is_constant<D: Domain>(domain: &mut D, a: D::Bits, value: u128, bits: u8) -> D::Bits {
    let constant = domain.constant(truncate(value, bits), bits);
    domain.compare(Predicate::Eq, a, constant, bits)
}

#[inline(always)]
fn is_negative<D: Domain>(domain: &mut D, a: D::Bits, bits: u8) -> D::Bits {
    let zero = domain.constant(0, bits);
    domain.compare(Predicate::Slt, a, zero, bits)
}

/// Poison unless undoing the operation gives its operand back.
#[inline(always)]
fn unless_same<D: Domain>(domain: &mut D, marks: D::Marks, undone: D::Bits, operand: D::Bits, bits: u8) -> D::Marks {
    let differs = domain.compare(Predicate::Ne, undone, operand, bits);
    domain.poison_if(marks, differs)
}

#[inline(always)]
fn wrap_flags<D: Domain>(
    domain: &mut D,
    mut marks: D::Marks,
    op: IntOp,
    flags: Flags,
    [a, b]: [D::Bits; 2],
    bits: u8,
) -> D::Marks {
    if flags.contains(Flags::NSW) {
        let wraps = domain.overflows(op, true, a, b, bits);
        marks = domain.poison_if(marks, wraps);
    }
    if flags.contains(Flags::NUW) {
        let wraps = domain.overflows(op, false, a, b, bits);
        marks = domain.poison_if(marks, wraps);
    }
    marks
}

#[inline(always)]
fn integer<D: Domain>(domain: &mut D, op: IntOp, flags: Flags, a: Lane<D>, b: Lane<D>, bits: u8) -> Lane<D> {
    let result = domain.int(op, a.bits, b.bits, bits);
    let marks = domain.join(a.marks, b.marks);
    let marks = match op {
        IntOp::Add | IntOp::Sub | IntOp::Mul => wrap_flags(domain, marks, op, flags, [a.bits, b.bits], bits),
        IntOp::Shl | IntOp::LShr | IntOp::AShr => shift_marks(domain, marks, op, flags, [a.bits, b.bits, result], bits),
        IntOp::UDiv | IntOp::SDiv | IntOp::URem | IntOp::SRem => division_marks(domain, op, flags, a, b, bits),
        IntOp::Or if flags.contains(Flags::DISJOINT) => {
            let (common, zero) = (domain.int(IntOp::And, a.bits, b.bits, bits), domain.constant(0, bits));
            unless_same(domain, marks, common, zero, bits)
        }
        _ => marks,
    };
    Lane { bits: result, marks }
}

#[inline(always)]
fn shift_marks<D: Domain>(
    domain: &mut D,
    marks: D::Marks,
    op: IntOp,
    flags: Flags,
    [a, by, result]: [D::Bits; 3],
    bits: u8,
) -> D::Marks {
    let last_bit = domain.constant(u128::from(bits) - 1, bits);
    let is_too_far = domain.compare(Predicate::Ugt, by, last_bit, bits);
    let mut marks = domain.poison_if(marks, is_too_far);
    let undoings = [(Flags::NUW, IntOp::LShr), (Flags::NSW, IntOp::AShr), (Flags::EXACT, IntOp::Shl)];
    for (flag, undo) in undoings {
        if flags.contains(flag) && (op == IntOp::Shl) != (undo == IntOp::Shl) {
            let undone = domain.int(undo, result, by, bits);
            marks = unless_same(domain, marks, undone, a, bits);
        }
    }
    marks
}

fn division_marks<D: Domain>(domain: &mut D, op: IntOp, flags: Flags, a: Lane<D>, b: Lane<D>, bits: u8) -> D::Marks {
    domain.trap_if_poison(b.marks, Trap::PoisonDivisor);
    let by_zero = is_constant(domain, b.bits, 0, bits);
    domain.trap_if(by_zero, Trap::DivisionByZero);
    let is_signed = matches!(op, IntOp::SDiv | IntOp::SRem);
    if is_signed {
        let is_least = is_constant(domain, a.bits, 1 << (bits - 1), bits);
        let by_minus_one = is_constant(domain, b.bits, u128::MAX, bits);
        // Poison may be the least number.
        let (minus_one, one) =
            (Lane { bits: by_minus_one, marks: D::DEFINED }, Lane { bits: b.bits, marks: D::DEFINED });
        let dividend = domain.select(minus_one, a, one);
        domain.trap_if_poison(dividend.marks, Trap::DivisionOverflow);
        let overflows = domain.int(IntOp::And, is_least, by_minus_one, 1);
        domain.trap_if(overflows, Trap::DivisionOverflow);
    }
    let marks = domain.join(a.marks, b.marks);
    if !flags.contains(Flags::EXACT) {
        return marks;
    }
    let rest = domain.int(if is_signed { IntOp::SRem } else { IntOp::URem }, a.bits, b.bits, bits);
    let zero = domain.constant(0, bits);
    unless_same(domain, marks, rest, zero, bits)
}

#[inline(always)]
fn resize<D: Domain>(domain: &mut D, flags: Flags, a: Lane<D>, from: u8, to: u8, signed: bool) -> Lane<D> {
    let result = domain.resize(a.bits, from, to, signed);
    let mut marks = a.marks;
    if flags.contains(Flags::NNEG) {
        let is_negative = is_negative(domain, a.bits, from);
        marks = domain.poison_if(marks, is_negative);
    }
    for (flag, signed) in [(Flags::NUW, false), (Flags::NSW, true)] {
        if flags.contains(flag) {
            let undone = domain.resize(result, to, from, signed);
            marks = unless_same(domain, marks, undone, a.bits, from);
        }
    }
    Lane { bits: result, marks }
}

#[inline(always)]
fn float<D: Domain>(domain: &mut D, op: FloatOp, format: Format, flags: Flags, operands: [Lane<D>; 3]) -> Lane<D> {
    let mut result = domain.float(op, format, flags, operands);
    if flags.intersects(Flags::NNAN | Flags::NINF) {
        for operand in &operands[..op.float_operands()] {
            let is_excluded = domain.is_excluded(format, operand.bits, flags);
            result.marks = domain.poison_if(result.marks, is_excluded);
        }
        if let Some(format) = op.result(format) {
            let is_excluded = domain.is_excluded(format, result.bits, flags);
            result.marks = domain.poison_if(result.marks, is_excluded);
        }
    }
    result
}

#[inline(always)]
fn offset<D: Domain>(domain: &mut D, flags: Flags, base: Lane<D>, index: Lane<D>, scale: i64, bits: u8) -> Lane<D> {
    let scale = domain.constant(truncate(scale as u128, bits), bits);
    let distance = domain.int(IntOp::Mul, index.bits, scale, bits);
    let moved = domain.int(IntOp::Add, base.bits, distance, bits);
    let mut marks = domain.join(base.marks, index.marks);
    if flags.intersects(Flags::INBOUNDS | Flags::NUSW) {
        marks = wrap_flags(domain, marks, IntOp::Mul, Flags::NSW, [index.bits, scale], bits);
    }
    // Staying inside an object implies this.
    if flags.contains(Flags::NUSW) && !flags.contains(Flags::INBOUNDS) {
        let (goes_down, is_below) =
            (is_negative(domain, distance, bits), domain.compare(Predicate::Ult, moved, base.bits, bits));
        marks = unless_same(domain, marks, goes_down, is_below, 1);
    }
    if flags.contains(Flags::NUW) {
        marks = wrap_flags(domain, marks, IntOp::Mul, Flags::NUW, [index.bits, scale], bits);
        marks = wrap_flags(domain, marks, IntOp::Add, Flags::NUW, [base.bits, distance], bits);
    }
    if flags.contains(Flags::INBOUNDS) {
        let leaves = domain.leaves_object(base.bits, moved);
        marks = domain.poison_if(marks, leaves);
    }
    Lane { bits: moved, marks }
}
