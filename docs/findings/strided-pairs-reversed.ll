; RUN: sed -n 's/^; LIBC //p' %s > %t.runtime.ll
; RUN: sed -e '/^target /d' -e 's/"target-/"was-target-/g' -e 's/"tune-/"was-tune-/g' %s | clang-23 -x ir - %t.runtime.ll -O0 -w --target=riscv64-linux-gnu -nostdlib -static -march=rv64gcv -mno-relax --ld-path=ld.lld-22 -o %t && qemu-riscv64 -cpu rv64,v=true,vlen=128 %t
; RUN: opt-23 -passes=slp-vectorizer -mtriple=riscv64-linux-gnu -mattr=+v,+m -S %s | sed -e '/^target /d' -e 's/"target-/"was-target-/g' -e 's/"tune-/"was-tune-/g' | clang-23 -x ir - %t.runtime.ll -O0 -w --target=riscv64-linux-gnu -nostdlib -static -march=rv64gcv -mno-relax --ld-path=ld.lld-22 -o %t && qemu-riscv64 -cpu rv64,v=true,vlen=128 %t
;
; Found: wrong code with a wrong value, in code with `sub`, `xor`
; Compiler: LLVM version 23.1.3
; Flags of opt: -passes=slp-vectorizer -mtriple=riscv64-linux-gnu -mattr=+v,+m
; Default flags reach it: `opt-23 '-passes=default<O2>' -mtriple=riscv64-linux-gnu -mattr=+v,+m`
; the `i32` at %o + 4 is 6 after the scalar code, and -12 after the vector code
;   input: read from %a on: 1, 12, 18, 11, 18, 14
;   produced by lane 1 of `store <4 x i32> %5, ptr %o, align 4`
; confirmed by `clang-23` and `qemu-riscv64`: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: `slp-vectorizer`
; What it did:
; - %p1 = getelementptr i32, ptr %a, i64 1
; - %p2 = getelementptr i32, ptr %a, i64 2
; - %p3 = getelementptr i32, ptr %a, i64 3
; - %a0 = load i32, ptr %a, align 8
; - %a1 = load i32, ptr %p1, align 4
; - %a2 = load i32, ptr %p2, align 4
; - %a3 = load i32, ptr %p3, align 4
; - %a4 = load i32, ptr %p4, align 4
; - %a5 = load i32, ptr %p5, align 4
; - %r0 = xor i32 %a5, %a0
; - %r1 = sub i32 %a4, %a1
; - %r2 = sub i32 %a1, %a2
; - %r3 = sub i32 %a0, %a3
; - %o1 = getelementptr i32, ptr %o, i64 1
; - %o2 = getelementptr i32, ptr %o, i64 2
; - %o3 = getelementptr i32, ptr %o, i64 3
; - store i32 %r0, ptr %o, align 4
; - store i32 %r1, ptr %o1, align 4
; - store i32 %r2, ptr %o2, align 4
; - store i32 %r3, ptr %o3, align 4
; + %0 = load <4 x i32>, ptr %a, align 8
; + %1 = call <2 x i64> @llvm.experimental.vp.strided.load.v2i64.p0.i64(ptr align 4 %p5, i64 -16, <2 x i1> splat (i1 true), i32 2)
; + %2 = bitcast <2 x i64> %1 to <4 x i32>
; + %3 = xor <4 x i32> %2, %0
; + %4 = sub <4 x i32> %2, %0
; + %5 = shufflevector <4 x i32> %3, <4 x i32> %4, <4 x i32> <i32 0, i32 5, i32 6, i32 7>
; + store <4 x i32> %5, ptr %o, align 4
;

define void @f(ptr %a, ptr %o) {
entry:
  %p1 = getelementptr i32, ptr %a, i64 1
  %p2 = getelementptr i32, ptr %a, i64 2
  %p3 = getelementptr i32, ptr %a, i64 3
  %p4 = getelementptr i32, ptr %a, i64 4
  %p5 = getelementptr i32, ptr %a, i64 5
  %a0 = load i32, ptr %a, align 8
  %a1 = load i32, ptr %p1
  %a2 = load i32, ptr %p2
  %a3 = load i32, ptr %p3
  %a4 = load i32, ptr %p4
  %a5 = load i32, ptr %p5
  %r0 = xor i32 %a5, %a0
  %r1 = sub i32 %a4, %a1
  %r2 = sub i32 %a1, %a2
  %r3 = sub i32 %a0, %a3
  %o1 = getelementptr i32, ptr %o, i64 1
  %o2 = getelementptr i32, ptr %o, i64 2
  store i32 1, ptr %p4, align 1
  %o3 = getelementptr i32, ptr %o, i64 3
  store i32 %r0, ptr %o
  store i32 %r1, ptr %o1
  store i32 %r2, ptr %o2
  store i32 %r3, ptr %o3
  ret void
}

@witness.data0 = internal global { [28 x i8], [65536 x i8] } { [28 x i8] c"\01\00\00\00\0C\00\00\00\12\00\00\00\0B\00\00\00\12\00\00\00\0E\00\00\00\00\00\00\00", [65536 x i8] zeroinitializer }, align 16
@witness.wanted0 = internal constant [28 x i8] c"\01\00\00\00\0C\00\00\00\12\00\00\00\0B\00\00\00\01\00\00\00\0E\00\00\00\00\00\00\00"
@witness.data1 = internal global { [16 x i8], [65536 x i8] } { [16 x i8] c"\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55", [65536 x i8] zeroinitializer }, align 16
@witness.wanted1 = internal constant [16 x i8] c"\0F\00\00\00\06\00\00\00\FA\FF\FF\FF\F6\FF\FF\FF"
declare i32 @memcmp(ptr, ptr, i64)

define i32 @main() noinline optnone {
  call void @"f"(ptr @witness.data0, ptr @witness.data1)
  %wrong0 = or i1 false, false
  %order0 = call i32 @memcmp(ptr @witness.data0, ptr @witness.wanted0, i64 28)
  %differs0 = icmp ne i32 %order0, 0
  %wrong1 = or i1 %wrong0, %differs0
  %order1 = call i32 @memcmp(ptr @witness.data1, ptr @witness.wanted1, i64 16)
  %differs1 = icmp ne i32 %order1, 0
  %wrong2 = or i1 %wrong1, %differs1
  %status = zext i1 %wrong2 to i32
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
