//! What a built plan knows of its loop's IR, and what it takes for granted.

use std::fmt;
use std::sync::Arc;

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use super::{Expr, ValueId};
use crate::ir::alias::{Base, Descendants, Pointer};
use crate::ir::linear::Linear;

/// Something that must hold at run time for a plan to be right. LLVM would test it before the loop.
#[derive(Clone, Debug)]
pub struct Assumption {
    pub(crate) text: String,
    pub(crate) condition: Condition,
}

#[derive(Clone, Debug)]
pub(crate) enum Condition {
    /// An `i1` of the live-ins, the trip count and VF × UF.
    Holds(Arc<Expr>),
    /// Two pointers do not overlap, and nothing before the loop tells how far they reach.
    Apart,
    /// Nothing before the loop could tell.
    Unknown,
}

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// What the passes after the builder need of the IR, since they do not see it.
#[derive(Debug, Default)]
pub(crate) struct ScalarLoop {
    /// The header's name as a wrapped block.
    pub header: CompactString,
    /// The header's instructions, as text. The phis come first, in the order of the plan's.
    pub instructions: Vec<String>,
    /// Where each pointer that is a live-in points.
    pub pointers: FxHashMap<ValueId, Pointer>,
    /// How many bytes can be read from a base on, where that is known.
    pub readable: FxHashMap<Base, u64>,
    pub descendants: Arc<Descendants>,
    /// What each live-in is computed from, when it is sign-extended or with `true` zero-extended.
    pub definitions: FxHashMap<(ValueId, bool), Linear>,
    /// Metadata promises that no access depends on one of another iteration.
    pub is_parallel: bool,
    /// A hint lets floats be summed in any order.
    pub allows_reordering: bool,
    /// Whether the function looks like `-O0` output, with its variables in memory.
    pub unoptimized: bool,
}
