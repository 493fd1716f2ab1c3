//! Plans for review: annotated text, JSON, DOT and SVG. Names from the input stay text in every format.

mod dot;
mod json;
mod layout;
#[cfg(feature = "cli")]
mod page;
mod svg;
#[cfg(feature = "cli")]
mod terminal;
mod view;

pub use dot::{dominators_dot, dot};
pub use json::json;
pub use layout::TooLarge;
pub use svg::{dominators_svg, svg};

#[cfg(feature = "cli")]
pub(crate) use json::entry_json;
#[cfg(feature = "cli")]
pub(crate) use page::{Gap, LoopReport, Review, page};
#[cfg(feature = "cli")]
pub(crate) use svg::svg_of;
#[cfg(feature = "cli")]
pub(crate) use terminal::{colour_diff, text};

#[cfg(feature = "cli")]
use crate::plan::Plan;
#[cfg(feature = "cli")]
use crate::text::Banner;

/// A plan, and its place in a file.
#[cfg(feature = "cli")]
pub(crate) struct Entry {
    pub banner: Banner,
    /// Among the file's plans, or for IR among its loops.
    pub index: usize,
    pub line: usize,
    pub loop_name: Option<String>,
    /// Whether the entry before is the same loop, a pass earlier.
    pub follows: bool,
    /// A plan that could not be read stands between that one and this.
    pub is_after_gap: bool,
    /// The entries and gaps of one loop's run through the passes have the same number.
    pub chain: usize,
    /// Why a built plan got no further.
    pub stop: Option<String>,
    pub plan: Plan,
    pub notes: Vec<String>,
}

#[cfg(feature = "cli")]
impl Entry {
    /// The banner and the notes, as they stand before a printed plan.
    pub fn heading(&self) -> String {
        let banner = (self.banner != Banner::default()).then(|| format!("{}\n", self.banner));
        banner.into_iter().chain(self.notes.iter().map(|note| format!("; {note}\n"))).collect()
    }
}
