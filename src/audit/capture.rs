//! Runs a compiler to learn which functions its passes change, and again for the IR and the plans of those.
//!
//! The first run is the user's compile with nothing loaded into it, so only that can show that the compiler crashes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use super::compilation::{Compilation, Outputs};
use super::dumps::{self, Moment, ir_of, text_in};
use super::excerpt::Entities;
use super::log::{Entry, Origin, Tables};
use super::pass_log::{self, Event, PassLog};
use super::passes::{LOOP_VECTORIZE, Pass};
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
    /// Around the loop vectorizer.
    ir: String,
    plans: String,
    /// Around each run of another pass that has changed it, and the passes that it was seen to meet.
    changes: String,
    met: BTreeSet<Pass>,
}

/// A run of a pass other than the loop vectorizer that has changed a function.
#[derive(Clone, Copy)]
pub(super) struct Changed {
    pass: Pass,
    /// It came before the point at which a replay starts.
    is_early: bool,
}

/// What is to be captured.
#[derive(Clone, Copy)]
pub(super) struct Request<'r> {
    /// The functions whose loops are wanted, and which of their plans.
    pub loops: &'r BTreeSet<String>,
    pub plans: Wanted,
    /// Those whose changes by other passes are.
    pub changed: &'r BTreeSet<String>,
}

/// What one run has shown.
#[derive(Default)]
struct Observed {
    functions: BTreeMap<String, Captured>,
    tables: Tables,
    no_plans: Option<String>,
}

