//! Constants.

use compact_str::CompactString;

use super::{Flags, Opcode, Type};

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
    Aggregate(Box<[(Type, Constant)]>),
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
                let value = match text.strip_prefix("u0x").or(text.strip_prefix("s0x")) {
                    Some(hex) => u128::from_str_radix(hex, 16).ok().map(|value| value as i128),
                    None if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) => text.parse().ok(),
                    None => return None,
                };
                value.map_or_else(|| Constant::Other(text.into()), |value| Constant::Int(sign_extend(value, bits)))
            }
            (_, Type::Float(_)) => match text.strip_prefix("0x") {
                Some(hex) => {
                    u64::from_str_radix(hex, 16).map_or_else(|_| Constant::Other(text.into()), Constant::Float)
                }
                None if text.starts_with("f0x") || text.contains("nan") => Constant::Other(text.into()),
                None => Constant::Float(text.parse::<f64>().ok()?.to_bits()),
            },
            _ => return None,
        })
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
            _ => {}
        }
    }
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
