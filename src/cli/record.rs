//! One function, loop or plan with its verdict, as `--format json` writes it.

use serde::{Serialize, Serializer};

use super::output::Status;
use crate::diagnostic::Report;
use crate::interpret::Counterexample;
use crate::judge::{Agreement, Evidence};
use crate::lower::Skip;
use crate::prove::{Proof, Unproved};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    #[default]
    Function,
    Loop,
    Plan,
    Finding,
    /// A compile that was not audited.
    Unit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Verdict {
    #[default]
    Valid,
    Invalid,
    Equivalent,
    Different,
    Skipped,
    Unreadable,
    /// The vectorizer left the loop alone.
    Scalar,
    Crash,
    Proved,
}

impl Verdict {
    pub const NAMES: [&str; 6] = ["valid", "invalid", "equivalent", "different", "skipped", "unreadable"];

    pub fn of(report: &Report) -> Verdict {
        if report.is_valid() { Verdict::Valid } else { Verdict::Invalid }
    }

    pub fn is_right(self) -> bool {
        matches!(self, Verdict::Equivalent | Verdict::Proved)
    }

    pub fn status(self) -> Status {
        match self {
            Verdict::Invalid | Verdict::Different | Verdict::Crash => Status::Wrong,
            Verdict::Unreadable => Status::Trouble,
            _ => Status::Fine,
        }
    }
}

/// Which pass made a loop's first wrong plan.
#[derive(Serialize)]
pub(super) struct BlameFields {
    pub pass: Option<String>,
    pub last_right_line: Option<usize>,
}

fn counterexample<S: Serializer>(example: &Option<Counterexample>, serializer: S) -> Result<S::Ok, S::Error> {
    let Some(Counterexample { trip_count, inputs, difference, recipe, lane, vf, vscale }) = example else {
        return serializer.serialize_none();
    };
    let vf = vf.map(|vf| vf.to_string());
    serde_json::json!({ "trip_count": trip_count, "inputs": inputs, "difference": difference, "recipe": recipe, "lane": lane, "vf": vf, "vscale": vscale }).serialize(serializer)
}

#[derive(Default, Serialize)]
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
    pub verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assumptions: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub declined: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blame: Option<BlameFields>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<usize>,
    /// The greatest trip count that a proof covers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound: Option<u64>,
    /// Whether the loop can have no trip count above the bound.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every_trip_count: Option<bool>,
    /// Why a proof is only a bounded one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_induction: Option<String>,
    /// Why a proof that was asked for has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unproved: Option<String>,
    /// `loops` if a function was run only in the loops that had changed, the rest being unchanged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "counterexample")]
    pub counterexample: Option<Counterexample>,
    #[serde(flatten)]
    pub audit: Option<AuditFields>,
    #[serde(flatten)]
    pub finding: Option<FindingFields>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify_ns: Option<u64>,
    #[serde(serialize_with = "diagnostics")]
    pub diagnostics: Faults,
}

/// What only an audit knows of a loop.
#[derive(Serialize)]
pub(super) struct AuditFields {
    pub source: Option<crate::audit::Place>,
    pub remarks: Vec<String>,
    pub vf: Option<String>,
    pub uf: Option<u32>,
}

#[derive(Serialize)]
pub(super) struct FindingFields {
    pub flags: Vec<String>,
    pub instructions: usize,
    pub has_main: bool,
    /// Whether `lli` agrees. `None` if it could not be asked.
    pub confirmed: Option<bool>,
    /// How many of the loops that were shrunk came to this cause.
    pub cases: usize,
    /// For `testing::random_loop`.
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
    pub fn judged(self, evidence: Evidence) -> Record {
        match evidence {
            Evidence::Agreement(Agreement { inputs, proof, assumptions, .. }) => {
                let mut all = self.assumptions.clone();
                all.extend(assumptions.iter().map(ToString::to_string).filter(|it| !self.assumptions.contains(it)));
                let tested = Record { verdict: Verdict::Equivalent, inputs: Some(inputs), assumptions: all, ..self };
                tested.with_proof(proof)
            }
            Evidence::Counterexample(finding) => {
                Record { verdict: Verdict::Different, counterexample: Some(finding.example), ..self }
            }
            Evidence::None(why @ Skip::Invalid(_)) => {
                Record { verdict: Verdict::Invalid, reason: Some(why.to_string()), ..self }
            }
            Evidence::Suspect(why) | Evidence::None(why) => {
                Record { verdict: Verdict::Skipped, reason: Some(why.to_string()), ..self }
            }
        }
    }

