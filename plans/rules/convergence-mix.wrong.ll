declare void @op() convergent

define void @f(i1 %c) convergent {
  %t = call token @llvm.experimental.convergence.entry()
  call void @op() ; error: convergence-mix
  ret void
}
