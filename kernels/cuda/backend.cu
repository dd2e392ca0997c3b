#include <chrono>

#include "base/object_pool.h"
#include "kernels/cuda/backend.h"
#include "kernels/cuda/batch.cuh"

namespace endoeval::cuda {
namespace {

class Stream {
 public:
  Stream() { CheckCuda(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking)); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { cudaStreamDestroy(stream_); }
  cudaStream_t get() const { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
};

// The resources of one context. They are pooled, because allocating them takes longer than a small
// job.
struct Workspace {
  explicit Workspace(DeviceCache& cache) : gpu{Arena(GetDeviceMemory()), nullptr, cache} {}

  bool Reset() {
    pinned_arena.Rewind({});
    gpu.arena.Rewind({});
    return true;
  }

  Stream stream;
  Arena pinned_arena{GetPinnedMemory()};
  GpuResources gpu;
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(size_t cache_bytes) : cache_(cache_bytes) {
    CheckCuda(cudaGetDevice(&gpu_index_));
  }

  std::string name() const override { return "cuda"; }

 private:
  absl::StatusOr<ExecutionContext> AcquireContext(CallerStream stream) override {
    return CatchErrors([&] {
      CheckCuda(cudaSetDevice(gpu_index_));
      const std::shared_ptr<Workspace> workspace = workspaces_.Acquire(cache_);
      workspace->gpu.stream = stream.value_or(workspace->stream.get());
      return ExecutionContext(workspace->pinned_arena, &workspace->gpu, workspace);
    });
  }

  int gpu_index_ = 0;
  DeviceCache cache_;
  ObjectPool<Workspace> workspaces_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> CreateBackend(const DeviceCacheBudget& budget) {
  int driver_version = 0;
  if (cudaDriverGetVersion(&driver_version) != cudaSuccess || driver_version == 0)
    return MakeInternalError("no NVIDIA driver is installed");
  return CatchErrors([&]() -> std::unique_ptr<Backend> {
    size_t free_bytes = 0, total_bytes = 0;
    CheckCuda(cudaMemGetInfo(&free_bytes, &total_bytes));
    return std::make_unique<CudaBackend>(
        budget.bytes.value_or(free_bytes / 2 / budget.process_count));
  });
}

int CountGpus() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

absl::StatusOr<int> GetCurrentGpu() {
  return CatchErrors([] {
    int index = 0;
    CheckCuda(cudaGetDevice(&index));
    return index;
  });
}

absl::Status SetCurrentGpu(int index) {
  return CatchErrors([&] { return CheckCuda(cudaSetDevice(index)), index; }).status();
}

absl::StatusOr<const void*> CopyToDevice(std::span<const std::byte> bytes,
                                         const ExecutionContext& context) {
  return RunWithOutput<std::byte>(context, bytes.size(), [&](Batch& batch, std::byte* output) {
    batch.CopyToDevice(bytes.data(), bytes.size(), output);
    return static_cast<const void*>(output);
  });
}

absl::StatusOr<double> MeasureCopyRate() {
  return CatchErrors([] {
    constexpr size_t kByteCount = size_t{512} << 20;
    constexpr int kCopyCount = 20;
    const Stream stream;
    Arena arena(GetDeviceMemory());
    auto* source = arena.AllocateArray<std::byte>(kByteCount);
    auto* destination = arena.AllocateArray<std::byte>(kByteCount);
    const auto time_copies = [&](int count) {
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < count; ++i) {
        CheckCuda(cudaMemcpyAsync(destination, source, kByteCount, cudaMemcpyDeviceToDevice,
                                  stream.get()));
      }
      CheckCuda(cudaStreamSynchronize(stream.get()));
      return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    time_copies(1);
    return 2.0 * kByteCount * kCopyCount / time_copies(kCopyCount);
  });
}

}  // namespace endoeval::cuda
