// Awkward loops and redundant loads. `run` calls them all and gives a checksum, for comparing interpreters and passes.
#include <stdint.h>
#define N 70
#define KEEP __attribute__((noinline))
typedef struct { short tag; int x; double y; } item;
int a[N], b[N], grid[8][N]; unsigned char bytes[256]; float f[N]; item items[N]; long wide[N];

KEEP void by_threes(int *p, int from, int to) { for (int i = from; i <= to; i += 3) p[i] += i; }
KEEP void by_step(int *p, int n, int step) { for (int i = 0; i < n; i += step) p[i] ^= 9; }
KEEP void down(int *p, const int *q, unsigned n) { while (n--) p[n] = q[n] / 3 + p[n] % 5; }
KEEP void narrow(unsigned char *p, unsigned char from, unsigned char to) { for (unsigned char i = from; i != to; i++) p[i] += i; }
KEEP void shifted(int *p, long n, long k) { for (long i = 0; i < n; i++) p[i + k] = p[i] + 1; }
KEEP void ahead(int *p, long n) { for (long i = 0; i < n; i++) p[i] = p[i + 1] * 2 - p[i + 3]; }
KEEP void behind(int *p, long n) { for (long i = 0; i < n; i++) p[i + 24] = p[i] - 1; }
KEEP void pairs(int *p, long n) { for (long i = 0; i < n; i++) { int t = p[2 * i]; p[2 * i] = p[2 * i + 1]; p[2 * i + 1] = t; } }
KEEP float in_order(const float *p, long n) { float s = 0.25f; for (long i = 0; i < n; i++) if (p[i] > 0) s += p[i] * p[i]; return s; }
KEEP unsigned product(const int *p, long n) { unsigned s = 3; for (long i = 0; i < n; i++) s *= p[i] | 1; return s; }
KEEP int subtracts(const int *p, long n) { int s = 100; for (long i = 0; i < n; i++) s -= p[i] & 7; return s; }
KEEP unsigned least(const unsigned char *p, long n) { unsigned m = 200; for (long i = 0; i < n; i++) if (p[i] < m) m = p[i]; return m; }
KEEP int first_from_end(const int *p, int n) { int r = -1; for (int i = n - 1; i >= 0; i--) if (p[i] > 3) r = i; return r; }
KEEP int flagged(int *p, const int *q, long n, int v) { int r = 1; for (long i = 0; i < n; i++) if (q[i] == 2) { r = v; p[i] = 0; } return r; }
KEEP int *walk(int *p, const int *q, long n) { for (long i = 0; i < n; i++) { *p = q[i]; p += 2; } return p; }
KEEP void fields(item *p, long n) { for (long i = 0; i < n; i++) { p[i].x = p[i].tag * 3; p[i].y = p[i].x * 0.5; } }
KEEP void rotate(long *p, long n) { for (long i = 0; i < n; i++) p[i] = __builtin_rotateleft64(p[i], 7) + __builtin_popcountl(p[i]); }
KEEP int last_two(int *p, long n) { int x = 1, y = 2; for (long i = 0; i < n; i++) { int t = p[i]; p[i] = x - y; y = x; x = t; } return x * 3 + y; }
KEEP void divides(int *p, const int *q, long n) { for (long i = 0; i < n; i++) p[i] = q[i] > 1 ? p[i] / q[i] : q[i] < -1 ? p[i] % q[i] : 4; }
KEEP void columns(int *restrict out, const int *restrict m, long rows, long cols) { for (long c = 0; c < cols; c++) { int s = 0; for (long r = 0; r < rows; r++) s += m[r * N + c]; out[c] = s; } }
KEEP int search(const int *p, long n, int key) { for (long i = 0; i < n; i++) for (long j = i; j < n; j++) if (p[i] + p[j] == key) return i * 7 + j; return -1; }
KEEP void histogram(int *p, const unsigned char *q, long n) { for (long i = 0; i < n; i++) p[q[i] & 63]++; }
KEEP int reloads(int *p, int *q, int c) { int s = 0; if (c & 1) s = *p; if (c & 2) *q = 5; s += *p; for (int i = 0; i < c; i++) { s += *p; if (i == 2) p[c & 1] = s; } return s + *p; }

long run(long seed) {
  uint64_t x = seed * 2654435761u + 1, sum = 0;
  for (int i = 0; i < N; i++) {
    x = x * 6364136223846793005u + 1442695040888963407u;
    a[i] = (int)(x >> 58) - 20; b[i] = (int)(x >> 40 & 15) - 5; bytes[i] = x >> 30; f[i] = a[i] * 0.37f; items[i].tag = x >> 20; wide[i] = x; grid[i & 7][i] = a[i];
  }
  long n = 9 + seed % 23;
  by_threes(a, 1, n); by_step(a, n, 1 + seed % 4); down(a, b, n); narrow(bytes, 250, n); shifted(a, n, seed % 5); ahead(a, n); behind(b, n); pairs(a, n);
  sum += (long)in_order(f, n) + product(a, n) + subtracts(a, n) + least(bytes, n) + first_from_end(b, n) + flagged(a, b, n, 8) + (walk(a, b, n) - a);
  fields(items, n); rotate(wide, n); divides(a, b, n); columns(b, grid[0], 8, n); histogram(a, bytes, n);
  sum += last_two(a, n) + search(b, n, seed % 9) + reloads(a, a + seed % 2, seed % 8);
  for (int i = 0; i < N; i++) sum = sum * 31 + a[i] + b[i] + bytes[i] + items[i].x + (long)items[i].y + wide[i];
  return sum;
}
