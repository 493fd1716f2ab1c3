//! Seeded edits that change a plan's meaning: testing must find them, and the prover must not prove them.

use vplanck::build::{Options, Stage};
use vplanck::ir::{Module, Opcode};
use vplanck::plan::{At, Kind, NewRecipe, Plan};
use vplanck::run::{Comparer, Prover, Verdict};

use crate::equivalence::{all_loops, last_plans, verdicts};
use crate::support::{has, has_shared, is_full_campaign, read};

/// Edits of one line of a plan's text, each with its kind.
fn edited_lines(line: &str) -> Vec<(&'static str, String)> {
    let neighbours = [("sgt", "sge"), ("slt", "sle"), ("ule", "ult"), ("ugt", "uge"), ("eq", "ne"), ("olt", "ult")];
    let mut edits = Vec::new();
    if line.starts_with("  IR ") {
        return edits;
    }
    for (old, new) in neighbours.map(|(old, new)| (format!("cmp {old} "), format!("cmp {new} "))) {
        edits.extend(line.contains(&old).then(|| ("predicate", line.replace(&old, &new))));
    }
    for (old, new) in [
        ("= add nsw ", "= add nuw nsw "),
        ("= sub nsw ", "= sub nuw nsw "),
        ("= mul nsw ", "= mul nuw nsw "),
        ("= add ir", "= add nsw ir"),
        ("= lshr ir", "= lshr exact ir"),
        ("= fadd ", "= fadd nnan "),
    ] {
        edits.extend(
            (line.contains("WIDEN ") && !line.contains(" fast ") && line.contains(old))
                .then(|| ("flag", line.replace(old, new))),
        );
    }
    if let Some((bypass, next)) =
        line.strip_prefix("Successor(s): ").and_then(|it| it.split_once(", ")).filter(|it| it.0.contains("scalar.ph"))
    {
        edits.push(("check", format!("Successor(s): {next}, {bypass}")));
    }
    if line.contains("%bc.") && line.contains("[ ir<0>, ") {
        edits.push(("resume", line.replacen("[ ir<0>, ", "[ ir<1>, ", 1)));
    }
    edits
}

/// The functions in which tests miss an added `nsw`, and why. None of those edits is proved.
const SURVIVING_FLAGS: [(&str, &str); 3] = [
    ("fill_index", "the sum overflows only after hundreds of millions of iterations"),
    ("dot_bytes", "a lane's sum of products of bytes overflows only after tens of thousands of iterations"),
    ("sum_if", "a lane's sum must overflow while the scalar sum does not, and the tester draws no such data"),
];

#[test]
fn edits_of_llvms_plans_are_found() {
    if !has_shared() || !has("z3") {
        return;
    }
    let log = "../shared/corpus/logs/llvm22-vf4-uf2.log";
    let (mut tried, mut survivors) = (0, Vec::new());
    for plan in last_plans(log).iter().step_by(if is_full_campaign() { 1 } else { 4 }) {
        let lines: Vec<_> = plan.lines().collect();
        for (at, line) in lines.iter().enumerate() {
            for (kind, edited) in edited_lines(line) {
                let mutant = [&lines[..at], &[edited.as_str()], &lines[at + 1..]].concat().join("\n");
                tried += 1;
                let is_excused =
                    kind == "flag" && SURVIVING_FLAGS.iter().any(|it| lines[0].contains(&format!("'{}'", it.0)));
                let verdict = verdicts(log, &mutant, &[]);
                if verdict != ["different"] && !(is_excused && verdict == ["equivalent"]) {
                    survivors.push(format!("{kind} in {}: {edited}", lines[0]));
                }
                if is_full_campaign() || tried % 4 == 0 {
                    assert_ne!(verdicts(log, &mutant, &["--skip-testing"]), ["proved"], "{edited}\n{mutant}");
                }
            }
        }
    }
    assert!(tried > 40 && survivors.is_empty(), "of {tried}, these survive: {survivors:#?}");
}

