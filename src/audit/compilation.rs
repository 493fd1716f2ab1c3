//! One run of a compiler on one source, made safe to repeat: it writes only to a scratch folder.

use std::path::Path;
use std::process::{Command, Stdio};

use super::arguments::MOVED_OUTPUTS;
use super::compiler::{Compiler, Family};
use super::jobs::{CODE_ACTIONS, UserCommand};

#[derive(Clone, Debug)]
pub(crate) struct Compilation {
    pub compiler: Compiler,
    pub user: UserCommand,
    /// Without those that name an output. For `clang` they are the front end's, and end in `-x LANGUAGE INPUT`.
    pub arguments: Vec<String>,
    /// What `clang` hands to LLVM.
    pub(super) llvm_flags: Vec<String>,
    /// Front-end commands, each of which makes the input of the next, and the last that of this one.
    pub(super) input_makers: Vec<Vec<String>>,
    /// `None` is standard input.
    pub source: Option<String>,
}

/// What a run is to leave in the scratch folder.
#[derive(Clone, Copy, Default)]
pub(super) struct Outputs<'a> {
    /// The vectorizer's remarks, unless the compiler can only put them among its messages.
    pub remarks: Option<&'a Path>,
    /// The optimized module. Only `clang` gives it.
    pub module: Option<&'a Path>,
}

impl Compilation {
    pub(super) fn new(compiler: Compiler, user: UserCommand) -> Compilation {
        Compilation {
            compiler,
            user,
            arguments: Vec::new(),
            llvm_flags: Vec::new(),
            input_makers: Vec::new(),
            source: None,
        }
    }

    /// The user's flags for LLVM itself. For `opt` that is every argument.
    pub fn flags_for_llvm(&self) -> Vec<String> {
        match self.compiler.family {
            Family::Clang => self.llvm_flags.clone(),
            Family::Opt => self.arguments.clone(),
            Family::Rustc => {
                let lists = self.arguments.iter().filter_map(|argument| argument.strip_prefix("-Cllvm-args="));
                lists.flat_map(str::split_whitespace).map(String::from).collect()
            }
        }
    }

    fn has(&self, argument: &str) -> bool {
        self.arguments.iter().any(|own| own == argument)
    }

    /// Whether only a pragma makes it vectorize a loop.
    pub(super) fn is_vectorizer_off(&self) -> bool {
        match self.compiler.family {
            Family::Clang => !self.has("-vectorize-loops"),
            Family::Opt => false,
            Family::Rustc => !["-O", "-Copt-level=2", "-Copt-level=3", "-Copt-level=s"].iter().any(|it| self.has(it)),
        }
    }

    /// Whether the link will optimize its code again.
    pub(super) fn defers_to_link(&self) -> bool {
        self.compiler.family == Family::Clang
            && self.arguments.iter().any(|it| it == "-flto" || it.starts_with("-flto="))
    }

    /// Whether its remarks go to a file, where they name their functions.
    pub(super) fn records_remarks(&self) -> bool {
        self.compiler.family == Family::Clang || self.compiler.has_option("pass-remarks-output")
    }

    /// The same compile, of the IR in `file`.
    pub(super) fn of_ir(&self, file: &Path) -> Compilation {
        let own = &self.arguments[..self.arguments.len().saturating_sub(3)];
        let input = ["-x".to_owned(), "ir".to_owned(), file.display().to_string()];
        Compilation { arguments: [own, &input].concat(), input_makers: Vec::new(), ..self.clone() }
    }

    fn bare_command(&self, scratch: &Path) -> Command {
        let mut command = Command::new(&self.compiler.program);
        command.current_dir(&self.user.directory).env("TMPDIR", scratch).stdin(Stdio::null());
        // Naming a crash's frames takes seconds.
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
        command
    }

    /// The front end with `arguments`, as the `step`th of the chain that starts at the source.
    fn front_end(&self, arguments: &[String], step: usize, scratch: &Path) -> Command {
        let mut command = self.bare_command(scratch);
        for (index, argument) in arguments.iter().enumerate() {
            if step > 0 && index + 1 == arguments.len() {
                command.arg(scratch.join(format!("step-{}", step - 1)));
            } else if let Some(flag) = MOVED_OUTPUTS.iter().find(|flag| argument.starts_with(*flag)) {
                command.arg(format!("{flag}{}", scratch.join(flag.trim_matches(['-', '='])).display()));
            } else {
                command.arg(argument);
            }
        }
        command
    }

    /// What has to run once, in order, before [`command`](Self::command) has its input.
    pub(super) fn preparations(&self, scratch: &Path) -> Vec<Command> {
        let prepare = |(step, arguments): (usize, &Vec<String>)| {
            let mut command = self.front_end(arguments, step, scratch);
            command.arg("-o").arg(scratch.join(format!("step-{step}")));
            command
        };
        self.input_makers.iter().enumerate().map(prepare).collect()
    }

    /// The command with more `flags` for LLVM. It keeps names and lines, and stops before code generation.
    pub(super) fn command(&self, flags: &[String], outputs: Outputs, scratch: &Path) -> Command {
        match self.compiler.family {
            Family::Clang => self.command_of_clang(flags, outputs, scratch),
            Family::Opt => {
                let mut command = self.bare_command(scratch);
                command.args(&self.arguments).arg("-disable-output").args(flags);
                match outputs.remarks {
                    Some(file) if self.records_remarks() => {
                        command.arg("-pass-remarks-filter=loop-vectorize");
                        command.arg(format!("-pass-remarks-output={}", file.display()));
                    }
                    Some(_) => {
                        command
                            .args(["", "-missed", "-analysis"].map(|it| format!("-pass-remarks{it}=loop-vectorize")));
                    }
                    None => {}
                }
                command
            }
            Family::Rustc => {
                let mut command = self.bare_command(scratch);
                command.args(&self.arguments).env("RUSTC_ICE", "0");
                let has_lines = |it: &String| it == "-g" || (it.starts_with("-Cdebuginfo=") && it != "-Cdebuginfo=0");
                if !self.arguments.iter().any(has_lines) {
                    command.arg("-Cdebuginfo=line-tables-only");
                }
                command.args(outputs.remarks.map(|_| "-Cremark=loop-vectorize"));
                command.args(["--emit=llvm-ir", "-Ccodegen-units=1", "--out-dir"]).arg(scratch);
                command.args(flags.iter().map(|flag| format!("-Cllvm-args={flag}")));
                command
            }
        }
    }

    fn command_of_clang(&self, flags: &[String], outputs: Outputs, scratch: &Path) -> Command {
        let action = if outputs.module.is_some() { "-emit-llvm" } else { "-emit-llvm-only" };
        let replace = |it: &String| if CODE_ACTIONS.contains(&it.as_str()) { action.to_owned() } else { it.clone() };
        let arguments: Vec<_> = self.arguments.iter().map(replace).collect();
        let mut command = self.front_end(&arguments, self.input_makers.len(), scratch);
        command.args(self.llvm_flags.iter().chain(flags).flat_map(|flag| ["-mllvm", flag]));
        if let Some(module) = outputs.module {
            command.arg("-o").arg(module);
        }
        // Asking for remarks also makes the front end keep lines, so every run does.
        let unread = scratch.join("unread-remarks");
        command
            .args(["-opt-record-passes", "loop-vectorize", "-opt-record-file"])
            .arg(outputs.remarks.unwrap_or(&unread));
        command
    }
}
