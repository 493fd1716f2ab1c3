; RUN: opt-23 -passes=loop-vectorize -mtriple=aarch64-linux-gnu -mattr=+sve2 -disable-output %s
;
; Found: a crash
; Compiler: LLVM version 23.1.3
; the compiler crashed: signal: 11 (SIGSEGV)
; not confirmed on a CPU: there is no code to run
;
; Pass to blame: what ran after the last plan, which is the one after removeDeadRecipes

define i64 @f() {
entry:
  br label %loop

loop:
  %i1 = phi i64 [ 0, %entry ], [ %v2, %loop ]
  %sum4 = phi i32 [ 1, %entry ], [ %v15, %loop ]
  %v2 = add nuw i64 %i1, 1
  %is3 = icmp ne i64 %v2, 8
  %x7 = load i16, ptr null, align 2
  %v8 = sext i16 %x7 to i32
  %x11 = load i16, ptr null, align 2
  %v12 = sext i16 %x11 to i32
  %v13 = sub i32 %v8, %v12
  %v14 = call i32 @llvm.abs.i32(i32 %v13, i1 false)
  %v15 = add i32 %sum4, %v14
  br i1 %is3, label %loop, label %exit

exit:
  %v16 = sext i32 %v15 to i64
  ret i64 %v16
}
declare i32 @llvm.abs.i32(i32, i1)
