; RUN: lli-22 %s
; RUN: opt-22 -passes=loop-vectorize -prefer-predicate-over-epilogue=predicate-else-scalar-epilogue -prefer-inloop-reductions -force-vector-interleave=2 -S %s | lli-22
;
; Found: wrong code
; the result is 1 after the scalar code, and 2 after the vector code
;   trip count: 1
;   input: %n = 0
;   input: %k = 0
; confirmed by `lli`: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: the building of the plan, or the legality check: the first plan that runs iterations together, before VPlanTransforms::clearReductionWrapFlags, is already wrong

source_filename = "loop.ll"
define i64 @f(ptr noalias %a, ptr noalias %b, ptr noalias %c, i64 %n, i32 %k) {
entry:
  %v1 = trunc i64 %n to i8
  br label %loop

loop:                                             ; preds = %loop, %entry
  %i4 = phi i8 [ 0, %entry ], [ %v5, %loop ]
  %sum10 = phi i64 [ 0, %entry ], [ %v27, %loop ]
  %v5 = add i8 %i4, -1
  %is6 = icmp ne i8 %i4, %v1
  %v22 = add i64 %sum10, 0
  %v27 = add i64 %v22, 1
  br i1 %is6, label %loop, label %exit

exit:                                             ; preds = %loop
  ret i64 %v27
}

@witness.data0 = internal global { [0 x i8], [65536 x i8] } { [0 x i8] c"", [65536 x i8] zeroinitializer }, align 16
@witness.data1 = internal global { [0 x i8], [65536 x i8] } { [0 x i8] c"", [65536 x i8] zeroinitializer }, align 16
@witness.data2 = internal global { [0 x i8], [65536 x i8] } { [0 x i8] c"", [65536 x i8] zeroinitializer }, align 16

define i32 @main() {
  %result = call i64 @"f"(ptr @witness.data0, ptr @witness.data1, ptr @witness.data2, i64 0, i32 0)
  %wrong0 = icmp ne i64 %result, 1
  %status = zext i1 %wrong0 to i32
  ret i32 %status
}
