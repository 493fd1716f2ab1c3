//! Walks two functions in step, once, and proves each step that has no loop.
//!
//! A value keeps its term in all the steps that it dominates, so code that is unchanged gives equal terms at no cost.
//! `phis` guesses the relation at each cut point, and it is required on every edge. A step with a loop is taken to
//! give related outputs; that is the obligation of its slice. `discharge` then rules the faults out.

mod discharge;
mod phis;
mod state;

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

pub(crate) use self::discharge::{Answered, OpenStep};
pub(crate) use self::state::Course;
use self::state::{Edge, Guesses, Record, Walker};
use super::atoms::Variable;
use super::execute::{Arrival, Destination, Executor, Values};
use super::scopes::Scoped;
use super::session::Session;
use super::symbols::{Fault, Held, Role};
use super::terms::{FALSE, TRUE, Term};
use super::trace::Trace;
use super::unproved::{Claim, End, Limit, Unproved};
use crate::align::Both;
use crate::semantics::{Action, Code, IntOp, Register, Slot};
use crate::slice::{Equalities, LoopStep};

pub(crate) struct Walk {
    /// What is not proved. With none, only the steps with loops are left.
    pub open: Vec<OpenStep>,
    /// By step: whether any edge that is not folded away leads to it.
    pub is_live: Vec<bool>,
    pub equalities: Equalities,
    /// Outside the steps with loops.
    pub scoped: Vec<Scoped>,
}

/// `solver` is asked only what normalizing leaves.
pub(super) fn walk(course: Course, solver: &Session) -> Result<Walk, Unproved> {
    let _span = tracing::info_span!("walk").entered();
    let first = Guesses::by_pairing(course);
    let walker = Walker::through(course, &first)?;
    if walker.are_phis_alike() {
        return Ok(walker.finish(solver));
    }
    let better = first.improved(course)?;
    Ok(Walker::through(course, &better)?.finish(solver))
}

impl<'w> Walker<'w> {
    fn through(course: Course<'w>, guesses: &'w Guesses) -> Result<Self, Unproved> {
        let (whole, steps) = (course.whole, &course.alignment.steps);
        let mut executor = Executor::new(whole, None, true);
        (executor.result_places, executor.local_places) = (&course.objects.places, course.objects.local);
        executor.symbols.terms.facts.keeps_terms = true;
        let states = Both { source: executor.start(&whole.source.code), target: executor.start(&whole.target.code) };
        let mut ways_in = vec![0; steps.len()];
        steps.iter().flat_map(|step| &step.exits).for_each(|&exit| ways_in[exit] += 1);
        let mut walker = Walker {
            course,
            executor,
            states,
            records: steps.iter().map(|_| Record::default()).collect(),
            ways_in,
            scoped: Vec::new(),
            scoped_in_loops: Vec::new(),
            guesses,
        };
        for index in 0..steps.len() {
            match walker.step(index) {
                Err(End::GivenUp(why)) => return Err(why),
                Err(End::Done | End::Beyond) => return Err(Unproved::Undecided),
                Ok(()) => {}
            }
        }
        // Such a step was passed over before the only edge to it was found.
        if walker.records.iter().any(|record| !record.is_live && !record.edges_in.is_empty()) {
            return Err(Limit::Irreducible.into());
        }
        Ok(walker)
    }

