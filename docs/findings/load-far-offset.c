// RUN: clang-23 -O0 %s -o %t && %t
// RUN: clang-23 -O2 %s -o %t && %t
// Vector-combine cuts the index to 32 bits, and reads p[1].
// The 16 GiB are only address space: two pages are touched.
#include <sys/mman.h>
typedef float v4 __attribute__((vector_size(16)));
#define FAR ((1L << 32) + 1)

__attribute__((noinline)) v4 spread(const float p[static 4]) {
  float x = p[FAR];
  return (v4){x, x, x, x};
}

int main(void) {
  float *p = mmap(0, (FAR + 1) * sizeof *p, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (p == MAP_FAILED)
    return 2;
  p[FAR] = 7;
  return spread(p)[0] != 7;
}
