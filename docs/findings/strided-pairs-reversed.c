// RUN: clang-23 -O2 --target=riscv64-linux-gnu -march=rv64gcv -mno-relax -nostdlib -static -ffreestanding --ld-path=ld.lld-22 -fno-vectorize -fno-slp-vectorize %s -o %t && qemu-riscv64 -cpu rv64,v=true %t
// RUN: clang-23 -O2 --target=riscv64-linux-gnu -march=rv64gcv -mno-relax -nostdlib -static -ffreestanding --ld-path=ld.lld-22 %s -o %t && qemu-riscv64 -cpu rv64,v=true %t
// in[5], in[4], in[1], in[0] become two wide loads from in + 5 and in + 1, each of which reads upwards.
__attribute__((noinline)) void flip(int *out, int *in) {
  in = __builtin_assume_aligned(in, 8);
  int a = in[5] ^ in[0], b = in[4] - in[1], c = in[1] - in[2], d = in[0] - in[3];
  in[4] = 1;
  out[0] = a, out[1] = b, out[2] = c, out[3] = d;
}

int main(void) {
  static _Alignas(8) int in[8] = {10, 20, 30, 40, 50, 60, 70, 80}, out[4];
  flip(out, in);
  return out[1] != 30;
}

void _start(void) {
  int status = main();
  register long a0 __asm__("a0") = status, a7 __asm__("a7") = 93;
  __asm__ volatile("ecall" : : "r"(a0), "r"(a7));
}
