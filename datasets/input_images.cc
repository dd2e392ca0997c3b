#include "datasets/input_images.h"

namespace endoeval {

absl::StatusOr<InputImages::NamedImages> InputImages::FindImages(const std::string& sequence_name) {
  if (!directory_.empty()) {
    const std::filesystem::path path = std::filesystem::path(directory_) / sequence_name;
    std::error_code error;
    const bool is_flat =
        index_.sequences_size() == 1 && !std::filesystem::is_directory(path, error);
    return FindLeftImages(LayoutKind::kPlain, is_flat ? directory_ : path.string(), "*");
  }
  const bool is_depth = kind_ == FrameKind::kDepth;
  if (!layout_) {
    const std::vector<std::string>& extensions =
        GetExtensions(is_depth ? Content::kDepth : Content::kImage);
    ASSIGN_OR_RETURN(layout_, FindLayout(index_.source(), [&](const std::string& name) {
                       return std::ranges::contains(extensions, GetExtension(name));
                     }));
  }
  const auto sequence =
      std::ranges::find(layout_->sequences, sequence_name, &SequenceDirectory::name);
  if (sequence == layout_->sequences.end()) return NamedImages();
  // A novel view is rendered from the other endoscope's video.
  if (layout_->kind != LayoutKind::kPlain)
    return FindLeftImages(layout_->kind, sequence->path, "",
                          is_depth ? "endoscope1" : "endoscope2");
  if (std::error_code error; !is_depth || !std::filesystem::is_directory(sequence->path, error))
    return NamedImages();
  return FindLeftImages(LayoutKind::kPlain, sequence->path, "*_color.*");
}

absl::StatusOr<ImageView<uint8_t>> InputImages::ReadImage(FrameIndex frame_index, Arena& arena) {
  const SequenceInfo& sequence = index_.sequences(frame_index.sequence);
  const auto [entry, is_new] = sequences_.try_emplace(frame_index.sequence);
  auto& [images, next_stack_index] = entry->second;
  if (is_new) {
    ASSIGN_OR_RETURN(images, FindImages(sequence.name()));
  }
  // The frames of a stack are named by their indices, so they are paired by position.
  const std::string& name = sequence.frames(frame_index.frame).name();
  auto image = std::ranges::find(images, name, &NamedImages::value_type::first);
  if (!sequence.has_file_per_frame() && std::ssize(images) == sequence.frames_size()) {
    image = images.begin() + frame_index.frame;
  } else if (image == images.end() && sequence.has_file_per_frame() && FindLastNumber(name)) {
    image = std::ranges::find(images, FindLastNumber(name),
                              [](const auto& other) { return FindLastNumber(other.first); });
  }
  if (image == images.end()) return ImageView<uint8_t>();
  const FrameRef& pixels = image->second.pixels;
  // The first pass over a video or a compressed stack cannot skip frames.
  if (pixels.file->frame_count() > 1) {
    if (pixels.index < next_stack_index) return ImageView<uint8_t>();
    for (; next_stack_index < pixels.index; ++next_stack_index) {
      const Arena::Scope scope(arena);
      RETURN_IF_ERROR(
          AnnotateStatus(pixels.name, pixels.file->Read(next_stack_index, arena)).status());
    }
    ++next_stack_index;
  }
  ASSIGN_OR_RETURN(const TensorView tensor, pixels.Read(arena));
  return AnnotateStatus(pixels.name, ConvertToImage(tensor, arena));
}

}  // namespace endoeval
