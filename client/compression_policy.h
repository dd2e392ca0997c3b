// Decides whether compressing an upload's next chunk would save time.
#pragma once

#include <cstddef>

#include "absl/time/time.h"

namespace endoeval {

// Compresses while the link is the bottleneck, and while sending the saved bytes would take longer
// than compressing does. One instance serves one stream. Not thread-safe.
class CompressionPolicy {
 public:
  // `stream_count` streams share the link.
  explicit CompressionPolicy(int stream_count) : stream_count_(stream_count) {}

  // Call it once for each chunk.
  bool ShouldCompress();

  void RecordCompression(size_t file_bytes, size_t encoded_bytes, absl::Duration elapsed);
  // `elapsed` is the time for which the stream blocked.
  void RecordSend(size_t file_bytes, size_t encoded_bytes, absl::Duration elapsed);

 private:
  int stream_count_;
  // Exponentially decaying sums over the sent chunks.
  double file_bytes_ = 0, encoded_bytes_ = 0, send_seconds_ = 0;
  // After a compression that did not pay, skip_count_ chunks are sent as they are.
  int skip_count_ = 0, next_skip_count_ = 1;
};

}  // namespace endoeval
