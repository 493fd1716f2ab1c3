//! For tests of transforms: assertions, file tests, random plans and loops, and shrinking.

mod assertions;
mod directives;
mod file_test;
mod random;
mod random_loop;
mod shrink;

#[doc(hidden)]
pub use assertions::{Asserted, assert_equivalent, assert_proved, assert_same, assert_valid};
pub use file_test::{FileTests, TestFailure};
pub use random::random_plan;
pub use random_loop::random_loop;
pub use shrink::{Shrunk, shrink_loop};

pub(crate) use file_test::write_whole;
pub(crate) use random_loop::wide_loop;
pub(crate) use shrink::Planner;
