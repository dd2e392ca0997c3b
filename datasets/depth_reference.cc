#include "datasets/depth_reference.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "datasets/flag_names.h"
#include "datasets/pixel_frames.h"
#include "kernels/conversion.h"
#include "metrics/frame_preparation.h"

namespace endoeval {
namespace {

// The challenge's layout stores mm, and the release's metres.
double GetDefaultScale(LayoutKind layout, const std::string& unit) {
  if (layout == LayoutKind::kChallenge && unit == "m") return 1e-3;
  return layout == LayoutKind::kRelease && unit == "mm" ? 1e3 : 1;
}

class DepthFiles final : public Reference {
 public:
  DepthFiles(ReferenceIndex index, PixelFrames frames) : frames_(std::move(frames)) {
    index_ = std::move(index);
    v1::Settings& settings = *index_.mutable_settings();
    if (!settings.has_reference_scale())
      settings.set_reference_scale(GetDefaultScale(frames_.layout().kind, settings.unit()));
    options_ = {settings, {}, FormatOptionAsFlag};
  }

  void CancelReads() override { frames_.CancelReads(); }

 private:
  absl::StatusOr<PreparedFrame> PrepareFrame(FrameIndex frame_index, Arena& arena) override {
    ASSIGN_OR_RETURN(const ReferenceImage image, frames_.GetFrame(frame_index).Read(arena));
    ASSIGN_OR_RETURN(const PreparedFrame frame,
                     AnnotateStatus(frames_.GetFrame(frame_index).pixels.name,
                                    PrepareReference(FrameKind::kDepth, image, options_, arena)));
    if (frame.valid_count == 0) RETURN_IF_ERROR(RecordValueRange(image.pixels, arena));
    return frame;
  }

  // For GetEmptyReason().
  absl::Status RecordValueRange(const TensorView& pixels, Arena& arena) {
    const Arena::Scope scope(arena);
    ASSIGN_OR_RETURN(const ImageView<float> depth,
                     ConvertToDepth(pixels, options_.settings.reference_scale(), arena));
    float min_value = INFINITY, max_value = -INFINITY;
    for (const float value : std::span(depth.data, depth.size.pixel_count())) {
      if (!std::isfinite(value) || value == 0) continue;
      min_value = std::min(min_value, value);
      max_value = std::max(max_value, value);
    }
    const std::scoped_lock lock(mutex_);
    min_value_ = std::min(min_value_, min_value);
    max_value_ = std::max(max_value_, max_value);
    return absl::OkStatus();
  }

  absl::Status ValidateFrames() const override {
    if (index_.source().has_explicit_scale()) return absl::OkStatus();
    std::vector<double> medians;
    for (const FrameIndex frame_index : ListFrameIndices(index_)) {
      if (const FrameInfo& info = GetFrameInfo(frame_index); info.valid() > 0)
        medians.push_back(info.median());
    }
    return CheckDepthUnit(std::move(medians), options_);
  }

  std::string GetEmptyReason() const override {
    if (min_value_ > max_value_) return "all its values are 0, NaN or infinite";
    const v1::Settings& settings = index_.settings();
    const bool has_masks =
        !index_.source().masks().empty() || !index_.source().exclude_masks().empty();
    return absl::StrCat("its non-zero values range from ", min_value_, " to ", max_value_,
                        ", and depth is valid between ", settings.min_depth(), " and ",
                        settings.max_depth(), settings.unit().empty() ? "" : " ", settings.unit(),
                        ". Check --reference-scale, which is ", settings.reference_scale(),
                        has_masks ? ", and the masks." : ".");
  }

  PixelFrames frames_;
  ScoringOptions options_;
  std::mutex mutex_;
  float min_value_ = INFINITY, max_value_ = -INFINITY;  // Of the frames without a valid pixel.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Reference>> OpenDepthReference(ReferenceIndex index) {
  ASSIGN_OR_RETURN(PixelFrames frames, PixelFrames::Open(Content::kDepth, index));
  return std::make_unique<DepthFiles>(std::move(index), std::move(frames));
}

}  // namespace endoeval
