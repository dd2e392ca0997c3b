#include "datasets/pixel_frames.h"

#include <algorithm>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "datasets/flag_names.h"
#include "io/video.h"
#include "metrics/frame_preparation.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;

struct SequenceFrames {
  SequenceInfo info;
  std::vector<PixelFrame> frames;

  void AddFrame(const std::string& name, FrameRef pixels) {
    FrameInfo& frame = *info.add_frames();
    frame.set_name(name);
    frame.set_width(pixels.file->size().width);
    frame.set_height(pixels.file->size().height);
    frames.push_back({std::move(pixels), {}});
  }
};

bool MatchesFileName(const std::string& glob, const std::string& path) {
  return MatchesGlob(glob, fs::path(path).filename().string());
}

MaskRef MakeMask(FrameRef frame, bool excludes, std::optional<double> threshold = std::nullopt) {
  // Lossy codecs ring around edges, and shift the channels of grey.
  const bool is_lossy = frame.file->is_lossy();
  return {std::move(frame),
          {threshold.value_or(is_lossy ? 127 : 0), excludes, is_lossy ? 64.0 : 0.0}};
}

absl::Status MakeMaskSizeError(const MaskRef& mask, const FrameRef& pixels) {
  return MakeInputError("mask ", mask.frame.name, ": expected ", FormatSize(pixels.file->size()),
                        " as in ", pixels.name, ", got ", FormatSize(mask.frame.file->size()));
}

// Returns "Depth_#" for Depth_0012.
std::string GetNamePattern(absl::string_view stem) {
  std::string pattern;
  for (const char c : stem) {
    if (!absl::ascii_isdigit(c) || !pattern.ends_with('#'))
      pattern.push_back(absl::ascii_isdigit(c) ? '#' : c);
  }
  return pattern;
}

absl::Status CheckUniformNames(const std::vector<FileRegion>& files,
                               const ReferenceSource& source) {
  std::set<std::string> patterns;
  for (size_t i = 0; i < files.size(); ++i) {
    const absl::string_view stem = GetStem(files[i].name);
    patterns.insert(GetNamePattern(stem));
    if (SanitizeText(stem) != stem)
      return MakeInputError(SanitizeText(files[i].name), ": the name is not printable UTF-8");
    if (i > 0 && stem == GetStem(files[i - 1].name)) {
      return MakeInputError(files[i - 1].name, " and ", files[i].name,
                            " are two files for one frame; select one type with --reference-glob");
    }
  }
  if (patterns.size() <= 1 || !source.glob().empty()) return absl::OkStatus();
  return MakeInputError(GetDirectoryName(files[0].name), ": file names have several patterns (",
                        JoinTruncated({patterns.begin(), patterns.end()}),
                        "); select the frames with --reference-glob");
}

// Adds a frame for each file, named by its stem without `suffix`; or the frames of one stack.
absl::Status AddFiles(const std::vector<FileRegion>& files, Content content, bool may_be_stack,
                      absl::string_view suffix, SequenceFrames& sequence) {
  std::vector<std::shared_ptr<FrameFile>> frame_files(files.size());
  RETURN_IF_ERROR(ValidateInParallel(files.size(), [&](size_t i) -> absl::Status {
    ASSIGN_OR_RETURN(
        frame_files[i],
        AnnotateStatus(files[i].name, OpenFrameFile(files[i], {content, may_be_stack, true})));
    return absl::OkStatus();
  }));
  for (size_t i = 0; i < files.size(); ++i) {
    const bool is_stack = frame_files[i]->frame_count() > 1;
    sequence.info.set_has_file_per_frame(!is_stack);
    for (int frame = 0; frame < frame_files[i]->frame_count(); ++frame) {
      sequence.AddFrame(is_stack ? absl::StrCat(frame)
                                 : std::string(absl::StripSuffix(GetStem(files[i].name), suffix)),
                        {files[i].name, frame_files[i], frame});
    }
  }
  return absl::OkStatus();
}

absl::Status AddToolMasks(const fs::path& directory, SequenceFrames& sequence) {
  ASSIGN_OR_RETURN(const std::vector<FileRegion> files,
                   ListFrameFiles(directory, GetExtensions(Content::kMask)));
  if (files.empty() || sequence.frames.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const FileTree tree, FileTree::Open(directory));
  ReferenceIndex sequence_index;
  *sequence_index.add_sequences() = sequence.info;
  ASSIGN_OR_RETURN(std::vector<FrameRef> tool_masks,
                   AnnotateStatus(directory, OpenMasks(tree, sequence_index)));
  for (size_t i = 0; i < tool_masks.size(); ++i) {
    tool_masks[i].name = directory / tool_masks[i].name;
    sequence.frames[i].masks.push_back(MakeMask(std::move(tool_masks[i]), /*excludes=*/true));
  }
  return absl::OkStatus();
}

