//! Finds an `opt`, and runs it on one module or on many at once.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use super::cpu::Tools;
use super::finding::command_line;
use super::flags::{Choices, name_of, value_of};
use super::link::link;
use crate::audit::passes::{LOOP_VECTORIZE, Pass};
use crate::audit::{AuditedUnit, Compilation, Compiler, Family, Job, Options, Plans, UserCommand};
use crate::child::{self, Failure};
use crate::ir::{Function, Module};
use crate::judge::Method;
use crate::text::Dump;

const LIMIT: Duration = Duration::from_secs(30);
const USAGE: &str = "`hunt` takes `opt` and its flags, with no file: `vplanck hunt -o found -- opt`";
const VECTORIZE: &str = "-passes=loop-vectorize";

/// What all runs of one hunt or reduction share.
pub(super) struct Common {
    compiler: Compiler,
    /// The one whose faults are wanted.
    pub pass: Pass,
    /// The user's own, and the passes.
    pub flags: Vec<String>,
    pub choices: Choices,
    /// Lines for a finding, on the compiler and its command.
    pub origin: Vec<String>,
}

/// `opt` with its flags.
#[derive(Clone)]
pub(crate) struct Opt {
    pub(super) common: Arc<Common>,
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

impl Opt {
    fn new(common: Common) -> Opt {
        Opt { flags: common.flags.clone(), common: Arc::new(common) }
    }

    /// The user's flags go to every run, and what they settle is not varied.
    pub fn for_hunt(words: &[String]) -> Result<Opt, String> {
        let Compilation { compiler, arguments: mut flags, .. } = match job_of(words.to_vec())? {
            Job::Compile(it) if it.compiler.family == Family::Opt && it.source.is_none() => *it,
            _ => return Err(USAGE.into()),
        };
        flags.retain(|flag| flag != "-S");
        if !flags.iter().any(|flag| ["passes", "p"].contains(&name_of(flag))) {
            flags.insert(0, VECTORIZE.into());
        }
        let (choices, origin) =
            (Choices::new(&flags, |name| compiler.has_option(name)), format!("Compiler: {}", compiler.version));
        let opt = Opt::new(Common { compiler, pass: LOOP_VECTORIZE, flags, choices, origin: vec![origin] });
        opt.run("").map_err(|why| format!("`{}` does not run: {why}", words.join(" ")))?;
        Ok(opt)
    }

    /// The `opt` that does to a function what this compiler's `pass` did.
    pub fn beside(compilation: &Compilation, pass: &str) -> Result<Opt, String> {
        let (mut flags, pass) = (vec![format!("-passes={pass}")], Pass::named(pass)?);
        let mut arguments = compilation.flags_for_llvm().into_iter();
        while let Some(argument) = arguments.next() {
            let is_pipeline = ["passes", "p", "S", "O1", "O2", "O3", "Os", "Oz"].contains(&name_of(&argument));
            if matches!(argument.as_str(), "-passes" | "--passes" | "-p") {
                arguments.next();
            } else if !is_pipeline && argument != "-" && Some(&argument) != compilation.source.as_ref() {
                flags.push(argument);
            }
        }
        let own = &compilation.compiler;
        let release = own.llvm.map_or_else(|| "its release".into(), |major| major.to_string());
        let of_release = |program: PathBuf| match job_of(vec![program.display().to_string()]) {
            Ok(Job::Compile(it)) if it.compiler.family == Family::Opt && it.compiler.llvm == own.llvm => {
                Some(it.compiler)
            }
            _ => None,
        };
        let compiler = [own.program.clone()]
            .into_iter()
            .chain(Tools::beside(own).candidates("opt"))
            .chain(["opt".into()])
            .find_map(of_release)
            .ok_or_else(|| format!("there is no `opt` of LLVM {release}, which the compiler has; put one on PATH"))?;
        let mut origin =
            vec![format!("Compiler: {}", own.version), format!("Command: {}", command_line(&compilation.user.words))];
        origin.extend((compiler.program != own.program).then(|| format!("Reduced with: {}", compiler.version)));
        Ok(Opt::new(Common { compiler, pass, flags, choices: Choices::default(), origin }))
    }

    pub(super) fn with_flags(&self, flags: Vec<String>) -> Opt {
        Opt { common: self.common.clone(), flags }
    }

    pub(super) fn has_option(&self, name: &str) -> bool {
        self.common.compiler.has_option(name)
    }

    pub(super) fn tools(&self) -> Tools {
        Tools::beside(&self.common.compiler)
    }

    /// For a `RUN` line.
    pub(super) fn command_line(&self) -> String {
        format!("{} {}", super::cpu::shown(&self.common.compiler.program), command_line(&self.flags))
    }

    pub(super) fn method(&self) -> Method {
        let is_riscv = value_of(&self.flags, "mtriple").is_some_and(|triple| triple.starts_with("riscv"));
        Method {
            reorders_floats: crate::text::forces_width(self.flags.iter().map(String::as_str)),
            // The V extension has at least 128 bits, and its `vscale` counts 64.
            least_vscale: if is_riscv { 2 } else { 1 },
            inputs: 100,
            steps: 600_000,
            ..Method::default()
        }
    }

    /// It reads `ir` from the file that comes with it.
    fn command(&self, ir: &str) -> Result<(Command, tempfile::NamedTempFile), Stopped> {
        let cannot_write = |error| Stopped::Refused(format!("cannot write a temporary file: {error}"));
        let file = tempfile::NamedTempFile::new().map_err(cannot_write)?;
        std::fs::write(&file, ir).map_err(cannot_write)?;
        let mut command = Command::new(&self.common.compiler.program);
        command.args(&self.flags).arg("-S").arg(file.path()).stdin(Stdio::null());
        // Naming a crash's frames takes seconds.
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
        Ok((command, file))
    }

    /// A run that does not end counts as a crash.
    pub(super) fn run(&self, ir: &str) -> Result<String, Stopped> {
        let _span = tracing::info_span!("opt", bytes = ir.len()).entered();
        let (mut command, _file) = self.command(ir)?;
        let ran = child::output(&mut command, LIMIT).map_err(|failure| match failure {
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
        let linked = link(modules);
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

    /// The plans around each pass, or as many of them as this LLVM can print.
    pub(super) fn plans(&self, ir: &str) -> Vec<Dump> {
        let _span = tracing::info_span!("plans", bytes = ir.len()).entered();
        let Ok((mut command, _file)) = self.command(ir) else { return Vec::new() };
        crate::audit::plans_around_passes(&self.common.compiler, &mut command, LIMIT).unwrap_or_default()
    }

    pub(super) fn audit(&self, ir: &str, method: Method) -> Option<AuditedUnit> {
        let words = [self.common.compiler.program.display().to_string()].into_iter().chain(self.flags.clone());
        let options = Options {
            limit: LIMIT,
            functions: Vec::new(),
            passes: vec![LOOP_VECTORIZE],
            plans: Plans::All,
            is_for_review: true,
            method,
            input: Some(ir.into()),
        };
        Some(crate::audit::audit(&job_of(words.collect()).ok()?, &options))
    }
}
