//! Rule ids, places in source text, and reports.

mod quoting;
#[cfg(feature = "plan")]
mod report;
mod rule;
#[cfg(feature = "plan")]
mod source;

pub(crate) use quoting::{MOST_EXPLAINED, excerpt};
#[cfg(feature = "plan")]
pub(crate) use report::Finding;
#[cfg(feature = "plan")]
pub use report::{Diagnostic, Report};
pub use rule::{Rule, Severity};
#[cfg(feature = "plan")]
pub use source::ReadError;
#[cfg(feature = "plan")]
pub(crate) use source::{Source, Span};
