// Limited predictions are positive, so their bits sort as integers in the same order: these are the
// keys.
#include <algorithm>

#include "kernels/cuda/median.cuh"
#include "kernels/cuda/reduce.cuh"
#include "kernels/cuda/select.cuh"

namespace endoeval::cuda {
namespace {

constexpr int kMaxKey = 0x7F7FFFFF;
constexpr int kGatherThreads = 256;
constexpr int kQuadsPerThread = 8;
constexpr int kGatherTilePixels = kGatherThreads * kQuadsPerThread * 4;

// Counts of valid values. Ties with the bracket's ends are counted but not gathered, so that a
// frame of few distinct values gathers almost nothing.
enum Counter : int { kAtLeastLow, kAboveLow, kInside, kAboveHigh, kCounterCount };

struct MedianSearch {
  int* gathered_keys;  // Those strictly inside the bracket, in any order.
  int capacity;
  float low, high;
  int counts[kCounterCount];
};

// The key of the limited, resized prediction, or -1 if the reference is not valid there.
__device__ __forceinline__ int LoadKey(const DepthJob& job, int pixel) {
  const float value =
      job.row_taps != nullptr
          ? LoadResizedValue(job, pixel)
          : LimitPrediction(FloatTag(), __ldg(job.prediction + pixel), kMinPositivePrediction);
  return (LoadValidBits(job, pixel) & 1) != 0 ? __float_as_int(value) : -1;
}

// One block for each job.
__global__ void __launch_bounds__(kSelectThreads)
    FindBracket(const DepthJob* jobs, MedianSearch* searches) {
  const DepthJob job = jobs[blockIdx.x];
  int keys[kMedianSampleCount / kSelectThreads];
  int sample = static_cast<int>(threadIdx.x), sample_count = 0;
#pragma unroll
  for (int& key : keys) {
    key = LoadKey(job, ComputeSamplePosition(sample, job.pixel_count));
    sample += kSelectThreads;
  }
#pragma unroll
  for (const int key : keys) sample_count += __syncthreads_count(static_cast<int>(key >= 0));
  float low = kMinPositivePrediction, high = kMaxPrediction;
  // Wide, because a miss delays the whole batch.
  if (const int rank = ComputeBracketRank(sample_count, /*deviations=*/4); rank >= 0) {
    Selection ends[] = {{0, kMaxKey, rank}, {0, kMaxKey, sample_count - 1 - rank}};
    SelectKeys(
        [&](auto count_key) {
#pragma unroll
          for (const int key : keys) count_key(key);
        },
        ends);
    low = __int_as_float(ends[0].low);
    high = __int_as_float(ends[1].low);
  }
  if (threadIdx.x == 0) {
    searches[blockIdx.x].low = low;
    searches[blockIdx.x].high = high;
  }
}

// The one pass over the frame. Values need no limits here: the bracket lies within them, so a value
// that they would change, NaN included, counts as outside the bracket on the correct side.
template <bool kResized>
__global__ void __launch_bounds__(kGatherThreads)
    GatherKeys(const DepthJob* jobs, MedianSearch* searches) {
  using Scan = cub::BlockScan<uint64_t, kGatherThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage scan_storage;
  __shared__ int tile_keys[kGatherTilePixels];
  __shared__ int output_offset;
  const DepthJob job = jobs[blockIdx.y];
  const int first_pixel = static_cast<int>(blockIdx.x) * kGatherTilePixels;
  if (first_pixel >= job.pixel_count) return;
  MedianSearch& search = searches[blockIdx.y];
  const float low = search.low, high = search.high;
  const int thread = static_cast<int>(threadIdx.x);

  float values[kQuadsPerThread * 4];
  DispatchOnAlignment<kResized>(job, first_pixel + kGatherTilePixels, [&](auto vectorized) {
#pragma unroll
    for (int q = 0; q < kQuadsPerThread; ++q) {
      const int pixel = first_pixel + (q * kGatherThreads + thread) * 4;
      const uint32_t bits =
          vectorized.value || pixel < job.pixel_count ? LoadValidBits(job, pixel) : 0;
      const Quad quad = LoadPredictionQuad<kResized>(vectorized, job, pixel);
#pragma unroll
      for (int i = 0; i < 4; ++i) values[q * 4 + i] = (bits & 1U << i) != 0 ? quad.values[i] : -1;
    }
  });
  // In float, whose additions have twice the throughput of integer ones.
  float counts[kCounterCount] = {}, at_least_high = 0;
#pragma unroll
  for (const float value : values) {
    counts[kAtLeastLow] += static_cast<float>(value >= low);
    counts[kAboveLow] += static_cast<float>(value > low);
    at_least_high += static_cast<float>(value >= high);
    counts[kAboveHigh] += static_cast<float>(value > high);
  }
  counts[kInside] = low < high ? counts[kAboveLow] - at_least_high : 0;

  // With 16 bits for each counter, one scan gives all totals and the thread's offset in tile_keys.
  const auto unpack = [](uint64_t packed, int counter) {
    return static_cast<int>(packed >> (16 * counter) & 0xFFFF);
  };
  uint64_t packed = 0, prefix = 0, totals = 0;
#pragma unroll
  for (int i = 0; i < kCounterCount; ++i)
    packed |= uint64_t{static_cast<uint32_t>(counts[i])} << (16 * i);
  Scan(scan_storage).ExclusiveSum(packed, prefix, totals);
  if (thread < kCounterCount && unpack(totals, thread) > 0) {
    const int previous = atomicAdd(&search.counts[thread], unpack(totals, thread));
    if (thread == kInside) output_offset = previous;
  }
  const int key_count = unpack(totals, kInside);
  if (key_count == 0) return;
  if (counts[kInside] > 0) {
    int* next_key = tile_keys + unpack(prefix, kInside);
#pragma unroll
    for (const float value : values) {
      if (value > low && value < high) *next_key++ = __float_as_int(value);
    }
  }
  __syncthreads();
  int* output = search.gathered_keys + output_offset;
  const int end = min(key_count, search.capacity - output_offset);
  for (int i = thread; i < end; i += kGatherThreads) output[i] = tile_keys[i];
}

// Sets `selection` to find `rank` at the bracket's ends or among the gathered keys. Returns false
// if the bracket missed that rank or overflowed.
__device__ bool LocateRank(const DepthJob& job, const MedianSearch& search, int rank,
                           Selection& selection) {
  const int low = __float_as_int(search.low), high = __float_as_int(search.high);
  const int count_from_rank = job.valid_pixel_count - rank;
  const int rank_inside = search.counts[kAboveLow] - count_from_rank;
  if (count_from_rank > search.counts[kAtLeastLow] || count_from_rank <= search.counts[kAboveHigh])
    return false;
  if (rank_inside < 0) {
    selection = {low, low, 0};
  } else if (rank_inside >= search.counts[kInside]) {
    selection = {high, high, 0};
  } else {
    selection = {low, high, rank_inside};
    return search.counts[kInside] <= search.capacity;
  }
  return true;
}

// Calls count_key(load_key(i)) for the thread's share of the indices below `count`. No load can
// move past an atomic, so several are issued first.
template <class LoadKeyAt, class CountKey>
__device__ __forceinline__ void VisitKeys(int count, LoadKeyAt load_key, CountKey count_key) {
  constexpr int kKeysPerStep = 16;
  for (int first = static_cast<int>(threadIdx.x); first < count;
       first += kKeysPerStep * kSelectThreads) {
    int keys[kKeysPerStep];
#pragma unroll
    for (int k = 0; k < kKeysPerStep; ++k) {
      const int index = first + k * kSelectThreads;
      keys[k] = index < count ? load_key(index) : -1;
    }
#pragma unroll
    for (const int key : keys) count_key(key);
  }
}

// One block for each job.
__global__ void __launch_bounds__(kSelectThreads, 4)
    ResolveMedian(const DepthJob* jobs, const MedianSearch* searches, MiddleValues* results) {
  const DepthJob job = jobs[blockIdx.x];
  if (job.valid_pixel_count == 0) {
    if (threadIdx.x == 0) results[blockIdx.x] = {1, 1};
    return;
  }
  const MedianSearch search = searches[blockIdx.x];
  const int ranks[] = {(job.valid_pixel_count - 1) / 2, job.valid_pixel_count / 2};
  Selection middle[2];
  const bool bracketed =
      LocateRank(job, search, ranks[0], middle[0]) && LocateRank(job, search, ranks[1], middle[1]);
  if (!bracketed) {
    middle[0] = {0, kMaxKey, ranks[0]};
    middle[1] = {0, kMaxKey, ranks[1]};
  }
  SelectKeys(
      [&](auto count_key) {
        if (bracketed) {
          VisitKeys(
              search.counts[kInside], [&](int i) { return __ldg(search.gathered_keys + i); },
              count_key);
        } else {
          VisitKeys(job.pixel_count, [&](int i) { return LoadKey(job, i); }, count_key);
        }
      },
      middle);
  if (threadIdx.x == 0)
    results[blockIdx.x] = {__int_as_float(middle[0].low), __int_as_float(middle[1].low)};
}

}  // namespace

const MiddleValues* FindMiddleValues(Batch& batch, std::span<const DepthJob> host_jobs,
                                     const DepthJob* jobs) {
  std::vector<MedianSearch> host_searches;
  int tile_count = 0;
  for (const DepthJob& job : host_jobs) {
    const int capacity = job.pixel_count / 8 + kMedianSampleCount;  // The bracket holds about 1/11.
    host_searches.push_back({batch.AllocateScratch<int>(capacity), capacity, 0, 0, {}});
    tile_count = std::max(tile_count, DivideRoundingUp(job.pixel_count, kGatherTilePixels));
  }
  MedianSearch* searches = batch.Upload(host_searches);
  const auto job_count = static_cast<unsigned>(host_jobs.size());
  const auto gather = host_jobs[0].row_taps != nullptr ? GatherKeys<true> : GatherKeys<false>;
  CheckCuda(Launch(FindBracket, dim3(job_count), kSelectThreads, batch.stream(), jobs, searches));
  CheckCuda(
      Launch(gather, dim3(tile_count, job_count), kGatherThreads, batch.stream(), jobs, searches));
  auto* results = batch.AllocateScratch<MiddleValues>(job_count);
  CheckCuda(Launch(ResolveMedian, dim3(job_count), kSelectThreads, batch.stream(), jobs, searches,
                   results));
  return results;
}

}  // namespace endoeval::cuda
