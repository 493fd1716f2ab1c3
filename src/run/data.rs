//! Seeded values for a loop's inputs, chosen so that its comparisons come out both ways.

use super::memory::Memory;
use super::value::{Val, rounded};
use crate::ir::{Type, sign_extend};

/// What one input's numbers are like.
#[derive(Clone, Copy, Debug)]
enum Mood {
    Small,
    /// Near the constants that the loop compares with.
    Boundary,
    /// Fit for indices, divisors and shift amounts.
    Positive,
    Wide,
    /// One value nearly everywhere, so that the outcome of a search rests on a single iteration.
    Sparse(i128),
}

#[derive(Clone, Debug)]
pub(super) struct Data {
    rng: fastrand::Rng,
    mood: Mood,
    constants: Vec<i128>,
    /// Floats that add up exactly in any order, for loops that may reassociate.
    exact_floats: bool,
}

impl Data {
    pub fn new(seed: u64, constants: &[i128], exact_floats: bool) -> Data {
        let mut rng = fastrand::Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let usual = rng.choice(constants).map_or(1, |constant| constant.wrapping_add(rng.i128(-1..=1)));
        let mood = [
            Mood::Small,
            Mood::Positive,
            Mood::Boundary,
            Mood::Wide,
            Mood::Sparse(usual),
            Mood::Sparse(rng.i128(1..4)),
        ][seed as usize % 6];
        Data { rng, mood, constants: constants.to_vec(), exact_floats }
    }

    fn integer(&mut self, bits: u32) -> i128 {
        let rng = &mut self.rng;
        match self.mood {
            _ if bits == 1 => rng.i128(..),
            Mood::Sparse(usual) if rng.u8(..12) > 0 => usual,
            Mood::Boundary if !self.constants.is_empty() && rng.u8(..4) > 0 => {
                self.constants[rng.usize(..self.constants.len())].wrapping_add([0, 0, -1, 1][rng.usize(..4)])
            }
            Mood::Positive => rng.i128(1..24),
            Mood::Wide if bits <= 16 => rng.i128(..),
            Mood::Wide => rng.i128(-5000..5000),
            _ => rng.i128(-4..8),
        }
    }

    /// A pointer gets an allocation of its own, called `name`.
    pub fn value(&mut self, ty: &Type, bits: u32, memory: &mut Memory, name: impl FnOnce(&Memory) -> String) -> Val {
        match ty {
            Type::Ptr(_) => Val::Int(memory.allocate(name(memory), 0, true).into()),
            Type::Float(_) if self.exact_floats => Val::Float((self.integer(8) % 64) as f64 / 2.0),
            Type::Float(_) => {
                Val::Float(rounded((self.integer(8) % 256) as f64 * [1.0, 0.37, 0.013][self.rng.usize(..3)], bits))
            }
            _ => Val::Int(sign_extend(self.integer(bits), bits)),
        }
    }
}
