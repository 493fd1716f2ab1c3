; RUN: lli-22 %s
; RUN: opt-22 -passes=loop-vectorize -S %s | lli-22
;
; Found: wrong code, in a loop with a choice
; the result is 24 after the scalar code, and 16 after the vector code
;   trip count: 106
;   input: %n = 210
;   input: %k = 1
;   input: read from %a + 164 on: -2, 0, 1, 6, 3, 3, 0, 6, -2, 7, -1, 2, 3, -3, 7, -1, 0, 4, 3, 4, 1, 2, 6, -4, ...
; confirmed by `lli`: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: the run-time checks: the plan is right only on inputs that stricter ones would let through
; What it did:
; @@
;   VPlan 'Initial VPlan for VF={2,4},UF={1}' {
; - Live-in vp<%0> = VF
; - Live-in vp<%1> = VF * UF
; - Live-in vp<%2> = vector-trip-count
;   vp<%2> = original trip-count
;
; @@ ir-bb<entry>
;
;   vector.ph:
; -   vp<%7> = DERIVED-IV ir<%n> + vp<%2> * ir<-2>
; +   EMIT vp<%5> = mul nuw ir<4>, ir<1>
; +   EMIT vp<%n.mod.vf> = urem vp<%2>, vp<%5>
; +   EMIT vp<%n.vec> = sub vp<%2>, vp<%n.mod.vf>
; +   vp<%6> = DERIVED-IV ir<%n> + vp<%n.vec> * ir<-2>
;     EMIT vp<%7> = step-vector i64
;     EMIT vp<%8> = broadcast ir<%n>
; @@ vector.ph
;     EMIT vp<%10> = mul nsw vp<%7>, vp<%9>
;     EMIT vp<%induction> = add nsw vp<%8>, vp<%10>
; -   EMIT vp<%12> = mul nsw ir<-2>, vp<%0>
; +   EMIT vp<%11> = mul nsw ir<-2>, ir<4>
;     EMIT vp<%12> = broadcast vp<%11>
;   Successor(s): vector.body
; @@ vector.body
;     WIDEN-REDUCTION-PHI ir<%sum8> = phi ir<127>, ir<%v17>
;     vp<%13> = DERIVED-IV ir<%n> + vp<%index> * ir<-2>
; -   vp<%15> = SCALAR-STEPS vp<%14>, ir<-2>, vp<%0>
; +   vp<%14> = SCALAR-STEPS vp<%13>, ir<-2>, ir<4>
;     WIDEN ir<%v10> = shl ir<%i3>, ir<2>
;     WIDEN-CAST ir<%v11> = trunc ir<%v10> to i8
; @@ vector.body
;     EMIT vp<%index.next> = add nuw vp<%index>, vp<%5>
;     EMIT vp<%vec.ind.next> = add nsw ir<%i3>, vp<%12>
; -   EMIT vp<%21> = icmp eq vp<%index.next>, vp<%2>
; +   EMIT vp<%20> = icmp eq vp<%index.next>, vp<%n.vec>
;     EMIT branch-on-cond vp<%20>
;   Successor(s): middle.block, vector.body
; @@ vector.body
;   middle.block:
;     EMIT vp<%22> = compute-find-iv-result ir<%sum8>, ir<0>, ir<127>, ir<%v17>
; -   EMIT vp<%cmp.n> = icmp eq vp<%4>, vp<%2>
; +   EMIT vp<%cmp.n> = icmp eq vp<%2>, vp<%n.vec>
;     EMIT branch-on-cond vp<%cmp.n>
;   Successor(s): ir-bb<exit>, scalar.ph

source_filename = "loop.ll"
define i64 @f(ptr noalias %a, ptr noalias %b, ptr noalias %c, i64 %n, i32 %k) {
entry:
  br label %loop

loop:                                             ; preds = %loop, %entry
  %i3 = phi i64 [ %n, %entry ], [ %v4, %loop ]
  %sum8 = phi i8 [ 0, %entry ], [ %v17, %loop ]
  %v4 = add nsw i64 %i3, -2
  %is5 = icmp sgt i64 %i3, 0
  %v10 = shl i64 %i3, 2
  %v11 = trunc i64 %v10 to i8
  %at14 = getelementptr inbounds i8, ptr %a, i64 %i3
  %x15 = load i8, ptr %at14, align 1
  %is16 = icmp sle i8 %x15, -1
  %v17 = select i1 %is16, i8 %v11, i8 %sum8
  br i1 %is5, label %loop, label %exit

exit:                                             ; preds = %loop
  %v18 = zext i8 %v17 to i64
  ret i64 %v18
}

@witness.data0 = internal global { [211 x i8], [65536 x i8] } { [211 x i8] c"\07\55\02\55\02\55\FF\55\FD\55\FF\55\06\55\02\55\01\55\FF\55\07\55\04\55\FE\55\04\55\00\55\00\55\00\55\05\55\01\55\05\55\FF\55\04\55\02\55\FD\55\FE\55\05\55\04\55\FF\55\FF\55\07\55\06\55\03\55\03\55\02\55\FE\55\FF\55\07\55\02\55\FD\55\FD\55\07\55\05\55\07\55\05\55\05\55\FF\55\FD\55\03\55\02\55\00\55\04\55\01\55\02\55\07\55\FF\55\FD\55\FF\55\01\55\FF\55\05\55\06\55\07\55\07\55\01\55\FF\55\00\55\03\55\FC\55\FE\55\FC\55\07\55\FE\55\00\55\04\55\02\55\05\55\02\55\01\55\FE\55\00\55\FC\55\06\55\FE\55\00\55\01\55\06\55\03\55\03\55\00\55\06\55\FE\55\07\55\FF\55\02\55\03\55\FD\55\07\55\FF\55\00\55\04\55\03\55\04\55\01\55\02\55\06\55\FC", [65536 x i8] zeroinitializer }, align 16
@witness.wanted0 = internal constant [211 x i8] c"\07\55\02\55\02\55\FF\55\FD\55\FF\55\06\55\02\55\01\55\FF\55\07\55\04\55\FE\55\04\55\00\55\00\55\00\55\05\55\01\55\05\55\FF\55\04\55\02\55\FD\55\FE\55\05\55\04\55\FF\55\FF\55\07\55\06\55\03\55\03\55\02\55\FE\55\FF\55\07\55\02\55\FD\55\FD\55\07\55\05\55\07\55\05\55\05\55\FF\55\FD\55\03\55\02\55\00\55\04\55\01\55\02\55\07\55\FF\55\FD\55\FF\55\01\55\FF\55\05\55\06\55\07\55\07\55\01\55\FF\55\00\55\03\55\FC\55\FE\55\FC\55\07\55\FE\55\00\55\04\55\02\55\05\55\02\55\01\55\FE\55\00\55\FC\55\06\55\FE\55\00\55\01\55\06\55\03\55\03\55\00\55\06\55\FE\55\07\55\FF\55\02\55\03\55\FD\55\07\55\FF\55\00\55\04\55\03\55\04\55\01\55\02\55\06\55\FC"
@witness.data1 = internal global { [0 x i8], [65536 x i8] } { [0 x i8] c"", [65536 x i8] zeroinitializer }, align 16
@witness.data2 = internal global { [0 x i8], [65536 x i8] } { [0 x i8] c"", [65536 x i8] zeroinitializer }, align 16
declare i32 @memcmp(ptr, ptr, i64)

define i32 @main() {
  %result = call i64 @"f"(ptr @witness.data0, ptr @witness.data1, ptr @witness.data2, i64 210, i32 1)
  %wrong0 = icmp ne i64 %result, 24
  %order0 = call i32 @memcmp(ptr @witness.data0, ptr @witness.wanted0, i64 211)
  %differs0 = icmp ne i32 %order0, 0
  %wrong1 = or i1 %wrong0, %differs0
  %status = zext i1 %wrong1 to i32
  ret i32 %status
}
