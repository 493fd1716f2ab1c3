; RUN: opt-23 -passes=vector-combine -S %s | vplanck equiv %s -
;
; Found: wrong code with poison, in code with `add`, `shufflevector`, `sub`
; Compiler: LLVM version 23.1.3
; Flags of opt: -passes=vector-combine
; Default flags do not show it in this function
; the `i32` at %a + 28 is -6 after the old code, and poison after the new code; the poison arises in `add nuw nsw <4 x i32> %v3, %v3`
;   input: read from %a on: -4, 4, -1, 5, -3, 0, 1, 1
;   produced by lane 7 of `store <8 x i32> %v33, ptr %a, align 4`
; not confirmed on a CPU: it shows only as poison or undefined behaviour, or on an input that `main` cannot set up
;
; Pass to blame: `vector-combine`
; What it did:
; - %v5 = add nsw <4 x i32> %v3, %v3
; - %v11 = shufflevector <4 x i32> %v5, <4 x i32> zeroinitializer, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
; - %v28 = sub nuw nsw <8 x i32> %v11, zeroinitializer
; - %v29 = shufflevector <8 x i32> zeroinitializer, <8 x i32> %v28, <4 x i32> <i32 8, i32 9, i32 10, i32 11>
; + %v29 = add nuw nsw <4 x i32> %v3, %v3
;

define i32 @f(ptr %a) {
entry:
  %v2 = load <8 x i32>, ptr %a, align 4
  %v3 = shufflevector <8 x i32> %v2, <8 x i32> poison, <4 x i32> <i32 7, i32 6, i32 5, i32 4>
  %v5 = add nsw <4 x i32> %v3, %v3
  %v11 = shufflevector <4 x i32> %v5, <4 x i32> zeroinitializer, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %v28 = sub nuw nsw <8 x i32> %v11, <i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0>
  %v29 = shufflevector <8 x i32> zeroinitializer, <8 x i32> %v28, <4 x i32> <i32 8, i32 9, i32 10, i32 11>
  %v33 = shufflevector <4 x i32> zeroinitializer, <4 x i32> %v29, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  store <8 x i32> %v33, ptr %a, align 4
  ret i32 0
}
