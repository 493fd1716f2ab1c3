//! Float primitives on plain bits. Each is computed in `f64` and rounded once, which is exact for the basic operations.

use std::num::FpCategory;

use half::{bf16, f16};

use super::{signed, truncate};
use crate::ir::{FloatKind, Predicate};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Format {
    Half,
    BFloat,
    Float,
    Double,
}

impl Format {
    pub fn of(kind: FloatKind) -> Option<Format> {
        match kind {
            FloatKind::Half => Some(Format::Half),
            FloatKind::BFloat => Some(Format::BFloat),
            FloatKind::Float => Some(Format::Float),
            FloatKind::Double => Some(Format::Double),
            FloatKind::X86Fp80 | FloatKind::Fp128 | FloatKind::PpcFp128 => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Format::Half => "half",
            Format::BFloat => "bfloat",
            Format::Float => "float",
            Format::Double => "double",
        }
    }

    #[inline]
    pub fn bits(self) -> u8 {
        match self {
            Format::Half | Format::BFloat => 16,
            Format::Float => 32,
            Format::Double => 64,
        }
    }

    pub fn fraction_bits(self) -> u8 {
        match self {
            Format::Half => 10,
            Format::BFloat => 7,
            Format::Float => 23,
            Format::Double => 52,
        }
    }

    pub fn sign(self) -> u128 {
        1 << (self.bits() - 1)
    }

    pub fn infinity(self) -> u128 {
        self.sign() - (1 << self.fraction_bits())
    }

    #[inline(always)]
    pub fn decode(self, bits: u128) -> f64 {
        match self {
            Format::Float => f32::from_bits(bits as u32).into(),
            Format::Double => f64::from_bits(bits as u64),
            Format::Half => f16::from_bits(bits as u16).to_f64(),
            Format::BFloat => bf16::from_bits(bits as u16).to_f64(),
        }
    }

    pub fn is_signalling(self, bits: u128) -> bool {
        class(self, bits) == 0
    }

    /// The constant that a `double` stands for in IR. A NaN keeps its sign and its payload.
    pub fn narrow(self, double: u64) -> u128 {
        let number = f64::from_bits(double);
        if !number.is_nan() {
            return self.encode(number);
        }
        let width = self.fraction_bits();
        let fraction = (u128::from(double) >> (52 - width)) & ((1 << width) - 1);
        let sign = if number.is_sign_negative() { self.sign() } else { 0 };
        sign | self.infinity() | if fraction == 0 { 1 << (width - 1) } else { fraction }
    }

    /// Every NaN gets the same bits: LLVM leaves a result's payload open.
    #[inline(always)]
    pub fn encode(self, number: f64) -> u128 {
        let number = if number.is_nan() { f64::NAN } else { number };
        match self {
            Format::Float => (number as f32).to_bits().into(),
            Format::Double => number.to_bits().into(),
            Format::Half => f16::from_f32(rounded_to_odd(number)).to_bits().into(),
            Format::BFloat => bf16::from_f32(rounded_to_odd(number)).to_bits().into(),
        }
    }
}

/// Of the two nearest, the one whose last bit is set. Rounding that again to fewer bits is as good as rounding once.
fn rounded_to_odd(number: f64) -> f32 {
    let nearest = number as f32;
    let (bits, excess) = (nearest.to_bits(), number.abs() - f64::from(nearest).abs());
    if excess == 0.0 || !nearest.is_finite() || bits & 1 == 1 {
        return nearest;
    }
    f32::from_bits(if excess > 0.0 { bits + 1 } else { bits - 1 })
}

/// `a + b`, rounded to odd.
fn odd_sum(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let error = if a.abs() >= b.abs() { b - (sum - a) } else { a - (sum - b) };
    match error {
        _ if error == 0.0 || !sum.is_finite() || sum.to_bits() & 1 == 1 => sum,
        ..0.0 => sum.next_down(),
        _ => sum.next_up(),
    }
}

