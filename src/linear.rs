//! A constant plus multiples of atoms, in wrapping arithmetic.

/// A number that wraps.
pub(crate) trait Coefficient: Copy + PartialEq + Default {
    fn add(self, other: Self) -> Self;
    fn multiply(self, other: Self) -> Self;
}

impl Coefficient for i64 {
    fn add(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    fn multiply(self, other: Self) -> Self {
        self.wrapping_mul(other)
    }
}

impl Coefficient for u128 {
    fn add(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    fn multiply(self, other: Self) -> Self {
        self.wrapping_mul(other)
    }
}

/// Its terms are sorted and none has the coefficient 0, so equal forms compare equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Linear<Atom, Number> {
    pub constant: Number,
    pub terms: Vec<(Atom, Number)>,
}

impl<Atom, Number: Default> Default for Linear<Atom, Number> {
    fn default() -> Self {
        Linear { constant: Number::default(), terms: Vec::new() }
    }
}

impl<Atom: Clone + Ord, Number: Coefficient> Linear<Atom, Number> {
    /// An atom may stand in several of `terms`.
    pub fn new(constant: Number, terms: impl IntoIterator<Item = (Atom, Number)>) -> Self {
        let mut terms: Vec<_> = terms.into_iter().collect();
        terms.sort_by(|a, b| a.0.cmp(&b.0));
        terms.dedup_by(|later, first| {
            let is_same = later.0 == first.0;
            if is_same {
                first.1 = first.1.add(later.1);
            }
            is_same
        });
        terms.retain(|term| term.1 != Number::default());
        Linear { constant, terms }
    }

    /// `self + scale * other`.
    pub fn plus(&self, other: &Self, scale: Number) -> Self {
        let scaled = other.terms.iter().map(|(atom, coefficient)| (atom.clone(), coefficient.multiply(scale)));
        Linear::new(self.constant.add(other.constant.multiply(scale)), self.terms.iter().cloned().chain(scaled))
    }

    pub fn as_constant(&self) -> Option<Number> {
        self.terms.is_empty().then_some(self.constant)
    }
}
