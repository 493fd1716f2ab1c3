; RUN: opt-23 -passes=loop-vectorize -force-vector-width=2 -S %s | vplanck equiv %s - --reorder-floats
;
; Found: wrong code with poison, in a loop with a reduction
; Compiler: LLVM version 23.1.3
; the result is 1 after the scalar code, and 0 after the vector code
;   trip count: 255
; not confirmed on a CPU: it shows only as poison or undefined behaviour, or on an input that `main` cannot set up
;
; Pass to blame: the building of the plan, or the legality check: the first plan that runs iterations together, after VPlanTransforms::clearReductionWrapFlags, is already wrong

define i64 @f() {
entry:
  br label %loop

loop:
  %i1 = phi i64 [ 255, %entry ], [ %v2, %loop ]
  %pick7 = phi i64 [ 0, %entry ], [ %v15, %loop ]
  %v2 = add i64 %i1, -1
  %is3 = icmp eq i64 %v2, 0
  %new3.v = sub i64 3, %v2
  %v8 = lshr i64 1, %new3.v
  %is10 = icmp slt i64 %v8, 1
  %v15 = select i1 %is10, i64 %pick7, i64 1
  br i1 %is3, label %exit, label %loop

exit:
  ret i64 %v15
}
