//! A loop's plans, pass by pass: each bound to the loop, and with the one that it has come from.

use super::{Comparer, Evidence};
use crate::build::{Binder, Loop};
use crate::diagnostic::Report;
use crate::lower::{Bound, Skip};
use crate::plan::{Plan, Vf};
use crate::text::{Banner, Dump, History, Link, Outcome, Outline};

/// One plan of a log.
pub(crate) struct Step<'d> {
    /// Its position among the plans that were given.
    pub position: usize,
    pub dump: &'d Dump,
    /// The step whose plan this one has come from by a pass.
    pub parent: Option<usize>,
    pub(super) vfs: Vec<Vf>,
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

/// Sorts the plans of one function, which `dumps` has with their positions, by their loops.
pub(crate) fn histories<'d, 'm>(dumps: &[(usize, &'d Dump)], binder: &'m Binder<'m>) -> Vec<PlanHistory<'d, 'm>> {
    let (mut chaining, mut chains) = (History::default(), Vec::<Vec<(Step, Option<Plan>)>>::new());
    let mut asides = Vec::new();
    for &(position, dump) in dumps {
        let (plan, why, unreadable) = match dump.read() {
            Outcome::Plan(plan) => (Some(plan), String::new(), None),
            Outcome::Partial(_, why) | Outcome::Skipped(why) => (None, why, None),
            Outcome::Unreadable(error) => (None, error.to_string(), Some(error)),
        };
        let link = chaining.follow(dump, plan.as_ref().map(Outline::of));
        chaining.note(position);
        let step = Step {
            position,
            dump,
            // A position, until the step is in its history.
            parent: link.parent().copied(),
            vfs: plan.as_ref().map(|plan| plan.vfs().to_vec()).unwrap_or_default(),
            unreadable,
            report: Report::default(),
            bound: Err(Skip::Unsupported(why)),
            main: None,
        };
        match (link, chains.last_mut()) {
            (Link::Aside, _) => asides.push(vec![(step, plan)]),
            (Link::Starts, _) | (_, None) => chains.push(vec![(step, plan)]),
            (_, Some(chain)) => chain.push((step, plan)),
        }
    }
    let mut histories: Vec<PlanHistory> = Vec::new();
    for chain in chains.into_iter().chain(asides) {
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
            step.parent =
                step.parent.and_then(|parent| histories[at].steps.iter().rposition(|it| it.position == parent));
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
    pub(super) fn ancestry(&self, index: usize) -> impl Iterator<Item = usize> {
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
    pub(super) fn later_vf(&self, comparer: &Comparer, index: usize) -> Option<Vf> {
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

    /// The plan that this step's is the epilogue of.
    pub(super) fn main_of(&self, index: usize) -> Option<&Bound> {
        self.steps[index].main.and_then(|main| self.steps[main].bound.as_ref().ok())
    }

    pub(super) fn judge_step(&self, comparer: &Comparer, index: usize) -> Evidence {
        match &self.steps[index].bound {
            Ok(bound) => comparer.judge_bound(bound, self.main_of(index), self.later_vf(comparer, index)),
            Err(why) => why.clone().into(),
        }
    }
}
