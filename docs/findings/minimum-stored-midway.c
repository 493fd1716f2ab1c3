// RUN: clang-23 -O2 -fno-vectorize -fno-slp-vectorize %s -o %t && %t
// RUN: clang-23 -O2 %s -o %t && %t
// The vector code stores the minimum of one lane, not that of all lanes.
__attribute__((noinline)) void lowest(int *seen, const int *a, const int *b, int n) {
  int low = 1000;
  for (int i = 0; i < n; i++) {
    low = a[i] < low ? a[i] : low;
    *seen = low;
    low = b[i] < low ? b[i] : low;
  }
}

int main(void) {
  int a[64] = {[2] = -5}, b[64] = {0}, seen;
  lowest(&seen, a, b, 64);
  return seen != -5;
}
