// PSNR and SSIM in one kernel: bytes in, sums out, no map written.
//
// A block moves down a tile, kStepRows rows at a time. First each thread blurs one column of
// samples, its window in registers, into shared memory. Then each thread blurs a run of pixels of
// one row and channel, and sums their SSIM. The kernel is bound by instruction issue, so the steps
// away from the image's edges are compiled without bounds checks.
#include <algorithm>

#include "kernels/cuda/formulas.cuh"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/reduce.cuh"

namespace endoeval::cuda {
namespace {

constexpr int kChannelCount = 3;
constexpr int kHalo = kSsimTapCount - 1;
constexpr int kTileWidth = 64;
constexpr int kStepRows = 9;
// At most 2^24 / 255^2 rows, so that a column's squared error is exact in float.
constexpr int kTileHeight = 258 / kStepRows * kStepRows;
constexpr int kRunPixels = 8;
constexpr int kColumnCount = kChannelCount * (kTileWidth + kHalo);
constexpr int kRunCount = kStepRows * kChannelCount * kTileWidth / kRunPixels;
constexpr int kViewThreadCount = DivideRoundingUp(std::max(kColumnCount, kRunCount), 32) * 32;
// One more than a multiple of 8, which spreads the rows over the banks of shared memory.
constexpr int kPitch = DivideRoundingUp(kColumnCount, 8) * 8 + 1;

struct ViewJob {
  const uint8_t *reference, *prediction, *mask;
  int width, height;

  __host__ __device__ int CountTileColumns() const { return DivideRoundingUp(width, kTileWidth); }
  __host__ __device__ int CountTiles() const {
    return CountTileColumns() * DivideRoundingUp(height, kTileHeight);
  }
};

enum ViewTotal : int { kSquaredError, kSsimSum, kViewTotalCount };

// The vertical blur of one column of samples, with zeros above and below the image.
template <bool kMasked>
class ColumnFilter {
 public:
  // Only if `x` is within the image may the other methods be called.
  __device__ ColumnFilter(const ViewJob& job, int x, int channel)
      : job_(job), x_(x), channel_(channel) {}

  // Loads the rows around `top` that precede its first step.
  __device__ __forceinline__ void LoadHalo(int top) { LoadRows<true, kHalo>(top - kSsimRadius, 0); }

  // Blurs kStepRows rows from `top` on into output[row * kPitch], and returns their squared error.
  template <bool kCheckBounds>
  __device__ __forceinline__ float BlurStep(int top, float4* output) {
    LoadRows<kCheckBounds, kStepRows>(top + kSsimRadius, kHalo);
    bool scored[kStepRows];
    const uint8_t* mask = kMasked ? job_.mask + (top * job_.width + x_) : nullptr;
#pragma unroll
    for (int row = 0; row < kStepRows; ++row) {
      scored[row] = !kMasked || ((!kCheckBounds || top + row < job_.height) &&
                                 __ldg(mask + ptrdiff_t{row} * job_.width) != 0);
    }
    float square_s[kWindowRows], square_t[kWindowRows];
#pragma unroll
    for (int i = 0; i < kWindowRows; ++i) {
      square_s[i] = s_[i] * s_[i];
      square_t[i] = t_[i] * t_[i];
    }
    float squared_error = 0;
#pragma unroll
    for (int row = 0; row < kStepRows; ++row) {
      output[ptrdiff_t{row} * kPitch] = {
          BlurTaps(FloatTag(), s_ + row), BlurTaps(FloatTag(), t_ + row),
          BlurTaps(FloatTag(), square_s + row), BlurTaps(FloatTag(), square_t + row)};
      if (scored[row]) squared_error += square_t[kSsimRadius + row];
    }
#pragma unroll
    for (int i = 0; i < kHalo; ++i) {
      s_[i] = s_[i + kStepRows];
      t_[i] = t_[i + kStepRows];
    }
    return squared_error;
  }

 private:
  static constexpr int kWindowRows = kHalo + kStepRows;

  template <bool kCheckBounds, int kCount>
  __device__ __forceinline__ void LoadRows(int first_y, int first_slot) {
    const int pitch = kChannelCount * job_.width;
    const int first_sample = first_y * pitch + kChannelCount * x_ + channel_;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      int a = 0, b = 0;
      if (!kCheckBounds || (first_y + i >= 0 && first_y + i < job_.height)) {
        a = __ldg(job_.prediction + first_sample + ptrdiff_t{i} * pitch);
        b = __ldg(job_.reference + first_sample + ptrdiff_t{i} * pitch);
      }
      s_[first_slot + i] = static_cast<float>(a + b);
      t_[first_slot + i] = static_cast<float>(a - b);
    }
  }

