//! `vplanck audit`, and `equiv` on a log that it has saved.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::args::Audit;
use super::audit_report::Reporter;
use super::baseline::Baseline;
use super::input::Whole;
use super::output::{Fatal, Output};
use super::plans::review_of;
use super::review::reports;
use super::workers::in_order;
use crate::audit::identity::UnitId;
use crate::audit::log::{self, Unit};
use crate::audit::{self, Audited, AuditedUnit, Compilation, Job, judge, judge_changes};
use crate::child;
use crate::diagnostic::excerpt;
use crate::hunt::{Finding, Optimizer, symptom_of};
use crate::interpret::Visibility;
use crate::judge::Method;
use crate::reduce::Symptom;
use crate::render::{LoopReport, Review};

fn audit_of(args: &Audit) -> Result<audit::Audit, audit::Error> {
    let mut audit = match &args.compile_commands {
        Some(database) => audit::Audit::of_database(database),
        None if args.lit.is_empty() => audit::Audit::of_command(&args.command),
        None => audit::Audit::of_lit_tests(&args.lit),
    };
    audit = args.compiler.iter().fold(audit, audit::Audit::compiler);
    audit = args.cache.iter().fold(audit, audit::Audit::cache);
    audit = args.function.iter().fold(audit, audit::Audit::function);
    audit.options.method = args.comparing.method();
    audit.options.is_for_review = args.save.is_some() || args.html.is_some();
    audit.plans(args.plans).timeout(Duration::from_secs(args.timeout)).passes(&args.passes)
}

pub(super) fn run(args: &Audit, out: &mut Output) -> Result<(), Fatal> {
    child::catch_interrupts(Some(super::INTERRUPT_GRACE))?;
    let mut audit = audit_of(args).map_err(|error| error.0)?;
    let mut reporter = Reporter::new(args.format, &args.function, &args.comparing.allow);
    let work = audit.work().map_err(|error| error.0)?;
    let units = work.jobs.iter().map(|job| UnitId::of(&job.origin()));
    reporter.baseline = args.baseline.as_deref().map(|path| Baseline::read(path, units)).transpose()?;
    reporter.lists_scalar = args.list_scalar || (!work.is_project && args.baseline.is_none());
    protect_inputs(args, &work.named_files)?;
    let reads_input = |job: &Job| matches!(job, Job::Compile(compilation) if compilation.source.is_none());
    if !work.is_project && work.jobs.iter().any(reads_input) {
        audit.options.input = Some(standard_input()?);
    }
    let mut folder = args.reduce.as_deref().map(super::hunt::Folder::new).transpose()?;
    let is_kept = audit.options.is_for_review;
    let audit_one = |job: &Job| {
        let (unit, captured) = audit.unit(&work, job, !is_kept && args.reduce.is_none());
        let reduced = match (job, &captured) {
            (Job::Compile(compilation), Some(it)) if args.reduce.is_some() => reduce_all(compilation, it),
            _ => Vec::new(),
        };
        (unit, captured.filter(|_| is_kept), reduced)
    };
    let (mut saved, mut saved_lines, mut for_page) = (String::new(), log::TITLE_LINES, Vec::new());
    in_order(&work.jobs, "files", out, audit_one, |(unit, captured, reduced), out| {
        if let Some(AuditedUnit { log, unit, loops, changes, .. }) = captured {
            for_page.extend(reports(&unit, &loops, &changes, saved_lines));
            saved_lines += log.lines().count();
            saved += &log;
        }
        reporter.unit(&unit, out)?;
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
    // What an earlier run has left there would pass for this one's.
    keep(args, &log::whole(&saved), for_page, out)?;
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
fn protect_inputs(args: &Audit, named: &[PathBuf]) -> Result<(), Fatal> {
    let named: Vec<_> = named.iter().chain(&args.baseline).collect();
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

/// One finding for each run of a pass that has made a function wrong, or in which the compiler crashed.
fn reduce_all(
    compilation: &Compilation,
    AuditedUnit { unit, loops, changes, .. }: &AuditedUnit,
) -> Vec<Result<Finding, String>> {
    let reduce = |(position, ir): (usize, &log::FunctionIr)| {
        let is_own = |it: &&Audited| ir.is_of_loops() && it.remarks.function.as_ref() == Some(&ir.function);
        let wrong_loop = loops.iter().filter(is_own).find(|it| it.is_wrong());
        let wrong_change = changes.iter().find(|it| it.position == position && it.evidence.is_different());
        let crash = (unit.origin.crash.is_some() && ir.after.is_none()).then_some(Symptom::Crash);
        let symptom =
            crash.or(wrong_loop.and_then(symptom_of)).or(wrong_change.map(|_| Symptom::Different(Visibility::All)))?;
        let mut reduced =
            Optimizer::beside(compilation, &ir.pass).and_then(|opt| opt.reduce(&ir.before.text(), symptom));
        if let Ok(finding) = &mut reduced {
            if let Some(remarks) = wrong_loop.map(|it| &it.remarks) {
                let line = remarks.text.first().map_or("", |line| line.trim());
                finding.origin.extend(remarks.source.iter().map(|place| format!("Source: {place}: {line}")));
            }
            finding
                .origin
                .extend(wrong_change.and_then(|it| it.source.as_ref()).map(|place| format!("Source: {place}")));
        }
        Some(reduced.map_err(|why| format!("'{}' cannot be reduced: {why}", excerpt(&ir.function))))
    };
    unit.functions.iter().enumerate().filter_map(reduce).collect()
}

fn keep(args: &Audit, saved: &str, reports: Vec<LoopReport>, out: &mut Output) -> Result<(), Fatal> {
    if let Some(path) = &args.save {
        out.deliver(Some(path), saved)?;
    }
    if let Some(path) = &args.html {
        let units = log::read(saved).map_err(|error| error.to_string())?;
        let name = match &units[..] {
            [only] => only.origin.file.clone(),
            all => super::output::count(all.len(), "unit"),
        };
        let planning = super::args::Planning::of_function(None);
        let plans = review_of(&Whole::of_audit(name.clone(), units), &planning, true, out)?;
        let review = Review { reports, is_audit: true, is_unsaved: args.save.is_none(), ..plans };
        out.deliver(Some(path), &crate::render::page(&name, &review))?;
    }
    Ok(())
}

/// Gives the verdicts of a saved log again.
pub(super) fn replay(
    units: &[Unit],
    log: &str,
    mut reporter: Reporter,
    method: &Method,
    strict: bool,
    out: &mut Output,
) -> Result<(), Fatal> {
    let functions = reporter.functions;
    let audit = |unit: &Unit| {
        let (loops, changes) = (judge(unit, method, functions, &[]), judge_changes(unit, method, functions));
        audit::Unit::new(&unit.origin, &loops, &changes, Some(log))
    };
    in_order(units, "files", out, audit, |unit, out| reporter.unit(&unit, out))?;
    reporter.finish(strict, out)
}
