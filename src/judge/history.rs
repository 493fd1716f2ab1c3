//! A loop's plans, pass by pass: the loop is judged by its last, and blame goes to the first that stayed wrong.

use rustc_hash::FxHashSet;

use super::{Blame, Comparer, Evidence, Method};
use crate::build::{Binder, Loop};
use crate::diagnostic::Report;
use crate::lower::{Bound, Skip};
use crate::plan::{Plan, Vf};
use crate::text::{Banner, Dump, History, Outcome};

/// One plan of a log.
pub(crate) struct Step<'d> {
    /// Its position among the plans that were given.
    pub position: usize,
    pub dump: &'d Dump,
    /// The step whose plan this one has come from by a pass.
    pub parent: Option<usize>,
    vfs: Vec<Vf>,
    pub unreadable: Option<crate::ReadError>,
    pub report: Report,
    pub bound: Result<Bound, Skip>,
    /// The step whose plan it is the epilogue of.
    pub main: Option<usize>,
}

/// All plans of one loop, or a run of plans that fit no loop.
pub(crate) struct PlanHistory<'d, 'm> {
    pub source: Option<&'m Loop<'m>>,
    pub steps: Vec<Step<'d>>,
}

/// The first plan that went wrong and stayed wrong.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Culprit {
    pub first_wrong: usize,
    /// The plan just before it, and whether that is shown to be right.
    pub before: Option<(usize, bool)>,
    /// It is the first with run-time checks, and those are what is wrong.
    pub is_in_checks: bool,
}

