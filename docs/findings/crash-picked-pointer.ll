; RUN: opt-23 -passes=loop-vectorize -mtriple=aarch64-linux-gnu -prefer-inloop-reductions -disable-output %s
;
; Found: a crash
; Compiler: LLVM version 23.1.3
; the compiler crashed: signal: 8 (SIGFPE)
; not confirmed on a CPU: there is no code to run
;
; Pass to blame: it cannot be named

define i64 @f() {
entry:
  %is9 = icmp sgt i32 0, 2
  br label %loop

loop:
  %i1 = phi i32 [ 0, %entry ], [ %v2, %loop ]
  %pick6 = phi ptr [ null, %entry ], [ %v12, %loop ]
  %v2 = add i32 %i1, 1
  %is3 = icmp ult i32 %v2, 63
  %v12 = select i1 %is9, ptr null, ptr %pick6
  br i1 %is3, label %loop, label %exit

exit:
  %v15 = ptrtoint ptr %v12 to i64
  ret i64 %v15
}
