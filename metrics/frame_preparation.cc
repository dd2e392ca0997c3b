#include "metrics/frame_preparation.h"

#include <algorithm>

#include "kernels/conversion.h"
#include "metrics/geometry_preparation.h"

namespace endoeval {
namespace {

// The tensors of image files never fail this; a caller's may.
absl::Status CheckTensor(const TensorView& tensor, const ExecutionContext& context) {
  const Size size = tensor.size;
  if (std::min(size.width, size.height) < 1 ||
      std::cmp_greater(std::max(size.width, size.height), kMaxSideLength) ||
      size.pixel_count() > kMaxPixelCount) {
    return MakeInputError("expected sides in [1, ", kMaxSideLength, "] and at most ",
                          kMaxPixelCount, " pixels, got ", FormatSize(size));
  }
  if (tensor.channels < 1 || tensor.channels > 4)
    return MakeInputError("expected 1 to 4 channels, got ", tensor.channels);
  if (tensor.data == nullptr ||
      reinterpret_cast<uintptr_t>(tensor.data) % GetElementSize(tensor.element_type) != 0)
    return MakeInputError("the data pointer is null, or not aligned to the element size");
  if (tensor.device == Device::kCuda && context.gpu() == nullptr)
    return MakeInputError("a GPU tensor needs the cuda back end");
  return absl::OkStatus();
}

// Intersects `mask` with the `region` of `tensor`, which must have the size and device of `like`.
absl::Status ApplyMask(const TensorView& tensor, const TensorView& like, const Rectangle& region,
                       bool excludes, const ExecutionContext& context, ImageView<uint8_t>& mask) {
  RETURN_IF_ERROR(CheckTensor(tensor, context));
  if (tensor.size != like.size)
    return MakeInputError("expected ", FormatSize(like.size), ", got ", FormatSize(tensor.size));
  if (tensor.device != like.device) return MakeInputError("expected the device of the reference");
  ASSIGN_OR_RETURN(
      mask, ConvertToMask(SliceTensor(tensor, region), {.excludes = excludes}, mask, context));
  return absl::OkStatus();
}

absl::StatusOr<PreparedFrame> PrepareDepthFrame(const TensorView& pixels,
                                                const ImageView<uint8_t>& mask,
                                                const v1::Settings& settings,
                                                const ExecutionContext& context) {
  const double scale = settings.has_reference_scale() ? settings.reference_scale() : 1;
  ASSIGN_OR_RETURN(const ImageView<float> depth, ConvertToDepth(pixels, scale, context));
  const DepthRange range{static_cast<float>(settings.min_depth()),
                         static_cast<float>(settings.max_depth())};
  ASSIGN_OR_RETURN(const DepthReference reference,
                   PrepareDepthReference(depth, mask, range, context));
  PreparedFrame frame{.valid_count = reference.valid_pixel_count,
                      .median = reference.median,
                      .size = depth.size,
                      .device = depth.device};
  frame.SetValues(std::span(reference.depth.data, depth.size.pixel_count()));
  return frame;
}

absl::StatusOr<PreparedFrame> PrepareImageFrame(const TensorView& pixels, ImageView<uint8_t> mask,
                                                const std::optional<TensorView>& overlap_mask,
                                                const ScoringOptions& options,
                                                const ExecutionContext& context) {
  ASSIGN_OR_RETURN(ImageView<uint8_t> image, ConvertToImage(pixels, context));
  if (options.settings.downscale() == 2) {
    ASSIGN_OR_RETURN(image, DownscaleImage(image, context));
    ASSIGN_OR_RETURN(mask, DownscaleMask(mask, context));
  }
  if (overlap_mask) {
    RETURN_IF_ERROR(AnnotateStatus(
        options.FormatOption("overlap_mask"),
        ApplyMask(*overlap_mask, MakeTensorView(image), {0, 0, image.size}, false, context, mask)));
  } else if (options.settings.overlap() != "none") {
    return MakeInputError(options.FormatOption("overlap", options.settings.overlap()), " needs ",
                          options.FormatOption("overlap_mask"), "; otherwise use ",
                          options.FormatOption("overlap", "none"));
  }
  PreparedFrame frame{.data = {image.data, 3 * image.size.pixel_count()},
                      .size = image.size,
                      .device = image.device};
  if (mask.data != nullptr) frame.mask = {mask.data, image.size.pixel_count()};
  const int border = options.GetSsimOptions().border;
  ASSIGN_OR_RETURN(frame.inner_valid_count, CountScoredPixels(mask, border, context));
  frame.valid_count = frame.inner_valid_count;
  if (border > 0 && frame.inner_valid_count > 0) {
    ASSIGN_OR_RETURN(frame.valid_count, CountScoredPixels(mask, 0, context));
  }
  return frame;
}

absl::StatusOr<PreparedFrame> PreparePixelReference(FrameKind kind, const ReferenceImage& reference,
                                                    const ScoringOptions& options,
                                                    const ExecutionContext& context) {
  RETURN_IF_ERROR(CheckTensor(reference.pixels, context));
  RETURN_IF_ERROR(ComputeScoredSize(reference.pixels.size, options).status());
  ASSIGN_OR_RETURN(const std::optional<Rectangle> crop, options.ParseCrop());
  const Rectangle region = crop.value_or(Rectangle{0, 0, reference.pixels.size});
  ImageView<uint8_t> mask{nullptr, region.size};
  if (reference.mask)
    RETURN_IF_ERROR(
        AnnotateStatus(options.FormatOption("mask"),
                       ApplyMask(*reference.mask, reference.pixels, region, false, context, mask)));
  if (reference.exclude_mask)
    RETURN_IF_ERROR(AnnotateStatus(
        options.FormatOption("exclude_mask"),
        ApplyMask(*reference.exclude_mask, reference.pixels, region, true, context, mask)));
  const TensorView pixels = SliceTensor(reference.pixels, region);
  if (kind == FrameKind::kImage)
    return PrepareImageFrame(pixels, mask, reference.overlap_mask, options, context);
  if (reference.overlap_mask)
    return MakeInputError(options.FormatOption("overlap_mask"), " applies only to images");
  return PrepareDepthFrame(pixels, mask, options.settings, context);
}

absl::StatusOr<FramePair> PreparePixelPair(FrameKind kind, const PreparedFrame& reference,
                                           const TensorView& tensor, const ScoringOptions& options,
                                           const ExecutionContext& context) {
  RETURN_IF_ERROR(CheckTensor(tensor, context));
  RETURN_IF_ERROR(CheckPredictionSize(kind, tensor.size, reference.size, options));
  if (kind == FrameKind::kDepth) {
    const double scale = options.prediction.has_scale() ? options.prediction.scale() : 1;
    ASSIGN_OR_RETURN(const ImageView<float> depth, ConvertToDepth(tensor, scale, context));
    return FramePair{reference, depth};
  }
  ASSIGN_OR_RETURN(ImageView<uint8_t> image, ConvertToImage(tensor, context));
  if (image.size != reference.size) {
    ASSIGN_OR_RETURN(image, DownscaleImage(image, context));
  }
  return FramePair{reference, image};
}

}  // namespace

absl::StatusOr<PreparedFrame> PrepareReference(FrameKind kind, const ReferenceData& reference,
                                               const ScoringOptions& options,
                                               const ExecutionContext& context) {
  if (const auto* image = std::get_if<ReferenceImage>(&reference); image && HasPixels(kind))
    return PreparePixelReference(kind, *image, options, context);
  if (const auto* trajectory = std::get_if<Trajectory>(&reference);
      trajectory && kind == FrameKind::kTrajectory)
    return PrepareTrajectoryReference(*trajectory, options, context.arena());
  if (const auto* rig = std::get_if<ReferenceRig>(&reference); rig && kind == FrameKind::kMatches)
    return PrepareRigReference(*rig, context.arena());
  return MakeInputError("expected a ", HasPixels(kind)               ? "ReferenceImage"
                                       : kind == FrameKind::kMatches ? "ReferenceRig"
                                                                     : "Trajectory");
}

absl::StatusOr<FramePair> PreparePair(FrameKind kind, const PreparedFrame& reference,
                                      PredictionData prediction, const ScoringOptions& options,
                                      const ExecutionContext& context) {
  if (std::holds_alternative<std::monostate>(prediction) && options.prediction.allow_missing()) {
    if (kind == FrameKind::kImage) return FramePair{reference};
    prediction = Trajectory();
  }
  if (const auto* tensor = std::get_if<TensorView>(&prediction); tensor && HasPixels(kind))
    return PreparePixelPair(kind, reference, *tensor, options, context);
  if (auto* trajectory = std::get_if<Trajectory>(&prediction);
      trajectory && kind == FrameKind::kTrajectory)
    return PrepareTrajectoryPair(reference, std::move(*trajectory), options);
  if (auto* matches = std::get_if<Matches>(&prediction); matches && kind == FrameKind::kMatches)
    return PrepareMatchPair(reference, std::move(*matches), options);
  return MakeInputError("expected ", HasPixels(kind)               ? "a TensorView"
                                     : kind == FrameKind::kMatches ? "Matches"
                                                                   : "a Trajectory");
}

absl::StatusOr<Size> ComputeScoredSize(Size stored_size, const ScoringOptions& options) {
  ASSIGN_OR_RETURN(const std::optional<Rectangle> crop, options.ParseCrop());
  if (crop && (crop->left + crop->size.width > stored_size.width ||
               crop->top + crop->size.height > stored_size.height)) {
    return MakeInputError(options.FormatOption("crop", options.settings.crop()),
                          " exceeds the frame size ", FormatSize(stored_size));
  }
  const Size size = crop ? crop->size : stored_size;
  const int downscale = std::max(1, options.settings.downscale());
  if (size.width % downscale != 0 || size.height % downscale != 0) {
    return MakeInputError(options.FormatOption("downscale", "2"), " needs even sizes, got ",
                          FormatSize(size), crop ? " after " + options.FormatOption("crop") : "");
  }
  const Size scored_size{size.width / downscale, size.height / downscale};
  if (const LpipsArchitecture* architecture =
          FindLpipsArchitecture(options.settings.lpips_network());
      architecture != nullptr &&
      std::min(scored_size.width, scored_size.height) < architecture->GetMinSide()) {
    return MakeInputError("too small for LPIPS: ", architecture->name, " needs sides of at least ",
                          architecture->GetMinSide(), " pixels, got ", FormatSize(scored_size));
  }
  return scored_size;
}

size_t GetLpipsScratchBytes(const v1::Settings& settings, Size size) {
  const LpipsArchitecture* architecture = FindLpipsArchitecture(settings.lpips_network());
  return architecture != nullptr ? architecture->scratch_bytes_per_column * size.width : 0;
}

absl::Status CheckPredictionSize(FrameKind kind, Size size, Size scored_size,
                                 const ScoringOptions& options) {
  if (kind == FrameKind::kDepth) {
    const bool is_transposed =
        (size.width > size.height && scored_size.width < scored_size.height) ||
        (size.width < size.height && scored_size.width > scored_size.height);
    if (!is_transposed) return absl::OkStatus();
    return MakeInputError(
        "got ", FormatSize(size), " for a reference of ", FormatSize(scored_size),
        ": one is landscape and the other portrait. Store arrays as height x width.");
  }
  const int downscale = options.settings.downscale();
  const Size full_size{scored_size.width * downscale, scored_size.height * downscale};
  if (size == scored_size || size == full_size) return absl::OkStatus();
  return MakeInputError("expected ", FormatSize(scored_size),
                        downscale == 2 ? " or " + FormatSize(full_size) : "", ", got ",
                        FormatSize(size));
}

absl::Status CheckDepthUnit(std::vector<double> medians, const ScoringOptions& options) {
  if (options.settings.unit() != "mm" || medians.empty()) return absl::OkStatus();
  const auto middle = medians.begin() + std::ssize(medians) / 2;
  std::ranges::nth_element(medians, middle);
  if (*middle >= 1) return absl::OkStatus();
  return MakeInputError(
      "the reference's median depth is ", *middle, ", but this protocol is in mm. Set ",
      options.FormatOption("reference_scale"), ": 1000 for metres, or 1 if the values are mm.");
}

}  // namespace endoeval
