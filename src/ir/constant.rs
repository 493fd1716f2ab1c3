//! Constants.

use compact_str::CompactString;

use super::{Flags, FloatKind, Opcode, Type};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Constant {
    /// Sign-extended from the type's width, so that equal values compare equal.
    Int(i128),
    /// The bits of the `double` that LLVM's text uses for both `float` and `double`.
    Float(u64),
    /// `null`, `zeroinitializer` or `none`.
    Zero,
    Undef,
    Poison,
    Global(CompactString),
    Bytes(Box<[u8]>),
    Aggregate(std::sync::Arc<[(Type, Constant)]>),
    Splat(Box<(Type, Constant)>),
    Expression(Box<Expression>),
    /// Inline assembly, a block address, a wide literal: kept as text.
    Other(CompactString),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Expression {
    pub opcode: Opcode,
    pub flags: Flags,
    /// What a `getelementptr` indexes.
    pub element: Type,
    pub operands: Vec<(Type, Constant)>,
}

impl Constant {
    /// Reads a literal with no parts, such as `-1`, `true`, `1.5e+00`, `0x3FF0000000000000` or `poison`.
    pub fn literal(text: &str, ty: &Type) -> Option<Constant> {
        Some(match (text, ty) {
            ("poison", _) => Constant::Poison,
            ("undef", _) => Constant::Undef,
            ("zeroinitializer", Type::Int(_)) | ("false", Type::Int(1)) => Constant::Int(0),
            ("zeroinitializer", Type::Float(_)) => Constant::Float(0),
            ("zeroinitializer", _) | ("null", Type::Ptr(_)) | ("none", Type::Token) => Constant::Zero,
            ("true", Type::Int(1)) => Constant::Int(-1),
            (_, &Type::Int(bits)) => {
                let digits = text.strip_prefix('-').unwrap_or(text);
                let value = if let Some(hex) = text.strip_prefix("u0x") {
                    u128::from_str_radix(hex, 16).ok().map(|value| value as i128)
                } else if let Some(hex) = text.strip_prefix("s0x") {
                    // Its highest set bit is its sign.
                    u128::from_str_radix(hex, 16)
                        .ok()
                        .map(|value| sign_extend(value as i128, 128 - value.leading_zeros()))
                } else if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
                    text.parse().ok()
                } else {
                    return None;
                };
                // Past 128 bits, only a number that is not negative in 128 keeps its value when it is extended.
                let value = value.filter(|&value| bits <= 128 || value >= 0 || !text.starts_with('u'));
                value.map_or_else(|| Constant::Other(text.into()), |value| Constant::Int(sign_extend(value, bits)))
            }
            (_, &Type::Float(kind)) => float_literal(text, kind)?,
            // A byte type's bits have no meaning here.
            _ if matches!(ty.shape(), Some(super::Shape::Opaque(_))) && text.parse::<i128>().is_ok() => {
                Constant::Other(text.into())
            }
            _ => return None,
        })
    }

    /// A whole number as a float of type `ty`, or else as an integer.
    #[cfg(feature = "equiv")]
    pub fn number(number: i128, ty: &Type) -> Constant {
        match *ty {
            Type::Float(FloatKind::Float) => Constant::Float(f64::from(number as f32).to_bits()),
            Type::Float(_) => Constant::Float((number as f64).to_bits()),
            Type::Int(bits) => Constant::Int(sign_extend(number, bits)),
            _ => Constant::Int(number),
        }
    }

    /// Whether it can have the type `ty`, as far as that shows without the module's named types.
    pub fn fits(&self, ty: &Type) -> bool {
        let is_lane = |(own, lane): &(Type, Constant)| own == ty.lane() && lane.fits(own);
        match (self, ty.length()) {
            (Constant::Int(_), _) => ty.is_int(),
            (Constant::Float(_), _) => ty.is_float(),
            (Constant::Global(_), _) => ty.is_ptr(),
            (Constant::Splat(lane), length) => length.is_some() && is_lane(lane),
            (Constant::Aggregate(lanes), Some((length, _))) => {
                lanes.len() as u64 == length && lanes.iter().all(is_lane)
            }
            (Constant::Aggregate(_) | Constant::Bytes(_), _) => !ty.is_scalar(),
            _ => true,
        }
    }

    /// LLVM 23's `+nan(0x1)` and `-snan(0x1)`, from the word and what is in the brackets.
    pub(super) fn nan(word: &str, payload: &str, ty: &Type) -> Option<Constant> {
        let &Type::Float(kind) = ty else { return None };
        let width = fraction_bits(kind)?;
        let quiet = 1 << (width - 1);
        let payload = u64::from_str_radix(payload.strip_prefix("0x")?, 16).ok().filter(|&it| it < quiet)?;
        let fraction = if word.ends_with("snan") { payload } else { payload | quiet };
        (fraction != 0).then(|| Constant::Float(widened_nan(word.starts_with('-'), fraction, width)))
    }

    pub fn as_int(&self) -> Option<i128> {
        match *self {
            Constant::Int(value) => Some(value),
            _ => None,
        }
    }

    /// Calls `visit` with the name of each global in the constant.
    pub fn for_each_global(&self, visit: &mut impl FnMut(&str)) {
        match self {
            Constant::Global(name) => visit(name),
            Constant::Aggregate(parts) => parts.iter().for_each(|part| part.1.for_each_global(visit)),
            Constant::Splat(part) => part.1.for_each_global(visit),
            Constant::Expression(it) => it.operands.iter().for_each(|part| part.1.for_each_global(visit)),
            Constant::Other(text) => super::parse::globals_in(text).for_each(|name| visit(&name)),
            _ => {}
        }
    }
}

