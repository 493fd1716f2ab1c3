//! The audit of one unit: capture, compare, and capture more where a pass has to be named.

use std::collections::BTreeSet;
use std::time::Duration;

use super::capture::{Capture, Request};
use super::changes::{AuditedChange, judge_changes};
use super::compilation::Compilation;
use super::compiler::PlanSource;
use super::jobs::Job;
use super::log::{self, Entry, Origin, Unit};
use super::names::is_selected;
use super::passes::{LOOP_VECTORIZE, Pass};
use super::plans::Wanted;
use super::verdicts::{Audited, judge};
use crate::judge::Method;
use crate::prove::Failures;

/// Which loops' plans are captured and verified.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Plans {
    /// Those of every loop.
    #[default]
    All,
    /// Only those of loops that are not shown right.
    Suspects,
}

#[derive(Clone, Debug)]
pub(crate) struct Options {
    /// For each run of the compiler.
    pub limit: Duration,
    /// Only these functions, or all if there are none.
    pub functions: Vec<String>,
    pub passes: Vec<Pass>,
    pub plans: Plans,
    /// Someone will read the plans, so right loops get one after every pass too.
    pub is_for_review: bool,
    pub method: Method,
    /// The compiler's standard input.
    pub input: Option<Vec<u8>>,
}

pub(crate) struct AuditedUnit {
    /// Its part of an audit log.
    pub log: String,
    pub unit: Unit,
    pub loops: Vec<Audited>,
    pub changes: Vec<AuditedChange>,
    has_solver_failed: bool,
}

impl AuditedUnit {
    /// What `earlier` has judged of the same IR is not judged again.
    fn new(log: String, options: &Options, earlier: Option<AuditedUnit>) -> AuditedUnit {
        let (known_loops, known_changes) = earlier.map(|it| (it.loops, it.changes)).unzip();
        match log::read_unit(&log) {
            Ok(unit) => AuditedUnit {
                loops: judge(&unit, &options.method, &options.functions, &known_loops.unwrap_or_default()),
                changes: known_changes.unwrap_or_else(|| judge_changes(&unit, &options.method, &options.functions)),
                log,
                unit,
                has_solver_failed: false,
            },
            Err(error) => {
                AuditedUnit::refused(Origin { failure: Some(error.to_string()), ..Origin::default() }, options)
            }
        }
    }

    fn refused(origin: Origin, options: &Options) -> AuditedUnit {
        let origin = Origin { passes: options.passes.iter().map(Pass::to_string).collect(), ..origin };
        let mut log = String::new();
        Entry::Unit(origin.clone()).write("", &mut log);
        AuditedUnit {
            log,
            unit: Unit { origin, ..Unit::default() },
            loops: Vec::new(),
            changes: Vec::new(),
            has_solver_failed: false,
        }
    }

    /// Whether a failure or a time limit has shaped the result, which another run might then not repeat.
    pub(super) fn is_cut_short(&self, job: &Job) -> bool {
        let origin = &self.unit.origin;
        let gives_plans = matches!(job, Job::Compile(it) if it.compiler.plans != PlanSource::Nowhere);
        origin.failure.is_some()
            || origin.crash.is_some()
            || (origin.no_plans.is_some() && gives_plans)
            || self.has_solver_failed
            || crate::child::is_interrupted()
    }

    fn functions_where(&self, test: impl Fn(&Audited) -> bool) -> BTreeSet<String> {
        self.loops.iter().filter(|it| test(it)).filter_map(|it| it.remarks.function.clone()).collect()
    }
}

/// Whatever goes wrong is in the unit's origin.
pub(crate) fn audit(job: &Job, options: &Options) -> AuditedUnit {
    match job {
        Job::Refused(origin) => AuditedUnit::refused(Origin::clone(origin), options),
        Job::Compile(compilation) => compile(compilation, options).unwrap_or_else(|why| {
            AuditedUnit::refused(Origin { failure: Some(why), ..Origin::of(compilation) }, options)
        }),
    }
}

fn compile(compilation: &Compilation, options: &Options) -> Result<AuditedUnit, String> {
    let input = options.input.as_deref().filter(|_| compilation.source.is_none());
    let mut capture = Capture::start(compilation, input, &options.passes, options.limit)?;
    let options =
        Options { method: Method { failures: Failures::default(), ..options.method.clone() }, ..options.clone() };
    let audited = check(&mut capture, &options);
    Ok(AuditedUnit { has_solver_failed: options.method.failures.has_any(), ..audited })
}

fn check(capture: &mut Capture, options: &Options) -> AuditedUnit {
    let for_right_loops = if options.is_for_review { Wanted::EveryPass } else { Wanted::Stages };
    let mut functions = capture.vectorized.clone();
    let wanted = if !options.passes.contains(&LOOP_VECTORIZE) {
        Wanted::None
    } else if capture.origin.crash.is_some() {
        functions.extend(capture.functions_before_crash());
        Wanted::EveryPass
    } else if options.plans == Plans::All {
        functions.extend(capture.loops.iter().filter(|it| it.has_plans).filter_map(|it| it.function.clone()));
        for_right_loops
    } else {
        Wanted::None
    };
    functions.retain(|function| is_selected(function, &options.functions));
    let changed = capture.changed.keys().filter(|it| is_selected(it, &options.functions)).cloned().collect();
    capture.origin.failure = capture.add(Request { loops: &functions, changed: &changed, plans: wanted }).err();
    let audited = AuditedUnit::new(capture.log(), options, None);
    if capture.origin.failure.is_some() || capture.origin.no_plans.is_some() {
        return audited;
    }
    let wrong = audited.functions_where(Audited::is_wrong);
    let unchecked = &audited.functions_where(Audited::is_unchecked) - &wrong;
    let mut has_more = false;
    for (functions, needed) in [(wrong, Wanted::EveryPass), (unchecked, for_right_loops)] {
        if needed > wanted && !functions.is_empty() {
            // The verdicts stand without these plans.
            let request = Request { loops: &functions, changed: &BTreeSet::new(), plans: needed };
            capture.origin.no_plans = capture.add(request).err().or(capture.origin.no_plans.take());
            has_more = true;
        }
    }
    if has_more { AuditedUnit::new(capture.log(), options, Some(audited)) } else { audited }
}
