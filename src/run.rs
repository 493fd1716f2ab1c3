//! Runs vector code beside its scalar form, to check meaning as well as form.
//!
//! Without a [`Prover`] this is testing, not proof. It searches for inputs that reach every part of the vector code,
//! and leaves out those on which the scalar code is undefined. The interpreter knows no recipe: a plan is
//! [lowered](crate::lower) first.

pub use crate::interpret::{Class, Counterexample, Stop, interpret};
pub use crate::judge::{Comparer, Verdict, compare_functions, prove_functions};
pub use crate::prove::Prover;
