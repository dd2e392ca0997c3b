// Reverses PNG row filters with SIMD across rows, for any combination of filter types.
#pragma once

#include <cstdint>
#include <span>

#include "base/arena.h"

namespace endoeval {

// Processes an image from top to bottom, one band of at most kBandHeight rows at a time. Not
// thread-safe.
class PngUnfilter {
 public:
  static constexpr int kBandHeight = 64;

  // Allocates its buffers from `arena`.
  // REQUIRES: `pixel_size` is 1, 2, 3, 4, 6 or 8 bytes.
  PngUnfilter(int width, int pixel_size, Arena& arena);

  size_t row_size() const { return row_size_; }

  // Returns the buffer for the next `row_count` filtered rows, each prefixed by its filter type.
  std::span<uint8_t> GetInputBuffer(int row_count) { return {band_, row_count * (row_size_ + 1)}; }

  // Unfilters the rows in the input buffer into `output`. Returns false if a filter type is
  // unknown.
  bool UnfilterRows(int row_count, uint8_t* output);

 private:
  int pixel_size_;
  size_t row_size_;
  uint8_t* band_;
  uint8_t* previous_row_;  // The last row written.
};

}  // namespace endoeval
