//! Runs a compiler twice: first for its plans and remarks, then for the IR of the functions that it has vectorized.
//!
//! LLVM prints a function with its metadata only as part of the whole module, which is too slow to ask for everywhere.

use std::collections::{BTreeMap, BTreeSet};

use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use bstr::ByteSlice;

use super::compiler::{Compilation, Family};
use super::excerpt::excerpt;
use super::log::{Entry, Origin};
use super::probe;
use super::remarks::{self, Looked};
use crate::child;
use crate::text::Banner;

/// The first LLVM with `-vplan-print-after-all`.
const PRINTS_AFTER_ALL: u32 = 23;

/// The folder, in the scratch folder, that IR is dumped to.
const DUMPS: &str = "dumps";

/// How much of a compiler's complaint is passed on.
const MOST_MESSAGE_LINES: usize = 40;

#[derive(Clone, Copy)]
pub(crate) struct Capture<'a> {
    pub compilation: &'a Compilation,
    pub limit: Duration,
    pub function: Option<&'a str>,
    /// The compiler's standard input.
    pub input: Option<&'a [u8]>,
}

struct FirstRun {
    origin: Origin,
    loops: Vec<Looked>,
    plans: String,
    wanted: BTreeSet<String>,
}

/// Whether `name` is the function that the user asked for. A mangled name holds it after its length.
pub(crate) fn is_named(name: &str, wanted: &str) -> bool {
    let wanted = wanted.trim_start_matches('@');
    name == wanted || (name.starts_with('_') && name.contains(&format!("{}{wanted}", wanted.len())))
}

/// `; *** IR Dump After LoopVectorizePass on f ***` gives whether it is after, and the function.
fn dump_heading(line: &str) -> Option<(bool, &str)> {
    let (when, function) =
        line.strip_prefix("; *** IR Dump ")?.trim_end().strip_suffix(" ***")?.split_once(" LoopVectorizePass on ")?;
    Some((when == "After", function))
}

pub(crate) fn crash(status: ExitStatus, messages: &str) -> Option<String> {
    let signs =
        ["Stack dump:", "PLEASE submit a bug report", "LLVM ERROR:", "internal compiler error", "due to signal"];
    let cause = messages.lines().find(|line| line.contains("Assertion `") || line.starts_with("LLVM ERROR:"));
    let has_crashed =
        !status.success() && (status.code().is_none() || signs.iter().any(|sign| messages.contains(sign)));
    has_crashed.then(|| cause.map_or_else(|| status.to_string(), String::from))
}

fn text_in(path: &Path) -> Option<String> {
    std::fs::read(path).ok().map(|bytes| bytes.to_str_lossy().into_owned())
}

/// The probe prints metadata as addresses, which say nothing and change from run to run.
fn without_metadata(plans: &str) -> String {
    let mut kept = String::with_capacity(plans.len());
    for line in plans.lines() {
        let start =
            [", !", " (!"].into_iter().filter_map(|sign| line.find(sign)).min().filter(|_| line.contains("<0x"));
        let (before, rest) = line.split_at(start.unwrap_or(line.len()));
        kept.extend([before, rest.find(" (extra operand").map_or("", |at| &rest[at..]), "\n"]);
    }
    kept
}

/// Of a run of equal plans, the first shows what made them and the last what changes them.
fn without_repeats(plans: &str) -> String {
    const BANNER: &str = "VPlan for loop in '";
    let dumps: Vec<_> = plans.split(BANNER).filter_map(|dump| dump.split_once('\n')).collect();
    let mut kept = String::new();
    for run in dumps.chunk_by(|a, b| a.1 == b.1) {
        for (banner, plan) in run.first().into_iter().chain(run[1..].last()) {
            kept.extend([BANNER, banner, "\n", plan, "\n"]);
        }
    }
    kept
}

