// Parallel loops and thread counts.
#pragma once

#include <cstddef>
#include <functional>

#include "absl/functional/function_ref.h"
#include "base/arena.h"
#include "base/status.h"

namespace endoeval {

// Returns the number of cores in this process's affinity mask, capped by its cgroup's CPU quota.
int GetCoreCount();

// Returns the number of threads, in [1, GetCoreCount()], that fit in the memory budget if each uses
// `bytes_per_thread`. The budget is 128 MiB below the documented bound (1 GiB on two cores, plus 64
// MiB for each further core), capped at half of the cgroup's memory limit.
int ComputeThreadCount(size_t bytes_per_thread);

// Calls work(item, thread_index) for each item in [0, item_count), with `thread_index` less than
// `thread_count`. Items start one at a time in increasing order, so an item may block on an earlier
// one. Compressed stacks rely on that, which rules out work stealing. After a failure no item
// starts, and cancel() is called to make blocked items return kCancelled. Returns the error of the
// lowest item that was not cancelled.
absl::Status ParallelFor(
    size_t item_count, int thread_count,
    absl::FunctionRef<absl::Status(size_t item, int thread_index)> work,
    absl::FunctionRef<void()> cancel = [] {});

// Progress callback. Calls are serialised, but may come from any thread.
using Progress = std::function<void(size_t completed_count, size_t total_count)>;

// ParallelFor() over frames. Each call of `work` runs in its own scope of a per-thread arena.
// `progress` may be null.
absl::Status ForEachFrame(
    size_t frame_count, int thread_count, const Progress& progress,
    absl::FunctionRef<absl::Status(size_t frame, Arena& arena)> work,
    absl::FunctionRef<void()> cancel = [] {});

}  // namespace endoeval
