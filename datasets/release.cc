#include "datasets/release.h"

#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/file_tree.h"
#include "base/text.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;
using google::protobuf::Struct;
using google::protobuf::Value;

bool PathExists(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error);
}

// Returns an empty object if `path` does not exist.
absl::StatusOr<Struct> ReadJsonObject(const fs::path& path) {
  Struct object;
  if (!PathExists(path)) return object;
  ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path, 16 << 20));
  const auto status = google::protobuf::util::JsonStringToMessage(
      std::string(absl::StripPrefix(text, "\xEF\xBB\xBF")), &object);
  if (!status.ok())
    return MakeInputError(path.string(), ": expected a JSON object: ", status.message().ToString());
  return object;
}

const Value& GetField(const Struct& object, const char* key) {
  const auto entry = object.fields().find(key);
  return entry == object.fields().end() ? Value::default_instance() : entry->second;
}

// Follows the boolean conversion of the release's loader.
bool IsTrue(const Value& value) {
  const std::string text = absl::AsciiStrToLower(value.string_value());
  return value.bool_value() || value.number_value() != 0 ||
         !(text.empty() || text == "false" || text == "0" || text == "no");
}

// Returns the object in the list parent[list_key] whose `name_key` is `name`, or an empty object.
const Struct& FindObjectByName(const Struct& parent, const char* list_key, const char* name_key,
                               std::string_view name) {
  for (const Value& item : GetField(parent, list_key).list_value().values()) {
    if (GetField(item.struct_value(), name_key).string_value() == name) return item.struct_value();
  }
  return Struct::default_instance();
}

// The subsets of get_task_sequences in the release's loader.
void AddTaskLabels(const Struct& sequence, const fs::path& directory,
                   std::vector<std::string>& labels) {
  const std::string& movement = GetField(sequence, "movement_type").string_value();
  const bool has_camera_motion = movement == "circular_camera_motion" ||
                                 movement == "zoom_camera_motion" ||
                                 movement == "lateral_camera_motion";
  const bool has_tissue_motion =
      movement == "off_camera_manipulation" || movement == "tool_manipulation";
  const bool has_markers = IsTrue(GetField(sequence, "arucos_present"));
  const bool has_poses = PathExists(directory / "relative_poses.json") &&
                         PathExists(directory / "trajectory_poses.txt");
  const bool has_videos =
      PathExists(directory / "endoscope1.mp4") && PathExists(directory / "endoscope2.mp4");
  for (const auto& [task, is_member] : {std::pair{"rigid_nvs", has_camera_motion && has_poses},
                                        {"deformable_nvs", has_tissue_motion},
                                        {"monocular_depth", !has_markers},
                                        {"feature_matching", !has_markers},
                                        {"pe", has_camera_motion && has_poses && has_videos},
                                        {"nvs", has_tissue_motion && has_poses && has_videos}}) {
    if (is_member) labels.push_back(absl::StrCat("task=", task));
  }
}

}  // namespace

struct ReleaseLabeler::Sessions : std::map<fs::path, Struct> {};

ReleaseLabeler::ReleaseLabeler() : sessions_(std::make_unique<Sessions>()) {}
ReleaseLabeler::~ReleaseLabeler() = default;

absl::StatusOr<std::vector<std::string>> ReleaseLabeler::ReadLabels(const fs::path& directory) {
  const fs::path path = NormalizePath(directory);
  const fs::path session_path = path.parent_path().parent_path() / "session_metadata.json";
  if (!sessions_->contains(session_path)) {
    ASSIGN_OR_RETURN((*sessions_)[session_path], ReadJsonObject(session_path));
  }
  const Struct& session = sessions_->at(session_path);
  const Struct& scene = FindObjectByName(session, "anatomical_regions", "region_name",
                                         path.parent_path().filename().native());
  const Struct& sequence =
      FindObjectByName(scene, "sequences", "sequence_name", path.filename().native());

  std::vector<std::string> labels;
  const auto add_label = [&](const std::string& label, const Value& value) {
    if (!value.string_value().empty())
      labels.push_back(label + "=" + SanitizeText(value.string_value()));
  };
  add_label("session_type", GetField(session, "tissue_type"));
  add_label("organ_type", GetField(scene, "organ_type"));
  if (sequence.fields().empty()) return labels;
  add_label("movement_type", GetField(sequence, "movement_type"));
  for (const char* flag :
       {"tools_present", "arucos_present", "energy_used", "rigidity", "tissue_deformation"})
    labels.push_back(absl::StrCat(flag, "=", IsTrue(GetField(sequence, flag)) ? "true" : "false"));
  for (const Value& tool : GetField(sequence, "tool_combination").list_value().values())
    add_label("tool", tool);
  AddTaskLabels(sequence, path, labels);
  return labels;
}

absl::StatusOr<std::optional<PoseMetadata>> ReadPoseMetadata(const fs::path& directory) {
  const fs::path path = directory / "relative_poses.json";
  ASSIGN_OR_RETURN(const Struct object, ReadJsonObject(path));
  const std::string& type = GetField(object, "pose_type").string_value();
  if (type.empty()) return std::nullopt;
  if (type != "static" && type != "dynamic")
    return MakeInputError(path.string(), ": invalid pose_type '", SanitizeText(type),
                          "'; expected static or dynamic");
  const std::string& file = GetField(object, "trajectory_file").string_value();
  if (!CheckListedName(file).ok())
    return MakeInputError(path.string(), ": trajectory_file is outside the sequence's directory");
  PoseMetadata metadata{
      type == "static", directory / (file.empty() ? "trajectory_poses.txt" : file), {}};

  const Value& range = GetField(object, "valid_frame_range");
  if (range.kind_case() == Value::KIND_NOT_SET || range.has_null_value()) return metadata;
  const auto& bounds = range.list_value().values();
  if (bounds.size() != 2 || !std::ranges::all_of(bounds, &Value::has_number_value))
    return MakeInputError(path.string(), ": invalid valid_frame_range: expected [first, last]");
  metadata.valid_frame_range = {bounds[0].number_value(), bounds[1].number_value()};
  return metadata;
}

absl::StatusOr<bool> ArePixelsUndistorted(const fs::path& root) {
  ASSIGN_OR_RETURN(const Struct object, ReadJsonObject(root / "dataset_metadata.json"));
  return GetField(object, "pixels_undistorted").bool_value();
}

}  // namespace endoeval
