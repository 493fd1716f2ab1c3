; RUN: cat %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
; RUN: opt-23 -passes=slp-vectorizer -slp-threshold=-1000 -S %s | clang-23 -x ir - -O0 -w -lm -o %t && %t
;
; Found: wrong code with a wrong value, in code with `icmp`, `select`, `xor`, a cast
; Compiler: LLVM version 23.1.3
; Flags of opt: -passes=slp-vectorizer -slp-threshold=-1000
; Default flags do not show it in this function
; the `i32` at @kept23 is 0 after the scalar code, and 1 after the vector code
;   input: %a = @kept23 + 2
;   input: read from @kept23 + 2 on: -1
;   produced by `store i32 %v22, ptr @kept23, align 4`
; confirmed by `clang-23` and a native run: `main` returns 0 before vectorizing, and not after
;
; Pass to blame: `slp-vectorizer`
; What it did:
; - %v15 = sext i16 %v11 to i32
; - %v16 = sext i16 0 to i32
; - %v17 = icmp ugt i32 %v15, 65535
; - %v18 = icmp ugt i32 %v16, 128
; - %v19 = select i1 %v17, i32 0, i32 1
; - %v20 = select i1 %v18, i32 0, i32 0
; - %v22 = xor i32 %v19, %v20
; + %0 = insertelement <2 x i16> <i16 poison, i16 0>, i16 %v11, i64 0
; + %1 = icmp ugt <2 x i16> %0, <i16 -1, i16 128>
; + %2 = select <2 x i1> %1, <2 x i32> zeroinitializer, <2 x i32> <i32 1, i32 0>
; + %3 = extractelement <2 x i32> %2, i64 0
; + %4 = extractelement <2 x i32> %2, i64 1
; + %v22 = xor i32 %3, %4
;

define i32 @f(ptr %a) {
entry:
  %v11 = load i16, ptr %a, align 2
  %v15 = sext i16 %v11 to i32
  %v16 = sext i16 0 to i32
  %v17 = icmp ugt i32 %v15, 65535
  %v18 = icmp ugt i32 %v16, 128
  %v19 = select i1 %v17, i32 0, i32 1
  %v20 = select i1 %v18, i32 0, i32 0
  %v22 = xor i32 %v19, %v20
  store i32 %v22, ptr @kept23, align 4
  ret i32 0
}

@kept23 = global i32 zeroinitializer, align 16

@witness.data0 = internal global { [4 x i8], [65536 x i8] } { [4 x i8] c"\55\55\FF\FF", [65536 x i8] zeroinitializer }, align 16
@witness.wanted0 = internal constant [4 x i8] c"\00\00\00\00"
declare i32 @memcmp(ptr, ptr, i64)
declare ptr @memcpy(ptr, ptr, i64)

define i32 @main() noinline optnone {
  call ptr @memcpy(ptr getelementptr (i8, ptr @"kept23", i64 0), ptr @witness.data0, i64 4)
  %result = call i32 @"f"(ptr getelementptr (i8, ptr getelementptr (i8, ptr @"kept23", i64 0), i64 2))
  %wrong0 = icmp ne i32 %result, 0
  %order0 = call i32 @memcmp(ptr getelementptr (i8, ptr @"kept23", i64 0), ptr @witness.wanted0, i64 4)
  %differs0 = icmp ne i32 %order0, 0
  %wrong1 = or i1 %wrong0, %differs0
  %status = zext i1 %wrong1 to i32
  ret i32 %status
}