impl Capture<'_> {
    /// The unit's part of an audit log.
    pub fn run(&self) -> Result<String, String> {
        let scratch = tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
        let FirstRun { origin, mut loops, plans, mut wanted } = self.first_run(scratch.path())?;
        if let Some(function) = self.function {
            wanted.retain(|name| is_named(name, function));
        }
        let snapshots = if wanted.is_empty() { String::new() } else { self.second_run(&wanted, scratch.path())? };
        self.quote_sources(&mut loops);
        let mut log = String::new();
        Entry::Unit(origin).write("", &mut log);
        loops.into_iter().for_each(|looked| Entry::Loop(looked).write("", &mut log));
        Ok(log + &snapshots + &plans)
    }

    fn command(
        &self,
        compilation: &Compilation,
        flags: impl Iterator<Item = String>,
        scratch: &Path,
    ) -> Result<Command, String> {
        // LLVM writes to standard error without a buffer, which takes thirty times as long.
        let flags: Vec<_> = flags.chain([format!("-ir-dump-directory={}", scratch.join(DUMPS).display())]).collect();
        let mut command = compilation.command(&flags, scratch);
        if let Some(input) = self.input {
            let path = scratch.join("input");
            let file = std::fs::write(&path, input).and_then(|()| std::fs::File::open(&path));
            command.stdin(file.map_err(|error| format!("cannot keep standard input: {error}"))?);
        }
        Ok(command)
    }

    fn first_run(&self, scratch: &Path) -> Result<FirstRun, String> {
        let (compilation, build) = (self.compilation, self.compilation.build);
        let (remarks_file, plans_file) = (scratch.join("remarks"), scratch.join("plans"));
        let flags: &[&str] = match (build.family, build.has_assertions) {
            // Its remarks do not name their functions.
            (Family::Rustc, _) => &["-print-after=loop-vectorize"],
            (_, true) if build.major_version >= PRINTS_AFTER_ALL => &["-vplan-print-after-all"],
            (_, true) => &["-debug-only=loop-vectorize"],
            (_, false) => &[],
        };
        let mut command =
            self.command(&compilation.with_remarks(&remarks_file), flags.iter().map(|&flag| flag.into()), scratch)?;
        let probed = if flags.is_empty() { probe::attach(&mut command, &plans_file) } else { Ok(()) };
        let mut with_vector_loops = BTreeSet::new();
        let ran = run_for_dumps(&mut command, self.limit, &scratch.join(DUMPS), |_, function, ir| {
            // LLVM gives each vector loop such a preheader.
            with_vector_loops.extend(ir.contains("\nvector.ph").then(|| function.to_owned()));
        })?;
        let crash = crash(ran.status, &ran.errors);
        if !ran.status.success() && crash.is_none() {
            let messages: Vec<_> = ran.errors.lines().take(MOST_MESSAGE_LINES).collect();
            return Err(format!("the compiler failed ({}):\n{}", ran.status, messages.join("\n")));
        }
        let plans = match (build.family, build.has_assertions) {
            (Family::Rustc, _) => Err("`rustc` gives no plans".into()),
            (_, true) => Ok(ran.errors.clone()),
            (_, false) => probed.and_then(|()| {
                let plans = text_in(&plans_file)
                    .ok_or("this build of LLVM has no assertions and does not export `VPlan::dump`")?;
                Ok(without_repeats(&without_metadata(&plans)))
            }),
        };
        let (loops, mut wanted) = if build.family == Family::Rustc {
            (remarks::from_notes(&ran.errors), with_vector_loops)
        } else {
            let loops = remarks::from_records(&text_in(&remarks_file).unwrap_or_default());
            let wanted = loops.iter().filter(|it| it.factors.is_some()).filter_map(|it| it.function.clone()).collect();
            (loops, wanted)
        };
        // A crash loses the remarks that were not yet written, but not the plans.
        let planned = plans.iter().filter(|_| crash.is_some()).flat_map(|plans| plans.lines());
        wanted.extend(planned.filter_map(|line| Banner::read(line)?.function));
        let origin = Origin {
            file: compilation.source.clone().unwrap_or("<stdin>".into()),
            command: [compilation.program.display().to_string()]
                .into_iter()
                .chain(compilation.arguments.clone())
                .collect(),
            reorders_floats: compilation.forces_width(),
            no_plans: plans.as_ref().err().cloned(),
            crash,
        };
        Ok(FirstRun { origin, loops, plans: plans.unwrap_or_default(), wanted })
    }

    fn second_run(&self, functions: &BTreeSet<String>, scratch: &Path) -> Result<String, String> {
        let printing = ["-print-before=loop-vectorize", "-print-after=loop-vectorize", "-print-module-scope"];
        let filters = functions.iter().map(|function| format!("-filter-print-funcs={function}"));
        let mut command =
            self.command(self.compilation, printing.into_iter().map(String::from).chain(filters), scratch)?;
        let mut log = String::new();
        run_for_dumps(&mut command, self.limit, &scratch.join(DUMPS), |is_after, function, module| {
            let entry = if is_after { Entry::After(function.into()) } else { Entry::Before(function.into()) };
            entry.write(&excerpt(module, function), &mut log);
        })?;
        Ok(log)
    }

    fn quote_sources(&self, loops: &mut [Looked]) {
        let mut files = BTreeMap::new();
        for looked in loops {
            let Some(place) = &looked.source else { continue };
            let path = self.compilation.directory.join(&place.file);
            let text =
                files.entry(place.file.clone()).or_insert_with(|| path.is_file().then(|| text_in(&path)).flatten());
            looked.text = text.as_ref().map(|text| statement_at(text, place.line)).unwrap_or_default();
        }
    }
}

/// The line, those after it that are indented further, and a closing brace.
fn statement_at(source: &str, line: usize) -> Vec<String> {
    const MOST_LINES: usize = 12;
    const MOST_COLUMNS: usize = 400;
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut lines = source.lines().skip(line - 1).take(MOST_LINES).peekable();
    let Some(first) = lines.next() else { return Vec::new() };
    let mut all = vec![first];
    while let Some(line) = lines.next_if(|line| indent(line) > indent(first) || line.trim() == "{") {
        all.push(line);
    }
    all.extend(lines.next_if(|line| indent(line) == indent(first) && line.trim_start().starts_with('}')));
    all.into_iter().map(|line| line.chars().take(MOST_COLUMNS).collect()).collect()
}

/// Runs `command`, and shows `take` each dump of IR that appears in `folder`: whether it is after the pass, its
/// function, and its text. Each is removed at once, since together they may fill a disk.
fn run_for_dumps(
    command: &mut Command,
    limit: Duration,
    folder: &Path,
    mut take: impl FnMut(bool, &str, &str),
) -> Result<child::Ran, String> {
    std::thread::scope(|scope| {
        let compiler = scope.spawn(|| child::output(command, limit));
        loop {
            let has_ended = compiler.is_finished();
            let mut files: Vec<_> =
                std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
            files.sort_by_key(|file| dump_order(file));
            // The newest may not be whole yet.
            files.truncate(files.len().saturating_sub(usize::from(!has_ended)));
            for file in &files {
                let text = text_in(file).unwrap_or_default();
                if let Some((is_after, function)) = text.lines().next().and_then(dump_heading) {
                    take(is_after, function, &text);
                }
                _ = std::fs::remove_file(file);
            }
            if has_ended {
                break;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        compiler.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(|why| why.to_string())
    })
}

/// A dump's name starts with the number of its pass, and ends in `-before.ll` or `-after.ll`.
fn dump_order(file: &Path) -> (Option<u64>, bool) {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    (name.split('-').next().and_then(|number| number.parse().ok()), name.ends_with("-after.ll"))
}
