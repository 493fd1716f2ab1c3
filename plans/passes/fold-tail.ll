; passes: unroll
; equiv
; fold-tail
; vf: 2
; uf: 2
define void @scale(ptr %a, i32 %k, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i32, ptr %a, i64 %i
  %x = load i32, ptr %at
  %y = mul i32 %x, %k
  store i32 %y, ptr %at
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

; output:
;| VPlan for loop in 'scale' after unroll
;| ; the loop at `%loop`, line 9
;| VPlan 'Initial VPlan for VF={2},UF={2}' {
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
;|     EMIT vp<%5> = WIDEN-CANONICAL-INDUCTION vp<%4>
;|     EMIT vp<%6> = WIDEN-CANONICAL-INDUCTION vp<%4>, ir<1>
;|     EMIT vp<%7> = icmp ule vp<%5>, vp<%3>
;|     EMIT vp<%8> = icmp ule vp<%6>, vp<%3>
;|     vp<%9> = SCALAR-STEPS vp<%4>, ir<1>, vp<%0>
;|     CLONE ir<%at> = getelementptr ir<%a>, vp<%9>
;|     vp<%10> = vector-pointer ir<%at>
;|     vp<%11> = vector-pointer ir<%at>, vp<%0>
;|     WIDEN ir<%x> = load vp<%10>, vp<%7>
;|     WIDEN ir<%x>.1 = load vp<%11>, vp<%8>
;|     WIDEN ir<%y> = mul ir<%x>, ir<%k>
;|     WIDEN ir<%y>.1 = mul ir<%x>.1, ir<%k>
;|     vp<%12> = vector-pointer ir<%at>
;|     vp<%13> = vector-pointer ir<%at>, vp<%0>
;|     WIDEN store vp<%12>, ir<%y>, vp<%7>
;|     WIDEN store vp<%13>, ir<%y>.1, vp<%8>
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
;|   IR   %i = phi i64 [ 0, %entry ], [ %next, %loop ] (extra operand: vp<%resume> from scalar.ph)
;|   IR   %at = getelementptr i32, ptr %a, i64 %i
;|   IR   %x = load i32, ptr %at
;|   IR   %y = mul i32 %x, %k
;|   IR   store i32 %y, ptr %at
;|   IR   %next = add i64 %i, 1
;|   IR   %done = icmp eq i64 %next, %n
;| No successors
;| }
