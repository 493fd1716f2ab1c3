; RUN: opt-23 -passes=vector-combine -mtriple=x86_64-linux-gnu -mcpu=x86-64-v3 -S %s | vplanck equiv %s -
;
; Found: wrong code with a wrong value
; Compiler: LLVM version 23.1.3
; Flags of opt: -passes=vector-combine -mtriple=x86_64-linux-gnu -mcpu=x86-64-v3
; Default flags do not show it in this function
; the `i16` at %a is 14 after the old code, and 6 after the new code
;   input: read from %b + 25769803786 on: 14
;   produced by `store i16 %2, ptr %a, align 2`
; not confirmed on a CPU: it shows only as poison or undefined behaviour, or on an input that `main` cannot set up
;
; Pass to blame: `vector-combine`
; What it did:
; - %v4 = getelementptr inbounds i8, ptr %b, i64 25769803786
; - %v8 = load i16, ptr %v4, align 2
; - %0 = insertelement <4 x i16> poison, i16 %v8, i64 0
; - %1 = extractelement <4 x i16> %0, i64 0
; + %0 = load <8 x i16>, ptr %b, align 16
; + %1 = shufflevector <8 x i16> %0, <8 x i16> poison, <4 x i32> <i32 5, i32 poison, i32 poison, i32 poison>
; + %2 = extractelement <4 x i16> %1, i64 0
;

define i16 @f(ptr noalias align 16 dereferenceable(256) %a, ptr noalias align 16 dereferenceable(256) %b) {
entry:
  %v4 = getelementptr inbounds i8, ptr %b, i64 25769803786
  %v8 = load i16, ptr %v4, align 2
  %0 = insertelement <4 x i16> poison, i16 %v8, i64 0
  %1 = extractelement <4 x i16> %0, i64 0
  store i16 %1, ptr %a, align 2
  ret i16 0
}
