//! Audits of the SLP vectorizer, `vector-combine` and other passes.

use fastrand::Rng;
use regex_lite::Regex;
use vplanck::ir::Module;
use vplanck::run::{Prover, Verdict, prove_functions};

use crate::native::native_hashes;
use crate::support::{files_in, has, has_faulty, has_shared, is_full_campaign, read, run, vplanck};

/// Each is a pattern and what may take its place. A CPU tells whether the result is wrong.
const EDITS_OF_VALUES: &[(&str, &[&str])] = &[
    (r"= (?:add|sub|xor|mul) <", &["= add <", "= sub <", "= xor <", "= or <", "= mul <"]),
    (r"= (?:lshr|shl) <", &["= ashr <", "= lshr <", "= shl <"]),
    (r"= (?:fmul|fsub) <", &["= fadd <", "= fmul <", "= fsub <"]),
    (r"= sext <", &["= zext <"]),
    (r"icmp ult <", &["icmp slt <", "icmp ule <", "icmp ugt <"]),
    (r"(splat \(i\d+) \d+", &["$1 1", "$1 2", "$1 7"]),
    (r"(<i32 \d+, )i32 \d+", &["${1}i32 0", "${1}i32 1", "${1}i32 2"]),
    (r"(= f?sub <[^>]*>) (%\w+), (%\w+)", &["$1 $3, $2"]),
    (r"reduce\.add", &["reduce.xor", "reduce.umax"]),
];

/// The language reference makes each of these wrong in `fixtures/packed.c`.
const EDITS_OF_PROMISES: &[(&str, &[&str])] = &[
    (r"= (add|sub|mul|shl) (<\d+ x i32>)", &["= $1 nsw $2", "= $1 nuw $2"]),
    (r"= lshr <", &["= lshr exact <"]),
    (r"= xor <", &["= or disjoint <"]),
    (r"icmp ult <", &["icmp samesign ult <"]),
    (r"= (fmul|fsub) <", &["= $1 nnan <", "= $1 ninf <"]),
    (r"((?:load|store) <.*align) \d+", &["$1 16", "$1 32"]),
    (r"(shufflevector .*<i32 \d+, )i32 \d+", &["${1}i32 poison"]),
];

fn before_and_after() -> [String; 2] {
    let flags = "-O2 --target=x86_64-linux-gnu -ffp-contract=off -fno-vectorize -fno-slp-vectorize -S -emit-llvm -o - fixtures/packed.c";
    let before = run("clang-22", &Vec::from_iter(flags.split(' ')), "").out;
    let after = run("opt-22", &["-passes=slp-vectorizer", "-slp-threshold=-5", "-S"], &before).out;
    [before, after]
}

/// Modules that each have one edit, with the function that it is in.
fn edited(module: &str, edits: &[(&str, &[&str])], count: usize) -> Vec<(String, String)> {
    let (mut rng, mut all) = (Rng::with_seed(7), Vec::new());
    for (pattern, replacements) in edits {
        let pattern = Regex::new(pattern).unwrap();
        for (place, replacement) in pattern.find_iter(module).flat_map(|it| replacements.iter().map(move |to| (it, to)))
        {
            let (head, tail) = module.split_at(place.start());
            let header = head.rsplit_once("\ndefine ").unwrap().1;
            let name = header.split(['@', '(']).nth(1).unwrap();
            all.push((name.to_owned(), format!("{head}{}", pattern.replace(tail, *replacement))));
        }
    }
    all.retain(|(_, text)| text != module);
    rng.shuffle(&mut all);
    all.truncate(if is_full_campaign() { usize::MAX } else { count });
    all
}

fn verdict(before: &str, after: &str, function: &str) -> Verdict {
    let [before, after] = [before, after].map(|text| text.parse::<Module>().unwrap());
    prove_functions(&before, &after, function, Prover::new().solver(["no-such-solver"]))
}

#[test]
fn each_edit_that_a_cpu_shows_to_be_wrong_is_different() {
    if !has("clang-22") || !has("opt-22") || !has("ld.lld-22") {
        return;
    }
    let [before, after] = before_and_after();
    let (wanted, mut wrong) = (native_hashes(&before, &before), 0);
    assert_eq!(native_hashes(&before, &after), wanted);
    for (function, text) in edited(&after, EDITS_OF_VALUES, 16) {
        assert!(matches!(verdict(&before, &after, &function), Verdict::Proved { .. }), "{function}");
        if native_hashes(&before, &text) != wanted {
            assert!(matches!(verdict(&before, &text, &function), Verdict::Different(_)), "{function}:\n{text}");
            wrong += 1;
        }
    }
    println!("{wrong} edits are wrong on a CPU, and different");
    assert!(wrong >= 12);
}

