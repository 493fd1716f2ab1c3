// Loops in the manner of numerical, image and string code. Each function has one loop to widen.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
struct image { u8 *pixels; long width; };
struct complex { float re, im; };
struct point { float x, y, z; };
char name[256];
int keys[300], values[300];
float samples[128];

long least_at(const int *a, long n) { int m = a[0]; long at = 0; for (long i = 1; i < n; i++) if (a[i] < m) m = a[i], at = i; return at + m; }
long last_greatest_at(const u32 *a, long n) { u32 m = 0; long at = -1; for (long i = 0; i < n; i++) if (a[i] >= m) m = a[i], at = i; return at; }
int peak_at(const float *a, int n) { float m = -1; int at = 0; for (int i = 0; i < n; i++) if (__builtin_fabsf(a[i]) > m) m = __builtin_fabsf(a[i]), at = i; return at; }
float coldest(const float *a, long n) { float m = 9; for (long i = 0; i < n; i++) m = a[i] < m ? a[i] : m; return m; }
float loudest(const float *a, long n) { float m = 1; for (long i = 0; i < n; i++) m = __builtin_fmaxf(m, a[i]); return m; }
double floor_of(const double *a, long n) { double m = 5; for (long i = 0; i < n; i++) m = __builtin_fmin(a[i], m); return m; }
int last_positive(const int *a, long n) { int last = -7; for (long i = 0; i < n; i++) if (a[i] > 0) last = a[i]; return last; }
float last_marked(const u8 *mark, const float *a, long n) { float last = 0; for (long i = 0; i < n; i++) if (mark[i]) last = a[i]; return last; }
float pair_sum(const float *a, const float *b, long n) {
#pragma clang fp reassociate(on)
  float s = 0; for (long i = 0; i < n; i++) { s += a[i] * a[i]; s += b[i] * b[i]; s -= a[i]; } return s;
}
float hinted_sum(const float *a, const float *b, long n) {
  float s = 0;
#pragma clang loop vectorize(enable)
  for (long i = 0; i < n; i++) { s += a[i]; s += b[i]; }
  return s;
}
void permuted_add(int *a, const int *at, long n) {
#pragma clang loop vectorize(assume_safety)
  for (long i = 0; i < n; i++) a[at[i] + 64 * i] += 1;
}
void brighten(u8 *restrict out, const struct image *in, long n) { for (long i = 0; i < n; i++) out[i] = in->pixels[i] > 200 ? 255 : in->pixels[i] + 55; }
void first_bytes(u8 *restrict out, u8 *const *rows, long n) { for (long i = 0; i < n; i++) out[i] = rows[i][0]; }
void shift_window(int *a, long k, long n) { for (long i = 0; i < n; i++) a[i + k + 16] = a[i + k] + 1; }
void mirror_half(int *a, long n) { for (long i = 0; i < n; i++) a[i + n] = a[i]; }
void decimate(short *a, long n) { for (long i = 0; i < n; i++) a[i] = a[2 * i]; }
void lagged(int *a, long lag, long n) { for (long i = 0; i < n; i++) a[i + lag] += a[i]; }
void to_gray(u8 *restrict out, const u8 *restrict rgb, long n) { for (long i = 0; i < n; i++) out[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8; }
void drop_alpha(u8 *out, const u8 *rgba, long n) { for (long i = 0; i < n; i++) { out[3 * i] = rgba[4 * i]; out[3 * i + 1] = rgba[4 * i + 1]; out[3 * i + 2] = rgba[4 * i + 2]; } }
void swap_red_blue(u8 *p, long n) { for (long i = 0; i < n; i++, p += 4) { u8 red = p[0]; p[0] = p[2]; p[2] = red; } }
void complex_product(struct complex *restrict c, const struct complex *a, const struct complex *b, long n) { for (long i = 0; i < n; i++) { c[i].re = a[i].re * b[i].re - a[i].im * b[i].im; c[i].im = a[i].re * b[i].im + a[i].im * b[i].re; } }
void ground_distance(float *restrict d, const struct point *p, long n) { for (long i = 0; i < n; i++) d[i] = p[i].x * p[i].x + p[i].z * p[i].z; }
void reverse_stereo(short *restrict out, const short *restrict in, long n) { for (long i = 0; i < n; i++) { out[2 * i] = in[2 * (n - i)]; out[2 * i + 1] = in[2 * (n - i) + 1]; } }
void key_out(u32 *out, const u32 *in, u32 key, long n) { for (long i = 0; i < n; i++) if (in[i] != key) out[i] = in[i]; }
void clip_backwards(int *restrict a, const int *restrict limit, long n) { for (long i = n - 1; i >= 0; i--) if (a[i] > 3) a[i] = limit[i]; }
void to_upper(char *s, long n) { for (long i = 0; i < n; i++) if (s[i] >= 'a' && s[i] <= 'z') s[i] -= 32; }
long count_lines(const char *s, long n) { long lines = 0; for (long i = 0; i < n; i++) lines += s[i] == '\n'; return lines; }
void deltas(u8 *restrict out, const u8 *in, long n) { u8 before = 0; for (long i = 0; i < n; i++) { out[i] = in[i] - before; before = in[i]; } }
long name_length(void) { for (long i = 0; i < 256; i++) if (!name[i]) return i; return 256; }
int look_up(int key) { for (int i = 0; i < 300; i++) if (keys[i] == key) return values[i]; return -1; }
long mismatch_at(long n) { for (long i = 0; i < n; i++) if (keys[i] != values[i]) return i; return n; }
int first_outside(int low, int high) { for (int i = 0; i < 299; i++) { if (keys[i] < low) return -i; if (values[i] > high) return i; } return 0; }
long last_loud(float level) { for (long i = 127; i >= 0; i--) if (samples[i] > level) return i; return -1; }
int checked_copy(int *out, const int *in, long room, long n) { for (long i = 0; i < n; i++) { out[i] = 0; if (i >= room) return 1; out[i] = in[i] + 1; } return 0; }
long text_length(const char *s, long n) { for (long i = 0; i < n; i++) if (!s[i]) return i; return n; }
u32 adler_low(const u8 *s, long n) { u32 a = 1, b = 0; for (long i = 0; i < n; i++) a += s[i], b += a; return b; }
