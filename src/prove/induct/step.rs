//! One iteration of a vector loop from any related state, beside the scalar iterations that it stands for.

use super::questions::Question;
use super::relation::{Pace, Relation};
use super::walk::{Path, Target};
use super::{Cut, Induction, Phis};
use crate::interpret::{LateStart, Skipping, replay};
use crate::ir::Predicate;
use crate::prove::execute::{End, Lengths, State, unsupported};
use crate::prove::facts::Facts;
use crate::prove::solver::Answer;
use crate::prove::terms::{FALSE, Node, TRUE, Term};
use crate::prove::{Unproved, model};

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
    /// How many scalar iterations that one stands for.
    length: u64,
    /// The iteration, from 1, in which the scalar loop ends, if it does.
    ends_in: Option<u64>,
}

/// What is left to do after the cases of a cut point.
#[derive(Default)]
struct Pending {
    questions: Vec<Question>,
    /// The later vector loops that are come to.
    cuts: Vec<(Cut, Facts)>,
}

impl Induction<'_> {
    pub(super) fn prove_remainder(&mut self, cut: &Cut) -> Result<(), End> {
        let (mut scalar, mut vector) = (cut.scalar.clone(), cut.vector.clone());
        self.forget_memory(&mut [&mut scalar, &mut vector]);
        for (&(own, _), &(twin, _)) in cut.scalar_phis.iter().zip(&cut.vector_phis) {
            let value = self.any_value(own, true);
            scalar.set(&[(own, value)]);
            vector.set(&[(twin, value)]);
        }
        let related = Related { cut, relation: None, count: FALSE, known: 0, scalar, vector };
        let (facts, mut pending) = (self.facts(), Pending::default());
        for ends_in in [None, Some(1)] {
            self.executor.symbols.terms.facts = facts.clone();
            self.prove_case(&related, Case { length: 1, ends_in }, &mut pending)?;
        }
        if pending.cuts.is_empty() {
            self.settle(pending.questions)
        } else {
            unsupported("a vector loop after the remainder")
        }
    }

    pub(super) fn prove_vector_loop(&mut self, cut: &Cut) -> Result<(), End> {
        let assumptions = self.with_assumptions(&[]);
        match self.solver.integer_answers(&self.executor.symbols.terms, &[assumptions])?[..] {
            [Answer::Impossible] => return Ok(()),
            [Answer::Possible] => self.reached.push(cut.header),
            _ => return Err(Unproved::Undecided.into()),
        }
        let cut = &self.with_unit_strides(cut);
        let (relation, mut pending) = (self.guess_relation(cut)?, Pending::default());
        let zero = self.executor.symbols.terms.constant(0, 64);
        self.executor.take_side(false);
        self.executor.symbols.faults.clear();
        self.require_relation(cut, &relation, zero, &cut.scalar_phis, &cut.vector_phis)?;
        pending.questions = self.question("the loops start in related states", &[]);

        let related = self.related(cut, &relation)?;
        let facts = self.facts();
        for (case, facts) in self.cases(&related, &mut pending)? {
            self.executor.symbols.terms.facts = facts;
            self.prove_case(&related, case, &mut pending)?;
        }
        self.executor.symbols.terms.facts = facts;
        self.require_promises_across_iterations(&related, &relation, &mut pending)?;
        match self.first_open(pending.questions)? {
            None => {}
            Some((question, Answer::Possible)) => {
                self.try_to_refute(&related, &relation, &question)?;
                return Err(Unproved::NoInvariant(question.claim).into());
            }
            Some(_) => return Err(Unproved::Undecided.into()),
        }
        for (cut, facts) in pending.cuts {
            self.executor.symbols.terms.facts = facts;
            self.prove_vector_loop(&cut)?;
        }
        Ok(())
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

    /// Any state of the relation. The facts get its invariants.
    fn related<'r>(&mut self, cut: &'r Cut, relation: &'r Relation) -> Result<Related<'r>, End> {
        let count = self.counter();
        let (mut scalar, mut vector) = (cut.scalar.clone(), cut.vector.clone());
        let vector_phis = self.vector_phis(cut, relation, count, None)?;
        scalar.set(&self.scalar_phis(cut, relation, count, &vector_phis)?);
        vector.set(&vector_phis);
        self.forget_memory(&mut [&mut scalar, &mut vector]);
        for invariant in self.invariants(relation, count, &vector_phis) {
            self.executor.symbols.terms.assume(invariant);
        }
        Ok(Related {
            cut,
            relation: Some(relation),
            count,
            known: self.executor.symbols.terms.facts.assumptions.len(),
            scalar,
            vector,
        })
    }

    /// Notes the faults by which these phis may not be related at `count`.
    fn require_relation(
        &mut self,
        cut: &Cut,
        relation: &Relation,
        count: Term,
        scalar: &Phis,
        vector: &Phis,
    ) -> Result<(), End> {
        let related_vector = self.vector_phis(cut, relation, count, Some(vector))?;
        let related_scalar = self.scalar_phis(cut, relation, count, &related_vector)?;
        self.executor.take_side(false);
        // The state that the next step starts from lies between the two: it refines the scalar's, and the vector's refines it.
        for ((_, wanted), (_, found)) in scalar.iter().zip(&related_scalar).chain(related_vector.iter().zip(vector)) {
            self.executor.require_refinement(TRUE, wanted.value, found.value);
        }
        for invariant in self.invariants(relation, count, vector) {
            let fails = self.executor.symbols.terms.not(invariant);
            self.executor.symbols.fail_if(fails);
        }
        Ok(())
    }

    /// The cases that the solver does not rule out, each with its facts.
    fn cases(&mut self, related: &Related, pending: &mut Pending) -> Result<Vec<(Case, Facts)>, End> {
        let (before, mut candidates) = (self.facts(), Vec::new());
        let (most, lengths) = match related.relation.map(|it| it.pace) {
            Some(Pace::Chosen(most)) => (most, self.possible_lengths(related, most, pending)?),
            Some(Pace::Fixed(width)) => (width, vec![(width, TRUE)]),
            None => (1, vec![(1, TRUE)]),
        };
        // When the scalar loop ends in each iteration, if it has not before.
        let (bounds, mut state, mut endings) =
            (self.executor.symbols.bounds.clone(), related.scalar.clone(), Vec::new());
        for _ in 0..most {
            self.executor.symbols.terms.facts = before.clone();
            let iteration = self.scalar_from(self.header, &mut state)?;
            endings.push(iteration.returns.map_or(FALSE, |it| it.guard));
            let Some(stays) = iteration.stays else { break };
            state.set(&stays.values);
        }
        self.executor.symbols.bounds = bounds;
        let mut questions = Vec::new();
        for &(length, condition) in &lengths {
            self.executor.symbols.terms.facts = before.clone();
            self.executor.symbols.terms.assume(condition);
            let ends_sooner = self.executor.symbols.terms.any(endings.iter().copied().take(length as usize - 1));
            questions.push(self.with_assumptions(&[ends_sooner]));
            candidates.push((length, self.facts()));
        }
        let mut cases = Vec::new();
        for ((length, facts), may_end_sooner) in candidates.into_iter().zip(self.may_hold(&questions)?) {
            let endings = (if may_end_sooner { 1 } else { length }..=length).map(Some).chain([None]);
            cases.extend(endings.map(|ends_in| (Case { length, ends_in }, facts.clone())));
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
        self.try_iteration(false, related.cut.header, &mut related.vector.clone(), &Vec::new())?;
        let [[left, fitting, _]] = self.executor.lengths.calls[..] else {
            return unsupported("several vector lengths");
        };
        let terms = &mut self.executor.symbols.terms;
        let (bits, all_fit) = (terms.bits(left), terms.equal(left, fitting));
        let zero = terms.constant(0, bits);
        let is_empty = terms.equal(left, zero);
        let possible = |length: u64| {
            let number = terms.constant(length.into(), bits);
            let (takes_all, fits) = (terms.equal(left, number), terms.compare(Predicate::Ule, number, fitting));
            (length, terms.plain_ite(all_fit, takes_all, fits))
        };
        let lengths = (1..=most).map(possible).collect();
        pending.questions.push(Question {
            claim: "each iteration takes an element",
            conditions: self.with_assumptions(&[is_empty]),
        });
        Ok(lengths)
    }

    fn prove_case(&mut self, related: &Related, case: Case, pending: &mut Pending) -> Result<(), End> {
        let (before, mut own) = (self.facts(), Pending::default());
        let Some([roots, assumptions]) = self.run_case(related, case, &mut own)? else { return Ok(()) };
        let is_about_data =
            |induction: &mut Self, it: &Question| it.conditions.last().is_some_and(|&fault| !induction.is_pure(fault));
        // Most are of paths that the counts alone rule out.
        let (about_data, others): (Vec<_>, Vec<_>) = own.questions.into_iter().partition(|it| is_about_data(self, it));
        let pure_part = |question: &Question| {
            question.conditions.iter().copied().filter(|&it| self.is_pure(it)).chain([TRUE]).collect()
        };
        let paths: Vec<Vec<Term>> = about_data.iter().map(pure_part).collect();
        let are_possible = self.may_hold(&paths)?;
        own.questions = others;
        own.questions.extend(
            about_data.into_iter().zip(&are_possible).filter(|(_, is_possible)| **is_possible).map(|(it, _)| it),
        );
        if are_possible.contains(&true) {
            let simplifications = self.simplifications(&roots, &assumptions)?;
            if !simplifications.is_empty() {
                self.executor.symbols.terms.facts = before;
                assumptions.into_iter().for_each(|assumption| self.executor.symbols.terms.assume(assumption));
                simplifications
                    .into_iter()
                    .for_each(|(term, value)| self.executor.symbols.terms.facts.replace(term, value));
                own = Pending::default();
                self.run_case(related, case, &mut own)?;
            }
        }
        pending.questions.append(&mut own.questions);
        pending.cuts.append(&mut own.cuts);
        Ok(())
    }

    /// Gives the terms that are worth simplifying and the pure assumptions of the case, unless it cannot be.
    fn run_case(
        &mut self,
        related: &Related,
        case: Case,
        pending: &mut Pending,
    ) -> Result<Option<[Vec<Term>; 2]>, End> {
        let (bounds, mut scalar) = (self.executor.symbols.bounds.clone(), related.scalar.clone());
        self.executor.take_side(true);
        self.executor.symbols.faults.clear();
        let (mut wanted, mut branches) = (Vec::new(), Vec::new());
        for number in 1..=case.ends_in.unwrap_or(case.length) {
            let iteration = self.scalar_from(self.header, &mut scalar)?;
            let Some(way) = (if Some(number) == case.ends_in { iteration.returns } else { iteration.stays }) else {
                self.executor.symbols.bounds = bounds;
                return Ok(None);
            };
            self.executor.symbols.terms.assume(way.guard);
            branches.push(way.guard);
            wanted = way.values;
            if Some(number) != case.ends_in {
                scalar.set(&wanted);
            }
        }
        if case.ends_in.is_none() && related.relation.is_some() {
            // The next iteration is defined too, which is what lets an interleave group read its last gap.
            self.scalar_from(self.header, &mut scalar.clone())?;
        }
        let assumptions = self.with_assumptions(&[]);
        self.executor.take_side(false);
        self.executor.lengths = Lengths { chosen: Some(case.length.into()), calls: Vec::new() };
        let mut roots = observed(&scalar, &wanted);
        for path in self.vector_paths(related.cut.header, related.vector.clone())? {
            self.enter(&path);
            roots.extend(observed(&path.state, &path.values).into_iter().chain(path.conditions.iter().copied()));
            let claim = self.require_same_end(related, case, &scalar, &wanted, &path, pending)?;
            pending.questions.extend(self.question(claim, &[&branches[..], &path.conditions].concat()));
        }
        self.executor.symbols.bounds = bounds;
        Ok(Some([roots, assumptions]))
    }

    /// Notes the faults of one path. `wanted` are the scalar code's next phis, or its results. Gives what they would disprove.
    fn require_same_end(
        &mut self,
        related: &Related,
        case: Case,
        scalar: &State,
        wanted: &Phis,
        path: &Path,
        pending: &mut Pending,
    ) -> Result<&'static str, End> {
        let cut = related.cut;
        let claim = match (path.target, case.ends_in, related.relation) {
            (Target::Return, Some(_), _) if path.values.len() == wanted.len() => {
                for ((_, wanted), (_, found)) in wanted.iter().zip(&path.values) {
                    self.executor.require_refinement(TRUE, wanted.value, found.value);
                }
                "the loops end with the same results"
            }
            (Target::Header(header), None, _) if self.is_remainder(header) => {
                self.require_same_phis(wanted, &path.values)?;
                "the remainder resumes where the scalar loop is"
            }
            (Target::Header(header), None, Some(relation)) if header == cut.header => {
                let taken = if matches!(relation.pace, Pace::Chosen(_)) { case.length } else { 1 };
                let next = self.executor.symbols.terms.offset(related.count, taken.into());
                self.require_relation(cut, relation, next, wanted, &path.values)?;
                "a vector iteration does what its scalar iterations do"
            }
            (Target::Header(header), None, _) => {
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
                let (mut facts, terms) = (self.facts(), &self.executor.symbols.terms);
                let of_step = facts.assumptions.split_off(related.known);
                facts.assumptions.extend(
                    of_step.into_iter().filter(|&it| self.purity.holds(terms, it) && !terms.is_about_overflow(it)),
                );
                pending.cuts.push((next, facts));
                "the main loop hands over to its epilogue"
            }
            _ => {
                self.executor.symbols.faults = vec![TRUE];
                return Ok("the loops end together");
            }
        };
        self.require_same_memory(scalar, &path.state)?;
        self.executor.require_promises(&scalar.touches, &path.state.touches, &path.state.touches)?;
        Ok(claim)
    }

    /// The phis at the end of `path`. An epilogue starts from the vector trip count, which the count has just been found to equal.
    fn in_terms_of_counts(&mut self, path: &Path) -> Phis {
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

    /// Alias scopes and `!invariant.load` speak of any two iterations.
    fn require_promises_across_iterations(
        &mut self,
        related: &Related,
        relation: &Relation,
        pending: &mut Pending,
    ) -> Result<(), End> {
        if !self.executor.pair.target_promises.are_any {
            return Ok(());
        }
        let (Pace::Fixed(length) | Pace::Chosen(length)) = relation.pace;
        self.executor.lengths.chosen = Some(length.into());
        let other = self.related(related.cut, relation)?;
        let [mut scalar, mut first, mut second] = [&related.scalar, &related.vector, &other.vector].map(State::clone);
        self.executor.take_side(true);
        let facts = self.facts();
        self.scalar_from(self.header, &mut scalar)?;
        self.executor.symbols.terms.facts = facts;
        self.try_iteration(false, related.cut.header, &mut first, &Vec::new())?;
        self.try_iteration(false, related.cut.header, &mut second, &Vec::new())?;
        self.executor.take_side(false);
        self.executor.symbols.faults.clear();
        self.executor.require_promises(&scalar.touches, &first.touches, &second.touches)?;
        pending.questions.extend(self.question("the vector code keeps what its metadata promises", &[]));
        Ok(())
    }

    /// Where the count alone makes the state, the interpreter can start there.
    fn try_to_refute(&mut self, related: &Related, relation: &Relation, question: &Question) -> Result<(), End> {
        /// The interpreter's objects are no larger.
        const LATEST: u128 = 1 << 34;
        let (cut, terms) = (related.cut, &mut self.executor.symbols.terms);
        let (Some(&last), true) = (relation.bounds.first(), cut.is_first && relation.has_only_inductions()) else {
            return Ok(());
        };
        let per_count = if let Pace::Fixed(width) = relation.pace { width } else { 1 };
        let (latest, soon) = (
            terms.constant(LATEST / u128::from(per_count), 64),
            terms.offset(related.count, 64 / i128::from(per_count) + 2),
        );
        let limits = [terms.less(false, related.count, latest), terms.less(false, last, soon)];
        let steps: Vec<_> = relation.scalar_steps.iter().chain(&relation.vector_steps).flatten().copied().collect();
        let (pair, inputs, wanted) =
            (self.executor.pair, self.executor.inputs, [&[related.count], &steps[..]].concat());
        // Best is a fault just before the end, so that both sides can run to it.
        for (limits, runs_to_end) in [(&limits[..], true), (&limits[..1], false)] {
            let conditions = [&question.conditions[..], limits].concat();
            let found = model::input_for(pair, inputs, self.executor.symbols, self.solver, &conditions, &wanted)?;
            let Some((mut input, values)) = found else { continue };
            let (count, (scalar_steps, vector_steps)) = (values[0], values[1..].split_at(cut.scalar_phis.len()));
            let skipping = |header: u32, phis: &Phis, steps: &[u128], iterations: u64| Skipping {
                header,
                advances: phis.iter().zip(steps).map(|((slot, _), step)| (*slot, step.wrapping_mul(count))).collect(),
                stops_after: (!runs_to_end).then_some(iterations),
            };
            input.late_start = Some(Box::new(LateStart {
                iteration: count as u64 * per_count,
                scalar: skipping(self.header, &cut.scalar_phis, scalar_steps, per_count),
                vector: skipping(cut.header, &cut.vector_phis, vector_steps, 1),
            }));
            if runs_to_end || matches!(relation.pace, Pace::Fixed(_)) {
                self.refutation = replay(pair, self.effort, &input).finding().map(Box::new);
            }
            if self.refutation.is_some() {
                break;
            }
        }
        Ok(())
    }
}

/// The terms that say what a side has done.
fn observed(state: &State, values: &Phis) -> Vec<Term> {
    let accesses = state.touches.iter().flat_map(|touch| [touch.place.address, touch.guard]);
    let values = values.iter().map(|(_, it)| it.value).chain(state.stores.iter().map(|store| store.value));
    accesses.chain(values.map(|value| value.bits)).collect()
}
