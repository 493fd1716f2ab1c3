//! From a loop's wrong plan back to the first that went wrong, and to what is to blame for that.

use super::blame::Blame;
use super::evidence::Evidence;
use super::history::PlanHistory;
use super::method::Method;
use super::plans::Comparer;
use crate::lower::Skip;
use crate::plan::{Form, Vf};

/// The first plan that went wrong and stayed wrong.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Culprit {
    pub first_wrong: usize,
    /// The plan that it has come from.
    before: Option<(usize, Before)>,
    /// It is the first with some run-time checks, and those are what is wrong.
    is_in_checks: bool,
}

/// What is known of the plan before the first wrong one.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Before {
    Right,
    /// It lacks what LLVM adds outside its passes, or does not yet run iterations together.
    Unfinished,
    Unknown,
}

impl PlanHistory<'_, '_> {
    pub fn first_invalid(&self) -> Option<Culprit> {
        let first_wrong = self.steps.iter().position(|step| !step.report.is_valid())?;
        let state = |parent: usize| if self.steps[parent].bound.is_ok() { Before::Right } else { Before::Unknown };
        let before = self.steps[first_wrong].parent.map(|parent| (parent, state(parent)));
        Some(Culprit { first_wrong, before, is_in_checks: false })
    }

    pub fn blame(&self, culprit: Culprit) -> Blame {
        let (before, state) = culprit.before.map(|(before, state)| (self.steps[before].dump, state)).unzip();
        let blame = Blame::new(self.steps[culprit.first_wrong].dump, before, state == Some(Before::Right));
        match state {
            _ if culprit.is_in_checks => blame.of_checks(),
            Some(Before::Unfinished) if self.is_being_built(culprit.first_wrong) => blame.of_building(),
            Some(Before::Unknown) if self.is_being_built(culprit.first_wrong) => blame.of_completion(),
            _ => blame,
        }
    }

    /// Whether this plan has no VF yet, and comes from a chain of plans that have none either.
    fn is_being_built(&self, index: usize) -> bool {
        self.ancestry(index).all(|index| self.steps[index].bound.is_ok() && self.steps[index].vfs.is_empty())
    }

    /// A verdict for each step. A plan that differs counts only if the loop's last word differs too, and none between is right.
    pub fn judge_all(&self, method: &Method, vf: Vf) -> (Vec<Evidence>, Option<Culprit>) {
        let Some(source) = self.source else {
            let unbound = self.steps.iter().map(|step| step.bound.clone().err().unwrap_or(Skip::NotReached).into());
            return (unbound.collect(), None);
        };
        let (thorough, final_plans) = (Comparer::new(source).method(method).vf(vf), self.final_plans());
        let of_final: Vec<_> = (0..self.steps.len())
            .map(|index| final_plans.contains(&index).then(|| self.judge_step(&thorough, index)))
            .collect();
        let wrong =
            final_plans.iter().copied().find(|&last| of_final[last].as_ref().is_some_and(Evidence::is_different));
        // Earlier plans of a loop that ends right are of less weight, and get less work.
        let quick = Comparer::new(source).method(&method.for_earlier_plans()).vf(vf);
        // With the last plan's counterexample, a rare difference is not missed in an earlier one.
        let lead = wrong.and_then(|last| of_final[last].as_ref()?.input()).or(method.lead.clone());
        let thorough = Comparer::new(source).method(&Method { lead, prover: None, ..method.clone() }).vf(vf);
        let comparer = if wrong.is_some() { &thorough } else { &quick };
        let judge =
            |(index, known): (usize, Option<Evidence>)| known.unwrap_or_else(|| self.judge_step(comparer, index));
        let mut all_evidence: Vec<_> = of_final.into_iter().enumerate().map(judge).collect();
        // With its last word unchecked, the last plan that has a verdict speaks for the loop.
        let last_known =
            all_evidence.iter().rposition(|it| !it.is_unchecked()).filter(|&last| all_evidence[last].is_different());
        let is_finished = |index: usize| {
            let bound = self.steps[index].bound.as_ref();
            bound.is_ok_and(|it| it.plan.branch(it.plan.entry).is_some() || it.plan.uf().is_some())
        };
        let wrong = wrong.or(last_known.filter(|&last| is_finished(last)));
        let culprit = wrong.map(|last| self.culprit(&thorough, last, &mut all_evidence));
        for (index, evidence) in all_evidence.iter_mut().enumerate().filter(|(_, it)| it.is_different()) {
            if culprit.is_none_or(|culprit| index < culprit.first_wrong) {
                *evidence = Skip::CompletedLater.into();
            }
        }
        (all_evidence, culprit)
    }

