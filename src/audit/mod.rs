//! From a compiler's command to a verdict on each loop that its vectorizer looked at.

mod capture;
mod compiler;
mod excerpt;
pub(crate) mod log;
mod probe;
mod remarks;
mod verdicts;

pub(crate) use self::capture::{Capture, crash};
pub(crate) use self::compiler::{Compilation, Family};
pub(crate) use self::remarks::Place;
pub(crate) use self::verdicts::{Audited, judge};
