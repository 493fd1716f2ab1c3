; passes: unroll
; equiv
; uf: 2
define i64 @find(ptr dereferenceable(100) %text, i8 %wanted) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %at = getelementptr inbounds i8, ptr %text, i64 %i
  %x = load i8, ptr %at
  %found = icmp eq i8 %x, %wanted
  br i1 %found, label %exit, label %latch
latch:
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, 100
  br i1 %done, label %exit, label %loop
exit:
  %place = phi i64 [ %i, %loop ], [ -1, %latch ]
  ret i64 %place
}

; output:
;| VPlan for loop in 'find' after unroll
;| ; the loop at `%loop`, line 7
;| VPlan 'Initial VPlan for VF={4},UF={2}' {
;| Live-in vp<%0> = VF
;| Live-in vp<%1> = VF * UF
;| Live-in vp<%2> = vector-trip-count
;| vp<%trip.count> = original trip-count
;|
;| ir-bb<entry>:
;|   EMIT-SCALAR vp<%trip.count> = add ir<99>, ir<1>
;|   EMIT vp<%min.iters.check> = icmp ult vp<%trip.count>, vp<%1>
;|   EMIT branch-on-cond vp<%min.iters.check>
;| Successor(s): scalar.ph, vector.ph
;|
;| vector.ph:
;|   EMIT vp<%3> = wide-iv-step vp<%0>, ir<1>
;| Successor(s): vector loop
;|
;| <x1> vector loop: {
;|   vector.body:
;|     EMIT vp<%4> = CANONICAL-INDUCTION ir<0>, vp<%index.next>
;|     ir<%i> = WIDEN-INDUCTION ir<0>, ir<1>, vp<%0>, vp<%3>, vp<%step.add>
;|     EMIT vp<%step.add> = add ir<%i>, vp<%3>
;|     vp<%5> = SCALAR-STEPS vp<%4>, ir<1>, vp<%0>
;|     CLONE ir<%at> = getelementptr inbounds ir<%text>, vp<%5>
;|     vp<%6> = vector-pointer ir<%at>
;|     vp<%7> = vector-pointer ir<%at>, vp<%0>
;|     WIDEN ir<%x> = load vp<%6>
;|     WIDEN ir<%x>.1 = load vp<%7>
;|     WIDEN ir<%found> = icmp eq ir<%x>, ir<%wanted>
;|     WIDEN ir<%found>.1 = icmp eq ir<%x>.1, ir<%wanted>
;|     EMIT vp<%8> = freeze ir<%found>
;|     EMIT vp<%9> = freeze ir<%found>.1
;|     EMIT vp<%index.next> = add nuw vp<%4>, vp<%1>
;|     EMIT vp<%10> = any-of vp<%8>, vp<%9>
;|     EMIT vp<%11> = icmp eq vp<%index.next>, vp<%2>
;|     EMIT branch-on-two-conds vp<%10>, vp<%11>
;|   No successors
;| }
;| Successor(s): vector.early.exit, middle.block
;|
;| middle.block:
;|   EMIT vp<%cmp.n> = icmp eq vp<%trip.count>, vp<%2>
;|   EMIT branch-on-cond vp<%cmp.n>
;| Successor(s): ir-bb<exit>, scalar.ph
;|
;| vector.early.exit:
;|   EMIT vp<%first.active.lane> = first-active-lane vp<%8>, vp<%9>
;|   EMIT vp<%12> = extract-lane vp<%first.active.lane>, ir<%i>, vp<%step.add>
;| Successor(s): ir-bb<exit>
;|
;| ir-bb<exit>:
;|   IR   %place = phi i64 [ %i, %loop ], [ -1, %latch ] (extra operands: ir<-1> from middle.block, vp<%12> from vector.early.exit)
;| No successors
;|
;| scalar.ph:
;|   EMIT-SCALAR vp<%resume> = phi [ ir<0>, ir-bb<entry> ], [ vp<%2>, middle.block ]
;| Successor(s): ir-bb<loop>
;|
;| ir-bb<loop>:
;|   IR   %i = phi i64 [ 0, %entry ], [ %next, %latch ] (extra operand: vp<%resume> from scalar.ph)
;|   IR   %at = getelementptr inbounds i8, ptr %text, i64 %i
;|   IR   %x = load i8, ptr %at
;|   IR   %found = icmp eq i8 %x, %wanted
;| No successors
;| }
