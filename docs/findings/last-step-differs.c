// RUN: clang-23 -O2 -fno-vectorize -fno-slp-vectorize %s -o %t && %t
// RUN: clang-23 -O2 %s -o %t && %t
// The last turn adds something else, but the vector code takes `at` for a steady counter.
__attribute__((noinline)) unsigned walk(int *a, unsigned step, long n) {
  unsigned at = 0;
  long i = 0;
  do {
    a[i++] = 1;
    at += i != n ? step : at;
  } while (i != n);
  return at;
}

int main(void) {
  static int a[64];
  return walk(a, 1, 64) != 126;
}
