//! What calls are known by, and what they may do.

use super::{code_of, compare, read};
use crate::ir::ModRef;
use crate::semantics::{Action, Call, Callee, Settings, TRUE};

fn function(declaration: &str, instruction: &str) -> String {
    format!(
        "{declaration}\ndefine void @f(ptr %p, float %x, <2 x float> %v, <2 x i1> %m) {{\n{instruction}\nret void\n}}"
    )
}

/// Such as `r w- hidden`: what it does through each pointer, with `!` where it captures, and to other memory.
fn summary(call: &Call) -> String {
    let letters = |it: ModRef| format!("{}{}", if it.reads { "r" } else { "-" }, if it.writes { "w" } else { "-" });
    let effects = &call.effects;
    let pointers = (0..call.arguments.len()).filter(|&at| call.arguments[at].ty.is_pointer());
    let through = |at: usize| letters(effects.through_arguments[at]) + if effects.captures[at] { "!" } else { "" };
    let mut words: Vec<_> = pointers.map(through).chain([format!("/ {}", letters(effects.other))]).collect();
    let flags = [
        (effects.hidden, "hidden"),
        (effects.returns, "returns"),
        (effects.is_speculatable, "speculatable"),
        (effects.allocates, "allocates"),
    ];
    words.extend(flags.iter().filter(|it| it.0).map(|it| it.1.to_owned()));
    words.join(" ")
}

#[test]
fn effects_follow_the_attributes() {
    let rows = "
        declare void @g(ptr) | call void @g(ptr %p) => rw! / rw hidden
        declare void @g(ptr nocapture readonly) | call void @g(ptr %p) => r- / rw hidden
        declare void @g(ptr) | call void @g(ptr writeonly captures(address) %p) => -w / rw hidden
        declare void @g(ptr captures(ret: address, provenance) readnone) | call void @g(ptr %p) => --! / rw hidden
        declare void @g(ptr) memory(argmem: readwrite) nosync willreturn | call void @g(ptr %p) nounwind => rw! / -- returns
        declare void @g(ptr) memory(argmem: readwrite) | call void @g(ptr %p) memory(read) => r-! / --
        declare void @g(ptr) memory(read, argmem: none, inaccessiblemem: none) | call void @g(ptr %p) => --! / r- hidden
        declare void @g() memory(errnomem: write) | call void @g() => / -- hidden
        declare void @g(ptr byval(i8)) memory(none) | call void @g(ptr byval(i8) %p) => r- / --
        declare void @g() memory(none) nounwind willreturn speculatable | call void @g() => / -- returns speculatable
        declare void @g() memory(none) nounwind willreturn convergent | call void @g() => / -- hidden returns
        declare void @g() memory(none) | call void @g() [\"deopt\"()] => / rw hidden
        declare noalias ptr @g() memory(none) | call ptr @g() => / -- hidden allocates
        declare i8 @llvm.x86.odd(i8) memory(none) nounwind willreturn | call i8 @llvm.x86.odd(i8 0) => / -- returns
        ; | call i8 @llvm.x86.odd(i8 0) => / rw hidden
        ; | call void asm sideeffect \"\", \"\"() memory(none) nounwind willreturn => / -- hidden returns
        ; | call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 1, i1 true) => -w / -- hidden
        ; | load volatile i8, ptr %p => r-! / -- hidden returns
        ; | store volatile i8 0, ptr %p => -w! / -- hidden
        ; | store atomic ptr %p, ptr %p monotonic, align 8 => --! -w / -- hidden returns
        ; | load atomic i8, ptr %p acquire, align 1 => r- / rw hidden returns
        ; | load i256, ptr %p => r- / -- returns
        ; | fpext float %x to fp128 => / -- returns speculatable
        ; | udiv i256 1, 1 => / -- returns";
    for (row, expected) in rows.lines().filter_map(|row| row.split_once(" => ")) {
        let (declaration, instruction) = row.split_once(" | ").unwrap();
        let code = code_of(&read(&function(declaration, instruction)), Settings::default());
        let call = code.calls.iter().find(|call| !matches!(call.callee, Callee::Kept(_))).unwrap();
        assert_eq!(summary(call), expected, "{row}");
    }
}

