//! Inputs keep to what the code around a loop promises, since LLVM relies on it.

use vplanck::build::Options;
use vplanck::run::{Comparer, Verdict};

use crate::equivalence::all_loops;
use crate::support::{has, run, vplanck};

/// The loop leaves at `%a` before it looks at `%b`, but LLVM branches on both at once if `%b` cannot be poison.
fn two_bounds(parameter: &str, definition: &str, declaration: &str) -> String {
    format!(
        "define void @f(ptr noalias %p, ptr noalias %q, i64 noundef %a{parameter}) {{
entry:
  {definition}
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %at.a = icmp eq i64 %i, %a
  br i1 %at.a, label %exit, label %latch
latch:
  %to = getelementptr inbounds i32, ptr %p, i64 %i
  store i32 7, ptr %to
  %next = add nuw i64 %i, 1
  %at.b = icmp eq i64 %i, %b
  br i1 %at.b, label %exit, label %loop
exit:
  ret void
}}
{declaration}
!0 = !{{i64 0, i64 1000}}
!1 = !{{}}
"
    )
}

/// `equiv` on `before` and on what `opt-22` makes of it, after `edit`.
fn status_after(before: &str, edit: impl Fn(String) -> String) -> (i32, String) {
    let after = run("opt-22", &["-S", "-passes=loop-vectorize", "-force-vector-width=4"], before).out;
    assert!(after.contains("vector.body"), "{after}");
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    std::fs::write(path("before.ll"), before).unwrap();
    std::fs::write(path("after.ll"), edit(after)).unwrap();
    let ran = vplanck(&["equiv", "--strict", &path("before.ll"), &path("after.ll")], "");
    (ran.status, ran.out)
}

#[test]
fn a_noundef_value_is_never_outside_its_range() {
    if !has("opt-22") {
        return;
    }
    for ir in [
        two_bounds(", i64 noundef range(i64 0, 1000) %b", "", ""),
        two_bounds("", "%b = load i64, ptr %q, !range !0, !noundef !1", ""),
        two_bounds("", "%b = call noundef range(i64 0, 1000) i64 @g()", "declare i64 @g()"),
        two_bounds("", "%b = call i64 @g()", "declare noundef range(i64 0, 1000) i64 @g()"),
    ] {
        let (status, out) = status_after(&ir, |after| after);
        assert!(status == 0 && out.contains("1 proved"), "{ir}{out}");
        let (status, out) = status_after(&ir, |after| after.replace("splat (i32 7)", "splat (i32 8)"));
        assert!(status == 1 && out.contains("1 different"), "{ir}{out}");
    }
}

#[test]
fn memory_is_filled_within_the_range_of_its_loads() {
    let ir = "define void @f(ptr noalias %p, ptr noalias %q, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %from = getelementptr inbounds i32, ptr %q, i64 %i
  %x = load i32, ptr %from, !range !0, !noundef !1
  %y = xor i32 %x, 7
  %to = getelementptr inbounds i32, ptr %p, i64 %i
  store i32 %y, ptr %to
  %next = add nuw i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
!0 = !{i32 70001, i32 70004}
!1 = !{}
";
    if has("opt-22") {
        assert_eq!(status_after(ir, |after| after).0, 0);
        assert_eq!(status_after(ir, |after| after.replace("splat (i32 7)", "splat (i32 6)")).0, 1);
    }
}

#[test]
fn rusts_indexed_loops_raise_no_false_alarm() {
    for function in ["add_one", "dot", "smooth"] {
        let compile = ["rustc", "-O", "--crate-type=lib", "tests/real/everyday.rs"];
        let ran = vplanck(&[&["audit", "--function", function, "--"], &compile[..]].concat(), "");
        assert!(ran.status == 0 && ran.out.contains("1 proved"), "{}{}", ran.out, ran.err);
    }
}

#[test]
fn what_c_promises_raises_no_false_alarm() {
    if !has("clang-22") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log").display().to_string();
    for &cpu in crate::support::share(&["-march=x86-64", "-march=x86-64-v3"], 1) {
        let compile =
            ["clang-22", "--target=x86_64-linux-gnu", "-ffreestanding", "-O2", cpu, "-c", "tests/real/promises.c"];
        let ran = vplanck(&[&["audit", "--save", &log, "--"], &compile[..]].concat(), "");
        let equivalent = ran.out.matches(": equivalent on").count() + ran.out.matches(": proved for").count();
        // Four loops differ in states that only a merge before them, or `separate_storage`, rules out. No test can clear those.
        let suspects = ran.out.matches("perhaps only in a state").count();
        assert!(matches!(ran.status, 0 | 3) && equivalent + suspects >= 15 && suspects <= 4, "{}{}", ran.out, ran.err);
        let ran = vplanck(&["check", &log], "");
        assert!(ran.status == 0 && ran.out.contains(" valid"), "{}{}", ran.out, ran.err);
    }
}

