//! Runs a compiler for the vectorizer's remarks, and again for the IR and the plans of the functions that those name.
//!
//! The first run is the user's compile with nothing loaded into it, so only that can show that the compiler crashes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use super::compilation::{Compilation, Outputs};
use super::dumps::{self, Moment, text_in};
use super::excerpt::Entities;
use super::log::{Entry, Origin};
use super::plans::{self, Wanted};
use super::remarks::{self, LoopRemarks};
use super::replay;
use crate::child::{self, Ran};

/// How much of a compiler's complaint is passed on.
const MOST_MESSAGE_LINES: usize = 40;

/// Longer lists of names may not fit on a command line.
const MOST_FILTER_BYTES: usize = 100_000;

/// What was captured of one function, as text of the log.
#[derive(Clone, Default)]
struct Captured {
    ir: String,
    plans: String,
}

/// What one run has shown.
#[derive(Default)]
struct Observed {
    functions: BTreeMap<String, Captured>,
    no_plans: Option<String>,
}

pub(super) struct Capture<'a> {
    compilation: &'a Compilation,
    limit: Duration,
    scratch: tempfile::TempDir,
    pub origin: Origin,
    pub loops: Vec<LoopRemarks>,
    /// The functions that have a vectorized loop.
    pub vectorized: BTreeSet<String>,
    /// The module before its functions go through the vectorizer, and at the end.
    for_replay: Option<(String, String)>,
    functions: BTreeMap<String, Captured>,
}

pub(crate) fn crash(status: ExitStatus, messages: &str) -> Option<String> {
    let signs =
        ["Stack dump:", "PLEASE submit a bug report", "LLVM ERROR:", "internal compiler error", "due to signal"];
    let cause = messages.lines().find(|line| line.contains("Assertion `") || line.starts_with("LLVM ERROR:"));
    let has_crashed =
        !status.success() && (status.code().is_none() || signs.iter().any(|sign| messages.contains(sign)));
    has_crashed.then(|| cause.map_or_else(|| status.to_string(), String::from))
}

fn complaint(ran: &Ran) -> String {
    let messages: Vec<_> = ran.errors.lines().take(MOST_MESSAGE_LINES).collect();
    format!("({}):\n{}", ran.status, messages.join("\n"))
}

impl<'a> Capture<'a> {
    /// Makes the first run. `input` is the compiler's standard input.
    pub fn start(compilation: &'a Compilation, input: Option<&[u8]>, limit: Duration) -> Result<Self, String> {
        let scratch = super::scratch_folder()?;
        if let Some(input) = input {
            std::fs::write(scratch.path().join("input"), input)
                .map_err(|error| format!("cannot keep standard input: {error}"))?;
        }
        let mut capture = Capture {
            compilation,
            limit,
            scratch,
            origin: Origin::of(compilation),
            loops: Vec::new(),
            vectorized: BTreeSet::new(),
            for_replay: None,
            functions: BTreeMap::new(),
        };
        for mut command in compilation.preparations(capture.scratch.path()) {
            let ran = capture.run(&mut command, |_, _| {})?;
            if !ran.status.success() {
                return Err(format!("the compiler failed {}", complaint(&ran)));
            }
        }
        capture.first_run()?;
        Ok(capture)
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.scratch.path().join(name)
    }

    fn command(&self, compilation: &Compilation, mut flags: Vec<String>, outputs: Outputs) -> Command {
        flags.push(format!("-ir-dump-directory={}", self.path("dumps").display()));
        compilation.command(&flags, outputs, self.scratch.path())
    }

    fn run(&self, command: &mut Command, take: impl FnMut(Moment, String)) -> Result<Ran, String> {
        if let Ok(input) = std::fs::File::open(self.path("input")) {
            command.stdin(input);
        }
        dumps::run(command, self.limit, &self.path("dumps"), take).map_err(|why| why.to_string())
    }

