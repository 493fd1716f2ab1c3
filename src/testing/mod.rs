//! For tests of transforms: assertions, file tests, random plans and loops, and shrinking.

mod assertions;
#[cfg(feature = "equiv")]
mod directives;
#[cfg(feature = "equiv")]
mod file_test;
#[cfg(feature = "equiv")]
mod meaning;
mod random;
pub(crate) mod random_loop;
#[cfg(feature = "equiv")]
mod shrink;

#[doc(hidden)]
pub use assertions::assert_same;
#[cfg(feature = "cli")]
pub(crate) use file_test::write_whole;
#[cfg(feature = "equiv")]
pub use file_test::{FileTests, TestFailure};
#[cfg(feature = "equiv")]
#[doc(hidden)]
pub use meaning::{assert_equivalent, assert_ir_equivalent, assert_proved};
pub use random::random_plan;
pub use random_loop::random_loop;
#[cfg(feature = "cli")]
pub(crate) use shrink::Planner;
#[cfg(feature = "equiv")]
pub use shrink::{Shrunk, shrink_loop};
