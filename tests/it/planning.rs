//! What loops are planned as, and why some stop.

use crate::support::{check, read, vplanck};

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
    stops("", "%q = getelementptr i64, ptr %p, i64 3\nstore i64 %x, ptr %q", "3 iteration(s) apart");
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
        assumptions("%q = getelementptr i64, ptr %p, i64 %k\nstore i64 %x, ptr %q").contains("distances and strides")
    );
    let far_enough = with_body("", "%q = getelementptr i64, ptr %p, i64 4\nstore i64 %x, ptr %q");
    assert!(far_enough["stage"] == "vector" && far_enough["assumptions"].is_null());
}

#[test]
fn the_kernels_reach_the_vector_stage() {
    let records = [check(read("fixtures/kernels.ll")), check(read("fixtures/nests.ll"))].concat();
    let stopped: Vec<_> =
        records.iter().filter(|it| it["kind"] == "loop" && it["stage"] != "vector").map(|it| &it["function"]).collect();
    assert_eq!(stopped, ["find_first"]);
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
