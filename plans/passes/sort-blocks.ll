; passes: sort-blocks
; Both loops exit from their headers, and the blocks stand backwards.
define void @nest(i1 %c) {
entry:
  br label %outer
dead:
  br label %inner
exit:
  ret void
outer.latch:
  br label %outer
inner.latch:
  br label %inner
inner:
  br i1 %c, label %outer.latch, label %inner.latch
outer:
  br i1 %c, label %exit, label %inner
}

; output:
;|
;| define void @nest(i1 %c) {
;| entry:
;|   br label %outer
;|
;| outer:
;|   br i1 %c, label %exit, label %inner
;|
;| inner:
;|   br i1 %c, label %outer.latch, label %inner.latch
;|
;| inner.latch:
;|   br label %inner
;|
;| outer.latch:
;|   br label %outer
;|
;| exit:
;|   ret void
;|
;| dead:
;|   br label %inner
;| }
