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
mod plain;
#[cfg(feature = "equiv")]
mod source_terms;
mod stages;

use std::sync::{Arc, OnceLock};

use compact_str::CompactString;
use rustc_hash::FxHashMap;

pub use self::bind::Binder;
pub use self::stages::{Built, Options, Stage};

#[cfg(feature = "equiv")]
pub(crate) use self::bind::{Local, Meaning, Reference, References};
#[cfg(feature = "equiv")]
pub(crate) use self::plain::detail_of;
#[cfg(feature = "equiv")]
pub(crate) use self::stages::MAX_VF;

use crate::diagnostic::Report;
#[cfg(feature = "cli")]
use crate::ir::SourcePlace;
use crate::ir::alias::{Descendants, descendants};
use crate::ir::{BlockId, Function, InstId, LoopHints, Loops, Module, Opcode, Type, Value, in_loop_form};

/// A loop with more levels than this inside it is not planned: each level is copied into the plan of each around it.
const MAX_NEST_HEIGHT: usize = 64;

/// A function in loop form, which its loops share.
#[derive(Debug)]
pub(crate) struct Prepared {
    pub function: Function,
    pub loops: Loops,
    names: OnceLock<FxHashMap<CompactString, Value>>,
    descendants: OnceLock<Arc<Descendants>>,
    #[cfg_attr(not(feature = "equiv"), expect(dead_code))]
    variables: OnceLock<FxHashMap<Value, String>>,
}

impl Prepared {
    pub fn new(function: &Function, loops: Loops) -> Prepared {
        let (function, loops) = in_loop_form(function, loops);
        Prepared { function, loops, names: OnceLock::new(), descendants: OnceLock::new(), variables: OnceLock::new() }
    }

    fn descendants(&self) -> Arc<Descendants> {
        self.descendants.get_or_init(|| Arc::new(descendants(&self.function))).clone()
    }

    /// The argument or instruction called `name`, which has its `%`.
    pub fn named(&self, name: &str) -> Option<Value> {
        let names = self.names.get_or_init(|| {
            let arguments = (0..self.function.parameters.len() as u32).map(Value::Argument);
            let values = arguments.chain(self.function.inst_ids().map(Value::Inst));
            values.map(|value| (self.function.name_of(value).into(), value)).collect()
        });
        names.get(name.strip_prefix('%').filter(|name| !name.is_empty())?).copied()
    }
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
    /// A pass has misused an edit.
    pub(crate) is_misuse: bool,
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

    let prepared = Arc::new(Prepared::new(function, loops));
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

    pub(crate) fn insts(&self) -> impl Iterator<Item = InstId> {
        self.blocks().into_iter().flat_map(|block| &self.function()[block].insts).copied()
    }

    pub(crate) fn defines(&self, value: Value) -> bool {
        self.function().inst(value).is_some_and(|inst| self.contains(inst.block))
    }

    /// Whether `value` has been computed whenever the loop is entered.
    #[cfg(feature = "equiv")]
    pub(crate) fn is_available(&self, value: Value) -> bool {
        self.function()
            .inst(value)
            .is_none_or(|inst| self.prepared.loops.dominators.dominates(inst.block.0, self.preheader().0))
    }

    #[cfg(feature = "equiv")]
    pub(crate) fn exits(&self) -> Vec<BlockId> {
        self.prepared.loops.exits(self.cycle)
    }

    pub(crate) fn latch(&self) -> BlockId {
        BlockId(self.prepared.loops.entries_and_latches(self.cycle).1[0])
    }

    /// The value with which a header phi starts, and the one that comes round the loop.
    pub(crate) fn start_and_next(&self, phi: InstId) -> Option<(&crate::ir::Operand, Value)> {
        let incoming = |inside: bool| self.function()[phi].incoming().find(|&(_, from)| self.contains(from) == inside);
        Some((incoming(false)?.0, incoming(true)?.0.value))
    }

    /// The constant that each iteration adds to an integer header phi.
    pub(crate) fn constant_step(&self, phi: InstId) -> Option<i128> {
        let function = self.function();
        let next = function
            .inst(self.start_and_next(phi)?.1)
            .filter(|next| next.operands.iter().any(|it| it.value == Value::Inst(phi)))?;
        let constant = next.operands.iter().find_map(|it| function.constant(it.value)?.as_int())?;
        match next.opcode {
            Opcode::Add => Some(constant),
            Opcode::Sub => Some(constant.wrapping_neg()),
            _ => None,
        }
    }

    fn has_invariant_step(&self, phi: InstId) -> bool {
        let next = self.start_and_next(phi).and_then(|(_, next)| self.function().inst(next));
        match next.map(|next| (next.opcode, &next.operands[..])) {
            Some((Opcode::Add | Opcode::Sub, [own, step])) if own.value == Value::Inst(phi) => {
                !self.defines(step.value)
            }
            Some((Opcode::Add, [step, own])) if own.value == Value::Inst(phi) => !self.defines(step.value),
            _ => false,
        }
    }

    /// The integer that is as wide as a pointer.
    pub(crate) fn index_type(&self) -> Type {
        Type::Int(self.module.layout.bits(&Type::Ptr(0)).unwrap_or(64))
    }

    /// The type that LLVM counts iterations in: that of the widest induction, and at least 32 bits.
    pub(crate) fn widest_induction(&self) -> Type {
        let function = self.function();
        let is_induction = |&phi: &InstId| function[phi].ty.is_ptr() || self.has_invariant_step(phi);
        let widths = function
            .phis(self.header_block())
            .filter(is_induction)
            .filter_map(|phi| self.module.layout.bits(&function[phi].ty));
        widths.max().map_or_else(|| self.index_type(), |bits| Type::Int(bits.max(32)))
    }

    pub(crate) fn hints(&self) -> LoopHints {
        let function = self.function();
        function
            .terminator(self.latch())
            .map(|branch| self.module.loop_hints(function, &function[branch]))
            .unwrap_or_default()
    }

    /// Where the loop starts in the program that the IR was compiled from.
    #[cfg(feature = "cli")]
    pub(crate) fn source_place(&self) -> Option<SourcePlace> {
        let function = self.function();
        let candidates = function
            .terminator(self.preheader())
            .into_iter()
            .chain(function.terminator(self.header_block()))
            .chain(self.insts());
        self.hints()
            .start
            .or_else(|| candidates.into_iter().find_map(|id| self.module.source_place(function, &function[id])))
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
            "a block ends in `{}` (line {line}); only loops whose blocks end in `br` or `switch` are planned, so move it out of the loop or mark the callee `nounwind`",
            odd.opcode
        ))
    }
}
