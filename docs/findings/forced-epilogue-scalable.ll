; RUN: sed -n 's/^; LIBC //p' %s > %t.runtime.ll
; RUN: sed -e '/^target /d' -e 's/"target-/"was-target-/g' -e 's/"tune-/"was-tune-/g' %s | clang-23 -x ir - %t.runtime.ll -O0 -w --target=aarch64-linux-gnu -nostdlib -static -march=armv8.6-a+sve2 --ld-path=ld.lld-22 -o %t && qemu-aarch64 -cpu max,sve-default-vector-length=32 %t
; RUN: opt-23 -passes=loop-vectorize -mtriple=aarch64-linux-gnu -mattr=+sve2 -scalable-vectorization=preferred -force-vector-width=1 -epilogue-vectorization-force-VF=2 -S %s | sed -e '/^target /d' -e 's/"target-/"was-target-/g' -e 's/"tune-/"was-tune-/g' | clang-23 -x ir - %t.runtime.ll -O0 -w --target=aarch64-linux-gnu -nostdlib -static -march=armv8.6-a+sve2 --ld-path=ld.lld-22 -o %t && qemu-aarch64 -cpu max,sve-default-vector-length=32 %t
;
; Found: wrong code with a wrong value, in a loop with a minimum or maximum
; Compiler: LLVM version 23.1.3
; the result is 1 after the scalar code, and 2 after the vector code
;   trip count: 8, with vscale 2
;   input: %n = 8
; confirmed by `clang-23` and `qemu-aarch64`: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: `VPlanTransforms::replicateByVF`
; What it did:
; @@ vector.body
;       EMIT vp<%step.add.2> = add vp<%step.add>, vp<%7>
;       EMIT vp<%step.add.3> = add vp<%step.add.2>, vp<%7>
; -     REPLICATE ir<%v7> = call @llvm.smin.i16(ir<%sum5>, ir<%i2>)
; +     EMIT vp<%9> = extractelement ir<%sum5>, ir<0>
; +     EMIT vp<%10> = extractelement ir<%i2>, ir<0>
; +     CLONE ir<%v7> = call @llvm.smin.i16(vp<%9>, vp<%10>)
;       EMIT vp<%11> = buildvector ir<%v7>
; -     REPLICATE ir<%v7>.1 = call @llvm.smin.i16(ir<%sum5>.1, vp<%step.add>)
; +     EMIT vp<%12> = extractelement ir<%sum5>.1, ir<0>
; +     EMIT vp<%13> = extractelement vp<%step.add>, ir<0>
; +     CLONE ir<%v7>.1 = call @llvm.smin.i16(vp<%12>, vp<%13>)
;       EMIT vp<%14> = buildvector ir<%v7>.1
; -     REPLICATE ir<%v7>.2 = call @llvm.smin.i16(ir<%sum5>.2, vp<%step.add.2>)
; +     EMIT vp<%15> = extractelement ir<%sum5>.2, ir<0>
; +     EMIT vp<%16> = extractelement vp<%step.add.2>, ir<0>
; +     CLONE ir<%v7>.2 = call @llvm.smin.i16(vp<%15>, vp<%16>)
;       EMIT vp<%17> = buildvector ir<%v7>.2
; -     REPLICATE ir<%v7>.3 = call @llvm.smin.i16(ir<%sum5>.3, vp<%step.add.3>)
; +     EMIT vp<%18> = extractelement ir<%sum5>.3, ir<0>
; +     EMIT vp<%19> = extractelement vp<%step.add.3>, ir<0>
; +     CLONE ir<%v7>.3 = call @llvm.smin.i16(vp<%18>, vp<%19>)
;       EMIT vp<%20> = buildvector ir<%v7>.3
;       EMIT vp<%index.next> = add nuw vp<%8>, vp<%1>
;

define i64 @f(i64 %n) {
entry:
  br label %loop

loop:
  %i2 = phi i64 [ %n, %entry ], [ %v3, %loop ]
  %sum5 = phi i16 [ 2, %entry ], [ %v7, %loop ]
  %v3 = add i64 %i2, -1
  %is4 = icmp ne i64 %v3, 0
  %v6 = trunc i64 %i2 to i16
  %v7 = call i16 @llvm.smin.i16(i16 %sum5, i16 %v6)
  br i1 %is4, label %loop, label %exit

exit:
  %v8 = zext i16 %v7 to i64
  ret i64 %v8
}

declare i16 @llvm.smin.i16(i16, i16)


define i32 @main() {
  %result = call i64 @"f"(i64 8)
  %wrong0 = icmp ne i64 %result, 1
  %status = zext i1 %wrong0 to i32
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