    fn step(&mut self, index: usize) -> Result<(), End> {
        if index > 0 && self.records[index].edges_in.is_empty() {
            return Ok(());
        }
        self.records[index].is_live = true;
        let symbols = &mut self.executor.symbols;
        symbols.start_epoch();
        self.enter(index);

        let course = self.course;
        let loop_step = course.loops.binary_search_by_key(&index, |it| it.step).ok().map(|at| &course.loops[at]);
        let (source_ends, source) = self.run(index, Role::Source, loop_step.is_some())?;
        let (phase, era, source) = (self.executor.symbols.phase, self.executor.symbols.era, Rc::new(source));
        self.states.target.source = source.clone();
        let (target_ends, target) = self.run(index, Role::Target, loop_step.is_some())?;
        self.executor.require_same_effects(&source, &target)?;
        self.executor.symbols.phase = phase;
        self.executor.require_tbaa(&source, &target);
        let scoped = self.executor.scoped(&source, &target);
        self.scoped.extend(scoped);
        match loop_step {
            Some(step) => self.leave_loop(step),
            None => self.leave(index, source_ends, target_ends),
        }
        let symbols = &mut self.executor.symbols;
        symbols.first_era = symbols.era.max(era) + 1;
        self.records[index].facts = symbols.put_off.replace(Vec::new()).unwrap_or_default();
        self.records[index].faults = std::mem::take(&mut symbols.scope.faults);
        Ok(())
    }

    /// Of a step with a loop, only the ops of the first block are run. The ends are by the steps that they lead to.
    fn run(
        &mut self,
        index: usize,
        role: Role,
        has_loop: bool,
    ) -> Result<(BTreeMap<Option<usize>, Arrival>, Trace), End> {
        let alignment = self.course.alignment;
        let (state, blocks, step_of) = match role {
            Role::Source => (&mut self.states.source, &alignment.steps[index].blocks.source, &alignment.step_of.source),
            Role::Target => (&mut self.states.target, &alignment.steps[index].blocks.target, &alignment.step_of.target),
        };
        self.executor.symbols.take_role(role);
        let mut ends = BTreeMap::new();
        if has_loop {
            self.executor.ops(blocks[0], state)?;
        } else {
            let ranks: FxHashMap<u32, usize> = blocks.iter().copied().zip(0..).skip(1).collect();
            for (end, arrival) in
                self.executor.run(blocks[0], state, |block| ranks[&block], |_, to| !ranks.contains_key(&to))?
            {
                let step =
                    if let Destination::Block(block) = end { Some(step_of[block as usize] as usize) } else { None };
                ends.insert(step, arrival);
            }
        }
        Ok((ends, std::mem::take(&mut state.trace)))
    }

    fn leave(
        &mut self,
        index: usize,
        source: BTreeMap<Option<usize>, Arrival>,
        mut target: BTreeMap<Option<usize>, Arrival>,
    ) {
        for (end, wanted) in source {
            let found = target.remove(&end);
            let symbols = &mut self.executor.symbols;
            let is_astray = symbols.terms.unless(wanted.guard, found.as_ref().map_or(FALSE, |found| found.guard));
            symbols.fail_if(is_astray, Claim::SameBranch);
            match (end, found) {
                (None, Some(found)) => self.executor.require_refinements(wanted.guard, &wanted.values, &found.values),
                (Some(next), Some(found)) => {
                    let values = Both { source: wanted.values, target: found.values };
                    self.records[next].edges_in.push(Edge { from: index, guard: wanted.guard, values });
                }
                (_, None) => {}
            }
        }
    }

