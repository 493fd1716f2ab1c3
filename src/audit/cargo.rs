//! The compiles of a cargo build. It is made once in a scratch folder, where they find the crates that they use.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::jobs::UserCommand;
use crate::child;

/// A build gets this many times the limit of one compile.
const LIMIT_FACTOR: u32 = 12;

pub(super) fn is_cargo(words: &[String]) -> bool {
    words.first().is_some_and(|program| Path::new(program).file_stem().is_some_and(|name| name == "cargo"))
}

pub(super) fn commands(
    words: &[String],
    directory: &Path,
    scratch: &Path,
    limit: Duration,
) -> Result<Vec<UserCommand>, String> {
    let (program, arguments) = (&words[0], without_own_options(&words[1..]));
    let has = |word: &str| arguments.iter().take_while(|it| *it != "--").any(|it| it == word);
    let runs_nothing = |it: &String| {
        matches!(it.as_str(), "build" | "b" | "rustc") || (matches!(it.as_str(), "test" | "bench") && has("--no-run"))
    };
    let Some(at) = arguments.iter().position(runs_nothing) else {
        return Err("of cargo's commands, `build`, `rustc`, and `test` or `bench` with `--no-run` are audited".into());
    };
    let run = |arguments: &[String]| {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(directory).stdin(Stdio::null());
        command.env("CARGO_TARGET_DIR", scratch).env("CARGO_BUILD_BUILD_DIR", scratch).env("CARGO_TERM_COLOR", "never");
        // A wrapper might not run the compiler, and would stand before it in the commands.
        command.env("RUSTC_WRAPPER", "").env("RUSTC_WORKSPACE_WRAPPER", "").env("CARGO_TERM_QUIET", "false");
        let ran = child::output(&mut command, limit.saturating_mul(LIMIT_FACTOR)).map_err(|why| why.to_string())?;
        let complaint: Vec<_> = ran.errors.lines().skip_while(|line| !line.starts_with("error")).take(20).collect();
        if ran.status.success() {
            Ok(ran)
        } else {
            Err(format!("cargo failed ({}):\n{}", ran.status, complaint.join("\n")))
        }
    };
    let built = run(&[&arguments[..=at], &["-vv".into()], &arguments[at + 1..]].concat())?;
    let mut commands: Vec<_> =
        running_lines(&built.errors).into_iter().filter_map(|words| compile(words, directory)).collect();
    // The build's order changes from run to run.
    commands.sort_by(|a, b| (&a.file, &a.words).cmp(&(&b.file, &b.words)));
    Ok(commands)
}

fn without_own_options(arguments: &[String]) -> Vec<String> {
    let (mut kept, mut arguments) = (Vec::new(), arguments.iter());
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--" => kept.extend([argument].into_iter().chain(arguments.by_ref()).cloned()),
            "--target-dir" | "--color" => _ = arguments.next(),
            "-q" | "--quiet" => {}
            _ if argument.starts_with("--target-dir=") || argument.starts_with("--color=") => {}
            _ => kept.push(argument.clone()),
        }
    }
    kept
}

/// A package's description may hold line breaks and backquotes, so a command ends only where its quotes are closed.
fn running_lines(messages: &str) -> Vec<Vec<String>> {
    let (mut commands, mut open) = (Vec::new(), String::new());
    for line in messages.split_inclusive('\n') {
        let Some(rest) = (if open.is_empty() { line.trim_start().strip_prefix("Running `") } else { Some(line) })
        else {
            continue;
        };
        open.push_str(rest);
        if let Some(words) = open.trim_end().strip_suffix('`').and_then(shlex::split) {
            commands.push(words);
            open.clear();
        }
    }
    commands
}

/// `None` for a build script's run, and for what runs only during the build.
fn compile(mut words: Vec<String>, current: &Path) -> Option<UserCommand> {
    let variable = |word: &String| {
        word.split_once('=')
            .filter(|(name, _)| !name.contains('/'))
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
    };
    let environment: Vec<_> = words.iter().map_while(variable).collect();
    words.drain(..environment.len());
    let value = |option: &str| words.get(words.iter().position(|word| word == option)? + 1);
    if value("--crate-name")?.starts_with("build_script_")
        || value("--crate-type").is_some_and(|kind| kind == "proc-macro")
    {
        return None;
    }
    let source = Path::new(words.iter().find(|word| word.ends_with(".rs"))?);
    let package = PathBuf::from(&environment.iter().find(|(name, _)| name == "CARGO_MANIFEST_DIR")?.1);
    // A member's source is named from the workspace's root, which is the package's folder or one above it.
    let holds_source = |folder: &&Path| {
        folder.join(source).is_file()
            && (folder.join(source).starts_with(&package) || source.components().any(|it| it.as_os_str() == ".."))
    };
    let directory = package.ancestors().find(holds_source).unwrap_or(&package).to_owned();
    let whole = directory.join(source);
    // A dependency's folder differs from machine to machine above its own name.
    let file = whole.strip_prefix(current).or(whole.strip_prefix(package.parent()?)).ok()?.display().to_string();
    Some(UserCommand { words, directory, file: Some(file), environment, run_line: None })
}
