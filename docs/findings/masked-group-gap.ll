; RUN: lli-22 %s
; RUN: opt-22 -passes=loop-vectorize -enable-masked-interleaved-mem-accesses -S %s | lli-22
;
; Found: wrong code, in a loop with an interleave group
; the vector code has undefined behaviour: an access of 8 byte(s) at %b + 88, which is out of bounds
;   trip count: 9
;   input: %n = 0
;   input: %k = 8
;   input: read from %b + 80 on: 0
;   produced by lane 11 of `call <16 x i64> @llvm.masked.load.v16i64.p0(ptr align 8 %next.gep, <16 x i1> %interleaved.mask, <16 x i64> poison)`
; confirmed by `lli`: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: `VPlan::execute`, or the code around it: the last plan is right

source_filename = "loop.ll"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"
define i64 @f(ptr noalias %a, ptr noalias %b, ptr noalias %c, i64 %n, i32 %k) #0 {
entry:
  br label %loop

loop:                                             ; preds = %join16, %entry
  %i3 = phi i32 [ %k, %entry ], [ %v4, %join16 ]
  %p19 = phi ptr [ %b, %entry ], [ %p20, %join16 ]
  %p20 = getelementptr i64, ptr %p19, i64 2
  %v4 = add i32 %i3, -1
  %is5 = icmp eq i32 %i3, 0
  %v11 = zext i32 %i3 to i64
  %is12 = icmp eq i64 %v11, 3
  br i1 %is12, label %then15, label %join16

then15:                                           ; preds = %loop
  %x21 = load i64, ptr %p19, align 8
  store i64 %x21, ptr %a, align 8
  br label %join16

join16:                                           ; preds = %then15, %loop
  br i1 %is5, label %exit, label %loop

exit:                                             ; preds = %join16
  ret i64 0
}
attributes #0 = { "target-features"="+avx512f,+avx512bw,+avx512vl" }

@witness.data0 = internal global { [8 x i8], [65536 x i8] } { [8 x i8] c"\55\55\55\55\55\55\55\55", [65536 x i8] zeroinitializer }, align 16
@witness.wanted0 = internal constant [8 x i8] c"\00\00\00\00\00\00\00\00"
@witness.data1 = internal global { [88 x i8], [65536 x i8] } { [88 x i8] c"\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\00\00\00\00\00\00\00\00", [65536 x i8] zeroinitializer }, align 16
@witness.pages = internal global [131072 x i8] zeroinitializer, align 4096
declare i32 @mprotect(ptr, i64, i32)
@witness.wanted1 = internal constant [88 x i8] c"\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\55\00\00\00\00\00\00\00\00"
@witness.data2 = internal global { [0 x i8], [65536 x i8] } { [0 x i8] c"", [65536 x i8] zeroinitializer }, align 16
declare i32 @memcmp(ptr, ptr, i64)
declare ptr @memcpy(ptr, ptr, i64)

define i32 @main() {
  call i32 @mprotect(ptr getelementptr (i8, ptr @witness.pages, i64 65536), i64 4096, i32 0)
  call ptr @memcpy(ptr getelementptr (i8, ptr @witness.pages, i64 65448), ptr @witness.data1, i64 88)
  %result = call i64 @"f"(ptr @witness.data0, ptr getelementptr (i8, ptr @witness.pages, i64 65448), ptr @witness.data2, i64 0, i32 8)
  %wrong0 = icmp ne i64 %result, 0
  %order0 = call i32 @memcmp(ptr @witness.data0, ptr @witness.wanted0, i64 8)
  %differs0 = icmp ne i32 %order0, 0
  %wrong1 = or i1 %wrong0, %differs0
  %order1 = call i32 @memcmp(ptr getelementptr (i8, ptr @witness.pages, i64 65448), ptr @witness.wanted1, i64 88)
  %differs1 = icmp ne i32 %order1, 0
  %wrong2 = or i1 %wrong1, %differs1
  %status = zext i1 %wrong2 to i32
  ret i32 %status
}
