#include "datasets/matching_reference.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <map>
#include <numbers>
#include <numeric>
#include <ranges>
#include <set>

#include "base/parallel.h"
#include "base/text.h"
#include "datasets/in_memory_reference.h"
#include "io/video.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;

struct RigSequence {
  Intrinsics intrinsics;
  bool is_static = false;
  Size image_size;
  // By frame name; nothing where the frame has no pose. Empty if the task cannot use the sequence.
  std::vector<std::pair<std::string, std::optional<Pose>>> frames;
};

std::string FormatFrameName(double frame) {
  return std::format("frame_{:06}", static_cast<int64_t>(frame));
}

// Every video frame that has a pose.
absl::Status ReadReleaseFrames(const fs::path& directory, RigSequence& sequence) {
  ASSIGN_OR_RETURN(std::optional<RigPoses> rig, ReadReleaseRig(directory));
  const fs::path video_path = directory / "endoscope1.mp4";
  if (std::error_code error; !rig || !fs::exists(video_path, error)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto video, AnnotateStatus(video_path, OpenStereoVideo(video_path)));
  sequence.is_static = rig->is_static;
  sequence.image_size = video->size();
  if (rig->is_static) {
    rig->poses.resize(video->frame_count(), rig->poses[0]);
    for (auto [frame, pose] : std::views::enumerate(rig->poses))
      pose.frame = static_cast<double>(frame);
  }
  for (const Pose& pose : rig->poses) {
    if (pose.IsKnown() && pose.frame >= 0 && pose.frame < video->frame_count() &&
        rig->IsValidFrame(pose.frame))
      sequence.frames.emplace_back(FormatFrameName(pose.frame), pose);
  }
  return absl::OkStatus();
}

// The frames of endoscope1/L, or else of rig_pose.txt.
absl::Status ReadDirectoryFrames(const fs::path& directory, bool has_rig_file,
                                 RigSequence& sequence) {
  ASSIGN_OR_RETURN(const std::vector<FileRegion> images,
                   ListFrameFiles(directory / "endoscope1/L", GetExtensions(Content::kImage)));
  for (const FileRegion& image : images) {
    std::string name = SanitizeText(GetStem(image.name));
    if (sequence.frames.empty() || sequence.frames.back().first != name)
      sequence.frames.emplace_back(std::move(name), std::nullopt);
  }
  if (!images.empty()) {  // Only their names are needed, so they may be placeholders.
    if (const FrameFileOr image = OpenFrameFile(images[0], {Content::kImage}); image.ok())
      sequence.image_size = (*image)->size();
  }
  sequence.is_static = !has_rig_file;
  if (sequence.is_static) {
    ASSIGN_OR_RETURN(const Pose rig, ReadStaticRig(directory));
    for (auto& [name, pose] : sequence.frames) pose = rig;
  } else {
    ASSIGN_OR_RETURN(const std::vector<Pose> poses, ReadNumberedPoses(directory / "rig_pose.txt"));
    std::map<std::string, Pose> poses_by_number;
    for (const Pose& pose : poses) {
      if (pose.IsKnown()) poses_by_number[absl::StrCat(static_cast<int64_t>(pose.frame))] = pose;
      if (images.empty()) sequence.frames.emplace_back(FormatFrameName(pose.frame), std::nullopt);
    }
    for (auto& [name, pose] : sequence.frames) {
      const auto found = poses_by_number.find(std::string(FindLastNumber(name).value_or("")));
      if (found != poses_by_number.end()) pose = found->second;
    }
  }
  if (!sequence.frames.empty()) return absl::OkStatus();
  return MakeInputError(directory.string(),
                        ": no frames: expected images in endoscope1/L, or rig_pose.txt");
}

