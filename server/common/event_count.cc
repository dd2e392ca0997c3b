#include "server/common/event_count.h"

namespace endoeval {

void EventCount::NotifyAll() {
  const std::scoped_lock lock(mutex_);
  ++epoch_;
  epoch_changed_.notify_all();
}

uint64_t EventCount::epoch() const {
  const std::scoped_lock lock(mutex_);
  return epoch_;
}

void EventCount::Wait(uint64_t observed_epoch, absl::Duration timeout,
                      const std::stop_token& stop_token) const {
  std::unique_lock lock(mutex_);
  epoch_changed_.wait_for(lock, stop_token, absl::ToChronoMicroseconds(timeout),
                          [&] { return epoch_ != observed_epoch; });
}

bool WaitForStop(const std::stop_token& stop_token, absl::Duration timeout) {
  EventCount().Wait(0, timeout, stop_token);
  return stop_token.stop_requested();
}

}  // namespace endoeval
