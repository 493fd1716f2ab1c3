//! The vectorizer's remarks, sorted into the loops that they are about.

use serde::{Deserialize, Serialize};
use yaml_rust2::{Yaml, YamlLoader};

/// A place in the user's source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Place {
    pub file: String,
    pub line: usize,
    pub column: usize,
}

/// What LLVM says of one loop that it has looked at.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Looked {
    pub function: Option<String>,
    pub source: Option<Place>,
    /// The loop's first lines in the source, from that place on.
    pub text: Vec<String>,
    pub remarks: Vec<String>,
    /// The VF and UF, unless the loop was left alone.
    pub factors: Option<(String, u32)>,
}

struct Remark {
    function: Option<String>,
    place: Option<Place>,
    message: String,
    is_success: bool,
    /// Nothing more is said of its loop.
    is_last: bool,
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
    })
}

fn factors(message: &str) -> (String, u32) {
    let value = |label: &str| message.split_once(label).and_then(|(_, rest)| rest.split([',', ')']).next());
    let uf = value("interleaved count: ").and_then(|count| count.parse().ok());
    (value("vectorization width: ").unwrap_or("1").into(), uf.unwrap_or(1))
}

fn by_loop(remarks: impl Iterator<Item = Remark>) -> Vec<Looked> {
    let (mut loops, mut is_open) = (Vec::<Looked>::new(), false);
    for remark in remarks {
        let mut looked = loops.pop_if(|last| is_open && last.function == remark.function).unwrap_or_default();
        looked.function = remark.function;
        // Earlier remarks point at the instruction that is in the way, and the last at the loop.
        looked.source = remark.place.or(looked.source);
        looked.factors = remark.is_success.then(|| factors(&remark.message));
        looked.remarks.push(remark.message);
        loops.push(looked);
        is_open = !remark.is_last;
    }
    loops
}

/// From an optimization record. One that a crash has cut short gives what it has.
pub(super) fn from_records(yaml: &str) -> Vec<Looked> {
    by_loop(yaml.split("\n...\n").filter_map(record))
}

/// From the messages of `rustc`.
pub(super) fn from_notes(messages: &str) -> Vec<Looked> {
    by_loop(messages.lines().filter_map(note))
}
