//! Shows that the target refines the source for all data.
//!
//! `walk` goes through two whole functions, and proves the steps that have no loop. A step with a loop is proved by
//! `induct` for every trip count, or else by `bounded` up to a bound. All three run the semantics on symbols, in
//! `execute`, and most faults vanish as their `terms` are normalized. The rest go to the `solver`, whose `model` counts
//! only if the interpreter finds that it differs. It knows no recipe and no pass.

mod addresses;
mod assume;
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
mod intervals;
mod machine;
mod metadata;
mod model;
mod order;
mod pieces;
mod promises;
mod scopes;
mod session;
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

use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use self::metadata::are_scopes_implied;
pub(crate) use self::scopes::Scoped;
pub(crate) use self::session::Failures;
use self::session::{Budget, Pool, Session};
pub(crate) use self::unproved::{Attempt, Claim, Conclusion, Proof, Unproved};
pub(crate) use self::walk::{Answered, Course, OpenStep, Walk};
use crate::interpret::{Effort, Input, Pair};
use crate::obligation::Obligation;

/// In the units of z3's `rlimit`, of which a second has a few million.
const QUICK_WORK: u64 = 600_000;
const THOROUGH_WORK: u64 = 20_000_000;

pub(crate) const TIME_LIMIT_SECONDS: u64 = 60;

/// How to prove. By default the solver is `z3` on `PATH`, and a loop gets the work of several seconds.
#[derive(Clone, Debug)]
#[must_use]
pub struct Prover {
    solver: Option<Vec<String>>,
    pool: Arc<Pool>,
    time_limit: Duration,
    failures: Failures,
    /// It spends less on a proof, and little on tests of what is proved.
    pub(crate) is_quick: bool,
    pub(crate) skips_testing: bool,
}

impl Default for Prover {
    fn default() -> Self {
        let time_limit = Duration::from_secs(TIME_LIMIT_SECONDS);
        Prover {
            solver: None,
            pool: Arc::default(),
            time_limit,
            failures: Failures::default(),
            is_quick: false,
            skips_testing: false,
        }
    }
}

impl Prover {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn quick() -> Self {
        Prover { is_quick: true, ..Self::default() }
    }

    /// A program and its arguments. It must read SMT-LIB on standard input.
    pub fn solver(self, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Prover { solver: Some(command.into_iter().map(Into::into).collect()), pool: Arc::default(), ..self }
    }

    /// The last stop for one proof, which is at most a day. More than a minute gives it more work too.
    pub fn time_limit(self, limit: Duration) -> Self {
        Prover { time_limit: limit.min(Duration::from_secs(24 * 60 * 60)), ..self }
    }

    /// For the prover's own tests: testing would find most faults first, and hide a wrong proof.
    #[doc(hidden)]
    pub fn skip_testing(self, skips_testing: bool) -> Self {
        Prover { skips_testing, ..self }
    }
}

/// The source would have more poison than in LLVM, and that would excuse a wrong target.
fn refuse_packed_lanes(obligation: &Obligation) -> Result<(), Unproved> {
    if obligation.source.code.packs_lanes { Err(unproved::Limit::PackedLanes.into()) } else { Ok(()) }
}

impl Prover {
    pub(crate) fn noting(self, failures: &Failures) -> Self {
        Prover { failures: failures.clone(), ..self }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn program(&self) -> &str {
        self.solver.iter().flatten().next().map_or("z3", String::as_str)
    }

    /// With one in `shares` of a proof's work.
    fn session(&self, shares: u64) -> Session<'_> {
        let work = if self.is_quick { QUICK_WORK } else { THOROUGH_WORK };
        let work = work * self.time_limit.as_secs().max(TIME_LIMIT_SECONDS) / TIME_LIMIT_SECONDS / shares;
        Session::new(
            self.solver.as_deref(),
            &self.pool,
            Budget::new(work, Instant::now() + self.time_limit, self.failures.clone()),
            self.is_quick,
        )
    }

    /// Proves the steps of two functions that have no loop.
    pub(crate) fn walk(&self, course: Course) -> Result<Walk, Unproved> {
        refuse_packed_lanes(course.whole)?;
        walk::walk(course, &self.session(1))
    }

    /// Proves code with loops. `needed` are the vector bodies that must be reachable.
    pub(crate) fn prove(&self, pair: &Pair, effort: Effort, needed: &[u32]) -> Attempt {
        let _span = tracing::info_span!("prove").entered();
        if let Err(why) = refuse_packed_lanes(pair.obligation) {
            return Attempt { conclusion: Err(why), leads: Vec::new() };
        }
        // The user must hear of a broken solver that they have named, though most proofs never ask it.
        if let Some(Err(why @ (Unproved::Solver(_) | Unproved::TimeOut))) =
            self.solver.as_ref().map(|_| self.session(1).try_solver())
        {
            return Attempt { conclusion: Err(why), leads: Vec::new() };
        }
        let Attempt { conclusion, leads } = induct::prove(pair, &self.session(1), effort, needed);
        let conclusion = match conclusion {
            Ok(_) | Err(Unproved::Solver(_) | Unproved::TimeOut) => conclusion,
            Err(why) => self.bounded(pair, effort, needed, why),
        };
        Attempt { conclusion, leads }
    }

    /// `why` is why induction has failed.
    fn bounded(&self, pair: &Pair, effort: Effort, needed: &[u32], why: Unproved) -> Result<Conclusion, Unproved> {
        tracing::info!("no proof by induction: {why}");
        match bounded::prove(pair, &self.session(if self.is_quick { 4 } else { 12 }), effort, needed) {
            Ok(Conclusion::Proved { proof: Proof::Bounded { bound, .. }, assumed, scoped }) => {
                Ok(Conclusion::Proved { proof: Proof::Bounded { bound, not_by_induction: Some(why) }, assumed, scoped })
            }
            Err(Unproved::LongTrip | Unproved::NotReached(_) | Unproved::OutOfWork | Unproved::Undecided) => Err(why),
            conclusion => conclusion,
        }
    }

    /// The vector bodies that may be the first loop of a step to run, if the others are shown not to be.
    pub(crate) fn first_bodies(&self, obligation: &Obligation) -> Option<Vec<u32>> {
        induct::first_bodies(obligation, &self.session(1)).ok()
    }

    /// Inputs that lead into one of the vector `bodies`.
    pub(crate) fn inputs_reaching(&self, pair: &Pair, effort: Effort, bodies: &[u32]) -> Vec<Input> {
        induct::inputs_reaching(pair, &self.session(2), effort, bodies).unwrap_or_default()
    }
}
