//! The interpreter's domain: plain bits, with marks for poison and for what is left open.

use super::data::mix;
use super::marks::{
    ARBITRARY, CAUSE, CAUSED, Cause, FLAGS, FROM_UNDEF, FROZEN, LAST_PLACE, MADE_UP, Marks, NAN_BITS, OPEN, POISON,
    ROUNDED, TOP, UNDEF, ZERO_SIGN, derived, error_bound, merged, with_error_bound,
};
use super::memory::{Memory, Span};
use super::space::Space;
use crate::ir::{Flags, Predicate};
use crate::semantics::{self, Domain, FloatOp, Format, IntOp, Lane, Trap};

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
    /// A flag or an attribute has ruled out NaN or infinity, which another order may reach.
    pub bars_extremes: bool,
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

/// What the course of a run has depended on, besides its input.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Course {
    /// A branch, an address, or whether a value is poison, has depended on a choice that the code is free to make.
    pub depends_on_choice: bool,
    /// Each has the marks of the first such value that has decided a branch, an address or a divisor, or is zero.
    pub from_undef: Marks,
    pub frozen: Marks,
    pub made_up: Marks,
    pub last_place: Marks,
    /// Of the poison or the `undef` that has made the run undefined.
    pub fatal: Marks,
}

pub(super) struct Numbers {
    pub memory: Memory,
    pub trap: Option<Trap>,
    pub slack: Slack,
    pub course: Course,
    pub is_target: bool,
    /// The number of the op that is running.
    pub op: usize,
    /// The flags that let a float differ by rounding.
    pub rounding_flags: Flags,
    /// The function lets subnormal numbers be taken for zero.
    pub may_flush: bool,
    /// What the next choice is made by.
    noise: u64,
    /// Some differences show only if many choices go the same way, so in some runs all are this.
    constant_choice: Option<u128>,
}

fn last_place(format: Format, number: f64) -> f64 {
    (number.abs() / (1u64 << format.fraction_bits()) as f64).max(format.decode(1))
}

fn off_by_last_place(value: Value, format: Format) -> Value {
    let error = error_bound(value.marks) + last_place(format, format.decode(value.bits));
    Lane { bits: value.bits, marks: with_error_bound(value.marks | ROUNDED, error) }
}

/// How far the result may be off by the errors of the operands.
fn inherited_error(op: FloatOp, format: Format, operands: [Value; 3], to: Format, result: f64) -> f64 {
    let [a, b, _] = operands.map(|operand| format.decode(operand.bits).abs());
    let errors = operands.map(|operand| error_bound(operand.marks));
    let of_product = || a * errors[1] + b * errors[0] + errors[0] * errors[1];
    match op {
        _ if errors == [0.0; 3] => 0.0,
        FloatOp::Mul => of_product(),
        FloatOp::Fma => of_product() + errors[2],
        FloatOp::Div | FloatOp::Rem if b <= 2.0 * errors[1] => f64::INFINITY,
        FloatOp::Div => 2.0 * (errors[0] + result.abs() * errors[1]) / b,
        FloatOp::Rem => b,
        FloatOp::Math(_) | FloatOp::PowInt | FloatOp::Ldexp => {
            let moved = |index: usize, sign: f64| {
                let mut bits = operands.map(|operand| operand.bits);
                bits[index] = format.encode(format.decode(bits[index]) + sign * 2.0 * errors[index]);
                (to.decode(op.apply(format, bits)) - result).abs()
            };
            (0..op.float_operands()).map(|index| moved(index, 1.0) + moved(index, -1.0)).sum()
        }
        _ => errors[0] + errors[1],
    }
}

/// Whether libraries differ in the last place of its results.
pub(super) fn is_approximate(op: FloatOp) -> bool {
    const EXACT: [&str; 9] =
        ["sqrt", "floor", "ceil", "trunc", "round", "roundeven", "rint", "nearbyint", "canonicalize"];
    static ROWS: std::sync::LazyLock<[Option<FloatOp>; 9]> = std::sync::LazyLock::new(|| EXACT.map(FloatOp::math));
    matches!(op, FloatOp::Math(_) | FloatOp::PowInt) && !ROWS.contains(&Some(op))
}

impl Numbers {
    pub fn new(space: Space) -> Numbers {
        Numbers {
            memory: Memory::new(space),
            trap: None,
            slack: Slack::default(),
            course: Course::default(),
            is_target: false,
            op: 0,
            rounding_flags: Flags::empty(),
            may_flush: false,
            noise: 0,
            constant_choice: None,
        }
    }

    /// The choices are made by `seed`.
    pub fn restart(&mut self, seed: u64) {
        (self.trap, self.slack, self.course) = (None, Slack::default(), Course::default());
        // The two sides' choices have nothing to do with each other.
        self.noise = if self.is_target { !seed } else { seed };
        self.constant_choice = match mix(self.noise, 2) % 8 {
            0..3 => Some(0),
            3 => Some(u128::MAX),
            _ => None,
        };
    }

