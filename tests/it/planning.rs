//! What loops are planned as, and why some stop.

use crate::support::{check, has, has_faulty, is_right, read, run, vplanck};

fn with_body(phis: &str, body: &str) -> serde_json::Value {
    let ir = format!(
        "declare void @effect()\ndeclare void @barrier() convergent\ndefine void @f(ptr %a, ptr %b, i64 %n, i64 %k) {{\nentry:\n br label %loop\nloop:\n\
         %i = phi i64 [0, %entry], [%next, %loop]\n{phis}\n%p = getelementptr i64, ptr %a, i64 %i\n%x = load i64, ptr %p\n{body}\n\
         %next = add nsw i64 %i, 1\n%done = icmp eq i64 %next, %n\nbr i1 %done, label %exit, label %loop\nexit:\n ret void\n}}"
    );
    check(ir).remove(1)
}

#[test]
fn a_loop_that_stops_says_why() {
    let stops = |phis, body, why: &str| {
        let record = with_body(phis, body);
        assert!(record["stage"] == "regions" && record["reason"].as_str().unwrap().contains(why), "{record}");
    };
    stops("", "call void @effect()", "`@effect` may have effects");
    stops("", "call void @barrier()", "convergent");
    stops("", "store volatile i64 0, ptr %p", "volatile");
    stops(
        "",
        "%q = getelementptr i64, ptr %p, i64 3\nstore i64 %x, ptr %q",
        "the load from `%p` and the store to `%q` depend on each other 3 iteration(s) apart",
    );
    stops(
        "",
        "%q = getelementptr i64, ptr %b, i64 %x\n%y = load i64, ptr %q\nstore i64 %i, ptr %q",
        "any two iterations",
    );
    stops("", "%y = load i64, ptr %b\n%z = add i64 %x, %y\nstore i64 %z, ptr %b", "1 iteration(s) apart");
    stops(
        "%h = phi i64 [0, %entry], [%h2, %loop]",
        "%h1 = mul i64 %h, 31\n%h2 = add i64 %h1, %x",
        "mixes several kinds",
    );
}

#[test]
fn what_llvm_would_check_is_assumed_and_named() {
    let assumptions = |body| with_body("", body)["assumptions"].to_string();
    assert!(
        assumptions("%q = getelementptr i64, ptr %b, i64 %i\nstore i64 %x, ptr %q")
            .contains("`%a` and `%b` do not overlap")
    );
    assert!(
        assumptions("%q = getelementptr i64, ptr %p, i64 %k\nstore i64 %x, ptr %q")
            .contains("the second is `8 * %k` bytes from the first")
    );
    let far_enough = with_body("", "%q = getelementptr i64, ptr %p, i64 4\nstore i64 %x, ptr %q");
    assert!(far_enough["stage"] == "vector" && far_enough["assumptions"].is_null());
}

#[test]
fn the_kernels_reach_the_vector_stage() {
    let records = [check(read("fixtures/kernels.ll")), check(read("fixtures/nests.ll"))].concat();
    let stopped: Vec<_> =
        records.iter().filter(|it| it["kind"] == "loop" && it["stage"] != "vector").map(|it| &it["function"]).collect();
    assert!(stopped.is_empty() && records.len() > 72, "{stopped:?}");
}

