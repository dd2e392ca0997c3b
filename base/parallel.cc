#include "base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "base/cgroup.h"

namespace endoeval {
namespace {

const CgroupLimits& GetCgroupLimits() {
  static const CgroupLimits limits = ReadCgroupLimits();
  return limits;
}

}  // namespace

int GetCoreCount() {
  cpu_set_t affinity_mask;
  const double core_count = sched_getaffinity(0, sizeof affinity_mask, &affinity_mask) == 0
                                ? CPU_COUNT(&affinity_mask)
                                : std::max(1U, std::thread::hardware_concurrency());
  return static_cast<int>(std::min(core_count, std::ceil(GetCgroupLimits().core_count)));
}

int ComputeThreadCount(size_t bytes_per_thread) {
  const double core_count = GetCoreCount();
  const double memory_budget =
      std::min((768 + 64 * core_count) * 0x1p20, GetCgroupLimits().memory_bytes / 2);
  return static_cast<int>(
      std::clamp(memory_budget / static_cast<double>(bytes_per_thread + 1), 1.0, core_count));
}

absl::Status ParallelFor(size_t item_count, int thread_count,
                         absl::FunctionRef<absl::Status(size_t, int)> work,
                         absl::FunctionRef<void()> cancel) {
  std::atomic<size_t> next_item = 0;
  std::mutex mutex;
  size_t failed_item = item_count;
  absl::Status first_error;
  const auto run_worker = [&](int thread_index) {
    for (size_t item = next_item++; item < item_count; item = next_item++) {
      absl::Status status;
      try {
        status = work(item, thread_index);
      } catch (const std::exception& error) {  // In practice std::bad_alloc.
        status = MakeInternalError(error.what());
      }
      if (status.ok()) continue;
      next_item = item_count;
      const std::scoped_lock lock(mutex);
      if (first_error.ok()) cancel();
      if (first_error.ok() || (item < failed_item && !absl::IsCancelled(status))) {
        failed_item = item;
        first_error = std::move(status);
      }
    }
  };
  {
    std::vector<std::jthread> threads;
    for (int thread_index = 1;
         thread_index < thread_count && static_cast<size_t>(thread_index) < item_count;
         ++thread_index) {
      threads.emplace_back(run_worker, thread_index);
    }
    run_worker(0);
  }
  return first_error;
}

absl::Status ForEachFrame(size_t frame_count, int thread_count, const Progress& progress,
                          absl::FunctionRef<absl::Status(size_t, Arena&)> work,
                          absl::FunctionRef<void()> cancel) {
  std::vector<Arena> arenas(thread_count);
  std::mutex mutex;
  size_t completed_count = 0;
  const auto process_frame = [&](size_t frame, int thread_index) {
    const Arena::Scope scope(arenas[thread_index]);
    absl::Status status = work(frame, arenas[thread_index]);
    const std::scoped_lock lock(mutex);
    if (progress) progress(++completed_count, frame_count);
    return status;
  };
  return ParallelFor(frame_count, thread_count, process_frame, cancel);
}

}  // namespace endoeval
