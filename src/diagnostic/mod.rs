//! Rule ids, places in source text, and reports.

mod report;
mod rule;
mod source;

pub use report::{Diagnostic, Report};
pub(crate) use report::{Finding, MOST_EXPLAINED};
pub use rule::{Rule, Severity};
pub use source::ReadError;
pub(crate) use source::{Source, Span, excerpt};
