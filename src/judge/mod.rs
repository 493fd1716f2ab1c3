//! Verdicts: what is tested and proved at which widths, what that adds up to, and who is to blame.
//!
//! `refinement`, `steps` and `evidence` judge two functions, and know nothing of plans. `plans` lowers a plan for them.

#[cfg(feature = "cli")]
mod blame;
#[cfg(feature = "cli")]
mod culprit;
mod evidence;
mod functions;
#[cfg(feature = "cli")]
mod history;
mod judgement;
mod method;
#[cfg(feature = "cli")]
pub(crate) mod outcome;
mod plans;
mod refinement;
mod sides;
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
pub(crate) use self::method::Method;
pub use self::plans::Comparer;
pub(crate) use self::sides::Refinement;
