//! `vplanck audit` with real compilers, and with scripts that stand in for broken ones.

use std::path::Path;

use crate::support::{Ran, files_in, has, has_faulty, has_shared, read, vplanck};

fn audit(own: &[&str], command: &[&str]) -> Ran {
    vplanck(&[&["audit"], own, &["--"], command].concat(), "")
}

#[cfg(unix)]
fn mock(folder: &Path, version: &str, script: &str) -> String {
    let path = folder.join("compiler");
    let text = format!("#!/bin/sh\nif [ \"$1\" = --version ]; then echo '{version}'; exit; fi\n{script}\n");
    // Written by a child, so that no thread of this process holds it open while it is run.
    let made = crate::support::run("install", &["-m755", "/dev/stdin", path.to_str().unwrap()], text);
    assert_eq!(made.status, 0);
    path.display().to_string()
}

#[test]
fn a_miscompile_is_found_saved_and_leaves_no_files() {
    if !has_faulty("clang-22") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let [log, object, page] =
        ["run.log", "salt.o", "run.html"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&object, "the build's").unwrap();
    let command = ["clang-22", "-O2", "-MD", "-c", "fixtures/salt.c", "-o", &object];
    let ran = audit(&["--save", &log, "--html", &page, "--format", "json"], &command);
    let [record] = &ran.records()[..] else { panic!("{}{}", ran.out, ran.err) };
    assert_eq!((ran.status, &record["verdict"], &record["source"]["line"]), (1, &"different".into(), &3.into()));
    assert!(record["blame"]["pass"] == "building the plan" && record["vf"] == "16");
    assert_eq!((read(&object).as_str(), files_in(folder.path()).len()), ("the build's", 3));

    let saved = read(&log);
    for text in [saved.clone(), format!("\u{feff}{}", saved.replace('\n', "\r\n"))] {
        let again = vplanck(&["equiv", "-", "--format", "json"], text);
        assert_eq!((again.status, &again.records()[0]["counterexample"]), (1, &record["counterexample"]));
    }
    for (command, status, word) in [("check", 0, "valid"), ("show", 0, "VPlan '"), ("diff", 1, "changed by")] {
        let ran = vplanck(&[command, &log], "");
        assert!(ran.status == status && ran.out.contains(word), "{command}: {}", ran.err);
    }
    let newer = vplanck(&["equiv", "-"], saved.replacen("version 3", "version 4", 1));
    assert!(newer.status == 2 && newer.err.contains("version 4"));
    let lines: Vec<_> = saved.lines().collect();
    for (damaged, word) in
        [(lines[..40].join("\n"), "cut short"), ([&lines[..40], &lines[41..]].concat().join("\n"), "not whole")]
    {
        let ran = vplanck(&["equiv", "-"], damaged);
        assert!(ran.status == 2 && ran.err.contains(word), "{}", ran.err);
    }
}

#[test]
fn stored_logs_of_versions_1_and_2_give_their_verdict() {
    let first = read("fixtures/audit-1.log");
    let lines = first.lines().skip(1).filter(|line| !line.trim().is_empty()).count();
    let second = first.replacen("version 1", "version 2", 1) + &format!("@@ {{\"end\":{{\"lines\":{lines}}}}}\n");
    for log in [first, second] {
        let ran = vplanck(&["equiv", "-"], log);
        let is_whole = ran.out.contains("a division by poison") && ran.out.contains("passes covered: loop-vectorize\n");
        assert!(ran.status == 1 && is_whole, "{}{}", ran.out, ran.err);
    }
}

#[test]
fn the_kernels_are_checked_for_each_target() {
    if !has("clang-22") || !has("clang-23") || !has_shared() {
        return;
    }
    let targets = [
        ["-mavx2", "-mfma"],
        ["-mavx512f", "-mavx512bw"],
        ["--target=aarch64", "-march=armv8-a+sve"],
        ["--target=riscv64", "-march=rv64gcv"],
    ];
    let all = Vec::from_iter(["clang-23", "clang-22"].into_iter().flat_map(|it| targets.map(|target| (it, target))));
    for &(compiler, target) in crate::support::share(&all, 1) {
        let command =
            [&[compiler, "-O2", "-ffreestanding", "-c", "../shared/corpus/kernels/kernels.c"], &target[..]].concat();
        let ran = audit(&["--format", "json"], &command);
        let count =
            |verdict: &str| ran.records().iter().filter(|it| it["kind"] == "loop" && it["verdict"] == verdict).count();
        let is_checked = count("proved") + count("equivalent") >= 28 && count("skipped") <= 2;
        assert!(matches!(ran.status, 0 | 3) && is_checked, "{command:?}: {}{}", ran.out, ran.err);
    }
}

