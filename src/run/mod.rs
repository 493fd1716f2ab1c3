//! Runs vector code beside its scalar form, to check meaning as well as form.
//!
//! This is testing, not proof. It searches for inputs that reach every part of the vector code, and leaves out those on
//! which the scalar code is undefined. The interpreter knows no recipe: a plan is [lowered](crate::lower) first.

mod aim;
mod compare;
mod data;
mod example;
mod globals;
mod inputs;
mod machine;
mod memory;
mod numbers;
mod program;
mod promises;
mod search;
mod stop;
mod trial;

pub use self::example::Counterexample;
pub use self::program::interpret;
pub use self::stop::Stop;
pub use crate::judge::{Comparer, Verdict, compare_functions};

pub(crate) use self::example::Finding;
pub(crate) use self::search::{Effort, Found, search};
pub(crate) use self::trial::Pair;
