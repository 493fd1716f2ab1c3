//! What metadata and the uses of a global say about pointers.

use super::read;
use crate::ir::alias::tbaa_implies;
use crate::ir::{Function, Module};

const TYPES: &str = r#"
!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!"pair", !2, i64 0, !2, i64 4}
!5 = !{!"outer", !3, i64 0, !4, i64 4}
!6 = !{!"int", !1, i64 0}
!7 = !{!"long", !{!"another root"}, i64 0}
!11 = !{!0, i64 1, !"char"}
!12 = !{!11, i64 4, !"int"}
!13 = !{!11, i64 4, !"float"}
!14 = !{!11, i64 8, !"pair", !12, i64 0, i64 4, !12, i64 4, i64 4}
!20 = distinct !{!20}
!21 = distinct !{!21, !20}
!22 = distinct !{!22, !20}
!23 = distinct !{!23}
!24 = distinct !{!24, !23}
"#;

/// Each load has an attachment of this kind, with these fields.
fn with_two_loads<T>(attachments: [(&str, &str); 2], ask: impl Fn(&Module, &Function) -> T) -> T {
    let [(first_kind, first), (second_kind, second)] = attachments;
    let loads = format!("load i8, ptr %p, !{first_kind} !98\nload i8, ptr %p, !{second_kind} !99");
    let nodes = format!("{TYPES}!98 = !{{{first}}}\n!99 = !{{{second}}}");
    let module = read(&format!("define void @f(ptr %p) {{\n{loads}\nret void\n}}{nodes}"));
    ask(&module, module.function("f").unwrap())
}

#[test]
fn tags_follow_their_trees() {
    // Two tags, whether they are apart, and whether the first implies the second.
    let rows = [
        ("!2, !2, i64 0", "!3, !3, i64 0", true, false),
        ("!2, !2, i64 0", "!1, !1, i64 0", false, true),
        ("!1, !1, i64 0", "!2, !2, i64 0", false, false),
        ("!2, !2, i64 0", "!6, !6, i64 0", false, true),
        ("!2, !2, i64 0", "!7, !7, i64 0", false, false),
        ("!4, !2, i64 0", "!4, !2, i64 4", true, false),
        ("!4, !2, i64 4", "!2, !2, i64 0", false, true),
        ("!2, !2, i64 0", "!4, !2, i64 4", false, false),
        ("!5, !2, i64 8", "!4, !2, i64 4", false, true),
        ("!5, !2, i64 8", "!4, !2, i64 0", true, false),
        ("!2, !2, i64 0", "!2, !2, i64 0, i64 1", false, false),
        ("!2, !2, i64 0, i64 1", "!2, !2, i64 0", false, true),
        ("!12, !12, i64 0, i64 4", "!13, !13, i64 0, i64 4", true, false),
        ("!14, !12, i64 0, i64 4", "!14, !12, i64 4, i64 4", true, false),
        ("!14, !12, i64 4, i64 4", "!12, !12, i64 0, i64 4", false, true),
        ("!14, !14, i64 0, i64 8", "!12, !12, i64 0, i64 4", false, false),
        ("!14, !14, i64 0, i64 8", "!13, !13, i64 0, i64 4", true, false),
    ];
    for (first, second, is_apart, implies) in rows {
        let found = with_two_loads([("tbaa", first), ("tbaa", second)], |module, function| {
            let (a, b) = (&function.insts[0], &function.insts[1]);
            assert_eq!(module.tbaa_apart(function, a, b), module.tbaa_apart(function, b, a));
            (module.tbaa_apart(function, a, b), tbaa_implies((module, function, a), (module, function, b)))
        });
        assert_eq!(found, (is_apart, implies), "{first} and {second}");
    }
}

#[test]
fn scopes_are_apart_by_whole_domains() {
    let rows: [(&str, &str, &[u32]); 4] =
        [("!21", "!21", &[21]), ("!21", "!22", &[]), ("!21, !22", "!21", &[]), ("!21, !22, !24", "!21, !24", &[24])];
    for (scopes, excluded, expected) in rows {
        let found = with_two_loads([("alias.scope", scopes), ("noalias", excluded)], |module, function| {
            module.scopes_apart(function, &function.insts[1], &function.insts[0])
        });
        assert_eq!(found, expected, "{scopes} and {excluded}");
    }
}

#[test]
fn a_global_escapes_by_all_but_harmless_uses() {
    let harmless = [
        "store i8 0, ptr getelementptr (i8, ptr @g, i64 1)",
        "%a = getelementptr i8, ptr @g, i64 %i\n%b = select i1 true, ptr %a, ptr %p\nload i8, ptr %b\nicmp eq ptr %b, %p",
        "call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr @g, i64 1, i1 false)",
        "call void @outside(ptr nocapture @g) nocallback",
    ];
    let escaping = [
        "store ptr @g, ptr %p",
        "%a = getelementptr i8, ptr @g, i64 %i\n%b = select i1 true, ptr %a, ptr %p\nret ptr %b",
        "ptrtoint ptr @g to i64",
        "load i8, ptr inttoptr (i64 ptrtoint (ptr @g to i64) to ptr)",
        "store <2 x ptr> <ptr @g, ptr null>, ptr %p",
        "call void @llvm.masked.store.v1p0.p0(<1 x ptr> <ptr @g>, ptr %p, <1 x i1> splat (i1 true))",
        "atomicrmw xchg ptr %p, ptr @g seq_cst",
        "call void @outside(ptr @g) nocallback",
        "call void @outside(ptr nocapture @g)",
        "call ptr @f(ptr nocapture @g, i64 0) nocallback",
        "unreachable }\n@h = global ptr @g\ndefine ptr @k() {",
        "unreachable }\nmodule asm \"\"\ndefine ptr @k() {",
    ];
    for body in harmless.iter().chain(&escaping) {
        let header = "@g = internal global i64 0\ndeclare void @outside(ptr)\ndefine ptr @f(ptr %p, i64 %i)";
        let module = read(&format!("{header} {{\n{body}\nret ptr null\n}}"));
        assert_eq!(module.has_escaped("g"), escaping.contains(body), "{body}");
    }
    assert!(read("@g = global i64 0").has_escaped("g"));
}

#[test]
fn only_a_definitive_constant_has_a_known_value() {
    let rows =
        [("", true), ("linkonce_odr", true), ("weak", false), ("linkonce", false), ("externally_initialized", false)];
    for (linkage, is_known) in rows {
        let module = read(&format!("@g = {linkage} constant i8 1, section \"s\", align 2"));
        assert_eq!(module.global("g").unwrap().constant_value().is_some(), is_known, "{linkage}");
    }
}
