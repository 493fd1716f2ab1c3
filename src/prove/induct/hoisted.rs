//! Loads that stand just before a vector loop, where the scalar loop has them in each iteration.
//!
//! They are run at the start of each step in place of there, with what their block computes from them. That gives the
//! same values, since each step is required to leave their memory alone.

use rustc_hash::{FxHashMap, FxHashSet};

use super::state::Induction;
use crate::prove::execute::State;
use crate::prove::flow::Flow;
use crate::prove::symbols::Role;
use crate::prove::unproved::End;
use crate::semantics::{Action, Block, Code, Exit};

/// By a body's header: the ops that are run again.
pub(super) fn hoisted_ops(code: &Code, flow: &Flow, bodies: &[u32]) -> FxHashMap<u32, Vec<usize>> {
    let mut all = FxHashMap::default();
    for &header in bodies.iter().filter(|&&body| flow.is_header(body)) {
        let is_in_loop = |number| flow.cycles.innermost(number) == flow.cycles.innermost(header);
        let mut entering = code.blocks.iter().zip(0..).filter(|(block, number)| {
            !is_in_loop(*number) && block.exit.edges().iter().any(|edge| edge.block == header)
        });
        let (Some((block @ Block { exit: Exit::Jump(_), .. }, number)), None) = (entering.next(), entering.next())
        else {
            continue;
        };
        let (mut loaded, mut ops, mut can_repeat) =
            (FxHashSet::default(), Vec::new(), flow.cycles.innermost(number).is_none());
        for (index, op) in block.ops.clone().map(|index| (index, &code.ops[index])) {
            let is_dependent = [op.a, op.b, op.c].iter().any(|operand| loaded.contains(operand));
            if op.action == Action::Load || is_dependent {
                loaded.insert(op.to);
                ops.push(index);
            }
            can_repeat &= op.action == Action::Load || op.action.only_computes();
        }
        if can_repeat && !ops.is_empty() {
            all.insert(header, ops);
        }
    }
    all
}

impl Induction<'_> {
    /// If the target is about to start an iteration at `block`.
    pub(super) fn run_hoisted_ops(&mut self, block: u32, state: &mut State) -> Result<(), End> {
        let Some(ops) = self.hoisted.get(&block).filter(|_| self.executor.symbols.role == Role::Target) else {
            return Ok(());
        };
        let (code, postponed) = (&self.executor.obligation.target.code, std::mem::take(&mut self.executor.postponed));
        let ran = ops.iter().try_for_each(|&index| self.executor.op(code, index, state));
        self.executor.postponed = postponed;
        ran
    }
}
