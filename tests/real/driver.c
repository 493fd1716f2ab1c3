// Runs loops on seeded memory and prints a hash for each. It needs no C library, so it links for any target.
enum { WORDS = 16384, ARRAYS = 4 };
enum contents { INTS, FLOATS, DOUBLES };
static union { int ints[WORDS]; float floats[WORDS]; double doubles[WORDS / 2]; } memory[ARRAYS];
static const long counts[] = {0, 1, 3, 4, 7, 8, 9, 16, 17, 33, 70};
void run_all(void);

#if defined(__x86_64__)
enum { WRITE = 1, EXIT = 60 };
static void system_call(long number, long a, long b, long c) {
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
}
__attribute__((force_align_arg_pointer)) void _start(void);
#else
enum { WRITE = 64, EXIT = 93 };
static void system_call(long number, long a, long b, long c) {
#if defined(__aarch64__)
  register long n __asm__("x8") = number, x __asm__("x0") = a, y __asm__("x1") = b, z __asm__("x2") = c;
  __asm__ volatile("svc 0" : "+r"(x) : "r"(n), "r"(y), "r"(z) : "memory");
#else
  register long n __asm__("a7") = number, x __asm__("a0") = a, y __asm__("a1") = b, z __asm__("a2") = c;
  __asm__ volatile("ecall" : "+r"(x) : "r"(n), "r"(y), "r"(z) : "memory");
#endif
}
#endif

static void *array(int index) { return memory[index % ARRAYS].ints + WORDS / 4; }

static void fill(enum contents contents, unsigned long seed) {
  for (int index = 0; index < ARRAYS * WORDS; index++) {
    seed = seed * 6364136223846793005ul + 1442695040888963407ul;
    int small = (int)(seed >> 40) % 41 - 12, word = index % WORDS;
    if (contents == INTS) memory[index / WORDS].ints[word] = small;
    if (contents == FLOATS) memory[index / WORDS].floats[word] = small;
    if (contents == DOUBLES) memory[index / WORDS].doubles[word / 2] = small;
  }
}

static unsigned long hashed(unsigned long hash) {
  for (int index = 0; index < ARRAYS * WORDS; index++) hash = hash * 31 + (unsigned)memory[index / WORDS].ints[index % WORDS];
  return hash;
}

static void print(const char *name, long length, unsigned long hash) {
  char digits[18];
  for (int index = 1; index <= 16; index++) digits[index] = 'a' + (hash >> (64 - 4 * index) & 15);
  digits[0] = ' ', digits[17] = '\n';
  system_call(WRITE, 1, (long)name, length);
  system_call(WRITE, 1, (long)digits, sizeof digits);
}

#define EACH_COUNT(name, contents, call)                       \
  do {                                                         \
    unsigned long hash = 0;                                    \
    for (int turn = 0; turn < sizeof counts / 8; turn++) {     \
      long n = counts[turn];                                   \
      fill(contents, turn);                                    \
      hash = hashed(hash * 31 + (long)call);                   \
    }                                                          \
    print(name, sizeof name - 1, hash);                        \
  } while (0)

void _start(void) {
  run_all();
  system_call(EXIT, 0, 0, 0);
}
