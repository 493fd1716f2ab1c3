; RUN: opt-23 -passes=loop-vectorize -S %s | vplanck equiv %s -
;
; Found: wrong code with poison
; Compiler: LLVM version 23.1.3
; Flags of opt: -passes=loop-vectorize
; Default flags do not show it in this function
; the result is 1 after the scalar code, and poison after the vector code; the poison arises in `add nuw nsw <4 x i64> %vec.ind, splat (i64 -4)`
;   trip count: 36
; not confirmed on a CPU: it shows only as poison or undefined behaviour, or on an input that `main` cannot set up
;
; Pass to blame: `VPlanTransforms::createHeaderPhiRecipes`
; What it did:
; @@
;   VPlan ' for UF>=1' {
; + Live-in vp<%0> = VF
;   Live-in ir<36> = original trip-count
;
; @@ vector.ph
;
;   loop:
; -   EMIT-SCALAR ir<%i1> = phi [ ir<36>, vector.ph ], [ ir<%v2>, loop ]
; -   EMIT-SCALAR ir<%last4.in> = phi [ ir<37>, vector.ph ], [ ir<%i1>, loop ]
; +   ir<%i1> = WIDEN-INDUCTION nsw ir<36>, ir<-1>, vp<%0>
; +   ir<%last4.in> = WIDEN-INDUCTION nuw nsw ir<37>, ir<-1>, vp<%0>
;     EMIT ir<%v2> = add nsw ir<%i1>, ir<-1>
;     EMIT ir<%is3> = icmp eq ir<%v2>, ir<0>
; @@ loop
;
;   middle.block:
; -   EMIT vp<%1> = extract-last-part ir<%v2>
; -   EMIT vp<%2> = extract-last-lane vp<%1>
; -   EMIT vp<%3> = extract-last-part ir<%i1>
; -   EMIT vp<%4> = extract-last-lane vp<%3>
; +   EMIT vp<%2> = exiting-iv-value ir<%i1>
; +   EMIT vp<%3> = exiting-iv-value ir<%last4.in>
;     EMIT vp<%4> = extract-last-part ir<%v15>
;     EMIT vp<%5> = extract-last-lane vp<%4>
; @@ ir-bb<exit>
;
;   scalar.ph:
; -   EMIT-SCALAR vp<%7> = phi [ vp<%2>, middle.block ], [ ir<36>, ir-bb<loop.peel.next> ]
; -   EMIT-SCALAR vp<%8> = phi [ vp<%4>, middle.block ], [ ir<37>, ir-bb<loop.peel.next> ]
; +   EMIT-SCALAR vp<%bc.resume.val> = phi [ vp<%2>, middle.block ], [ ir<36>, ir-bb<loop.peel.next> ]
; +   EMIT-SCALAR vp<%bc.resume.val>.1 = phi [ vp<%3>, middle.block ], [ ir<37>, ir-bb<loop.peel.next> ]
;   Successor(s): ir-bb<loop>
;
;   ir-bb<loop>:
; -   IR   %i1 = phi i64 [ 36, %loop.peel.next ], [ %v2, %loop ] (extra operand: vp<%7> from scalar.ph)
; -   IR   %last4.in = phi i64 [ %v17.peel, %loop.peel.next ], [ %v17, %loop ] (extra operand: vp<%8> from scalar.ph)
; +   IR   %i1 = phi i64 [ 36, %loop.peel.next ], [ %v2, %loop ] (extra operand: vp<%bc.resume.val> from scalar.ph)
; +   IR   %last4.in = phi i64 [ %v17.peel, %loop.peel.next ], [ %v17, %loop ] (extra operand: vp<%bc.resume.val>.1 from scalar.ph)
;     IR   %v2 = add nsw i64 %i1, -1
;     IR   %is3 = icmp eq i64 %v2, 0
;

define i64 @f() {
loop.peel.next:
  %v17.peel = add nuw nsw i64 0, 37
  br label %loop

loop:
  %i1 = phi i64 [ 36, %loop.peel.next ], [ %v2, %loop ]
  %last4.in = phi i64 [ %v17.peel, %loop.peel.next ], [ %v17, %loop ]
  %v2 = add nsw i64 %i1, -1
  %is3 = icmp eq i64 %v2, 0
  %is12 = icmp ugt i64 %last4.in, 6
  %v15 = select i1 %is12, i8 0, i8 1
  %v17 = add nuw nsw i64 %i1, 0
  br i1 %is3, label %exit, label %loop

exit:
  %v15.lcssa = phi i8 [ %v15, %loop ]
  %v21 = zext nneg i8 %v15.lcssa to i64
  ret i64 %v21
}
