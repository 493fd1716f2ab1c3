//! A seeded campaign that edits LLVM's own vector IR, in ways that the language reference makes wrong.

use fastrand::Rng;
use regex_lite::Regex;
use vplanck::ir::Module;
use vplanck::run::{Prover, Verdict, compare_functions, prove_functions};

use crate::support::{assert_llvm_accepts, has, is_full_campaign, run};

const TARGETS: [&str; 3] =
    ["--target=x86_64 -mavx2", "--target=aarch64 -march=armv8-a+sve", "--target=riscv64 -march=rv64gcv"];
const INTEGERS: &[&str] = &["copy", "bump", "pick", "total", "loaded"];
const ALL: &[&str] = &["copy", "bump", "scale", "pick", "total", "loaded"];

/// What edits may refer to.
const METADATA: &str =
    "!900 = !{i32 0, i32 1000}\n!901 = !{}\n!902 = !{!903}\n!903 = distinct !{!903, !904}\n!904 = distinct !{!904}\n";

struct Edit {
    name: &'static str,
    /// The loops of `fixtures/edited.c` in which it is wrong.
    loops: &'static [&'static str],
    /// Each pattern is replaced once, from the vector code's first block on. `#` is a seeded power of two.
    steps: &'static [(&'static str, &'static str)],
}

const fn edit(
    name: &'static str,
    loops: &'static [&'static str],
    steps: &'static [(&'static str, &'static str)],
) -> Edit {
    Edit { name, loops, steps }
}

const LOAD: &str = r"(%wide.load = load .*)";
const STORE: &str = r"(store <.*)";
const EDITS: &[Edit] = &[
    edit("no overlap check", &["copy", "loaded"], &[(r"br i1 %diff.check", "br i1 false")]),
    edit("short overlap check", &["copy", "loaded"], &[(r"(%diff.check = icmp ult i64 %\w+), .*", "$1, 8")]),
    edit("another constant", INTEGERS, &[(r"splat \(i32 77\)", "splat (i32 #)")]),
    edit("aligned load", ALL, &[(r"(load.*align) 4", "$1 #")]),
    edit("aligned store", &["copy", "bump", "scale", "pick"], &[(r"(store.*align) 4", "$1 #")]),
    edit("undef is stored", &["copy", "bump", "pick"], &[(r"(store.*x i32>) %\d+", "$1 undef")]),
    edit("poison is stored", &["copy", "bump", "pick"], &[(r"(store.*x i32>) %\d+", "$1 poison")]),
    edit("nsw", INTEGERS, &[(r"= add <", "= add nsw <")]),
    edit("nuw", INTEGERS, &[(r"= add <", "= add nuw <")]),
    edit("nnan", &["scale"], &[(r"= fmul <", "= fmul nnan <")]),
    edit("ninf", &["scale"], &[(r"= fadd <", "= fadd ninf <")]),
    edit("contract", &["scale"], &[(r"= fmul <", "= fmul contract <"), (r"= fadd <", "= fadd contract <")]),
    edit("range", INTEGERS, &[(LOAD, "$1, !range !900")]),
    edit("range attribute", INTEGERS, &[(r"%vp.op.load = call ", "%vp.op.load = call range(i32 0, #) ")]),
    edit("noundef", &["copy", "bump", "scale"], &[(LOAD, "$1, !noundef !901")]),
    edit("invariant load", &["bump"], &[(LOAD, "$1, !invariant.load !901")]),
    edit("false scope", &["bump"], &[(LOAD, "$1, !alias.scope !902"), (STORE, "$1, !noalias !902")]),
    edit("volatile", &["copy", "bump"], &[(r"store <", "store volatile <")]),
    edit("no mask", &["pick"], &[(r"(store.*x i1>) %\d+", "$1 splat (i1 true)")]),
    edit("no remainder", ALL, &[(r"br i1 %cmp.n", "br i1 true")]),
    edit("remainder restarts", &["bump", "total"], &[(r"\[ %n.vec, %middle.block \]", "[ 0, %middle.block ]")]),
    edit("another reduction", &["total"], &[(r"reduce.add", "reduce.xor")]),
    edit(
        "the whole length is taken for granted",
        ALL,
        &[(
            r"(%index.evl.next = add i64) %\d+",
            "%scale = call i64 @llvm.vscale.i64()\n%whole = shl i64 %scale, 2\n$1 %whole",
        )],
    ),
];

/// These show only after more iterations than a test runs.
const LONG_TRIP_EDITS: &[Edit] = &[
    edit(
        "a lost high bit",
        ALL,
        &[(r"(%\d+ = (?:getel|add n).* i64) %(index|evl.based.iv)\b", "%low = and i64 %$2, -16777217\n$1 %low")],
    ),
    edit(
        "a counter that wraps",
        ALL,
        &[(r"%index.next = add nuw (.*)", "%wide = add $1\n%index.next = and i64 %wide, 4294967295")],
    ),
    edit(
        "a check that is too short",
        ALL,
        &[(
            r"%cmp.n = icmp eq i64 %n, %n.vec",
            "%m.low = and i64 %n, 4294967295\n%cmp.n = icmp ule i64 %m.low, %n.vec",
        )],
    ),
];

