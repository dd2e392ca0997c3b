#include <cstring>

#include "kernels/cuda/batch.cuh"

namespace endoeval::cuda {

const void* Batch::FindCached(CacheKey key, Part part) {
  DeviceCache::Buffer buffer = cache_.Find(key, part);
  const void* data = buffer.get();
  if (buffer) device_arena_.RetainOwner(std::move(buffer));
  return data;
}

void* Batch::AllocateBuffer(CacheKey key, Part part, size_t byte_count) {
  DeviceCache::Buffer buffer = cache_.Reserve(key, byte_count);
  if (!buffer) return AllocateScratch<std::byte>(byte_count);
  void* data = buffer.get();
  device_arena_.RetainOwner(buffer);
  unpublished_buffers_.emplace_back(key, part, std::move(buffer));
  return data;
}

void Batch::CopyToDevice(const void* source, size_t byte_count, void* destination) {
  // Staging in pinned memory lets the copy overlap the kernels of other contexts.
  if (!pinned_arena_.Contains(source))
    source = std::memcpy(pinned_arena_.AllocateArray<std::byte>(byte_count), source, byte_count);
  CheckCuda(cudaMemcpyAsync(destination, source, byte_count, cudaMemcpyHostToDevice, stream_));
}

void Batch::Synchronize() {
  CheckCuda(cudaStreamSynchronize(stream_));
  for (auto& [key, part, buffer] : unpublished_buffers_)
    cache_.Publish(key, part, std::move(buffer));
  unpublished_buffers_.clear();
}

}  // namespace endoeval::cuda