#[test]
fn only_the_real_library_is_known() {
    let rows = [
        ("declare float @sinf(float) memory(none)", "call float @sinf(float %x)", true),
        ("declare float @sinf(float)", "call float @sinf(float %x) memory(none)", true),
        ("declare float @sinf(float) memory(errnomem: write)", "call float @sinf(float %x)", false),
        ("declare float @sinf(float) memory(none)", "call float @sinf(float %x) nobuiltin", false),
        ("declare float @sinf(float) memory(none) nobuiltin", "call float @sinf(float %x)", false),
        ("declare float @sinf(float) memory(none) nobuiltin", "call float @sinf(float %x) builtin", true),
        ("declare float @sin(float) memory(none)", "call float @sin(float %x)", false),
        ("declare float @sinf(float, float) memory(none)", "call float @sinf(float %x, float %x)", false),
        ("define internal float @sinf(float) memory(none) {ret float 0.0}", "call float @sinf(float %x)", false),
    ];
    let is_known = |text: &str| {
        code_of(&read(text), Settings::default()).ops.iter().any(|op| matches!(op.action, Action::Float { .. }))
    };
    for (declaration, call, expected) in rows {
        assert_eq!(is_known(&function(declaration, call)), expected, "{declaration}: {call}");
    }
    for forbidding in ["\"no-builtins\"", "\"no-builtin-sinf\""] {
        assert!(!is_known(&function(rows[0].0, rows[0].1).replace("%m) {", &format!("%m) {forbidding} {{"))));
    }
}