    fn first_run(&mut self) -> Result<(), String> {
        let (remarks_file, module_file) = (self.path("remarks"), self.path("module.ll"));
        let dependencies = self.path("dependencies");
        let mut outputs = Outputs { remarks: Some(&remarks_file), module: None, dependencies: Some(&dependencies) };
        let mut flags = Vec::new();
        if replay::is_possible(self.compilation) {
            outputs.module = Some(&module_file);
            flags = vec![format!("-print-after={}", replay::LAST_MODULE_PASS), "-preserve-ll-uselistorder".into()];
        } else if !self.compilation.records_remarks() {
            // Its remarks do not name their functions.
            flags = vec!["-print-after=loop-vectorize".into()];
        }
        let (mut vectorized, mut start) = (BTreeSet::new(), None);
        let ran = self.run(&mut self.command(self.compilation, flags, outputs), |moment, ir| match moment {
            // LLVM gives each vector loop such a preheader.
            Moment::After(function) if ir.contains("\nvector.ph") => _ = vectorized.insert(function),
            Moment::Module => start = Some(ir),
            _ => {}
        })?;
        self.origin.crash = crash(ran.status, &ran.errors);
        if !ran.status.success() && self.origin.crash.is_none() {
            return Err(format!("the compiler failed {}", complaint(&ran)));
        }
        self.loops = if self.compilation.records_remarks() {
            remarks::from_records(&self.recorded_remarks())
        } else {
            remarks::from_messages(&ran.errors)
        };
        remarks::quote_sources(&mut self.loops, &self.compilation.user.directory);
        vectorized.extend(self.loops.iter().filter(|it| it.factors.is_some()).filter_map(|it| it.function.clone()));
        self.vectorized = vectorized;
        self.for_replay = start.zip(text_in(&module_file)).filter(|_| ran.status.success());
        Ok(())
    }

    /// A thin link writes a file for each module.
    fn recorded_remarks(&self) -> String {
        let files = std::fs::read_dir(self.scratch.path()).into_iter().flatten().flatten();
        let files: BTreeSet<_> =
            files.filter(|it| it.file_name().to_string_lossy().starts_with("remarks")).map(|it| it.path()).collect();
        files.iter().filter_map(|file| text_in(file)).collect()
    }

    /// The Makefile rule with the files that the compiler has read.
    pub fn dependencies(&self) -> Option<String> {
        text_in(&self.path("dependencies"))
    }

    /// A crash loses the remarks that were not yet written, so the plans up to then have to name the functions.
    pub fn functions_before_crash(&self) -> BTreeSet<String> {
        let observed = self.observe(self.compilation, Vec::new(), None, &[], Wanted::Stages);
        observed.map(|observed| observed.functions.into_keys().collect()).unwrap_or_default()
    }

    /// Captures `functions`, in the place of what was captured of them before.
    pub fn add(&mut self, functions: &BTreeSet<String>, wanted: Wanted) -> Result<(), String> {
        let mut left: Vec<&str> = functions.iter().map(String::as_str).collect();
        let mut runs = Vec::new();
        if let Some((start, end)) = self.for_replay.as_ref().filter(|_| !left.is_empty()) {
            let (start, end) = (Entities::new(start), Entities::new(end));
            runs.extend(replay::groups(&start, &left).iter().filter_map(|it| self.replay(it, &start, &end, wanted)));
            let replayed: BTreeSet<&str> =
                runs.iter().flat_map(|run| run.functions.keys()).map(String::as_str).collect();
            left.retain(|function| !replayed.contains(function));
        }
        if !left.is_empty() {
            tracing::info!("compiling again for {}", left.join(", "));
            let mut observed = self.observe(self.compilation, Vec::new(), None, &left, wanted)?;
            observed.functions.retain(|function, _| left.binary_search(&function.as_str()).is_ok());
            runs.push(observed);
        }
        for run in runs {
            self.functions.extend(run.functions);
            self.origin.no_plans = self.origin.no_plans.take().or(run.no_plans);
        }
        Ok(())
    }