/// The inner loop's bound is a phi of the outer loop that no formula gives.
const THIRDS: &str = "define void @f(ptr noalias %p, i64 %n) {
entry:
  br label %outer
outer:
  %m = phi i64 [ %n, %entry ], [ %third, %latch ]
  br label %loop
loop:
  %i = phi i64 [ 0, %outer ], [ %next, %loop ]
  %to = getelementptr inbounds i32, ptr %p, i64 %i
  store i32 7, ptr %to
  %next = add nuw i64 %i, 1
  %done = icmp eq i64 %next, %m
  br i1 %done, label %latch, label %loop
latch:
  %third = udiv i64 %m, 3
  %ends = icmp eq i64 %third, 0
  br i1 %ends, label %exit, label %outer
exit:
  ret void
}
";

#[test]
fn a_wrong_plan_under_a_phi_is_confirmed_on_the_first_run() {
    let module: vplanck::ir::Module = THIRDS.parse().unwrap();
    let source = all_loops(&module).into_iter().find(|it| it.header() == "loop").unwrap();
    let text = source.plan(&Options::new()).unwrap().plan.to_string();
    let compare = |text: &str| Comparer::new(&source).compare(&text.parse().unwrap());
    assert!(matches!(compare(&text), Verdict::Equivalent { .. }));
    let wrong = compare(&text.replacen("ir<7>", "ir<8>", 1));
    assert!(matches!(wrong, Verdict::Different { .. }) && wrong.to_string().contains("%n = "), "{wrong}");
}

#[test]
fn a_wrong_overlap_check_in_a_nest_is_confirmed() {
    let ir = THIRDS
        .replace("ptr noalias %p", "ptr %p, ptr %q")
        .replace(
            "store i32 7,",
            "%from = getelementptr inbounds i32, ptr %q, i64 %i\n  %x = load i32, ptr %from\n  store i32 %x,",
        )
        .replace("udiv i64 %m, 3", "udiv i64 %m, 300");
    let module: vplanck::ir::Module = ir.parse().unwrap();
    let source = all_loops(&module).into_iter().find(|it| it.header() == "loop").unwrap();
    let text = source.plan(&Options::new()).unwrap().plan.to_string();
    let compare = |text: &str| Comparer::new(&source).compare(&text.parse().unwrap());
    assert!(matches!(compare(&text), Verdict::Equivalent { .. }));
    let check = text.lines().filter(|line| line.contains("branch-on-cond")).nth(1).unwrap();
    let wrong = compare(&text.replacen(check, "  EMIT branch-on-cond ir<false>", 1));
    assert!(matches!(wrong, Verdict::Different { .. }), "{text}{wrong}");
}

#[test]
fn a_nest_that_has_lost_its_overlap_check_never_passes() {
    if !has("clang-22") || !has("opt-22") {
        return;
    }
    let flags =
        "-O2 -fno-discard-value-names -fno-vectorize -fno-slp-vectorize -fno-unroll-loops -S -emit-llvm -o - -xc -";
    for nest in [
        "while (s--) { for (unsigned i = 0; i < n; i++) *a++ = b[i] + 1; b += 64; }",
        "for (; a != end; a += 64, b += s) for (long i = 0; i < n; i++) a[i] = b[i] + 1;",
        "for (long j = 0; j < n; j++) for (long i = 0; i < n; i++) a[i + j] += b[i + j] + 1;",
        "for (long j = 0; j < s; j++) for (long i = 0; i < n; i++) a[j * n + i] = b[j * 64 + i] + 1;",
    ] {
        let source = format!("void f(int *a, int *b, int *end, long n, long s) {{ {nest} }}");
        let before = run("clang-22", &Vec::from_iter(flags.split(' ')), source).out;
        let (status, out) = status_after(&before, |after| {
            let mut lines = after.lines().skip_while(|line| !line.starts_with("vector.memcheck:"));
            let branch = lines.find(|line| line.starts_with("  br ")).unwrap();
            after.replace(branch, "  br i1 false, label %scalar.ph, label %vector.ph")
        });
        assert!(status == 1 || (status == 3 && out.contains("where pointers overlap")), "{nest}\n{out}");
    }
}