    /// The running op, as the cause of a mark.
    #[inline]
    pub fn here(&self) -> Marks {
        if self.is_target { Cause::Target(self.op) } else { Cause::Source(self.op) }.marks()
    }

    pub fn any_bits(&mut self, bits: u8) -> u128 {
        self.noise = mix(self.noise, 1);
        let drawn = match self.noise >> 61 {
            0 => 0,
            1 => u128::MAX,
            2 => (1 << (bits - 1)) - u128::from(self.noise & 1),
            _ => u128::from(self.noise) << 64 | u128::from(self.noise),
        };
        semantics::truncate(self.constant_choice.unwrap_or(drawn), bits)
    }

    /// The constant `poison` arises where it is first used.
    #[inline(never)]
    fn with_cause(&self, marks: Marks) -> Marks {
        if marks & CAUSE == 0 { marks | self.here() } else { marks }
    }

    #[cold]
    fn decide_by(&mut self, marks: Marks, trap: Trap) {
        if marks & (POISON | UNDEF) != 0 && self.trap.is_none() {
            (self.trap, self.course.fatal) = (Some(trap), self.with_cause(marks));
        }
        let Course { depends_on_choice, from_undef, frozen, made_up, last_place, .. } = &mut self.course;
        *depends_on_choice |= marks & OPEN != 0;
        for (first, flag) in [(from_undef, FROM_UNDEF), (frozen, FROZEN), (made_up, MADE_UP), (last_place, LAST_PLACE)]
        {
            if *first == 0 && marks & flag != 0 {
                *first = marks;
            }
        }
    }

    #[inline(never)]
    fn loosened(&mut self, op: FloatOp, format: Format, flags: Flags, operands: [Value; 3], result: Value) -> Marks {
        let numbers = operands.map(|operand| format.decode(operand.bits));
        let numbers = &numbers[..op.float_operands()];
        let moves_bits = matches!(op, FloatOp::Same | FloatOp::Neg | FloatOp::Abs | FloatOp::CopySign);
        let mut marks = result.marks & !ZERO_SIGN & if moves_bits { Marks::MAX } else { !NAN_BITS };
        let sees_zero_sign =
            matches!(op, FloatOp::Div | FloatOp::CopySign | FloatOp::Class(_) | FloatOp::Math(_) | FloatOp::PowInt);
        let sees_nan_bits = match op {
            FloatOp::CopySign => operands[1].marks & NAN_BITS != 0,
            FloatOp::Class(mask) => result.marks & NAN_BITS != 0 && matches!(mask & 3, 1 | 2),
            _ => false,
        };
        // Integer operations may have moved the open bits anywhere.
        let is_mangled = |(operand, number): (&Value, &f64)| {
            (operand.marks & NAN_BITS != 0 && !number.is_nan()) || (operand.marks & ZERO_SIGN != 0 && *number != 0.0)
        };
        if (result.marks & ZERO_SIGN != 0 && sees_zero_sign)
            || sees_nan_bits
            || operands.iter().zip(numbers).any(is_mangled)
            || (numbers.is_empty() && result.marks & OPEN != 0)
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
            let tolerance =
                self.slack.tolerance(self.slack) + operands.iter().map(|it| error_bound(it.marks)).sum::<f64>();
            let is_near = marks & ROUNDED != 0
                && (self.slack.sum.max(self.slack.product).is_infinite()
                    || margin.partial_cmp(&tolerance).is_none_or(|it| it.is_le()));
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
        // No rounding gets rid of a NaN that was given. Only `reassoc` may cancel it.
        let passes_nan_on = number.is_nan()
            && !flags.contains(Flags::REASSOC)
            && matches!(op, FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Div | FloatOp::Fma)
            && operands.iter().zip(numbers).any(|(it, number)| number.is_nan() && it.marks & ROUNDED == 0);
        if passes_nan_on {
            marks &= !(ROUNDED | TOP);
        } else if marks & ROUNDED != 0 || (rounds && flags.intersects(self.rounding_flags)) {
            // An approximation may round what it is given, as `exp(a + b)` does for `exp(a) * exp(b)`.
            let is_rough = is_approximate(op) && flags.intersects(Flags::AFN | Flags::REASSOC);
            let operands = if is_rough { operands.map(|it| off_by_last_place(it, format)) } else { operands };
            let own_error = if rounds || to != format { last_place(to, number) } else { 0.0 };
            let error = inherited_error(op, format, operands, to, number) + own_error;
            marks = with_error_bound(marks | ROUNDED, error);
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
        if flags.contains(Flags::NSZ) && sees_zero_sign && numbers.contains(&0.0) && number != 0.0 {
            marks |= ARBITRARY;
        }
        if moves_bits && !number.is_nan() { marks & !NAN_BITS } else { marks }
    }
}

impl Domain for Numbers {
    type Bits = u128;
    type Marks = Marks;
    const DEFINED: Marks = 0;
    const POISON: Marks = POISON;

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
        (base != moved && !self.memory.is_in_bounds(Span { low: base.min(moved), high: base.max(moved) })).into()
    }