/// The integer, rounded to odd.
fn odd_number(magnitude: u128) -> f64 {
    let dropped = (128 - magnitude.leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
    let is_inexact = magnitude.trailing_zeros() < dropped;
    ((magnitude >> dropped | u128::from(is_inexact)) << dropped) as f64
}

type Math = (&'static str, usize, fn(f64, f64) -> f64);

fn binary_exponent(a: f64) -> f64 {
    match a.classify() {
        FpCategory::Normal => ((a.to_bits() >> 52) & 0x7ff) as f64 - 1022.0,
        FpCategory::Subnormal => f64::from(a.abs().to_bits().ilog2()) - 1073.0,
        _ => 0.0,
    }
}

/// Functions of one or two floats, by the names of their intrinsics.
const MATH: &[Math] = &[
    ("sqrt", 1, |a, _| a.sqrt()),
    ("floor", 1, |a, _| a.floor()),
    ("ceil", 1, |a, _| a.ceil()),
    ("trunc", 1, |a, _| a.trunc()),
    ("round", 1, |a, _| a.round()),
    ("roundeven", 1, |a, _| a.round_ties_even()),
    ("rint", 1, |a, _| a.round_ties_even()),
    ("nearbyint", 1, |a, _| a.round_ties_even()),
    ("canonicalize", 1, |a, _| a),
    ("sin", 1, |a, _| a.sin()),
    ("cos", 1, |a, _| a.cos()),
    ("tan", 1, |a, _| a.tan()),
    ("asin", 1, |a, _| a.asin()),
    ("acos", 1, |a, _| a.acos()),
    ("atan", 1, |a, _| a.atan()),
    ("sinh", 1, |a, _| a.sinh()),
    ("cosh", 1, |a, _| a.cosh()),
    ("tanh", 1, |a, _| a.tanh()),
    ("exp", 1, |a, _| a.exp()),
    ("exp2", 1, |a, _| a.exp2()),
    ("exp10", 1, |a, _| 10f64.powf(a)),
    ("log", 1, |a, _| a.ln()),
    ("log2", 1, |a, _| a.log2()),
    ("log10", 1, |a, _| a.log10()),
    ("sinpi", 1, |a, _| (a * std::f64::consts::PI).sin()),
    ("cospi", 1, |a, _| (a * std::f64::consts::PI).cos()),
    // The parts of the intrinsics that have two results.
    ("modf.fraction", 1, |a, _| if a.is_infinite() { 0.0 } else { a.fract() }.copysign(a)),
    ("frexp.fraction", 1, |a, _| a / (binary_exponent(a) - 1.0).exp2() / 2.0),
    ("frexp.exponent", 1, |a, _| binary_exponent(a)),
    ("atan2", 2, f64::atan2),
    ("pow", 2, f64::powf),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FloatOp {
    /// The operand itself, for the sake of the flags.
    Same,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Fma,
    Neg,
    Abs,
    CopySign,
    /// A quiet NaN loses to a number, and a signalling one may win or lose. In all six, -0 is less than +0.
    MinNum,
    MaxNum,
    /// Any NaN loses to a number.
    MinimumNum,
    MaximumNum,
    /// A NaN wins.
    Minimum,
    Maximum,
    /// A row of the table of functions.
    Math(u8),
    /// The second operand is an integer of 64 bits.
    Ldexp,
    PowInt,
    Compare(Predicate),
    /// `llvm.is.fpclass` with this mask.
    Class(u16),
    Convert {
        to: Format,
    },
    FromInt {
        bits: u8,
        signed: bool,
    },
    /// Saturating, and zero for a NaN.
    ToInt {
        bits: u8,
        signed: bool,
    },
    /// Whether the operand's whole part is outside the integer type.
    OutOfRange {
        bits: u8,
        signed: bool,
    },
}

/// The least number of the integer type, and one past the greatest.
fn int_range(bits: u8, signed: bool) -> (f64, f64) {
    let span = 2f64.powi(bits.into());
    if signed { (-span / 2.0, span / 2.0) } else { (0.0, span) }
}

impl FloatOp {
    pub fn math(name: &str) -> Option<FloatOp> {
        MATH.iter().position(|row| row.0 == name).map(|row| FloatOp::Math(row as u8))
    }

    /// How many of its operands, from the first, are floats.
    #[inline]
    pub fn float_operands(self) -> usize {
        use FloatOp::*;
        match self {
            FromInt { .. } => 0,
            Same | Neg | Abs | Ldexp | PowInt | Class(_) | Convert { .. } | ToInt { .. } | OutOfRange { .. } => 1,
            Add | Sub | Mul | Div | Rem | CopySign | Compare(_) => 2,
            MinNum | MaxNum | MinimumNum | MaximumNum | Minimum | Maximum => 2,
            Math(row) => MATH[usize::from(row)].1,
            Fma => 3,
        }
    }

    /// Whether the reference allows another result too: a signalling NaN may be taken for a quiet one.
    #[inline]
    pub fn has_choice(self, format: Format, operands: [u128; 2]) -> bool {
        matches!(self, FloatOp::MinNum | FloatOp::MaxNum) && operands.iter().any(|&bits| format.is_signalling(bits))
    }

    /// The format of the result, if that is a float.
    #[inline]
    pub fn result(self, format: Format) -> Option<Format> {
        match self {
            FloatOp::Compare(_) | FloatOp::Class(_) | FloatOp::ToInt { .. } | FloatOp::OutOfRange { .. } => None,
            FloatOp::Convert { to } => Some(to),
            _ => Some(format),
        }
    }

    #[inline(always)]
    pub fn apply(self, format: Format, operands: [u128; 3]) -> u128 {
        let (a, b) = (format.decode(operands[0]), format.decode(operands[1]));
        format.encode(match self {
            FloatOp::Add => a + b,
            FloatOp::Sub => a - b,
            FloatOp::Mul => a * b,
            FloatOp::Div => a / b,
            FloatOp::Compare(predicate) => return compare(predicate, a, b).into(),
            _ => return self.apply_rare(format, operands),
        })
    }

    fn apply_rare(self, format: Format, [first, second, third]: [u128; 3]) -> u128 {
        let (a, b, c) = (format.decode(first), format.decode(second), format.decode(third));
        let (lesser, greater) = if a.total_cmp(&b).is_le() { (a, b) } else { (b, a) };
        let exponent = || signed(second, 64).clamp(i32::MIN.into(), i32::MAX.into()) as i32;
        format.encode(match self {
            FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Div | FloatOp::Same => return first,
            FloatOp::Neg => return first ^ format.sign(),
            FloatOp::Abs => return first & !format.sign(),
            FloatOp::CopySign => return (first & !format.sign()) | (second & format.sign()),
            FloatOp::Rem => a % b,
            FloatOp::Fma if format == Format::Double => a.mul_add(b, c),
            FloatOp::Fma => odd_sum(a * b, c),
            FloatOp::MinNum | FloatOp::MaxNum if self.has_choice(format, [first, second]) => f64::NAN,
            FloatOp::MinNum | FloatOp::MaxNum | FloatOp::MinimumNum | FloatOp::MaximumNum if a.is_nan() => b,
            FloatOp::MinNum | FloatOp::MaxNum | FloatOp::MinimumNum | FloatOp::MaximumNum if b.is_nan() => a,
            FloatOp::Minimum | FloatOp::Maximum if a.is_nan() || b.is_nan() => f64::NAN,
            FloatOp::MinNum | FloatOp::MinimumNum | FloatOp::Minimum => lesser,
            FloatOp::MaxNum | FloatOp::MaximumNum | FloatOp::Maximum => greater,
            FloatOp::Math(row) => MATH[usize::from(row)].2(a, b),
            FloatOp::Ldexp => libm::ldexp(a, exponent()),
            FloatOp::PowInt => a.powi(exponent()),
            FloatOp::Compare(predicate) => return compare(predicate, a, b).into(),
            FloatOp::Class(mask) => return u128::from(mask >> class(format, first) & 1),
            FloatOp::Convert { to } => return to.encode(a),
            FloatOp::FromInt { bits, signed: is_signed } => {
                let is_negative = is_signed && signed(first, bits) < 0;
                let magnitude = if is_negative { signed(first, bits).unsigned_abs() } else { first };
                let number = if format == Format::Double { magnitude as f64 } else { odd_number(magnitude) };
                if is_negative { -number } else { number }
            }
            FloatOp::ToInt { bits, signed: true } => {
                let greatest = i128::MAX >> (128 - bits);
                return truncate((a as i128).clamp(!greatest, greatest) as u128, bits);
            }
            FloatOp::ToInt { bits, signed: false } => return (a as u128).min(truncate(u128::MAX, bits)),
            FloatOp::OutOfRange { bits, signed } => {
                let (least, end) = int_range(bits, signed);
                return (!(least..end).contains(&a.trunc())).into();
            }
        })
    }
}

#[inline(always)]
fn compare(predicate: Predicate, a: f64, b: f64) -> bool {
    let [less, equal, greater] = predicate.outcomes();
    match a.partial_cmp(&b) {
        None => predicate.holds_for_nan(),
        Some(order) => (order.is_lt() && less) || (order.is_eq() && equal) || (order.is_gt() && greater),
    }
}

/// The bit of `llvm.is.fpclass`'s mask that stands for this value.
fn class(format: Format, bits: u128) -> u16 {
    let (magnitude, normal) = (bits & !format.sign(), 1 << format.fraction_bits());
    let from_zero = match magnitude {
        _ if magnitude > format.infinity() => return u16::from(magnitude & (normal >> 1) != 0),
        _ if magnitude == format.infinity() => 3,
        _ if magnitude >= normal => 2,
        0 => 0,
        _ => 1,
    };
    if bits == magnitude { 6 + from_zero } else { 5 - from_zero }
}
