//! Plans for review: annotated text, JSON, DOT and SVG. Names from the input stay text in every format.

mod dot;
#[cfg(feature = "cli")]
mod entry;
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
pub(crate) use page::{Chain, Gap, LoopReport, Review, Role, page};
#[cfg(feature = "cli")]
pub(crate) use svg::svg_of;
#[cfg(feature = "cli")]
pub(crate) use terminal::{colour_diff, text};

#[cfg(feature = "cli")]
pub(crate) use entry::Entry;
