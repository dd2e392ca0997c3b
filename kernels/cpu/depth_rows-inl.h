// A prediction as rows at the reference's size, and the loop over a frame that all passes share.
#if defined(ENDOEVAL_DEPTH_ROWS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ENDOEVAL_DEPTH_ROWS_INL_H_
#undef ENDOEVAL_DEPTH_ROWS_INL_H_
#else
#define ENDOEVAL_DEPTH_ROWS_INL_H_
#endif

#include <algorithm>
#include <array>

#include "base/arena.h"
#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace endoeval::cpu::HWY_NAMESPACE {

// A prediction that has the reference's size.
class DirectRows {
 public:
  struct Row {
    const float* values;
    HWY_INLINE Floats LoadVector(int x) const { return LoadU(kFloat, values + x); }
    HWY_INLINE Floats LoadPartial(int x, int count) const { return LoadFirst(values + x, count); }
  };

  explicit DirectRows(const ImageView<float>& source) : source_(source) {}
  Row GetRow(int y) const { return {source_.data + static_cast<size_t>(y) * source_.size.width}; }
  float GetValue(int pixel) const { return source_.data[pixel]; }

 private:
  ImageView<float> source_;
};

// A prediction of another size. No resized frame is ever stored: two source rows, stretched to the
// new width, stay in the first-level cache and are blended as they are read.
class ResizedRows {
 public:
  struct Row {
    const float *upper, *lower;
    Floats w0, w1;
    HWY_INLINE Floats LoadVector(int x) const {
      return BlendLinear(Load(kFloat, upper + x), w0, Load(kFloat, lower + x), w1);
    }
    HWY_INLINE Floats LoadPartial(int x, int /*count*/) const { return LoadVector(x); }
  };

  ResizedRows(const ImageView<float>& source, Size size, Arena& arena)
      : source_(source),
        size_(size),
        first_taps_(arena.AllocateArray<int32_t>(size.width + kLanes)),
        w0_(arena.AllocateArray<float>(size.width + kLanes)),
        w1_(arena.AllocateArray<float>(size.width + kLanes)),
        row_taps_(arena.AllocateArray<Tap>(size.height)),
        padded_row_(arena.AllocateArray<float>(source.size.width + kLanes + 1)),
        stretched_rows_{arena.AllocateArray<float>(size.width + kLanes),
                        arena.AllocateArray<float>(size.width + kLanes)} {
    for (int x = 0; x < size.width + kLanes; ++x) {
      const Tap tap = ComputeResizeTap(x, source.size.width, size.width);
      first_taps_[x] = tap.first;
      w0_[x] = tap.w0;
      w1_[x] = tap.w1;
    }
    for (int y = 0; y < size.height; ++y) {
      row_taps_[y] = ComputeResizeTap(y, source.size.height, size.height);
    }
    std::fill_n(padded_row_ + source.size.width, kLanes + 1, 0.0F);
  }

  // The row is valid until the next call.
  HWY_INLINE Row GetRow(int y) {
    const Tap tap = row_taps_[y];
    return {GetStretchedRow(tap.first),
            GetStretchedRow(std::min(tap.first + 1, source_.size.height - 1)), Set(kFloat, tap.w0),
            Set(kFloat, tap.w1)};
  }

  float GetValue(int pixel) const {
    const CappedTag<float, 1> d;
    const int x = pixel % size_.width;
    const int right = std::min(first_taps_[x] + 1, source_.size.width - 1);
    const auto blend_row = [&](int y) HWY_ATTR {
      const float* row = GetSourceRow(std::min(y, source_.size.height - 1));
      return BlendLinear(Set(d, row[first_taps_[x]]), Set(d, w0_[x]), Set(d, row[right]),
                         Set(d, w1_[x]));
    };
    const Tap tap = row_taps_[pixel / size_.width];
    return GetLane(BlendLinear(blend_row(tap.first), Set(d, tap.w0), blend_row(tap.first + 1),
                               Set(d, tap.w1)));
  }

 private:
  const float* GetSourceRow(int y) const {
    return source_.data + static_cast<size_t>(y) * source_.size.width;
  }

  HWY_INLINE const float* GetStretchedRow(int y) {
    if (stretched_indices_[y % 2] != y) StretchRow(y, stretched_rows_[y % 2]);
    stretched_indices_[y % 2] = y;
    return stretched_rows_[y % 2];
  }

  HWY_NOINLINE void StretchRow(int y, float* HWY_RESTRICT output) {
    const RebindToSigned<FloatTag> di;
    std::copy_n(GetSourceRow(y), source_.size.width, padded_row_);
    const bool is_upscaling = source_.size.width <= size_.width;
    for (int x = 0, width = size_.width; x < width; x += kLanes) {
      const auto first = Load(di, first_taps_ + x);
      Floats left, right;
      if (is_upscaling) {  // A vector's sources lie within one vector, so shuffles replace gathers.
        const float* window = padded_row_ + first_taps_[x];
        const auto lanes = IndicesFromVec(kFloat, first - Set(di, first_taps_[x]));
        left = TableLookupLanes(LoadU(kFloat, window), lanes);
        right = TableLookupLanes(LoadU(kFloat, window + 1), lanes);
      } else {
        left = GatherIndex(kFloat, padded_row_, first);
        right = GatherIndex(kFloat, padded_row_ + 1, first);
      }
      Store(BlendLinear(left, Load(kFloat, w0_ + x), right, Load(kFloat, w1_ + x)), kFloat,
            output + x);
    }
  }

  ImageView<float> source_;
  Size size_;
  int32_t* first_taps_;
  float *w0_, *w1_;
  Tap* row_taps_;
  float* padded_row_;  // A source row, then zeros.
  std::array<float*, 2> stretched_rows_;
  int stretched_indices_[2] = {-1, -1};
};

inline constexpr int kBlockLength = 8 * kLanes;

HWY_INLINE bool IsBlockInvalid(const float* g) {
  Floats bits = LoadU(kFloat, g);
#pragma GCC unroll 8
  for (int x = kLanes; x < kBlockLength; x += kLanes) bits = Or(bits, LoadU(kFloat, g + x));
  return AllTrue(kFloat, bits == Zero(kFloat));
}

// Calls pass.Add(g, v) for the vectors of the frame, except in blocks that have no valid pixel,
// with g = 0 beyond the end of a row. Calls pass.Flush() after each run, which is short to bound
// the rounding error of float sums.
template <class Rows, class Pass>
HWY_INLINE void VisitVectors(const ImageView<float>& reference, Rows& rows, Pass& pass) {
  constexpr int kRunLength = 96 * kLanes;
  const int width = reference.size.width;
  for (int y = 0; y < reference.size.height; ++y) {
    const float* g = reference.data + static_cast<size_t>(y) * width;
    const auto row = rows.GetRow(y);
    for (int x = 0; x < width; pass.Flush()) {
      const int end = std::min(width, x + kRunLength);
      for (; x + kBlockLength <= end; x += kBlockLength) {
        if (IsBlockInvalid(g + x)) continue;
#pragma GCC unroll 1
        for (int i = x; i < x + kBlockLength; i += kLanes)
          pass.Add(LoadU(kFloat, g + i), row.LoadVector(i));
      }
      for (; x + kLanes <= end; x += kLanes) pass.Add(LoadU(kFloat, g + x), row.LoadVector(x));
      if (x < end) pass.Add(LoadFirst(g + x, end - x), row.LoadPartial(x, end - x));
      x = end;
    }
  }
}

}  // namespace endoeval::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
