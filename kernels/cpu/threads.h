// Threads within one frame, for calls with fewer frames than cores.
#pragma once

#include <algorithm>

#include "base/parallel.h"
#include "kernels/execution_context.h"

namespace endoeval::cpu {

// The threads worth starting for one pass over a frame of `size`.
inline int LimitThreadCount(const ExecutionContext& context, Size size) {
  constexpr size_t kMinPixelsPerThread = 150'000;
  return static_cast<int>(
      std::clamp<size_t>(size.pixel_count() / kMinPixelsPerThread, 1, context.thread_count()));
}

// ParallelFor() for `work` that cannot fail.
inline void RunInParallel(size_t item_count, int thread_count,
                          absl::FunctionRef<void(size_t item, int thread_index)> work) {
  ParallelFor(item_count, thread_count, [&](size_t item, int thread_index) {
    work(item, thread_index);
    return absl::OkStatus();
  }).IgnoreError();
}

}  // namespace endoeval::cpu
