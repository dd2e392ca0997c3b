#include <png.h>

#include <cstring>
#include <memory>

#include "io/module/decoders.h"

namespace endoeval {
namespace {

using Bytes = std::span<const uint8_t>;

[[noreturn]] void ThrowPngError(png_structp /*png*/, const char* message) {
  throw std::runtime_error(std::string("corrupt or truncated PNG: ") + message);
}

void IgnoreWarning(png_structp /*png*/, const char* /*message*/) {}

void ReadBytes(png_structp png, png_bytep output, size_t count) {
  Bytes& remaining = *static_cast<Bytes*>(png_get_io_ptr(png));
  if (remaining.size() < count) ThrowPngError(png, "unexpected end of file");
  std::memcpy(output, remaining.data(), count);
  remaining = remaining.subspan(count);
}

struct PngReader {
  PngReader() = default;
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, ThrowPngError, IgnoreWarning);
  png_infop info = png_create_info_struct(png);
};

}  // namespace

void DecodePng(Bytes file, const AllocateImage& allocate_image) {
  const PngReader reader;
  if (reader.info == nullptr) throw std::bad_alloc();
  png_set_read_fn(reader.png, &file, ReadBytes);
  png_read_info(reader.png, reader.info);
  png_set_expand(reader.png);  // A palette to RGB, and 1 to 4 bits to 8.
  png_set_swap(reader.png);
  const int pass_count = png_set_interlace_handling(reader.png);
  png_read_update_info(reader.png, reader.info);
  const ImageShape shape{png_get_image_width(reader.png, reader.info),
                         png_get_image_height(reader.png, reader.info),
                         png_get_channels(reader.png, reader.info), 'u',
                         png_get_bit_depth(reader.png, reader.info) / 8};
  auto* pixels = static_cast<uint8_t*>(allocate_image(shape));
  if (pixels == nullptr) return;
  const size_t row_size = png_get_rowbytes(reader.png, reader.info);
  for (int pass = 0; pass < pass_count; ++pass) {
    for (size_t y = 0; y < shape.height; ++y)
      png_read_row(reader.png, pixels + y * row_size, nullptr);
  }
  png_read_end(reader.png, nullptr);
}

}  // namespace endoeval