absl::Status AddVideos(const fs::path& directory, const std::string& endoscope,
                       SequenceFrames& sequence) {
  const fs::path path = directory / (endoscope + ".mp4"),
                 tools_path = directory / (endoscope + "_tools.mp4");
  std::error_code error;
  if (!fs::exists(path, error)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto video, AnnotateStatus(path, OpenStereoVideo(path)));
  for (int i = 0; i < video->frame_count(); ++i)
    sequence.AddFrame(absl::StrFormat("frame_%06d", i), {path, video, i});
  if (!fs::exists(tools_path, error)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto tool_masks, AnnotateStatus(tools_path, OpenStereoVideo(tools_path)));
  if (tool_masks->frame_count() != video->frame_count()) {
    return MakeInputError(tools_path.string(), " has ",
                          FormatCount(tool_masks->frame_count(), "frame"),
                          ", but the video beside it has ", video->frame_count());
  }
  for (int i = 0; i < video->frame_count(); ++i)
    sequence.frames[i].masks.push_back(MakeMask({tools_path, tool_masks, i}, /*excludes=*/true));
  return absl::OkStatus();
}

absl::Status FindFrames(LayoutKind kind, const fs::path& path, Content content,
                        const ReferenceSource& source, SequenceFrames& sequence,
                        const std::string& endoscope = "endoscope1") {
  const bool is_depth = content == Content::kDepth;
  if (kind == LayoutKind::kRelease && !is_depth) return AddVideos(path, endoscope, sequence);
  if (std::error_code error; fs::is_regular_file(path, error)) {
    ASSIGN_OR_RETURN(const auto file, AnnotateStatus(path, OpenFrameFile(MakeFileRegion(path),
                                                                         {content, true, true})));
    for (int i = 0; i < file->frame_count(); ++i)
      sequence.AddFrame(absl::StrCat(i), {path, file, i});
    return absl::OkStatus();
  }
  fs::path directory = path;
  if (kind == LayoutKind::kChallenge) directory /= endoscope + (is_depth ? "/depthL" : "/L");
  if (kind == LayoutKind::kRelease) directory /= "endoscope1_depth";
  ASSIGN_OR_RETURN(std::vector<FileRegion> files,
                   ListFrameFiles(directory, GetExtensions(content)));
  std::erase_if(files, [&](const FileRegion& file) {
    return !MatchesFileName(source.glob(), file.name) ||
           (kind == LayoutKind::kRelease && !file.name.ends_with("_depth.npy"));
  });
  RETURN_IF_ERROR(CheckUniformNames(files, source));
  RETURN_IF_ERROR(AddFiles(files, content, kind == LayoutKind::kPlain && files.size() == 1,
                           kind == LayoutKind::kRelease ? "_depth" : "", sequence));
  if (kind == LayoutKind::kChallenge && !is_depth)
    return AddToolMasks(path / endoscope / "toolL", sequence);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<std::pair<std::string, PixelFrame>>> FindLeftImages(
    LayoutKind kind, const fs::path& directory, const std::string& glob,
    const std::string& endoscope) {
  ReferenceSource source;
  source.set_glob(glob);
  SequenceFrames sequence;
  RETURN_IF_ERROR(FindFrames(kind, directory, Content::kImage, source, sequence, endoscope));
  std::vector<std::pair<std::string, PixelFrame>> images;
  images.reserve(sequence.frames.size());
  for (int i = 0; i < sequence.info.frames_size(); ++i)
    images.emplace_back(sequence.info.frames(i).name(), sequence.frames[i]);
  return images;
}

absl::StatusOr<PixelFrames> PixelFrames::Open(Content content, ReferenceIndex& index) {
  const ReferenceSource& source = index.source();
  const std::vector<std::string>& extensions = GetExtensions(content);
  PixelFrames frames;
  ASSIGN_OR_RETURN(frames.layout_, FindLayout(source, [&](const std::string& name) {
                     return absl::c_linear_search(extensions, GetExtension(name)) &&
                            MatchesFileName(source.glob(), name);
                   }));
  Layout& layout = frames.layout_;
  const char* release_input =
      content == Content::kDepth ? "endoscope1_depth directory" : "endoscope1.mp4";
  std::vector<std::string> skipped_names, without_tool_masks;
  for (const SequenceDirectory& directory : std::exchange(layout.sequences, {})) {
    SequenceFrames sequence;
    sequence.info.set_name(directory.name);
    sequence.info.mutable_labels()->Add(directory.labels.begin(), directory.labels.end());
    RETURN_IF_ERROR(FindFrames(layout.kind, directory.path, content, source, sequence));
    if (sequence.frames.empty()) {
      // The release ships no depth: users compute it for the sequences that they need.
      skipped_names.push_back(directory.name);
      if (layout.kind == LayoutKind::kRelease) continue;
      return MakeInputError(directory.path.string(), " has no ",
                            content == Content::kDepth ? "depth map" : "image",
                            " to score against");
    }
    if (content == Content::kImage && layout.kind != LayoutKind::kPlain &&
        sequence.frames[0].masks.empty() && source.masks().empty() &&
        source.exclude_masks().empty()) {
      if (std::ranges::contains(directory.labels, "tools_present=true")) {
        return MakeInputError(directory.path.string(),
                              " has tools_present in its metadata, but no tool masks; add "
                              "endoscope1_tools.mp4, or leave it out with --select");
      }
      without_tool_masks.push_back(directory.name);
    }
    layout.sequences.push_back(directory);
    *index.add_sequences() = std::move(sequence.info);
    frames.frames_.push_back(std::move(sequence.frames));
  }
  if (layout.sequences.empty()) return MakeInputError(source.path(), " has no ", release_input);
  layout.AddWarning(absl::StrCat("found no ", release_input, " and left out"), skipped_names);
  layout.AddWarning("found no tool masks for", without_tool_masks);
  index.mutable_warnings()->Assign(layout.warnings.begin(), layout.warnings.end());
  RETURN_IF_ERROR(frames.AddUserMasks(source.masks(), false, index));
  RETURN_IF_ERROR(frames.AddUserMasks(source.exclude_masks(), true, index));
  RETURN_IF_ERROR(frames.SetScoredSizes(index));
  const FrameFile* previous_file = nullptr;
  for (const FrameIndex frame_index : ListFrameIndices(index)) {
    const FrameRef& pixels = frames.GetFrame(frame_index).pixels;
    if (std::exchange(previous_file, pixels.file.get()) != pixels.file.get())
      index.add_source_file_ids(GetFileId(pixels.name));
  }
  return frames;
}

absl::Status PixelFrames::SetScoredSizes(ReferenceIndex& index) const {
  const ScoringOptions options{index.settings(), {}, FormatOptionAsFlag};
  for (const FrameIndex frame_index : ListFrameIndices(index)) {
    const FrameRef& pixels = GetFrame(frame_index).pixels;
    const Size size = pixels.file->size();
    for (const MaskRef& mask : GetFrame(frame_index).masks) {
      if (mask.frame.file->size() == size) continue;
      return MakeMaskSizeError(mask, pixels);
    }
    ASSIGN_OR_RETURN(const Size scored_size,
                     AnnotateStatus(pixels.name, ComputeScoredSize(size, options)));
    FrameInfo& info =
        *index.mutable_sequences(frame_index.sequence)->mutable_frames(frame_index.frame);
    info.set_width(scored_size.width);
    info.set_height(scored_size.height);
  }
  return absl::OkStatus();
}

absl::Status PixelFrames::AddUserMasks(const std::string& path, bool excludes,
                                       const ReferenceIndex& index) {
  if (path.empty()) return absl::OkStatus();
  const std::vector<FrameIndex> frame_indices = ListFrameIndices(index);
  ASSIGN_OR_RETURN(const FileTree tree, FileTree::Open(path));
  std::vector<FrameRef> masks;
  if (tree.listing().origin == Origin::kFile) {
    ASSIGN_OR_RETURN(const std::vector<FileRegion> regions, tree.LocateFiles({0}));
    ASSIGN_OR_RETURN(auto file,
                     AnnotateStatus(path, OpenFrameFile(regions[0], {Content::kMask, true})));
    if (file->frame_count() == 1) {
      ASSIGN_OR_RETURN(file, AnnotateStatus(path, DecodeOnce(*file)));
      masks.assign(frame_indices.size(), {path, file, 0});
    }
  }
  if (masks.empty()) {
    ASSIGN_OR_RETURN(masks, AnnotateStatus("masks in " + path, OpenMasks(tree, index)));
  }
  const ReferenceSource& source = index.source();
  const auto threshold =
      source.has_mask_threshold() ? std::optional(source.mask_threshold()) : std::nullopt;
  for (size_t i = 0; i < frame_indices.size(); ++i) {
    frames_[frame_indices[i].sequence][frame_indices[i].frame].masks.push_back(
        MakeMask(std::move(masks[i]), excludes, threshold));
  }
  return absl::OkStatus();
}

absl::StatusOr<ReferenceImage> PixelFrame::Read(Arena& arena) const {
  ReferenceImage image;
  ASSIGN_OR_RETURN(image.pixels, pixels.Read(arena));
  ImageView<uint8_t> intersection;
  for (const MaskRef& mask : masks) {
    ASSIGN_OR_RETURN(const TensorView tensor, mask.frame.Read(arena));
    if (tensor.size != image.pixels.size) return MakeMaskSizeError(mask, pixels);
    ASSIGN_OR_RETURN(intersection,
                     AnnotateStatus("mask " + mask.frame.name,
                                    ConvertToMask(tensor, mask.options, intersection, arena)));
    image.mask = MakeTensorView(intersection);
  }
  return image;
}

void PixelFrame::CancelReads() const {
  pixels.file->CancelReads();
  for (const MaskRef& mask : masks) mask.frame.file->CancelReads();
}

void PixelFrames::CancelReads() const {
  for (const auto& sequence : frames_) {
    for (const PixelFrame& frame : sequence) frame.CancelReads();
  }
}

}  // namespace endoeval
