//! Reading plans as users have them, comparing them, and surviving bad input.

use vplanck::Plan;
use vplanck::text::{Change, Diff, Outcome, find_plans};

use crate::support::{check, read, vplanck};

/// Each record's verdict and its errors' rules and lines.
fn verdicts(input: impl AsRef<[u8]>) -> Vec<String> {
    let errors = |record: &serde_json::Value| {
        let errors = record["diagnostics"].as_array().unwrap().iter().filter(|it| it["severity"] == "error");
        errors.map(|it| format!(" {}@{}", it["rule"].as_str().unwrap(), it["line"])).collect::<String>()
    };
    check(input).iter().map(|record| format!("{}{}", record["verdict"].as_str().unwrap(), errors(record))).collect()
}

#[test]
fn llvm_main_and_lit_tests() {
    assert_eq!(
        verdicts(read("fixtures/llvm-main.log")),
        ["valid", "valid", "invalid use-before-def@84 phi-dominance@109", "skipped"]
    );
    assert_eq!(verdicts(read("fixtures/llvm-main-lit.ll")), ["valid", "invalid use-before-def@20", "skipped", "valid"]);
}

#[test]
fn files_as_people_save_them_give_the_same_verdicts() {
    for file in ["fixtures/llvm-main.log", "fixtures/llvm-main-lit.ll", "fixtures/nests.ll"] {
        let text = read(file);
        let each_line = |change: &dyn Fn(&str) -> String| text.lines().map(change).collect::<String>();
        let mut variants = vec![
            format!("\u{feff}{}", text.trim_end()),
            each_line(&|line| format!("{line} \t\r\n")),
            each_line(&|line| format!("\t{}\n", line.trim_start())),
        ];
        variants.extend(file.ends_with("log").then(|| each_line(&|line| format!(">  > {line}\n"))));
        variants.into_iter().for_each(|variant| assert_eq!(verdicts(&variant), verdicts(&text), "{file}"));
    }
    let report = format!("It crashes on this:\n```llvm\n{}```\nThanks!", read("fixtures/nests.ll"));
    assert_eq!(check(report)[0]["line"], 12);
}

#[test]
fn an_unreadable_plan_loses_no_other_and_an_unknown_kind_warns_once() {
    let plan = |body: &str| format!("VPlan 'p' {{\nb:\n{body}\nNo successors\n}}\n");
    let unknown = plan("  NEW vp<%0> = a ir<1>\n  NEW vp<%1> = b vp<%2>\n  EMIT vp<%2> = not vp<%0>");
    assert_eq!(verdicts(plan("  what is this") + &unknown), ["unreadable syntax@3", "invalid use-before-def@9"]);
    assert_eq!(check(&unknown)[0]["diagnostics"].as_array().unwrap().len(), 2);
}

#[test]
fn cutting_or_changing_a_real_file_at_any_byte_gives_no_panic() {
    let (log, ir) = (read("fixtures/llvm-main.log") + &read("fixtures/llvm-main-lit.ll"), read("fixtures/nests.ll"));
    let mut readable = 0;
    for at in 0..log.len() {
        for text in [log[..at].to_owned(), format!("{}{}", &log[..at], &log[at + 1..])] {
            for dump in find_plans(&text) {
                if let Outcome::Plan(plan) = dump.read() {
                    readable += usize::from(!vplanck::verify(&plan).to_string().contains('\0'));
                }
            }
        }
    }
    for text in (0..ir.len()).flat_map(|at| [ir[..at].to_owned(), format!("{}{}", &ir[..at], &ir[at + 1..])]) {
        let Ok(module) = text.parse::<vplanck::ir::Module>() else { continue };
        for source in module.functions().flat_map(|function| vplanck::build::loops(&module, function)).flatten() {
            assert!(source.plan(&Default::default()).is_ok_and(|built| built.report.is_valid()), "{text}");
        }
    }
    assert!(readable > log.len());
}

#[test]
fn limits_are_refusals_and_long_chains_are_fine() {
    let deep = 100_000;
    let refused = |text: String| {
        let ran = vplanck(&["check", "-"], text);
        assert!(ran.status == 2 && (ran.out + &ran.err).contains("at most"));
    };
    refused(format!("VPlan 'p' {{\n{}", "<x1> r: {\n".repeat(deep)));
    refused(format!("define void @f({}", "[1 x ".repeat(deep)));
    refused(format!("define i64 @f() {{\n ret i64 {}", "add (i64 ".repeat(deep)));
    let chain: String = (0..deep)
        .map(|at| format!("b{at}:\n  EMIT vp<%{at}> = not vp<%{}>\nSuccessor(s): b{}\n", at + 1, at + 1))
        .collect();
    let ran = vplanck(&["check", "-"], format!("VPlan 'p' {{\n{chain}b{deep}:\nNo successors\n}}"));
    assert!(ran.status == 1 && ran.out.lines().count() < 1000 && ran.out.contains("of 100000 faults in all"));
}

fn changes(old: &[&str], new: &[&str]) -> Vec<(Change, String)> {
    let plan = |lines: &[&str]| {
        format!("VPlan 'p' {{\nb:\n  EMIT {}\nNo successors\n}}", lines.join("\n  EMIT ")).parse::<Plan>().unwrap()
    };
    let diff = Diff::new(&plan(old), &plan(new));
    diff.lines()
        .iter()
        .filter(|line| line.change != Change::Same)
        .map(|line| (line.change, line.text.trim().replace("EMIT ", "")))
        .collect()
}

#[test]
fn a_diff_shows_what_changed_and_not_the_renumbering() {
    let old = ["vp<%0> = not ir<%a>", "vp<%1> = not ir<%b>", "vp<%2> = and vp<%0>, vp<%1>", "vp<%3> = not vp<%2>"];
    let inserted = [
        "vp<%0> = not ir<%z>",
        "vp<%1> = not ir<%a>",
        "vp<%2> = not ir<%b>",
        "vp<%3> = and vp<%1>, vp<%2>",
        "vp<%4> = not vp<%3>",
    ];
    assert_eq!(changes(&old, &inserted), [(Change::Added, inserted[0].into())]);
    let moved = changes(
        &old,
        &["vp<%0> = not ir<%b>", "vp<%1> = not ir<%a>", "vp<%2> = and vp<%1>, vp<%0>", "vp<%3> = not vp<%2>"],
    );
    assert!(
        moved.len() == 2 && moved.iter().all(|line| matches!(line.0, Change::MovedFrom | Change::MovedTo)),
        "{moved:?}"
    );
    let edited = changes(&old, &[old[0], old[1], "vp<%2> = or vp<%0>, vp<%1>", old[3]]);
    assert_eq!(edited, [(Change::Removed, old[2].into()), (Change::Added, "vp<%2> = or vp<%0>, vp<%1>".into())]);
    assert_eq!(changes(&old, &[old[0], old[1], "vp<%2> = and vp<%1>, vp<%0>", old[3]]).len(), 2);
}
