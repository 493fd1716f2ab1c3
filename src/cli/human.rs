//! Writes records for `check`: numbered, as JSON or for a person, with each loop's first wrong plan blamed.

use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::args::Format;
use super::input::located;
use super::output::{Fatal, Output, count};
use super::record::{Culprit, Kind, Record, Verdict};
use crate::diagnostic::{Diagnostic, Report, Severity, excerpt};
use crate::text::{Banner, Dump, History, Link, Outline, blame};

/// The summary names at most this many broken loops. The rest were shown where they broke.
const MOST_BLAMED: usize = 200;

/// What is known of a plan and of those that it has come from.
#[derive(Clone, Default)]
struct Trail {
    banner: Option<Banner>,
    last_right: Option<(usize, Banner)>,
    is_blamed: bool,
    /// Whether the plan itself was shown to be right.
    was_right: bool,
    /// Its faults, which are not shown again.
    shown: FxHashSet<String>,
}

pub(super) struct Reporter {
    format: Format,
    file: String,
    indices: [usize; 3],
    history: History<Trail>,
    warned: FxHashSet<String>,
    /// By kind and verdict.
    tally: [[usize; 6]; 3],
    widened: usize,
    repeated: usize,
    blamed: Vec<String>,
}

/// A fault without what later passes change around it: its line, and the numbers of its values.
fn identity(report: &Report, diagnostic: &Diagnostic) -> String {
    let line = report.source_line(diagnostic).trim();
    let text = format!(
        "{} {}",
        diagnostic.rule(),
        excerpt(line.split_once(" =").map_or(diagnostic.message(), |parts| parts.0))
    );
    let subject = diagnostic.message().split('`').nth(1).unwrap_or_default();
    format!("{text} {subject}")
        .split("vp<%")
        .map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit()))
        .collect()
}

impl Reporter {
    pub fn new(format: Format) -> Self {
        let (file, indices, history, warned, tally, blamed) = Default::default();
        Reporter { format, file, indices, history, warned, tally, widened: 0, repeated: 0, blamed }
    }

    pub fn start_file(&mut self, name: String) {
        (self.file, self.indices, self.history) = (name, [0; 3], History::default());
        self.warned.clear();
    }

    /// Counts a record that `--function` leaves out, so that the others keep their indices.
    pub fn pass_over(&mut self, kind: Kind, records: usize) {
        self.indices[kind as usize] += records;
    }

    /// Reports text in IR that is part of no function. It gets no record, so that functions keep their indices.
    pub fn stray(&self, error: &crate::ReadError, out: &mut Output) {
        out.complain(located(&self.file, error));
    }

    pub fn plan(
        &mut self,
        mut record: Record,
        dump: &Dump,
        outline: Option<Outline>,
        out: &mut Output,
    ) -> Result<(), Fatal> {
        let banner = dump.banner();
        let mut trail =
            if let Link::Follows(trail) = self.history.follow(dump, outline) { trail } else { Trail::default() };
        let before = trail.banner.replace(banner.clone());
        let is_wrong = record.outcome.verdict == Verdict::Invalid;
        if is_wrong && !trail.is_blamed && (banner.pass.is_some() || banner.function.is_some()) {
            trail.is_blamed = true;
            let (pass, culprit) = blame(banner, before.as_ref(), trail.was_right);
            let place =
                |line: usize, banner: &Banner| format!("{}:{line} {}", self.file, banner.when()).trim_end().to_owned();
            let last_right = trail.last_right.as_ref().map_or("none".into(), |(line, banner)| place(*line, banner));
            let function =
                banner.function.as_deref().map_or_else(String::new, |name| format!(" in '{}'", excerpt(name)));
            let entry = format!(
                "loop{function}\n  first wrong plan: {}\n  pass to blame:    {culprit}\n  last right plan:  {last_right}\n",
                place(record.line, banner)
            );
            self.blamed.extend((self.blamed.len() < MOST_BLAMED).then_some(entry));
            record.blame = Some(Culprit { pass, last_right_line: trail.last_right.as_ref().map(|last| last.0) });
        } else if record.outcome.verdict == Verdict::Valid {
            trail.last_right = Some((record.line, banner.clone()));
        }
        trail.was_right = record.outcome.verdict == Verdict::Valid;
        if self.format == Format::Human {
            let report = record.diagnostics.report.clone();
            let before =
                std::mem::replace(&mut trail.shown, report.errors().map(|error| identity(&report, error)).collect());
            record.diagnostics.report.retain(|it| match it.severity() {
                Severity::Error => !before.contains(&identity(&report, it)),
                _ => self.warned.len() < 10_000 && self.warned.insert(it.message().into()),
            });
            self.repeated += report.errors().count() - record.diagnostics.report.errors().count();
        }
        self.history.note(trail);
        self.record(record, out)
    }

