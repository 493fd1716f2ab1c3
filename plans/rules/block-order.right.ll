; deny: block-order
define void @f() {
entry:
  br label %first
first:
  br label %second
second:
  ret void
}