pub(super) struct Capture<'a> {
    compilation: &'a Compilation,
    passes: &'a [Pass],
    limit: Duration,
    scratch: tempfile::TempDir,
    pub origin: Origin,
    pub loops: Vec<LoopRemarks>,
    /// The functions that have a vectorized loop.
    pub vectorized: BTreeSet<String>,
    /// By function.
    pub changed: BTreeMap<String, Vec<Changed>>,
    /// The module before its functions go through the vectorizer, and at the end.
    for_replay: Option<(String, String)>,
    functions: BTreeMap<String, Captured>,
    tables: Tables,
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
    pub fn start(
        compilation: &'a Compilation,
        input: Option<&[u8]>,
        passes: &'a [Pass],
        limit: Duration,
    ) -> Result<Self, String> {
        let scratch = super::scratch_folder()?;
        if let Some(input) = input {
            std::fs::write(scratch.path().join("input"), input)
                .map_err(|error| format!("cannot keep standard input: {error}"))?;
        }
        let mut capture = Capture {
            compilation,
            passes,
            limit,
            scratch,
            origin: Origin { passes: passes.iter().map(Pass::to_string).collect(), ..Origin::of(compilation) },
            loops: Vec::new(),
            vectorized: BTreeSet::new(),
            changed: BTreeMap::new(),
            for_replay: None,
            functions: BTreeMap::new(),
            tables: Tables::default(),
        };
        for mut command in compilation.preparations(capture.scratch.path()) {
            let ran = capture.run(&mut command, |_, _| {})?;
            if !ran.status.success() {
                return Err(format!("the compiler failed {}", complaint(&ran)));
            }
        }
        capture.first_run(pass_log::serves(compilation, passes))?;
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
        self.run_sifted(command, &mut |_| false, take)
    }

    fn run_sifted(
        &self,
        command: &mut Command,
        sieve: child::Sieve,
        take: impl FnMut(Moment, String),
    ) -> Result<Ran, String> {
        if let Ok(input) = std::fs::File::open(self.path("input")) {
            command.stdin(input);
        }
        dumps::run(command, self.limit, &self.path("dumps"), sieve, take).map_err(|why| why.to_string())
    }

    /// Without `reads_log`, changes are found by dumps.
    fn first_run(&mut self, reads_log: bool) -> Result<(), String> {
        let (remarks_file, module_file) = (self.path("remarks"), self.path("module.ll"));
        let mut outputs = Outputs { remarks: Some(&remarks_file), module: None };
        let mut flags = Vec::new();
        if replay::is_possible(self.compilation) {
            outputs.module = Some(&module_file);
            flags = vec![format!("-print-after={}", replay::LAST_MODULE_PASS), "-preserve-ll-uselistorder".into()];
        } else if !self.compilation.records_remarks() {
            // Its remarks do not name their functions.
            flags = vec!["-print-after=loop-vectorize".into()];
        }
        let others: Vec<_> = self.passes.iter().copied().filter(|&pass| pass != LOOP_VECTORIZE).collect();
        let reads_log = reads_log && !others.is_empty();
        if reads_log {
            flags.push(format!("-{}", pass_log::OPTION_OF_LLVM));
        } else if !others.is_empty() {
            flags.extend(flags_around(&others));
            // Without it, a pass on a loop shows only that loop.
            flags.extend(
                self.compilation.compiler.has_option("print-loop-func-scope").then(|| "-print-loop-func-scope".into()),
            );
        }
        let mut command = self.command(self.compilation, flags, outputs);
        command.args(reads_log.then_some(pass_log::FLAG_OF_CLANG));
        let (mut vectorized, mut start, mut log) = (BTreeSet::new(), None, PassLog::new(&others));
        let (mut entered, mut events) = (BTreeMap::new(), Vec::new());
        let ran =
            self.run_sifted(&mut command, &mut |line| reads_log && log.take(line), |moment, dump| match moment {
                // LLVM gives each vector loop such a preheader.
                Moment::After(LOOP_VECTORIZE, function) => {
                    vectorized.extend(dump.contains("\nvector.ph").then_some(function))
                }
                Moment::Before(pass, function) => _ = entered.insert((pass, function), dump),
                Moment::After(pass, function) => {
                    if entered.remove(&(pass, function.clone())).is_none_or(|before| ir_of(&before) != ir_of(&dump)) {
                        events.push(Event::Changed(pass, function));
                    }
                }
                Moment::Module => {
                    events.push(Event::LastModulePass);
                    start = Some(dump);
                }
            })?;
        if reads_log && !ran.status.success() && pass_log::has_stopped(&ran.errors) {
            return self.first_run(false);
        }
        // The compiler has crashed in these.
        let unfinished = entered.into_keys().chain(log.running.filter(|_| !ran.status.success()));
        let unfinished = unfinished.map(|(pass, function)| Event::Changed(pass, function));
        self.changed = by_function(if reads_log { log.events } else { events }.into_iter().chain(unfinished));
        self.origin.crash = crash(ran.status, &ran.errors);
        if !ran.status.success() && self.origin.crash.is_none() {
            return Err(format!("the compiler failed {}", complaint(&ran)));
        }
        self.for_replay = start.zip(text_in(&module_file)).filter(|_| ran.status.success());
        if !self.passes.contains(&LOOP_VECTORIZE) {
            return Ok(());
        }
        self.loops = if self.compilation.records_remarks() {
            remarks::from_records(&self.recorded_remarks())
        } else {
            remarks::from_messages(&ran.errors)
        };
        remarks::quote_sources(&mut self.loops, &self.compilation.user.directory);
        vectorized.extend(self.loops.iter().filter(|it| it.factors.is_some()).filter_map(|it| it.function.clone()));
        self.vectorized = vectorized;
        Ok(())
    }

    /// A thin link writes a file for each module.
    fn recorded_remarks(&self) -> String {
        let files = std::fs::read_dir(self.scratch.path()).into_iter().flatten().flatten();
        let files: BTreeSet<_> =
            files.filter(|it| it.file_name().to_string_lossy().starts_with("remarks")).map(|it| it.path()).collect();
        files.iter().filter_map(|file| text_in(file)).collect()
    }

    /// A crash loses the remarks that were not yet written, so the plans up to then have to name the functions.
    pub fn functions_before_crash(&self) -> BTreeSet<String> {
        let request = Request { loops: &BTreeSet::new(), changed: &BTreeSet::new(), plans: Wanted::Stages };
        let observed = self.observe(self.compilation, Vec::new(), None, &[], request);
        observed.map(|observed| observed.functions.into_keys().collect()).unwrap_or_default()
    }

    /// What it captures takes the place of what was captured before.
    pub fn add(&mut self, request: Request) -> Result<(), String> {
        let mut left: Vec<&str> = request.loops.union(request.changed).map(String::as_str).collect();
        let mut runs = Vec::new();
        if let Some((start, end)) = self.for_replay.as_ref().filter(|_| !left.is_empty()) {
            let (start, end) = (Entities::new(start), Entities::new(end));
            let is_late = |function: &&str| !self.changes_of(function, request).iter().any(|it| it.is_early);
            let late: Vec<_> = left.iter().copied().filter(is_late).collect();
            runs.extend(replay::groups(&start, &late).iter().filter_map(|it| self.replay(it, &start, &end, request)));
            let replayed: BTreeSet<&str> =
                runs.iter().flat_map(|run| run.functions.keys()).map(String::as_str).collect();
            left.retain(|function| !replayed.contains(function));
        }
        if !left.is_empty() {
            tracing::info!("compiling again for {}", left.join(", "));
            let mut observed = self.observe(self.compilation, Vec::new(), None, &left, request)?;
            observed.functions.retain(|function, _| left.binary_search(&function.as_str()).is_ok());
            runs.push(observed);
        }
        for run in runs {
            for (function, Captured { ir, plans, changes, met }) in run.functions {
                let has_loops = request.loops.contains(&function);
                let known = self.functions.entry(function).or_default();
                known.changes += &changes;
                known.met.extend(met);
                if has_loops {
                    (known.ir, known.plans) = (ir, plans);
                }
            }
            self.tables.0.extend(run.tables.0);
            self.origin.no_plans = self.origin.no_plans.take().or(run.no_plans);
        }
        Ok(())
    }

    /// Those that are asked for.
    fn changes_of(&self, function: &str, request: Request) -> &[Changed] {
        self.changed.get(function).filter(|_| request.changed.contains(function)).map_or(&[], Vec::as_slice)
    }

    /// Gives those of `group` that come out as they do in the module at the `end`.
    fn replay(&self, group: &[&str], start: &Entities, end: &Entities, request: Request) -> Option<Observed> {
        let (input, output) = (self.path("replay.ll"), self.path("replayed.ll"));
        let mut tables = Tables::default();
        std::fs::write(&input, replay::module_of(start, group, &mut tables)).ok()?;
        let compilation = self.compilation.of_ir(&input);
        let mut counting = self.command(&compilation, replay::counting_flags(), Outputs::default());
        let flags = replay::starting_flags(&self.run(&mut counting, |_, _| {}).ok()?.errors)?;
        let observed = self.observe(&compilation, flags, Some(&output), group, request);
        let mut observed = observed.inspect_err(|why| tracing::info!("a replay has failed: {why}")).ok()?;
        let replayed = text_in(&output)?;
        let replayed = Entities::new(&replayed);
        observed.functions.retain(|function, _| match (end.definition(function), replayed.definition(function)) {
            (Some(real), Some(again)) => replay::is_same_code(real, again),
            _ => false,
        });
        Some(Observed { tables, ..observed })
    }

    /// One run for the IR of `functions` and for plans. If asking for plans makes it fail, it is made again without.
    fn observe(
        &self,
        compilation: &Compilation,
        flags: Vec<String>,
        module: Option<&Path>,
        functions: &[&str],
        request: Request,
    ) -> Result<Observed, String> {
        let has_loops = functions.iter().any(|&function| request.loops.contains(function));
        let wanted = if has_loops || functions.is_empty() { request.plans } else { Wanted::None };
        let others = functions.iter().flat_map(|function| self.changes_of(function, request)).map(|it| it.pass);
        let passes = BTreeSet::from_iter(others.chain(has_loops.then_some(LOOP_VECTORIZE)));
        let (compiler, plans_file) = (&compilation.compiler, self.path("plans"));
        let all_flags =
            [flags.clone(), printing_flags(&Vec::from_iter(passes), functions), plans::flags(compiler, wanted)]
                .concat();
        let mut command = self.command(compilation, all_flags, Outputs { module, remarks: None });
        let without_plans = |why: String| {
            let observed = self.observe(
                compilation,
                flags.clone(),
                module,
                functions,
                Request { plans: Wanted::None, ..request },
            )?;
            Ok(Observed { no_plans: Some(why), ..observed })
        };
        if wanted != Wanted::None
            && let Err(why) = plans::prepare(compiler, wanted, &mut command, &plans_file)
        {
            return without_plans(why);
        }
        let mut recorder = Recorder { request, observed: Observed::default(), entered: BTreeMap::new() };
        let ran = self.run(&mut command, |moment, module| recorder.take(moment, module));
        let mut observed = recorder.finish();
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
        for (declaration, table) in &self.tables.0 {
            Entry::Table { declaration: declaration.clone(), definition: table.definition.clone() }.write("", &mut log);
        }
        for remarks in &self.loops {
            Entry::Loop(remarks.clone()).write("", &mut log);
        }
        log.extend(self.functions.values().map(|captured| captured.ir.as_str()));
        for (function, expected) in &self.changed {
            let captured = self.functions.get(function);
            log.extend(captured.map(|it| it.changes.as_str()));
            // One that only the first run has seen stands without IR, so that it is not passed over in silence.
            for Changed { pass, .. } in
                expected.iter().filter(|it| !captured.is_some_and(|own| own.met.contains(&it.pass)))
            {
                Entry::Change { pass: pass.to_string(), function: function.clone() }.write("", &mut log);
            }
        }
        log.extend(self.functions.values().map(|captured| captured.plans.as_str()));
        log
    }
}

