; RUN: sed -e '/^target /d' -e 's/"target-/"was-target-/g' -e 's/"tune-/"was-tune-/g' %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
; RUN: clang-23 -O2 --target=aarch64-linux-gnu -w -S -emit-llvm -o - %s | sed -e '/^target /d' -e 's/"target-/"was-target-/g' -e 's/"tune-/"was-tune-/g' | clang-23 -x ir - -O0 -w -lm -o %t && %t
;
; Found: wrong code with a wrong value
; Compiler: clang version 23.1.3
; Flags of opt: '-passes=default<O2>'
; Default flags reach it: `clang-23 -O2 --target=aarch64-linux-gnu`
; the `i64` at %a + 8 is untouched after the scalar code, and -2040 after the vector code
;   trip count: 33
;   input: %n = 9223372036854775748
;   produced by lane 1 of `store <8 x i64> %simplifycfg.merge37, ptr %a, align 8`
; confirmed by `clang-23` and a native run: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: `loop-vectorize`, whose output is not valid IR

target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32"
target triple = "aarch64-unknown-linux-gnu"

define i64 @f(ptr %a, i64 %n) "target-cpu"="generic" "target-features"="+fp-armv8,+neon,+outline-atomics,+v8a,-fmv" {
entry:
  %v1 = add i64 1, 33
  br label %loop

loop:
  %i2 = phi i64 [ 1, %entry ], [ %v3, %new.b1 ]
  %v3 = add i64 %i2, 1
  %is4 = icmp eq i64 %v3, %v1
  %v17 = call { i64, i1 } @llvm.smul.with.overflow.i64(i64 %n, i64 %i2)
  %v18 = extractvalue { i64, i1 } %v17, 0
  %is19 = extractvalue { i64, i1 } %v17, 1
  br i1 %is19, label %new.b0, label %new.b1

new.b0:
  store i64 %v18, ptr %a, align 8
  br label %new.b1

new.b1:
  br i1 %is4, label %exit, label %loop, !llvm.loop !0

exit:
  ret i64 0
}

!0 = distinct !{!0, !1, !2, !3, !4}
!1 = !{!"llvm.loop.vectorize.width", i32 8}
!2 = !{!"llvm.loop.interleave.count", i32 2}
!3 = !{!"llvm.loop.vectorize.predicate.enable", i1 true}
!4 = !{!"llvm.loop.vectorize.enable", i1 true}
declare { i64, i1 } @llvm.smul.with.overflow.i64(i64, i64)

@witness.data0 = internal global { [64 x i8], [65536 x i8] } { [64 x i8] c"\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55", [65536 x i8] zeroinitializer }, align 16
@witness.wanted0 = internal constant [64 x i8] c"\44\F8\FF\FF\FF\FF\FF\7F\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55"
declare i32 @memcmp(ptr, ptr, i64)

define i32 @main() noinline optnone {
  %result = call i64 @"f"(ptr @witness.data0, i64 9223372036854775748)
  %wrong0 = icmp ne i64 %result, 0
  %order0 = call i32 @memcmp(ptr @witness.data0, ptr @witness.wanted0, i64 64)
  %differs0 = icmp ne i32 %order0, 0
  %wrong1 = or i1 %wrong0, %differs0
  %status = zext i1 %wrong1 to i32
  ret i32 %status
}
