// RUN: clang-23 -Os --target=aarch64-linux-gnu -march=armv9-a -nostdlib -static -ffreestanding --ld-path=ld.lld-22 -fno-vectorize -fno-slp-vectorize %s -o %t && qemu-aarch64 -cpu max %t
// RUN: clang-23 -Os --target=aarch64-linux-gnu -march=armv9-a -nostdlib -static -ffreestanding --ld-path=ld.lld-22 %s -o %t && qemu-aarch64 -cpu max %t
// Only the last of the two additions is masked, so lanes past the end add to the sum.
__attribute__((noinline)) int total(const signed char *a, long n) {
  int sum = 0;
  for (long i = 0; i < n; i++) {
    sum += (signed char)(a[i] + 1);
    sum += (signed char)(a[i + n] + 1);
  }
  return sum;
}

int main(void) {
  static signed char a[2] = {9, 9};
  return total(a, 1) != 20;
}

void _start(void) {
  int status = main();
  register long x0 __asm__("x0") = status, x8 __asm__("x8") = 93;
  __asm__ volatile("svc 0" : : "r"(x0), "r"(x8));
}
