//! A proof for every trip count, by a product of the two programs.
//!
//! The vector code's loop headers are the cut points. At each, the scalar code stands at its own header, memory is
//! equal, and the phis of the two are in a `relation`. From any such state, one iteration of the vector loop must match
//! as many scalar ones as it takes, and end at a cut point or return alike. Each `step` takes at least one scalar
//! iteration, so the vector code ends if the scalar code does.
//!
//! Relations and invariants are only guesses: each is required at the entry and after every step.

mod counting;
mod hoisted;
mod late;
mod paths;
mod questions;
mod relation;
mod state;
mod step;

use self::paths::{Path, PathEnd};
use self::state::{Branch, Cut, Induction};
use super::atoms::Variable;
use super::execute::{Arrival, Executor, State, Values};
use super::facts::Ground;
use super::flow::Flow;
use super::session::Session;
use super::symbols::{Held, Role};
use super::terms::{FALSE, TRUE, Term};
use super::trace::Trace;
use super::unproved::Attempt;
use super::unproved::{Claim, Conclusion, End, Goal, Limit, Proof, Unproved};
use crate::align::Both;
use crate::interpret::{Effort, Input, Pair};
use crate::obligation::Obligation;
use crate::semantics::{Action, Block, Code, Slot};

fn flows(obligation: &Obligation) -> Result<Both<Flow>, Limit> {
    Ok(Both { source: Flow::of(&obligation.source.code)?, target: Flow::of(&obligation.target.code)? })
}

pub(super) fn prove(pair: &Pair, solver: &Session, effort: Effort, needed: &[u32]) -> Attempt {
    let mut leads = Vec::new();
    Attempt { conclusion: conclude(pair, solver, effort, needed, &mut leads), leads }
}

fn conclude(
    pair: &Pair,
    solver: &Session,
    effort: Effort,
    needed: &[u32],
    leads: &mut Vec<Input>,
) -> Result<Conclusion, Unproved> {
    let flows = flows(pair.obligation)?;
    let mut induction = Induction::new(pair.obligation, solver, &flows)?;
    let outside =
        pair.target.blocks.iter().zip(0..).filter(|(_, block)| flows.target.cycles.innermost(*block).is_none());
    let mut accesses = outside
        .flat_map(|(block, _)| block.ops.clone())
        .filter(|&op| matches!(pair.target.ops[op].action, Action::Load | Action::Store))
        .filter(|op| !induction.executor.postponed.contains(op));
    if accesses.any(|op| induction.executor.metadata.target_has_scopes(pair.target.origins[op].inst)) {
        return Err(Limit::ScopesOutsideLoops.into());
    }
    // A case fixes the result of `get.vector.length`, which is right only for the one that sets a vector loop's pace.
    let lengths = |code: &Code, ops: std::ops::Range<usize>| {
        ops.filter(|&op| code.ops[op].action == Action::VectorLength).count()
    };
    let bodies = &pair.obligation.target.bodies;
    let is_too_many = |(block, number): (&Block, u32)| {
        lengths(pair.target, block.ops.clone())
            > usize::from(bodies.contains(&number) && flows.target.is_header(number))
    };
    if lengths(pair.source, 0..pair.source.ops.len()) > 0 || pair.target.blocks.iter().zip(0..).any(is_too_many) {
        return Err(Limit::VectorLength.into());
    }
    (induction.tester, induction.executor.takes_objects_apart) = (Some((pair, effort)), !effort.may_overlap);
    let ended = induction.run();
    leads.append(&mut induction.leads);
    match (ended, induction.refutation.take()) {
        (_, Some(found)) => Ok(Conclusion::Refuted(found)),
        (Ok(greatest), _) if needed.iter().all(|body| induction.reached.contains(body)) => {
            leads.extend(induction.short_run.take());
            Ok(induction.executor.proved(Proof::EveryTripCount { greatest }))
        }
        (Err(End::GivenUp(why)), _) => Err(why),
        _ => Err(Unproved::NoInvariant(Goal::Reached)),
    }
}

/// The vector bodies that may be the first loop to run, as far as normalization can tell.
pub(super) fn first_bodies(obligation: &Obligation, solver: &Session) -> Result<Vec<u32>, Unproved> {
    let flows = flows(obligation)?;
    Induction::new(obligation, solver, &flows)?.first_bodies().map_err(|_| Unproved::Undecided)
}

pub(super) fn inputs_reaching(pair: &Pair, solver: &Session, effort: Effort, bodies: &[u32]) -> Option<Vec<Input>> {
    let flows = flows(pair.obligation).ok()?;
    let mut induction = Induction::new(pair.obligation, solver, &flows).ok()?;
    induction.tester = Some((pair, effort));
    let (scalar, entry) = induction.enter_scalar_loop().ok()?;
    induction.assume_what_iterations_show(&scalar, &entry.values).ok()?;
    let start = induction.executor.start(pair.target);
    for path in induction.vector_paths(pair.target.entry, start).ok()? {
        if matches!(path.end, PathEnd::Header(header) if bodies.contains(&header)) {
            induction.note_lead(&path.branch.facts.assumptions, None);
        }
    }
    Some(induction.leads)
}

