//! Runs a compiler twice: first for its plans and remarks, then for the IR of the functions that it has vectorized.
//!
//! LLVM prints a function with its metadata only as part of the whole module, which is too slow to ask for everywhere.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use bstr::ByteSlice;
use bstr::io::BufReadExt;

use super::compiler::{Compilation, Family};
use super::excerpt::excerpt;
use super::log::{Entry, Origin};
use super::probe;
use super::remarks::{self, Looked};
use crate::child;
use crate::text::Banner;

/// The first LLVM with `-vplan-print-after-all`.
const PRINTS_AFTER_ALL: u32 = 23;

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

fn crash(status: ExitStatus, messages: &str) -> Option<String> {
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

    fn command(&self, compilation: &Compilation, flags: &[String], scratch: &Path) -> Result<Command, String> {
        let mut command = compilation.command(flags, scratch);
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
        let flags: Vec<_> = flags.iter().map(|&flag| flag.into()).collect();
        let mut command = self.command(&compilation.with_remarks(&remarks_file), &flags, scratch)?;
        let probed = if flags.is_empty() { probe::attach(&mut command, &plans_file) } else { Ok(()) };
        let ran = child::output(&mut command, self.limit).map_err(|why| why.to_string())?;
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
                Ok(without_repeats(&plans))
            }),
        };
        let (loops, mut wanted) = if build.family == Family::Rustc {
            (remarks::from_notes(&ran.errors), with_vector_loops(&ran.errors))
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
        let flags: Vec<_> = printing.into_iter().map(String::from).chain(filters).collect();
        let mut command = self.command(self.compilation, &flags, scratch)?;
        Ok(child::run(&mut command, self.limit, snapshots).map_err(|why| why.to_string())?.errors)
    }

    fn quote_sources(&self, loops: &mut [Looked]) {
        let mut files = BTreeMap::new();
        for looked in loops.iter_mut().filter(|it| it.factors.is_some()) {
            let Some(place) = &looked.source else { continue };
            let path = self.compilation.directory.join(&place.file);
            let text =
                files.entry(place.file.clone()).or_insert_with(|| path.is_file().then(|| text_in(&path)).flatten());
            looked.text = text.as_ref().and_then(|text| text.lines().nth(place.line - 1)).map(String::from);
        }
    }
}

/// The functions whose dump has the preheader that LLVM gives each vector loop.
fn with_vector_loops(dumps: &str) -> BTreeSet<String> {
    let (mut found, mut function) = (BTreeSet::new(), "");
    for line in dumps.lines() {
        if let Some((_, next)) = dump_heading(line) {
            function = next;
        } else if line.starts_with("vector.ph") {
            found.insert(function.to_owned());
        }
    }
    found
}

/// Turns each printed module into an entry of the log.
fn snapshots(mut printed: &mut dyn BufRead) -> String {
    let (mut log, mut module, mut open) = (String::new(), Vec::new(), None::<(bool, String)>);
    let mut close = |open: Option<(bool, String)>, module: &mut Vec<u8>| {
        if let Some((is_after, function)) = open {
            let ir = excerpt(&module.to_str_lossy(), &function);
            let entry = if is_after { Entry::After(function) } else { Entry::Before(function) };
            entry.write(&ir, &mut log);
        }
        module.clear();
    };
    _ = (&mut printed).for_byte_line_with_terminator(|line| {
        let heading = line.starts_with(b"; ***").then(|| line.to_str_lossy());
        match heading.as_deref().and_then(dump_heading) {
            Some((is_after, function)) => close(open.replace((is_after, function.into())), &mut module),
            None => module.extend_from_slice(line),
        }
        Ok(true)
    });
    close(open, &mut module);
    log
}
