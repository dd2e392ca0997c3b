#include "python/frame_inputs.h"

#include "io/matches.h"
#include "io/trajectory.h"

namespace endoeval::python {
namespace {

absl::Status CheckFrameCount(const char* argument, size_t count, size_t prediction_count) {
  if (count == prediction_count) return absl::OkStatus();
  return MakeInputError(argument, ": expected ", prediction_count,
                        " frames, as in predictions, got ", count);
}

absl::StatusOr<Trajectory> ParseTrajectory(std::string npy_file, const std::string& convention,
                                           const std::string& quaternion_order, bool is_reference) {
  ASSIGN_OR_RETURN(const TrajectoryOptions options,
                   ParseTrajectoryOptions(convention, quaternion_order, is_reference));
  return ReadTrajectory(MakeMemoryRegion("", std::move(npy_file)), options);
}

}  // namespace

absl::StatusOr<InputBatch> MakePixelBatch(const MetricSet& metric_set, const PixelArrays& arrays) {
  const Content content =
      metric_set.frame_kind() == FrameKind::kDepth ? Content::kDepth : Content::kImage;
  InputBatch batch;
  const auto split = [&](const char* argument, const std::vector<Array>& list,
                         Content list_content) -> absl::StatusOr<std::vector<TensorView>> {
    batch.arrays.append_range(list);
    if (list_content != Content::kMask &&
        std::ranges::contains(list, nanobind::dtype<bool>(), &Array::dtype))
      return MakeInputError(argument, ": expected numbers, got bool; masks are the third argument");
    return AnnotateStatus(argument, SplitIntoFrames(list, list_content, batch.gpu_index));
  };
  ASSIGN_OR_RETURN(const std::vector<TensorView> references,
                   split("references", arrays.references, content));
  ASSIGN_OR_RETURN(const std::vector<TensorView> predictions,
                   split("predictions", arrays.predictions, content));
  const bool are_missing =
      arrays.predictions.empty() && metric_set.options().prediction.allow_missing();
  if (!are_missing)
    RETURN_IF_ERROR(CheckFrameCount("references", references.size(), predictions.size()));
  for (size_t i = 0; i < references.size(); ++i)
    batch.frames.push_back(
        {{}, ReferenceImage{references[i]}, are_missing ? PredictionData() : predictions[i]});

  for (const auto& [argument, list, member] :
       {std::tuple{"masks", &arrays.masks, &ReferenceImage::mask},
        {"exclude_masks", &arrays.exclude_masks, &ReferenceImage::exclude_mask},
        {"overlap_masks", &arrays.overlap_masks, &ReferenceImage::overlap_mask}}) {
    if (list->empty()) continue;
    ASSIGN_OR_RETURN(const std::vector<TensorView> masks, split(argument, *list, Content::kMask));
    if (masks.size() != 1)
      RETURN_IF_ERROR(CheckFrameCount(argument, masks.size(), references.size()));
    for (size_t i = 0; i < references.size(); ++i)
      std::get<ReferenceImage>(batch.frames[i].reference).*member = masks[i % masks.size()];
  }
  return batch;
}

absl::StatusOr<InputBatch> MakeTrajectoryBatch(const MetricSet& metric_set, std::string prediction,
                                               std::string reference,
                                               const std::string& reference_convention,
                                               const std::string& reference_quaternion_order) {
  const v1::PredictionOptions& options = metric_set.options().prediction;
  InputBatch batch;
  FrameInput& frame = batch.frames.emplace_back();
  ASSIGN_OR_RETURN(
      frame.prediction,
      AnnotateStatus("predictions",
                     ParseTrajectory(std::move(prediction), options.pose_convention(),
                                     options.quaternion_order(), /*is_reference=*/false)));
  ASSIGN_OR_RETURN(
      frame.reference,
      AnnotateStatus("references",
                     ParseTrajectory(std::move(reference), reference_convention,
                                     reference_quaternion_order, /*is_reference=*/true)));
  return batch;
}

absl::StatusOr<InputBatch> MakeMatchBatch(std::vector<std::string> predictions,
                                          std::string transforms, const Intrinsics& intrinsics,
                                          Size image_size, bool is_static) {
  ASSIGN_OR_RETURN(const Trajectory rigs,
                   AnnotateStatus("references", ParseTrajectory(std::move(transforms), "", "",
                                                                /*is_reference=*/true)));
  if (rigs.poses.size() != 1)
    RETURN_IF_ERROR(CheckFrameCount("references", rigs.poses.size(), predictions.size()));
  InputBatch batch;
  for (size_t i = 0; i < predictions.size(); ++i) {
    const Pose& pose = rigs.poses[i % rigs.poses.size()];
    if (!pose.IsKnown()) return MakeInputError("references[", i, "]: the transform is not finite");
    ASSIGN_OR_RETURN(Matches matches,
                     AnnotateStatus(absl::StrCat("predictions[", i, "]"),
                                    ReadMatches(MakeMemoryRegion("", std::move(predictions[i])))));
    batch.frames.push_back(
        {{},
         ReferenceRig{{intrinsics, pose.rotation, is_static ? 1.0 : 0.0}, image_size},
         std::move(matches)});
  }
  return batch;
}

}  // namespace endoeval::python
