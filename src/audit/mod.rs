//! From a compiler's command to a verdict on each loop that its vectorizer looked at.

mod arguments;
mod capture;
mod compilation;
mod compiler;
mod dumps;
mod excerpt;
mod jobs;
pub(crate) mod log;
pub(crate) mod names;
mod plans;
mod probe;
mod remarks;
mod replay;
mod unit;
mod verdicts;

pub(crate) use self::capture::crash;
pub(crate) use self::compilation::Compilation;
pub(crate) use self::compiler::Family;
pub(crate) use self::jobs::{Job, UserCommand};
pub(crate) use self::remarks::Place;
pub(crate) use self::unit::{AuditedUnit, Options, Plans, audit};
pub(crate) use self::verdicts::{Audited, judge};

fn scratch_folder() -> Result<tempfile::TempDir, String> {
    tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))
}
