//! Seeded random C loops, through LLVM's vectorizer and through our passes.

use fastrand::Rng;
use vplanck::transform::BUILT_IN;

use crate::native::native_hashes;
use crate::support::{has, is_full_campaign, is_right, run, vplanck};

fn pick(rng: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[rng.usize(..choices.len())]
}

fn index(rng: &mut Rng) -> &'static str {
    pick(
        rng,
        &[
            "i",
            "i",
            "i",
            "i",
            "i + 1",
            "i + 5",
            "2 * i",
            "2 * i + 1",
            "n - i",
            "i % 4",
            "i / 2",
            "(unsigned char)i",
            "3",
        ],
    )
}

/// All arithmetic is unsigned, so that it is defined.
fn value(rng: &mut Rng, depth: u32) -> String {
    let operand = |rng: &mut Rng| value(rng, depth.saturating_sub(1));
    match rng.u8(..if depth == 0 { 5 } else { 10 }) {
        0..=2 => format!("(unsigned){}[{}]", pick(rng, &["a", "b", "b", "c"]), index(rng)),
        3 | 4 => pick(rng, &["(unsigned)i", "k", "3u", "255u", "previous", "j"]).into(),
        5 => format!("({} ? {} : {})", condition(rng), operand(rng), operand(rng)),
        6 => format!("({} {} {}u)", operand(rng), pick(rng, &[">>", "<<", "/", "%"]), rng.u8(1..9)),
        _ => format!("({} {} {})", operand(rng), pick(rng, &["+", "-", "*", "^", "&", "|"]), operand(rng)),
    }
}

fn condition(rng: &mut Rng) -> String {
    format!("(int){} {} {}", value(rng, 0), pick(rng, &["<", ">", "==", "!="]), rng.i8(-3..12))
}

/// `has_more` adds the kinds that LLVM 22 mostly leaves scalar.
fn statement(rng: &mut Rng, has_more: bool) -> String {
    match rng.u8(..if has_more { 16 } else { 10 }) {
        0..=2 => format!("a[{}] = {};", index(rng), value(rng, 2)),
        3 => format!("if ({}) a[i] = {};", condition(rng), value(rng, 1)),
        4 | 5 => format!("s {}= {};", pick(rng, &["+", "+", "-", "^", "|", "*"]), value(rng, 2)),
        6 => format!("{{ unsigned x = {}; m = x > m ? x : m; }}", value(rng, 1)),
        7 => format!("if ({}) last = {};", condition(rng), pick(rng, &["i", "7"])),
        8 => "previous = b[i];".into(),
        9 => format!("j += {};", rng.u8(1..5)),
        10 => format!(
            "{{ unsigned x = {}; if (x {} m) m = x, last = i; }}",
            value(rng, 1),
            pick(rng, &["<", "<=", ">", ">="])
        ),
        11 => format!("if ({}) last = {};", condition(rng), value(rng, 1)),
        12 => format!("if (i {}) return s + 7;", pick(rng, &["== k + 20", "> 13 * k", "+ 5 >= n"])),
        13 => format!("if (table[i] {} k + 7) return i + previous;", pick(rng, &["==", ">"])),
        14 => format!("a[2 * i] = {}; a[2 * i + 1] = {};", value(rng, 1), value(rng, 1)),
        _ => format!("if ({}) a[{}] = {};", condition(rng), index(rng), value(rng, 1)),
    }
}

fn function(seed: u64, has_more: bool) -> String {
    let rng = &mut Rng::with_seed(seed);
    let (counter, restrict) =
        (pick(rng, &["long", "long", "int", "unsigned"]), pick(rng, &["restrict", "restrict", ""]));
    let bounds = pick(rng, &["0; i < n; i++", "0; i < n; i++", "2; i < n; i += 3", "n; i > 0; i--", "0; i < 37; i++"]);
    let [a, b] = [(); 2].map(|()| pick(rng, &["int", "int", "short", "unsigned char"]));
    let body: String = (0..rng.u8(1..4)).map(|_| statement(rng, has_more)).collect();
    format!(
        "long f{seed}({a} *{restrict} a, {b} *{restrict} b, int *c, unsigned k, long n) {{\n\
         unsigned s = 1, m = 2, previous = k, j = 0; long last = -1;\n\
         for ({counter} i = {bounds}) {{ {body} }}\n return s + 3l * m + 5 * last + j; }}\n"
    )
}

fn compiled(count: u64, has_more: bool, level: &str) -> String {
    let flags = "-w -fno-vectorize -fno-slp-vectorize -fno-unroll-loops -fno-builtin -fno-strict-aliasing -mavx2 -S -emit-llvm -o - -x c -";
    let table = "unsigned table[80] = {[5] = 8, [11] = 9, [30] = 10, [36] = 11};\n".to_owned();
    let source: String = [table].into_iter().chain((0..count).map(|seed| function(seed, has_more))).collect();
    let ran = run("clang-22", &Vec::from_iter([level].into_iter().chain(flags.split(' '))), source);
    assert_eq!(ran.status, 0, "{}", ran.err);
    ran.out
}

