//! A loop vectorizer's plan, and its checker.
//!
//! A [`Plan`] is a graph of regions and recipe blocks, as LLVM's VPlan is. Read one from LLVM's dump syntax, build one
//! from a loop in LLVM IR, or put one together in code; then [`verify()`] it. The verifier resolves the incoming block
//! of every phi operand, proves that each definition dominates its uses, and reports every fault at its line.
//!
//! ```
//! use vplanck::Plan;
//! use vplanck::transform::{Dce, Pass};
//!
//! let mut plan: Plan = "VPlan 'example' {
//! body:
//!   WIDEN ir<%x> = load ir<%from>
//!   WIDEN ir<%unused> = add ir<%x>, ir<1>
//!   WIDEN store ir<%to>, ir<%x>
//! No successors
//! }".parse()?;
//! Dce.run(&mut plan)?;
//! vplanck::debug_assert_valid!(plan);
//! assert!(!plan.to_string().contains("%unused"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | to | see |
//! |---|---|
//! | build, edit and walk a plan; ask for dominance and incoming blocks | [`plan`] |
//! | find plans in a log; compare two | [`text`] |
//! | check a plan, with rules of your own too | [`verify()`], [`Verifier`], [`assert_valid!`] |
//! | check a graph of your own types, in place | [`graph`] |
//! | write a pass; run passes and learn which one broke the plan | [`transform`] |
//! | read and check LLVM IR; plan its loops | [`ir`], [`build`] |
//! | print a plan's code as LLVM IR | [`lower`] |
//! | check that a plan computes what its loop does | [`run`], [`assert_equivalent!`], [`assert_proved!`] |
//! | run file tests; draw random plans and loops; shrink a loop that goes wrong | [`testing`] |
//!
//! The feature `render` adds pictures and JSON, and `cli`, which is on by default, adds that, the module `audit` and the command.

// Parts of the lower layers serve only the command.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod align;
#[cfg(feature = "cli")]
pub mod audit;
pub mod build;
mod child;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod diagnostic;
mod digraph;
pub mod graph;
#[cfg(feature = "cli")]
mod hunt;
mod interpret;
pub mod ir;
mod judge;
mod linear;
pub mod lower;
mod obligation;
pub mod plan;
mod prove;
mod reduce;
#[cfg(feature = "render")]
pub mod render;
pub mod run;
mod semantics;
mod slice;
pub mod testing;
pub mod text;
pub mod transform;
mod verify;

pub use diagnostic::{Diagnostic, ReadError, Report, Rule, Severity};
pub use plan::Plan;
pub use verify::{Faults, Verifier, verify};
