//! Questions to the solver, each with only the assumptions that bear on it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::state::Induction;
use crate::prove::atoms::Variable;
use crate::prove::solver::{Answer, Logic};
use crate::prove::terms::{Linear, Node, Term, Terms};
use crate::prove::unproved::{Claim, End, Goal, Unproved};
use crate::semantics::{IntOp, signed};

/// Whether it is a variable that stands for memory or for a carried value.
fn is_data(node: &Node) -> bool {
    matches!(node, Node::Variable(variable) if variable.is_data())
}

/// Conditions that must not be able to hold together.
pub(super) struct Question {
    /// What is shown if they cannot.
    pub goal: Goal,
    /// The fault is the last.
    pub conditions: Vec<Term>,
    /// One of its faults is that an access has no twin, as when the two sides spell an address differently.
    pub is_of_addresses: bool,
}

impl Induction<'_> {
    /// Whether it is computed from the inputs and the counters alone.
    pub(super) fn is_pure(&self, term: Term) -> bool {
        !self.executor.symbols.terms.has_data(term)
    }

    /// `roots`, with the pure assumptions and those that are about the same data.
    pub(super) fn with_assumptions(&mut self, roots: &[Term]) -> Vec<Term> {
        let terms = &self.executor.symbols.terms;
        let data_of = |roots: &[Term]| terms.closure(roots).into_iter().filter(|&it| is_data(terms.node(it)));
        let data: FxHashSet<Term> = data_of(roots).collect();
        let mut seen = FxHashSet::default();
        let bears = |assumption: &Term| {
            seen.insert(*assumption)
                && (!terms.has_data(*assumption)
                    || (!data.is_empty() && data_of(&[*assumption]).any(|it| data.contains(&it))))
        };
        terms.facts.assumptions.iter().copied().filter(bears).chain(roots.iter().copied()).collect()
    }

    /// Whether one of the faults so far can hold after these branches. Those that need no data are asked apart.
    pub(super) fn question(&mut self, goal: Goal, branches: &[Term]) -> Vec<Question> {
        let faults = std::mem::take(&mut self.executor.symbols.scope.faults);
        faults.iter().for_each(|fault| tracing::debug!("to be shown where {goal}: {}", fault.claim));
        let is_of_addresses = faults.iter().any(|fault| matches!(fault.claim, Claim::InBounds | Claim::SameStores));
        let (pure, others): (Vec<_>, Vec<_>) =
            faults.into_iter().map(|it| it.condition).partition(|&it| self.is_pure(it));
        let ask = |faults: Vec<Term>| {
            let any = self.executor.symbols.terms.any(faults);
            Question { goal, is_of_addresses, conditions: self.with_assumptions(&[branches, &[any]].concat()) }
        };
        [pure, others].into_iter().filter(|faults| !faults.is_empty()).map(ask).collect()
    }

    /// The first of `questions` that the solver does not rule out.
    pub(super) fn first_open(&mut self, mut questions: Vec<Question>) -> Result<Option<(Question, Answer)>, End> {
        let terms = &self.executor.symbols.terms;
        questions.sort_by_cached_key(|question| terms.closure(&question.conditions).len());
        for question in questions {
            // The solver's bits seldom settle a fault of counts and addresses that the integers leave, and take long to.
            if self.solver.is_quick && question.conditions.last().is_some_and(|&fault| !terms.has_data(fault)) {
                match self.solver.may_hold(terms, &question.conditions)? {
                    true => return Ok(Some((question, Answer::Possible))),
                    false => continue,
                }
            }
            let answers = self.solver.check(terms, std::slice::from_ref(&question.conditions))?;
            if let Some(answer) = answers.into_iter().find(|answer| *answer != Answer::Impossible) {
                return Ok(Some((question, answer)));
            }
        }
        Ok(None)
    }

    pub(super) fn settle(&mut self, questions: Vec<Question>) -> Result<(), End> {
        match self.first_open(questions)? {
            None => Ok(()),
            Some((question, Answer::Possible)) => {
                self.note_lead(&question.conditions, None);
                Err(Unproved::NoInvariant(question.goal).into())
            }
            Some(_) => Err(Unproved::Undecided.into()),
        }
    }

    /// Gives the tests an input on which `conditions` hold, with as few iterations as can be. `last` is the last count.
    pub(super) fn note_lead(&mut self, conditions: &[Term], last: Option<Term>) {
        let Some((pair, _)) = self.tester else { return };
        let last = last.or(self.last_iteration);
        for most in [96, 8192] {
            let terms = &mut self.executor.symbols.terms;
            let most = terms.constant(most, 64);
            let is_short = last.map(|last| terms.less(false, last, most));
            let conditions = Vec::from_iter(conditions.iter().copied().chain(is_short));
            if let Ok(Some(witness)) = self.executor.witness(self.solver, Logic::Integers, &conditions, &[]) {
                return self.leads.push(witness.input(pair));
            }
        }
    }

    /// For each list of conditions, whether it may hold. An answer of "unknown" counts as yes.
    pub(super) fn may_hold(&mut self, lists: &[Vec<Term>]) -> Result<Vec<bool>, End> {
        lists.iter().map(|conditions| Ok(self.solver.may_hold(&self.executor.symbols.terms, conditions)?)).collect()
    }

    /// Replacements for the pure parts of `roots` that hold under `assumptions`: masks that are settled, and
    /// extensions of counters that do not wrap. Normalization can then see that the two sides agree.
    pub(super) fn simplifications(&mut self, roots: &[Term], assumptions: &[Term]) -> Result<Vec<(Term, Term)>, End> {
        const MOST_ROUNDS: usize = 8;
        // Each is a condition, and for an extension what it may be replaced by if that holds.
        let mut open: Vec<(Term, Option<(Term, Term)>)> = Vec::new();
        let mut first_extensions = FxHashMap::default();
        for term in self.executor.symbols.terms.closure(roots) {
            if !self.is_pure(term) {
                continue;
            }
            let terms = &mut self.executor.symbols.terms;
            match *terms.node(term) {
                Node::Less { .. } | Node::IsZero(_) => open.push((term, None)),
                Node::Resize { signed, a } if terms.bits(a) < terms.bits(term) && terms.has_counter(a) => {
                    let (stem, offset) = terms.split(a);
                    let (first, start) =
                        *first_extensions.entry((stem, signed, terms.bits(term))).or_insert((term, offset));
                    for value in [widened(terms, a, terms.bits(term), signed), terms.offset(first, offset - start)] {
                        if value != term {
                            open.push((terms.equal(term, value), Some((term, value))));
                        }
                    }
                }
                _ => {}
            }
        }
        // Those about addresses are many, and say little of counters.
        let terms = &self.executor.symbols.terms;
        let is_pointer = |term: Term| match *terms.node(term) {
            Node::Variable(Variable::Input { index, .. }) => self.executor.inputs[index as usize].provenance.is_some(),
            Node::Variable(variable) => matches!(variable, Variable::Global { .. }),
            _ => false,
        };
        let is_of_address = |it: Term| terms.is_about_overflow(it) && terms.closure(&[it]).into_iter().any(is_pointer);
        let assumptions: Vec<_> = assumptions.iter().copied().filter(|&it| !is_of_address(it)).collect();
        let (terms, mut values) = (&mut self.executor.symbols.terms, None::<FxHashMap<Term, u128>>);
        for _ in 0..MOST_ROUNDS {
            let wanted: Vec<_> = open.iter().map(|(condition, _)| *condition).collect();
            if wanted.is_empty() {
                return Ok(Vec::new());
            }
            let differs = |&condition: &Term| {
                if values.as_ref()?[&condition] != 0 { Some(terms.not(condition)) } else { Some(condition) }
            };
            let others: Option<Vec<_>> = wanted.iter().map(differs).collect();
            let question: Vec<_> = assumptions.iter().copied().chain(others.map(|it| terms.any(it))).collect();
            match (self.solver.model(Logic::Integers, terms, &question, &wanted)?, &values) {
                (Some(model), _) => {
                    let first = values.get_or_insert(model.clone());
                    open.retain(|(it, replacement)| {
                        model[it] == first[it] && (replacement.is_none() || model[it] != 0)
                    });
                }
                (None, None) => return Ok(Vec::new()),
                (None, Some(values)) => {
                    // Of an extension's two replacements, the first is to hold.
                    let settled = open
                        .iter()
                        .rev()
                        .map(|&(it, replacement)| replacement.unwrap_or((it, terms.constant(values[&it], 1))));
                    return Ok(settled.collect());
                }
            }
        }
        Ok(Vec::new())
    }
}

/// The sum `narrow` as it would be in `bits` bits, if nothing wrapped.
fn widened(terms: &mut Terms, narrow: Term, bits: u8, is_signed: bool) -> Term {
    let (sum, from) = (terms.linear(narrow), terms.bits(narrow));
    let mut total = terms.sum(Linear { constant: signed(sum.constant, from) as u128, terms: Vec::new() }, bits);
    for (atom, coefficient) in sum.terms {
        let wide = match *terms.node(atom) {
            Node::Resize { a, .. } if terms.bits(a) == bits => a,
            _ => terms.resize(atom, bits, is_signed),
        };
        let scaled = terms.scaled(wide, signed(coefficient, from) as u128);
        total = terms.int(IntOp::Add, total, scaled);
    }
    total
}
