//! What an audit says of a unit and of its loops.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::changes::AuditedChange;
use super::identity::{Fingerprint, Fingerprinter, UnitId};
use super::log::Origin;
use super::names::readable;
use super::remarks::Place;
use super::verdicts::Audited;
use crate::diagnostic::Diagnostic;
use crate::judge::outcome::{Culprit, Outcome, Verdict};

/// One compile, link or RUN line.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unit {
    /// Its source, a link's output, or a lit test.
    pub file: String,
    /// Where the compiler ran.
    pub directory: PathBuf,
    /// The line of the lit test at which its RUN line starts.
    pub run_line: Option<usize>,
    /// Each loop that the vectorizer looked at, in the order of the source.
    pub loops: Vec<Loop>,
    /// The passes that were audited.
    pub passes: Vec<String>,
    /// Each run of a pass other than the loop vectorizer that changed a function, in the order of the source.
    pub changes: Vec<Change>,
    /// Why some or all of what it vectorizes was not audited.
    pub unchecked: Option<String>,
    /// Whether that is because the compiler failed or crashed.
    pub has_failed: bool,
    /// Whether it was taken from the cache.
    #[serde(skip)]
    pub is_cached: bool,
    pub(crate) id: UnitId,
    pub(crate) no_plans: Option<String>,
    pub(crate) is_vectorizer_off: bool,
    pub(crate) is_lone_library: bool,
}

/// One loop that the vectorizer looked at.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Loop {
    /// Its function's symbol.
    pub function: Option<String>,
    /// That function's name in the source.
    pub name: Option<String>,
    /// The label of its header in the IR.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<String>,
    /// Where it is written.
    pub source: Option<Place>,
    /// If that is in a library, the user's own line at which it was inlined.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inlined_at: Option<Place>,
    /// What LLVM says of it.
    pub remarks: Vec<String>,
    /// `4` or `vscale x 4`, unless it was left scalar.
    pub vf: Option<String>,
    /// The interleave count.
    pub uf: Option<u32>,
    /// Its verdict.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The pass that made it wrong.
    pub blame: Option<Culprit>,
    /// The faults of its first invalid plan.
    pub diagnostics: Vec<Broken>,
    /// The verdict for a person, with the counterexample or the faults.
    pub explanation: String,
    pub(crate) fingerprint: Fingerprint,
}

/// One run of a pass that changed a function.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// The function's symbol.
    pub function: String,
    /// Its name in the source.
    pub name: String,
    /// As `opt` names it.
    pub pass: String,
    /// Where the first of the changed instructions is written.
    pub source: Option<Place>,
    /// If that is in a library, the user's own line at which it was inlined.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inlined_at: Option<Place>,
    /// Its verdict.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The verdict for a person. The changed instructions follow a difference.
    pub explanation: String,
}

impl Change {
    fn new(audited: &AuditedChange) -> Change {
        let outcome = Outcome::of(audited.evidence.clone());
        let mut explanation = outcome.describe(&format!("\n  pass to blame: `{}`", audited.pass));
        if outcome.counterexample.is_some() || outcome.suspect.is_some() {
            explanation.extend(audited.instructions.lines().flat_map(|line| ["\n  ", line]));
        }
        Change {
            function: audited.function.clone(),
            name: readable(&audited.function),
            pass: audited.pass.clone(),
            source: audited.source.clone(),
            inlined_at: audited.inlined_at.clone(),
            outcome,
            explanation,
        }
    }

    /// The line of the user's own to show it at.
    pub fn place(&self) -> Option<&Place> {
        self.inlined_at.as_ref().or(self.source.as_ref())
    }
}

/// A rule that a plan breaks.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Broken {
    /// The rule's id.
    pub rule: String,
    /// `error` or `warning`.
    pub severity: String,
    /// In the log that the plan stands in.
    pub line: usize,
    /// From 1.
    pub column: usize,
    /// What is wrong, in one line.
    pub message: String,
    /// The rest of the explanation.
    pub notes: Vec<String>,
}

