//! What a built plan knows of its loop's IR, and what it takes for granted.

use std::fmt;

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use super::ValueId;
use crate::ir::InstId;
use crate::ir::alias::Pointer;

/// Something that must hold at run time for a plan to be right. LLVM would test it before the loop.
#[derive(Clone, Debug)]
pub struct Assumption {
    pub(crate) text: String,
    pub(crate) condition: Condition,
}

/// An assumption in terms of the scalar loop's instructions, so that a run of that loop can test it.
#[derive(Clone, Debug)]
pub(crate) enum Condition {
    /// The two sets of accesses touch ranges of memory that do not overlap.
    Disjoint(Vec<InstId>, Vec<InstId>),
    /// No store of these and another access of these overlap within VF × UF iterations.
    FarApart(Vec<InstId>),
    /// The instruction's value moves in one direction, and stays inside its signed or unsigned range.
    NoWrap { value: InstId, signed: bool, rising: bool },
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
    /// Whether the function looks like `-O0` output, with its variables in memory.
    pub unoptimized: bool,
}
