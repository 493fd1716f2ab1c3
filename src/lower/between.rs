//! Whether the code outside a function's changed loops is what it was.

use rustc_hash::{FxHashMap, FxHashSet};

use super::pair::{Pairing, Region};
use crate::build::Loop;
use crate::ir::{BlockId, Function, Inst, InstId, Module, Opcode, Operand, Printer, Value, intrinsic};

/// How many phis of one operand are looked through.
const MOST_STEPS: usize = 16;

struct Comparison<'c> {
    pairing: &'c Pairing<'c>,
    modules: [&'c Module; 2],
    before: &'c Function,
    after: &'c Function,
    /// The blocks of the changed loops, and of the code in their places.
    replaced: FxHashSet<BlockId>,
    replacing: FxHashSet<BlockId>,
    preheaders: FxHashSet<BlockId>,
    /// The phis of the exits, which the loops' own obligations observe, each with the phi that stands for it.
    results: FxHashMap<InstId, InstId>,
}

impl Pairing<'_> {
    /// Whether each block outside the `changed` loops does just what it did, and leads where it led.
    pub fn is_rest_unchanged(&self, changed: &[(&Loop, &Region)]) -> bool {
        let Some((first, _)) = changed.first() else { return false };
        let exits = changed.iter().flat_map(|(source, region)| source.exits().into_iter().zip(&region.exits));
        let comparison = Comparison {
            pairing: self,
            modules: [first.module, self.module],
            before: first.function(),
            after: &self.after.function,
            replaced: changed.iter().flat_map(|(source, _)| source.blocks()).collect(),
            replacing: changed.iter().flat_map(|(_, region)| region.blocks.iter().copied()).collect(),
            preheaders: changed.iter().map(|(source, _)| source.preheader()).collect(),
            results: exits
                .flat_map(|(exit, (_, phis))| first.function().phis(exit).zip(phis.iter().copied()))
                .collect(),
        };
        let mut others = comparison.before.order.iter().filter(|block| !comparison.replaced.contains(block));
        others.all(|&block| comparison.is_same_block(block))
    }
}

/// The instructions of a block but its phis.
fn body(function: &Function, block: BlockId) -> impl Iterator<Item = InstId> {
    let is_own = |id: &InstId| !matches!(function[*id].opcode, Opcode::Phi | Opcode::DebugRecord);
    function[block].insts.iter().copied().filter(is_own)
}

/// What a vectorizer may add before a loop: it only computes, and cannot trap.
fn only_computes(function: &Function, inst: &Inst) -> bool {
    let is_simple = |name: &str| intrinsic::is_lanewise(name) || name == "vscale" || name.ends_with(".with.overflow");
    let has_safe_divisor =
        || function.constant(inst.operands[1].value).and_then(|it| it.as_int()).is_some_and(|it| it > 0);
    (inst.opcode.is_pure() && (!inst.opcode.is_division() || has_safe_divisor()))
        || function.callee(inst).and_then(intrinsic::base_name).is_some_and(is_simple)
}

impl Comparison<'_> {
    fn is_same_block(&self, block: BlockId) -> bool {
        let Some(own) = self.pairing.block_after(block).filter(|own| !self.replacing.contains(own)) else {
            return false;
        };
        let mut later = body(self.after, own);
        let is_kept = |id: InstId| {
            // The branch into a changed loop belongs to that loop's obligation.
            let enters_loop = self.before[id].opcode.is_terminator() && self.preheaders.contains(&block);
            let is_added = |&new: &InstId| {
                self.pairing.value_before(Value::Inst(new)).is_none() && only_computes(self.after, &self.after[new])
            };
            later.find(|new| !is_added(new)).is_some_and(|new| enters_loop || self.is_same_inst(id, new))
        };
        body(self.before, block).all(is_kept) && self.before.phis(block).all(|phi| self.is_same_phi(phi))
    }

    fn is_same_phi(&self, phi: InstId) -> bool {
        if self.results.contains_key(&phi) || self.before[phi].operands.len() == 2 {
            return true;
        }
        let Some(Value::Inst(new)) = self.pairing.value_after(Value::Inst(phi)) else { return false };
        let (old, new) = (&self.before[phi], &self.after[new]);
        let is_kept = |(value, from): (&Operand, BlockId)| {
            let from = self.pairing.block_after(from);
            new.incoming().any(|(other, own)| Some(own) == from && self.is_same_operand(value, other))
        };
        old.operands.len() == new.operands.len() && old.flags.contains(new.flags) && old.incoming().all(is_kept)
    }

    fn is_same_inst(&self, old_id: InstId, new_id: InstId) -> bool {
        let (old, new) = (&self.before[old_id], &self.after[new_id]);
        let is_paired =
            old.name.is_empty() || self.pairing.value_after(Value::Inst(old_id)) == Some(Value::Inst(new_id));
        // LLVM drops the flags of an instruction that it uses again, which is a refinement.
        let words = |function: &Function, inst: &Inst| {
            let mut text = String::new();
            _ = Printer::new(function).operation_with(inst, &mut text, |_| Default::default());
            let is_own = |word: &&str| crate::ir::Flags::from_word(word).is_none() && !word.starts_with(['#', '!']);
            text.split_whitespace().filter(is_own).collect::<Vec<_>>().join(" ")
        };
        let is_access = old.flags.intersects(crate::ir::Flags::VOLATILE | crate::ir::Flags::ATOMIC);
        let has_kind = |kind: &str| self.before.attachments(old).any(|(own, _)| own == kind);
        is_paired
            && old.flags.contains(new.flags)
            && (!is_access || old.flags == new.flags)
            && old.operands.len() == new.operands.len()
            && old.operands.iter().zip(&new.operands).all(|(a, b)| self.is_same_operand(a, b))
            && words(self.before, old) == words(self.after, new)
            && self.after.attachments(new).all(|(kind, _)| has_kind(kind))
            && self.modules[0].value_ranges(self.before, old) == self.modules[1].value_ranges(self.after, new)
            && self.modules[0].call_attributes(self.before, old) == self.modules[1].call_attributes(self.after, new)
    }

    fn is_same_operand(&self, old: &Operand, new: &Operand) -> bool {
        let a = past_copies(self.before, old.value, |id| self.results.contains_key(&id));
        if let Value::Inst(result) = a
            && let Some(&own) = self.results.get(&result)
        {
            // The later code may use the phi, or what that phi merely copies.
            return past_copies(self.after, Value::Inst(own), |_| false)
                == past_copies(self.after, new.value, |_| false);
        }
        let b = past_copies(self.after, new.value, |_| false);
        match (self.before.constant(a), self.after.constant(b)) {
            (None, None) => old.ty == crate::ir::Type::Metadata || self.pairing.value_after(a) == Some(b),
            (a, b) => a == b,
        }
    }
}

/// Looks through phis of one operand, but not those that `is_kept`.
fn past_copies(function: &Function, mut value: Value, is_kept: impl Fn(InstId) -> bool) -> Value {
    for _ in 0..MOST_STEPS {
        match value {
            Value::Inst(id)
                if function[id].opcode == Opcode::Phi && function[id].operands.len() == 2 && !is_kept(id) =>
            {
                value = function[id].operands[0].value;
            }
            _ => break,
        }
    }
    value
}
