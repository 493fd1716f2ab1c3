; RUN: cat %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
; RUN: opt-23 -passes=loop-vectorize -prefer-inloop-reductions -force-vector-width=2 -S %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
;
; Found: wrong code with a wrong value, in a loop with a reduction, an in-loop reduction
; Compiler: LLVM version 23.1.3
; the result is 0 after the scalar code, and -2 after the vector code
;   trip count: 2
;   input: %n = 4
; confirmed by `clang-23` and a native run: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: the building of the plan, or the legality check: the first plan that runs iterations together, after VPlanTransforms::clearReductionWrapFlags, is already wrong

define i64 @f(i64 %n) {
entry:
  br label %loop

loop:
  %i3 = phi i64 [ 0, %entry ], [ %v4, %join15 ]
  %sum6 = phi i32 [ 0, %entry ], [ %v30, %join15 ]
  %v4 = add nuw nsw i64 %i3, 3
  %is5 = icmp slt i64 %v4, %n
  %v12 = sub i32 %sum6, 1
  br i1 false, label %arm13, label %arm14

arm13:
  br label %join15

arm14:
  br label %join15

join15:
  %v30 = phi i32 [ %v12, %arm13 ], [ %sum6, %arm14 ]
  br i1 %is5, label %loop, label %exit

exit:
  %v45 = sext i32 %v30 to i64
  ret i64 %v45
}


define i32 @main() {
  %result = call i64 @"f"(i64 4)
  %wrong0 = icmp ne i64 %result, 0
  %status = zext i1 %wrong0 to i32
  ret i32 %status
}
