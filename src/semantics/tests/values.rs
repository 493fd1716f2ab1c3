//! What instructions give. A row is some instructions with `|` between them, and what the last of them gives.

use super::machine::run;
use super::{code_of, read};
use crate::semantics::{Obstacle, Settings, compile};

const MODULE: &str = "
@g = global [64 x i8] zeroinitializer
@alias = alias i8, getelementptr (i8, ptr @g, i64 8)
declare ptr @same(ptr)
declare void @takes(ptr nonnull noundef)
declare float @sqrtf(float) memory(none)
declare float @fminf(float, float) memory(none)
declare float @other(float) memory(none)
declare i32 @personality(...)
";

#[track_caller]
fn check_with(settings: Settings, rows: &str) {
    let mut wrong = Vec::new();
    for (instructions, expected) in rows.lines().filter_map(|row| row.trim().split_once(" => ")) {
        let (before, last) = instructions.rsplit_once(" | ").unwrap_or(("", instructions));
        let function = |result: &str, end: &str| {
            let body = before.replace(" | ", "\n");
            read(&format!("{MODULE}define {result} @f(ptr %p) personality ptr @personality {{\n{body}\n{end}\n}}"))
        };
        let draft = function("void", &format!("{last}\nunreachable"));
        let ty = &draft.function("f").unwrap().insts.iter().nth_back(1).unwrap().ty.to_string();
        let end = if ty == "void" { format!("{last}\nret void") } else { format!("%r = {last}\nret {ty} %r") };
        let found = run(&code_of(&function(ty, &end), settings));
        if found != expected.replace("fine", "") {
            wrong.push(format!("{instructions} => {found}, not {expected}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[track_caller]
fn check(rows: &str) {
    check_with(Settings::default(), rows);
}

#[test]
fn integer_flags_make_poison() {
    check(
        "add nsw i8 126, 1 => 127
        add nsw i8 127, 1 => poison
        add nuw i8 127, 1 => -128
        add nuw i8 -1, 1 => poison
        sub nuw i8 1, 1 => 0
        sub nuw i8 0, 1 => poison
        mul nsw i8 -64, 2 => -128
        mul nsw i8 64, 2 => poison
        shl i8 1, 7 => -128
        shl i8 1, 8 => poison
        shl nsw i8 -1, 7 => -128
        shl nsw i8 1, 7 => poison
        shl nuw i8 2, 7 => poison
        lshr exact i8 4, 2 => 1
        lshr exact i8 5, 2 => poison
        or disjoint i8 1, 2 => 3
        or disjoint i8 3, 2 => poison
        and i8 poison, 0 => poison
        trunc nuw i16 255 to i8 => -1
        trunc nsw i16 255 to i8 => poison
        zext nneg i8 127 to i16 => 127
        zext nneg i8 -1 to i16 => poison
        uitofp nneg i8 -1 to float => poison
        icmp samesign ult i8 -2, -1 => true
        icmp samesign ult i8 1, -1 => poison",
    );
}

#[test]
fn divisions_trap() {
    check(
        "udiv i8 7, 2 => 3
        udiv i8 7, 0 => DivisionByZero
        udiv i8 poison, 1 => poison
        udiv i8 7, poison => PoisonDivisor
        udiv i8 7, undef => PoisonDivisor
        sdiv i8 -127, -1 => 127
        srem i8 -128, -1 => DivisionOverflow
        sdiv i8 poison, -1 => DivisionOverflow
        sdiv exact i8 -6, 3 => -2
        sdiv exact i8 7, 3 => poison
        call <2 x i8> @llvm.vp.udiv(<2 x i8> splat (i8 4), <2 x i8> <i8 2, i8 0>, <2 x i1> splat (i1 true), i32 1) => 2 poison
        call <2 x i8> @llvm.vp.udiv(<2 x i8> splat (i8 4), <2 x i8> <i8 2, i8 0>, <2 x i1> splat (i1 true), i32 2) => DivisionByZero",
    );
}

#[test]
fn poison_and_undef_stay_in_their_lanes() {
    check(
        "select i1 true, i8 1, i8 poison => 1
        select i1 poison, i8 1, i8 1 => poison
        freeze <3 x i8> <i8 1, i8 poison, i8 undef> => 1 any any
        shufflevector <2 x i8> <i8 1, i8 2>, <2 x i8> undef, <4 x i32> <i32 1, i32 undef, i32 poison, i32 2> => 2 poison poison undef
        extractelement <2 x i8> <i8 1, i8 2>, i32 1 => 2
        extractelement <2 x i8> <i8 1, i8 2>, i32 2 => poison
        %i = shl i128 1, 64 | extractelement <2 x i8> <i8 1, i8 2>, i128 %i => poison
        insertelement <2 x i8> zeroinitializer, i8 1, i32 2 => poison poison
        bitcast <4 x i8> <i8 1, i8 1, i8 poison, i8 0> to <2 x i16> => 257 poison
        bitcast <2 x i16> <i16 513, i16 poison> to <4 x i8> => 1 2 poison poison
        bitcast <4 x i1> <i1 true, i1 false, i1 true, i1 false> to i4 => 5",
    );
}

#[test]
fn addresses_keep_their_flags() {
    check(
        "getelementptr i32, ptr %p, i64 100 => p+400
        getelementptr inbounds i32, ptr %p, i64 16 => p+64
        getelementptr inbounds i32, ptr %p, i64 17 => poison
        getelementptr inbounds i32, ptr null, i64 0 => null
        getelementptr inbounds i32, ptr null, i64 1 => poison
        getelementptr i32, ptr %p, i8 -1 => p-4
        getelementptr nuw i8, ptr %p, i8 -1 => poison
        getelementptr nusw i8, ptr %p, i64 -4096 => null
        getelementptr nusw i8, ptr %p, i64 -4097 => poison
        getelementptr i8, ptr %p, i128 18446744073709551617 => p+1
        getelementptr nusw i8, ptr %p, i128 18446744073709551617 => poison
        getelementptr nuw i8, ptr %p, i128 18446744073709551616 => poison
        getelementptr inbounds [8 x i8], ptr %p, i64 8, i64 -1 => p+63
        getelementptr inbounds [8 x i8], ptr %p, i64 9, i64 -16 => poison
        getelementptr nusw [1 x i8], ptr null, i64 9223372036854775807, i64 -9223372036854775807 => null
        getelementptr nusw [1 x i8], ptr null, i64 9223372036854775807, i64 1 => poison
        getelementptr {i8, i32}, ptr %p, i64 1, i32 1 => p+12
        freeze ptr getelementptr inbounds (i8, ptr @g, i64 64) => p+64
        freeze ptr getelementptr inbounds (i8, ptr @g, i64 65) => any
        freeze ptr @alias => p+8
        ptrtoint ptr %p to i16 => 4096
        inttoptr i16 4097 to ptr => p+1
        call ptr @llvm.ptrmask(ptr @alias, i64 -16) => p+0",
    );
}

#[test]
fn accesses_touch_just_their_bytes() {
    check(
        "load <2 x i8>, ptr @alias, align 8 => 8 9
        load <2 x i8>, ptr @alias, align 16 => Misaligned
        load i8, ptr poison => PoisonAddress
        store <8 x i1> <i1 1, i1 0, i1 1, i1 0, i1 0, i1 0, i1 0, i1 0>, ptr %p | load <2 x i8>, ptr %p => 5 1
        store i24 -1, ptr %p | load <4 x i8>, ptr %p => -1 -1 -1 3
        store {i8, i16} {i8 7, i16 7}, ptr %p | load <5 x i8>, ptr %p => 7 undef 7 0 4
        store <{i8, i16}> <{i8 7, i16 7}>, ptr %p | load <4 x i8>, ptr %p => 7 7 0 3
        call <2 x i8> @llvm.masked.gather(<2 x ptr> <ptr @alias, ptr poison>, <2 x i1> <i1 1, i1 0>, <2 x i8> splat (i8 5)) => 8 5
        call <2 x i8> @llvm.masked.load(ptr %p, <2 x i1> <i1 1, i1 poison>, <2 x i8> poison) => PoisonMask
        call <2 x i8> @llvm.masked.load(ptr align 8 @alias, <2 x i1> <i1 0, i1 1>, <2 x i8> poison) => poison 9
        call <2 x i8> @llvm.masked.load(ptr align 16 @alias, <2 x i1> <i1 0, i1 1>, <2 x i8> poison) => PoisonAddress
        call <2 x i8> @llvm.masked.load(ptr align 16 @alias, <2 x i1> zeroinitializer, <2 x i8> poison) => poison poison
        call <2 x i8> @llvm.vp.merge(<2 x i1> <i1 1, i1 0>, <2 x i8> splat (i8 1), <2 x i8> splat (i8 2), i32 3) => 1 2
        call <2 x i1> @llvm.masked.sdiv(<2 x i1> splat (i1 1), <2 x i1> splat (i1 1), <2 x i1> zeroinitializer) => poison poison
        call <2 x i64> @llvm.vp.load(ptr align 1 @alias, <2 x i1> zeroinitializer, i32 3) => VectorLength
        call void @llvm.vp.store(<2 x i64> zeroinitializer, ptr align 1 @alias, <2 x i1> splat (i1 true), i32 1) => fine
        call void @llvm.vp.store(<2 x i64> zeroinitializer, ptr @alias, <2 x i1> splat (i1 true), i32 1) => PoisonAddress
        call void @llvm.memcpy(ptr %p, ptr @alias, i64 8, i1 false) | load i8, ptr %p => 8
        call void @llvm.memcpy(ptr %p, ptr @alias, i64 9, i1 false) => OverlappingCopy
        call void @llvm.memcpy(ptr %p, ptr %p, i64 9, i1 false) => fine
        call void @llvm.memmove(ptr @alias, ptr %p, i64 9, i1 false) | load <9 x i8>, ptr @alias, align 1 => 0 1 2 3 4 5 6 7 8
        call void @llvm.memset(ptr poison, i8 0, i64 0, i1 false) => fine
        call void @llvm.memset(ptr align 16 @alias, i8 0, i64 1, i1 false) => PoisonAddress
        %a = alloca i8 | store i8 1, ptr %a | call void @llvm.lifetime.start(ptr %a) | load i8, ptr %a => undef
        call void @llvm.lifetime.start(ptr poison) | load i8, ptr %p => 0",
    );
}

#[test]
fn a_broken_promise_is_poison_or_undefined() {
    check(
        "load i8, ptr @alias, !range !{i8 0, i8 2, i8 8, i8 9} => 8
        load i8, ptr @alias, !range !{i8 9, i8 8} => poison
        load i8, ptr @alias, !range !{i8 9, i8 8}, !noundef !{} => OutOfRange
        store i8 undef, ptr %p | load i8, ptr %p, !noundef !{} => OutOfRange
        store ptr %p, ptr %p | load ptr, ptr %p, !nonnull !{}, !align !{i64 4096}, !dereferenceable !{i64 64} => p+0
        store ptr null, ptr %p | load ptr, ptr %p, !nonnull !{} => poison
        store ptr @alias, ptr %p | load ptr, ptr %p, !align !{i64 16} => poison
        store ptr %p, ptr %p | load ptr, ptr %p, !dereferenceable !{i64 65} => Outside
        store ptr null, ptr %p | load ptr, ptr %p, !dereferenceable_or_null !{i64 65} => null
        store ptr %p, ptr %p | load ptr, ptr %p, !dereferenceable_or_null !{i64 65} => Outside
        store float 0.0, ptr %p | load float, ptr %p, !nofpclass !{i32 32} => 0.0
        store float 0.0, ptr %p | load float, ptr %p, !nofpclass !{i32 64} => poison
        call nofpclass(nan ninf) float @llvm.fabs(float 0xFFF0000000000000) => inf
        call nofpclass(inf) float @llvm.fabs(float 0xFFF0000000000000) => poison
        call float @llvm.fabs(float nofpclass(nnorm) -1.0) => poison
        call range(i8 0, 4) i8 @llvm.ctpop(i8 7) => 3
        call range(i8 0, 3) i8 @llvm.ctpop(i8 7), !range !{i8 0, i8 9} => poison
        call void @takes(ptr %p) => fine
        call void @takes(ptr null) => OutOfRange
        call void @llvm.assume(i1 false) => Assumption
        call void @llvm.assume(i1 true) [\"nonnull\"(ptr %p), \"noundef\"(i8 0), \"align\"(ptr @alias, i64 16, i64 8)] => fine
        call void @llvm.assume(i1 true) [\"nonnull\"(ptr null)] => OutOfRange
        call void @llvm.assume(i1 true) [\"noundef\"(i8 undef)] => OutOfRange
        call void @llvm.assume(i1 true) [\"align\"(ptr @alias, i64 16)] => OutOfRange
        call void @llvm.assume(i1 true) [\"dereferenceable\"(ptr %p, i64 64)] => fine
        call void @llvm.assume(i1 true) [\"dereferenceable\"(ptr %p, i64 65)] => Outside
        call void @llvm.assume(i1 true) [\"ignore\"(ptr poison)] => fine",
    );
}

#[test]
fn a_function_is_held_to_its_own_header() {
    let rows = [
        ("range(i8 0, 2) i8 @f() {ret i8 1}", "1"),
        ("range(i8 0, 1) i8 @f() {ret i8 1}", "poison"),
        ("noundef i8 @f() {ret i8 poison}", "OutOfRange"),
        ("i8 @f(i8 range(i8 1, 2) %zero) {ret i8 %zero}", "poison"),
        ("ptr @f(ptr dereferenceable(64) align 4096 %p) {ret ptr %p}", "p+0"),
        ("ptr @f(ptr align 8192 %p) {ret ptr %p}", "poison"),
        ("ptr @f(ptr dereferenceable(65) %p) {ret ptr %p}", "Outside"),
    ];
    for (function, expected) in rows {
        assert_eq!(run(&code_of(&read(&format!("define {function}")), Settings::default())), expected, "{function}");
    }
}

#[test]
fn minima_differ_on_nans() {
    check(
        "freeze float 0x7FF4000000000000 => sNaN
        freeze <3 x half> <half 0xH7D00, half +snan(0x100), half -nan(0x1)> => sNaN sNaN NaN
        fneg float f0x7FA00000 => sNaN
        fadd float 0x7FF4000000000000, 1.0 => NaN
        call float @llvm.minnum(float 0x7FF8000000000000, float 1.0) => 1.0
        call float @llvm.minnum(float 0x7FF4000000000000, float 1.0) => NaN
        call float @llvm.minimumnum(float 0x7FF4000000000000, float 1.0) => 1.0
        call float @llvm.maximumnum(float 1.0, float 0x7FF4000000000000) => 1.0
        call float @llvm.minimum(float 0x7FF8000000000000, float 1.0) => NaN
        call float @llvm.minnum(float 0.0, float -0.0) => -0.0
        call float @llvm.maximumnum(float -0.0, float 0.0) => 0.0
        call float @fminf(float 0.0, float -0.0) => ~-0.0
        call float @llvm.vector.reduce.fmax(<2 x float> <float 0x7FF8000000000000, float 2.0>) => 2.0
        call float @llvm.vector.reduce.fmaximum(<2 x float> <float 0x7FF8000000000000, float 2.0>) => NaN",
    );
}

#[test]
fn a_float_flag_acts_on_its_own_operation() {
    check(
        "fadd nnan float 0x7FF0000000000000, 1.0 => inf
        fadd ninf float 0x7FF0000000000000, 1.0 => poison
        fdiv nnan float 0.0, 0.0 => poison
        fcmp nnan uno float 0x7FF8000000000000, 1.0 => poison
        fptrunc ninf double 1.0e300 to float => poison
        select nnan i1 true, float 1.0, float 0x7FF8000000000000 => 1.0
        select nnan i1 false, float 1.0, float 0x7FF8000000000000 => poison
        %c = fcmp nsz olt float 0.0, 1.0 | select i1 %c, float 0.0, float 1.0 => 0.0
        %c = fcmp olt float 0.0, 1.0 | select nsz i1 %c, float 0.0, float 1.0 => ~0.0
        %a = fadd fast float 1.0, 1.0 | fadd float 1.0, 1.0 => 2.0
        br label %b | b: | phi ninf float [0x7FF8000000000000, %0] => NaN
        br label %b | b: | phi nnan float [0x7FF8000000000000, %0] => poison
        call nnan float @other(float 0x7FF8000000000000) => poison
        call nnan <2 x float> @llvm.vector.reverse(<2 x float> <float 0x7FF8000000000000, float 1.0>) => 1.0 poison
        call nnan float @llvm.vector.reduce.fmax(<1 x float> <float 0x7FF8000000000000>) => poison
        call float @llvm.fmuladd(float 2.0, float 3.0, float 1.0) => ~7.0
        call float @llvm.fma(float 2.0, float 3.0, float 1.0) => 7.0",
    );
}

#[test]
fn the_target_puts_its_flags_to_use() {
    check_with(
        Settings { uses_freedom: true, is_target: true, ..Settings::default() },
        "fadd nsz float 0.0, 0.0 => -0.0
        %a = fadd float 1.0, 0x4340000000000000 | fadd reassoc float %a, 0xC340000000000000 => 0.0
        %a = fadd reassoc float 1.0, 0x4340000000000000 | fadd reassoc float %a, 0xC340000000000000 => 1.0
        %a = fmul float 4097.0, 4097.0 | fsub contract float %a, 16785408.0 => 0.0
        %a = fmul contract float 4097.0, 4097.0 | fsub contract float %a, 16785408.0 => 1.0
        call float @llvm.fmuladd(float 4097.0, float 4097.0, float -16785408.0) => 1.0",
    );
}

#[test]
fn conversions_and_intrinsics_know_their_ranges() {
    check(
        "fptosi float 127.5 to i8 => 127
        fptosi float 128.0 to i8 => poison
        fptoui float -0.5 to i8 => 0
        fptoui float -1.0 to i8 => poison
        call i8 @llvm.fptosi.sat(float 128.0) => 127
        call i32 @llvm.lrint(float 2.5) => 2
        call i32 @llvm.lround(float 1.0e10) => any
        call {float, i32} @llvm.frexp(float 8.0) => 0.5 4
        call float @sqrtf(float 4.0) => 2.0
        call i8 @llvm.abs(i8 -128, i1 false) => -128
        call i8 @llvm.abs(i8 -128, i1 true) => poison
        call i8 @llvm.ctlz(i8 0, i1 false) => 8
        call i8 @llvm.cttz(i8 0, i1 true) => poison
        call i8 @llvm.fshl(i8 1, i8 -128, i8 9) => 3
        call i8 @llvm.ssub.sat(i8 0, i8 -128) => 127
        call {i8, i1} @llvm.umul.with.overflow(i8 16, i8 16) => 0 true
        call <4 x i1> @llvm.get.active.lane.mask(i8 -3, i8 -1) => true true false false
        call i32 @llvm.experimental.get.vector.length(i64 5, i32 4, i1 false) => 3",
    );
}

#[test]
fn what_is_not_modelled_still_runs() {
    check(
        "freeze i130 -2 => -2 -1
        add <2 x i256> <i256 poison, i256 0>, zeroinitializer => poison poison 1 1
        bitcast x86_fp80 zeroinitializer to i80 => 0
        atomicrmw add ptr %p, i8 1 seq_cst => 1
        call i8 asm \"nop\", \"=r\"() => 1
        call i8 @llvm.smax(i8 7, i16 7) => 1
        invoke noundef nonnull ptr @same(ptr %p) to label %a unwind label %b | a: | unreachable | b: | landingpad i8 cleanup => 1
        invoke ptr @same(ptr %p) nounwind to label %a unwind label %b | a: | unreachable | b: | landingpad i8 cleanup => Unreachable
        indirectbr ptr %p, [label %a, label %b] | a: | unreachable | b: | freeze i8 7 => 7",
    );
}

#[test]
fn an_absurd_type_is_refused() {
    for ty in ["<4294967295 x i8>", "<vscale x 4294967295 x i8>", "[4294967296 x [4294967296 x {}]]", "i8388608"] {
        let module = read(&format!("define {ty} @f({ty} %x) {{\n%y = freeze {ty} undef\nret {ty} %y\n}}"));
        let code = compile(&module, module.function("f").unwrap(), Settings::default()).unwrap();
        assert!(matches!(code.obstacles[..], [Obstacle::Type(_)]) && code.registers < 8, "{ty}");
    }
}
