//! One run of a compiler on one source, made safe to repeat: it writes only to a scratch folder.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::arguments::MOVED_OUTPUTS;
use super::command::UserCommand;
use super::compiler::{Compiler, Family};

/// What the front end may be asked for that takes the code through LLVM's passes.
pub(super) const CODE_ACTIONS: [&str; 6] =
    ["-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc", "-emit-llvm-only", "-emit-codegen-only"];

const SYSTEM_INCLUDES: [&str; 5] =
    ["-isystem", "-internal-isystem", "-internal-externc-isystem", "-cxx-isystem", "-idirafter"];

#[derive(Clone, Debug)]
pub(crate) struct Compilation {
    pub compiler: Compiler,
    pub user: UserCommand,
    /// Without those that name an output. For `clang` they are the front end's, and end in `-x LANGUAGE INPUT`.
    pub arguments: Vec<String>,
    /// What `clang` hands to LLVM.
    pub(super) llvm_flags: Vec<String>,
    /// The earlier commands that make its inputs, in order.
    pub(super) makers: Vec<Maker>,
    /// Whether the link that follows it is audited too.
    pub(super) has_its_link: bool,
    /// `None` is standard input.
    pub source: Option<String>,
}

/// A command whose output goes to the scratch folder instead.
#[derive(Clone, Debug)]
pub(super) struct Maker {
    pub program: PathBuf,
    /// Without the output.
    pub arguments: Vec<String>,
    pub output: String,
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
            makers: Vec::new(),
            has_its_link: false,
            source: None,
        }
    }

    /// The user's flags for LLVM itself. For `opt` that is every argument.
    pub fn flags_for_llvm(&self) -> Vec<String> {
        match self.compiler.family {
            Family::Clang | Family::Flang => self.llvm_flags.clone(),
            Family::Lld => {
                let after_mllvm =
                    self.arguments.windows(2).filter(|pair| pair[0] == "-mllvm").map(|pair| pair[1].as_str());
                let options =
                    self.arguments.iter().filter_map(|it| it.trim_start_matches('-').strip_prefix("plugin-opt="));
                after_mllvm.chain(options.filter(|it| it.starts_with('-'))).map(String::from).collect()
            }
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
            Family::Clang | Family::Flang => !self.has("-vectorize-loops"),
            Family::Lld | Family::Opt => false,
            Family::Rustc => !["-O", "-Copt-level=2", "-Copt-level=3", "-Copt-level=s"].iter().any(|it| self.has(it)),
        }
    }

    /// Why that is not audited with it, if a later link will optimize its code.
    pub(super) fn what_is_left_to_link(&self) -> Option<&'static str> {
        let has_flag = |flag: &str| self.arguments.iter().any(|it| it.split('=').next() == Some(flag));
        match self.compiler.family {
            Family::Clang | Family::Flang if !self.has_its_link && has_flag("-flto") => {
                Some("under `-flto` the link runs the vectorizer too; audit the link's command as well")
            }
            Family::Rustc if self.links_rust_crates() => Some(
                "under `-Clto` the link vectorizes the crates that it uses, which is not audited; `CARGO_PROFILE_RELEASE_LTO=off` audits each",
            ),
            // Cargo gives that flag to each library of a program that `rustc` links with `-Clto`.
            Family::Rustc if has_flag("-Clinker-plugin-lto") && !(self.user.is_of_cargo && self.is_lone_library()) => {
                Some("under `-Clinker-plugin-lto` the linker runs the vectorizer; audit its command as well")
            }
            _ => None,
        }
    }

    /// Whether `rustc` optimizes the crates that it links. It loads those only for a link, and prints them far too slowly.
    fn links_rust_crates(&self) -> bool {
        let last = self.arguments.iter().rev().find_map(|it| it.strip_prefix("-Clto"));
        self.compiler.family == Family::Rustc && last.is_some_and(|it| !["=off", "=no", "=n", "=false"].contains(&it))
    }

    /// The values of these options, which are given apart from them.
    fn values_of<'s>(&'s self, options: &'s [&str]) -> impl Iterator<Item = &'s String> {
        self.arguments.windows(2).filter(|pair| options.contains(&pair[0].as_str())).map(|pair| &pair[1])
    }

    pub(super) fn libraries(&self) -> Vec<String> {
        match self.compiler.family {
            Family::Rustc => vec!["/rustc".into()],
            // A link does not know where its headers came from.
            Family::Lld => vec!["/usr".into()],
            _ => self.values_of(&SYSTEM_INCLUDES).cloned().collect(),
        }
    }

    pub(super) fn is_lone_library(&self) -> bool {
        let kinds = self
            .values_of(&["--crate-type"])
            .map(String::as_str)
            .chain(self.arguments.iter().filter_map(|it| it.strip_prefix("--crate-type=")));
        self.compiler.family == Family::Rustc && { kinds }.any(|kind| matches!(kind, "lib" | "rlib"))
    }

    /// Whether its remarks go to a file, where they name their functions.
    pub(super) fn records_remarks(&self) -> bool {
        matches!(self.compiler.family, Family::Clang | Family::Flang | Family::Lld)
            || self.compiler.has_option("pass-remarks-output")
    }

    /// The same compile, of the IR in `file`.
    pub(super) fn of_ir(&self, file: &Path) -> Compilation {
        let own = &self.arguments[..self.arguments.len().saturating_sub(3)];
        let input = ["-x".to_owned(), "ir".to_owned(), file.display().to_string()];
        Compilation { arguments: [own, &input].concat(), makers: Vec::new(), ..self.clone() }
    }

    /// `program` with `arguments`, in which what earlier commands make is in the scratch folder.
    fn started(&self, program: &Path, arguments: &[String], scratch: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.user.directory)
            .envs(self.user.environment.iter().cloned())
            .env("TMPDIR", scratch)
            .stdin(Stdio::null());
        // Naming a crash's frames takes seconds.
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
        for argument in arguments {
            if let Some(step) = self.makers.iter().position(|maker| maker.output == *argument) {
                command.arg(scratch.join(format!("step-{step}")));
            } else if let Some(flag) = MOVED_OUTPUTS.iter().find(|flag| argument.starts_with(*flag)) {
                command.arg(format!("{flag}{}", scratch.join(flag.trim_matches(['-', '='])).display()));
            } else {
                command.arg(argument);
            }
        }
        if arguments.first().is_some_and(|mode| mode == "-fc1") {
            command.arg("-module-dir").arg(scratch);
        }
        command
    }

    /// What has to run once, in order, before [`command`](Self::command) has its input.
    pub(super) fn preparations(&self, scratch: &Path) -> Vec<Command> {
        let prepare = |(step, maker): (usize, &Maker)| {
            let mut command = self.started(&maker.program, &maker.arguments, scratch);
            command.arg("-o").arg(scratch.join(format!("step-{step}")));
            if maker.arguments.iter().any(|it| CODE_ACTIONS.contains(&it.as_str())) && maker.arguments[0] != "-cc1as" {
                ask_for_remarks(&mut command, None, scratch);
            }
            command
        };
        self.makers.iter().enumerate().map(prepare).collect()
    }

    /// The command with more `flags` for LLVM. It keeps names and lines, and stops before code generation.
    pub(super) fn command(&self, flags: &[String], outputs: Outputs, scratch: &Path) -> Command {
        match self.compiler.family {
            Family::Clang | Family::Flang => self.command_of_front_end(flags, outputs, scratch),
            Family::Lld => {
                let mut command = self.started(&self.compiler.program, &self.arguments, scratch);
                // Saving anything makes it keep the names of values. One thread keeps the dumps apart.
                command.args(["--save-temps=resolution", "--thinlto-jobs=1", "-o"]).arg(scratch.join("linked"));
                if let Some(file) = outputs.remarks {
                    command.args(["--opt-remarks-passes", "loop-vectorize", "--opt-remarks-filename"]).arg(file);
                }
                command.args(flags.iter().flat_map(|flag| ["-mllvm", flag]));
                command
            }
            Family::Opt => {
                let mut command = self.started(&self.compiler.program, &self.arguments, scratch);
                command.arg("-disable-output").args(flags);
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
                let mut command = self.started(&self.compiler.program, &self.arguments, scratch);
                command.env("RUSTC_ICE", "0");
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

    /// What prints the preprocessed source, if there is any, and lists in the Makefile `rule` the files that it has read.
    pub(super) fn preprocessing(&self, rule: &Path, scratch: &Path) -> Option<Command> {
        let replace = |it: &String| if CODE_ACTIONS.contains(&it.as_str()) { "-E".to_owned() } else { it.clone() };
        let arguments: Vec<_> = self.arguments.iter().map(replace).collect();
        let mut command = self.started(&self.compiler.program, &arguments, scratch);
        let language = self.values_of(&["-x"]).last().map_or("", String::as_str);
        match self.compiler.family {
            Family::Clang if language != "ir" && !language.ends_with("cpp-output") => {
                command.args(["-w", "-sys-header-deps", "-MT", "unit", "-dependency-file"]).arg(rule)
            }
            Family::Rustc => command.arg(format!("--emit=dep-info={}", rule.display())).arg("--out-dir").arg(scratch),
            _ => return None,
        };
        Some(command)
    }

    fn command_of_front_end(&self, flags: &[String], outputs: Outputs, scratch: &Path) -> Command {
        let unread = scratch.join("unread-module");
        let module = outputs.module.or((self.compiler.family == Family::Flang).then_some(&unread));
        let action = if module.is_some() { "-emit-llvm" } else { "-emit-llvm-only" };
        let replace = |it: &String| if CODE_ACTIONS.contains(&it.as_str()) { action.to_owned() } else { it.clone() };
        let arguments: Vec<_> = self.arguments.iter().map(replace).collect();
        let mut command = self.started(&self.compiler.program, &arguments, scratch);
        command.args(self.llvm_flags.iter().chain(flags).flat_map(|flag| ["-mllvm", flag]));
        if let Some(module) = module {
            command.arg("-o").arg(module);
        }
        ask_for_remarks(&mut command, outputs.remarks, scratch);
        command
    }
}

/// That also makes a front end keep lines, so every run does it.
fn ask_for_remarks(command: &mut Command, file: Option<&Path>, scratch: &Path) {
    command
        .args(["-opt-record-passes", "loop-vectorize", "-opt-record-file"])
        .arg(file.unwrap_or(&scratch.join("unread-remarks")));
}
