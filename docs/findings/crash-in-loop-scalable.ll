; RUN: opt-23 -passes=loop-vectorize -mtriple=aarch64-linux-gnu -mattr=+sve2 -prefer-inloop-reductions -disable-output %s
;
; Found: a crash
; Compiler: LLVM version 23.1.3
; the compiler crashed: LLVM ERROR: Cannot implicitly convert a scalable size to a fixed-width size in `TypeSize::operator ScalarTy()`
; not confirmed on a CPU: there is no code to run
;
; Pass to blame: what ran after the last plan, which is the one after VPlanTransforms::optimizeInductionLiveOutUsers

define i64 @f(i64 %n, i32 %k) {
entry:
  br label %loop

loop:
  %i3 = phi i64 [ %n, %entry ], [ %v4, %loop ]
  %sum8 = phi i64 [ 0, %entry ], [ %v26, %loop ]
  %v4 = add nsw i64 %i3, -1
  %is5 = icmp sgt i64 %v4, 0
  %v21 = zext i32 %k to i64
  %v26 = add i64 %sum8, %v21
  br i1 %is5, label %loop, label %exit

exit:
  ret i64 %v26
}
