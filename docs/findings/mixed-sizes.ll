; RUN: cat %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
; RUN: opt-23 -passes=loop-vectorize -force-vector-width=2 -S %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
;
; Found: wrong code with a wrong value, in a loop with several stores
; Compiler: LLVM version 23.1.3
; the `i8` at @a + 6 is 0 after the scalar code, and 1 after the vector code
;   trip count: 100
;   produced by lane 1 of `store <2 x i16> splat (i16 1), ptr %8, align 1`
; confirmed by `clang-23` and a native run: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: the building of the plan, or the legality check: the first plan that runs iterations together, after VPlanTransforms::createHeaderPhiRecipes, is already wrong

@a = local_unnamed_addr global [52224 x i8] zeroinitializer, align 16
define i64 @f() {
entry:
  br label %loop

loop:
  %i1 = phi i32 [ 100, %entry ], [ %v2, %loop ]
  %v2 = add nsw i32 %i1, -1
  %is3 = icmp eq i32 %v2, 0
  %v4 = sext i32 %i1 to i64
  %v6 = shl nsw i64 %v4, 1
  %0 = getelementptr i8, ptr @a, i64 %v6
  %at8 = getelementptr i8, ptr %0, i64 2
  store i24 0, ptr %at8, align 1
  store i16 1, ptr %at8, align 1
  br i1 %is3, label %exit, label %loop

exit:
  ret i64 1
}

@witness.data0 = internal global { [201 x i8], [65536 x i8] } { [201 x i8] c"\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55", [65536 x i8] zeroinitializer }, align 16
@witness.wanted0 = internal constant [201 x i8] c"\01\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00\00"
declare i32 @memcmp(ptr, ptr, i64)
declare ptr @memcpy(ptr, ptr, i64)

define i32 @main() {
  call ptr @memcpy(ptr getelementptr (i8, ptr @"a", i64 4), ptr @witness.data0, i64 201)
  %result = call i64 @"f"()
  %wrong0 = icmp ne i64 %result, 1
  %order0 = call i32 @memcmp(ptr getelementptr (i8, ptr @"a", i64 4), ptr @witness.wanted0, i64 201)
  %differs0 = icmp ne i32 %order0, 0
  %wrong1 = or i1 %wrong0, %differs0
  %status = zext i1 %wrong1 to i32
  ret i32 %status
}
