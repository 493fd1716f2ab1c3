//! What is proved, what is refuted, and how a proof ends without a working solver.

use std::process::Command;

use vplanck::build::{Options, loops};
use vplanck::ir::Module;
use vplanck::run::{Prover, Verdict, prove_functions};

use crate::equivalence::{last_plans, verdicts};
use crate::support::{has, has_faulty, has_shared, is_full_campaign, read, run, vplanck};

/// `a[i] = a[i] * 40503 == 123456789 ? 1 : 0`
const NEEDLE: &str = "define void @needle(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %at
  %product = mul i32 %x, 40503
  %hit = icmp eq i32 %product, 123456789
  %y = select i1 %hit, i32 1, i32 0
  store i32 %y, ptr %at
  %i.next = add nuw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
";

/// A lit test whose plan is wrong for one value of `%x`.
fn needle_with_wrong_plan() -> String {
    let plan = vplanck(&["plan", "-"], NEEDLE).out;
    assert!(plan.contains("ir<1>, ir<0>"));
    let wrong = plan[plan.find("VPlan '").unwrap()..].replace("ir<1>, ir<0>", "ir<2>, ir<0>");
    let lines: Vec<_> = wrong.lines().filter(|line| !line.is_empty()).collect();
    format!("; CHECK: {}\n{NEEDLE}", lines.join("\n; CHECK-NEXT: "))
}

#[test]
fn a_fault_at_one_value_in_four_billion_is_found_with_that_value() {
    if has("z3") {
        let ran = vplanck(&["equiv", "-", "--prove"], needle_with_wrong_plan());
        let mut numbers = ran.out.split([' ', ',', '\n']).filter_map(|word| word.parse::<i64>().ok());
        assert!(ran.status == 1 && numbers.any(|x| (x as i32).wrapping_mul(40503) == 123456789), "{}", ran.out);
    }
}

#[test]
fn most_kernels_are_proved() {
    if !has("z3") {
        return;
    }
    for flags in [&[][..], &["--fold-tail"]] {
        let ran = vplanck(&[&["equiv", "fixtures/kernels.ll", "--prove", "--format", "json"], flags].concat(), "");
        let records = ran.records();
        let proved = records.iter().filter(|it| it["every_trip_count"] == true).count();
        assert!(ran.status == 0 && proved >= 28, "{}", ran.out);
        let long = records.iter().find(|it| it["function"] == "fixed_trip").unwrap();
        assert!(long["every_trip_count"] == true && long["bound"].as_u64() < Some(1 << 20), "{long}");
    }
}

#[test]
fn most_of_llvms_last_plans_are_proved() {
    for log in if has("z3") && has_shared() { ["llvm22-vf4-uf2", "llvm22-tail-folded"] } else { return } {
        let log = format!("../shared/corpus/logs/{log}.log");
        let share = last_plans(&log).into_iter().step_by(if is_full_campaign() { 1 } else { 3 });
        let all = verdicts(&log, &share.collect::<String>(), &["--prove"]);
        let proved = all.iter().filter(|it| *it == "proved").count();
        println!("{log}: {proved} of {}", all.len());
        assert!(all.len() > 10 && proved * 4 >= all.len() * 3, "{all:?}");
    }
}

#[test]
fn loops_of_each_hard_kind_are_proved_by_default_and_alike_on_one_core() {
    for compiler in if has("clang-22") && has("clang-23") { ["clang-22", "clang-23"] } else { return } {
        let arguments = ["audit", "--format", "json", "--", compiler, "-O2", "-c", "fixtures/hard-loops.c"];
        let ran = vplanck(&arguments, "");
        let loops: Vec<_> = ran.records().into_iter().filter(|it| it["kind"] == "loop").collect();
        assert!(loops.len() == 9 && loops.iter().all(|it| it["verdict"] == "proved"), "{}", ran.out);
        let mut alone = Command::new(env!("CARGO_BIN_EXE_vplanck"));
        assert_eq!(alone.args(arguments).env("RAYON_NUM_THREADS", "1").output().unwrap().stdout, ran.out.as_bytes());
    }
}

