define void @f(i1 %c, target("dx.RawBuffer", half, 1, 0) %a, target("dx.RawBuffer", half, 1, 0) %b) {
  %chosen = select i1 %c, target("dx.RawBuffer", half, 1, 0) %a, target("dx.RawBuffer", half, 1, 0) %b ; warning: token-select
  ret void
}
