//! Testing: the semantics on numbers, and the search for an input on which the two sides of an obligation differ.

mod aim;
mod compare;
mod data;
mod example;
mod globals;
mod inputs;
mod machine;
mod memory;
mod numbers;
mod pair;
mod program;
mod promises;
mod reproducer;
mod search;
mod stop;
mod trial;

pub use self::example::Counterexample;
pub use self::program::interpret;
pub use self::stop::Stop;

pub(crate) use self::example::{Effect, Finding};
pub(crate) use self::inputs::{Anchor, Argument, Input, LateStart, Planted, Skipping};
pub(crate) use self::pair::Pair;
pub(crate) use self::reproducer::{Reproducer, ReproducerValue};
pub(crate) use self::search::{Effort, Found, lead_from, replay, search};
pub(crate) use self::trial::Visibility;
