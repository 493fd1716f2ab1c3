//! Runs one side from a block to the next loop headers, or to its return.

use std::collections::BTreeMap;

use super::{Induction, Phis};
use crate::digraph::{Digraph, Dominators};
use crate::prove::execute::{Arrival, End, State, unsupported};
use crate::prove::facts::Facts;
use crate::prove::terms::{FALSE, TRUE, Term};
use crate::semantics::Slot;

const MOST_PATHS: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    Header(u32),
    /// Where paths are kept apart: after a loop's exit, and after each branch outside the loops.
    Block(u32),
    Return,
}

/// One iteration of the scalar loop, or the way into it.
pub(super) struct Iteration {
    pub stays: Option<Arrival>,
    pub returns: Option<Arrival>,
}

/// One way through the vector code.
pub(super) struct Path {
    pub target: Target,
    /// The target's phis, or the results.
    pub values: Phis,
    pub state: State,
    pub facts: Facts,
    pub faults: Vec<Term>,
    /// The branches that it has taken.
    pub conditions: Vec<Term>,
}

impl Induction<'_> {
    /// Runs the side at hand from `start`, whose phis are set. With `splits`, it also stops where paths part.
    pub(super) fn walk(
        &mut self,
        start: u32,
        state: &mut State,
        splits: bool,
    ) -> Result<BTreeMap<Target, Arrival>, End> {
        let (is_scalar, pair) = (self.executor.symbols.is_scalar, self.executor.pair);
        let (code, shape) = if is_scalar { (pair.source, &self.shapes[0]) } else { (pair.target, &self.shapes[1]) };
        let executor = &mut self.executor;
        let mut pending = BTreeMap::from([((0, start), vec![Arrival { guard: TRUE, values: Vec::new() }])]);
        let mut ends = BTreeMap::<Target, Vec<Arrival>>::new();
        while let Some(((_, number), arrivals)) = pending.pop_first() {
            let Some(arrival) = executor.merge(arrivals) else { continue };
            state.set(&arrival.values);
            // With no other way open, this one is taken.
            executor.symbols.guard = if pending.is_empty() && ends.is_empty() { TRUE } else { arrival.guard };
            if let Some(returned) = executor.block(code, number, state)? {
                ends.entry(Target::Return).or_default().push(returned);
            }
            let cycle = shape.cycles.innermost(number);
            for (edge, guard) in executor.edges(&code.blocks[number as usize].exit, &state.registers) {
                if guard == FALSE || executor.symbols.terms.is_refuted(guard) {
                    continue;
                }
                let stays = cycle.is_some_and(|cycle| shape.cycles.contains(cycle, edge.block));
                let arrivals = if shape.is_header(edge.block) {
                    ends.entry(Target::Header(edge.block)).or_default()
                } else if splits && !stays {
                    ends.entry(Target::Block(edge.block)).or_default()
                } else {
                    pending.entry((shape.ranks[edge.block as usize], edge.block)).or_default()
                };
                arrivals.push(state.along(edge, guard));
            }
        }
        executor.symbols.guard = TRUE;
        Ok(ends.into_iter().filter_map(|(target, arrivals)| Some((target, executor.merge(arrivals)?))).collect())
    }

    pub(super) fn scalar_from(&mut self, start: u32, state: &mut State) -> Result<Iteration, End> {
        self.executor.symbols.is_scalar = true;
        let mut ends = self.walk(start, state, false)?;
        Ok(Iteration { stays: ends.remove(&Target::Header(self.header)), returns: ends.remove(&Target::Return) })
    }

    /// Each way from `start` to a header or to the return, under the present facts.
    pub(super) fn vector_paths(&mut self, start: u32, state: State) -> Result<Vec<Path>, End> {
        let symbols = &mut *self.executor.symbols;
        let (facts, faults) = (symbols.terms.facts.clone(), std::mem::take(&mut symbols.faults));
        let first =
            Path { target: Target::Block(start), values: Vec::new(), state, facts, faults, conditions: Vec::new() };
        let (mut work, mut paths) = (vec![first], Vec::new());
        while let Some(mut path) = work.pop() {
            let Target::Block(block) = path.target else {
                paths.push(path);
                continue;
            };
            if paths.len() + work.len() > MOST_PATHS {
                return unsupported("so many ways between the loops");
            }
            let symbols = &mut *self.executor.symbols;
            (symbols.terms.facts, symbols.faults, symbols.is_scalar) = (path.facts, path.faults, false);
            path.state.set(&path.values);
            let ends = self.walk(block, &mut path.state, true)?;
            let (facts, faults) = (self.facts(), self.executor.symbols.faults.clone());
            if ends.is_empty() {
                // It has come to an `unreachable`, which is among its faults.
                paths.push(Path { target: Target::Return, values: Vec::new(), facts, faults, ..path });
                continue;
            }
            for (target, Arrival { guard, values }) in ends {
                self.executor.symbols.terms.facts = facts.clone();
                self.executor.symbols.terms.assume(guard);
                let conditions = [&path.conditions[..], &[guard]].concat();
                work.push(Path {
                    target,
                    values,
                    state: path.state.clone(),
                    facts: self.facts(),
                    faults: faults.clone(),
                    conditions,
                });
            }
        }
        Ok(paths)
    }

    /// The vector code's registers after the blocks that every way to `header` passes. Their phis are unknown.
    pub(super) fn state_that_dominates(&mut self, header: u32) -> Result<State, End> {
        let code = self.executor.pair.target;
        let graph = Digraph::new(code.blocks.len(), |block| {
            code.blocks[block as usize].exit.edges().into_iter().map(|it| it.block)
        });
        let dominators = Dominators::new(&graph, code.entry);
        let mut chain: Vec<u32> =
            std::iter::successors(dominators.parent(header), |&it| dominators.parent(it)).collect();
        let mut state = self.executor.start(code);
        while let Some(block) = chain.pop() {
            for slot in self.phi_slots(block) {
                state.registers[slot.register as usize] = self.any_value(slot, true);
            }
            self.executor.block(code, block, &mut state)?;
        }
        // These blocks' own faults belong to the paths through them.
        self.executor.symbols.faults.clear();
        Ok(state)
    }

    /// Of a block of the vector code.
    pub(super) fn phi_slots(&self, block: u32) -> Vec<Slot> {
        let mut edges = self.executor.pair.target.blocks.iter().flat_map(|it| it.exit.edges());
        edges.find(|edge| edge.block == block).into_iter().flat_map(|edge| &edge.moves).map(|it| it.to).collect()
    }
}
