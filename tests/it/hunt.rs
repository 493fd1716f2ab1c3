//! Random loops, shrinking by meaning, and `vplanck hunt`.

use std::path::Path;

use vplanck::build::{Options, Stage};
use vplanck::ir::{Flags, Module, Opcode};
use vplanck::testing::{random_loop, shrink_loop};
use vplanck::transform::{Cse, Dce, from_fn};

use crate::support::{
    Ran, assert_llvm_accepts, files_in, has, has_faulty, is_full_campaign, is_right, read, run, vplanck,
};

fn instructions(ir: &str) -> usize {
    ir.parse::<Module>().unwrap().functions().map(|function| function.instruction_count()).sum()
}

fn run_lines(finding: &str) -> Vec<&str> {
    finding.lines().filter_map(|line| line.strip_prefix("; RUN: ").or(line.strip_prefix("// RUN: "))).collect()
}

/// The `opt` of a finding's last `RUN` line, and its flags.
fn opt_of(finding: &str) -> Vec<String> {
    let words = run_lines(finding).pop().unwrap().split(' ').skip_while(|word| !word.starts_with("opt-"));
    words.take_while(|word| !["-S", "-disable-output", "%s"].contains(word)).map(String::from).collect()
}

fn findings() -> Vec<String> {
    files_in("docs/findings").into_iter().filter(|file| !file.ends_with(".md")).collect()
}

/// The manual's loops that LLVM 22 gives wrong code for, with their flags.
pub fn listed_miscompiles() -> Vec<(String, String)> {
    let all = findings()
        .into_iter()
        .filter(|file| file.ends_with(".ll"))
        .map(read)
        .filter(|text| text.contains("Found: wrong code"));
    let of_22 = all.filter(|text| opt_of(text).first().is_some_and(|it| it == "opt-22"));
    of_22.map(|text| (text.clone(), opt_of(&text)[1..].join(" "))).collect()
}

/// As lit would run them: the last fails for as long as the compiler has the fault, and no other does.
#[track_caller]
fn assert_run_lines_show_it(file: impl AsRef<Path>) {
    let (text, folder) = (read(&file), tempfile::tempdir().unwrap());
    let lines = run_lines(&text);
    for (line, number) in lines.iter().zip(1..) {
        let line =
            line.replace("%s", file.as_ref().to_str().unwrap()).replace("vplanck", env!("CARGO_BIN_EXE_vplanck"));
        let ran =
            run("bash", &["-o", "pipefail", "-c", &line.replace("%t", folder.path().join("t").to_str().unwrap())], "");
        assert_eq!(ran.status != 0, number == lines.len(), "{line}\n{}", ran.err);
        assert!(![2, 126, 127].contains(&ran.status) && !ran.err.contains("error: "), "{line}\n{}", ran.err);
    }
}

/// The hunt, and the folder of its findings.
fn hunt(arguments: &[&str]) -> (Ran, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let own = ["hunt", "--format", "json", "--seconds", "9000", "-o", folder.path().to_str().unwrap()];
    (vplanck(&[&own[..], arguments].concat(), ""), folder)
}

#[test]
fn random_loops_repeat_and_llvm_accepts_them() {
    assert!(random_loop(1) == random_loop(1) && random_loop(1) != random_loop(2));
    for seed in if has("opt-22") { 0..60 } else { return } {
        assert_llvm_accepts(&random_loop(seed), &format!("seed {seed}"));
    }
}

#[test]
fn a_planted_bug_comes_back_as_a_small_loop() {
    let swap = from_fn("swap-operands", |plan| {
        for id in plan.walk_recipes(plan.vector_loop()) {
            if let (true, Some(a), Some(b)) = (plan[id].is(Opcode::Sub), plan[id].operand(0), plan[id].operand(1)) {
                plan.set_operand(id, 0, b)?;
                plan.set_operand(id, 1, a)?;
            }
        }
        Ok(true)
    });
    let promise = from_fn("add-nsw", |plan| {
        for id in plan.walk_recipes(plan.vector_loop()) {
            if plan[id].is(Opcode::Mul) {
                plan.set_flags(id, Flags::NSW)?;
            }
        }
        Ok(true)
    });
    let start = || Options::new().vf(8).uf(2).then(Cse);
    let wanted = if is_full_campaign() { 4 } else { 1 };
    for (name, opcode, options) in [
        ("swap-operands", "= sub ", start().then(swap).then(Dce)),
        ("add-nsw", "= mul ", start().then(promise).then(Dce)),
    ] {
        let fits = |&seed: &u64| random_loop(seed).contains(opcode);
        let found: Vec<_> = (0..400)
            .filter(fits)
            .filter_map(|seed| shrink_loop(&random_loop(seed), &options).unwrap())
            .take(wanted)
            .collect();
        assert_eq!(found.len(), wanted);
        for shrunk in found {
            assert!(shrunk.pass == name && instructions(&shrunk.ir) <= 15, "{shrunk}");
        }
    }
}

