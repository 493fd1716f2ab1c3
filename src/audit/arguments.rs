//! Takes out of a command what would write to the user's tree, or change what LLVM prints for us.

use std::path::Path;

/// How many response files are read for one command. One may name itself.
const MOST_RESPONSE_FILES: usize = 64;

/// Flags by their names without dashes.
struct Flags {
    /// These take the next argument, or have it after `=`.
    with_value: &'static [&'static str],
    plain: &'static [&'static str],
    prefixes: &'static [&'static str],
}

const OF_LLVM: Flags = Flags {
    with_value: &[
        "debug-only",
        "filter-print-funcs",
        "info-output-file",
        "ir-dump-directory",
        "opt-bisect-print-ir-path",
        "print-after",
        "print-before",
        "print-on-crash-path",
        "vplan-print-after",
        "vplan-print-before",
    ],
    plain: &["debug", "print-pipeline-passes"],
    prefixes: &[
        "print-after-",
        "print-before-",
        "print-changed",
        "print-loop-func-scope",
        "print-module-scope",
        "vplan-print-",
    ],
};

const OF_FRONT_END: Flags = Flags {
    with_value: &[
        "o",
        "MT",
        "as-secure-log-file",
        "dependency-dot",
        "dependency-file",
        "diagnostic-log-file",
        "header-include-file",
        "index-store-path",
        "module-dependency-dir",
        "opt-record-file",
        "opt-record-format",
        "opt-record-passes",
        "serialize-diagnostic-file",
        "split-dwarf-output",
        "stack-usage-file",
    ],
    plain: &["discard-value-names", "fcolor-diagnostics", "H", "MP", "show-includes", "sys-header-deps"],
    prefixes: &[
        "Rpass",
        "emit-symbol-graph",
        "fdiagnostics-hotness-threshold",
        "fmodule-output",
        "fthin-link-bitcode",
        "ftime-trace",
        "save-temps",
        "stats-file",
        "symbol-graph-dir",
    ],
};

const OF_OPT: Flags = Flags {
    with_value: &[
        "o",
        "pass-remarks",
        "pass-remarks-analysis",
        "pass-remarks-filter",
        "pass-remarks-format",
        "pass-remarks-hotness-threshold",
        "pass-remarks-missed",
        "pass-remarks-output",
        "thin-link-bitcode-file",
        "time-trace-file",
    ],
    plain: &["disable-output", "discard-value-names", "time-trace"],
    prefixes: &[],
};

const OF_LINKER: Flags = Flags {
    with_value: &[
        "o",
        "output",
        "Map",
        "dependency-file",
        "lto-obj-path",
        "opt-remarks-filename",
        "opt-remarks-format",
        "opt-remarks-passes",
        "out-implib",
        "print-archive-stats",
        "print-symbol-order",
        "reproduce",
        "thinlto-cache-dir",
        "thinlto-jobs",
        "why-extract",
    ],
    plain: &["M", "print-map", "thinlto-emit-imports-files", "thinlto-emit-index-files"],
    prefixes: &[
        "plugin-opt=cache-dir",
        "plugin-opt=dwo_dir",
        "plugin-opt=jobs",
        "plugin-opt=obj-path",
        "plugin-opt=opt-remarks",
        "plugin-opt=save-temps",
        "plugin-opt=stats-file",
        "save-temps",
        "time-trace",
    ],
};

const OF_RUSTC: Flags = Flags {
    with_value: &["o", "out-dir", "emit", "error-format", "json", "color"],
    plain: &[],
    prefixes: &["Cincremental", "Ccodegen-units", "Csave-temps", "Cremark"],
};

/// The front end needs these to compile the same code, so they get a place in the scratch folder.
pub(super) const MOVED_OUTPUTS: [&str; 2] = ["-coverage-notes-file=", "-fmodules-cache-path="];

