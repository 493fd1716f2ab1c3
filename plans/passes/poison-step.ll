; equiv
; fold-tail
; For a negative %k the step is poison, and a loop that runs once never uses it.
define void @strided(ptr %a, i32 %k, i64 %n) {
entry:
  %step = zext nneg i32 %k to i64
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = phi ptr [ %a, %entry ], [ %further, %loop ]
  store i8 1, ptr %at
  %further = getelementptr i8, ptr %at, i64 %step
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
