//! Shows that vector code refines scalar code for all data: by induction for every trip count, or else up to a bound.
//!
//! Both run the semantics on symbols, in `execute`. Most faults vanish as their `terms` are normalized. The rest go to
//! the `solver`, whose `model` counts only if the interpreter finds that it differs. It knows no recipe.

mod booleans;
mod bounded;
mod execute;
mod facts;
mod floats;
mod induct;
mod inputs;
mod integers;
mod memory;
mod model;
mod solver;
mod symbols;
mod terms;

use std::time::{Duration, Instant};

use self::bounded::LONGEST_CONSTANT_TRIP;
use self::solver::Solver;
use crate::interpret::{Effort, Finding, Pair};
use crate::ir::BlockId;
use crate::obligation::Start;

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

/// Why there is no proof.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unproved {
    #[error("the time limit was reached")]
    TimeOut,
    #[error("its constant trip count is above {LONGEST_CONSTANT_TRIP}")]
    LongTrip,
    #[error(
        "it needs an SMT solver: put `z3` on PATH (`apt install z3`, `pip install z3-solver`), or name one with `--solver`"
    )]
    NoSolver,
    #[error("the solver failed: {0}")]
    SolverNotStarted(String),
    #[error("the solver failed: {0}")]
    Solver(String),
    #[error("the solver could not decide")]
    Undecided,
    #[error("the solver's counterexample does not differ when it is run; floats and calls are opaque to it")]
    Spurious,
    #[error("no trip count up to {0} reaches the vector body")]
    NotReached(u64),
    #[error("the prover does not take {0}")]
    Unsupported(String),
    #[error("no invariant was found under which {0}")]
    NoInvariant(&'static str),
    #[error("the code between the loops has changed in form, and was only tested")]
    OtherCode,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Proof {
    /// For trip counts up to `bound`.
    Bounded { bound: u64, not_by_induction: Option<Unproved> },
    /// `greatest` is the greatest that the loop can have.
    EveryTripCount { greatest: u64 },
}

pub(crate) enum Outcome {
    Proved(Proof),
    Refuted(Box<Finding>),
}

/// `needed` are the vector bodies that must be reachable.
pub(crate) fn prove(
    pair: &Pair,
    prover: &Prover,
    deadline: Instant,
    effort: Effort,
    needed: &[BlockId],
) -> Result<Outcome, Unproved> {
    let _span = tracing::info_span!("prove").entered();
    let solver = Solver { command: prover.solver.as_deref(), deadline, pointer_bits: pair.globals.space.pointer_bits };
    if pair.obligation.start == Start::Entry {
        return bounded::prove(pair, &solver, effort, needed);
    }
    // The rest of the time is left for the bounded proof.
    let share = Instant::now() + deadline.saturating_duration_since(Instant::now()).mul_f64(0.7);
    let why = match induct::prove(pair, &Solver { deadline: share, ..solver }, effort, needed) {
        Ok(outcome) => return Ok(outcome),
        // The user must hear of a broken solver, even where a bounded proof could do without it.
        Err(why @ Unproved::Solver(_)) => return Err(why),
        Err(why) => why,
    };
    tracing::info!("no proof by induction: {why}");
    match bounded::prove(pair, &solver, effort, needed) {
        Ok(Outcome::Proved(Proof::Bounded { bound, .. })) => {
            Ok(Outcome::Proved(Proof::Bounded { bound, not_by_induction: Some(why) }))
        }
        Err(Unproved::LongTrip | Unproved::NotReached(_)) => Err(why),
        outcome => outcome,
    }
}

/// If no defined input can pass the checks before the main vector body: the bodies that are left.
pub(crate) fn live_bodies(pair: &Pair, effort: Effort) -> Option<Vec<BlockId>> {
    let deadline = Instant::now() + Prover::default().time_limit;
    let solver = Solver { command: None, deadline, pointer_bits: pair.globals.space.pointer_bits };
    let main = pair
        .obligation
        .target
        .bodies
        .first()
        .map(|&it| BlockId(it))
        .filter(|_| pair.obligation.start != Start::Entry)?;
    induct::first_bodies(pair, &solver, effort).ok().filter(|live| !live.contains(&main))
}
