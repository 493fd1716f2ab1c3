; RUN: cat %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
; RUN: opt-23 -passes=loop-vectorize -S %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
;
; Found: wrong code with a wrong value, in a loop with a folded tail
; Compiler: LLVM version 23.1.3
; the `i64` at @new1.last is 0 after the scalar code, and 1 after the vector code
;   trip count: 63
;   produced by `store i64 %6, ptr @new1.last, align 4`
; confirmed by `clang-23` and a native run: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: `VPlanTransforms::simplifyRecipes`
; What it did:
; @@ loop
;     EMIT-SCALAR ir<%i1> = phi [ ir<0>, vector.ph ], [ ir<%v2>, loop ]
;     EMIT ir<%v2> = add ir<%i1>, ir<1>
; -   EMIT ir<%is3> = icmp ult ir<%v2>, ir<63>
; +   EMIT ir<%is3> = icmp uge ir<%v2>, ir<63>
;     EMIT ir<%new2.is> = xor ir<%is3>, ir<true>
; -   EMIT ir<%new2.v> = select ir<%new2.is>, ir<false>, ir<%is3>
; +   EMIT ir<%new2.v> = select ir<%is3>, ir<%is3>, ir<false>
;     EMIT-SCALAR ir<%v13> = zext ir<%new2.v> to i64
;     EMIT vp<%1> = not ir<%is3>
; -   EMIT branch-on-cond vp<%1>
; +   EMIT branch-on-cond ir<%is3>
;   Successor(s): middle.block, loop
;
;

define i64 @f() optsize {
entry:
  br label %loop

loop:
  %i1 = phi i32 [ 0, %entry ], [ %v2, %loop ]
  %v2 = add i32 %i1, 1
  %is3 = icmp ult i32 %v2, 63
  %new2.is = xor i1 %is3, true
  %new2.v = select i1 %new2.is, i1 false, i1 %is3
  %v13 = zext i1 %new2.v to i64
  br i1 %is3, label %loop, label %exit

exit:
  store i64 %v13, ptr @new1.last
  ret i64 0
}
@new1.last = global i64 zeroinitializer

@witness.data0 = internal global { [8 x i8], [65536 x i8] } { [8 x i8] c"\55\55\55\55\55\55\55\55", [65536 x i8] zeroinitializer }, align 16
@witness.wanted0 = internal constant [8 x i8] c"\00\00\00\00\00\00\00\00"
declare i32 @memcmp(ptr, ptr, i64)
declare ptr @memcpy(ptr, ptr, i64)

define i32 @main() {
  call ptr @memcpy(ptr getelementptr (i8, ptr @"new1.last", i64 0), ptr @witness.data0, i64 8)
  %result = call i64 @"f"()
  %wrong0 = icmp ne i64 %result, 0
  %order0 = call i32 @memcmp(ptr getelementptr (i8, ptr @"new1.last", i64 0), ptr @witness.wanted0, i64 8)
  %differs0 = icmp ne i32 %order0, 0
  %wrong1 = or i1 %wrong0, %differs0
  %status = zext i1 %wrong1 to i32
  ret i32 %status
}
