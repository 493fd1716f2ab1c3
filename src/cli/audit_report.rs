//! Writes an audit's verdicts as they come, and the summary at the end.

use std::fmt::Write;

use serde_json::{Value, json};

use super::args::AuditFormat;
use super::baseline::{Baseline, Standing};
use super::output::{Fatal, Output, Status, count};
use super::sarif;
use super::summary::Summary;
use crate::audit::names::is_named;
use crate::audit::{Loop, Unit, Verdict};
use crate::diagnostic::excerpt;
use crate::run::Class;

pub(super) struct Reporter<'a> {
    format: AuditFormat,
    /// The functions that the user has named, and those of them that no loop has matched yet.
    pub functions: &'a [String],
    unmatched: Vec<&'a str>,
    allowed: &'a [Class],
    pub baseline: Option<Baseline>,
    pub lists_scalar: bool,
    summary: Summary,
    counts: Counts,
    notes: Vec<String>,
    sarif_results: Vec<Value>,
}

#[derive(Default)]
struct Counts {
    loops: usize,
    unlisted: usize,
    units: usize,
    cached_units: usize,
    unchecked_units: usize,
    units_without_vectorizer: usize,
    lone_libraries: usize,
    /// Loops and units that are unchecked, and that no baseline excuses.
    gaps: usize,
}

impl<'a> Reporter<'a> {
    pub fn new(format: AuditFormat, functions: &'a [String], allowed: &'a [Class]) -> Self {
        let (summary, counts, notes, sarif_results) = Default::default();
        let unmatched = functions.iter().map(String::as_str).collect();
        Reporter {
            format,
            functions,
            unmatched,
            allowed,
            baseline: None,
            lists_scalar: true,
            summary,
            counts,
            notes,
            sarif_results,
        }
    }

    pub fn unit(&mut self, unit: &Unit, out: &mut Output) -> Result<(), Fatal> {
        if let Some(why) = unit.no_plans.as_ref().filter(|why| !self.notes.contains(why)) {
            out.log(format!("note: {why}, so the IR before and after is compared, and no pass can be named"));
            self.notes.push(why.clone());
        }
        self.counts.units += 1;
        self.counts.cached_units += usize::from(unit.is_cached);
        self.counts.units_without_vectorizer += usize::from(unit.is_vectorizer_off);
        self.counts.lone_libraries += usize::from(unit.is_lone_library);
        unit.loops.iter().try_for_each(|own| self.one_loop(unit, own, out))?;
        unit.unchecked.iter().try_for_each(|why| self.unchecked_unit(unit, why, out))
    }

    fn unchecked_unit(&mut self, unit: &Unit, why: &str, out: &mut Output) -> Result<(), Fatal> {
        let standing = self.baseline.as_mut().map(|it| it.compare(&unit.file, None, Verdict::Skipped));
        if standing != Some(Standing::Known) {
            self.counts.gaps += 1;
            if unit.has_failed {
                out.complain(format!("{}: {why}", place_of(unit)));
            }
        }
        self.counts.unchecked_units += 1;
        match self.format {
            AuditFormat::Json => {
                let record = json!({ "function": null, "verdict": Verdict::Skipped, "reason": why, "diagnostics": [] });
                out.write(&json_line(record, unit, "unit", self.counts.unchecked_units - 1, unit.run_line, standing))
            }
            AuditFormat::Sarif => {
                self.sarif_results.push(sarif::result(unit, None, why, standing));
                Ok(())
            }
            AuditFormat::Human => {
                // A failure that is not among the errors gets the compiler's first words here.
                let lines: Vec<_> = why.lines().take(if unit.has_failed { 1 } else { 2 }).collect();
                out.write(&format!(
                    "{}: {}unchecked: {}\n",
                    place_of(unit),
                    mark(standing),
                    lines.join(" ").trim_end_matches(':')
                ))
            }
        }
    }

    fn one_loop(&mut self, unit: &Unit, own: &Loop, out: &mut Output) -> Result<(), Fatal> {
        let verdict = own.outcome.verdict;
        self.unmatched.retain(|wanted| !own.function.as_ref().is_some_and(|name| is_named(name, wanted)));
        self.summary.add(&own.outcome, verdict != Verdict::Scalar);
        self.counts.loops += 1;
        let standing = self
            .baseline
            .as_mut()
            .map(|it| it.compare(&unit.file, Some(own.name.as_deref().unwrap_or_default()), verdict));
        if standing != Some(Standing::Known) {
            out.raise(own.outcome.status_allowing(self.allowed));
            self.counts.gaps += usize::from(verdict == Verdict::Skipped);
        }
        match self.format {
            AuditFormat::Json => {
                let record = serde_json::to_value(own).map_err(|error| error.to_string())?;
                let line = own.source.as_ref().map(|place| place.line).or(unit.run_line);
                return out.write(&json_line(record, unit, "loop", self.counts.loops - 1, line, standing));
            }
            AuditFormat::Sarif if verdict.is_right() || verdict == Verdict::Scalar => {}
            AuditFormat::Sarif => self.sarif_results.push(sarif::result(
                unit,
                Some(own),
                &format!("{}: {}", heading(own), own.explanation),
                standing,
            )),
            AuditFormat::Human
                if verdict == Verdict::Scalar && !self.lists_scalar && standing != Some(Standing::Better) =>
            {
                self.counts.unlisted += 1
            }
            AuditFormat::Human => {
                let place =
                    own.place().filter(|_| unit.run_line.is_none()).map_or_else(|| place_of(unit), ToString::to_string);
                let (first, rest) = own.explanation.split_once('\n').unwrap_or((&own.explanation, ""));
                let mut text = format!("{place}: {}: {}{first}\n", heading(own), mark(standing));
                if let Some(library) = own.source.as_ref().filter(|_| own.inlined_at.is_some()) {
                    _ = writeln!(text, "  inlined from {library}");
                }
                text.extend(rest.lines().filter(|_| standing != Some(Standing::Known)).flat_map(|line| [line, "\n"]));
                return out.write(&text);
            }
        }
        Ok(())
    }

