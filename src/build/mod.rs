//! From a loop in IR to a plan, and from a plan that was read back to its IR.
//!
//! ```
//! use vplanck::build::{Options, Stage, loops};
//!
//! let module: vplanck::ir::Module = "define void @clear(ptr %a, i64 %n) {
//! entry:
//!   br label %loop
//! loop:
//!   %i = phi i64 [ 0, %entry ], [ %next, %loop ]
//!   %p = getelementptr i32, ptr %a, i64 %i
//!   store i32 0, ptr %p
//!   %next = add i64 %i, 1
//!   %done = icmp eq i64 %next, %n
//!   br i1 %done, label %exit, label %loop
//! exit:
//!   ret void
//! }".parse()?;
//! let loops = loops(&module, module.function("clear").unwrap())?;
//! let built = loops[0].plan(&Options::new().vf(8))?;
//! assert_eq!(built.stage, Stage::Vector);
//! assert!(built.plan.to_string().contains("WIDEN store"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bind;
mod infer;
mod plain;
mod stages;

use std::sync::Arc;

pub use self::bind::Binder;
pub use self::stages::{Built, Options, Stage};

pub(crate) use self::bind::Binding;
pub(crate) use self::stages::MAX_VF;

use crate::diagnostic::Report;
use crate::ir::{BlockId, Function, Loops, Module, Opcode, in_loop_form};

/// A loop with more levels than this inside it is not planned: each level is copied into the plan of each around it.
const MAX_NEST_HEIGHT: usize = 64;

/// A function in loop form, which its loops share.
#[derive(Debug)]
pub(crate) struct Prepared {
    pub function: Function,
    pub loops: Loops,
}

/// A natural loop of a function.
#[derive(Clone, Debug)]
pub struct Loop<'m> {
    pub(crate) module: &'m Module,
    pub(crate) prepared: Arc<Prepared>,
    pub(crate) cycle: u32,
    height: usize,
}

/// Why a loop has no plan at all.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
#[non_exhaustive]
pub struct Unplanned {
    /// The reason, in words for the user.
    pub reason: String,
}

/// The function's natural loops, inner ones included, in the order of their headers.
///
/// Nothing is planned from broken IR: if the function has an error, that is the result.
pub fn loops<'m>(module: &'m Module, function: &Function) -> Result<Vec<Loop<'m>>, Report> {
    let report = module.check(function);
    if report.is_valid() { Ok(loops_of_valid(module, function)) } else { Err(report) }
}

pub(crate) fn loops_of_valid<'m>(module: &'m Module, function: &Function) -> Vec<Loop<'m>> {
    // A cycle has an edge to a block that is not later.
    if function.order.iter().all(|&block| function.successors(block).all(|next| next > block)) {
        return Vec::new();
    }
    let _span = tracing::info_span!("loop_form", function = function.name()).entered();
    let loops = Loops::new(function);
    if loops.cycles.ids().is_empty() {
        return Vec::new();
    }

    let (function, loops) = in_loop_form(function, loops);
    let prepared = Arc::new(Prepared { function, loops });
    let cycles = &prepared.loops.cycles;
    let mut heights = vec![0; cycles.ids().len()];
    for (cycle, parent) in cycles.ids().filter_map(|cycle| Some((cycle as usize, cycles.parent(cycle)? as usize))) {
        heights[parent] = heights[parent].max(heights[cycle] + 1);
    }
    let mut found: Vec<_> = cycles
        .ids()
        .zip(heights)
        .map(|(cycle, height)| Loop { module, prepared: prepared.clone(), cycle, height })
        .collect();
    found.sort_by_key(Loop::header_block);
    found
}

impl Loop<'_> {
    /// The name of the function that holds the loop.
    pub fn function_name(&self) -> &str {
        self.function().name()
    }

    /// The name of the header block, without its `%`.
    pub fn header(&self) -> &str {
        &self.function()[self.header_block()].name
    }

    /// The header's line, from 1.
    pub fn line(&self) -> usize {
        self.module.source.line(self.function()[self.header_block()].at)
    }

    pub(crate) fn function(&self) -> &Function {
        &self.prepared.function
    }

    pub(crate) fn header_block(&self) -> BlockId {
        BlockId(self.prepared.loops.cycles.header(self.cycle))
    }

    pub(crate) fn preheader(&self) -> BlockId {
        BlockId(self.prepared.loops.entries_and_latches(self.cycle).0[0])
    }

    pub(crate) fn contains(&self, block: BlockId) -> bool {
        self.prepared.loops.cycles.contains(self.cycle, block.0)
    }

    /// The loop's blocks, in the order of the function.
    pub(crate) fn blocks(&self) -> Vec<BlockId> {
        let mut blocks: Vec<_> = self.prepared.loops.cycles.members(self.cycle).iter().copied().map(BlockId).collect();
        blocks.sort_unstable();
        blocks
    }

    fn obstacle(&self) -> Option<String> {
        if self.height >= MAX_NEST_HEIGHT {
            return Some(format!("loops nest more than {MAX_NEST_HEIGHT} deep in this one"));
        }
        let function = self.function();
        let ends = self
            .prepared
            .loops
            .cycles
            .members(self.cycle)
            .iter()
            .filter_map(|&block| function.terminator(BlockId(block)));
        let odd = ends.map(|id| &function[id]).find(|end| !matches!(end.opcode, Opcode::Br | Opcode::Switch))?;
        let line = self.module.source.line(odd.at);
        Some(format!(
            "a block ends in `{}` (line {line}); only loops whose blocks end in `br` or `switch` are planned",
            odd.opcode
        ))
    }
}
