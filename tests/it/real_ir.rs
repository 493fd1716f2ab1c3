//! IR that nobody here wrote: stb, Eigen and rustc's.

use std::collections::HashMap;

use vplanck::ir::{Module, Pass};

use crate::support::{
    assert_llvm_accepts, awkward_loops, check, checksums, has, is_right, read, real_ir, run, vplanck,
};

fn assert_all_valid(ir: &str, what: &str) -> Vec<serde_json::Value> {
    let records = check(ir);
    assert!(!records.is_empty(), "{what}");
    let is_fine = |it: &&serde_json::Value| {
        it["verdict"] == "valid" || it["reason"].as_str().is_some_and(|why| why.starts_with("a block ends in"))
    };
    assert_eq!(records.iter().find(|it| !is_fine(it)), None, "{what}");
    assert_eq!(records.iter().filter(|it| it["kind"] == "function").count(), ir.matches("\ndefine ").count(), "{what}");
    records
}

#[test]
fn every_function_is_valid_and_we_widen_what_llvm_does() {
    let (mut theirs, mut ours) = (0, 0);
    for file in if let Some(files) = real_ir() { files } else { return } {
        let records = assert_all_valid(&read(file), file);
        if file.contains("O0") {
            assert!(
                records
                    .iter()
                    .filter(|it| it["stage"].is_string())
                    .all(|it| it["reason"].as_str().unwrap().contains("sroa"))
            );
            continue;
        }
        let remarks = run(
            "opt-22",
            &["-passes=loop-vectorize", "-force-vector-width=4", "-disable-output", "-pass-remarks-output=-", file],
            "",
        )
        .out;
        let mut counts = HashMap::<&str, usize>::new();
        for remark in remarks.split("--- ").filter(|remark| remark.contains(" Vectorized\n")) {
            *counts.entry(remark.split("Function:").nth(1).unwrap().split_whitespace().next().unwrap()).or_default() +=
                1;
        }
        for (function, count) in counts {
            theirs += count;
            ours +=
                count.min(records.iter().filter(|it| it["function"] == function && it["stage"] == "vector").count());
        }
    }
    println!("{ours} of LLVM's {theirs}");
    assert!(theirs > 100 && ours * 10 >= theirs * 9);
}

#[test]
fn rustcs_ir_is_valid() {
    let program = "use std::collections::BTreeMap;\npub fn f(text: &str, v: &mut [f32]) -> String {\n let mut m = BTreeMap::new();\n\
                   for w in text.split(' ') { *m.entry(w.to_lowercase()).or_insert(0u128) += 1; }\n v.sort_by(f32::total_cmp); format!(\"{m:?}\") }";
    for level in ["-Copt-level=0", "-Copt-level=3"] {
        let ir = run("rustc", &["-", "--crate-type=lib", "--emit=llvm-ir=-", "-g", level], program).out;
        assert!(assert_all_valid(&ir, level).iter().any(|record| record["kind"] == "loop"));
    }
}

#[test]
fn no_loop_differs_from_its_plan() {
    let is_drawn = |file: &&String| file.contains(if crate::support::is_full_campaign() { "O2" } else { "write-O2" });
    for file in real_ir().unwrap_or_default().iter().filter(is_drawn) {
        let ran = vplanck(&["equiv", file, "--uf", "2", "--format", "json"], "");
        let records = ran.records();
        assert_eq!(ran.status, 0, "{file}: {}", ran.err);
        assert!(records.iter().any(is_right), "{file}");
        assert_eq!(records.iter().find(|it| !is_right(it) && it["verdict"] != "skipped"), None);
    }
}

#[test]
fn llvm_accepts_what_is_emitted() {
    for file in real_ir().unwrap_or_default().iter().filter(|file| file.contains("O2")) {
        let ran = vplanck(&["emit", file, "--uf", "2"], "");
        assert!(ran.status == 0 || ran.err.contains("no loop was replaced"), "{file}: {}", ran.err);
        assert!(ran.status != 0 || ran.out.contains("<4 x "), "{file}");
        assert_llvm_accepts(&ran.out, file);
    }
}

/// Shuffles each function's blocks but the first. They must have names.
fn shuffled(ir: &str) -> String {
    let mut rng = fastrand::Rng::with_seed(3);
    let bodies = ir.split("\n}\n").map(|part| {
        let Some(start) = part.rfind("\ndefine ") else { return part.to_owned() };
        let mut blocks: Vec<_> = part[start..].split("\n\n").collect();
        rng.shuffle(&mut blocks[1..]);
        format!("{}{}", &part[..start], blocks.join("\n\n"))
    });
    bodies.collect::<Vec<_>>().join("\n}\n")
}

#[test]
fn llvm_accepts_what_the_ir_passes_make() {
    let loads = |ir: &str| ir.matches(" = load ").count();
    let normalized = |ir: &str| {
        run("opt-22", &["-S"], ir)
            .out
            .lines()
            .map(|line| line.split(" ; preds").next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let mut totals = HashMap::<bool, [usize; 3]>::new();
    for file in if let Some(files) = real_ir() { files } else { return } {
        let (ir, is_optimized) = (read(file).replace(" optnone", ""), file.contains("O2"));
        let mut module: Module = ir.parse().unwrap();
        assert!(normalized(&module.to_string()) == normalized(&ir), "{file} prints differently");
        module.run(Pass::LoadPre).unwrap();
        assert_llvm_accepts(&module.to_string(), file);
        let after = [loads(&ir), loads(&module.to_string()), loads(&run("opt-22", &["-S", "-passes=gvn"], &ir).out)];
        totals.entry(is_optimized).or_default().iter_mut().zip(after).for_each(|(total, loads)| *total += loads);

        let mut module: Module = shuffled(&run("opt-22", &["-S", "-passes=instnamer"], &ir).out).parse().unwrap();
        assert!(module.run(Pass::SortBlocks).unwrap() > 0 && module.run(Pass::SortBlocks).unwrap() == 0);
        assert!(module.functions().all(|function| module.check_with_block_order(function).is_valid()));
        assert_llvm_accepts(&module.to_string(), file);
    }
    println!("loads before, after load-pre and after gvn, by whether the IR is optimized: {totals:?}");
    assert!(totals.values().all(|[before, after, _]| after < before));
}

#[test]
fn programs_give_the_same_results_after_the_ir_passes() {
    if real_ir().is_none() || !has("lli-22") {
        return;
    }
    let raw = awkward_loops("-O0");
    for ir in [run("opt-22", &["-S", "-passes=sroa,loop-rotate"], &raw).out, raw, awkward_loops("-O1")] {
        let after = vplanck(&["opt", "-", "--passes", "load-pre,sort-blocks"], &ir).out;
        assert_eq!(checksums(&after, 40), checksums(&ir, 40));
    }
    let images = run(
        "clang-22",
        &["-w", "-Xclang", "-disable-O0-optnone", "-S", "-emit-llvm", "-o", "-", "tests/real/images.c"],
        "",
    )
    .out;
    let after = vplanck(&["opt", "-", "--passes", "load-pre,sort-blocks"], &images).out;
    let [before, after] = [images, after].map(|ir| run("lli-22", &["-O0"], ir).out);
    assert_eq!((before.lines().count(), &before), (4, &after));
}
