//! `vplanck reduce`.

use crate::support::{has, read, vplanck};

fn reduced(input: &str, arguments: &[&str]) -> String {
    let ran = vplanck(&[&["reduce", "-", "-o", "-", "--abort-on-invalid-reduction"], arguments].concat(), input);
    assert_eq!(ran.status, 0, "{}", ran.err);
    ran.out
}

#[test]
fn a_long_broken_plan_shrinks_to_its_fault() {
    let plan = vplanck(&["plan", "fixtures/kernels.ll", "--function", "nested_if", "--uf", "32"], "").out;
    let inner = plan
        .lines()
        .filter(|line| line.contains("= load") && line.contains("(S->V)"))
        .nth(20)
        .unwrap()
        .split(' ')
        .find(|word| word.starts_with("ir<"))
        .unwrap();
    let broken =
        plan.replace("EMIT branch-on-count", &format!("WIDEN store ir<%a>, {inner}\n    EMIT branch-on-count"));
    let small = reduced(&broken, &["--rule", "use-before-def"]);
    println!("{} lines became\n{small}", broken.lines().count());
    assert!(broken.lines().count() > 2000 && small.lines().count() < 30);
    assert!(vplanck::verify(&small.parse().unwrap()).errors().map(|it| it.rule().id()).eq(["use-before-def"]));
}

#[cfg(unix)]
#[test]
fn llvm_accepts_every_candidate() {
    let twice = "define i32 @twice(i32 %a, i32 %b) {\nentry:\n  %x = srem i32 %a, %b\n  switch i32 %a, label %other [ i32 1, label %join i32 2, label %join ]\n\
                 other:\n  br label %join\njoin:\n  %p = phi i32 [ %x, %entry ], [ %b, %other ], [ %x, %entry ]\n  ret i32 %p\n}\n";
    let log = tempfile::NamedTempFile::new().unwrap();
    let script = format!(
        "opt-22 -passes=verify -disable-output $0 2>>{}; grep -q sdiv $0 && grep -q 'phi.*entry.*entry' $0",
        log.path().display()
    );
    if has("opt-22") {
        let small = reduced(
            &(read("fixtures/kernels.ll") + twice),
            &["--test", "sh", "--test-arg", "-c", "--test-arg", &script],
        );
        assert_eq!(read(&log), "");
        assert!(small.lines().filter(|line| line.starts_with("  ")).count() <= 8, "{small}");
    }
}

#[cfg(unix)]
#[test]
fn a_slow_test_is_killed_and_the_input_is_safe() {
    let ran = vplanck(
        &[
            "reduce",
            "fixtures/nests.ll",
            "-o",
            "-",
            "--timeout",
            "1",
            "--test",
            "sh",
            "--test-arg",
            "-c",
            "--test-arg",
            "sleep 100",
        ],
        "",
    );
    assert!(ran.status == 2 && ran.err.contains("timed out"));
    assert!(
        vplanck(&["reduce", "fixtures/nests.ll", "--rule", "terminator", "-o", "./fixtures/nests.ll"], "")
            .err
            .contains("replace the input")
    );
}
