#include "io/png.h"

#include <algorithm>
#include <cstring>

#include "io/codecs.h"
#include "io/inflate.h"
#include "io/png_filters.h"

namespace endoeval {
namespace {

constexpr size_t kSignatureSize = 8;
constexpr size_t kChunkOverhead = 12;  // Length, type and CRC.
constexpr size_t kHeaderChunkSize = kChunkOverhead + 13;
constexpr int kPaletteColourType = 3;

uint32_t LoadBigEndian(const uint8_t* bytes) {
  return uint32_t{bytes[0]} << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

struct Chunk {
  absl::string_view type;
  Bytes data;
};

// Parses the first chunk of `remaining`, and advances `remaining` past it.
absl::StatusOr<Chunk> ConsumeChunk(Bytes& remaining) {
  if (remaining.size() < kChunkOverhead ||
      LoadBigEndian(remaining.data()) > remaining.size() - kChunkOverhead) {
    return MakeInputError("truncated file: incomplete PNG chunk");
  }
  const size_t size = LoadBigEndian(remaining.data());
  const Chunk chunk{AsText(remaining.subspan(4, 4)), remaining.subspan(8, size)};
  // Ancillary chunks, whose type starts in lower case, do not affect pixels; their CRC is ignored.
  if (chunk.type[0] < 'a' &&
      ComputeCrc32(remaining.subspan(4, 4 + size)) != LoadBigEndian(&remaining[8 + size])) {
    return MakeInputError("corrupt file: checksum mismatch");
  }
  remaining = remaining.subspan(kChunkOverhead + size);
  return chunk;
}

struct PngHeader {
  Size size;
  int bit_depth, colour_type;
  bool is_interlaced;

  int GetChannelCount() const {
    return (colour_type & 2) != 0 ? 3 + colour_type / 4 : 1 + colour_type / 4;
  }
};

// Returns an input that consumes the IDAT chunks of `remaining`, which must outlive it.
Inflater::Input MakeImageDataInput(Bytes& remaining) {
  return [&remaining]() -> absl::StatusOr<Bytes> {
    while (true) {
      ASSIGN_OR_RETURN(const Chunk chunk, ConsumeChunk(remaining));
      if (chunk.type == "IEND") return Bytes();
      if (chunk.type == "IDAT" && !chunk.data.empty()) return chunk.data;
    }
  };
}

// Fails unless the image data has the size that the header implies.
absl::Status CheckImageDataSize(Bytes remaining, const PngHeader& header, Arena& arena) {
  struct Pass {
    int left, top, column_step, row_step;
  };
  constexpr Pass kNonInterlaced[] = {{0, 0, 1, 1}};
  constexpr Pass kAdam7[] = {{0, 0, 8, 8}, {4, 0, 8, 8}, {0, 4, 4, 8}, {2, 0, 4, 4},
                             {0, 2, 2, 4}, {1, 0, 2, 2}, {0, 1, 1, 2}};
  const size_t pixel_bits =
      static_cast<size_t>(header.bit_depth) *
      (header.colour_type == kPaletteColourType ? 1 : header.GetChannelCount());
  const Arena::Scope scope(arena);
  Inflater inflater(Inflater::Wrapper::kZlib, MakeImageDataInput(remaining));
  for (const Pass& pass : header.is_interlaced ? std::span<const Pass>(kAdam7) : kNonInterlaced) {
    const int width = (header.size.width - pass.left + pass.column_step - 1) / pass.column_step;
    const size_t row_size = 1 + (width * pixel_bits + 7) / 8;
    const std::span row(arena.AllocateArray<uint8_t>(row_size), row_size);
    for (int y = pass.top; width > 0 && y < header.size.height; y += pass.row_step)
      RETURN_IF_ERROR(inflater.Read(row));
  }
  return inflater.Finish();
}

// libpng would inflate excess image data, and would inflate and retain every text chunk. It
// therefore receives only the critical chunks, after the image data size is validated.
absl::StatusOr<TensorView> DecodeWithLibrary(Bytes file, const PngHeader& header, Arena& arena) {
  Bytes remaining = file.subspan(kSignatureSize);
  RETURN_IF_ERROR(CheckImageDataSize(remaining, header, arena));
  std::string stripped(AsText(file.first(kSignatureSize)));
  for (Chunk chunk; chunk.type != "IEND";) {
    const Bytes chunk_start = remaining;
    ASSIGN_OR_RETURN(chunk, ConsumeChunk(remaining));
    if (chunk.type[0] < 'a')
      absl::StrAppend(&stripped, AsText(chunk_start.first(chunk_start.size() - remaining.size())));
  }
  return DecodeWithCodecs(AsBytes(stripped), header.size, arena);
}

absl::StatusOr<TensorView> DecodeFastPath(Bytes remaining, const PngHeader& header, Arena& arena) {
  TensorView array{nullptr, header.bit_depth == 8 ? ElementType::kUint8 : ElementType::kUint16,
                   header.size, header.GetChannelCount()};
  auto* output = arena.AllocateArray<uint8_t>(array.bytes());
  array.data = output;

  const Arena::Scope scope(arena);
  Inflater inflater(Inflater::Wrapper::kZlib, MakeImageDataInput(remaining));
  // Inflates one band at a time, and unfilters it while it is in the cache.
  PngUnfilter unfilter(header.size.width, array.channels * header.bit_depth / 8, arena);
  for (int y = 0; y < header.size.height; y += PngUnfilter::kBandHeight) {
    const int row_count = std::min(PngUnfilter::kBandHeight, header.size.height - y);
    RETURN_IF_ERROR(inflater.Read(unfilter.GetInputBuffer(row_count)));
    if (!unfilter.UnfilterRows(row_count, output + y * unfilter.row_size())) {
      return MakeInputError("corrupt file: a row has an unknown filter type");
    }
  }
  RETURN_IF_ERROR(inflater.Finish());
  if (header.bit_depth == 16) {
    auto* values = reinterpret_cast<uint16_t*>(output);
    for (size_t i = 0, sample_count = array.bytes() / 2; i < sample_count; ++i)
      values[i] = __builtin_bswap16(values[i]);
  }
  return array;
}

class PngFile final : public FrameFile {
 public:
  PngFile(FileRegion region, const PngHeader& header)
      : FrameFile(1, header.size), region_(std::move(region)), header_(header) {}

  absl::StatusOr<TensorView> Read(int /*frame*/, Arena& arena) override {
    ASSIGN_OR_RETURN(const Bytes file, ViewRegion(region_, arena));
    if (header_.bit_depth < 8 || header_.colour_type == kPaletteColourType ||
        header_.is_interlaced) {
      return DecodeWithLibrary(file, header_, arena);
    }
    return DecodeFastPath(file.subspan(kSignatureSize + kHeaderChunkSize), header_, arena);
  }

 private:
  FileRegion region_;
  PngHeader header_;
};

// Detects truncation without decoding. IEND is usually the last 12 bytes; otherwise scans the
// chunks.
absl::Status CheckEndChunk(const RegionReader& reader) {
  uint8_t chunk[8];
  const auto is_end_chunk = [&] { return std::memcmp(chunk + 4, "IEND", 4) == 0; };
  RETURN_IF_ERROR(reader.Read(reader.size() - kChunkOverhead, chunk));
  for (uint64_t offset = kSignatureSize, chunk_count = 0; !is_end_chunk();
       offset += kChunkOverhead + LoadBigEndian(chunk)) {
    if (++chunk_count > 100'000)
      return MakeInputError("truncated or corrupt file: missing IEND chunk");
    RETURN_IF_ERROR(reader.Read(offset, chunk));
  }
  return absl::OkStatus();
}

}  // namespace

FrameFileOr OpenPng(const FileRegion& region, const DecodeOptions& options) {
  ASSIGN_OR_RETURN(const RegionReader reader, RegionReader::Open(region));
  uint8_t header_chunk[kHeaderChunkSize];
  RETURN_IF_ERROR(reader.Read(kSignatureSize, header_chunk));
  Bytes remaining(header_chunk);
  const absl::StatusOr<Chunk> chunk = ConsumeChunk(remaining);
  absl::Status header_error = MakeInputError("corrupt PNG header");
  if (!chunk.ok() || chunk->type != "IHDR" || !remaining.empty()) return header_error;
  const uint8_t* fields = chunk->data.data();
  ASSIGN_OR_RETURN(const Size size, ValidateSize(LoadBigEndian(fields), LoadBigEndian(fields + 4)));
  const PngHeader header{size, fields[8], fields[9], fields[12] == 1};

  // For each colour type, the bitwise OR of the bit depths that the standard allows.
  constexpr int kValidBitDepths[] = {31, 0, 24, 15, 24, 0, 24};
  if (header.colour_type > 6 || __builtin_popcount(header.bit_depth) != 1 ||
      (kValidBitDepths[header.colour_type] & header.bit_depth) == 0 || fields[10] != 0 ||
      fields[11] != 0 || fields[12] > 1) {
    return header_error;
  }
  if (options.content == Content::kDepth && header.bit_depth < 8 &&
      header.colour_type != kPaletteColourType) {
    return MakeInputError("expected 8 or 16 bits per pixel for depth, got ", header.bit_depth);
  }
  RETURN_IF_ERROR(CheckEndChunk(reader));
  return std::make_shared<PngFile>(region, header);
}

}  // namespace endoeval
