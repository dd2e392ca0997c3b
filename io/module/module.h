// The interface of the loadable module that links the image libraries. Loading these libraries
// takes longer than scoring a small job, so the module is loaded on first use.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace endoeval {

struct ImageShape {
  uint64_t width = 0, height = 0;
  int channels = 1;        // Grey, grey and alpha, RGB, or RGBA.
  char sample_type = 'u';  // 'u'nsigned, signed 'i'nteger or 'f'loat.
  int sample_size = 1;     // In bytes.
  bool is_lossy = false;
};

// Called with the shape before any pixel memory is allocated. Returns the output buffer, or null to
// skip decoding.
using AllocateImage = std::function<void*(const ImageShape&)>;

// Both functions throw std::runtime_error, with a message that omits the file name.
struct CodecModule {
  void (*decode)(std::span<const uint8_t> file, const AllocateImage& allocate_image);
  // `pixels` is 8-bit RGB.
  std::vector<uint8_t> (*encode_jpeg)(const uint8_t* pixels, const ImageShape& shape, int quality);
};

}  // namespace endoeval

extern "C" const endoeval::CodecModule* EndoevalCodecModule();