#[test]
fn verdicts_on_llvms_loops_agree_with_native_runs() {
    if !has("clang-22") || !has("opt-22") || !has("ld.lld-22") {
        return;
    }
    let count = if is_full_campaign() { 1000 } else { 60 };
    let (before, file) = (compiled(count, false, "-O2"), tempfile::NamedTempFile::new().unwrap());
    let after = run("opt-22", &["-S", "-passes=loop-vectorize"], &before).out;
    std::fs::write(&file, &before).unwrap();
    let records = vplanck(&["equiv", file.path().to_str().unwrap(), "-", "--format", "json"], &after).records();
    let hashes = [&before, &after].map(|ir| native_hashes(&before, ir));
    assert_eq!(records.len() as u64, count);
    // LLVM's own checks may rule out every trip that fills a vector. Its later passes then delete the vector body.
    let cleaned = run("opt-22", &["-S", "-passes=function(instcombine<no-verify-fixpoint>,simplifycfg,correlated-propagation,constraint-elimination),default<O1>"], &after).out;
    let is_dead: Vec<_> = cleaned.split("\ndefine ").skip(1).map(|body| !body.contains("\nvector.body")).collect();
    let (mut others, mut equivalent, mut dead) = (0, 0, 0);
    let pairs = hashes[0].lines().zip(hashes[1].lines());
    for ((record, (wanted, found)), body) in records.iter().zip(pairs).zip(after.split("\ndefine ").skip(1)) {
        if wanted != found {
            println!("differs natively: {}", function(record["index"].as_u64().unwrap(), false));
            assert_eq!(record["verdict"], "different", "{record}");
        } else if body.contains("\nvector.body:") {
            others += 1;
            equivalent += usize::from(is_right(record));
            if record["verdict"] == "skipped" && is_dead[record["index"].as_u64().unwrap() as usize] {
                dead += 1;
            } else if !is_right(record) {
                println!("{}{record}", function(record["index"].as_u64().unwrap(), false));
            }
        }
    }
    println!("of {others} other vectorized loops, {equivalent} are equivalent, and {dead} unchecked have a dead body");
    assert!(
        others as u64 * 4 > count && equivalent * 100 >= (others - dead) * if is_full_campaign() { 95 } else { 85 }
    );
}

#[test]
fn our_code_for_random_loops_gives_the_results_of_unoptimized_code() {
    if !has("clang-22") || !has("ld.lld-22") {
        return;
    }
    let count = if is_full_campaign() { 1000 } else { 60 };
    let ir = compiled(count, true, "-O2");
    let wanted = native_hashes(&ir, &compiled(count, true, "-O0"));
    let settings = [
        "--vf 4 --uf 2 --passes mask-accesses,interleave-groups",
        "--vf 8 --fold-tail",
        "--vf 2 --uf 3",
        "--vf 4 --uf 2 --fold-tail --passes mask-accesses,interleave-groups",
        "--vf 4 --passes mask-accesses,vector-length",
    ];
    for options in &settings[..if is_full_campaign() { settings.len() } else { 2 }] {
        let ran = vplanck(&Vec::from_iter(["emit", "-"].into_iter().chain(options.split(' '))), &ir);
        let widened = ran.out.split("\ndefine ").filter(|body| body.contains(" x i")).count();
        println!("{options}: {widened} of {count} have vector code");
        assert!(ran.status == 0 && widened as u64 * 3 > count, "{}", ran.err);
        let found = native_hashes(&ir, &ran.out);
        let wrong = wanted.lines().zip(found.lines()).position(|(wanted, found)| wanted != found);
        assert_eq!(wrong.map(|seed| function(seed as u64, true)), None, "{options}");
    }
}

#[test]
fn random_passes_keep_random_loops_valid_and_equivalent() {
    if !has("clang-22") {
        return;
    }
    let (ir, mut rng) = (compiled(if is_full_campaign() { 400 } else { 40 }, true, "-O2"), Rng::with_seed(1));
    for _ in 0..if is_full_campaign() { 8 } else { 3 } {
        let passes: Vec<_> = (0..6).map(|_| rng.choice(BUILT_IN).unwrap().0).collect();
        let (passes, vf) = (passes.join(","), pick(&mut rng, &["1", "2", "4", "8"]));
        let ran = vplanck(&["equiv", "-", "--vf", vf, "--uf", "2", "--passes", &passes, "--format", "json"], &ir);
        let records = ran.records();
        let wrong = records.iter().find(|it| it["verdict"] == "different" || it["verdict"] == "invalid");
        assert_eq!((wrong, ran.status), (None, 0), "VF {vf}: {passes}");
        assert!(records.iter().filter(|it| is_right(it) && it["stage"] == "vector").count() > 8);
    }
}
