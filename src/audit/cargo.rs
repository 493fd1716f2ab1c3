//! The compiles of a cargo build. It is made once in a scratch folder, where they find the crates that they use.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::Deserialize;

use super::command::UserCommand;
use super::compiler::ask;
use super::dumps::text_in;
use super::jobs::Job;
use crate::child;

/// A build gets this many times the limit of one compile.
const LIMIT_FACTOR: u32 = 12;

/// A line of `--message-format=json`.
#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Message {
    CompilerArtifact { package_id: String, target: Target },
    BuildScriptExecuted { package_id: String, out_dir: PathBuf },
}

#[derive(Deserialize)]
struct Target {
    kind: Vec<String>,
    src_path: PathBuf,
}

struct Crate {
    command: UserCommand,
    package: String,
    /// A build script or a macro.
    runs_in_build: bool,
}

pub(super) fn is_cargo(user: &UserCommand) -> bool {
    user.words.first().is_some_and(|program| Path::new(program).file_stem().is_some_and(|name| name == "cargo"))
}

/// Each compile that goes into what is built, and each package whose build script compiles something itself.
pub(super) fn commands(
    user: &UserCommand,
    scratch: &Path,
    limit: Duration,
) -> Result<Vec<Result<UserCommand, Job>>, String> {
    let wrapper = built_wrapper(user, scratch)?;
    let messages: Vec<Message> =
        build(user, &wrapper, scratch, limit)?.lines().flat_map(serde_json::from_str).collect();
    let notes = std::fs::read_dir(scratch.join("wrapper")).into_iter().flatten().flatten().map(|it| it.path());
    let notes = notes.filter(|file| file.extension().is_some_and(|it| it == "note")).filter_map(|it| text_in(&it));
    let mut crates: Vec<_> = notes.filter_map(|note| crate_of(&note, &messages, &user.directory)).collect();
    // The build's order changes from run to run.
    crates.sort_by(|a, b| (&a.command.file, &a.command.words).cmp(&(&b.command.file, &b.command.words)));
    let built = those_of_the_result(&crates);
    let compiles_itself = |message: &Message| match message {
        Message::BuildScriptExecuted { package_id, out_dir } if has_objects(out_dir) => {
            built.iter().position(|it| it.package == *package_id)
        }
        _ => None,
    };
    let why = "its build script compiles code of another language, which is not audited";
    let unaudited: std::collections::BTreeSet<_> = messages.iter().filter_map(compiles_itself).collect();
    let unaudited = unaudited.into_iter().map(|position| Err(built[position].command.unchecked(why.into())));
    Ok(built.iter().map(|it| Ok(it.command.clone())).chain(unaudited).collect())
}

/// Cargo has no other way to give its commands as data, and a library's caller is no program of ours.
fn built_wrapper(user: &UserCommand, scratch: &Path) -> Result<PathBuf, String> {
    let folder = scratch.join("wrapper");
    let (source, program) =
        (folder.join("wrapper.rs"), folder.join(format!("wrapper{}", std::env::consts::EXE_SUFFIX)));
    let written = std::fs::create_dir(&folder).and_then(|()| std::fs::write(&source, include_str!("rustc_wrapper.rs")));
    written.map_err(|error| format!("cannot write to {}: {error}", folder.display()))?;
    let rustc = std::env::var_os("RUSTC").map_or("rustc".into(), PathBuf::from);
    let toolchain = user.words.get(1).filter(|word| word.starts_with('+')).cloned();
    let own = ["--edition=2021".into(), source.display().to_string(), "-o".into(), program.display().to_string()];
    let ran = ask(&rustc, &Vec::from_iter(toolchain.into_iter().chain(own)), user)?;
    if ran.status.success() { Ok(program) } else { Err(format!("`rustc` cannot make a program:\n{}", ran.errors)) }
}

