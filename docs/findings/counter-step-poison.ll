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
; Pass to blame: `VPlanTransforms::adjustFirstOrderRecurrenceMiddleUsers`
; What it did:
; @@ vector.body
;       ir<%i2> = WIDEN-INDUCTION nsw ir<%n>, ir<-1>, vp<%0>
;       ir<%i6> = WIDEN-INDUCTION nsw ir<%v5>, ir<1>, vp<%0>
; -     EMIT ir<%v3> = add nsw ir<%i2>, ir<-1>
; +     CLONE ir<%v3> = add nsw ir<%i2>, ir<-1>
;       CLONE ir<%is4.not> = icmp eq ir<%v3>, ir<0>
; -     EMIT ir<%v7> = add nsw ir<%i6>, ir<1>
; -     EMIT-SCALAR ir<%v15> = sext ir<%i6> to i32
; +     WIDEN ir<%v7> = add nsw ir<%i6>, ir<1>
; +     WIDEN-CAST ir<%v15> = sext ir<%i6> to i32
;       EMIT vp<%index.next> = add nuw vp<%3>, vp<%1>
;       EMIT branch-on-count vp<%index.next>, vp<%2>
;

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
