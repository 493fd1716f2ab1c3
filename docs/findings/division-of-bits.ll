; RUN: opt-23 -passes=slp-vectorizer -S %s | vplanck equiv %s -
;
; Found: wrong code with undefined behaviour, in code with `ashr`, `sdiv`, `xor`
; Compiler: LLVM version 23.1.3
; Flags of opt: -passes=slp-vectorizer
; Default flags do not show it in this function
; the vector code has undefined behaviour: a signed division that overflows
;   input: read from %a on: false
;   produced by lane 2 of `sdiv <4 x i1> %1, splat (i1 true)`
; not confirmed on a CPU: it shows only as poison or undefined behaviour, or on an input that `main` cannot set up
;
; Pass to blame: `slp-vectorizer`
; What it did:
; - %v53 = sdiv i1 %v48, true
; - %v54 = sdiv i1 %v49, true
; - %v58 = xor i1 %v53, true
; - %v59 = xor i1 %v54, false
; - %v61 = xor i1 false, true
; - %v62 = xor i1 false, true
; - store i1 %v58, ptr %a, align 1
; - store i1 %v59, ptr %a, align 1
; - store i1 %v61, ptr %v66, align 1
; - store i1 %v62, ptr %v67, align 1
; - ret i1 %v62
; + %0 = insertelement <4 x i1> <i1 poison, i1 poison, i1 true, i1 true>, i1 %v48, i64 0
; + %1 = insertelement <4 x i1> %0, i1 %v49, i64 1
; + %2 = sdiv <4 x i1> %1, splat (i1 true)
; + %3 = xor <4 x i1> <i1 true, i1 false, i1 false, i1 false>, %2
; + %4 = extractelement <4 x i1> %3, i64 0
; + store i1 %4, ptr %a, align 1
; + %5 = extractelement <4 x i1> %3, i64 1
; + store i1 %5, ptr %a, align 1
; + %6 = extractelement <4 x i1> %3, i64 2
; + store i1 %6, ptr %v66, align 1
; + %7 = extractelement <4 x i1> %3, i64 3
; + store i1 %7, ptr %v67, align 1
; + ret i1 %7
;

define i1 @f(ptr %a) {
entry:
  %v28 = load i1, ptr %a, align 1
  %v48 = ashr i1 false, false
  %v49 = ashr i1 %v28, false
  %v53 = sdiv i1 %v48, true
  %v54 = sdiv i1 %v49, true
  %v58 = xor i1 %v53, true
  %v59 = xor i1 %v54, false
  %v61 = xor i1 false, true
  %v62 = xor i1 false, true
  %v66 = getelementptr inbounds i8, ptr %a, i64 4
  %v67 = getelementptr i8, ptr %a, i64 5
  store i1 %v58, ptr %a, align 1
  store i1 %v59, ptr %a, align 1
  store i1 %v61, ptr %v66, align 1
  store i1 %v62, ptr %v67, align 1
  ret i1 %v62
}

@kept20 = global i64 zeroinitializer, align 16
