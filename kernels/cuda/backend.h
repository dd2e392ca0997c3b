#pragma once

#include <span>

#include "kernels/backend.h"

namespace endoeval::cuda {

// Creates the back end on the calling thread's current GPU. The error states why there is none.
absl::StatusOr<std::unique_ptr<Backend>> CreateBackend(const DeviceCacheBudget& budget = {});

// Counts the visible GPUs without creating a CUDA context.
int CountGpus();

// The index of the calling thread's current GPU.
absl::StatusOr<int> GetCurrentGpu();
absl::Status SetCurrentGpu(int index);

// Returns a copy of `bytes` in the device memory of `context`.
absl::StatusOr<const void*> CopyToDevice(std::span<const std::byte> bytes,
                                         const ExecutionContext& context);

// Returns the bytes read and written per second by a large device-to-device copy, which is the
// limit for the kernel benchmarks.
absl::StatusOr<double> MeasureCopyRate();

}  // namespace endoeval::cuda
