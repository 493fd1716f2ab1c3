//! Verdicts: what is tested and proved at which widths, what that adds up to, and who is to blame.
//!
//! `refinement`, `steps` and `evidence` judge two functions, and know nothing of plans. `plans` lowers a plan for them.

#[cfg(feature = "cli")]
mod blame;
mod evidence;
mod functions;
#[cfg(feature = "cli")]
mod history;
#[cfg(feature = "cli")]
pub(crate) mod outcome;
mod plans;
mod refinement;
mod steps;
#[cfg(test)]
mod tests;

#[cfg(feature = "cli")]
pub(crate) use self::blame::Blame;
pub use self::evidence::Verdict;
pub(crate) use self::evidence::{Agreement, Evidence};
pub(crate) use self::functions::first_difference;
pub use self::functions::{compare_functions, prove_functions};
#[cfg(feature = "cli")]
pub(crate) use self::history::{PlanHistory, histories};
pub use self::plans::Comparer;
pub(crate) use self::refinement::Refinement;
use crate::interpret::{Input, Visibility};
use crate::prove::{Failures, Prover};

/// How comparisons are made.
#[derive(Clone, Debug)]
pub(crate) struct Method {
    pub seed: u64,
    /// How many inputs are enough for one VF and one `vscale`.
    pub inputs: usize,
    /// And how many steps may be spent on them.
    pub steps: u64,
    /// Every loop may reorder its float reductions, as LLVM's `-force-vector-width` allows.
    pub reorders_floats: bool,
    /// Under [`Assumption::PoisonLasts`](crate::obligation::Assumption::PoisonLasts).
    pub keeps_poison: bool,
    pub visibility: Visibility,
    /// The whole functions are run, and no more. That finds a difference fastest, and its agreement is no verdict.
    pub only_runs: bool,
    /// Of the target, which a function need not state.
    pub least_vscale: u32,
    pub prover: Option<Prover>,
    pub failures: Failures,
    /// An input on which other code for this loop has differed.
    pub lead: Option<Input>,
}

impl Default for Method {
    fn default() -> Self {
        Method {
            seed: 0,
            inputs: 400,
            steps: 5_000_000,
            reorders_floats: false,
            keeps_poison: false,
            visibility: Visibility::All,
            only_runs: false,
            least_vscale: 1,
            prover: None,
            failures: Failures::default(),
            lead: None,
        }
    }
}

impl Method {
    /// Where many loops are tried, more of them find more than more inputs for each.
    #[cfg(feature = "cli")]
    pub fn quick(&self) -> Method {
        Method { inputs: 60, steps: 250_000, ..self.clone() }
    }

    #[cfg(feature = "cli")]
    fn for_earlier_plans(&self) -> Method {
        Method { inputs: self.inputs / 4, prover: None, ..self.clone() }
    }
}
