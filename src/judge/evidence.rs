//! What is known of an obligation, and the one way in which that adds up to a verdict.

use std::fmt;

use crate::interpret::{Counterexample, Finding, Input};
use crate::obligation::{Assumption, Assumptions, Skip};
use crate::prove::{Proof, Unproved};

/// How vector code compared with its scalar form. `Display` words it for a person.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub enum Verdict {
    /// No input told them apart.
    #[non_exhaustive]
    Equivalent {
        /// How many inputs were compared.
        inputs: usize,
        /// How many more were tried and did not count.
        discarded: usize,
        /// Why there is no proof, if one was asked for.
        unproved: Option<String>,
        /// What was taken for granted, beyond what the IR states.
        assumptions: Vec<String>,
    },
    /// They agree for all data. Only a [`Prover`](crate::run::Prover) gives this.
    #[non_exhaustive]
    Proved {
        /// The greatest trip count that the proof covers.
        bound: u64,
        /// How many inputs were compared besides.
        inputs: usize,
        /// Whether the loop can have no trip count above `bound`.
        every_trip_count: bool,
        /// What was taken for granted, beyond what the IR states.
        assumptions: Vec<String>,
    },
    /// An input told them apart.
    Different(Counterexample),
    /// They could not be compared, for this reason.
    Skipped(String),
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Verdict::Equivalent { inputs, unproved: None, .. } => write!(f, "equivalent on {inputs} inputs"),
            Verdict::Equivalent { inputs, unproved: Some(why), .. } => {
                write!(f, "equivalent on {inputs} inputs; not proved: {why}")
            }
            Verdict::Proved { every_trip_count: true, .. } => write!(f, "proved for every trip count"),
            Verdict::Proved { bound, .. } => write!(f, "proved for trip counts up to {bound}"),
            Verdict::Skipped(reason) => write!(f, "skipped: {reason}"),
            Verdict::Different(example) => write!(f, "different: {example}"),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Evidence {
    Agreement(Agreement),
    Counterexample(Box<Finding>),
    /// A difference from a state that may be impossible, with why it may be. No test that misses it clears it.
    Suspect(Skip),
    None(Skip),
}

/// The two sides have been tested, and perhaps proved.
#[derive(Clone, Debug, Default)]
pub(crate) struct Agreement {
    pub inputs: usize,
    pub discarded: usize,
    /// `None` unless one was asked for.
    pub proof: Option<Result<Proof, Unproved>>,
    pub assumptions: Assumptions,
}

impl From<Evidence> for Verdict {
    fn from(evidence: Evidence) -> Verdict {
        let Agreement { inputs, discarded, proof, assumptions } = match evidence {
            Evidence::Agreement(agreement) => agreement,
            Evidence::Counterexample(finding) => return Verdict::Different(finding.example),
            Evidence::Suspect(why) | Evidence::None(why) => return Verdict::Skipped(why.to_string()),
        };
        let assumptions = assumptions.iter().map(ToString::to_string).collect();
        match proof {
            Some(Ok(Proof::Bounded { bound, .. })) => {
                Verdict::Proved { bound, inputs, every_trip_count: false, assumptions }
            }
            Some(Ok(Proof::EveryTripCount { greatest })) => {
                Verdict::Proved { bound: greatest, inputs, every_trip_count: true, assumptions }
            }
            Some(Err(why)) => Verdict::Equivalent { inputs, discarded, unproved: Some(why.to_string()), assumptions },
            None => Verdict::Equivalent { inputs, discarded, unproved: None, assumptions },
        }
    }
}

impl From<Skip> for Evidence {
    fn from(why: Skip) -> Evidence {
        tracing::info!("skipped: {why}");
        Evidence::None(why)
    }
}

impl Evidence {
    pub fn is_different(&self) -> bool {
        matches!(self, Evidence::Counterexample(_))
    }

    pub fn is_same(&self) -> bool {
        matches!(self, Evidence::Agreement(_))
    }

