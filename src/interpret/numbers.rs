//! The interpreter's domain: plain bits, with marks for poison and for what the flags leave open.

use super::data::mix;
use super::memory::Memory;
use crate::ir::{Flags, Predicate};
use crate::semantics::{self, Domain, FloatOp, Format, IntOp, Lane, Trap};

pub(super) const POISON: u8 = 1;
/// A float that `reassoc` or its like lets differ by rounding.
pub(super) const ROUNDED: u8 = 2;
/// A zero whose sign is open.
pub(super) const ZERO_SIGN: u8 = 4;
/// Any value would do, as for frozen poison.
pub(super) const ARBITRARY: u8 = 8;

pub(super) type Value = Lane<Numbers>;

#[inline(always)]
pub(super) fn plain(bits: u128) -> Value {
    Lane { bits, marks: 0 }
}

/// How far rounding in another order could have moved the floats of one run.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Slack {
    operations: u64,
    greatest: f64,
    /// The relative error of one operation in the least precise format.
    unit: f64,
    /// The sum of all that was added, and the product of all that was multiplied: no other order gives more.
    sum: f64,
    product: f64,
    /// Of any operation: a reduction that needs no loop is reordered without a flag that says so.
    has_infinity: bool,
    has_fractions: bool,
}

impl Slack {
    /// Whole numbers that are small enough give the same in any order.
    pub fn is_none(self) -> bool {
        !self.has_fractions && self.sum.max(self.product).max(self.greatest) * self.unit < 1.0
    }

    /// Of the scalar code's run. Partial results in another order may have been as great as `other`'s.
    pub fn tolerance(self, other: Slack) -> f64 {
        let reached = if other.has_infinity { f64::INFINITY } else { other.greatest };
        let greatest = self.greatest.max(reached.min(self.sum.max(self.product)));
        greatest * self.unit * (16 + self.operations) as f64
    }
}

pub(super) struct Numbers {
    pub memory: Memory,
    pub trap: Option<Trap>,
    pub slack: Slack,
    /// What the next frozen poison becomes.
    pub noise: u64,
    /// A branch, an address, or whether a value is poison, has depended on a value that is left open.
    pub is_shaky: bool,
    /// Poison has decided a `select`.
    pub has_poison_select: bool,
}

impl Numbers {
    #[inline(never)]
    fn loosened(&mut self, op: FloatOp, format: Format, flags: Flags, operands: [Value; 3], result: Value) -> u8 {
        let numbers = operands.map(|operand| format.decode(operand.bits));
        let numbers = &numbers[..op.float_operands()];
        let mut marks = result.marks & !ZERO_SIGN;
        if result.marks & ZERO_SIGN != 0
            && matches!(op, FloatOp::Div | FloatOp::CopySign | FloatOp::Class(_) | FloatOp::Math(_) | FloatOp::PowInt)
        {
            marks |= ARBITRARY;
        }
        let Some(to) = op.result(format) else {
            // Rounding changes a comparison or a whole part only next to the line.
            let margin = match (op, numbers) {
                (FloatOp::Compare(_), [a, b]) => (a - b).abs(),
                (_, [a, ..]) => (a - a.round()).abs(),
                _ => 0.0,
            };
            let is_near = marks & ROUNDED != 0
                && (self.slack.sum.max(self.slack.product).is_infinite()
                    || margin.partial_cmp(&self.slack.tolerance(self.slack)).is_none_or(|it| it.is_le()));
            return marks & !ROUNDED | if is_near { ARBITRARY } else { 0 };
        };
        let number = to.decode(result.bits);
        let rounds = matches!(
            op,
            FloatOp::Add
                | FloatOp::Sub
                | FloatOp::Mul
                | FloatOp::Div
                | FloatOp::Fma
                | FloatOp::Math(_)
                | FloatOp::PowInt
        );
        if marks & ROUNDED != 0 || (rounds && flags.intersects(Flags::REASSOC | Flags::ARCP | Flags::AFN)) {
            marks |= ROUNDED;
            // Near the end of the range, another order may overflow.
            let size = |number: &f64| {
                if number.abs() < to.decode(to.infinity() - 1) / 1024.0 { number.abs() } else { f64::INFINITY }
            };
            self.slack.greatest = numbers.iter().chain([&number]).map(size).fold(self.slack.greatest, f64::max);
            self.slack.unit =
                self.slack.unit.max(1.0 / (1u64 << to.fraction_bits().min(format.fraction_bits())) as f64);
            self.slack.operations += 1;
            self.slack.has_fractions |= numbers.iter().chain([&number]).any(|it| it.fract() != 0.0);
            // Of two rounded factors, either may be the product so far.
            let is_unclear = op == FloatOp::Mul && operands[..2].iter().all(|it| it.marks & ROUNDED != 0);
            let is_fresh = |operand: &Value| is_unclear || operand.marks & ROUNDED == 0;
            let fresh = operands.iter().zip(numbers).filter(|(it, _)| is_fresh(it)).map(|(_, it)| it.abs());
            match op {
                FloatOp::Mul | FloatOp::Div => {
                    let factors: f64 =
                        fresh.map(|it| if op == FloatOp::Div { it.max(1.0 / it) } else { it.max(1.0) }).product();
                    self.slack.product = size(&(self.slack.product.max(1.0) * factors));
                    self.slack.sum = size(&(self.slack.sum + number.abs()));
                }
                _ => self.slack.sum = size(&(self.slack.sum + fresh.sum::<f64>())),
            }
        }
        if number == 0.0 && (flags.contains(Flags::NSZ) || (result.marks & ZERO_SIGN != 0 && op != FloatOp::Abs)) {
            marks |= ZERO_SIGN;
        }
        // `nsz` lets the sign of an operand's zero go too.
        if flags.contains(Flags::NSZ) && op == FloatOp::Div && numbers[1] == 0.0 { marks | ARBITRARY } else { marks }
    }
}

