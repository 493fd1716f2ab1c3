//! What the target may say only where the source says it becomes a call that does nothing, on what it is said of.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::unmodelled::operation;
use super::{Compiled, Compiler, Lanes};
use crate::ir::{BlockId, Family, Field, Inst, Loops, Treatment, Type};
use crate::semantics::{Action, Annotation, Call, Callee, Effects, Scalar, Slot};

pub(super) fn annotation(description: String) -> Callee {
    Callee::Kept(Arc::new(Annotation(description)))
}

/// The function's loops, and what each says of accesses that do not depend on each other.
pub(super) struct ParallelLoops {
    loops: Loops,
    /// For each loop: its access groups, and its own `!llvm.loop`, which older IR names in their place.
    groups: Vec<FxHashSet<u32>>,
}

impl Compiler<'_> {
    pub(super) fn keep(&mut self, annotation: &Callee, arguments: Vec<Slot>, mask: Slot) {
        let effects = Effects { captures: vec![false; arguments.len()], ..Effects::pure(&arguments, false) };
        self.emit_call(Call { callee: annotation.clone(), effects, arguments, results: Vec::new() }, mask);
    }

    pub(super) fn keep_always(&mut self, description: String, arguments: Vec<Slot>) {
        let always = self.truth(true);
        self.keep(&annotation(description), arguments, always);
    }

    /// Poison where `promise`, which is not modelled, is broken. The value is then not the one without that promise.
    pub(super) fn poison_if_broken(&mut self, promise: &str, lane: Slot) -> Slot {
        let (is_broken, always) = (self.new_slot(Scalar::BOOL), self.truth(true));
        let effects = Effects { captures: vec![false], ..Effects::pure(&[lane], true) };
        self.emit_call(
            Call { callee: operation(promise.into()), effects, arguments: vec![lane], results: vec![is_broken] },
            always,
        );
        self.poison_if(lane, is_broken)
    }

    /// The ops of `inst` are those from `first_op` on.
    pub(super) fn keep_attachments(&mut self, inst: &Inst, results: &[Slot], first_op: usize) -> Compiled<()> {
        let (function, ops) = (self.function, first_op..self.code.ops.len());
        for (kind, field) in function.attachments(inst) {
            let descriptions = match (kind, Family::Metadata.treatment(kind)) {
                (_, Treatment::Hint) => continue,
                // Those of loads and stores are checked, by their numbers. Without an access they say nothing.
                ("tbaa" | "alias.scope" | "noalias", _)
                    if field.node().is_some() && !self.hides_accesses(ops.clone()) =>
                {
                    continue;
                }
                ("llvm.loop", _) if inst.opcode.is_terminator() => continue,
                ("llvm.access.group" | "llvm.mem.parallel_loop_access", _) => self.parallel_loops(inst, &field),
                _ if !results.is_empty() && self.is_restriction(kind, &field) => continue,
                _ => vec![format!("!{kind} {}", self.module.describe(&field))],
            };
            for description in descriptions {
                self.spend(description.len() + ops.len())?;
                self.keep_on(inst, &description, results, ops.clone())?;
            }
        }
        Ok(())
    }

    /// A result that `!fpmath` lets be inexact is another value than the exact one, though its operands are the same.
    pub(super) fn with_stated_accuracy(&mut self, inst: &Inst, lanes: Lanes) -> Compiled<Lanes> {
        let Some(accuracy) = self.function.attached(inst, "fpmath").filter(|_| inst.ty.lane().is_float()) else {
            return Ok(lanes);
        };
        let callee = operation(format!("!fpmath {} on {}", self.module.describe(&accuracy), inst.ty.lane()));
        self.lanewise_call(&callee, true, &[(&inst.ty, lanes)], &inst.ty)
    }

    /// Whether these ops touch memory otherwise than by loads and stores.
    fn hides_accesses(&self, mut ops: std::ops::Range<usize>) -> bool {
        ops.any(|index| match self.code.ops[index].action {
            Action::CopyBytes { .. } | Action::FillBytes => true,
            _ => self.code.call_at(index).is_some_and(|call| !call.effects.is_pure()),
        })
    }

    /// On each address that it accesses, or else on each lane that it computes, or else on its operands.
    fn keep_on(
        &mut self,
        inst: &Inst,
        description: &str,
        results: &[Slot],
        ops: std::ops::Range<usize>,
    ) -> Compiled<()> {
        let is_access = |&index: &usize| matches!(self.code.ops[index].action, Action::Load | Action::Store);
        let accesses: Vec<_> = ops.clone().filter(is_access).collect();
        let pointer = Scalar::Pointer(self.module.layout.bits(&Type::Ptr(0)).unwrap_or(64) as u8);
        for &index in &accesses {
            let op = self.code.ops[index];
            let kind = if op.action == Action::Load { "load" } else { "store" };
            let callee = annotation(format!("{description} on a {kind} of {} bytes", op.ty.bytes()));
            self.origin = self.code.origins[index];
            let mut arguments = vec![Slot { register: op.a, ty: pointer }];
            // Some are about the pointer that is stored.
            arguments.extend(
                (op.action == Action::Store && op.ty.is_pointer()).then_some(Slot { register: op.c, ty: op.ty }),
            );
            self.keep(&callee, arguments, Slot { register: op.b, ty: Scalar::BOOL });
        }
        self.origin.lane = None;
        if !accesses.is_empty() {
            return Ok(());
        }
        let (callee, always) = (annotation(format!("{description} on {}", inst.opcode)), self.truth(true));
        if results.is_empty() || self.hides_accesses(ops) {
            let mut arguments = Vec::new();
            for operand in inst.operands.iter().filter(|it| !matches!(it.ty, Type::Label | Type::Metadata)) {
                // The name of an intrinsic has no address.
                if self.function.callee(inst).is_none() || !std::ptr::eq(operand, &inst.operands[0]) {
                    arguments.extend(self.operand(operand)?);
                }
            }
            let name = self.function.callee(inst).map(|name| annotation(format!("{description} on a call of @{name}")));
            self.keep(name.as_ref().unwrap_or(&callee), arguments, always);
        } else {
            results.iter().for_each(|&lane| self.keep(&callee, vec![lane], always));
        }
        Ok(())
    }

    /// One description for each loop around `inst` that names one of these groups. Without such a loop they say nothing.
    fn parallel_loops(&self, inst: &Inst, groups: &Field) -> Vec<String> {
        let ParallelLoops { loops, groups: of_loops } = self.parallel.get_or_init(|| self.find_parallel_loops());
        let mut own: Vec<u32> = self.module.node(groups).iter().flat_map(|node| node.nodes()).collect();
        own.extend(groups.node());
        let around = std::iter::successors(loops.cycles.innermost(inst.block.0), |&cycle| loops.cycles.parent(cycle));
        let around: Vec<_> = around.collect();
        let is_named = |&(&cycle, _): &(&u32, usize)| own.iter().any(|group| of_loops[cycle as usize].contains(group));
        let depths = around.iter().rev().zip(1..).filter(is_named);
        depths.map(|(_, depth)| format!("llvm.loop.parallel_accesses of the loop at depth {depth}")).collect()
    }

    fn find_parallel_loops(&self) -> ParallelLoops {
        let (function, loops) = (self.function, Loops::new(self.function));
        let of_loop = |cycle| {
            let latches = loops.entries_and_latches(cycle).1.into_iter();
            let branches = latches.filter_map(|latch| function.terminator(BlockId(latch))).map(|id| &function[id]);
            let named = |branch: &Inst| {
                let groups = self.module.loop_hints(function, branch).parallel_groups;
                groups.into_iter().chain(function.attachment(branch, "llvm.loop"))
            };
            branches.flat_map(named).collect()
        };
        let groups = loops.cycles.ids().map(of_loop).collect();
        ParallelLoops { loops, groups }
    }
}
