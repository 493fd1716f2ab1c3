//! A plan beside its loop.

use std::cell::OnceCell;

use super::sides::PlanTerms;
use super::{Evidence, Method, Refinement, Verdict};
use crate::build::Loop;
use crate::lower::{Bound, Planned, Skip, Widths, lowered_function};
use crate::plan::{Assumption, Condition, Plan, Vf};
use crate::text::{Names, Printed, Site};
use crate::transform::Pipeline;

/// Compares plans with one loop.
///
/// ```
/// use vplanck::build::{Options, loops};
/// use vplanck::run::{Comparer, Verdict};
///
/// let module: vplanck::ir::Module = "define i32 @sum(ptr %a, i64 %n) {
/// entry:
///   br label %loop
/// loop:
///   %i = phi i64 [ 0, %entry ], [ %next, %loop ]
///   %s = phi i32 [ 0, %entry ], [ %t, %loop ]
///   %p = getelementptr i32, ptr %a, i64 %i
///   %x = load i32, ptr %p
///   %t = add i32 %s, %x
///   %next = add i64 %i, 1
///   %done = icmp eq i64 %next, %n
///   br i1 %done, label %exit, label %loop
/// exit:
///   ret i32 %t
/// }".parse()?;
/// let source = &loops(&module, module.function("sum").unwrap())?[0];
/// let plan = source.plan(&Options::new().uf(2).fold_tail(true))?.plan;
/// assert!(matches!(Comparer::new(source).compare(&plan), Verdict::Equivalent { .. }));
/// vplanck::assert_equivalent!(source, plan);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Comparer<'a> {
    source: &'a Loop<'a>,
    method: Method,
    /// For a plan that has no VF yet.
    vf: Vf,
    /// What our own plan for the loop assumes.
    usual: OnceCell<Vec<Assumption>>,
}

impl<'a> Comparer<'a> {
    /// For plans of `source`.
    pub fn new(source: &'a Loop<'a>) -> Self {
        Comparer { source, method: Method::default(), vf: Vf::fixed(4), usual: OnceCell::new() }
    }

