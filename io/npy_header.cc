#include "io/npy_header.h"

#include <algorithm>
#include <bit>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace endoeval {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr size_t kMaxHeaderSize = 65535;
// In the order of ElementType.
constexpr const char* kTypeCodes[] = {"u1", "i1", "u2", "i2", "u4", "i4",
                                      "u8", "i8", "f2", "f4", "f8"};

absl::Status MakeCorruptHeaderError() { return MakeInputError("corrupt .npy header"); }

// Returns the text after `'key':` in `header`, which is a Python dict literal.
absl::string_view FindDictValue(absl::string_view header, absl::string_view key) {
  const size_t key_offset = header.find(absl::StrCat("'", key, "'"));
  if (key_offset == absl::string_view::npos) return {};
  header = absl::StripLeadingAsciiWhitespace(header.substr(key_offset + key.size() + 2));
  return absl::ConsumePrefix(&header, ":") ? absl::StripLeadingAsciiWhitespace(header) : "";
}

absl::Status ParseDtype(absl::string_view text, NpyHeader& header) {
  if (absl::StartsWith(text, "["))
    return MakeInputError("expected a numeric dtype, got records with named fields");
  if (!absl::ConsumePrefix(&text, "'")) return MakeCorruptHeaderError();
  const absl::string_view type = text.substr(0, text.find('\''));
  absl::string_view code = type;
  header.is_big_endian = absl::StartsWith(code, ">");
  code.remove_prefix(std::min(code.size(), code.find_first_not_of("<>|=")));
  if (absl::StartsWith(code, "O")) {
    return MakeInputError(
        "pickled Python objects are unsafe to load; save a numeric array, or one file per frame if "
        "the frame sizes differ");
  }
  const auto* type_code = std::ranges::find(kTypeCodes, code == "b1" ? "u1" : code);
  if (type_code == std::end(kTypeCodes)) {
    return MakeInputError("unsupported dtype '", type.substr(0, 20),
                          "'; save integers or floats of up to 64 bits");
  }
  header.element_type = static_cast<ElementType>(type_code - std::begin(kTypeCodes));
  return absl::OkStatus();
}

absl::Status ParseShape(absl::string_view text, NpyHeader& header) {
  if (!absl::ConsumePrefix(&text, "(") || !absl::StrContains(text, ')'))
    return MakeCorruptHeaderError();
  for (const absl::string_view dimension :
       absl::StrSplit(text.substr(0, text.find(')')), ',', absl::SkipWhitespace())) {
    // Python 2 wrote long integers with an L.
    if (!absl::SimpleAtoi(absl::StripSuffix(dimension, "L"), &header.shape.emplace_back()))
      return MakeCorruptHeaderError();
  }
  return header.shape.size() <= 32 ? absl::OkStatus() : MakeCorruptHeaderError();
}

}  // namespace

std::string FormatShape(const std::vector<uint64_t>& shape) {
  return absl::StrCat("(", absl::StrJoin(shape, ", "), shape.size() == 1 ? ",)" : ")");
}

