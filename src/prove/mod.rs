//! Shows that the target refines the source for all data.
//!
//! `walk` goes through two whole functions, and proves the steps that have no loop. A step with a loop is proved by
//! `induct` for every trip count, or else by `bounded` up to a bound. All three run the semantics on symbols, in
//! `execute`, and most faults vanish as their `terms` are normalized. The rest go to the `solver`, whose `model` counts
//! only if the interpreter finds that it differs. It knows no recipe and no pass.

mod addresses;
mod atoms;
mod booleans;
mod bounded;
mod bounds;
mod circuit;
mod execute;
mod extents;
mod facts;
mod floats;
mod flow;
mod induct;
mod integers;
mod machine;
mod model;
mod order;
mod pieces;
mod promises;
mod show;
mod solver;
mod symbols;
mod terms;
#[cfg(test)]
mod tests;
mod trace;
mod unproved;
mod walk;
mod widths;

use std::time::{Duration, Instant};

pub(crate) use self::promises::{Scoped, are_scopes_implied};
use self::solver::Solver;
pub(crate) use self::unproved::{Claim, Conclusion, Proof, Unproved};
pub(crate) use self::walk::{Answered, Course, OpenStep, Walk};
use crate::interpret::{Effort, Pair};
use crate::obligation::Obligation;

/// How to prove. By default the solver is `z3` on `PATH`, and a loop gets ten seconds.
#[derive(Clone, Debug)]
#[must_use]
pub struct Prover {
    solver: Option<Vec<String>>,
    pub(crate) time_limit: Duration,
    pub(crate) skips_testing: bool,
}

impl Default for Prover {
    fn default() -> Self {
        Prover { solver: None, time_limit: Duration::from_secs(10), skips_testing: false }
    }
}

impl Prover {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// A program and its arguments. It must read SMT-LIB on standard input.
    pub fn solver(self, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Prover { solver: Some(command.into_iter().map(Into::into).collect()), ..self }
    }

    /// For each loop. It is at most a day.
    pub fn time_limit(self, limit: Duration) -> Self {
        Prover { time_limit: limit.min(Duration::from_secs(24 * 60 * 60)), ..self }
    }

    /// For the prover's own tests: testing would find most faults first, and hide a wrong proof.
    #[doc(hidden)]
    pub fn skip_testing(self, skips_testing: bool) -> Self {
        Prover { skips_testing, ..self }
    }
}

impl Prover {
    fn solver_until(&self, deadline: Instant) -> Solver<'_> {
        Solver { command: self.solver.as_deref(), deadline }
    }

    /// Proves the steps of two functions that have no loop.
    pub(crate) fn walk(&self, course: Course) -> Result<Walk, Unproved> {
        walk::walk(course, &self.solver_until(Instant::now() + self.time_limit))
    }

    /// Proves code with loops. `needed` are the vector bodies that must be reachable.
    pub(crate) fn prove(
        &self,
        pair: &Pair,
        deadline: Instant,
        effort: Effort,
        needed: &[u32],
    ) -> Result<Conclusion, Unproved> {
        let _span = tracing::info_span!("prove").entered();
        // The rest of the time is left for the bounded proof.
        let share = Instant::now() + deadline.saturating_duration_since(Instant::now()).mul_f64(0.7);
        let why = match induct::prove(pair, &self.solver_until(share), effort, needed) {
            Ok(conclusion) => return Ok(conclusion),
            // The user must hear of a broken solver, even where a bounded proof could do without it.
            Err(why @ Unproved::Solver(_)) => return Err(why),
            Err(why) => why,
        };
        tracing::info!("no proof by induction: {why}");
        match bounded::prove(pair, &self.solver_until(deadline), effort, needed) {
            Ok(Conclusion::Proved { proof: Proof::Bounded { bound, .. }, assumed, scoped }) => {
                Ok(Conclusion::Proved { proof: Proof::Bounded { bound, not_by_induction: Some(why) }, assumed, scoped })
            }
            Err(Unproved::LongTrip | Unproved::NotReached(_)) => Err(why),
            conclusion => conclusion,
        }
    }

    /// The vector bodies that may be the first loop of a step to run, if the others are shown not to be.
    pub(crate) fn first_bodies(&self, obligation: &Obligation) -> Option<Vec<u32>> {
        induct::first_bodies(obligation, &self.solver_until(Instant::now() + self.time_limit)).ok()
    }
}