/// Each edit of one recipe that should change what the plan means.
fn mutants(plan: &Plan) -> Vec<(String, Plan)> {
    let mut mutants = Vec::new();
    for id in plan.walk_recipes(plan.vector_loop()) {
        let (recipe, operands) = (&plan[id], Vec::from_iter(plan[id].operands()));
        let mut add = |what: &str, edit: &dyn Fn(&mut Plan)| {
            let mut mutant = plan.clone();
            edit(&mut mutant);
            mutants.push((
                format!("{what} of {} {}", recipe.kind().name(), recipe.result().map_or("", |it| plan[it].name())),
                mutant,
            ));
        };
        let swap = |a: usize, b: usize| {
            let operands = operands.clone();
            move |plan: &mut Plan| {
                [(a, b), (b, a)].into_iter().for_each(|(to, from)| plan.set_operand(id, to, operands[from]).unwrap())
            }
        };
        let constant = |index: usize, text: &'static str| {
            move |plan: &mut Plan| {
                let ty = plan[plan[id].operand(index).unwrap()].ty().cloned();
                let value =
                    plan.typed_live_in(if matches!(ty, Some(vplanck::ir::Type::Float(_))) { "5.0" } else { text }, ty);
                plan.set_operand(id, index, value).unwrap();
            }
        };
        use Opcode::*;
        let other = [
            (Add, Sub),
            (Sub, Add),
            (Mul, Add),
            (Xor, Or),
            (And, Or),
            (Shl, LShr),
            (LShr, Shl),
            (SDiv, SRem),
            (FAdd, FSub),
            (FSub, FAdd),
            (FMul, FAdd),
        ];
        if let Some(&(_, opcode)) = other.iter().find(|pair| recipe.is(pair.0)) {
            add("opcode", &|plan| {
                let old = plan[id].result().unwrap();
                let new = NewRecipe::new(opcode, operands.clone())
                    .form(recipe.form())
                    .flags(recipe.flags() & vplanck::ir::Flags::FAST)
                    .typed(plan[old].ty().cloned());
                let new = plan.define(At::Before(id), new).unwrap();
                plan.replace_uses(old, new).and_then(|()| plan.erase(id)).unwrap();
            });
        }
        match recipe.kind() {
            Kind::Op(Sub | FSub | Shl | LShr | SDiv) | Kind::Splice | Kind::Blend => add("operands", &swap(0, 1)),
            Kind::Op(Select) => add("arms", &swap(1, 2)),
            Kind::BranchOnMask => add("mask", &constant(0, "true")),
            Kind::Op(Load | Store) if recipe.mask().is_some() => add("mask", &constant(operands.len() - 1, "true")),
            Kind::RecurrencePhi | Kind::ReductionPhi | Kind::CanonicalIv => add(
                "start",
                &constant(0, if plan[operands[0]].ty() == Some(&vplanck::ir::Type::Int(1)) { "true" } else { "5" }),
            ),
            // A step means nothing where only the first lane is used.
            Kind::ScalarSteps
                if plan.users(recipe.results()[0]).all(|user| user.form() != vplanck::plan::Form::Replicate) => {}
            Kind::Induction | Kind::ScalarSteps => add("step", &constant(1, "5")),
            _ => {}
        }
    }
    mutants
}

/// The edits that change no meaning after all, each with how many there are, and why.
const HARMLESS: [(&str, usize, &str); 2] = [
    ("sum_and_xor: start of WIDEN-REDUCTION-PHI ir<%x.09>", 3, "a 5 in each of four lanes cancels out in an `xor`"),
    ("divide_if: mask of BRANCH-ON-MASK ", 1, "it guards a load of an element that each iteration stores to"),
];

#[test]
fn edits_that_change_the_meaning_are_found() {
    let module: Module = read("fixtures/kernels.ll").parse().unwrap();
    let (mut tried, mut survivors) = (0, Vec::new());
    for source in all_loops(&module) {
        let comparer = Comparer::new(&source);
        for options in [Options::new(), Options::new().uf(2).fold_tail(true)] {
            let built = source.plan(&options).unwrap();
            for (what, mutant) in mutants(&built.plan)
                .into_iter()
                .filter(|it| built.stage == Stage::Vector && vplanck::verify(&it.1).is_valid())
            {
                tried += 1;
                survivors.extend(
                    (!matches!(comparer.compare(&mutant), Verdict::Different(_)))
                        .then(|| format!("{}: {what}", source.function_name())),
                );
            }
        }
    }
    assert_eq!(survivors, Vec::from_iter(HARMLESS.iter().flat_map(|&(what, count, _)| vec![what; count])));
    assert!(tried > 500);
}

#[test]
fn no_edit_that_testing_finds_is_proved() {
    if !has("z3") {
        return;
    }
    let module: Module = read("fixtures/kernels.ll").parse().unwrap();
    let prover = Prover::new().skip_testing(true);
    let (mut tried, mut refuted, mut proved, mut rng) = (0, 0, Vec::new(), fastrand::Rng::with_seed(1));
    for source in all_loops(&module) {
        let (tester, prover) = (Comparer::new(&source), Comparer::new(&source).prove(prover.clone()));
        let plans = [Options::new(), Options::new().uf(2).fold_tail(true)].map(|it| source.plan(&it).unwrap());
        let all = plans.iter().filter(|built| built.stage == Stage::Vector).flat_map(|built| mutants(&built.plan));
        for (what, mutant) in all.filter(|_| is_full_campaign() || rng.u8(..40) == 0) {
            if vplanck::verify(&mutant).is_valid() && matches!(tester.compare(&mutant), Verdict::Different(_)) {
                tried += 1;
                match prover.compare(&mutant) {
                    Verdict::Proved { .. } => proved.push(format!("{}: {what}", source.function_name())),
                    Verdict::Different(_) => refuted += 1,
                    other => assert!(!other.to_string().contains("time limit"), "{what}: {other}"),
                }
            }
        }
    }
    println!("the prover alone refutes {refuted} of {tried}");
    assert_eq!(proved, [""; 0]);
    assert!(tried > 8 && refuted * 2 > tried);
}
