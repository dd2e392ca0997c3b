#include "datasets/views_reference.h"

#include "base/parallel.h"
#include "datasets/flag_names.h"
#include "datasets/overlap.h"
#include "datasets/pixel_frames.h"
#include "metrics/frame_preparation.h"

namespace endoeval {
namespace {

class ViewFiles final : public Reference {
 public:
  ViewFiles(ReferenceIndex index, PixelFrames frames)
      : frames_(std::move(frames)), options_{index.settings(), {}, FormatOptionAsFlag} {
    index_ = std::move(index);
  }

  absl::Status ComputeOverlapMasks() {
    const v1::Settings& settings = options_.settings;
    if (settings.overlap() == "none") return absl::OkStatus();
    for (const FrameIndex frame_index : ListFrameIndices(index_)) {
      const FrameRef& pixels = frames_.GetFrame(frame_index).pixels;
      if (pixels.file->size() == GetStoredSize(frame_index.sequence)) continue;
      return MakeInputError(pixels.name,
                            ": the overlap mask needs one size in a sequence: expected ",
                            FormatSize(GetStoredSize(frame_index.sequence)), ", got ",
                            FormatSize(pixels.file->size()));
    }
    ASSIGN_OR_RETURN(const std::optional<Rectangle> crop, options_.ParseCrop());
    if (crop && (crop->left % settings.downscale() != 0 || crop->top % settings.downscale() != 0)) {
      return MakeInputError("--crop ", settings.crop(),
                            " needs an even LEFT and TOP under --downscale 2 with --overlap");
    }
    overlaps_.resize(index_.sequences_size());
    return ParallelFor(overlaps_.size(), GetCoreCount(),
                       [&](size_t sequence, int /*thread_index*/) {
                         return ComputeOverlap(static_cast<int>(sequence), crop);
                       });
  }

  void CancelReads() override { frames_.CancelReads(); }

 private:
  struct Overlap {
    std::vector<uint8_t> storage;
    TensorView cropped_view;
  };

  Size GetStoredSize(int sequence) const {
    return frames_.GetFrame({sequence, 0}).pixels.file->size();
  }

  absl::Status ComputeOverlap(int sequence, const std::optional<Rectangle>& crop) {
    const int downscale = options_.settings.downscale();
    const Size image_size = GetStoredSize(sequence);
    const Size scored_size{image_size.width / downscale, image_size.height / downscale};
    const OverlapKind kind = options_.settings.overlap() == "geometric" ? OverlapKind::kGeometric
                                                                        : OverlapKind::kBaseline;
    Overlap& overlap = overlaps_[sequence];
    Arena arena;
    ASSIGN_OR_RETURN(const OverlapInputs inputs,
                     ReadOverlapInputs(frames_.layout().sequences[sequence].path,
                                       frames_.layout().kind, image_size, scored_size, arena));
    ASSIGN_OR_RETURN(overlap.storage, ComputeOverlapMask(inputs, kind));
    overlap.cropped_view =
        SliceTensor({overlap.storage.data(), ElementType::kUint8, scored_size},
                    {crop ? crop->left / downscale : 0, crop ? crop->top / downscale : 0,
                     GetFrameSize(GetFrameInfo({sequence, 0}))});
    return absl::OkStatus();
  }

  absl::StatusOr<PreparedFrame> PrepareFrame(FrameIndex frame_index, Arena& arena) override {
    ASSIGN_OR_RETURN(ReferenceImage image, frames_.GetFrame(frame_index).Read(arena));
    if (!overlaps_.empty()) image.overlap_mask = overlaps_[frame_index.sequence].cropped_view;
    return AnnotateStatus(frames_.GetFrame(frame_index).pixels.name,
                          PrepareReference(FrameKind::kImage, image, options_, arena));
  }

  std::string GetEmptyReason() const override {
    return "the masks, the overlap and SSIM's border leave no pixel";
  }

  PixelFrames frames_;
  ScoringOptions options_;
  std::vector<Overlap> overlaps_;  // By sequence; empty under --overlap none.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Reference>> OpenViewsReference(ReferenceIndex index) {
  ASSIGN_OR_RETURN(PixelFrames frames, PixelFrames::Open(Content::kImage, index));
  auto files = std::make_unique<ViewFiles>(std::move(index), std::move(frames));
  RETURN_IF_ERROR(files->ComputeOverlapMasks());
  return files;
}

}  // namespace endoeval
