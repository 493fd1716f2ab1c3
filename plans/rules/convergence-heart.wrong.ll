declare void @op() convergent

define void @f(i1 %c) convergent {
entry:
  %outer = call token @llvm.experimental.convergence.entry()
  br label %loop
loop:
  call void @op() [ "convergencectrl"(token %outer) ] ; error: convergence-heart
  br i1 %c, label %loop, label %exit
exit:
  ret void
}
