//! The assertions on a plan's form, and the functions behind them, which panic at the caller's line.

use crate::plan::Plan;
use crate::text::Diff;
use crate::verify::verify;

/// Panics with a diff unless two plans are the same apart from the numbering of their values.
#[macro_export]
macro_rules! assert_same_plan {
    ($actual:expr, $expected:expr $(,)?) => {
        $crate::testing::assert_same(&$actual, &$expected)
    };
}

impl Plan {
    /// The body of `assert_valid!`.
    #[doc(hidden)]
    #[track_caller]
    pub fn assert_is_valid(&self, message: impl FnOnce() -> String) {
        let report = verify(self);
        assert!(report.is_valid(), "{}\n\n{report}\n", message());
    }
}

/// The body of `assert_same_plan!`.
#[track_caller]
pub fn assert_same(actual: &Plan, expected: &Plan) {
    let diff = Diff::new(expected, actual);
    assert!(diff.is_empty(), "the plans differ (- expected, + actual)\n{diff}");
}
