//! Finds an `opt` or a clang, and runs it on one module or on many at once.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use super::cpu::Tools;
use super::flags::{Choices, name_of, value_of};
use super::link::{link, suffix};
use super::reach::Changes;
use super::shell::{command_line, shown};
use super::target::FrontEnd;
use crate::audit::passes::{self, LOOP_VECTORIZE, Pass};
use crate::audit::{AuditedUnit, Compilation, Compiler, Family, Job, Options, Plans, UserCommand};
use crate::child::{self, Failure};
use crate::ir::{Function, Module};
use crate::judge::Method;
use crate::text::Dump;

const LIMIT: Duration = Duration::from_secs(30);
const USAGE: &str = "`hunt` takes `opt` or `clang` and its flags, with no file: `vplanck hunt -o found -- clang -O2`";
const LEVELS: [&str; 5] = ["O1", "O2", "O3", "Os", "Oz"];

/// What a run of the compiler does to a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subject {
    Pass(Pass),
    /// Several passes, one after the other.
    Pipeline,
}

impl Subject {
    pub const LOOPS: Subject = Subject::Pass(LOOP_VECTORIZE);

    pub fn name(self) -> &'static str {
        match self {
            Subject::Pass(pass) => pass.name,
            Subject::Pipeline => "the pipeline",
        }
    }

    /// `None` if these flags of `opt` name no pass.
    fn of(flags: &[String]) -> Option<Subject> {
        let is_pipeline = |flag: &String| ["passes", "p"].iter().chain(&LEVELS).any(|it| *it == name_of(flag));
        let named = value_of(flags, "passes").or(value_of(flags, "p")).and_then(|name| Pass::named(name).ok());
        named.map(Subject::Pass).or(flags.iter().any(is_pipeline).then_some(Subject::Pipeline))
    }
}

/// What all runs of one hunt or reduction share.
pub(super) struct Common {
    compiler: Compiler,
    /// Only for clang.
    front_end: Option<FrontEnd>,
    /// Those whose faults are wanted.
    pub passes: Vec<Pass>,
    /// Each with the flags that are varied for it.
    pub subjects: Vec<(Subject, Choices)>,
    /// The user's own.
    pub flags: Vec<String>,
    /// Lines for a finding, on the compiler and its command.
    pub origin: Vec<String>,
    /// The audited command that has gone wrong, if it has no hidden flag.
    pub plain_command: Option<String>,
}

/// `opt` or clang, with its flags.
#[derive(Clone)]
pub(crate) struct Optimizer {
    pub(super) common: Arc<Common>,
    pub(super) subject: Subject,
    pub(super) flags: Vec<String>,
}

/// Why a run gave no IR.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Stopped {
    /// How it ended, and the first thing that it said.
    #[error("the compiler crashed: {0}")]
    Crashed(String),
    #[error("{0}")]
    Refused(String),
}

/// A function in its module.
pub(super) type Side<'m> = (&'m Module, &'m Function);

fn job_of(words: Vec<String>) -> Result<Job, String> {
    let directory = std::env::current_dir().map_err(|error| error.to_string())?;
    match (UserCommand { words, directory, ..UserCommand::default() }).jobs().pop() {
        Some(Job::Refused(origin)) => Err(origin.failure.or(origin.unchecked).unwrap_or_default()),
        job => job.ok_or_else(|| USAGE.into()),
    }
}

fn run(command: &mut Command) -> Result<String, Stopped> {
    // Naming a crash's frames takes seconds.
    command.stdin(Stdio::null()).env("LLVM_DISABLE_SYMBOLIZATION", "1");
    let ran = child::output(command, LIMIT).map_err(|failure| match failure {
        Failure::TimedOut(_, seconds) => Stopped::Crashed(format!("it does not end in {seconds} s")),
        failure => Stopped::Refused(failure.to_string()),
    })?;
    let first = ran.errors.lines().next().filter(|line| !line.starts_with("PLEASE")).unwrap_or_default();
    match crate::audit::crash(ran.status, &ran.errors) {
        Some(how) if how == first => Err(Stopped::Crashed(how)),
        Some(how) => Err(Stopped::Crashed(format!("{how}\n{first}").trim_end().into())),
        None if ran.status.success() => Ok(ran.output),
        None => Err(Stopped::Refused(first.into())),
    }
}

fn file_with(text: &str, ending: &str) -> Result<tempfile::NamedTempFile, Stopped> {
    let cannot_write = |error| Stopped::Refused(format!("cannot write a temporary file: {error}"));
    let file = tempfile::NamedTempFile::with_suffix(ending).map_err(cannot_write)?;
    std::fs::write(&file, text).map_err(cannot_write)?;
    Ok(file)
}

