#include <algorithm>

#include "kernels/cuda/kernels.h"
#include "kernels/cuda/median.cuh"
#include "kernels/cuda/reduce.cuh"
#include "kernels/cuda/resize.cuh"

namespace endoeval::cuda {
namespace {

constexpr int kDepthThreadCount = 256;
constexpr int kDepthQuadsPerThread = 16;  // A thread sums its 64 pixels in float.
constexpr int kQuadsPerStep = 4;          // Loaded together, before any is used.
constexpr int kTilePixels = kDepthThreadCount * kDepthQuadsPerThread * 4;

// A tile's terms, then the number of predicted values that the limits changed.
template <class Terms>
using TileTotals = Totals<Terms::kCount + 1>;

// Limits `quad`, and adds the number of values that changed to `changed_count`.
__device__ __forceinline__ void LimitQuad(Quad& quad, float min_value, float& changed_count) {
#pragma unroll
  for (float& value : quad.values) {
    const float limited = LimitPrediction(FloatTag(), value, min_value);
    changed_count += static_cast<float>(limited != value);
    value = limited;
  }
}

// Block (x, y) sums tile x of job y into tile_totals[y * gridDim.x + x].
template <class Terms, bool kResized>
__global__ void __launch_bounds__(kDepthThreadCount, 4)
    SumTiles(const DepthJob* jobs, const AlignmentTransform* transforms, DepthOptions options,
             Terms terms, TileTotals<Terms>* tile_totals) {
  const DepthJob job = jobs[blockIdx.y];
  const int tile = static_cast<int>(blockIdx.x), thread = static_cast<int>(threadIdx.x);
  if (tile * kTilePixels >= job.pixel_count) return;
  terms.transform = transforms[blockIdx.y];
  const float min_value = GetMinPrediction(options);
  float sums[Terms::kCount] = {}, changed_count = 0;
  DispatchOnAlignment<kResized>(job, (tile + 1) * kTilePixels, [&](auto vectorized) {
#pragma unroll 1
    for (int first_quad = 0; first_quad < kDepthQuadsPerThread; first_quad += kQuadsPerStep) {
      Quad g[kQuadsPerStep], v[kQuadsPerStep];
#pragma unroll
      for (int q = 0; q < kQuadsPerStep; ++q) {
        const int pixel = tile * kTilePixels + ((first_quad + q) * kDepthThreadCount + thread) * 4;
        g[q] = LoadQuad(vectorized, job.reference, pixel, job.pixel_count, 0);
        v[q] = LoadPredictionQuad<kResized>(vectorized, job, pixel);
      }
#pragma unroll
      for (int q = 0; q < kQuadsPerStep; ++q) {
        if constexpr (!kResized) LimitQuad(v[q], min_value, changed_count);
#pragma unroll
        for (int i = 0; i < 4; ++i) terms.Add(FloatTag(), g[q].values[i], v[q].values[i], sums);
      }
    }
  });
  if constexpr (kResized) {  // Resizing reads a value many times or never, so count separately.
    const int stride = DivideRoundingUp(job.pixel_count, kTilePixels) * kDepthThreadCount * 4;
    for (int i = (tile * kDepthThreadCount + thread) * 4; i < job.prediction_pixel_count;
         i += stride) {
      Quad quad = LoadQuad(std::false_type(), job.prediction, i, job.prediction_pixel_count, 1);
      LimitQuad(quad, min_value, changed_count);
    }
  }
  TileTotals<Terms> thread_totals;
#pragma unroll
  for (int i = 0; i < Terms::kCount; ++i) thread_totals.values[i] = sums[i];
  thread_totals.values[Terms::kCount] = changed_count;
  StoreBlockTotals<kDepthThreadCount>(thread_totals,
                                      &tile_totals[blockIdx.y * gridDim.x + blockIdx.x]);
}

struct DepthTileCounter {
  const DepthJob* jobs;
  __device__ int operator()(int job) const {
    return DivideRoundingUp(jobs[job].pixel_count, kTilePixels);
  }
};

struct RefitJob {
  const DepthJob* jobs;
  const Totals<kFitTermCount + 1>* totals;
  const AlignmentTransform* transforms;
  __device__ AlignmentTransform operator()(ptrdiff_t job) const {
    return RefineTransform(transforms[job], totals[job].values,
                           max(1, jobs[job].valid_pixel_count));
  }
};

struct FitMedianJob {
  const DepthJob* jobs;
  const MiddleValues* middle_values;
  bool is_inverse;
  __device__ AlignmentTransform operator()(ptrdiff_t job) const {
    return FitMedianTransform(middle_values[job], jobs[job].reference_median, is_inverse);
  }
};

// Returns true if the pixel is valid.
struct FilterReferencePixel {
  const float* depth;
  const uint8_t* mask;
  DepthRange range;
  float* output;
  __device__ bool operator()(int pixel) const {
    const float value = __ldg(depth + pixel);
    const bool is_valid =
        range.Contains(value) != 0 && (mask == nullptr || __ldg(mask + pixel) != 0);
    output[pixel] = is_valid ? value : 0;
    return is_valid;
  }
};

struct PackValidBits {
  const float* reference;
  int pixel_count;
  __device__ uint32_t operator()(ptrdiff_t word) const {
    const int first_pixel = static_cast<int>(word) * 32;
    uint32_t bits = 0;
#pragma unroll
    for (int bit = 0; bit < 32; bit += 4) {
      const Quad g =
          first_pixel + 32 <= pixel_count
              ? LoadQuad(std::true_type(), reference, first_pixel + bit)
              : LoadQuad(std::false_type(), reference, first_pixel + bit, pixel_count, 0);
#pragma unroll
      for (int i = 0; i < 4; ++i) bits |= static_cast<uint32_t>(g.values[i] > 0) << (bit + i);
    }
    return bits;
  }
};

bool IsResized(const DepthPair& pair) { return pair.prediction.size != pair.reference.depth.size; }

// REQUIRES: all pairs are resized, or none is.
class DepthBatch {
 public:
  DepthBatch(Batch& batch, std::span<const DepthPair> pairs, const DepthOptions& options)
      : batch_(batch), options_(options), resized_(IsResized(pairs[0])) {
    RowStretcher stretcher(batch);
    host_jobs_.reserve(pairs.size());
    for (const DepthPair& pair : pairs) {
      DepthJob& job = host_jobs_.emplace_back(MakeJob(pair));
      if (resized_) stretcher.AddJob(job, pair.prediction.size, pair.reference.depth.size);
      max_tile_count_ = std::max(max_tile_count_, DivideRoundingUp(job.pixel_count, kTilePixels));
    }
    stretcher.LaunchKernel(options);
    jobs_ = batch.Upload(host_jobs_);
  }

