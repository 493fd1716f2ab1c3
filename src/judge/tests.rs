//! Verdicts on small pairs, and the prover's facts about a function against runs of it from its entry.

use rustc_hash::FxHashMap;

use super::evidence::Suspicion;
use super::{Agreement, Evidence, Method, Refinement};
use crate::interpret::{Class, Observation, Pair, observe};
use crate::ir::{BlockId, Module, Value};
use crate::obligation::{Assumption, Doubt, Places, Skip};
use crate::prove::{Proof, Prover, Unproved};
use crate::semantics::Settings;
use crate::slice::Objects;

fn judged(source: &str, target: &str) -> Evidence {
    let [source, target]: [Module; 2] = [source, target].map(|text| text.parse().unwrap());
    let refinement =
        Refinement::new((&source, source.function("f").unwrap()), (&target, target.function("f").unwrap()));
    refinement.judge(&Method { prover: Some(Prover::new()), ..Method::default() }).of_function()
}

fn is_proved(evidence: &Evidence) -> bool {
    matches!(evidence, Evidence::Agreement(Agreement { proof: Some(Ok(Proof::EveryTripCount { .. })), .. }))
}

fn class(evidence: &Evidence) -> Option<Class> {
    if let Evidence::Counterexample(finding) = evidence { Some(finding.example.class) } else { None }
}

fn function(body: &str) -> String {
    format!("define i32 @f(ptr %p, ptr %q, i32 %x, i1 %c) {{\n{body}\n}}\ndeclare void @g()\n")
}

#[test]
fn a_scalarized_vector_is_its_source_without_a_solver() {
    let source = "%r = getelementptr i32, ptr %p, i64 1\n%a = load i32, ptr %p\n%b = load i32, ptr %r
        %s = add i32 %a, %x\n%t = add i32 %x, %b\nstore i32 %s, ptr %p\nstore i32 %t, ptr %r\nret i32 %t";
    let target = "%v = load <2 x i32>, ptr %p, align 4\n%one = insertelement <2 x i32> poison, i32 %x, i32 0
        %both = shufflevector <2 x i32> %one, <2 x i32> poison, <2 x i32> zeroinitializer\n%s = add <2 x i32> %v, %both
        store <2 x i32> %s, ptr %p, align 4\n%t = extractelement <2 x i32> %s, i32 1\nret i32 %t";
    assert!(is_proved(&judged(&function(source), &function(target))));
}

#[test]
fn each_difference_has_its_class() {
    let source = function("%y = add i32 %x, 1\nret i32 %y");
    let class_of = |body: &str| class(&judged(&source, &function(body)));
    assert_eq!(class_of("%y = add i32 %x, 2\nret i32 %y"), Some(Class::Value));
    assert_eq!(class_of("%y = add nsw i32 %x, 1\nret i32 %y"), Some(Class::Poison));
    assert_eq!(class_of("%v = load i32, ptr %p\n%y = add i32 %x, 1\nret i32 %y"), Some(Class::Undefined));
}

#[test]
fn a_load_does_not_cross_what_may_write_its_memory() {
    for writer in ["store i32 1, ptr %q", "call void @g()"] {
        let source = function(&format!("%v = load i32, ptr %p\n{writer}\nret i32 %v"));
        let target = function(&format!("{writer}\n%v = load i32, ptr %p\nret i32 %v"));
        assert!(judged(&source, &target).is_different(), "{writer}");
    }
}

#[test]
fn a_trap_on_one_value_in_four_billion_is_not_cleared_by_tests() {
    let target = "%h = mul i32 %x, -1640531535\n%s = lshr i32 %h, 15\n%m = xor i32 %h, %s\n%n = mul i32 %m, 668265263
        %d = sub i32 %n, 305419896\n%z = udiv i32 1, %d\nret i32 %x";
    let noundef = |text: String| text.replace("i32 %x, i1", "i32 noundef %x, i1");
    assert!(!judged(&noundef(function("ret i32 %x")), &noundef(function(target))).is_same());
}

