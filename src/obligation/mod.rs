//! What is to be shown: that one piece of code refines another, under a precondition.
//!
//! What the scalar IR states is part of the reference's code, as guards and attributes. What we take for granted
//! besides is an [`Assumption`]. This module knows IR, and nothing of plans.

mod assumption;
mod skip;
mod unknown;

use std::borrow::Cow;

pub(crate) use self::assumption::{Assumption, Assumptions};
pub(crate) use self::skip::Lowering;
pub use self::skip::Skip;
use crate::ir::{BlockId, Function, Known, Module, Type};

pub(crate) struct Side<'m> {
    pub module: &'m Module,
    pub function: Cow<'m, Function>,
    /// Of the scalar side, its loops' headers. Of the other, the first block of each vector body, main loops first.
    pub bodies: Vec<BlockId>,
}

/// What the two sides are of their function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    /// One run of a loop, beside the code in its place.
    Loop,
    /// One run of a loop, beside its plan's code.
    Plan,
    Function,
}

/// Two functions of one type. The subject is to refine the reference.
pub(crate) struct Obligation<'m> {
    pub extent: Extent,
    pub parameters: Vec<Parameter>,
    /// The exits' names, if the first result is an exit's number, and the names of the further results.
    pub exits: Vec<String>,
    pub results: Vec<(String, Type)>,
    pub reference: Side<'m>,
    pub subject: Side<'m>,
    /// The subject depends on a parameter that the loop does not, and the loop on a phi that may be tied to it.
    /// Or an outer loop may never come to the iteration that is run.
    pub may_lack_context: bool,
    /// Only if an outer loop may go on: for each parameter, whether the loop itself is computed from it.
    pub own_in_nest: Option<Vec<bool>>,
    pub assumptions: Assumptions,
}

/// What is known of a parameter.
#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    /// For a person: the source's name where the IR has it.
    pub name: String,
    /// A pointer may lie in the memory of another such, or of a global that other modules see.
    pub may_overlap: bool,
    pub dereferenceable: u64,
    pub known: Known,
    /// The IR says that it is not poison.
    pub is_defined: bool,
    /// LLVM may know more of a phi than `known` says, such as how it is tied to another.
    pub is_phi: bool,
    /// It counts an outer loop's iterations, so it is never negative.
    pub is_iteration: bool,
}
