// The scratch memory and stream with which one thread calls the kernels.
#pragma once

#include <memory>

#include "base/arena.h"
#include "kernels/tensor_view.h"

namespace endoeval {

namespace cuda {
class DeviceCache;
}  // namespace cuda

struct GpuResources {
  Arena arena;   // Of device memory.
  void* stream;  // A cudaStream_t.
  cuda::DeviceCache& cache;
  std::shared_ptr<void> blas_handle = nullptr;  // Created on first use.
};

// A handle: copies share the resources, which only one thread may use at a time.
class ExecutionContext {
 public:
  struct Mark {
    Arena::Mark host, device;
  };

  // Runs on the CPU. `arena` must outlive the context.
  ExecutionContext(Arena& arena) : arena_(&arena) {}  // NOLINT(google-explicit-constructor)
  // `owner` keeps `arena` and `gpu` alive. `gpu` may be null.
  ExecutionContext(Arena& arena, GpuResources* gpu, std::shared_ptr<void> owner)
      : arena_(&arena), gpu_(gpu), owner_(std::move(owner)) {}

  // Host memory. With a GPU it is pinned, so inputs that are decoded into it need no staging copy.
  Arena& arena() const { return *arena_; }
  // Null on the CPU back end.
  GpuResources* gpu() const { return gpu_; }

  // The threads that one kernel call may use. Results do not depend on it.
  int thread_count() const { return thread_count_; }
  void set_thread_count(int thread_count) { thread_count_ = thread_count; }

  // The input bytes worth gathering for one kernel call. The CPU scores each frame while it is in
  // the cache; on a GPU each call costs launches and a synchronisation.
  size_t batch_bytes() const { return gpu_ != nullptr ? size_t{24} << 20 : 0; }

  // Rewind(mark) frees the host and device memory allocated since GetMark().
  Mark GetMark() const {
    return {arena_->GetMark(), gpu_ != nullptr ? gpu_->arena.GetMark() : Arena::Mark()};
  }
  void Rewind(const Mark& mark) const {
    arena_->Rewind(mark.host);
    if (gpu_ != nullptr) gpu_->arena.Rewind(mark.device);
  }

 private:
  Arena* arena_;
  GpuResources* gpu_ = nullptr;
  std::shared_ptr<void> owner_;
  int thread_count_ = 1;
};

}  // namespace endoeval
