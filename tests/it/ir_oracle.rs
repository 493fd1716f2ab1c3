//! Our verdict on seeded functions against that of `opt -passes=verify`. `VPLANCK_FUNCTIONS` sets how many.

use std::fmt::Write;

use fastrand::Rng;

use crate::support::{has, run};

const TYPES: [&str; 6] = [
    "i32",
    "i32",
    "i32",
    "target(\"spirv.Image\")",
    "target(\"dx.RawBuffer\", half, 1, 0)",
    "target(\"dx.Texture\", float, 1, 0, 0, 2)",
];

/// A function that is mostly right, so that each fault decides a verdict by itself.
fn function(rng: &mut Rng) -> String {
    let (blocks, with_tokens) = (rng.usize(1..6), rng.bool());
    let targets: Vec<Vec<usize>> = (0..blocks)
        .map(|block| {
            let next = (block + 1 < blocks && rng.u8(..12) > 0).then_some(block + 1);
            let lowest = usize::from(rng.u8(..40) > 0);
            next.into_iter()
                .chain((0..[0, 1, 1, 2][rng.usize(..4)]).filter(|_| blocks > 1).map(|_| rng.usize(lowest..blocks)))
                .collect()
        })
        .collect();
    let convergent = if rng.u8(..12) > 0 { "convergent" } else { "" };
    let mut text = format!(
        "declare void @op() convergent\ndeclare void @plain()\ndefine void @f(i1 %c, i32 %a, ptr %p) {convergent} {{\n"
    );
    let mut tokens = 0;
    for block in 0..blocks {
        let value = |rng: &mut Rng| match rng.u8(..8) {
            0 => format!("%v{}", rng.usize(..blocks)),
            1 | 2 if block > 0 => format!("%v{}", rng.usize(..block)),
            _ => "%a".into(),
        };
        _ = writeln!(text, "b{block}:");
        let mut entries = Vec::new();
        for (from, targets) in targets.iter().enumerate() {
            let shared = if rng.bool() { format!("%v{from}") } else { value(rng) };
            for _ in targets.iter().filter(|&&to| to == block) {
                entries.push((
                    if rng.u8(..12) > 0 { shared.clone() } else { "7".into() },
                    if rng.u8(..50) > 0 { from } else { rng.usize(..blocks) },
                ));
            }
        }
        entries.truncate(entries.len() - usize::from(entries.len() > 1 && rng.u8(..30) == 0));
        if !entries.is_empty() && rng.bool() {
            let ty = if rng.u8(..4) == 0 { TYPES[rng.usize(..6)] } else { "i32" };
            let entries: Vec<_> = entries
                .iter()
                .map(|(value, from)| format!("[ {}, %b{from} ]", if ty == "i32" { value } else { "poison" }))
                .collect();
            _ = writeln!(
                text,
                "{}  %phi{block} = phi {ty} {}",
                if rng.u8(..40) == 0 { "  call void @plain()\n" } else { "" },
                entries.join(", ")
            );
        }
        _ = writeln!(text, "  %v{block} = add i32 {}, 1", if with_tokens { "%a".into() } else { value(rng) });
        if rng.u8(..10) == 0 {
            _ = writeln!(text, "  %s{block} = select i1 %c, {0} poison, {0} poison", TYPES[rng.usize(..6)]);
        }
        for _ in 0..if with_tokens { rng.u8(..3) } else { 0 } {
            let bundle = |rng: &mut Rng, likely: bool| match tokens > 0 && likely == (rng.u8(..25) > 0) {
                true => format!(
                    " [ \"convergencectrl\"(token %t{}) ]",
                    if rng.u8(..3) > 0 { tokens - 1 } else { rng.usize(..tokens) }
                ),
                false => String::new(),
            };
            let kind = match rng.u8(..8) {
                0 | 1 if tokens == 0 => "entry",
                _ if tokens == 0 => "anchor",
                0..=2 => "loop",
                3 | 4 => "anchor",
                _ => {
                    _ = writeln!(
                        text,
                        "  call void @{}(){}",
                        if rng.u8(..20) > 0 { "op" } else { "plain" },
                        bundle(rng, true)
                    );
                    continue;
                }
            };
            _ = writeln!(
                text,
                "  %t{tokens} = call token @llvm.experimental.convergence.{kind}(){}",
                bundle(rng, kind == "loop")
            );
            tokens += 1;
        }
        _ = match targets[block][..] {
            [] => writeln!(text, "  ret void"),
            [to] => writeln!(text, "  br label %b{to}"),
            [a, b] => writeln!(text, "  br i1 %c, label %b{a}, label %b{b}"),
            [a, b, c, ..] => writeln!(text, "  switch i32 %a, label %b{a} [ i32 1, label %b{b} i32 2, label %b{c} ]"),
        };
    }
    text + "}\n"
}

#[test]
fn our_verdict_is_llvms() {
    if !has("opt-22") {
        return;
    }
    let count = std::env::var("VPLANCK_FUNCTIONS").map_or(200, |count| count.parse().unwrap());
    let (mut valid, mut rules) = (0, std::collections::BTreeSet::new());
    for seed in 0..count {
        let text = function(&mut Rng::with_seed(seed));
        let module: vplanck::ir::Module = text.parse().unwrap();
        let (ours, theirs) =
            (module.check(module.function("f").unwrap()), run("opt-22", &["-passes=verify", "-disable-output"], &text));
        assert_eq!(ours.is_valid(), theirs.status == 0, "seed {seed}\n{text}\n{ours}\n{}", theirs.err);
        valid += u64::from(ours.is_valid());
        rules.extend(ours.errors().map(|error| error.rule().id()));
    }
    println!("{valid} of {count} are valid; the others break {rules:?}");
    assert!(valid > count / 4 && valid < count * 3 / 4 && rules.len() >= 10);
}

#[test]
fn a_call_of_an_intrinsic_must_have_its_types() {
    let calls = [
        "<4 x TYPE> @llvm.sqrt(<4 x TYPE> poison)",
        "<4 x TYPE> @llvm.vp.sqrt(<4 x TYPE> poison, <4 x i1> poison, i32 4)",
        "<4 x float> @llvm.vp.merge(<4 x i1> poison, <4 x TYPE> poison, <4 x float> poison, i32 4)",
        "<2 x float> @llvm.vector.extract(<4 x TYPE> poison, i64 0)",
    ];
    for (call, ty) in calls.into_iter().flat_map(|call| [(call, "float"), (call, "i32")]) {
        let text = format!("define void @f() {{\n%v = call {}\nret void\n}}", call.replace("TYPE", ty));
        let module: vplanck::ir::Module = text.parse().unwrap();
        assert_eq!(module.check(module.function("f").unwrap()).is_valid(), ty == "float", "{text}");
    }
}
