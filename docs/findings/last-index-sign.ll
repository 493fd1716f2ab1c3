; RUN: cat %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
; RUN: opt-23 -passes=loop-vectorize -force-vector-width=2 -S %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
;
; Found: wrong code with a wrong value, in a loop with a minimum or maximum
; Compiler: LLVM version 23.1.3
; the result is -18 after the scalar code, and -21 after the vector code
;   trip count: 33
;   input: %k = -3
;   input: read from %b + 80 on: -4, -1, -4, -2, 7, -4, 0, -2, 7, 0, 2, 1, 0, 7, 7, -2, 3, -1, 1, -4, 1, 1, 4, 3, ...
; confirmed by `clang-23` and a native run: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: `VPlanTransforms::optimizeFindIVReductions`, whose plan is wrong; no earlier one can be run

define i64 @f(ptr %b, i32 %k) {
entry:
  %v5 = sext i32 %k to i64
  br label %loop

loop:
  %i1 = phi i64 [ 33, %entry ], [ %v2, %loop ]
  %sum4 = phi i64 [ 0, %entry ], [ %v13, %loop ]
  %v2 = add nsw i64 %i1, -1
  %is3.not = icmp eq i64 %v2, 0
  %v6 = mul i64 %i1, %v5
  %at7 = getelementptr [8 x i8], ptr %b, i64 %i1
  %x8 = load i64, ptr %at7, align 8
  %is12.not = icmp sgt i64 %x8, 0
  %v13 = select i1 %is12.not, i64 %v6, i64 %sum4
  br i1 %is3.not, label %after, label %loop

after:
  ret i64 %v13
}

@witness.data0 = internal global { [272 x i8], [65536 x i8] } { [272 x i8] c"\55\55\55\55\55\55\55\55\FD\FF\FF\FF\FF\FF\FF\FF\FC\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FE\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\03\00\00\00\00\00\00\00\06\00\00\00\00\00\00\00\02\00\00\00\00\00\00\00\FC\FF\FF\FF\FF\FF\FF\FF\FC\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FC\FF\FF\FF\FF\FF\FF\FF\FE\FF\FF\FF\FF\FF\FF\FF\07\00\00\00\00\00\00\00\FC\FF\FF\FF\FF\FF\FF\FF\00\00\00\00\00\00\00\00\FE\FF\FF\FF\FF\FF\FF\FF\07\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\02\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\07\00\00\00\00\00\00\00\07\00\00\00\00\00\00\00\FE\FF\FF\FF\FF\FF\FF\FF\03\00\00\00\00\00\00\00\FF\FF\FF\FF\FF\FF\FF\FF\01\00\00\00\00\00\00\00\FC\FF\FF\FF\FF\FF\FF\FF\01\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\04\00\00\00\00\00\00\00\03\00\00\00\00\00\00\00", [65536 x i8] zeroinitializer }, align 16
@witness.wanted0 = internal constant [272 x i8] c"\55\55\55\55\55\55\55\55\FD\FF\FF\FF\FF\FF\FF\FF\FC\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FE\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\03\00\00\00\00\00\00\00\06\00\00\00\00\00\00\00\02\00\00\00\00\00\00\00\FC\FF\FF\FF\FF\FF\FF\FF\FC\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FC\FF\FF\FF\FF\FF\FF\FF\FE\FF\FF\FF\FF\FF\FF\FF\07\00\00\00\00\00\00\00\FC\FF\FF\FF\FF\FF\FF\FF\00\00\00\00\00\00\00\00\FE\FF\FF\FF\FF\FF\FF\FF\07\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\02\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\07\00\00\00\00\00\00\00\07\00\00\00\00\00\00\00\FE\FF\FF\FF\FF\FF\FF\FF\03\00\00\00\00\00\00\00\FF\FF\FF\FF\FF\FF\FF\FF\01\00\00\00\00\00\00\00\FC\FF\FF\FF\FF\FF\FF\FF\01\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\04\00\00\00\00\00\00\00\03\00\00\00\00\00\00\00"
declare i32 @memcmp(ptr, ptr, i64)

define i32 @main() {
  %result = call i64 @"f"(ptr @witness.data0, i32 -3)
  %wrong0 = icmp ne i64 %result, -18
  %order0 = call i32 @memcmp(ptr @witness.data0, ptr @witness.wanted0, i64 272)
  %differs0 = icmp ne i32 %order0, 0
  %wrong1 = or i1 %wrong0, %differs0
  %status = zext i1 %wrong1 to i32
  ret i32 %status
}
