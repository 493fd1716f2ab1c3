//! Seeded values for memory, live-ins and the results of calls. A value depends only on the seed and on its place.

use crate::semantics::{Action, Code, Exit, FloatOp, Format, IntOp, Preset, Register, Scalar, truncate};

/// Longer trips cost too much to try for each loop.
const MOST_WRAPPING_COUNT: i128 = 2048;

/// What one input's values are like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Distribution {
    Small,
    /// Fit for indices, divisors and shift amounts.
    Positive,
    /// Near the constants that the code compares with.
    Boundary,
    /// Any bits, and floats that round.
    Wide,
    /// The ends of each width, NaN, the infinities and both zeros.
    Extreme,
    /// Small, with a rare extreme.
    Spiked,
    /// One value nearly everywhere, so that a branch is rarely taken.
    Sparse,
    /// One value everywhere, so that a branch is always or never taken.
    Level,
    /// Large, with the sign of every other element turned, so that only a sum in another order overflows.
    Alternating,
    /// Factors that keep a product from vanishing, and for floats from rounding.
    Units,
    /// Of every magnitude.
    Scaled,
    /// Rising or falling with the address.
    Ramp,
    Zeros,
    /// Up to a few vectors, for bounds that are loaded.
    Counts,
    /// Each object has one of the distributions above.
    Mixed,
    /// Each stretch of memory has one of them, so that one long run meets all.
    Striped,
}

impl Distribution {
    pub const ALL: [Distribution; 15] = {
        use Distribution::*;
        [
            Positive,
            Small,
            Wide,
            Boundary,
            Spiked,
            Sparse,
            Units,
            Extreme,
            Alternating,
            Scaled,
            Level,
            Ramp,
            Zeros,
            Counts,
            Mixed,
        ]
    };
}

/// The numbers that some code compares with or computes by.
#[derive(Clone, Debug, Default)]
pub(crate) struct Constants {
    pub ints: Vec<i128>,
    floats: Vec<f64>,
    /// The most lanes in one iteration of the vector code.
    pub width: u64,
    /// The bytes of the widest scalar that is loaded or stored. Pointers lie a multiple of this apart.
    pub alignment: u64,
    pub loads_pointers: bool,
    /// Counts at which a narrow counter or product wraps.
    pub wrapping_counts: Vec<i128>,
    /// Those of the scalar code, whose loads give memory its first values.
    pub load_ranges: rustc_hash::FxHashMap<u32, Vec<(i128, i128)>>,
}

/// `value`, moved into one of the half-open, wrapping `ranges`.
pub(super) fn fit(ranges: &[(i128, i128)], value: u128, bits: u8) -> u128 {
    let above = |low: i128, value: u128| truncate(value.wrapping_sub(low as u128), bits);
    if ranges.is_empty() || ranges.iter().any(|&(low, high)| above(low, value) < above(low, high as u128)) {
        return value;
    }
    let (low, high) = pick(ranges, value as u64);
    let step = above(low, value).checked_rem(above(low, high as u128)).unwrap_or(0);
    truncate((low as u128).wrapping_add(step), bits)
}

fn known_bits(code: &Code) -> rustc_hash::FxHashMap<Register, u128> {
    code.presets
        .iter()
        .filter_map(|(slot, it)| if let Preset::Bits(bits) = it { Some((slot.register, *bits)) } else { None })
        .collect()
}

/// The counts at which a narrow counter or product of some code wraps.
pub(super) fn wrapping_counts(code: &Code) -> Vec<i128> {
    let (known, mut all) = (known_bits(code), Vec::new());
    for op in code.ops.iter().filter(|op| matches!(op.ty, Scalar::Int(2..=32))) {
        let constant = known.get(&op.b).map(|&bits| crate::semantics::signed(bits, op.ty.bits()).abs());
        let step = match (op.action, constant) {
            (Action::Int(IntOp::Add | IntOp::Sub | IntOp::Mul), Some(step @ 1..)) => step,
            (Action::Int(IntOp::Shl), Some(by @ 0..32)) => 1 << by,
            (Action::Resize { from, .. }, _) if from > op.ty.bits() => 1,
            _ => continue,
        };
        let counts = [op.ty.bits() - 1, op.ty.bits()].map(|power| (1 << power) / step);
        all.extend(counts.into_iter().filter(|count| (32..=MOST_WRAPPING_COUNT).contains(count)));
    }
    all.sort_unstable();
    all.dedup();
    all
}

