; passes: mask-accesses, vector-length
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
;| VPlan for loop in 'copy_positive' after vector-length
;| ; the loop at `%loop`, line 6
;| VPlan 'Initial VPlan for VF={4},UF={1}' {
;| Live-in vp<%0> = VF
;| Live-in vp<%1> = VF * UF
;| Live-in vp<%2> = vector-trip-count
;| Live-in vp<%3> = backedge-taken count
;| Live-in ir<%n> = original trip-count
;|
;| ir-bb<entry>:
;|   EMIT branch-on-cond ir<false>
;| Successor(s): scalar.ph, vector.ph
;|
;| vector.ph:
;| Successor(s): vector loop
;|
;| <x1> vector loop: {
;|   vector.body:
;|     EMIT vp<%4> = CANONICAL-INDUCTION ir<0>, vp<%index.next>
;|     EXPLICIT-VECTOR-LENGTH-BASED-IV-PHI vp<%5> = phi ir<0>, vp<%index.evl.next>
;|     EMIT-SCALAR vp<%avl> = phi [ ir<%n>, vector.ph ], [ vp<%avl.next>, vector.body ]
;|     EMIT-SCALAR vp<%evl> = EXPLICIT-VECTOR-LENGTH vp<%avl>
;|     vp<%6> = SCALAR-STEPS vp<%5>, ir<1>, vp<%evl>
;|     CLONE ir<%from> = getelementptr inbounds ir<%b>, vp<%6>
;|     vp<%7> = vector-pointer ir<%from>
;|     WIDEN ir<%x> = vp.load vp<%7>, vp<%evl>
;|     WIDEN ir<%is.set> = icmp sgt ir<%x>, ir<0>
;|     CLONE ir<%to> = getelementptr ir<%a>, vp<%6>
;|     vp<%8> = vector-pointer ir<%to>
;|     WIDEN vp.store vp<%8>, ir<%x>, vp<%evl>, ir<%is.set>
;|     EMIT-SCALAR vp<%9> = zext vp<%evl> to i64
;|     EMIT vp<%index.evl.next> = add vp<%9>, vp<%5>
;|     EMIT vp<%avl.next> = sub nuw vp<%avl>, vp<%9>
;|     EMIT vp<%index.next> = add nuw vp<%4>, vp<%1>
;|     EMIT branch-on-count vp<%index.next>, vp<%2>
;|   No successors
;| }
;| Successor(s): middle.block
;|
;| middle.block:
;| Successor(s): ir-bb<exit>
;|
;| ir-bb<exit>:
;| No successors
;|
;| scalar.ph:
;|   EMIT-SCALAR vp<%resume> = phi [ ir<0>, ir-bb<entry> ]
;| Successor(s): ir-bb<loop>
;|
;| ir-bb<loop>:
;|   IR   %i = phi i64 [ 0, %entry ], [ %next, %latch ] (extra operand: vp<%resume> from scalar.ph)
;|   IR   %from = getelementptr inbounds i32, ptr %b, i64 %i
;|   IR   %x = load i32, ptr %from
;|   IR   %is.set = icmp sgt i32 %x, 0
;| No successors
;| }
