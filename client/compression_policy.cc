#include "client/compression_policy.h"

#include <algorithm>
#include <utility>

namespace endoeval {
namespace {

// Above this many bytes a second, hashing and storage are the bottleneck, and they need the cores.
constexpr double kMaxLinkRate = 400e6;
// The first chunks also wait for the connection, and for its windows to grow.
constexpr double kMinSampleBytes = 2 << 20;
// The sums remember about this many bytes, which is more than the socket buffers hold.
constexpr double kWindowBytes = 16 << 20;
constexpr int kMaxSkipCount = 32;

}  // namespace

bool CompressionPolicy::ShouldCompress() {
  if (file_bytes_ < kMinSampleBytes || stream_count_ * file_bytes_ > kMaxLinkRate * send_seconds_)
    return false;
  if (skip_count_ == 0) return true;
  --skip_count_;
  return false;
}

void CompressionPolicy::RecordCompression(size_t file_bytes, size_t encoded_bytes,
                                          absl::Duration elapsed) {
  const double saved_seconds =
      static_cast<double>(file_bytes - encoded_bytes) * send_seconds_ / encoded_bytes_;
  if (saved_seconds > absl::ToDoubleSeconds(elapsed)) {
    next_skip_count_ = 1;
  } else {
    skip_count_ = std::exchange(next_skip_count_, std::min(2 * next_skip_count_, kMaxSkipCount));
  }
}

void CompressionPolicy::RecordSend(size_t file_bytes, size_t encoded_bytes,
                                   absl::Duration elapsed) {
  const double decay = std::max(0.0, 1 - static_cast<double>(file_bytes) / kWindowBytes);
  file_bytes_ = decay * file_bytes_ + static_cast<double>(file_bytes);
  encoded_bytes_ = decay * encoded_bytes_ + static_cast<double>(encoded_bytes);
  send_seconds_ = decay * send_seconds_ + absl::ToDoubleSeconds(elapsed);
}

}  // namespace endoeval