    /// Gives those of `group` that come out as they do in the module at the `end`.
    fn replay(&self, group: &[&str], start: &Entities, end: &Entities, wanted: Wanted) -> Option<Observed> {
        let (input, output) = (self.path("replay.ll"), self.path("replayed.ll"));
        std::fs::write(&input, replay::module_of(start, group)).ok()?;
        let compilation = self.compilation.of_ir(&input);
        let mut counting = self.command(&compilation, replay::counting_flags(), Outputs::default());
        let flags = replay::starting_flags(&self.run(&mut counting, |_, _| {}).ok()?.errors)?;
        let observed = self.observe(&compilation, flags, Some(&output), group, wanted);
        let mut observed = observed.inspect_err(|why| tracing::info!("a replay has failed: {why}")).ok()?;
        let replayed = text_in(&output)?;
        let replayed = Entities::new(&replayed);
        observed.functions.retain(|function, _| match (end.definition(function), replayed.definition(function)) {
            (Some(real), Some(again)) => replay::is_same_code(real, again),
            _ => false,
        });
        Some(observed)
    }

    /// One run for the IR of `functions` and for plans. If asking for plans makes it fail, it is made again without.
    fn observe(
        &self,
        compilation: &Compilation,
        flags: Vec<String>,
        module: Option<&Path>,
        functions: &[&str],
        wanted: Wanted,
    ) -> Result<Observed, String> {
        let (compiler, plans_file) = (&compilation.compiler, self.path("plans"));
        let all_flags = [flags.clone(), printing_flags(functions), plans::flags(compiler, wanted)].concat();
        let mut command = self.command(compilation, all_flags, Outputs { module, ..Outputs::default() });
        let without_plans = |why: String| {
            let observed = self.observe(compilation, flags.clone(), module, functions, Wanted::None)?;
            Ok(Observed { no_plans: Some(why), ..observed })
        };
        if wanted != Wanted::None
            && let Err(why) = plans::prepare(compiler, wanted, &mut command, &plans_file)
        {
            return without_plans(why);
        }
        let mut observed = Observed::default();
        let ran = self.run(&mut command, |moment, module| {
            let (entry, function) = match moment {
                Moment::Before(function) => (Entry::Before(function.clone()), function),
                Moment::After(function) => (Entry::After(function.clone()), function),
                Moment::Module => return,
            };
            let ir = Entities::new(&module).excerpt(&[&function]);
            entry.write(&ir, &mut observed.functions.entry(function).or_default().ir);
        });
        let ran = match ran {
            Ok(ran) if ran.status.success() || self.origin.crash.is_some() => ran,
            _ if wanted != Wanted::None && !child::is_interrupted() => {
                return without_plans("the compiler does not get through when it is made to print its plans".into());
            }
            Ok(ran) => return Err(format!("the compiler failed when it was run again for the IR {}", complaint(&ran))),
            Err(why) => return Err(why),
        };
        if wanted != Wanted::None {
            match plans::collect(compiler, &ran.errors, &plans_file) {
                Ok(all) => {
                    for (function, plans) in all {
                        observed.functions.entry(function).or_default().plans = plans;
                    }
                }
                Err(why) => observed.no_plans = Some(why),
            }
        }
        Ok(observed)
    }

    /// The unit's part of an audit log.
    pub fn log(&self) -> String {
        let mut log = String::new();
        Entry::Unit(self.origin.clone()).write("", &mut log);
        for remarks in &self.loops {
            Entry::Loop(remarks.clone()).write("", &mut log);
        }
        log.extend(self.functions.values().map(|captured| captured.ir.as_str()));
        log.extend(self.functions.values().map(|captured| captured.plans.as_str()));
        log
    }
}

/// Flags that dump the module as each of `functions` enters and leaves the vectorizer.
fn printing_flags(functions: &[&str]) -> Vec<String> {
    if functions.is_empty() {
        return Vec::new();
    }
    let mut flags: Vec<String> =
        ["-print-before=loop-vectorize", "-print-after=loop-vectorize", "-print-module-scope"].map(Into::into).into();
    // LLVM splits its filter at commas. Without a filter, it dumps every function.
    let can_be_listed =
        |name: &&str| !name.is_empty() && !name.contains([',', '\0']) && !name.contains(char::is_whitespace);
    if functions.iter().all(can_be_listed) && functions.iter().map(|name| name.len()).sum::<usize>() < MOST_FILTER_BYTES
    {
        flags.extend(functions.iter().map(|name| format!("-filter-print-funcs={name},\u{1}{name}")));
    }
    flags
}