  template <bool kInverse>
  std::vector<DepthSums> ComputeSums() {
    const size_t job_count = host_jobs_.size();
    AlignmentTransform* transforms = batch_.Upload(std::vector<AlignmentTransform>(job_count));
    if (options_.alignment == Alignment::kMedian) {
      Tabulate(transforms, job_count,
               FitMedianJob{jobs_, FindMiddleValues(batch_, host_jobs_, jobs_), kInverse},
               batch_.stream());
    } else if (options_.alignment == Alignment::kScaleShift) {
      for (int round = 0; round < kFitRoundCount; ++round) {
        Tabulate(transforms, job_count,
                 RefitJob{jobs_, SumTerms(FitTerms<kInverse>{}, transforms), transforms},
                 batch_.stream());
      }
    }
    const ErrorTerms<kInverse> terms{{}, options_.clamp_min, options_.clamp_max};
    std::vector<DepthSums> results;
    results.reserve(job_count);
    for (const auto& frame : batch_.Download(SumTerms(terms, transforms), job_count)) {
      DepthSums& sums = results.emplace_back();
      std::copy_n(frame.values, kDepthTermCount, sums.terms.begin());
      sums.limited_count = static_cast<int64_t>(frame.values[kDepthTermCount]);
    }
    return results;
  }

