//! `vplanck audit`, and `equiv` on a log that it has saved.

use std::fmt::Write;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::args::{Audit, Format};
use super::input::Whole;
use super::output::{Fatal, Output};
use super::plans::review_of;
use super::record::{Kind, Record, Verdict, describe};
use super::summary::Summary;
use super::workers::in_order;
use crate::audit::log::{self, Unit};
use crate::audit::{Audited, Capture, Compilation, judge};
use crate::child;
use crate::diagnostic::excerpt;
use crate::hunt::{Finding, Opt, symptom_of};
use crate::judge::Method;
use crate::reduce::Symptom;
use crate::render::{LoopReport, Review};

#[derive(serde::Deserialize)]
struct DatabaseEntry {
    directory: PathBuf,
    file: String,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// Writes each loop's verdict as it comes, and the summary at the end.
pub(super) struct Reporter<'a> {
    format: Format,
    /// The saved log that plans' lines refer to.
    log: Option<&'a str>,
    summary: Summary,
    records: usize,
    notes: Vec<String>,
}

pub(super) fn run(args: &Audit, out: &mut Output) -> Result<(), Fatal> {
    child::catch_interrupts()?;
    let compilations = compilations(args, out)?;
    let sources = compilations.iter().filter_map(|it| Some(it.directory.join(it.source.as_ref()?)));
    let inputs: Vec<_> = sources.chain(args.compile_commands.clone()).collect();
    for output in [&args.save, &args.html] {
        out.protect(output.as_deref(), &inputs)?;
    }
    let mut input = None;
    if args.compile_commands.is_none() && compilations.iter().any(Compilation::reads_standard_input) {
        if std::io::IsTerminal::is_terminal(&std::io::stdin()) {
            return Err("the command names no file that exists".into());
        }
        std::io::stdin().read_to_end(input.insert(Vec::new())).map_err(|error| error.to_string())?;
    }
    let mut folder = args.reduce.as_deref().map(super::hunt::Folder::new).transpose()?;
    let (method, function) = (args.comparing.method(), args.function.as_deref());
    let audit = |compilation: &Compilation| {
        let limit = Duration::from_secs(args.timeout);
        let named = |why: String| format!("{}: {why}", compilation.source.as_deref().unwrap_or("<stdin>"));
        let text = Capture { compilation, limit, function, input: input.as_deref() }.run().map_err(named)?;
        let unit = log::read(&text).map_err(|error| named(error.to_string()))?.pop().unwrap_or_default();
        let audited = judge(&unit, &method, function);
        let reduced = if args.reduce.is_some() { reduce_all(compilation, &unit, &audited) } else { Vec::new() };
        Ok::<_, String>((text, unit, audited, reduced))
    };
    let (mut reporter, mut saved) = (Reporter::new(args.format, None), log::first_line());
    let (mut reports, mut saved_lines) = (Vec::new(), saved.lines().count());
    in_order(&compilations, "files", out, audit, |result, out| match result {
        _ if child::is_interrupted() => Err("interrupted".into()),
        Ok((text, unit, audited, reduced)) => {
            if args.save.is_some() || args.html.is_some() {
                reports.extend(loop_reports(&unit, &audited, saved_lines));
                saved_lines += text.lines().count();
                saved += &text;
            }
            reporter.unit(&unit, audited, out)?;
            for result in reduced {
                match (result, &mut folder) {
                    (Ok(finding), Some(folder)) => {
                        let file = folder.add(&finding, out)?;
                        out.log(super::hunt::describe(&finding, &file));
                    }
                    (Ok(_), None) => {}
                    (Err(why), _) => out.complain(why),
                }
            }
            Ok(())
        }
        Err(why) => {
            out.complain(why);
            Ok(())
        }
    })?;
    if saved != log::first_line() {
        keep(args, &saved, reports, out)?;
    }
    reporter.finish(true, out)
}

/// One finding for each function with a wrong loop, or in which the compiler crashed.
fn reduce_all(compilation: &Compilation, unit: &Unit, audited: &[Audited]) -> Vec<Result<Finding, String>> {
    let reduce = |passage: &log::Passage| {
        let own = audited.iter().filter(|it| it.looked.function.as_ref() == Some(&passage.function));
        let crash = (unit.origin.crash.is_some() && passage.after.is_none()).then_some(Symptom::Crash);
        let symptom = crash.or(own.filter_map(symptom_of).next())?;
        let reduced = Opt::beside(compilation).reduce(&passage.before.text, symptom);
        Some(reduced.map_err(|why| format!("'{}' cannot be reduced: {why}", excerpt(&passage.function))))
    };
    unit.passages.iter().filter_map(reduce).collect()
}

