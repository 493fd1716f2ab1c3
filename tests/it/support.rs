//! Running the command and LLVM, and skipping what needs things that a fresh clone lacks.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use serde_json::Value;

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn records(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

pub fn run(program: &str, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
    let mut child = Command::new(program)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
    std::thread::spawn(move || stdin.write_all(&input));
    let output = child.wait_with_output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran { status: output.status.code().unwrap_or(-1), out: text(&output.stdout), err: text(&output.stderr) }
}

pub fn vplanck(arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
    run(env!("CARGO_BIN_EXE_vplanck"), arguments, input)
}

pub fn check(input: impl AsRef<[u8]>) -> Vec<Value> {
    vplanck(&["check", "-", "--format", "json"], input).records()
}

pub fn is_right(record: &Value) -> bool {
    record["verdict"] == "proved" || record["verdict"] == "equivalent"
}

pub fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap()
}

/// Not with `eprintln!`, which the test runner would hide.
fn say_skipped(what: &str) {
    _ = writeln!(std::io::stderr(), "skipped: {} needs {what}", std::thread::current().name().unwrap_or("a test"));
}

/// False, with a printed reason, if `what` is missing. In CI nothing may be.
pub fn available(what: &str, is_there: bool) -> bool {
    assert!(is_there || std::env::var_os("CI").is_none(), "CI needs {what}");
    if !is_there {
        say_skipped(what);
    }
    is_there
}

pub fn has(program: &str) -> bool {
    available(program, Command::new(program).arg("--version").output().is_ok())
}

/// For a test that needs a fault of LLVM. Only a fixed release is sure to keep it, so with another the test is skipped.
pub fn has_faulty(program: &str) -> bool {
    const RELEASES: [&str; 3] = ["22.1.8", "23.1.3", "rustc 1.95.0"];
    let is_known = || RELEASES.iter().any(|release| run(program, &["--version"], "").out.contains(release));
    let is_faulty = has(program) && is_known();
    if !is_faulty {
        say_skipped(&format!("the faults that {program} has in one of {RELEASES:?}"));
    }
    is_faulty
}

/// Runs the rows of a folder of `../shared/cases`: those of the `short` areas, or all in a full campaign or if none is given.
#[track_caller]
pub fn assert_cases_pass(folder: &str, short: &[&str]) {
    let (folder, areas) = (format!("../shared/cases/{folder}"), if is_full_campaign() { &[] } else { short });
    let ran = run("../shared/tools/run-cases", &[&[env!("CARGO_BIN_EXE_vplanck"), &folder], areas].concat(), "");
    assert!(ran.status == 0 && ran.out.contains("cases pass"), "{}{}", ran.out, ran.err);
}

/// All in a full campaign, and else the first few.
pub fn share<T>(all: &[T], few: usize) -> &[T] {
    if is_full_campaign() { all } else { &all[..few] }
}

pub fn has_shared() -> bool {
    available("../shared", Path::new("../shared/corpus").is_dir())
}

pub fn files_in(folder: impl AsRef<Path>) -> Vec<String> {
    let mut files: Vec<_> =
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path().display().to_string()).collect();
    files.sort();
    files
}

/// Every corpus plan, with the file that it is from.
pub fn corpus_plans() -> Vec<(String, vplanck::Plan)> {
    let plans = |file: String| {
        vplanck::text::find_plans(&read(&file))
            .into_iter()
            .map(move |dump| (format!("{file}:{}", dump.line()), dump.plan().unwrap()))
    };
    files_in("../shared/corpus/logs").into_iter().flat_map(plans).collect()
}

/// stb and Eigen as IR, compiled once.
pub fn real_ir() -> Option<&'static [String]> {
    static FILES: OnceLock<Vec<String>> = OnceLock::new();
    let has_headers = available(
        "libstb-dev and libeigen3-dev",
        Path::new("/usr/include/stb").is_dir() && Path::new("/usr/include/eigen3").is_dir(),
    );
    (has_headers && has("clang-22") && has("opt-22")).then(|| {
        &FILES.get_or_init(|| {
            let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("real");
            _ = std::fs::remove_dir_all(&folder);
            let made = run(
                "bash",
                &[&["tests/real/make-ir", folder.to_str().unwrap()], share(&["O2", "O0g"], 1)].concat(),
                "",
            );
            assert_eq!(made.status, 0, "{}", made.err);
            files_in(folder)
        })[..]
    })
}

pub fn awkward_loops(level: &str) -> String {
    let flags = "-S -emit-llvm -o - -w -fno-vectorize -fno-slp-vectorize -fno-unroll-loops -Xclang -disable-O0-optnone tests/real/loops.c";
    run("clang-22", &flags.split(' ').chain([level]).collect::<Vec<_>>(), "").out
}

#[track_caller]
pub fn assert_llvm_accepts(ir: &str, what: &str) {
    let ran = run("opt-22", &["-passes=verify", "-disable-output"], ir);
    assert_eq!((ran.status, ran.err.as_str()), (0, ""), "{what}");
}

/// What `lli` says `run(seed)` gives, for seeds from 0.
pub fn checksums(ir: &str, seeds: i128) -> Vec<i128> {
    let calls: String = (0..seeds)
        .map(|seed| {
            format!("%r{seed} = call i64 @run(i64 {seed})\ncall i32 (ptr, ...) @printf(ptr @format, i64 %r{seed})\n")
        })
        .collect();
    let main = format!(
        "{ir}\n@format = constant [5 x i8] c\"%ld\\0A\\00\"\ndeclare i32 @printf(ptr, ...)\ndefine i32 @main() {{\n{calls}ret i32 0\n}}"
    );
    let ran = run("lli-22", &[], main);
    assert_eq!(ran.status, 0, "{}", ran.err);
    ran.out.lines().map(|line| line.parse().unwrap()).collect()
}

/// Long campaigns run a small seeded share, unless this is set.
pub fn is_full_campaign() -> bool {
    std::env::var_os("VPLANCK_FULL").is_some()
}
