// The exact middle of a prediction's valid pixels, by the plan in kernels/depth_plan.h.
#if defined(ENDOEVAL_MEDIAN_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ENDOEVAL_MEDIAN_INL_H_
#undef ENDOEVAL_MEDIAN_INL_H_
#else
#define ENDOEVAL_MEDIAN_INL_H_
#endif

#include <algorithm>
#include <array>
#include <limits>

#include "kernels/cpu/depth_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace endoeval::cpu::HWY_NAMESPACE {

// For each mask of up to eight lanes, the indices of its lanes.
alignas(32) inline constexpr auto kSelectedLanes = [] {
  std::array<std::array<int32_t, 8>, 256> table{};
  for (size_t mask = 0; mask < table.size(); ++mask) {
    for (int lane = 0, count = 0; lane < 8; ++lane) {
      if ((mask >> lane & 1) != 0) table[mask][count++] = lane;
    }
  }
  return table;
}();

// Writes a whole vector at `output`, the selected values first, and returns their end.
// CompressStore is equivalent, but is microcoded on AMD's processors. Without AVX-512, Highway
// 1.0's Compress copies its table to the stack on each call.
HWY_INLINE float* AppendSelected(Floats values, Mask<FloatTag> is_selected, float* output) {
  if constexpr (kLanes <= 8) {
    uint8_t bits[8] = {};
    StoreMaskBits(kFloat, is_selected, bits);
    values = TableLookupLanes(values, SetTableIndices(kFloat, kSelectedLanes[bits[0]].data()));
  } else {
    values = Compress(values, is_selected);
  }
  StoreU(values, kFloat, output);
  return output + CountTrue(kFloat, is_selected);
}

// The values of rank `lower` and `upper`, which are equal or adjacent: a quickselect that counts,
// then keeps one side in place. Destroys `values`, which needs kLanes elements of padding.
inline MiddleValues SelectRanks(float* values, size_t count, size_t lower, size_t upper) {
  for (int round = 0; count > 32 && round < 64; ++round) {
    StoreU(NaN(kFloat), kFloat, values + count);
    float pivots[] = {values[count / 6], values[count / 2], values[count - count / 6]};
    std::sort(pivots, pivots + 3);
    const Floats pivot = Set(kFloat, pivots[1]);
    size_t less_count = 0, at_most_count = 0;
    for (size_t i = 0; i < count; i += kLanes) {
      const Floats v = LoadU(kFloat, values + i);
      less_count += CountTrue(kFloat, v < pivot);
      at_most_count += CountTrue(kFloat, v <= pivot);
    }
    if (upper >= less_count && lower < at_most_count) {
      // The pivot is one of the two; the other is the pivot too, or its neighbour on one side.
      Floats predecessor = Neg(Inf(kFloat)), successor = Inf(kFloat);
      for (size_t i = 0; i < count; i += kLanes) {
        const Floats v = LoadU(kFloat, values + i);
        predecessor = Max(predecessor, IfThenElse(v < pivot, v, predecessor));
        successor = Min(successor, IfThenElse(v > pivot, v, successor));
      }
      return {lower < less_count ? GetLane(MaxOfLanes(kFloat, predecessor)) : pivots[1],
              upper >= at_most_count ? GetLane(MinOfLanes(kFloat, successor)) : pivots[1]};
    }
    const bool keeps_lower_side = upper < less_count;
    float* end = values;
    for (size_t i = 0; i < count; i += kLanes) {
      const Floats v = LoadU(kFloat, values + i);
      end = AppendSelected(v, keeps_lower_side ? v < pivot : v > pivot, end);
    }
    count = end - values;
    if (!keeps_lower_side) {
      lower -= at_most_count;
      upper -= at_most_count;
    }
  }
  std::nth_element(values, values + upper, values + count);
  return {lower == upper ? values[upper] : *std::max_element(values, values + upper),
          values[upper]};
}

inline constexpr MiddleValues kFullRange = {0, std::numeric_limits<float>::max()};

template <class Rows>
MiddleValues SampleBracket(const ImageView<float>& reference, const Rows& rows) {
  const auto pixel_count = static_cast<int>(reference.size.pixel_count());
  if (pixel_count < 8 * kMedianSampleCount) return kFullRange;
  float sample[2][kMedianSampleCount + kLanes];
  int count = 0;
  for (int i = 0; i < kMedianSampleCount; ++i) {
    const int pixel = ComputeSamplePosition(i, pixel_count);
    sample[0][i] = rows.GetValue(pixel);
    sample[1][i] = reference.data[pixel];
  }
  for (int i = 0; i < kMedianSampleCount; ++i) {  // Separate, so that the loads overlap.
    const bool is_valid = sample[1][i] > 0;
    sample[0][count] = sample[1][count] = sample[0][i];
    count += static_cast<int>(is_valid);
  }
  const int rank = ComputeBracketRank(count, /*deviations=*/3);
  if (rank < 0) return kFullRange;
  const int upper_rank = count - 1 - rank;
  return {SelectRanks(sample[0], count, rank, rank).lower,
          SelectRanks(sample[1], count, upper_rank, upper_rank).lower};
}

struct GatherPass {
  Floats low, high;
  float* end;
  Vec<RebindToSigned<FloatTag>> at_least_low_counts;  // Of valid values, in each lane.

  HWY_INLINE void Add(Floats g, Floats v) {
    const auto is_at_least_low = And(g > Zero(kFloat), v >= low);
    const RebindToSigned<FloatTag> di;
    at_least_low_counts = at_least_low_counts - VecFromMask(di, RebindMask(di, is_at_least_low));
    const auto is_inside = And(is_at_least_low, v <= high);
    if (!AllFalse(kFloat, is_inside)) end = AppendSelected(v, is_inside, end);
  }
  HWY_INLINE void Flush() {}
};

// REQUIRES: `valid_pixel_count`, the number of positive values in `reference`, is at least 1.
template <class Rows>
MiddleValues FindMiddle(const ImageView<float>& reference, size_t valid_pixel_count, Rows& rows,
                        Arena& arena) {
  const Arena::Scope scope(arena);
  auto* gathered = arena.AllocateArray<float>(valid_pixel_count + kLanes);
  const RebindToSigned<FloatTag> di;
  const size_t lower = (valid_pixel_count - 1) / 2, upper = valid_pixel_count / 2;
  for (MiddleValues bracket = SampleBracket(reference, rows);; bracket = kFullRange) {
    GatherPass pass{Set(kFloat, bracket.lower), Set(kFloat, bracket.upper), gathered, Zero(di)};
    VisitVectors(reference, rows, pass);
    const size_t below_count =
        valid_pixel_count - GetLane(SumOfLanes(di, pass.at_least_low_counts));
    const size_t count = pass.end - gathered;
    if (below_count <= lower && upper < below_count + count) {
      return SelectRanks(gathered, count, lower - below_count, upper - below_count);
    }
  }
}

}  // namespace endoeval::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
