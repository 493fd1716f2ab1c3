; passes: interleave-groups
; equiv
define void @swap_and_pack(ptr noalias %a, ptr %b, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %red.at = getelementptr inbounds [4 x i8], ptr %b, i64 %i, i64 0
  %blue.at = getelementptr inbounds [4 x i8], ptr %b, i64 %i, i64 2
  %first = getelementptr inbounds [2 x i8], ptr %a, i64 %i, i64 0
  %second = getelementptr inbounds [2 x i8], ptr %a, i64 %i, i64 1
  %blue = load i8, ptr %blue.at
  store i8 %blue, ptr %first
  %red = load i8, ptr %red.at
  store i8 %red, ptr %second
  br label %latch
latch:
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

; output:
;| VPlan for loop in 'swap_and_pack' after interleave-groups
;| ; the loop at `%loop`, line 6
;| VPlan 'Initial VPlan for VF={4},UF>=1' {
;| Live-in vp<%0> = VF
;| Live-in vp<%1> = VF * UF
;| Live-in vp<%2> = vector-trip-count
;| Live-in ir<%n> = original trip-count
;|
;| ir-bb<entry>:
;|   EMIT vp<%min.iters.check> = icmp ule ir<%n>, vp<%1>
;|   EMIT branch-on-cond vp<%min.iters.check>
;| Successor(s): scalar.ph, vector.ph
;|
;| vector.ph:
;| Successor(s): vector loop
;|
;| <x1> vector loop: {
;|   vector.body:
;|     EMIT vp<%3> = CANONICAL-INDUCTION ir<0>, vp<%index.next>
;|     ir<%i> = WIDEN-INDUCTION ir<0>, ir<1>, vp<%0>
;|     CLONE ir<%blue.at> = getelementptr ir<%b>, ir<%i>, ir<2>
;|     EMIT vp<%4> = ptradd ir<%blue.at>, ir<-2>
;|     INTERLEAVE-GROUP with factor 4 at <badref>, vp<%4>
;|       ir<%red> = load i8 from index 0
;|       ir<%blue> = load i8 from index 2
;|     CLONE ir<%second> = getelementptr ir<%a>, ir<%i>, ir<1>
;|     EMIT vp<%5> = ptradd ir<%second>, ir<-1>
;|     INTERLEAVE-GROUP with factor 2 at <badref>, vp<%5>
;|       store ir<%blue> to index 0
;|       store ir<%red> to index 1
;|     EMIT vp<%index.next> = add nuw vp<%3>, vp<%1>
;|     EMIT branch-on-count vp<%index.next>, vp<%2>
;|   No successors
;| }
;| Successor(s): middle.block
;|
;| middle.block:
;| Successor(s): scalar.ph
;|
;| scalar.ph:
;|   EMIT-SCALAR vp<%resume> = phi [ ir<0>, ir-bb<entry> ], [ vp<%2>, middle.block ]
;| Successor(s): ir-bb<loop>
;|
;| ir-bb<loop>:
;|   IR   %i = phi i64 [ 0, %entry ], [ %next, %latch ] (extra operand: vp<%resume> from scalar.ph)
;|   IR   %red.at = getelementptr inbounds [4 x i8], ptr %b, i64 %i, i64 0
;|   IR   %blue.at = getelementptr inbounds [4 x i8], ptr %b, i64 %i, i64 2
;|   IR   %first = getelementptr inbounds [2 x i8], ptr %a, i64 %i, i64 0
;|   IR   %second = getelementptr inbounds [2 x i8], ptr %a, i64 %i, i64 1
;|   IR   %blue = load i8, ptr %blue.at
;|   IR   store i8 %blue, ptr %first
;|   IR   %red = load i8, ptr %red.at
;|   IR   store i8 %red, ptr %second
;| No successors
;| }