fn front_end(clang: &Path, flags: &[String]) -> Result<FrontEnd, String> {
    let source = file_with("void f(void) {}", ".c").map_err(|why| why.to_string())?;
    let mut command = Command::new(clang);
    command.args(flags).args(["-w", "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", "-"]);
    match run(command.arg(source.path())) {
        Ok(ir) if ir.contains(" optnone ") => Err("clang runs no pass without a level; add `-O2` or `-O3`".into()),
        Ok(ir) => Ok(FrontEnd::of(&ir)),
        Err(why) => Err(format!("`{} {}` does not run: {why}", clang.display(), flags.join(" "))),
    }
}

/// The `opt` of the compiler's own release.
fn opt_beside(own: &Compiler) -> Result<Compiler, String> {
    let of_release = |program: PathBuf| match job_of(vec![program.display().to_string()]) {
        Ok(Job::Compile(it)) if it.compiler.family == Family::Opt && it.compiler.llvm == own.llvm => Some(it.compiler),
        _ => None,
    };
    let release = own.llvm.map_or_else(|| "its release".into(), |major| major.to_string());
    let mut candidates =
        [own.program.clone()].into_iter().chain(Tools::beside(own).candidates("opt")).chain(["opt".into()]);
    let found = candidates.find_map(of_release);
    found.ok_or_else(|| format!("there is no `opt` of LLVM {release}, which the compiler has; put one on PATH"))
}

fn identify(words: &[String]) -> Result<Compiler, String> {
    let user = UserCommand { directory: ".".into(), ..UserCommand::default() };
    let program = words.first().ok_or(USAGE)?;
    Compiler::identify(Path::new(program), &user)?.ok_or_else(|| format!("`{program}` is not `opt` or `clang`"))
}

impl Optimizer {
    /// With the user's flags alone.
    fn new(compiler: Compiler, flags: Vec<String>, origin: Vec<String>, plain_command: Option<String>) -> Optimizer {
        let (subject, passes) = (Subject::of(&flags).unwrap_or(Subject::Pipeline), Vec::new());
        let common = Common {
            compiler,
            front_end: None,
            passes,
            subjects: Vec::new(),
            flags: flags.clone(),
            origin,
            plain_command,
        };
        Optimizer { common: Arc::new(common), subject, flags }
    }

    /// The user's flags go to every run, and what they settle is not varied. Clang's are never varied.
    ///
    /// `opt` runs one of `passes` at a time, unless its flags name passes. In a pipeline they only choose what is drawn.
    pub fn for_hunt(words: &[String], passes: &[String]) -> Result<Optimizer, String> {
        let (compiler, mut flags) = (identify(words)?, words[1..].to_vec());
        let mut passes = passes.iter().map(|name| Pass::named(name)).collect::<Result<Vec<_>, _>>()?;
        let (mut front, mut subjects) = (None, vec![Subject::Pipeline]);
        match compiler.family {
            Family::Clang if !flags.iter().any(|word| word == "-" || Path::new(word).is_file()) => {
                flags.retain(|flag| !["-c", "-S", "-emit-llvm"].contains(&flag.as_str()));
                front = Some(front_end(&compiler.program, &flags)?);
            }
            Family::Opt => {
                flags = match job_of(words.to_vec())? {
                    Job::Compile(it) if it.source.is_none() => it.arguments,
                    _ => return Err(USAGE.into()),
                };
                flags.retain(|flag| flag != "-S");
                subjects = match Subject::of(&flags) {
                    Some(Subject::Pass(own)) if passes.iter().any(|&pass| pass != own) => {
                        return Err(format!("`opt` is told to run only `{own}`; leave that to `--passes`"));
                    }
                    Some(subject) => vec![subject],
                    None if passes.is_empty() => vec![Subject::LOOPS],
                    None => passes.iter().copied().map(Subject::Pass).collect(),
                };
            }
            _ => return Err(USAGE.into()),
        }
        let named = passes::named_in(&flags.join(" "));
        match subjects[0] {
            _ if !passes.is_empty() => {}
            Subject::Pass(pass) => passes = vec![pass],
            Subject::Pipeline if front.is_none() && !named.is_empty() => passes.clone_from(&named),
            Subject::Pipeline => passes = passes::DEFAULT.into(),
        }
        let with_choices = |subject| {
            let varied_for = if let Subject::Pass(pass) = subject { &[pass][..] } else { &named };
            let choices = Choices::new(varied_for, &flags, |name| compiler.has_option(name));
            (subject, if front.is_some() { Choices::default() } else { choices })
        };
        let subjects: Vec<_> = subjects.into_iter().map(with_choices).collect();
        let (subject, origin) = (subjects[0].0, vec![format!("Compiler: {}", compiler.version)]);
        let common =
            Arc::new(Common { compiler, front_end: front, passes, subjects, flags, origin, plain_command: None });
        let mut optimizer = Optimizer { common, subject, flags: Vec::new() };
        for (subject, _) in &optimizer.common.clone().subjects {
            (optimizer.subject, optimizer.flags) = (*subject, optimizer.fixed_flags(*subject));
            optimizer.run("").map_err(|why| format!("`{}` does not run: {why}", optimizer.command_line()))?;
        }
        Ok(optimizer)
    }

