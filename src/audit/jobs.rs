//! From a user's command to the compiles in it. `clang` is left to read its own command, with `-###`.

use std::path::{Path, PathBuf};

use super::arguments;
use super::compilation::Compilation;
use super::compiler::{Compiler, Family, ask};
use super::log::Origin;

const LAUNCHERS: [&str; 5] = ["buildcache", "ccache", "distcc", "icecc", "sccache"];

/// What the front end may be asked for that takes the code through LLVM's passes.
pub(super) const CODE_ACTIONS: [&str; 6] =
    ["-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc", "-emit-llvm-only", "-emit-codegen-only"];

/// One unit of an audit.
#[derive(Clone, Debug)]
pub(crate) enum Job {
    Compile(Box<Compilation>),
    /// It cannot be run, and its origin says why.
    Refused(Origin),
}

/// A command as a user or a build system gave it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct UserCommand {
    pub words: Vec<String>,
    pub directory: PathBuf,
    /// The source, where a database names it.
    pub file: Option<String>,
}

impl UserCommand {
    /// Nothing, if the command takes no code through LLVM's passes.
    pub fn jobs(&self) -> Vec<Job> {
        self.try_jobs().unwrap_or_else(|why| vec![Job::Refused(Origin { failure: Some(why), ..self.origin() })])
    }

    fn origin(&self) -> Origin {
        let is_file = |word: &&String| self.directory.join(word).is_file();
        let file = self.file.as_ref().or(self.words.iter().skip(1).find(is_file)).or(self.words.first());
        Origin { file: file.cloned().unwrap_or_default(), command: self.words.clone(), ..Origin::default() }
    }

    fn unchecked(&self, why: String) -> Job {
        Job::Refused(Origin { unchecked: Some(why), ..self.origin() })
    }

    fn try_jobs(&self) -> Result<Vec<Job>, String> {
        if !self.directory.is_dir() {
            return Err(format!("its directory, {}, does not exist", self.directory.display()));
        }
        let is_launcher =
            |word: &String| Path::new(word).file_stem().is_some_and(|name| LAUNCHERS.iter().any(|it| name == *it));
        let start = self.words.iter().take_while(|word| is_launcher(word)).count();
        let (program, arguments) = self.words[start..].split_first().ok_or("the compiler's command is empty")?;
        let path =
            if program.contains(std::path::is_separator) { self.directory.join(program) } else { program.into() };
        let Some(compiler) = Compiler::identify(&path, &self.directory)? else {
            let why = format!("`{program}` is not `clang`, `clang++`, `opt` or `rustc`");
            // A project may build some of its files with another compiler.
            return if self.file.is_some() { Ok(vec![self.unchecked(why)]) } else { Err(why) };
        };
        let mut compilation = Compilation::new(compiler, self.clone());
        match compilation.compiler.family {
            Family::Clang => return self.jobs_of_clang(&compilation, arguments),
            Family::Opt => compilation.arguments = arguments::of_opt(arguments, &self.directory),
            Family::Rustc => compilation.arguments = arguments::of_rustc(arguments, &self.directory),
        }
        compilation.source = self.source_among(&compilation.arguments);
        Ok(vec![Job::Compile(Box::new(compilation))])
    }

    /// For `opt` and `rustc`, which take one. A name that looks like a source counts even if the file is missing.
    fn source_among(&self, arguments: &[String]) -> Option<String> {
        let words = || arguments.iter().filter(|word| !word.starts_with('-'));
        let looks_like_source = |word: &&String| [".ll", ".bc", ".rs"].iter().any(|ending| word.ends_with(ending));
        words().find(looks_like_source).or(words().find(|word| self.directory.join(word).is_file())).cloned()
    }

    fn jobs_of_clang(&self, blank: &Compilation, arguments: &[String]) -> Result<Vec<Job>, String> {
        let commands = self.commands_of_driver(&blank.compiler, arguments)?;
        let mut jobs = Vec::new();
        for (index, command) in commands.iter().enumerate() {
            if is_compile(command) {
                jobs.push(Job::Compile(Box::new(compilation_of(blank, command, &commands[..index]))));
            } else if !is_front_end(command) && command.iter().any(|word| is_for_link_time_optimization(word)) {
                let why = "this link optimizes, and what it vectorizes is not audited".to_owned();
                let file = output_of(command).cloned().unwrap_or_default();
                jobs.push(Job::Refused(Origin { file, unchecked: Some(why), ..self.origin() }));
            }
        }
        Ok(jobs)
    }

    /// What the driver would run, each with its program first.
    fn commands_of_driver(&self, compiler: &Compiler, arguments: &[String]) -> Result<Vec<Vec<String>>, String> {
        if arguments.first().is_some_and(|first| first == "-cc1") {
            return Ok(vec![[&[compiler.program.display().to_string()], arguments].concat()]);
        }
        let ran = ask(&compiler.program, &[&["-###".to_owned()], arguments].concat(), &self.directory)?;
        let is_error = |line: &&str| !line.starts_with(" \"") && line.contains("error: ");
        let errors: Vec<_> = ran.errors.lines().filter(is_error).collect();
        if !ran.status.success() || !errors.is_empty() {
            let said = if errors.is_empty() { ran.errors.trim_end().to_owned() } else { errors.join("\n") };
            return Err(format!("the compiler refused its command:\n{said}"));
        }
        // An argument may hold a line break, so a command ends only where its quotes are closed.
        let (mut commands, mut open) = (Vec::new(), String::new());
        for line in ran.errors.split_inclusive('\n') {
            if !open.is_empty() || line.starts_with(" \"") {
                open.push_str(line);
                if let Some(words) = shlex::split(&open) {
                    commands.push(words);
                    open.clear();
                }
            }
        }
        Ok(commands)
    }
}

fn is_front_end(command: &[String]) -> bool {
    command.get(1).is_some_and(|mode| mode == "-cc1")
}

fn is_compile(command: &[String]) -> bool {
    is_front_end(command)
        && command.iter().any(|word| CODE_ACTIONS.contains(&word.as_str()))
        && !command.iter().any(|word| word == "-disable-llvm-passes")
}

fn is_for_link_time_optimization(word: &str) -> bool {
    ["-plugin-opt", "--plugin-opt", "--lto-", "-lto_library"].iter().any(|flag| word.starts_with(flag))
}

fn output_of(command: &[String]) -> Option<&String> {
    command.get(command.iter().position(|word| word == "-o")? + 1)
}

/// Under `-save-temps` its input is made by some of the `earlier` commands.
fn compilation_of(blank: &Compilation, command: &[String], earlier: &[Vec<String>]) -> Compilation {
    let mut compilation = blank.clone();
    if !compilation.compiler.runs_front_end {
        compilation.compiler.program = command[0].clone().into();
    }
    let mut input = command.last();
    for maker in earlier.iter().rev().filter(|maker| is_front_end(maker)) {
        if output_of(maker) == input {
            compilation.input_makers.insert(0, arguments::of_front_end(&maker[1..]).0);
            input = maker.last();
        }
    }
    (compilation.arguments, compilation.llvm_flags) = arguments::of_front_end(&command[1..]);
    compilation.source = input.filter(|input| *input != "-").cloned();
    compilation
}
