//! Seeded values for memory, live-ins and the results of calls. A value depends only on the seed and on its place.

use crate::code::{Action, Code, Exit, FloatOp, Format, IntOp, Preset, Scalar, truncate};

/// What one input's values are like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mood {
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
    /// Each object has one of the moods above.
    Mixed,
}

impl Mood {
    pub const ALL: [Mood; 15] = {
        use Mood::*;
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
    /// Those of the scalar code, whose loads give memory its first values.
    pub load_ranges: rustc_hash::FxHashMap<u32, Vec<(i128, i128)>>,
}

impl Constants {
    /// `value`, moved into the range of the load at `op` if it has one, so that an array of `bool` is not all invalid.
    pub fn fit_for_load(&self, op: u32, value: u128, bits: u8) -> u128 {
        let Some(ranges) = self.load_ranges.get(&op) else { return value };
        let above = |low: i128, value: u128| truncate(value.wrapping_sub(low as u128), bits);
        if ranges.iter().any(|&(low, high)| above(low, value) < above(low, high as u128)) {
            return value;
        }
        let (low, high) = pick(ranges, value as u64);
        let step = above(low, value).checked_rem(above(low, high as u128)).unwrap_or(0);
        truncate((low as u128).wrapping_add(step), bits)
    }

    pub fn add_those_of(&mut self, code: &Code) {
        const MOST: usize = 64;
        let known: rustc_hash::FxHashMap<_, _> = code
            .presets
            .iter()
            .filter_map(|(slot, it)| if let Preset::Bits(bits) = it { Some((slot.register, *bits)) } else { None })
            .collect();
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
                    _ => self.ints.push(crate::code::signed(bits, op.ty.bits())),
                }
            }
        }
        for block in &code.blocks {
            if let Exit::Switch { value, cases, .. } = &block.exit {
                self.ints.extend(cases.iter().map(|&(case, _)| crate::code::signed(case, value.ty.bits())));
            }
        }
        self.ints = self.ints.iter().copied().collect::<indexmap::IndexSet<_>>().into_iter().take(MOST).collect();
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Data {
    pub seed: u64,
    pub mood: Mood,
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
    /// The bits of the integer or float at `place`, which is an address or any other key. `object` groups places.
    #[inline]
    pub fn value(self, constants: &Constants, object: u64, place: u64, ty: Scalar) -> u128 {
        let (mut noise, shared) = (mix(self.seed, place), mix(self.seed, object));
        let mut mood =
            if self.mood == Mood::Mixed { pick(&Mood::ALL[..Mood::ALL.len() - 1], shared) } else { self.mood };
        match mood {
            Mood::Spiked => mood = if noise >> 60 == 0 { Mood::Extreme } else { Mood::Small },
            Mood::Sparse if noise >> 60 == 0 => mood = pick(&[Mood::Boundary, Mood::Small], noise >> 50),
            Mood::Sparse | Mood::Level => {
                (mood, noise) = (pick(&[Mood::Boundary, Mood::Small, Mood::Positive], shared >> 50), shared)
            }
            _ => {}
        }
        let element = (place / ty.bytes() as u64) as i128;
        match ty {
            Scalar::Float(format) => format.encode(float(mood, constants, [noise, shared], element, format)),
            _ => truncate(int(mood, constants, [noise, shared], element, ty.bits()) as u128, ty.bits()),
        }
    }
}

#[inline]
fn int(mood: Mood, constants: &Constants, [noise, shared]: [u64; 2], element: i128, bits: u8) -> i128 {
    let small = i128::from((noise >> 8) % 12) - 4;
    match mood {
        _ if bits == 1 => (noise >> 20).into(),
        Mood::Positive => 1 + i128::from(noise % 23),
        Mood::Boundary if !constants.ints.is_empty() && noise >> 62 != 0 => {
            pick(&constants.ints, noise).wrapping_add(pick(&[0, 0, -1, 1], noise >> 32))
        }
        Mood::Wide => i128::from(noise) << 64 | i128::from(noise.rotate_left(23)),
        Mood::Extreme => extreme(noise, bits),
        Mood::Alternating if element % 2 == 0 => (i128::MAX >> (128 - bits)) / 4 * 3 + small,
        Mood::Alternating => (i128::MAX >> (128 - bits)) / 4 * -3 + small,
        Mood::Units => pick(&[1, 1, 1, 1, -1, -1, 3], noise),
        Mood::Scaled => i128::from(noise as i64) >> (64 - bits.min(64) + (noise >> 8) as u8 % bits.min(64)),
        Mood::Ramp => ((element + 2048) % 4096 - 2048) * pick(&[1, -1], shared),
        Mood::Zeros => (noise >> 61 == 0).into(),
        Mood::Counts => (noise % (3 * constants.width + 8)).into(),
        _ => small,
    }
}

#[inline]
fn float(mood: Mood, constants: &Constants, [noise, shared]: [u64; 2], element: i128, format: Format) -> f64 {
    let greatest = format.decode(format.infinity() - 1);
    let fraction = (noise >> 11) as f64 / (1u64 << 52) as f64 - 1.0;
    match mood {
        Mood::Boundary if !constants.floats.is_empty() && noise >> 62 != 0 => {
            pick(&constants.floats, noise) + pick(&[0.0, 0.0, -0.5, 0.5], noise >> 32)
        }
        Mood::Wide => fraction * 100.0,
        Mood::Extreme => {
            pick(&[f64::NAN, f64::NAN, f64::INFINITY, greatest, 0.0, format.decode(1), 1.0, 2147483648.0], noise)
                * pick(&[1.0, -1.0], noise >> 32)
        }
        Mood::Alternating => {
            (16_777_216f64).min(greatest / 4.0) * pick(&[1.0, 0.0, -1.0, 0.0], element as u64) + (noise % 4) as f64
        }
        Mood::Units => pick(&[1.0, 1.0, -1.0, 2.0, 0.5], noise),
        Mood::Scaled => fraction * f64::from(1u32 << (noise % 24)) / 256.0,
        Mood::Zeros => pick(&[0.0, -0.0], noise),
        Mood::Boundary => int(Mood::Small, constants, [noise, shared], element, 32) as f64 / 2.0,
        _ => int(mood, constants, [noise, shared], element, 32) as f64 / 2.0,
    }
}
