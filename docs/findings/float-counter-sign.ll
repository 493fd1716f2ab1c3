; RUN: cat %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
; RUN: opt-23 -passes=loop-vectorize -force-vector-width=2 -S %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
;
; Found: wrong code with a wrong value, in a loop with a float counter
; Compiler: LLVM version 23.1.3
; the `double` at %a is -128.0 after the scalar code, and -124.0 after the vector code
;   trip count: 64
;   produced by `store double %4, ptr %a, align 8`
; confirmed by `clang-23` and a native run: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: `VPlanTransforms::replicateByVF`
; What it did:
; @@ middle.block
;     vp<%7> = DERIVED-IV ir<-2.000000e+00> + vp<%5> * ir<2.000000e+00>
;     vp<%8> = SCALAR-STEPS vp<%7>, ir<2.000000e+00>, vp<%0>
; -   EMIT vp<%9> = buildvector vp<%8>
; +   vp<%9> = SCALAR-STEPS vp<%7>, ir<2.000000e+00>, vp<%0>, ir<-1.000000e+00>
; +   EMIT vp<%10> = buildvector vp<%8>, vp<%9>
;     EMIT vp<%11> = extract-last-part vp<%10>
;     EMIT vp<%12> = extract-last-lane vp<%11>
;

define i64 @f(ptr %a) {
entry:
  br label %loop

loop:
  %i9 = phi i64 [ 0, %entry ], [ %v10, %loop ]
  %i16 = phi double [ -2.0, %entry ], [ %v17, %loop ]
  %v10 = add i64 %i9, 1
  %is11 = icmp ule i64 %v10, 63
  %v17 = fsub reassoc double %i16, 2.0
  store double %i16, ptr %a, align 8
  br i1 %is11, label %loop, label %exit

exit:
  ret i64 0
}

@witness.data0 = internal global { [8 x i8], [65536 x i8] } { [8 x i8] c"\55\55\55\55\55\55\55\55", [65536 x i8] zeroinitializer }, align 16
@witness.wanted0 = internal constant [8 x i8] c"\00\00\00\00\00\00\60\C0"
declare i32 @memcmp(ptr, ptr, i64)

define i32 @main() {
  %result = call i64 @"f"(ptr @witness.data0)
  %wrong0 = icmp ne i64 %result, 0
  %order0 = call i32 @memcmp(ptr @witness.data0, ptr @witness.wanted0, i64 8)
  %differs0 = icmp ne i32 %order0, 0
  %wrong1 = or i1 %wrong0, %differs0
  %status = zext i1 %wrong1 to i32
  ret i32 %status
}
