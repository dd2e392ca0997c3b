#include <Iex.h>
#include <ImfChannelList.h>
#include <ImfFrameBuffer.h>
#include <ImfHeader.h>
#include <ImfIO.h>
#include <ImfInputFile.h>
#include <ImfVersion.h>
#include <isa-l/igzip_lib.h>

#include <cstring>
#include <memory>
#include <stdexcept>
#include <utility>

#include "io/module/decoders.h"

namespace endoeval {
namespace {

// All channels are decompressed together, including those that are not read.
constexpr int kMaxChannelCount = 32;

class MemoryStream final : public Imf::IStream {
 public:
  explicit MemoryStream(std::span<const uint8_t> file) : Imf::IStream("EXR"), file_(file) {}

  bool read(char* output, int count) override {
    if (count < 0 || position_ > file_.size() ||
        static_cast<size_t>(count) > file_.size() - position_) {
      throw Iex::InputExc("truncated file");
    }
    std::memcpy(output, file_.data() + position_, count);
    position_ += count;
    return position_ < file_.size();
  }
  uint64_t tellg() override { return position_; }
  void seekg(uint64_t position) override { position_ = position; }

 private:
  std::span<const uint8_t> file_;
  uint64_t position_ = 0;
};

// The library allocates an attribute's stated size before it reads the attribute.
void CheckAttributeSizes(std::string_view remaining) {
  while (!remaining.starts_with('\0')) {
    const size_t type_end = remaining.find('\0', remaining.find('\0') + 1);
    uint32_t size = 0;
    if (type_end == std::string_view::npos || remaining.size() - type_end <= sizeof size)
      throw Iex::InputExc("truncated file");
    remaining.remove_prefix(type_end + 1);
    std::memcpy(&size, remaining.data(), sizeof size);
    if (size > remaining.size() - sizeof size) throw Iex::InputExc("truncated file");
    remaining.remove_prefix(sizeof size + size);
  }
}

int CountChannels(const Imf::Header& header) {
  int count = 0;
  for (auto channel = header.channels().begin(); channel != header.channels().end(); ++channel)
    ++count;
  return count;
}

// Imf::InputFile allocates by the sizes in the header, so they are checked before it is opened.
Imf::Header ReadHeader(std::span<const uint8_t> file) {
  MemoryStream stream(file);
  int magic_and_version[2];
  stream.read(reinterpret_cast<char*>(magic_and_version), sizeof magic_and_version);
  int& version = magic_and_version[1];
  if (Imf::isMultiPart(version) || Imf::isNonImage(version))
    throw std::runtime_error(
        "multi-part and deep EXR files are unsupported; save only the depth channel");
  CheckAttributeSizes(std::string_view(reinterpret_cast<const char*>(file.data()), file.size())
                          .substr(sizeof magic_and_version));
  Imf::Header header;
  header.readFrom(stream, version);
  header.sanityCheck(Imf::isTiled(version));
  if (const int channel_count = CountChannels(header); channel_count > kMaxChannelCount) {
    throw std::runtime_error("channel count " + std::to_string(channel_count) +
                             " exceeds the maximum of " + std::to_string(kMaxChannelCount));
  }
  return header;
}

// Returns Z if present; otherwise R, G and B; otherwise the only channel other than alpha.
std::vector<std::string> SelectChannels(const Imf::ChannelList& channels) {
  if (channels.findChannel("Z") != nullptr) return {"Z"};
  std::vector<std::string> channel_names;
  for (auto channel = channels.begin(); channel != channels.end(); ++channel) {
    if (std::strcmp(channel.name(), "A") != 0) channel_names.emplace_back(channel.name());
  }
  if (channel_names == std::vector<std::string>{"B", "G", "R"}) return {"R", "G", "B"};
  if (channel_names.size() == 1) return channel_names;
  throw std::runtime_error("none of the " + std::to_string(channel_names.size()) +
                           " channels is named Z; save only the depth channel");
}

// Inverts the preprocessing of ZIP compression, which moves even bytes before odd bytes and then
// stores each byte's difference from its predecessor, plus 128.
// REQUIRES: `size` is even.
void UndoZipPredictor(const uint8_t* input, size_t size, uint8_t* __restrict output) {
  const size_t half_size = size / 2;
  uint8_t even = 128, odd = 128;
  for (size_t i = 0; i < half_size; ++i) odd += input[i] ^ 128;
  for (size_t i = 0; i < half_size; ++i) {
    output[2 * i] = even += input[i] ^ 128;
    output[2 * i + 1] = odd += input[half_size + i] ^ 128;
  }
}

// Fast path for ZIP-compressed float scan lines, as OpenCV and Blender write them: ISA-L takes less
// than half of OpenEXR's time. Returns false for other layouts and on any error, which the fallback
// to OpenEXR then reports.
bool ReadZipScanLines(Imf::InputFile& exr, const std::vector<std::string>& channel_names,
                      const ImageShape& shape, float* pixels) {
  const Imf::Header& header = exr.header();
  const bool has_multi_row_blocks = header.compression() == Imf::ZIP_COMPRESSION;
  if (Imf::isTiled(exr.version()) ||
      (!has_multi_row_blocks && header.compression() != Imf::ZIPS_COMPRESSION))
    return false;
  std::vector<size_t> channel_offsets(channel_names.size());  // Within a row, per name.
  size_t row_length = 0;
  for (auto channel = header.channels().begin(); channel != header.channels().end(); ++channel) {
    const Imf::Channel& channel_info = channel.channel();
    if (channel_info.type != Imf::FLOAT || channel_info.xSampling != 1 ||
        channel_info.ySampling != 1)
      return false;
    for (size_t i = 0; i < channel_names.size(); ++i)
      channel_offsets[i] = channel_names[i] == channel.name() ? row_length : channel_offsets[i];
    row_length += shape.width;
  }
  if (row_length > 8 * shape.width) return false;  // Most channels would be discarded.
  const size_t rows_per_block = has_multi_row_blocks ? 16 : 1;
  std::vector<float> encoded(rows_per_block * row_length), values(encoded.size());
  const auto state = std::make_unique_for_overwrite<inflate_state>();
  for (size_t top = 0; top < shape.height; top += rows_per_block) {
    const size_t row_count = std::min(rows_per_block, shape.height - top),
                 size = row_count * row_length * sizeof(float);
    const char* compressed = nullptr;
    int compressed_size = 0;
    try {
      exr.rawPixelData(header.dataWindow().min.y + static_cast<int>(top), compressed,
                       compressed_size);
    } catch (const Iex::BaseExc&) {
      return false;
    }
    if (std::cmp_equal(compressed_size, size)) {  // The block is stored uncompressed.
      std::memcpy(values.data(), compressed, size);
    } else {
      isal_inflate_init(state.get());
      state->crc_flag = ISAL_ZLIB;
      state->next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(compressed));
      state->avail_in = compressed_size;
      state->next_out = reinterpret_cast<uint8_t*>(encoded.data());
      state->avail_out = size;
      if (isal_inflate_stateless(state.get()) != ISAL_DECOMP_OK || state->avail_out != 0)
        return false;
      UndoZipPredictor(reinterpret_cast<uint8_t*>(encoded.data()), size,
                       reinterpret_cast<uint8_t*>(values.data()));
    }
    for (size_t y = 0; y < row_count; ++y) {
      for (size_t c = 0, channel_count = channel_names.size(); c < channel_count; ++c) {
        const float* input = &values[y * row_length + channel_offsets[c]];
        float* output = pixels + (top + y) * shape.width * channel_count + c;
        for (size_t x = 0; x < shape.width; ++x) output[x * channel_count] = input[x];
      }
    }
  }
  return true;
}

}  // namespace

