; RUN: cat %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
; RUN: opt-23 '-passes=default<O2>' -S %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
;
; Found: wrong code with a wrong value, in code with `fadd`, `icmp`, a cast
; Compiler: LLVM version 23.1.3
; Flags of opt: '-passes=default<O2>'
; Default flags reach it: `opt-23 '-passes=default<O2>' -mtriple=x86_64-linux-gnu -mcpu=x86-64-v3`
; the `float` at %a is 1.8446744e19 after the old code, and 4294967300.0 after the new code
;   input: read from %b on: 0, 7, 4, 8
;   produced by `store float %5, ptr %a, align 4`
; confirmed by `clang-23` and a native run: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: `slp-vectorizer`
; What it did:
; - %v22 = load i64, ptr %b, align 8
; - %0 = getelementptr inbounds nuw i8, ptr %b, i64 8
; - %v23 = load i64, ptr %0, align 8
; - %v24 = icmp eq i64 %v22, 0
; - %v25 = icmp eq i64 %v23, 0
; - %v33 = sext i1 %v24 to i64
; - %v34 = sext i1 %v25 to i64
; - %v35 = uitofp i64 %v33 to float
; - %v36 = uitofp i64 %v34 to float
; - %v37 = fadd nnan nsz float %v35, 5.000000e-01
; - %v38 = fadd nnan nsz float %v36, 5.000000e-01
; - store float %v37, ptr %a, align 4
; - store float %v38, ptr %v41, align 4
; + %0 = load <2 x i64>, ptr %b, align 8
; + %1 = icmp eq <2 x i64> %0, zeroinitializer
; + %2 = sext <2 x i1> %1 to <2 x i32>
; + %3 = uitofp <2 x i32> %2 to <2 x float>
; + %4 = fadd nnan nsz <2 x float> %3, splat (float 5.000000e-01)
; + %5 = extractelement <2 x float> %4, i64 0
; + store float %5, ptr %a, align 4
; + %6 = extractelement <2 x float> %4, i64 1
; + store float %6, ptr %v41, align 4
;

define float @f(ptr %a, ptr %b) {
entry:
  %v20 = load <4 x i64>, ptr %b, align 8
  %v22 = extractelement <4 x i64> %v20, i32 0
  %v23 = extractelement <4 x i64> %v20, i32 1
  %v24 = icmp ugt i64 1, %v22
  %v25 = icmp ugt i64 1, %v23
  %v26 = sext i1 %v24 to i8
  %v27 = sext i1 %v25 to i8
  %v33 = sext i8 %v26 to i64
  %v34 = sext i8 %v27 to i64
  %v35 = uitofp i64 %v33 to float
  %v36 = uitofp i64 %v34 to float
  %v37 = fadd nnan nsz float %v35, 0.5
  %v38 = fadd nnan nsz float %v36, 0.5
  %v41 = getelementptr inbounds i8, ptr %a, i64 4
  store float %v37, ptr %a, align 4
  store float %v38, ptr %v41, align 4
  ret float 0.000000e+00
}

@witness.data0 = internal global { [8 x i8], [65536 x i8] } { [8 x i8] c"\55\55\55\55\55\55\55\55", [65536 x i8] zeroinitializer }, align 16
@witness.wanted0 = internal constant [8 x i8] c"\00\00\80\5F\00\00\00\3F"
@witness.data1 = internal global { [32 x i8], [65536 x i8] } { [32 x i8] c"\00\00\00\00\00\00\00\00\07\00\00\00\00\00\00\00\04\00\00\00\00\00\00\00\08\00\00\00\00\00\00\00", [65536 x i8] zeroinitializer }, align 16
@witness.wanted1 = internal constant [32 x i8] c"\00\00\00\00\00\00\00\00\07\00\00\00\00\00\00\00\04\00\00\00\00\00\00\00\08\00\00\00\00\00\00\00"
declare i32 @memcmp(ptr, ptr, i64)

define i32 @main() noinline optnone {
  %result = call float @"f"(ptr @witness.data0, ptr @witness.data1)
  %bits = bitcast float %result to i32
  %wrong0 = icmp ne i32 %bits, 0
  %order0 = call i32 @memcmp(ptr @witness.data0, ptr @witness.wanted0, i64 8)
  %differs0 = icmp ne i32 %order0, 0
  %wrong1 = or i1 %wrong0, %differs0
  %order1 = call i32 @memcmp(ptr @witness.data1, ptr @witness.wanted1, i64 32)
  %differs1 = icmp ne i32 %order1, 0
  %wrong2 = or i1 %wrong1, %differs1
  %status = zext i1 %wrong2 to i32
  ret i32 %status
}