#[test]
fn no_added_flag_alignment_or_poison_lane_is_proved() {
    if !has("clang-22") || !has("opt-22") {
        return;
    }
    let ([before, after], mut different) = (before_and_after(), 0);
    let all = edited(&after, EDITS_OF_PROMISES, 30);
    for (function, text) in &all {
        let verdict = verdict(&before, text, function);
        assert!(matches!(verdict, Verdict::Different(_) | Verdict::Skipped(_)), "{function}: {verdict}\n{text}");
        different += usize::from(matches!(verdict, Verdict::Different(_)));
    }
    println!("{different} of {} edits are different, and the others unchecked", all.len());
    assert!(different >= 27);
}

#[test]
fn the_shared_reports_get_their_right_statuses() {
    if has_faulty("clang-22") && has_faulty("clang-23") && has_faulty("opt-23") && has_shared() {
        crate::support::assert_cases_pass("passes", &[]);
    }
}

#[test]
fn each_pass_of_the_table_has_the_class_that_llvm_gives_it() {
    if !has_faulty("opt-22") || !has_faulty("opt-23") {
        return;
    }
    for (name, class) in read("src/audit/passes.txt").lines().map(|line| line.split_once(' ').unwrap()) {
        let wrapped = [format!("function({name})"), format!("function(loop-mssa({name}))")];
        let names_it = |opt: &str, pipeline: &String| {
            let flags = [
                "-mtriple=x86_64",
                "-disable-output",
                "-debug-pass-manager",
                "-passes",
                pipeline,
                "fixtures/poison-step.ll",
            ];
            run(opt, &flags, "").err.contains(&format!("Running pass: {class} on"))
        };
        assert!(["opt-22", "opt-23"].iter().any(|opt| wrapped.iter().any(|it| names_it(opt, it))), "{name}");
    }
}

#[test]
fn a_wrong_change_is_saved_reduced_and_shown_with_its_pass() {
    if !has_faulty("clang-23") || !has_faulty("opt-23") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let [log, page, reduced] = ["a.log", "a.html", "reduced"].map(|it| folder.path().join(it).display().to_string());
    let command = ["--", "clang-23", "-w", "-O2", "-c", "fixtures/lane-six.c"];
    let ran = vplanck(&[&["audit", "--save", &log, "--html", &page, "--reduce", &reduced][..], &command].concat(), "");
    let has_all = ["fixtures/lane-six.c:3:", "vector-combine on 'put': different", "\n  - store", "passes covered: "];
    assert!(ran.status == 1 && has_all.iter().all(|it| ran.out.contains(it)), "{}{}", ran.out, ran.err);
    assert!(vplanck(&["equiv", &log], "").out.contains("vector-combine on 'put': different"));
    assert!(read(&page).contains("vector-combine") && read(&files_in(&reduced)[0]).contains("vector-combine"));

    let dump = run("clang-23", &[&command[2..], &["-o", "/dev/null", "-mllvm", "-print-after-all"]].concat(), "").err;
    let ran = vplanck(&["equiv", "-", "--format", "json"], dump);
    let wrong: Vec<_> = ran.records().into_iter().filter(|it| it["verdict"] == "different").collect();
    assert!(wrong.len() == 1 && wrong[0]["pass"].as_str().unwrap().to_lowercase().contains("combine"), "{}", ran.out);
}

#[test]
fn a_long_table_is_kept_once_and_its_content_counts() {
    if !has("clang-23") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let [source, log] = ["a.c", "a.log"].map(|it| folder.path().join(it).display().to_string());
    let numbers: String = (0..5000).map(|it| format!("{},", 770_000 + it)).collect();
    let function = |name| {
        format!("int {name}(int *a, int n) {{ int s = 0; for (int i = 0; i < n; i++) s += a[i] ^ t[i]; return s; }}\n")
    };
    std::fs::write(&source, format!("static const int t[] = {{{numbers}}};\n{}{}", function("f"), function("g")))
        .unwrap();
    let ran = vplanck(&["audit", "--save", &log, "--", "clang-23", "-O2", "-g", "-c", &source], "");
    assert!(ran.status == 0 && ran.out.contains("2 proved"), "{}{}", ran.out, ran.err);
    assert_eq!((read(&log).matches("774999").count(), read(&log).contains("DIBasicType")), (1, false));
    assert!(vplanck(&["equiv", &log], "").out.contains("2 proved"));
}
