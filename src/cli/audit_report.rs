//! Writes an audit's verdicts as they come, and the summary at the end.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde_json::{Value, json};

use super::args::AuditFormat;
use super::baseline::{Baseline, Comparison, Shift, Standing};
use super::output::{Fatal, Output, Status, count};
use super::sarif::Sarif;
use super::subject::Subject;
use super::summary::Summary;
use crate::audit::names::is_named;
use crate::audit::{Unit, Verdict};
use crate::run::Class;

pub(super) struct Reporter<'a> {
    format: AuditFormat,
    /// The functions that the user has named, and those of them that no loop has matched yet.
    pub functions: &'a [String],
    unmatched: Vec<&'a str>,
    allowed: &'a [Class],
    pub baseline: Option<Baseline>,
    pub lists_scalar: bool,
    /// Of the loops, of the changed functions, and of both.
    loops: Summary,
    changes: Summary,
    summary: Summary,
    passes: BTreeSet<String>,
    counts: Counts,
    notes: Vec<String>,
    sarif: Sarif,
    /// It gets a record if no unit has any, since an empty baseline may be a damaged one.
    first_unit: Option<Unit>,
}

#[derive(Default)]
struct Counts {
    loops: usize,
    changes: usize,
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
        let (loops, changes, summary, passes, counts, notes, sarif) = Default::default();
        let unmatched = functions.iter().map(String::as_str).collect();
        Reporter {
            format,
            functions,
            unmatched,
            allowed,
            baseline: None,
            lists_scalar: true,
            loops,
            changes,
            summary,
            passes,
            counts,
            notes,
            sarif,
            first_unit: None,
        }
    }

    pub fn unit(&mut self, unit: &Unit, out: &mut Output) -> Result<(), Fatal> {
        if let Some(why) = unit.no_plans.as_ref().filter(|why| !self.notes.contains(why)) {
            out.log(format!(
                "note: {why}, so the IR before and after is compared, and no transform of a plan can be blamed"
            ));
            self.notes.push(why.clone());
        }
        self.counts.units += 1;
        self.counts.cached_units += usize::from(unit.is_cached);
        self.counts.units_without_vectorizer += usize::from(unit.is_vectorizer_off);
        self.counts.lone_libraries += usize::from(unit.is_lone_library);
        self.passes.extend(unit.passes.iter().cloned());
        if self.first_unit.is_none() {
            self.first_unit = Some(unit.clone());
        }
        let subjects: Vec<Subject> =
            unit.loops.iter().map(Into::into).chain(unit.changes.iter().map(Into::into)).collect();
        let records = unit.loops.iter().map(|own| json!(own)).chain(unit.changes.iter().map(|own| json!(own)));
        let mut comparisons =
            self.baseline.as_mut().map(|it| it.compare(unit, &subjects)).unwrap_or_default().into_iter();
        for (own, record) in subjects.iter().zip(records) {
            self.subject(unit, own, record, comparisons.next(), out)?;
        }
        unit.unchecked.iter().try_for_each(|why| self.unchecked_unit(unit, why, out))
    }

    fn unchecked_unit(&mut self, unit: &Unit, why: &str, out: &mut Output) -> Result<(), Fatal> {
        let standing = self.baseline.as_mut().map(|it| it.compare_gap(unit, why));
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
                self.sarif.add(unit, None, why, standing);
                Ok(())
            }
            AuditFormat::Human if standing == Some(Standing::Known) && !self.lists_scalar => Ok(()),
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

    /// `record` has its fields for JSON.
    fn subject(
        &mut self,
        unit: &Unit,
        own: &Subject,
        mut record: Value,
        comparison: Option<Comparison>,
        out: &mut Output,
    ) -> Result<(), Fatal> {
        let verdict = own.outcome.verdict;
        self.unmatched.retain(|wanted| !own.symbol.is_some_and(|name| is_named(name, wanted)));
        let (kind, summary, count) = match own.is_loop() {
            true => ("loop", &mut self.loops, &mut self.counts.loops),
            false => ("function", &mut self.changes, &mut self.counts.changes),
        };
        let index = std::mem::replace(count, *count + 1);
        for summary in [summary, &mut self.summary] {
            summary.add(own.outcome, verdict != Verdict::Scalar);
        }
        let (standing, shift) = (comparison.as_ref().map(|it| it.standing), comparison.and_then(|it| it.shift));
        let is_listed = match standing {
            _ if self.lists_scalar => true,
            Some(standing) => standing == Standing::New || shift.is_some(),
            None => verdict != Verdict::Scalar,
        };
        if standing != Some(Standing::Known) {
            out.raise(own.outcome.status_allowing(self.allowed));
            self.counts.gaps += usize::from(verdict == Verdict::Skipped);
        }
        match self.format {
            AuditFormat::Json => {
                if !own.is_loop() {
                    record["diagnostics"] = json!([]);
                    record["blame"] = json!(verdict.is_wrong().then(|| json!({ "pass": own.pass })));
                }
                let line = own.inlined_from.or(own.place).map(|place| place.line).or(unit.run_line);
                return out.write(&json_line(record, unit, kind, index, line, standing));
            }
            AuditFormat::Sarif if verdict.is_right() || verdict == Verdict::Scalar => {}
            AuditFormat::Sarif => {
                self.sarif.add(unit, Some(own), &format!("{}: {}", own.heading, own.explanation), standing)
            }
            AuditFormat::Human if !is_listed => self.counts.unlisted += usize::from(standing.is_none()),
            AuditFormat::Human => {
                let place =
                    own.place.filter(|_| unit.run_line.is_none()).map_or_else(|| place_of(unit), ToString::to_string);
                let (first, rest) = own.explanation.split_once('\n').unwrap_or((own.explanation, ""));
                let shift = match shift {
                    Some(Shift::NewlyVectorized) => "newly vectorized: ".into(),
                    Some(Shift::NoLongerVectorized) => "no longer vectorized: ".into(),
                    Some(Shift::OtherVf(before)) => format!("VF was {before}: "),
                    None => String::new(),
                };
                let mut text = format!("{place}: {}: {}{shift}{first}\n", own.heading, mark(standing));
                if let Some(library) = own.inlined_from {
                    _ = writeln!(text, "  inlined from {library}");
                }
                text.extend(rest.lines().filter(|_| standing != Some(Standing::Known)).flat_map(|line| [line, "\n"]));
                return out.write(&text);
            }
        }
        Ok(())
    }

    fn passes(&self) -> String {
        Vec::from_iter(self.passes.iter().map(String::as_str)).join(", ")
    }

    fn totals(&self) -> String {
        let counts = &self.counts;
        let mut text = String::new();
        for (summary, count, noun) in
            [(&self.loops, counts.loops, "loop"), (&self.changes, counts.changes, "changed function")]
        {
            text.extend((count > 0).then(|| summary.counts(noun, "left scalar")));
        }
        if !self.passes.is_empty() {
            _ = writeln!(text, "passes covered: {}", self.passes());
        }
        text += &self.summary.caveats();
        if counts.unlisted > 0 {
            text += "`--list-scalar` lists the loops that were left scalar.\n";
        }
        if counts.unchecked_units > 0 {
            _ = writeln!(text, "{} of {} not wholly audited", counts.unchecked_units, count(counts.units, "unit"));
        }
        if counts.cached_units > 0 {
            _ = writeln!(text, "{} of {} from the cache", counts.cached_units, count(counts.units, "unit"));
        }
        text.extend(self.baseline.as_ref().map(Baseline::summary));
        text
    }

    pub fn finish(self, strict: bool, out: &mut Output) -> Result<(), Fatal> {
        let counts = &self.counts;
        let has_records = counts.loops + counts.changes + counts.unchecked_units > 0;
        match self.format {
            AuditFormat::Human => out.write(&self.totals())?,
            AuditFormat::Sarif => out.write(&self.sarif.text())?,
            AuditFormat::Json => {
                if let Some(unit) = self.first_unit.as_ref().filter(|_| !has_records) {
                    let record = json!({ "function": null, "verdict": Verdict::Scalar, "reason": "it has no loop and no vector code", "diagnostics": [] });
                    out.write(&json_line(record, unit, "unit", 0, unit.run_line, None))?;
                }
            }
        }
        if let Some(Baseline { name, .. }) = self.baseline.as_ref().filter(|it| has_records && it.is_empty) {
            return Err(format!("the baseline {name} has no records; make it again, with `--format json`").into());
        }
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
        if !has_vector_code
            && counts.units > 0
            && self.unmatched.is_empty()
            && self.baseline.as_ref().is_some_and(|it| !it.has_vector_code)
        {
            return Ok(());
        }
        if !has_vector_code && is_all_audited && counts.units_without_vectorizer > 0 {
            return Err(
                "no loop was checked: the vectorizer is off; it needs `-O2` or higher, or cargo's `--release`".into()
            );
        }
        if let Some(name) = self.unmatched.first() {
            return Err(format!(
                "no function named `{name}` has a loop that the vectorizer looked at, or was changed by an audited pass"
            )
            .into());
        }
        match (counts.loops + counts.changes, counts.units) {
            (0, 0) => Err("no loop was checked: the command takes no source through LLVM's passes".into()),
            (0, _) if is_all_audited => {
                Err(format!("nothing was checked: no code was changed by {}", self.passes()).into())
            }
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
        ("unit", json!(unit.id)),
        ("kind", json!(kind)),
        ("index", json!(index)),
        ("line", json!(line.unwrap_or(0))),
        ("pass", record["pass"].clone()),
        ("passes", json!(unit.passes)),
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
