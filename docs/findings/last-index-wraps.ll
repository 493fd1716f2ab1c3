; RUN: lli-22 %s
; RUN: opt-22 -passes=loop-vectorize -S %s | lli-22
;
; Found: wrong code, in a loop with a choice
; the result is 24 after the scalar code, and 16 after the vector code
;   trip count: 106
;   input: %n = 210
;   input: %k = 1
;   input: read from %a + 164 on: -2, 0, 1, 6, 3, 3, 0, 6, -2, 7, -1, 2, 3, -3, 7, -1, 0, 4, 3, 4, 1, 2, 6, -4, ...
; confirmed by `lli`: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: the building of the plan, or the legality check: the first plan that runs iterations together, before VPlanTransforms::clearReductionWrapFlags, is already wrong

source_filename = "loop.ll"
define i64 @f(ptr noalias %a, ptr noalias %b, ptr noalias %c, i64 %n, i32 %k) {
entry:
  br label %loop

loop:                                             ; preds = %loop, %entry
  %i3 = phi i64 [ %n, %entry ], [ %v4, %loop ]
  %sum8 = phi i8 [ 0, %entry ], [ %v17, %loop ]
  %v4 = add nsw i64 %i3, -2
  %is5 = icmp sgt i64 %i3, 0
  %v10 = shl i64 %i3, 2
  %v11 = trunc i64 %v10 to i8
  %at14 = getelementptr inbounds i8, ptr %a, i64 %i3
  %x15 = load i8, ptr %at14, align 1
  %is16 = icmp sle i8 %x15, -1
  %v17 = select i1 %is16, i8 %v11, i8 %sum8
  br i1 %is5, label %loop, label %exit

exit:                                             ; preds = %loop
  %v18 = zext i8 %v17 to i64
  ret i64 %v18
}

@witness.data0 = internal global { [211 x i8], [65536 x i8] } { [211 x i8] c"\07\55\02\55\02\55\FF\55\FD\55\FF\55\06\55\02\55\01\55\FF\55\07\55\04\55\FE\55\04\55\00\55\00\55\00\55\05\55\01\55\05\55\FF\55\04\55\02\55\FD\55\FE\55\05\55\04\55\FF\55\FF\55\07\55\06\55\03\55\03\55\02\55\FE\55\FF\55\07\55\02\55\FD\55\FD\55\07\55\05\55\07\55\05\55\05\55\FF\55\FD\55\03\55\02\55\00\55\04\55\01\55\02\55\07\55\FF\55\FD\55\FF\55\01\55\FF\55\05\55\06\55\07\55\07\55\01\55\FF\55\00\55\03\55\FC\55\FE\55\FC\55\07\55\FE\55\00\55\04\55\02\55\05\55\02\55\01\55\FE\55\00\55\FC\55\06\55\FE\55\00\55\01\55\06\55\03\55\03\55\00\55\06\55\FE\55\07\55\FF\55\02\55\03\55\FD\55\07\55\FF\55\00\55\04\55\03\55\04\55\01\55\02\55\06\55\FC", [65536 x i8] zeroinitializer }, align 16
@witness.wanted0 = internal constant [211 x i8] c"\07\55\02\55\02\55\FF\55\FD\55\FF\55\06\55\02\55\01\55\FF\55\07\55\04\55\FE\55\04\55\00\55\00\55\00\55\05\55\01\55\05\55\FF\55\04\55\02\55\FD\55\FE\55\05\55\04\55\FF\55\FF\55\07\55\06\55\03\55\03\55\02\55\FE\55\FF\55\07\55\02\55\FD\55\FD\55\07\55\05\55\07\55\05\55\05\55\FF\55\FD\55\03\55\02\55\00\55\04\55\01\55\02\55\07\55\FF\55\FD\55\FF\55\01\55\FF\55\05\55\06\55\07\55\07\55\01\55\FF\55\00\55\03\55\FC\55\FE\55\FC\55\07\55\FE\55\00\55\04\55\02\55\05\55\02\55\01\55\FE\55\00\55\FC\55\06\55\FE\55\00\55\01\55\06\55\03\55\03\55\00\55\06\55\FE\55\07\55\FF\55\02\55\03\55\FD\55\07\55\FF\55\00\55\04\55\03\55\04\55\01\55\02\55\06\55\FC"
@witness.data1 = internal global { [0 x i8], [65536 x i8] } { [0 x i8] c"", [65536 x i8] zeroinitializer }, align 16
@witness.data2 = internal global { [0 x i8], [65536 x i8] } { [0 x i8] c"", [65536 x i8] zeroinitializer }, align 16
declare i32 @memcmp(ptr, ptr, i64)

define i32 @main() {
  %result = call i64 @"f"(ptr @witness.data0, ptr @witness.data1, ptr @witness.data2, i64 210, i32 1)
  %wrong0 = icmp ne i64 %result, 24
  %order0 = call i32 @memcmp(ptr @witness.data0, ptr @witness.wanted0, i64 211)
  %differs0 = icmp ne i32 %order0, 0
  %wrong1 = or i1 %wrong0, %differs0
  %status = zext i1 %wrong1 to i32
  ret i32 %status
}
