//! Writes an audit's verdicts as they come, and the summary at the end.

use std::fmt::Write;

use super::args::Format;
use super::output::{Fatal, Output, Status, count};
use super::record::{AuditFields, Kind, Record, Verdict, describe};
use super::summary::Summary;
use crate::audit::Audited;
use crate::audit::log::{Origin, Unit};
use crate::audit::names::{is_named, readable};
use crate::diagnostic::excerpt;

pub(super) struct Reporter<'a> {
    format: Format,
    /// The saved log that plans' lines refer to.
    log: Option<&'a str>,
    /// The functions that the user has named, and those of them that no loop has matched yet.
    pub functions: &'a [String],
    unmatched: Vec<&'a str>,
    summary: Summary,
    loops: usize,
    units: usize,
    unchecked_units: usize,
    units_without_vectorizer: usize,
    notes: Vec<String>,
}

impl<'a> Reporter<'a> {
    pub fn new(format: Format, log: Option<&'a str>, functions: &'a [String]) -> Self {
        Reporter {
            format,
            log,
            functions,
            unmatched: functions.iter().map(String::as_str).collect(),
            summary: Summary::default(),
            loops: 0,
            units: 0,
            unchecked_units: 0,
            units_without_vectorizer: 0,
            notes: Vec::new(),
        }
    }

    pub fn unit(&mut self, unit: &Unit, loops: Vec<Audited>, out: &mut Output) -> Result<(), Fatal> {
        let origin = &unit.origin;
        if let Some(why) = origin.no_plans.as_ref().filter(|why| !self.notes.contains(why)) {
            out.log(format!("note: {why}, so the IR before and after is compared, and no pass can be named"));
            self.notes.push(why.clone());
        }
        self.units += 1;
        self.units_without_vectorizer += usize::from(origin.is_vectorizer_off);
        for audited in loops {
            self.one_loop(origin, audited, out)?;
        }
        let crash = origin.crash.as_ref();
        let crash = crash.map(|how| format!("the compiler crashed ({how}); what it did up to then was checked"));
        if let Some(failure) = origin.failure.as_ref().or(crash.as_ref()) {
            out.complain(format!("{}: {failure}", origin.file));
            self.unchecked_unit(origin, failure, out)
        } else if let Some(why) = &origin.unchecked {
            self.unchecked_unit(origin, why, out)
        } else {
            Ok(())
        }
    }

    fn unchecked_unit(&mut self, origin: &Origin, why: &str, out: &mut Output) -> Result<(), Fatal> {
        let record = Record {
            file: origin.file.clone(),
            kind: Kind::Unit,
            index: self.unchecked_units,
            verdict: Verdict::Skipped,
            reason: Some(why.into()),
            ..Record::default()
        };
        self.unchecked_units += 1;
        let first_line = why.lines().next().unwrap_or_default().trim_end_matches(':');
        match self.format {
            Format::Json => out.write(&record.json()?),
            Format::Human => out.write(&format!("{}: unchecked: {first_line}\n", origin.file)),
        }
    }

    fn one_loop(&mut self, origin: &Origin, audited: Audited, out: &mut Output) -> Result<(), Fatal> {
        let (blame, line) = (audited.blame.clone(), audited.remarks.text.first().cloned());
        let record = self.record(origin, audited);
        self.unmatched.retain(|wanted| !record.function.as_ref().is_some_and(|name| is_named(name, wanted)));
        self.summary.add(&record, record.verdict != Verdict::Scalar);
        out.raise(record.verdict.status());
        if self.format == Format::Json {
            return out.write(&record.json()?);
        }
        let (place, heading) = heading(&record);
        if record.verdict == Verdict::Scalar {
            let remark = record.audit.iter().flat_map(|audit| &audit.remarks).find_map(|remark| remark.lines().next());
            let reason = remark.unwrap_or_default().trim_start_matches("loop not vectorized: ");
            return out.write(&format!("{place}: {heading}: scalar: {reason}\n"));
        }
        let mut details = line.map_or_else(String::new, |line| format!("\n  {} | {}", record.line, line.trim()));
        details += &match &blame {
            Some(blame) => blame.lines(self.log),
            None => {
                let why = origin.no_plans.as_deref().unwrap_or("its plans could not be run");
                format!("\n  the pass cannot be named: {why}")
            }
        };
        let when = blame.and_then(|it| it.first_wrong).map(|dump| dump.banner().when()).unwrap_or_default();
        let plan = self.log.map_or_else(|| format!("<the plan of the loop at {place}, {when}>"), String::from);
        let faults = record.diagnostics.report.render(&plan, out.colour);
        out.write(&format!("{place}: {heading}: {}\n{faults}", describe(&record, &details)))
    }

    fn record(&mut self, origin: &Origin, audited: Audited) -> Record {
        let Audited { remarks, header, evidence, blame, faults, .. } = audited;
        let (vf, uf) = remarks.factors.unzip();
        let record = Record {
            file: origin.file.clone(),
            kind: Kind::Loop,
            index: self.loops,
            line: remarks.source.as_ref().map_or(0, |place| place.line),
            function: remarks.function,
            header,
            verdict: Verdict::Scalar,
            blame: blame.as_ref().map(Into::into),
            audit: Some(AuditFields { source: remarks.source, remarks: remarks.remarks, vf, uf }),
            diagnostics: faults.into(),
            ..Record::default()
        };
        self.loops += 1;
        match evidence {
            Some(evidence) => record.judged(evidence),
            None => record,
        }
    }

    pub fn finish(self, strict: bool, out: &mut Output) -> Result<(), Fatal> {
        let is_all_audited = self.unchecked_units == 0;
        if self.format == Format::Human {
            if self.loops > 0 {
                out.write(&self.summary.text("loop", "left scalar"))?;
            }
            if !is_all_audited {
                out.write(&format!("{} of {} not wholly audited\n", self.unchecked_units, count(self.units, "unit")))?;
            }
        }
        if !is_all_audited && strict {
            out.raise(Status::Unchecked);
            return Ok(());
        }
        if !self.summary.has_vector_code() && is_all_audited && self.units_without_vectorizer > 0 {
            return Err("no loop was checked: the vectorizer is off; it needs `-O2` or higher".into());
        }
        if let Some(name) = self.unmatched.first() {
            return Err(format!("no function named `{name}` has a loop that the vectorizer looked at").into());
        }
        match (self.loops, self.units) {
            (0, 0) => Err("no loop was checked: the command takes no source through LLVM's passes".into()),
            (0, _) if is_all_audited => Err("no loop was checked: the vectorizer found none".into()),
            _ if !self.summary.has_vector_code() && is_all_audited => {
                Err("nothing was checked: LLVM left every loop scalar".into())
            }
            _ => self.summary.finish(strict, false, out),
        }
    }
}

/// Where the loop is, and what it is: `a.c:3:5` and `loop in 'f', VF 4, UF 2`.
fn heading(record: &Record) -> (String, String) {
    let (mut place, mut text) = (record.file.clone(), "loop".to_owned());
    let Some(audit) = &record.audit else { return (place, text) };
    if let Some(source) = &audit.source {
        place = format!("{}:{}:{}", source.file, source.line, source.column);
    } else if let Some(header) = &record.header {
        _ = write!(text, " `%{}`", excerpt(header));
    }
    if let Some(function) = &record.function {
        _ = write!(text, " in '{}'", excerpt(&readable(function)));
    }
    if let (Some(vf), Some(uf)) = (&audit.vf, audit.uf) {
        _ = write!(text, ", VF {vf}, UF {uf}");
    }
    (place, text)
}
