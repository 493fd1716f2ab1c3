// RUN: clang-23 -O2 -fno-vectorize -fno-slp-vectorize %s -o %t && %t
// RUN: clang-23 -O2 %s -o %t && %t
// The loop leaves before its load, but the vector code reads in[127], past the end.
#include <sys/mman.h>

__attribute__((noinline)) void evens(int *restrict out, const int *in, long n, long stop) {
  for (long i = 0; i < n; i++) {
    out[i] = 0;
    if (i == stop)
      break;
    out[i] = in[2 * i];
  }
}

int main(void) {
  char *page = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED || mprotect(page + 4096, 4096, PROT_NONE))
    return 2;
  int *in = (int *)(page + 4096) - 127, out[100];
  in[126] = 7;
  evens(out, in, 100, 64);
  return out[63] != 7;
}