#[test]
fn callees_are_equal_only_if_they_mean_the_same() {
    let rows = "
        fadd fp128 0xL1, 0xL1 == fadd <2 x fp128> splat (fp128 0xL1), splat (fp128 0xL1)
        fadd fp128 0xL1, 0xL1 != fadd nnan fp128 0xL1, 0xL1
        fadd fp128 0xL1, 0xL1 != fadd fp128 0xL1, 0xL2
        call i256 @llvm.smax.i256(i256 0, i256 0) == call <2 x i256> @llvm.smax.v2i256(<2 x i256> poison, <2 x i256> poison)
        %a = atomicrmw add ptr %p, i8 1 seq_cst == %b = atomicrmw add ptr null, i8 2 seq_cst
        atomicrmw add ptr %p, i8 1 seq_cst != atomicrmw sub ptr %p, i8 1 seq_cst
        atomicrmw add ptr %p, i8 1 seq_cst != atomicrmw add ptr %p, i8 1 monotonic
        fence seq_cst != fence syncscope(\"singlethread\") seq_cst
        cmpxchg ptr %p, i8 0, i8 1 acquire acquire != cmpxchg weak ptr %p, i8 0, i8 1 acquire acquire
        load volatile i16, ptr %p, align 1 == load volatile i16, ptr %p, align 2
        call void asm \"a\", \"\"() != call void asm sideeffect \"a\", \"\"()
        call void @g(i8 signext 0) == call void @g(i8 signext 1) cold
        call void @g(i8 signext 0) != call void @g(i8 0)
        call void @g(i8 signext 0) != call fastcc void @g(i8 signext 0)
        call void @g(i8 signext 0) convergent != call void @g(i8 signext 0)
        call void @g(i8 signext 0) [\"deopt\"(i8 0)] != call void @g(i8 signext 0)
        call void @g(i8 signext 0) nounwind == call void @g(i8 signext 0)
        call void @g(i8 signext 0) != call void @g(i8 signext 0) nounwind
        call void %p(float %x) != call void %p(i32 0)
        call void @llvm.odd(metadata !\"a\") != call void @llvm.odd(metadata !\"b\")
        store i1 true, ptr %p == store i8 1, ptr %p
        store i8 1, ptr %p != store i1 true, ptr %p
        load i8, ptr %p, !invariant.load !{} == load <4 x i8>, ptr %p, !invariant.load !0
        fdiv float %x, %x, !fpmath !{float 2.5} == fdiv <2 x float> %v, %v, !fpmath !{float 2.5}
        fdiv float %x, %x, !fpmath !{float 2.5} != fdiv float %x, %x, !fpmath !{float 3.0}";
    for row in rows.lines().skip(1) {
        let (source, target) = row.split_once(" == ").or(row.split_once(" != ")).unwrap();
        let [source, target] = [source, target].map(|it| function("declare void @g(i8 signext)\n!0 = !{}", it));
        assert_eq!(compare(&source, &target).new_callees().is_empty(), row.contains(" == "), "{row}");
    }
}

#[test]
fn a_vector_variant_is_its_scalar_function_under_its_mask() {
    let declarations = "declare float @g(float)\ndeclare <2 x float> @wide(<2 x float>, <2 x i1>)";
    let scalar = "call float @g(float %x) \"vector-function-abi-variant\"=\"_ZGV_LLVM_M2v_g(wide)\"";
    let vector = "call <2 x float> @wide(<2 x float> %v, <2 x i1> %m)";
    let named = compare(&function(declarations, scalar), &function(declarations, vector));
    assert!(named.new_callees().is_empty() && named.unexamined.is_none());
    assert!(named.target.calls.iter().all(|call| call.effects.is_pure() && !call.effects.is_speculatable));
    assert!(named.target.ops.iter().all(|op| op.b != TRUE) && named.target.calls.len() == 2);

    let target = function(declarations, &format!("{scalar}\n{vector}"));
    let only_claimed = compare(&function(declarations, "call float @g(float %x)"), &target);
    assert!(!only_claimed.new_callees().is_empty() && only_claimed.unexamined.is_some());
}

/// Whether a target may add the variant `vector`, of this `shape` in the ABI, to the function `scalar`.
fn may_add_variant(scalar: &str, shape: &str, vector: &str) -> bool {
    let plain = scalar.trim_end_matches("_finite");
    let is_single = plain.ends_with("f32") || (plain.ends_with('f') && !["erf", "modf"].contains(&plain));
    let ty = if is_single { "float" } else { "double" };
    let letters = shape.rsplit(['N', 'M']).next().unwrap().chars();
    let mut parameters = Vec::from_iter(
        letters.filter_map(|it| [('v', ty), ('l', "ptr")].into_iter().find(|known| known.0 == it)).map(|it| it.1),
    );
    if scalar.contains("ldexp") {
        parameters[1] = "i32";
    }
    let entry = format!("{shape}_{scalar}({vector})");
    let target =
        read(&format!("declare {ty} @{scalar}({}) \"vector-function-abi-variant\"=\"{entry}\"", parameters.join(", ")));
    crate::semantics::Variants::of(&read(&function("", "")), &target).knows(&entry)
}

#[test]
fn a_librarys_variant_must_be_of_its_function_width_and_type() {
    assert!(may_add_variant("llvm.exp.f64", "_ZGV_LLVM_N2v", "amd_vrd2_exp"));
    for other in ["_ZGVbN2v_expf", "_ZGVdN4v_exp", "amd_vrd2_exp2", "__svml_expf2", "__svml_exp4", "armpl_vexpm1q_f64"]
    {
        assert!(!may_add_variant("llvm.exp.f64", "_ZGV_LLVM_N2v", other), "{other}");
    }
}

#[test]
fn each_variant_in_llvms_table_is_known() {
    let Ok(table) = std::fs::read_to_string("/usr/include/llvm-22/llvm/Analysis/VecFuncs.def") else {
        assert!(std::env::var_os("CI").is_none(), "CI needs llvm-22-dev");
        _ = std::io::Write::write_all(&mut std::io::stderr(), b"skipped: the table of variants needs llvm-22-dev\n");
        return;
    };
    let rows = Vec::from_iter(
        table.split("TLI_DEFINE_VECFUNC(\"").skip(1).map(|row| Vec::from_iter(row.split('"').step_by(2).take(3))),
    );
    let unknown = Vec::from_iter(rows.iter().filter(|row| !may_add_variant(row[0], row[2], row[1])));
    assert!(rows.len() > 1000 && unknown.is_empty(), "{unknown:?}");
}
