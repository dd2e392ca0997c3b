// Radix selection by one thread block.
#pragma once

#include "kernels/cuda/platform.cuh"

namespace endoeval::cuda {

inline constexpr int kSelectThreads = 256;

// A search for the key of rank `rank` among the keys in [low, high], with 0 <= low. It is complete
// when low == high.
struct Selection {
  int low, high, rank;
};

// Completes two selections with the same passes over the keys. Every thread of the block passes the
// same `selections`. visit_keys(count_key) calls count_key(key) for the calling thread's share of
// the keys; negative keys are ignored.
template <class VisitKeys>
__device__ void SelectKeys(VisitKeys visit_keys, Selection (&selections)[2]) {
  constexpr int kDigitBits = 11;
  constexpr int kBinsPerThread = (1 << kDigitBits) / kSelectThreads;
  using Scan = cub::BlockScan<int, kSelectThreads>;
  __shared__ Scan::TempStorage scan_storage[2];
  __shared__ int histograms[2][1 << kDigitBits];
  __shared__ Selection narrowed[2];
  const int thread = static_cast<int>(threadIdx.x);

  while (selections[0].low < selections[0].high || selections[1].low < selections[1].high) {
    const bool same_range =
        selections[0].low == selections[1].low && selections[0].high == selections[1].high;
    int shifts[2];
#pragma unroll
    for (int s = 0; s < 2; ++s) {
      shifts[s] = max(0, 32 - __clz(selections[s].high - selections[s].low) - kDigitBits);
      for (int i = 0; i < kBinsPerThread; ++i) histograms[s][i * kSelectThreads + thread] = 0;
    }
    __syncthreads();
    const auto count_key = [&](int s, int key) {
      if (key >= selections[s].low && key <= selections[s].high)
        atomicAdd(&histograms[s][(key - selections[s].low) >> shifts[s]], 1);
    };
    visit_keys([&](int key) {
      count_key(0, key);
      if (!same_range) count_key(1, key);
    });
    __syncthreads();
#pragma unroll
    for (int s = 0; s < 2; ++s) {
      const Selection& selection = selections[s];
      const int first_bin = thread * kBinsPerThread;
      const int* bins = histograms[same_range ? 0 : s] + first_bin;
      int key_count = 0, preceding_count = 0;
      for (int i = 0; i < kBinsPerThread; ++i) key_count += bins[i];
      Scan(scan_storage[s]).ExclusiveSum(key_count, preceding_count);
      if (int rank = selection.rank - preceding_count; rank >= 0 && rank < key_count) {
        int bin = 0;
        while (rank >= bins[bin]) rank -= bins[bin++];
        const int low = selection.low + ((first_bin + bin) << shifts[s]);
        narrowed[s] = {low, min(selection.high, low + ((1 << shifts[s]) - 1)), rank};
      }
    }
    __syncthreads();
#pragma unroll
    for (int s = 0; s < 2; ++s) {
      if (selections[s].low < selections[s].high) selections[s] = narrowed[s];
    }
  }
}

}  // namespace endoeval::cuda
