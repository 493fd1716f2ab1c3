//! How much a message shows.

use std::borrow::Cow;

/// Faults past this many are counted in a rendered report, and get no explaining path.
pub(crate) const MOST_EXPLAINED: usize = 50;

/// Users' text, cut and cleaned so that it can be quoted in a one-line message.
pub(crate) fn excerpt(text: &str) -> Cow<'_, str> {
    const MOST_CHARS: usize = 80;
    if text.len() <= MOST_CHARS && !text.contains(char::is_control) {
        return text.into();
    }
    let mut chars = text.chars().map(|c| if c.is_control() { '\u{fffd}' } else { c });
    let kept: String = chars.by_ref().take(MOST_CHARS).collect();
    if chars.next().is_some() { kept + "…" } else { kept }.into()
}
