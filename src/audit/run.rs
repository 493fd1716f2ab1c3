//! An audit's subject and options, and the way from those to its units.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::command::UserCommand;
use super::jobs::Job;
use super::passes::{DEFAULT, Pass};
use super::record::Unit;
use super::unit::{AuditedUnit, Options, Plans, audit};
use super::{cache, cargo, database, lit};
use crate::judge::Method;
use crate::prove::Prover;

#[derive(Clone, Debug)]
enum Subject {
    Command(Vec<String>),
    Database(PathBuf),
    LitTests(Vec<PathBuf>),
}

/// What to audit, and how. See the [module](super) for an example.
#[derive(Clone, Debug)]
#[must_use]
pub struct Audit {
    subject: Subject,
    compiler: Option<PathBuf>,
    cache: Option<PathBuf>,
    pub(crate) options: Options,
}

/// Why an audit cannot start. What goes wrong with one compile is in its [`Unit`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

/// The units that are to be audited.
pub(crate) struct Work {
    pub jobs: Vec<Job>,
    /// Every file that the commands name.
    pub named_files: Vec<PathBuf>,
    /// Whether it is a database or a cargo build, and not one command.
    pub is_project: bool,
    scratch: tempfile::TempDir,
}

impl Audit {
    fn new(subject: Subject) -> Audit {
        let limit = Duration::from_secs(600);
        let options = Options {
            limit,
            functions: Vec::new(),
            passes: DEFAULT.into(),
            plans: Plans::All,
            is_for_review: false,
            method: Method::default(),
            input: None,
        };
        Audit { subject, compiler: None, cache: None, options }
    }

    /// A compiler, a linker or `cargo` with its arguments, run in the current directory.
    pub fn of_command(words: impl IntoIterator<Item = impl Into<String>>) -> Audit {
        Audit::new(Subject::Command(words.into_iter().map(Into::into).collect()))
    }

    /// Each entry of a `compile_commands.json`, or of the one in this folder.
    pub fn of_database(path: impl Into<PathBuf>) -> Audit {
        Audit::new(Subject::Database(path.into()))
    }