absl::Status ReadSequence(const fs::path& directory, LayoutKind kind, RigSequence& sequence) {
  std::error_code error;
  const bool has_rig_file = fs::exists(directory / "rig_pose.txt", error);
  RETURN_IF_ERROR(kind == LayoutKind::kRelease && !has_rig_file
                      ? ReadReleaseFrames(directory, sequence)
                      : ReadDirectoryFrames(directory, has_rig_file, sequence));
  if (sequence.frames.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(sequence.intrinsics, ReadIntrinsics(directory, kind));
  if (!FitsPrincipalPoint(sequence.image_size, sequence.intrinsics.first, 0.2))
    sequence.image_size = {};
  return absl::OkStatus();
}

bool IsSameRotation(const Quaternion& a, const Quaternion& b) {
  const double cosine = std::abs(std::inner_product(a.begin(), a.end(), b.begin(), 0.0));
  return cosine >= std::cos(0.5 * std::numbers::pi / 180);
}

// A rotation that fits more than half of the frames, if the frame at a quartile has one.
absl::StatusOr<std::optional<Quaternion>> ReadStaticRotation(Reference& reference, int sequence) {
  std::vector<Quaternion> rotations;
  Arena arena;
  for (int frame = 0; frame < reference.index().sequences(sequence).frames_size(); ++frame) {
    const Arena::Scope scope(arena);
    ASSIGN_OR_RETURN(const PreparedFrame prepared, reference.Read({sequence, frame}, arena));
    if (prepared.valid_count == 0) continue;
    const RigFrame& rig = prepared.GetValues<RigFrame>()[0];
    if (rig.is_static != 0) return rig.rotation;
    rotations.push_back(rig.rotation);
  }
  for (size_t quartile = 1; quartile <= 3 && !rotations.empty(); ++quartile) {
    const auto& candidate = rotations[rotations.size() * quartile / 4];
    if (2 * std::ranges::count_if(rotations, std::bind_front(IsSameRotation, candidate)) >
        std::ssize(rotations))
      return candidate;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<std::vector<SequenceGroup>> GroupStaticRigs(Reference& reference) {
  struct Rig {
    int sequence, group;
    Quaternion rotation;
  };
  std::vector<Rig> rigs;
  for (int sequence = 0; sequence < reference.index().sequences_size(); ++sequence) {
    ASSIGN_OR_RETURN(const auto rotation, ReadStaticRotation(reference, sequence));
    if (!rotation) continue;
    std::set<int> linked_groups;
    for (const Rig& rig : rigs) {
      if (IsSameRotation(rig.rotation, *rotation)) linked_groups.insert(rig.group);
    }
    for (Rig& rig : rigs) rig.group = linked_groups.contains(rig.group) ? sequence : rig.group;
    rigs.push_back({sequence, sequence, *rotation});
  }
  std::map<int, SequenceGroup> groups;
  for (const Rig& rig : rigs)
    groups[rig.group].push_back(reference.index().sequences(rig.sequence).name());
  return groups | std::views::values | std::ranges::to<std::vector>();
}

absl::StatusOr<std::unique_ptr<Reference>> OpenMatchingReference(ReferenceIndex index) {
  ASSIGN_OR_RETURN(Layout layout, FindLayout(index.source(), [](const std::string& name) {
                     return name == "K.txt" || name.ends_with("/K.txt");
                   }));
  std::vector<RigSequence> sequences(layout.sequences.size());
  RETURN_IF_ERROR(ParallelFor(sequences.size(), GetCoreCount(), [&](size_t i, int /*thread*/) {
    return ReadSequence(layout.sequences[i].path, layout.kind, sequences[i]);
  }));
  std::vector<std::string> skipped_names;
  for (const auto& [directory, sequence] : std::views::zip(layout.sequences, sequences)) {
    if (sequence.frames.empty()) skipped_names.push_back(directory.name);
  }
  if (skipped_names.size() == sequences.size())
    return MakeInputError(index.source().path(),
                          " has no sequence with a video and its poses, or with a rig_pose.txt");
  layout.AddWarning("found no video with poses and left out", skipped_names);

  auto reference = std::make_unique<InMemoryReference>(std::move(index), layout);
  for (const auto& [directory, sequence] : std::views::zip(layout.sequences, sequences)) {
    if (sequence.frames.empty()) continue;
    SequenceInfo& info = reference->AddSequence(directory);
    info.set_has_file_per_frame(true);
    info.set_image_width(sequence.image_size.width);
    info.set_image_height(sequence.image_size.height);
    for (const auto& [name, pose] : sequence.frames) {
      const RigFrame frame{sequence.intrinsics, pose.value_or(Pose()).rotation,
                           sequence.is_static ? 1.0 : 0.0};
      reference->AddFrame<RigFrame>(name, {&frame, 1}, pose ? 1 : 0);
    }
  }
  return reference;
}

}  // namespace endoeval
