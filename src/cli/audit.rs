//! `vplanck audit`, and `equiv` on a log that it has saved.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rayon::prelude::*;

use super::args::Audit;
use super::audit_report::Reporter;
use super::input::Whole;
use super::output::{Fatal, Output};
use super::plans::review_of;
use super::record::{Record, Verdict, describe};
use super::workers::in_order;
use crate::audit::log::{self, Unit};
use crate::audit::{Audited, AuditedUnit, Compilation, Job, Options, UserCommand, audit, judge};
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

pub(super) fn run(args: &Audit, out: &mut Output) -> Result<(), Fatal> {
    child::catch_interrupts(Some(super::INTERRUPT_GRACE))?;
    let database = args.compile_commands.as_deref().map(database_file).transpose()?;
    let commands = match &database {
        Some(database) => commands_in(database)?,
        None => {
            let directory = std::env::current_dir().map_err(|error| error.to_string())?;
            vec![UserCommand { words: args.command.clone(), directory, file: None }]
        }
    };
    let jobs: Vec<Job> = commands.par_iter().flat_map_iter(UserCommand::jobs).collect();
    protect_inputs(args, database.as_deref(), &commands, &jobs)?;
    let reads_input = |job: &Job| matches!(job, Job::Compile(compilation) if compilation.source.is_none());
    let is_kept = args.save.is_some() || args.html.is_some();
    let options = Options {
        limit: Duration::from_secs(args.timeout),
        functions: args.function.clone(),
        plans: args.plans,
        is_for_review: is_kept,
        method: args.comparing.method(),
        input: if database.is_none() && jobs.iter().any(reads_input) { Some(standard_input()?) } else { None },
    };
    let mut folder = args.reduce.as_deref().map(super::hunt::Folder::new).transpose()?;
    let work = |job: &Job| {
        let audited = audit(job, &options);
        let reduced = match job {
            Job::Compile(compilation) if args.reduce.is_some() => {
                reduce_all(compilation, &audited.unit, &audited.loops)
            }
            _ => Vec::new(),
        };
        (audited, reduced)
    };
    let mut reporter = Reporter::new(args.format, None, &args.function);
    let (mut saved, mut saved_lines, mut reports) = (String::new(), log::TITLE_LINES, Vec::new());
    in_order(&jobs, "files", out, work, |(AuditedUnit { log, unit, loops }, reduced), out| {
        if is_kept {
            reports.extend(loop_reports(&unit, &loops, saved_lines));
            saved_lines += log.lines().count();
            saved += &log;
        }
        reporter.unit(&unit, loops, out)?;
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
    })?;
    if !saved.is_empty() {
        keep(args, &log::whole(&saved), reports, out)?;
    }
    reporter.finish(true, out)
}

fn standard_input() -> Result<Vec<u8>, Fatal> {
    if std::io::IsTerminal::is_terminal(&std::io::stdin()) {
        return Err("the command names no file that exists".into());
    }
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input).map_err(|error| error.to_string())?;
    Ok(input)
}

/// Refuses an output that is another output, or a file that a command names.
fn protect_inputs(args: &Audit, database: Option<&Path>, commands: &[UserCommand], jobs: &[Job]) -> Result<(), Fatal> {
    let mut named: Vec<PathBuf> = database.into_iter().map(Into::into).collect();
    for command in commands {
        let words = command.words.iter().chain(&command.file);
        named.extend(words.map(|word| command.directory.join(word.trim_start_matches('@'))));
    }
    for job in jobs {
        if let Job::Compile(compilation) = job {
            named.extend(compilation.arguments.iter().map(|word| compilation.user.directory.join(word)));
        }
    }
    let mut taken = Vec::new();
    for output in [&args.save, &args.html, &args.reduce].into_iter().flatten() {
        let place = real_path(output);
        if taken.contains(&place) {
            return Err(format!("{} is named for two outputs", output.display()).into());
        }
        if place.is_file() && named.iter().any(|input| input.canonicalize().is_ok_and(|input| input == place)) {
            return Err(
                format!("{} is a file of the build, and would be replaced; name another", output.display()).into()
            );
        }
        taken.push(place);
    }
    Ok(())
}

/// Without links or dots, though the file need not exist.
fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_real_folder).unwrap_or(path)
}

/// One finding for each function with a wrong loop, or in which the compiler crashed.
fn reduce_all(compilation: &Compilation, unit: &Unit, audited: &[Audited]) -> Vec<Result<Finding, String>> {
    let reduce = |ir: &log::FunctionIr| {
        let own = audited.iter().filter(|it| it.remarks.function.as_ref() == Some(&ir.function));
        let crash = (unit.origin.crash.is_some() && ir.after.is_none()).then_some(Symptom::Crash);
        let symptom = crash.or(own.filter_map(symptom_of).next())?;
        let reduced = Opt::beside(compilation).reduce(&ir.before.text, symptom);
        Some(reduced.map_err(|why| format!("'{}' cannot be reduced: {why}", excerpt(&ir.function))))
    };
    unit.functions.iter().filter_map(reduce).collect()
}

fn database_file(path: &Path) -> Result<PathBuf, String> {
    let file = if path.is_dir() { path.join("compile_commands.json") } else { path.into() };
    std::path::absolute(file).map_err(|error| error.to_string())
}

fn commands_in(database: &Path) -> Result<Vec<UserCommand>, String> {
    let name = database.display();
    let text = std::fs::read_to_string(database).map_err(|error| format!("cannot read {name}: {error}"))?;
    let entries: Vec<DatabaseEntry> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("{name} is no compilation database: {error}"))?;
    let command = |entry: DatabaseEntry| UserCommand {
        words: entry.arguments.or_else(|| shlex::split(&entry.command?)).unwrap_or_default(),
        directory: database.parent().unwrap_or(Path::new("")).join(entry.directory),
        file: Some(entry.file),
    };
    Ok(entries.into_iter().map(command).collect())
}

/// For the page. `lines_before` stand before the unit in the log.
pub(super) fn loop_reports(unit: &Unit, audited: &[Audited], lines_before: usize) -> Vec<LoopReport> {
    let report = |Audited { remarks, header, evidence, blame, plan_lines, .. }: &Audited| {
        let record = evidence.clone().map(|evidence| Record::default().judged(evidence));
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
            place: remarks.source.as_ref().map_or_else(in_file, |place| format!("{}:{}", place.file, place.line)),
            function: remarks.function.clone(),
            factors: remarks.factors.as_ref().map(|(vf, uf)| format!("VF {vf}, UF {uf}")),
            verdict,
            details,
            blame: blame.as_ref().and_then(|it| it.words.clone()),
            remarks: remarks.remarks.clone(),
            source: remarks.text.clone(),
            first_line: remarks.source.as_ref().map_or(0, |place| place.line),
            plan_lines: plan_lines.iter().map(|line| line + lines_before).collect(),
            guilty_line: blame.as_ref().and_then(|it| Some(it.first_wrong.as_ref()?.line() + lines_before)),
            guilty_recipe: blame.as_ref().and_then(|it| it.recipe.clone()),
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
    strict: bool,
    out: &mut Output,
) -> Result<(), Fatal> {
    let functions = reporter.functions;
    let audit = |unit: &&Unit| judge(unit, method, functions, &[]);
    let mut rest = units.iter();
    in_order(&Vec::from_iter(units), "files", out, audit, |audited, out| match rest.next() {
        Some(unit) => reporter.unit(unit, audited, out),
        None => Ok(()),
    })?;
    reporter.finish(strict, out)
}