    #[inline(always)]
    fn is_misaligned(&mut self, address: u128, low: u8) -> u128 {
        (address as u64 & ((1 << low) - 1) != 0).into()
    }

    #[inline(always)]
    fn is_excluded(&mut self, format: Format, a: u128, flags: Flags) -> u128 {
        self.slack.bars_extremes = true;
        let magnitude = a & !format.sign();
        ((flags.contains(Flags::NNAN) && magnitude > format.infinity())
            || (flags.contains(Flags::NINF) && magnitude == format.infinity()))
        .into()
    }

    #[inline(always)]
    fn join(&mut self, a: Marks, b: Marks) -> Marks {
        if (a | b) & CAUSED == 0 { (a | b) & FLAGS } else { self.with_cause(derived(merged(a, b))) }
    }

    #[inline(always)]
    fn poison_if(&mut self, marks: Marks, condition: u128) -> Marks {
        self.course.depends_on_choice |= marks & (ARBITRARY | UNDEF | FROM_UNDEF) != 0;
        match condition {
            0 => marks,
            _ if marks & (POISON | FROZEN | MADE_UP) != 0 => marks | POISON,
            _ => marks & !CAUSE | POISON | self.here(),
        }
    }

    #[inline(always)]
    fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        let chosen = if condition.bits != 0 { then } else { otherwise };
        if condition.marks == 0 {
            let marks = if chosen.marks == POISON { self.with_cause(POISON) } else { chosen.marks };
            return Lane { bits: chosen.bits, marks };
        }
        let is_open = condition.marks & OPEN != 0;
        self.course.depends_on_choice |= is_open && (then.marks ^ otherwise.marks) & (POISON | UNDEF | FROM_UNDEF) != 0;
        let by_condition = condition.marks & !(ROUNDED | ZERO_SIGN | NAN_BITS) | if is_open { ARBITRARY } else { 0 };
        Lane { bits: chosen.bits, marks: self.join(by_condition, chosen.marks) | chosen.marks & TOP }
    }

    #[inline(always)]
    fn float(&mut self, op: FloatOp, format: Format, flags: Flags, operands: [Value; 3]) -> Value {
        let [a, b, c] = operands;
        let mut result = Lane { bits: op.apply(format, [a.bits, b.bits, c.bits]), marks: a.marks | b.marks | c.marks };
        self.slack.bars_extremes |= matches!(op, FloatOp::Class(_));
        self.slack.has_infinity |= result.bits & !format.sign() == format.infinity();
        if result.marks != 0 || flags.intersects(self.rounding_flags | Flags::NSZ) {
            let marks = self.join(a.marks, b.marks);
            result.marks = self.join(marks, c.marks);
            result.marks = self.loosened(op, format, flags, operands, result);
        }
        if !matches!(op, FloatOp::Same | FloatOp::Neg | FloatOp::Abs | FloatOp::CopySign)
            && let Some(to) = op.result(format).filter(|to| result.bits & !to.sign() > to.infinity())
        {
            result.marks |= NAN_BITS;
            // It need not be made quiet, and a `minnum` further on then has its choice.
            let signals = operands[..op.float_operands()].iter().any(|it| format.is_signalling(it.bits));
            if signals && Some(op) != FloatOp::math("canonicalize") {
                result.bits = to.infinity() | 1;
            }
        }
        if op.has_choice(format, [a.bits, b.bits]) {
            result.marks |= ARBITRARY;
        }
        if self.may_flush {
            let is_subnormal =
                |bits: u128, format: Format| (1..1 << format.fraction_bits()).contains(&(bits & !format.sign()));
            if operands[..op.float_operands()].iter().any(|it| is_subnormal(it.bits, format))
                || op.result(format).is_some_and(|to| is_subnormal(result.bits, to))
            {
                result.marks |= ARBITRARY;
            }
        }
        if is_approximate(op) {
            result.marks |= LAST_PLACE;
        }
        result
    }

    fn undef(&mut self, bits: u8) -> Value {
        Lane { bits: self.any_bits(bits), marks: UNDEF | self.here() }
    }

    fn freeze(&mut self, a: Value, bits: u8) -> Value {
        if a.marks & (POISON | UNDEF) != 0 {
            let marks = self.with_cause(a.marks & (CAUSE | MADE_UP)) | ARBITRARY | FROZEN;
            Lane { bits: self.any_bits(bits), marks }
        } else if a.marks & FROM_UNDEF != 0 {
            Lane { bits: a.bits, marks: a.marks & !FROM_UNDEF | ARBITRARY | FROZEN }
        } else {
            a
        }
    }

    #[inline(always)]
    fn trap_if(&mut self, condition: u128, trap: Trap) {
        if condition != 0 {
            self.trap.get_or_insert(trap);
        }
    }

    #[inline(always)]
    fn trap_if_poison(&mut self, marks: Marks, trap: Trap) {
        if marks & FLAGS != 0 {
            self.decide_by(marks, trap);
        }
    }
}
