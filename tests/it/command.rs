//! The command's contract: statuses, records, blame, and files.

use crate::support::{read, vplanck};

#[test]
fn exit_statuses() {
    let status = |arguments: &[&str]| vplanck(arguments, "").status;
    assert_eq!(status(&["check", "fixtures/kernels.ll"]), 0);
    assert_eq!(status(&["check", "fixtures/llvm-main.log", "missing.ll"]), 1);
    assert_eq!(status(&["check", "fixtures/llvm-main.log", "--allow", "use-before-def,phi-dominance"]), 0);
    assert_eq!(
        status(&["check", "fixtures/llvm22-nests.log", "--ir", "fixtures/kernels.ll", "--deny", "unbound-plan"]),
        1
    );
    assert_eq!(status(&["check", "plans/rules/block-order.wrong.ll"]), 0);
    assert_eq!(status(&["check", "plans/rules/block-order.wrong.ll", "--deny", "block-order"]), 1);
    assert_eq!(status(&["check", "-"]), 2);
    assert_eq!(status(&["check", "fixtures/kernels.ll", "--function", "nobody"]), 2);
    assert_eq!(status(&["diff", "fixtures/llvm22-nests.log"]), 1);
    assert_eq!(status(&["diff", "fixtures/llvm22-nests.log", "fixtures/llvm22-nests.log"]), 0);
    let ran = vplanck(&["check", "missing.ll", "fixtures/nests.ll"], "");
    assert!(ran.status == 2 && ran.err.contains("missing.ll") && ran.out.contains("4 loops"));
    assert!(vplanck(&["check", "-"], b"BC\xc0\xde\x35\x14").err.contains("llvm-dis"));
}

#[test]
fn a_log_blames_the_pass_and_shows_a_lasting_fault_once() {
    let plan = |when: &str, number: u32, used: u32| {
        format!(
            "VPlan for loop in 'f' {when}\nVPlan 'p' {{\nb:\n  EMIT vp<%{number}> = not ir<%a>\n  EMIT vp<%9> = not vp<%{used}>\nNo successors\n}}\n"
        )
    };
    let log = |when: &str| {
        [plan(&format!("{when} one"), 0, 0), plan(&format!("{when} two"), 0, 5), plan(&format!("{when} three"), 1, 6)]
            .concat()
    };
    insta::assert_snapshot!(vplanck(&["check", "-"], log("after")).out);
    let records = vplanck(&["check", "-", "--format", "json"], log("before")).records();
    assert_eq!(records[1]["blame"], serde_json::json!({"pass": "one", "last_right_line": 2}));
    assert_eq!((&records[2]["index"], &records[2]["diagnostics"][0]["line"]), (&2.into(), &19.into()));
}

#[test]
fn printed_plans_read_back_and_go_through_opt() {
    let plans = vplanck(&["plan", "fixtures/kernels.ll", "--print-after-all", "--fold-tail"], "").out;
    assert!(vplanck(&["check", "-", "--ir", "fixtures/kernels.ll"], &plans).out.ends_with("138 plans: 138 valid\n"));
    let optimized = vplanck(&["opt", "-", "--passes", "simplify,cse,unroll,dissolve"], &plans);
    assert!(optimized.status == 0 && optimized.out.contains("UF={2}"));
    assert_eq!(vplanck(&["check", "-"], optimized.out).status, 0);
}

#[test]
fn a_failed_run_leaves_an_existing_output_whole() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "old").unwrap();
    assert_eq!(
        vplanck(&["opt", "fixtures/llvm-main.log", "--passes", "dce", "-o", file.path().to_str().unwrap()], "").status,
        1
    );
    assert_eq!(read(&file), "old");
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    use std::process::{Command, Stdio};
    let mut command = Command::new(env!("CARGO_BIN_EXE_vplanck"));
    let mut child = command
        .args(["plan", "fixtures/kernels.ll", "--uf", "8"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(141), &b""[..]));
}

#[test]
fn file_tests_fail_and_bless() {
    let folder = tempfile::tempdir().unwrap();
    let (file, path) = (folder.path().join("é.vplan"), folder.path().to_str().unwrap());
    std::fs::write(&file, read("plans/rules/use-before-def.wrong.vplan").replace("; error: use-before-def", ""))
        .unwrap();
    assert_eq!(vplanck(&["test", path], "").status, 1);
    std::fs::write(
        &file,
        format!("; passes: dce\n{}; output:\n;| stale", read("plans/rules/operand-count.right.vplan")),
    )
    .unwrap();
    assert_eq!(
        [&["test", path][..], &["test", path, "--bless"], &["test", path]].map(|it| vplanck(it, "").status),
        [1, 0, 0]
    );
}

#[test]
fn every_rule_has_its_examples_and_its_page() {
    for rule in vplanck::Rule::ALL {
        let text = vplanck(&["explain", rule.id()], "").out;
        let (wrong, right) = text.split_once("Right:").unwrap();
        assert!(
            wrong.contains(&format!("; {}: {rule}", rule.severity().as_str()))
                && !right.contains("; error")
                && !right.contains("; warning")
        );
    }
    assert_eq!(
        read("docs/reference/rules.md"),
        vplanck(&["explain", "--markdown"], "").out,
        "run `vplanck explain --markdown > docs/reference/rules.md`"
    );
}
