; RUN: cat %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
; RUN: opt-23 -passes=loop-vectorize -force-vector-width=2 -S %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
;
; Found: wrong code with a wrong value, in a loop with several stores
; Compiler: LLVM version 23.1.3
; the `i32` at %a + 16 is 0 after the scalar code, and 15 after the vector code
;   trip count: 17
;   produced by `store i32 15, ptr %6, align 1`
; confirmed by `clang-23` and a native run: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: the building of the plan, or the legality check: the first plan that runs iterations together, after VPlanTransforms::addMiddleCheck, is already wrong

define i64 @f(ptr %a) {
entry:
  br label %loop

loop:
  %i1 = phi i8 [ 0, %entry ], [ %v2, %loop ]
  %v2 = add i8 %i1, 1
  %is3 = icmp ult i8 %v2, 17
  %v6 = zext i8 %i1 to i64
  %v10 = mul nsw i64 %v6, 16
  %at12 = getelementptr i8, ptr %a, i64 %v10
  store i32 0, ptr %at12, align 1
  %v18 = mul nsw i64 %v6, 16
  %at20 = getelementptr inbounds i8, ptr %a, i64 %v18
  %new0.at = getelementptr i32, ptr %at20, i64 4
  store i32 15, ptr %new0.at, align 1
  br i1 %is3, label %loop, label %exit

exit:
  ret i64 0
}

@witness.data0 = internal global { [276 x i8], [65536 x i8] } { [276 x i8] c"\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55", [65536 x i8] zeroinitializer }, align 16
@witness.wanted0 = internal constant [276 x i8] c"\00\00\00\00\55\55\55\55\55\55\55\55\55\55\55\55\00\00\00\00\55\55\55\55\55\55\55\55\55\55\55\55\00\00\00\00\55\55\55\55\55\55\55\55\55\55\55\55\00\00\00\00\55\55\55\55\55\55\55\55\55\55\55\55\00\00\00\00\55\55\55\55\55\55\55\55\55\55\55\55\00\00\00\00\55\55\55\55\55\55\55\55\55\55\55\55\00\00\00\00\55\55\55\55\55\55\55\55\55\55\55\55\00\00\00\00\55\55\55\55\55\55\55\55\55\55\55\55\00\00\00\00\55\55\55\55\55\55\55\55\55\55\55\55\00\00\00\00\55\55\55\55\55\55\55\55\55\55\55\55\00\00\00\00\55\55\55\55\55\55\55\55\55\55\55\55\00\00\00\00\55\55\55\55\55\55\55\55\55\55\55\55\00\00\00\00\55\55\55\55\55\55\55\55\55\55\55\55\00\00\00\00\55\55\55\55\55\55\55\55\55\55\55\55\00\00\00\00\55\55\55\55\55\55\55\55\55\55\55\55\00\00\00\00\55\55\55\55\55\55\55\55\55\55\55\55\00\00\00\00\55\55\55\55\55\55\55\55\55\55\55\55\0F\00\00\00"
declare i32 @memcmp(ptr, ptr, i64)

define i32 @main() {
  %result = call i64 @"f"(ptr @witness.data0)
  %wrong0 = icmp ne i64 %result, 0
  %order0 = call i32 @memcmp(ptr @witness.data0, ptr @witness.wanted0, i64 276)
  %differs0 = icmp ne i32 %order0, 0
  %wrong1 = or i1 %wrong0, %differs0
  %status = zext i1 %wrong1 to i32
  ret i32 %status
}
