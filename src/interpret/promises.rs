//! Whether a run has kept what its metadata promises of memory. If not, its behaviour is undefined.

use rustc_hash::{FxHashMap, FxHashSet};

use super::machine::Touch;
use crate::ir::{InstId, Opcode};
use crate::obligation::Side;
use crate::semantics::{Action, Code, Exit};

/// How many instructions that touch one byte are compared with each other.
const MOST_PER_BYTE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Broken {
    #[error("two accesses that `!tbaa` or alias scopes keep apart touch the same byte, and one writes it")]
    Apart,
    #[error("memory that an `!invariant.load` reads is written")]
    Invariant,
    #[error("two iterations of a parallel loop touch the same byte, and one writes it")]
    Parallel,
}

/// What the accesses of some code promise.
pub(crate) struct Promises<'p> {
    side: &'p Side<'p>,
    /// The accesses whose loops are marked parallel, and the loads that are marked invariant.
    parallel: FxHashSet<InstId>,
    invariant: FxHashSet<InstId>,
    /// By register. A lane of a wide load that nothing uses is no access, as with the gaps of an interleave group.
    is_used: Vec<bool>,
    pub are_any: bool,
    apart: std::cell::RefCell<FxHashMap<(InstId, InstId), bool>>,
}

impl<'p> Promises<'p> {
    pub fn of(side: &'p Side<'p>, code: &Code) -> Self {
        let (module, function) = (side.module, side.function);
        let branches = function.inst_ids().map(|id| &function[id]).filter(|inst| inst.opcode == Opcode::Br);
        let groups: FxHashSet<u32> =
            branches.flat_map(|branch| module.loop_hints(function, branch).parallel_groups).collect();
        let has =
            |id: InstId, kinds: &[&str]| function.attachments(&function[id]).any(|(kind, _)| kinds.contains(&kind));
        let is_parallel =
            |id: &InstId| module.access_groups(function, &function[*id]).iter().any(|it| groups.contains(it));
        let parallel: FxHashSet<_> = function.inst_ids().filter(|id| !groups.is_empty() && is_parallel(id)).collect();
        let invariant: FxHashSet<_> = function.inst_ids().filter(|&id| has(id, &["invariant.load"])).collect();
        let returned =
            code.blocks.iter().flat_map(|block| if let Exit::Return(slots) = &block.exit { &slots[..] } else { &[] });
        let passed = code.calls.iter().flat_map(|call| &call.arguments).chain(returned).map(|slot| slot.register);
        let stored =
            code.ops.iter().filter(|op| matches!(op.action, Action::Load | Action::Store)).flat_map(|op| [op.b, op.c]);
        let are_any = !parallel.is_empty()
            || !invariant.is_empty()
            || function.inst_ids().any(|id| has(id, &["tbaa", "noalias"]));
        let is_used = code.sources_of(code.steering().chain(passed).chain(stored));
        Promises { side, parallel, invariant, is_used, are_any, apart: Default::default() }
    }

    pub fn are_apart(&self, a: InstId, b: InstId) -> bool {
        let (module, function) = (self.side.module, self.side.function);
        *self
            .apart
            .borrow_mut()
            .entry((a, b))
            .or_insert_with(|| module.promised_apart(function, &function[a], &function[b]))
    }

    /// Whether it is promised that a write by one never touches a byte of the other.
    pub fn keep_apart(&self, a: InstId, b: InstId) -> bool {
        self.conflict(a, b, false).is_some()
    }

    fn is_invariant(&self, load: InstId) -> bool {
        self.invariant.contains(&load)
    }

    /// Whether the op at `index` is a store, or a load whose result counts.
    pub fn counts(&self, code: &Code, index: usize) -> bool {
        let op = &code.ops[index];
        op.action != Action::Load || self.is_used[op.to as usize]
    }

    /// What is broken if `own` and an earlier `other` touch one byte and one writes it.
    fn conflict(&self, own: InstId, other: InstId, is_later_iteration: bool) -> Option<Broken> {
        if self.is_invariant(own) || self.is_invariant(other) {
            Some(Broken::Invariant)
        } else if self.are_apart(own, other) {
            Some(Broken::Apart)
        } else {
            (is_later_iteration && self.parallel.contains(&own) && self.parallel.contains(&other))
                .then_some(Broken::Parallel)
        }
    }

    /// The ops whose spans of addresses meet those of an op that they could conflict with.
    fn ops_at_risk(&self, code: &Code, trace: &[(Touch, u64)]) -> FxHashSet<u32> {
        let mut spans = vec![(u64::MAX, 0); code.ops.len()];
        for (touch, _) in trace {
            let span = &mut spans[touch.op as usize];
            *span = (span.0.min(touch.address), span.1.max(touch.address + touch.ty.bytes() as u64));
        }
        let mut ops: Vec<usize> = (0..spans.len()).filter(|&op| spans[op].1 > 0 && self.counts(code, op)).collect();
        ops.sort_unstable_by_key(|&op| spans[op]);
        let mut at_risk = FxHashSet::default();
        for (position, &first) in ops.iter().enumerate() {
            for &second in ops[position..].iter().take_while(|&&second| spans[second].0 < spans[first].1) {
                let writes = [first, second].iter().any(|&op| code.ops[op].action != Action::Load);
                if writes && self.conflict(code.origins[first].inst, code.origins[second].inst, true).is_some() {
                    at_risk.extend([first as u32, second as u32]);
                }
            }
        }
        at_risk
    }

    /// The first access that breaks a promise. `trace` has each, with a time that changes from block to block.
    pub(super) fn first_broken(&self, code: &Code, trace: &[(Touch, u64)]) -> Option<(u32, Broken)> {
        let (function, at_risk) = (self.side.function, self.ops_at_risk(code, trace));
        // For each byte, the first time that each instruction has touched it.
        let mut touched = FxHashMap::<u64, Vec<(InstId, bool, u64)>>::default();
        for &(touch, time) in trace.iter().filter(|(touch, _)| at_risk.contains(&touch.op)) {
            let (own, writes) =
                (code.origins[touch.op as usize].inst, code.ops[touch.op as usize].action != Action::Load);
            for byte in touch.address..touch.address + touch.ty.bytes() as u64 {
                let earlier = touched.entry(byte).or_default();
                for &(other, _, then) in earlier.iter().filter(|(_, wrote, _)| *wrote || writes) {
                    let is_later = then != time && (own.0 <= other.0 || function[own].block == function[other].block);
                    if let Some(broken) = self.conflict(own, other, is_later) {
                        return Some((touch.op, broken));
                    }
                }
                if earlier.len() < MOST_PER_BYTE && earlier.iter().all(|it| it.0 != own) {
                    earlier.push((own, writes, time));
                }
            }
        }
        None
    }
}
