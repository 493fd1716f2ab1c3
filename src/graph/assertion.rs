//! The two macros that any graph can use.

use super::Graph;

/// Panics with the full report unless a [`Graph`] of your own, or a `Plan`, is valid. A message may follow, as in `assert!`.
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
        use $crate::graph::Asserted as _;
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

/// Lets `assert_valid!` take any graph. A plan's own method comes first, and checks its recipes too.
pub trait Asserted: Graph + Sized {
    /// The body of the macro.
    #[track_caller]
    fn assert_is_valid(&self, message: impl FnOnce() -> String) {
        let report = super::verify(self);
        assert!(report.is_valid(), "{}\n\n{report}\n", message());
    }
}

impl<G: Graph> Asserted for G {}
