//! Low zero bits and bounds, and how each operation changes them.

use crate::ir::{Flags, Opcode, Predicate, sign_extend, zero_extend};

/// Both ends are in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Interval {
    low: i128,
    high: i128,
}

impl Interval {
    fn holds(self, number: i128) -> bool {
        (self.low..=self.high).contains(&number)
    }

    fn hull(self, other: Interval) -> Interval {
        Interval { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// If they share nothing, the code is dead and either will do.
    fn meet(self, other: Interval) -> Interval {
        let both = Interval { low: self.low.max(other.low), high: self.high.min(other.high) };
        if both.low <= both.high { both } else { self }
    }

    /// Of an operation whose extremes are at the corners.
    fn corners(self, other: Interval, apply: fn(i128, i128) -> i128) -> Interval {
        let point = |a, b| Interval { low: apply(a, b), high: apply(a, b) };
        let with = |a| point(a, other.low).hull(point(a, other.high));
        with(self.low).hull(with(self.high))
    }
}

/// Facts about an integer or a pointer. Of one wider than 64 bits there are none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Known {
    bits: u32,
    pub zeros: u32,
    signed: Interval,
    unsigned: Interval,
}

impl Known {
    pub fn nothing(bits: u32) -> Known {
        let half = 1i128 << (bits.clamp(1, 64) - 1);
        let (signed, unsigned) = (Interval { low: -half, high: half - 1 }, Interval { low: 0, high: 2 * half - 1 });
        Known { bits, zeros: 0, signed, unsigned }
    }

    pub(super) fn is_tracked(self) -> bool {
        self.bits <= 64
    }

    pub(super) fn with_zeros(self, zeros: u32) -> Known {
        Known { zeros: zeros.min(self.bits), ..self }
    }

    fn as_signed(self, number: i128) -> i128 {
        sign_extend(number, self.bits)
    }

    fn as_unsigned(self, number: i128) -> i128 {
        zero_extend(number as u128, self.bits) as i128
    }

    pub(super) fn exactly(self, number: i128) -> Known {
        let point = |number| Interval { low: number, high: number };
        let (signed, unsigned) = (point(self.as_signed(number)), point(self.as_unsigned(number)));
        Known { signed, unsigned, ..self.with_zeros(unsigned.low.trailing_zeros()) }
    }

    /// `range` is half open, and may wrap.
    pub(super) fn within(mut self, range: Option<(i128, i128)>) -> Known {
        let Some((start, end)) = range else { return self };
        let last = end.wrapping_sub(1);
        self.signed = self.signed.meet(Interval { low: self.as_signed(start), high: self.as_signed(last) });
        self.unsigned = self.unsigned.meet(Interval { low: self.as_unsigned(start), high: self.as_unsigned(last) });
        self.shared()
    }

    /// A number that is not negative is the same either way.
    fn shared(mut self) -> Known {
        let positive = Interval { low: 0, high: Known::nothing(self.bits).signed.high };
        if self.signed.low >= 0 || self.unsigned.high <= positive.high {
            self.unsigned = positive.meet(self.unsigned).meet(self.signed);
            self.signed = self.unsigned;
        }
        self
    }

    pub(super) fn either(self, other: Known) -> Known {
        let (signed, unsigned) = (self.signed.hull(other.signed), self.unsigned.hull(other.unsigned));
        Known { bits: self.bits, zeros: self.zeros.min(other.zeros), signed, unsigned }
    }

    /// As `either`, but a bound that has moved is given up, so that repeating it soon changes nothing.
    pub(super) fn widened(self, found: Known) -> Known {
        let widen = |before: Interval, found: Interval, all: Interval| Interval {
            low: if found.low < before.low { all.low } else { before.low },
            high: if found.high > before.high { all.high } else { before.high },
        };
        let all = Known::nothing(self.bits);
        Known {
            signed: widen(self.signed, found.signed, all.signed),
            unsigned: widen(self.unsigned, found.unsigned, all.unsigned),
            ..self.either(found)
        }
    }

    pub(super) fn where_holds(mut self, predicate: Predicate, bound: i128) -> Known {
        use Predicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
        let from = |low| Interval { low, high: i128::MAX };
        let up_to = |high| Interval { low: i128::MIN, high };
        let without = |own: Interval, bound: i128| match bound {
            _ if own.low == bound => own.meet(from(bound + 1)),
            _ if own.high == bound => own.meet(up_to(bound - 1)),
            _ => own,
        };
        let (signed, unsigned) = (self.as_signed(bound), self.as_unsigned(bound));
        match predicate {
            _ if !self.is_tracked() => return self,
            Eq => return self.exactly(bound),
            Ne => (self.signed, self.unsigned) = (without(self.signed, signed), without(self.unsigned, unsigned)),
            Sgt => self.signed = self.signed.meet(from(signed + 1)),
            Sge => self.signed = self.signed.meet(from(signed)),
            Slt => self.signed = self.signed.meet(up_to(signed - 1)),
            Sle => self.signed = self.signed.meet(up_to(signed)),
            Ugt => self.unsigned = self.unsigned.meet(from(unsigned + 1)),
            Uge => self.unsigned = self.unsigned.meet(from(unsigned)),
            Ult => self.unsigned = self.unsigned.meet(up_to(unsigned - 1)),
            Ule => self.unsigned = self.unsigned.meet(up_to(unsigned)),
            _ => {}
        }
        self.shared()
    }

