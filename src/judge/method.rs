//! How comparisons are made.

use crate::interpret::{Input, Visibility};
use crate::prove::{Failures, Prover};
use crate::semantics::Carrying;

#[derive(Clone, Debug)]
pub(crate) struct Method {
    pub seed: u64,
    /// How many inputs are enough for one VF and one `vscale`.
    pub inputs: usize,
    /// And how many steps may be spent on them.
    pub steps: u64,
    /// Every loop may reorder its float reductions, as LLVM's `-force-vector-width` allows.
    pub reorders_floats: bool,
    /// Any but the default needs [`Assumption::PoisonLasts`](crate::obligation::Assumption::PoisonLasts).
    pub carrying: Carrying,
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
            carrying: Carrying::AsWritten,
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
    pub(super) fn for_earlier_plans(&self) -> Method {
        Method { inputs: self.inputs / 4, prover: None, ..self.clone() }
    }
}