#[test]
fn a_sum_with_a_folded_tail_is_proved_wherever_its_last_lanes_are_picked() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("sum.c");
    std::fs::write(&source, "int sum(int *a, int n) { int s = 0; for (int i = 0; i < n; i++) s += a[i]; return s; }")
        .unwrap();
    for compiler in ["clang-22", "clang-23"].into_iter().filter(|it| has(it)) {
        let command = [compiler, "-Os", "--target=x86_64", "-march=x86-64-v4", "-c", source.to_str().unwrap()];
        let ran = vplanck(&[&["audit", "--format", "json", "--"], &command[..]].concat(), "");
        assert_eq!(ran.records()[0]["verdict"], "proved", "{}", ran.out);
    }
}

#[test]
fn no_miscompile_is_proved() {
    if !has("z3") || !has_faulty("clang-22") || !has_faulty("opt-22") {
        return;
    }
    let flags = "-O2 -fno-vectorize -fno-slp-vectorize -fno-unroll-loops -S -emit-llvm -o - fixtures/salt.c";
    let salt = run("clang-22", &Vec::from_iter(flags.split(' ')), "").out;
    let mut cases = vec![(salt, "-passes=loop-vectorize".to_owned())];
    cases.push((read("fixtures/poison-step.ll"), "-passes=loop-vectorize -force-vector-width=4".into()));
    cases.extend_from_slice(crate::support::share(&crate::hunt::listed_miscompiles(), 4));
    for (before, flags) in cases {
        let after = run("opt-22", &Vec::from_iter(flags.split(' ').chain(["-S"])), &before).out;
        let [before, after] = [before, after].map(|ir| ir.parse::<Module>().unwrap());
        let name = before.functions().next().unwrap().name();
        let verdict = |skips| prove_functions(&before, &after, name, Prover::new().skip_testing(skips));
        let Verdict::Different(example) = verdict(false) else { panic!("no difference with {flags}") };
        // On its own the prover may be right about trips that are too short to show the fault.
        let claims_too_much = |bound: u64, every_trip_count: bool| every_trip_count || bound >= example.trip_count;
        assert!(
            !matches!(verdict(true), Verdict::Proved { bound, every_trip_count, .. } if claims_too_much(bound, every_trip_count)),
            "{flags}"
        );
    }
}

#[test]
fn without_a_solver_it_proves_what_it_can_and_says_how_to_get_one() {
    let without = |arguments: &[&str]| {
        let ran = Command::new(env!("CARGO_BIN_EXE_vplanck")).args(arguments).env("PATH", "").output().unwrap();
        String::from_utf8(ran.stdout).unwrap()
    };
    let out = without(&["equiv", "fixtures/kernels.ll", "--format", "json"]);
    assert!(out.matches(r#""verdict":"proved""#).count() >= 28, "{out}");
    assert!(!without(&["equiv", "fixtures/kernels.ll", "--no-prove"]).contains("proved"));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, needle_with_wrong_plan()).unwrap();
    let out = without(&["equiv", file.path().to_str().unwrap(), "--prove"]);
    assert!(!out.contains(": proved") && (out.contains("with `z3` on PATH") || out.contains("1 different")), "{out}");

    let module: Module = NEEDLE.parse().unwrap();
    let source = &loops(&module, module.function("needle").unwrap()).unwrap()[0];
    let plan = source.plan(&Options::new().uf(2)).unwrap().plan;
    vplanck::assert_proved!(source, plan, Prover::new().solver(["no-such-solver"]));
}

#[test]
#[cfg(unix)]
fn a_solver_that_hangs_or_says_nothing_proves_nothing() {
    for (solver, why) in [("sleep 600", "time limit"), ("true", "solver failed")] {
        let flags = ["equiv", "-", "--prove", "--skip-testing", "--prove-timeout", "1", "--solver", solver];
        let ran = vplanck(&flags, needle_with_wrong_plan());
        assert!(ran.status == 0 && ran.out.contains(why), "{}{}", ran.out, ran.err);
    }
}
