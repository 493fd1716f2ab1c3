; RUN: opt-23 -passes=slp-vectorizer -S %s | vplanck equiv %s -
;
; Found: wrong code with poison, in code with `add`, `mul`, a cast
; Compiler: LLVM version 23.1.3
; Flags of opt: -passes=slp-vectorizer
; Default flags do not show it in this function
; the `i8` at %a is 1 after the scalar code, and poison after the vector code; the poison arises in `add nuw <2 x i16> <i16 0, i16 4>, %2`
;   input: read from %a on: -3
;   produced by `store i8 %6, ptr %a, align 1`
; not confirmed on a CPU: it shows only as poison or undefined behaviour, or on an input that `main` cannot set up
;
; Pass to blame: `slp-vectorizer`
; What it did:
; - %v14 = mul nuw i16 1, 4
; - %v31 = sext i8 %v25 to i32
; - %v32 = zext i8 %v26 to i32
; - %v37 = trunc i32 %v31 to i16
; - %v38 = trunc i32 %v32 to i16
; - %v43 = add nuw i16 0, %v37
; - %v44 = add nuw i16 %v14, %v38
; - %v49 = trunc i16 %v43 to i8
; - %v50 = trunc i16 %v44 to i8
; - store i8 %v49, ptr %a, align 1
; - store i8 %v50, ptr %a, align 1
; + %0 = insertelement <2 x i8> poison, i8 %v25, i64 0
; + %1 = insertelement <2 x i8> %0, i8 %v26, i64 1
; + %2 = sext <2 x i8> %1 to <2 x i16>
; + %3 = add nuw <2 x i16> <i16 0, i16 4>, %2
; + %4 = trunc <2 x i16> %3 to <2 x i8>
; + %5 = extractelement <2 x i8> %4, i64 0
; + store i8 %5, ptr %a, align 1
; + %6 = extractelement <2 x i8> %4, i64 1
; + store i8 %6, ptr %a, align 1
;

define i16 @f(ptr %a) {
entry:
  %v14 = mul nuw i16 1, 4
  %v25 = load i8, ptr %a, align 1
  %v26 = load i8, ptr %a, align 1
  %v31 = sext i8 %v25 to i32
  %v32 = zext i8 %v26 to i32
  %v37 = trunc i32 %v31 to i16
  %v38 = trunc i32 %v32 to i16
  %v43 = add nuw i16 0, %v37
  %v44 = add nuw i16 %v14, %v38
  %v49 = trunc i16 %v43 to i8
  %v50 = trunc i16 %v44 to i8
  store i8 %v49, ptr %a, align 1
  store i8 %v50, ptr %a, align 1
  ret i16 0
}
