#include "io/image_writer.h"

#include <algorithm>

#include "io/inflate.h"
#include "io/npy_header.h"

namespace endoeval {

absl::Status WriteNpy(const std::filesystem::path& path, const TensorView& array) {
  std::vector<uint64_t> shape = {static_cast<uint64_t>(array.size.height),
                                 static_cast<uint64_t>(array.size.width)};
  if (array.channels > 1) shape.push_back(array.channels);
  return ReplaceFile(path,
                     AsBytes(MakeNpyHeader(array.element_type, shape)
                                 .append(static_cast<const char*>(array.data), array.bytes())));
}

std::string EncodePng(const TensorView& array) {
  const size_t pixel_size = array.channels, row_size = pixel_size * array.size.width;
  std::vector<uint8_t> filtered((row_size + 1) * array.size.height);
  for (size_t y = 0; y < static_cast<size_t>(array.size.height); ++y) {
    const uint8_t* input_row = static_cast<const uint8_t*>(array.data) + y * row_size;
    uint8_t* output_row = &filtered[y * (row_size + 1)];
    *output_row++ = 1;  // Filter type Sub: the difference from the previous pixel.
    std::transform(input_row + pixel_size, input_row + row_size, input_row,
                   std::copy_n(input_row, pixel_size, output_row), std::minus());
  }
  const auto encode_big_endian = [](size_t number) {
    const uint32_t swapped = __builtin_bswap32(number);
    return std::string(reinterpret_cast<const char*>(&swapped), sizeof swapped);
  };
  const auto make_chunk = [&](const std::string& body) {
    return encode_big_endian(body.size() - 4) + body +
           encode_big_endian(ComputeCrc32(AsBytes(body)));
  };
  const std::string format_fields = {8, static_cast<char>(array.channels == 3 ? 2 : 0), 0, 0, 0};
  return "\x89PNG\r\n\x1A\n" +
         make_chunk("IHDR" + encode_big_endian(array.size.width) +
                    encode_big_endian(array.size.height) + format_fields) +
         make_chunk("IDAT" + Deflate(filtered)) + make_chunk("IEND");
}

absl::Status WritePng(const std::filesystem::path& path, const TensorView& array) {
  return ReplaceFile(path, AsBytes(EncodePng(array)));
}

}  // namespace endoeval
