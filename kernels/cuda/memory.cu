#include <stdexcept>

#include "kernels/cuda/memory.cuh"

namespace endoeval::cuda {
namespace {

class CudaMemory final : public std::pmr::memory_resource {
 public:
  explicit CudaMemory(bool is_pinned) : is_pinned_(is_pinned) {}

 private:
  void* do_allocate(size_t byte_count, size_t /*alignment*/) override {
    void* block = nullptr;
    CheckCuda(is_pinned_ ? cudaMallocHost(&block, byte_count) : cudaMalloc(&block, byte_count));
    return block;
  }
  void do_deallocate(void* block, size_t /*byte_count*/, size_t /*alignment*/) override {
    is_pinned_ ? cudaFreeHost(block) : cudaFree(block);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  bool is_pinned_;
};

}  // namespace

void CheckCuda(cudaError_t result) {
  if (result == cudaErrorMemoryAllocation) {
    cudaGetLastError();  // Clears the error, which the next launch would report.
    throw OutOfMemory(cudaGetErrorString(result));
  }
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

std::pmr::memory_resource* GetDeviceMemory() {
  static auto* const memory = new CudaMemory(false);
  return memory;
}

std::pmr::memory_resource* GetPinnedMemory() {
  static auto* const memory = new CudaMemory(true);
  return memory;
}

DeviceCache::Buffer DeviceCache::Find(CacheKey key, Part part) {
  if (key.reference_id == 0) return nullptr;
  const std::scoped_lock lock(mutex_);
  const auto reference = references_.find(key.reference_id);
  if (reference == references_.end()) return nullptr;
  reference->second.last_use = ++use_count_;
  const auto found = reference->second.buffers.find(key.frame_id);
  return found == reference->second.buffers.end() ? nullptr
                                                  : found->second[static_cast<size_t>(part)];
}

DeviceCache::Buffer DeviceCache::Reserve(CacheKey key, size_t byte_count) {
  if (key.reference_id == 0) return nullptr;
  // The driver allocates large blocks in whole pages.
  constexpr size_t kPageSize = size_t{2} << 20;
  if (byte_count > kPageSize / 2) byte_count = (byte_count + kPageSize - 1) / kPageSize * kPageSize;
  const std::scoped_lock lock(mutex_);
  while (used_bytes_ + byte_count > budget_bytes_) {
    auto oldest = references_.end();
    for (auto reference = references_.begin(); reference != references_.end(); ++reference) {
      if (reference->first == key.reference_id) continue;
      if (oldest == references_.end() || reference->second.last_use < oldest->second.last_use)
        oldest = reference;
    }
    if (oldest == references_.end()) return nullptr;
    references_.erase(oldest);
  }
  void* block = nullptr;
  if (cudaMalloc(&block, byte_count) != cudaSuccess) {
    cudaGetLastError();  // Another process uses the memory. The caller streams the frame.
    return nullptr;
  }
  used_bytes_ += byte_count;
  return {block, [this, byte_count](void* allocation) {
            cudaFree(allocation);
            used_bytes_ -= byte_count;
          }};
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): it is moved from.
void DeviceCache::Publish(CacheKey key, Part part, Buffer buffer) {
  const std::scoped_lock lock(mutex_);
  CachedReference& reference = references_[key.reference_id];
  reference.last_use = ++use_count_;
  Buffer& slot = reference.buffers[key.frame_id][static_cast<size_t>(part)];
  if (!slot) slot = std::move(buffer);
}

void DeviceCache::Clear() {
  const std::scoped_lock lock(mutex_);
  references_.clear();
}

}  // namespace endoeval::cuda
