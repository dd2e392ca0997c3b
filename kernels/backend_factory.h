// Selection of the back end.
#pragma once

#include <functional>

#include "kernels/backend.h"

namespace endoeval {

enum class BackendChoice { kAuto, kCpu, kCuda };

// Runs the scoring kernels on a small case on `backend` and on the CPU, and fails if they differ.
absl::Status CheckAgainstCpu(Backend& backend);

// A GPU is used only after it has passed CheckAgainstCpu(). If there is none or it fails, kCuda is
// an error, and kAuto passes the reason to `on_fallback`, unless that is null, and selects the CPU.
absl::StatusOr<std::unique_ptr<Backend>> CreateBackend(
    BackendChoice choice, const std::function<void(const std::string& reason)>& on_fallback = {},
    const DeviceCacheBudget& budget = {});

}  // namespace endoeval