#[test]
fn reduce_refuses_a_loop_whose_plan_is_right() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out.ll").display().to_string();
    let ran = vplanck(&["reduce", "fixtures/kernels.ll", "--equiv", "--function", "saxpy", "-o", &out], "");
    assert!(ran.status == 2 && files_in(folder.path()).is_empty(), "{}", ran.err);
}

#[test]
fn a_short_hunt_finds_nothing_in_our_passes() {
    let folder = tempfile::tempdir().unwrap();
    let ran = vplanck(&["hunt", "--loops", "400", "--seconds", "9000", "-o", folder.path().to_str().unwrap()], "");
    assert!(ran.status == 0 && ran.out.starts_with("400 loops"), "{}{}", ran.out, ran.err);
    assert!(ran.out.contains("passes changed a plan") && ran.out.contains("never seen"), "{}", ran.out);
}

/// A compiler that turns each `xor` of vectors into an `or`, so that no test needs a fault of LLVM.
fn with_planted_fault(folder: &Path, compiler: &str) -> String {
    use std::os::unix::fs::PermissionsExt;
    let path = folder.join("planted");
    std::fs::write(&path, format!("#!/bin/bash\nset -o pipefail\n{compiler} \"$@\" | sed 's/= xor </= or </'\n"))
        .unwrap();
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    path.display().to_string()
}

#[test]
fn a_hunt_finds_a_planted_fault_and_repeats_on_any_number_of_cores() {
    if !has("opt-22") || !has("lli-22") {
        return;
    }
    let tools = tempfile::tempdir().unwrap();
    let opt = with_planted_fault(tools.path(), "opt-22");
    let [first, second] = ["1", "3"].map(|cores| {
        let folder = tempfile::tempdir().unwrap();
        let (cores, to) = (format!("RAYON_NUM_THREADS={cores}"), folder.path().to_str().unwrap());
        let own = [&*cores, env!("CARGO_BIN_EXE_vplanck"), "hunt", "--format", "json", "-o", to, "--seconds", "9000"];
        let hunted =
            ["--passes", "slp-vectorizer", "--loops", "96", "--", &opt, "-mtriple=x86_64", "-slp-threshold=-100"];
        let ran = run("env", &[&own[..], &hunted].concat(), "");
        let confirmed = ran.records().into_iter().find(|it| it["confirmed"] == true).unwrap();
        assert!(
            ran.status == 1 && confirmed["pass"] == "slp-vectorizer" && confirmed["instructions"].as_u64() <= Some(30)
        );
        let file = confirmed["file"].as_str().unwrap();
        assert!(read(file).contains("; Default flags "));
        assert_run_lines_show_it(file);
        let replayed = [&*opt, "opt-22"].map(|compiler| vplanck(&["replay", file, "--", compiler], "").status);
        assert_eq!(replayed, [1, 0]);
        files_in(folder.path()).into_iter().map(read).collect::<Vec<_>>()
    });
    assert_eq!(first, second);
}

#[test]
fn a_hunt_through_clang_keeps_its_flags_and_takes_a_function_without_a_loop() {
    if !has("clang-22") || !has("lli-22") {
        return;
    }
    let tools = tempfile::tempdir().unwrap();
    let (clang, source) = (with_planted_fault(tools.path(), "clang-22"), tools.path().join("flip.ll"));
    let flip = "define void @flip(ptr %p) {\n  %x = load <4 x i32>, ptr %p\n  %y = xor <4 x i32> %x, splat (i32 5)\n  store <4 x i32> %y, ptr %p\n  ret void\n}\n";
    std::fs::write(&source, flip).unwrap();
    let from = ["--loops", "1", "--from", source.to_str().unwrap(), "--"];
    let (ran, _found) = hunt(&[&from[..], &[&clang, "-O2"]].concat());
    let [record] = &ran.records()[..] else { panic!("{}", ran.err) };
    assert!(record["confirmed"] == true && record["reached_by"] == format!("{clang} -O2"), "{record}");
    assert_run_lines_show_it(record["file"].as_str().unwrap());
    assert_eq!(hunt(&[&from[..], &["clang-22", "-O2"]].concat()).0.status, 0);
    for (command, words) in [(&["clang-22"][..], "add `-O2`"), (&["opt-22"], "no valid function with a loop")] {
        let (ran, _) = hunt(&[&from[..], command].concat());
        assert!(ran.status == 2 && ran.err.contains(words), "{}", ran.err);
    }
}

