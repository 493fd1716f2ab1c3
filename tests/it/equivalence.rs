//! Plans against their scalar loops, and the scalar interpreter against `lli`.

use vplanck::build::{Loop, Options, Stage, loops};
use vplanck::ir::Module;
use vplanck::plan::Kind;
use vplanck::run::{Comparer, Verdict, interpret};
use vplanck::transform::{Dce, Pass, Pipeline, by_name, from_fn};

use crate::corpus::source_of;
use crate::support::{awkward_loops, checksums, files_in, has, has_shared, is_full_campaign, is_right, read, vplanck};

pub fn all_loops(module: &Module) -> Vec<Loop<'_>> {
    module.functions().flat_map(|function| loops(module, function).unwrap()).collect()
}

/// Gives how many loops reached `vector` at the first factors.
fn assert_equivalent_after_each_pass(ir: &str, factors: &[(u32, u32)]) -> usize {
    let (module, mut widened) = (ir.parse::<Module>().unwrap(), 0);
    for source in all_loops(&module) {
        let comparer = Comparer::new(&source);
        for (&(vf, uf), fold_tail) in factors.iter().flat_map(|factors| [(factors, false), (factors, true)]) {
            let passes = ["simplify", "cse", "licm", "sink", "dce", "merge-regions", "merge-blocks", "dissolve"]
                .map(|name| by_name(name, uf).unwrap());
            let options = passes.into_iter().fold(Options::new().vf(vf).uf(uf).fold_tail(fold_tail), Options::then);
            let (mut seen, mut is_widened) = (String::new(), false);
            let built = source.plan_observed(&options, |pass, plan| {
                is_widened |= pass == "vector";
                if is_widened && seen != plan.to_string() {
                    let verdict = comparer.compare(plan);
                    assert!(
                        matches!(verdict, Verdict::Equivalent { .. }),
                        "{} after {pass}: {verdict}\n{plan}",
                        source.function_name()
                    );
                    seen = plan.to_string();
                }
            });
            let built = built.unwrap();
            let has_run_all = built.declined.iter().all(|(_, why)| why.contains("early exit"));
            assert!(
                built.report.is_valid() && (built.stage != Stage::Vector || has_run_all),
                "{} {:?}",
                built.report,
                built.declined
            );
            widened += usize::from(built.stage == Stage::Vector && (vf, uf) == factors[0] && !fold_tail);
        }
    }
    widened
}

#[test]
fn the_kernels_are_equivalent_after_each_pass() {
    let all: Vec<_> = [4, 1, 2, 8].into_iter().flat_map(|vf| [1, 2, 3].map(|uf| (vf, uf))).collect();
    let factors = if is_full_campaign() { &all[..] } else { &all[1..2] };
    assert_eq!(assert_equivalent_after_each_pass(&read("fixtures/kernels.ll"), factors), 35);
    assert_eq!(assert_equivalent_after_each_pass(&read("fixtures/nests.ll"), &factors[..factors.len().min(3)]), 4);
}

#[test]
fn awkward_loops_are_equivalent_after_each_pass() {
    if has("clang-22") {
        assert!(
            assert_equivalent_after_each_pass(
                &awkward_loops("-O2"),
                crate::support::share(&[(4, 2), (1, 3), (3, 1)], 1)
            ) >= 20
        );
    }
}

#[test]
fn the_interpreter_agrees_with_lli() {
    for level in if has("clang-22") && has("lli-22") { ["-O0", "-O1", "-O3"] } else { return } {
        let ir = awkward_loops(level);
        let module: Module = ir.parse().unwrap();
        let ours: Vec<_> =
            (0..12).map(|seed| interpret(&module, "run", &[seed], 1_000_000).unwrap().unwrap()).collect();
        assert_eq!(ours, checksums(&ir, 12), "{level}");
    }
}

