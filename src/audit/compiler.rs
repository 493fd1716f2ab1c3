//! A user's compiler command, made safe to run again: it writes none of the build's files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use crate::child;

const LAUNCHERS: [&str; 4] = ["ccache", "sccache", "distcc", "icecc"];
const SOURCE_EXTENSIONS: [&str; 13] = ["c", "cc", "cpp", "cxx", "c++", "C", "m", "mm", "i", "ii", "cu", "ll", "bc"];

/// How many response files are read for one command. One may name itself.
const MOST_RESPONSE_FILES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Clang,
    Opt,
    Rustc,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Build {
    pub family: Family,
    pub has_assertions: bool,
    pub major_version: u32,
}

/// One run of a compiler on one source.
#[derive(Clone, Debug)]
pub(crate) struct Compilation {
    pub program: PathBuf,
    /// Without those that name an output.
    pub arguments: Vec<String>,
    pub directory: PathBuf,
    pub source: Option<String>,
    pub(super) build: Build,
}

/// Flags that make a compiler write a file.
struct Outputs {
    /// These take the next argument, or have it joined to them.
    with_value: &'static [&'static str],
    prefixes: &'static [&'static str],
    plain: &'static [&'static str],
}

impl Family {
    fn outputs(self) -> Outputs {
        match self {
            Family::Clang => Outputs {
                with_value: &[
                    "-o",
                    "--output",
                    "-MF",
                    "-MT",
                    "-MQ",
                    "-MJ",
                    "--serialize-diagnostics",
                    "-serialize-diagnostics",
                ],
                prefixes: &[
                    "-Wp,-M",
                    "-save-temps",
                    "--save-temps",
                    "-save-stats",
                    "-ftime-trace",
                    "-gsplit-dwarf",
                    "-Rpass",
                    "-fsave-optimization-record",
                    "-foptimization-record",
                    "-fmodule-output",
                    "-fproc-stat-report",
                ],
                plain: &[
                    "-c",
                    "-S",
                    "-MD",
                    "-MMD",
                    "-MP",
                    "--write-dependencies",
                    "--coverage",
                    "-coverage",
                    "-ftest-coverage",
                    "-fstack-usage",
                ],
            },
            Family::Opt => Outputs {
                with_value: &[
                    "-o",
                    "--o",
                    "-pass-remarks-output",
                    "--pass-remarks-output",
                    "-pass-remarks-filter",
                    "--pass-remarks-filter",
                    "-time-trace-file",
                    "--time-trace-file",
                    "-info-output-file",
                    "--info-output-file",
                ],
                prefixes: &[],
                plain: &["-disable-output", "--disable-output", "-time-trace", "--time-trace"],
            },
            Family::Rustc => Outputs {
                with_value: &["-o", "--out-dir", "--emit", "--error-format", "--json"],
                prefixes: &["-Cincremental", "-Ccodegen-units", "-Csave-temps"],
                plain: &[],
            },
        }
    }

    fn without_outputs(self, arguments: Vec<String>) -> Vec<String> {
        let (outputs, mut kept) = (self.outputs(), Vec::new());
        let mut arguments = arguments.into_iter();
        while let Some(mut argument) = arguments.next() {
            match (self, argument.as_str()) {
                (Family::Rustc, "-C" | "--codegen") => argument = format!("-C{}", arguments.next().unwrap_or_default()),
                (Family::Clang, "-mllvm" | "-Xclang" | "-Xlinker") => {
                    kept.extend([argument].into_iter().chain(arguments.next()));
                    continue;
                }
                _ => {}
            }
            // `opt` has flags of its own that start with `-o`.
            let is_joined = |flag: &&str| {
                argument.strip_prefix(flag).is_some_and(|value| value.starts_with('=') || self != Family::Opt)
            };
            if outputs.with_value.contains(&argument.as_str()) {
                arguments.next();
            } else if !outputs.with_value.iter().any(is_joined)
                && !outputs.prefixes.iter().any(|prefix| argument.starts_with(prefix))
                && !outputs.plain.contains(&argument.as_str())
            {
                kept.push(argument);
            }
        }
        kept
    }
}

/// Asks the program what it is, since `cc` may be anything.
fn identify(program: &Path, directory: &Path) -> Result<Build, String> {
    static KNOWN: Mutex<BTreeMap<PathBuf, Build>> = Mutex::new(BTreeMap::new());
    if let Some(&build) = KNOWN.lock().map_err(|error| error.to_string())?.get(program) {
        return Ok(build);
    }
    let mut command = Command::new(program);
    command.arg("--version").current_dir(directory).stdin(Stdio::null());
    let version = child::output(&mut command, Duration::from_secs(30)).map_err(|why| why.to_string())?.output;
    let signs = [("clang version ", Family::Clang), ("rustc ", Family::Rustc), ("LLVM version ", Family::Opt)];
    let (number, family) = signs
        .into_iter()
        .find_map(|(sign, family)| Some((version.split_once(sign)?.1, family)))
        .ok_or_else(|| format!("`{}` is not `clang`, `clang++`, `opt` or `rustc`", program.display()))?;
    let build = Build {
        family,
        has_assertions: version.contains("with assertions") || version.contains("+assertions"),
        major_version: number.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0),
    };
    KNOWN.lock().map_err(|error| error.to_string())?.insert(program.into(), build);
    Ok(build)
}