impl<'i> Induction<'i> {
    fn new(obligation: &'i Obligation<'i>, solver: &'i Session<'i>, flows: &'i Both<Flow>) -> Result<Self, Limit> {
        let is_nest = flows.target.cycles.ids().any(|cycle| flows.target.cycles.parent(cycle).is_some());
        let (&[header], false) = (&flows.source.headers()[..], is_nest) else { return Err(Limit::Nest) };
        // A phi that is carried round a loop is taken to hold one value, which `undef` does not.
        let has_undef = |code: &Code| code.ops.iter().any(|op| op.action == Action::Undef);
        let code = &obligation.target.code;
        let inputs = code.inputs.iter().zip(&obligation.live_ins).filter(|(_, live_in)| live_in.may_be_undef);
        let may_be_undef = crate::slice::reached_by_undef(code, inputs.map(|(input, _)| input.slot.register));
        let edges =
            code.blocks.iter().flat_map(|block| block.exit.edges()).filter(|edge| flows.target.is_header(edge.block));
        let carries_undef = edges.flat_map(|edge| &edge.moves).any(|moved| may_be_undef[moved.to.register as usize]);
        if carries_undef || (has_undef(code) && !has_undef(&obligation.source.code)) {
            return Err(Limit::Undef);
        }
        let mut executor = Executor::new(obligation, Some(&solver.budget), false);
        executor.symbols.terms.facts.keeps_terms = true;
        // Until a vector loop starts, no check has shown that anything is apart.
        executor.follows_aliasing = true;
        let hoisted = hoisted::hoisted_ops(&obligation.target.code, &flows.target, &obligation.target.bodies);
        executor.postponed = hoisted.values().flatten().copied().collect();
        Ok(Induction {
            executor,
            solver,
            tester: None,
            flows,
            header,
            reached: Vec::new(),
            last_iteration: None,
            hoisted,
            refutation: None,
            leads: Vec::new(),
            short_run: None,
        })
    }

    fn branch(&self) -> Branch {
        Branch { facts: self.executor.symbols.terms.facts.clone(), scope: self.executor.symbols.scope.clone() }
    }

    /// Runs `work` on another branch of the proof, and comes back.
    fn on_branch<T>(&mut self, mut branch: Branch, work: impl FnOnce(&mut Self) -> T) -> T {
        let swap = |induction: &mut Self, branch: &mut Branch| {
            std::mem::swap(&mut induction.executor.symbols.terms.facts, &mut branch.facts);
            std::mem::swap(&mut induction.executor.symbols.scope, &mut branch.scope);
        };
        swap(self, &mut branch);
        let result = work(self);
        swap(self, &mut branch);
        result
    }

