//! From a compiler's command to a verdict on each loop that its vectorizer looked at, and on each function that the
//! SLP vectorizer or `vector-combine` changed.
//!
//! ```no_run
//! use vplanck::audit::{Audit, Verdict};
//!
//! for unit in Audit::of_database("build").cache("build/vplanck").run()? {
//!     assert!(unit.unchecked.is_none(), "{} was not audited", unit.file);
//!     for wrong in unit.loops.iter().filter(|it| it.outcome.verdict == Verdict::Different) {
//!         println!("{:?}: {}", wrong.place(), wrong.explanation);
//!     }
//!     for wrong in unit.changes.iter().filter(|it| it.outcome.verdict == Verdict::Different) {
//!         println!("{} on {}: {}", wrong.pass, wrong.name, wrong.explanation);
//!     }
//! }
//! # Ok::<(), vplanck::audit::Error>(())
//! ```

mod arguments;
mod cache;
mod capture;
mod cargo;
mod changes;
mod command;
mod compilation;
mod compiler;
mod database;
mod dumps;
mod excerpt;
pub(crate) mod identity;
mod jobs;
mod lit;
pub(crate) mod log;
pub(crate) mod names;
mod pass_log;
pub(crate) mod passes;
mod plans;
mod probe;
mod record;
mod remarks;
mod replay;
mod run;
mod trim;
mod unit;
mod verdicts;

pub(crate) use self::capture::crash;
pub(crate) use self::changes::{AuditedChange, judge_changes};
pub(crate) use self::command::UserCommand;
pub(crate) use self::compilation::Compilation;
pub(crate) use self::compiler::{Compiler, Family};
pub(crate) use self::excerpt::Entities;
pub(crate) use self::jobs::Job;
pub(crate) use self::lit::first_flags;
pub(crate) use self::plans::plans_around_passes;
pub use self::record::{Broken, Change, Loop, Unit};
pub use self::remarks::Place;
pub(crate) use self::replay::is_same_code;
pub use self::run::{Audit, Error};
pub use self::unit::Plans;
pub(crate) use self::unit::{AuditedUnit, Options, audit};
pub(crate) use self::verdicts::{Audited, final_plan_lines, invalid_plans, judge};
pub use crate::judge::outcome::{Culprit, Outcome, Verdict};

fn scratch_folder() -> Result<tempfile::TempDir, String> {
    tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))
}
