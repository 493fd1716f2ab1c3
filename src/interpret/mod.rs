//! Testing: the semantics on numbers, and the search for an input on which the two sides of an obligation differ.
//!
//! It shares `step` with the prover, and none of its facts. From the entry it draws any values and pointers that the
//! parameters' attributes allow, and drops an input only because the source's run is undefined.
//!
//! From the bottom up: `marks`, `memory` and `numbers` are values; `machine`, `calls` and `execute` are one run; `compare`,
//! `doubts` and `trial` are two runs on one input; `generate`, `aim` and `search` are many inputs.

mod aim;
mod callees;
mod calls;
mod class;
mod compare;
mod contract;
mod data;
mod doubts;
mod example;
mod execute;
mod flow;
mod generate;
mod globals;
mod inputs;
mod lead;
mod machine;
mod marks;
mod memory;
mod numbers;
#[cfg(test)]
mod observe;
mod pair;
mod program;
mod promises;
mod reproducer;
mod roles;
mod search;
mod sites;
mod space;
mod stop;
#[cfg(test)]
mod tests;
mod trial;

pub use self::class::Class;
pub use self::example::Counterexample;
pub use self::program::interpret;
pub use self::stop::Stop;

#[cfg(feature = "cli")]
pub(crate) use self::example::Effect;
pub(crate) use self::example::Finding;
pub(crate) use self::inputs::{Argument, Input, LateStart, Planted, Skipping};
pub(crate) use self::lead::lead_from;
#[cfg(test)]
pub(crate) use self::observe::{Observation, observe};
pub(crate) use self::pair::Pair;
#[cfg(feature = "cli")]
pub(crate) use self::reproducer::{Reproducer, ReproducerValue};
pub(crate) use self::search::{Effort, Found, replay, search};
pub(crate) use self::space::Anchor;
pub(crate) use self::trial::Visibility;