/// A name, and the bodies of a source and of a target that does not refine it.
const WRONG: [(&str, &str, &str); 11] = [
    (
        "a scalable type that only an address names",
        "%r = getelementptr <vscale x 4 x i8>, ptr %p, i64 1\n%v = load i32, ptr %r\nret i32 %v",
        "%r = getelementptr i8, ptr %p, i64 4\n%v = load i32, ptr %r\nret i32 %v",
    ),
    (
        "a slot is read after it was popped",
        "%top = call ptr @llvm.stacksave.p0()\n%s = alloca i32\nstore i32 %x, ptr %s\ncall void @llvm.stackrestore.p0(ptr %top)
         br i1 %c, label %a, label %b\na:\n%v = load i32, ptr %s\nbr label %b\nb:\nret i32 %x",
        "%top = call ptr @llvm.stacksave.p0()\n%s = alloca i32\nstore i32 %x, ptr %s\ncall void @llvm.stackrestore.p0(ptr %top)
         %v = load i32, ptr %s\nret i32 %x",
    ),
    (
        "a flag on a type that is not modelled reaches another user",
        "%w = load fp128, ptr %p\n%a = select nnan i1 %c, fp128 %w, fp128 %w\n%b = select i1 %c, fp128 %w, fp128 %w
         store fp128 %b, ptr %q\nret i32 0",
        "%w = load fp128, ptr %p\n%a = select nnan i1 %c, fp128 %w, fp128 %w\nstore fp128 %a, ptr %q\nret i32 0",
    ),
    (
        "a maximum of lanes takes a signalling NaN last",
        "%v = load <3 x float>, ptr %p\n%a = extractelement <3 x float> %v, i32 0\n%b = extractelement <3 x float> %v, i32 1
         %d = extractelement <3 x float> %v, i32 2\n%m = call float @llvm.maxnum.f32(float %a, float %b)
         %n = call float @llvm.maxnum.f32(float %m, float %d)\nstore float %n, ptr %q\nret i32 0",
        "%v = load <3 x float>, ptr %p\n%n = call float @llvm.vector.reduce.fmax.v3f32(<3 x float> %v)
         store float %n, ptr %q\nret i32 0",
    ),
    (
        "two orders of one sum are one value",
        "%a = load float, ptr %p\n%b = load float, ptr %q\n%k = bitcast i32 %x to float
         %s = fadd reassoc float %a, %b\n%t = fadd reassoc float %s, %k\n%i = bitcast float %t to i32
         %r = xor i32 %i, %i\nret i32 %r",
        "%a = load float, ptr %p\n%b = load float, ptr %q\n%k = bitcast i32 %x to float
         %s = fadd float %a, %b\n%t = fadd float %s, %k\n%i = bitcast float %t to i32
         %u = fadd float %a, %k\n%v = fadd float %u, %b\n%j = bitcast float %v to i32\n%r = xor i32 %i, %j\nret i32 %r",
    ),
    (
        "the poison of a partial sum reaches another result",
        "%a = load float, ptr %p, !noundef !{}\n%s = fadd reassoc ninf float %a, %a\nstore float %s, ptr %q\nret i32 0",
        "%a = load float, ptr %p, !noundef !{}\n%s = fadd reassoc ninf float %a, %a\nstore float %s, ptr %q
         %i = bitcast float %s to i32\n%r = and i32 %i, 0\nret i32 %r",
    ),
    (
        "a pointer is no longer exposed",
        "%i = ptrtoint ptr %p to i64\n%r = inttoptr i64 %i to ptr\n%v = load i32, ptr %r\nret i32 %v",
        "%i = ptrtoaddr ptr %p to i64\n%r = inttoptr i64 %i to ptr\n%v = load i32, ptr %r\nret i32 %v",
    ),
    (
        "two offsets meet where addresses wrap",
        "%a = getelementptr i8, ptr %p, i64 9223372036854775806\n%b = getelementptr i8, ptr %p, i64 -9223372036854775808
         store i32 %x, ptr %a, align 1\n%v = load i32, ptr %b, align 1\nret i32 %v",
        "%a = getelementptr i8, ptr %p, i64 9223372036854775806\n%b = getelementptr i8, ptr %p, i64 -9223372036854775808
         %v = load i32, ptr %b, align 1\nstore i32 %x, ptr %a, align 1\nret i32 %v",
    ),
    (
        "a funnel shift of one bit has a value",
        "%b = call i1 @llvm.fshl.i1(i1 %c, i1 true, i1 true)\n%r = zext i1 %b to i32\nret i32 %r",
        "ret i32 7",
    ),
    (
        "a block of a cycle with two entries differs",
        "br i1 true, label %b, label %a\na:\nret i32 1\nb:\nbr i1 %c, label %a, label %b",
        "br i1 true, label %b, label %a\na:\nret i32 2\nb:\nbr i1 %c, label %a, label %b",
    ),
    (
        "a cycle is entered only by its second block",
        "br i1 false, label %a, label %b\na:\nstore i32 1, ptr %p\nbr i1 %c, label %b, label %end\nb:\nbr label %a\nend:\nret i32 0",
        "br i1 false, label %a, label %b\na:\nstore i32 2, ptr %p\nbr i1 %c, label %b, label %end\nb:\nbr label %a\nend:\nret i32 0",
    ),
];

