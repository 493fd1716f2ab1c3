//! `audit` in a project's CI: cargo, links, lit tests, the baseline, the cache, SARIF and the library call.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use vplanck::audit::{Audit, Verdict};

use crate::support::{Ran, files_in, has, has_faulty, has_shared, is_full_campaign, read};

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
    if !has_faulty("clang-22") {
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
    expect(new, gate, 0, "0 new, 1 known, 0 better, 1 gone");
    for damaged in ["", &known[..known.len() - 9], "{}"] {
        write(new, "known.json", damaged);
        expect(new, gate, 2, "known.json");
    }
}

#[test]
fn a_baseline_of_the_last_release_works_also_when_it_is_indented() {
    if !has_faulty("clang-22") {
        return;
    }
    let (salt, gate) = (read("fixtures/salt.c"), "--compile-commands . --baseline known.json");
    let [old, new] = [(); 2].map(|()| project(&[("a.c", &salt), ("b.c", &read("fixtures/lanes.c"))]));
    let (old, new) = (old.path(), new.path());
    [old, new].iter().for_each(|folder| write_database(folder, &[("clang-22", "a.c"), ("clang-22", "b.c")]));
    let mut records = audit(old, "--compile-commands . --format json").records();
    records.retain(|it| it["kind"] == "loop");
    for fields in records.iter_mut().filter_map(Value::as_object_mut) {
        fields.retain(|name, _| !["unit", "fingerprint", "passes", "difference"].contains(&name.as_str()));
    }
    for text in [records.iter().map(|it| format!("{it:#}\n")).collect(), format!("{:#}", json!(records))] {
        write(new, "known.json", &text);
        let ran = audit(new, gate);
        assert!(
            ran.status == 0 && ran.out.contains("0 new, 1 known") && !ran.out.contains(".c:"),
            "{}{}",
            ran.out,
            ran.err
        );
    }
    let utf16: Vec<u8> = format!("\u{feff}{}", records[0]).encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(new.join("known.json"), utf16).unwrap();
    expect(new, gate, 2, "UTF-16");
}

#[test]
fn a_project_without_vector_code_passes_against_its_baseline() {
    if has_faulty("clang-22") {
        let folder = project(&[("a.c", "int one(void) { return 1; }")]);
        let (folder, gate) = (folder.path(), "--baseline known.json -- clang-22 -O2 -c a.c");
        write(folder, "known.json", &audit(folder, "--format json -- clang-22 -O2 -c a.c").out);
        expect(folder, gate, 0, "0 new");
        write(folder, "a.c", RIGHT);
        expect(folder, gate, 0, "1 proved");
        write(folder, "a.c", &read("fixtures/salt.c"));
        expect(folder, gate, 1, "1 new");
    }
}

