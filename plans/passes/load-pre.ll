; passes: load-pre
define void @int(ptr %p, ptr noalias %out, i1 %c) {
entry:
  br i1 %c, label %then, label %else
then:
  %a = load i32, ptr %p
  store i32 %a, ptr %out
  br label %join
else:
  br label %join
join:
  %b = load i32, ptr %p
  store i32 %b, ptr %out
  ret void
}

define void @token(ptr %p, ptr noalias %out, i1 %c) {
entry:
  br i1 %c, label %then, label %else
then:
  %a = load target("dx.RawBuffer", half, 1, 0), ptr %p
  store target("dx.RawBuffer", half, 1, 0) %a, ptr %out
  br label %join
else:
  br label %join
join:
  %b = load target("dx.RawBuffer", half, 1, 0), ptr %p
  store target("dx.RawBuffer", half, 1, 0) %b, ptr %out
  ret void
}

define i32 @triangle(ptr %p, i1 %c) {
entry:
  br i1 %c, label %then, label %join
then:
  %a = load i32, ptr %p
  br label %join
join:
  %s = phi i32 [ %a, %then ], [ 0, %entry ]
  %b = load i32, ptr %p
  %t = add i32 %s, %b
  ret i32 %t
}

define i32 @round_the_back_edge(ptr %p, ptr %flag) {
entry:
  br label %loop
loop:
  %x = load i32, ptr %p
  %y = add i32 %x, 1
  store i32 %y, ptr %p
  %done = icmp eq i32 %y, 9
  br i1 %done, label %exit, label %loop
exit:
  %v = load volatile i32, ptr %p
  ret i32 %v
}

; output:
;|
;| define void @int(ptr %p, ptr noalias %out, i1 %c) {
;| entry:
;|   br i1 %c, label %then, label %else
;|
;| then:
;|   %a = load i32, ptr %p
;|   store i32 %a, ptr %out
;|   br label %join
;|
;| else:
;|   %b.pre = load i32, ptr %p
;|   br label %join
;|
;| join:
;|   %b.phi = phi i32 [ %a, %then ], [ %b.pre, %else ]
;|   store i32 %b.phi, ptr %out
;|   ret void
;| }
;|
;|
;| define void @token(ptr %p, ptr noalias %out, i1 %c) {
;| entry:
;|   br i1 %c, label %then, label %else
;|
;| then:
;|   %a = load target("dx.RawBuffer", half, 1, 0), ptr %p
;|   store target("dx.RawBuffer", half, 1, 0) %a, ptr %out
;|   br label %join
;|
;| else:
;|   br label %join
;|
;| join:
;|   %b = load target("dx.RawBuffer", half, 1, 0), ptr %p
;|   store target("dx.RawBuffer", half, 1, 0) %b, ptr %out
;|   ret void
;| }
;|
;|
;| define i32 @triangle(ptr %p, i1 %c) {
;| entry:
;|   br i1 %c, label %then, label %entry.edge
;|
;| then:
;|   %a = load i32, ptr %p
;|   br label %join
;|
;| entry.edge:
;|   %b.pre = load i32, ptr %p
;|   br label %join
;|
;| join:
;|   %b.phi = phi i32 [ %a, %then ], [ %b.pre, %entry.edge ]
;|   %s = phi i32 [ %a, %then ], [ 0, %entry.edge ]
;|   %t = add i32 %s, %b.phi
;|   ret i32 %t
;| }
;|
;|
;| define i32 @round_the_back_edge(ptr %p, ptr %flag) {
;| entry:
;|   %x.pre = load i32, ptr %p
;|   br label %loop
;|
;| loop:
;|   %x.phi = phi i32 [ %x.pre, %entry ], [ %y, %loop ]
;|   %y = add i32 %x.phi, 1
;|   store i32 %y, ptr %p
;|   %done = icmp eq i32 %y, 9
;|   br i1 %done, label %exit, label %loop
;|
;| exit:
;|   %v = load volatile i32, ptr %p
;|   ret i32 %v
;| }
