; RUN: opt-23 -passes=loop-vectorize -mtriple=aarch64-linux-gnu -mattr=+sve2 -tail-folding-policy=prefer-fold-tail -S %s | vplanck equiv %s -
;
; Found: wrong code with an access out of bounds, in a loop with a folded tail
; Compiler: LLVM version 23.1.3
; the vector code has undefined behaviour: an access of 2 byte(s) at %a - 2, which is out of bounds
;   trip count: 2, with vscale 1
;   input: %n = 2
;   produced by lane 6 of `call void @llvm.masked.store.nxv8i16.p0(<vscale x 8 x i16> %reverse, ptr align 2 %11, <vscale x 8 x i1> %reverse1)`
; not confirmed on a CPU: it shows only as poison or undefined behaviour, or on an input that `main` cannot set up
;
; Pass to blame: `delegateMemOpWideningToLegacyCM`
; What it did:
; @@ vector.body.split
;       EMIT-SCALAR ir<%v8> = zext ir<%i6> to i64
;       EMIT ir<%at9> = getelementptr inbounds ir<%a>, ir<%v8>
; -     EMIT store ir<0>, ir<%at9>, vp<%5>
; +     vp<%6> = vector-end-pointer ir<%at9>, vp<%0>
; +     EMIT vp<%7> = reverse vp<%5>
; +     EMIT vp<%8> = reverse ir<0>
; +     WIDEN store vp<%6>, vp<%8>, vp<%7>
;     Successor(s): vector.latch
;
;

define i64 @f(ptr %a, i64 %n) {
entry:
  %v1 = trunc i64 %n to i8
  br label %loop

loop:
  %i3 = phi i8 [ 0, %entry ], [ %v4, %loop ]
  %i6 = phi i32 [ 0, %entry ], [ %v7, %loop ]
  %v4 = add i8 %i3, 1
  %is5 = icmp eq i8 %v4, %v1
  %v7 = add nuw i32 %i6, -1
  %v8 = zext i32 %i6 to i64
  %at9 = getelementptr inbounds i16, ptr %a, i64 %v8
  store i16 0, ptr %at9, align 2
  br i1 %is5, label %after, label %loop

after:
  ret i64 0
}
