//! A plan, and its place in a file.

use crate::plan::Plan;
use crate::text::Banner;

pub(crate) struct Entry {
    pub banner: Banner,
    /// Among the file's plans, or for IR among its loops.
    pub index: usize,
    pub line: usize,
    pub loop_name: Option<String>,
    /// The entry that it has come from, by its position.
    pub parent: Option<usize>,
    /// A plan that could not be read stands between that one and this.
    pub is_after_gap: bool,
    /// The entries and gaps of one plan's run through the passes have the same number.
    pub chain: usize,
    /// Why a built plan got no further.
    pub stop: Option<String>,
    pub plan: Plan,
    pub notes: Vec<String>,
}

impl Entry {
    /// The banner and the notes, as they stand before a printed plan.
    pub fn heading(&self) -> String {
        let banner = (self.banner != Banner::default()).then(|| format!("{}\n", self.banner));
        banner.into_iter().chain(self.notes.iter().map(|note| format!("; {note}\n"))).collect()
    }
}
