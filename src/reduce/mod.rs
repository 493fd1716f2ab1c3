//! Test-case reduction by delta debugging, for IR and for plans. The caller says what is interesting.

mod ir_bodies;
mod ir_module;
mod meaning;
mod plans;
mod signature;

#[cfg(feature = "cli")]
use std::hash::BuildHasher;
use std::ops::Range;

#[cfg(feature = "cli")]
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::meaning::{Case, Setup, Symptom};
#[cfg(feature = "cli")]
use crate::diagnostic::Report;
#[cfg(feature = "cli")]
use crate::ir::Module;
#[cfg(feature = "cli")]
use crate::plan::Plan;

/// Into how many chunks a reduction first splits what it could remove, at most.
const FIRST_CHUNKS: usize = 16;

/// Numbers the things that a reduction could remove, and says which of them it removes this time.
pub(crate) struct Chooser {
    chosen: Range<usize>,
    offered: usize,
}

impl Chooser {
    fn take(&mut self) -> bool {
        self.offered += 1;
        self.chosen.contains(&(self.offered - 1))
    }
}

type Reduction<S> = (&'static str, fn(&mut S, &mut Chooser));

pub(crate) trait Subject: Clone + ToString + 'static {
    const REDUCTIONS: &'static [Reduction<Self>];
    /// Whether the reductions keep a valid subject valid by construction, so that a new fault is a bug in one.
    #[cfg(feature = "cli")]
    const STAYS_VALID: bool;

    /// What the checker says of `text`, as it would be read from a file. `None` if it cannot be read.
    #[cfg(feature = "cli")]
    fn check(text: &str) -> Option<Vec<Report>>;
}

#[cfg(feature = "cli")]
pub(crate) fn pass_names() -> Vec<&'static str> {
    let names = Module::REDUCTIONS.iter().map(|it| it.0).chain(Plan::REDUCTIONS.iter().map(|it| it.0));
    names.collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

/// What a reduction needs from its surroundings. An `Err` ends it.
#[cfg(feature = "cli")]
pub(crate) trait Judge {
    fn is_interesting(&mut self, text: &str, reports: &[Report]) -> Result<bool, String>;
    /// Takes the best result so far.
    fn keep(&mut self, text: &str, pass: &str) -> Result<(), String>;
}

#[cfg(feature = "cli")]
fn errors_by_rule(reports: &[Report]) -> FxHashMap<&'static str, usize> {
    let mut counts = FxHashMap::default();
    reports.iter().flat_map(Report::errors).for_each(|error| *counts.entry(error.rule().id()).or_default() += 1);
    counts
}

/// Shrinks `best`, which is interesting, with the reductions named in `only`, or all if that is empty.
/// No candidate that the judge sees has more errors of any rule than the best so far.
#[cfg(feature = "cli")]
pub(crate) fn reduce<S: Subject>(
    mut best: S,
    only: &[String],
    abort_on_invalid: bool,
    judge: &mut impl Judge,
) -> Result<(), String> {
    let hasher = std::hash::RandomState::new();
    let text = best.to_string();
    let (mut tried, mut allowed) =
        (FxHashSet::from_iter([hasher.hash_one(&text)]), errors_by_rule(&S::check(&text).unwrap_or_default()));
    let reductions: Vec<_> =
        S::REDUCTIONS.iter().filter(|it| only.is_empty() || only.iter().any(|name| name == it.0)).collect();
    // Every reduction gets its turn on large chunks before any tries small ones, since one that cannot help takes a test for each.
    let (mut idle, mut most_chunks, mut is_coarse) = (0, FIRST_CHUNKS, false);
    for &&(name, apply) in reductions.iter().cycle() {
        idle += 1;
        let attempt = |subject: &S, chosen| {
            let (mut candidate, mut chooser) = (subject.clone(), Chooser { chosen, offered: 0 });
            apply(&mut candidate, &mut chooser);
            (candidate, chooser.offered)
        };
        let mut chunk = attempt(&best, 0..0).1;
        while chunk > 0 {
            // From the end, so that a removal leaves the numbers of what is still to be tried as they are.
            let mut end = attempt(&best, 0..0).1;
            if end > chunk * most_chunks {
                is_coarse = true;
                break;
            }
            while end > 0 {
                let chosen = end.saturating_sub(chunk)..end;
                end = chosen.start;
                let candidate = attempt(&best, chosen).0;
                let text = candidate.to_string();
                if !tried.insert(hasher.hash_one(&text)) {
                    continue;
                }
                let is_no_worse = |reports: &Vec<Report>| {
                    errors_by_rule(reports).iter().all(|(rule, count)| allowed.get(rule) >= Some(count))
                };
                match S::check(&text).filter(is_no_worse) {
                    Some(reports) if judge.is_interesting(&text, &reports)? => {
                        judge.keep(&text, name)?;
                        (best, allowed, idle) = (candidate, errors_by_rule(&reports), 0);
                    }
                    None if abort_on_invalid && S::STAYS_VALID && allowed.is_empty() => {
                        return Err(format!("`{name}` made an invalid candidate"));
                    }
                    _ => {}
                }
            }
            chunk = if chunk == 1 { 0 } else { chunk.div_ceil(2) };
        }
        match idle >= reductions.len() {
            true if is_coarse => (idle, most_chunks, is_coarse) = (0, most_chunks * FIRST_CHUNKS, false),
            true => break,
            false => {}
        }
    }
    Ok(())
}
