; RUN: opt-23 -passes=loop-vectorize -tail-folding-policy=prefer-fold-tail -force-vector-width=2 -S %s | vplanck equiv %s - --reorder-floats
;
; Found: wrong code with poison, in a loop with a folded tail
; Compiler: LLVM version 23.1.3
; the `float` at %a is inf after the scalar code, and poison after the vector code
;   trip count: 1
;   input: %n = 1
;   produced by `store float %3, ptr %a, align 4`
; not confirmed on a CPU: it shows only as poison or undefined behaviour, or on an input that `main` cannot set up
;
; Pass to blame: the building of the plan, or the legality check: the first plan that runs iterations together, after VPlanTransforms::createHeaderPhiRecipes, is already wrong


define void @float_ramp(ptr %a, i64 %n) {
entry:
  br i1 true, label %for.body.preheader, label %for.end

for.body.preheader:
  br label %for.body

for.body:
  %i.06 = phi i64 [ %inc, %for.body ], [ 0, %for.body.preheader ]
  %x.05 = phi float [ %add, %for.body ], [ 0x7FF0000000000000, %for.body.preheader ]
  store float %x.05, ptr %a, align 4
  %add = fadd fast float %x.05, 5.000000e-01
  %inc = add nuw nsw i64 %i.06, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.end, label %for.body

for.end:
  ret void
}
