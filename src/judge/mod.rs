//! Verdicts: which obligations there are, at which widths each is tested and proved, and who is to blame.

mod blame;
mod evidence;
mod functions;
mod history;
#[cfg(feature = "cli")]
pub(crate) mod outcome;
mod plans;

use std::time::Instant;

pub(crate) use self::blame::Blame;
pub use self::evidence::Verdict;
pub(crate) use self::evidence::{Agreement, Evidence};
pub(crate) use self::functions::{FunctionPair, first_difference};
pub use self::functions::{compare_functions, prove_functions};
pub(crate) use self::history::{PlanHistory, histories};
pub use self::plans::Comparer;
use crate::build::Loop;
use crate::interpret::{Effort, Found, Input, Pair, Visibility, search};
use crate::ir::BlockId;
use crate::lower::Entry;
use crate::lower::outlined::Obligation;
use crate::obligation::{Assumption, Skip};
use crate::prove::{Outcome, Prover, live_bodies, prove};
use crate::semantics::Settings;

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
    pub visibility: Visibility,
    /// Of the target, which a function need not state.
    pub least_vscale: u32,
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
            visibility: Visibility::All,
            least_vscale: 1,
            prover: None,
            deadline: None,
            lead: None,
        }
    }
}

/// What the search may assume of the two sides, and what it must reach.
#[derive(Clone, Copy)]
struct Precondition<'t> {
    /// The vector code must be right for overlapping pointers and for counters that start anywhere.
    is_wild: bool,
    keeps_apart: bool,
    needed: &'t [BlockId],
    /// Emitted code is right if all its vector bodies are dead. A plan is given for its body, so that must run.
    may_be_dead: bool,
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
    fn vscales(&self, obligation: &Obligation, range: Option<(u32, u32)>) -> Vec<u32> {
        let (function, (least, most)) = (&obligation.subject.function, range.unwrap_or((self.least_vscale, u32::MAX)));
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
        let needed: Vec<_> = needed.iter().map(|it| it.0).collect();
        if self.prover.as_ref().is_some_and(|prover| prover.skips_testing) {
            return Found::Nothing {
                inputs: 0,
                discarded: 0,
                reached: needed,
                longest_trip: 0,
                assumptions: Default::default(),
            };
        }
        let mut found = search(pair, effort, &needed, self.lead.as_slice());
        if let Found::Nothing { reached, .. } = &mut found {
            reached.retain(|it| needed.contains(it));
        }
        found
    }

    fn judge(&self, obligation: &Obligation, range: Option<(u32, u32)>, precondition: Precondition) -> Evidence {
        let (vscales, method) = (self.vscales(obligation, range), self.timed());
        let at =
            |vscale: &u32| (format!("`vscale` {vscale}"), method.judge_at(obligation, Some(*vscale), precondition));
        let evidence = match &vscales[..] {
            [] => method.judge_at(obligation, None, precondition),
            [only] if range == Some((*only, *only)) => at(only).1,
            _ => {
                let listed: Vec<_> = vscales.iter().map(u32::to_string).collect();
                Evidence::at_each_width(vscales.iter().map(at)).assuming([Assumption::Vscale(listed.join(" or "))])
            }
        };
        let sides = obligation.compiled(Settings::default()).ok();
        match sides.and_then(|it| {
            crate::semantics::unexamined((it.source.module, it.source.function), (it.target.module, it.target.function))
        }) {
            Some(promise) => Evidence::weakest([Skip::UnknownPromise(promise.to_string()).into(), evidence]),
            None => evidence,
        }
    }

    fn judge_at(&self, obligation: &Obligation, vscale: Option<u32>, precondition: Precondition) -> Evidence {
        let settings =
            Settings { vscale: vscale.unwrap_or(1), reorders_floats: self.reorders_floats, ..Settings::default() };
        let compiled = match obligation.compiled(settings) {
            Ok(it) => it,
            Err(why) => return why.into(),
        };
        let pair = match Pair::new(&compiled) {
            Ok(pair) => pair,
            Err(why) => return why.into(),
        };
        let Precondition { is_wild, keeps_apart, needed, may_be_dead } = precondition;
        let effort = Effort {
            seed: self.seed,
            inputs: self.inputs,
            steps: self.steps,
            may_overlap: is_wild && !keeps_apart,
            has_extreme_counts: is_wild,
            visibility: self.visibility,
        };
        let found = self.test(&pair, effort, needed);
        let is_short = matches!(&found, Found::Nothing { reached, .. } if reached.len() < needed.len());
        // A main body that can never run need not be reached. Its epilogue must be.
        let live =
            is_short.then(|| live_bodies(&pair, effort)).flatten().filter(|live| may_be_dead || !live.is_empty());
        let needed = live.as_ref().map_or(needed, |live| &live[..live.len().min(1)]);
        let found = if live.is_some() { self.test(&pair, effort, needed) } else { found };
        let mut evidence = match found {
            Found::Skipped(why) => why.into(),
            Found::Difference(finding) | Found::Suspect(finding, crate::obligation::Doubt::CutPoint) => {
                Evidence::Counterexample(finding)
            }
            Found::Suspect(_, doubt) => Evidence::Suspect(Skip::Unsupported(doubt.to_string())),
            Found::Nothing { reached, .. } if reached.len() < needed.len() => Skip::NotReached.into(),
            Found::Nothing { inputs, discarded, mut assumptions, .. } => {
                assumptions.extend(obligation.assumptions.clone());
                assumptions.extend(
                    (self.reorders_floats && pair.source.reorders_floats).then_some(Assumption::FloatsReordered),
                );
                Evidence::Agreement(Agreement { inputs, discarded, proof: None, assumptions })
            }
        };
        if let Some((prover, deadline)) = self.prover.as_ref().zip(self.deadline).filter(|_| !evidence.is_different()) {
            match (prove(&pair, prover, deadline, effort, needed), &mut evidence) {
                (Ok(Outcome::Refuted(finding)), _) => evidence = Evidence::Counterexample(finding),
                (Ok(Outcome::Proved(proof)), Evidence::Agreement(agreement)) => {
                    agreement.proof = Some(Ok(proof));
                    agreement.assumptions.extend([Assumption::AddressesInRange, Assumption::ScalarLoopEnds]);
                }
                (Err(why), Evidence::Agreement(agreement)) => agreement.proof = Some(Err(why)),
                // A proof counts only where the interpreter has run the same code, and agrees.
                _ => {}
            }
        }
        if let Evidence::Counterexample(finding) = &mut evidence {
            finding.example.vscale = vscale;
        }
        evidence
    }
}

/// A difference in a state that may be impossible is a counterexample only if one also shows in a state that is not.
fn confirmed(method: &Method, source: &Loop, judge: impl Fn(&Method, Entry) -> Evidence) -> Evidence {
    match judge(method, Entry::Any) {
        Evidence::Counterexample(_) | Evidence::Suspect(_) if source.is_nested() => {}
        evidence => return evidence,
    }
    let mut first = [Entry::First, Entry::Only].into_iter().map(|entry| judge(method, entry));
    first.find(Evidence::is_different).unwrap_or(Evidence::Suspect(Skip::Context))
}
