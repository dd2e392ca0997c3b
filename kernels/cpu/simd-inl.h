// What every Highway source of the project includes after hwy/foreach_target.h: the shared formulas
// and a few helpers, in namespace endoeval::cpu::HWY_NAMESPACE. The guard toggles, so that the file
// is read once for each target.
#if defined(ENDOEVAL_SIMD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ENDOEVAL_SIMD_INL_H_
#undef ENDOEVAL_SIMD_INL_H_
#else
#define ENDOEVAL_SIMD_INL_H_
#endif

#include <hwy/highway.h>

#include <bit>
#include <cstring>

#include "kernels/cpu/simd_target.h"
#include "kernels/depth_plan.h"

#define ENDOEVAL_FORMULA HWY_INLINE

HWY_BEFORE_NAMESPACE();
namespace endoeval::cpu::HWY_NAMESPACE {

using namespace hwy::HWY_NAMESPACE;  // NOLINT(google-build-using-namespace)

template <class V>
HWY_INLINE V Divide(V a, V b) {
  return a / b;
}

template <class V>
HWY_INLINE V DivideApproximately(V a, V b) {
  return a / b;
}

#include "kernels/formulas-inl.h"

using FloatTag = ScalableTag<float>;
using Floats = Vec<FloatTag>;
inline constexpr FloatTag kFloat;
inline constexpr int kLanes = MaxLanes(kFloat);

using ByteTag = ScalableTag<uint8_t>;
using ByteVector = Vec<ByteTag>;
inline constexpr ByteTag kByte;
inline constexpr int kByteLanes = MaxLanes(kByte);

// The first `count` values at `source`, then zeros. Reads no further.
HWY_INLINE Floats LoadFirst(const float* source, int count) {
  HWY_ALIGN float values[kLanes] = {};
  std::memcpy(values, source, count * sizeof(float));
  return Load(kFloat, values);
}

// Requests the memory a page ahead of `address`. The processor's own prefetcher stops at the end of
// a page, and a mapped file has small pages.
HWY_INLINE void PrefetchNextPage(const float* address) { __builtin_prefetch(address + 1024); }

// A sum in double, lane by lane and so in a fixed order.
class DoubleSum {
 public:
  HWY_INLINE void Add(Floats values) {
    const Half<FloatTag> half;
    sum_ = sum_ + (PromoteTo(kDouble, LowerHalf(half, values)) +
                   PromoteTo(kDouble, UpperHalf(half, values)));
  }
  HWY_INLINE double GetTotal() const { return GetLane(SumOfLanes(kDouble, sum_)); }

  HWY_INLINE DoubleSum() : sum_(Zero(kDouble)) {}

 private:
  static constexpr ScalableTag<double> kDouble = {};
  Vec<ScalableTag<double>> sum_;
};

// Transposes each 16-byte block of kRowCount vectors, which is 4, 8 or 16: byte j of vector i goes
// to position j * kRowCount + i of the concatenated blocks.
template <size_t kRowCount = 16>
HWY_INLINE void TransposeBytes(ByteVector* rows) {
#pragma GCC unroll 4
  for (int round = 0; round < std::countr_zero(kRowCount); ++round) {
    ByteVector interleaved[kRowCount];
#pragma GCC unroll 8
    for (size_t i = 0; i < kRowCount / 2; ++i) {
      interleaved[2 * i] = InterleaveLower(kByte, rows[i], rows[i + kRowCount / 2]);
      interleaved[2 * i + 1] = InterleaveUpper(kByte, rows[i], rows[i + kRowCount / 2]);
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < kRowCount; ++i) rows[i] = interleaved[i];
  }
}

}  // namespace endoeval::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
