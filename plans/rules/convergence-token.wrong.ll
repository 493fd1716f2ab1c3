declare void @op() convergent

define void @f(i1 %c) convergent {
entry:
  %outer = call token @llvm.experimental.convergence.entry()
  br label %loop
loop:
  %heart = call token @llvm.experimental.convergence.loop() ; error: convergence-token
  br i1 %c, label %loop, label %exit
exit:
  ret void
}
