; RUN: sed -n 's/^; LIBC //p' %s > %t.runtime.ll
; RUN: sed -e '/^target /d' -e 's/"target-/"was-target-/g' -e 's/"tune-/"was-tune-/g' %s | clang-23 -x ir - %t.runtime.ll -O0 -w --target=riscv64-linux-gnu -nostdlib -static -march=rv64gcv -mno-relax --ld-path=ld.lld-22 -o %t && qemu-riscv64 -cpu rv64,v=true,vlen=128 %t
; RUN: opt-23 -passes=loop-vectorize -mtriple=riscv64-linux-gnu -mattr=+v -scalable-vectorization=preferred -epilogue-vectorization-force-VF=2 -prefer-inloop-reductions -force-vector-width=2 -S %s | sed -e '/^target /d' -e 's/"target-/"was-target-/g' -e 's/"tune-/"was-tune-/g' | clang-23 -x ir - %t.runtime.ll -O0 -w --target=riscv64-linux-gnu -nostdlib -static -march=rv64gcv -mno-relax --ld-path=ld.lld-22 -o %t && qemu-riscv64 -cpu rv64,v=true,vlen=128 %t
;
; Found: wrong code with a wrong value, in a loop with a folded tail, a reduction, an in-loop reduction
; Compiler: LLVM version 23.1.3
; the result is 6 after the scalar code, and 4294967290 after the vector code
;   trip count: 1
;   input: %n = 1
; confirmed by `clang-23` and `qemu-riscv64`: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: `VPlan::execute`, or the code around it: the last plan is right

define i64 @f(i64 %n) {
entry:
  br label %loop

loop:
  %i3 = phi i64 [ %n, %entry ], [ %v4, %loop ]
  %sum8 = phi i32 [ 6, %entry ], [ %v12, %loop ]
  %v4 = add i64 %i3, -1
  %is5 = icmp ne i64 %v4, 0
  %v12 = sub i32 %sum8, 0
  br i1 %is5, label %loop, label %exit

exit:
  %v13 = zext i32 %v12 to i64
  ret i64 %v13
}


define i32 @main() {
  %result = call i64 @"f"(i64 1)
  %wrong0 = icmp ne i64 %result, 6
  %status = zext i1 %wrong0 to i32
  ret i32 %status
}
; LIBC declare i32 @main()
; LIBC define void @_start() { %status = call i32 @main()
; LIBC   call i64 asm sideeffect "ecall", "={x10},{x17},{x10},{x11},{x12},~{memory}"(i64 93, i32 %status, i64 0, i64 0) unreachable }
; LIBC define i32 @mprotect(ptr %p, i64 %n, i32 %k) {
; LIBC   call i64 asm sideeffect "ecall", "={x10},{x17},{x10},{x11},{x12},~{memory}"(i64 226, ptr %p, i64 %n, i32 %k) ret i32 0 }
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
