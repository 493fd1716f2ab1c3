//! Adds each of LLVM's own attributes, metadata kinds and bundles at each kind of place in a target.

use std::io::Write;
use std::process::{Command, Stdio};

use super::{Compared, compare};
use crate::ir::{Family, Treatment};

/// A place is a comment, which reading skips, for an annotation to take the place of.
const FUNCTION: &str = "
@global = global i32 0 /*global*/
declare /*declared result*/ $T @callee($T /*declared parameter*/) /*declaration*/
define /*result*/ $T @f($T /*parameter*/ %x, ptr %p, float %y, i1 %c) /*function*/ /*definition*/ {
entry:
  %slot = alloca i32 /*alloca*/
  br label %loop
loop:
  %phi = phi float [%y, %entry], [%sum, %loop] /*phi*/
  %loaded = load $T, ptr %p /*load*/
  store $T %x, ptr @global /*store*/
  %sum = fadd float %phi, %y /*arithmetic*/
  %called = call /*call result*/ $T @callee($T /*argument*/ %x) /*call*/ /*bundle*/ /*on call*/
  %least = call /*intrinsic result*/ float @llvm.minnum.f32(float /*intrinsic argument*/ %y, float %y) /*intrinsic*/ /*intrinsic bundle*/ /*on intrinsic*/
  call void @llvm.assume(i1 %c) /*assumption*/
  br i1 %c, label %loop, label %exit /*branch*/
exit:
  ret $T %x
}
!0 = !{!\"root\"}
!1 = !{!\"int\", !0, i64 0}
!2 = distinct !{!2}
!3 = distinct !{!3, !2}
!4 = distinct !{}
!5 = !{!1, !1, i64 0}
!6 = !{!3}
!7 = !{!{!\"int\", !0, i64 0}, !1, i64 0}
";

const ATTRIBUTE_PLACES: &str = "declared result,declared parameter,declaration,result,parameter,function,call result,\
    argument,call,intrinsic result,intrinsic argument,intrinsic";
const METADATA_PLACES: &str = "global,definition,alloca,phi,load,store,arithmetic,on call,on intrinsic,branch";

/// What the closed world lets pass, though it is no hint: the annotation, and the places.
const HARMLESS: [(&str, &str); 5] = [
    // They are true of this intrinsic.
    ("memory mustprogress nocallback nofree norecurse nosync nounwind readnone readonly willreturn", "intrinsic"),
    // These access nothing.
    ("!tbaa !alias.scope !noalias", "alloca,phi,arithmetic,on intrinsic,branch"),
    // The prover and the tester check the scopes of accesses.
    ("!alias.scope !noalias", "load,store"),
    // No loop says anything of the group.
    ("!llvm.access.group !llvm.mem.parallel_loop_access", METADATA_PLACES),
    // It has no properties.
    ("!llvm.loop", "branch"),
];

fn with(ty: &str, place: &str, annotation: &str) -> String {
    FUNCTION.replace("$T", ty).replace(&format!("/*{place}*/"), annotation)
}

fn is_noticed(compared: &Compared) -> bool {
    let ops =
        |code: &crate::semantics::Code| code.ops.iter().map(|op| (op.action, op.flags, op.align)).collect::<Vec<_>>();
    compared.unexamined.is_some()
        || !compared.new_callees().is_empty()
        || ops(&compared.source) != ops(&compared.target)
}

/// What `opt` prints, unless it refuses the text.
fn opt(arguments: &str, text: &str) -> Option<String> {
    let mut command = Command::new("opt-22");
    command.arg("-S").args(arguments.split(' ')).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
}

fn llvm_accepts(text: &str) -> bool {
    opt("-passes=verify", text).is_some()
}

/// One of LLVM's headers, or `None` with a printed reason. In CI nothing may be missing.
fn header(name: &str) -> Option<String> {
    let text = std::fs::read_to_string(format!("/usr/include/llvm-22/llvm/IR/{name}")).ok();
    let text = text.filter(|_| Command::new("opt-22").arg("--version").output().is_ok());
    assert!(text.is_some() || std::env::var_os("CI").is_none(), "CI needs llvm-22 and llvm-22-dev");
    if text.is_none() {
        // Not `eprintln!`, which the test runner would hide.
        _ = writeln!(
            std::io::stderr(),
            "skipped: {} needs llvm-22-dev",
            std::thread::current().name().unwrap_or("a test")
        );
    }
    text
}

/// The first string after each `marker`.
fn names_after<'t>(text: &'t str, marker: &str) -> Vec<&'t str> {
    text.split(marker).skip(1).filter_map(|rest| rest.split('"').nth(1)).collect()
}

/// LLVM is asked only about what passes, since it is enough that such a thing is not IR.
fn assert_noticed(name: &str, annotation: impl Fn(&str) -> String, places: &str) {
    for place in places.split(',') {
        let is_listed = |list: &str, separator, wanted| list.split(separator).any(|it| it == wanted);
        if HARMLESS.iter().any(|(names, places)| is_listed(names, ' ', name) && is_listed(places, ',', place)) {
            continue;
        }
        for ty in ["ptr", "i32", "float"] {
            let target = with(ty, place, &annotation(place));
            let is_read = target.parse::<crate::ir::Module>().is_ok();
            let passes = !is_read || !is_noticed(&compare(&with(ty, "", ""), &target));
            assert!(!passes || !llvm_accepts(&target), "`{name}` passes on the {place}:\n{target}");
        }
    }
}

#[test]
fn the_function_itself_passes() {
    let text = with("ptr", "", "");
    assert!(!is_noticed(&compare(&text, &text)));
    assert!(header("Attributes.td").is_none() || llvm_accepts(&text));
}

#[test]
fn no_attribute_but_a_hint_passes() {
    let Some(text) = header("Attributes.td") else { return };
    let definitions: Vec<_> = text
        .split("\ndef ")
        .skip(1)
        .filter(|it| it.split(';').next().unwrap().contains("Attr<\"") && !it.starts_with(':'))
        .collect();
    assert!(definitions.len() > 100);
    for definition in definitions {
        let (kind, word) = (definition.split('<').next().unwrap(), definition.split('"').nth(1).unwrap());
        let name = if kind.ends_with("StrBoolAttr") || kind.ends_with("StrAttr") {
            format!("\"{word}\"")
        } else {
            word.to_owned()
        };
        let argument = match word {
            _ if name.starts_with('"') => "=\"true\"",
            _ if kind.ends_with("EnumAttr") => "",
            _ if kind.ends_with("TypeAttr") => "(i32)",
            "align" => " 8",
            "allockind" => "(\"free\")",
            "allocsize" => "(0)",
            "captures" | "memory" => "(none)",
            "initializes" => "((0, 4))",
            "nofpclass" => "(nan)",
            "range" => "(i32 0, 4)",
            "uwtable" => "",
            _ => "(8)",
        };
        match Family::Attribute.listed(&name) {
            None => panic!("the table lacks `{name}`"),
            Some(Treatment::Hint) => {}
            Some(_) => assert_noticed(&name, |_| format!("{name}{argument}"), ATTRIBUTE_PLACES),
        }
    }
    assert_noticed("an unknown attribute", |_| "\"unknown\"".into(), ATTRIBUTE_PLACES);
    assert_noticed("a convention", |_| "fastcc".into(), "declared result,result,call result,intrinsic result");
}

#[test]
fn no_metadata_but_a_hint_passes() {
    let Some(text) = header("FixedMetadataKinds.def") else { return };
    let kinds = names_after(&text, "LLVM_FIXED_MD_KIND(MD_");
    assert!(kinds.len() > 40);
    for kind in kinds.into_iter().chain(["unknown"]) {
        assert!(kind == "unknown" || Family::Metadata.listed(kind).is_some(), "the table lacks `!{kind}`");
        let node = match kind {
            "align" | "dereferenceable" | "dereferenceable_or_null" => "!{i64 8}",
            "range" | "noalias.addrspace" => "!{i32 0, i32 4}",
            "fpmath" => "!{float 2.5}",
            "tbaa" => "!5",
            "alias.scope" | "noalias" => "!6",
            "llvm.loop" => "!2",
            _ => "!{}",
        };
        let annotation = |place: &str| format!("{} !{kind} {node}", if place == "definition" { "" } else { "," });
        if Family::Metadata.treatment(kind) != Treatment::Hint {
            assert_noticed(&format!("!{kind}"), annotation, METADATA_PLACES);
        }
    }
}

#[test]
fn no_bundle_passes() {
    let Some(text) = header("LLVMContext.h") else { return };
    let tags = names_after(&text, "    OB_");
    assert!(tags.len() > 10);
    let of_assumptions = ["nonnull", "noundef", "dereferenceable", "dereferenceable_or_null", "separate_storage"];
    for tag in tags.into_iter().take_while(|tag| !tag.contains(' ')).chain(of_assumptions) {
        for operands in ["ptr %p", "ptr %p, i64 8", "ptr %p, ptr %p"] {
            assert_noticed(tag, |_| format!("[\"{tag}\"({operands})]"), "bundle,intrinsic bundle,assumption");
        }
    }
}

#[test]
fn some_things_may_be_dropped_and_others_not() {
    // The place, what each side has there, and whether that is noticed.
    let rows = "
        function | nounwind noreturn | | false
        function | memory(read) | memory(readwrite) | false
        function | memory(read) | memory(none) | true
        function | \"min-legal-vector-width\"=\"0\" | \"min-legal-vector-width\"=\"256\" | false
        function | \"denormal-fp-math\"=\"preserve-sign\" | | true
        function | strictfp | | true
        function | null_pointer_is_valid | | true
        function | convergent | | true
        function | vscale_range(1,16) | vscale_range(1, 16) | false
        function | vscale_range(1,16) | vscale_range(1,2) | true
        function | personality ptr @callee | | true
        result | internal fastcc | internal | true
        parameter | nocapture readnone | captures(none) readonly | false
        parameter | byval(i32) | | true
        parameter | byval(i32) align 4 | byval(i32) align 2 | true
        declaration | nounwind | | false
        declared parameter | inreg | | true
        global | , align 4 | , align 8 | true
        global | , section \"a\" | , section \"b\" | true
        load | , !tbaa !5 | , !tbaa !7 | false
        load | | , !noalias !{!3} | true
        load | , !tbaa !5 | , !tbaa !{!1, !1, i64 0, i64 1} | true
        branch | , !llvm.loop !{!2, !{!\"llvm.loop.mustprogress\"}} | | false
        branch | | , !llvm.loop !{!2, !{!\"llvm.loop.mustprogress\"}} | true
        branch | | , !llvm.loop !{!2, !{!\"llvm.loop.isvectorized\", i32 1}, !{!\"llvm.loop.unroll.disable\"}} | false
        branch | | , !llvm.loop !{!2, !{!\"llvm.loop.vectorize.width\", i32 4}} | true
        branch | | , !llvm.loop !{!2, !{!\"llvm.loop.unknown\"}} | true";
    for row in rows.lines().skip(1) {
        let [place, source, target, expected] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let compared = compare(&with("ptr", place, source), &with("ptr", place, target));
        assert_eq!(is_noticed(&compared).to_string(), expected, "{row}");
    }
}

#[test]
fn a_parallel_loop_is_kept() {
    let grouped = with("ptr", "load", ", !llvm.access.group !4");
    let parallel = grouped.replace("/*branch*/", ", !llvm.loop !{!2, !{!\"llvm.loop.parallel_accesses\", !4}}");
    assert_eq!(compare(&grouped, &parallel).new_callees().len(), 1);
    assert!(compare(&parallel, &parallel.replace("!4", "!9")).new_callees().is_empty());
}

#[test]
fn what_a_function_refers_to_is_compared() {
    let source = "%s = type {i8}\n@a = constant ptr @b\n@b = constant i8 1\n@unused = global i8 2\n\
        define %s @f() {\n%x = load %s, ptr @a\nret %s %x\n}";
    let rows = [
        ("i8 2", "i8 3", false),
        ("i8 1", "i8 3", true),
        ("@b = constant", "@b = global", true),
        ("@b = constant", "@b = weak constant", true),
        ("{i8}", "{i16}", true),
        ("@a", "@c", true),
        ("%s = type", "target datalayout = \"E\"\n%s = type", true),
    ];
    for (old, new, expected) in rows {
        assert_eq!(compare(source, &source.replace(old, new)).unexamined.is_some(), expected, "{new}");
    }
}

#[test]
fn llvms_own_vector_code_brings_nothing_new() {
    let source = r#"
        target triple = "x86_64-unknown-linux-gnu"
        declare float @sinf(float) nounwind willreturn memory(none)
        define void @f(ptr %a, ptr %b, ptr noalias %c, i64 %n) "min-legal-vector-width"="0" {
        entry:
          br label %loop
        loop:
          %i = phi i64 [0, %entry], [%next, %latch]
          %from = getelementptr inbounds float, ptr %b, i64 %i
          %x = load float, ptr %from, align 4, !tbaa !1
          %is_large = fcmp ogt float %x, 1.0
          br i1 %is_large, label %then, label %latch
        then:
          %other = getelementptr inbounds float, ptr %c, i64 %i
          %y = load float, ptr %other, align 4, !invariant.load !{}
          %least = tail call float @llvm.minnum.f32(float %x, float %y) nounwind
          %sine = tail call float @sinf(float noundef %least) nounwind
          %to = getelementptr inbounds float, ptr %a, i64 %i
          store float %sine, ptr %to, align 4, !tbaa !1
          br label %latch
        latch:
          %next = add nuw i64 %i, 1
          %is_done = icmp eq i64 %next, %n
          br i1 %is_done, label %exit, label %loop, !llvm.loop !2
        exit:
          ret void
        }
        !0 = !{!"float", !{!"root"}, i64 0}
        !1 = !{!0, !0, i64 0}
        !2 = distinct !{!2, !{!"llvm.loop.mustprogress"}}"#;
    if header("Attributes.td").is_none() {
        return;
    }
    let arguments = "-passes=inject-tli-mappings,loop-vectorize,slp-vectorizer -mattr=+avx2 -vector-library=LIBMVEC";
    let target = opt(arguments, source).unwrap();
    assert!(
        ["@_ZGVdN8v_sinf", "@llvm.masked.store", "llvm.loop.isvectorized"].iter().all(|it| target.contains(it)),
        "{target}"
    );
    let compared = compare(source, &target);
    assert_eq!((compared.new_callees(), &compared.unexamined), (Vec::new(), &None));
}