void DecodeExr(std::span<const uint8_t> file, const AllocateImage& allocate_image) {
  try {
    const Imf::Header header = ReadHeader(file);
    const Imath::Box2i& window = header.dataWindow();
    const std::vector<std::string> channel_names = SelectChannels(header.channels());
    const ImageShape shape{static_cast<uint64_t>(window.size().x) + 1,
                           static_cast<uint64_t>(window.size().y) + 1,
                           static_cast<int>(channel_names.size()), 'f', 4};
    if (header.hasTileDescription())
      CheckTileSize(shape, 4 * CountChannels(header), header.tileDescription().xSize,
                    header.tileDescription().ySize);
    auto* pixels = static_cast<float*>(allocate_image(shape));
    if (pixels == nullptr) return;
    MemoryStream stream(file);
    Imf::InputFile exr(stream, /*numThreads=*/0);
    if (ReadZipScanLines(exr, channel_names, shape, pixels)) return;
    Imf::FrameBuffer buffer;
    const size_t pixel_size = sizeof(float) * channel_names.size();
    for (size_t i = 0; i < channel_names.size(); ++i) {
      buffer.insert(channel_names[i], Imf::Slice::Make(Imf::FLOAT, pixels + i, window, pixel_size,
                                                       pixel_size * shape.width));
    }
    exr.setFrameBuffer(buffer);
    exr.readPixels(window.min.y, window.max.y);
  } catch (const Iex::BaseExc& error) {
    throw std::runtime_error(std::string("cannot decode EXR: ") + error.what());
  }
}

}  // namespace endoeval
