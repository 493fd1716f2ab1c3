//! Integer primitives on plain bits. A value of `bits` bits has zeros above them.

use crate::ir::Predicate;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum IntOp {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
    SMin,
    SMax,
    UMin,
    UMax,
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    SwapBytes,
    ReverseBits,
}

#[inline]
pub(crate) fn truncate(value: u128, bits: u8) -> u128 {
    // Nearly every value fits a machine word, where this is one shift.
    if bits <= 64 { (value as u64 & (u64::MAX >> (64 - bits))).into() } else { value & (u128::MAX >> (128 - bits)) }
}

#[inline]
pub(crate) fn signed(value: u128, bits: u8) -> i128 {
    if bits <= 64 {
        (((value as i64) << (64 - bits)) >> (64 - bits)).into()
    } else {
        ((value as i128) << (128 - bits)) >> (128 - bits)
    }
}

impl IntOp {
    /// Total, with SMT-LIB's results for a division by zero and for a shift past the width.
    #[inline(always)]
    pub fn apply(self, a: u128, b: u128, bits: u8) -> u128 {
        let is_long_shift = b >= bits.into();
        let result = match self {
            IntOp::Add => a.wrapping_add(b),
            IntOp::Sub => a.wrapping_sub(b),
            IntOp::Mul => a.wrapping_mul(b),
            IntOp::UDiv => a.checked_div(b).unwrap_or(u128::MAX),
            IntOp::URem => a.checked_rem(b).unwrap_or(a),
            IntOp::SDiv if b == 0 && signed(a, bits) < 0 => 1,
            IntOp::SDiv if b == 0 => u128::MAX,
            IntOp::SDiv => signed(a, bits).wrapping_div(signed(b, bits)) as u128,
            IntOp::SRem if b == 0 => a,
            IntOp::SRem => signed(a, bits).wrapping_rem(signed(b, bits)) as u128,
            IntOp::Shl | IntOp::LShr if is_long_shift => 0,
            IntOp::Shl => a << b,
            IntOp::LShr => a >> b,
            IntOp::AShr => (signed(a, bits) >> b.min(127)) as u128,
            IntOp::And => a & b,
            IntOp::Or => a | b,
            IntOp::Xor => a ^ b,
            IntOp::SMin => signed(a, bits).min(signed(b, bits)) as u128,
            IntOp::SMax => signed(a, bits).max(signed(b, bits)) as u128,
            IntOp::UMin => a.min(b),
            IntOp::UMax => a.max(b),
            IntOp::CountOnes => a.count_ones().into(),
            IntOp::LeadingZeros => (a.leading_zeros() - (128 - u32::from(bits))).into(),
            IntOp::TrailingZeros => a.trailing_zeros().min(bits.into()).into(),
            IntOp::SwapBytes => a.swap_bytes() >> (128 - bits),
            IntOp::ReverseBits => a.reverse_bits() >> (128 - bits),
        };
        truncate(result, bits)
    }
}

#[inline(always)]
pub(crate) fn compare(predicate: Predicate, a: u128, b: u128, bits: u8) -> bool {
    match predicate {
        Predicate::Eq => a == b,
        Predicate::Ugt => a > b,
        Predicate::Uge => a >= b,
        Predicate::Ult => a < b,
        Predicate::Ule => a <= b,
        Predicate::Sgt => signed(a, bits) > signed(b, bits),
        Predicate::Sge => signed(a, bits) >= signed(b, bits),
        Predicate::Slt => signed(a, bits) < signed(b, bits),
        Predicate::Sle => signed(a, bits) <= signed(b, bits),
        _ => a != b,
    }
}

/// Whether an addition, a subtraction or a multiplication leaves the signed or the unsigned range.
#[inline(always)]
pub(crate) fn overflows(op: IntOp, is_signed: bool, a: u128, b: u128, bits: u8) -> bool {
    if is_signed {
        let (a, b) = (signed(a, bits), signed(b, bits));
        let exact = match op {
            IntOp::Add => a.checked_add(b),
            IntOp::Sub => a.checked_sub(b),
            _ if bits <= 64 => Some(a.wrapping_mul(b)),
            _ => a.checked_mul(b),
        };
        return exact.is_none_or(|exact| exact != signed(exact as u128, bits));
    }
    let exact = match op {
        IntOp::Add => a.checked_add(b),
        IntOp::Sub => a.checked_sub(b),
        _ if bits <= 64 => Some(a.wrapping_mul(b)),
        _ => a.checked_mul(b),
    };
    exact.is_none_or(|exact| exact != truncate(exact, bits))
}