impl Constants {
    /// `value`, moved into the range of the load at `op` if it has one, so that an array of `bool` is not all invalid.
    pub fn fit_for_load(&self, op: u32, value: u128, bits: u8) -> u128 {
        self.load_ranges.get(&op).map_or(value, |ranges| fit(ranges, value, bits))
    }

    pub fn add_those_of(&mut self, code: &Code) {
        const MOST: usize = 64;
        let known = known_bits(code);
        let decides = |action| {
            use IntOp::{SMax, SMin, UMax, UMin};
            matches!(
                action,
                Action::Compare(_)
                    | Action::Int(SMin | SMax | UMin | UMax)
                    | Action::Float { op: FloatOp::Compare(_), .. }
            )
        };
        for op in code.ops.iter().filter(|op| decides(op.action)) {
            for &bits in [op.a, op.b].iter().filter_map(|register| known.get(register)) {
                match op.action {
                    Action::Float { format, .. } if self.floats.len() < MOST => self.floats.push(format.decode(bits)),
                    Action::Float { .. } => {}
                    _ => self.ints.push(crate::semantics::signed(bits, op.ty.bits())),
                }
            }
        }
        for block in &code.blocks {
            if let Exit::Switch { value, cases, .. } = &block.exit {
                self.ints.extend(cases.iter().map(|&(case, _)| crate::semantics::signed(case, value.ty.bits())));
            }
        }
        self.ints = self.ints.iter().copied().collect::<indexmap::IndexSet<_>>().into_iter().take(MOST).collect();
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Data {
    pub seed: u64,
    pub distribution: Distribution,
    pub aliasing: Aliasing,
    pub poison: Poison,
    /// Whether events write what they may.
    pub calls_write: bool,
}

/// Which of the values from memory and from calls are poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Poison {
    None,
    /// Some that the source does not read, such as those behind an early exit. This makes no input useless.
    Unread,
    /// Also some of those that some of its ops read.
    Scattered,
}

/// How the pointers that come from memory and from calls lie to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Aliasing {
    Apart,
    /// Many are the same.
    Equal,
    /// They lie a few elements apart.
    Overlapping,
}

pub(crate) fn mix(a: u64, b: u64) -> u64 {
    fastrand::Rng::with_seed(a ^ b.wrapping_mul(0x9e37_79b9_7f4a_7c15)).u64(..)
}

fn pick<T: Copy>(choices: &[T], noise: u64) -> T {
    choices[(noise % choices.len() as u64) as usize]
}

/// An end of the range of `bits` bits or of a narrower width, or a neighbour of one.
pub(crate) fn extreme(noise: u64, bits: u8) -> i128 {
    let width = pick(&[bits, bits, bits, 8, 16, 32], noise >> 8).min(bits);
    let half = 1i128.wrapping_shl(u32::from(width) - 1);
    let end = pick(&[half, half, half.wrapping_neg(), half.wrapping_mul(2), 0], noise >> 16);
    end.wrapping_add(pick(&[0, 0, -1, -1, 1, -2], noise >> 32))
}

impl Data {
    pub const PLAIN: Data = Data {
        seed: 0,
        distribution: Distribution::Positive,
        aliasing: Aliasing::Apart,
        poison: Poison::None,
        calls_write: false,
    };

    pub fn has_null_at(self, address: u64) -> bool {
        self.distribution != Distribution::Positive && mix(self.seed, address).is_multiple_of(32)
    }

    /// For what the op at `op` finds at `place`.
    #[inline]
    pub fn has_poison_at(self, is_target: bool, op: u32, place: u64) -> bool {
        match self.poison {
            Poison::None => false,
            _ if is_target => self.seed & 8 == 0 || mix(!self.seed, place).is_multiple_of(2),
            Poison::Unread => false,
            // Poison that decides a branch wastes the input, so each input spares other ops.
            Poison::Scattered => {
                let one_in = pick(&[3, 6, 6, 24], self.seed >> 16);
                mix(self.seed, op.into()).is_multiple_of(2) && mix(!self.seed, place).is_multiple_of(one_in)
            }
        }
    }