const FRACTION_BITS: u32 = 52;
const QUIET_NAN: u64 = 0x7ff8 << 48;

/// How many bits follow the exponent, in the formats that a `double` holds exactly.
fn fraction_bits(kind: FloatKind) -> Option<u32> {
    match kind {
        FloatKind::Half => Some(10),
        FloatKind::BFloat => Some(7),
        FloatKind::Float => Some(23),
        FloatKind::Double => Some(FRACTION_BITS),
        FloatKind::X86Fp80 | FloatKind::Fp128 | FloatKind::PpcFp128 => None,
    }
}

/// A conversion would make a signalling NaN quiet.
fn widened_nan(is_negative: bool, fraction: u64, fraction_bits: u32) -> u64 {
    u64::from(is_negative) << 63 | f64::INFINITY.to_bits() | fraction << (FRACTION_BITS - fraction_bits)
}

/// The `double` that stands for a value with these bits.
fn widened(bits: u64, kind: FloatKind) -> Option<u64> {
    let width = fraction_bits(kind)?;
    let number = match kind {
        FloatKind::Half => half::f16::from_bits(bits as u16).to_f64(),
        FloatKind::BFloat => half::bf16::from_bits(bits as u16).to_f64(),
        FloatKind::Float => f32::from_bits(bits as u32).into(),
        _ => return Some(bits),
    };
    let is_negative = bits >> (kind.bits() - 1) != 0;
    Some(if number.is_nan() { widened_nan(is_negative, bits & ((1 << width) - 1), width) } else { number.to_bits() })
}

/// A literal whose value a `double` may not hold exactly is kept as text.
fn float_literal(text: &str, kind: FloatKind) -> Option<Constant> {
    let unsigned = text.trim_start_matches(['+', '-']);
    let bits = if let Some(hex) = text.strip_prefix("0xH").or(text.strip_prefix("0xR")).or(text.strip_prefix("f0x")) {
        u64::from_str_radix(hex, 16).ok().and_then(|bits| widened(bits, kind))
    } else if let Some(hex) = text.strip_prefix("0x") {
        u64::from_str_radix(hex, 16).ok()
    } else if unsigned == "qnan" {
        Some(u64::from(text.starts_with('-')) << 63 | QUIET_NAN)
    } else if unsigned.starts_with("0x") || unsigned.ends_with("nan") {
        None
    } else {
        let number = text.parse::<f64>().ok()?;
        match kind {
            FloatKind::Float => Some(f64::from(number as f32).to_bits()),
            _ => (fraction_bits(kind).is_some() || number.to_bits() == 0).then_some(number.to_bits()),
        }
    };
    Some(bits.map_or_else(|| Constant::Other(text.into()), Constant::Float))
}

/// Reads the low `bits` of `value` as a signed number.
pub(crate) fn sign_extend(value: i128, bits: u32) -> i128 {
    let unused = 128 - bits.clamp(1, 128);
    (value << unused) >> unused
}

/// Reads the low `bits` of `value` as an unsigned number.
pub(crate) fn zero_extend(value: u128, bits: u32) -> u128 {
    value & (u128::MAX >> (128 - bits.clamp(1, 128)))
}