/// Cuts the dumps of one run down to the functions that are asked for.
struct Recorder<'r> {
    request: Request<'r>,
    observed: Observed,
    /// The module as a function entered a pass that it has not left yet.
    entered: BTreeMap<(Pass, String), String>,
}

impl Recorder<'_> {
    fn take(&mut self, moment: Moment, module: String) {
        match moment {
            Moment::Before(LOOP_VECTORIZE, function) => self.add_loops(Entry::Before, function, &module),
            Moment::After(LOOP_VECTORIZE, function) => self.add_loops(Entry::After, function, &module),
            Moment::Before(pass, function) => _ = self.entered.insert((pass, function), module),
            Moment::After(pass, function) => {
                if let Some(before) = self.entered.remove(&(pass, function.clone())) {
                    self.add_change(pass, &function, &before, Some(&module));
                }
            }
            Moment::Module => {}
        }
    }

    fn add_loops(&mut self, entry: fn(String) -> Entry, function: String, module: &str) {
        if self.request.loops.contains(&function) {
            let ir = Entities::new(module).excerpt_without_tables(&[&function], &mut self.observed.tables);
            entry(function.clone()).write(&ir, &mut self.observed.functions.entry(function).or_default().ir);
        }
    }

    fn add_change(&mut self, pass: Pass, function: &str, before: &str, after: Option<&str>) {
        if !self.request.changed.contains(function) {
            return;
        }
        let captured = self.observed.functions.entry(function.into()).or_default();
        captured.met.insert(pass);
        if after.is_none_or(|after| ir_of(before) != ir_of(after)) {
            let tables = &mut self.observed.tables;
            let mut excerpt = |module| Entities::new(module).excerpt_without_tables(&[function], tables);
            Entry::Change { pass: pass.to_string(), function: function.into() }
                .write(&excerpt(before), &mut captured.changes);
            after
                .into_iter()
                .for_each(|after| Entry::After(function.into()).write(&excerpt(after), &mut captured.changes));
        }
    }

    fn finish(mut self) -> Observed {
        for ((pass, function), before) in std::mem::take(&mut self.entered) {
            self.add_change(pass, &function, &before, None);
        }
        self.observed
    }
}

