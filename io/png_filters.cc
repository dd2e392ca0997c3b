// A byte depends on its left, upper and upper-left neighbours, so a single row cannot be
// vectorised. However, a row can be processed one pixel behind the row above it. Each byte lane
// therefore holds one row (64 with AVX-512): 16 bytes of every row are transposed, unfiltered
// sequentially, and transposed back.
#include "io/png_filters.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "io/png_filters.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace endoeval::cpu::HWY_NAMESPACE {
namespace {

constexpr ptrdiff_t kStepCount = 16;

// Loads block b of the vector from the 16 bytes at input + b * pitch.
template <class D>
HWY_INLINE Vec<D> LoadBlocks(D d, const uint8_t* input, ptrdiff_t pitch) {
  if constexpr (MaxLanes(D()) == 16) {
    return LoadU(d, input);
  } else {
    const Half<D> half;
    const ptrdiff_t block_count = MaxLanes(half) / 16;
    return Combine(d, LoadBlocks(half, input + block_count * pitch, pitch),
                   LoadBlocks(half, input, pitch));
  }
}

template <class D>
HWY_INLINE void StoreBlocks(Vec<D> v, D d, uint8_t* output, ptrdiff_t pitch) {
  if constexpr (MaxLanes(D()) == 16) {
    StoreU(v, d, output);
  } else {
    const Half<D> half;
    const ptrdiff_t block_count = MaxLanes(half) / 16;
    StoreBlocks(LowerHalf(half, v), half, output, pitch);
    StoreBlocks(UpperHalf(half, v), half, output + block_count * pitch, pitch);
  }
}

// The Paeth predictor in 8-bit arithmetic. Its three distances are those of c from max(a, b) and
// from min(a, b), and their difference.
HWY_INLINE ByteVector PredictPaeth(ByteVector a, ByteVector b, ByteVector c) {
  const ByteVector low = Min(a, b), high = Max(a, b);
  const ByteVector to_low = SaturatedSub(high, c), to_high = SaturatedSub(c, low);
  const ByteVector min_distance = Min(to_low, to_high);
  const ByteVector to_c = Max(to_low, to_high) - min_distance;
  return IfThenElse(Min(min_distance, to_c) == min_distance,
                    IfThenElse(min_distance == to_low, low, high), c);
}

// Shifts `v` up by one lane, and inserts *first in lane 0.
// REQUIRES: the three bytes before `first` are readable.
HWY_INLINE ByteVector ShiftLanesUp(ByteVector v, const uint8_t* first) {
  const Repartition<uint32_t, ByteTag> d;
  const Repartition<int32_t, ByteTag> di;
  uint32_t word = 0;
  std::memcpy(&word, first - 3, 4);
  const auto words = BitCast(d, v);
  const auto previous_words =
      TableLookupLanes(words, IndicesFromVec(d, Max(Iota(di, -1), Zero(di))));
  const auto carry = IfThenElse(FirstN(d, 1), Set(d, word), previous_words);
  return BitCast(kByte, Or(ShiftLeft<8>(words), ShiftRight<24>(carry)));
}

// Unfilters up to kByteLanes rows. At step t, lane r is at byte t - r * kPixelSize of its row.
template <int kPixelSize>
HWY_NOINLINE void UnfilterLanes(const uint8_t* input, ptrdiff_t row_count, ptrdiff_t row_size,
                                const uint8_t* previous_row, uint8_t* output) {
  HWY_ALIGN uint8_t filter_types[kByteLanes] = {};
  for (ptrdiff_t r = 0; r < row_count; ++r) filter_types[r] = input[r * (row_size + 1)];
  const ByteVector filters = Load(kByte, filter_types);
  const auto is_sub = filters == Set(kByte, 1), is_up = filters == Set(kByte, 2);
  const auto is_average = filters == Set(kByte, 3), is_paeth = filters == Set(kByte, 4);

  const ptrdiff_t input_pitch = row_size + 1 - kPixelSize, output_pitch = row_size - kPixelSize;
  const ptrdiff_t lag = (row_count - 1) * kPixelSize;
  ByteVector left[kPixelSize], above_left[kPixelSize];
  for (int i = 0; i < kPixelSize; ++i) left[i] = above_left[i] = Zero(kByte);

  for (ptrdiff_t t = 0; t < row_size + lag; t += kStepCount) {
    ByteVector v[kStepCount];
#pragma GCC unroll 16
    for (ptrdiff_t r = 0; r < kStepCount; ++r) {
      v[r] = LoadBlocks(kByte, input + 1 + t + r * input_pitch, kStepCount * input_pitch);
    }
    TransposeBytes(v);
    if (t < lag) {  // Lanes left of the image must be zero.
      for (ptrdiff_t i = 0; i < kStepCount; ++i) {
        v[i] = IfThenElseZero(FirstN(kByte, std::min<size_t>(kByteLanes, (t + i) / kPixelSize + 1)),
                              v[i]);
      }
    }
#pragma GCC unroll 16
    for (ptrdiff_t i = 0; i < kStepCount; ++i) {
      const ByteVector a = left[0], b = ShiftLanesUp(a, previous_row + t + i), c = above_left[0];
      const ByteVector average = AverageRound(a, b) - And(Xor(a, b), Set(kByte, 1));
      const ByteVector linear_prediction =
          IfThenElse(is_average, average, IfThenElse(is_up, b, IfThenElseZero(is_sub, a)));
      v[i] = v[i] + IfThenElse(is_paeth, PredictPaeth(a, b, c), linear_prediction);
#pragma GCC unroll 8
      for (int k = 1; k < kPixelSize; ++k) {
        left[k - 1] = left[k];
        above_left[k - 1] = above_left[k];
      }
      left[kPixelSize - 1] = v[i];
      above_left[kPixelSize - 1] = b;
    }
    TransposeBytes(v);
    if (row_count == kByteLanes && t >= lag && t + kStepCount <= row_size) {
#pragma GCC unroll 16
      for (ptrdiff_t r = 0; r < kStepCount; ++r) {
        StoreBlocks(v[r], kByte, output + t + r * output_pitch, kStepCount * output_pitch);
      }
      continue;
    }
    HWY_ALIGN uint8_t edge[kByteLanes * kStepCount];
#pragma GCC unroll 16
    for (ptrdiff_t r = 0; r < kStepCount; ++r)
      StoreBlocks(v[r], kByte, edge + r * kStepCount, kStepCount * kStepCount);
    for (ptrdiff_t r = 0; r < row_count; ++r) {
      const ptrdiff_t x = t - r * kPixelSize;
      const ptrdiff_t begin = std::max<ptrdiff_t>(x, 0), end = std::min(x + kStepCount, row_size);
      if (end - begin == kStepCount) {
        std::memcpy(output + r * row_size + x, edge + r * kStepCount, kStepCount);
      } else if (begin < end) {
        std::memcpy(output + r * row_size + begin, edge + r * kStepCount + (begin - x),
                    end - begin);
      }
    }
  }
}

}  // namespace

