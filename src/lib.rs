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
//! | check that IR does what it did before your transform | [`assert_ir_equivalent!`] |
//! | run file tests; draw random plans and loops; shrink a loop that goes wrong | [`testing`] |
//!
//! | feature | adds |
//! |---|---|
//! | none | [`graph`], [`assert_valid!`] and [`debug_assert_valid!`] |
//! | `plan` | plans, their text, IR, the builder and the passes |
//! | `equiv` | `plan`, and lowering, testing and proving; file tests |
//! | `render` | `equiv`, and pictures and JSON |
//! | `cli`, the default | `render`, the module `audit` and the command |

#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "equiv")]
mod align;
#[cfg(feature = "cli")]
pub mod audit;
#[cfg(feature = "plan")]
pub mod build;
#[cfg(feature = "equiv")]
mod child;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod diagnostic;
mod digraph;
pub mod graph;
#[cfg(feature = "cli")]
mod hunt;
#[cfg(feature = "equiv")]
mod interpret;
#[cfg(feature = "plan")]
pub mod ir;
#[cfg(feature = "equiv")]
mod judge;
#[cfg(feature = "plan")]
mod linear;
#[cfg(feature = "equiv")]
pub mod lower;
#[cfg(feature = "equiv")]
mod obligation;
#[cfg(feature = "plan")]
pub mod plan;
#[cfg(feature = "equiv")]
mod prove;
#[cfg(feature = "equiv")]
mod reduce;
#[cfg(feature = "render")]
pub mod render;
#[cfg(feature = "equiv")]
pub mod run;
#[cfg(feature = "equiv")]
mod semantics;
#[cfg(feature = "equiv")]
mod slice;
#[cfg(feature = "plan")]
pub mod testing;
#[cfg(feature = "plan")]
pub mod text;
#[cfg(feature = "plan")]
pub mod transform;
#[cfg(feature = "plan")]
mod verify;

#[cfg(feature = "plan")]
pub use diagnostic::{Diagnostic, ReadError, Report};
pub use diagnostic::{Rule, Severity};
#[cfg(feature = "plan")]
pub use plan::Plan;
#[cfg(feature = "plan")]
pub use verify::{Faults, Verifier, verify};