impl Domain for Numbers {
    type Bits = u128;
    type Marks = u8;
    const DEFINED: u8 = 0;
    const POISON: u8 = POISON;

    #[inline(always)]
    fn constant(&mut self, value: u128, _: u8) -> u128 {
        value
    }

    #[inline(always)]
    fn int(&mut self, op: IntOp, a: u128, b: u128, bits: u8) -> u128 {
        op.apply(a, b, bits)
    }

    #[inline(always)]
    fn compare(&mut self, predicate: Predicate, a: u128, b: u128, bits: u8) -> u128 {
        semantics::compare(predicate, a, b, bits).into()
    }

    #[inline(always)]
    fn overflows(&mut self, op: IntOp, signed: bool, a: u128, b: u128, bits: u8) -> u128 {
        semantics::overflows(op, signed, a, b, bits).into()
    }

    #[inline(always)]
    fn resize(&mut self, a: u128, from: u8, to: u8, signed: bool) -> u128 {
        semantics::truncate(if signed { semantics::signed(a, from) as u128 } else { a }, to)
    }

    #[inline(always)]
    fn leaves_object(&mut self, base: u128, moved: u128) -> u128 {
        let (base, moved) = (base as u64, moved as u64);
        (base != moved && !self.memory.holds(base.min(moved), base.max(moved))).into()
    }

    #[inline(always)]
    fn is_misaligned(&mut self, address: u128, low: u8) -> u128 {
        (address as u64 & ((1 << low) - 1) != 0).into()
    }

    #[inline(always)]
    fn is_excluded(&mut self, format: Format, a: u128, flags: Flags) -> u128 {
        let magnitude = a & !format.sign();
        ((flags.contains(Flags::NNAN) && magnitude > format.infinity())
            || (flags.contains(Flags::NINF) && magnitude == format.infinity()))
        .into()
    }

    #[inline(always)]
    fn join(&mut self, a: u8, b: u8) -> u8 {
        a | b
    }

    #[inline(always)]
    fn poison_if(&mut self, marks: u8, condition: u128) -> u8 {
        self.is_shaky |= marks & ARBITRARY != 0;
        marks | condition as u8
    }

    #[inline(always)]
    fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        let chosen = if condition.bits != 0 { then } else { otherwise };
        self.has_poison_select |= condition.marks & POISON != 0;
        let doubt = if condition.marks & !POISON != 0 { ARBITRARY } else { 0 };
        self.is_shaky |= doubt != 0 && (then.marks ^ otherwise.marks) & POISON != 0;
        Lane { bits: chosen.bits, marks: chosen.marks | condition.marks & POISON | doubt }
    }

    #[inline(always)]
    fn float(&mut self, op: FloatOp, format: Format, flags: Flags, operands: [Value; 3]) -> Value {
        let [a, b, c] = operands;
        let mut result = Lane { bits: op.apply(format, [a.bits, b.bits, c.bits]), marks: a.marks | b.marks | c.marks };
        self.slack.has_infinity |= result.bits & !format.sign() == format.infinity();
        if result.marks & !POISON != 0 || flags.intersects(Flags::REASSOC | Flags::ARCP | Flags::AFN | Flags::NSZ) {
            result.marks = self.loosened(op, format, flags, operands, result);
        }
        result
    }

    fn undef(&mut self, bits: u8) -> Value {
        self.freeze(Lane { bits: 0, marks: POISON }, bits)
    }

    fn freeze(&mut self, a: Value, bits: u8) -> Value {
        if a.marks & POISON == 0 {
            return a;
        }
        self.noise = mix(self.noise, 1);
        Lane { bits: semantics::truncate(self.noise.into(), bits), marks: ARBITRARY }
    }

    #[inline(always)]
    fn trap_if(&mut self, condition: u128, trap: Trap) {
        if condition != 0 {
            self.trap.get_or_insert(trap);
        }
    }

    #[inline(always)]
    fn trap_if_poison(&mut self, marks: u8, trap: Trap) {
        if marks != 0 {
            self.is_shaky = true;
            self.trap_if((marks & POISON).into(), trap);
        }
    }
}