    fn totals(&self) -> String {
        let counts = &self.counts;
        let mut text = if counts.loops > 0 { self.summary.text("loop", "left scalar") } else { String::new() };
        if counts.unlisted > 0 {
            text += "`--list-scalar` lists the loops that were left scalar.\n";
        }
        if counts.unchecked_units > 0 {
            _ = writeln!(text, "{} of {} not wholly audited", counts.unchecked_units, count(counts.units, "unit"));
        }
        if counts.cached_units > 0 {
            _ = writeln!(text, "{} of {} from the cache", counts.cached_units, count(counts.units, "unit"));
        }
        if let Some(baseline) = &self.baseline {
            let Baseline { new, known, better, .. } = baseline;
            _ = writeln!(
                text,
                "against the baseline: {new} new, {known} known, {better} better, {} gone",
                baseline.gone()
            );
        }
        text
    }

    pub fn finish(self, strict: bool, out: &mut Output) -> Result<(), Fatal> {
        match self.format {
            AuditFormat::Human => out.write(&self.totals())?,
            AuditFormat::Sarif => out.write(&sarif::log(&self.sarif_results))?,
            AuditFormat::Json => {}
        }
        let counts = &self.counts;
        if counts.lone_libraries == counts.units && counts.units > 0 {
            out.log("note: a Rust library's inline and generic functions are compiled only in the crates that call them; audit one of those too");
        }
        if strict && counts.gaps > 0 {
            out.raise(Status::Unchecked);
            if counts.unchecked_units > 0 {
                return Ok(());
            }
        }
        let (is_all_audited, has_vector_code) = (counts.unchecked_units == 0, self.summary.has_vector_code());
        if !has_vector_code && is_all_audited && counts.units_without_vectorizer > 0 {
            return Err(
                "no loop was checked: the vectorizer is off; it needs `-O2` or higher, or cargo's `--release`".into()
            );
        }
        if let Some(name) = self.unmatched.first() {
            return Err(format!("no function named `{name}` has a loop that the vectorizer looked at").into());
        }
        match (counts.loops, counts.units) {
            (0, 0) => Err("no loop was checked: the command takes no source through LLVM's passes".into()),
            (0, _) if is_all_audited => Err("no loop was checked: the vectorizer found none".into()),
            _ if !has_vector_code && is_all_audited => Err("nothing was checked: LLVM left every loop scalar".into()),
            _ => self.summary.finish(false, strict && counts.gaps > 0, out),
        }
    }
}

fn json_line(
    mut record: Value,
    unit: &Unit,
    kind: &str,
    index: usize,
    line: Option<usize>,
    standing: Option<Standing>,
) -> String {
    for (key, value) in [
        ("file", json!(unit.file)),
        ("kind", json!(kind)),
        ("index", json!(index)),
        ("line", json!(line.unwrap_or(0))),
        ("pass", Value::Null),
    ] {
        record[key] = value;
    }
    if let Some(line) = unit.run_line {
        record["run_line"] = json!(line);
    }
    if let Some(standing) = standing {
        record["known"] = json!(standing == Standing::Known);
    }
    format!("{record}\n")
}

fn mark(standing: Option<Standing>) -> &'static str {
    match standing {
        Some(Standing::Known) => "known: ",
        Some(Standing::Better) => "better: ",
        Some(Standing::New) => "new: ",
        Some(Standing::Fine) | None => "",
    }
}

fn place_of(unit: &Unit) -> String {
    unit.run_line.map_or_else(|| unit.file.clone(), |line| format!("{}:{line}: RUN", unit.file))
}

/// `loop in 'f', VF 4, UF 2`.
fn heading(own: &Loop) -> String {
    let mut text = "loop".to_owned();
    if let Some(header) = own.header.as_ref().filter(|_| own.source.is_none()) {
        _ = write!(text, " `%{}`", excerpt(header));
    }
    if let Some(name) = &own.name {
        _ = write!(text, " in '{}'", excerpt(name));
    }
    if let (Some(vf), Some(uf)) = (&own.vf, own.uf) {
        _ = write!(text, ", VF {vf}, UF {uf}");
    }
    text
}
