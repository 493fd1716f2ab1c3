; RUN: cat %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
; RUN: opt-23 -passes=loop-vectorize -prefer-inloop-reductions -force-vector-width=2 -S %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
;
; Found: wrong code with a wrong value, in a loop with a reduction
; Compiler: LLVM version 23.1.3
; the result is 1 after the scalar code, and 0 after the vector code
;   trip count: 2
;   input: %n = 2
;   input: %k = 0
; confirmed by `clang-23` and a native run: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: the building of the plan, or the legality check: the first plan that runs iterations together, after VPlanTransforms::clearReductionWrapFlags, is already wrong

define i64 @f(ptr noalias %a, ptr noalias %b, ptr noalias %c, ptr noalias %d, ptr noalias %e, i64 %n, i32 %k) {
entry:
  br label %loop

loop:
  %i2 = phi i64 [ %n, %entry ], [ %v3, %join13 ]
  %sum9 = phi i8 [ 1, %entry ], [ %v16, %join13 ]
  %v3 = add i64 %i2, -1
  %is4 = icmp eq i64 %v3, 0
  br i1 false, label %then12, label %join13

then12:
  %v15 = mul i8 %sum9, 0
  br label %join13

join13:
  %v16 = phi i8 [ %v15, %then12 ], [ %sum9, %loop ]
  br i1 %is4, label %exit, label %loop

exit:
  %v17 = sext i8 %v16 to i64
  ret i64 %v17
}

@witness.data0 = internal global { [1 x i8], [65536 x i8] } { [1 x i8] c"\55", [65536 x i8] zeroinitializer }, align 16
@witness.wanted0 = internal constant [1 x i8] c"\55"
@witness.data1 = internal global { [0 x i8], [65536 x i8] } { [0 x i8] c"", [65536 x i8] zeroinitializer }, align 16
@witness.data2 = internal global { [0 x i8], [65536 x i8] } { [0 x i8] c"", [65536 x i8] zeroinitializer }, align 16
@witness.data3 = internal global { [1 x i8], [65536 x i8] } { [1 x i8] c"\55", [65536 x i8] zeroinitializer }, align 16
@witness.wanted3 = internal constant [1 x i8] c"\55"
@witness.data4 = internal global { [1 x i8], [65536 x i8] } { [1 x i8] c"\55", [65536 x i8] zeroinitializer }, align 16
@witness.wanted4 = internal constant [1 x i8] c"\55"
declare i32 @memcmp(ptr, ptr, i64)

define i32 @main() {
  %result = call i64 @"f"(ptr getelementptr (i8, ptr @witness.data0, i64 1), ptr @witness.data1, ptr @witness.data2, ptr getelementptr (i8, ptr @witness.data3, i64 1), ptr getelementptr (i8, ptr @witness.data4, i64 1), i64 2, i32 0)
  %wrong0 = icmp ne i64 %result, 1
  %order0 = call i32 @memcmp(ptr @witness.data0, ptr @witness.wanted0, i64 1)
  %differs0 = icmp ne i32 %order0, 0
  %wrong1 = or i1 %wrong0, %differs0
  %order3 = call i32 @memcmp(ptr @witness.data3, ptr @witness.wanted3, i64 1)
  %differs3 = icmp ne i32 %order3, 0
  %wrong2 = or i1 %wrong1, %differs3
  %order4 = call i32 @memcmp(ptr @witness.data4, ptr @witness.wanted4, i64 1)
  %differs4 = icmp ne i32 %order4, 0
  %wrong3 = or i1 %wrong2, %differs4
  %status = zext i1 %wrong3 to i32
  ret i32 %status
}
