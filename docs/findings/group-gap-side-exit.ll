; RUN: lli-22 %s
; RUN: opt-22 -passes=loop-vectorize -force-vector-width=2 -enable-interleaved-mem-accesses -S %s | lli-22
;
; Found: wrong code, in a loop with an interleave group
; the vector code has undefined behaviour: an access of 4 byte(s) at %a + 12, which is out of bounds
;   trip count: 3
;   input: %n = 0
;   input: %k = 3
;   input: read from %a on: 7, 5
;   produced by lane 3 of `load <4 x i32>, ptr %21, align 4`
; confirmed by `lli`: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: `VPlanTransforms::createInterleaveGroups`, or a pass that ran after it and before `VPlanTransforms::dropPoisonGeneratingRecipes`
; What it did:
; @@ on12
;       WIDEN-CAST ir<%v14> = zext ir<%i4> to i64
;       REPLICATE ir<%at15> = getelementptr inbounds ir<%a>, ir<%v14>
; -     WIDEN ir<%x23> = load ir<%at15>
; +     INTERLEAVE-GROUP with factor 2 at %x23, ir<%at15>
; +       ir<%x23> = load from index 0
;       REPLICATE store ir<%x23>, ir<%at15>
;       EMIT vp<%index.next> = add nuw vp<%5>, vp<%1>

source_filename = "loop.ll"
define i64 @f(ptr noalias %a, ptr noalias %b, ptr noalias %c, i64 %n, i32 %k) {
entry:
  %v9 = zext i32 %k to i64
  br label %loop

loop:                                             ; preds = %on12, %entry
  %i4 = phi i16 [ 0, %entry ], [ %v5, %on12 ]
  %v5 = add i16 %i4, 2
  %v7 = sext i16 %i4 to i64
  %is10 = icmp uge i64 %v7, %v9
  br i1 %is10, label %out11, label %on12

on12:                                             ; preds = %loop
  %v14 = zext i16 %i4 to i64
  %at15 = getelementptr inbounds i32, ptr %a, i64 %v14
  %x23 = load i32, ptr %at15, align 4
  store i32 %x23, ptr %at15, align 4
  br label %loop

out11:                                            ; preds = %loop
  ret i64 0
}

@witness.data0 = internal global { [12 x i8], [65536 x i8] } { [12 x i8] c"\07\00\00\00\FE\FF\FF\FF\05\00\00\00", [65536 x i8] zeroinitializer }, align 16
@witness.pages = internal global [131072 x i8] zeroinitializer, align 4096
declare i32 @mprotect(ptr, i64, i32)
@witness.wanted0 = internal constant [12 x i8] c"\07\00\00\00\FE\FF\FF\FF\05\00\00\00"
@witness.data1 = internal global { [0 x i8], [65536 x i8] } { [0 x i8] c"", [65536 x i8] zeroinitializer }, align 16
@witness.data2 = internal global { [0 x i8], [65536 x i8] } { [0 x i8] c"", [65536 x i8] zeroinitializer }, align 16
declare i32 @memcmp(ptr, ptr, i64)
declare ptr @memcpy(ptr, ptr, i64)

define i32 @main() {
  call i32 @mprotect(ptr getelementptr (i8, ptr @witness.pages, i64 65536), i64 4096, i32 0)
  call ptr @memcpy(ptr getelementptr (i8, ptr @witness.pages, i64 65524), ptr @witness.data0, i64 12)
  %result = call i64 @"f"(ptr getelementptr (i8, ptr @witness.pages, i64 65524), ptr @witness.data1, ptr @witness.data2, i64 0, i32 3)
  %wrong0 = icmp ne i64 %result, 0
  %order0 = call i32 @memcmp(ptr getelementptr (i8, ptr @witness.pages, i64 65524), ptr @witness.wanted0, i64 12)
  %differs0 = icmp ne i32 %order0, 0
  %wrong1 = or i1 %wrong0, %differs0
  %status = zext i1 %wrong1 to i32
  ret i32 %status
}