    /// Draws other inputs.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.method.seed = seed;
        self
    }

    /// The VF at which a plan that has none yet is run. It is 4 by default.
    #[must_use]
    pub fn vf(self, vf: Vf) -> Self {
        Comparer { vf, ..self }
    }

    /// Lets float reductions be reordered without `reassoc` or a hint, as LLVM does under `-force-vector-width`.
    #[must_use]
    pub fn reorder_floats(mut self, allowed: bool) -> Self {
        self.method.reorders_floats = allowed;
        self
    }

    /// After testing, tries to prove each plan right for all data. A plan that is gets [`Verdict::Proved`].
    #[must_use]
    pub fn prove(mut self, prover: crate::prove::Prover) -> Self {
        self.method.prover = Some(prover);
        self
    }

    pub(crate) fn method(self, method: &Method) -> Self {
        Comparer { method: method.clone(), ..self }
    }

    /// Compares a plan that was built from the loop, or read from a dump of it.
    pub fn compare(&self, plan: &Plan) -> Verdict {
        self.judge(plan).into()
    }

    pub(crate) fn judge(&self, plan: &Plan) -> Evidence {
        let owned = self.source.owns(plan).map_err(|why| Skip::Unbound(why.to_string()));
        match owned.and_then(|()| Bound::new(self.source, plan.clone(), None)) {
            Ok(bound) => self.judge_bound(&bound, None, None),
            Err(why) => why.into(),
        }
    }

    pub(crate) fn widths(&self, plan: &Plan, chosen: Option<Vf>) -> Widths {
        Widths::of(plan, self.vf, chosen)
    }

    /// `main` is the plan that `bound` is the epilogue of, and `chosen` the VF that a later plan shows.
    pub(crate) fn judge_bound(&self, bound: &Bound, main: Option<&Bound>, chosen: Option<Vf>) -> Evidence {
        let _span = tracing::info_span!("compare", function = self.source.function_name()).entered();
        let (widths, method) = (self.widths(&bound.plan, chosen), &self.method);
        let at = |&vf: &Vf| {
            let (main, epilogue) = match main.map(|main| (main, self.widths(&main.plan, None))) {
                Some((main, main_widths)) => ((main, main_widths.all()[0]), Some((bound, vf))),
                None => ((bound, vf), None),
            };
            self.judge_at(method, main, epilogue)
        };
        if let Widths::Each(vfs) = &widths {
            return Evidence::at_each_width(vfs.iter().map(|vf| (format!("VF {vf}"), at(vf))));
        }
        let each: Vec<_> = widths.all().iter().map(at).collect();
        let right = widths.all().iter().zip(&each).find(|(_, evidence)| evidence.is_same());
        match (right, &widths) {
            (Some((_, evidence)), Widths::AnyOf(_)) => evidence.clone(),
            (Some((vf, _)), _) if each.iter().any(Evidence::is_different) => Skip::UnknownVf(vf.to_string()).into(),
            (None, _) if !each.iter().all(Evidence::is_different) => {
                Evidence::weakest(each.into_iter().filter(|it| !it.is_different()))
            }
            _ => Evidence::weakest(each),
        }
    }

    fn judge_at(&self, method: &Method, main: (&Bound, Vf), epilogue: Option<(&Bound, Vf)>) -> Evidence {
        let (plan, (own, vf)) = (&main.0.plan, epilogue.unwrap_or(main));
        if let Some(unknown) = plan.assumptions().iter().find(|it| matches!(it.condition, Condition::Unknown)) {
            return Skip::Uncheckable(unknown.to_string()).into();
        }
        let assumptions = if main.0.lacks_checks() {
            self.usual.get_or_init(|| self.source.usual_assumptions())
        } else {
            plan.assumptions()
        };
        let lowered = match lowered_function(self.source, Planned { main, epilogue, assumptions }) {
            Ok(lowered) => lowered,
            Err(why) => return why.into(),
        };
        if lowered.bodies.len() <= usize::from(epilogue.is_some()) {
            return Skip::NotReached.into();
        }
        let has_checks =
            main.0.has_its_checks() && plan.assumptions().iter().all(|it| matches!(it.condition, Condition::Holds(_)));
        let terms = PlanTerms {
            bodies: lowered.bodies,
            is_epilogue: epilogue.is_some(),
            may_overlap: has_checks && !assumptions.iter().any(|it| matches!(it.condition, Condition::Apart)),
            has_extreme_counts: has_checks,
        };
        let module = self.source.module;
        let refinement = Refinement::guided((module, self.source.function()), (module, &lowered.function), Some(terms));
        match refinement.judge(method).of_function() {
            Evidence::Counterexample(mut finding) => {
                let place = finding.inst.and_then(|inst| lowered.places.get(&inst));
                finding.example.lane = place.and_then(|place| Some(place.lane? as usize)).or(finding.example.lane);
                finding.example.vf = (own.plan.vfs().len() > 1).then_some(vf);
                finding.example.recipe = place.and_then(|place| {
                    let plan = if place.is_epilogue { &own.plan } else { plan };
                    let printed = Printed::new(plan, &Names::new(plan));
                    let (_, span) = printed.sites.iter().find(|(site, _)| *site == Site::Recipe(place.recipe))?;
                    printed.text[span.range()].lines().next().map(str::to_owned)
                });
                Evidence::Counterexample(finding)
            }
            other => other.assuming(
                assumptions
                    .iter()
                    .map(|it| crate::obligation::Assumption::OfPlan(self.source.in_source_terms(&it.to_string()))),
            ),
        }
    }
}

impl<'a> Pipeline<'a> {
    /// Also fails a pass after which the plan differs from `source`, or can no longer be compared with it.
    pub fn equivalent_to(self, source: &'a Loop<'a>) -> Self {
        self.compared_by(Comparer::new(source))
    }

    /// As [`equivalent_to`](Self::equivalent_to), with a comparer of your own making.
    pub fn compared_by(self, comparer: Comparer<'a>) -> Self {
        self.observe(move |_, plan| match comparer.judge(plan) {
            Evidence::Agreement(_) => Ok(()),
            evidence => Err(Verdict::from(evidence).to_string()),
        })
    }
}
