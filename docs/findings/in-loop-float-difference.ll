; RUN: cat %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
; RUN: opt-23 -passes=loop-vectorize -prefer-inloop-reductions -force-vector-width=2 -S %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
;
; Found: wrong code with a wrong value, in a loop with a reduction, an in-loop reduction
; Compiler: LLVM version 23.1.3
; the result is -1.0 after the scalar code, and 3.0 after the vector code
;   trip count: 2
;   input: %n = 2
; confirmed by `clang-23` and a native run: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: it cannot be named

define double @f(i64 %n) {
entry:
  br label %loop

loop:
  %i2 = phi i64 [ %n, %entry ], [ %v3, %loop ]
  %sum9 = phi double [ 1.0, %entry ], [ %v22, %loop ]
  %v3 = add i64 %i2, -1
  %is4 = icmp ne i64 %v3, 0
  %v18 = fadd double %sum9, 0.000000e+00
  %v22 = fsub double %v18, 0x3FF0000000000000
  br i1 %is4, label %loop, label %exit

exit:
  ret double %v22
}


define i32 @main() {
  %result = call double @"f"(i64 2)
  %bits = bitcast double %result to i64
  %wrong0 = icmp ne i64 %bits, -4616189618054758400
  %status = zext i1 %wrong0 to i32
  ret i32 %status
}
