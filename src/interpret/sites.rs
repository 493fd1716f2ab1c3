//! What a machine must know of one side's calls and `alloca`s, beyond their ops.

use rustc_hash::{FxHashMap, FxHashSet};

use super::callees::{CallSite, call_sites};
use crate::ir::Attributes;
use crate::obligation::Side;
use crate::semantics::{Action, Code};

/// The place of an `alloca`. One of the target has that of the source's which it is guessed to be.
#[derive(Clone, Copy, Debug)]
pub(super) struct StackSlot {
    pub number: u32,
    /// The greater alignment of the two, so that both have one address.
    pub align: u8,
    /// A lifetime marker starts it.
    pub starts_dead: bool,
}

#[derive(Debug, Default)]
pub(super) struct Sites {
    /// By the number of the call.
    pub calls: Vec<CallSite>,
    /// By op.
    pub stack: FxHashMap<usize, StackSlot>,
    /// Nothing that the function promises of memory keeps its calls from writing.
    pub lets_calls_write: bool,
    /// What it lets escape may be closed to some of what unknown code could do.
    pub captures_in_part: bool,
    pub has_invariant_groups: bool,
    /// It does not promise to return.
    pub lets_calls_stay: bool,
    pub may_flush_subnormals: bool,
    /// Both sides have the same `alloca`s.
    pub has_same_stack: bool,
}

fn allocas(code: &Code) -> Vec<usize> {
    (0..code.ops.len()).filter(|&op| code.ops[op].action == Action::Allocate).collect()
}

impl Sites {
    pub fn of_both(source: &Side, target: &Side) -> [Sites; 2] {
        let (old, new) = (allocas(&source.code), allocas(&target.code));
        // Names are only a guess here: a pointer to the wrong slot makes a suspect.
        let name = |side: &'_ Side, op: usize| side.function[side.code.origins[op].inst].name.clone();
        let mut by_name: FxHashMap<_, _> = old.iter().map(|&op| (name(source, op), op)).collect();
        let namesakes: Vec<_> = new.iter().map(|&op| by_name.remove(&name(target, op))).collect();
        let taken: FxHashSet<_> = namesakes.iter().flatten().copied().collect();
        let mut left = old.iter().copied().filter(|op| !taken.contains(op));
        let [mut before, mut after] = [source, target].map(Sites::of);
        for (&op, namesake) in new.iter().zip(namesakes) {
            let partner = namesake.or_else(|| left.next()).and_then(|partner| before.stack.get_mut(&partner));
            match (after.stack.get_mut(&op), partner) {
                (Some(own), Some(partner)) => {
                    partner.align = partner.align.max(own.align);
                    (own.number, own.align) = (partner.number, partner.align);
                }
                (Some(own), None) => own.number += source.code.ops.len() as u32,
                (None, _) => {}
            }
        }
        before.has_same_stack = old.len() == new.len();
        after.has_same_stack = before.has_same_stack;
        [before, after]
    }

    pub fn of(side: &Side) -> Sites {
        let Side { module, function, code, .. } = side;
        let started: FxHashSet<_> =
            code.ops.iter().filter(|op| op.action == Action::Lifetime { starts: true }).map(|op| op.a).collect();
        let slot = |op: usize| {
            let own = &code.ops[op];
            (op, StackSlot { number: op as u32, align: own.align, starts_dead: started.contains(&own.to) })
        };
        let has = |kind: &str| function.inst_ids().any(|id| function.attachments(&function[id]).any(|it| it.0 == kind));
        let has_invariant_groups = has("invariant.group");
        let is_invariant = function.inst_ids().any(|id| module.is_invariant(function, &function[id]));
        let calls = call_sites(side);
        let attributes = module.attributes(&function.attributes);
        let memory = module.memory(&function.attributes);
        let writes_anywhere =
            memory.arguments.writes && memory.other.writes && !attributes.contains(Attributes::NO_WRITES);
        Sites {
            captures_in_part: calls.iter().any(|it| it.captures_in_part) || has("captures"),
            has_invariant_groups,
            calls,
            stack: allocas(code).into_iter().map(slot).collect(),
            lets_calls_write: writes_anywhere && !is_invariant && !has_invariant_groups,
            lets_calls_stay: !attributes.contains(Attributes::WILL_RETURN),
            may_flush_subnormals: code.may_flush_subnormals,
            has_same_stack: true,
        }
    }

    pub fn call_at(&self, code: &Code, op: usize) -> CallSite {
        match code.ops[op].action {
            Action::Call(number) => self.calls.get(number as usize).copied().unwrap_or(CallSite::UNKNOWN),
            _ => CallSite::UNKNOWN,
        }
    }
}
