// The copies, scratch memory and error handling of one call on one stream.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "base/status.h"
#include "kernels/cuda/memory.cuh"
#include "kernels/execution_context.h"

namespace endoeval::cuda {

// Queues work on the context's stream; only Download() and Synchronize() wait. The device pointers
// that it returns are 16-byte aligned and valid until it is destroyed.
class Batch {
 public:
  using Part = DeviceCache::Part;

  explicit Batch(const ExecutionContext& context)
      : stream_(static_cast<cudaStream_t>(context.gpu()->stream)),
        pinned_arena_(context.arena()),
        device_arena_(context.gpu()->arena),
        cache_(context.gpu()->cache),
        pinned_scope_(pinned_arena_),
        device_scope_(device_arena_) {}
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  // After an error, queued work may still access the memory that the scopes free.
  ~Batch() { cudaStreamSynchronize(stream_); }

  cudaStream_t stream() const { return stream_; }

  template <class T>
  T* AllocateScratch(size_t count) {
    return device_arena_.AllocateArray<T>(count);
  }

  void CopyToDevice(const void* source, size_t byte_count, void* destination);

  template <class T>
  T* Upload(const std::vector<T>& values) {
    T* destination = AllocateScratch<T>(values.size());
    CopyToDevice(values.data(), values.size() * sizeof(T), destination);
    return destination;
  }

  // Copies `image` only if it is on the host and in neither this batch nor the cache.
  template <class T>
  const T* GetDevicePointer(const ImageView<T>& image, int channel_count = 1,
                            Part part = Part::kValues) {
    if (image.device == Device::kCuda) return image.data;
    const size_t byte_count = image.size.pixel_count() * channel_count * sizeof(T);
    return static_cast<const T*>(
        GetOrFill(image.data, image.key, part, byte_count,
                  [&](void* buffer) { CopyToDevice(image.data, byte_count, buffer); }));
  }

  // Returns the buffer derived from the pixels at `origin`. Calls fill(buffer) if it is new.
  template <class Fill>
  const void* GetOrFill(const void* origin, CacheKey key, Part part, size_t byte_count, Fill fill) {
    if (const void* cached = FindCached(key, part)) return cached;
    void*& buffer = buffers_[{origin, byte_count, part, key.reference_id, key.frame_id}];
    if (buffer == nullptr) {
      buffer = AllocateBuffer(key, part, byte_count);
      fill(buffer);
    }
    return buffer;
  }

  // Waits for the stream, and returns a host copy of `count` device values.
  template <class T>
  std::span<const T> Download(const T* values, size_t count) {
    T* copy = pinned_arena_.AllocateArray<T>(count);
    CheckCuda(cudaMemcpyAsync(copy, values, count * sizeof(T), cudaMemcpyDeviceToHost, stream_));
    Synchronize();
    return {copy, count};
  }

  // Waits for the stream, and publishes the buffers that it filled for the cache.
  void Synchronize();

 private:
  const void* FindCached(CacheKey key, Part part);
  void* AllocateBuffer(CacheKey key, Part part, size_t byte_count);

  cudaStream_t stream_;
  Arena& pinned_arena_;
  Arena& device_arena_;
  DeviceCache& cache_;
  Arena::Scope pinned_scope_, device_scope_;
  std::map<std::tuple<const void*, size_t, Part, uint64_t, uint64_t>, void*> buffers_;
  std::vector<std::tuple<CacheKey, Part, DeviceCache::Buffer>> unpublished_buffers_;
};

// Returns work(), or the exception that it throws as a status.
template <class Work>
auto CatchErrors(Work work) -> absl::StatusOr<decltype(work())> {
  try {
    return work();
  } catch (const std::exception& error) {
    return MakeInternalError("CUDA failed: ", error.what());
  }
}

// As CatchErrors(). If the device is full, evicts the cached references and calls `work` again.
template <class Work>
auto RunWithEviction(const ExecutionContext& context, Work work) {
  return CatchErrors([&] {
    try {
      return work();
    } catch (const OutOfMemory&) {
      context.gpu()->cache.Clear();
      return work();
    }
  });
}

// Returns work(batch, output), where `output` is `count` device values that outlive the batch.
template <class T, class Work>
auto RunWithOutput(const ExecutionContext& context, size_t count, Work work) {
  return RunWithEviction(context, [&] {
    T* output = context.gpu()->arena.AllocateArray<T>(count);
    Batch batch(context);
    auto result = work(batch, output);
    batch.Synchronize();
    return result;
  });
}

// Concatenates score(batch, run) over the runs of `pairs` for which get_variant(pair), which
// selects the kernels, is constant.
template <class Sums, class Pair, class GetVariant, class Score>
absl::StatusOr<std::vector<Sums>> ScoreInBatches(const ExecutionContext& context,
                                                 std::span<const Pair> pairs,
                                                 GetVariant get_variant, Score score) {
  constexpr size_t kMaxBatchSize = 4096;
  std::vector<Sums> all_sums;
  while (!pairs.empty()) {
    size_t count = 1;
    while (count < std::min(pairs.size(), kMaxBatchSize) &&
           get_variant(pairs[count]) == get_variant(pairs[0]))
      ++count;
    const auto score_run = [&] {
      Batch batch(context);
      return score(batch, pairs.first(count));
    };
    ASSIGN_OR_RETURN(const std::vector<Sums> sums, RunWithEviction(context, score_run));
    all_sums.insert(all_sums.end(), sums.begin(), sums.end());
    pairs = pairs.subspan(count);
  }
  return all_sums;
}

}  // namespace endoeval::cuda
