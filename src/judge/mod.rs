//! Verdicts: which code is run beside which, at which widths, and what the outcomes add up to.

mod accusation;
mod functions;
mod history;
mod plans;

use std::fmt;
use std::time::Instant;

pub(crate) use self::accusation::Accusation;
pub(crate) use self::functions::{FunctionPair, first_difference};
pub use self::functions::{compare_functions, prove_functions};
pub(crate) use self::history::{Story, stories};
pub use self::plans::Comparer;
use crate::build::Loop;
use crate::code::Settings;
use crate::ir::BlockId;
use crate::lower::{Entry, Outlined, Skip};
use crate::prove::{Proof, Prover, Unproved, prove};
use crate::run::{Counterexample, Effort, Finding, Found, Input, Pair, Sight, replay, search};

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
    },
    /// They agree for all data, up to a bound on the trip count. Only a [`Prover`] gives this.
    #[non_exhaustive]
    Proved {
        /// The greatest trip count that the proof covers.
        bound: u64,
        /// How many inputs were compared besides, with longer trips among them.
        inputs: usize,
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
            Verdict::Proved { bound, .. } => write!(f, "proved for trip counts up to {bound}"),
            Verdict::Skipped(reason) => write!(f, "skipped: {reason}"),
            Verdict::Different(example) => write!(f, "different: {example}"),
        }
    }
}

/// A [`Verdict`] with all that is known of it.
#[derive(Clone, Debug)]
pub(crate) enum Judgement {
    Same(Evidence),
    Different(Box<Finding>),
    Skipped(Skip),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    pub inputs: usize,
    pub discarded: usize,
    /// The bound of the proof, if one was asked for.
    pub proof: Option<Result<u64, Unproved>>,
}

impl From<Judgement> for Verdict {
    fn from(judgement: Judgement) -> Verdict {
        match judgement {
            Judgement::Same(Evidence { inputs, proof: Some(Ok(bound)), .. }) => Verdict::Proved { bound, inputs },
            Judgement::Same(Evidence { inputs, discarded, proof }) => Verdict::Equivalent {
                inputs,
                discarded,
                unproved: proof.and_then(Result::err).map(|why| why.to_string()),
            },
            Judgement::Different(finding) => Verdict::Different(finding.example),
            Judgement::Skipped(why) => Verdict::Skipped(why.to_string()),
        }
    }
}

impl From<Skip> for Judgement {
    fn from(why: Skip) -> Judgement {
        tracing::info!("skipped: {why}");
        Judgement::Skipped(why)
    }
}

impl Judgement {
    pub fn is_different(&self) -> bool {
        matches!(self, Judgement::Different(_))
    }

    pub fn input(&self) -> Option<Input> {
        if let Judgement::Different(finding) = self { Some(finding.input.clone()) } else { None }
    }

    pub fn is_proved(&self) -> bool {
        matches!(self, Judgement::Same(Evidence { proof: Some(Ok(_)), .. }))
    }

    pub fn is_same(&self) -> bool {
        matches!(self, Judgement::Same(_))
    }

    /// For code that must be right in each of several ways. It stops at the first difference.
    ///
    /// A way that no input reaches counts for nothing: a short constant trip may not fill the widest vector.
    pub fn of_all(judgements: impl IntoIterator<Item = Judgement>) -> Judgement {
        let mut total = Judgement::Skipped(Skip::NotReached);
        for judgement in judgements {
            total = match (total, judgement) {
                (_, different @ Judgement::Different(_)) => return different,
                (Judgement::Skipped(Skip::NotReached), other) | (other, Judgement::Skipped(Skip::NotReached)) => other,
                (skipped @ Judgement::Skipped(_), _) | (_, skipped @ Judgement::Skipped(_)) => skipped,
                (Judgement::Same(a), Judgement::Same(b)) => Judgement::Same(a.and(b)),
                (different @ Judgement::Different(_), _) => different,
            };
        }
        total
    }
}

impl Evidence {
    fn and(self, other: Evidence) -> Evidence {
        let proof = match (self.proof, other.proof) {
            (Some(Ok(a)), Some(Ok(b))) => Some(Ok(a.min(b))),
            (Some(Err(why)), _) | (_, Some(Err(why))) => Some(Err(why)),
            (None, _) | (_, None) => None,
        };
        Evidence { inputs: self.inputs + other.inputs, discarded: self.discarded + other.discarded, proof }
    }
}

/// How comparisons are made.
#[derive(Clone, Debug)]
pub(crate) struct Method {
    pub seed: u64,
    /// How many inputs are enough for one VF and one `vscale`.
    pub inputs: usize,
    /// And how many steps may be spent on them.
    pub steps: u64,
    /// Every loop may reorder its float reductions, as LLVM's `-force-vector-width` allows.
    pub reorders_floats: bool,
    pub sight: Sight,
    pub prover: Option<Prover>,
    /// When the time for the loop at hand is up.
    pub deadline: Option<Instant>,
    /// An input on which other code for this loop has differed.
    pub lead: Option<Input>,
}

impl Default for Method {
    fn default() -> Self {
        Method {
            seed: 0,
            inputs: 400,
            steps: 5_000_000,
            reorders_floats: false,
            sight: Sight::All,
            prover: None,
            deadline: None,
            lead: None,
        }
    }
}

/// What the search may assume of the two sides, and what it must reach.
#[derive(Clone, Copy)]
struct Terms<'t> {
    /// The vector code must be right for overlapping pointers and for counters that start anywhere.
    is_wild: bool,
    keeps_apart: bool,
    needed: &'t [BlockId],
}

