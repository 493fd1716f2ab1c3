//! Which plan each has come from, who is to blame for a wrong one, and dumps that are newer than we are.

use serde_json::Value;

use crate::support::{check, has, has_faulty, read, run, vplanck};

fn plan(pass: &str, title: &str, recipes: &[&str]) -> String {
    let recipes = recipes.join("\n");
    format!("VPlan for loop in 'f' {pass}\nVPlan '{title}' {{\nb:\n{recipes}\nNo successors\n}}\n")
}

const FIRST: &str = "EMIT vp<%1> = not ir<%c>";
const SECOND: &str = "EMIT vp<%2> = not vp<%1>";

#[test]
fn diff_credits_no_pass_with_the_step_from_one_plan_to_another() {
    let scalar = ["CLONE ir<%x> = load ir<%p>"];
    let wide = ["WIDEN ir<%x> = load ir<%p>"];
    let log = [
        plan("after build", "UF>=1", &["EMIT ir<%x> = load ir<%p>"]),
        plan("after widen", "UF>=1", &scalar),
        plan("after name", "VF={1},UF>=1", &scalar),
        plan("after widen", "UF>=1", &wide),
        plan("after name", "VF={4,8},UF>=1", &wide),
        plan("after unroll", "VF={4,8},UF={2}", &[wide[0], "WIDEN ir<%x>.1 = load ir<%p>"]),
        plan("after check", "VF={4},UF>=1", &wide),
    ];
    let ran = vplanck(&["diff", "-"], log.concat());
    assert!(!ran.out.contains("changed by `check`") && !ran.out.contains("-   CLONE"), "{}", ran.out);
    assert_eq!(ran.out.matches("-   EMIT ir<%x>").count(), 2, "{}", ran.out);

    let real = vplanck(&["diff", "fixtures/stamp.log"], "").out;
    assert!(real.contains("unrollByUF") && !real.contains("changed by `VPlanTransforms::addMinimumVectorEpilogue"));
}

#[test]
fn the_main_plans_last_pass_is_not_blamed_for_the_epilogues_first_plan() {
    let log = plan("before execute", "VF={8},UF={2}", &[FIRST, SECOND])
        + &plan("before unroll", "VF={4},UF>=1", &[SECOND, FIRST]);
    assert_eq!(check(log)[1]["blame"], serde_json::json!({"pass": null, "last_right_line": null}));
}

#[test]
fn a_plan_under_another_heading_is_skipped_aloud_and_breaks_no_history() {
    let oracle = "VPlan for speculative-load oracle vp<%5> {\nb:\nEMIT vp<%6> = not vp<%5>\nNo successors\n}\n";
    let log = plan("after one", "p", &[FIRST, SECOND]) + oracle + &plan("after two", "p", &[SECOND, FIRST]);
    let lit: String = log.lines().map(|line| format!("; CHECK-NEXT: {line}\n")).collect();
    for text in [&log, &lit] {
        let records = check(text);
        assert_eq!(Vec::from_iter(records.iter().map(|it| &it["verdict"])), ["valid", "skipped", "invalid"]);
        assert!(records[1]["reason"].as_str().unwrap().contains("speculative-load"));
    }
    assert_eq!(check(log)[2]["blame"]["pass"], "two");
    assert_eq!(check(oracle)[0]["verdict"], "skipped");
}

#[test]
fn an_unknown_phi_in_a_plan_that_stops_early_is_no_use_before_a_definition() {
    let verdict = |first: &str| {
        let lines = ["VPlan 'p' {", "<x1> vector loop: {", "body:", first, "EMIT vp<%next> = add ir<%k>, ir<1>"];
        check(lines.map(|line| format!("; CHECK-NEXT: {line}\n")).concat())[0]["verdict"].clone()
    };
    assert_eq!(verdict("MONOTONIC-PHI ir<%k> = phi ir<0>, vp<%next>"), "skipped");
    assert_eq!(verdict("NOVEL ir<%k> = add ir<0>, vp<%next>"), "invalid");
}

#[test]
fn a_mask_that_llvm_prints_in_the_place_of_a_chain_is_no_fault() {
    let verdict = |first: &str| {
        let sum = format!("EXPRESSION vp<%s> = {first} + partial.reduce.add (ir<%x> sext to i32, vp<%on>)");
        let recipes = [
            "WIDEN-CAST ir<%w> = sext ir<%x> to i32",
            "EMIT vp<%on> = icmp ult ir<%w>, ir<%b>",
            "EMIT vp<%off> = not vp<%on>",
            &sum,
            "EMIT vp<%t> = add ir<%w>, vp<%s>",
        ];
        check(plan("after one", "p", &recipes))[0]["verdict"].clone()
    };
    assert_eq!(verdict("vp<%on>"), "valid");
    assert_eq!(verdict("vp<%off>"), "invalid");
}

fn blamed(finding: &str, flags: &str) -> Value {
    let command = format!("audit --format json -- opt-23 {flags} docs/findings/{finding}.ll");
    let ran = vplanck(&Vec::from_iter(command.split(' ')), "");
    assert_eq!(ran.status, 1, "{command}: {}", ran.err);
    ran.records()[0]["blame"]["pass"].clone()
}

#[test]
fn one_fault_has_one_culprit_whether_lanes_or_parts_show_it() {
    let culprits = [
        ("last-index-wraps", "VPlanTransforms::optimizeFindIVReductions"),
        ("mixed-sizes", "building the plan"),
        ("negated-compare", "VPlanTransforms::simplifyRecipes"),
    ];
    for (finding, culprit) in if has_faulty("opt-23") { culprits } else { return } {
        for (vf, uf) in [(2, 1), (1, 2)] {
            let flags = format!("-passes=loop-vectorize -force-vector-width={vf} -force-vector-interleave={uf}");
            assert_eq!(blamed(finding, &flags), culprit, "{finding} with {flags}");
        }
    }
}

#[test]
fn a_wrong_check_of_llvm_23_is_named_as_such() {
    if has_faulty("opt-23") {
        assert_eq!(blamed("check-of-poison", "-passes=loop-vectorize -force-vector-width=4"), "run-time checks");
    }
}

#[test]
fn a_masked_group_that_reads_its_gap_is_wrong_as_a_plan() {
    if has_faulty("opt-23") {
        let flags = "-passes=loop-vectorize -enable-masked-interleaved-mem-accesses";
        assert_eq!(blamed("masked-group-gap", flags), "VPlanTransforms::createInterleaveGroups");
    }
}

#[test]
fn ir_that_is_vectorized_already_makes_no_plan_invalid() {
    if !has("opt-23") {
        return;
    }
    let vectorize = ["-passes=loop-vectorize", "-force-vector-width=4", "-vplan-print-after-all", "-S"];
    let (ran, folder) = (run("opt-23", &vectorize, read("fixtures/kernels.ll")), tempfile::tempdir().unwrap());
    let after = folder.path().join("after.ll");
    std::fs::write(&after, ran.out).unwrap();
    let checked = vplanck(&["check", "-", "--ir", after.to_str().unwrap()], ran.err);
    assert!(checked.status == 0 && checked.out.contains("this IR has been vectorized already"), "{}", checked.out);
}

#[test]
fn show_fails_for_a_plan_that_only_its_ir_shows_invalid() {
    let log = read("fixtures/stamp.log");
    assert_eq!(vplanck(&["show", "-"], &log).status, 0);
    let ill_typed = log.replace("icmp eq vp<%6>, ir<0>", "icmp eq vp<%6>, ir<%count>");
    assert!(ill_typed != log && vplanck(&["show", "-"], ill_typed).status == 1);
}
