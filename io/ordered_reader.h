// Serialises concurrent reads of a sequential stream in frame order.
#pragma once

#include <condition_variable>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "base/status.h"

namespace endoeval {

// Thread-safe.
class OrderedReader {
 public:
  explicit OrderedReader(int frame_count) : frame_count_(frame_count) {}

  // Blocks until all earlier frames have been read, and then calls read_frame(frame). After a
  // failure, all later calls return the same error. After the last frame the stream restarts, and
  // calls no longer block: skipped frames are read and discarded.
  absl::Status ReadInOrder(int frame, absl::FunctionRef<absl::Status(int frame)> read_frame) {
    std::unique_lock lock(mutex_);
    state_changed_.wait(
        lock, [&] { return next_frame_ >= frame || is_first_pass_complete_ || !status_.ok(); });
    if (status_.ok() && next_frame_ > frame)
      status_ = MakeInternalError("frame ", frame, " was read out of order");
    while (status_.ok() && next_frame_ <= frame) status_ = read_frame(next_frame_++);
    if (next_frame_ == frame_count_) {
      next_frame_ = 0;
      is_first_pass_complete_ = true;
    }
    state_changed_.notify_all();
    return status_;
  }

  // Makes current and future calls of ReadInOrder() return kCancelled.
  void CancelReads() {
    const std::scoped_lock lock(mutex_);
    if (status_.ok()) status_ = absl::CancelledError("read cancelled");
    state_changed_.notify_all();
  }

 private:
  const int frame_count_;
  std::mutex mutex_;
  std::condition_variable state_changed_;
  int next_frame_ = 0;
  bool is_first_pass_complete_ = false;
  absl::Status status_;
};

}  // namespace endoeval