#[test]
fn a_masked_partial_sum_is_right_with_each_of_its_plans() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("sum.c");
    let text = "int sum(signed char *a, int n) { int s = 0; for (int i = 0; i < n; i++) s += a[i]; return s; }";
    std::fs::write(&source, text).unwrap();
    for compiler in ["clang-22", "clang-23"].into_iter().filter(|it| has(it)) {
        let command = [compiler, "-Os", "--target=aarch64", "-march=armv9-a", "-c", source.to_str().unwrap()];
        let ran = audit(&["--plans", "all"], &command);
        assert_eq!(ran.status, 0, "{}{}", ran.out, ran.err);
    }
}

#[test]
fn no_alarm_rests_on_overlap_that_the_source_rules_out() {
    let sources = [
        "void f(float *a, float *b, int n) {\n#pragma omp simd\nfor (int i = 0; i < n; i++) if (b[i] > 1) a[i] = b[i] * 2; }",
        "float x[256]; int y[256]; void f(int *o, int *c) { for (int i = 0; i < 256; i++) o[i] = c[i] ? y[i] : (int)x[i]; }",
    ];
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("loop.c");
    for source in if has("clang-23") { sources } else { return } {
        std::fs::write(&file, source).unwrap();
        for seed in ["0", "1", "2"] {
            let command =
                ["clang-23", "-O2", "--target=x86_64", "-march=znver4", "-fopenmp-simd", "-c", file.to_str().unwrap()];
            let ran = audit(&["--seed", seed], &command);
            assert_eq!(ran.status, 0, "{}{}", ran.out, ran.err);
        }
    }
}

#[test]
fn llvm_23_is_blamed_by_its_pass_with_either_choice_of_plans() {
    if !has_faulty("clang-23") {
        return;
    }
    for plans in ["all", "suspects"] {
        let ran = audit(&["--format", "json", "--plans", plans], &["clang-23", "-O2", "-c", "fixtures/stamp.c"]);
        let pass = &ran.records()[0]["blame"]["pass"];
        assert!(ran.status == 1 && pass == "VPlanTransforms::optimizeFindIVReductions", "{}{}", ran.out, ran.err);
    }
}

#[test]
fn the_shared_commands_and_pairs_get_their_right_statuses() {
    if !has_faulty("clang-22")
        || !has_faulty("clang-23")
        || !has("z3")
        || !has("flang-22")
        || !has("ld.lld-22")
        || !has_shared()
    {
        return;
    }
    crate::support::assert_cases_pass("audit", &["llvm23", "claims"]);
    crate::support::assert_cases_pass("pairs", &[]);
}

#[test]
fn a_command_that_keeps_its_temporaries_is_audited_and_writes_nothing() {
    if !has("clang-22") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let source = "void f(int *a, long n) asm(\"a,b\");\nvoid f(int *a, long n) { while (n--) a[n]++; }";
    std::fs::write(folder.path().join("a.c"), source).unwrap();
    let entry = |file: &str, command: &str| serde_json::json!({"directory": ".", "file": file, "command": command});
    let database = [
        entry(
            "a.c",
            "ccache clang-22 -O2 -c a.c -save-temps -fstack-usage -ftime-trace -MD --coverage -fno-profile-arcs",
        ),
        entry("a.c", "clang-22 -O2 -c a.c -Rpass=nothing -fsave-optimization-record=bitstream"),
        entry("b.c", "true -O2 -c b.c"),
    ];
    let path = folder.path().join("compile_commands.json");
    std::fs::write(&path, serde_json::to_string(&database).unwrap()).unwrap();
    let ran = vplanck(&["audit", "--format", "json", "--compile-commands", path.to_str().unwrap()], "");
    let records = ran.records();
    let [.., vectorized, unit] = &records[..] else { panic!("{}{}", ran.out, ran.err) };
    assert!(ran.status == 3 && vectorized["verdict"] == "proved" && vectorized["function"] == "a,b", "{}", ran.out);
    assert!(unit["kind"] == "unit" && unit["verdict"] == "skipped" && unit["file"] == "b.c");
    assert_eq!((records.len(), files_in(folder.path()).len()), (3, 2));
}

