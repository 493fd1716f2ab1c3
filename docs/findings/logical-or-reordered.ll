; RUN: opt-23 -passes=slp-vectorizer -S %s | vplanck equiv %s -
;
; Found: wrong code with poison, in code with `icmp`, `or`, `select`, a cast
; Compiler: LLVM version 23.1.3
; Flags of opt: -passes=slp-vectorizer
; Default flags do not show it in this function
; the result is true after the old code, and poison after the new code; the poison arises in `trunc nsw i8 1 to i1`
; not confirmed on a CPU: it shows only as poison or undefined behaviour, or on an input that `main` cannot set up
;
; Pass to blame: `slp-vectorizer`
; What it did:
; - %v42 = select i1 %v41, i1 true, i1 true
; - %v44 = select i1 false, i1 true, i1 true
; - %v45 = or disjoint i1 %v42, %v37
; - %v46 = select i1 %v44, i1 true, i1 %v45
; - ret i1 %v46
; + %op.rdx = select i1 true, i1 true, i1 %v37
; + %op.rdx1 = select i1 %v41, i1 true, i1 %op.rdx
; + ret i1 %op.rdx1
;

define i1 @f() {
entry:
  %v37 = icmp samesign sgt i32 1, 0
  %v41 = trunc nsw i8 1 to i1
  %v42 = select i1 %v41, i1 true, i1 true
  %v44 = select i1 false, i1 true, i1 true
  %v45 = or disjoint i1 %v42, %v37
  %v46 = select i1 %v44, i1 true, i1 %v45
  ret i1 %v46
}
