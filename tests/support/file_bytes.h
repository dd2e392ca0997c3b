// Encoders of test files, independent of the code under test.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace endoeval::testing {

struct PngSpec {
  int width = 0, height = 0;
  int colour_type = 2, bit_depth = 8;
  // Returns the filter type of a row. The default is Paeth, Pillow's most frequent choice.
  std::function<int(int row)> select_filter = [](int /*row*/) { return 4; };
  size_t max_chunk_size = 65536;
};

// `samples` is row-major, with 16-bit values in big-endian order.
std::string MakePng(const PngSpec& spec, const std::vector<uint8_t>& samples);

// Returns a PNG file whose IDAT chunks contain `compressed`, the filtered and compressed rows.
std::string WrapPngData(const PngSpec& spec, const std::string& compressed);
std::string CompressZlib(const std::string& data, int level = 6);

// `dict` is the header text: "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }".
std::string MakeNpy(const std::string& dict, const std::string& data);

std::string MakeZip(const std::vector<std::pair<std::string, std::string>>& members, bool deflate);

template <class T>
std::string ToRawBytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

}  // namespace endoeval::testing
