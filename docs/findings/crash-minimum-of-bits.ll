; RUN: opt-23 -passes=slp-vectorizer -slp-threshold=-4 -mtriple=x86_64-linux-gnu -mcpu=znver4 -S %s > %t
;
; Found: a crash
; Compiler: LLVM version 23.1.3
; Flags of opt: -passes=slp-vectorizer -slp-threshold=-4 -mtriple=x86_64-linux-gnu -mcpu=znver4
; Default flags do not show it in this function
; the compiler crashed: signal: 11 (SIGSEGV)
; not confirmed on a CPU: there is no code to run
;
; Pass to blame: `slp-vectorizer`

define double @f(ptr %b) {
entry:
  %v10 = load i32, ptr %b, align 4
  %v11 = load i32, ptr %b, align 4
  %v14 = icmp eq i32 %v10, %v10
  %v15 = icmp eq i32 0, %v11
  %v16 = icmp eq i32 -16, %v10
  %v18 = sitofp i1 %v14 to double
  %v19 = sitofp i1 %v15 to double
  %v20 = sitofp i1 %v16 to double
  %v27 = fadd fast double %v19, 0.000000e+00
  %v37 = call nnan nsz double @llvm.minimum.f64(double %v19, double %v18)
  %v39 = call nnan nsz double @llvm.minimum.f64(double %v27, double %v37)
  %v40 = call nnan nsz double @llvm.minimum.f64(double %v20, double %v39)
  ret double %v40
}
