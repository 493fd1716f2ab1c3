; RUN: cat %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
; RUN: opt-23 -passes=slp-vectorizer -S %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
;
; Found: wrong code with a wrong value, in code with `add`, `icmp`
; Compiler: LLVM version 23.1.3
; Flags of opt: -passes=slp-vectorizer
; Default flags do not show it in this function
; the result is false after the scalar code, and true after the vector code
;   input: %k = 0
; confirmed by `clang-23` and a native run: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: `slp-vectorizer`
; What it did:
; - %v38 = icmp slt i32 0, 0
; - %v39 = icmp ule i32 0, 0
; - %v40 = icmp slt i32 0, %k
; - %v41 = icmp slt i32 0, 0
; - %v66 = add i1 %v39, %v41
; - %v67 = add i1 %v66, %v40
; - %v68 = add i1 %v67, %v39
; - %v69 = add i1 %v68, %v38
; - ret i1 %v69
; + %0 = insertelement <4 x i32> <i32 0, i32 poison, i32 0, i32 0>, i32 %k, i64 1
; + %1 = icmp slt <4 x i32> zeroinitializer, %0
; + %2 = icmp ule <4 x i32> zeroinitializer, %0
; + %3 = shufflevector <4 x i1> %1, <4 x i1> %2, <4 x i32> <i32 0, i32 1, i32 2, i32 7>
; + %4 = mul <4 x i1> %3, <i1 true, i1 true, i1 true, i1 true>
; + %5 = call i1 @llvm.vector.reduce.add.v4i1(<4 x i1> %4)
; + ret i1 %5
;

define i1 @f(i32 %k) {
entry:
  %v38 = icmp slt i32 0, 0
  %v39 = icmp ule i32 0, 0
  %v40 = icmp slt i32 0, %k
  %v41 = icmp slt i32 0, 0
  %v66 = add i1 %v39, %v41
  %v67 = add i1 %v66, %v40
  %v68 = add i1 %v67, %v39
  %v69 = add i1 %v68, %v38
  ret i1 %v69
}


define i32 @main() noinline optnone {
  %result = call i1 @"f"(i32 0)
  %wrong0 = icmp ne i1 %result, 0
  %status = zext i1 %wrong0 to i32
  ret i32 %status
}
