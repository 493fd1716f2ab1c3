; RUN: opt-23 -passes=slp-vectorizer -S %s | vplanck equiv %s -
;
; Found: wrong code with poison, in code with `and`, `icmp`, `select`, `smin`, a cast
; Compiler: LLVM version 23.1.3
; Flags of opt: -passes=slp-vectorizer
; Default flags do not show it in this function
; the `i1` at @kept27 is false after the old code, and true after the new code; the poison is the input %n
;   input: %n = poison
;   produced by `store i1 %op.rdx2, ptr @kept27, align 1`
; not confirmed on a CPU: it shows only as poison or undefined behaviour, or on an input that `main` cannot set up
;
; Pass to blame: `slp-vectorizer`
; What it did:
; - %v19 = call i1 @llvm.smin.i1(i1 false, i1 false)
; - %v20 = and i1 %v19, %v18
; - %v23 = select i1 %v20, i1 %v13, i1 false
; - %v24 = select i1 %v23, i1 %v13, i1 false
; - %v25 = select i1 %v24, i1 %v14, i1 false
; - %v26 = and i1 %v25, %v13
; - store i1 %v26, ptr @kept27, align 1
; + %op.rdx = select i1 %v13, i1 %v14, i1 false
; + %op.rdx1 = select i1 %op.rdx, i1 false, i1 false
; + %0 = freeze i1 %op.rdx1
; + %op.rdx2 = select i1 %0, i1 %v18, i1 false
; + store i1 %op.rdx2, ptr @kept27, align 1
;

define float @f(i64 %n) {
entry:
  %v19 = call i1 @llvm.smin.i1(i1 false, i1 false)
  %v18 = call i1 @llvm.smin.i1(i1 true, i1 false)
  %v20 = and i1 %v19, %v18
  %v13 = icmp ne i32 1, 0
  %v23 = select i1 %v20, i1 %v13, i1 false
  %v24 = select i1 %v23, i1 %v13, i1 false
  %v10 = trunc i64 %n to i16
  %v12 = zext i16 %v10 to i32
  %v14 = icmp ne i32 %v12, 0
  %v25 = select i1 %v24, i1 %v14, i1 false
  %v26 = and i1 %v25, %v13
  store i1 %v26, ptr @kept27, align 1
  ret float 0.000000e+00
}

@kept27 = global i1 zeroinitializer, align 16