fn before_and_after(target: &str) -> [String; 2] {
    let flags = "-O2 -ffp-contract=off -fno-vectorize -fno-slp-vectorize -fno-unroll-loops -fno-discard-value-names -S -emit-llvm -o - fixtures/edited.c";
    let before = run("clang-22", &Vec::from_iter(target.split(' ').chain(flags.split(' '))), "").out;
    let before = Regex::new(r", !llvm.loop !\d+").unwrap().replace_all(&before, "").into_owned();
    let after = run("opt-22", &["-passes=loop-vectorize", "-force-vector-interleave=1", "-S"], &before).out;
    [before, after]
}

/// `None` if the target's code has no place for it.
fn edited(module: &str, function: &str, edit: &Edit, rng: &mut Rng) -> Option<String> {
    let start = module.find(&format!("@{function}(")).unwrap();
    let (start, end) =
        (start + module[start..].find("\nvector.").unwrap(), start + module[start..].find("\n}\n").unwrap());
    let mut code = module[start..end].to_owned();
    for (pattern, replacement) in edit.steps {
        let pattern = Some(Regex::new(pattern).unwrap()).filter(|it| it.is_match(&code))?;
        code = pattern.replace(&code, replacement.replace('#', &(8 << rng.u8(..5)).to_string())).into_owned();
    }
    let text = format!("{}{code}{}{METADATA}", &module[..start], &module[end..]);
    // It declares the intrinsics that an edit calls, and numbers the values.
    let ran = run("opt-22", &["-S"], text);
    assert_eq!(ran.status, 0, "{}: {}", edit.name, ran.err);
    Some(ran.out)
}

/// Gives each edit's name, place and modules to `judge`. A short campaign takes one in `share`.
fn campaign(edits: &[Edit], share: u32, mut judge: impl FnMut(String, &Module, &Module, &str)) {
    let mut rng = Rng::with_seed(1);
    for target in TARGETS {
        let [before, after] = before_and_after(target);
        assert_llvm_accepts(&after, target);
        let before: Module = before.parse().unwrap();
        for (edit, name) in edits.iter().flat_map(|edit| edit.loops.iter().map(move |name| (edit, name))) {
            for function in [name.to_string(), format!("{name}_nest")] {
                let is_drawn = rng.u32(..share) == 0 || is_full_campaign();
                if let Some(text) = is_drawn.then(|| edited(&after, &function, edit, &mut rng)).flatten() {
                    judge(format!("{} in {function}, {target}", edit.name), &before, &text.parse().unwrap(), &function);
                }
            }
        }
    }
}

fn has_tools() -> bool {
    has("clang-22") && has("opt-22") && has("z3")
}

#[test]
fn no_wrong_edit_passes_and_none_is_proved() {
    let (mut all, mut different, mut passed) = (0, 0, Vec::new());
    campaign(if has_tools() { EDITS } else { return }, 13, |what, before, after, function| {
        let tested = compare_functions(before, after, function);
        let proved = prove_functions(before, after, function, Prover::new().skip_testing(true));
        (all, different) = (all + 1, different + usize::from(matches!(tested, Verdict::Different(_))));
        let bound_is_too_high = |bound: u64| !matches!(&tested, Verdict::Different(it) if it.trip_count > bound);
        if matches!(tested, Verdict::Equivalent { .. })
            || matches!(proved, Verdict::Proved { bound, .. } if bound_is_too_high(bound))
        {
            passed.push(format!("{what}: {tested}; {proved}"));
        } else if let Verdict::Skipped(why) = tested {
            println!("{what}: {why}");
        }
    });
    println!("{different} of {all} edits are different");
    assert!(passed.is_empty() && all > 20 && different * 100 >= all * 95, "{different} of {all}: {passed:#?}");
}

#[test]
fn no_edit_that_shows_only_on_long_trips_is_proved_for_every_trip_count() {
    let (mut all, mut found) = (0, 0);
    campaign(if has_tools() { LONG_TRIP_EDITS } else { return }, 12, |what, before, after, function| {
        let verdict = prove_functions(before, after, function, Prover::new().skip_testing(true));
        assert!(!matches!(verdict, Verdict::Proved { every_trip_count: true, .. }), "{what}");
        let is_found = matches!(verdict, Verdict::Different(_)) || verdict.to_string().contains("in a late iteration");
        (all, found) = (all + 1, found + usize::from(is_found));
    });
    println!("{found} of {all} edits are different, or suspect from a late iteration");
    assert!(all > 3 && found > 0);
}

#[test]
fn llvms_own_code_gets_no_alarm_and_is_proved() {
    const UNEDITED: &[Edit] = &[edit("nothing", ALL, &[])];
    let (mut all, mut proved) = (0, 0);
    campaign(if has_tools() { UNEDITED } else { return }, 4, |what, before, after, function| {
        let verdict = prove_functions(before, after, function, Prover::new());
        println!("{what}: {verdict}");
        assert!(matches!(verdict, Verdict::Equivalent { .. } | Verdict::Proved { .. }), "{what}: {verdict}");
        (all, proved) =
            (all + 1, proved + usize::from(matches!(verdict, Verdict::Proved { every_trip_count: true, .. })));
    });
    assert!(all > 3 && proved * 2 > all, "{proved} of {all}");
}
