//! From a user's command to the compiles in it. `clang` is left to read its own command, with `-###`.

use std::path::Path;

use super::arguments;
use super::command::UserCommand;
use super::compilation::{CODE_ACTIONS, Compilation, Maker};
use super::compiler::{Compiler, Family, ask};
use super::log::Origin;

const LAUNCHERS: [&str; 6] = ["buildcache", "ccache", "distcc", "env", "icecc", "sccache"];

/// One unit of an audit.
#[derive(Clone, Debug)]
pub(crate) enum Job {
    Compile(Box<Compilation>),
    /// It cannot be run, and its origin says why.
    Refused(Box<Origin>),
}

impl Job {
    pub fn origin(&self) -> Origin {
        match self {
            Job::Compile(compilation) => Origin::of(compilation),
            Job::Refused(origin) => Origin::clone(origin),
        }
    }
}

impl UserCommand {
    /// Nothing, if the command takes no code through LLVM's passes.
    pub fn jobs(&self) -> Vec<Job> {
        self.try_jobs()
            .unwrap_or_else(|why| vec![Job::Refused(Box::new(Origin { failure: Some(why), ..self.origin() }))])
    }

    /// Without the launchers before its program. What `env` sets goes into its environment.
    pub(super) fn unwrapped(mut self) -> UserCommand {
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        while let Some(first) = self.words.first() {
            match first.split_once('=').filter(|(name, _)| is_name(name)) {
                Some((name, value)) => self.environment.push((name.into(), value.into())),
                None if is_launcher(first) || first == "--" => {}
                None => break,
            }
            self.words.remove(0);
        }
        self
    }

    /// Its compiler is then `program`.
    pub(super) fn run_by(mut self, program: &str) -> UserCommand {
        self.words.iter_mut().take(1).filter(|word| !word.starts_with('-')).for_each(|word| *word = program.into());
        self
    }

    /// The name for its source, where the command's own is not the one that the user knows.
    pub(super) fn shown_file(&self) -> Option<String> {
        self.file.clone().filter(|_| self.run_line.is_some() || self.is_of_cargo)
    }

    pub(super) fn origin(&self) -> Origin {
        let is_file = |word: &&String| self.directory.join(word).is_file();
        let file = self.file.as_ref().or(self.words.iter().skip(1).find(is_file)).or(self.words.first());
        Origin {
            file: file.cloned().unwrap_or_default(),
            command: self.words.clone(),
            directory: self.directory.clone(),
            run_line: self.run_line,
            is_of_cargo: self.is_of_cargo,
            ..Origin::default()
        }
    }

    pub(super) fn unchecked(&self, why: String) -> Job {
        Job::Refused(Box::new(Origin { unchecked: Some(why), ..self.origin() }))
    }