/// Gives cargo's messages.
fn build(user: &UserCommand, wrapper: &Path, scratch: &Path, limit: Duration) -> Result<String, String> {
    let arguments = without_own_options(&user.words[1..]);
    let has = |word: &str| arguments.iter().take_while(|it| *it != "--").any(|it| it == word);
    let runs_nothing = |it: &String| {
        matches!(it.as_str(), "build" | "b" | "rustc") || (matches!(it.as_str(), "test" | "bench") && has("--no-run"))
    };
    let Some(at) = arguments.iter().position(runs_nothing) else {
        return Err("of cargo's commands, `build`, `rustc`, and `test` or `bench` with `--no-run` are audited".into());
    };
    let mut command = Command::new(&user.words[0]);
    command.args(&arguments[..=at]).arg("--message-format=json-render-diagnostics").args(&arguments[at + 1..]);
    command.current_dir(&user.directory).envs(user.environment.iter().cloned()).stdin(Stdio::null());
    command.env("CARGO_TARGET_DIR", scratch).env("CARGO_BUILD_BUILD_DIR", scratch).env("CARGO_TERM_COLOR", "never");
    // Another wrapper might not run the compiler, and would stand before it in the commands.
    command.env("RUSTC_WRAPPER", wrapper).env("RUSTC_WORKSPACE_WRAPPER", "").env("CARGO_TERM_PROGRESS_WHEN", "never");
    let ran = child::output(&mut command, limit.saturating_mul(LIMIT_FACTOR)).map_err(|why| why.to_string())?;
    let complaint: Vec<_> = ran.errors.lines().skip_while(|line| !line.starts_with("error")).take(20).collect();
    if ran.status.success() {
        Ok(ran.output)
    } else {
        Err(format!("cargo failed ({}):\n{}", ran.status, complaint.join("\n")))
    }
}

fn without_own_options(arguments: &[String]) -> Vec<String> {
    const OWN: [&str; 3] = ["--target-dir", "--color", "--message-format"];
    let (mut kept, mut arguments) = (Vec::new(), arguments.iter());
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--" => kept.extend([argument].into_iter().chain(arguments.by_ref()).cloned()),
            option if OWN.contains(&option) => _ = arguments.next(),
            option if option.split_once('=').is_some_and(|(name, _)| OWN.contains(&name)) => {}
            _ => kept.push(argument.clone()),
        }
    }
    kept
}

/// `None` for a run that only asks the compiler something.
fn crate_of(note: &str, messages: &[Message], current: &Path) -> Option<Crate> {
    let mut fields = note.split_terminator('\0');
    let (directory, count) = (PathBuf::from(fields.next()?), fields.next()?.parse().ok()?);
    let words: Vec<String> = fields.by_ref().take(count).map(String::from).collect();
    let is_cargos = |(name, value): &(&str, &str)| {
        // Those of its job server name pipes that are closed now.
        !name.ends_with("MAKEFLAGS") && std::env::var(name).ok().as_deref() != Some(value)
    };
    let mut environment: Vec<(String, String)> =
        fields.filter_map(|it| it.split_once('=')).filter(is_cargos).map(|it| (it.0.into(), it.1.into())).collect();
    environment.sort();
    let paths: Vec<_> = words.iter().map(|word| directory.join(word)).collect();
    let (package, target) = messages.iter().find_map(|message| match message {
        Message::CompilerArtifact { package_id, target } if paths.contains(&target.src_path) => {
            Some((package_id, target))
        }
        _ => None,
    })?;
    // A dependency's folder differs from machine to machine above its own name.
    let folder = Path::new(&environment.iter().find(|(name, _)| name == "CARGO_MANIFEST_DIR")?.1).parent()?;
    let file =
        target.src_path.strip_prefix(current).or(target.src_path.strip_prefix(folder)).unwrap_or(&target.src_path);
    let file = Some(file.display().to_string());
    Some(Crate {
        command: UserCommand { words, directory, file, environment, run_line: None, is_of_cargo: true },
        package: package.clone(),
        runs_in_build: target.kind.iter().any(|kind| kind == "custom-build" || kind == "proc-macro"),
    })
}

/// Without those that run in the build, and those that only such crates use.
fn those_of_the_result(crates: &[Crate]) -> Vec<&Crate> {
    let uses = |user: &Crate, used: &Crate| {
        let ending = used.command.words.iter().find_map(|word| word.strip_prefix("extra-filename="));
        let mut externs = user.command.words.windows(2).filter(|pair| pair[0] == "--extern");
        ending.is_some_and(|ending| externs.any(|pair| pair[1].contains(&format!("{ending}."))))
    };
    let users = |used: &Crate| Vec::from_iter((0..crates.len()).filter(|&user| uses(&crates[user], used)));
    let users: Vec<_> = crates.iter().map(users).collect();
    let mut is_left_out: Vec<_> = crates.iter().map(|it| it.runs_in_build).collect();
    while let Some(position) = (0..crates.len())
        .find(|&at| !is_left_out[at] && !users[at].is_empty() && users[at].iter().all(|&user| is_left_out[user]))
    {
        is_left_out[position] = true;
    }
    crates.iter().zip(is_left_out).filter(|(_, is_left_out)| !is_left_out).map(|(it, _)| it).collect()
}

fn has_objects(folder: &Path) -> bool {
    let is_object =
        |ending: &std::ffi::OsStr| ["a", "o", "lib", "obj", "so", "dylib", "dll"].iter().any(|it| ending == *it);
    walkdir::WalkDir::new(folder).into_iter().flatten().any(|entry| entry.path().extension().is_some_and(is_object))
}
