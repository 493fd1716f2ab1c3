//! Verdicts: which code is run beside which, at which widths, and what the outcomes add up to.

mod accusation;
mod functions;
mod history;
mod plans;

use std::fmt;

pub(crate) use self::accusation::Accusation;
pub(crate) use self::functions::FunctionPair;
pub use self::functions::compare_functions;
pub(crate) use self::history::{Story, stories};
pub use self::plans::Comparer;
use crate::code::Settings;
use crate::ir::BlockId;
use crate::lower::{Outlined, Skip};
use crate::run::{Counterexample, Effort, Finding, Found, Pair, search};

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
    },
    /// An input told them apart.
    Different(Counterexample),
    /// They could not be compared, for this reason.
    Skipped(String),
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Verdict::Equivalent { inputs, .. } => write!(f, "equivalent on {inputs} inputs"),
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
}

impl From<Judgement> for Verdict {
    fn from(judgement: Judgement) -> Verdict {
        match judgement {
            Judgement::Same(Evidence { inputs, discarded }) => Verdict::Equivalent { inputs, discarded },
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
        Evidence { inputs: self.inputs + other.inputs, discarded: self.discarded + other.discarded }
    }
}

/// How comparisons are made.
#[derive(Clone, Debug)]
pub(crate) struct Method {
    pub seed: u64,
    /// How many inputs are enough for one VF and one `vscale`.
    pub inputs: usize,
    /// Every loop may reorder its float reductions, as LLVM's `-force-vector-width` allows.
    pub reorders_floats: bool,
}

impl Default for Method {
    fn default() -> Self {
        Method { seed: 0, inputs: 400, reorders_floats: false }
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
    fn for_earlier_plans(&self) -> Method {
        Method { inputs: self.inputs / 4, ..self.clone() }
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

    /// Also gives the needed blocks that were reached.
    fn judge(&self, outlined: &Outlined, range: Option<(u32, u32)>, terms: Terms) -> (Judgement, Vec<BlockId>) {
        let (vscales, mut all_reached) = (Self::vscales(outlined, range), Vec::new());
        let at = |vscale: Option<u32>| {
            let settings = Settings { vscale: vscale.unwrap_or(1), reorders_floats: self.reorders_floats };
            let pair = match Pair::new(outlined, settings) {
                Ok(pair) => pair,
                Err(why) => return why.into(),
            };
            match search(
                &pair,
                Effort { seed: self.seed, inputs: self.inputs, is_wild: terms.is_wild, keeps_apart: terms.keeps_apart },
                terms.needed,
            ) {
                Found::Skipped(why) => why.into(),
                Found::Difference(mut finding) => {
                    finding.example.vscale = vscale;
                    Judgement::Different(finding)
                }
                Found::Nothing { inputs, discarded, reached } => {
                    let is_covered = reached.len() == terms.needed.len();
                    all_reached.extend(reached);
                    if is_covered { Judgement::Same(Evidence { inputs, discarded }) } else { Skip::NotReached.into() }
                }
            }
        };
        let each: Vec<_> = if vscales.is_empty() { vec![None] } else { vscales.into_iter().map(Some).collect() };
        (Judgement::of_all(each.into_iter().map(at)), all_reached)
    }
}