    /// What the step gives is unknown, but for its outputs being alike.
    fn leave_loop(&mut self, step: &LoopStep) {
        let (course, blocks) = (self.course, &self.course.alignment.steps[step.step].blocks);
        let (mut of_source, mut by_exit) = (FxHashMap::default(), Vec::new());
        for exit in &step.exits {
            // The step's obligation compares an output only at its own exit.
            let mut of_target = FxHashMap::<Vec<Register>, Held>::default();
            let cut = course.alignment.steps[exit.step].cut();
            // A phi is known by what it takes from this step, so two that take the same are one.
            let phis = Both {
                source: phis_fed_by(&course.whole.source.code, &blocks.source, cut.source),
                target: phis_fed_by(&course.whole.target.code, &blocks.target, cut.target),
            };
            let key = |phis: &[(Slot, Vec<Register>)], slot: Slot| {
                phis.iter()
                    .find(|(phi, _)| phi.register == slot.register)
                    .map_or(vec![slot.register], |(_, key)| key.clone())
            };
            for output in &exit.outputs {
                let mut held = self.given_by_source(&mut of_source, key(&phis.source, output.source), output.source);
                if let Some(low_bits) = output.low_bits {
                    let high = self.unrelated(output.target).value.bits;
                    let terms = &mut self.executor.symbols.terms;
                    let high = terms.scaled(high, 1 << low_bits);
                    held.value.bits = terms.int(IntOp::Add, held.value.bits, high);
                }
                of_target.entry(key(&phis.target, output.target)).or_insert(held);
            }
            let mut values = Both::<Values>::default();
            for (slot, key) in phis.source {
                values.source.push((slot, self.given_by_source(&mut of_source, key, slot)));
            }
            for (slot, key) in phis.target {
                let held = of_target.get(&key).copied().unwrap_or_else(|| self.unrelated(slot));
                values.target.push((slot, held));
            }
            self.records[exit.step].edges_in.push(Edge { from: step.step, guard: TRUE, values });
            by_exit.push((cut.target, of_target));
        }
        for &slot in &step.live_outs.source {
            self.states.source.registers[slot.register as usize] =
                self.given_by_source(&mut of_source, vec![slot.register], slot);
        }
        for &slot in &step.live_outs.target {
            let (loops, home) = (&course.target_form.loops, course.definitions.target.blocks[slot.register as usize]);
            let is_set_at = |exit: u32| {
                let mut leaving =
                    loops.predecessors.successors(exit).iter().filter(|from| blocks.target.contains(from));
                leaving.any(|&from| loops.dominators.dominates(home, from))
            };
            let exits = by_exit.iter().filter(|(exit, _)| is_set_at(*exit));
            let mut given = exits.map(|(_, of_target)| of_target.get(&vec![slot.register]).copied());
            let first = given.next().flatten();
            let held = first.filter(|first| given.all(|other| other.map(Held::key) == Some(first.key())));
            let held = held.unwrap_or_else(|| self.unrelated(slot));
            self.states.target.registers[slot.register as usize] = held;
        }
        self.note_scopes_of_loop(step);
    }

    fn given_by_source(&mut self, given: &mut FxHashMap<Vec<Register>, Held>, key: Vec<Register>, slot: Slot) -> Held {
        *given.entry(key).or_insert_with(|| self.any_value(slot))
    }

    /// Any value that the source's `slot` may have.
    fn any_value(&mut self, slot: Slot) -> Held {
        let held =
            self.executor.symbols.carried(slot, self.course.definitions.source.may_be_undef[slot.register as usize]);
        self.executor.places.extend(held.provenance.map(|it| (it, self.course.objects.places[slot.register as usize])));
        held
    }

    fn unrelated(&mut self, slot: Slot) -> Held {
        let number = self.executor.symbols.terms.fresh_number();
        self.executor.symbols.unknown(slot, |part| Variable::Unrelated { number, part })
    }

    /// Each access of the target's loop may stand for any of the source's. Only the loop's proof finds out for which.
    fn note_scopes_of_loop(&mut self, step: &LoopStep) {
        let (whole, blocks) = (self.course.whole, &self.course.alignment.steps[step.step].blocks);
        let accesses = |code: &Code, blocks: &[u32]| {
            let ops = blocks[1..].iter().flat_map(|&block| code.blocks[block as usize].ops.clone());
            let touches = |&op: &usize| matches!(code.ops[op].action, Action::Load | Action::Store | Action::Call(_));
            let mut insts: Vec<_> = ops.filter(touches).map(|op| code.origins[op].inst).collect();
            insts.dedup();
            insts
        };
        let twins = accesses(&whole.source.code, &blocks.source);
        for inst in accesses(&whole.target.code, &blocks.target) {
            if self.executor.metadata.target_has_scopes(inst) {
                let (cycles, block) = (&self.course.target_form.loops.cycles, whole.target.function[inst].block.0);
                let own = cycles.innermost(block).filter(|&cycle| Some(cycle) != cycles.innermost(blocks.target[0]));
                let body = own.map(|cycle| cycles.header(cycle));
                let is_remainder = body.is_some_and(|header| !step.bodies.target.contains(&header));
                let vector_step = (!is_remainder).then_some(step.step);
                self.scoped_in_loops.push(Scoped { inst, twins: twins.clone(), vector_step });
            }
        }
    }

