//! One function, loop or plan with its verdict, as `--format json` writes it.

use serde::{Serialize, Serializer};

use super::output::Status;
use crate::audit::Broken;
use crate::diagnostic::Report;
use crate::judge::Evidence;
pub(super) use crate::judge::outcome::{Culprit, Outcome, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Function,
    Loop,
    Plan,
    Finding,
}

impl Verdict {
    pub(super) const NAMES: [&str; 6] = ["valid", "invalid", "equivalent", "different", "skipped", "unreadable"];

    pub(super) fn of(report: &Report) -> Verdict {
        if report.is_valid() { Verdict::Valid } else { Verdict::Invalid }
    }

    pub(super) fn status(self) -> Status {
        match self {
            _ if self.is_wrong() => Status::Wrong,
            Verdict::Unreadable => Status::Trouble,
            _ => Status::Fine,
        }
    }
}

impl Outcome {
    pub(super) fn status_allowing(&self, allowed: &[crate::run::Class]) -> Status {
        match &self.counterexample {
            Some(example) if allowed.contains(&example.class) => Status::Fine,
            _ => self.verdict.status(),
        }
    }
}

#[derive(Serialize)]
pub(super) struct Record {
    pub file: String,
    pub kind: Kind,
    pub index: usize,
    pub line: usize,
    pub function: Option<String>,
    pub pass: Option<String>,
    /// `before` or `after` that pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<String>,
    /// Where the loop is in the source, for a person.
    #[serde(skip)]
    pub place: String,
    #[serde(flatten)]
    pub outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub declined: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blame: Option<Culprit>,
    /// `loops` if a function was run only in the loops that had changed, the rest being unchanged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<&'static str>,
    #[serde(flatten)]
    pub finding: Option<FindingFields>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify_ns: Option<u64>,
    #[serde(serialize_with = "diagnostics")]
    pub diagnostics: Faults,
}

#[derive(Serialize)]
pub(super) struct FindingFields {
    pub flags: Vec<String>,
    /// A command with no hidden flag that goes wrong on it too.
    pub reached_by: Option<String>,
    pub instructions: usize,
    pub has_main: bool,
    /// Whether a CPU agrees. `None` if none could be asked.
    pub confirmed: Option<bool>,
    /// How many of the loops that were shrunk came to this cause.
    pub cases: usize,
    /// For `testing::random_loop`, if that made the loop.
    pub seed: Option<u64>,
}

/// A report, or the one error that made the input unreadable.
#[derive(Default)]
pub(super) struct Faults {
    pub report: Report,
    pub unreadable: Option<crate::ReadError>,
    /// A built plan's faults have lines in its printed form, so in the file they stand at the loop's header.
    pub all_at_line: Option<usize>,
}

impl From<Report> for Faults {
    fn from(report: Report) -> Self {
        Faults { report, ..Faults::default() }
    }
}

impl Record {
    /// Of a function. One that is never given a verdict says so.
    pub fn unjudged() -> Record {
        Record {
            file: String::new(),
            kind: Kind::Function,
            index: 0,
            line: 0,
            function: None,
            pass: None,
            when: None,
            header: None,
            place: String::new(),
            outcome: Outcome::new(Verdict::Skipped, Some("it was not judged".into())),
            stage: None,
            declined: Vec::new(),
            blame: None,
            scope: None,
            finding: None,
            verify_ns: None,
            diagnostics: Faults::default(),
        }
    }

    /// Its own assumptions come first, and its own reason stays if it is right.
    pub fn judged(self, evidence: Evidence) -> Record {
        let (own, mut outcome) = (self.outcome, Outcome::of(evidence));
        outcome.assumptions.retain(|it| !own.assumptions.contains(it));
        outcome.assumptions.splice(0..0, own.assumptions);
        if ![Verdict::Invalid, Verdict::Skipped].contains(&outcome.verdict) && own.verdict != Verdict::Skipped {
            outcome.reason = own.reason.or(outcome.reason);
        }
        Record { outcome, ..self }
    }

    pub fn json(&self) -> Result<String, String> {
        serde_json::to_string(self).map(|line| line + "\n").map_err(|error| error.to_string())
    }

    pub fn unreadable(self, error: crate::ReadError) -> Record {
        let outcome = Outcome::new(Verdict::Unreadable, Some(error.to_string()));
        Record { outcome, diagnostics: Faults { unreadable: Some(error), ..Faults::default() }, ..self }
    }

    pub fn of_dump(dump: &crate::text::Dump) -> Record {
        let banner = dump.banner();
        let when = banner.pass.as_ref().map(|_| if banner.before { "before" } else { "after" });
        Record {
            kind: Kind::Plan,
            line: dump.line(),
            function: banner.function.clone(),
            pass: banner.pass.clone(),
            when,
            ..Record::unjudged()
        }
    }

    pub fn of_loop(
        source: &crate::build::Loop,
        built: &Result<crate::build::Built, crate::build::Unplanned>,
    ) -> Record {
        let (function, header) = (Some(source.function_name().into()), Some(source.header().into()));
        let record = Record {
            kind: Kind::Loop,
            line: source.line(),
            function,
            header,
            place: source.place_in_source(),
            ..Record::unjudged()
        };
        match built {
            Err(unplanned) => Record { outcome: Outcome::new(Verdict::Skipped, Some(unplanned.to_string())), ..record },
            Ok(built) => Record {
                pass: Some(built.pass.clone()),
                stage: Some(built.stage.as_str()),
                outcome: Outcome {
                    assumptions: built
                        .plan
                        .assumptions()
                        .iter()
                        .map(|it| source.in_source_terms(&it.to_string()))
                        .collect(),
                    ..Outcome::new(
                        Verdict::of(&built.report),
                        built.reason.as_ref().map(|reason| source.in_source_terms(reason)),
                    )
                },
                declined: built.declined.iter().map(|(pass, reason)| format!("`{pass}` declined: {reason}")).collect(),
                diagnostics: Faults { all_at_line: Some(record.line), ..built.report.clone().into() },
                ..record
            },
        }
    }
}

fn diagnostics<S: Serializer>(faults: &Faults, serializer: S) -> Result<S::Ok, S::Error> {
    let unreadable = faults.unreadable.iter().map(|error| Broken {
        rule: "syntax".into(),
        severity: "error".into(),
        line: error.line,
        column: error.column,
        message: error.message.clone(),
        notes: Vec::new(),
    });
    let placed = |broken: Broken| match faults.all_at_line {
        Some(line) => Broken { line, column: 1, ..broken },
        None => broken,
    };
    serializer.collect_seq(unreadable.chain(faults.report.diagnostics().iter().map(Broken::from).map(placed)))
}