impl Flags {
    /// How many arguments the flag takes up, if it is one of these.
    fn length_of(&self, argument: &str) -> Option<usize> {
        let flag = argument.strip_prefix('-')?.trim_start_matches('-');
        let name = flag.split('=').next().unwrap_or(flag);
        if self.with_value.contains(&flag) {
            Some(2)
        } else if self.with_value.contains(&name)
            || self.plain.contains(&name)
            || self.prefixes.iter().any(|prefix| flag.starts_with(prefix))
        {
            Some(1)
        } else {
            None
        }
    }

    fn removed_from(&self, mut arguments: &[String]) -> Vec<String> {
        let mut kept = Vec::new();
        while let Some(first) = arguments.first() {
            let length = self.length_of(first);
            if length.is_none() {
                kept.push(first.clone());
            }
            arguments = arguments.get(length.unwrap_or(1)..).unwrap_or_default();
        }
        kept
    }
}

/// As a shell splits them, but a `#` starts no comment. `None` if a quote is not closed.
pub(super) fn words_of(text: &str) -> Option<Vec<String>> {
    let words = shlex::split(&text.replace('\r', " ").replace('#', "\0"))?;
    Some(words.iter().map(|word| word.replace('\0', "#")).collect())
}

/// The arguments of `clang -cc1`, and apart from them those that it hands to LLVM.
pub(super) fn of_front_end(arguments: &[String]) -> (Vec<String>, Vec<String>) {
    let (mut own, mut for_llvm) = (Vec::new(), Vec::new());
    let mut arguments = arguments.iter().cloned();
    while let Some(argument) = arguments.next() {
        if argument == "-mllvm" {
            for_llvm.extend(arguments.next());
        } else {
            own.push(argument);
        }
    }
    (OF_FRONT_END.removed_from(&own), OF_LLVM.removed_from(&for_llvm))
}

pub(super) fn of_linker(arguments: &[String], directory: &Path) -> Vec<String> {
    OF_LINKER.removed_from(&with_response_files(arguments, directory, words_of))
}

/// Flang writes modules to the folder that it also reads them from, so that becomes one that is only read.
pub(super) fn of_flang(arguments: &[String]) -> (Vec<String>, Vec<String>) {
    let only_read = |argument: &String| if argument == "-module-dir" { "-I".to_owned() } else { argument.clone() };
    of_front_end(&arguments.iter().map(only_read).collect::<Vec<_>>())
}

pub(super) fn of_opt(arguments: &[String], directory: &Path) -> Vec<String> {
    OF_LLVM.removed_from(&OF_OPT.removed_from(&with_response_files(arguments, directory, words_of)))
}

/// Each `-C` is joined to its value.
pub(super) fn of_rustc(arguments: &[String], directory: &Path) -> Vec<String> {
    let split = |text: &str| Some(text.lines().map(String::from).collect());
    let mut arguments = with_response_files(arguments, directory, split).into_iter();
    let mut joined = Vec::new();
    while let Some(argument) = arguments.next() {
        match (argument.as_str(), argument.strip_prefix("--codegen=")) {
            ("-C" | "--codegen", _) => joined.push(format!("-C{}", arguments.next().unwrap_or_default())),
            (_, Some(option)) => joined.push(format!("-C{option}")),
            _ if argument.starts_with("-o") && argument != "-o" => {}
            _ => joined.push(argument),
        }
    }
    OF_RUSTC.removed_from(&joined)
}

fn with_response_files(
    arguments: &[String],
    directory: &Path,
    split: impl Fn(&str) -> Option<Vec<String>>,
) -> Vec<String> {
    let mut arguments = arguments.to_vec();
    for _ in 0..MOST_RESPONSE_FILES {
        let read = |(index, argument): (usize, &String)| {
            let text = std::fs::read_to_string(directory.join(argument.strip_prefix('@')?)).ok()?;
            Some((index, split(text.trim_start_matches('\u{feff}'))?))
        };
        let Some((index, words)) = arguments.iter().enumerate().find_map(read) else { break };
        arguments.splice(index..=index, words);
    }
    arguments
}