    /// Each RUN line of these tests, or folders of tests, that runs a pass which is audited.
    pub fn of_lit_tests(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Audit {
        Audit::new(Subject::LitTests(paths.into_iter().map(Into::into).collect()))
    }

    /// Runs this in place of the compiler that each command names.
    pub fn compiler(self, program: impl Into<PathBuf>) -> Audit {
        Audit { compiler: Some(program.into()), ..self }
    }

    /// Keeps each unit's records in this folder, and takes those that are still true from there.
    pub fn cache(self, folder: impl Into<PathBuf>) -> Audit {
        Audit { cache: Some(folder.into()), ..self }
    }

    /// Only the functions that this is called for, each by its name in the source or its symbol.
    pub fn function(mut self, name: impl Into<String>) -> Audit {
        self.options.functions.push(name.into());
        self
    }

    /// These passes on functions or loops, by `opt`'s names. By default they are `loop-vectorize`, `slp-vectorizer` and
    /// `vector-combine`.
    pub fn passes(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Audit, Error> {
        let passes = names.into_iter().map(|name| Pass::named(name.as_ref()));
        self.options.passes = Vec::from_iter(passes.collect::<Result<BTreeSet<_>, _>>().map_err(Error)?);
        Ok(self)
    }

    /// Which loops' plans are captured and verified.
    pub fn plans(mut self, plans: Plans) -> Audit {
        self.options.plans = plans;
        self
    }

    /// Tries a proof of each loop, after testing it.
    pub fn prove(mut self, prover: Prover) -> Audit {
        self.options.method.prover = Some(prover);
        self
    }

    /// Stops a run of the compiler after this long. By default that is ten minutes.
    pub fn timeout(mut self, limit: Duration) -> Audit {
        self.options.limit = limit;
        self
    }

    /// Audits on all cores, and gives the units in the order of their commands.
    pub fn run(&self) -> Result<Vec<Unit>, Error> {
        let work = self.work()?;
        Ok(work.jobs.par_iter().map(|job| self.unit(&work, job, true).0).collect())
    }

    pub(crate) fn work(&self) -> Result<Work, Error> {
        let (scratch, mut named_files) = (super::scratch_folder().map_err(Error)?, Vec::new());
        if let Some(folder) = &self.cache {
            std::fs::create_dir_all(folder)
                .map_err(|error| Error(format!("cannot make {}: {error}", folder.display())))?;
        }
        let commands = self.commands(scratch.path(), &mut named_files).map_err(Error)?;
        let mut commands: Vec<_> = commands.into_iter().map(|command| command.map(UserCommand::unwrapped)).collect();
        if let Some(program) = &self.compiler {
            let found =
                which::which(program).map_err(|error| Error(format!("cannot run `{}`: {error}", program.display())))?;
            let found = std::path::absolute(found).map_err(|error| Error(error.to_string()))?.display().to_string();
            commands = commands.into_iter().map(|command| command.map(|it| it.run_by(&found))).collect();
        }
        for command in commands.iter().flatten() {
            named_files.extend(
                command
                    .words
                    .iter()
                    .chain(&command.file)
                    .map(|word| command.directory.join(word.trim_start_matches('@'))),
            );
        }
        let mut jobs: Vec<Job> = commands
            .into_par_iter()
            .flat_map_iter(|command| command.map_or_else(|job| vec![job], |it| it.jobs()))
            .collect();
        let mut seen = FxHashSet::default();
        jobs.retain(|job| match job {
            Job::Compile(it) => seen.insert(format!(
                "{:?}",
                (
                    &it.compiler.program,
                    &it.user.directory,
                    &it.user.environment,
                    it.user.run_line,
                    &it.arguments,
                    &it.llvm_flags,
                    &it.makers
                )
            )),
            Job::Refused(origin) => seen.insert(format!("{origin:?}")),
        });
        for job in &jobs {
            if let Job::Compile(compilation) = job {
                named_files.extend(
                    compilation
                        .arguments
                        .iter()
                        .map(|word| compilation.user.directory.join(word))
                        .filter(|it| it.is_file()),
                );
            }
        }
        let is_project = self.command().is_none_or(|command| cargo::is_cargo(&command));
        Ok(Work { jobs, named_files, is_project, scratch })
    }

    fn command(&self) -> Option<UserCommand> {
        let Subject::Command(words) = &self.subject else { return None };
        let directory = std::env::current_dir().unwrap_or_default();
        Some(UserCommand { words: words.clone(), directory, ..UserCommand::default() }.unwrapped())
    }

    fn commands(
        &self,
        scratch: &Path,
        named_files: &mut Vec<PathBuf>,
    ) -> Result<Vec<Result<UserCommand, Job>>, String> {
        let commands = match &self.subject {
            Subject::LitTests(paths) => {
                let commands = lit::commands(paths, &self.options.passes, scratch)?;
                return if commands.is_empty() {
                    let names: Vec<_> = self.options.passes.iter().map(|pass| pass.name).collect();
                    Err(format!("no RUN line runs {}", names.join(" or ")))
                } else {
                    Ok(commands)
                };
            }
            Subject::Database(path) => {
                let file = database::file(path)?;
                named_files.push(file.clone());
                database::commands(&file)?
            }
            Subject::Command(_) => match (self.command().filter(cargo::is_cargo), &self.compiler) {
                (Some(cargo), None) => return cargo::commands(&cargo, scratch, self.options.limit),
                (Some(_), Some(_)) => {
                    return Err("cargo picks its own compiler; name another with `RUSTC` or `+TOOLCHAIN`".into());
                }
                (None, _) => Vec::from_iter(self.command()),
            },
        };
        Ok(commands.into_iter().map(Ok).collect())
    }

    /// All that was captured comes with the unit, unless that is from the cache.
    pub(crate) fn unit(&self, work: &Work, job: &Job, may_be_cached: bool) -> (Unit, Option<AuditedUnit>) {
        let entry_now = || match (job, &self.cache) {
            (Job::Compile(compilation), Some(folder)) => {
                cache::Entry::of(folder, compilation, &self.options, work.scratch.path())
            }
            _ => None,
        };
        let entry = entry_now();
        if let Some(unit) = entry.as_ref().filter(|_| may_be_cached).and_then(cache::Entry::load) {
            return (Unit { is_cached: true, ..unit }, None);
        }
        let audited = audit(job, &self.options);
        let unit = Unit::new(&audited.unit.origin, &audited.loops, &audited.changes, None);
        // A file may have changed while the compiler ran.
        if let Some(entry) = entry.filter(|it| !audited.is_cut_short(job) && entry_now().as_ref() == Some(it)) {
            entry.store(&unit);
        }
        (unit, Some(audited))
    }
}
