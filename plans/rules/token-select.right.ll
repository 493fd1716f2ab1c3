define void @f(i1 %c, target("spirv.Image") %a, target("spirv.Image") %b) {
  %chosen = select i1 %c, target("spirv.Image") %a, target("spirv.Image") %b
  ret void
}
