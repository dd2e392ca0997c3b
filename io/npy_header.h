// The header of NumPy's .npy format, versions 1 to 3, and the interpretation of its axes.
#pragma once

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "io/frame_file.h"

namespace endoeval {

struct NpyHeader {
  ElementType element_type = ElementType::kUint8;
  bool is_big_endian = false;
  bool is_fortran_order = false;
  std::vector<uint64_t> shape;
  uint64_t data_offset = 0;
  uint64_t data_size = 0;
};

// `read_bytes` fills its argument with the next bytes of a file of `file_size` bytes.
absl::StatusOr<NpyHeader> ReadNpyHeader(
    absl::FunctionRef<absl::Status(std::span<uint8_t>)> read_bytes, uint64_t file_size);

// Returns the header that numpy.save writes for an array in C order.
std::string MakeNpyHeader(ElementType element_type, const std::vector<uint64_t>& shape);

// "(3, 256, 320)".
std::string FormatShape(const std::vector<uint64_t>& shape);

struct NpyAxis {
  uint64_t length = 1;
  uint64_t stride = 0;  // In elements.
};

struct NpyAxes {
  NpyAxis frame, row, column, channel;
};

// Drops axes of length 1, and identifies the remaining axes according to `options`.
absl::StatusOr<NpyAxes> IdentifyAxes(const NpyHeader& header, const DecodeOptions& options);

}  // namespace endoeval
