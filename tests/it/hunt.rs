//! Random loops, shrinking by meaning, and `vplanck hunt`.

use std::path::Path;

use vplanck::build::{Options, Stage};
use vplanck::ir::{Flags, Module, Opcode};
use vplanck::testing::{random_loop, shrink_loop};
use vplanck::transform::{Cse, Dce, from_fn};

use crate::support::{Ran, assert_llvm_accepts, files_in, has, is_right, read, run, vplanck};

fn instructions(ir: &str) -> usize {
    ir.parse::<Module>().unwrap().functions().map(|function| function.instruction_count()).sum()
}

fn run_lines(finding: &str) -> Vec<&str> {
    finding.lines().filter_map(|line| line.strip_prefix("; RUN: ")).collect()
}

/// The `opt` of a finding's last `RUN` line, and its flags.
fn opt_of(finding: &str) -> Vec<String> {
    let words = run_lines(finding).pop().unwrap().split(' ').skip_while(|word| !word.starts_with("opt-"));
    words.take_while(|word| !["-S", "-disable-output", "%s"].contains(word)).map(String::from).collect()
}

/// The manual's loops that LLVM 22 gives wrong code for, with their flags.
pub fn listed_miscompiles() -> Vec<(String, String)> {
    let all = files_in("docs/findings").into_iter().map(read).filter(|text| text.contains("Found: wrong code"));
    let of_22 = all.filter(|text| opt_of(text)[0] == "opt-22");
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
    let own = ["hunt", "--format", "json", "-o", folder.path().to_str().unwrap()];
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
    for (name, options) in
        [("swap-operands", start().then(swap).then(Dce)), ("add-nsw", start().then(promise).then(Dce))]
    {
        let found: Vec<_> =
            (0..400).filter_map(|seed| shrink_loop(&random_loop(seed), &options).unwrap()).take(4).collect();
        assert_eq!(found.len(), 4);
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
    let ran = vplanck(&["hunt", "--loops", "1500", "-o", folder.path().to_str().unwrap()], "");
    assert!(ran.status == 0 && ran.out.starts_with("1500 loops"), "{}{}", ran.out, ran.err);
    assert!(ran.out.contains("passes changed a plan") && ran.out.contains("never seen"), "{}", ran.out);
}

#[test]
fn a_hunt_finds_a_miscompile_of_llvm_23_and_repeats_on_any_number_of_cores() {
    if !has("opt-23") || !has("clang-23") {
        return;
    }
    let [first, second] = ["1", "3"].map(|cores| {
        let folder = tempfile::tempdir().unwrap();
        let (cores, to) = (format!("RAYON_NUM_THREADS={cores}"), folder.path().to_str().unwrap());
        let own = [&*cores, env!("CARGO_BIN_EXE_vplanck"), "hunt", "--format", "json", "-o", to];
        let ran = run(
            "env",
            &[&own[..], &["--loops", "1100", "--seed", "10", "--seconds", "900", "--", "opt-23"]].concat(),
            "",
        );
        assert_eq!(ran.status, 1, "{}", ran.err);
        let confirmed = ran.records().into_iter().find(|it| it["confirmed"] == true).unwrap();
        assert!(confirmed["kind"] == "finding" && confirmed["instructions"].as_u64() <= Some(30));
        assert_run_lines_show_it(confirmed["file"].as_str().unwrap());
        let reach = ran.err.lines().find(|line| line.contains("passes changed a plan")).unwrap().to_owned();
        (reach, files_in(folder.path()).into_iter().map(read).collect::<Vec<_>>())
    });
    assert_eq!(first, second);
}

#[test]
fn varying_a_right_loop_finds_the_fault_beside_it() {
    if !has("opt-23") || !has("clang-23") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let test = folder.path().join("right.ll");
    let right = read("docs/findings/float-counter-sign.ll").replace("= fsub", "= fadd");
    std::fs::write(&test, right.replace('\n', "\r\n")).unwrap();
    let (unchanged, _) = hunt(&["--loops", "1", "--from", test.to_str().unwrap(), "--", "opt-23"]);
    assert!(unchanged.status == 0 && unchanged.err.contains("1 vectorized, 0 of them unchecked"), "{}", unchanged.err);
    let (ran, _found) =
        hunt(&["--loops", "300", "--from", folder.path().to_str().unwrap(), "--", "opt-23", "-force-vector-width=2"]);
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
    if has("opt-23") && has("clang-23") && has("qemu-aarch64") && has("ld.lld-22") {
        let (ran, _found) =
            hunt(&["--loops", "1", "--from", "docs/findings/partial-sum-folded-tail.ll", "--", "opt-23"]);
        let file = ran.records()[0]["file"].as_str().unwrap().to_owned();
        assert!(ran.status == 1 && read(&file).contains("confirmed by `clang-23` and `qemu-aarch64`"), "{}", ran.err);
        assert_run_lines_show_it(file);
    }
}

#[test]
fn the_pass_that_has_gone_wrong_early_is_blamed() {
    for (name, pass) in if has("opt-23") {
        [("negated-compare", "simplifyRecipes"), ("last-index-sign", "optimizeFindIVReductions")]
    } else {
        return;
    } {
        let file = format!("docs/findings/{name}.ll");
        let opt = opt_of(&read(&file));
        let command = ["audit", "--format", "json", "--"].into_iter().chain(opt.iter().map(String::as_str));
        let ran = vplanck(&Vec::from_iter(command.chain([&*file])), "");
        assert_eq!((ran.status, &ran.records()[0]["blame"]["pass"]), (1, &format!("VPlanTransforms::{pass}").into()));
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
    if has("clang-22") && has("opt-22") && has("lli-22") {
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
fn each_finding_of_the_manual_shows_its_fault() {
    if !["opt-22", "lli-22", "opt-23", "clang-23", "ld.lld-22", "qemu-aarch64", "qemu-riscv64"].into_iter().all(has) {
        return;
    }
    let manual = read("docs/hunt.md");
    for file in files_in("docs/findings") {
        assert!(manual.contains(file.trim_start_matches("docs/")), "{file}");
        assert_run_lines_show_it(file);
    }
    assert!(listed_miscompiles().len() >= 4);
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