void UnfilterBand(const uint8_t* input, int row_count, size_t row_size, int pixel_size,
                  uint8_t* previous_row, uint8_t* output) {
  constexpr decltype(&UnfilterLanes<1>) kKernelsByPixelSize[] = {
      nullptr, UnfilterLanes<1>, UnfilterLanes<2>, UnfilterLanes<3>, UnfilterLanes<4>,
      nullptr, UnfilterLanes<6>, nullptr,          UnfilterLanes<8>};
  for (int y = 0; y < row_count; y += kByteLanes) {
    const int lane_count = std::min(kByteLanes, row_count - y);
    kKernelsByPixelSize[pixel_size](input + y * (row_size + 1), lane_count,
                                    static_cast<ptrdiff_t>(row_size), previous_row,
                                    output + y * row_size);
    std::memcpy(previous_row, output + (y + lane_count - 1) * row_size, row_size);
  }
}

}  // namespace endoeval::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace endoeval {
namespace cpu {

void UnfilterBand(const uint8_t* input, int row_count, size_t row_size, int pixel_size,
                  uint8_t* previous_row, uint8_t* output) {
  ENDOEVAL_DISPATCH(UnfilterBand)(input, row_count, row_size, pixel_size, previous_row, output);
}

}  // namespace cpu

PngUnfilter::PngUnfilter(int width, int pixel_size, Arena& arena)
    : pixel_size_(pixel_size), row_size_(static_cast<size_t>(width) * pixel_size) {
  // Lanes past the end of their row over-read by up to the lag of a whole band.
  constexpr size_t kTrailingPadding = size_t{kBandHeight} * 8 + 32;
  constexpr size_t kLeadingPadding = 4;
  band_ = arena.AllocateArray<uint8_t>(kBandHeight * (row_size_ + 1) + kTrailingPadding);
  previous_row_ = arena.AllocateArray<uint8_t>(kLeadingPadding + row_size_ + kTrailingPadding);
  std::memset(previous_row_, 0, kLeadingPadding + row_size_ + kTrailingPadding);
  previous_row_ += kLeadingPadding;
}

bool PngUnfilter::UnfilterRows(int row_count, uint8_t* output) {
  for (int y = 0; y < row_count; ++y) {
    if (band_[y * (row_size_ + 1)] > 4) return false;
  }
  cpu::UnfilterBand(band_, row_count, row_size_, pixel_size_, previous_row_, output);
  return true;
}

}  // namespace endoeval
#endif
