; RUN: lli-22 %s
; RUN: opt-22 -passes=loop-vectorize -prefer-predicate-over-epilogue=predicate-else-scalar-epilogue -force-vector-width=4 -S %s | lli-22
;
; Found: wrong code
; the result is 1099431936 after the scalar code, and 1097859072 after the vector code
;   trip count: 18
;   input: %n = 0
;   input: %k = 1
; confirmed by `lli`: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: `VPlanTransforms::createAndOptimizeReplicateRegions`, or a pass that ran after it and before `VPlanTransforms::unrollByUF`
; What it did:
; @@
;   Live-in vp<%0> = VF
;   Live-in vp<%1> = VF * UF
; - Live-in vp<%2> = vector-trip-count
; + Live-in ir<16> = vector-trip-count
;   Live-in vp<%2> = backedge-taken count
;   Live-in ir<18> = original trip-count
;
;   ir-bb<entry>:
; +   EMIT branch-on-cond ir<false>
;   Successor(s): scalar.ph, vector.ph
;
; @@ vector.body
;       EMIT vp<%7> = fcmp uno ir<%v8>, ir<%v8>
;       EMIT vp<%8> = any-of vp<%7>
; -     EMIT vp<%9> = icmp eq vp<%index.next>, vp<%2>
; +     EMIT vp<%9> = icmp eq vp<%index.next>, ir<16>
;       EMIT vp<%10> = or vp<%8>, vp<%9>
;       EMIT branch-on-cond vp<%10>
; @@ vector.body
;   middle.block:
;     EMIT vp<%12> = select vp<%8>, ir<%sum6>, vp<%6>
; -   EMIT vp<%13> = select vp<%8>, vp<%4>, vp<%2>
; +   EMIT vp<%13> = select vp<%8>, vp<%4>, ir<16>
;     EMIT vp<%14> = compute-reduction-result ir<%sum6>, vp<%12>
;     EMIT vp<%15> = not vp<%8>

source_filename = "loop.ll"
define i64 @f(ptr noalias %a, ptr noalias %b, ptr noalias %c, i64 %n, i32 %k) {
entry:
  br label %loop

loop:                                             ; preds = %loop, %entry
  %i1 = phi i32 [ 0, %entry ], [ %v2, %loop ]
  %sum6 = phi float [ 0.000000e+00, %entry ], [ %v9, %loop ]
  %v2 = add nsw i32 %i1, 1
  %is3 = icmp sle i32 %i1, 16
  %v8 = sitofp i32 %i1 to float
  %v9 = call float @llvm.maxnum.f32(float %sum6, float %v8)
  br i1 %is3, label %loop, label %exit

exit:                                             ; preds = %loop
  %bits10 = bitcast float %v9 to i32
  %v11 = zext i32 %bits10 to i64
  ret i64 %v11
}
declare float @llvm.maxnum.f32(float, float) #0
attributes #0 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }

@witness.data0 = internal global { [0 x i8], [65536 x i8] } { [0 x i8] c"", [65536 x i8] zeroinitializer }, align 16
@witness.data1 = internal global { [0 x i8], [65536 x i8] } { [0 x i8] c"", [65536 x i8] zeroinitializer }, align 16
@witness.data2 = internal global { [0 x i8], [65536 x i8] } { [0 x i8] c"", [65536 x i8] zeroinitializer }, align 16

define i32 @main() {
  %result = call i64 @"f"(ptr @witness.data0, ptr @witness.data1, ptr @witness.data2, i64 0, i32 1)
  %wrong0 = icmp ne i64 %result, 1099431936
  %status = zext i1 %wrong0 to i32
  ret i32 %status
}
