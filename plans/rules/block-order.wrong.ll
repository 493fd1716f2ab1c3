; deny: block-order
define void @f() {
entry:
  br label %first
second: ; error: block-order
  ret void
first:
  br label %second
}
