//! An audit's faults and gaps as SARIF 2.1.0, for annotations in code review.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::baseline::Standing;
use super::subject::Subject;
use crate::audit::identity::in_project;
use crate::audit::names::lasting;
use crate::audit::{Place, Unit, Verdict};

const OUTSIDE_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

struct Rule {
    id: &'static str,
    level: &'static str,
    title: &'static str,
    description: &'static str,
    help: &'static str,
}

const DIFFERENT: Rule = Rule {
    id: "different",
    level: "error",
    title: "Miscompiled code",
    description: "The code that a pass has made does not compute what the code before it does.",
    help: "The message has an input that shows it. Rewrite the code or keep the pass away from it, and report the fault: `vplanck audit --reduce DIR` makes a small test of it.",
};
const INVALID: Rule = Rule {
    id: "invalid",
    level: "error",
    title: "Invalid plan",
    description: "A plan that the loop vectorizer has made for the loop breaks a rule.",
    help: "`vplanck explain RULE` explains the rule, and `vplanck audit --html PAGE` shows the pass that broke it.",
};
const UNCHECKED: Rule = Rule {
    id: "unchecked",
    level: "warning",
    title: "Unchecked code",
    description: "The code that a pass has made could not be checked, so it may be right or wrong.",
    help: "The message has the reason. Try `--prove`, or accept it in the baseline.",
};
const NOT_AUDITED: Rule = Rule {
    id: "unit-not-audited",
    level: "warning",
    title: "Compile not audited",
    description: "Some or all of the vector code of a compile or a link was not audited.",
    help: "The message has the reason. Mend the command, or accept it in the baseline.",
};

/// Brackets would start a link, and braces a placeholder.
fn message(text: &str) -> Value {
    let escaped =
        text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}");
    json!({ "text": escaped })
}

/// A file outside the project has an absolute address.
fn location(file: &Path, line: usize, column: usize) -> Value {
    let relative = in_project(file);
    let file = if relative.starts_with("..") { relative.canonicalize().unwrap_or(file.into()) } else { relative };
    let uri = utf8_percent_encode(&file.to_string_lossy(), OUTSIDE_PATHS).to_string();
    let uri = if file.is_absolute() { format!("file://{uri}") } else { uri };
    let region = json!({ "startLine": line.max(1), "startColumn": column.max(1) });
    json!({ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": region } })
}

/// Clang counts a line's bytes, and `rustc` its characters.
fn location_at(place: &Place, unit: &Unit) -> Value {
    let (file, before) = (place.path(&unit.directory), place.column.saturating_sub(1));
    let text = std::fs::read(&file).unwrap_or_default();
    let line = text.split(|&byte| byte == b'\n').nth(place.line.saturating_sub(1)).unwrap_or_default();
    let line = line.get(..before).filter(|_| file.extension().is_none_or(|it| it != "rs")).map(String::from_utf8_lossy);
    location(&file, place.line, 1 + line.map_or(before, |it| it.trim_start_matches('\u{feff}').chars().count()))
}

#[derive(Default)]
pub(super) struct Sarif {
    results: Vec<Value>,
    /// How often each fingerprint has come, since no two results may have one.
    counts: FxHashMap<u64, usize>,
}

impl Sarif {
    /// With no subject, it is of the unit.
    pub fn add(&mut self, unit: &Unit, own: Option<&Subject>, text: &str, standing: Option<Standing>) {
        let rule = match own.map(|it| it.outcome.verdict) {
            Some(Verdict::Different) => DIFFERENT,
            Some(Verdict::Invalid) => INVALID,
            Some(_) => UNCHECKED,
            None => NOT_AUDITED,
        };
        let place = match (unit.run_line, own.and_then(|it| it.place)) {
            (None, Some(place)) => location_at(place, unit),
            (line, _) => location(Path::new(&unit.id.path), line.unwrap_or(1), 1),
        };
        let code = own.map(|it| (it.pass, it.symbol.map(lasting), it.fingerprint));
        let hash = xxhash_rust::xxh3::xxh3_64(json!([rule.id, unit.id.path, code]).to_string().as_bytes());
        let count = self.counts.entry(hash).and_modify(|count| *count += 1).or_insert(1);
        let mut result = json!({
            "ruleId": rule.id,
            "level": if standing == Some(Standing::Known) { "note" } else { rule.level },
            "message": message(text),
            "locations": [place],
            "partialFingerprints": { "primaryLocationLineHash": format!("{hash:016x}:{count}") },
        });
        if let Some(library) = own.and_then(|it| it.inlined_from) {
            result["relatedLocations"] = json!([location_at(library, unit)]);
        }
        if let Some(standing) = standing {
            result["baselineState"] = json!(if standing == Standing::Known { "unchanged" } else { "new" });
        }
        self.results.push(result);
    }

    pub fn text(&self) -> String {
        let rules = [DIFFERENT, INVALID, UNCHECKED, NOT_AUDITED].map(|rule| {
            json!({
                "id": rule.id,
                "shortDescription": { "text": rule.title },
                "fullDescription": { "text": rule.description },
                "help": { "text": rule.help },
                "defaultConfiguration": { "level": rule.level },
            })
        });
        let tool = json!({ "driver": { "name": "vplanck", "version": env!("CARGO_PKG_VERSION"), "rules": rules } });
        let run = json!({ "tool": tool, "columnKind": "unicodeCodePoints", "results": self.results });
        format!(
            "{:#}\n",
            json!({ "$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run] })
        )
    }
}