    pub fn is_unchecked(&self) -> bool {
        matches!(self, Evidence::Suspect(_) | Evidence::None(_))
    }

    pub fn input(&self) -> Option<Input> {
        if let Evidence::Counterexample(finding) = self { Some(finding.input.clone()) } else { None }
    }

    pub fn assuming(mut self, more: impl IntoIterator<Item = Assumption>) -> Evidence {
        if let Evidence::Agreement(agreement) = &mut self {
            agreement.assumptions.extend(more);
        }
        self
    }

    /// For a `function` that was dumped without its module, whose metadata and globals may rule a difference out.
    pub fn of_excerpt(self, function: &crate::ir::Function) -> Evidence {
        let is_global = |it: &crate::ir::Operand| matches!(function.constant(it.value), Some(crate::ir::Constant::Global(name)) if !name.starts_with("llvm."));
        let has_globals = function.inst_ids().any(|id| function[id].operands.iter().any(is_global));
        let has_metadata = function
            .inst_ids()
            .any(|id| function.attachments(&function[id]).any(|(kind, _)| kind != "dbg" && kind != "llvm.loop"));
        match self {
            Evidence::Counterexample(finding) if has_globals || (has_metadata && finding.input.shares_an_object()) => {
                Evidence::Suspect(Skip::Excerpt)
            }
            Evidence::None(_) if has_globals => Skip::Excerpt.into(),
            evidence => evidence.assuming([Assumption::ExcerptIsWhole]),
        }
    }

    /// Of obligations that must all hold: the weakest decides. It stops at the first counterexample.
    pub fn weakest(all: impl IntoIterator<Item = Evidence>) -> Evidence {
        let mut total: Option<Evidence> = None;
        for evidence in all {
            total = Some(match (total, evidence) {
                (_, found @ Evidence::Counterexample(_)) => return found,
                (None, first) => first,
                (Some(suspect @ Evidence::Suspect(_)), _) | (_, suspect @ Evidence::Suspect(_)) => suspect,
                (Some(Evidence::Agreement(a)), Evidence::Agreement(b)) => Evidence::Agreement(a.and(b)),
                (Some(Evidence::Agreement(_)), none) | (Some(none), _) => none,
            });
        }
        total.unwrap_or(Evidence::None(Skip::NotReached))
    }

    /// As [`weakest`](Self::weakest), for one piece of code at several widths, each with its name. A short constant trip
    /// may not fill the widest vector, so a width that no input reaches becomes an assumption, if another is reached.
    pub fn at_each_width(all: impl IntoIterator<Item = (String, Evidence)>) -> Evidence {
        let mut unreached = Vec::new();
        let reached = all.into_iter().filter_map(|(width, evidence)| match evidence {
            Evidence::None(Skip::NotReached) => {
                unreached.push(Assumption::WidthNotReached(width));
                None
            }
            evidence => Some(evidence),
        });
        Evidence::weakest(reached).assuming(unreached)
    }
}

impl Agreement {
    fn and(mut self, mut other: Agreement) -> Agreement {
        self.assumptions.append(&mut other.assumptions);
        let proof = match (self.proof, other.proof) {
            (Some(Ok(a)), Some(Ok(b))) => Some(Ok(weaker(a, b))),
            (Some(Err(why)), _) | (_, Some(Err(why))) => Some(Err(why)),
            (None, _) | (_, None) => None,
        };
        Agreement { inputs: self.inputs + other.inputs, discarded: self.discarded + other.discarded, proof, ..self }
    }
}

fn weaker(a: Proof, b: Proof) -> Proof {
    match (&a, &b) {
        (Proof::EveryTripCount { greatest }, Proof::EveryTripCount { greatest: other }) if greatest >= other => a,
        (Proof::EveryTripCount { .. }, _) => b,
        (Proof::Bounded { bound, .. }, Proof::Bounded { bound: other, .. }) if other < bound => b,
        (Proof::Bounded { .. }, _) => a,
    }
}