#[test]
fn no_wrong_pair_is_proved_even_without_tests() {
    let method = Method { prover: Some(Prover::new().skip_testing(true)), ..Method::default() };
    for (name, source, target) in WRONG {
        let [source, target]: [Module; 2] = [source, target].map(|body| function(body).parse().unwrap());
        let (source, target) = ((&source, source.function("f").unwrap()), (&target, target.function("f").unwrap()));
        assert!(!is_proved(&Refinement::new(source, target).judge(&method).of_function()), "{name}");
    }
}

#[test]
fn a_parameter_is_dereferenceable_only_until_it_may_be_freed() {
    let header = "declare void @g()\ndefine i32 @f(ptr noundef dereferenceable(8) %p)";
    let pair = |attributes: &str| {
        let load = |load: &str| format!("{header} {attributes} {{\ncall void @g()\n{load}\nret i32 %v\n}}");
        let wide = "%w = load <2 x i32>, ptr %p, align 4\n%v = extractelement <2 x i32> %w, i32 0";
        judged(&load("%v = load i32, ptr %p, align 4"), &load(wide))
    };
    assert!(is_proved(&pair("nofree")) && !pair("").is_same());
}

#[test]
fn a_value_that_is_right_at_one_exit_is_not_taken_to_be_at_another() {
    let search = |hint: &str, at_hit: &str, at_end: &str| {
        let body = format!(
            "br label %loop\nloop:\n%i = phi i32 [ 0, %0 ], [ %next, %latch ]\n%at = getelementptr i8, ptr %p, i32 %i
            %v = load i8, ptr %at\n%hit = icmp eq i8 %v, 0\n%only = select i1 %hit, i32 %i, i32 -1
            br i1 %hit, label %found, label %latch\nlatch:\n%next = add i32 %i, 1\n%done = icmp eq i32 %next, %x
            br i1 %done, label %end, label %loop{hint}\nfound:\n%r = phi i32 [ {at_hit}, %loop ]\nret i32 %r\nend:\n{at_end}"
        );
        function(&body) + "!0 = distinct !{!0, !1}\n!1 = !{!\"llvm.loop.isvectorized\", i32 1}\n"
    };
    let source = search("", "%i", "%a = phi i32 [ %only, %latch ]\n%b = phi i32 [ %i, %latch ]\nret i32 %b");
    let target = search(", !llvm.loop !0", "%only", "%a = phi i32 [ %only, %latch ]\nret i32 %a");
    let [source, target]: [Module; 2] = [source, target].map(|text| text.parse().unwrap());
    let (source, target) = ((&source, source.function("f").unwrap()), (&target, target.function("f").unwrap()));
    let method = Method { prover: Some(Prover::new().skip_testing(true)), ..Method::default() };
    assert!(!is_proved(&Refinement::new(source, target).judge(&method).of_function()));
}