/// Sorts the plans of one function, which `dumps` has with their positions, by their loops.
pub(crate) fn histories<'d, 'm>(dumps: &[(usize, &'d Dump)], binder: &'m Binder<'m>) -> Vec<PlanHistory<'d, 'm>> {
    let (mut chaining, mut chains) = (History::default(), Vec::<Vec<(Step, Option<Plan>)>>::new());
    for &(position, dump) in dumps {
        let (plan, why, unreadable) = match dump.read() {
            Outcome::Plan(plan) => (Some(plan), String::new(), None),
            Outcome::Partial(_, why) | Outcome::Skipped(why) => (None, why, None),
            Outcome::Unreadable(error) => (None, error.to_string(), Some(error)),
        };
        let follows = chaining.follow(dump, plan.as_ref().and_then(Plan::loop_name)).is_some();
        let step = Step {
            position,
            dump,
            parent: None,
            vfs: plan.as_ref().map(|plan| plan.vfs().to_vec()).unwrap_or_default(),
            unreadable,
            report: Report::default(),
            bound: Err(Skip::Unsupported(why)),
            main: None,
        };
        match chains.last_mut().filter(|_| follows) {
            Some(chain) => chain.push((step, plan)),
            None => chains.push(vec![(step, plan)]),
        }
    }
    let mut histories: Vec<PlanHistory> = Vec::new();
    for chain in chains {
        let mut last_found = None;
        for (index, (mut step, plan)) in chain.into_iter().enumerate() {
            let follows = index > 0;
            let found = plan.as_ref().map(|plan| binder.find(plan, step.dump.banner().function.as_deref()));
            // A late plan may have lost the scalar loop that shows whose it is.
            let keeps_loop = plan
                .as_ref()
                .is_none_or(|plan| plan.skeleton().scalar_header.is_none() && step.dump.banner().pass.is_some());
            let source = last_found.filter(|_| keeps_loop).or(found.clone().and_then(Result::ok));
            last_found = source;
            let is_its =
                |history: &PlanHistory| history.source.map(std::ptr::from_ref) == source.map(std::ptr::from_ref);
            // Plans without a banner are separate cases, even for one loop.
            let stands_alone = *step.dump.banner() == Banner::default() || source.is_none();
            let at = histories.iter().rposition(is_its).filter(|_| !stands_alone || follows).unwrap_or_else(|| {
                histories.push(PlanHistory { source, steps: Vec::new() });
                histories.len() - 1
            });
            step.parent = histories[at].parent_of(&step).filter(|_| follows);
            match (plan, source, found) {
                (Some(plan), Some(source), _) => histories[at].bind(&mut step, plan, source),
                (Some(plan), None, Some(Err(why))) => {
                    (step.report, step.bound) = (crate::verify(&plan), Err(Skip::Unbound(why.to_string())))
                }
                _ => {}
            }
            histories[at].steps.push(step);
        }
    }
    histories.iter_mut().for_each(PlanHistory::note_missing_checks);
    histories
}

impl<'d> PlanHistory<'d, '_> {
    /// LLVM makes a plan for each range of VFs, each from a copy of the same one, and then goes on with the best.
    fn parent_of(&self, step: &Step) -> Option<usize> {
        let last = self.steps.len().checked_sub(1)?;
        if self.steps[last].vfs.is_empty() || step.dump.banner().pass.is_none() {
            return Some(last);
        }
        match step.vfs.first() {
            Some(vf) => self.steps.iter().rposition(|earlier| earlier.vfs.contains(vf)).or(Some(last)),
            None => {
                let is_alike = |earlier: &&Step| earlier.vfs.is_empty() && earlier.dump.banner() == step.dump.banner();
                self.steps.iter().find(is_alike).map_or_else(|| self.nearest_to(step), |alike| alike.parent)
            }
        }
    }

    /// The plan without VFs that has the most lines in common with `step`. A log may leave out the plans that did not
    /// change, and then only that shows which one was copied.
    fn nearest_to(&self, step: &Step) -> Option<usize> {
        let lines = |step: &Step| step.dump.text().lines().map(String::from).collect::<FxHashSet<_>>();
        let (own, early) = (lines(step), (0..self.steps.len()).filter(|&index| self.steps[index].vfs.is_empty()));
        early.min_by_key(|&index| lines(&self.steps[index]).symmetric_difference(&own).count()).or(Some(0))
    }

    /// A plan is run only where the checks that it will get would let it. If it gets none, that is everywhere.
    fn note_missing_checks(&mut self) {
        let main = &self.steps[self.final_plans()[0]];
        if main.bound.as_ref().is_ok_and(Bound::checks_only_its_trip_count) {
            for bound in self.steps.iter_mut().filter_map(|step| step.bound.as_mut().ok()) {
                bound.gets_no_checks = bound.lacks_checks();
            }
        }
    }

    /// The step, the one that it came from, and so on.
    fn ancestry(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |&index| self.steps[index].parent)
    }

    fn bind(&self, step: &mut Step<'d>, plan: Plan, source: &Loop) {
        step.bound = Bound::new(source, plan.clone(), None);
        let resumes = step.bound.as_ref().map_or(true, |bound| bound.resumes_another(source));
        let is_main = |earlier: &Step| {
            earlier.main.is_none()
                && earlier.bound.as_ref().is_ok_and(|it| it.plan.has_its_checks && it.plan.uf().is_some())
        };
        if let Some(main) = self.steps.iter().rposition(is_main).filter(|_| resumes) {
            let bound = Bound::new(source, plan.clone(), self.steps[main].bound.as_ref().ok());
            if bound.as_ref().is_ok_and(|bound| bound.resumes_another(source)) {
                (step.bound, step.main) = (bound, Some(main));
            }
        }
        if let Ok(bound @ Bound { trip_count: None, .. }) = &mut step.bound {
            bound.trip_count = self.steps.iter().rev().find_map(|it| it.bound.as_ref().ok()?.trip_count.clone());
        }
        if matches!(step.bound, Err(Skip::Invalid(_))) {
            let mut plan = plan;
            source.bind(&mut plan);
            step.report = crate::verify(&plan);
        }
    }

    /// The steps whose plans are the last word on the loop: its last, and the main plan that this is the epilogue of.
    pub fn final_plans(&self) -> Vec<usize> {
        let last = self.steps.len() - 1;
        self.steps[last].main.into_iter().chain([last]).collect()
    }

    pub fn first_invalid(&self) -> Option<Culprit> {
        let first_wrong = self.steps.iter().position(|step| !step.report.is_valid())?;
        let before = self.steps[first_wrong].parent.map(|parent| (parent, self.steps[parent].bound.is_ok()));
        Some(Culprit { first_wrong, before, is_in_checks: false })
    }

    pub fn blame(&self, culprit: Culprit) -> Blame {
        let before = culprit.before.map(|(before, _)| self.steps[before].dump);
        let was_right = culprit.before.is_some_and(|(_, is_right)| is_right);
        let blame = Blame::new(self.steps[culprit.first_wrong].dump, before, was_right);
        if culprit.is_in_checks {
            blame.of_checks()
        } else if !was_right && self.is_being_built(culprit.first_wrong) {
            blame.of_building()
        } else {
            blame
        }
    }

    /// Whether this plan has no VF yet, and comes from a chain of plans that have none either.
    fn is_being_built(&self, index: usize) -> bool {
        let is_early = |index: usize| self.steps[index].bound.is_ok() && self.steps[index].vfs.is_empty();
        self.steps[index].parent.is_some() && self.ancestry(index).all(is_early)
    }

    pub fn is_widened(&self) -> bool {
        let last = self.steps.last().and_then(|step| step.bound.as_ref().ok());
        last.is_none_or(|bound| bound.plan.vfs() != [Vf::fixed(1)] || bound.plan.uf().is_some_and(|uf| uf > 1))
    }

    /// The VF that LLVM has chosen for the plan of this step, as the last plan that came from it shows.
    pub fn chosen_vf(&self, comparer: &Comparer, index: usize) -> Option<Vf> {
        let is_epilogue = self.steps[index].main.is_some();
        let last = *self
            .final_plans()
            .iter()
            .find(|&&last| last >= index && self.steps[last].main.is_some() == is_epilogue)?;
        comparer.widths(&self.steps[last].bound.as_ref().ok()?.plan, None).only()
    }

    /// The VF to run a step at, where its own plan leaves a choice.
    fn later_vf(&self, comparer: &Comparer, index: usize) -> Option<Vf> {
        let chosen = self.chosen_vf(comparer, index);
        let heirs = self.steps[index + 1..].iter().take_while(|step| step.parent.is_some());
        let plans = [&self.steps[index]].into_iter().chain(heirs).filter_map(|step| step.bound.as_ref().ok());
        let mut titles = plans.map(|bound| bound.plan.vfs());
        if titles.next().is_some_and(|own| !own.is_empty()) {
            return chosen;
        }
        // LLVM makes the recipes for some VFs before it names them. At another VF, the pass that names them gets the blame.
        let named = titles.find(|vfs| !vfs.is_empty())?;
        chosen.filter(|vf| named.contains(vf)).or(named.last().copied())
    }

    pub fn judge_step(&self, comparer: &Comparer, index: usize) -> Evidence {
        let step = &self.steps[index];
        match &step.bound {
            Ok(bound) => comparer.judge_bound(
                bound,
                step.main.and_then(|main| self.steps[main].bound.as_ref().ok()),
                self.later_vf(comparer, index),
            ),
            Err(why) => why.clone().into(),
        }
    }

    /// A verdict for each step. A plan that differs counts only if the loop's last word differs too, and none between is right.
    pub fn judge_all(&self, method: &Method, vf: Vf) -> (Vec<Evidence>, Option<Culprit>) {
        let Some(source) = self.source else {
            return (
                self.steps.iter().map(|step| step.bound.clone().err().unwrap_or(Skip::NotReached).into()).collect(),
                None,
            );
        };
        let (thorough, final_plans) = (Comparer::new(source).method(method).vf(vf), self.final_plans());
        let mut all_evidence: Vec<_> = (0..self.steps.len())
            .map(|index| final_plans.contains(&index).then(|| self.judge_step(&thorough, index)))
            .collect();
        let wrong =
            final_plans.iter().copied().find(|&last| all_evidence[last].as_ref().is_some_and(Evidence::is_different));
        // Earlier plans of a loop that ends right are of less weight, and get less work.
        let quick = Comparer::new(source).method(&method.for_earlier_plans()).vf(vf);
        // With the last plan's counterexample, a rare difference is not missed in an earlier one.
        let lead = wrong.and_then(|last| all_evidence[last].as_ref()?.input());
        let thorough = Comparer::new(source).method(&Method { lead, prover: None, ..method.clone() }).vf(vf);
        let comparer = if wrong.is_some() { &thorough } else { &quick };
        let mut all_evidence: Vec<_> = all_evidence
            .iter_mut()
            .enumerate()
            .map(|(index, known)| known.take().unwrap_or_else(|| self.judge_step(comparer, index)))
            .collect();
        // With its last word unchecked, the last plan that has a verdict speaks for the loop.
        let last_known =
            all_evidence.iter().rposition(|it| !it.is_unchecked()).filter(|&last| all_evidence[last].is_different());
        let is_finished = |index: usize| {
            self.steps[index]
                .bound
                .as_ref()
                .is_ok_and(|it| it.plan.branch(it.plan.entry).is_some() || it.plan.uf().is_some())
        };
        let wrong = wrong.or(last_known.filter(|&last| is_finished(last)));
        let culprit = wrong.map(|last| self.culprit(last, |index| all_evidence[index].clone()));
        let culprit = culprit.map(|it| Culprit { is_in_checks: self.is_in_checks(comparer, it), ..it });
        for (index, evidence) in all_evidence.iter_mut().enumerate().filter(|(_, it)| it.is_different()) {
            if culprit.is_none_or(|culprit| index < culprit.first_wrong) {
                *evidence = Skip::CompletedLater.into();
            }
        }
        (all_evidence, culprit)
    }

    /// A plan without its checks is run only where such checks would let it. So if the first plan that has them is
    /// right on those inputs too, nothing has changed but that the checks let more through.
    fn is_in_checks(&self, comparer: &Comparer, culprit: Culprit) -> bool {
        let (Some((before, true)), step) = (culprit.before, &self.steps[culprit.first_wrong]) else { return false };
        let (Ok(before), Ok(wrong), None) = (&self.steps[before].bound, &step.bound, step.main) else { return false };
        let mut assuming = wrong.clone();
        assuming.plan.has_its_checks = false;
        before.lacks_checks()
            && !wrong.lacks_checks()
            && comparer.judge_bound(&assuming, None, self.chosen_vf(comparer, culprit.first_wrong)).is_same()
    }

    /// Goes back from the wrong plan `last`, over plans that cannot be judged, to the last that is right.
    pub fn culprit(&self, last: usize, mut judge: impl FnMut(usize) -> Evidence) -> Culprit {
        let (mut first_wrong, mut last_right) = (last, None);
        for index in self.ancestry(last).skip(1) {
            match judge(index) {
                Evidence::Counterexample(_) => first_wrong = index,
                Evidence::Agreement(_) => {
                    last_right = Some(index);
                    break;
                }
                Evidence::Suspect(..) | Evidence::None(_) => {}
            }
        }
        let before = self.steps[first_wrong].parent.map(|parent| (parent, last_right == Some(parent)));
        Culprit { first_wrong, before, is_in_checks: false }
    }
}
