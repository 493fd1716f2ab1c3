; passes: mask-accesses
; equiv
define void @copy_positive(ptr noalias %a, ptr %b, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %from = getelementptr inbounds i32, ptr %b, i64 %i
  %x = load i32, ptr %from
  %is.set = icmp sgt i32 %x, 0
  br i1 %is.set, label %then, label %latch
then:
  %to = getelementptr inbounds i32, ptr %a, i64 %i
  store i32 %x, ptr %to
  br label %latch
latch:
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

; output:
;| VPlan for loop in 'copy_positive' after mask-accesses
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
;| Successor(s): scalar.ph, vector.ph
;|
;| vector.ph:
;| Successor(s): vector loop
;|
;| <x1> vector loop: {
;|   vector.body:
;|     EMIT vp<%3> = CANONICAL-INDUCTION ir<0>, vp<%index.next>
;|     vp<%4> = SCALAR-STEPS vp<%3>, ir<1>, vp<%0>
;|     CLONE ir<%from> = getelementptr inbounds ir<%b>, vp<%4>
;|     vp<%5> = vector-pointer ir<%from>
;|     WIDEN ir<%x> = load vp<%5>
;|     WIDEN ir<%is.set> = icmp sgt ir<%x>, ir<0>
;|     CLONE ir<%to> = getelementptr ir<%a>, vp<%4>
;|     vp<%6> = vector-pointer ir<%to>
;|     WIDEN store vp<%6>, ir<%x>, ir<%is.set>
;|     EMIT vp<%index.next> = add nuw vp<%3>, vp<%1>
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
;|   EMIT-SCALAR vp<%resume> = phi [ ir<0>, ir-bb<entry> ], [ vp<%2>, middle.block ]
;| Successor(s): ir-bb<loop>
;|
;| ir-bb<loop>:
;|   IR   %i = phi i64 [ 0, %entry ], [ %next, %latch ] (extra operand: vp<%resume> from scalar.ph)
;|   IR   %from = getelementptr inbounds i32, ptr %b, i64 %i
;|   IR   %x = load i32, ptr %from
;|   IR   %is.set = icmp sgt i32 %x, 0
;| No successors
;| }
