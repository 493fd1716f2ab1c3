//! LLVM's own plans, and the cases with known verdicts.

use vplanck::transform::{Pipeline, by_name};

use crate::support::{corpus_plans, files_in, has_shared, is_full_campaign, is_right, read, vplanck};

pub fn source_of(log: &str) -> String {
    let target = ["outer", "avx512", "sve", "rvv"].into_iter().find(|target| log.contains(target));
    format!("../shared/corpus/ir/{}.ll", target.unwrap_or("x86"))
}

#[test]
fn every_plan_is_valid_and_prints_back() {
    let mut plans = 0;
    for log in if has_shared() { files_in("../shared/corpus/logs") } else { return } {
        for ir in [&[][..], &["--ir", &source_of(&log)]] {
            let ran = vplanck(&[&["check", &log, "--format", "json", "--deny", "unknown-recipe"], ir].concat(), "");
            assert!(ran.records().iter().all(|record| record["verdict"] == "valid"), "{log} {ir:?}");
            plans += ran.records().len();
        }
        assert!(log.contains("llvm19") || vplanck(&["opt", &log], "").out.trim_end() == read(&log).trim_end(), "{log}");
    }
    assert_eq!(plans, 2 * 5029);
}

#[test]
fn the_cases_get_their_verdicts() {
    if !has_shared() {
        return;
    }
    assert_eq!(vplanck(&["test", "../shared/cases/phis.vplan"], "").status, 0);
    let records =
        |file: &str| vplanck(&["check", &format!("../shared/cases/{file}"), "--format", "json"], "").records();
    let (mutants, rows) = (records("mutants.log"), read("../shared/cases/mutants.tsv"));
    assert_eq!(mutants.len(), 550);
    for (record, row) in mutants.iter().zip(rows.lines().skip(1)) {
        let is_dominance = |it: &&serde_json::Value| {
            ["use-before-def", "phi-dominance", "undefined-value"].contains(&it["rule"].as_str().unwrap())
        };
        let mut lines: Vec<_> = record["diagnostics"]
            .as_array()
            .unwrap()
            .iter()
            .filter(is_dominance)
            .map(|it| it["line"].to_string())
            .collect();
        lines.dedup();
        assert_eq!(lines.concat(), row.rsplit('\t').next().unwrap().replace('-', ""), "{row}");
    }
    let unnamed = records("unnamed.log");
    let count = |verdict: &str| unnamed.iter().filter(|record| record["verdict"] == verdict).count();
    assert!(count("valid") * 10 >= unnamed.len() * 9 && count("valid") + count("skipped") == unnamed.len());
}

#[test]
fn each_pass_keeps_every_plan_valid_and_changes_some() {
    let plans = if has_shared() { corpus_plans() } else { return };
    for name in [
        "dce",
        "simplify",
        "cse",
        "licm",
        "sink",
        "merge-regions",
        "merge-blocks",
        "dissolve",
        "unroll",
        "fold-tail",
        "regions",
        "mask-accesses",
        "vector-length",
    ] {
        let (pipeline, mut changed) = (Pipeline::new().then(by_name(name, 2).unwrap()), 0);
        for (place, original) in &plans {
            let mut plan = original.clone();
            let step = pipeline.run(&mut plan).unwrap_or_else(|failure| panic!("{place}: {failure}")).remove(0);
            let text = plan.to_string();
            assert_eq!(step.changed, text != original.to_string(), "{name} on {place}");
            if step.changed {
                vplanck::assert_valid!(text.parse::<vplanck::Plan>().unwrap(), "{name} on {place}, read back");
                changed += 1;
            }
        }
        println!("{name} changes {changed} of {} plans", plans.len());
        // LLVM merges replicate regions in the pass that makes them, so none are left to merge.
        // A vector length needs the counter's type, which only the IR gives.
        assert_eq!(changed > 0, !["merge-regions", "vector-length"].contains(&name), "{name}");
    }
}

#[test]
fn llvm_23s_plans_are_valid_print_back_and_compute_their_loops() {
    if !has_shared() {
        return;
    }
    let logs = [("avx512", "avx512"), ("outer", "outer"), ("rvv-evl", "rvv"), ("sve-lane-mask", "sve")];
    for (log, ir) in logs.into_iter().chain([("tail-folded", "x86"), ("vf4-uf2", "x86")]) {
        let (log, ir) = (format!("../shared/corpus/llvm23/{log}.log"), format!("../shared/corpus/ir/{ir}.ll"));
        let checked = vplanck(&["check", &log, "--ir", &ir, "--format", "json"], "");
        let is_clean =
            |record: &serde_json::Value| record["verdict"] == "valid" && record["diagnostics"] == serde_json::json!([]);
        assert!(checked.status == 0 && checked.records().iter().all(is_clean), "{log}");
        let printed: String =
            vplanck::text::find_plans(&read(&log)).iter().map(|it| it.plan().unwrap().to_string()).collect();
        let lines = |text: &str| {
            let own = text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("VPlan for"));
            own.map(|line| line.trim().to_owned()).collect::<Vec<_>>()
        };
        let changed = lines(&printed).into_iter().zip(lines(&read(&log))).find(|(printed, read)| printed != read);
        assert_eq!(changed, None, "{log}");
        // Each of the thousands of earlier plans is run too, but only in a full campaign.
        let text = read(&log);
        let plans = text.split("VPlan for loop").skip(1).map(|plan| format!("VPlan for loop{plan}"));
        let is_quick = ir.contains("x86") || ir.contains("outer");
        let is_drawn = |plan: &String| is_full_campaign() || (is_quick && plan.contains("printFinalVPlan"));
        let drawn: String = plans.filter(is_drawn).collect();
        if drawn.is_empty() {
            continue;
        }
        let compared = vplanck(&["equiv", &ir, "-", "--reorder-floats", "--format", "json"], drawn);
        let last: Vec<_> = compared.records().into_iter().filter(|it| it["pass"] == "printFinalVPlan").collect();
        let wrong = last.iter().find(|it| !is_right(it));
        assert!(compared.status == 0 && !last.is_empty() && wrong.is_none(), "{log}: {wrong:?}");
    }
}

#[test]
fn a_known_recipe_in_an_unseen_form_is_valid_and_gets_no_meaning() {
    let plan = vplanck(&["plan", "fixtures/kernels.ll", "--function", "saxpy"], "").out;
    for (old, new) in [("= vector-pointer", "= vector-pointer (backwards)"), ("= fmul", "= fmul saturating")] {
        let ran = vplanck(&["equiv", "fixtures/kernels.ll", "-", "--strict"], plan.replace(old, new));
        assert!(ran.status == 3 && ran.out.contains("of this form has no known meaning"), "{new}: {}", ran.out);
    }
}
