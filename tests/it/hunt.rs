//! Random loops, shrinking by meaning, and `vplanck hunt`.

use vplanck::build::Options;
use vplanck::ir::{Flags, Module, Opcode};
use vplanck::testing::{random_loop, shrink_loop};
use vplanck::transform::{Cse, Dce, from_fn};

use crate::support::{assert_llvm_accepts, files_in, has, read, run, vplanck};

fn instructions(ir: &str) -> usize {
    ir.parse::<Module>().unwrap().functions().map(|function| function.instruction_count()).sum()
}

/// The flags of `opt` in a finding's `RUN` lines.
fn flags_of(finding: &str) -> String {
    let command = finding.lines().find_map(|line| line.strip_prefix("; RUN: ")?.split_once("opt ")).unwrap().1;
    command.split(' ').take_while(|word| !["-S", "-disable-output", "%s"].contains(word)).collect::<Vec<_>>().join(" ")
}

/// The manual's loops that LLVM 22 gives wrong code for, with their flags.
pub fn listed_miscompiles() -> Vec<(String, String)> {
    let all = files_in("docs/findings").into_iter().map(read).filter(|text| text.contains("Found: wrong code"));
    all.map(|text| (text.clone(), flags_of(&text))).collect()
}

#[track_caller]
fn assert_main_shows_it(finding: &str) {
    let flags = flags_of(finding);
    let after = run("opt-22", &Vec::from_iter(flags.split(' ').chain(["-S"])), finding);
    assert_eq!((after.status, run("lli-22", &[], finding).status), (0, 0), "{finding}");
    assert_ne!(run("lli-22", &[], &after.out).status, 0, "{finding}");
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
}

#[test]
fn a_hunt_finds_a_miscompile_of_llvm_and_repeats_for_its_seed() {
    if !has("opt-22") || !has("lli-22") {
        return;
    }
    let [first, second] = [(); 2].map(|()| {
        let folder = tempfile::tempdir().unwrap();
        let own = ["hunt", "--loops", "576", "--seed", "2", "--format", "json", "-o", folder.path().to_str().unwrap()];
        let ran = vplanck(&[&own[..], &["--", "opt-22"]].concat(), "");
        assert_eq!(ran.status, 1, "{}", ran.err);
        let confirmed = ran.records().into_iter().find(|it| it["confirmed"] == true).unwrap();
        assert!(confirmed["kind"] == "finding" && confirmed["instructions"].as_u64() <= Some(30));
        assert_main_shows_it(&read(confirmed["file"].as_str().unwrap()));
        files_in(folder.path()).into_iter().map(read).collect::<Vec<_>>()
    });
    assert_eq!(first, second);
}

#[test]
fn an_audit_reduces_a_wrong_loop_to_a_test() {
    if has("clang-22") && has("opt-22") && has("lli-22") {
        let folder = tempfile::tempdir().unwrap();
        let own = ["audit", "--reduce", folder.path().to_str().unwrap()];
        let ran = vplanck(&[&own[..], &["--", "clang-22", "-O2", "-c", "fixtures/salt.c"]].concat(), "");
        assert_eq!(ran.status, 1, "{}", ran.err);
        assert_main_shows_it(&read(folder.path().join("finding-1.ll")));
    }
}

#[test]
fn each_finding_of_the_manual_shows_its_fault() {
    if !has("opt-22") || !has("lli-22") {
        return;
    }
    let manual = read("docs/hunt.md");
    for file in files_in("docs/findings") {
        let (text, name) = (read(&file), file.trim_start_matches("docs/"));
        assert!(manual.contains(name), "{name}");
        if text.contains("Found: a crash") {
            assert_eq!(run("opt-22", &Vec::from_iter(flags_of(&text).split(' ').chain(["-S"])), &text).status, -1);
        } else if text.contains("@main") && !text.contains("target triple") {
            assert_main_shows_it(&text);
        }
    }
    assert!(listed_miscompiles().len() >= 4);
}
