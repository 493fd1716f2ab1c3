; RUN: opt-23 -passes=slp-vectorizer -slp-threshold=-1000 -S %s > %t
;
; Found: a crash
; Compiler: LLVM version 23.1.3
; Flags of opt: -passes=slp-vectorizer -slp-threshold=-1000
; Default flags do not show it in this function
; the compiler crashed: signal: 11 (SIGSEGV)
; not confirmed on a CPU: there is no code to run
;
; Pass to blame: `slp-vectorizer`

define i1 @f() {
entry:
  %v4 = sext i8 0 to i32
  %v5 = sext i8 0 to i32
  %new.02 = add i32 8, %v4
  %new.0 = icmp sgt i32 0, %v5
  %new.03 = icmp slt i32 %new.02, %new.02
  %new.04 = select i1 %new.03, i1 %new.0, i1 true
  ret i1 %new.04
}
