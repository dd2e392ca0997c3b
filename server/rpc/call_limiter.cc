#include "server/rpc/call_limiter.h"

#include <grpcpp/server_context.h>
#include <malloc.h>

#include <algorithm>

#include "absl/time/clock.h"
#include "server/common/event_count.h"

namespace endoeval {
namespace {

constexpr int kMaxAnonymousCallCount = 256;
// Sufficient for one file list of the maximum size.
constexpr size_t kTeamMemoryBudget = size_t{1280} << 20;

}  // namespace

CallLimiter::CallLimiter(int max_calls_per_team, absl::Duration idle_timeout)
    : max_calls_per_team_(max_calls_per_team) {
  reaper_ = std::jthread([this, idle_timeout](const std::stop_token& stop_token) {
    while (!WaitForStop(stop_token, idle_timeout / 4)) {
      std::unique_lock lock(mutex_);
      for (const Entry& entry : entries_) {
        if (entry.wait_start < absl::Now() - idle_timeout) entry.context->TryCancel();
      }
      const bool is_idle = entries_.empty();
      lock.unlock();
      if (is_idle) malloc_trim(0);  // Releases the heap memory that a large call freed.
    }
  });
}

absl::StatusOr<std::unique_ptr<CallLimiter::CallGuard>> CallLimiter::AdmitCall(
    grpc::ServerContext& context, int64_t team_id) {
  const std::scoped_lock lock(mutex_);
  const int limit = team_id == 0 ? kMaxAnonymousCallCount : max_calls_per_team_;
  if (std::count_if(entries_.begin(), entries_.end(),
                    [&](const Entry& entry) { return entry.team_id == team_id; }) >= limit) {
    return absl::UnavailableError(
        absl::StrCat(team_id == 0 ? "callers without a token have " : "your team has ", limit,
                     " concurrent calls, which is the limit"));
  }
  return std::make_unique<CallGuard>(*this, entries_.insert(entries_.end(), {&context, team_id}));
}

CallLimiter::CallGuard::~CallGuard() {
  const std::scoped_lock lock(limiter_.mutex_);
  limiter_.entries_.erase(entry_);
}

bool CallLimiter::CallGuard::WaitForPeer(absl::FunctionRef<bool()> transfer) {
  const auto set_wait_start = [&](absl::Time start_time) {
    const std::scoped_lock lock(limiter_.mutex_);
    entry_->wait_start = start_time;
  };
  set_wait_start(absl::Now());
  const bool succeeded = transfer();
  set_wait_start(absl::InfiniteFuture());
  return succeeded;
}

absl::Status CallLimiter::CallGuard::ReserveMemory(size_t byte_count) {
  const std::scoped_lock lock(limiter_.mutex_);
  size_t total = byte_count;
  for (const Entry& entry : limiter_.entries_)
    total += entry.team_id == entry_->team_id ? entry.memory_bytes : 0;
  if (total <= kTeamMemoryBudget) {
    entry_->memory_bytes += byte_count;
    return absl::OkStatus();
  }
  entry_->memory_bytes = 0;  // Released immediately, so that the team's other calls can succeed.
  return absl::UnavailableError(
      "your team's calls list too many files at once; send them one at a time");
}

void CallLimiter::RecordCall(const std::string& method, absl::StatusCode code) {
  const std::scoped_lock lock(mutex_);
  ++counts_[{method, code}];
}

MetricFamilies CallLimiter::CollectMetrics() const {
  prometheus::MetricFamily active{
      "endoeval_calls_active", "RPCs in progress.", prometheus::MetricType::Gauge, {}};
  prometheus::MetricFamily total{
      "endoeval_calls_total", "Completed RPCs.", prometheus::MetricType::Counter, {}};
  const std::scoped_lock lock(mutex_);
  AddSample(active, std::ssize(entries_));
  for (const auto& [key, count] : counts_)
    AddSample(total, count,
              {{"method", key.first}, {"code", absl::StatusCodeToString(key.second)}});
  return {std::move(active), std::move(total)};
}

}  // namespace endoeval
