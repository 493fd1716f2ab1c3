//! What a term's form alone says of its value, whatever the facts are.

use super::intervals::{Extent, Interval, length, mask};
use super::terms::{Linear, Node, Term, Terms};
use crate::semantics::{IntOp, signed};

/// Wider terms have no interval, so a product of two ends fits an `i128`, or is seen not to.
const MOST_BITS: u8 = 64;

impl Terms {
    pub fn ones(&self, term: Term) -> u128 {
        self.extent(term).ones
    }

    /// Its least and greatest value as a number of either kind. `None` if it is too wide.
    pub fn interval(&self, term: Term, is_signed: bool) -> Option<Interval> {
        let bits = Some(self.bits(term)).filter(|&bits| bits <= MOST_BITS)?;
        Some(self.extent(term).interval.wrapped(bits, is_signed).unwrap_or(Interval::of_type(bits, is_signed)))
    }

    /// Whether its interval is that of a signed number.
    pub fn may_be_negative(&self, term: Term) -> bool {
        self.extent(term).interval.least < 0
    }

    /// Of a sum in the integers, with signed coefficients, and each atom as its own interval has it.
    pub fn exact_sum(&self, sum: &Linear, bits: u8) -> Option<Interval> {
        let start = Some(Interval::only(signed(sum.constant, bits))).filter(|_| bits <= MOST_BITS)?;
        sum.terms.iter().try_fold(start, |all, &(atom, by)| {
            all.combined(IntOp::Add, self.extent(atom).interval.combined(IntOp::Mul, Interval::only(signed(by, bits)))?)
        })
    }

    pub fn exact_product(&self, factors: &[Term]) -> Option<Interval> {
        let one = Some(Interval::only(1)).filter(|_| self.bits(factors[0]) <= MOST_BITS)?;
        factors.iter().try_fold(one, |all, &factor| all.combined(IntOp::Mul, self.extent(factor).interval))
    }

    pub(super) fn measure(&self, node: &Node, bits: u8) -> Extent {
        let mut ones = self.possible_ones(node, bits) & mask(bits);
        if bits > MOST_BITS {
            return Extent { ones, interval: Interval::only(0) };
        }
        let by_ones = Interval { least: 0, most: ones as i128 };
        let exact = self.possible_values(node, bits);
        let [as_signed, as_unsigned] = [true, false].map(|is_signed| exact?.wrapped(bits, is_signed));
        let interval = match (as_signed, as_unsigned) {
            (Some(interval), _) if interval.least < 0 && ones >> (bits - 1) == 1 => interval,
            (_, Some(interval)) => Interval { most: interval.most.min(by_ones.most), ..interval },
            _ => by_ones,
        };
        if interval.least >= 0 {
            ones &= mask(length(interval.most as u128));
        }
        Extent { ones, interval }
    }

    fn possible_ones(&self, node: &Node, bits: u8) -> u128 {
        match *node {
            Node::Constant(value) => value,
            Node::Sum(ref sum) => sum.terms.iter().fold(sum.constant, |all, &(atom, by)| {
                let ones = self.ones(atom);
                let own = if by.is_power_of_two() { ones << by.trailing_zeros() } else { from_lowest(ones, by) };
                // A carry may reach any bit above the lowest that both may have.
                all | own | from_lowest(all & own, 1)
            }),
            Node::Many(IntOp::And, ref members) => members.iter().fold(u128::MAX, |all, &it| all & self.ones(it)),
            Node::Many(op, ref members) if op != IntOp::Mul => members.iter().fold(0, |all, &it| all | self.ones(it)),
            Node::Int(IntOp::LShr, a, by) => match self.value(by) {
                Some(by) if by < bits.into() => self.ones(a) >> by,
                _ => mask(length(self.ones(a))),
            },
            Node::Resize { signed: true, a } if self.ones(a) >> (self.bits(a) - 1) == 1 => {
                self.ones(a) | !mask(self.bits(a))
            }
            Node::Resize { a, .. } => self.ones(a),
            Node::Ite(_, then, otherwise) => self.ones(then) | self.ones(otherwise),
            _ => u128::MAX,
        }
    }

    /// An interval with a number that has the term's bits.
    fn possible_values(&self, node: &Node, bits: u8) -> Option<Interval> {
        match *node {
            Node::Constant(value) => Some(Interval::only(signed(value, bits))),
            Node::Sum(ref sum) => self.exact_sum(sum, bits),
            Node::Many(IntOp::Mul, ref factors) => self.exact_product(factors),
            Node::Many(op @ (IntOp::SMin | IntOp::SMax | IntOp::UMin | IntOp::UMax), ref members) => {
                let pick = if matches!(op, IntOp::SMin | IntOp::UMin) { i128::min } else { i128::max };
                let each = members.iter().filter_map(|&it| self.interval(it, matches!(op, IntOp::SMin | IntOp::SMax)));
                let all = each.reduce(|a, b| Interval { least: pick(a.least, b.least), most: pick(a.most, b.most) })?;
                let is_magnitude = op == IntOp::SMax
                    && all.least > Interval::of_type(bits, true).least
                    && matches!(members[..], [a, b] if self.are_opposite(a, b));
                Some(if is_magnitude { Interval { least: all.least.max(0), ..all } } else { all })
            }
            Node::Int(op @ (IntOp::LShr | IntOp::AShr), a, by) => {
                let (whole, by) =
                    (self.interval(a, op == IntOp::AShr)?, self.value(by).filter(|&by| by < bits.into())?);
                Some(Interval { least: whole.least >> by, most: whole.most >> by })
            }
            Node::Resize { signed, a } if self.bits(a) < bits => self.interval(a, signed),
            Node::Resize { a, .. } => self.interval(a, self.may_be_negative(a)),
            Node::Ite(_, then, otherwise) => Some(self.extent(then).interval.hull(self.extent(otherwise).interval)),
            _ => None,
        }
    }

    pub fn are_opposite(&self, a: Term, b: Term) -> bool {
        self.linear(a).plus_in(&self.linear(b), 1, self.bits(a)) == Linear::default()
    }
}

/// The bits that a product may have: none below the lowest of its factors together.
fn from_lowest(ones: u128, by: u128) -> u128 {
    u128::MAX.checked_shl(ones.trailing_zeros() + by.trailing_zeros()).unwrap_or(0)
}