    pub fn record(&mut self, mut record: Record, out: &mut Output) -> Result<(), Fatal> {
        record.index = self.indices[record.kind as usize];
        self.indices[record.kind as usize] += 1;
        self.tally[record.kind as usize][record.outcome.verdict as usize] += 1;
        self.widened += usize::from(record.stage == Some("vector"));
        out.raise(record.outcome.verdict.status());
        if self.format == Format::Human {
            return out.write(&self.describe(&record, out.colour));
        }
        record.file.clone_from(&self.file);
        out.write(&record.json()?)
    }

    fn describe(&self, record: &Record, colour: bool) -> String {
        let (file, line, faults) = (&self.file, record.line, &record.diagnostics);
        if let Some(error) = &faults.unreadable {
            return format!("error: {}\n\n", located(file, error));
        }
        let mut text = String::new();
        let within = || record.function.as_deref().map_or_else(String::new, |name| format!(" in '{}'", excerpt(name)));
        let pass = || {
            record
                .pass
                .as_deref()
                .map_or_else(String::new, |pass| format!(" {} {pass}", record.when.unwrap_or("after")))
        };
        let outcome = match (record.outcome.verdict, &record.outcome.reason, record.stage) {
            (Verdict::Skipped, Some(reason), _) => Some(format!("skipped: {reason}")),
            (Verdict::Invalid, _, Some(_)) => Some(format!("invalid{}", pass())),
            (_, Some(reason), Some(stage)) => Some(format!("stopped at `{stage}`: {reason}")),
            (_, _, stage) => stage.map(str::to_owned),
        };
        match (&record.header, outcome) {
            (Some(header), Some(outcome)) => {
                _ = writeln!(text, "{file}:{line}: loop `%{}`{}{}: {outcome}", excerpt(header), within(), record.place)
            }
            (None, Some(outcome)) if record.outcome.verdict == Verdict::Skipped => {
                _ = writeln!(text, "{file}:{line}: plan{}{}: {outcome}", within(), pass())
            }
            (None, Some(outcome)) => _ = writeln!(text, "{file}:{line}: plan{}: {outcome}", within()),
            _ if record.kind == Kind::Plan && record.pass.is_some() && !faults.report.is_valid() => {
                _ = writeln!(text, "{file}:{line}: plan{}{}", within(), pass())
            }
            _ => {}
        }
        record.outcome.assumptions.iter().for_each(|assumption| _ = writeln!(text, "  assumes that {assumption}"));
        record.declined.iter().for_each(|declined| _ = writeln!(text, "  {declined}"));
        record.verify_ns.iter().for_each(|ns| _ = writeln!(text, "{file}:{line}: verified in {ns} ns"));
        text + &faults.report.render(if record.kind == Kind::Loop { "<built plan>" } else { file }, colour)
    }

    /// Writes the summary. It is trouble if nothing at all got a verdict of right or wrong.
    pub fn finish(self, out: &mut Output) -> Result<(), Fatal> {
        let kinds =
            self.tally.iter().zip(["function", "loop", "plan"]).filter(|(tally, _)| tally.iter().any(|&it| it > 0));
        let totals: Vec<_> = kinds
            .map(|(tally, noun)| {
                let verdicts = tally
                    .iter()
                    .zip(Verdict::NAMES)
                    .filter(|it| *it.0 > 0)
                    .map(|(number, name)| format!("{number} {name}"));
                let widened = (noun == "loop").then(|| format!("{} reached `vector`", self.widened));
                format!(
                    "{}: {}",
                    count(tally.iter().sum(), noun),
                    verdicts.chain(widened).collect::<Vec<_>>().join(", ")
                )
            })
            .collect();
        if self.format == Format::Human && !totals.is_empty() {
            self.blamed.iter().try_for_each(|entry| out.write(&format!("{entry}\n")))?;
            if self.repeated > 0 {
                out.write(&format!(
                    "not shown again: {} that the plan before had too\n",
                    count(self.repeated, "fault")
                ))?;
            }
            out.write(&format!("{}\n", totals.join("; ")))?;
        }
        match self.tally.iter().any(|tally| tally[..Verdict::Skipped as usize].iter().any(|&it| it > 0)) {
            true => Ok(()),
            false => Err("nothing was checked".into()),
        }
    }
}
