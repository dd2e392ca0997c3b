#include "kernels/cpu/depth.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/depth.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/median-inl.h"

HWY_BEFORE_NAMESPACE();
namespace endoeval::cpu::HWY_NAMESPACE {
namespace {

// The error terms are one long chain of dependent steps, longer than a core's reorder
// window. Software pipelining runs its four stages on four successive vectors in each call.
template <bool kInverse>
struct PipelinedTerms {
  static constexpr int kCount = kDepthTermCount;
  ErrorTerms<kInverse> terms;
  Floats last_g, last_p, ratio, log;

  HWY_INLINE void Add(FloatTag d, Floats g, Floats v, Floats* sums) {
    terms.AddLog(d, log, sums);
    log = ComputeLog(d, ratio);
    ratio = terms.AddErrors(d, last_g, last_p, sums);
    last_g = g;
    last_p = terms.AlignPrediction(d, v);
  }
};

template <bool kInverse>
HWY_INLINE PipelinedTerms<kInverse> PipelineTerms(const ErrorTerms<kInverse>& terms) {
  return {terms, Zero(kFloat), Set(kFloat, 1.0F), Set(kFloat, 1.0F), Zero(kFloat)};
}

template <bool kInverse>
HWY_INLINE FitTerms<kInverse> PipelineTerms(const FitTerms<kInverse>& terms) {
  return terms;
}

template <class Terms>
struct SumPass {
  Terms terms;
  Floats partial_sums[Terms::kCount];
  DoubleSum* totals;

  HWY_INLINE void Add(Floats g, Floats v) { terms.Add(kFloat, g, v, partial_sums); }
  HWY_INLINE void Flush() {
#pragma GCC unroll 8
    for (int i = 0; i < Terms::kCount; ++i) {
      totals[i].Add(partial_sums[i]);
      partial_sums[i] = Zero(kFloat);
    }
  }
};

template <class Terms, class Rows>
HWY_NOINLINE std::array<double, Terms::kCount> SumTerms(const ImageView<float>& reference,
                                                        Rows& rows, Terms terms) {
  DoubleSum totals[Terms::kCount];
  SumPass<decltype(PipelineTerms(terms))> pass{PipelineTerms(terms), {}, totals};
  VisitVectors(reference, rows, pass);
  for (int stage = 0; stage < 3; ++stage)
    pass.Add(Zero(kFloat), Set(kFloat, 1.0F));  // Drains the pipeline.
  pass.Flush();
  std::array<double, Terms::kCount> sums{};
  for (int i = 0; i < Terms::kCount; ++i) sums[i] = totals[i].GetTotal();
  return sums;
}

template <bool kInverse, class Rows>
ErrorTerms<kInverse> FitAlignment(const DepthReference& reference, Rows& rows,
                                  const DepthOptions& options, Arena& arena) {
  AlignmentTransform transform;
  if (options.alignment == Alignment::kMedian) {
    const MiddleValues middle =
        FindMiddle(reference.depth, reference.valid_pixel_count, rows, arena);
    transform = FitMedianTransform(middle, reference.median, kInverse);
  } else if (options.alignment == Alignment::kScaleShift) {
    for (int round = 0; round < kFitRoundCount; ++round) {
      transform = RefineTransform(
          transform, SumTerms(reference.depth, rows, FitTerms<kInverse>{transform}).data(),
          static_cast<double>(reference.valid_pixel_count));
    }
  }
  return {transform, options.clamp_min, options.clamp_max};
}

// Returns how many values the limits change, and if kStore writes the limited values to `output`.
template <bool kStore>
int64_t LimitValues(const ImageView<float>& prediction, float min_value, float* output) {
  const size_t count = prediction.size.pixel_count();
  size_t unchanged_count = 0;
  const auto limit_vector = [&](Floats v, size_t i, Mask<FloatTag> in_bounds) HWY_ATTR {
    const Floats limited = LimitPrediction(kFloat, v, min_value);
    unchanged_count += CountTrue(kFloat, And(in_bounds, limited == v));
    if constexpr (kStore) Store(limited, kFloat, output + i);
  };
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    PrefetchNextPage(prediction.data + i);
    limit_vector(LoadU(kFloat, prediction.data + i), i, FirstN(kFloat, kLanes));
  }
  limit_vector(LoadFirst(prediction.data + i, static_cast<int>(count - i)), i,
               FirstN(kFloat, count - i));
  return static_cast<int64_t>(count - unchanged_count);
}

// Writes convert(v) for the whole frame to `output`, which needs kLanes elements of padding.
template <class Rows, class Convert>
void StoreRows(Rows& rows, Size size, Convert convert, float* output) {
  for (int y = 0; y < size.height; ++y, output += size.width) {
    const auto row = rows.GetRow(y);
    for (int x = 0; x < size.width; x += kLanes)
      StoreU(convert(row.LoadPartial(x, std::min(kLanes, size.width - x))), kFloat, output + x);
  }
}

// Limits and aligns the prediction, and calls visit(rows, terms) unless no pixel is valid. Returns
// how many values the limits changed.
template <class Finish>
int64_t VisitAlignedRows(const DepthPair& pair, const DepthOptions& options, Arena& arena,
                         Finish visit) {
  const Arena::Scope scope(arena);
  const DepthReference& reference = pair.reference;
  ImageView<float> prediction = pair.prediction;
  const int64_t limited_count = LimitValues<false>(prediction, GetMinPrediction(options), nullptr);
  if (reference.valid_pixel_count == 0) return limited_count;
  if (limited_count > 0) {
    auto* limited = arena.AllocateArray<float>(prediction.size.pixel_count() + kLanes);
    LimitValues<true>(prediction, GetMinPrediction(options), limited);
    prediction.data = limited;
  }
  // Downscaling needs gathers, which are too slow to repeat in each pass.
  if (const Size size = reference.depth.size; prediction.size.width > size.width) {
    auto* downscaled = arena.AllocateArray<float>(size.pixel_count() + kLanes);
    ResizedRows rows(prediction, size, arena);
    StoreRows(rows, size, [](Floats v) HWY_ATTR { return v; }, downscaled);
    prediction = {downscaled, size};
  }
  const auto align_and_visit = [&](auto rows) HWY_ATTR {
    options.is_inverse ? visit(rows, FitAlignment<true>(reference, rows, options, arena))
                       : visit(rows, FitAlignment<false>(reference, rows, options, arena));
  };
  prediction.size == reference.depth.size
      ? align_and_visit(DirectRows(prediction))
      : align_and_visit(ResizedRows(prediction, reference.depth.size, arena));
  return limited_count;
}

// Zeroes the invalid depths, and returns the number of valid ones. These are plain loops, which the
// compiler vectorises for each target.
HWY_INLINE uint32_t FilterDepths(const float* HWY_RESTRICT input, const uint8_t* HWY_RESTRICT mask,
                                 size_t count, DepthRange range, float* HWY_RESTRICT output) {
  uint32_t valid_count = 0;
  const auto filter_pixel = [&](size_t i, bool is_unmasked) HWY_ATTR {
    const uint32_t is_valid = range.Contains(input[i]) & uint32_t{is_unmasked};
    output[i] = is_valid != 0 ? input[i] : 0.0F;
    valid_count += is_valid;
  };
  if (mask == nullptr) {
    for (size_t i = 0; i < count; ++i) filter_pixel(i, true);
  } else {
    for (size_t i = 0; i < count; ++i) filter_pixel(i, mask[i] != 0);
  }
  return valid_count;
}

}  // namespace

