// RUN: clang-23 -O2 -fno-vectorize -fno-slp-vectorize %s -o %t && %t
// RUN: clang-23 -O2 %s -o %t && %t
// `before` becomes a counter that steps by -1, and keeps the `nuw` of `i + k`.
__attribute__((noinline)) int any_small(unsigned k) {
  unsigned long before = 201UL + k;
  int found = 0;
  for (long i = 200; i > 0; i--) {
    if (before <= 6)
      found = 1;
    before = i + k;
  }
  return found;
}

int main(void) { return any_small(1) != 1; }