fn compilations(args: &Audit, out: &mut Output) -> Result<Vec<Compilation>, Fatal> {
    let Some(path) = &args.compile_commands else {
        let here = std::env::current_dir().map_err(|error| error.to_string())?;
        return Ok(Compilation::all_of(&args.command, &here)?);
    };
    let path = std::path::absolute(if path.is_dir() { path.join("compile_commands.json") } else { path.clone() })
        .map_err(|error| error.to_string())?;
    let text = std::fs::read_to_string(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let entries: Vec<DatabaseEntry> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("{} is no compilation database: {error}", path.display()))?;
    let mut all = Vec::new();
    for entry in entries {
        let words = entry.arguments.or_else(|| shlex::split(&entry.command?)).unwrap_or_default();
        match Compilation::all_of(&words, &path.parent().unwrap_or(Path::new("")).join(entry.directory)) {
            Ok(compilations) => all.extend(compilations),
            Err(why) => out.complain(format!("{}: {why}", entry.file)),
        }
    }
    Ok(all)
}

/// For the page. `lines_before` stand before the unit in the log.
pub(super) fn loop_reports(unit: &Unit, audited: &[Audited], lines_before: usize) -> Vec<LoopReport> {
    let report = |Audited { looked, header, judgement, accusation, plan_lines, .. }: &Audited| {
        let record = judgement.clone().map(|judgement| Record::default().judged(judgement));
        let (verdict, details) = match &record {
            None => ("scalar", String::new()),
            Some(Record { counterexample: Some(example), .. }) => ("different", example.to_string()),
            Some(record @ Record { verdict: Verdict::Invalid, .. }) => {
                ("invalid", record.reason.clone().unwrap_or_default())
            }
            Some(record @ Record { verdict: Verdict::Proved, .. }) => ("proved", describe(record, "")),
            Some(record @ Record { verdict: Verdict::Equivalent, .. }) => ("equivalent", describe(record, "")),
            Some(record) => ("unchecked", describe(record, "")),
        };
        let in_file = || header.iter().fold(unit.origin.file.clone(), |file, header| format!("{file}, %{header}"));
        LoopReport {
            place: looked.source.as_ref().map_or_else(in_file, |place| format!("{}:{}", place.file, place.line)),
            function: looked.function.clone(),
            factors: looked.factors.as_ref().map(|(vf, uf)| format!("VF {vf}, UF {uf}")),
            verdict,
            details,
            blame: accusation.as_ref().and_then(|it| it.words.clone()),
            remarks: looked.remarks.clone(),
            source: looked.text.clone(),
            first_line: looked.source.as_ref().map_or(0, |place| place.line),
            plan_lines: plan_lines.iter().map(|line| line + lines_before).collect(),
            guilty_line: accusation.as_ref().and_then(|it| Some(it.first_wrong.as_ref()?.line() + lines_before)),
            guilty_recipe: accusation.as_ref().and_then(|it| it.recipe.clone()),
        }
    };
    audited.iter().map(report).collect()
}

fn keep(args: &Audit, saved: &str, reports: Vec<LoopReport>, out: &mut Output) -> Result<(), Fatal> {
    if let Some(path) = &args.save {
        out.deliver(Some(path), saved)?;
    }
    if let Some(path) = &args.html {
        let units = log::read(saved).map_err(|error| error.to_string())?;
        let name = units.first().map_or_else(String::new, |unit| unit.origin.file.clone());
        let planning = super::args::Planning::of_function(None);
        let review = Review { reports, ..review_of(&Whole::of_audit(name.clone(), units), &planning, true, out)? };
        if !review.entries.is_empty() || !review.reports.is_empty() {
            out.deliver(Some(path), &crate::render::page(&name, &review))?;
        }
    }
    Ok(())
}