#[test]
fn narrow_floats_are_rounded_once() {
    use crate::semantics::{FloatOp, Format};
    let just_above_a_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
    assert_eq!(Format::Half.encode(just_above_a_tie), 0x3c01);
    let from_int = FloatOp::FromInt { bits: 64, signed: false };
    assert_eq!(from_int.apply(Format::BFloat, [(1 << 63) + (1 << 55) + 1, 0, 0]), 0x5f01);
}

#[test]
fn merged_unordered_loads_are_no_counterexample() {
    let load = "load atomic i32, ptr %p unordered, align 4";
    let source = function(&format!("%a = {load}\n%b = {load}\n%r = add i32 %a, %b\nret i32 %r"));
    assert!(judged(&source, &function(&format!("%a = {load}\n%r = add i32 %a, %a\nret i32 %r"))).is_unchecked());
}

#[test]
fn the_weakest_evidence_decides() {
    let agreement = |proof| Evidence::Agreement(Agreement { proof, ..Agreement::default() });
    let proved = agreement(Some(Ok(Proof::EveryTripCount { greatest: 9 })));
    let ladder = [
        proved.clone(),
        agreement(Some(Ok(Proof::Bounded { bound: 9, not_by_induction: None }))),
        agreement(Some(Err(Unproved::TimeOut))),
        Skip::NotReached.into(),
        Evidence::Suspect(Suspicion::Tested(Doubt::CutPoint), None),
        judged(&function("ret i32 0"), &function("ret i32 poison")),
        judged(&function("ret i32 0"), &function("ret i32 1")),
    ];
    for (position, weaker) in ladder.iter().enumerate() {
        for stronger in &ladder[..position] {
            for pair in [[stronger, weaker], [weaker, stronger]] {
                assert_eq!(format!("{:?}", Evidence::weakest(pair.map(Evidence::clone))), format!("{weaker:?}"));
            }
        }
    }
    let widths = [("VF 4".to_owned(), proved), ("VF 8".to_owned(), Skip::NotReached.into())];
    let Evidence::Agreement(agreement) = Evidence::at_each_width(widths) else { panic!("one width is reached") };
    assert!(agreement.assumptions.contains(&Assumption::WidthNotReached("VF 8".into())));
}

const ESCAPES: &str = "@shown = internal global [8 x i32] zeroinitializer
@hidden = internal global [8 x i32] zeroinitializer
define ptr @show() {\n ret ptr @shown\n}
declare ptr @pass(ptr)
define i32 @f(ptr noalias %own, ptr %other, ptr %table, i1 %c) {
  %kept = alloca i32\n %given = alloca i32\n %stored = alloca i32
  store i32 0, ptr %kept\n store i32 0, ptr %given\n store i32 0, ptr %stored
  %back = call ptr @pass(ptr %given)\n store ptr %stored, ptr %table\n %found = load ptr, ptr %table
  %either = select i1 %c, ptr %own, ptr %kept
  store i32 1, ptr %back\n store i32 2, ptr %found\n store i32 3, ptr %either\n store i32 4, ptr %other
  store i32 5, ptr @shown\n store i32 6, ptr @hidden\n store i32 7, ptr %own
  ret i32 0
}";