    /// An `opt` with the user's flags, or the one of a clang's release.
    pub fn for_replay(words: &[String]) -> Result<Optimizer, String> {
        let compiler = identify(words)?;
        if compiler.family != Family::Opt && words.len() > 1 {
            return Err("each finding has its own flags; give the compiler alone".into());
        }
        Ok(Optimizer::new(opt_beside(&compiler)?, words[1..].to_vec(), Vec::new(), None))
    }

    /// The `opt` that does to a function what this compiler's `pass` did.
    pub fn beside(compilation: &Compilation, pass: &str) -> Result<Optimizer, String> {
        let mut flags = vec![format!("-passes={}", Pass::named(pass)?)];
        let mut arguments = compilation.flags_for_llvm().into_iter();
        while let Some(argument) = arguments.next() {
            let is_pipeline = ["passes", "p", "S"].iter().chain(&LEVELS).any(|it| *it == name_of(&argument));
            if matches!(argument.as_str(), "-passes" | "--passes" | "-p") {
                arguments.next();
            } else if !is_pipeline && argument != "-" && Some(&argument) != compilation.source.as_ref() {
                flags.push(argument);
            }
        }
        let (own, compiler) = (&compilation.compiler, opt_beside(&compilation.compiler)?);
        let mut origin =
            vec![format!("Compiler: {}", own.version), format!("Command: {}", command_line(&compilation.user.words))];
        origin.extend((compiler.program != own.program).then(|| format!("Reduced with: {}", compiler.version)));
        let is_plain = own.family != Family::Opt && compilation.flags_for_llvm().is_empty();
        Ok(Optimizer::new(compiler, flags, origin, is_plain.then(|| command_line(&compilation.user.words))))
    }

    /// Whether it is hunted for the loop vectorizer alone.
    pub fn needs_loops(&self) -> bool {
        self.common.passes == [LOOP_VECTORIZE]
    }

    pub(super) fn with_flags(&self, flags: Vec<String>) -> Optimizer {
        Optimizer { common: self.common.clone(), subject: self.subject, flags }
    }

    /// With flags of `opt` that name the passes.
    pub(super) fn running(&self, flags: Vec<String>) -> Optimizer {
        Optimizer { subject: Subject::of(&flags).unwrap_or(Subject::Pipeline), ..self.with_flags(flags) }
    }

    /// What every run for the subject starts with.
    pub(super) fn fixed_flags(&self, subject: Subject) -> Vec<String> {
        let mut flags = self.common.flags.clone();
        if let (Subject::Pass(pass), None) = (subject, Subject::of(&flags)) {
            flags.insert(0, format!("-passes={pass}"));
        }
        flags
    }

    pub(super) fn is_clang(&self) -> bool {
        self.common.front_end.is_some()
    }

    /// As the compiler is given it.
    pub(super) fn with_target(&self, ir: &str) -> String {
        self.common.front_end.as_ref().map_or_else(|| ir.into(), |front_end| front_end.apply(ir))
    }

    /// Those with which `opt` does the same to a module that has its target.
    pub(super) fn flags_of_opt(&self) -> Vec<String> {
        if !self.is_clang() {
            return self.flags.clone();
        }
        let level = self.flags.iter().rev().find_map(|flag| flag.strip_prefix("-O")).map(|level| match level {
            "" | "1" | "g" => "-passes=default<O1>",
            "2" | "s" | "z" => "-passes=default<O2>",
            _ => "-passes=default<O3>",
        });
        let hidden = self.flags.windows(2).filter(|pair| pair[0] == "-mllvm").map(|pair| pair[1].as_str());
        level.into_iter().chain(hidden).map(String::from).collect()
    }

