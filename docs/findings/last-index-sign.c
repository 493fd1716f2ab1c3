// RUN: clang-23 -O2 -march=x86-64-v3 -fno-vectorize -fno-slp-vectorize %s -o %t && %t
// RUN: clang-23 -O2 -march=x86-64-v3 %s -o %t && %t
// The sign of the step is unknown, but the vector code takes the least match for the last.
__attribute__((noinline)) long last(const long *a, long n, long scale) {
  long found = 0;
  for (long i = 0; i < n; i += 2)
    if (a[i] > 0)
      found = i * scale;
  return found;
}

int main(void) {
  long a[128] = {[12] = 1, [22] = 1};
  return last(a, 128, 3) != 66;
}
