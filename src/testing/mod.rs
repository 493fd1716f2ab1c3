//! For tests of transforms: assertions, file tests, and random valid plans.

mod assertions;
mod directives;
mod file_test;
mod random;

#[doc(hidden)]
pub use assertions::{assert_equivalent, assert_same, assert_valid};
pub use file_test::{FileTests, TestFailure};
pub use random::random_plan;

pub(crate) use file_test::write_whole;
