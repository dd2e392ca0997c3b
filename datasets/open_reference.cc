#include "datasets/open_reference.h"

#include "datasets/depth_reference.h"
#include "datasets/matching_reference.h"
#include "datasets/pose_reference.h"
#include "datasets/views_reference.h"
#include "scoring/protocols.h"

namespace endoeval {

absl::StatusOr<std::unique_ptr<Reference>> OpenReference(const ReferenceIndex& index) {
  ASSIGN_OR_RETURN(const Protocol* protocol, FindProtocol(index.protocol()));
  const FrameKind kind = protocol->frame_kind;
  const ReferenceSource& source = index.source();
  if (kind != FrameKind::kTrajectory &&
      !(source.pose_convention().empty() && source.quaternion_order().empty())) {
    return MakeInputError(
        "--reference-pose-convention and --reference-quaternion-order apply only to pose, which "
        "this protocol does not score");
  }
  if (!HasPixels(kind) && !(source.masks().empty() && source.exclude_masks().empty())) {
    return MakeInputError(
        "--masks and --exclude-masks apply only to pixels, which this protocol does not score");
  }
  switch (kind) {
    case FrameKind::kDepth:
      return OpenDepthReference(index);
    case FrameKind::kImage:
      return OpenViewsReference(index);
    case FrameKind::kTrajectory:
      return OpenPoseReference(index);
    case FrameKind::kMatches:
      return OpenMatchingReference(index);
  }
  std::unreachable();
}

}  // namespace endoeval
