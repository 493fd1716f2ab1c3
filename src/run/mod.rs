//! Runs vector code beside its scalar form, to check meaning as well as form.
//!
//! Without a [`Prover`] this is testing, not proof. It searches for inputs that reach every part of the vector code, and leaves out those on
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
mod scene;
mod search;
mod stop;
mod trial;

pub use self::example::Counterexample;
pub use self::program::interpret;
pub use self::stop::Stop;
pub use crate::judge::{Comparer, Verdict, compare_functions, prove_functions};
pub use crate::prove::Prover;

pub(crate) use self::example::Finding;
pub(crate) use self::inputs::{Anchor, Argument, Input, Planted};
pub(crate) use self::scene::{Scene, SceneValue};
pub(crate) use self::search::{Effort, Found, replay, search};
pub(crate) use self::trial::{Pair, Sight};
