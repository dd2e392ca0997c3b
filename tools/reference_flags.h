// The benchmark owner's flags, which `endoeval-score`, `import` and `rescore` share.
#pragma once

#include "base/command.h"
#include "datasets/reference.pb.h"
#include "kernels/backend_factory.h"

namespace endoeval {

struct ReferenceFlags {
  std::string path;
  std::optional<double> min_depth, max_depth, clamp_min, clamp_max, reference_scale, mask_threshold;
  std::optional<std::string> align, average, corruptions, overlap, ssim, masks, exclude_masks, glob;
  std::optional<std::string> crop, labels_path, lpips_weights, lpips_range, pose_convention,
      quaternion_order;
  std::optional<int> downscale;
  std::vector<std::string> select;

  void Declare(Command command);

  // The protocol's settings and an empty source, with these flags applied.
  absl::StatusOr<ReferenceIndex> MakeIndexForProtocol(const std::string& protocol) const;
  // The settings and source of `base`, likewise.
  absl::StatusOr<ReferenceIndex> ApplyToIndex(const ReferenceIndex& base) const;
};

struct BackendFlag {
  std::string name = "auto";

  void Declare(Command command);
  BackendChoice choice() const;
};

}  // namespace endoeval
