//! Takes a loop through the three stages and the chosen passes, verifying after each.

use std::fmt;
use std::sync::Arc;

use super::{Loop, Unplanned, plain};
use crate::diagnostic::Report;
use crate::plan::{Plan, Vf};
use crate::transform::{FoldTail, MAX_UF, Pass, PassError, Regions, Unroll, Vectorize, has_several_exits};
use crate::verify::verify;

/// The most lanes.
pub(crate) const MAX_VF: u32 = 64;

const ALREADY_VECTORIZED: &str = "LLVM has vectorized this loop already; to check its work, run `vplanck audit -- clang ...` \
    or `vplanck equiv BEFORE.ll AFTER.ll`, and to plan it here, compile with `-fno-vectorize -fno-unroll-loops`";

/// How far a loop's plan got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Stage {
    /// A plain graph of blocks.
    Cfg,
    /// Loops are regions, inside the skeleton.
    Regions,
    /// Widened.
    Vector,
}

impl Stage {
    /// `cfg`, `regions` or `vector`.
    pub fn as_str(self) -> &'static str {
        match self {
            Stage::Cfg => "cfg",
            Stage::Regions => "regions",
            Stage::Vector => "vector",
        }
    }
}

/// How to plan a loop. By default VF is 4 and UF is 1, and no passes follow the stages.
#[derive(Clone)]
#[must_use]
pub struct Options {
    vf: Vf,
    uf: u32,
    fold_tail: bool,
    last_stage: Stage,
    passes: Vec<Arc<dyn Pass>>,
}

impl Default for Options {
    fn default() -> Self {
        Options { vf: Vf::fixed(4), uf: 1, fold_tail: false, last_stage: Stage::Vector, passes: Vec::new() }
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of lanes, from 1 to 64.
    pub fn vf(self, vf: u32) -> Self {
        Options { vf: Vf::fixed(vf), ..self }
    }

    /// As [`vf`](Self::vf), for a VF that may be scalable.
    pub fn with_vf(self, vf: Vf) -> Self {
        Options { vf, ..self }
    }

    /// The number of parts, from 1 to 64. Above 1 the plan is unrolled: before the passes, unless one of them does it.
    pub fn uf(self, uf: u32) -> Self {
        Options { uf, ..self }
    }

    /// Whether to fold the tail, right after widening.
    pub fn fold_tail(self, fold_tail: bool) -> Self {
        Options { fold_tail, ..self }
    }

    /// Stops after this stage.
    pub fn until(self, last_stage: Stage) -> Self {
        Options { last_stage, ..self }
    }

    /// Adds a pass, which runs on the plan of whatever stage the loop reached.
    pub fn then(mut self, pass: impl Pass + 'static) -> Self {
        self.passes.push(Arc::new(pass));
        self
    }
}

impl Options {
    /// Each with one pass less, or with one factor smaller.
    #[cfg(feature = "equiv")]
    pub(crate) fn simpler(&self) -> Vec<Options> {
        let without = |index: usize| {
            let mut options = self.clone();
            options.passes.remove(index);
            options
        };
        let mut all: Vec<_> = (0..self.passes.len()).map(without).collect();
        all.extend(self.fold_tail.then(|| self.clone().fold_tail(false)));
        // A listed `unroll` has been given its factor already.
        if self.passes.iter().all(|pass| pass.name() != "unroll") {
            all.extend([1, 2].into_iter().filter(|&uf| uf < self.uf).map(|uf| self.clone().uf(uf)));
        }
        let is_simpler = |&lanes: &u32| u64::from(lanes) < self.vf.most_lanes();
        all.extend([2, 4].into_iter().filter(is_simpler).map(|lanes| self.clone().vf(lanes)));
        all
    }

    /// As the command takes them.
    #[cfg(feature = "equiv")]
    pub(crate) fn flags(&self) -> Vec<String> {
        let passes: Vec<_> = self.passes.iter().map(|pass| pass.name()).collect();
        let flags = [
            Some(format!("--vf={}", self.vf).replace(' ', "")),
            (self.uf > 1).then(|| format!("--uf={}", self.uf)),
            self.fold_tail.then(|| "--fold-tail".into()),
            (!passes.is_empty()).then(|| format!("--passes={}", passes.join(","))),
        ];
        flags.into_iter().flatten().collect()
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let passes: Vec<_> = self.passes.iter().map(|pass| pass.name()).collect();
        f.debug_struct("Options")
            .field("vf", &self.vf)
            .field("uf", &self.uf)
            .field("fold_tail", &self.fold_tail)
            .field("passes", &passes)
            .finish_non_exhaustive()
    }
}

/// A loop's plan, and how it came to be.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Built {
    /// The plan after the last pass that ran.
    pub plan: Plan,
    /// The last stage that it passed.
    pub stage: Stage,
    /// Why it stopped before [`Stage::Vector`].
    pub reason: Option<String>,
    /// The last stage or pass that ran. If `report` has an error, this one made it.
    pub pass: String,
    /// The passes that declined, each with its reason.
    pub declined: Vec<(String, String)>,
    /// What the verifier said after `pass`.
    pub report: Report,
}

