// Device and pinned memory, and the cache of references on the GPU.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <memory_resource>
#include <mutex>
#include <stdexcept>
#include <unordered_map>

#include "kernels/cuda/platform.cuh"
#include "kernels/tensor_view.h"

namespace endoeval::cuda {

// Throws std::runtime_error, as Thrust does. CatchErrors() converts both to a status.
void CheckCuda(cudaError_t result);

// Thrown by CheckCuda() if the device is full.
struct OutOfMemory : std::runtime_error {
  using runtime_error::runtime_error;
};

std::pmr::memory_resource* GetDeviceMemory();
std::pmr::memory_resource* GetPinnedMemory();

// Caches pixels on the device within a budget. It evicts whole references, the least recently used
// first, but never the one being added: a reference that exceeds the budget caches its first frames
// and streams the rest, where plain LRU would miss on every frame. Thread-safe.
class DeviceCache {
 public:
  // A buffer stays allocated while a batch holds it, even after its eviction.
  using Buffer = std::shared_ptr<void>;

  // One key may have several buffers.
  enum class Part { kValues, kMask, kValidBits, kCount };

  explicit DeviceCache(size_t budget_bytes) : budget_bytes_(budget_bytes) {}

  Buffer Find(CacheKey key, Part part);

  // Returns an uninitialised buffer within the budget, or null. Find() sees it after Publish().
  Buffer Reserve(CacheKey key, size_t byte_count);
  void Publish(CacheKey key, Part part, Buffer buffer);
  // Evicts all references.
  void Clear();

 private:
  struct CachedReference {
    std::unordered_map<uint64_t, std::array<Buffer, static_cast<size_t>(Part::kCount)>> buffers;
    uint64_t last_use = 0;
  };

  const size_t budget_bytes_;
  std::atomic<size_t> used_bytes_ = 0;
  std::mutex mutex_;
  uint64_t use_count_ = 0;
  std::map<uint64_t, CachedReference> references_;  // Last, because its deleters use `used_bytes_`.
};

}  // namespace endoeval::cuda
