//! Whole functions before and after LLVM's passes.

use crate::support::{Ran, files_in, has, has_faulty, has_shared, read, run, vplanck};

/// `equiv` on `before`, and on what `opt-22` makes of it, after `edit`.
fn equiv(before: &str, opt: &str, edit: impl Fn(String) -> String, flags: &[&str]) -> Ran {
    let after = run("opt-22", &Vec::from_iter(opt.split(' ').chain(["-S"])), before);
    assert_eq!(after.status, 0, "{}", after.err);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, before).unwrap();
    vplanck(&[&["equiv", file.path().to_str().unwrap(), "-", "--format", "json"], flags].concat(), edit(after.out))
}

fn unvectorized(source: &str) -> String {
    let flags = "-O2 -mavx2 --target=x86_64 -fno-vectorize -fno-slp-vectorize -S -emit-llvm -o - -x c -";
    run("clang-22", &Vec::from_iter(flags.split(' ')), source).out
}

#[test]
fn the_shared_cases_get_their_right_statuses() {
    if has_faulty("clang-23") && has_faulty("opt-22") && has_faulty("opt-23") && has("z3") && has_shared() {
        crate::support::assert_cases_pass("refinement", &["twins", "pairs", "words"]);
    }
}

#[test]
fn packed_lanes_are_proved_inside_loops_and_outside() {
    if has("clang-22") && has("opt-22") {
        let before = unvectorized(&read("fixtures/lanes.c"));
        let has_vectors = |after: String| {
            assert!(after.split("\ndefine ").skip(1).all(|function| function.contains(" x ")));
            after
        };
        let ran = equiv(&before, "-passes=slp-vectorizer", has_vectors, &["--prove", "--solver", "false"]);
        let records = ran.records();
        assert!(records.len() >= 4 && records.iter().all(|it| it["verdict"] == "proved"), "{}", ran.out);
    }
}

#[test]
fn a_last_match_with_no_first_value_is_held_to_its_matches() {
    if has("clang-22") && has("opt-22") {
        let before = unvectorized(
            "int f(int *a, int n) { int last; for (int i = 0; i < n; i++) if (a[i] == 3) last = i; return last; }",
        );
        assert_eq!(equiv(&before, "-passes=loop-vectorize", |after| after, &[]).status, 0);
        let ran = equiv(&before, "-passes=loop-vectorize", |after| after.replace("reduce.smax", "reduce.smin"), &[]);
        assert_eq!(ran.records()[0]["verdict"], "different", "{}", ran.out);
    }
}

#[test]
fn a_class_can_be_allowed_and_is_still_shown() {
    if has("clang-22") && has("opt-22") {
        let before = unvectorized("void f(unsigned *a, long n) { while (n--) a[n] += 3; }");
        let promise = |after: String| after.replace("= add <", "= add nsw <");
        for (allowed, status) in [("poison", 0), ("value", 1)] {
            let ran = equiv(&before, "-passes=loop-vectorize", promise, &["--allow", allowed]);
            assert!(ran.status == status && ran.records()[0]["difference"] == "poison", "{}", ran.out);
        }
    }
}

#[test]
fn a_body_that_its_check_keeps_dead_is_right_and_said_to_be_dead() {
    if has("clang-22") && has("opt-22") {
        let before = unvectorized("void f(unsigned *a, long n) {\n#pragma nounroll\nwhile (n--) a[n] += 3; }");
        let bypass = |after: String| after.replace("br i1 %min.iters.check,", "br i1 true,");
        let ran = equiv(&before, "-passes=loop-vectorize -enable-epilogue-vectorization=false", bypass, &["--strict"]);
        assert!(ran.status == 0 && ran.records()[0]["dead"] == true, "{}", ran.out);
    }
}

#[test]
fn an_any_of_reduction_lists_its_assumption_unless_its_own_flag_makes_the_poison() {
    if has("clang-22") && has("opt-22") {
        let source = "int f(float *a, long n) { int r = 7;\n#pragma nounroll\nfor (long i = 0; i < n; i++) if (a[i] < 0) r = 9; return r; }";
        let (before, opt) = (unvectorized(source), "-passes=loop-vectorize -force-vector-width=4");
        let ran = equiv(&before, opt, |after| after, &[]);
        assert!(ran.status == 0 && ran.out.contains("never recovers from poison"), "{}", ran.out);
        let ran = equiv(&before.replace("fcmp olt", "fcmp nnan olt"), opt, |after| after, &[]);
        assert!(ran.status == 1 && ran.records()[0]["difference"] == "poison", "{}", ran.out);
    }
}

#[test]
fn scopes_are_proved_between_a_main_loop_and_its_epilogue() {
    if has("clang-22") && has("opt-22") && has("z3") {
        let before = unvectorized(
            "void f(char *a, short *b, long n) {\n#pragma nounroll\nfor (long i = 0; i < n; i++) a[i] = b[i]; }",
        );
        let opt = "-passes=loop-vectorize";
        let has_both = |after: String| {
            assert!(after.contains("vec.epilog.vector.body") && after.contains("!alias.scope"));
            after
        };
        let ran = equiv(&before, opt, has_both, &["--prove", "--prove-timeout", "120"]);
        assert_eq!(ran.records()[0]["verdict"], "proved", "{}", ran.out);
    }
}

#[test]
fn poison_in_a_lane_that_shares_a_byte_is_no_alarm_and_a_wrong_bit_is() {
    let function = |vector: &str, lane: u8| {
        format!(
            "define i4 @f(<2 x i4> %v, ptr %p) {{\n  store <2 x i4> %v, ptr %p\n  %w = load <2 x i4>, ptr %p\n  %e = extractelement <2 x i4> {vector}, i32 {lane}\n  ret i4 %e\n}}\n"
        )
    };
    let source = tempfile::Builder::new().suffix(".ll").tempfile().unwrap();
    std::fs::write(&source, function("%v", 0)).unwrap();
    let verdict = |target: String| {
        vplanck(&["equiv", source.path().to_str().unwrap(), "-", "--format", "json"], target).records()[0]["verdict"]
            .clone()
    };
    assert_eq!([verdict(function("%w", 0)), verdict(function("%w", 1))], ["skipped", "different"]);
}

/// No test hits the input of these, so only the prover stands in their way.
#[test]
fn no_rare_fault_is_proved() {
    let sources = files_in("fixtures/wrong").into_iter().filter(|file| file.ends_with(".source.ll"));
    const EFFORTS: [&[&str]; 2] = [&[], &["--prove"]];
    let efforts = crate::support::share(&EFFORTS, 1);
    for (source, flags) in sources.flat_map(|file| efforts.iter().map(move |&flags| (file.clone(), flags))) {
        let target = source.replace(".source.", ".target.");
        let ran = vplanck(&[&["equiv", &source, &target, "--format", "json"], flags].concat(), "");
        let verdict = &ran.records()[0]["verdict"];
        assert!(["equivalent", "skipped", "different"].iter().any(|it| verdict == it), "{source}: {}", ran.out);
    }
}
