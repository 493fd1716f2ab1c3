//! The assertion macros, and the functions behind them, which panic at the caller's line.

use crate::build::Loop;
use crate::graph::Graph;
use crate::plan::Plan;
use crate::run::{Comparer, Verdict};
use crate::text::Diff;
use crate::verify::verify;

/// Panics with the full report unless a [`Plan`], or a [`Graph`] of your own, is valid. A message may follow, as in `assert!`.
///
/// ```should_panic
/// let plan: vplanck::Plan = "VPlan 'p' {\nb:\n  EMIT vp<%0> = not vp<%0>\nNo successors\n}".parse().unwrap();
/// vplanck::assert_valid!(plan, "after {}", "my pass");
/// ```
#[macro_export]
macro_rules! assert_valid {
    ($plan:expr $(,)?) => {
        $crate::assert_valid!($plan, "`{}` is not valid", ::core::stringify!($plan))
    };
    ($plan:expr, $($message:tt)+) => {{
        #[allow(unused_imports)]
        use $crate::testing::Asserted as _;
        (&$plan).assert_is_valid(|| ::std::format!($($message)+))
    }};
}

/// As [`assert_valid!`] where debug assertions are on. In a release build it does nothing and costs nothing.
#[macro_export]
macro_rules! debug_assert_valid {
    ($($arguments:tt)+) => {
        if ::core::cfg!(debug_assertions) {
            $crate::assert_valid!($($arguments)+);
        }
    };
}

/// Panics with a diff unless two plans are the same apart from the numbering of their values.
#[macro_export]
macro_rules! assert_same_plan {
    ($actual:expr, $expected:expr $(,)?) => {
        $crate::testing::assert_same(&$actual, &$expected)
    };
}

/// Panics unless a plan computes what its [`Loop`](crate::build::Loop) does: with a counterexample, or with the reason
/// why the two could not be compared. See [`Comparer`](crate::run::Comparer) for an example.
#[macro_export]
macro_rules! assert_equivalent {
    ($source:expr, $plan:expr $(,)?) => {
        $crate::testing::assert_equivalent(&$source, &$plan)
    };
}

/// As [`assert_equivalent!`], and also panics unless the plan is proved right for all data: for every trip count, or
/// else up to a bound. A [`Prover`](crate::run::Prover) of your own may follow.
#[macro_export]
macro_rules! assert_proved {
    ($source:expr, $plan:expr $(,)?) => {
        $crate::assert_proved!($source, $plan, $crate::run::Prover::new())
    };
    ($source:expr, $plan:expr, $prover:expr $(,)?) => {
        $crate::testing::assert_proved(&$source, &$plan, $prover)
    };
}

/// The body of `assert_proved!`.
#[track_caller]
pub fn assert_proved(source: &Loop, plan: &Plan, prover: crate::run::Prover) {
    let verdict = Comparer::new(source).prove(prover).compare(plan);
    assert!(matches!(verdict, Verdict::Proved { .. }), "the plan is not proved to match its loop\n{verdict}\n");
}

/// The body of `assert_valid!`.
#[track_caller]
pub fn assert_valid(plan: &Plan, message: impl FnOnce() -> String) {
    let report = verify(plan);
    assert!(report.is_valid(), "{}\n\n{report}\n", message());
}

/// Lets `assert_valid!` take any graph. A plan's own method comes first, and checks its recipes too.
#[doc(hidden)]
pub trait Asserted: Graph + Sized {
    #[track_caller]
    fn assert_is_valid(&self, message: impl FnOnce() -> String) {
        let report = crate::graph::verify(self);
        assert!(report.is_valid(), "{}\n\n{report}\n", message());
    }
}

impl<G: Graph> Asserted for G {}

impl Plan {
    #[doc(hidden)]
    #[track_caller]
    pub fn assert_is_valid(&self, message: impl FnOnce() -> String) {
        assert_valid(self, message);
    }
}

/// The body of `assert_same_plan!`.
#[track_caller]
pub fn assert_same(actual: &Plan, expected: &Plan) {
    let diff = Diff::new(expected, actual);
    assert!(diff.is_empty(), "the plans differ (- expected, + actual)\n{diff}");
}

/// The body of `assert_equivalent!`.
#[track_caller]
pub fn assert_equivalent(source: &Loop, plan: &Plan) {
    let verdict = Comparer::new(source).compare(plan);
    assert!(matches!(verdict, Verdict::Equivalent { .. }), "the plan is not shown to match its loop\n{verdict}\n");
}
