//! Sums of integers that do not wrap. As a constraint, a sum says that it is not negative.

use smallvec::SmallVec;

/// Why a search has come to no answer: a number has outgrown 128 bits, or the work is used up.
pub(super) struct TooHard;

pub(super) type Unknown = usize;

/// Its terms are sorted, and none has the coefficient 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Sum {
    pub terms: SmallVec<[(Unknown, i128); 3]>,
    pub constant: i128,
}

pub(super) fn multiply_add(a: i128, b: i128, c: i128) -> Result<i128, TooHard> {
    // The least number is left out, so that each has an opposite.
    a.checked_mul(b).and_then(|product| product.checked_add(c)).filter(|&it| it != i128::MIN).ok_or(TooHard)
}

pub(super) fn gcd(mut a: i128, mut b: i128) -> i128 {
    while b != 0 && a != 1 {
        (a, b) = (b, a % b);
    }
    a.abs()
}

impl Sum {
    pub fn constant(constant: i128) -> Sum {
        Sum { terms: SmallVec::new(), constant }
    }

    pub fn of(unknown: Unknown) -> Sum {
        Sum { terms: SmallVec::from_slice(&[(unknown, 1)]), constant: 0 }
    }

    /// `own * self + scale * other`.
    pub fn combined(&self, own: i128, other: &Sum, scale: i128) -> Result<Sum, TooHard> {
        let mut sum = Sum::constant(multiply_add(self.constant, own, multiply_add(other.constant, scale, 0)?)?);
        let (mut left, mut right) = (self.terms.iter().peekable(), other.terms.iter().peekable());
        while let Some(unknown) = left.peek().into_iter().chain(right.peek()).map(|it| it.0).min() {
            let a = left.next_if(|it| it.0 == unknown).map_or(0, |it| it.1);
            let b = right.next_if(|it| it.0 == unknown).map_or(0, |it| it.1);
            match multiply_add(a, own, multiply_add(b, scale, 0)?)? {
                0 => {}
                coefficient => sum.terms.push((unknown, coefficient)),
            }
        }
        Ok(sum)
    }

    pub fn plus(&self, other: &Sum, scale: i128) -> Result<Sum, TooHard> {
        self.combined(1, other, scale)
    }

    pub fn offset(mut self, by: i128) -> Result<Sum, TooHard> {
        self.constant = multiply_add(by, 1, self.constant)?;
        Ok(self)
    }

    /// The constraint that holds just where this one does not.
    pub fn denied(&self) -> Result<Sum, TooHard> {
        Sum::constant(-1).plus(self, -1)
    }

    /// The same constraint on integers, with coefficients that have no common divisor.
    pub fn tightened(mut self) -> Sum {
        let divisor = self.terms.iter().fold(0, |all, term| gcd(term.1.abs(), all));
        if divisor > 1 {
            self.terms.iter_mut().for_each(|term| term.1 /= divisor);
            self.constant = self.constant.div_euclid(divisor);
        }
        self
    }

    pub fn coefficient(&self, unknown: Unknown) -> i128 {
        self.terms.iter().find(|term| term.0 == unknown).map_or(0, |term| term.1)
    }

    /// Whether the terms of the two cancel.
    pub fn opposes(&self, other: &Sum) -> bool {
        self.terms.len() == other.terms.len()
            && self.terms.iter().zip(&other.terms).all(|(a, b)| a.0 == b.0 && a.1 == -b.1)
    }

    pub fn at(&self, values: &[i128]) -> Result<i128, TooHard> {
        self.terms.iter().try_fold(self.constant, |all, &(unknown, by)| multiply_add(values[unknown], by, all))
    }
}

pub(super) const MOST_BITS: u8 = 64;

/// Where a mask's ones begin and end, if they are side by side.
pub(super) fn run_of_ones(mask: u128) -> Option<(u8, u8)> {
    let (low, high) = (mask.trailing_zeros(), 128 - mask.leading_zeros());
    (mask != 0 && mask.count_ones() == high - low).then_some((low as u8, high as u8))
}
