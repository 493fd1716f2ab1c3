; RUN: opt-23 -passes=loop-vectorize -force-vector-width=2 -S %s | vplanck equiv %s - --reorder-floats
;
; Found: wrong code with undefined behaviour
; Compiler: LLVM version 23.1.3
; Flags of opt: -passes=loop-vectorize -force-vector-width=2
; Default flags do not show it in this function
; the new code has undefined behaviour: a branch on poison; the poison is the input %c
;   trip count: 255
;   input: %a = %c
;   input: %c = poison
;   produced by `br i1 %found.conflict, label %scalar.ph, label %vector.ph`
; not confirmed on a CPU: it shows only as poison or undefined behaviour, or on an input that `main` cannot set up
;
; Pass to blame: the run-time checks: the plan is right until it gets them
; What it did:
; @@
;   ir-bb<entry>:
;     EMIT branch-on-cond ir<false>
; + Successor(s): scalar.ph, ir-bb<vector.memcheck>
; +
; + ir-bb<vector.memcheck>:
; +   IR   %scevgep = getelementptr i8, ptr %a, i64 4
; +   IR   %scevgep1 = getelementptr i8, ptr %c, i64 4
; +   IR   %bound0 = icmp ult ptr %a, %scevgep1
; +   IR   %bound1 = icmp ult ptr %c, %scevgep
; +   IR   %found.conflict = and i1 %bound0, %bound1
; +   EMIT branch-on-cond ir<%found.conflict>
;   Successor(s): scalar.ph, vector.ph
;
; @@ ir-bb<exit>
;
;   scalar.ph:
; -   EMIT-SCALAR vp<%bc.resume.val> = phi [ vp<%3>, middle.block ], [ ir<1>, ir-bb<entry> ]
; +   EMIT-SCALAR vp<%bc.resume.val> = phi [ vp<%4>, middle.block ], [ ir<1>, ir-bb<entry> ], [ ir<1>, ir-bb<vector.memcheck> ]
;   Successor(s): ir-bb<loop>
;
;

define i64 @f(ptr %a, ptr %c) {
entry:
  br label %loop

loop:
  %i4 = phi i8 [ 1, %entry ], [ %v5, %new.b1 ]
  %v5 = add i8 %i4, 1
  %is6 = icmp eq i8 %v5, 0
  br i1 false, label %new.b0, label %new.b1

new.b0:
  %x12 = load i32, ptr %c, align 4
  br label %new.b1

new.b1:
  %new.2 = phi i32 [ %x12, %new.b0 ], [ 0, %loop ]
  %v13 = uitofp i32 %new.2 to float
  store float %v13, ptr %a, align 4
  br i1 %is6, label %exit, label %loop

exit:
  ret i64 0
}
