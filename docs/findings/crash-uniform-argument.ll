; RUN: opt-23 -passes=loop-vectorize -force-vector-width=2 -disable-output %s
;
; Found: a crash
; Compiler: LLVM version 23.1.3
; the compiler crashed: signal: 11 (SIGSEGV)
; not confirmed on a CPU: there is no code to run
;
; Pass to blame: what ran after the last plan, which is the one after VPlanTransforms::makeScalarizationDecisions

define i64 @f() {
entry:
  br label %loop

loop:
  %i4 = phi i32 [ 1, %entry ], [ %v5, %loop ]
  %v5 = add nsw i32 %i4, 4
  %is6 = icmp sle i32 %i4, 1
  %x21 = load i64, ptr null, align 8
  %v23 = call i64 @g_i64_uN(i64 0, i64 %x21) "vector-function-abi-variant"="_ZGV_LLVM_N2vu_g_i64_uN(g_i64_uN_2),_ZGV_LLVM_N4vu_g_i64_uN(g_i64_uN_4),_ZGV_LLVM_N8vu_g_i64_uN(g_i64_uN_8)"
  br i1 %is6, label %loop, label %exit

exit:
  ret i64 %v23
}
declare <2 x i64> @g_i64_uN_2(<2 x i64>, i64)
declare <4 x i64> @g_i64_uN_4(<4 x i64>, i64)
declare <8 x i64> @g_i64_uN_8(<8 x i64>, i64)
declare i64 @g_i64_uN(i64, i64) nounwind willreturn memory(none)
