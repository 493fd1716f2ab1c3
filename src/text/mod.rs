//! Plans to and from LLVM's dump syntax, finding them in logs and lit tests, and comparing them.

mod diff;
mod find;
#[cfg(feature = "cli")]
mod history;
mod lit;
mod names;
mod print;
mod print_recipe;
mod read;

pub use diff::{Change, Diff, DiffLine};
pub use find::{Banner, Dump, Outcome, find_plans};

pub(crate) use find::content_of;
#[cfg(feature = "cli")]
pub(crate) use find::{Finder, MAX_LINE_BYTES, is_heading, plan_start};
#[cfg(feature = "cli")]
pub(crate) use history::{History, Link, Outline, blame};
#[cfg(feature = "cli")]
pub(crate) use lit::{forces_width, has_run_of_vectorizer, has_run_that_forces_width};
pub(crate) use names::Names;
pub(crate) use print::{Printed, Site};
#[cfg(feature = "cli")]
pub(crate) use read::location_start;