    /// What `work` learns and notes ends with it.
    fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (mark, scope) = (self.executor.symbols.terms.facts.mark(), self.executor.symbols.scope.clone());
        let result = work(self);
        self.executor.symbols.terms.facts.rewind(mark);
        self.executor.symbols.scope = scope;
        result
    }

    fn assume(&mut self, truth: Term, ground: Ground) {
        self.executor.symbols.terms.assume(truth, ground);
    }

    /// The scalar code as it comes to its loop, which it is taken to do.
    fn enter_scalar_loop(&mut self) -> Result<(State, Arrival), End> {
        let code = &self.executor.obligation.source.code;
        let mut scalar = self.executor.start(code);
        self.executor.symbols.take_role(Role::Source);
        let way = self.scalar_from(code.entry, &mut scalar)?;
        let (Some(entry), None) = (way.stays, way.returns) else { return Err(Limit::Bypass.into()) };
        self.assume(entry.guard, Ground::Guard);
        Ok((scalar, entry))
    }

    /// Gives the greatest trip count that the loop can have.
    fn run(&mut self) -> Result<u64, End> {
        let (mut scalar, entry) = self.enter_scalar_loop()?;
        let before = std::rc::Rc::new(std::mem::take(&mut scalar.trace));
        let greatest = self.assume_what_iterations_show(&scalar, &entry.values)?;
        let code = &self.executor.obligation.target.code;
        let vector = State { source: before.clone(), ..self.executor.start(code) };
        let (mut questions, mut cuts) = (Vec::new(), Vec::new());
        for Path { end, state, values, branch, conditions } in self.vector_paths(code.entry, vector)? {
            self.on_branch(branch, |this| {
                let PathEnd::Header(header) = end else {
                    // It would have to do the whole loop's work.
                    this.executor.symbols.fail_if(TRUE, Claim::SameBranch);
                    questions.extend(this.question(Goal::EntersLoop, &conditions));
                    return Ok(());
                };
                this.executor.require_same_effects(&before, &state.trace)?;
                this.executor.require_tbaa(&before, &state.trace);
                if this.is_remainder(header) {
                    this.require_same_phis(&entry.values, &values)?;
                }
                questions.extend(this.question(Goal::Checks, &conditions));
                let scalar_phis = entry.values.clone();
                let cut = Cut {
                    header,
                    scalar: scalar.clone(),
                    scalar_phis,
                    vector: state,
                    vector_phis: values,
                    is_first: true,
                };
                cuts.push((cut, this.branch()));
                Ok::<_, End>(())
            })?;
        }
        self.settle(questions)?;
        for header in self.flows.target.headers() {
            if self.is_remainder(header) {
                self.scoped(|this| this.prove_remainder(header, &scalar, &entry.values))?;
            }
        }
        self.executor.follows_aliasing = false;
        self.executor.symbols.freedoms.shows_sign_of_start = self.shows_sign_of_start(&entry.values);
        for (cut, branch) in cuts {
            if !self.is_remainder(cut.header) {
                self.on_branch(branch, |this| this.prove_vector_loop(&cut, &[]))?;
            }
        }
        Ok(greatest)
    }

    /// No solver is asked.
    fn first_bodies(&mut self) -> Result<Vec<u32>, End> {
        let ((scalar, entry), target) = (self.enter_scalar_loop()?, &self.executor.obligation.target);
        let (vector, mut entered) = (self.executor.start(&target.code), Vec::new());
        for Path { end, state: vector, values: vector_phis, branch, .. } in
            self.vector_paths(target.code.entry, vector)?
        {
            let PathEnd::Header(header) = end else { continue };
            let cut = Cut {
                header,
                scalar: scalar.clone(),
                scalar_phis: entry.values.clone(),
                vector,
                vector_phis,
                is_first: true,
            };
            if !self.is_remainder(header) && !self.on_branch(branch, |this| this.is_misaligned_at_once(&cut))? {
                entered.push(header);
            }
        }
        // A body without a back edge is no cut point, so nothing is known of it.
        Ok(target
            .bodies
            .iter()
            .copied()
            .filter(|&body| entered.contains(&body) || !self.flows.target.is_header(body))
            .collect())
    }

    /// LLVM may bet on a stride of one byte for wider elements, as in Fortran's arrays. Then the scalar loop's first
    /// two iterations cannot both be aligned, though they are at other strides.
    fn is_misaligned_at_once(&mut self, cut: &Cut) -> Result<bool, End> {
        let unit = self.with_unit_strides(cut);
        Ok(self.scoped(|this| this.alignments_clash(&unit))? && !self.scoped(|this| this.alignments_clash(cut))?)
    }

    fn alignments_clash(&mut self, cut: &Cut) -> Result<bool, End> {
        let mut scalar = cut.scalar.clone();
        scalar.set(&cut.scalar_phis);
        let first = self.scalar_from(self.header, &mut scalar)?;
        let Some(stays) = first.stays.filter(|_| first.returns.is_none()) else { return Ok(false) };
        scalar.set(&stays.values);
        self.scalar_from(self.header, &mut scalar)?;
        let ops = &self.executor.obligation.source.code.ops;
        let certain = scalar.trace.touches().filter(|(_, touch)| touch.guard == TRUE);
        let certain: Vec<_> = certain.map(|(location, touch)| (location, 1i128 << ops[touch.op].align)).collect();
        let mut pairs = certain.iter().flat_map(|a| certain.iter().map(move |b| (a, b)));
        Ok(pairs.any(|((a, first), (b, second))| a.stem == b.stem && (a.offset - b.offset) % first.min(second) != 0))
    }

    fn is_remainder(&self, header: u32) -> bool {
        !self.executor.obligation.target.bodies.contains(&header)
    }

    fn require_same_phis(&mut self, scalar: &Values, vector: &Values) -> Result<(), End> {
        if !scalar.iter().map(|(slot, _)| slot.ty).eq(vector.iter().map(|(slot, _)| slot.ty)) {
            return Err(Limit::Remainder.into());
        }
        self.executor.require_refinements(TRUE, scalar, vector);
        Ok(())
    }

    /// A new count of iterations.
    fn counter(&mut self) -> Term {
        let terms = &mut self.executor.symbols.terms;
        terms.variable(Variable::Counter(terms.fresh_number()), 64)
    }

    /// Any value for a phi, or with `may_be_poison` poison too.
    fn any_value(&mut self, slot: Slot, may_be_poison: bool) -> Held {
        let mut held = self.executor.symbols.carried(slot, false);
        if !may_be_poison {
            held.value.marks = FALSE;
        }
        held
    }

    /// An earlier iteration may have freed what was there before the loop.
    fn forget_what_may_be_freed(&mut self) {
        let code = &self.executor.obligation.source.code;
        if (0..code.ops.len()).any(|index| code.may_free(index)) {
            self.executor.symbols.scope.bounds.keep_only_lasting();
        }
    }

    /// From here on, memory is any that the two sides share.
    fn forget_memory(&mut self, states: &mut [&mut State]) {
        self.executor.symbols.start_epoch();
        for state in states {
            (state.trace, state.source) = (Trace::default(), Default::default());
        }
    }
}
