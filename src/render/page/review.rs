//! All that a page shows: plans, the places where one is missing, and what an audit says of each loop.

use indexmap::IndexMap;
use serde::Serialize;

use crate::render::Entry;
use crate::text::Banner;

#[derive(Default)]
pub(crate) struct Review {
    pub entries: Vec<Entry>,
    pub gaps: Vec<Gap>,
    /// By the number that entries and gaps have. One that is not here is its loop's only chain.
    pub chains: Vec<Chain>,
    pub is_audit: bool,
    /// Whether the lines are those of a log that the user does not have.
    pub is_unsaved: bool,
    pub reports: Vec<LoopReport>,
    /// Each unit of an audit that was not wholly audited, with the reason.
    pub unchecked_units: Vec<(String, String)>,
}

/// One of the plans that LLVM has made for a loop, from pass to pass.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Chain {
    /// The chains of one loop have the same.
    pub group: usize,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Role {
    /// The one that LLVM has taken, or its last if the log does not show that.
    Main,
    Epilogue,
    NotTaken,
}

/// A plan that was skipped or is unreadable, a loop that has none, or a function that is invalid.
pub(crate) struct Gap {
    pub banner: Banner,
    pub line: usize,
    /// As an entry's.
    pub chain: usize,
    pub is_error: bool,
    pub what: &'static str,
    pub why: String,
}

#[derive(Default, Serialize)]
pub(crate) struct LoopReport {
    /// It is of a whole function, which this pass has changed.
    pub pass: Option<String>,
    pub place: String,
    pub function: Option<String>,
    pub factors: Option<String>,
    pub verdict: &'static str,
    /// The reason, the counterexample, or the number of inputs.
    pub details: String,
    pub blame: Option<String>,
    /// Why a wrong loop has none.
    #[serde(rename = "noBlame")]
    pub no_blame: Option<String>,
    /// The pass in that sentence.
    pub culprit: Option<String>,
    pub assumptions: Vec<String>,
    pub remarks: Vec<String>,
    /// From `first_line` on.
    pub source: Vec<String>,
    #[serde(rename = "firstLine")]
    pub first_line: usize,
    /// The file of those lines, unless it is the place's.
    #[serde(rename = "sourceFile")]
    pub source_file: Option<String>,
    /// Whether the loop goes on after them.
    #[serde(rename = "isCut")]
    pub is_cut: bool,
    /// Of the statement that made the difference.
    #[serde(rename = "guiltySourceLine")]
    pub guilty_source_line: Option<usize>,
    /// The lines of the log at which its plans start.
    #[serde(skip)]
    pub plan_lines: Vec<usize>,
    #[serde(skip)]
    pub guilty_line: Option<usize>,
    #[serde(skip)]
    pub guilty_recipe: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Item<'r> {
    Plan(&'r Entry),
    Gap(&'r Gap),
}

impl<'r> Item<'r> {
    pub fn banner(&self) -> &'r Banner {
        match self {
            Item::Plan(entry) => &entry.banner,
            Item::Gap(gap) => &gap.banner,
        }
    }

    pub fn line(&self) -> usize {
        match self {
            Item::Plan(entry) => entry.line,
            Item::Gap(gap) => gap.line,
        }
    }
}

impl Review {
    /// Each with its number, in the order of the file.
    pub(super) fn items(&self) -> Vec<(usize, Vec<Item<'_>>)> {
        let plans = self.entries.iter().map(|entry| (entry.chain, Item::Plan(entry)));
        let mut items: Vec<_> = plans.chain(self.gaps.iter().map(|gap| (gap.chain, Item::Gap(gap)))).collect();
        items.sort_by_key(|(chain, item)| (item.line(), *chain));
        let mut chains = IndexMap::<usize, Vec<Item>>::new();
        items.into_iter().for_each(|(chain, item)| chains.entry(chain).or_default().push(item));
        chains.into_iter().collect()
    }
}