    /// Takes each exact result that fits its type, or that a flag says must.
    fn bounded(mut self, signed: Option<Interval>, unsigned: Option<Interval>, flags: Flags) -> Known {
        for (own, exact, promise) in
            [(&mut self.signed, signed, Flags::NSW), (&mut self.unsigned, unsigned, Flags::NUW)]
        {
            if let Some(exact) = exact.filter(|it| flags.contains(promise) || (own.holds(it.low) && own.holds(it.high)))
            {
                *own = own.meet(exact);
            }
        }
        self.shared()
    }

    /// `self` gives the new width.
    pub(super) fn resized(self, from: Known, is_signed: bool) -> Known {
        if !from.is_tracked() {
            return self;
        }
        let keeps_sign = is_signed || from.bits >= self.bits;
        let (signed, unsigned) = (keeps_sign.then_some(from.signed), (!is_signed).then_some(from.unsigned));
        self.with_zeros(from.zeros).bounded(signed, unsigned, Flags::empty())
    }

    pub(super) fn extreme(self, other: Known, is_signed: bool, is_greater: bool) -> Known {
        let (mut result, choose): (_, fn(i128, i128) -> i128) =
            (self.either(other), if is_greater { i128::max } else { i128::min });
        if is_signed {
            result.signed = self.signed.corners(other.signed, choose);
        } else {
            result.unsigned = self.unsigned.corners(other.unsigned, choose);
        }
        result.shared()
    }

    pub(super) fn binary(opcode: Opcode, flags: Flags, a: Known, b: Known) -> Known {
        let (all, least_zeros, none) = (Known::nothing(a.bits), a.zeros.min(b.zeros), Flags::empty());
        let exact = |apply, other: Known| {
            (Some(a.signed.corners(other.signed, apply)), Some(a.unsigned.corners(other.unsigned, apply)))
        };
        let up_to = |high| Some(Interval { low: 0, high });
        // A shift by more is poison.
        let amount = Interval { low: 0, high: i128::from(a.bits) - 1 }.meet(b.unsigned);
        let shifted = |apply| exact(apply, Known { signed: amount, unsigned: amount, ..b });
        let zeros_left = a.zeros.saturating_sub(amount.high as u32);
        let (zeros, (signed, unsigned), flags) = match opcode {
            Opcode::Add => (least_zeros, exact(i128::saturating_add, b), flags),
            Opcode::Sub => (least_zeros, exact(i128::saturating_sub, b), flags),
            Opcode::Mul => (a.zeros + b.zeros, exact(i128::saturating_mul, b), flags),
            Opcode::Shl => (a.zeros + amount.low as u32, shifted(|a, by| a.saturating_mul(1 << by)), flags),
            Opcode::LShr => (zeros_left, (None, shifted(|a, by| a >> by).1), none),
            Opcode::AShr => (zeros_left, (shifted(|a, by| a >> by).0, None), none),
            Opcode::UDiv => (0, (None, Some(a.unsigned.corners(b.unsigned, |a, by| a / by.max(1)))), none),
            Opcode::SDiv if b.signed.low > 0 => (0, (Some(a.signed.corners(b.signed, |a, by| a / by)), None), none),
            Opcode::URem => (least_zeros, (None, up_to(a.unsigned.high.min(b.unsigned.high - 1))), none),
            Opcode::And => (a.zeros.max(b.zeros), (None, up_to(a.unsigned.high.min(b.unsigned.high))), none),
            Opcode::Or | Opcode::Xor => {
                let low = if opcode == Opcode::Or { a.unsigned.low.max(b.unsigned.low) } else { 0 };
                let high = (a.unsigned.high.max(b.unsigned.high) as u128 + 1).next_power_of_two() as i128 - 1;
                (least_zeros, (None, Some(Interval { low, high })), none)
            }
            _ => return all,
        };
        all.with_zeros(zeros).bounded(signed, unsigned, flags)
    }

    /// Whether each is of signed numbers, with the least and the greatest value.
    pub fn bounds(self) -> Vec<(bool, i128, i128)> {
        let both = [(true, self.signed), (false, self.unsigned)].map(|(is_signed, it)| (is_signed, it.low, it.high));
        if self.is_tracked() { both.into() } else { Vec::new() }
    }

