// Notifications between the threads of one process.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <stop_token>

#include "absl/time/time.h"

namespace endoeval {

// Notifies threads that some state may have changed, so that they need not poll. Thread-safe.
class EventCount {
 public:
  void NotifyAll();

  // The number of notifications so far. Read it before checking the state, and pass it to Wait().
  uint64_t epoch() const;

  // Blocks until epoch() differs from `observed_epoch`, `timeout` expires or a stop is requested.
  void Wait(uint64_t observed_epoch, absl::Duration timeout,
            const std::stop_token& stop_token = {}) const;

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable_any epoch_changed_;
  uint64_t epoch_ = 0;
};

struct QueueEvents {
  EventCount job_queued;          // A worker may be able to claim a job.
  EventCount submission_updated;  // The state or progress of a submission may have changed.
};

// Blocks until a stop is requested or `timeout` expires. Returns true if a stop is requested.
bool WaitForStop(const std::stop_token& stop_token, absl::Duration timeout);

}  // namespace endoeval
