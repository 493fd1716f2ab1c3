; RUN: opt-23 -passes=loop-vectorize -force-vector-width=2 -S %s | vplanck equiv %s - --reorder-floats
;
; Found: wrong code with poison
; Compiler: LLVM version 23.1.3
; the result is 1 after the scalar code, and poison after the vector code
;   trip count: 4
;   input: %n = 4
;   input: %k = 2
; not confirmed on a CPU: it shows only as poison or undefined behaviour, or on an input that `main` cannot set up
;
; Pass to blame: the building of the plan, or the legality check: the first plan that runs iterations together, after VPlanTransforms::createHeaderPhiRecipes, is already wrong

define i64 @f(i64 %n, i32 %k) {
entry:
  %v5 = trunc i32 %k to i2
  br label %loop

loop:
  %i2 = phi i64 [ %n, %entry ], [ %v3, %loop ]
  %i6 = phi i2 [ %v5, %entry ], [ %v7, %loop ]
  %v3 = add nsw i64 %i2, -1
  %is4.not = icmp eq i64 %v3, 0
  %v7 = add nsw i2 %i6, 1
  %v15 = sext i2 %i6 to i32
  br i1 %is4.not, label %exit, label %loop

exit:
  %v52 = zext i32 %v15 to i64
  ret i64 %v52
}
