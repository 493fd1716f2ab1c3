; RUN: opt-23 -passes=loop-vectorize -force-vector-width=2 -S %s | vplanck check -
;
; Found: a crash
; Compiler: LLVM version 23.1.3
; the compiler's output breaks `type-mismatch`
; `%5` has type `<2 x i16>`, but is used as `i16`
; not confirmed on a CPU: there is no code to run
;
; Pass to blame: what ran after the last plan, which is the one after printFinalVPlan

define i64 @f(i64 %n) {
entry:
  br label %loop

loop:
  %indvars.iv = phi i64 [ 0, %entry ], [ %indvars.iv.next, %join15 ]
  %indvars.iv.next = add nuw nsw i64 %indvars.iv, 2
  %is6.not = icmp samesign ugt i64 %indvars.iv.next, %n
  br i1 true, label %then14, label %join15

then14:
  %v20 = tail call { i16, i1 } @llvm.umul.with.overflow.i16(i16 1, i16 -2)
  %v21 = extractvalue { i16, i1 } %v20, 0
  %is22 = extractvalue { i16, i1 } %v20, 1
  %v23 = select i1 false, i16 -2, i16 %v21
  store i16 %v23, ptr null, align 2
  br label %join15

join15:
  br i1 %is6.not, label %after, label %loop

after:
  ret i64 0
}

declare { i16, i1 } @llvm.umul.with.overflow.i16(i16, i16) #2
attributes #2 = { mustprogress nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
