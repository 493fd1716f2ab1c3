// RUN: clang-23 -O2 -fno-vectorize -fno-slp-vectorize %s -o %t && %t
// RUN: clang-23 -O2 %s -o %t && %t
// The loop vectorizer emits invalid IR: a whole vector of sums is stored where one belongs.
__attribute__((noinline)) void note(short *last, short base, int n) {
  for (int i = 0; i < n; i++) {
    short sum;
    if (__builtin_add_overflow(base, (short)i, &sum))
      *last = sum;
  }
}

int main(void) {
  short last[64] = {0};
  note(last, 32700, 256);
  return last[0] != 32700 + 255 - 65536 || last[1] != 0;
}
