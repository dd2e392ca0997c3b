// clang-format off
#include <cstdio>  // jpeglib.h needs FILE.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <cstdlib>
#include <memory>
#include <stdexcept>

#include "io/module/decoders.h"

namespace endoeval {
namespace {

// A progressive file with thousands of scans takes minutes to decode; typical files have about ten.
constexpr int kMaxScanCount = 100;

[[noreturn]] void ThrowJpegError(j_common_ptr jpeg) {
  char message[JMSG_LENGTH_MAX];
  jpeg->err->format_message(jpeg, message);
  throw std::runtime_error(std::string("corrupt or truncated JPEG: ") + message);
}

// With two exceptions, a warning (level -1) means that libjpeg would substitute pixel values.
void HandleMessage(j_common_ptr jpeg, int level) {
  const int code = jpeg->err->msg_code;
  if (level < 0 && code != JWRN_JFIF_MAJOR && code != JWRN_NOT_SEQUENTIAL) ThrowJpegError(jpeg);
}

void CheckScanCount(j_common_ptr jpeg) {
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > kMaxScanCount) {
    throw std::runtime_error("JPEG scan count exceeds the maximum of " +
                             std::to_string(kMaxScanCount));
  }
}

}  // namespace

void DecodeJpeg(std::span<const uint8_t> file, const AllocateImage& allocate_image) {
  jpeg_error_mgr error_manager{};
  jpeg_progress_mgr progress_manager{};
  jpeg_decompress_struct jpeg{};
  jpeg.err = jpeg_std_error(&error_manager);
  error_manager.error_exit = ThrowJpegError;
  error_manager.emit_message = HandleMessage;
  progress_manager.progress_monitor = CheckScanCount;
  jpeg_create_decompress(&jpeg);
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> cleanup(
      &jpeg, jpeg_destroy_decompress);
  jpeg.progress = &progress_manager;
  jpeg_mem_src(&jpeg, file.data(), file.size());
  jpeg_read_header(&jpeg, TRUE);
  if (jpeg.out_color_space != JCS_RGB && jpeg.out_color_space != JCS_GRAYSCALE) {
    throw std::runtime_error("CMYK JPEG is unsupported; save it as RGB");
  }
  const ImageShape shape{jpeg.image_width, jpeg.image_height, jpeg.num_components, 'u', 1, true};
  auto* pixels = static_cast<uint8_t*>(allocate_image(shape));
  if (pixels == nullptr) return;
  jpeg_start_decompress(&jpeg);
  while (jpeg.output_scanline < jpeg.output_height) {
    uint8_t* row = pixels + jpeg.output_scanline * shape.width * shape.channels;
    jpeg_read_scanlines(&jpeg, &row, 1);
  }
}

std::vector<uint8_t> CompressJpeg(const uint8_t* pixels, const ImageShape& shape, int quality) {
  jpeg_error_mgr error_manager{};
  jpeg_compress_struct jpeg{};
  jpeg.err = jpeg_std_error(&error_manager);
  error_manager.error_exit = ThrowJpegError;
  jpeg_create_compress(&jpeg);
  const std::unique_ptr<jpeg_compress_struct, void (*)(j_compress_ptr)> cleanup(
      &jpeg, jpeg_destroy_compress);
  uint8_t* file = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &file, &size);
  jpeg.image_width = shape.width;
  jpeg.image_height = shape.height;
  jpeg.input_components = 3;
  jpeg.in_color_space = JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, quality, /*force_baseline=*/TRUE);
  jpeg_start_compress(&jpeg, TRUE);
  while (jpeg.next_scanline < jpeg.image_height) {
    auto* row = const_cast<uint8_t*>(pixels + jpeg.next_scanline * shape.width * 3);
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  const std::unique_ptr<uint8_t, void (*)(void*)> owner(file, std::free);
  return {file, file + size};
}

}  // namespace endoeval
