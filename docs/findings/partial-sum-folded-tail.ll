; RUN: sed -n 's/^; LIBC //p' %s > %t.runtime.ll
; RUN: sed -e '/^target /d' -e 's/"target-/"was-target-/g' -e 's/"tune-/"was-tune-/g' %s | clang-23 -x ir - %t.runtime.ll -O0 -w --target=aarch64-linux-gnu -nostdlib -static -march=armv8.6-a+sve2 --ld-path=ld.lld-22 -o %t && qemu-aarch64 -cpu max,sve-default-vector-length=16 %t
; RUN: opt-23 -passes=loop-vectorize -mtriple=aarch64-linux-gnu -mattr=+sve2 -S %s | sed -e '/^target /d' -e 's/"target-/"was-target-/g' -e 's/"tune-/"was-tune-/g' | clang-23 -x ir - %t.runtime.ll -O0 -w --target=aarch64-linux-gnu -nostdlib -static -march=armv8.6-a+sve2 --ld-path=ld.lld-22 -o %t && qemu-aarch64 -cpu max,sve-default-vector-length=16 %t
;
; Found: wrong code with a wrong value, in a loop with a folded tail, a reduction, an in-loop reduction
; Compiler: LLVM version 23.1.3
; the result is 18 after the scalar code, and 153 after the vector code
;   trip count: 1, with vscale 1
;   input: %n = 1
;   input: read from %a on: 9
; confirmed by `clang-23` and `qemu-aarch64`: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: `VPlanTransforms::convertToConcreteRecipes`, or an earlier one: no plan just before is known to be right

define i64 @f(ptr noalias %a, i64 %n) #1 {
entry:
  br label %loop

loop:
  %indvars.iv = phi i64 [ %indvars.iv.next, %loop ], [ 0, %entry ]
  %sum7 = phi i32 [ %v28, %loop ], [ 0, %entry ]
  %indvars.iv.next = add nuw nsw i64 %indvars.iv, 1
  %is6 = icmp eq i64 %indvars.iv.next, %n
  %x10 = load i8, ptr %a, align 1
  %v11 = sext i8 %x10 to i32
  %v14 = add i32 %v11, %sum7
  %v28 = add i32 %v11, %v14
  br i1 %is6, label %exit, label %loop

exit:
  %v31 = zext i32 %v28 to i64
  ret i64 %v31
}
attributes #1 = { nofree norecurse nosync nounwind optsize memory(argmem: read) }

@witness.data0 = internal global { [2 x i8], [65536 x i8] } { [2 x i8] c"\55\09", [65536 x i8] zeroinitializer }, align 16
@witness.wanted0 = internal constant [2 x i8] c"\55\09"
declare i32 @memcmp(ptr, ptr, i64)

define i32 @main() {
  %result = call i64 @"f"(ptr getelementptr (i8, ptr @witness.data0, i64 1), i64 1)
  %wrong0 = icmp ne i64 %result, 18
  %order0 = call i32 @memcmp(ptr @witness.data0, ptr @witness.wanted0, i64 2)
  %differs0 = icmp ne i32 %order0, 0
  %wrong1 = or i1 %wrong0, %differs0
  %status = zext i1 %wrong1 to i32
  ret i32 %status
}
; LIBC declare i32 @main()
; LIBC define void @_start() { %status = call i32 @main()
; LIBC   call i64 asm sideeffect "svc 0", "={x0},{x8},{x0},{x1},{x2},~{memory}"(i64 93, i32 %status, i64 0, i64 0) unreachable }
; LIBC define i32 @mprotect(ptr %p, i64 %n, i32 %k) {
; LIBC   call i64 asm sideeffect "svc 0", "={x0},{x8},{x0},{x1},{x2},~{memory}"(i64 226, ptr %p, i64 %n, i32 %k) ret i32 0 }
; LIBC define ptr @memcpy(ptr %a, ptr %b, i64 %n) { entry: br label %test
; LIBC test: %i = phi i64 [0, %entry], [%j, %body] %sum = phi i8 [0, %entry], [%more, %body]
; LIBC   %done = icmp eq i64 %i, %n br i1 %done, label %end, label %body
; LIBC body: %p = getelementptr i8, ptr %a, i64 %i %q = getelementptr i8, ptr %b, i64 %i %y = load i8, ptr %q
; LIBC   store i8 %y, ptr %p %more = or i8 0, 0 %j = add i64 %i, 1 br label %test
; LIBC end: ret ptr %a }
; LIBC define i32 @memcmp(ptr %a, ptr %b, i64 %n) { entry: br label %test
; LIBC test: %i = phi i64 [0, %entry], [%j, %body] %sum = phi i8 [0, %entry], [%more, %body]
; LIBC   %done = icmp eq i64 %i, %n br i1 %done, label %end, label %body
; LIBC body: %p = getelementptr i8, ptr %a, i64 %i %q = getelementptr i8, ptr %b, i64 %i %y = load i8, ptr %q
; LIBC   %x = load i8, ptr %p %d = xor i8 %x, %y %more = or i8 %sum, %d %j = add i64 %i, 1 br label %test
; LIBC end: %r = zext i8 %sum to i32 ret i32 %r }
