//! What a proof has to show, and why it may fail to. Each is worded here, once.

use super::scopes::Scoped;
use crate::interpret::Found;
use crate::interpret::Input;
use crate::obligation::Assumptions;
use crate::semantics::{Callee, Obstacle, Trap};

/// The most iterations of a loop whose trip count is a constant.
pub(super) const LONGEST_CONSTANT_TRIP: u64 = 512;

/// One thing that a step requires of the target. `Display` completes "it is not shown that".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Claim {
    #[error("the target is free of this undefined behaviour: {0}")]
    Defined(Trap),
    #[error("the memory that the target accesses is there")]
    InBounds,
    #[error("the target reads only objects that the source reads")]
    SameObjects,
    #[error("the target exposes each pointer that the source does")]
    SameExposure,
    #[error("the source has `{0}` wherever the target does")]
    OnlyWhereSourceHas(Callee),
    #[error("the target keeps what its metadata promises")]
    Promises,
    #[error("both take the same branch")]
    SameBranch,
    #[error("both give the same values")]
    SameValues,
    #[error("the target writes only where the source does")]
    SameStores,
    #[error("accesses that the target reorders are apart")]
    SameOrder,
    #[error("both make the same calls")]
    SameEvents,
    #[error("the invariants hold")]
    Invariant,
}

impl Claim {
    /// Such a claim may fail on a single input, or on none that a run can show, so no test clears it.
    pub fn is_of_safety(&self) -> bool {
        matches!(
            self,
            Claim::Defined(_)
                | Claim::InBounds
                | Claim::SameObjects
                | Claim::SameExposure
                | Claim::OnlyWhereSourceHas(_)
                | Claim::Promises
        )
    }

    /// Such a claim also fails where right code has moved its work from one step to another.
    pub fn is_of_arrangement(&self) -> bool {
        matches!(self, Claim::SameStores | Claim::SameOrder | Claim::SameEvents | Claim::Invariant)
    }
}

/// The part of a proof by induction that is being tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Goal {
    #[error("the vector code always enters a loop")]
    EntersLoop,
    #[error("the checks lead to related states")]
    Checks,
    #[error("the loops start in related states")]
    Start,
    #[error("each iteration takes an element")]
    Progress,
    #[error("a vector iteration does what its scalar iterations do")]
    Iteration,
    #[error("no store comes between two accesses to one place")]
    Order,
    #[error("the loops end with the same results")]
    Results,
    #[error("the remainder resumes where the scalar loop is")]
    Remainder,
    #[error("the main loop hands over to its epilogue")]
    Epilogue,
    #[error("the loops end together")]
    End,
    #[error("the vector code keeps what its metadata promises")]
    Promises,
    #[error("the vector body is reached")]
    Reached,
}

/// Code that the prover does not take.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Limit {
    #[error("code where {0}")]
    Obstacle(Obstacle),
    #[error("a load or a store of lanes that share a byte")]
    PackedLanes,
    #[error("so many terms")]
    Terms,
    #[error("so many ways between the loops")]
    Paths,
    #[error("a cycle with several entries")]
    Irreducible,
    #[error("a loop with another inside it or after it, by induction")]
    Nest,
    #[error("a step that need not enter its loop, by induction")]
    Bypass,
    #[error("a loop with a call that may not return")]
    CallInLoop,
    #[error("a loop that carries `undef`, or whose vector code alone has it")]
    Undef,
    #[error("alias scopes outside the vector loops, by induction")]
    ScopesOutsideLoops,
    #[error("a remainder loop whose phis are not the scalar loop's")]
    Remainder,
    #[error("a vector loop after the remainder")]
    LoopAfterRemainder,
    #[error("a vector loop without a counter, by induction")]
    NoCounter,
    #[error("such vector lengths")]
    VectorLength,
    #[error("a scalar phi that nothing of the vector loop stands for")]
    Phi,
}

/// Why there is no proof.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unproved {
    #[error("the time limit was reached")]
    TimeOut,
    #[error("its budget of work was used up")]
    OutOfWork,
    #[error("its constant trip count is above {LONGEST_CONSTANT_TRIP}")]
    LongTrip,
    #[error("it needs an SMT solver, such as `z3` on PATH")]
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
    Unsupported(#[from] Limit),
    #[error("no invariant was found under which {0}")]
    NoInvariant(Goal),
    #[error("the loop could be run only from the function's entry")]
    NotRunAlone,
    #[error("it is not shown that its alias scopes hold against the code around it")]
    ScopesAround,
    #[error("it is not shown that {0}")]
    NotShown(Claim),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Proof {
    /// For trip counts up to `bound`.
    Bounded { bound: u64, not_by_induction: Option<Unproved> },
    /// `greatest` is the greatest that the loop can have.
    EveryTripCount { greatest: u64 },
}

pub(crate) enum Conclusion {
    Proved {
        proof: Proof,
        /// What its facts rest on.
        assumed: Assumptions,
        /// These are yet to be held against the accesses of other steps.
        scoped: Vec<Scoped>,
    },
    /// What the interpreter has found on the solver's model.
    Refuted(Found),
}

/// Why a run on symbols has not come to its end.
pub(super) enum End {
    /// The case is empty, or has been handed on.
    Done,
    /// A trip count is above the bound.
    Beyond,
    GivenUp(Unproved),
}

impl From<Unproved> for End {
    fn from(why: Unproved) -> End {
        End::GivenUp(why)
    }
}

impl From<Limit> for End {
    fn from(limit: Limit) -> End {
        End::GivenUp(limit.into())
    }
}

/// What has come of a try at a proof.
pub(crate) struct Attempt {
    pub conclusion: Result<Conclusion, Unproved>,
    /// Inputs on which the solver thinks that it fails. After a proof, one that runs only the end of a long trip.
    pub leads: Vec<Input>,
}

impl Attempt {
    pub fn is_complete(&self) -> bool {
        matches!(self.conclusion, Ok(Conclusion::Proved { proof: Proof::EveryTripCount { .. }, .. }))
    }
}
