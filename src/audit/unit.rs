//! The audit of one unit: capture, compare, and capture more where a pass has to be named.

use std::collections::BTreeSet;
use std::time::Duration;

use super::capture::Capture;
use super::compilation::Compilation;
use super::jobs::Job;
use super::log::{self, Entry, Origin, Unit};
use super::names::is_selected;
use super::plans::Wanted;
use super::verdicts::{Audited, judge};
use crate::judge::Method;

/// Which loops' plans are captured and verified.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Plans {
    /// Those of every loop
    #[default]
    All,
    /// Only those of loops that are not shown right
    Suspects,
}

#[derive(Clone, Debug)]
pub(crate) struct Options {
    /// For each run of the compiler.
    pub limit: Duration,
    /// Only these functions, or all if there are none.
    pub functions: Vec<String>,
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
    /// A Makefile rule with the files that the compiler has read.
    pub dependencies: Option<String>,
}

impl AuditedUnit {
    fn new(log: String, options: &Options, earlier: &[Audited]) -> AuditedUnit {
        match log::read_unit(&log) {
            Ok(unit) => AuditedUnit {
                loops: judge(&unit, &options.method, &options.functions, earlier),
                log,
                unit,
                dependencies: None,
            },
            Err(error) => AuditedUnit::refused(Origin { failure: Some(error.to_string()), ..Origin::default() }),
        }
    }

    fn refused(origin: Origin) -> AuditedUnit {
        let mut log = String::new();
        Entry::Unit(origin.clone()).write("", &mut log);
        AuditedUnit { log, unit: Unit { origin, ..Unit::default() }, loops: Vec::new(), dependencies: None }
    }

    fn functions_where(&self, test: impl Fn(&Audited) -> bool) -> BTreeSet<String> {
        self.loops.iter().filter(|it| test(it)).filter_map(|it| it.remarks.function.clone()).collect()
    }
}

/// Whatever goes wrong is in the unit's origin.
pub(crate) fn audit(job: &Job, options: &Options) -> AuditedUnit {
    match job {
        Job::Refused(origin) => AuditedUnit::refused(Origin::clone(origin)),
        Job::Compile(compilation) => compile(compilation, options)
            .unwrap_or_else(|why| AuditedUnit::refused(Origin { failure: Some(why), ..Origin::of(compilation) })),
    }
}

fn compile(compilation: &Compilation, options: &Options) -> Result<AuditedUnit, String> {
    let input = options.input.as_deref().filter(|_| compilation.source.is_none());
    let mut capture = Capture::start(compilation, input, options.limit)?;
    let audited = check(&mut capture, options);
    Ok(AuditedUnit { dependencies: capture.dependencies(), ..audited })
}

fn check(capture: &mut Capture, options: &Options) -> AuditedUnit {
    let for_right_loops = if options.is_for_review { Wanted::EveryPass } else { Wanted::Stages };
    let mut functions = capture.vectorized.clone();
    let wanted = if capture.origin.crash.is_some() {
        functions.extend(capture.functions_before_crash());
        Wanted::EveryPass
    } else if options.plans == Plans::All {
        functions.extend(capture.loops.iter().filter(|it| it.has_plans).filter_map(|it| it.function.clone()));
        for_right_loops
    } else {
        Wanted::None
    };
    functions.retain(|function| is_selected(function, &options.functions));
    capture.origin.failure = capture.add(&functions, wanted).err();
    let audited = AuditedUnit::new(capture.log(), options, &[]);
    if capture.origin.failure.is_some() || capture.origin.no_plans.is_some() {
        return audited;
    }
    let wrong = audited.functions_where(Audited::is_wrong);
    let unchecked = &audited.functions_where(Audited::is_unchecked) - &wrong;
    let mut has_more = false;
    for (functions, needed) in [(wrong, Wanted::EveryPass), (unchecked, for_right_loops)] {
        if needed > wanted && !functions.is_empty() {
            // The verdicts stand without these plans.
            capture.origin.no_plans = capture.add(&functions, needed).err().or(capture.origin.no_plans.take());
            has_more = true;
        }
    }
    if has_more { AuditedUnit::new(capture.log(), options, &audited.loops) } else { audited }
}
