define void @f(target("spirv.Image") %a) {
entry:
  br label %next
next:
  %same = phi target("spirv.Image") [ %a, %entry ]
  ret void
}