DepthSums ScoreDepth(const DepthPair& pair, const DepthOptions& options, Arena& arena) {
  DepthSums sums;
  sums.limited_count = VisitAlignedRows(pair, options, arena, [&](auto& rows, auto terms) HWY_ATTR {
    sums.terms = SumTerms(pair.reference.depth, rows, terms);
  });
  return sums;
}

const float* ComputeAlignedDepth(const DepthPair& pair, const DepthOptions& options, Arena& arena) {
  const Size size = pair.reference.depth.size;
  auto* output = arena.AllocateArray<float>(size.pixel_count() + kLanes);
  VisitAlignedRows(pair, options, arena, [&](auto& rows, auto terms) HWY_ATTR {
    StoreRows(
        rows, size, [&](Floats v) HWY_ATTR { return terms.AlignPrediction(kFloat, v); }, output);
  });
  return output;
}

DepthReference PrepareDepth(const ImageView<float>& depth, const uint8_t* mask, DepthRange range,
                            Arena& arena) {
  const size_t pixel_count = depth.size.pixel_count();
  auto* output = arena.AllocateArray<float>(pixel_count);
  uint32_t valid_pixel_count = 0;
  constexpr size_t kRunLength = 64;
  for (size_t start = 0; start < pixel_count; start += kRunLength) {
    for (size_t i = 0; i < kRunLength; i += 16) PrefetchNextPage(depth.data + start + i);
    valid_pixel_count +=
        FilterDepths(depth.data + start, mask != nullptr ? mask + start : nullptr,
                     std::min(kRunLength, pixel_count - start), range, output + start);
  }
  DepthReference reference{{output, depth.size}, valid_pixel_count, 0};
  if (valid_pixel_count == 0) return reference;
  DirectRows rows(reference.depth);
  reference.median = FindMiddle(reference.depth, valid_pixel_count, rows, arena).GetMedian();
  return reference;
}

}  // namespace endoeval::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace endoeval::cpu {

const float* ComputeAlignedDepth(const DepthPair& pair, const DepthOptions& options, Arena& arena) {
  return ENDOEVAL_DISPATCH(ComputeAlignedDepth)(pair, options, arena);
}

DepthReference PrepareDepth(const ImageView<float>& depth, const uint8_t* mask, DepthRange range,
                            Arena& arena) {
  return ENDOEVAL_DISPATCH(PrepareDepth)(depth, mask, range, arena);
}

DepthSums ScoreDepth(const DepthPair& pair, const DepthOptions& options, Arena& arena) {
  return ENDOEVAL_DISPATCH(ScoreDepth)(pair, options, arena);
}

}  // namespace endoeval::cpu
#endif
