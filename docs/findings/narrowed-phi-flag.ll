; RUN: opt-23 -passes=slp-vectorizer -S %s | vplanck equiv %s -
;
; Found: wrong code with poison, in code with `phi`, `srem`, a cast
; Compiler: LLVM version 23.1.3
; Flags of opt: -passes=slp-vectorizer
; Default flags do not show it in this function
; the `i32` at %a + 28 is -5 after the old code, and poison after the new code; the poison arises in `trunc nuw i64 %7 to i32`
;   input: %n = 6917529027641081851
;   produced by lane 7 of `store <9 x i32> %v109, ptr %a, align 4`
; not confirmed on a CPU: it shows only as poison or undefined behaviour, or on an input that `main` cannot set up
;
; Pass to blame: `slp-vectorizer`
; What it did:
; - %v49 = sext i1 false to i64
; - %v56 = sext i1 false to i64
; - %v80 = srem i64 0, 4294967296
; - %v85 = srem i64 %n, 4294967296
; - %v86 = phi i64 [ %v49, %then3 ], [ %v80, %else4 ]
; - %v93 = phi i64 [ %v56, %then3 ], [ %v85, %else4 ]
; - %v94 = trunc i64 %v86 to i32
; - %v101 = trunc nuw i64 %v93 to i32
; + %0 = insertelement <2 x i64> <i64 0, i64 poison>, i64 %n, i64 1
; + %1 = srem <2 x i64> %0, splat (i64 4294967296)
; + %2 = trunc <2 x i64> %1 to <2 x i32>
; + %3 = phi <2 x i32> [ zeroinitializer, %then3 ], [ %2, %else4 ]
; + %4 = extractelement <2 x i32> %3, i64 0
; + %5 = zext i32 %4 to i64
; + %v94 = trunc i64 %5 to i32
; + %6 = extractelement <2 x i32> %3, i64 1
; + %7 = sext i32 %6 to i64
; + %v101 = trunc nuw i64 %7 to i32
;

define i32 @f(ptr %a, i64 %n) {
entry:
  br i1 false, label %then3, label %else4

then3:
  %v49 = sext i1 false to i64
  %v56 = sext i1 false to i64
  br label %join5

else4:
  %v80 = srem i64 0, 4294967296
  %v85 = srem i64 %n, 4294967296
  br label %join5

join5:
  %v86 = phi i64 [ %v49, %then3 ], [ %v80, %else4 ]
  %v93 = phi i64 [ %v56, %then3 ], [ %v85, %else4 ]
  %v94 = trunc i64 %v86 to i32
  %v101 = trunc nuw i64 %v93 to i32
  %0 = insertelement <9 x i32> zeroinitializer, i32 %v94, i64 2
  %v109 = insertelement <9 x i32> %0, i32 %v101, i64 7
  store <9 x i32> %v109, ptr %a, align 4
  ret i32 0
}
