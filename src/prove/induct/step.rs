//! One iteration of a vector loop from any related state, beside the scalar iterations that it stands for.

use std::rc::Rc;

use super::paths::{Path, PathEnd};
use super::questions::Question;
use super::relation::{Pace, Relation};
use super::state::{Branch, Cut, Induction};
use crate::align::Both;
use crate::ir::Predicate;
use crate::prove::execute::{LengthCall, Lengths, State, Values};
use crate::prove::facts::Ground;
use crate::prove::promises::{Among, Runs};
use crate::prove::solver::Answer;
use crate::prove::symbols::Role;
use crate::prove::terms::{FALSE, Node, TRUE, Term};
use crate::prove::trace::Trace;
use crate::prove::unproved::{Claim, End, Goal, Limit, Unproved};

/// Both sides at a cut point, after any count of iterations.
struct Related<'r> {
    cut: &'r Cut,
    /// `None` for the remainder, whose phis are the scalar loop's.
    relation: Option<&'r Relation>,
    count: Term,
    /// How many assumptions hold of any iteration.
    known: usize,
    scalar: State,
    vector: State,
}

/// What the scalar code does while the vector loop has one iteration.
#[derive(Clone, Copy)]
struct Case {
    /// How many scalar iterations that one stands for, and when it does.
    length: u64,
    condition: Term,
    /// The iteration, from 1, in which the scalar loop ends, if it does.
    ends_in: Option<u64>,
}

/// What is left to do after the cases of a cut point.
#[derive(Default)]
struct Pending {
    questions: Vec<Question>,
    /// The later vector loops that are come to.
    cuts: Vec<(Cut, Branch)>,
}

/// What a case has computed, for the sake of simplifying it.
struct Observed {
    terms: Vec<Term>,
    /// Those that need no data.
    assumptions: Vec<Term>,
}

