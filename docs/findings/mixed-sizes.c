// RUN: clang-23 -O2 -fno-vectorize -fno-slp-vectorize %s -o %t && %t
// RUN: clang-23 -O2 %s -o %t && %t
// Each turn clears what the turn before stored, but the vector code reorders them.
#include <string.h>

__attribute__((noinline)) void fill(short *a, const short *restrict b, long n) {
  for (long i = n; i > 0; i--) {
    memset(a + i, 0, 2 * sizeof *a);
    a[i] = b[i] / 7 + b[i] / 3 + 1;
  }
}

int main(void) {
  static short a[1002], b[1002];
  fill(a, b, 1000);
  return a[600] != 0;
}
