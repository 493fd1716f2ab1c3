; RUN: cat %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
; RUN: opt-23 -passes=loop-vectorize -force-vector-interleave=2 -S %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
;
; Found: wrong code with a wrong value, in a loop with a minimum or maximum
; Compiler: LLVM version 23.1.3
; the `i32` at %a is 0 after the scalar code, and 1 after the vector code
;   trip count: 2
;   input: %n = 2
;   produced by `store i32 %2, ptr %a, align 4`
; confirmed by `clang-23` and a native run: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: the building of the plan, or the legality check: the first plan that runs iterations together, after VPlanTransforms::clearReductionWrapFlags, is already wrong

define i64 @f(ptr %a, i64 %n) {
entry:
  br label %loop

loop:
  %i2 = phi i64 [ %n, %entry ], [ %v3, %loop ]
  %sum5 = phi i32 [ -12, %entry ], [ %v13, %loop ]
  %v3 = add i64 %i2, -1
  %is4 = icmp ne i64 %v3, 0
  %v9 = call i32 @llvm.umin.i32(i32 %sum5, i32 1)
  %v13 = call i32 @llvm.umin.i32(i32 %v9, i32 0)
  store i32 %v9, ptr %a, align 4
  br i1 %is4, label %loop, label %exit

exit:
  ret i64 0
}

declare i32 @llvm.umin.i32(i32, i32)

@witness.data0 = internal global { [4 x i8], [65536 x i8] } { [4 x i8] c"\55\55\55\55", [65536 x i8] zeroinitializer }, align 16
@witness.wanted0 = internal constant [4 x i8] c"\00\00\00\00"
declare i32 @memcmp(ptr, ptr, i64)

define i32 @main() {
  %result = call i64 @"f"(ptr @witness.data0, i64 2)
  %wrong0 = icmp ne i64 %result, 0
  %order0 = call i32 @memcmp(ptr @witness.data0, ptr @witness.wanted0, i64 4)
  %differs0 = icmp ne i32 %order0, 0
  %wrong1 = or i1 %wrong0, %differs0
  %status = zext i1 %wrong1 to i32
  ret i32 %status
}