impl Method {
    /// Where many loops are tried, more of them find more than more inputs for each.
    pub fn quick(&self) -> Method {
        Method { inputs: 60, steps: 250_000, ..self.clone() }
    }

    fn for_earlier_plans(&self) -> Method {
        Method { inputs: self.inputs / 4, prover: None, ..self.clone() }
    }

    /// Starts the clock for one loop, unless it is running.
    fn timed(&self) -> Method {
        let deadline = self.prover.as_ref().map(|prover| Instant::now() + prover.time_limit);
        Method { deadline: self.deadline.or(deadline), ..self.clone() }
    }

    /// The values of `vscale` to run at: 1, 2 and 4, as far as the function's `vscale_range` has them.
    fn vscales(outlined: &Outlined, range: Option<(u32, u32)>) -> Vec<u32> {
        let (function, (least, most)) = (&outlined.subject.function, range.unwrap_or((1, u32::MAX)));
        let scales = |inst: &crate::ir::Inst| {
            inst.ty.length().is_some_and(|it| it.1)
                || function.callee(inst).is_some_and(|it| crate::ir::intrinsic::is(it, "vscale"))
        };
        let allowed: Vec<_> = [1, 2, 4].into_iter().filter(|vscale| (least..=most).contains(vscale)).collect();
        match function.inst_ids().any(|id| scales(&function[id])) {
            false => Vec::new(),
            true if allowed.is_empty() => vec![least.min(16)],
            true => allowed,
        }
    }

    fn test(&self, pair: &Pair, effort: Effort, needed: &[BlockId]) -> Found {
        if self.prover.as_ref().is_some_and(|prover| prover.skips_testing) {
            return Found::Nothing { inputs: 0, discarded: 0, reached: needed.to_vec() };
        }
        let lead = self.lead.as_ref().filter(|input| input.fits(&pair.roles));
        match lead.and_then(|input| replay(pair, effort, input)) {
            Some(finding) => Found::Difference(Box::new(finding)),
            None => search(pair, effort, needed),
        }
    }

    /// Also gives the needed blocks that were reached.
    fn judge(&self, outlined: &Outlined, range: Option<(u32, u32)>, terms: Terms) -> (Judgement, Vec<BlockId>) {
        let (vscales, mut all_reached, deadline) = (Self::vscales(outlined, range), Vec::new(), self.timed().deadline);
        let at = |vscale: Option<u32>| {
            let settings =
                Settings { vscale: vscale.unwrap_or(1), reorders_floats: self.reorders_floats, ..Settings::default() };
            let pair = match Pair::new(outlined, settings) {
                Ok(pair) => pair,
                Err(why) => return why.into(),
            };
            let Terms { is_wild, keeps_apart, needed } = terms;
            let effort = Effort {
                seed: self.seed,
                inputs: self.inputs,
                steps: self.steps,
                is_wild,
                keeps_apart,
                sight: self.sight,
            };
            let mut judgement = match self.test(&pair, effort, needed) {
                Found::Skipped(why) => why.into(),
                Found::Difference(finding) => Judgement::Different(finding),
                Found::Nothing { inputs, discarded, reached } => {
                    let is_covered = reached.len() == needed.len();
                    all_reached.extend(reached);
                    if is_covered {
                        Judgement::Same(Evidence { inputs, discarded, proof: None })
                    } else {
                        Skip::NotReached.into()
                    }
                }
            };
            if let Some((prover, deadline)) = self.prover.as_ref().zip(deadline).filter(|_| !judgement.is_different()) {
                match (prove(&pair, prover, deadline, effort, needed), &mut judgement) {
                    (Ok(Proof::Refuted(finding)), _) => judgement = Judgement::Different(finding),
                    (Ok(Proof::Proved(bound)), Judgement::Same(evidence)) => evidence.proof = Some(Ok(bound)),
                    (Err(why), Judgement::Same(evidence)) => evidence.proof = Some(Err(why)),
                    // Only a test shows that the cases which reach the vector body are not empty.
                    _ => {}
                }
            }
            if let Judgement::Different(finding) = &mut judgement {
                finding.example.vscale = vscale;
            }
            judgement
        };
        let each: Vec<_> = if vscales.is_empty() { vec![None] } else { vscales.into_iter().map(Some).collect() };
        (Judgement::of_all(each.into_iter().map(at)), all_reached)
    }
}

/// A difference in a state that may be impossible counts only if one also shows in a state that is not.
fn confirmed(method: &Method, source: &Loop, judge: impl Fn(&Method, Entry) -> Judgement) -> Judgement {
    let mut doubt = match judge(method, Entry::Any) {
        Judgement::Different(finding) => match finding.doubt.clone() {
            Some(doubt) => doubt,
            None => return Judgement::Different(finding),
        },
        // Pointers that an outer loop moves are seeded apart, or drift apart, so they overlap best in its first iteration.
        same @ Judgement::Same(_) if source.is_nested() => {
            let brief = Method { inputs: method.inputs / 2, steps: method.steps / 8, prover: None, ..method.clone() };
            return match judge(&brief, Entry::Only) {
                Judgement::Different(finding) if finding.doubt.is_none() => Judgement::Different(finding),
                _ => same,
            };
        }
        judgement => return judgement,
    };
    for entry in [Entry::First, Entry::Only] {
        if let Judgement::Different(finding) = judge(method, entry) {
            match finding.doubt {
                None => return Judgement::Different(finding),
                Some(Skip::LaterIterations) => doubt = Skip::LaterIterations,
                Some(_) => {}
            }
        }
    }
    doubt.into()
}