    /// They make it print IR.
    pub(super) fn printing_flags(&self) -> &'static [&'static str] {
        if self.is_clang() { &["-w", "-S", "-emit-llvm", "-o", "-"] } else { &["-S"] }
    }

    pub(super) fn has_option(&self, name: &str) -> bool {
        self.common.compiler.has_option(name)
    }

    pub(super) fn tools(&self) -> Tools {
        Tools::beside(&self.common.compiler)
    }

    /// For a `RUN` line.
    pub(super) fn command_line(&self) -> String {
        format!("{} {}", shown(&self.common.compiler.program), command_line(&self.flags))
    }

    pub(super) fn method(&self) -> Method {
        let is_riscv = value_of(&self.flags, "mtriple").is_some_and(|triple| triple.starts_with("riscv"));
        Method {
            reorders_floats: crate::text::forces_width(self.flags.iter().map(String::as_str)),
            // The V extension has at least 128 bits, and its `vscale` counts 64.
            least_vscale: if is_riscv { 2 } else { 1 },
            only_runs: self.subject != Subject::LOOPS,
            inputs: if self.subject == Subject::LOOPS { 100 } else { 200 },
            steps: 600_000,
            ..Method::default()
        }
    }

    /// It reads `ir` from the file that comes with it.
    fn command(&self, ir: &str) -> Result<(Command, tempfile::NamedTempFile), Stopped> {
        let file = file_with(ir, ".ll")?;
        let mut command = Command::new(&self.common.compiler.program);
        command.args(&self.flags).args(self.printing_flags()).arg(file.path());
        Ok((command, file))
    }

    /// A run that does not end counts as a crash.
    pub(super) fn run(&self, ir: &str) -> Result<String, Stopped> {
        let _span = tracing::info_span!("opt", bytes = ir.len()).entered();
        let (mut command, _file) = self.command(ir)?;
        run(&mut command)
    }

    /// Shows `take` each module's function before and after, in order. If a run fails, its halves are tried apart.
    pub(super) fn run_all(
        &self,
        modules: &[String],
        first: usize,
        take: &mut impl FnMut(usize, Result<(Side, Side), Stopped>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let read = |ir: &str| {
            ir.parse::<Module>().map_err(|error| Stopped::Refused(format!("the IR cannot be read: {error}")))
        };
        let linked = self.with_target(&link(modules));
        match self.run(&linked).and_then(|after| Ok((read(&linked)?, read(&after)?))) {
            Ok((before, after)) => before.functions().enumerate().try_for_each(|(position, old)| {
                let new = after.function(old.name()).ok_or_else(|| Stopped::Refused("the function is gone".into()));
                take(first + position.min(modules.len() - 1), new.map(|new| ((&before, old), (&after, new))))
            }),
            Err(why) if modules.len() == 1 => take(first, Err(why)),
            Err(_) if child::is_interrupted() => ControlFlow::Break(()),
            Err(_) => {
                let (left, right) = modules.split_at(modules.len() / 2);
                self.run_all(left, first, take)?;
                self.run_all(right, first + left.len(), take)
            }
        }
    }

    /// From the plans around each pass, or as many of them as this LLVM can print.
    pub(super) fn changes_of_plans(&self, modules: &[String]) -> Vec<Changes> {
        let _span = tracing::info_span!("plans", modules = modules.len()).entered();
        let plans = |(mut command, _file): (Command, _)| {
            command.stdin(Stdio::null()).env("LLVM_DISABLE_SYMBOLIZATION", "1");
            crate::audit::plans_around_passes(&self.common.compiler, &mut command, LIMIT).ok()
        };
        let dumps = self.command(&link(modules)).ok().and_then(plans).unwrap_or_default();
        let of_module = |position: usize| {
            let is_own = |dump: &&Dump| {
                modules.len() == 1 || dump.banner().function.as_ref().is_some_and(|it| it.ends_with(&suffix(position)))
            };
            Changes::of_dumps(&dumps.iter().filter(is_own).collect::<Vec<_>>())
        };
        (0..modules.len()).map(of_module).collect()
    }

    pub(super) fn audit(&self, ir: &str, passes: Vec<Pass>, method: Method) -> Option<AuditedUnit> {
        let file = file_with(ir, ".ll").ok()?;
        let mut words = [vec![self.common.compiler.program.display().to_string()], self.flags.clone()].concat();
        words.extend(self.is_clang().then(|| "-c".into()));
        words.push(file.path().display().to_string());
        let options = Options {
            limit: LIMIT,
            functions: Vec::new(),
            passes,
            plans: Plans::All,
            is_for_review: true,
            method,
            input: None,
        };
        Some(crate::audit::audit(&job_of(words).ok()?, &options))
    }
}
