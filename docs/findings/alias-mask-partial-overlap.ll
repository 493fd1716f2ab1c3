; RUN: opt-23 -passes=loop-vectorize -tail-folding-policy=prefer-fold-tail -force-partial-aliasing-vectorization -force-vector-width=2 -S %s | vplanck equiv %s -
;
; Found: wrong code with a wrong value, in a loop with a folded tail, an alias mask
; Compiler: LLVM version 23.1.3
; the `i32` at %a + 29 is 127 after the scalar code, and 2130706559 after the vector code
;   trip count: 25
;   input: %n = 25
; not confirmed on a CPU: clang cannot compile the mask for x86-64

define i64 @f(ptr %a, ptr %b, ptr %c, ptr noalias %d, ptr noalias %e, i64 %n, i32 %k) {
entry:
  %v1 = trunc i64 %n to i32
  br label %loop

loop:
  %i3 = phi i32 [ 0, %entry ], [ %v4, %loop ]
  %v4 = add nuw nsw i32 %i3, 1
  %is5 = icmp ult i32 %v4, %v1
  %v8 = sext i32 %i3 to i64
  %v10 = mul nsw i64 %v8, 4
  %v11 = add nsw i64 %v10, %n
  %at12 = getelementptr inbounds i8, ptr %a, i64 %v11
  store i32 127, ptr %at12, align 1
  %v17 = mul nsw i64 %v8, 4
  %v18 = add nsw i64 %v17, 32
  %at19 = getelementptr inbounds i8, ptr %a, i64 %v18
  store i32 127, ptr %at19, align 1
  br i1 %is5, label %loop, label %after

after:
  ret i64 0
}
