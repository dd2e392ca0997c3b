// Implementations of CodecModule::decode, one per library.
#pragma once

#include <stdexcept>

#include "io/module/module.h"

namespace endoeval {

// Throws if the tiles extend so far beyond the image that the padding dominates the decoding cost.
inline void CheckTileSize(const ImageShape& shape, int pixel_size, uint64_t tile_width,
                          uint64_t tile_height) {
  constexpr double kByteAllowance = 16 << 20;
  const auto add_padding = [](uint64_t image_side, uint64_t tile_side) {
    return static_cast<double>(image_side) + static_cast<double>(tile_side);
  };
  if (add_padding(shape.width, tile_width) * add_padding(shape.height, tile_height) >
      8 * static_cast<double>(shape.width * shape.height) + kByteAllowance / pixel_size) {
    throw std::runtime_error("tile size " + std::to_string(tile_width) + "x" +
                             std::to_string(tile_height) + " is too large for an image of " +
                             std::to_string(shape.width) + "x" + std::to_string(shape.height));
  }
}

// OpenCV's decoders are not used: they pad a truncated JPEG with grey, premultiply a TIFF by its
// alpha, read EXR through a temporary file, and depend on 140 shared libraries.
void DecodeBmp(std::span<const uint8_t> file, const AllocateImage& allocate_image);
void DecodePng(std::span<const uint8_t> file, const AllocateImage& allocate_image);
void DecodeJpeg(std::span<const uint8_t> file, const AllocateImage& allocate_image);
void DecodeTiff(std::span<const uint8_t> file, const AllocateImage& allocate_image);
void DecodeExr(std::span<const uint8_t> file, const AllocateImage& allocate_image);

// Implements CodecModule::encode_jpeg.
std::vector<uint8_t> CompressJpeg(const uint8_t* pixels, const ImageShape& shape, int quality);

}  // namespace endoeval