absl::StatusOr<NpyHeader> ReadNpyHeader(
    absl::FunctionRef<absl::Status(std::span<uint8_t>)> read_bytes, uint64_t file_size) {
  uint8_t magic[8];
  RETURN_IF_ERROR(read_bytes(magic));
  if (!absl::StartsWith(AsText(magic), "\x93NUMPY") || magic[6] < 1 || magic[6] > 3)
    return MakeCorruptHeaderError();
  uint32_t header_size = 0;
  const size_t length_field_size = magic[6] == 1 ? 2 : 4;
  RETURN_IF_ERROR(read_bytes({reinterpret_cast<uint8_t*>(&header_size), length_field_size}));
  if (header_size > kMaxHeaderSize) return MakeCorruptHeaderError();
  std::string text(header_size, '\0');
  RETURN_IF_ERROR(read_bytes({reinterpret_cast<uint8_t*>(text.data()), text.size()}));
  std::ranges::replace(text, '"', '\'');

  NpyHeader header;
  RETURN_IF_ERROR(ParseDtype(FindDictValue(text, "descr"), header));
  RETURN_IF_ERROR(ParseShape(FindDictValue(text, "shape"), header));
  const absl::string_view order = FindDictValue(text, "fortran_order");
  header.is_fortran_order = absl::StartsWith(order, "True");
  if (!header.is_fortran_order && !absl::StartsWith(order, "False"))
    return MakeCorruptHeaderError();

  header.data_offset = sizeof magic + length_field_size + header_size;
  header.data_size = GetElementSize(header.element_type);
  bool has_overflow = false;
  for (const uint64_t axis_length : header.shape) {
    has_overflow |= __builtin_mul_overflow(header.data_size, axis_length, &header.data_size);
  }
  const uint64_t available_size = file_size - header.data_offset;
  if (has_overflow || header.data_size > available_size) {
    return MakeInputError("truncated file: expected an array of shape ", FormatShape(header.shape),
                          ", got ", available_size, " bytes of data");
  }
  return header;
}

std::string MakeNpyHeader(ElementType element_type, const std::vector<uint64_t>& shape) {
  std::string text =
      absl::StrCat("{'descr': '<", kTypeCodes[static_cast<int>(element_type)],
                   "', 'fortran_order': False, 'shape': ", FormatShape(shape), ", }");
  text.append(63 - (10 + text.size()) % 64, ' ').push_back('\n');
  const char preamble[] = {'\x93',
                           'N',
                           'U',
                           'M',
                           'P',
                           'Y',
                           1,
                           0,
                           static_cast<char>(text.size() % 256),
                           static_cast<char>(text.size() / 256)};
  return std::string(preamble, sizeof preamble) + text;
}

absl::StatusOr<NpyAxes> IdentifyAxes(const NpyHeader& header, const DecodeOptions& options) {
  std::vector<NpyAxis> axes(header.shape.size());
  uint64_t stride = 1;
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = header.is_fortran_order ? i : axes.size() - 1 - i;
    axes[axis] = {header.shape[axis], stride};
    stride *= header.shape[axis];
  }
  for (auto axis = axes.begin(); axis != axes.end() && axes.size() > 2;) {
    axis = axis->length == 1 ? axes.erase(axis) : axis + 1;
  }
  const auto is_channel_axis = [&](size_t axis) {
    return axes[axis].length == 3 || axes[axis].length == 4;
  };
  const bool may_be_stack = options.may_be_stack;
  const bool is_image = options.content == Content::kImage;

  if (axes.size() == 2) return NpyAxes{{}, axes[0], axes[1], {}};
  if (axes.size() == 3) {
    // If a stack is allowed, a first axis of length 3 is the frame axis, except for images.
    const bool has_image_dimensions = axes[0].length >= 16 && axes[1].length >= 16;
    if (is_channel_axis(2) && (is_image || !may_be_stack || has_image_dimensions))
      return NpyAxes{{}, axes[0], axes[1], axes[2]};
    if (may_be_stack ? is_image && axes[0].length == 3 : is_channel_axis(0))
      return NpyAxes{{}, axes[1], axes[2], axes[0]};
    if (may_be_stack) return NpyAxes{axes[0], axes[1], axes[2], {}};
  }
  if (axes.size() == 4 && may_be_stack) {
    if (is_channel_axis(3)) return NpyAxes{axes[0], axes[1], axes[2], axes[3]};
    if (is_channel_axis(1)) return NpyAxes{axes[0], axes[2], axes[3], axes[1]};
  }
  return MakeInputError("expected ", may_be_stack ? "a stack of " : "",
                        is_image ? "HxWx3 or 3xHxW" : "HxW", ", got shape ",
                        FormatShape(header.shape));
}

}  // namespace endoeval
