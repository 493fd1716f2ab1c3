; RUN: opt-22 -passes=loop-vectorize -enable-interleaved-mem-accesses -S %s | vplanck equiv %s -
;
; Found: wrong code, in a loop with a recurrence and an interleave group
; the live-out %last8.lcssa is 1 after the scalar code, and 13 after the vector code
;   trip count: 6912
;   input: %k = -2147476726
;   input: read from %b + 44 on: 14, 1, 21, 9, 12, 8, 19, 13, 13, 16, 16, 1, 2, 11, 12, 1, 3, 23, 21, 14, 21, 5, 3, 14, ...
; not confirmed on a CPU: it shows only as poison or undefined behaviour, or on an input that `main` cannot set up
;
; Pass to blame: `VPlanTransforms::replicateByVF`, or a pass that ran after it and before `VPlanTransforms::optimizeForVFAndUF`, or an earlier one: no plan just before is known to be right

source_filename = "loop.ll"
define i64 @f(ptr noalias %a, ptr noalias %b, ptr noalias %c, i64 %n, i32 %k) {
entry:
  br label %loop

loop:                                             ; preds = %loop, %entry
  %i5 = phi i32 [ -2147483637, %entry ], [ %v6, %loop ]
  %last8 = phi i16 [ -3, %entry ], [ %x37, %loop ]
  %v6 = add i32 %i5, 1
  %is7 = icmp eq i32 %i5, %k
  %v19 = zext i32 %i5 to i64
  %at22 = getelementptr inbounds [2 x i16], ptr %b, i64 %v19, i64 1
  %x23 = load i16, ptr %at22, align 2
  %v34 = mul i32 %i5, 2
  %v35 = sext i32 %v34 to i64
  %at36 = getelementptr inbounds i16, ptr %b, i64 %v35
  %x37 = load i16, ptr %at36, align 2
  br i1 %is7, label %exit, label %loop

exit:                                             ; preds = %loop
  %v45 = zext i16 %last8 to i64
  ret i64 %v45
}
