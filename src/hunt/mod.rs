//! Tries random functions on a vectorizer, and makes each kind of fault into a file that is ready to report.

mod blame;
mod campaign;
mod cause;
mod comparison;
mod cpu;
mod default_flags;
mod draw;
mod finding;
mod flags;
mod guide;
mod link;
mod llvm;
mod optimizer;
#[cfg(test)]
mod ourselves;
mod own;
mod patterns;
mod reach;
mod replay;
mod shell;
mod sources;
mod suspects;
mod target;
mod vary;
mod vectorizer;
mod witness;

pub(crate) use self::blame::symptom_of;
pub(crate) use self::campaign::{Campaign, Event, Tally};
pub(crate) use self::cpu::Cpu;
pub(crate) use self::finding::{DefaultFlags, Finding};
pub(crate) use self::optimizer::Optimizer;
pub(crate) use self::own::Own;
pub(crate) use self::reach::Reach;
pub(crate) use self::replay::replay;
pub(crate) use self::sources::Source;
pub(crate) use self::vectorizer::Vectorizer;