impl Loop<'_> {
    /// Plans the loop. It goes as far as it can, and stops at the first pass after which the plan is invalid.
    pub fn plan(&self, options: &Options) -> Result<Built, Unplanned> {
        self.plan_observed(options, |_, _| {})
    }

    /// As [`plan`](Self::plan), showing `observe` the name and the plan after each stage and each pass that ran.
    pub fn plan_observed(&self, options: &Options, mut observe: impl FnMut(&str, &Plan)) -> Result<Built, Unplanned> {
        let _span = tracing::info_span!("loop", function = self.function_name(), header = self.header()).entered();
        let out_of_range = !(1..=MAX_VF).contains(&options.vf.lanes) || !(1..=MAX_UF).contains(&options.uf);
        if let Some(reason) = self
            .obstacle()
            .or(out_of_range.then(|| format!("VF must be from 1 to {MAX_VF}, and UF from 1 to {MAX_UF}")))
        {
            return Err(Unplanned { reason, is_misuse: false });
        }
        let plan = tracing::info_span!("stage", name = "cfg").in_scope(|| plain::build(self));
        observe("cfg", &plan);
        let mut built = Built {
            report: verify(&plan),
            plan,
            stage: Stage::Cfg,
            reason: None,
            pass: "cfg".into(),
            declined: Vec::new(),
        };
        let vectorize = Vectorize { vf: options.vf, uf: options.uf };
        let stages = [(Stage::Regions, &Regions as &dyn Pass), (Stage::Vector, &vectorize)];
        // A region has one way out, so a loop with several becomes one only as it is widened.
        let skips_regions = options.last_stage == Stage::Vector && has_several_exits(&built.plan);
        for (stage, pass) in stages.into_iter().skip(skips_regions.into()) {
            if stage > options.last_stage {
                built.reason = Some(format!("asked to stop after `{}`", built.stage.as_str()));
            } else if built.reason.is_none() && built.report.is_valid() {
                built.reason = built.run(pass, &mut observe)?;
                built.stage = if built.reason.is_none() { stage } else { built.stage };
            }
        }
        if built.stage < options.last_stage && built.reason.is_some() && self.hints().is_vectorized {
            built.reason = Some(ALREADY_VECTORIZED.into());
        }
        let is_listed = |name| options.passes.iter().any(|pass| pass.name() == name);
        let (is_widened, unroll) = (built.stage == Stage::Vector, Unroll::by(options.uf));
        let fold_tail = (is_widened && options.fold_tail && !is_listed("fold-tail")).then_some(&FoldTail as &dyn Pass);
        let unroll = (is_widened && options.uf > 1 && !is_listed("unroll")).then_some(&unroll as &dyn Pass);
        for pass in fold_tail.into_iter().chain(unroll).chain(options.passes.iter().map(|pass| &**pass)) {
            if built.report.is_valid() {
                let declined = built.run(pass, &mut observe)?;
                built.declined.extend(declined.map(|reason| (pass.name().into(), reason)));
            }
        }
        Ok(built)
    }

    /// What our own plan assumes. It stands in for the checks that a dump does not have yet.
    #[cfg(feature = "equiv")]
    pub(crate) fn usual_assumptions(&self) -> Vec<crate::plan::Assumption> {
        self.plan(&Options::new().vf(1)).map(|built| built.plan.assumptions).unwrap_or_default()
    }

    /// The plan under a banner, with comments on how far it got and what it assumes.
    /// A file test's output has no `place`, which would tie it to the folder that its IR was compiled in.
    #[cfg(feature = "equiv")]
    pub(crate) fn describe(&self, built: &Result<Built, Unplanned>, place: &str) -> String {
        let (function, header, line) = (self.function_name(), self.header(), self.line());
        let built = match built {
            Ok(built) => built,
            Err(reason) => {
                return format!("; no plan for the loop at `%{header}` in '{function}', line {line}: {reason}\n");
            }
        };
        let mut text = format!(
            "VPlan for loop in '{function}' after {}\n; the loop at `%{header}`, line {line}{place}\n",
            built.pass
        );
        for note in built.notes() {
            text += &format!("; {}\n", if place.is_empty() { note } else { self.in_source_terms(&note) });
        }
        text + &built.plan.to_string()
    }
}

impl Built {
    /// Why it stopped, which passes declined, and what it assumes.
    #[cfg(feature = "equiv")]
    pub(crate) fn notes(&self) -> impl Iterator<Item = String> {
        let stop = self.reason.iter().map(|reason| format!("stopped at `{}`: {reason}", self.stage.as_str()));
        let declined = self.declined.iter().map(|(pass, reason)| format!("`{pass}` declined: {reason}"));
        stop.chain(declined)
            .chain(self.plan.assumptions().iter().map(|assumption| format!("assumes that {assumption}")))
    }

    /// Gives the reason if the pass declines.
    fn run(&mut self, pass: &dyn Pass, observe: &mut impl FnMut(&str, &Plan)) -> Result<Option<String>, Unplanned> {
        let _span = tracing::info_span!("stage", name = pass.name()).entered();
        match pass.run(&mut self.plan) {
            Ok(_) => {
                (self.pass, self.report) = (pass.name().into(), verify(&self.plan));
                observe(pass.name(), &self.plan);
                Ok(None)
            }
            Err(PassError::Declined(reason)) => {
                tracing::info!(reason, "declined");
                Ok(Some(reason))
            }
            Err(misuse) => {
                Err(Unplanned { reason: format!("pass `{}` failed: {misuse}", pass.name()), is_misuse: true })
            }
        }
    }
}