#[test]
#[cfg(unix)]
fn a_probe_that_crashes_the_compiler_costs_only_the_name_of_the_pass() {
    if !has_faulty("clang-22") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let compiler =
        mock(folder.path(), "clang version 22", "[ -z \"$VPLANCK_PLANS\" ] || kill -SEGV $$; exec clang-22 \"$@\"");
    let ran = audit(&[], &[&compiler, "-O2", "-c", "fixtures/salt.c"]);
    let has_verdict = ran.out.contains("1 different") && ran.out.contains("the pass cannot be named");
    assert!(ran.status == 1 && has_verdict && !ran.err.contains("crashed"), "{}{}", ran.out, ran.err);
}

#[test]
fn a_project_and_a_rust_crate_are_audited() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    std::fs::write(
        path("lib.rs"),
        "pub fn f(y: &mut [u32], x: &[u32]) { for (y, x) in y.iter_mut().zip(x) { *y ^= x } }",
    )
    .unwrap();
    let ran = audit(&[], &["rustc", "-O", "--crate-type=lib", &path("lib.rs")]);
    assert!(
        ran.status == 0 && ran.out.contains("1 proved") && ran.err.contains("no transform of a plan can be blamed"),
        "{}{}",
        ran.out,
        ran.err
    );
    if has("clang-22") {
        std::fs::write(
            path("a b.c"),
            "void f(int *a, long n) { while (n--) a[n]++; }\nvoid g(int *a, long n) { while (n--) a[n]--; }",
        )
        .unwrap();
        let database = r#"[{"directory": ".", "file": "a b.c", "command": "clang-22 -O2 -c 'a b.c' -o a.o"}]"#;
        std::fs::write(path("compile_commands.json"), database).unwrap();
        let ran = vplanck(&["audit", "--compile-commands", &path("compile_commands.json"), "--function", "g"], "");
        assert!(
            ran.status == 0 && ran.out.starts_with("a b.c:2:") && ran.out.contains("1 loop: 1 proved"),
            "{}{}",
            ran.out,
            ran.err
        );
        assert_eq!(files_in(folder.path()).len(), 3);
    }
}

#[test]
#[cfg(unix)]
fn each_trouble_with_the_compiler_has_its_message() {
    let ran = audit(&[], &["no-such-compiler", "fixtures/salt.c"]);
    assert!(ran.status == 2 && ran.err.contains("cannot run `no-such-compiler`"));
    let broken_plan = "[ \"$1\" != -help-hidden ] || exec echo '  --vplan-print-after=<string>'
        echo \"VPlan for loop in 'f' after cse\" >&2; cat plans/rules/use-before-def.wrong.vplan >&2; kill -SEGV $$";
    for (version, script, status, message) in [
        ("gcc 14", "", 2, "is not `clang`"),
        ("clang version 22", "echo 'salt.c:1: error: no' >&2; exit 1", 2, "salt.c:1: error: no"),
        ("LLVM version 22", "[ \"$1\" = -help-hidden ] || sleep 600 & wait", 2, "was stopped after 2 s"),
        ("LLVM version 23", broken_plan, 1, "the compiler crashed"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let ran = audit(&["--timeout", "2"], &[&mock(folder.path(), version, script), "fixtures/salt.c"]);
        assert!(ran.status == status && ran.err.contains(message), "{message}: {}{}", ran.out, ran.err);
    }
    if has("clang-22") {
        for (own, flags, cause) in [
            (&[][..], &["-O1"][..], "the vectorizer is off"),
            (&["--function", "nothing"], &["-O2"], "no function named `nothing`"),
            (&[], &["-O2", "-Dsalt(...)=a;\n", "-fsyntax-only"], "takes no source through"),
        ] {
            let ran = audit(own, &[&["clang-22", "-c", "fixtures/salt.c"], flags].concat());
            assert!(ran.status == 2 && ran.err.contains(cause), "{cause}: {}{}", ran.out, ran.err);
        }
    }
    assert!(vplanck(&["check", "fixtures/salt.c"], "").err.contains("vplanck audit -- clang"));
}