#[test]
fn an_interrupted_hunt_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let found = folder.path().join("found");
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_vplanck"));
    command.args(["hunt", "--seconds", "9000", "-o"]).arg(&found);
    let child = command.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::piped()).spawn().unwrap();
    // It makes the folder once it catches the signal.
    while !found.exists() {
        std::thread::yield_now();
    }
    run("kill", &["-INT", &child.id().to_string()], "");
    let ended = child.wait_with_output().unwrap();
    assert!(ended.status.code() == Some(2) && String::from_utf8_lossy(&ended.stderr).contains("interrupted after"));
}

#[test]
fn varying_a_right_loop_finds_the_fault_beside_it() {
    if !has_faulty("opt-23") || !has_faulty("clang-23") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let test = folder.path().join("right.ll");
    let right = read("docs/findings/float-counter-sign.ll").replace("= fsub", "= fadd");
    std::fs::write(&test, right.replace('\n', "\r\n")).unwrap();
    let (unchanged, _) = hunt(&["--loops", "1", "--from", test.to_str().unwrap(), "--", "opt-23"]);
    assert!(unchanged.status == 0 && unchanged.err.contains("1 vectorized, 0 of them unchecked"), "{}", unchanged.err);
    let (ran, _found) =
        hunt(&["--loops", "150", "--from", folder.path().to_str().unwrap(), "--", "opt-23", "-force-vector-width=2"]);
    let texts: Vec<_> = ran.records().iter().map(|it| read(it["file"].as_str().unwrap())).collect();
    assert_eq!(ran.status, 1, "{}", ran.err);
    assert!(texts.iter().any(|text| text.contains("= fsub") && text.contains("; Made from: @f of")), "{texts:?}");
}

#[test]
fn a_hunt_takes_the_loops_of_a_saved_audit_and_refuses_a_file_without_any() {
    let (ran, _) = hunt(&["--loops", "200", "--from", "fixtures/audit-1.log", "fixtures/nests.ll"]);
    assert!(ran.status == 0 && ran.err.contains("200 loops") && !ran.err.contains(" 0 vectorized"), "{}", ran.err);
    for path in ["fixtures/salt.c", "fixtures/llvm22-nests.log", "no-such-file.ll"] {
        let (ran, _) = hunt(&["--from", path]);
        assert!(ran.status == 2 && ran.err.contains(path), "{}", ran.err);
    }
}

#[test]
fn a_finding_with_scalable_vectors_is_confirmed_by_an_emulator() {
    if has_faulty("opt-23") && has_faulty("clang-23") && has("qemu-aarch64") && has("ld.lld-22") {
        let (ran, _found) =
            hunt(&["--loops", "1", "--from", "docs/findings/partial-sum-folded-tail.ll", "--", "opt-23"]);
        let file = ran.records()[0]["file"].as_str().unwrap().to_owned();
        assert!(ran.status == 1 && read(&file).contains("confirmed by `clang-23` and `qemu-aarch64`"), "{}", ran.err);
        assert_run_lines_show_it(file);
    }
}

#[test]
fn loops_that_were_false_alarms_are_equivalent() {
    const FILE: &str = "fixtures/right-loops.ll";
    let assert_all_right = |ran: Ran| {
        let right = ran.records().iter().filter(|it| is_right(it)).count();
        assert_eq!((ran.status, right), (0, 9), "{}", ran.out);
    };
    assert_all_right(vplanck(&["equiv", FILE, "--vf", "2", "--format", "json"], ""));
    for factors in if has("opt-23") { [[2, 1], [4, 3]] } else { return } {
        let (vf, uf) =
            (format!("-force-vector-width={}", factors[0]), format!("-force-vector-interleave={}", factors[1]));
        let (opt, log) = (["-passes=loop-vectorize", &vf, &uf, FILE, "-S"], tempfile::NamedTempFile::new().unwrap());
        assert_all_right(vplanck(
            &["equiv", FILE, "-", "--reorder-floats", "--format", "json"],
            run("opt-23", &opt, "").out,
        ));
        let own = ["audit", "--format", "json", "--save", log.path().to_str().unwrap(), "--", "opt-23"];
        assert_all_right(vplanck(&[&own[..], &opt].concat(), ""));
    }
}

