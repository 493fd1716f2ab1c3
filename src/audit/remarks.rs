//! The vectorizer's remarks, sorted into the loops that they are about.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use yaml_rust2::{Yaml, YamlLoader};

use super::dumps::text_in;

/// A place in a source file. `Display` gives `file:line:column`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Place {
    /// As the compiler spells it. See [`path`](Self::path).
    pub file: String,
    /// From 1.
    pub line: usize,
    /// From 1, or 0 if it is not known.
    pub column: usize,
}

impl Place {
    /// Its file, for a unit that ran in `directory`. Clang leaves out the folders that a file's name shares with that.
    pub fn path(&self, directory: &Path) -> std::path::PathBuf {
        directory
            .ancestors()
            .map(|folder| folder.join(&self.file))
            .find(|it| it.is_file())
            .unwrap_or_else(|| directory.join(&self.file))
    }
}

impl From<crate::ir::SourcePlace> for Place {
    fn from(place: crate::ir::SourcePlace) -> Place {
        Place { file: place.file, line: place.line, column: place.column }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// What LLVM says of one loop that it has looked at.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LoopRemarks {
    pub function: Option<String>,
    pub source: Option<Place>,
    /// The loop's first lines in the source, from that place on. A baseline knows it by them.
    pub text: Vec<String>,
    /// Its lines after those, and whether there are still more.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more_text: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cut: bool,
    pub remarks: Vec<String>,
    /// The VF and UF, unless the loop was left alone.
    pub factors: Option<(String, u32)>,
    /// Whether LLVM got as far as making plans for it.
    #[serde(skip)]
    pub has_plans: bool,
}

struct Remark {
    function: Option<String>,
    place: Option<Place>,
    message: String,
    is_success: bool,
    /// Nothing more is said of its loop.
    is_last: bool,
    /// It weighs the costs of plans.
    is_on_costs: bool,
}

fn record(document: &str) -> Option<Remark> {
    let (tag, fields) = document.split_once('\n')?;
    let fields = YamlLoader::load_from_str(fields).ok()?.pop()?;
    let text = |value: &Yaml| value.as_str().map(String::from).or(value.as_i64().map(|number| number.to_string()));
    let number = |name: &str| usize::try_from(fields["DebugLoc"][name].as_i64()?).ok();
    let place =
        || Some(Place { file: text(&fields["DebugLoc"]["File"])?, line: number("Line")?, column: number("Column")? });
    let pieces = fields["Args"].as_vec()?.iter().filter_map(|piece| text(piece.as_hash()?.front()?.1));
    let (name, is_success) = (fields["Name"].as_str()?, tag.contains("Passed"));
    Some(Remark {
        function: text(&fields["Function"]),
        place: place().filter(|place| place.line > 0),
        message: pieces.collect(),
        is_success,
        is_last: is_success
            || name == "AllDisabled"
            || (tag.contains("Missed") && name != "VectorizationNotBeneficial"),
        is_on_costs: name.contains("Beneficial"),
    })
}

/// `note: lib.rs:3:5 loop-vectorize (success): vectorized loop ...`
fn note(line: &str) -> Option<Remark> {
    let (place, rest) = line.strip_prefix("note: ")?.split_once(" loop-vectorize (")?;
    let (outcome, message) = rest.split_once("): ")?;
    let (rest, column) = place.rsplit_once(':')?;
    let (file, line) = rest.rsplit_once(':')?;
    let place = Place { file: file.into(), line: line.parse().ok()?, column: column.parse().ok()? };
    let awaits_more = message.contains("vectorization is not beneficial");
    Some(Remark {
        function: None,
        place: Some(place).filter(|place| place.line > 0),
        message: message.into(),
        is_success: outcome == "success",
        is_last: outcome != "analysis" && !awaits_more,
        is_on_costs: awaits_more,
    })
}

/// `remark: a.c:3:5: vectorized loop ...`, which says neither its function nor its kind.
fn plain_remark(line: &str) -> Option<Remark> {
    let (place, message) = line.strip_prefix("remark: ")?.split_once(": ")?;
    let outcome = if message.starts_with("vectorized ") || message.starts_with("interleaved loop") {
        "success"
    } else if message.starts_with("loop not vectorized: ") || message.contains("is beneficial but") {
        "analysis"
    } else {
        "missed"
    };
    note(&format!("note: {place} loop-vectorize ({outcome}): {message}"))
}

fn factors(message: &str) -> (String, u32) {
    let value = |label: &str| message.split_once(label).and_then(|(_, rest)| rest.split([',', ')']).next());
    let uf = value("interleaved count: ").and_then(|count| count.parse().ok());
    (value("vectorization width: ").unwrap_or("1").into(), uf.unwrap_or(1))
}

fn by_loop(remarks: impl Iterator<Item = Remark>) -> Vec<LoopRemarks> {
    let (mut loops, mut is_open) = (Vec::<LoopRemarks>::new(), false);
    for remark in remarks {
        // This comes after the word that the loop was vectorized.
        if let Some(last) = loops.last_mut().filter(|_| remark.message.contains("vector loop never executes")) {
            last.remarks.push(remark.message);
            continue;
        }
        let mut remarks = loops.pop_if(|last| is_open && last.function == remark.function).unwrap_or_default();
        remarks.function = remark.function;
        // Earlier remarks point at the instruction that is in the way, and the last at the loop.
        remarks.source = remark.place.or(remarks.source);
        remarks.factors = remark.is_success.then(|| factors(&remark.message));
        remarks.has_plans |= remark.is_success || remark.is_on_costs;
        remarks.remarks.push(remark.message);
        loops.push(remarks);
        is_open = !remark.is_last;
    }
    loops
}

/// From an optimization record. One that a crash has cut short gives what it has.
pub(super) fn from_records(yaml: &str) -> Vec<LoopRemarks> {
    by_loop(yaml.split("\n...\n").filter_map(record))
}

/// From the messages of `rustc`, or of an `opt` that keeps no record.
pub(super) fn from_messages(messages: &str) -> Vec<LoopRemarks> {
    let mut is_too_costly = false;
    by_loop(messages.lines().filter_map(|line| {
        let Some(mut remark) = plain_remark(line) else { return note(line) };
        // That interleaving does not pay is the last word only on a loop whose vectors do not pay either.
        remark.is_last &= is_too_costly || !remark.message.contains("interleaving is not beneficial");
        is_too_costly = remark.is_on_costs;
        Some(remark)
    }))
}

const MOST_QUOTED_LINES: usize = 80;

/// Gives each loop its text. The compiler ran in `directory`.
pub(super) fn quote_sources(loops: &mut [LoopRemarks], directory: &Path) {
    let mut files = BTreeMap::<String, Vec<String>>::new();
    for remarks in loops {
        let Some(place) = &remarks.source else { continue };
        let read = || {
            let path = place.path(directory);
            let text = if path.is_file() { text_in(&path) } else { None };
            text.unwrap_or_default().lines().map(String::from).collect()
        };
        let lines = files.entry(place.file.clone()).or_insert_with(read);
        let from_loop = lines.get(place.line - 1..).unwrap_or_default();
        remarks.text = statement(from_loop);
        let rest = &from_loop[remarks.text.len()..length_by_braces(from_loop).max(remarks.text.len())];
        remarks.more_text = rest.iter().take(MOST_QUOTED_LINES).map(|line| shortened(line)).collect();
        remarks.is_cut = rest.len() > MOST_QUOTED_LINES;
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn shortened(line: &str) -> String {
    const MOST_COLUMNS: usize = 400;
    line.chars().take(MOST_COLUMNS).collect()
}

/// How many lines the loop has: while a brace is open, or they are indented further.
fn length_by_braces(lines: &[String]) -> usize {
    let (mut open, mut length) = (0, 0);
    for (line, number) in lines.iter().take(2 * MOST_QUOTED_LINES).zip(1..) {
        let code = line.split("//").next().unwrap_or_default().trim();
        let is_inside = number == 1 || open > 0 || indent(line) > indent(&lines[0]) || (number == 2 && code == "{");
        if open <= 0 && (code.is_empty() || code.starts_with('#')) {
            continue;
        } else if !is_inside {
            break;
        }
        open += code.matches('{').count() as isize - code.matches('}').count() as isize;
        length = number;
    }
    length
}

/// The first line, those after it that are indented further, and a closing brace.
fn statement(lines: &[String]) -> Vec<String> {
    const MOST_LINES: usize = 12;
    let mut lines = lines.iter().take(MOST_LINES).peekable();
    let Some(first) = lines.next() else { return Vec::new() };
    let mut all = vec![first];
    while let Some(line) = lines.next_if(|line| indent(line) > indent(first) || line.trim() == "{") {
        all.push(line);
    }
    all.extend(lines.next_if(|line| indent(line) == indent(first) && line.trim_start().starts_with('}')));
    all.into_iter().map(|line| shortened(line)).collect()
}
