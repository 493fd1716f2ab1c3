; passes: sink, merge-regions
; equiv
define void @mark_twice(ptr noalias %a, ptr noalias %c, ptr %b, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %from = getelementptr inbounds i32, ptr %b, i64 %i
  %x = load i32, ptr %from
  %is.set = icmp sgt i32 %x, 0
  br i1 %is.set, label %then, label %latch
then:
  %also = getelementptr inbounds i32, ptr %c, i64 %i
  %to = getelementptr inbounds i32, ptr %a, i64 %i
  store i32 %x, ptr %to
  store i32 1, ptr %also
  br label %latch
latch:
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

; output:
;| VPlan for loop in 'mark_twice' after merge-regions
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
;|   Successor(s): pred.store
;|
;|   <xVFxUF> pred.store: {
;|     pred.store.entry:
;|       BRANCH-ON-MASK ir<%is.set>
;|     Successor(s): pred.store.if, pred.store.continue
;|
;|     pred.store.if:
;|       vp<%6> = SCALAR-STEPS vp<%3>, ir<1>, vp<%0>
;|       REPLICATE ir<%to> = getelementptr inbounds ir<%a>, vp<%6>
;|       REPLICATE store ir<%x>, ir<%to>
;|       vp<%7> = SCALAR-STEPS vp<%3>, ir<1>, vp<%0>
;|       REPLICATE ir<%also> = getelementptr inbounds ir<%c>, vp<%7>
;|       REPLICATE store ir<1>, ir<%also>
;|     Successor(s): pred.store.continue
;|
;|     pred.store.continue:
;|     No successors
;|   }
;|   Successor(s): vector.body.1
;|
;|   vector.body.1:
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
