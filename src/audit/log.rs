//! The audit log: all that was captured, as one text. Verdicts come from it alone, so a saved log gives the same ones.
//!
//! After the first line, a line that starts with `@@ ` holds an entry in JSON. The lines of IR that follow `before`
//! and `after` start with `|`. Plans stand as LLVM prints them.

use serde::{Deserialize, Serialize};

use super::remarks::Looked;
use crate::ReadError;
use crate::text::{Dump, Finder, content_of};

const TITLE: &str = "vplanck audit log, version ";
const VERSION: &str = "1";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// The source that was compiled.
    pub file: String,
    pub command: Vec<String>,
    pub reorders_floats: bool,
    /// Why there are no plans, if there cannot be any.
    pub no_plans: Option<String>,
    /// How the compiler ended, if it crashed.
    pub crash: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Entry {
    Unit(Origin),
    Loop(Looked),
    Before(String),
    After(String),
}

/// A module with one definition, and the line of the log before its first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Snapshot {
    pub text: String,
    pub line: usize,
}

/// A function as it entered the vectorizer, and as it left.
#[derive(Clone, Debug, Default)]
pub(crate) struct Passage {
    pub function: String,
    pub before: Snapshot,
    pub after: Option<Snapshot>,
}

/// What was captured of one run of a compiler.
#[derive(Clone, Debug, Default)]
pub(crate) struct Unit {
    pub origin: Origin,
    pub loops: Vec<Looked>,
    pub passages: Vec<Passage>,
    pub dumps: Vec<Dump>,
}

pub(crate) fn first_line() -> String {
    format!("{TITLE}{VERSION}\n")
}

pub(crate) fn is_log(text: &str) -> bool {
    text.lines().take(64).any(|line| content_of(line).starts_with(TITLE))
}

impl Entry {
    /// `ir` follows it.
    pub fn write(&self, ir: &str, log: &mut String) {
        log.extend(["@@ ", &serde_json::to_string(self).unwrap_or_default(), "\n"]);
        ir.lines().for_each(|line| log.extend(["|", line, "\n"]));
    }
}

pub(crate) fn read(text: &str) -> Result<Vec<Unit>, ReadError> {
    let (mut units, mut finder) = (Vec::<Unit>::new(), Finder::default());
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        let content = content_of(line);
        let is_own = content.starts_with("@@ ") || content.starts_with('|');
        let ended = finder.push(if is_own { "\n" } else { line }).or_else(|| is_own.then(|| finder.finish()).flatten());
        if let Some(unit) = units.last_mut() {
            unit.dumps.extend(ended);
        }
        if content.starts_with(TITLE) && content.contains('\r') {
            return Err(ReadError::at_line(number, "lines must end in LF or CRLF, not in CR alone"));
        } else if let Some(version) = content.strip_prefix(TITLE).filter(|&version| version != VERSION) {
            let message =
                format!("this audit log has version {version}, and only version {VERSION} is known; upgrade vplanck");
            return Err(ReadError::at_line(number, message));
        } else if let Some(json) = content.strip_prefix("@@ ") {
            let entry = serde_json::from_str(json)
                .map_err(|error| ReadError::at_line(number, format!("a damaged entry: {error}")))?;
            add(&mut units, entry, number).ok_or_else(|| ReadError::at_line(number, "this entry is out of place"))?;
        } else if let Some(ir) = content.strip_prefix('|') {
            let passage = units.last_mut().and_then(|unit| unit.passages.last_mut());
            let passage = passage.ok_or_else(|| ReadError::at_line(number, "this IR belongs to no function"))?;
            passage.after.as_mut().unwrap_or(&mut passage.before).text.extend([ir, "\n"]);
        }
    }
    if let Some(unit) = units.last_mut() {
        unit.dumps.extend(finder.finish());
    }
    Ok(units)
}

fn add(units: &mut Vec<Unit>, entry: Entry, line: usize) -> Option<()> {
    let snapshot = Snapshot { text: String::new(), line };
    match entry {
        Entry::Unit(origin) => units.push(Unit { origin, ..Unit::default() }),
        Entry::Loop(looked) => units.last_mut()?.loops.push(looked),
        Entry::Before(function) => units.last_mut()?.passages.push(Passage { function, before: snapshot, after: None }),
        Entry::After(function) => {
            units.last_mut()?.passages.last_mut().filter(|it| it.function == function)?.after = Some(snapshot);
        }
    }
    Some(())
}