#[test]
fn llvms_plans_run_and_none_differs() {
    let versions = if has_shared() { [("llvm22", 95), ("llvm21", 85), ("llvm20", 85)] } else { return };
    for &(version, percent) in crate::support::share(&versions, 1) {
        let (mut last, mut equivalent) = (0, 0);
        for log in files_in("../shared/corpus/logs").iter().filter(|log| log.contains(version) && is_in_share(log)) {
            let ran = vplanck(&["equiv", &source_of(log), log, "--format", "json"], "");
            assert_eq!(ran.status, 0, "{log}");
            for record in ran.records().iter().filter(|it| it["pass"] == "VPlan::execute") {
                last += 1;
                equivalent += usize::from(is_right(record));
            }
        }
        println!("{version}: {equivalent} of {last}");
        assert!(last >= 30 && equivalent * 100 >= last * percent);
    }
}

fn is_in_share(log: &str) -> bool {
    is_full_campaign() || log.contains("vf4-uf2")
}

/// The plans that LLVM executes, each with its banner.
pub fn last_plans(log: &str) -> Vec<String> {
    let dumps = read(log);
    let last =
        dumps.split("VPlan for loop in ").filter(|dump| dump.lines().next().is_some_and(|it| it.ends_with("execute")));
    last.map(|dump| format!("VPlan for loop in {dump}")).collect()
}

pub fn verdicts(log: &str, plans: &str, flags: &[&str]) -> Vec<String> {
    let ran = vplanck(&[&["equiv", &source_of(log), "-", "--format", "json"], flags].concat(), plans);
    ran.records().iter().map(|it| it["verdict"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn names_of_blocks_and_values_mean_nothing() {
    for log in if has_shared() { ["llvm22-vf4-uf2", "llvm22-tail-folded"] } else { return } {
        let log = format!("../shared/corpus/logs/{log}.log");
        let plans = last_plans(&log).concat();
        let mut renamed = plans.replace("vp<%", "vp<%reverse.x");
        for (name, other) in
            [("vector.ph", "b1"), ("vector.body", "b2"), ("middle.block", "b3"), ("scalar.ph", "b4"), ("pred.", "b5")]
        {
            renamed = renamed.replace(name, other);
        }
        let before = verdicts(&log, &plans, &[]);
        assert!(before.len() > 30 && before.iter().all(|it| it == "equivalent" || it == "proved"));
        assert_eq!(verdicts(&log, &renamed, &[]), before);
    }
}

#[test]
fn our_passes_keep_the_meaning_of_llvms_plans() {
    if !has_shared() {
        return;
    }
    let log = "../shared/corpus/logs/llvm22-vf4-uf2.log";
    let dumps = read(log);
    let plans = dumps
        .split("VPlan for loop in ")
        .filter(|dump| dump.lines().next().is_some_and(|it| it.ends_with("unrollByUF")));
    let plans: String = plans.map(|dump| format!("VPlan for loop in {dump}")).collect();
    // A wider plan may be beyond a proof's budget.
    let meanings = |plans: &str| -> Vec<_> {
        verdicts(log, plans, &[]).iter().map(|it| it.replace("proved", "equivalent")).collect()
    };
    let before = meanings(&plans);
    assert!(before.iter().filter(|it| *it == "equivalent").count() > 25);
    for passes in ["simplify,cse,licm,sink,dce", "unroll,merge-regions,merge-blocks,dissolve", "fold-tail,unroll"] {
        let ran = vplanck(&["opt", "-", "--passes", passes], &plans);
        assert_eq!((ran.status, meanings(&ran.out)), (0, before.clone()), "{passes}");
    }
}

#[test]
fn a_pipeline_blames_the_pass_that_changes_the_meaning() {
    let module: Module = read("fixtures/kernels.ll").parse().unwrap();
    let source = &loops(&module, module.function("store_if").unwrap()).unwrap()[0];
    let unmask = from_fn("unmask", |plan| {
        let (branch, all) = (
            plan.walk_recipes(None).into_iter().find(|&it| plan[it].kind() == Kind::BranchOnMask).unwrap(),
            plan.live_in("true"),
        );
        plan.set_operand(branch, 0, all)?;
        Dce.run(plan)
    });
    let mut plan = source.plan(&Options::new()).unwrap().plan;
    vplanck::assert_equivalent!(source, plan);
    insta::assert_snapshot!(Pipeline::new().then(Dce).then(unmask).equivalent_to(source).run(&mut plan).unwrap_err());
}
