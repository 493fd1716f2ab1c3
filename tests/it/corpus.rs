//! LLVM's own plans, and the cases with known verdicts.

use vplanck::transform::{Pipeline, by_name};

use crate::support::{corpus_plans, files_in, has_shared, read, vplanck};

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
