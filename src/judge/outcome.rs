//! Evidence as a record states it, in JSON and in words.

use serde::{Deserialize, Serialize};

use super::{Agreement, Blame, Evidence};
use crate::interpret::{Class, Counterexample};
use crate::obligation::Skip;
use crate::prove::Proof;

/// What became of a loop, a plan or a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// It breaks no rule. An audit never stops at that.
    Valid,
    /// A plan breaks a rule.
    Invalid,
    /// No input told it from the scalar code.
    Equivalent,
    /// An input did.
    Different,
    /// It was not checked.
    Skipped,
    /// Its text could not be read.
    Unreadable,
    /// The vectorizer left the loop alone.
    Scalar,
    /// The compiler crashed on it.
    Crash,
    /// It agrees with the scalar code for all data.
    Proved,
}

/// A verdict, with what it rests on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// What became of it.
    pub verdict: Verdict,
    /// Why it is invalid, unchecked or unproved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What was taken for granted, beyond what the IR states.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assumptions: Vec<String>,
    /// How many inputs were compared.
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
    /// The input on which it differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counterexample: Option<Counterexample>,
    /// The class of that difference.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<Class>,
    /// An input on which it differs, but which the program may never have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspect: Option<Counterexample>,
    /// Whether the vector body is right only because it can never run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dead: bool,
}

/// Which pass made a loop's first wrong plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Culprit {
    /// `None` if the plans leave a doubt.
    pub pass: Option<String>,
    /// Where the last right plan starts in the log.
    pub last_right_line: Option<usize>,
}

impl From<&Blame> for Culprit {
    fn from(blame: &Blame) -> Culprit {
        Culprit { pass: blame.pass.clone(), last_right_line: blame.last_right.as_ref().map(crate::text::Dump::line) }
    }
}

impl Verdict {
    pub(crate) fn is_right(self) -> bool {
        matches!(self, Verdict::Equivalent | Verdict::Proved)
    }

    pub(crate) fn is_wrong(self) -> bool {
        matches!(self, Verdict::Invalid | Verdict::Different | Verdict::Crash)
    }
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Outcome {
        Outcome::new(verdict, None)
    }
}

impl Outcome {
    pub(crate) fn new(verdict: Verdict, reason: Option<String>) -> Outcome {
        Outcome {
            verdict,
            reason,
            assumptions: Vec::new(),
            inputs: None,
            bound: None,
            every_trip_count: None,
            no_induction: None,
            unproved: None,
            counterexample: None,
            difference: None,
            suspect: None,
            dead: false,
        }
    }

    pub(crate) fn of(evidence: Evidence) -> Outcome {
        let Agreement { inputs, proof, assumptions, is_dead, .. } = match evidence {
            Evidence::Agreement(agreement) => agreement,
            Evidence::Counterexample(finding) => {
                let (difference, counterexample) = (Some(finding.example.class), Some(finding.example));
                return Outcome { difference, counterexample, ..Outcome::new(Verdict::Different, None) };
            }
            Evidence::None(why @ Skip::Invalid(_)) => return Outcome::new(Verdict::Invalid, Some(why.to_string())),
            Evidence::Suspect(why, finding) => {
                let suspect = finding.map(|it| it.example);
                return Outcome { suspect, ..Outcome::new(Verdict::Skipped, Some(why.to_string())) };
            }
            Evidence::None(why) => return Outcome::new(Verdict::Skipped, Some(why.to_string())),
        };
        let assumptions = assumptions.iter().map(ToString::to_string).collect();
        let tested =
            Outcome { inputs: Some(inputs), assumptions, dead: is_dead, ..Outcome::new(Verdict::Equivalent, None) };
        let (bound, every_trip_count, no_induction) = match proof {
            None => return tested,
            Some(Err(why)) => {
                return Outcome { reason: Some(why.to_string()), unproved: Some(why.to_string()), ..tested };
            }
            Some(Ok(Proof::EveryTripCount { greatest })) => (greatest, true, None),
            Some(Ok(Proof::Bounded { bound, not_by_induction })) => {
                (bound, false, not_by_induction.map(|why| why.to_string()))
            }
        };
        Outcome {
            verdict: if every_trip_count { Verdict::Proved } else { Verdict::Equivalent },
            bound: Some(bound),
            every_trip_count: Some(every_trip_count),
            no_induction,
            ..tested
        }
    }

    /// In words, with the counterexample. `blamed` comes before that.
    pub(crate) fn describe(&self, blamed: &str) -> String {
        let verdict = self.verdict_in_words(blamed);
        match &self.suspect {
            Some(suspect) => format!("{verdict}\n  suspect: {suspect}"),
            None if self.dead => format!("{verdict}; the vector body is dead"),
            None => verdict,
        }
    }

    fn verdict_in_words(&self, blamed: &str) -> String {
        match (self.verdict, &self.counterexample) {
            (_, Some(example)) => format!("different{blamed}\n  {example}"),
            (Verdict::Proved, _) if self.bound == Some(0) => "proved".into(),
            (Verdict::Proved, _) => "proved for every trip count".into(),
            (Verdict::Equivalent, _) if self.bound.is_some() => {
                let why =
                    self.no_induction.as_ref().map_or_else(String::new, |why| format!("; not by induction: {why}"));
                let (inputs, bound) = (self.inputs.unwrap_or(0), self.bound.unwrap_or(0));
                format!("equivalent on {inputs} inputs, and proved for trip counts up to {bound}{why}")
            }
            (Verdict::Equivalent, _) => {
                let why = self.unproved.as_ref().map_or_else(String::new, |why| format!("; not proved: {why}"));
                format!("equivalent on {} inputs{why}", self.inputs.unwrap_or(0))
            }
            (Verdict::Invalid, _) => format!("invalid{blamed}"),
            _ => format!("unchecked: {}", self.reason.as_deref().unwrap_or_default()),
        }
    }
}
