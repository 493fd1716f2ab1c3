//! `audit` in a project's CI: cargo, links, lit tests, the baseline, the cache, SARIF and the library call.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use vplanck::audit::{Audit, Verdict};

use crate::support::{Ran, files_in, has, read};

const RIGHT: &str = "void add(int *a, long n) { while (n--) a[n] += 3; }\n";

fn project(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| write(folder.path(), name, text));
    folder
}

fn write(folder: &Path, name: &str, text: &str) {
    std::fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
    std::fs::write(folder.join(name), text).unwrap();
}

/// With absolute names, as CMake writes them.
fn write_database(folder: &Path, compiles: &[(&str, &str)]) {
    let entry = |(compiler, file): &(&str, &str)| {
        let file = folder.canonicalize().unwrap().join(file);
        json!({"directory": folder, "file": file, "arguments": [compiler, "-O2", "-Ifirst", "-Isecond", "-c", file]})
    };
    write(folder, "compile_commands.json", &Value::from_iter(compiles.iter().map(entry)).to_string());
}

fn audit(folder: &Path, arguments: &str) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_vplanck"));
    let output = command.arg("audit").args(arguments.split(' ')).current_dir(folder).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { status: output.status.code().unwrap(), out, err }
}

#[track_caller]
fn expect(folder: &Path, arguments: &str, status: i32, words: &str) {
    let ran = audit(folder, arguments);
    assert!(
        ran.status == status && (ran.out.clone() + &ran.err).contains(words),
        "{}\n{}{}",
        ran.status,
        ran.out,
        ran.err
    );
}

#[test]
fn a_baseline_excuses_only_what_it_knows_wherever_the_checkout_is() {
    if !has("clang-22") {
        return;
    }
    let salt = read("fixtures/salt.c");
    let [old, new] = [salt.clone(), format!("\n\n{salt}")].map(|salt| project(&[("a.c", &salt), ("b.c", RIGHT)]));
    let (old, new, gate) = (old.path(), new.path(), "--compile-commands . --baseline known.json");
    [old, new]
        .iter()
        .for_each(|folder| write_database(folder, &[("clang-22", "a.c"), ("clang-22", "b.c"), ("true", "c.c")]));
    let known = audit(old, "--compile-commands . --format json").out;
    write(new, "known.json", &format!("\u{feff}{}", known.replace('\n', "\r\n")));
    expect(new, gate, 0, "0 new, 2 known, 0 better");
    write(new, "b.c", &salt);
    expect(new, gate, 1, "1 new, 2 known");
    write(new, "a.c", &RIGHT.replace("add", "salt"));
    write(new, "b.c", RIGHT);
    expect(new, gate, 0, "0 new, 1 known, 1 better");
    for damaged in ["", &known[..known.len() - 9], "{}"] {
        write(new, "known.json", damaged);
        expect(new, gate, 2, "known.json");
    }
}

#[test]
fn the_cache_redoes_just_what_has_changed() {
    if !has("clang-22") {
        return;
    }
    let folder = project(&[("a.c", "#include <a b.h>"), ("second/a b.h", RIGHT), ("b.c", RIGHT)]);
    let (folder, gate) = (folder.path(), "--compile-commands . --cache cache");
    write_database(folder, &[("clang-22", "a.c"), ("clang-22", "b.c"), ("clang-22", "b.c")]);
    let first = audit(folder, &format!("{gate} --format json"));
    assert_eq!((first.status, first.records().len()), (0, 2));
    assert_eq!(audit(folder, &format!("{gate} --format json")).out, first.out);
    expect(folder, gate, 0, "2 of 2 units from the cache");
    assert!(!audit(folder, &format!("{gate} --seed 1")).out.contains("cache"));
    write(folder, "second/a b.h", &read("fixtures/salt.c"));
    expect(folder, gate, 1, "1 of 2 units from the cache");
    write(folder, "first/a b.h", RIGHT);
    expect(folder, gate, 0, "1 of 2 units from the cache");
    for entry in files_in(folder.join("cache")) {
        std::fs::write(&entry, read(&entry).replace("proved", "different")).unwrap();
    }
    let again = audit(folder, gate);
    assert!(again.status == 0 && !again.out.contains("cache"), "{}", again.out);
}