  const ViewJob& job_;
  int x_, channel_;
  float s_[kWindowRows], t_[kWindowRows];
};

// The sum of the SSIM of kRunPixels pixels from (left, y) on. `input` is the first sample of their
// window.
template <bool kMasked, bool kCheckBounds>
__device__ __forceinline__ float SumRun(const ViewJob& job, const SsimOptions& options,
                                        const float4* input, int left, int y) {
  bool scored[kRunPixels];
#pragma unroll
  for (int i = 0; i < kRunPixels; ++i) {
    scored[i] =
        (!kCheckBounds || (left + i >= options.border && left + i < job.width - options.border)) &&
        (!kMasked || __ldg(job.mask + (y * job.width + left) + i) != 0);
  }
  float moments[kSsimMomentCount][kRunPixels + kHalo];
#pragma unroll
  for (int i = 0; i < kRunPixels + kHalo; ++i) {
    const float4 sample = input[ptrdiff_t{i} * kChannelCount];
    moments[kMeanS][i] = sample.x;
    moments[kMeanT][i] = sample.y;
    moments[kSquareS][i] = sample.z;
    moments[kSquareT][i] = sample.w;
  }
  float sum = 0;
#pragma unroll
  for (int i = 0; i < kRunPixels; ++i) {
    const auto blur = [&](SsimMoment moment) { return BlurTaps(FloatTag(), moments[moment] + i); };
    const float ssim = ComputeSsim(FloatTag(), blur(kMeanS), blur(kMeanT), blur(kSquareS),
                                   blur(kSquareT), options.epsilon);
    sum += scored[i] ? ssim : 0;
  }
  return sum;
}

// Block (x, y) sums tile x of job y into tile_totals[y * gridDim.x + x].
template <bool kMasked>
__global__ void __launch_bounds__(kViewThreadCount, 3)
    SumViewTiles(const ViewJob* jobs, SsimOptions options, Totals<kViewTotalCount>* tile_totals) {
  __shared__ float4 blurred[kStepRows * kPitch];
  const ViewJob job = jobs[blockIdx.y];
  const int tile = static_cast<int>(blockIdx.x), thread = static_cast<int>(threadIdx.x);
  if (tile >= job.CountTiles()) return;
  const int left = tile % job.CountTileColumns() * kTileWidth;
  const int first_row = tile / job.CountTileColumns() * kTileHeight;
  const int end_row = min(job.height, first_row + kTileHeight);

  const int column_x = left - kSsimRadius + thread / kChannelCount;
  const bool has_column = thread < kColumnCount && column_x >= 0 && column_x < job.width;
  ColumnFilter<kMasked> column(job, column_x, thread % kChannelCount);
  if (has_column) {
    column.LoadHalo(first_row);
  } else if (thread < kColumnCount) {
    for (int row = 0; row < kStepRows; ++row) blurred[row * kPitch + thread] = {};
  }

  const int run_row = thread % kStepRows;
  const int run_offset = thread / (kStepRows * kChannelCount) * kRunPixels;
  const float4* run_input = blurred + (run_row * kPitch + run_offset * kChannelCount +
                                       thread / kStepRows % kChannelCount);
  const bool is_inner_tile =
      left >= options.border && left + kTileWidth <= job.width - options.border;

  float squared_error = 0, ssim = 0;
  for (int top = first_row; top < end_row; top += kStepRows) {
    if (has_column) {
      squared_error += top + kStepRows + kSsimRadius <= job.height
                           ? column.template BlurStep<false>(top, blurred + thread)
                           : column.template BlurStep<true>(top, blurred + thread);
    }
    __syncthreads();
    const int x = left + run_offset, y = top + run_row;
    if (thread < kRunCount && y >= options.border && y < job.height - options.border) {
      ssim += is_inner_tile ? SumRun<kMasked, false>(job, options, run_input, x, y)
                            : SumRun<kMasked, true>(job, options, run_input, x, y);
    }
    __syncthreads();
  }
  if (column_x < left || column_x >= left + kTileWidth) squared_error = 0;  // A halo column.
  StoreBlockTotals<kViewThreadCount>(Totals<kViewTotalCount>{{squared_error, ssim}},
                                     &tile_totals[blockIdx.y * gridDim.x + blockIdx.x]);
}

struct CountViewTiles {
  const ViewJob* jobs;
  __device__ int operator()(int job) const { return jobs[job].CountTiles(); }
};

bool HasMask(const ViewPair& pair) { return pair.mask.data != nullptr; }

// REQUIRES: all pairs have a mask, or none has.
std::vector<ViewSums> ScoreBatch(Batch& batch, std::span<const ViewPair> pairs,
                                 const SsimOptions& options) {
  const bool masked = HasMask(pairs[0]);
  std::vector<ViewJob> host_jobs;
  int max_tile_count = 0;
  for (const ViewPair& pair : pairs) {
    host_jobs.push_back(
        {batch.GetDevicePointer(pair.reference, kChannelCount),
         batch.GetDevicePointer(pair.prediction, kChannelCount),
         masked ? batch.GetDevicePointer(pair.mask, 1, Batch::Part::kMask) : nullptr,
         pair.reference.size.width, pair.reference.size.height});
    max_tile_count = std::max(max_tile_count, host_jobs.back().CountTiles());
  }
  const ViewJob* jobs = batch.Upload(host_jobs);
  auto* tile_totals = batch.AllocateScratch<Totals<kViewTotalCount>>(pairs.size() * max_tile_count);
  CheckCuda(Launch(masked ? SumViewTiles<true> : SumViewTiles<false>,
                   dim3(max_tile_count, pairs.size()), kViewThreadCount, batch.stream(), jobs,
                   options, tile_totals));
  const auto* totals =
      SumFrames(batch, tile_totals, pairs.size(), max_tile_count, CountViewTiles{jobs});
  std::vector<ViewSums> results;
  for (const auto& frame : batch.Download(totals, pairs.size()))
    results.push_back({frame.values[kSquaredError], frame.values[kSsimSum]});
  return results;
}

}  // namespace

absl::StatusOr<std::vector<ViewSums>> ScoreViews(std::span<const ViewPair> pairs,
                                                 const SsimOptions& options,
                                                 const ExecutionContext& context) {
  return ScoreInBatches<ViewSums>(
      context, pairs, HasMask,
      [&](Batch& batch, std::span<const ViewPair> run) { return ScoreBatch(batch, run, options); });
}

}  // namespace endoeval::cuda
