//! Polynomials over a loop's invariants and iteration counters, in wrapping 64-bit arithmetic.

use smallvec::SmallVec;

use crate::diagnostic::excerpt;
use crate::plan::{NodeId, Plan, ValueId};

/// Larger polynomials are given up on, which keeps the analysis linear.
const MOST_TERMS: usize = 12;
const MOST_FACTORS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Factor {
    /// An invariant, zero-extended if `unsigned` and otherwise sign-extended.
    Value { value: ValueId, unsigned: bool },
    /// The number of iterations that a loop region has finished.
    Counter(NodeId),
}

pub(super) type Product = SmallVec<[Factor; 2]>;

pub(super) type Sum = crate::linear::Linear<Product, i64>;

impl From<i64> for Sum {
    fn from(constant: i64) -> Sum {
        Sum { constant, terms: Vec::new() }
    }
}

impl From<Factor> for Sum {
    fn from(factor: Factor) -> Sum {
        Sum { constant: 0, terms: vec![(SmallVec::from_slice(&[factor]), 1)] }
    }
}

impl Sum {
    /// A product of no factors adds to the constant.
    fn of(constant: i64, terms: impl Iterator<Item = (Product, i64)>) -> Sum {
        let (numbers, terms): (Vec<_>, Vec<_>) = terms.partition(|term| term.0.is_empty());
        Sum::new(numbers.iter().fold(constant, |sum, number| sum.wrapping_add(number.1)), terms)
    }

    pub fn times(&self, other: &Sum) -> Sum {
        let all = |sum: &'_ Sum| sum.terms.iter().cloned().chain([(Product::new(), sum.constant)]).collect::<Vec<_>>();
        let (left, right) = (all(self), all(other));
        let products = left.iter().flat_map(|a| {
            right.iter().map(|b| {
                let mut product: Product = a.0.iter().chain(&b.0).copied().collect();
                product.sort_unstable();
                (product, a.1.wrapping_mul(b.1))
            })
        });
        Sum::of(0, products)
    }

    /// Whether it is small, and linear in the counters.
    pub fn is_affine(&self) -> bool {
        let counters = |product: &Product| product.iter().filter(|factor| matches!(factor, Factor::Counter(_))).count();
        self.terms.len() <= MOST_TERMS
            && self.terms.iter().all(|term| term.0.len() <= MOST_FACTORS && counters(&term.0) <= 1)
    }

    /// The value when `region`'s counter is 0, and what each of its iterations adds.
    pub fn split(&self, region: NodeId) -> (Sum, Sum) {
        let counter = Factor::Counter(region);
        let (moving, fixed): (Vec<_>, Vec<_>) = self.terms.iter().cloned().partition(|term| term.0.contains(&counter));
        let without = |(product, coefficient): (Product, i64)| {
            (product.into_iter().filter(|&it| it != counter).collect(), coefficient)
        };
        (Sum { constant: self.constant, terms: fixed }, Sum::of(0, moving.into_iter().map(without)))
    }

    /// Such as `4 * %n - 8`.
    pub fn describe(&self, plan: &Plan) -> String {
        let factor = |factor: &Factor| match *factor {
            Factor::Value { value, .. } => excerpt(plan[value].ir_text().unwrap_or("?")).into_owned(),
            Factor::Counter(region) => format!("(iteration of {})", excerpt(plan[plan.entry_block(region)].name())),
        };
        let constant = (self.constant != 0 || self.terms.is_empty()).then(|| (Product::new(), self.constant));
        let mut text = String::new();
        for (product, coefficient) in self.terms.iter().chain(&constant) {
            let size = coefficient.unsigned_abs();
            let number = (size != 1 || product.is_empty()).then(|| size.to_string());
            text += match (text.is_empty(), *coefficient < 0) {
                (true, false) => "",
                (true, true) => "-",
                (false, false) => " + ",
                (false, true) => " - ",
            };
            text += &number.into_iter().chain(product.iter().map(factor)).collect::<Vec<_>>().join(" * ");
        }
        text
    }

    /// The loops whose counters it has.
    pub fn counters(&self) -> impl Iterator<Item = NodeId> {
        self.terms
            .iter()
            .flat_map(|term| &term.0)
            .filter_map(|factor| if let Factor::Counter(region) = factor { Some(*region) } else { None })
    }
}
