declare void @op() convergent

define void @f(i1 %c) convergent {
  %a = call token @llvm.experimental.convergence.anchor()
  %b = call token @llvm.experimental.convergence.anchor()
  call void @op() [ "convergencectrl"(token %a) ]
  call void @op() [ "convergencectrl"(token %b) ] ; error: convergence-nesting
  ret void
}
