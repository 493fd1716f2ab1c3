//! A plan means the LLVM IR that it lowers to. [`emit`] prints that IR in the place of the plan's loop.
//!
//! A value of a plan becomes a scalar, which stands for all lanes, or a vector of VF lanes. An operation gives a scalar
//! if its form says so or all its operands are scalars. A widened access is consecutive if its address is a scalar that
//! the loop computes, and else a gather or a scatter. A replicate region runs once for each lane, in order. Where a plan
//! lacks its test for short trips, one is implied. The manual's page on recipes has each kind.

mod emit;
mod function;
mod lane_builder;
mod plan;
mod widths;

pub use self::emit::{Emitted, emit};
#[cfg(feature = "cli")]
pub(crate) use self::emit::{Replacement, emit_bound};
pub(crate) use self::function::lowered_function;
pub(crate) use self::plan::{Bound, Planned};
pub(crate) use self::widths::Widths;
pub use crate::obligation::Skip;
