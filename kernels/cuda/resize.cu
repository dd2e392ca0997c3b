#include <algorithm>

#include "kernels/cuda/reduce.cuh"
#include "kernels/cuda/resize.cuh"

namespace endoeval::cuda {
namespace {

constexpr int kResizeThreadCount = 256;
constexpr int kTileRows = 16;

__host__ __device__ int CountStretchTiles(const StretchJob& job) {
  return DivideRoundingUp(job.width, kResizeThreadCount) *
         DivideRoundingUp(job.row_count, kTileRows);
}

// Block (x, y) fills tile x of job y, one column for each thread.
__global__ void __launch_bounds__(kResizeThreadCount)
    StretchRows(const StretchJob* jobs, DepthOptions options) {
  const StretchJob job = jobs[blockIdx.y];
  const int tile = static_cast<int>(blockIdx.x),
            tiles_per_row = DivideRoundingUp(job.width, kResizeThreadCount);
  const int x = tile % tiles_per_row * kResizeThreadCount + static_cast<int>(threadIdx.x);
  if (tile >= CountStretchTiles(job) || x >= job.width) return;
  const int top = tile / tiles_per_row * kTileRows;
  const Tap tap = job.column_taps[x];
  const int right = min(tap.first + 1, job.source_width - 1);
  const auto load = [&](int index) {
    return LimitPrediction(FloatTag(), __ldg(job.source + index), GetMinPrediction(options));
  };
  float values[kTileRows];
#pragma unroll
  for (int i = 0; i < kTileRows; ++i) {
    const int start = __ldg(job.source_rows + min(top + i, job.row_count - 1)) * job.source_width;
    values[i] = BlendLinear(load(start + tap.first), tap.w0, load(start + right), tap.w1);
  }
#pragma unroll
  for (int i = 0; i < kTileRows; ++i) {
    if (top + i < job.row_count) job.stretched_rows[(top + i) * job.width + x] = values[i];
  }
}

}  // namespace

void RowStretcher::AddJob(DepthJob& job, Size source_size, Size size) {
  const RowPlan plan = GetRowPlan(source_size.height, size.height);
  auto* rows = batch_.AllocateScratch<float>(static_cast<size_t>(plan.row_count) * size.width);
  jobs_.push_back({job.prediction, plan.source_rows, GetColumnTaps(source_size.width, size.width),
                   rows, source_size.width, size.width, plan.row_count});
  job.stretched_rows = rows;
  job.row_taps = plan.taps;
}

void RowStretcher::LaunchKernel(const DepthOptions& options) {
  if (jobs_.empty()) return;
  int tile_count = 0;
  for (const StretchJob& job : jobs_) tile_count = std::max(tile_count, CountStretchTiles(job));
  CheckCuda(Launch(StretchRows, dim3(tile_count, jobs_.size()), kResizeThreadCount, batch_.stream(),
                   batch_.Upload(jobs_), options));
}

const Tap* RowStretcher::GetColumnTaps(int source_width, int width) {
  const Tap*& cached = column_taps_[{source_width, width}];
  if (cached != nullptr) return cached;
  std::vector<Tap> taps(width);
  for (int x = 0; x < width; ++x) taps[x] = ComputeResizeTap(x, source_width, width);
  return cached = batch_.Upload(taps);
}

RowStretcher::RowPlan RowStretcher::GetRowPlan(int source_height, int height) {
  RowPlan& cached = row_plans_[{source_height, height}];
  if (cached.taps != nullptr) return cached;
  std::vector<Tap> taps(height);
  std::vector<int> rows;
  for (int y = 0; y < height; ++y) {
    taps[y] = ComputeResizeTap(y, source_height, height);
    for (const int row : {taps[y].first, taps[y].first + 1}) {
      if (rows.empty() || rows.back() < row) rows.push_back(row);
    }
    taps[y].first = static_cast<int>(rows.size()) - 2;
  }
  rows.back() = std::min(rows.back(), source_height - 1);  // Past the edge, its weight is 0.
  return cached = {batch_.Upload(taps), batch_.Upload(rows), static_cast<int>(rows.size())};
}

}  // namespace endoeval::cuda
