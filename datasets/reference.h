// A reference as scoring sees it: an index, and frames that are prepared for the metrics.
#pragma once

#include <algorithm>
#include <mutex>
#include <vector>

#include "base/file_region.h"
#include "datasets/reference.pb.h"
#include "metrics/frame.h"

namespace endoeval {

struct FrameIndex {
  int sequence, frame;
};

// All frames, sequence by sequence. A frame's global index is its position here.
std::vector<FrameIndex> ListFrameIndices(const ReferenceIndex& index);

// A trajectory is one FrameInfo, but counts as its rows.
inline int CountFrames(const SequenceInfo& sequence) {
  return std::max({sequence.frames_size(), sequence.rows_size(), sequence.timestamps_size()});
}

// The pixel count of the largest frame.
size_t GetMaxPixelCount(const ReferenceIndex& index);

inline Size GetFrameSize(const FrameInfo& frame) { return {frame.width(), frame.height()}; }

// Either the user's files, prepared as they are read, or a prepared file. Thread-safe.
class Reference {
 public:
  virtual ~Reference() = default;

  const ReferenceIndex& index() const { return index_; }
  const FrameInfo& GetFrameInfo(FrameIndex frame_index) const {
    return index_.sequences(frame_index.sequence).frames(frame_index.frame);
  }

  // The frame is allocated in `arena`. The user's files must be read in the order that
  // FrameFile::Read() requires.
  absl::StatusOr<PreparedFrame> Read(FrameIndex frame_index, Arena& arena);
  virtual void CancelReads() {}

  // After the last Read(): sets the index's digest, or fails if no frame has anything to score.
  absl::Status Finish();

  // Reads and verifies the weights that the settings name, once. Returns null if they name none.
  absl::StatusOr<std::shared_ptr<const LpipsNetwork>> GetLpipsNetwork();
  virtual FileRegion GetLpipsRegion() const {
    return MakeFileRegion(index_.source().lpips_weights_path());
  }

 protected:
  ReferenceIndex index_;

 private:
  virtual absl::StatusOr<PreparedFrame> PrepareFrame(FrameIndex frame_index, Arena& arena) = 0;
  // Explains why no frame has anything to score.
  virtual std::string GetEmptyReason() const { return "it is empty"; }
  // Checks that need the statistics of all frames.
  virtual absl::Status ValidateFrames() const { return absl::OkStatus(); }

  std::mutex lpips_mutex_;
  std::shared_ptr<const LpipsNetwork> lpips_network_;
};

// The value of FrameInfo.hash.
std::string ComputeFrameHash(const PreparedFrame& frame);

}  // namespace endoeval