    fn try_jobs(&self) -> Result<Vec<Job>, String> {
        if !self.directory.is_dir() {
            return Err(format!("its directory, {}, does not exist", self.directory.display()));
        }
        let (program, arguments) =
            self.words.split_first().ok_or("the compiler's command is empty, or a quote is not closed")?;
        if program.starts_with('-') {
            return Err(format!(
                "its launcher has the option `{program}`; only variables may stand before the compiler"
            ));
        }
        let path =
            if program.contains(std::path::is_separator) { self.directory.join(program) } else { program.into() };
        let Some(compiler) = Compiler::identify(&path, self)? else {
            let why = format!("`{program}` is not `clang`, `clang++`, `flang`, `ld.lld`, `opt`, `rustc` or `cargo`");
            // A project may build some of its files with another compiler.
            return if self.file.is_some() { Ok(vec![self.unchecked(why)]) } else { Err(why) };
        };
        let mut compilation = Compilation::new(compiler, self.clone());
        match compilation.compiler.family {
            Family::Clang | Family::Flang => return self.jobs_of_driver(&compilation, arguments),
            Family::Lld => return Ok(vec![self.link(compilation.compiler, arguments, &[])]),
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

    fn jobs_of_driver(&self, blank: &Compilation, arguments: &[String]) -> Result<Vec<Job>, String> {
        let commands = self.commands_of_driver(&blank.compiler, arguments)?;
        let mut jobs = Vec::new();
        for (index, command) in commands.iter().enumerate() {
            if is_compile(command) {
                jobs.push(Job::Compile(Box::new(compilation_of(blank, command, &commands[..index]))));
            } else if !is_front_end(command) && self.optimizes_at_link(command) {
                // The link now answers for what it vectorizes, whether or not it can be audited.
                for job in &mut jobs {
                    if let Job::Compile(compilation) = job {
                        compilation.has_its_link = true;
                    }
                }
                jobs.push(match Compiler::identify(Path::new(&command[0]), self) {
                    Ok(Some(linker)) if linker.family == Family::Lld => {
                        self.link(linker, &command[1..], &commands[..index])
                    }
                    _ => {
                        let why = "this link optimizes, and is audited only with `-fuse-ld=lld`".to_owned();
                        Job::Refused(Box::new(Origin {
                            file: output_of(command).cloned().unwrap_or_default(),
                            unchecked: Some(why),
                            ..self.origin()
                        }))
                    }
                });
            }
        }
        Ok(jobs)
    }

    /// A linker optimizes any bitcode that it is given, with or without a flag.
    fn optimizes_at_link(&self, command: &[String]) -> bool {
        let words = arguments::of_linker(&command[1..], &self.directory);
        let folders: Vec<_> = words.iter().filter_map(|word| word.strip_prefix("-L")).collect();
        let files = words.iter().flat_map(|word| match word.strip_prefix("-l") {
            Some(name) => {
                let name = name.strip_prefix(':').map_or_else(|| format!("lib{name}.a"), String::from);
                folders.iter().map(|folder| self.directory.join(folder).join(&name)).collect()
            }
            None => vec![self.directory.join(word)],
        });
        words.iter().any(|word| is_for_link_time_optimization(word)) || { files }.any(|file| has_bitcode(&file))
    }

    /// A link is named for its output.
    fn link(&self, linker: Compiler, arguments: &[String], earlier: &[Vec<String>]) -> Job {
        let mut link = Compilation::new(linker, self.clone());
        link.source = Some(output_of(arguments).map_or("a.out", String::as_str).into());
        (link.arguments, link.makers) =
            (arguments::of_linker(arguments, &self.directory), makers_of(arguments, earlier));
        Job::Compile(Box::new(link))
    }

    /// What the driver would run, each with its program first.
    fn commands_of_driver(&self, compiler: &Compiler, arguments: &[String]) -> Result<Vec<Vec<String>>, String> {
        if arguments.first().is_some_and(|first| first == "-cc1") {
            return Ok(vec![[&[compiler.program.display().to_string()], arguments].concat()]);
        }
        let ran = ask(&compiler.program, &[&["-###".to_owned()], arguments].concat(), self)?;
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

fn is_launcher(word: &str) -> bool {
    Path::new(word).file_stem().is_some_and(|name| LAUNCHERS.iter().any(|it| name == *it))
}

fn is_front_end(command: &[String]) -> bool {
    command.get(1).is_some_and(|mode| mode == "-cc1" || mode == "-fc1")
}

fn is_compile(command: &[String]) -> bool {
    is_front_end(command)
        && command.iter().any(|word| CODE_ACTIONS.contains(&word.as_str()))
        && !command.iter().any(|word| word == "-disable-llvm-passes")
}

fn is_for_link_time_optimization(word: &str) -> bool {
    ["-plugin-opt", "--plugin-opt", "--lto-", "-lto_library"].iter().any(|flag| word.starts_with(flag))
}

/// Of an object, or of a member of an archive. A thin archive names its members, which may be bitcode.
fn has_bitcode(file: &Path) -> bool {
    const MAGIC: &[u8] = b"BC\xC0\xDE";
    let bytes = file.is_file().then(|| std::fs::read(file).ok()).flatten().unwrap_or_default();
    let has_member = || memchr::memmem::find(&bytes, &[b"`\n", MAGIC].concat()).is_some();
    bytes.starts_with(MAGIC) || bytes.starts_with(b"!<thin>") || (bytes.starts_with(b"!<arch>") && has_member())
}

fn output_of(command: &[String]) -> Option<&String> {
    command.get(command.iter().position(|word| word == "-o")? + 1)
}

fn front_end_arguments(command: &[String]) -> (Vec<String>, Vec<String>) {
    if command.get(1).is_some_and(|mode| mode == "-fc1") {
        arguments::of_flang(&command[1..])
    } else {
        arguments::of_front_end(&command[1..])
    }
}

/// Those of the `earlier` commands that make an input of `arguments`, or of another such command.
fn makers_of(arguments: &[String], earlier: &[Vec<String>]) -> Vec<Maker> {
    let (mut wanted, mut makers) = (arguments.to_vec(), Vec::new());
    for command in earlier.iter().rev() {
        let Some(output) = output_of(command).filter(|output| wanted.contains(output)) else { continue };
        let (mut arguments, for_llvm) = front_end_arguments(command);
        wanted.extend(arguments.last().cloned());
        arguments.extend(for_llvm.into_iter().flat_map(|flag| ["-mllvm".to_owned(), flag]));
        makers.insert(0, Maker { program: command[0].clone().into(), arguments, output: output.clone() });
    }
    makers
}

/// Under `-save-temps` its input is made by some of the `earlier` commands.
fn compilation_of(blank: &Compilation, command: &[String], earlier: &[Vec<String>]) -> Compilation {
    let mut compilation = blank.clone();
    if !compilation.compiler.runs_front_end {
        compilation.compiler.program = command[0].clone().into();
    }
    compilation.makers = makers_of(&command[command.len() - 1..], earlier);
    if compilation.compiler.family == Family::Flang {
        // It may use the modules of the files before it.
        let sources = earlier.iter().filter(|it| is_compile(it)).map(Vec::as_slice);
        let for_modules = |source: &[String]| {
            let checks = |it: String| if CODE_ACTIONS.contains(&it.as_str()) { "-fsyntax-only".into() } else { it };
            let arguments = front_end_arguments(source).0.into_iter().map(checks).collect();
            Maker {
                program: source[0].clone().into(),
                arguments,
                output: output_of(source).cloned().unwrap_or_default(),
            }
        };
        compilation.makers.splice(0..0, sources.map(for_modules));
    }
    let first = compilation.makers.iter().find(|maker| !maker.arguments.iter().any(|it| it == "-fsyntax-only"));
    let first = first.and_then(|maker| earlier.iter().find(|it| output_of(it) == Some(&maker.output)));
    compilation.source = first.map_or(command, Vec::as_slice).last().filter(|input| *input != "-").cloned();
    (compilation.arguments, compilation.llvm_flags) = front_end_arguments(command);
    compilation
}