    /// The bits of the integer or float at `place`, which is an address or any other key. `object` groups places.
    #[inline]
    pub fn value(self, constants: &Constants, object: u64, place: u64, ty: Scalar) -> u128 {
        const STRIPE_BYTES: u64 = 256;
        let group = if self.distribution == Distribution::Striped { place / STRIPE_BYTES } else { object };
        let (mut noise, shared) = (mix(self.seed, place), mix(self.seed, group));
        let mut distribution = match self.distribution {
            Distribution::Mixed | Distribution::Striped => {
                pick(&Distribution::ALL[..Distribution::ALL.len() - 1], shared)
            }
            plain => plain,
        };
        match distribution {
            Distribution::Spiked => {
                distribution = if noise >> 60 == 0 { Distribution::Extreme } else { Distribution::Small }
            }
            Distribution::Sparse if noise >> 60 == 0 => {
                distribution = pick(&[Distribution::Boundary, Distribution::Small], noise >> 50)
            }
            Distribution::Sparse | Distribution::Level => {
                (distribution, noise) =
                    (pick(&[Distribution::Boundary, Distribution::Small, Distribution::Positive], shared >> 50), shared)
            }
            _ => {}
        }
        let element = (place / ty.bytes() as u64) as i128;
        match ty {
            Scalar::Float(format) => match float(distribution, constants, [noise, shared], element, format) {
                number if number.is_nan() => nan(format, noise >> 40),
                number => format.encode(number),
            },
            _ => truncate(int(distribution, constants, [noise, shared], element, ty.bits()) as u128, ty.bits()),
        }
    }
}

/// Quiet or signalling, and of either sign.
fn nan(format: Format, noise: u64) -> u128 {
    let quiet = format.encode(f64::NAN);
    pick(&[quiet, quiet, quiet | format.sign(), format.infinity() | 1], noise)
}

#[inline]
fn int(distribution: Distribution, constants: &Constants, [noise, shared]: [u64; 2], element: i128, bits: u8) -> i128 {
    let small = i128::from((noise >> 8) % 12) - 4;
    match distribution {
        _ if bits == 1 => (noise >> 20).into(),
        Distribution::Positive => 1 + i128::from(noise % 23),
        Distribution::Boundary if !constants.ints.is_empty() && noise >> 62 != 0 => {
            pick(&constants.ints, noise).wrapping_add(pick(&[0, 0, -1, 1], noise >> 32))
        }
        Distribution::Wide => i128::from(noise) << 64 | i128::from(noise.rotate_left(23)),
        Distribution::Extreme => extreme(noise, bits),
        Distribution::Alternating if element % 2 == 0 => (i128::MAX >> (128 - bits)) / 4 * 3 + small,
        Distribution::Alternating => (i128::MAX >> (128 - bits)) / 4 * -3 + small,
        Distribution::Units => pick(&[1, 1, 1, 1, -1, -1, 3], noise),
        Distribution::Scaled => i128::from(noise as i64) >> (64 - bits.min(64) + (noise >> 8) as u8 % bits.min(64)),
        Distribution::Ramp => ((element + 2048) % 4096 - 2048) * pick(&[1, -1], shared),
        Distribution::Zeros => (noise >> 61 == 0).into(),
        Distribution::Counts => (noise % (3 * constants.width + 8)).into(),
        _ => small,
    }
}

#[inline]
fn float(
    distribution: Distribution,
    constants: &Constants,
    [noise, shared]: [u64; 2],
    element: i128,
    format: Format,
) -> f64 {
    let greatest = format.decode(format.infinity() - 1);
    let fraction = (noise >> 11) as f64 / (1u64 << 52) as f64 - 1.0;
    match distribution {
        Distribution::Boundary if !constants.floats.is_empty() && noise >> 62 != 0 => {
            pick(&constants.floats, noise) + pick(&[0.0, 0.0, -0.5, 0.5], noise >> 32)
        }
        Distribution::Wide => fraction * 100.0,
        Distribution::Extreme => {
            pick(&[f64::NAN, f64::NAN, f64::INFINITY, greatest, 0.0, format.decode(1), 1.0, 2147483648.0], noise)
                * pick(&[1.0, -1.0], noise >> 32)
        }
        Distribution::Alternating => {
            (16_777_216f64).min(greatest / 4.0) * pick(&[1.0, 0.0, -1.0, 0.0], element as u64) + (noise % 4) as f64
        }
        Distribution::Units => pick(&[1.0, 1.0, -1.0, 2.0, 0.5], noise),
        Distribution::Scaled => fraction * f64::from(1u32 << (noise % 24)) / 256.0,
        Distribution::Zeros => pick(&[0.0, -0.0], noise),
        Distribution::Boundary => int(Distribution::Small, constants, [noise, shared], element, 32) as f64 / 2.0,
        _ => int(distribution, constants, [noise, shared], element, 32) as f64 / 2.0,
    }
}
