//! What a compiler is and what it can do. It is asked, since neither its name nor its version tells.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use super::command::UserCommand;
use crate::child;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Family {
    Clang,
    Flang,
    /// A link that optimizes.
    Lld,
    Opt,
    Rustc,
}

/// Where a compiler's plans come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PlanSource {
    /// `-vplan-print-after`.
    PrintFlag,
    /// `-debug-only=loop-vectorize`.
    DebugLog,
    Probe,
    Nowhere,
}

#[derive(Clone, Debug)]
pub(crate) struct Compiler {
    pub program: PathBuf,
    pub family: Family,
    /// The line of `--version` that names the release.
    pub version: String,
    /// The major version of its LLVM.
    pub llvm: Option<u32>,
    pub(super) plans: PlanSource,
    /// The options of its LLVM, as `-help-hidden` lists them.
    options: std::sync::Arc<str>,
    /// Whether it passes a front-end command on unchanged. A script that adds driver flags does not.
    pub(super) runs_front_end: bool,
}

/// Runs `program` where `user` runs, for an answer that takes no time.
pub(super) fn ask(program: &Path, arguments: &[impl AsRef<str>], user: &UserCommand) -> Result<child::Ran, String> {
    let scratch = super::scratch_folder()?;
    let mut command = Command::new(program);
    command
        .args(arguments.iter().map(AsRef::as_ref))
        .current_dir(&user.directory)
        .envs(user.environment.iter().cloned());
    command.env("TMPDIR", scratch.path()).stdin(Stdio::null());
    child::output(&mut command, Duration::from_secs(60)).map_err(|why| why.to_string())
}

impl Compiler {
    /// `Ok(None)` is a program that runs, and is no compiler that we know.
    pub fn identify(program: &Path, user: &UserCommand) -> Result<Option<Compiler>, String> {
        static KNOWN: Mutex<BTreeMap<PathBuf, Option<Compiler>>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().map_err(|error| error.to_string())?;
        if !known.contains_key(program) {
            known.insert(program.into(), Compiler::examine(program, user)?);
        }
        Ok(known[program].clone())
    }

    fn examine(program: &Path, user: &UserCommand) -> Result<Option<Compiler>, String> {
        let answer = |arguments: &[&str]| ask(program, arguments, user).map(|ran| ran.output);
        let about = answer(&["--version"])?;
        let signs = [
            ("clang version ", Family::Clang),
            ("flang version ", Family::Flang),
            ("flang-new version ", Family::Flang),
            ("LLD ", Family::Lld),
            ("rustc ", Family::Rustc),
            ("LLVM version ", Family::Opt),
        ];
        let line_with = |sign: &str| about.lines().find(|line| line.contains(sign));
        let Some((sign, family, version)) =
            signs.into_iter().find_map(|(sign, family)| Some((sign, family, line_with(sign)?)))
        else {
            return Ok(None);
        };
        let major = |text: &str, sign: &str| text.split_once(sign)?.1.split('.').next()?.parse().ok();
        let llvm = match family {
            Family::Rustc => major(&answer(&["-vV"])?, "LLVM version: "),
            _ => major(version, sign),
        };
        let runs_front_end = family == Family::Clang && ask(program, &["-cc1", "-version"], user)?.status.success();
        let options = match family {
            Family::Clang => answer(&["-mllvm", "-help-hidden", "-fsyntax-only", "-x", "c", "-"])?,
            Family::Flang => answer(&["-mllvm", "-help-hidden", "-fsyntax-only", "-x", "f95", "-"])?,
            Family::Lld => answer(&["-mllvm", "-help-hidden"])?,
            Family::Opt => answer(&["-help-hidden"])?,
            Family::Rustc => String::new(),
        };
        let mut compiler = Compiler {
            program: program.into(),
            family,
            version: version.trim().into(),
            llvm,
            plans: PlanSource::Probe,
            options: options.into(),
            runs_front_end,
        };
        if compiler.has_option("vplan-print-after") {
            compiler.plans = PlanSource::PrintFlag;
        } else if compiler.has_option("debug-only") {
            compiler.plans = PlanSource::DebugLog;
        } else if family == Family::Rustc {
            compiler.plans = PlanSource::Nowhere;
        }
        Ok(Some(compiler))
    }

    /// Whether its LLVM has the option `name`, which is given without dashes.
    pub fn has_option(&self, name: &str) -> bool {
        let option = format!("  --{name}");
        self.options.lines().filter_map(|line| line.strip_prefix(&option)).any(|rest| rest.starts_with(['=', ' ', '[']))
    }
}
