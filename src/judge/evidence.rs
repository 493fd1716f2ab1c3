//! What is known of an obligation, and the one way in which that adds up to a verdict.

use std::fmt;

#[cfg(feature = "cli")]
use crate::interpret::Input;
use crate::interpret::{Class, Counterexample, Finding};
use crate::obligation::{Assumption, Assumptions, Doubt, Skip};
use crate::prove::{Claim, Proof, Unproved};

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
    /// A difference that may be impossible, with its input if it has been run. No test that misses it clears it.
    Suspect(Suspicion, Option<Box<Finding>>),
    None(Skip),
}

/// Why a suspect is no more than that.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Suspicion {
    #[error(transparent)]
    Tested(Doubt),
    #[error("no input was found on which they differ, but it is not shown that {0}")]
    NotShown(Claim),
    #[error("{}", Skip::Excerpt)]
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    Excerpt,
}

/// The two sides have been tested, and perhaps proved.
#[derive(Clone, Debug, Default)]
pub(crate) struct Agreement {
    pub inputs: usize,
    pub discarded: usize,
    /// `None` unless one was asked for.
    pub proof: Option<Result<Proof, Unproved>>,
    pub assumptions: Assumptions,
    /// The vector body can never run.
    pub is_dead: bool,
}

impl From<Evidence> for Verdict {
    fn from(evidence: Evidence) -> Verdict {
        let Agreement { inputs, discarded, proof, assumptions, .. } = match evidence {
            Evidence::Agreement(agreement) => agreement,
            Evidence::Counterexample(finding) => return Verdict::Different(finding.example),
            Evidence::Suspect(why, Some(finding)) => return Verdict::Skipped(format!("{why}: {}", finding.example)),
            Evidence::Suspect(why, None) => return Verdict::Skipped(why.to_string()),
            Evidence::None(why) => return Verdict::Skipped(why.to_string()),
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

    /// A user may allow a lesser class, so that must not end the search.
    pub(super) fn is_worst(&self) -> bool {
        matches!(self, Evidence::Counterexample(finding) if finding.example.class == Class::Value)
    }

    pub(super) fn differs_by_poison(&self) -> bool {
        matches!(self, Evidence::Counterexample(finding) | Evidence::Suspect(_, Some(finding)) if finding.example.class == Class::Poison)
    }

    pub fn is_same(&self) -> bool {
        matches!(self, Evidence::Agreement(_))
    }

    pub fn is_proved(&self) -> bool {
        matches!(self, Evidence::Agreement(Agreement { proof: Some(Ok(Proof::EveryTripCount { .. })), .. }))
    }

    /// For what tests have found in code that is proved.
    pub(super) fn against_proof(mut self) -> Evidence {
        if let Evidence::Counterexample(finding) = &mut self {
            finding.example.contradicts_proof = true;
        }
        self
    }

    pub fn is_unchecked(&self) -> bool {
        matches!(self, Evidence::Suspect(..) | Evidence::None(_))
    }

    #[cfg(feature = "cli")]
    pub fn input(&self) -> Option<Input> {
        if let Evidence::Counterexample(finding) = self { Some(finding.input.clone()) } else { None }
    }

    pub fn assuming(mut self, more: impl IntoIterator<Item = Assumption>) -> Evidence {
        if let Evidence::Agreement(agreement) = &mut self {
            agreement.assumptions.extend(more);
        }
        self
    }

    /// `why` is `None` unless a proof was asked for.
    pub(super) fn unproved(mut self, why: Option<Unproved>) -> Evidence {
        if let Evidence::Agreement(agreement) = &mut self {
            agreement.proof = why.map(Err);
        }
        self
    }

    pub(super) fn at_vscale(mut self, vscale: u32) -> Evidence {
        if let Evidence::Counterexample(finding) | Evidence::Suspect(_, Some(finding)) = &mut self {
            finding.example.vscale = Some(vscale);
        }
        self
    }

    /// For a `function` that was dumped without its module, whose metadata and globals may rule a difference out.
    #[cfg(feature = "cli")]
    pub fn of_excerpt(self, function: &crate::ir::Function) -> Evidence {
        let is_global = |it: &crate::ir::Operand| matches!(function.constant(it.value), Some(crate::ir::Constant::Global(name)) if !name.starts_with("llvm."));
        let has_globals = function.inst_ids().any(|id| function[id].operands.iter().any(is_global));
        let has_metadata = function
            .inst_ids()
            .any(|id| function.attachments(&function[id]).any(|(kind, _)| kind != "dbg" && kind != "llvm.loop"));
        match self {
            Evidence::Counterexample(finding) if has_globals || (has_metadata && finding.input.shares_an_object()) => {
                Evidence::Suspect(Suspicion::Excerpt, Some(finding))
            }
            Evidence::None(_) if has_globals => Skip::Excerpt.into(),
            evidence => evidence.assuming([Assumption::ExcerptIsWhole]),
        }
    }

    /// Of obligations that must all hold: the weakest decides. It stops at a counterexample of the worst class.
    pub fn weakest(all: impl IntoIterator<Item = Evidence>) -> Evidence {
        let mut total: Option<Evidence> = None;
        for evidence in all {
            total = Some(match (total, evidence) {
                (_, found) if found.is_worst() => return found,
                (None, first) => first,
                (Some(Evidence::Counterexample(a)), Evidence::Counterexample(b)) => {
                    Evidence::Counterexample(if b.example.class < a.example.class { b } else { a })
                }
                (Some(found @ Evidence::Counterexample(_)), _) | (_, found @ Evidence::Counterexample(_)) => found,
                (Some(suspect @ Evidence::Suspect(..)), _) | (_, suspect @ Evidence::Suspect(..)) => suspect,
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
        let mut is_dead = true;
        let reached = all.into_iter().filter_map(|(width, evidence)| {
            is_dead &= matches!(evidence, Evidence::Agreement(Agreement { is_dead: true, .. }));
            if matches!(evidence, Evidence::None(Skip::NotReached)) {
                unreached.push(Assumption::WidthNotReached(width));
                return None;
            }
            Some(evidence)
        });
        match Evidence::weakest(reached).assuming(unreached) {
            Evidence::Agreement(agreement) => Evidence::Agreement(Agreement { is_dead, ..agreement }),
            evidence => evidence,
        }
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
        let (inputs, discarded) = (self.inputs + other.inputs, self.discarded + other.discarded);
        Agreement { inputs, discarded, proof, is_dead: self.is_dead || other.is_dead, ..self }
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
