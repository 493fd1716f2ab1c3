; RUN: opt-23 -passes=slp-vectorizer -S %s | vplanck equiv %s -
;
; Found: wrong code with poison, in code with `add`, `freeze`, `mul`, `shl`, `sub`, `umax`
; Compiler: LLVM version 23.1.3
; Flags of opt: -passes=slp-vectorizer
; Default flags do not show it in this function
; the `i64` at %a is -9223372036854710273 after the scalar code, and 7167381263406010356 after the vector code; the frozen poison arises in `mul nsw <2 x i64> %1, <i64 -9223372036854775808, i64 128>`
;   input: read from %a on: -1, 1
;   produced by `store i64 %6, ptr %a, align 8`
; not confirmed on a CPU: it shows only as poison or undefined behaviour, or on an input that `main` cannot set up
;
; Pass to blame: `slp-vectorizer`
; What it did:
; - %v42 = shl nsw i64 %v34, 63
; - %v48 = call i64 @llvm.umax.i64(i64 1, i64 %v42)
; - %v56 = add i64 %v48, 65535
; - %v64 = freeze i64 %v56
; - store i64 %v64, ptr %a, align 8
; - %v20 = mul nsw i64 %v12, 128
; - %v50 = call i64 @llvm.umax.i64(i64 %v20, i64 0)
; - %v58 = sub i64 %v50, 65535
; - %v66 = freeze i64 %v58
; - store i64 %v66, ptr %c, align 8
; + %0 = insertelement <2 x i64> poison, i64 %v34, i64 0
; + %1 = insertelement <2 x i64> %0, i64 %v12, i64 1
; + %2 = mul nsw <2 x i64> %1, <i64 -9223372036854775808, i64 128>
; + %3 = call <2 x i64> @llvm.umax.v2i64(<2 x i64> <i64 1, i64 0>, <2 x i64> %2)
; + %4 = sub <2 x i64> %3, <i64 -65535, i64 65535>
; + %5 = freeze <2 x i64> %4
; + %6 = extractelement <2 x i64> %5, i64 0
; + store i64 %6, ptr %a, align 8
; + %7 = extractelement <2 x i64> %5, i64 1
; + store i64 %7, ptr %c, align 8
;

define i64 @f(ptr %a, ptr %c) {
entry:
  %v34 = load i64, ptr %a, align 8
  %v42 = shl nsw i64 %v34, 63
  %v48 = call i64 @llvm.umax.i64(i64 1, i64 %v42)
  %v56 = add i64 %v48, 65535
  %v64 = freeze i64 %v56
  store i64 %v64, ptr %a, align 8
  %v4 = getelementptr inbounds i8, ptr %a, i64 32
  %v12 = load i64, ptr %v4, align 8
  %v20 = mul nsw i64 %v12, 128
  %v50 = call i64 @llvm.umax.i64(i64 %v20, i64 0)
  %v58 = sub i64 %v50, 65535
  %v66 = freeze i64 %v58
  store i64 %v66, ptr %c, align 8
  ret i64 0
}
