// Limits the number and memory of concurrent RPCs, cancels idle ones, and counts completed ones.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "base/status.h"
#include "server/common/monitoring.h"

namespace grpc {
class ServerContext;
}

namespace endoeval {

// Thread-safe.
class CallLimiter {
  struct Entry {
    grpc::ServerContext* context;
    int64_t team_id;
    absl::Time wait_start = absl::InfiniteFuture();
    size_t memory_bytes = 0;
  };

 public:
  // Registers one call for the lifetime of the guard.
  class CallGuard {
   public:
    CallGuard(CallLimiter& limiter, std::list<Entry>::iterator entry)
        : limiter_(limiter), entry_(entry) {}
    CallGuard(const CallGuard&) = delete;
    CallGuard& operator=(const CallGuard&) = delete;
    ~CallGuard();

    // Runs `transfer`, a stream read or write. Cancels the call if it blocks beyond the idle
    // timeout.
    bool WaitForPeer(absl::FunctionRef<bool()> transfer);

    // Charges `byte_count` bytes to the team's memory budget until the call ends. Returns
    // kUnavailable if the team's calls together would exceed the budget.
    absl::Status ReserveMemory(size_t byte_count);

   private:
    CallLimiter& limiter_;
    std::list<Entry>::iterator entry_;
  };

  CallLimiter(int max_calls_per_team, absl::Duration idle_timeout);

  // Anonymous users, whose `team_id` is 0, share a higher limit.
  absl::StatusOr<std::unique_ptr<CallGuard>> AdmitCall(grpc::ServerContext& context,
                                                       int64_t team_id);

  void RecordCall(const std::string& method, absl::StatusCode code);
  MetricFamilies CollectMetrics() const;

 private:
  int max_calls_per_team_;
  mutable std::mutex mutex_;
  std::list<Entry> entries_;
  std::map<std::pair<std::string, absl::StatusCode>, int64_t> counts_;
  std::jthread reaper_;
};

}  // namespace endoeval