/// An output may be named in a response file too.
fn with_response_files(mut arguments: Vec<String>, directory: &Path, family: Family) -> Vec<String> {
    for _ in 0..MOST_RESPONSE_FILES {
        let read = |(index, argument): (usize, &String)| {
            let text = std::fs::read_to_string(directory.join(argument.strip_prefix('@')?)).ok()?;
            let words =
                if family == Family::Rustc { text.lines().map(String::from).collect() } else { shlex::split(&text)? };
            Some((index, words))
        };
        let Some((index, words)) = arguments.iter().enumerate().find_map(read) else { break };
        arguments.splice(index..=index, words);
    }
    arguments
}

impl Compilation {
    /// One for each source that the command names.
    pub fn all_of(words: &[String], directory: &Path) -> Result<Vec<Compilation>, String> {
        let is_launcher =
            |word: &&String| Path::new(word).file_stem().is_some_and(|name| LAUNCHERS.iter().any(|it| name == *it));
        let mut words = words.iter().skip_while(is_launcher);
        let program = words.next().ok_or("the compiler's command is empty")?;
        let program = if program.contains(std::path::is_separator) { directory.join(program) } else { program.into() };
        let build = identify(&program, directory)?;
        let arguments =
            build.family.without_outputs(with_response_files(words.cloned().collect(), directory, build.family));
        let is_source = |&index: &usize| {
            let path = directory.join(&arguments[index]);
            let extension = path.extension().and_then(|it| it.to_str()).unwrap_or_default();
            let is_included = index > 0 && arguments[index - 1].starts_with("-include");
            let is_known =
                if build.family == Family::Rustc { extension == "rs" } else { SOURCE_EXTENSIONS.contains(&extension) };
            (is_known || build.family == Family::Opt) && !is_included && path.is_file()
        };
        let sources: Vec<_> = (0..arguments.len()).filter(is_source).collect();
        let compilation = |own: Option<usize>| {
            let is_kept =
                |index: &usize| build.family != Family::Clang || Some(*index) == own || !sources.contains(index);
            Compilation {
                program: program.clone(),
                arguments: (0..arguments.len()).filter(is_kept).map(|index| arguments[index].clone()).collect(),
                directory: directory.into(),
                source: own.map(|index| arguments[index].clone()),
                build,
            }
        };
        Ok(match build.family {
            Family::Clang if sources.len() > 1 => sources.iter().map(|&own| compilation(Some(own))).collect(),
            _ => vec![compilation(sources.first().copied())],
        })
    }

    pub fn family(&self) -> Family {
        self.build.family
    }

    /// `rustc` does not say it unasked, and gives 0.
    pub fn llvm_version(&self) -> u32 {
        if self.family() == Family::Rustc { 0 } else { self.build.major_version }
    }

    pub fn reads_standard_input(&self) -> bool {
        self.source.is_none() && (self.family() == Family::Opt || self.arguments.iter().any(|it| it == "-"))
    }

    /// A forced width lets LLVM reorder float reductions.
    pub(super) fn forces_width(&self) -> bool {
        let words = self.arguments.join(" ");
        let width = words.rsplit_once("-force-vector-width").map(|(_, rest)| rest.trim_start_matches(['=', ' ']));
        width.is_some_and(|rest| !matches!(rest.split(' ').next(), Some("0" | "1")))
    }

    /// The command with LLVM's own `flags`. It keeps names and lines, stops before code generation, and writes only to `scratch`.
    pub(super) fn command(&self, flags: &[String], scratch: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(&self.directory).env("TMPDIR", scratch).stdin(Stdio::null());
        // Whatever follows `--` is a file.
        let end = self.arguments.iter().position(|it| it == "--").unwrap_or(self.arguments.len());
        let (own, files) = self.arguments.split_at(end);
        command.args(own);
        match self.family() {
            Family::Clang => {
                let level =
                    own.iter().rfind(|it| it.starts_with("-g") && !it.starts_with("-gno-") && !it.starts_with("-gcc"));
                if level.is_none_or(|level| level == "-g0") {
                    command.arg("-gline-tables-only");
                }
                command.args([
                    "-fno-discard-value-names",
                    "-fno-crash-diagnostics",
                    "-Qunused-arguments",
                    "-c",
                    "-emit-llvm",
                    "-o",
                ]);
                command.arg(scratch.join("output")).args(flags.iter().flat_map(|flag| ["-mllvm", flag]));
            }
            Family::Opt => _ = command.arg("-disable-output").args(flags),
            Family::Rustc => {
                if !own.iter().any(|it| it == "-g" || (it.starts_with("-Cdebuginfo=") && it != "-Cdebuginfo=0")) {
                    command.arg("-Cdebuginfo=line-tables-only");
                }
                command.args(["--emit=llvm-ir", "-Ccodegen-units=1", "--out-dir"]).arg(scratch).env("RUSTC_ICE", "0");
                command.args(flags.iter().map(|flag| format!("-Cllvm-args={flag}")));
            }
        }
        command.args(files);
        command
    }

    /// The same, with the vectorizer's remarks written to `file`. `rustc` puts them among its messages.
    pub(super) fn with_remarks(&self, file: &Path) -> Compilation {
        let flags = match self.family() {
            Family::Clang => vec![
                "-fsave-optimization-record".into(),
                "-foptimization-record-passes=loop-vectorize".into(),
                format!("-foptimization-record-file={}", file.display()),
            ],
            Family::Opt => {
                vec!["-pass-remarks-filter=loop-vectorize".into(), format!("-pass-remarks-output={}", file.display())]
            }
            Family::Rustc => vec!["-Cremark=loop-vectorize".into()],
        };
        Compilation { arguments: [flags, self.arguments.clone()].concat(), ..self.clone() }
    }
}
