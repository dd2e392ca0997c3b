// Sums in a fixed order: within a tile and then across a frame's tiles, each by CUB's fixed tree.
// Nothing adds floating-point numbers with atomics, and a frame's tiles depend only on its size.
#pragma once

#include "kernels/cuda/batch.cuh"

namespace endoeval::cuda {

__host__ __device__ constexpr int DivideRoundingUp(int dividend, int divisor) {
  return (dividend + divisor - 1) / divisor;
}

template <int kCount>
struct Totals {
  double values[kCount];

  __device__ Totals operator+(const Totals& other) const {
    Totals sum;
#pragma unroll
    for (int i = 0; i < kCount; ++i) sum.values[i] = values[i] + other.values[i];
    return sum;
  }
};

// Stores the sum of `thread_totals` over all threads of the block in `output`.
template <int kThreads, int kCount>
__device__ void StoreBlockTotals(const Totals<kCount>& thread_totals, Totals<kCount>* output) {
  using Reduce = cub::BlockReduce<Totals<kCount>, kThreads>;
  __shared__ typename Reduce::TempStorage storage;
  const Totals<kCount> sum = Reduce(storage).Sum(thread_totals);
  if (threadIdx.x == 0) *output = sum;
}

inline constexpr int kFrameSumThreads = 128;

// One block for each job.
template <int kCount, class CountTiles>
__global__ void __launch_bounds__(kFrameSumThreads)
    SumFrameTiles(const Totals<kCount>* tile_totals, int stride, CountTiles count_tiles,
                  Totals<kCount>* frame_totals) {
  const int job = static_cast<int>(blockIdx.x), tile_count = count_tiles(job);
  Totals<kCount> sum = {};
  for (int tile = static_cast<int>(threadIdx.x); tile < tile_count; tile += kFrameSumThreads)
    sum = sum + tile_totals[job * stride + tile];
  StoreBlockTotals<kFrameSumThreads>(sum, frame_totals + job);
}

// Queues, for each job, the sum of count_tiles(job) entries from tile_totals[job * stride] on.
// Returns the device array of the sums.
template <int kCount, class CountTiles>
const Totals<kCount>* SumFrames(Batch& batch, const Totals<kCount>* tile_totals, size_t job_count,
                                int stride, CountTiles count_tiles) {
  auto* frame_totals = batch.AllocateScratch<Totals<kCount>>(job_count);
  CheckCuda(Launch(SumFrameTiles<kCount, CountTiles>, dim3(job_count), kFrameSumThreads,
                   batch.stream(), tile_totals, stride, count_tiles, frame_totals));
  return frame_totals;
}

inline constexpr int kCountThreads = 256, kCountTileSize = 16 * kCountThreads;

template <class Predicate>
__global__ void __launch_bounds__(kCountThreads)
    CountInTiles(int index_count, Predicate predicate, int* total) {
  using Reduce = cub::BlockReduce<int, kCountThreads>;
  __shared__ Reduce::TempStorage storage;
  const int first_index = static_cast<int>(blockIdx.x) * kCountTileSize;
  int count = 0;
  for (int i = first_index + static_cast<int>(threadIdx.x);
       i < min(index_count, first_index + kCountTileSize); i += kCountThreads)
    count += predicate(i);
  count = Reduce(storage).Sum(count);
  if (threadIdx.x == 0) atomicAdd(total, count);
}

// Calls predicate(i) once for each i below `index_count`, waits, and returns how many were true.
template <class Predicate>
int64_t CountIf(Batch& batch, size_t index_count, Predicate predicate) {
  int* total = batch.Upload(std::vector<int>{0});
  const auto count = static_cast<int>(index_count);
  CheckCuda(Launch(CountInTiles<Predicate>, dim3(DivideRoundingUp(count, kCountTileSize)),
                   kCountThreads, batch.stream(), count, predicate, total));
  return batch.Download(total, 1)[0];
}

}  // namespace endoeval::cuda
