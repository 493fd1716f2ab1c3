//! `vplanck reduce`: the test process, the output file and the progress line.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use indicatif::ProgressBar;

use super::args::Reduce;
use super::input;
use super::output::{Fatal, Output};
use crate::child::{self, Failure};
use crate::diagnostic::{Report, Rule};
use crate::hunt::{Own, Vectorizer};
use crate::ir::Module;
use crate::reduce::{Case, Judge, Subject, reduce};
use crate::testing::{Planner, write_whole};

struct Session<'a> {
    args: &'a Reduce,
    /// Where candidates are written for the test, and where the best is kept.
    candidate: PathBuf,
    output: PathBuf,
    /// Stands before each candidate plan, so that a test can still select it by its function.
    banner: String,
    progress: ProgressBar,
    tests: usize,
    timeouts: usize,
    lines: usize,
}

pub(super) fn run(args: &Reduce, out: &mut Output) -> Result<(), Fatal> {
    let whole = input::whole(&args.file, out)?;
    let extension = if whole.module.is_some() { "ll" } else { "vplan" };
    let output = args.output.clone().unwrap_or_else(|| format!("reduced.{extension}").into());
    out.protect(Some(&output), [&args.file])?;
    child::catch_interrupts(None)?;
    if args.equiv {
        let module = whole.module.ok_or("`--equiv` shrinks a loop, so it needs IR and not plans")?;
        return by_meaning(args, module, &output, out);
    }
    let folder = tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    out.progress = ProgressBar::new_spinner();
    let candidate = folder.path().join(format!("candidate.{extension}"));
    let mut session = Session {
        args,
        candidate,
        output,
        banner: String::new(),
        progress: out.progress.clone(),
        tests: 0,
        timeouts: 0,
        lines: 0,
    };
    let result = match whole.module {
        Some(module) => session.first_interesting([(String::new(), module)]),
        None => session.first_interesting(whole.dumps.iter().filter_map(|dump| {
            let has_banner = *dump.banner() != Default::default();
            Some((if has_banner { format!("{}\n", dump.banner()) } else { String::new() }, dump.plan().ok()?))
        })),
    };
    out.progress.finish_and_clear();
    if session.lines > 0 {
        let slow =
            if session.timeouts > 0 { format!(", {} of which timed out", session.timeouts) } else { String::new() };
        out.log(format!(
            "{} has {} lines, after {} tests{slow}",
            session.output.display(),
            session.lines,
            session.tests
        ));
    }
    result?;
    if session.output.as_os_str() == "-" {
        out.write(&std::fs::read_to_string(session.best_path()).map_err(|error| error.to_string())?)?;
    }
    Ok(())
}

fn by_meaning(args: &Reduce, mut module: Module, output: &std::path::Path, out: &mut Output) -> Result<(), Fatal> {
    let others = module.functions.iter_mut().filter(|function| !args.planning.selects(Some(function.name())));
    others.for_each(|function| function.order.clear());
    let setup = Planner::new(args.planning.options());
    let symptom =
        setup.symptom(&module).ok_or("no loop's plan differs or is invalid, so there is nothing to shrink")?;
    let mut case = Case { ir: module.to_string(), setup, symptom };
    case.shrink(&child::is_interrupted);
    let finding = Own.examine(&case);
    out.deliver(Some(output), &finding.text())?;
    out.log(super::hunt::describe(&finding, output));
    Ok(())
}

impl Session<'_> {
    fn first_interesting<S: Subject>(&mut self, subjects: impl IntoIterator<Item = (String, S)>) -> Result<(), String> {
        for (banner, subject) in subjects {
            self.banner = banner;
            let text = subject.to_string();
            if self.is_interesting(&text, &S::check(&text).unwrap_or_default())? {
                self.keep(&text, "input")?;
                return reduce(subject, &self.args.delta_passes, self.args.abort_on_invalid_reduction, self);
            }
        }
        Err(match self.args.rule {
            Some(rule) => format!("the input does not break `{rule}`"),
            None if self.timeouts > 0 => "the test timed out on the input; raise `--timeout`".into(),
            None => "the input is not interesting: the test must exit with 0 on it".into(),
        })
    }

    /// For `-o -` the best so far waits in the temporary folder.
    fn best_path(&self) -> PathBuf {
        if self.output.as_os_str() == "-" { self.candidate.with_file_name("best") } else { self.output.clone() }
    }

    fn run_test(&mut self, test: &std::path::Path, text: &str) -> std::io::Result<bool> {
        std::fs::write(&self.candidate, self.banner.clone() + text)?;
        // As with `llvm-reduce`, a bare name may be a script in this folder.
        let mut command = Command::new(if test.is_file() { std::path::absolute(test)? } else { test.into() });
        command.args(&self.args.test_arg).arg(&self.candidate).stdin(Stdio::null());
        match child::output(&mut command, Duration::from_secs(self.args.timeout.into())) {
            Ok(ran) => Ok(ran.status.success()),
            Err(Failure::CannotRun(_, error)) => Err(error),
            Err(Failure::Interrupted | Failure::TooMuchOutput(..) | Failure::Ended(_)) => Ok(false),
            Err(Failure::TimedOut(..)) => {
                self.timeouts += 1;
                Ok(false)
            }
        }
    }
}

impl Judge for Session<'_> {
    fn is_interesting(&mut self, text: &str, reports: &[Report]) -> Result<bool, String> {
        self.tests += 1;
        self.progress.tick();
        let is_interesting = match (&self.args.test, self.args.rule) {
            (Some(test), _) => {
                self.run_test(test, text).map_err(|error| format!("cannot run {}: {error}", test.display()))?
            }
            (_, Some(rule)) if rule == Rule::BLOCK_ORDER => text.parse::<Module>().is_ok_and(|module| {
                module.functions().any(|function| module.check_with_block_order(function).breaks(rule))
            }),
            (_, rule) => reports.iter().any(|report| rule.is_some_and(|rule| report.breaks(rule))),
        };
        if child::is_interrupted() { Err("interrupted".into()) } else { Ok(is_interesting) }
    }

    fn keep(&mut self, text: &str, pass: &str) -> Result<(), String> {
        write_whole(&self.best_path(), (self.banner.clone() + text).as_bytes())
            .map_err(|error| format!("cannot write {}: {}", self.output.display(), error.kind()))?;
        let before = std::mem::replace(&mut self.lines, text.lines().count());
        let message = format!("{pass}: {} lines, after {} tests", self.lines, self.tests);
        // Without a terminal there is no spinner, and a line for each halving shows the progress.
        if self.progress.is_hidden() && self.lines.checked_ilog2() != before.checked_ilog2() {
            _ = std::io::Write::write_all(&mut std::io::stderr(), format!("{message}\n").as_bytes());
        }
        self.progress.set_message(message);
        Ok(())
    }
}
