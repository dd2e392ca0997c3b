#include <algorithm>
#include <memory>

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#include <stb/stb_image.h>

#include "io/module/decoders.h"

namespace endoeval {
namespace {

// stb_image substitutes zeros after the end of its input, so the callbacks record that.
struct BmpStream {
  std::span<const uint8_t> remaining;
  bool is_truncated = false;

  static int ReadBytes(void* self, char* output, int max_count) {
    auto& stream = *static_cast<BmpStream*>(self);
    const size_t count = std::min<size_t>(max_count, stream.remaining.size());
    stream.is_truncated |= count == 0;
    std::copy_n(stream.remaining.begin(), count, output);
    stream.remaining = stream.remaining.subspan(count);
    return static_cast<int>(count);
  }
  static void SkipBytes(void* self, int count) {
    auto& remaining = static_cast<BmpStream*>(self)->remaining;
    remaining = remaining.subspan(std::min<size_t>(count, remaining.size()));
  }
  static int IsAtEnd(void* self) { return static_cast<BmpStream*>(self)->remaining.empty(); }
};

constexpr stbi_io_callbacks kCallbacks{BmpStream::ReadBytes, BmpStream::SkipBytes,
                                       BmpStream::IsAtEnd};

[[noreturn]] void ThrowBmpError() {
  throw std::runtime_error("corrupt, truncated or compressed BMP; save it uncompressed, or as PNG");
}

}  // namespace

void DecodeBmp(std::span<const uint8_t> file, const AllocateImage& allocate_image) {
  int width = 0, height = 0, channel_count = 0;
  BmpStream stream{file};
  if (stbi_info_from_callbacks(&kCallbacks, &stream, &width, &height, &channel_count) == 0 ||
      stream.is_truncated)
    ThrowBmpError();
  // The height is negative if the rows are stored from the top.
  const ImageShape shape{static_cast<uint32_t>(width), static_cast<uint64_t>(std::llabs(height)),
                         3};
  auto* pixels = static_cast<uint8_t*>(allocate_image(shape));
  if (pixels == nullptr) return;
  stream = {file};
  const std::unique_ptr<uint8_t, void (*)(void*)> image(
      stbi_load_from_callbacks(&kCallbacks, &stream, &width, &height, &channel_count, 3),
      stbi_image_free);
  if (!image || stream.is_truncated) ThrowBmpError();
  std::copy_n(image.get(), 3 * shape.width * shape.height, pixels);
}

}  // namespace endoeval