    fn finish(mut self, solver: &Session) -> Walk {
        self.require_relations();
        if !self.executor.metadata.are_scopes_implied(&[&self.scoped[..], &self.scoped_in_loops].concat()) {
            self.records[0].faults.push(Fault { condition: TRUE, claim: Claim::Promises, phase: 0 });
        }
        let equalities = if self.course.loops.is_empty() { Equalities::default() } else { self.equalities() };
        let is_live = self.records.iter().map(|record| record.is_live).collect();
        let scoped = std::mem::take(&mut self.scoped);
        Walk { open: self.discharge(solver), is_live, equalities, scoped }
    }

    /// No fact has been learnt yet, so these hold in every step.
    fn equalities(&mut self) -> Equalities {
        let (mut classes, mut by_bits) = (FxHashMap::default(), FxHashMap::<_, Vec<(Term, u32)>>::default());
        let mut all = Equalities::default();
        let is_walked = |role: Role, register: usize| {
            let (definitions, step_of) = match role {
                Role::Source => (self.course.definitions.source, &self.course.alignment.step_of.source),
                Role::Target => (self.course.definitions.target, &self.course.alignment.step_of.target),
            };
            self.records
                .get(step_of[definitions.blocks[register] as usize] as usize)
                .is_some_and(|record| record.is_live)
        };
        for (register, held) in self.states.source.registers.iter().enumerate() {
            // A register that has not been set looks like `false`, so no constant has a class.
            let is_set =
                is_walked(Role::Source, register) && (held.value.bits != FALSE || held.op != crate::digraph::NONE);
            let class = is_set.then(|| {
                *classes.entry(held.key()).or_insert_with(|| {
                    all.members.push(Vec::new());
                    by_bits
                        .entry((held.value.bits, held.provenance))
                        .or_default()
                        .push((held.value.marks, all.members.len() as u32 - 1));
                    all.members.len() as u32 - 1
                })
            });
            class.into_iter().for_each(|class| all.members[class as usize].push(register as Register));
            all.classes.source.push(class);
        }
        for (register, held) in self.states.target.registers.iter().enumerate() {
            let is_set =
                is_walked(Role::Target, register) && (held.value.bits != FALSE || held.op != crate::digraph::NONE);
            let terms = &mut self.executor.symbols.terms;
            let mut refined =
                by_bits.get(&(held.value.bits, held.provenance)).into_iter().flatten().filter(|(marks, _)| {
                    let is_more_poisonous = terms.unless(held.value.marks, *marks);
                    is_more_poisonous == FALSE || terms.is_refuted(is_more_poisonous)
                });
            all.classes
                .target
                .push(classes.get(&held.key()).copied().or_else(|| Some(refined.next()?.1)).filter(|_| is_set));
        }
        all
    }
}

/// The phis of `exit`, each with the registers that it takes on the edges from `blocks`.
fn phis_fed_by(code: &Code, blocks: &[u32], exit: u32) -> Vec<(Slot, Vec<Register>)> {
    let edges =
        blocks.iter().flat_map(|&block| code.blocks[block as usize].exit.edges()).filter(|edge| edge.block == exit);
    let mut phis: Vec<(Slot, Vec<Register>)> = Vec::new();
    for edge in edges {
        if phis.is_empty() {
            phis = edge.moves.iter().map(|moved| (moved.to, Vec::new())).collect();
        }
        phis.iter_mut().zip(&edge.moves).for_each(|((_, key), moved)| key.push(moved.from));
    }
    // With several edges, which one is taken is known only at this exit.
    phis.iter_mut().filter(|(_, key)| key.len() > 1).for_each(|(_, key)| key.push(exit));
    phis
}
