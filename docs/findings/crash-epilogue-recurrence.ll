; RUN: opt-23 -passes=loop-vectorize -mtriple=aarch64-linux-gnu -epilogue-vectorization-force-VF=2 -disable-output %s
;
; Found: a crash
; Compiler: LLVM version 23.1.3
; the compiler crashed: signal: 11 (SIGSEGV)
; not confirmed on a CPU: there is no code to run
;
; Pass to blame: what ran after the last plan, which is the one after VPlanTransforms::addIterationCountCheckBlock

define i64 @f(i32 %k) {
entry:
  br label %loop

loop:
  %i3 = phi i32 [ 0, %entry ], [ %v4, %loop ]
  %i8 = phi i32 [ 2147483638, %entry ], [ %v9, %loop ]
  %last10 = phi i64 [ 1, %entry ], [ %v25, %loop ]
  %v4 = add i32 %i3, 1
  %is5 = icmp ne i32 %v4, %k
  %v9 = add nuw i32 %i8, %k
  %v18 = sext i32 %i8 to i64
  %at19 = getelementptr i16, ptr null, i64 %v18
  %x20 = load i16, ptr %at19, align 2
  %v21 = sext i16 %x20 to i64
  store i64 %v21, ptr null, align 8
  %v25 = sext i32 %i3 to i64
  br i1 %is5, label %loop, label %exit

exit:
  ret i64 0
}
