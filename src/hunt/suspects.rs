//! The loops that have gone wrong, and which of them to shrink next.
//!
//! Most have a fault that has been found already, and shrinking takes seconds. So the next is the one that has the
//! least of what any shrunk loop has.

use super::patterns::{Frequencies, Patterns};
use super::sources::Provenance;
use crate::reduce::Case;

const MOST_WAITING: usize = 400;
/// A loop with more than this of a shrunk one most likely has the same fault.
const FAMILIAR: f64 = 0.9;

/// How much less familiar a mild fault must look to be shrunk before one that a CPU can show.
const MILDNESS: f64 = 0.15;

pub(super) struct Suspect<S> {
    pub case: Case<S>,
    pub provenance: Provenance,
    pub patterns: Patterns,
    pub is_mild: bool,
}

pub(super) struct Suspects<S> {
    waiting: Vec<Suspect<S>>,
    /// Of each loop that has been chosen, before and after it was shrunk.
    known: Vec<Patterns>,
    /// Of all loops that were tried.
    pub frequencies: Frequencies,
}

impl<S> Suspects<S> {
    pub fn new() -> Self {
        Suspects { waiting: Vec::new(), known: Vec::new(), frequencies: Frequencies::default() }
    }

    pub fn add(&mut self, suspect: Suspect<S>) {
        self.waiting.push(suspect);
    }

    pub fn note_shrunk(&mut self, patterns: Patterns) {
        self.known.push(patterns);
    }

    /// At most `count`, of which one may be familiar if `takes_familiar`: another fault may hide behind the same looks.
    pub fn choose(&mut self, count: usize, takes_familiar: bool) -> Vec<Suspect<S>> {
        let familiarity = |suspect: &Suspect<S>, known: &[Patterns]| {
            known.iter().map(|known| self.frequencies.share(known, &suspect.patterns)).fold(0.0, f64::max)
        };
        let mut ranked: Vec<_> = self.waiting.drain(..).map(|it| (familiarity(&it, &self.known), it)).collect();
        let mut chosen = Vec::new();
        while chosen.len() < count && !ranked.is_empty() {
            let rank = |(known, it): &(f64, Suspect<S>)| if it.is_mild { known + MILDNESS } else { *known };
            ranked.sort_by(|a, b| rank(a).total_cmp(&rank(b)).then(a.1.case.ir.len().cmp(&b.1.case.ir.len())));
            if ranked[0].0 > FAMILIAR && !(takes_familiar && chosen.is_empty()) {
                break;
            }
            let (_, next) = ranked.remove(0);
            for (known, suspect) in &mut ranked {
                *known = known.max(self.frequencies.share(&next.patterns, &suspect.patterns));
            }
            self.known.push(next.patterns.clone());
            chosen.push(next);
        }
        self.waiting = ranked.into_iter().take(MOST_WAITING).map(|(_, suspect)| suspect).collect();
        chosen
    }
}
