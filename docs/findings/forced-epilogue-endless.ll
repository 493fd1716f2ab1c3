; RUN: opt-23 -passes=loop-vectorize -force-vector-interleave=3 -epilogue-vectorization-force-VF=2 -S %s | vplanck equiv %s -
;
; Found: wrong code with undefined behaviour
; Compiler: LLVM version 23.1.3
; the vector code does not finish
;   trip count: 257
;   input: %k = 257
;   produced by `br i1 %1, label %vec.epilog.middle.block, label %vec.epilog.vector.body`
; not confirmed on a CPU: it shows only as poison or undefined behaviour, or on an input that `main` cannot set up
;
; Pass to blame: a pass that the log does not name, which ran before `printFinalVPlan`, or an earlier one: no plan just before is known to be right

define i64 @f(i32 %k) {
entry:
  br label %loop

loop:
  %i4 = phi i32 [ 0, %entry ], [ %v5, %loop ]
  %v5 = add i32 %i4, 1
  %is6 = icmp ult i32 %v5, %k
  br i1 %is6, label %loop, label %exit

exit:
  ret i64 0
}