    /// Goes back from the wrong plan `last`, over plans that cannot be judged, to the last that is right on as many
    /// iterations at once as the fault has needed.
    fn culprit(&self, comparer: &Comparer, last: usize, all_evidence: &mut [Evidence]) -> Culprit {
        let (mut first_wrong, mut state, mut needed) = (last, None, self.factors(comparer, last));
        for index in self.ancestry(last).skip(1) {
            let mut widened =
                needed.filter(|_| all_evidence[index].is_same()).and_then(|it| self.at_width(comparer, index, it));
            if !widened.as_ref().unwrap_or(&all_evidence[index]).is_different()
                && let Some(different) = self.wrong_at_one_lane(comparer, index)
            {
                (widened, needed) = (Some(different), Some((Vf::fixed(1), 1)));
            }
            let own = match widened.as_ref().unwrap_or(&all_evidence[index]) {
                Evidence::Counterexample(_) => None,
                Evidence::Agreement(_) => Some(Before::Right),
                Evidence::None(Skip::Unfinished(_)) => Some(Before::Unfinished),
                Evidence::Suspect(..) | Evidence::None(_) => Some(Before::Unknown),
            };
            if own.is_none() {
                (first_wrong, state) = (index, None);
                match widened {
                    Some(different) => all_evidence[index] = different,
                    None => needed = self.factors(comparer, index).or(needed.map(|(vf, _)| (vf, 1))),
                }
            }
            state = state.or(own);
            if own == Some(Before::Right) {
                break;
            }
        }
        let culprit = Culprit { first_wrong, before: self.steps[first_wrong].parent.zip(state), is_in_checks: false };
        Culprit { is_in_checks: self.is_in_checks(comparer, culprit), ..culprit }
    }

    /// The VF and UF at which a step is run, if that is one VF.
    fn factors(&self, comparer: &Comparer, index: usize) -> Option<(Vf, u32)> {
        let plan = &self.steps[index].bound.as_ref().ok()?.plan;
        Some((comparer.widths(plan, self.later_vf(comparer, index)).only()?, plan.uf().unwrap_or(1)))
    }

    /// A plan with no VF yet must be right for one lane too. With more, its remainder loop can hide a fault of the last
    /// iteration, and its branches cannot be run.
    fn wrong_at_one_lane(&self, comparer: &Comparer, index: usize) -> Option<Evidence> {
        let bound = self.steps[index].bound.as_ref().ok().filter(|_| self.is_being_built(index))?;
        Some(comparer.judge_bound(bound, None, Some(Vf::fixed(1)))).filter(Evidence::is_different)
    }

    /// What a plan does on VF × UF iterations at once. `None` if it has been run on so many.
    ///
    /// A dependence or a wrapping counter that needs that many would else be laid to the pass that unrolls.
    fn at_width(&self, comparer: &Comparer, index: usize, (vf, uf): (Vf, u32)) -> Option<Evidence> {
        let (step, main) = (&self.steps[index], self.main_of(index));
        let bound = step.bound.as_ref().ok()?;
        let is_run_at = |chosen: Option<Vf>, vf: Vf| comparer.widths(&bound.plan, chosen).all().contains(&vf);
        if bound.plan.uf().is_some() || (uf == 1 && is_run_at(self.later_vf(comparer, index), vf)) {
            return None;
        }
        let whole = Vf { lanes: vf.lanes.saturating_mul(uf), ..vf };
        let mut wide = bound.clone();
        if !step.vfs.is_empty() {
            wide.plan.set_widened(whole);
        }
        // In a plan for VF 1, each part gets a copy of each scalar.
        if is_run_at(Some(vf), Vf::fixed(1)) {
            let scalars = wide.plan.recipes.values_mut().filter(|recipe| recipe.form == Form::Clone);
            scalars.for_each(|recipe| recipe.form = Form::Replicate);
        }
        if comparer.widths(&wide.plan, Some(whole)).only() != Some(whole) {
            return Some(Skip::Unfinished("it does not yet run iterations together").into());
        }
        Some(comparer.judge_bound(&wide, main, Some(whole)))
    }

    /// A plan without its checks is run only where such checks would let it. So if the first plan that has them is
    /// right on those inputs too, nothing has changed but that the checks let more through.
    fn is_in_checks(&self, comparer: &Comparer, culprit: Culprit) -> bool {
        let (Some((before, Before::Right)), step) = (culprit.before, &self.steps[culprit.first_wrong]) else {
            return false;
        };
        let (Ok(before), Ok(wrong), None) = (&self.steps[before].bound, &step.bound, step.main) else { return false };
        // From LLVM 23 on, each check comes in a pass that does nothing else.
        let only_adds_a_check = wrong.plan.skeleton().checks.len() > before.plan.skeleton().checks.len().max(1)
            && wrong.plan.uf() == before.plan.uf()
            && wrong.plan.nodes().count() == before.plan.nodes().count() + 1;
        let mut assuming = wrong.clone();
        assuming.plan.has_its_checks = false;
        only_adds_a_check
            || (before.lacks_checks()
                && !wrong.lacks_checks()
                && comparer.judge_bound(&assuming, None, self.chosen_vf(comparer, culprit.first_wrong)).is_same())
    }
}