  double ComputeFirstMedian() {
    return batch_.Download(FindMiddleValues(batch_, host_jobs_, jobs_), 1)[0].GetMedian();
  }

 private:
  DepthJob MakeJob(const DepthPair& pair) {
    const ImageView<float>& depth = pair.reference.depth;
    const float* reference = batch_.GetDevicePointer(depth);
    return {.reference = reference,
            .valid_bits =
                options_.alignment == Alignment::kMedian ? GetValidBits(depth, reference) : nullptr,
            .prediction = batch_.GetDevicePointer(pair.prediction),
            .width = depth.size.width,
            .pixel_count = static_cast<int>(depth.size.pixel_count()),
            .prediction_pixel_count = static_cast<int>(pair.prediction.size.pixel_count()),
            .valid_pixel_count = static_cast<int>(pair.reference.valid_pixel_count),
            .reference_median = pair.reference.median};
  }

  const uint32_t* GetValidBits(const ImageView<float>& depth, const float* device_depth) {
    const auto pixel_count = static_cast<int>(depth.size.pixel_count());
    const size_t word_count = DivideRoundingUp(pixel_count, 32);
    return static_cast<const uint32_t*>(
        batch_.GetOrFill(device_depth, depth.key, Batch::Part::kValidBits,
                         word_count * sizeof(uint32_t), [&](void* bits) {
                           Tabulate(static_cast<uint32_t*>(bits), word_count,
                                    PackValidBits{device_depth, pixel_count}, batch_.stream());
                         }));
  }

  // Queues the sums of `terms`, and returns their device array, with one entry for each job.
  template <class Terms>
  const TileTotals<Terms>* SumTerms(const Terms& terms, const AlignmentTransform* transforms) {
    const size_t job_count = host_jobs_.size();
    auto* tile_totals = batch_.AllocateScratch<TileTotals<Terms>>(job_count * max_tile_count_);
    CheckCuda(Launch(resized_ ? SumTiles<Terms, true> : SumTiles<Terms, false>,
                     dim3(max_tile_count_, job_count), kDepthThreadCount, batch_.stream(), jobs_,
                     transforms, options_, terms, tile_totals));
    return SumFrames(batch_, tile_totals, job_count, max_tile_count_, DepthTileCounter{jobs_});
  }

  Batch& batch_;
  DepthOptions options_;
  bool resized_;
  std::vector<DepthJob> host_jobs_;
  const DepthJob* jobs_ = nullptr;
  int max_tile_count_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<DepthSums>> ScoreDepth(std::span<const DepthPair> pairs,
                                                  const DepthOptions& options,
                                                  const ExecutionContext& context) {
  return ScoreInBatches<DepthSums>(context, pairs, IsResized,
                                   [&](Batch& batch, std::span<const DepthPair> run) {
                                     DepthBatch depth_batch(batch, run, options);
                                     return options.is_inverse ? depth_batch.ComputeSums<true>()
                                                               : depth_batch.ComputeSums<false>();
                                   });
}

absl::StatusOr<DepthReference> PrepareDepth(const ImageView<float>& depth, const uint8_t* mask,
                                            DepthRange range, const ExecutionContext& context) {
  const size_t pixel_count = depth.size.pixel_count();
  return RunWithOutput<float>(context, pixel_count, [&](Batch& batch, float* output) {
    DepthReference reference{
        {output, depth.size, {}, Device::kCuda},
        CountIf(batch, pixel_count, FilterReferencePixel{depth.data, mask, range, output})};
    // The limits for predictions include every DepthRange, so they change no valid value.
    const DepthPair pair{reference, reference.depth};
    if (reference.valid_pixel_count > 0)
      reference.median = DepthBatch(batch, {&pair, 1}, {}).ComputeFirstMedian();
    return reference;
  });
}

}  // namespace endoeval::cuda
