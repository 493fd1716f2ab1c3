// Loops whose vector code is right only because of what the code around them promises. Each has one to vectorize.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct block { int values[256]; };
struct text { char *start; size_t length; };
void event(int);
int read_number(void);
__attribute__((assume_aligned(64))) int *aligned_place(int);

void by_value(struct block b, int *out, int n) { for (int i = 0; i < n; i++) out[i] = b.values[i] + 1; }
int by_value_guarded(struct block b, const int *c) { int s = 0; for (int i = 0; i < 256; i++) if (c[i]) s += b.values[i]; return s; }
void separate(int *a, int *b, int n) { __builtin_assume_separate_storage(a, b); for (int i = 0; i < n; i++) a[i] = b[i] + 1; }
int truths(const bool *a, int n) { int s = 0; for (int i = 0; i < n; i++) s += a[i]; return s; }

// Alignment, which makes the distance between two pointers a multiple.
void aligned_arguments(int *a __attribute__((align_value(64))), int *end __attribute__((align_value(64)))) { for (; a != end; a++) *a *= 2; }
void aligned_results(void) { for (int *a = aligned_place(0), *end = aligned_place(1); a != end; a++) *a *= 3; }
void assumed_aligned(float *a, float *end) {
  a = __builtin_assume_aligned(a, 64), end = __builtin_assume_aligned(end, 64);
  for (; a != end; a++) *a *= 2;
}

// What is known of a phi.
void doubling(char *a, unsigned n) { for (unsigned m = 16; m < n; m *= 2) for (unsigned i = 0; i < m; i++) a[i] += 3; }
void guarded_merge(char *a, int k) {
  unsigned m;
  if (k > 3) { m = read_number() & 0x70; if (m <= 8) return; event(1); } else { m = read_number(); if (m <= 64) return; }
  for (unsigned i = m; i > 0; i--) a[i] *= 3;
}
void tied_phis(float *a, long m, int k) { for (int j = 0; j < k; j++) { m += j * 16; for (long i = 0; i < m; i++) a[i + m] = a[i] + 1; } }
void after_a_search(short *a, uint8_t *c, int k) {
  int m = (uint16_t)k + 8;
  while (m < 47 && c[m]) m++;
  for (int i = 0; i != m; i++) a[i] += 1;
}

// LLVM renumbers what the plan names: a trip count that the loop does not use, and the values of an outer header.
void replace(struct text *t) { for (char *p = t->start, *end = p + t->length; p != end; p++) if (*p == 'a') *p = 'b'; }
void growing_rows(char *a, char *b) { for (int j = 0; j < 1003; j++) for (long i = 0; i < j * 4 + 7; i += 2) a[i] = b[i] + a[i + 1]; }

// Overlap is checked once for the nest, with bounds that wrap if an outer loop would run out of memory.
void rows(int *a, int *b, long n, long m, long s) { for (long j = 0; j < m; j++) for (long i = 0; i < n; i++) a[j * s + i] = b[j * n + i] + 1; }
void unsigned_rows(int *a, int *b, size_t n, size_t m) { for (size_t j = 0; j < m; j++) for (size_t i = 0; i < n; i++) a[j * n + i] += b[j * 64 + i]; }
void rows_until(char *a, char *b, int n, int first, int end, int s) { for (int j = first; j != end; j++) for (int i = 0; i < n; i++) a[j * s + i] += b[j * s + i]; }
