// RUN: clang-23 -O2 -fno-vectorize -fno-slp-vectorize %s -o %t && %t
// RUN: clang-23 -O2 %s -o %t && %t
// The two stores to a are merged, which moves the first one past the load of a[2 * i].
__attribute__((noinline)) void pairs(int *a, int *c, long n, long k) {
  for (long i = 0; i < n; i++) {
    a[2 * i] = 2;
    c[i + k] = c[i] + 1;
    a[2 * i + 1] = a[2 * i] + 1;
  }
}

int main(void) {
  static int a[512], c[1000];
  pairs(a, c, 256, 500);
  return a[11] != 3;
}
