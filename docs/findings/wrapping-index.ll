; RUN: lli-22 %s
; RUN: opt-22 -passes=loop-vectorize -force-vector-width=2 -S %s | lli-22
;
; Found: wrong code, in a loop with an index that wraps
; the `i64` at %a is -2 after the scalar code, and 5 after the vector code
;   trip count: 16
;   input: %c = %b
;   input: %n = 16
;   input: %k = 0
;   input: read from %b on: -2, -2, 0, -4, -1, 6, -2, -3, 0, -2, -1, -3, 4, -4, 1, 1
;   produced by `store i64 %13, ptr %a, align 8`
; confirmed by `lli`: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: the building of the plan, or the legality check: the first plan that runs iterations together, before VPlanTransforms::clearReductionWrapFlags, is already wrong

source_filename = "loop.ll"
define i64 @f(ptr %a, ptr %b, ptr %c, i64 %n, i32 %k) {
entry:
  br label %loop

loop:                                             ; preds = %loop, %entry
  %i2 = phi i32 [ 1, %entry ], [ %v3, %loop ]
  %v3 = add i32 %i2, 1
  %v4 = zext i32 %i2 to i64
  %is5 = icmp ult i64 %v4, %n
  %v10 = urem i32 %i2, 16
  %v11 = sext i32 %v10 to i64
  %at12 = getelementptr i64, ptr %b, i64 %v11
  %x13 = load i64, ptr %at12, align 8
  store i64 %x13, ptr %a, align 8
  br i1 %is5, label %loop, label %exit

exit:                                             ; preds = %loop
  ret i64 0
}

@witness.data0 = internal global { [8 x i8], [65536 x i8] } { [8 x i8] c"\55\55\55\55\55\55\55\55", [65536 x i8] zeroinitializer }, align 16
@witness.wanted0 = internal constant [8 x i8] c"\FE\FF\FF\FF\FF\FF\FF\FF"
@witness.data1 = internal global { [136 x i8], [65536 x i8] } { [136 x i8] c"\FE\FF\FF\FF\FF\FF\FF\FF\FE\FF\FF\FF\FF\FF\FF\FF\00\00\00\00\00\00\00\00\FC\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\06\00\00\00\00\00\00\00\FE\FF\FF\FF\FF\FF\FF\FF\FD\FF\FF\FF\FF\FF\FF\FF\00\00\00\00\00\00\00\00\FE\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FD\FF\FF\FF\FF\FF\FF\FF\04\00\00\00\00\00\00\00\FC\FF\FF\FF\FF\FF\FF\FF\01\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\05\00\00\00\00\00\00\00", [65536 x i8] zeroinitializer }, align 16
@witness.wanted1 = internal constant [136 x i8] c"\FE\FF\FF\FF\FF\FF\FF\FF\FE\FF\FF\FF\FF\FF\FF\FF\00\00\00\00\00\00\00\00\FC\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\06\00\00\00\00\00\00\00\FE\FF\FF\FF\FF\FF\FF\FF\FD\FF\FF\FF\FF\FF\FF\FF\00\00\00\00\00\00\00\00\FE\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FF\FD\FF\FF\FF\FF\FF\FF\FF\04\00\00\00\00\00\00\00\FC\FF\FF\FF\FF\FF\FF\FF\01\00\00\00\00\00\00\00\01\00\00\00\00\00\00\00\05\00\00\00\00\00\00\00"
declare i32 @memcmp(ptr, ptr, i64)

define i32 @main() {
  %result = call i64 @"f"(ptr @witness.data0, ptr @witness.data1, ptr @witness.data1, i64 16, i32 0)
  %wrong0 = icmp ne i64 %result, 0
  %order0 = call i32 @memcmp(ptr @witness.data0, ptr @witness.wanted0, i64 8)
  %differs0 = icmp ne i32 %order0, 0
  %wrong1 = or i1 %wrong0, %differs0
  %order1 = call i32 @memcmp(ptr @witness.data1, ptr @witness.wanted1, i64 136)
  %differs1 = icmp ne i32 %order1, 0
  %wrong2 = or i1 %wrong1, %differs1
  %status = zext i1 %wrong2 to i32
  ret i32 %status
}