fn by_function(events: impl DoubleEndedIterator<Item = Event>) -> BTreeMap<String, Vec<Changed>> {
    let (mut all, mut is_early) = (BTreeMap::<String, Vec<Changed>>::new(), false);
    for event in events.rev() {
        match event {
            Event::LastModulePass => is_early = true,
            Event::Changed(pass, function) => all.entry(function).or_default().push(Changed { pass, is_early }),
        }
    }
    all
}

fn flags_around(passes: &[Pass]) -> impl Iterator<Item = String> {
    passes.iter().flat_map(|pass| [format!("-print-before={pass}"), format!("-print-after={pass}")])
}

/// Flags that dump the module as each of `functions` enters and leaves each of `passes`.
fn printing_flags(passes: &[Pass], functions: &[&str]) -> Vec<String> {
    if functions.is_empty() {
        return Vec::new();
    }
    let mut flags: Vec<String> = flags_around(passes).chain(["-print-module-scope".into()]).collect();
    // LLVM splits its filter at commas. Without a filter, it dumps every function.
    let can_be_listed =
        |name: &&str| !name.is_empty() && !name.contains([',', '\0']) && !name.contains(char::is_whitespace);
    if functions.iter().all(can_be_listed) && functions.iter().map(|name| name.len()).sum::<usize>() < MOST_FILTER_BYTES
    {
        flags.extend(functions.iter().map(|name| format!("-filter-print-funcs={name},\u{1}{name}")));
    }
    flags
}
