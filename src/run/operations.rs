//! What IR operations do to one lane. Both interpreters use this, and `lli` checks it.

use std::cmp::Ordering;

use super::value::{Stop, Val, from_bits, rounded, to_bits, undefined, unsupported, width};
use crate::ir::{Class, Flags, Opcode, Predicate, Step, Type, sign_extend, zero_extend};

#[derive(Clone, Copy)]
pub(super) struct Operation<'a> {
    pub opcode: Opcode,
    pub flags: Flags,
    pub predicate: Option<Predicate>,
    /// The first operand's type, and the result's.
    pub from: &'a Type,
    pub to: &'a Type,
}

impl Operation<'_> {
    pub fn apply(self, operands: &[Val]) -> Result<Val, Stop> {
        let result = match (self.opcode, operands) {
            (Opcode::Select, [Val::Int(condition), a, b]) => return Ok(if *condition != 0 { a } else { b }.clone()),
            (Opcode::Freeze, [Val::Poison]) => from_bits(0, self.to, width(self.to)?),
            (Opcode::Freeze, [value]) => value.clone(),
            (opcode, [_, Val::Poison]) if opcode.is_division() => return undefined("a divisor is poison"),
            (opcode, [Val::Poison, Val::Int(0)]) if opcode.is_division() => return undefined("a division by zero"),
            _ if operands.iter().any(|operand| matches!(operand, Val::Poison)) => Val::Poison,
            (opcode, [value]) if opcode.class() == Class::Cast => self.cast(value)?,
            (Opcode::ICmp, &[Val::Int(a), Val::Int(b)]) => self.compare_integers(a, b)?,
            (_, &[Val::Int(a), Val::Int(b)]) => self.integer(a, b)?.map_or(Val::Poison, Val::Int),
            (Opcode::FNeg, &[Val::Float(a)]) => Val::Float(-a),
            (_, &[Val::Float(a), Val::Float(b)]) => self.float(a, b)?,
            _ => return unsupported(format!("`{}` on such operands", self.opcode)),
        };
        Ok(unless_excluded(result, operands, self.flags))
    }

    fn predicate(self) -> Result<Predicate, Stop> {
        self.predicate.map_or_else(|| unsupported("a comparison that does not show its predicate"), Ok)
    }

    fn compare_integers(self, a: i128, b: i128) -> Result<Val, Stop> {
        let (bits, predicate) = (width(self.from)?, self.predicate()?);
        let (a, b) = (sign_extend(a, bits), sign_extend(b, bits));
        if self.flags.contains(Flags::SAMESIGN) && (a < 0) != (b < 0) {
            return Ok(Val::Poison);
        }
        Ok(holds(predicate, if predicate.is_signed() { a.cmp(&b) } else { (a as u128).cmp(&(b as u128)) }).into())
    }

    /// `None` is poison.
    fn integer(self, a: i128, b: i128) -> Result<Option<i128>, Stop> {
        use Opcode::*;
        let bits = width(self.to)?;
        let (a, b) = (sign_extend(a, bits), sign_extend(b, bits));
        let (ua, ub) = (zero_extend(a as u128, bits), zero_extend(b as u128, bits));
        let least = sign_extend(1 << (bits - 1), bits);
        // The wrapped result, and the exact ones as signed and as unsigned where 128 bits hold them.
        let wrapping = |wrapped: i128, signed: Option<i128>, unsigned: Option<u128>| {
            let wrapped = sign_extend(wrapped, bits);
            let overflows = (self.flags.contains(Flags::NSW) && signed != Some(wrapped))
                || (self.flags.contains(Flags::NUW) && unsigned != Some(zero_extend(wrapped as u128, bits)));
            (!overflows).then_some(wrapped)
        };
        let exact = |result: i128, lost: u128| {
            (lost == 0 || !self.flags.contains(Flags::EXACT)).then_some(sign_extend(result, bits))
        };
        Ok(match self.opcode {
            Add => wrapping(a.wrapping_add(b), a.checked_add(b), ua.checked_add(ub)),
            Sub => wrapping(a.wrapping_sub(b), a.checked_sub(b), ua.checked_sub(ub)),
            Mul => wrapping(a.wrapping_mul(b), a.checked_mul(b), ua.checked_mul(ub)),
            UDiv | URem | SDiv | SRem if b == 0 => return undefined("a division by zero"),
            SDiv | SRem if a == least && b == -1 => return undefined("a signed division overflows"),
            UDiv => exact((ua / ub) as i128, ua % ub),
            SDiv => exact(a / b, (a % b) as u128),
            URem => exact((ua % ub) as i128, 0),
            SRem => Some(a % b),
            Shl | LShr | AShr if ub >= bits.into() => None,
            Shl => {
                wrapping(a << ub, Some(a << ub).filter(|it| it >> ub == a), Some(ua << ub).filter(|it| it >> ub == ua))
            }
            LShr => exact((ua >> ub) as i128, ua ^ (ua >> ub << ub)),
            AShr => exact(a >> ub, ua ^ (ua >> ub << ub)),
            And => Some(a & b),
            Or => Some(a | b).filter(|_| a & b == 0 || !self.flags.contains(Flags::DISJOINT)),
            Xor => Some(a ^ b),
            opcode => return unsupported(format!("`{opcode}` on integers")),
        })
    }

    fn float(self, a: f64, b: f64) -> Result<Val, Stop> {
        let exact = match self.opcode {
            Opcode::FAdd => a + b,
            Opcode::FSub => a - b,
            Opcode::FMul => a * b,
            Opcode::FDiv => a / b,
            Opcode::FRem => a % b,
            Opcode::FCmp => {
                let predicate = self.predicate()?;
                return Ok(a.partial_cmp(&b).map_or(predicate.holds_for_nan(), |order| holds(predicate, order)).into());
            }
            opcode => return unsupported(format!("`{opcode}` on floats")),
        };
        Ok(Val::Float(rounded(exact, width(self.to)?)))
    }

    fn cast(self, value: &Val) -> Result<Val, Stop> {
        use Opcode::*;
        let (from, to) = (width(self.from)?, width(self.to)?);
        let unless = |is_poison: bool, value| if is_poison { Val::Poison } else { value };
        Ok(match (self.opcode, value) {
            (BitCast, _) => to_bits(value, from).map_or(Val::Poison, |raw| from_bits(raw, self.to, to)),
            (_, &Val::Int(number)) => {
                let (signed, unsigned) = (sign_extend(number, from), zero_extend(number as u128, from));
                let is_poison = (self.flags.contains(Flags::NNEG) && signed < 0)
                    || (self.flags.contains(Flags::NSW) && sign_extend(signed, to) != signed)
                    || (self.flags.contains(Flags::NUW) && zero_extend(unsigned, to) != unsigned);
                // Straight to `f32`: going through `f64` would round twice.
                let result = match (self.opcode, to) {
                    (SiToFp, 32) => Val::Float((signed as f32).into()),
                    (UiToFp, 32) => Val::Float((unsigned as f32).into()),
                    (SiToFp, _) => Val::Float(signed as f64),
                    (UiToFp, _) => Val::Float(unsigned as f64),
                    (SExt, _) => Val::Int(signed),
                    _ => Val::Int(sign_extend(unsigned as i128, to)),
                };
                unless(is_poison, result)
            }
            (FpTrunc | FpExt, &Val::Float(number)) => Val::Float(rounded(number, to)),
            (FpToSi, &Val::Float(number)) => {
                unless(!(-1.0..1.0).contains(&(number.trunc() / 2f64.powi(to as i32 - 1))), Val::Int(number as i128))
            }
            (FpToUi, &Val::Float(number)) => unless(
                !(0.0..2f64.powi(to as i32)).contains(&number.trunc()),
                Val::Int(sign_extend(number as u128 as i128, to)),
            ),
            (opcode, _) => return unsupported(format!("`{opcode}` on such an operand")),
        })
    }
}

fn holds(predicate: Predicate, order: Ordering) -> bool {
    predicate.outcomes()[(order as i8 + 1) as usize]
}

/// Poison if `nnan` or `ninf` rules out an operand or the result.
pub(super) fn unless_excluded(result: Val, operands: &[Val], flags: Flags) -> Val {
    let is_excluded = |value: &Val| matches!(value, Val::Float(number) if (flags.contains(Flags::NNAN) && number.is_nan()) || (flags.contains(Flags::NINF) && number.is_infinite()));
    if operands.iter().chain([&result]).any(is_excluded) { Val::Poison } else { result }
}

/// A `getelementptr`. Leaving the allocation is found at the access, not here.
pub(super) fn offset(steps: &[Step], operands: &[Val]) -> Val {
    let total =
        std::iter::once(&Step::Scale(1)).chain(steps).zip(operands).try_fold(0i64, |address, step| match step {
            (Step::Field(bytes), _) => Some(address.wrapping_add(*bytes)),
            (Step::Scale(bytes), Val::Int(index)) => Some(address.wrapping_add(bytes.wrapping_mul(*index as i64))),
            _ => None,
        });
    total.map_or(Val::Poison, |address| Val::Int(address.into()))
}
