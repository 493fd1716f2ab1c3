// RUN: clang-23 -O2 -fno-vectorize -fno-slp-vectorize %s -o %t && %t
// RUN: clang-23 -O2 %s -o %t && %t
// The SLP vectorizer drops the sign extension, so -1 becomes 2^32 and not 2^64.
__attribute__((noinline)) void convert(float *restrict out, const int *restrict in) {
  out[0] = (float)(unsigned long long)in[0] + 1;
  out[1] = (float)(unsigned long long)in[1] + 1;
}

int main(void) {
  int in[2] = {-1, 0};
  float out[2];
  convert(out, in);
  return out[0] != 0x1p64f;
}
