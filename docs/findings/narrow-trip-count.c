// RUN: clang-23 -O2 -fno-vectorize -fno-slp-vectorize %s -o %t && %t
// RUN: clang-23 -O2 %s -o %t && %t
// The bytes that the loop covers are counted in 8 bits, so the dependence is missed.
__attribute__((noinline)) void chain(unsigned *a) {
  unsigned char n = 129;
  do {
    a[3] = a[0] + 1;
    a++;
  } while (--n);
}

int main(void) {
  static unsigned a[132];
  chain(a);
  return a[131] != 43;
}