    pub fn has_bits(self, bits: u32) -> bool {
        self.bits == bits
    }

    pub fn allows(self, value: u128) -> bool {
        let number = value as i128;
        !self.is_tracked()
            || (value.trailing_zeros() >= self.zeros
                && self.signed.holds(self.as_signed(number))
                && self.unsigned.holds(self.as_unsigned(number)))
    }

    /// `value` if it is allowed, or else one that is and that varies with it.
    pub fn fit(self, value: u128) -> Option<u128> {
        if self.allows(value) {
            return Some(value);
        }
        let (step, number) = (1i128 << self.zeros, self.as_signed(value as i128));
        let rounded_up = |number: i128| (number + step - 1).div_euclid(step) * step;
        let folded = |own: Interval| {
            let first = rounded_up(own.low);
            first + number.abs() / step % ((own.high - first) / step + 1).max(1) * step
        };
        let candidates = [rounded_up(number), folded(self.unsigned), folded(self.signed)];
        candidates.into_iter().map(|it| self.as_unsigned(it) as u128).find(|&it| self.allows(it))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is known of a few random bytes, with those bytes.
    fn some(rng: &mut fastrand::Rng) -> (Known, Vec<u8>) {
        let (start, spread, shift) = (rng.u8(..), 1 << rng.u8(..8), rng.u8(..3));
        let values: Vec<u8> = (0..4).map(|_| (start / rng.u8(1..30)).wrapping_add(rng.u8(..spread)) << shift).collect();
        let each = values.iter().map(|&value| Known::nothing(8).exactly(value.into()));
        (each.reduce(Known::either).unwrap(), values)
    }

    /// `None` is poison or undefined.
    fn naive(opcode: Opcode, flags: Flags, a: u8, b: u8) -> Option<u8> {
        let exact = |a: i32, b: i32| match opcode {
            Opcode::Add => a + b,
            Opcode::Sub => a - b,
            Opcode::Mul => a * b,
            _ => a << b,
        };
        match opcode {
            Opcode::Shl | Opcode::LShr | Opcode::AShr if b >= 8 => None,
            Opcode::LShr => Some(a >> b),
            Opcode::AShr => Some((a as i8 >> b) as u8),
            Opcode::UDiv => a.checked_div(b),
            Opcode::SDiv => (a as i8).checked_div(b as i8).map(|it| it as u8),
            Opcode::URem => a.checked_rem(b),
            Opcode::And => Some(a & b),
            Opcode::Or => Some(a | b),
            Opcode::Xor => Some(a ^ b),
            _ if flags.contains(Flags::NUW) && u8::try_from(exact(a.into(), b.into())).is_err() => None,
            _ if flags.contains(Flags::NSW) && i8::try_from(exact((a as i8).into(), (b as i8).into())).is_err() => None,
            _ => Some(exact(a.into(), b.into()) as u8),
        }
    }

    #[test]
    fn no_value_that_can_come_is_ruled_out() {
        use Opcode::*;
        let (mut rng, mut informative) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..30_000 {
            let ((a, lefts), (b, rights)) = (some(&mut rng), some(&mut rng));
            let opcode = rng.choice([Add, Sub, Mul, Shl, LShr, AShr, UDiv, SDiv, URem, And, Or, Xor]).unwrap();
            let flags = rng.choice([Flags::empty(), Flags::NUW, Flags::NSW, Flags::NUW | Flags::NSW]).unwrap();
            let result = Known::binary(opcode, flags, a, b);
            informative += usize::from(result != Known::nothing(8));
            for (x, y) in lefts.iter().flat_map(|&x| rights.iter().map(move |&y| (x, y))) {
                let allows =
                    |known: Known, value: u8| assert!(known.allows(value.into()), "{opcode:?} {x} {y} {known:?}");
                naive(opcode, flags, x, y).into_iter().for_each(|value| allows(result, value));
                allows(a.extreme(b, false, true), x.max(y));
                allows(a.extreme(b, true, false), (x as i8).min(y as i8) as u8);
                allows(a.where_holds(if x < y { Predicate::Ult } else { Predicate::Uge }, y.into()), x);
                allows(a.where_holds(if x as i8 > y as i8 { Predicate::Sgt } else { Predicate::Sle }, y.into()), x);
                allows(a.where_holds(if x == y { Predicate::Eq } else { Predicate::Ne }, y.into()), x);
                allows(Known::nothing(8).within(Some((x.into(), i128::from(y) + 1))), y);
                assert!(Known::nothing(16).resized(a, true).allows((x as i8 as u16).into()));
                assert!(Known::nothing(16).resized(a, false).allows(x.into()));
                assert!(Known::nothing(4).resized(a, false).allows((x & 15).into()));
                assert!(a.fit(y.into()).is_none_or(|fitted| a.allows(fitted)));
            }
        }
        assert!(informative > 20_000, "{informative}");
    }
}
