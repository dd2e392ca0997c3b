#include "python/batch_scoring.h"

#include <chrono>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "kernels/cuda/backend.h"

namespace endoeval::python {
namespace {

// Acquiring the GIL can take Python's switch interval of 5 ms.
constexpr std::chrono::milliseconds kSignalCheckInterval{100};

// Returns the process's back end for the calling thread's current GPU, whose index is `gpu_index`.
absl::StatusOr<Backend*> GetGpuBackend(int gpu_index) {
  static std::mutex mutex;
  // Never destroyed, because the CUDA driver may shut down first.
  static auto* const backends = new std::map<int, std::unique_ptr<Backend>>;
  const std::scoped_lock lock(mutex);
  std::unique_ptr<Backend>& backend = (*backends)[gpu_index];
  if (!backend) {
    ASSIGN_OR_RETURN(backend, CreateBackend(BackendChoice::kCuda));
  }
  return backend.get();
}

// Calls `work` with the back end of `gpu_index`, or of the current GPU, and restores the current
// GPU.
absl::Status RunOnGpu(std::optional<int> gpu_index,
                      absl::FunctionRef<absl::Status(Backend&)> work) {
  ASSIGN_OR_RETURN(const int previous_index,
                   AnnotateStatus("no usable GPU", cuda::GetCurrentGpu()));
  const absl::Cleanup restore_gpu = [&] { cuda::SetCurrentGpu(previous_index).IgnoreError(); };
  RETURN_IF_ERROR(cuda::SetCurrentGpu(gpu_index.value_or(previous_index)));
  ASSIGN_OR_RETURN(Backend * backend, GetGpuBackend(gpu_index.value_or(previous_index)));
  return work(*backend);
}

}  // namespace

absl::Status ScoreBatch(ScoringSession& session, const InputBatch& batch, Backend& cpu_backend,
                        BackendChoice choice) {
  if (batch.gpu_index && choice == BackendChoice::kCpu)
    return MakeInputError(R"(a GPU tensor needs backend="auto" or "cuda")");
  const std::thread::id caller = std::this_thread::get_id();
  auto last_check_time = std::chrono::steady_clock::now();
  const auto check_signals = [&] {
    if (std::this_thread::get_id() != caller ||
        std::chrono::steady_clock::now() < last_check_time + kSignalCheckInterval)
      return absl::OkStatus();
    const nanobind::gil_scoped_acquire acquire;
    last_check_time = std::chrono::steady_clock::now();
    return PyErr_CheckSignals() == 0 ? absl::OkStatus() : absl::AbortedError("interrupted");
  };
  const nanobind::gil_scoped_release release;
  if (!batch.gpu_index && choice != BackendChoice::kCuda)
    return session.AddFrames(batch.frames, cpu_backend, std::nullopt, check_signals);
  return RunOnGpu(batch.gpu_index, [&](Backend& backend) {
    return session.AddFrames(batch.frames, backend,
                             batch.gpu_index ? CallerStream(nullptr) : std::nullopt, check_signals);
  });
}

absl::Status CheckGpu() {
  return RunOnGpu(std::nullopt, [](Backend& /*backend*/) { return absl::OkStatus(); });
}

}  // namespace endoeval::python
