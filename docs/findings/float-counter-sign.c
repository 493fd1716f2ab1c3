// RUN: clang-23 -O2 -ffast-math -fno-vectorize -fno-slp-vectorize %s -o %t && %t
// RUN: clang-23 -O2 -ffast-math %s -o %t && %t
// The lanes of a float counter that counts down are stepped upwards.
__attribute__((noinline)) void count_down(float *last, float *a, int n, float step) {
  float x = 0;
  for (int i = 0; i < n; i++) {
    a[i] += 1;
    *last = x;
    x -= step;
  }
}

int main(void) {
  float a[64] = {0}, last;
  count_down(&last, a, 64, 2);
  return last != -126;
}