impl From<&Diagnostic> for Broken {
    fn from(diagnostic: &Diagnostic) -> Broken {
        Broken {
            rule: diagnostic.rule().id().into(),
            severity: diagnostic.severity().as_str().into(),
            line: diagnostic.line(),
            column: diagnostic.column(),
            message: diagnostic.message().into(),
            notes: diagnostic.notes().map(Into::into).collect(),
        }
    }
}

impl Unit {
    /// `log` names the saved log that the plans' lines refer to.
    pub(crate) fn new(origin: &Origin, loops: &[Audited], changes: &[AuditedChange], log: Option<&str>) -> Unit {
        let crash = origin
            .crash
            .as_ref()
            .map(|how| format!("the compiler crashed ({how}); what it did up to then was checked"));
        // A test may be written for another release, which has other flags.
        let has_failed = crash.is_some() || (origin.failure.is_some() && origin.run_line.is_none());
        let mut fingerprinter = Fingerprinter::new(origin);
        Unit {
            id: UnitId::of(origin),
            file: origin.file.clone(),
            directory: origin.directory.clone(),
            run_line: origin.run_line,
            loops: loops.iter().map(|audited| Loop::new(origin, audited, fingerprinter.of(audited), log)).collect(),
            passes: origin.passes.clone(),
            changes: changes.iter().map(Change::new).collect(),
            unchecked: origin.failure.clone().or(crash).or(origin.unchecked.clone()),
            has_failed,
            is_cached: false,
            no_plans: origin.no_plans.clone(),
            is_vectorizer_off: origin.is_vectorizer_off,
            is_lone_library: origin.is_lone_library,
        }
    }
}

impl Loop {
    fn new(origin: &Origin, audited: &Audited, fingerprint: Fingerprint, log: Option<&str>) -> Loop {
        let remarks = &audited.remarks;
        let (vf, uf) = remarks.factors.clone().unzip();
        let outcome = audited.evidence.clone().map_or_else(|| Outcome::new(Verdict::Scalar, None), Outcome::of);
        Loop {
            function: remarks.function.clone(),
            name: remarks.function.as_deref().map(readable),
            header: audited.header.clone(),
            source: remarks.source.clone(),
            inlined_at: audited.inlined_at.clone(),
            remarks: remarks.remarks.clone(),
            fingerprint,
            vf,
            uf,
            explanation: explanation(origin, audited, &outcome, log),
            outcome,
            blame: audited.blame.as_ref().map(Into::into),
            diagnostics: audited.faults.diagnostics().iter().map(Into::into).collect(),
        }
    }

    /// The line of the user's own to show it at.
    pub fn place(&self) -> Option<&Place> {
        self.inlined_at.as_ref().or(self.source.as_ref())
    }
}

fn explanation(origin: &Origin, audited: &Audited, outcome: &Outcome, log: Option<&str>) -> String {
    let Audited { remarks, blame, faults, .. } = audited;
    if outcome.verdict == Verdict::Scalar {
        let remark = remarks.remarks.iter().find_map(|remark| remark.lines().next());
        return format!("scalar: {}", remark.unwrap_or_default().trim_start_matches("loop not vectorized: "));
    }
    let line = remarks.source.as_ref().zip(remarks.text.first());
    let mut details = line.map_or_else(String::new, |(place, text)| format!("\n  {} | {}", place.line, text.trim()));
    details += &match blame {
        Some(blame) => blame.lines(log),
        None => format!("\n  the pass cannot be named: {}", origin.why_no_blame(!audited.plan_lines.is_empty())),
    };
    let when =
        blame.as_ref().and_then(|it| it.first_wrong.as_ref()).map(|dump| dump.banner().when()).unwrap_or_default();
    let place = remarks.source.as_ref().map_or_else(|| origin.file.clone(), ToString::to_string);
    let plan = log.map_or_else(|| format!("<the plan of the loop at {place}, {when}>"), String::from);
    format!("{}\n{}", outcome.describe(&details), faults.render(&plan, false)).trim_end().to_owned()
}