/// Files of one function each, whose loops are right or, by their factors, wrong.
struct RandomProject {
    files: [Vec<(u32, bool)>; 2],
    flags: [&'static str; 2],
    blank_lines: usize,
    /// Where `k.h` is, the one that is found first last.
    headers: Vec<(&'static str, u32)>,
}

impl RandomProject {
    fn write(&self, folder: &Path) {
        for (loops, name) in self.files.iter().zip(["one/u.c", "two/u.c"]) {
            let text = |&(factor, is_wrong): &(u32, bool)| match is_wrong {
                true => format!(
                    "  for (short at = count; at > 0; at--) if (flags[at]) found = at * {};\n  *out = found;\n",
                    5000 + 2 * factor
                ),
                false => format!("  for (int i = 0; i < count; i++) a[i] += {factor} * K;\n"),
            };
            let loops: Vec<_> =
                loops.iter().map(|it| format!("  {{ unsigned short found = 1;\n{}  }}\n", text(it))).collect();
            let head =
                "#include <k.h>\nvoid f(const char *flags, short count, unsigned *a, volatile unsigned short *out) {\n";
            write(folder, name, &format!("{}{head}{}}}\n", "\n".repeat(self.blank_lines), loops.concat()));
        }
        self.headers.iter().for_each(|(name, value)| write(folder, name, &format!("#define K {value}\n")));
        let entry = |(directory, flag): (&str, &str)| json!({"directory": directory, "file": "u.c", "command": format!("clang-23 -O2 {flag} -I../first -I../second -c u.c")});
        write(
            folder,
            "compile_commands.json",
            &Value::from_iter(["one", "two"].into_iter().zip(self.flags).map(entry)).to_string(),
        );
    }

    fn wrong_loops(&self) -> Vec<(usize, u32)> {
        (0..2).flat_map(|file| self.files[file].iter().filter(|it| it.1).map(move |it| (file, it.0))).collect()
    }
}

#[test]
fn under_random_edits_the_cache_is_true_and_the_gate_is_red_just_for_a_new_wrong_loop() {
    let (mut reds, mut greens) = (0, 0);
    for seed in if !has_faulty("clang-23") {
        return;
    } else if is_full_campaign() {
        0..12
    } else {
        0..1
    } {
        let (mut rng, folder) = (fastrand::Rng::with_seed(seed), project(&[]));
        let (folder, files) = (folder.path(), [vec![(1, true), (2, false)], vec![(3, false)]]);
        let mut project = RandomProject { files, flags: ["", ""], blank_lines: 0, headers: vec![("second/k.h", 3)] };
        project.write(folder);
        write(folder, "known.json", &audit(folder, "--compile-commands . --format json --cache cache").out);
        let known = project.wrong_loops();
        for turn in 0..10 {
            let loops = &mut project.files[rng.usize(..2)];
            match rng.u8(..8) {
                0 => loops.insert(rng.usize(..=loops.len()), (10 + turn, false)),
                1 => loops.insert(rng.usize(..=loops.len()), ([1, 10 + turn][rng.usize(..2)], true)),
                2 | 3 if loops.len() > 1 => _ = loops.remove(rng.usize(..loops.len())),
                4 => rng.shuffle(loops),
                5 => project.blank_lines += 1,
                6 => project.flags[rng.usize(..2)] = ["-DUNUSED", "-g", "-O3"][rng.usize(..3)],
                _ => project.headers.push((["first/k.h", "second/k.h"][rng.usize(..2)], rng.u32(..3))),
            }
            project.write(folder);
            let gate = "--compile-commands . --format json --baseline known.json --plans suspects";
            let (fresh, cached) = (audit(folder, gate), audit(folder, &format!("{gate} --cache cache")));
            assert_eq!((fresh.status, &fresh.out), (cached.status, &cached.out), "seed {seed}, turn {turn}");
            let wrong = project.wrong_loops();
            let is_red = wrong.len() > 1 || wrong.iter().any(|it| !known.contains(it));
            assert_eq!(fresh.status, i32::from(is_red), "seed {seed}, turn {turn}: {}{}", fresh.out, fresh.err);
            (reds, greens) = (reds + u32::from(is_red), greens + u32::from(!is_red));
        }
    }
    assert!(reds > 0 && greens > 0, "{reds} red, {greens} green");
}

#[test]
fn the_shared_gates_get_their_right_statuses() {
    if has_faulty("clang-23") && has_faulty("opt-22") && has_faulty("opt-23") && has_shared() {
        crate::support::assert_cases_pass("gate", &["cache", "compare"]);
    }
}

#[test]
fn no_unit_is_passed_over_in_silence() {
    if !has_faulty("clang-22") || !has("ld.lld-22") || !has("llvm-ar-22") {
        return;
    }
    let salt = format!("#ifdef ON\n{}#endif\n{RIGHT}", read("fixtures/salt.c"));
    let folder = project(&[("a.c", &salt), ("on/x.h", "#define ON"), ("b.c", "#include <x.h>\n#include \"a.c\"")]);
    let folder = folder.path();
    write(folder, "d.json", r#"[{"directory": ".", "file": "a.c", "command": "clang-22 -O2 -c a.c -I #none -DON"}]"#);
    expect(folder, "--compile-commands d.json", 1, "1 different");
    expect(folder, "-- env CPATH=on clang-22 -O2 -c b.c", 1, "1 different");
    for command in ["clang-22 -O1 -fPIC -flto -DON -c a.c", "llvm-ar-22 rc liba.a a.o"] {
        let words: Vec<_> = command.split(' ').collect();
        assert!(Command::new(words[0]).args(&words[1..]).current_dir(folder).status().unwrap().success());
    }
    expect(folder, "-- clang-22 -O2 -shared -fuse-ld=lld a.o -o a.so", 1, "1 different");
    expect(
        folder,
        "-- clang-22 -O2 -shared -fuse-ld=lld -Wl,--whole-archive -L. -la -Wl,--no-whole-archive -o a.so",
        1,
        "1 different",
    );
    std::fs::write(folder.join("wide.ll"), "; RUN: opt".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
        .unwrap();
    expect(folder, "--lit wide.ll", 3, "not UTF-8");

    write(folder, "Cargo.toml", "[package]\nname = \"build_script_a\"\nedition = \"2021\"\n[workspace]\n");
    write(folder, "src/lib.rs", "#[inline(never)] pub fn flip(x: &mut [u32]) { for x in x { *x ^= 5 } }");
    write(
        folder,
        "build.rs",
        r#"fn main() { std::fs::copy("liba.a", std::env::var("OUT_DIR").unwrap() + "/liba.a").unwrap(); }"#,
    );
    let ran = audit(folder, "-- cargo build --release --offline");
    assert!(
        ran.status == 3 && ran.out.contains("1 proved") && ran.out.contains("its build script"),
        "{}{}",
        ran.out,
        ran.err
    );
}

#[test]
#[cfg(unix)]
fn a_result_that_a_failed_solver_has_shaped_is_not_kept() {
    if has("clang-22") {
        let folder = project(&[("a.c", RIGHT)]);
        expect(folder.path(), "--cache cache --solver true -- clang-22 -O2 -c a.c", 0, "solver failed");
        assert_eq!(files_in(folder.path().join("cache")).len(), 0);
    }
}

#[test]
fn the_cache_redoes_just_what_has_changed() {
    if !has_faulty("clang-22") {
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
    if !has_faulty("clang-22") {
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
    let sarif: Value = serde_json::from_str(&ran.out).unwrap();
    let rules = sarif["runs"][0]["tool"]["driver"]["rules"].as_array().unwrap();
    assert!(sarif["$schema"].is_string() && rules.iter().all(|it| it["help"]["text"].is_string()));
    assert!(result["partialFingerprints"]["primaryLocationLineHash"].is_string());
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
    if !has_faulty("clang-22") || !has("ld.lld-22") {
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
    if !has_faulty("opt-22") {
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
