//! An audit's faults and gaps as SARIF 2.1.0, for annotations in code review.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::baseline::Standing;
use super::subject::Subject;
use crate::audit::{Place, Unit, Verdict};

const OUTSIDE_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

const RULES: [(&str, &str, &str); 4] = [
    ("different", "error", "The code that a pass has made does not compute what the code before it does."),
    ("invalid", "error", "A plan of the loop breaks a rule."),
    ("unchecked", "warning", "The code that a pass has made could not be checked."),
    ("unit-not-audited", "warning", "A compile was not wholly audited."),
];

/// Brackets would start a link, and braces a placeholder.
fn message(text: &str) -> Value {
    let escaped =
        text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}");
    json!({ "text": escaped })
}

fn location(file: &Path, line: Option<usize>, column: usize) -> Value {
    let current = std::env::current_dir().unwrap_or_default();
    let file = file.strip_prefix(current).unwrap_or(file);
    let uri = utf8_percent_encode(&file.to_string_lossy(), OUTSIDE_PATHS).to_string();
    let mut physical =
        json!({ "artifactLocation": { "uri": if file.is_absolute() { format!("file://{uri}") } else { uri } } });
    if let Some(line) = line {
        physical["region"] = json!({ "startLine": line.max(1), "startColumn": column.max(1) });
    }
    json!({ "physicalLocation": physical })
}

/// With no subject, it is of the unit.
pub(super) fn result(unit: &Unit, own: Option<&Subject>, text: &str, standing: Option<Standing>) -> Value {
    let (rule, level, _) = RULES[match own.map(|it| it.outcome.verdict) {
        Some(Verdict::Different) => 0,
        Some(Verdict::Invalid) => 1,
        Some(_) => 2,
        None => 3,
    }];
    let at = |place: &Place| location(&place.path(&unit.directory), Some(place.line), place.column);
    let place = match own.and_then(|it| it.place) {
        _ if unit.run_line.is_some() => location(Path::new(&unit.file), unit.run_line, 1),
        Some(place) => at(place),
        None => location(&unit.directory.join(&unit.file), None, 0),
    };
    let level = if standing == Some(Standing::Known) { "note" } else { level };
    let mut result = json!({ "ruleId": rule, "level": level, "message": message(text), "locations": [place] });
    if let Some(library) = own.and_then(|it| it.inlined_from) {
        result["relatedLocations"] = json!([at(library)]);
    }
    if let Some(standing) = standing {
        result["baselineState"] = json!(if standing == Standing::Known { "unchanged" } else { "new" });
    }
    result
}

pub(super) fn log(results: &[Value]) -> String {
    let rules = RULES.map(|(id, level, text)| json!({ "id": id, "shortDescription": { "text": text }, "defaultConfiguration": { "level": level } }));
    let tool = json!({ "driver": { "name": "vplanck", "version": env!("CARGO_PKG_VERSION"), "rules": rules } });
    format!("{:#}\n", json!({ "version": "2.1.0", "runs": [{ "tool": tool, "results": results }] }))
}