/// The tester draws its pointers and values from the entry, with none of these facts.
#[test]
fn facts_hold_on_defined_runs() {
    let (mut runs, mut shared_bytes, mut known_phis) = (0, 0, 0);
    for text in [ESCAPES, include_str!("../../fixtures/kernels.ll"), include_str!("../../fixtures/nests.ll")] {
        let module: Module = text.parse().unwrap();
        for original in module.functions() {
            let refinement = Refinement::new((&module, original), (&module, original));
            let (whole, form) = (refinement.compiled(Settings::default()).unwrap(), &refinement.forms.source);
            let (pair, code) = (Pair::new(&whole).unwrap(), &whole.source.code);
            let objects = Objects::new(&whole.source, code);
            let of_block = |block: u32| {
                let phis =
                    form.function.phis(BlockId(block)).filter(|&phi| form.function[phi].ty.is_int()).map(Value::Inst);
                let known = |phi| {
                    Some((code.slots_of(phi)?[0].register, module.known(&form.function, &form.loops.predecessors, phi)))
                };
                phis.filter_map(known).collect::<Vec<_>>()
            };
            let facts: Vec<_> = (0..code.blocks.len() as u32).map(of_block).collect();
            for seed in 0..if text == ESCAPES { 2000 } else { 24 } {
                let mut touched = FxHashMap::<u64, Vec<(Places, bool)>>::default();
                runs += usize::from(observe(&pair, seed, |observation| match observation {
                    Observation::Block { block, registers } => {
                        for &(register, known) in &facts[block as usize] {
                            known_phis += 1;
                            assert!(
                                registers[register as usize].is_none_or(|it| known.allows(it)),
                                "{}, seed {seed}",
                                original.name()
                            );
                        }
                    }
                    Observation::Access { op, address, writes, .. } => {
                        let (places, earlier) =
                            (objects.places[code.ops[op].a as usize], touched.entry(address).or_default());
                        for (other, _) in earlier.iter().filter(|(_, wrote)| writes || *wrote) {
                            shared_bytes += usize::from(*other != places);
                            assert!(
                                other & places != 0,
                                "{}, seed {seed}: op {op} is taken to be apart",
                                original.name()
                            );
                        }
                        if !earlier.contains(&(places, writes)) {
                            earlier.push((places, writes));
                        }
                    }
                }));
            }
        }
    }
    assert!(runs > 300 && shared_bytes > 100 && known_phis > 1000, "{runs}, {shared_bytes}, {known_phis}");
}

#[test]
fn the_alignment_of_a_volatile_or_atomic_access_may_be_raised_only_to_what_is_known() {
    for access in
        ["load volatile i32, ptr %a", "load atomic i32, ptr %a seq_cst", "atomicrmw add ptr %a, i32 1 seq_cst"]
    {
        let with = |known: u32, claimed: u32| {
            format!("define i32 @f(ptr align {known} %a) {{\n%v = {access}, align {claimed}\nret i32 %v\n}}")
        };
        assert!(is_proved(&judged(&with(16, 4), &with(16, 16))), "{access}");
        assert_eq!(class(&judged(&with(4, 4), &with(4, 16))), Some(Class::Undefined), "{access}");
    }
}

#[test]
fn a_call_that_only_writes_need_not_be_repeated_but_must_be_made() {
    let calls = |count: usize| {
        let body = "call void @w(i32 %x)\n".repeat(count) + "ret i32 0";
        function(&body) + "declare void @w(i32) nounwind willreturn memory(write)"
    };
    assert!(!judged(&calls(2), &calls(1)).is_different());
    assert!(judged(&calls(1), &calls(0)).is_different());
}

#[test]
fn a_nan_hides_no_fault_beside_a_fused_product() {
    let with = |flags: &str, predicate: &str| {
        format!(
            "define float @f(float %a, float %b) {{\n%t = call {flags} float @llvm.fmuladd.f32(float %a, float %b, float 1.0)
            %c = fcmp {predicate} float %t, 0.0\n%r = select i1 %c, float %t, float 0.0\nret float %r\n}}"
        )
    };
    assert_eq!(class(&judged(&with("", "ogt"), &with("", "ugt"))), Some(Class::Value));
    for flags in ["", "reassoc"] {
        let [source, target] =
            [flags, &format!("{flags} nnan")].map(|it| with(it, "ogt").replace("ret float %r", "ret float %t"));
        assert_eq!(class(&judged(&source, &target)), Some(Class::Poison), "{flags}");
    }
}

#[test]
fn an_approximation_may_be_made_in_a_narrower_type() {
    let source = "define float @f(float %a) {\n%w = fpext float %a to double
        %s = call afn double @llvm.sin.f64(double %w)\n%r = fptrunc double %s to float\nret float %r\n}";
    let target = "define float @f(float %a) {\n%r = call afn float @llvm.sin.f32(float %a)\nret float %r\n}";
    assert!(!judged(source, target).is_different());
    assert!(judged(source, &source.replace("ret float %r", "%n = fneg float %r\nret float %n")).is_different());
}

