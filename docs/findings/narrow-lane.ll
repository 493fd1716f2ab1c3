; RUN: cat %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
; RUN: opt-23 '-passes=default<O2>' -S %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
;
; Found: wrong code with a wrong value, in code with `and`, a cast, a variable lane
; Compiler: LLVM version 23.1.3
; Flags of opt: '-passes=default<O2>'
; Default flags reach it: `opt-23 '-passes=default<O2>' -mtriple=x86_64-linux-gnu`
; the result is 11.5 after the old code, and 6.0 after the new code
;   input: %n = 4
;   input: read from %a on: 7.5, 0.5, 8.0, 11.5, 11.5, 11.0
; confirmed by `clang-23` and a native run: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: `vector-combine`
; What it did:
; - %v2 = load <6 x float>, ptr %a, align 4
; - %v4 = and i3 %v3, -4
; - %v5 = extractelement <6 x float> %v2, i3 %v4
; + %v3.frozen = freeze i3 %v3
; + %v4 = and i3 %v3.frozen, -4
; + %0 = getelementptr inbounds <6 x float>, ptr %a, i32 0, i3 %v4
; + %v5 = load float, ptr %0, align 4
;

define float @f(ptr %a, i64 %n) {
entry:
  %v2 = load <6 x float>, ptr %a, align 4
  %v3 = trunc i64 %n to i3
  %v4 = and i3 %v3, -4
  %v5 = extractelement <6 x float> %v2, i3 %v4
  ret float %v5
}

@witness.data0 = internal global { [40 x i8], [65536 x i8] } { [40 x i8] c"\00\00\C0\40\55\55\55\55\55\55\55\55\55\55\55\55\00\00\F0\40\00\00\00\3F\00\00\00\41\00\00\38\41\00\00\38\41\00\00\30\41", [65536 x i8] zeroinitializer }, align 16
@witness.wanted0 = internal constant [40 x i8] c"\00\00\C0\40\55\55\55\55\55\55\55\55\55\55\55\55\00\00\F0\40\00\00\00\3F\00\00\00\41\00\00\38\41\00\00\38\41\00\00\30\41"
declare i32 @memcmp(ptr, ptr, i64)

define i32 @main() noinline optnone {
  %result = call float @"f"(ptr getelementptr (i8, ptr @witness.data0, i64 16), i64 4)
  %bits = bitcast float %result to i32
  %wrong0 = icmp ne i32 %bits, 1094189056
  %order0 = call i32 @memcmp(ptr @witness.data0, ptr @witness.wanted0, i64 40)
  %differs0 = icmp ne i32 %order0, 0
  %wrong1 = or i1 %wrong0, %differs0
  %status = zext i1 %wrong1 to i32
  ret i32 %status
}
