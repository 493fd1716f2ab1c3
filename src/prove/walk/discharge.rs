//! Rules out the faults of each step, under the facts of that step and of those that dominate it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::state::Walker;
use crate::prove::atoms::{Symbol, Variable};
use crate::prove::facts::Ground;
use crate::prove::model::Witness;
use crate::prove::session::Session;
use crate::prove::solver::{Answer, Logic};
use crate::prove::terms::{FALSE, Node, Term, Terms};
use crate::prove::unproved::{Claim, Unproved};

/// How many questions of one function go to the solver, and for how many a witness is asked.
const MOST_QUESTIONS: usize = 256;
const MOST_WITNESSES: usize = 4;

/// A claim of a step that is not proved.
pub(crate) struct OpenStep {
    pub step: usize,
    pub claim: Claim,
    pub answer: Answered,
}

impl OpenStep {
    pub fn why(&self) -> Unproved {
        match &self.answer {
            Answered::Fails { .. } => Unproved::NotShown(self.claim.clone()),
            Answered::Not(why) => why.clone(),
        }
    }
}

pub(crate) enum Answered {
    /// The solver has found a state in which it fails. That is only `telling` if it rests on no unknown function of
    /// floats, and on no value for which a relation is missing.
    Fails {
        is_telling: bool,
        witness: Option<Witness>,
    },
    Not(Unproved),
}

struct Question {
    step: usize,
    claim: Claim,
    /// The fault is the last.
    conditions: Vec<Term>,
}

impl Terms {
    /// The latest facts that speak of one of the variables of `faults`.
    fn facts_about(&self, faults: &[Term]) -> Vec<Term> {
        const MOST_FACTS: usize = 512;
        let facts = &self.facts.assumptions[self.facts.assumptions.len().saturating_sub(4 * MOST_FACTS)..];
        let own: FxHashSet<Term> =
            self.closure(faults).into_iter().filter(|&it| matches!(self.node(it), Node::Variable(_))).collect();
        let mut is_related = FxHashMap::default();
        for term in self.closure(facts) {
            is_related.insert(term, own.contains(&term) || self.node(term).operands().iter().any(|it| is_related[it]));
        }
        facts.iter().rev().copied().filter(|fact| is_related[fact] || own.is_empty()).take(MOST_FACTS).collect()
    }

    fn is_telling(&self, fault: Term) -> bool {
        let (mut is_opaque, mut is_ungranted) = (false, false);
        for term in self.closure(&[fault]) {
            match self.node(term) {
                Node::Apply(Symbol::Ungranted(_), _) => is_ungranted = true,
                Node::Apply(Symbol::Float { .. } | Symbol::AnyOrder { .. } | Symbol::Loose(_) | Symbol::Int(_), _)
                | Node::Variable(Variable::Unrelated { .. }) => is_opaque = true,
                _ => {}
            }
        }
        is_ungranted || !is_opaque
    }
}

impl Walker<'_> {
    pub(super) fn discharge(mut self, solver: &Session) -> Vec<OpenStep> {
        let (mut questions, mut open) = (self.questions(), Vec::new());
        for Question { step, claim, .. } in questions.split_off(questions.len().min(MOST_QUESTIONS)) {
            open.push(OpenStep { step, claim, answer: Answered::Not(Unproved::Undecided) });
        }
        let terms = &self.executor.symbols.terms;
        tracing::info!("{} terms; {} questions go to the solver", terms.count(), questions.len());
        let answers: Vec<_> =
            questions.iter().map(|it| solver.check(terms, std::slice::from_ref(&it.conditions))).collect();
        let mut witnesses = 0;
        for (Question { step, claim, conditions }, answers) in questions.into_iter().zip(answers) {
            let answer = match answers.map(|answers| answers[0]) {
                Ok(Answer::Impossible) => continue,
                Ok(Answer::Possible) => {
                    witnesses += 1;
                    let is_telling =
                        conditions.last().is_some_and(|&fault| self.executor.symbols.terms.is_telling(fault));
                    let witness = (witnesses <= MOST_WITNESSES)
                        .then(|| self.executor.witness(solver, Logic::Bits, &conditions, &[]).ok().flatten());
                    Answered::Fails { is_telling, witness: witness.flatten() }
                }
                Ok(Answer::Unknown) => Answered::Not(Unproved::Undecided),
                Err(why) => Answered::Not(why),
            };
            tracing::info!(step, "not shown that {claim}");
            open.push(OpenStep { step, claim, answer });
        }
        open
    }

    /// The faults that normalizing does not refute, for each step, phase and claim together.
    fn questions(&mut self) -> Vec<Question> {
        let (steps, terms) = (&self.course.alignment.steps, &mut self.executor.symbols.terms);
        // By step: the facts after it, and whether they contradict each other.
        let (mut scopes, mut questions) = (vec![(terms.facts.mark(), false); steps.len()], Vec::new());
        for (step, record) in self.records.iter_mut().enumerate().filter(|(_, record)| record.is_live) {
            let (mark, mut is_undefined) = scopes[steps[step].dominator.unwrap_or(0)];
            terms.facts.rewind(mark);
            if let ([only], 1) = (&record.edges_in[..], self.ways_in[step]) {
                terms.assume(only.guard, Ground::Guard);
            }
            record.faults.sort_by_key(|fault| fault.phase);
            let mut facts = std::mem::take(&mut record.facts).into_iter().peekable();
            for faults in record.faults.chunk_by(|a, b| a.phase == b.phase) {
                while let Some(fact) = facts.next_if(|fact| fact.phase <= faults[0].phase) {
                    is_undefined |= fact.truth == FALSE;
                    terms.assume(fact.truth, fact.ground);
                }
                let mut by_claim: Vec<(&Claim, Vec<Term>)> = Vec::new();
                for fault in faults.iter().filter(|fault| !is_undefined && !terms.is_refuted(fault.condition)) {
                    match by_claim.iter_mut().find(|(claim, _)| **claim == fault.claim) {
                        Some((_, conditions)) => conditions.push(fault.condition),
                        None => by_claim.push((&fault.claim, vec![fault.condition])),
                    }
                }
                for (claim, conditions) in by_claim {
                    let mut open = conditions;
                    let mut conditions = Vec::new();
                    if questions.len() < MOST_QUESTIONS {
                        conditions = terms.facts_about(&open);
                        open = terms.left_open(&conditions, open);
                    }
                    let Some(&first) = open.first() else { continue };
                    tracing::debug!(step, "to be shown that {claim}:{}", terms.show(&[first]));
                    conditions.push(terms.any(open));
                    questions.push(Question { step, claim: claim.clone(), conditions });
                }
            }
            for fact in facts {
                is_undefined |= fact.truth == FALSE;
                terms.assume(fact.truth, fact.ground);
            }
            scopes[step] = (terms.facts.mark(), is_undefined);
        }
        terms.facts.rewind(scopes[0].0);
        questions
    }
}
