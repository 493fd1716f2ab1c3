// RUN: clang-23 -O2 --target=aarch64-linux-gnu -march=armv9-a -nostdlib -static -ffreestanding --ld-path=ld.lld-22 -fno-vectorize -fno-slp-vectorize %s -o %t && qemu-aarch64 -cpu max %t
// RUN: clang-23 -O2 --target=aarch64-linux-gnu -march=armv9-a -nostdlib -static -ffreestanding --ld-path=ld.lld-22 %s -o %t && qemu-aarch64 -cpu max %t
// Only in[20] is read, but the vector code reads in[21] too, past the end.
__attribute__((noinline)) void pick(char *restrict out, const char *want, const char *in, long n) {
  for (long i = 0; i < n; i++)
    if (want[i])
      out[i] = in[2 * i];
}

static long sys(long number, long a, long b, long c) {
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
  return x0;
}

_Alignas(4096) char pages[8192], want[100], out[100];

int main(void) {
  if (sys(226, (long)(pages + 4096), 4096, 0)) // mprotect: shut the second page
    return 2;
  want[10] = 1;
  pages[4095] = 7;
  pick(out, want, pages + 4095 - 20, 100);
  return out[10] != 7;
}

void _start(void) { sys(93, main(), 0, 0); }
