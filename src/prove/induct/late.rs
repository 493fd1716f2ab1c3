//! Inputs on which the interpreter skips to a late iteration.

use super::questions::Question;
use super::relation::{Pace, Relation};
use super::state::{Cut, Induction};
use crate::interpret::{Found, Input, LateStart, Skipping, replay};
use crate::prove::execute::Values;
use crate::prove::solver::Logic;
use crate::prove::terms::Term;

impl Induction<'_> {
    /// One on which `conditions` hold, and that starts at `count`. A phi that is no induction keeps its first value.
    fn late_input(
        &mut self,
        cut: &Cut,
        relation: &Relation,
        count: Term,
        (logic, conditions): (Logic, &[Term]),
        runs_to_end: bool,
    ) -> Option<Input> {
        let steps = relation.scalar_steps.iter().chain(&relation.vector_steps);
        let zero = self.executor.symbols.terms.constant(0, 64);
        let wanted: Vec<_> = [count].into_iter().chain(steps.map(|step| step.unwrap_or(zero))).collect();
        let witness = self.executor.witness(self.solver, logic, conditions, &wanted).ok()??;
        let (count, (scalar_steps, vector_steps)) =
            (witness.others[0], witness.others[1..].split_at(cut.scalar_phis.len()));
        let skipping = |header: u32, phis: &Values, steps: &[u128], iterations: u64| Skipping {
            header,
            advances: phis.iter().zip(steps).map(|((slot, _), step)| (*slot, step.wrapping_mul(count))).collect(),
            stops_after: (!runs_to_end).then_some(iterations),
        };
        let per_count = if let Pace::Fixed(width) = relation.pace { width } else { 1 };
        let late_start = Some(Box::new(LateStart {
            iteration: (count as u64).checked_mul(per_count)?,
            scalar: skipping(self.header, &cut.scalar_phis, scalar_steps, per_count),
            vector: skipping(cut.header, &cut.vector_phis, vector_steps, 1),
        }));
        Some(Input { late_start, ..witness.input(self.tester?.0) })
    }

    /// A long constant trip that is proved needs only its last iterations run. `last` is its last count.
    pub(super) fn note_late_lead(&mut self, cut: &Cut, relation: &Relation, last: Term) {
        const LONG: u128 = 32;
        let terms = &mut self.executor.symbols.terms;
        if cut.is_first && terms.value(last).is_some_and(|it| it > LONG) {
            let (count, conditions) = (terms.offset(last, -2), self.with_assumptions(&[]));
            self.short_run = self.late_input(cut, relation, count, (Logic::Integers, &conditions), true);
        }
    }

    /// Where the count alone makes the state, the interpreter can start there.
    pub(super) fn try_to_refute(&mut self, cut: &Cut, relation: &Relation, count: Term, question: &Question) {
        /// The interpreter's objects are no larger.
        const LATEST: u128 = 1 << 34;
        let terms = &mut self.executor.symbols.terms;
        let can_start_late = cut.is_first && relation.has_only_inductions();
        let (Some(&last), Some((pair, effort)), true) = (relation.bounds.first(), self.tester, can_start_late) else {
            return;
        };
        let per_count = if let Pace::Fixed(width) = relation.pace { width } else { 1 };
        let latest = terms.constant(LATEST / u128::from(per_count), 64);
        let soon = terms.offset(count, 64 / i128::from(per_count) + 2);
        let limits = [terms.less(false, count, latest), terms.less(false, last, soon)];
        // Best is a fault just before the end, so that both sides can run to it.
        for (limits, runs_to_end) in [(&limits[..], true), (&limits[..1], false)] {
            let conditions = [&question.conditions[..], limits].concat();
            let logic = if self.solver.is_quick { Logic::Integers } else { Logic::Bits };
            let Some(mut input) = self.late_input(cut, relation, count, (logic, &conditions), runs_to_end) else {
                continue;
            };
            let late_start = input.late_start.take();
            // A run from the start is the better evidence, if it is not too long.
            let mut found = replay(pair, effort, &input);
            if !matches!(found, Found::Difference(_) | Found::Suspect(..))
                && (runs_to_end || matches!(relation.pace, Pace::Fixed(_)))
            {
                input.late_start = late_start;
                found = replay(pair, effort, &input);
            }
            if matches!(found, Found::Difference(_) | Found::Suspect(..)) {
                self.refutation = Some(found);
                break;
            }
        }
    }
}
