//! Runs one side from a block to the next loop headers, or to its return.

use std::collections::BTreeMap;

use super::state::{Branch, Induction};
use crate::prove::execute::{Arrival, Destination, State, Values};
use crate::prove::facts::Ground;
use crate::prove::symbols::Role;
use crate::prove::terms::{TRUE, Term};
use crate::prove::unproved::{End, Limit};
use crate::semantics::Slot;

const MOST_PATHS: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PathEnd {
    Header(u32),
    Return,
    /// Its faults have that it comes here.
    Unreachable,
}

/// One iteration of the scalar loop, or the way into it.
pub(super) struct Iteration {
    pub stays: Option<Arrival>,
    pub returns: Option<Arrival>,
}

/// One way through the vector code.
pub(super) struct Path {
    pub end: PathEnd,
    /// The header's phis, or the results.
    pub values: Values,
    pub state: State,
    pub branch: Branch,
    /// The branches that it has taken.
    pub conditions: Vec<Term>,
}

impl Induction<'_> {
    /// Runs the side at hand from `start`, whose phis are set. With `splits`, it also stops where paths part: after a
    /// loop's exit, and after each branch outside the loops.
    pub(super) fn run_to_headers(
        &mut self,
        start: u32,
        state: &mut State,
        splits: bool,
    ) -> Result<BTreeMap<Destination, Arrival>, End> {
        self.run_hoisted_ops(start, state)?;
        let flow = if self.executor.symbols.role == Role::Source { &self.flows.source } else { &self.flows.target };
        let stops = |from: u32, to: u32| flow.is_header(to) || (splits && !flow.stays(from, to));
        self.executor.run(start, state, |block| flow.ranks[block as usize], stops)
    }

    pub(super) fn scalar_from(&mut self, start: u32, state: &mut State) -> Result<Iteration, End> {
        self.executor.symbols.role = Role::Source;
        let mut ends = self.run_to_headers(start, state, false)?;
        Ok(Iteration {
            stays: ends.remove(&Destination::Block(self.header)),
            returns: ends.remove(&Destination::Return),
        })
    }

    /// Each way from `start` to a header or to the return, under the present facts.
    pub(super) fn vector_paths(&mut self, start: u32, state: State) -> Result<Vec<Path>, End> {
        self.executor.symbols.take_role(Role::Target);
        let first = Path {
            end: PathEnd::Unreachable,
            values: Vec::new(),
            state,
            branch: self.branch(),
            conditions: Vec::new(),
        };
        let (mut work, mut paths) = (vec![(start, first)], Vec::new());
        while let Some((block, Path { values, mut state, branch, conditions, .. })) = work.pop() {
            if paths.len() + work.len() > MOST_PATHS {
                return Err(Limit::Paths.into());
            }
            state.set(&values);
            self.on_branch(branch, |this| {
                let ends = this.run_to_headers(block, &mut state, true)?;
                if ends.is_empty() {
                    let (state, conditions) = (state.clone(), conditions.clone());
                    paths.push(Path {
                        end: PathEnd::Unreachable,
                        values: Vec::new(),
                        state,
                        branch: this.branch(),
                        conditions,
                    });
                }
                for (destination, Arrival { guard, values }) in ends {
                    // A fault on the way counts whichever way is taken, and one of them is.
                    let branch = this.scoped(|this| {
                        this.assume(guard, Ground::Guard);
                        this.branch()
                    });
                    let conditions = [&conditions[..], &[guard]].concat();
                    let path = Path { end: PathEnd::Return, values, state: state.clone(), branch, conditions };
                    match destination {
                        Destination::Return => paths.push(path),
                        Destination::Block(next) if this.flows.target.is_header(next) => {
                            paths.push(Path { end: PathEnd::Header(next), ..path })
                        }
                        Destination::Block(next) => work.push((next, path)),
                    }
                }
                Ok::<_, End>(())
            })?;
        }
        Ok(paths)
    }

    /// The vector code's registers after the blocks that every way to `header` passes. Their phis are unknown.
    pub(super) fn state_that_dominates(&mut self, header: u32) -> Result<State, End> {
        let dominators = &self.flows.target.dominators;
        let mut chain: Vec<u32> =
            std::iter::successors(dominators.parent(header), |&it| dominators.parent(it)).collect();
        let mut state = self.executor.start(&self.executor.obligation.target.code);
        self.executor.symbols.take_role(Role::Target);
        while let Some(block) = chain.pop() {
            for slot in self.phi_slots(block) {
                state.registers[slot.register as usize] = self.any_value(slot, true);
            }
            let before = state.registers.clone();
            // These blocks' own faults belong to the paths through them.
            self.scoped(|this| {
                this.forget_memory(&mut [&mut state]);
                this.executor.ops(block, &mut state)
            })?;
            // The block was run as if its cells were apart, and nothing here checks that. Poison stands for any value.
            let writes = !state.trace.events.is_empty() || state.trace.touches().any(|(_, touch)| touch.writes);
            if writes && state.trace.touches().any(|(_, touch)| !touch.writes) {
                for (own, earlier) in state.registers.iter_mut().zip(before) {
                    if (own.value.bits, own.value.marks) != (earlier.value.bits, earlier.value.marks) {
                        own.value.marks = TRUE;
                    }
                }
            }
        }
        Ok(state)
    }

    /// Of a block of the vector code.
    pub(super) fn phi_slots(&self, block: u32) -> Vec<Slot> {
        let mut edges = self.executor.obligation.target.code.blocks.iter().flat_map(|it| it.exit.edges());
        edges.find(|edge| edge.block == block).into_iter().flat_map(|edge| &edge.moves).map(|it| it.to).collect()
    }
}
