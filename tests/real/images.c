// Encodes and decodes images with stb, and prints a checksum: a real program to run before and after a pass.
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_NO_THREAD_LOCALS
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

static unsigned char pixels[61 * 47 * 3], file[1 << 16];
static int length;

static void append(void *context, void *bytes, int count) { memcpy(file + length, bytes, count); length += count; }

int main(void) {
  unsigned sum = 0;
  for (unsigned i = 0; i < sizeof pixels; i++) pixels[i] = i * i / 97 + i % 3 * 80;
  for (int format = 0; format < 4; format++) {
    int width, height, channels;
    length = 0;
    if (format == 0) stbi_write_png_to_func(append, 0, 61, 47, 3, pixels, 0);
    if (format == 1) stbi_write_jpg_to_func(append, 0, 61, 47, 3, pixels, 80);
    if (format == 2) stbi_write_bmp_to_func(append, 0, 61, 47, 3, pixels);
    if (format == 3) stbi_write_tga_to_func(append, 0, 61, 47, 3, pixels);
    unsigned char *decoded = stbi_load_from_memory(file, length, &width, &height, &channels, 4);
    for (int i = 0; i < width * height * 4; i++) sum = sum * 31 + decoded[i];
    printf("%d %u\n", length, sum);
  }
}
