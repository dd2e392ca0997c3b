// Replaces the CUDA back end in a build without the toolkit.
#include "kernels/cuda/backend.h"

namespace endoeval::cuda {
namespace {

absl::Status MakeUnavailableError() {
  return MakeInternalError("this program was built without the CUDA toolkit");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> CreateBackend(const DeviceCacheBudget& /*budget*/) {
  return MakeUnavailableError();
}

int CountGpus() { return 0; }

absl::StatusOr<int> GetCurrentGpu() { return MakeUnavailableError(); }
absl::Status SetCurrentGpu(int /*index*/) { return MakeUnavailableError(); }

absl::StatusOr<const void*> CopyToDevice(std::span<const std::byte> /*bytes*/,
                                         const ExecutionContext& /*context*/) {
  return MakeUnavailableError();
}

absl::StatusOr<double> MeasureCopyRate() { return MakeUnavailableError(); }

}  // namespace endoeval::cuda