#[test]
fn sarif_keeps_names_as_text() {
    if !has("clang-22") {
        return;
    }
    let named = format!("void salt(unsigned char *, unsigned long) asm(\"[x](y){{0}}\");\n{}", read("fixtures/salt.c"));
    let folder = project(&[("a#1.c", &named)]);
    let (source, build) = (folder.path().canonicalize().unwrap().join("a#1.c"), folder.path().join("build"));
    let database = json!([{"directory": build, "file": source, "arguments": ["clang-22", "-O2", "-c", source]}]);
    write(&build, "compile_commands.json", &database.to_string());
    let ran = audit(folder.path(), "--format sarif --compile-commands build");
    let result = &serde_json::from_str::<Value>(&ran.out).unwrap()["runs"][0]["results"][0];
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(
        (ran.status, &place["artifactLocation"]["uri"], &place["region"]["startLine"]),
        (1, &json!("a%231.c"), &json!(4))
    );
    assert!(result["message"]["text"].as_str().unwrap().starts_with(r"loop in '\[x\](y){{0}}'"), "{result}");
}

#[test]
fn every_crate_of_a_cargo_build_is_audited_and_its_target_is_left_alone() {
    let package = |name: &str| {
        format!("[package]\nname = \"{name}\"\nedition = \"2021\"\ndescription = \"\"\"a `b`\nit's\"\"\"\n")
    };
    let folder = project(&[
        ("Cargo.toml", &(package("outer") + "[dependencies]\ninner = { path = \"inner\" }\n[workspace]\n")),
        (
            "src/lib.rs",
            "pub const NAME: &str = env!(\"CARGO_PKG_NAME\");\npub fn all(x: &mut [u32]) { inner::flip(x); x.iter_mut().for_each(|x| *x *= *x) }",
        ),
        ("inner/Cargo.toml", &package("inner")),
        ("inner/src/lib.rs", "#[inline(never)] pub fn flip(x: &mut [u32]) { for x in x { *x ^= 5 } }"),
    ]);
    let ran = audit(folder.path(), "-- cargo build --release --offline");
    let has_both =
        ran.out.contains("src/lib.rs:2:") && ran.out.contains("'inner::flip'") && ran.out.contains("2 proved");
    assert!(ran.status == 0 && has_both && ran.err.contains("generic"), "{}{}", ran.out, ran.err);
    assert!(!folder.path().join("target").exists());
    expect(folder.path(), "-- cargo run", 2, "`build`");
}

#[test]
fn a_link_of_objects_is_audited_thin_or_full() {
    if !has("clang-22") || !has("ld.lld-22") {
        return;
    }
    let folder = project(&[("a.c", &read("fixtures/salt.c"))]);
    for lto in ["-flto=thin", "-flto=full"] {
        let made =
            Command::new("clang-22").args(["-O1", "-fPIC", lto, "-c", "a.c"]).current_dir(folder.path()).status();
        assert!(made.unwrap().success());
        expect(folder.path(), &format!("-- clang-22 -O2 -fPIC {lto} -fuse-ld=lld -shared a.c -o a.so"), 1, "different");
        assert_eq!(files_in(folder.path()).len(), 2);
    }
    expect(folder.path(), "-- clang-22 -O2 -flto=thin -c a.c", 3, "audit the link");
}

#[test]
fn the_library_runs_only_the_opt_of_each_run_line() {
    if !has("opt-22") {
        return;
    }
    let runs = "; RUN: opt -p loop-vectorize \\\n; RUN:   -force-vector-width=4 -S < %s 2>&1 > %t.out | FileCheck %s; touch %S/ran
; RUN: sed s/a/b/ %s | opt -passes=loop-vectorize -S\n; RUN: opt -passes=instcombine %s\n; RUN: opt -passes=loop-vectorize -no-such-flag %s\n";
    let folder =
        project(&[("deep/a test.ll", &(runs.to_owned() + &read("fixtures/poison-step.ll").replace("RUN", "")))]);
    let units = Audit::of_lit_tests([folder.path()]).compiler("opt-22").run().unwrap();
    let lines: Vec<_> = units.iter().map(|it| (it.run_line.unwrap(), it.unchecked.is_some(), it.has_failed)).collect();
    assert_eq!(lines, [(1, false, false), (3, true, false), (5, true, false)]);
    assert_eq!(
        (units[0].loops[0].outcome.verdict, files_in(folder.path().join("deep")).len()),
        (Verdict::Different, 1)
    );
}
