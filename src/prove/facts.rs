//! What one case takes for true, in forms that simplify terms: replacements, and ranges.
//!
//! Each follows from an assumption that the solver is given too, so forgetting one costs only time.

use rustc_hash::FxHashMap;

use super::atoms::Term;
use crate::obligation::Assumption;
use crate::semantics::{signed, truncate};

/// Why a fact holds. No fact enters a proof without one.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Ground {
    /// A branch on the way here has tested it.
    Guard,
    /// The source would be undefined without it.
    SourceIsDefined,
    /// An attribute or a definition states it.
    Stated,
    /// The source accesses the object, and no object wraps round or fills half of the address space.
    Access,
    /// It is required where the loop is entered, and after each step.
    Invariant,
    /// Another case of the proof takes its denial.
    Case,
    /// The solver has shown that it follows from the others.
    Derived,
    Assumed(Assumption),
}

/// What a scope has changed, with what was there before.
#[derive(Clone, Debug)]
pub(super) enum Change {
    Assumption,
    Replacement(Term, Option<Term>),
    Range((Term, bool), Option<(i128, i128)>),
    Moved(Term, Option<(i128, Term)>),
    Substitution,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cast {
    Field { from: u8, width: u8 },
    Extension { to: u8, signed: bool },
}

/// Where a scope began.
#[derive(Clone, Copy)]
pub(super) struct Mark(usize);

#[derive(Clone, Debug, Default)]
pub(super) struct Facts {
    pub trail: Vec<Change>,
    /// Those that have been worked out since the facts last changed.
    pub casts: FxHashMap<(Term, Cast), Term>,
    pub assumptions: Vec<Term>,
    pub replacements: FxHashMap<Term, Term>,
    /// The least and the greatest value of a term, as a signed or an unsigned number.
    pub ranges: FxHashMap<(Term, bool), (i128, i128)>,
    /// By term: a constant, and its sum with that, which has a range.
    pub moved: FxHashMap<Term, (i128, Term)>,
    /// How many terms of more than one bit have a replacement. What was computed before one was added is out of date.
    pub substitutions: usize,
    /// No term of more than one bit is replaced, since what has been computed will not be computed again.
    pub keeps_terms: bool,
}

impl Facts {
    pub fn replacement(&self, term: Term) -> Term {
        self.replacements.get(&term).copied().unwrap_or(term)
    }

    /// `value` must be known to equal `term`.
    pub fn replace(&mut self, term: Term, value: Term) {
        self.casts = FxHashMap::default();
        let before = self.replacements.insert(term, value);
        self.trail.push(Change::Replacement(term, before));
    }

    pub fn mark(&self) -> Mark {
        Mark(self.trail.len())
    }

    /// Forgets all that was learnt since `mark`.
    pub fn rewind(&mut self, mark: Mark) {
        fn restore<K: std::hash::Hash + Eq, V>(map: &mut FxHashMap<K, V>, key: K, before: Option<V>) {
            match before {
                Some(value) => map.insert(key, value),
                None => map.remove(&key),
            };
        }
        self.casts = FxHashMap::default();
        for change in self.trail.split_off(mark.0).into_iter().rev() {
            match change {
                Change::Substitution => self.substitutions -= 1,
                Change::Assumption => _ = self.assumptions.pop(),
                Change::Replacement(term, before) => restore(&mut self.replacements, term, before),
                Change::Range(key, before) => restore(&mut self.ranges, key, before),
                Change::Moved(term, before) => restore(&mut self.moved, term, before),
            }
        }
    }

    pub fn excludes(&self, term: Term, value: u128, bits: u8) -> bool {
        let is_outside = |term, value: u128| {
            let numbers = [(true, signed(value, bits)), (false, value as i128)];
            numbers.iter().any(|&(is_signed, number)| {
                self.ranges.get(&(term, is_signed)).is_some_and(|it| number < it.0 || number > it.1)
            })
        };
        is_outside(term, value)
            || self
                .moved
                .get(&term)
                .is_some_and(|&(offset, sum)| is_outside(sum, truncate(value.wrapping_add(offset as u128), bits)))
    }
}
