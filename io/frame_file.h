// Format-independent access to a file that contains one frame or a stack of frames.
#pragma once

#include <memory>

#include "base/file_region.h"
#include "kernels/conversion.h"

namespace endoeval {

enum class Content { kDepth, kImage, kMask };

// Determines how the axes of an array and the keys of an .npz file are interpreted.
struct DecodeOptions {
  Content content = Content::kDepth;
  bool may_be_stack = false;
  bool is_reference = false;
};

// Thread-safe. Error messages omit the file name; add it with AnnotateStatus().
class FrameFile {
 public:
  virtual ~FrameFile() = default;

  int frame_count() const { return frame_count_; }
  Size size() const { return size_; }
  bool is_lossy() const { return is_lossy_; }

  // The result is valid until the current scope of `arena` ends. A compressed stack is sequential,
  // so a call blocks until all earlier frames have been read.
  // REQUIRES: every frame is read exactly once and assigned to threads in increasing order, or
  // CancelReads() is called. After a complete pass, one thread may read any frames again in
  // increasing order.
  virtual absl::StatusOr<TensorView> Read(int frame, Arena& arena) = 0;

  // Makes current and future reads that block on an earlier frame return kCancelled.
  virtual void CancelReads() {}

 protected:
  FrameFile(int frame_count, Size size, bool is_lossy = false)
      : frame_count_(frame_count), size_(size), is_lossy_(is_lossy) {}

 private:
  int frame_count_;
  Size size_;
  bool is_lossy_;
};

using FrameFileOr = absl::StatusOr<std::shared_ptr<FrameFile>>;

// Returns the lower-case extensions, such as ".npy", of the formats that can store `content`.
const std::vector<std::string>& GetExtensions(Content content);

// Reads and validates only the header. Detects the format from the file's signature, not its name.
FrameFileOr OpenFrameFile(const FileRegion& region, const DecodeOptions& options);

// True if parsing the header of `region` requires a codec library. The server defers these files to
// a worker process, where a crash affects only one submission.
bool RequiresCodecToOpen(const FileRegion& region);

// Returns the Size, or fails if it is empty or exceeds kMaxSideLength or kMaxPixelCount.
absl::StatusOr<Size> ValidateSize(uint64_t width, uint64_t height);

// Decodes frame 0 of `file`, and returns a FrameFile that yields it for every frame index.
FrameFileOr DecodeOnce(FrameFile& file);

}  // namespace endoeval