#[test]
fn an_outer_iteration_that_never_comes_gives_no_counterexample() {
    const FILE: &str = "fixtures/single-row.ll";
    if has("opt-23") {
        let ran = vplanck(&["equiv", FILE, "-"], run("opt-23", &["-passes=loop-vectorize", "-S", FILE], "").out);
        assert!(ran.status == 2 && ran.out.contains("perhaps only in a state"), "{}", ran.out);
    }
}

#[test]
fn our_plans_are_right_for_loops_that_are_easily_got_wrong() {
    let ir = read("fixtures/own-faults.ll");
    for options in [Options::new().vf(2), Options::new().vf(1).uf(2), Options::new().until(Stage::Cfg)] {
        assert!(shrink_loop(&ir, &options).unwrap().is_none());
    }
    let ran = vplanck(&["equiv", "fixtures/own-faults.ll", "--vf", "2", "--no-prove"], "");
    assert!(ran.status == 0 && ran.out.contains("5 equivalent"), "{}", ran.out);
}

#[test]
fn an_audit_reduces_a_wrong_loop_to_a_test() {
    if has_faulty("clang-22") && has_faulty("opt-22") && has("lli-22") {
        let folder = tempfile::tempdir().unwrap();
        let own = ["audit", "--reduce", folder.path().to_str().unwrap()];
        let ran = vplanck(&[&own[..], &["--", "clang-22", "-O2", "-c", "fixtures/salt.c"]].concat(), "");
        assert_eq!(ran.status, 1, "{}", ran.err);
        let text = read(folder.path().join("finding-1.ll"));
        for line in [
            "; Compiler: ",
            "; Command: clang-22 -O2 -c fixtures/salt.c",
            "; Source: fixtures/salt.c:",
            "; confirmed by",
        ] {
            assert!(text.contains(line), "{line}\n{text}");
        }
        assert_run_lines_show_it(folder.path().join("finding-1.ll"));
    }
}

#[test]
fn each_finding_is_in_the_index_and_shows_its_fault() {
    let (index, all) = (read("docs/findings/README.md"), findings());
    assert_eq!(
        Vec::from_iter(all.iter().filter(|file| !index.contains(&format!("]({})", &file["docs/findings/".len()..])))),
        [""; 0]
    );
    let has_emulators = ["lli-22", "ld.lld-22", "qemu-aarch64", "qemu-riscv64"].into_iter().all(has);
    if has_emulators && ["opt-22", "opt-23", "clang-23"].into_iter().all(has_faulty) {
        let share = all.iter().step_by(if is_full_campaign() { 1 } else { 5 });
        share.filter(|file| !file.ends_with(".rs") || has_faulty("rustc")).for_each(assert_run_lines_show_it);
    }
}

#[test]
fn a_replay_goes_on_past_what_it_cannot_try_and_says_why() {
    if !has("opt-22") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let finding =
        |flags| format!("; Flags of opt: -passes=slp-vectorizer {flags}\ndefine void @f() {{\n  ret void\n}}\n");
    for (name, text) in [("a.ll", String::new()), ("b.ll", finding("-force-novelty")), ("c.ll", finding(""))] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let ran = vplanck(&["replay", folder.path().to_str().unwrap(), "--", "opt-22"], "");
    assert!(ran.status == 2 && ran.err.contains("a.ll"), "{}", ran.err);
    assert!(ran.out.contains("b.ll: unchecked: this compiler has no option `-force-novelty`"), "{}", ran.out);
    assert!(ran.out.ends_with("2 findings: 0 still wrong, 1 gone, 1 unchecked\n"), "{}", ran.out);
}

/// The language reference has `elementSize * lane < distance`, which is not a division that rounds down.
#[test]
fn a_dependence_mask_has_each_lane_that_starts_within_the_distance() {
    let module: Module = "define i4 @f(i64 %distance) {
        %mask = call <4 x i1> @llvm.loop.dependence.war.mask.v4i1.i64(i64 0, i64 %distance, i64 4)
        %lanes = bitcast <4 x i1> %mask to i4
        ret i4 %lanes
    }"
    .parse()
    .unwrap();
    for (distance, lanes) in [(-3, 0b1111), (0, 0b1111), (3, 0b0001), (4, 0b0001), (5, 0b0011), (8, 0b0011)] {
        let result = vplanck::run::interpret(&module, "f", &[distance], 1000).unwrap();
        assert_eq!(result.map(|bits| bits & 0b1111), Some(lanes), "{distance}");
    }
}