    fn with_proof(self, proof: Option<Result<Proof, Unproved>>) -> Record {
        let (bound, every_trip_count, unproved) = match proof {
            None => return self,
            Some(Err(why)) => {
                let unproved = Some(why.to_string());
                return Record { reason: self.reason.or(unproved.clone()), unproved, ..self };
            }
            Some(Ok(Proof::EveryTripCount { greatest })) => (greatest, true, None),
            Some(Ok(Proof::Bounded { bound, not_by_induction })) => {
                (bound, false, not_by_induction.map(|why| why.to_string()))
            }
        };
        Record {
            verdict: Verdict::Proved,
            bound: Some(bound),
            every_trip_count: Some(every_trip_count),
            no_induction: unproved,
            ..self
        }
    }

    pub fn json(&self) -> Result<String, String> {
        let mut line = serde_json::to_string(self).map_err(|error| error.to_string())?;
        // An audit's record always has the key.
        if self.audit.is_some() && self.blame.is_none() {
            line.insert_str(line.len() - 1, r#","blame":null"#);
        }
        Ok(line + "\n")
    }

    pub fn unreadable(self, error: crate::ReadError) -> Record {
        let reason = Some(error.to_string());
        Record {
            verdict: Verdict::Unreadable,
            reason,
            diagnostics: Faults { unreadable: Some(error), ..Faults::default() },
            ..self
        }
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
            ..Record::default()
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
            ..Record::default()
        };
        match built {
            Err(unplanned) => Record { verdict: Verdict::Skipped, reason: Some(unplanned.to_string()), ..record },
            Ok(built) => Record {
                pass: Some(built.pass.clone()),
                verdict: Verdict::of(&built.report),
                stage: Some(built.stage.as_str()),
                reason: built.reason.as_ref().map(|reason| source.in_source_terms(reason)),
                assumptions: built
                    .plan
                    .assumptions()
                    .iter()
                    .map(|it| source.in_source_terms(&it.to_string()))
                    .collect(),
                declined: built.declined.iter().map(|(pass, reason)| format!("`{pass}` declined: {reason}")).collect(),
                diagnostics: Faults { all_at_line: Some(record.line), ..built.report.clone().into() },
                ..record
            },
        }
    }
}

fn diagnostics<S: Serializer>(faults: &Faults, serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Entry<'a> {
        rule: &'a str,
        severity: &'a str,
        line: usize,
        column: usize,
        message: &'a str,
        notes: Vec<&'a str>,
    }
    let unreadable = faults.unreadable.iter().map(|error| Entry {
        rule: "syntax",
        severity: "error",
        line: error.line,
        column: error.column,
        message: &error.message,
        notes: Vec::new(),
    });
    serializer.collect_seq(unreadable.chain(faults.report.diagnostics().iter().map(|it| {
        let (line, column) = faults.all_at_line.map_or((it.line(), it.column()), |line| (line, 1));
        Entry {
            rule: it.rule().id(),
            severity: it.severity().as_str(),
            line,
            column,
            message: it.message(),
            notes: it.notes().collect(),
        }
    })))
}

/// A verdict in words, with its counterexample. `blamed` comes before that.
pub(super) fn describe(record: &Record, blamed: &str) -> String {
    match (record.verdict, &record.counterexample) {
        (_, Some(example)) => format!("different{blamed}\n  {example}"),
        (Verdict::Proved, _) if record.every_trip_count == Some(true) && record.bound == Some(0) => "proved".into(),
        (Verdict::Proved, _) if record.every_trip_count == Some(true) => "proved for every trip count".into(),
        (Verdict::Proved, _) => {
            let why = record.no_induction.as_ref().map_or_else(String::new, |why| format!("; not by induction: {why}"));
            format!("proved for trip counts up to {}{why}", record.bound.unwrap_or(0))
        }
        (Verdict::Equivalent, _) => {
            let why = record.unproved.as_ref().map_or_else(String::new, |why| format!("; not proved: {why}"));
            format!("equivalent on {} inputs{why}", record.inputs.unwrap_or(0))
        }
        (Verdict::Invalid, _) => format!("invalid{blamed}"),
        _ => format!("unchecked: {}", record.reason.as_deref().unwrap_or_default()),
    }
}

impl From<&crate::judge::Blame> for BlameFields {
    fn from(blame: &crate::judge::Blame) -> BlameFields {
        BlameFields {
            pass: blame.pass.clone(),
            last_right_line: blame.last_right.as_ref().map(crate::text::Dump::line),
        }
    }
}
