//! Faults that once got through, each by its kind.

use crate::support::{check, has, has_faulty, has_shared, run, vplanck};

const MISORDERED: &str =
    "VPlan 'x' {\nbody:\n  WIDEN store ir<%q>, ir<%x>\n  WIDEN ir<%x> = load ir<%p>\nNo successors\n}\n";

fn rules(text: &str) -> Vec<String> {
    let diagnostics = check(text).into_iter().flat_map(|record| record["diagnostics"].as_array().unwrap().clone());
    diagnostics.map(|it| it["rule"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_shared_cases_pass() {
    if has_shared() && has_faulty("clang-22") && has("python3") {
        crate::support::assert_cases_pass("faults", &[]);
    }
}

#[test]
fn no_fault_vanishes_in_a_log() {
    let each_line =
        |before: &str, after: &str| MISORDERED.lines().map(|line| format!("{before}{line}{after}\n")).collect();
    let region = "VPlan for loop in 'f' after licm\n<x1> loop: {\nbody:\nWIDEN store ir<%q>, ir<%x>\nWIDEN ir<%x> = load vp<%3>\n\
                  EMIT branch-on-cond ir<%c>\nNo successors\n}\n";
    let logs: [String; 7] = [
        format!("[3/9] Compiling a.c{MISORDERED}"),
        each_line("2026-01-02T03:04:05.678Z ", ""),
        each_line("[03:04:05] ", ""),
        each_line("\x1b[1;31m", "\x1b[0m"),
        MISORDERED.replace("No successors\n}\n", "Successor(s): next\n"),
        each_line("; CHECK-NEXT{LITERAL}: ", "").replacen("-NEXT", "", 1),
        region.into(),
    ];
    for log in logs {
        assert_eq!(rules(&log), ["use-before-def"], "{log}");
    }
}

#[test]
fn types_that_a_dump_states_are_checked() {
    let values = "WIDEN-CAST ir<%i> = sext ir<%a> to i64\nWIDEN-CAST ir<%f> = sitofp ir<%a> to float\nWIDEN-CAST ir<%p> = inttoptr ir<%i> to ptr";
    for (recipe, rule) in [
        ("WIDEN ir<%r> = fneg ir<%i>", "type-mismatch"),
        ("WIDEN-INTRINSIC ir<%r> = call llvm.smax(ir<%i>, ir<%p>)", "type-mismatch"),
        ("vp<%1> = SCALAR-STEPS ir<%p>, ir<%p>, ir<4>", "type-mismatch"),
        ("WIDEN ir<%r> = add ir<%i>, ir<%f>", "type-mismatch"),
        ("WIDEN ir<%r> = add ir<%i>, ir<%i>, ir<%i>", "operand-count"),
    ] {
        let found = rules(&format!("VPlan 'x' {{\nbody:\n{values}\n{recipe}\nNo successors\n}}"));
        assert!(found.iter().any(|it| it == rule), "{recipe}: {found:?}");
    }
}

#[test]
fn load_pre_forwards_nothing_on_a_guess() {
    let function = |offset: &str| {
        format!(
            "define i8 @f(ptr %p) {{\nstore i8 7, ptr %p\n%q = getelementptr i8, ptr %p, i64 {offset}\nstore i8 0, ptr %q\n%v = load i8, ptr %p\nret i8 %v\n}}"
        )
    };
    for (target, offset, forwards) in [
        ("", "4", true),
        ("target triple = \"avr\"", "65536", false),
        ("target datalayout = \"p:32:32\"", "4294967296", false),
        ("target datalayout = \"p:64:64:64:32\"", "4294967296", false),
    ] {
        let ran = vplanck(&["opt", "-", "--passes", "load-pre"], format!("{target}\n{}", function(offset)));
        assert_eq!((ran.status, ran.out.contains("ret i8 7")), (0, forwards), "{target}");
    }
}

#[test]
fn the_dead_select_of_an_any_of_reduction_is_no_type_fault() {
    let plan = |user: &str| {
        format!(
            "VPlan 'p' {{\nph:\n  EMIT ir<%one> = zext ir<%c> to i16\nSuccessor(s): loop\n<x1> loop: {{\n  body:\n    \
             WIDEN-REDUCTION-PHI ir<%s> = phi ir<false>, vp<%1>\n    EMIT vp<%1> = or ir<%s>, ir<%c>\n    \
             WIDEN ir<%old> = select ir<%c>, ir<%one>, ir<%s>\n{user}    EMIT branch-on-cond ir<%done>\n  No successors\n}}\n\
             No successors\n}}\n"
        )
    };
    assert_eq!(vplanck(&["check", "-"], plan("")).status, 0);
    assert_eq!(vplanck(&["check", "-"], plan("    WIDEN store ir<%p>, ir<%old>\n")).status, 1);
}

#[test]
fn a_lanewise_intrinsic_with_wrong_types_is_a_fault_of_the_ir_as_for_llvm() {
    let calls = [
        ("i64 @llvm.fshl.i64(i64 0, i64 1, i64 2)", true),
        ("i64 @llvm.fshl.i64(i65 0, i64 1, i64 2)", false),
        ("i64 @llvm.fshl.i64(i64 0, i64 1)", false),
        ("i8 @llvm.smax.i64(i64 0, i64 1)", false),
        ("i8 @llvm.scmp.i8.i64(i64 0, i64 1)", true),
        ("i32 @llvm.sqrt.i32(i32 4)", false),
        ("<2 x half> @llvm.powi.v2f16.i16(<2 x half> poison, i16 2)", true),
        ("<2 x i8> @llvm.abs.v2i8(<2 x i8> poison, i1 true)", true),
    ];
    for (call, is_valid) in calls {
        let function = format!("define void @f() {{\n  %r = call {call}\n  ret void\n}}\n");
        assert_eq!(rules(&function), if is_valid { vec![] } else { vec!["type-mismatch"] }, "{call}");
        if has("opt-22") {
            assert_eq!(run("opt-22", &["-passes=verify", "-S"], function).status == 0, is_valid, "{call}");
        }
    }
}

#[test]
fn metadata_may_go_on_in_the_next_line_and_an_inserted_value_has_its_members_type() {
    let function = |ty: &str| {
        format!(
            "define void @f({ty} %x) {{\n  %s = insertvalue {{ i8, [2 x i32] }} poison, {ty} %x, 1, 0\n  ret void, !a !0\n}}\n!0 =\n  distinct\n  !{{!1}}\n!1 = !{{}}\n"
        )
    };
    assert_eq!([rules(&function("i32")), rules(&function("i8"))], [vec![], vec!["type-mismatch".to_owned()]]);
}

#[test]
fn each_section_of_a_dump_is_a_module_and_a_lit_test_without_plans_says_so() {
    for scope in if has_faulty("opt-22") { ["-print-module-scope", "-print-module-scope=false"] } else { return } {
        let flags = "-passes=loop-vectorize -force-vector-width=4 -print-before=loop-vectorize -print-after=loop-vectorize -disable-output fixtures/poison-step.ll";
        let dump = run("opt-22", &Vec::from_iter(flags.split(' ').chain([scope])), "").err;
        let [checked, compared] = ["check", "equiv"].map(|command| vplanck(&[command, "-"], &dump));
        assert!(checked.status == 0 && checked.out.contains("2 functions: 2 valid"), "{}{}", checked.out, checked.err);
        assert!(compared.status == 1 && compared.out.contains("1 different"), "{}{}", compared.out, compared.err);
    }
    for command in ["check", "equiv"] {
        let ran = vplanck(&[command, "docs/findings/wrapping-index.ll"], "");
        assert!(ran.status == 0 && ran.err.contains("audit --lit"), "{}{}", ran.out, ran.err);
    }
}

#[test]
fn a_long_chain_of_faults_is_reduced_in_few_tests() {
    let chain: String =
        (0..300).map(|k| format!("b{k}:\n  %x{k} = add i32 %last, 1\n  br label %b{}\n", k + 1)).collect();
    let ir = format!("define void @f(i32 %a) {{\n{chain}b300:\n  %last = add i32 %a, 1\n  ret void\n}}\n");
    let ran = vplanck(&["reduce", "-", "--rule", "use-before-def", "-o", "-"], ir);
    let tests: usize = ran.err.rsplit("after ").next().unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!(ran.status == 0 && tests < 90 && ran.out.lines().count() < 9, "{}{}", ran.out, ran.err);
}
