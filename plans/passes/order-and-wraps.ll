; Each of these is easy to widen wrongly. Whether it is widened or stops, its plan must match it.
; equiv
; uf: 2

; The last index that met a condition is not the greatest, once the index wraps.
define i8 @last_of_a_wrapping_index(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %small = phi i8 [ 100, %entry ], [ %small.next, %loop ]
  %last = phi i8 [ 3, %entry ], [ %last.next, %loop ]
  %at = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %at
  %hit = icmp sgt i32 %x, 0
  %last.next = select i1 %hit, i8 %small, i8 %last
  %small.next = add i8 %small, 1
  %i.next = add nuw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i8 %last.next
}

; The store of a recurrence must wait for the load, and still come before the other store.
define void @two_stores_and_a_recurrence(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %previous = phi i32 [ 0, %entry ], [ %x, %loop ]
  %to = getelementptr inbounds i32, ptr %a, i64 %i
  store i32 %previous, ptr %to
  store i32 7, ptr %to
  %from = getelementptr inbounds i32, ptr %b, i64 %i
  %x = load i32, ptr %from
  %i.next = add nuw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
