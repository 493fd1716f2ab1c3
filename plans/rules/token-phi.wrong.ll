define void @f(target("dx.RawBuffer", half, 1, 0) %a) {
entry:
  br label %next
next:
  %same = phi target("dx.RawBuffer", half, 1, 0) [ %a, %entry ] ; error: token-phi
  ret void
}
