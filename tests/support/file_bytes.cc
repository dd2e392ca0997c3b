#include "tests/support/file_bytes.h"

#include <zlib.h>

#include <cstdlib>

namespace endoeval::testing {
namespace {

std::string EncodeBigEndian(uint32_t value) {
  return ToRawBytes(std::vector{__builtin_bswap32(value)});
}
std::string EncodeLittleEndian(uint64_t value, size_t byte_count) {
  return ToRawBytes(std::vector{value}).substr(0, byte_count);
}

uint32_t ComputeCrc(const std::string& data) {
  return crc32(0, reinterpret_cast<const Bytef*>(data.data()), data.size());
}

std::string MakeChunk(const std::string& type, const std::string& data) {
  return EncodeBigEndian(data.size()) + type + data + EncodeBigEndian(ComputeCrc(type + data));
}

// A direct transcription of section 9 of the PNG standard.
int PredictByte(int filter_type, int a, int b, int c) {
  const int p = a + b - c, pa = std::abs(p - a), pb = std::abs(p - b), pc = std::abs(p - c);
  const int paeth = pa <= pb && pa <= pc ? a : (pb <= pc ? b : c);
  const int predictions[] = {0, a, b, (a + b) / 2, paeth};
  return filter_type <= 4 ? predictions[filter_type] : 0;
}

}  // namespace

std::string CompressZlib(const std::string& data, int level) {
  uLongf size = compressBound(data.size());
  std::string compressed(size, '\0');
  compress2(reinterpret_cast<Bytef*>(compressed.data()), &size,
            reinterpret_cast<const Bytef*>(data.data()), data.size(), level);
  return compressed.substr(0, size);
}

std::string MakePng(const PngSpec& spec, const std::vector<uint8_t>& samples) {
  const int row_size = static_cast<int>(samples.size()) / spec.height,
            pixel_size = std::max(1, row_size / spec.width);
  const auto get_byte = [&](int x, int y) {
    return x < 0 || y < 0 ? 0 : samples[y * row_size + x];
  };
  std::string filtered;
  for (int y = 0; y < spec.height; ++y) {
    const int filter_type = spec.select_filter(y);
    filtered += static_cast<char>(filter_type);
    for (int x = 0; x < row_size; ++x)
      filtered += static_cast<char>(
          get_byte(x, y) - PredictByte(filter_type, get_byte(x - pixel_size, y), get_byte(x, y - 1),
                                       get_byte(x - pixel_size, y - 1)));
  }
  return WrapPngData(spec, CompressZlib(filtered));
}

std::string WrapPngData(const PngSpec& spec, const std::string& compressed) {
  std::string png = "\x89PNG\r\n\x1A\n" +
                    MakeChunk("IHDR", EncodeBigEndian(spec.width) + EncodeBigEndian(spec.height) +
                                          EncodeLittleEndian(spec.bit_depth, 1) +
                                          EncodeLittleEndian(spec.colour_type, 4));
  for (size_t i = 0; i < compressed.size(); i += spec.max_chunk_size)
    png += MakeChunk("IDAT", compressed.substr(i, spec.max_chunk_size));
  return png + MakeChunk("IEND", "");
}

std::string MakeNpy(const std::string& dict, const std::string& data) {
  return std::string("\x93NUMPY\x01", 7) + '\0' + EncodeLittleEndian(dict.size() + 1, 2) + dict +
         "\n" + data;
}

std::string MakeZip(const std::vector<std::pair<std::string, std::string>>& members, bool deflate) {
  std::string body, directory;
  for (const auto& [name, data] : members) {
    const std::string zlib_stream = CompressZlib(data);
    const std::string compressed = deflate ? zlib_stream.substr(2, zlib_stream.size() - 6) : data;
    const std::string common_fields =
        EncodeLittleEndian(20, 4) + EncodeLittleEndian(deflate ? 8 : 0, 6) +
        EncodeLittleEndian(ComputeCrc(data), 4) + EncodeLittleEndian(compressed.size(), 4) +
        EncodeLittleEndian(data.size(), 4) + EncodeLittleEndian(name.size(), 4);
    directory.append("PK\x01\x02")
        .append(EncodeLittleEndian(20, 2))
        .append(common_fields)
        .append(10, '\0')
        .append(EncodeLittleEndian(body.size(), 4))
        .append(name);
    body.append("PK\x03\x04").append(common_fields).append(name).append(compressed);
  }
  return body + directory + "PK\x05\x06" + EncodeLittleEndian(0, 4) +
         EncodeLittleEndian(members.size(), 2) + EncodeLittleEndian(members.size(), 2) +
         EncodeLittleEndian(directory.size(), 4) + EncodeLittleEndian(body.size(), 6);
}

}  // namespace endoeval::testing
