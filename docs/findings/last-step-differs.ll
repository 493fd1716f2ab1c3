; RUN: cat %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
; RUN: opt-23 -passes=loop-vectorize -force-vector-width=2 -S %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
;
; Found: wrong code with a wrong value
; Compiler: LLVM version 23.1.3
; Flags of opt: -passes=loop-vectorize -force-vector-width=2
; Default flags do not show it in this function
; the result is 30 after the old code, and 16 after the new code
;   trip count: 16
; confirmed by `clang-23` and a native run: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: the building of the plan, or the legality check: the first plan that runs iterations together, after VPlanTransforms::createHeaderPhiRecipes, is already wrong

define i64 @f() {
entry:
  br label %loop

loop:
  %i1 = phi i64 [ 0, %entry ], [ %v2, %loop ]
  %i9 = phi i7 [ 0, %entry ], [ %v10, %loop ]
  %v2 = add i64 %i1, 1
  %is3 = icmp ne i64 %v2, 16
  %new.02 = select i1 %is3, i7 1, i7 %i9
  %v10 = add i7 %i9, %new.02
  br i1 %is3, label %loop, label %exit

exit:
  %v19 = sext i7 %v10 to i64
  ret i64 %v19
}


define i32 @main() noinline optnone {
  %result = call i64 @"f"()
  %wrong0 = icmp ne i64 %result, 30
  %status = zext i1 %wrong0 to i32
  ret i32 %status
}
