; passes: runtime-checks
; equiv
define void @copy(ptr %a, ptr %b, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %from = getelementptr i8, ptr %b, i64 %i
  %x = load i8, ptr %from
  %to = getelementptr i8, ptr %a, i64 %i
  store i8 %x, ptr %to
  br label %latch
latch:
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

; output:
;| VPlan for loop in 'copy' after runtime-checks
;| ; the loop at `%loop`, line 6
;| VPlan 'Initial VPlan for VF={4},UF>=1' {
;| Live-in vp<%0> = VF
;| Live-in vp<%1> = VF * UF
;| Live-in vp<%2> = vector-trip-count
;| Live-in ir<%n> = original trip-count
;|
;| ir-bb<entry>:
;|   EMIT vp<%min.iters.check> = icmp ult ir<%n>, vp<%1>
;|   EMIT branch-on-cond vp<%min.iters.check>
;| Successor(s): scalar.ph, vector.check.1
;|
;| vector.check.1:
;|   EMIT-SCALAR vp<%3> = ptrtoint ir<%a> to i64
;|   EMIT-SCALAR vp<%4> = ptrtoint ir<%b> to i64
;|   EMIT-SCALAR vp<%5> = add vp<%4>, ir<1>
;|   EMIT-SCALAR vp<%6> = sub ir<%n>, ir<1>
;|   EMIT-SCALAR vp<%7> = add vp<%5>, vp<%6>
;|   EMIT-SCALAR vp<%8> = sub vp<%3>, vp<%7>
;|   EMIT-SCALAR vp<%9> = icmp sge vp<%8>, ir<0>
;|   EMIT-SCALAR vp<%10> = add vp<%3>, ir<1>
;|   EMIT-SCALAR vp<%11> = add vp<%10>, vp<%6>
;|   EMIT-SCALAR vp<%12> = sub vp<%4>, vp<%11>
;|   EMIT-SCALAR vp<%13> = icmp sge vp<%12>, ir<0>
;|   EMIT-SCALAR vp<%14> = or vp<%9>, vp<%13>
;|   EMIT-SCALAR vp<%15> = freeze vp<%14>
;|   EMIT vp<%conflict> = not vp<%15>
;|   EMIT branch-on-cond vp<%conflict>
;| Successor(s): scalar.ph, vector.ph
;|
;| vector.ph:
;| Successor(s): vector loop
;|
;| <x1> vector loop: {
;|   vector.body:
;|     EMIT vp<%16> = CANONICAL-INDUCTION ir<0>, vp<%index.next>
;|     vp<%17> = SCALAR-STEPS vp<%16>, ir<1>, vp<%0>
;|     CLONE ir<%from> = getelementptr ir<%b>, vp<%17>
;|     vp<%18> = vector-pointer ir<%from>
;|     WIDEN ir<%x> = load vp<%18>
;|     CLONE ir<%to> = getelementptr ir<%a>, vp<%17>
;|     vp<%19> = vector-pointer ir<%to>
;|     WIDEN store vp<%19>, ir<%x>
;|     EMIT vp<%index.next> = add nuw vp<%16>, vp<%1>
;|     EMIT branch-on-count vp<%index.next>, vp<%2>
;|   No successors
;| }
;| Successor(s): middle.block
;|
;| middle.block:
;|   EMIT vp<%cmp.n> = icmp eq ir<%n>, vp<%2>
;|   EMIT branch-on-cond vp<%cmp.n>
;| Successor(s): ir-bb<exit>, scalar.ph
;|
;| ir-bb<exit>:
;| No successors
;|
;| scalar.ph:
;|   EMIT-SCALAR vp<%resume> = phi [ ir<0>, ir-bb<entry> ], [ vp<%2>, middle.block ], [ ir<0>, vector.check.1 ]
;| Successor(s): ir-bb<loop>
;|
;| ir-bb<loop>:
;|   IR   %i = phi i64 [ 0, %entry ], [ %next, %latch ] (extra operand: vp<%resume> from scalar.ph)
;|   IR   %from = getelementptr i8, ptr %b, i64 %i
;|   IR   %x = load i8, ptr %from
;|   IR   %to = getelementptr i8, ptr %a, i64 %i
;|   IR   store i8 %x, ptr %to
;| No successors
;| }
