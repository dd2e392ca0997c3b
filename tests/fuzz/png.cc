// Compares the PNG fast path with OpenCV. The input is four bytes of header fields, followed by
// filtered and optionally compressed image data. The target adds valid chunks and checksums, so
// that the data reaches the decoder.
#include <opencv2/imgcodecs.hpp>

#include "io/frame_file.h"
#include "tests/fuzz/input.h"
#include "tests/support/file_bytes.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace endoeval;  // NOLINT(google-build-using-namespace)
  if (size < 5) return 0;
  const testing::PngSpec spec{1 + data[0], 1 + data[1] % 140,
                              data[2] & 6, (data[2] & 1) != 0 ? 16 : 8,
                              nullptr,     1 + size_t{data[3]} * data[3]};
  const bool is_compressed = (data[2] & 8) != 0;
  std::string image_data(AsText({data + 4, size - 4}));
  if (!is_compressed) {
    const size_t channel_count = ((spec.colour_type & 2) != 0 ? 3 : 1) + spec.colour_type / 4;
    const size_t row_size = 1 + spec.width * channel_count * spec.bit_depth / 8;
    while (image_data.size() < row_size * spec.height) image_data += image_data;
    image_data.resize(row_size * spec.height);
    for (size_t i = 0; i < image_data.size(); i += row_size)
      image_data[i] = static_cast<char>(static_cast<uint8_t>(image_data[i]) % 5);
    image_data = testing::CompressZlib(image_data, /*level=*/1);
  }
  const std::string png = testing::WrapPngData(spec, image_data);
  static Arena arena;
  const Arena::Scope scope(arena);
  const absl::StatusOr<TensorView> actual =
      OpenFrameFile(MakeInputRegion(AsBytes(png)), {Content::kImage}).value()->Read(0, arena);
  if (!CheckStatus(actual.status())) {
    if (!is_compressed) std::abort();
    return 0;
  }

  const cv::Mat expected = cv::imdecode(cv::_InputArray(png.data(), static_cast<int>(png.size())),
                                        cv::IMREAD_ANYDEPTH | cv::IMREAD_COLOR);
  if (expected.empty()) {
    // zlib rejects some streams that ISA-L decodes correctly.
    if (!is_compressed) std::abort();
    return 0;
  }
  const size_t sample_size = spec.bit_depth / 8;
  for (size_t i = 0; i < 3 * actual->size.pixel_count(); ++i) {
    const size_t sample_index =
        i / 3 * actual->channels + (actual->channels < 3 ? 0 : 2 - i % 3);  // OpenCV uses BGR.
    if (std::memcmp(static_cast<const uint8_t*>(actual->data) + sample_index * sample_size,
                    expected.data + i * sample_size, sample_size) != 0)
      std::abort();
  }
  return 0;
}
