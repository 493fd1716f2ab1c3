; RUN: sed -e '/^target /d' -e 's/"target-/"was-target-/g' -e 's/"tune-/"was-tune-/g' %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
; RUN: opt-23 -passes=loop-vectorize -mtriple=x86_64-linux-gnu -epilogue-vectorization-force-VF=2 -S %s | sed -e '/^target /d' -e 's/"target-/"was-target-/g' -e 's/"tune-/"was-tune-/g' | clang-23 -x ir - -O0 -w -lm -o %t && %t
;
; Found: wrong code with an access out of bounds, in a loop with a load and a store, accesses of several sizes
; Compiler: LLVM version 23.1.3
; the vector code has undefined behaviour: an access of 4 byte(s) at %b + 12, which is out of bounds
;   trip count: 2
;   input: %n = 2
;   input: read from %b on: 11.5, 5.0
;   produced by lane 3 of `load <4 x float>, ptr %11, align 4`
; confirmed by `clang-23` and a native run: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: `VPlan::execute`, or the code around it: the last plan is right

define i64 @f(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  br label %loop

loop:
  %i4 = phi i64 [ 0, %entry ], [ %v5, %join24 ]
  %v5 = add i64 %i4, 1
  %is6 = icmp eq i64 %v5, %n
  %v25 = mul nsw i64 %i4, 2
  %at26 = getelementptr inbounds float, ptr %b, i64 %v25
  %x27 = load float, ptr %at26, align 4
  %is28 = fcmp nnan nsz ogt float %x27, 2.0
  %v29 = zext i1 %is28 to i32
  switch i32 %v29, label %arm22 [ i32 0, label %arm23 i32 -1, label %arm22 ]

arm22:
  br label %join24

arm23:
  br label %join24

join24:
  %v34 = phi i64 [ 1, %arm22 ], [ 0, %arm23 ]
  store i64 %v34, ptr %a, align 8
  br i1 %is6, label %exit, label %loop, !llvm.loop !0

exit:
  ret i64 0
}

!0 = distinct !{!0, !2}
!2 = !{!"llvm.loop.interleave.count", i32 4}

@witness.data0 = internal global { [8 x i8], [65536 x i8] } { [8 x i8] c"\55\55\55\55\55\55\55\55", [65536 x i8] zeroinitializer }, align 16
@witness.wanted0 = internal constant [8 x i8] c"\01\00\00\00\00\00\00\00"
@witness.data1 = internal global { [12 x i8], [65536 x i8] } { [12 x i8] c"\00\00\38\41\00\00\38\41\00\00\A0\40", [65536 x i8] zeroinitializer }, align 16
@witness.pages = internal global [131072 x i8] zeroinitializer, align 4096
declare i32 @mprotect(ptr, i64, i32)
@witness.wanted1 = internal constant [12 x i8] c"\00\00\38\41\00\00\38\41\00\00\A0\40"
declare i32 @memcmp(ptr, ptr, i64)
declare ptr @memcpy(ptr, ptr, i64)

define i32 @main() {
  call i32 @mprotect(ptr getelementptr (i8, ptr @witness.pages, i64 65536), i64 4096, i32 0)
  call ptr @memcpy(ptr getelementptr (i8, ptr @witness.pages, i64 65524), ptr @witness.data1, i64 12)
  %result = call i64 @"f"(ptr @witness.data0, ptr getelementptr (i8, ptr @witness.pages, i64 65524), i64 2)
  %wrong0 = icmp ne i64 %result, 0
  %order0 = call i32 @memcmp(ptr @witness.data0, ptr @witness.wanted0, i64 8)
  %differs0 = icmp ne i32 %order0, 0
  %wrong1 = or i1 %wrong0, %differs0
  %order1 = call i32 @memcmp(ptr getelementptr (i8, ptr @witness.pages, i64 65524), ptr @witness.wanted1, i64 12)
  %differs1 = icmp ne i32 %order1, 0
  %wrong2 = or i1 %wrong1, %differs1
  %status = zext i1 %wrong2 to i32
  ret i32 %status
}