/// Each row has a promise, and code that returns 3 by it.
#[test]
fn no_difference_rests_on_what_the_source_promises_not_to_happen() {
    let slot = "%s = alloca i32\nstore i32 3, ptr %s";
    let rows = [
        ("tail", format!("{slot}\nstore ptr %s, ptr %p\nPROMISE call void @g()\n%v = load i32, ptr %s")),
        ("captures(address, read_provenance)", format!("{slot}\ncall void @k(ptr readonly PROMISE %s)\ncall void @g()\n%v = load i32, ptr %s")),
        (", !captures !{!\"address\"}", format!("{slot}\nstore ptr %s, ptr %p PROMISE\ncall void @g()\n%v = load i32, ptr %s")),
        (", !invariant.group !{}", "store i32 3, ptr %p PROMISE\nstore i32 4, ptr %q\n%v = load i32, ptr %p PROMISE".into()),
        (", !tbaa !0", "%u = load i32, ptr %p PROMISE\nstore i32 4, ptr %q\n%w = load i32, ptr %p PROMISE\n%d = sub i32 %u, %w\n%v = add i32 %d, 3".into()),
    ];
    let rest = "declare void @k(ptr)\n!0 = !{!1, !1, i64 0, i64 1}\n!1 = !{!\"int\", !2, i64 0}\n!2 = !{!\"root\"}";
    for (promise, body) in rows {
        for promise in [promise, ""] {
            let [source, target] =
                ["%v", "3"].map(|it| function(&format!("{}\nret i32 {it}", body.replace("PROMISE", promise))) + rest);
            assert_eq!(judged(&source, &target).is_different(), promise.is_empty(), "{source}");
        }
    }
}

#[test]
fn a_write_that_nobody_can_see_may_go() {
    for (promise, is_different) in [("initializes((0, 4))", false), ("", true)] {
        let [source, target] = ["store i32 1, ptr %s", "store i32 2, ptr %s"].map(|store| {
            let body =
                format!("%s = alloca i32\n{store}\ncall void @k(ptr {promise} %s)\n%v = load i32, ptr %s\nret i32 %v");
            function(&body) + "declare void @k(ptr)"
        });
        assert_eq!(judged(&source, &target).is_different(), is_different, "{source}");
    }
    for write in ["store atomic i32 1, ptr PLACE seq_cst, align 4", "call void @k(ptr PLACE)"] {
        for place in ["%s", "%p"] {
            let [source, target] = [write, ""].map(|it| {
                function(&format!("%s = alloca i32\n{}\nret i32 0", it.replace("PLACE", place)))
                    + "declare void @k(ptr captures(none)) nounwind willreturn memory(argmem: write)"
            });
            assert_eq!(judged(&source, &target).is_different(), place == "%p", "{source}");
        }
    }
}

#[test]
fn a_loops_hint_frees_a_sum_and_no_other_recurrence() {
    for (carried, is_freed) in [("fadd float %s, 1.0", true), ("fmul float %s, %k", false)] {
        let [source, target] = [["%a", "%b"], ["%b", "%a"]].map(|[first, second]| {
            format!(
                "define float @f(ptr %p, float %k, float %b, i8 %n) {{\nentry:\nbr label %loop\nloop:
                %i = phi i8 [0, %entry], [%j, %loop]\n%s = phi float [0.0, %entry], [%v, %loop]
                %at = getelementptr float, ptr %p, i8 %i\n%a = load float, ptr %at
                %t = {carried}\n%u = fadd float %t, {first}\n%v = fadd float %u, {second}
                %j = add i8 %i, 1\n%more = icmp slt i8 %j, %n\nbr i1 %more, label %loop, label %exit, !llvm.loop !0
                exit:\nret float %v\n}}\n!0 = distinct !{{!0, !1}}\n!1 = !{{!\"llvm.loop.vectorize.enable\", i1 true}}"
            )
        });
        assert_eq!(judged(&source, &target).is_different(), !is_freed, "{carried}");
    }
}