/// Gives the verdicts of a saved log again.
pub(super) fn replay(
    units: &[Unit],
    mut reporter: Reporter,
    method: &Method,
    function: Option<&str>,
    strict: bool,
    out: &mut Output,
) -> Result<(), Fatal> {
    let audit = |unit: &&Unit| judge(unit, method, function);
    let mut rest = units.iter();
    in_order(&Vec::from_iter(units), "files", out, audit, |audited, out| match rest.next() {
        Some(unit) => reporter.unit(unit, audited, out),
        None => Ok(()),
    })?;
    reporter.finish(strict, out)
}

impl<'a> Reporter<'a> {
    pub fn new(format: Format, log: Option<&'a str>) -> Self {
        Reporter { format, log, summary: Summary::default(), records: 0, notes: Vec::new() }
    }

    fn unit(&mut self, unit: &Unit, audited: Vec<Audited>, out: &mut Output) -> Result<(), Fatal> {
        if let Some(why) = unit.origin.no_plans.as_ref().filter(|why| !self.notes.contains(why)) {
            out.log(format!("note: {why}, so the IR before and after is compared, and no pass can be named"));
            self.notes.push(why.clone());
        }
        for audited in audited {
            let (accusation, line) = (audited.accusation.clone(), audited.looked.text.first().cloned());
            let record = self.record(unit, audited);
            self.summary.add(&record, record.verdict != Verdict::Scalar);
            out.raise(record.verdict.status());
            let text = match (self.format, accusation) {
                (Format::Json, _) => record.json()?,
                (Format::Human, Some(accusation)) => self.text(&record, line, &accusation.lines(self.log), out.colour),
                (Format::Human, None) => {
                    let why = unit.origin.no_plans.as_deref().unwrap_or("its plans could not be run");
                    self.text(&record, line, &format!("\n  the pass cannot be named: {why}"), out.colour)
                }
            };
            out.write(&text)?;
        }
        if let Some(crash) = &unit.origin.crash {
            out.complain(format!(
                "{}: the compiler crashed ({crash}); what it did up to then was checked",
                unit.origin.file
            ));
        }
        Ok(())
    }

    fn record(&mut self, unit: &Unit, audited: Audited) -> Record {
        let Audited { looked, header, judgement, accusation, faults, .. } = audited;
        let (vf, uf) = looked.factors.unzip();
        let record = Record {
            file: unit.origin.file.clone(),
            kind: Kind::Loop,
            index: self.records,
            line: looked.source.as_ref().map_or(0, |place| place.line),
            function: looked.function,
            header,
            verdict: Verdict::Scalar,
            blame: accusation.as_ref().map(Into::into),
            audit: Some(super::record::AuditFields { source: looked.source, remarks: looked.remarks, vf, uf }),
            diagnostics: faults.into(),
            ..Record::default()
        };
        self.records += 1;
        match judgement {
            Some(judgement) => record.judged(judgement),
            None => record,
        }
    }

    fn text(&self, record: &Record, line: Option<String>, blamed: &str, colour: bool) -> String {
        let Some(audit) = &record.audit else { return String::new() };
        let mut text = match &audit.source {
            Some(place) => format!("{}:{}:{}: loop", place.file, place.line, place.column),
            None => format!("{}: loop", record.file),
        };
        if let (None, Some(header)) = (&audit.source, &record.header) {
            _ = write!(text, " `%{}`", excerpt(header));
        }
        if let Some(function) = &record.function {
            _ = write!(text, " in '{}'", excerpt(function));
        }
        if let (Some(vf), Some(uf)) = (&audit.vf, audit.uf) {
            _ = write!(text, ", VF {vf}, UF {uf}");
        }
        if record.verdict == Verdict::Scalar {
            let reason = audit.remarks.first().and_then(|remark| remark.lines().next()).unwrap_or_default();
            return format!("{text}: scalar: {}\n", reason.trim_start_matches("loop not vectorized: "));
        }
        let quoted = line.map_or_else(String::new, |line| format!("\n  {} | {}", record.line, line.trim()));
        let faults = record.diagnostics.report.render(self.log.unwrap_or("<plan>"), colour);
        format!("{text}: {}\n{faults}", describe(record, &(quoted + blamed)))
    }

    fn finish(self, strict: bool, out: &mut Output) -> Result<(), Fatal> {
        if self.records == 0 {
            return Err("no loop was checked: the vectorizer needs `-O2` or higher, and under `-flto` it may run only at link time".into());
        }
        if self.format == Format::Human {
            out.write(&self.summary.text("loop", "left scalar"))?;
        }
        self.summary.finish(strict, false, out)
    }
}
