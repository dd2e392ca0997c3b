// The depth maps or images of a reference in any layout, with their masks.
#pragma once

#include "datasets/layout.h"
#include "datasets/reference.h"
#include "kernels/conversion.h"

namespace endoeval {

struct MaskRef {
  FrameRef frame;
  MaskOptions options;
};

struct PixelFrame {
  FrameRef pixels;
  std::vector<MaskRef> masks;

  // Returns the stored pixels and the intersection of their masks, allocated in `arena`. Errors
  // name the file.
  absl::StatusOr<ReferenceImage> Read(Arena& arena) const;
  void CancelReads() const;
};

// The names and frames of one iMED sequence's left views, with their tool masks.
absl::StatusOr<std::vector<std::pair<std::string, PixelFrame>>> FindLeftImages(
    LayoutKind kind, const std::filesystem::path& directory, const std::string& glob,
    const std::string& endoscope = "endoscope1");

class PixelFrames {
 public:
  // Finds the frames, reads every header, and adds the sequences to `index`, each frame with its
  // scored size. Images also get iMED's tool masks.
  static absl::StatusOr<PixelFrames> Open(Content content, ReferenceIndex& index);

  const Layout& layout() const { return layout_; }
  const PixelFrame& GetFrame(FrameIndex index) const {
    return frames_[index.sequence][index.frame];
  }

  void CancelReads() const;

 private:
  absl::Status AddUserMasks(const std::string& path, bool excludes, const ReferenceIndex& index);
  absl::Status SetScoredSizes(ReferenceIndex& index) const;

  Layout layout_;
  std::vector<std::vector<PixelFrame>> frames_;
};

}  // namespace endoeval
