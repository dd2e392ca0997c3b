#include "io/pfm.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace endoeval {
namespace {

class PfmFile final : public FrameFile {
 public:
  PfmFile(FileRegion region, const TensorView& shape, bool is_big_endian)
      : FrameFile(1, shape.size),
        region_(std::move(region)),
        shape_(shape),
        is_big_endian_(is_big_endian) {}

  absl::StatusOr<TensorView> Read(int /*frame*/, Arena& arena) override {
    const size_t row_length = static_cast<size_t>(size().width) * shape_.channels;
    auto* output = arena.AllocateArray<uint32_t>(row_length * size().height);
    const Arena::Scope scope(arena);
    ASSIGN_OR_RETURN(const Bytes file, ViewRegion(region_, arena));
    for (size_t y = 0; y < static_cast<size_t>(size().height); ++y) {  // Bottom to top.
      uint32_t* output_row = output + y * row_length;
      std::memcpy(output_row, file.data() + file.size() - (y + 1) * row_length * sizeof(float),
                  row_length * sizeof(float));
      for (size_t i = 0; is_big_endian_ && i < row_length; ++i)
        output_row[i] = __builtin_bswap32(output_row[i]);
    }
    return TensorView{output, ElementType::kFloat32, size(), shape_.channels};
  }

 private:
  FileRegion region_;
  TensorView shape_;
  bool is_big_endian_;
};

}  // namespace

FrameFileOr OpenPfm(const FileRegion& region, const DecodeOptions& /*options*/) {
  ASSIGN_OR_RETURN(const RegionReader reader, RegionReader::Open(region));
  uint8_t buffer[256];
  const std::span prefix(buffer, std::min<uint64_t>(sizeof buffer, region.size));
  RETURN_IF_ERROR(reader.Read(0, prefix));
  const absl::string_view text = AsText(prefix);
  const std::vector<absl::string_view> tokens =
      absl::StrSplit(text, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
  uint64_t width = 0, height = 0;
  double scale = 0;
  if (tokens.size() < 4 || tokens[0].size() != 2 || !absl::SimpleAtoi(tokens[1], &width) ||
      !absl::SimpleAtoi(tokens[2], &height) || !absl::SimpleAtod(tokens[3], &scale) ||
      !(scale < 0 || scale > 0)) {
    return MakeInputError("corrupt PFM header");
  }
  ASSIGN_OR_RETURN(const Size size, ValidateSize(width, height));
  const TensorView shape{nullptr, ElementType::kFloat32, size, tokens[0] == "PF" ? 3 : 1};

  // The samples start after the line with the scale, and extend to the end of the file.
  const size_t scale_end = tokens[3].end() - text.begin();
  const size_t line_end = text.find_first_not_of(" \t\r", scale_end);
  const size_t data_offset =
      line_end < text.size() && text[line_end] == '\n' ? line_end + 1 : scale_end + 1;
  if (region.size != data_offset + shape.bytes()) {
    return MakeInputError(region.size < data_offset + shape.bytes() ? "truncated" : "corrupt",
                          " file: expected ", data_offset + shape.bytes(), " bytes for a ",
                          FormatSize(size), " PFM, got ", region.size);
  }
  return std::make_shared<PfmFile>(region, shape, scale > 0);
}

}  // namespace endoeval