#[test]
fn everyday_loops_are_widened_and_keep_their_meaning_through_each_pass() {
    if !has("clang-22") || !has("opt-22") {
        return;
    }
    // The pipeline before linking has no vectorizer, so not even a pragma brings one in.
    let words = |text: &'static str| Vec::from_iter(text.split(' '));
    let c = run("clang-22", &words("-O2 -flto=thin -S -emit-llvm -o - tests/real/everyday.c"), "").out;
    let flags = "--edition 2024 -O --crate-type lib -Cno-vectorize-loops -Cno-vectorize-slp -Cllvm-args=-unroll-runtime=false --emit llvm-ir -o - tests/real/everyday.rs";
    let ir = [c, run("rustc", &words(flags), "").out];
    let settings = [
        "--uf 2 --passes mask-accesses,interleave-groups,runtime-checks",
        "--vf 2 --uf 2 --passes interleave-groups,fold-tail,unroll",
        "--passes mask-accesses,vector-length,runtime-checks",
    ];
    for options in settings {
        let arguments = [words("equiv - --no-prove --format json"), words(options)].concat();
        let records: Vec<_> = ir.iter().flat_map(|ir| vplanck(&arguments, ir).records()).collect();
        assert_eq!(records.iter().find(|it| !is_right(it)), None, "{options}");
        let stopped: Vec<_> = records.iter().filter(|it| it["stage"] != "vector").map(|it| &it["function"]).collect();
        assert!(stopped == ["text_length", "adler_low", "up_to"] && records.len() >= 49, "{stopped:?}");
    }
    let records = check(&ir[0]);
    let assumes = |name: &str| records.iter().any(|it| it["function"] == name && !it["assumptions"].is_null());
    assert!(assumes("lagged") && !["shift_window", "mirror_half", "decimate", "brighten"].into_iter().any(assumes));
}

#[test]
fn a_noalias_pointer_may_overlap_what_is_computed_from_it() {
    let assumptions = |source: &str| {
        let ir = format!(
            "define void @f(ptr noalias %a, ptr %box, i1 %c, i64 %n) {{\nentry:\n{source}\nbr label %loop\nloop:\n\
             %i = phi i64 [0, %entry], [%next, %loop]\n%p = getelementptr i8, ptr %b, i64 %i\n%x = load i8, ptr %p\n\
             %q = getelementptr i8, ptr %a, i64 %i\nstore i8 %x, ptr %q\n%next = add i64 %i, 1\n%done = icmp eq i64 %next, %n\n\
             br i1 %done, label %exit, label %loop\nexit:\n ret void\n}}"
        );
        check(ir)[1]["assumptions"].as_array().map_or(0, Vec::len)
    };
    assert_eq!(assumptions("%b = load ptr, ptr %box"), 0);
    assert_eq!(assumptions("%b = select i1 %c, ptr %a, ptr %box"), 1);
    assert_eq!(assumptions("store ptr %a, ptr %box\n%b = load ptr, ptr %box"), 1);
}

#[test]
fn built_plans_print_as_llvm_22_does() {
    insta::assert_snapshot!(vplanck(&["plan", "fixtures/kernels.ll", "--function", "divide_if"], "").out);
}

#[test]
fn a_token_like_live_out_gets_no_lcssa_phi() {
    let ir = "define void @f(ptr %p, i1 %c) {\nentry:\n br label %loop\nloop:\n %h = load target(\"dx.RawBuffer\", half, 1, 0), ptr %p\n\
              %x = load i32, ptr %p\n br i1 %c, label %loop, label %exit\nexit:\n store target(\"dx.RawBuffer\", half, 1, 0) %h, ptr %p\n store i32 %x, ptr %p\n ret void\n}";
    let plan = vplanck(&["plan", "-"], ir).out;
    assert!(plan.contains("%x.lcssa") && !plan.contains("%h.lcssa"), "{plan}");
}

#[test]
fn debug_information_gives_lines_and_variables_and_vectorized_ir_gets_advice() {
    if !has_faulty("clang-22") {
        return;
    }
    let compiled = |flags: &str| {
        let flags = format!("-O2 -S -emit-llvm -o - fixtures/salt.c {flags}");
        run("clang-22", &Vec::from_iter(flags.split(' ')), "").out
    };
    let scalar = compiled("-g -fno-vectorize -fno-unroll-loops");
    for command in ["check", "plan", "equiv"] {
        let ran = vplanck(&[command, "-"], &scalar);
        assert!(
            ran.status == 0 && ran.out.contains("(fixtures/salt.c:3:3)") && ran.out.contains("` is at "),
            "{}",
            ran.out
        );
        // Its `unsigned` counter is followed by a wider phi.
        assert!(!ran.out.contains("stopped") && !ran.out.contains("never widened"), "{}", ran.out);
        assert!(vplanck(&[command, "-"], compiled("-w")).out.contains("vplanck audit -- clang"));
    }
}
