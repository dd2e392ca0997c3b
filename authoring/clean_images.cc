#include "authoring/clean_images.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>

#include "base/parallel.h"
#include "datasets/layout.h"
#include "datasets/pixel_frames.h"

namespace endoeval {
namespace {

// Excludes .npy and .npz files, which contain depth maps when stored next to images.
bool IsImageName(const std::string& name) {
  const std::string extension = GetExtension(name);
  return std::ranges::contains(GetExtensions(Content::kImage), extension) &&
         !extension.starts_with(".np");
}

// Depth maps and masks may be stored as colour images, which only the file name identifies.
absl::Status ValidateFileName(const std::string& name, bool is_selected) {
  static const RE2 depth_or_mask_pattern(
      "(?i)(depth|disparit|mask|occlusion|segmentation|"
      "(?:^|[^a-z])(?:disps?|normals?|flows?|seg|labels?|tool[lr])(?:[^a-z]|$))");
  // A second view would disclose depth through stereo matching.
  static const RE2 second_view_pattern(
      "(?i)(?:^|[^a-z])(?:right|image_?03|endoscope2|gt|ground_?truth)(?:[^a-z]|$)");
  if (!is_selected && RE2::PartialMatch(name, second_view_pattern))
    return MakeInputError(name, ": the file name indicates a second view or a reference");
  if (!RE2::PartialMatch(name, depth_or_mask_pattern)) return absl::OkStatus();
  return MakeInputError(name, ": the file name indicates a depth map or a mask");
}

absl::Status ValidatePixels(const FrameRef& frame, Arena& arena) {
  ASSIGN_OR_RETURN(const TensorView array, frame.Read(arena));
  const auto* values = static_cast<const uint8_t*>(array.data);
  const size_t sample_size = GetElementSize(array.element_type),
               pixel_size = sample_size * array.channels;
  bool is_grey = true, is_constant = true;
  for (size_t offset = 0; offset < array.bytes() && is_grey; offset += pixel_size) {
    const uint8_t* pixel = values + offset;
    is_grey = array.channels < 3 || std::equal(pixel, pixel + 2 * sample_size, pixel + sample_size);
    is_constant = is_constant && std::equal(pixel, pixel + pixel_size, values);
  }
  if (is_grey && !is_constant)
    return MakeInputError(frame.name, ": no colour, which indicates a depth map or a mask");
  if (array.element_type == ElementType::kUint8 || array.element_type == ElementType::kUint16)
    return absl::OkStatus();
  return MakeInputError(
      frame.name, ": expected 8 or 16 bits per sample; other sample types indicate a depth map");
}

absl::StatusOr<std::vector<CleanImage>> FindImedImages(const Layout& layout,
                                                       const std::string& glob) {
  std::vector<CleanImage> images;
  for (const SequenceDirectory& sequence : layout.sequences) {
    ASSIGN_OR_RETURN(auto frames, FindLeftImages(layout.kind, sequence.path, glob));
    for (auto& [name, frame] : frames)
      images.push_back({JoinPath(sequence.name, name) + ".png", std::move(frame.pixels)});
  }
  return images;
}

absl::StatusOr<std::vector<CleanImage>> FindPlainImages(const FileTree& tree,
                                                        const std::string& glob) {
  std::map<std::string, int> indices_by_output;
  for (int i = 0; i < std::ssize(tree.listing().files); ++i) {
    const std::string& name = tree.listing().files[i].name;
    if (!IsImageName(name) || !MatchesGlob(glob, name)) continue;
    const auto [existing, is_new] =
        indices_by_output.emplace(JoinPath(GetDirectoryName(name), GetStem(name)) + ".png", i);
    if (!is_new)
      return MakeInputError(name, " and ", tree.listing().files[existing->second].name,
                            " have the same output path ", existing->first);
  }
  std::vector<CleanImage> images;
  std::vector<int> indices;
  for (const auto& [name, index] : indices_by_output) {
    images.push_back({name, {}});
    indices.push_back(index);
  }
  ASSIGN_OR_RETURN(const std::vector<FileRegion> regions, tree.LocateFiles(indices));
  std::vector<std::string> errors(images.size());
  RETURN_IF_ERROR(ForEachFrame(
      images.size(), GetCoreCount(), nullptr, [&](size_t i, Arena& arena) -> absl::Status {
        FrameRef& frame = images[i].frame;
        frame.name = regions[i].name;
        ASSIGN_OR_RETURN(frame.file, OpenMatchedFile(regions[i], {}, Content::kImage));
        absl::Status status = ValidateFileName(frame.name, !glob.empty());
        if (status.ok()) status = ValidatePixels(frame, arena);
        if (!IsInputError(status)) return status;
        errors[i] = std::string(status.message());
        return absl::OkStatus();
      }));
  std::erase(errors, "");
  if (errors.empty()) return images;
  return MakeInputError(
      "nothing was written, because the output is distributed to participants. Select the colour "
      "images with --glob, or pass a directory that contains only them.\n",
      CombineErrors(errors).message());
}

}  // namespace

absl::StatusOr<std::vector<CleanImage>> FindCleanImages(const std::filesystem::path& root,
                                                        const std::string& glob) {
  ASSIGN_OR_RETURN(const FileTree tree, FileTree::Open(root));
  const bool is_imed = std::ranges::any_of(tree.listing().files, [](const ListedFile& file) {
    return ("/" + file.name).contains("/endoscope1/L/") ||
           ("/" + file.name).ends_with("/endoscope1.mp4");
  });
  std::vector<CleanImage> images;
  if (is_imed) {
    ReferenceSource source;
    source.set_path(root);
    ASSIGN_OR_RETURN(const Layout layout, FindLayout(source, IsImageName));
    ASSIGN_OR_RETURN(images, FindImedImages(layout, glob));
  } else {
    ASSIGN_OR_RETURN(images, FindPlainImages(tree, glob));
  }
  if (images.empty())
    return MakeInputError(root.string(), ": found no PNG, JPEG, BMP or TIFF image",
                          glob.empty() ? "" : " that matches --glob");
  return images;
}

}  // namespace endoeval