impl Induction<'_> {
    /// The remainder is the scalar loop itself, so it needs nothing of the way that leads to it.
    pub(super) fn prove_remainder(&mut self, header: u32, scalar: &State, scalar_phis: &Values) -> Result<(), End> {
        let (mut scalar, mut vector, slots) =
            (scalar.clone(), self.state_that_dominates(header)?, self.phi_slots(header));
        if !slots.iter().map(|slot| slot.ty).eq(scalar_phis.iter().map(|(slot, _)| slot.ty)) {
            return Err(Limit::Remainder.into());
        }
        self.forget_memory(&mut [&mut scalar, &mut vector]);
        self.forget_what_may_be_freed();
        for (&(own, _), twin) in scalar_phis.iter().zip(slots) {
            let value = self.any_value(own, true);
            scalar.set(&[(own, value)]);
            vector.set(&[(twin, value)]);
        }
        let (scalar_phis, vector_phis) = (scalar_phis.clone(), Vec::new());
        let cut =
            &Cut { header, scalar: scalar.clone(), scalar_phis, vector: vector.clone(), vector_phis, is_first: false };
        let (related, mut pending) =
            (Related { cut, relation: None, count: FALSE, known: 0, scalar, vector }, Pending::default());
        for ends_in in [None, Some(1)] {
            self.prove_case(&related, Case { length: 1, condition: TRUE, ends_in }, &mut pending)?;
        }
        if pending.cuts.is_empty() { self.settle(pending.questions) } else { Err(Limit::LoopAfterRemainder.into()) }
    }

    /// `earlier` are the vector loops that have run on the way here.
    pub(super) fn prove_vector_loop(&mut self, cut: &Cut, earlier: &[(&Cut, &Relation)]) -> Result<(), End> {
        let assumptions = self.with_assumptions(&[]);
        if !self.solver.may_hold(&self.executor.symbols.terms, &assumptions)? {
            return Ok(());
        }
        self.reached.push(cut.header);
        let cut = &self.with_unit_strides(cut);
        let (relation, mut pending) = (self.guess_relation(cut)?, Pending::default());
        let zero = self.executor.symbols.terms.constant(0, 64);
        self.require_relation(cut, &relation, zero, &cut.scalar_phis, &cut.vector_phis)?;
        pending.questions = self.question(Goal::Start, &[]);

        let count = self.counter();
        let related = self.related(cut, &relation, count)?;
        let terms = &self.executor.symbols.terms;
        match relation.bounds.iter().find(|&&last| terms.value(last).is_some()) {
            // What follows the last iteration may have that count's constants, and stand for more of the scalar loop.
            Some(&last) if matches!(relation.pace, Pace::Fixed(_)) => {
                self.scoped(|this| {
                    let is_earlier = this.executor.symbols.terms.less(false, count, last);
                    this.assume(is_earlier, Ground::Case);
                    this.prove_step(&related, None, &mut pending)
                })?;
                self.scoped(|this| {
                    this.note_late_lead(cut, &relation, last);
                    let related = this.related(cut, &relation, last)?;
                    let length = this.length_of_last_step(&related, &relation)?;
                    this.prove_step(&related, length, &mut pending)
                })?;
            }
            _ => self.prove_step(&related, None, &mut pending)?,
        }
        let loops = [earlier, &[(cut, &relation)]].concat();
        for &(other, its_relation) in &loops {
            let mut questions = self.scoped(|this| this.scopes_across_iterations(&related, other, its_relation))?;
            pending.questions.append(&mut questions);
        }
        match self.first_open(pending.questions)? {
            None => {}
            Some((question, Answer::Possible)) => {
                self.note_lead(&question.conditions, relation.bounds.first().copied());
                self.try_to_refute(cut, &relation, count, &question);
                return Err(Unproved::NoInvariant(question.goal).into());
            }
            Some(_) => return Err(Unproved::Undecided.into()),
        }
        pending
            .cuts
            .into_iter()
            .try_for_each(|(cut, branch)| self.on_branch(branch, |this| this.prove_vector_loop(&cut, &loops)))
    }

    /// `length` is a guess at how many scalar iterations it stands for, where the pace does not say.
    fn prove_step(&mut self, related: &Related, length: Option<u64>, pending: &mut Pending) -> Result<(), End> {
        self.cases(related, length, pending)?.into_iter().try_for_each(|case| self.prove_case(related, case, pending))
    }

    /// Up to the scalar loop's end if the vector code returns, and else up to where a remainder resumes.
    fn length_of_last_step(&mut self, related: &Related, relation: &Relation) -> Result<Option<u64>, End> {
        const MOST: u64 = 1024;
        let paths = self.scoped(|this| this.vector_paths(related.cut.header, related.vector.clone()))?;
        let [Path { end, values, .. }] = &paths[..] else { return Ok(None) };
        if matches!(*end, PathEnd::Header(header) if !self.is_remainder(header)) {
            return Ok(None);
        }
        let mut scalar = related.scalar.clone();
        for length in 1..=MOST {
            let Some(stays) = self.try_iteration(Role::Source, self.header, &mut scalar, &Vec::new())? else {
                return Ok(Some(length));
            };
            let phis = stays.values.iter().zip(values).zip(&relation.scalar_steps);
            let mut inductions = phis.filter(|(_, step)| step.is_some());
            if *end != PathEnd::Return && inductions.any(|((own, other), _)| own.1.value.bits == other.1.value.bits) {
                return Ok(Some(length));
            }
            scalar.set(&stays.values);
        }
        Ok(None)
    }

    /// A check may have shown that a stride is 1.
    pub(super) fn with_unit_strides(&mut self, cut: &Cut) -> Cut {
        let (mut cut, terms) = (cut.clone(), &mut self.executor.symbols.terms);
        for register in cut.scalar.registers.iter_mut().chain(&mut cut.vector.registers) {
            let one = terms.constant(1, terms.bits(register.value.bits));
            if terms.bits(one) > 1 && terms.equal(register.value.bits, one) == TRUE {
                register.value.bits = one;
            }
        }
        cut
    }

    /// Any state of the relation at `count`. The facts get its invariants.
    fn related<'r>(&mut self, cut: &'r Cut, relation: &'r Relation, count: Term) -> Result<Related<'r>, End> {
        let (mut scalar, mut vector) = (cut.scalar.clone(), cut.vector.clone());
        let vector_phis = self.vector_phis(cut, relation, count, None)?;
        scalar.set(&self.scalar_phis(cut, relation, count, &vector_phis)?);
        vector.set(&vector_phis);
        self.forget_memory(&mut [&mut scalar, &mut vector]);
        self.forget_what_may_be_freed();
        for invariant in self.invariants(relation, count, &vector_phis) {
            self.assume(invariant, Ground::Invariant);
        }
        let known = self.executor.symbols.terms.facts.assumptions.len();
        Ok(Related { cut, relation: Some(relation), count, known, scalar, vector })
    }

    /// Notes the faults by which these phis may not be related at `count`.
    fn require_relation(
        &mut self,
        cut: &Cut,
        relation: &Relation,
        count: Term,
        scalar: &Values,
        vector: &Values,
    ) -> Result<(), End> {
        let related_vector = self.vector_phis(cut, relation, count, Some(vector))?;
        let related_scalar = self.scalar_phis(cut, relation, count, &related_vector)?;
        self.executor.symbols.take_role(Role::Target);
        // The state that the next step starts from lies between the two: it refines the scalar's, and the vector's refines it.
        self.executor.require_refinements(TRUE, scalar, &related_scalar);
        self.executor.require_refinements(TRUE, &related_vector, vector);
        for invariant in self.invariants(relation, count, vector) {
            let fails = self.executor.symbols.terms.not(invariant);
            self.executor.symbols.fail_if(fails, Claim::Invariant);
        }
        Ok(())
    }

    /// The cases that the solver does not rule out.
    fn cases(&mut self, related: &Related, length: Option<u64>, pending: &mut Pending) -> Result<Vec<Case>, End> {
        let (most, lengths) = match related.relation.map(|it| it.pace) {
            Some(Pace::Chosen(most)) => (most, self.possible_lengths(related, most, pending)?),
            Some(Pace::Fixed(width)) => (length.unwrap_or(width), vec![(length.unwrap_or(width), TRUE)]),
            None => (1, vec![(1, TRUE)]),
        };
        // When the scalar loop ends in each iteration, if it has not before. Each finds any memory.
        let (mut state, mut endings) = (related.scalar.clone(), Vec::new());
        for _ in 0..most {
            let iteration = self.scoped(|this| {
                this.forget_memory(&mut [&mut state]);
                this.scalar_from(this.header, &mut state)
            })?;
            endings.push(iteration.returns.map_or(FALSE, |it| it.guard));
            let Some(stays) = iteration.stays else { break };
            state.set(&stays.values);
        }
        let mut questions = Vec::new();
        for &(length, condition) in &lengths {
            let ends_sooner = self.executor.symbols.terms.any(endings.iter().copied().take(length as usize - 1));
            questions.push(self.with_assumptions(&[condition, ends_sooner]));
        }
        let mut cases = Vec::new();
        for ((length, condition), may_end_sooner) in lengths.into_iter().zip(self.may_hold(&questions)?) {
            let endings = (if may_end_sooner { 1 } else { length }..=length).map(Some).chain([None]);
            cases.extend(endings.map(|ends_in| Case { length, condition, ends_in }));
        }
        Ok(cases)
    }

    /// Each length with when it may be chosen. That is wherever it fits, unless all that is left does.
    fn possible_lengths(
        &mut self,
        related: &Related,
        most: u64,
        pending: &mut Pending,
    ) -> Result<Vec<(u64, Term)>, End> {
        self.try_iteration(Role::Target, related.cut.header, &mut related.vector.clone(), &Vec::new())?;
        let [LengthCall { left, most: fitting, .. }] = self.executor.lengths.calls[..] else {
            return Err(Limit::VectorLength.into());
        };
        let terms = &mut self.executor.symbols.terms;
        let (bits, all_fit) = (terms.bits(left), terms.equal(left, fitting));
        let (zero, longest) = (terms.constant(0, bits), terms.constant(most.into(), bits));
        let ways = [terms.equal(left, zero), terms.less(false, longest, fitting)];
        let is_left_out = terms.any(ways);
        let possible = |length: u64| {
            let number = terms.constant(length.into(), bits);
            let (takes_all, fits) = (terms.equal(left, number), terms.compare(Predicate::Ule, number, fitting));
            (length, terms.plain_ite(all_fit, takes_all, fits))
        };
        let lengths = (1..=most).map(possible).collect();
        pending.questions.push(Question {
            goal: Goal::Progress,
            is_of_addresses: false,
            conditions: self.with_assumptions(&[is_left_out]),
        });
        Ok(lengths)
    }

    fn prove_case(&mut self, related: &Related, case: Case, pending: &mut Pending) -> Result<(), End> {
        let mut own = Pending::default();
        self.executor.take_stale_reads();
        let observed = self.scoped(|this| this.run_case(related, case, &mut own))?;
        self.ask_about_stale_reads(pending);
        let Some(observed) = observed else { return Ok(()) };
        // Most are of paths that the counts alone rule out.
        let is_about_data =
            |it: &Question| it.conditions.last().is_some_and(|&fault| !self.is_pure(fault)) || it.is_of_addresses;
        let (about_data, others): (Vec<_>, Vec<_>) = own.questions.into_iter().partition(is_about_data);
        let pure_part = |question: &Question| {
            let (_, before_fault) = question.conditions.split_last().unwrap_or((&TRUE, &[]));
            before_fault.iter().copied().filter(|&it| self.is_pure(it)).chain([TRUE]).collect()
        };
        let paths: Vec<Vec<Term>> = about_data.iter().map(pure_part).collect();
        let are_possible = self.may_hold(&paths)?;
        own.questions = others;
        own.questions.extend(
            about_data.into_iter().zip(&are_possible).filter(|(_, is_possible)| **is_possible).map(|(it, _)| it),
        );
        if are_possible.contains(&true) {
            let simplifications = self.simplifications(&observed.terms, &observed.assumptions)?;
            if !simplifications.is_empty() {
                own = Pending::default();
                self.scoped(|this| {
                    observed.assumptions.into_iter().for_each(|assumption| this.assume(assumption, Ground::Case));
                    for (term, value) in simplifications {
                        this.executor.symbols.terms.assume_equal(term, value, Ground::Derived);
                    }
                    this.run_case(related, case, &mut own)
                })?;
                // Those of the first run are the same loads, and rest on less.
                self.executor.take_stale_reads();
            }
        }
        pending.questions.append(&mut own.questions);
        pending.cuts.append(&mut own.cuts);
        Ok(())
    }

    fn ask_about_stale_reads(&mut self, pending: &mut Pending) {
        let conditions = self.executor.take_stale_reads();
        pending.questions.extend(conditions.map(|conditions| Question {
            goal: Goal::Order,
            is_of_addresses: false,
            conditions,
        }));
    }

    /// `None` if the case cannot be.
    fn run_case(&mut self, related: &Related, case: Case, pending: &mut Pending) -> Result<Option<Observed>, End> {
        self.assume(case.condition, Ground::Case);
        self.executor.symbols.take_role(Role::Source);
        let (mut scalar, mut wanted, mut branches) = (related.scalar.clone(), Vec::new(), Vec::new());
        for number in 1..=case.ends_in.unwrap_or(case.length) {
            let iteration = self.scalar_from(self.header, &mut scalar)?;
            let Some(way) = (if Some(number) == case.ends_in { iteration.returns } else { iteration.stays }) else {
                return Ok(None);
            };
            self.assume(way.guard, Ground::Case);
            branches.push(way.guard);
            wanted = way.values;
            if Some(number) != case.ends_in {
                scalar.set(&wanted);
            }
        }
        if case.ends_in.is_none() && related.relation.is_some() && scalar.trace.events.is_empty() {
            // The next iteration is defined too, which is what lets an interleave group read its last gap.
            let (mut next, scope) = (scalar.clone(), &self.executor.symbols.scope);
            let (epoch, frozen) = (scope.epoch, scope.frozen.clone());
            self.forget_memory(&mut [&mut next]);
            let followed = std::mem::replace(&mut self.executor.follows_aliasing, true);
            self.scalar_from(self.header, &mut next)?;
            self.executor.follows_aliasing = followed;
            (self.executor.symbols.scope.epoch, self.executor.symbols.scope.frozen) = (epoch, frozen);
        }
        let assumptions = self.with_assumptions(&[]);
        self.executor.lengths = Lengths { chosen: Some(case.length.into()), calls: Vec::new() };
        let mut terms = observed(&scalar, &wanted);
        let vector = State { source: Rc::new(scalar.trace.clone()), ..related.vector.clone() };
        for mut path in self.vector_paths(related.cut.header, vector)? {
            terms.extend(observed(&path.state, &path.values).into_iter().chain(path.conditions.iter().copied()));
            self.on_branch(std::mem::take(&mut path.branch), |this| {
                let goal = this.require_same_end(related, case, &scalar, &wanted, &path, pending)?;
                pending.questions.extend(this.question(goal, &[&branches[..], &path.conditions].concat()));
                Ok::<_, End>(())
            })?;
        }
        Ok(Some(Observed { terms, assumptions }))
    }

    /// Notes the faults of one path. `wanted` are the scalar code's next phis, or its results. Gives what they would disprove.
    fn require_same_end(
        &mut self,
        related: &Related,
        case: Case,
        scalar: &State,
        wanted: &Values,
        path: &Path,
        pending: &mut Pending,
    ) -> Result<Goal, End> {
        let cut = related.cut;
        self.executor.symbols.take_role(Role::Target);
        let goal = match (path.end, case.ends_in, related.relation) {
            (PathEnd::Return, Some(_), _) => {
                self.executor.require_refinements(TRUE, wanted, &path.values);
                Goal::Results
            }
            (PathEnd::Header(header), None, _) if self.is_remainder(header) => {
                self.require_same_phis(wanted, &path.values)?;
                Goal::Remainder
            }
            (PathEnd::Header(header), None, Some(relation)) if header == cut.header => {
                let taken = if matches!(relation.pace, Pace::Chosen(_)) { case.length } else { 1 };
                let next = self.executor.symbols.terms.offset(related.count, taken.into());
                self.require_relation(cut, relation, next, wanted, &path.values)?;
                Goal::Iteration
            }
            (PathEnd::Header(header), None, _) => {
                let (scalar_phis, vector_phis) = (wanted.clone(), self.in_terms_of_counts(path));
                let next = Cut {
                    header,
                    scalar: scalar.clone(),
                    scalar_phis,
                    vector: path.state.clone(),
                    vector_phis,
                    is_first: false,
                };
                // That the main loop's last iterations were defined says nothing that the epilogue needs.
                let (mut branch, terms) = (self.branch(), &self.executor.symbols.terms);
                let of_step = branch.facts.assumptions.split_off(related.known);
                branch
                    .facts
                    .assumptions
                    .extend(of_step.into_iter().filter(|&it| !terms.has_data(it) && !terms.is_about_overflow(it)));
                branch.scope.faults.clear();
                pending.cuts.push((next, branch));
                Goal::Epilogue
            }
            _ => {
                self.executor.symbols.scope.faults.clear();
                self.executor.symbols.fail_if(TRUE, Claim::SameBranch);
                return Ok(Goal::End);
            }
        };
        let (source, target) = (&scalar.trace, &path.state.trace);
        self.executor.require_same_effects(source, target)?;
        self.executor.require_tbaa(source, target);
        if goal == Goal::Iteration {
            self.executor.require_postponed_loads_unchanged(source, target);
        }
        // No two iterations of the remainder are compared.
        let runs = Runs { source, target };
        if related.relation.is_none() {
            self.executor.require_same_declarations(source, target);
        }
        self.executor.require_scopes(
            runs,
            runs,
            if related.relation.is_none() { Among::Twins } else { Among::OneStep },
        )?;
        self.executor.note_scoped(runs, related.relation.is_some());
        Ok(goal)
    }

    /// The phis at the end of `path`. An epilogue starts from the vector trip count, which the count has just been found to equal.
    fn in_terms_of_counts(&mut self, path: &Path) -> Values {
        let (terms, mut phis) = (&mut self.executor.symbols.terms, path.values.clone());
        for &condition in &path.conditions {
            if let Node::IsZero(gap) = *terms.node(condition)
                && terms.has_counter(gap)
            {
                phis.iter_mut().for_each(|(_, phi)| phi.value.bits = terms.without_multiple_of(gap, phi.value.bits));
            }
        }
        phis
    }

    /// Alias scopes speak of any two iterations: one from `related`, and one of the loop at `cut`.
    fn scopes_across_iterations(
        &mut self,
        related: &Related,
        cut: &Cut,
        relation: &Relation,
    ) -> Result<Vec<Question>, End> {
        let origins = &self.executor.obligation.target.code.origins;
        if !origins.iter().any(|origin| self.executor.metadata.target_has_scopes(origin.inst)) {
            return Ok(Vec::new());
        }
        let count = self.counter();
        let other = self.related(cut, relation, count)?;
        let (own, other) = (self.one_iteration(related)?, self.one_iteration(&other)?);
        let [own, other] = [&own, &other].map(|it| Runs { source: &it.source, target: &it.target });
        self.executor.symbols.take_role(Role::Target);
        self.executor.require_scopes(own, other, Among::TwoSteps)?;
        if cut.header != related.cut.header {
            self.executor.require_scopes(other, own, Among::TwoSteps)?;
        }
        Ok(self.question(Goal::Promises, &[]))
    }

    /// What each side does in an iteration of its own, at the full length.
    fn one_iteration(&mut self, related: &Related) -> Result<Both<Trace>, End> {
        let length = related.relation.map(|relation| match relation.pace {
            Pace::Fixed(length) | Pace::Chosen(length) => length.into(),
        });
        self.executor.lengths.chosen = length;
        let (mut scalar, mut vector) = (related.scalar.clone(), related.vector.clone());
        self.try_iteration(Role::Source, self.header, &mut scalar, &Vec::new())?;
        self.try_iteration(Role::Target, related.cut.header, &mut vector, &Vec::new())?;
        Ok(Both { source: scalar.trace, target: vector.trace })
    }
}

/// The terms that say what a side has done.
fn observed(state: &State, values: &Values) -> Vec<Term> {
    let accesses = state.trace.touches().flat_map(|(location, touch)| [location.address, touch.guard]);
    let stored = state.trace.cells.iter().flat_map(|cell| &cell.stores).map(|store| store.value);
    accesses.chain(values.iter().map(|(_, it)| *it).chain(stored).map(|held| held.value.bits)).collect()
}
