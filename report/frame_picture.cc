#include "report/frame_picture.h"

#include <cmath>
#include <numeric>
#include <opencv2/imgproc.hpp>

#include "absl/strings/escaping.h"
#include "io/codecs.h"
#include "kernels/cpu/depth.h"

namespace endoeval {
namespace {

constexpr int kMaxPictureWidth = 640;
// Larger frames are subsampled before colour mapping, which needs 8 bytes for each pixel.
constexpr int kMaxMappedSideLength = 2 * kMaxPictureWidth;

struct ColorScale {
  float low, high;
  cv::ColormapTypes color_map;
};

absl::StatusOr<std::string> EncodeDataUrl(cv::Mat rgb) {
  if (rgb.cols > kMaxPictureWidth) {
    cv::resize(rgb, rgb, {kMaxPictureWidth, std::max(1, rgb.rows * kMaxPictureWidth / rgb.cols)}, 0,
               0, cv::INTER_AREA);
  }
  ASSIGN_OR_RETURN(const std::vector<uint8_t> jpeg,
                   EncodeJpeg({rgb.data, ElementType::kUint8, {rgb.cols, rgb.rows}, 3}, 88));
  return "data:image/jpeg;base64," + absl::Base64Escape(AsText(jpeg));
}

// NaN, where nothing is scored, is grey.
cv::Mat ApplyColorMap(const std::vector<float>& values, int height, const ColorScale& scale) {
  const double gain = 255 / std::max(double{scale.high} - scale.low, 1e-30);
  cv::Mat levels, colors;
  cv::Mat(values).reshape(1, height).convertTo(levels, CV_8U, gain, -scale.low * gain);
  cv::applyColorMap(levels, colors, scale.color_map);
  cv::cvtColor(colors, colors, cv::COLOR_BGR2RGB);
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i])) colors.ptr<cv::Vec3b>()[i] = {128, 128, 128};
  }
  return colors;
}

// Colour-maps get_value(pixel_index).
template <class GetValue>
absl::StatusOr<Panel> DrawValues(const std::string& title, Size size, const ColorScale& scale,
                                 GetValue get_value) {
  const int stride = (std::max(size.width, size.height) - 1) / kMaxMappedSideLength + 1;
  std::vector<float> values, ramp(256);
  for (int y = 0; y < size.height; y += stride) {
    for (int x = 0; x < size.width; x += stride)
      values.push_back(get_value(static_cast<size_t>(y) * size.width + x));
  }
  const int row_count = (size.height - 1) / stride + 1;
  std::ranges::iota(ramp, 0);
  Panel panel{title, "", "", scale.low, scale.high};
  ASSIGN_OR_RETURN(panel.image_url, EncodeDataUrl(ApplyColorMap(values, row_count, scale)));
  ASSIGN_OR_RETURN(panel.scale_url,
                   EncodeDataUrl(ApplyColorMap(ramp, 1, {0, 255, scale.color_map})));
  return panel;
}

float GetValidDepth(const ImageView<float>& reference, size_t pixel_index) {
  return reference.data[pixel_index] > 0 ? reference.data[pixel_index] : NAN;
}

ColorScale ComputeDepthScale(const ImageView<float>& reference) {
  ColorScale scale{INFINITY, 0, cv::COLORMAP_VIRIDIS};
  for (size_t i = 0; i < reference.size.pixel_count(); ++i) {
    const float depth = reference.data[i];
    scale.low = std::min(scale.low, depth > 0 ? depth : INFINITY);
    scale.high = std::max(scale.high, depth);
  }
  return scale;
}

}  // namespace

absl::StatusOr<Panel> DrawImage(const std::string& title, const ImageView<uint8_t>& rgb) {
  const cv::Mat pixels(rgb.size.height, rgb.size.width, CV_8UC3, const_cast<uint8_t*>(rgb.data));
  ASSIGN_OR_RETURN(std::string url, EncodeDataUrl(pixels));
  return Panel{title, std::move(url)};
}

absl::StatusOr<Panel> DrawReference(FrameKind kind, const FramePair& pair) {
  if (kind == FrameKind::kImage) return DrawImage("Reference", pair.GetViewPair().reference);
  const ImageView<float> depth = pair.GetDepthPair().reference.depth;
  return DrawValues("Reference", depth.size, ComputeDepthScale(depth),
                    [&](size_t i) { return GetValidDepth(depth, i); });
}

absl::StatusOr<std::array<Panel, 2>> DrawPrediction(FrameKind kind, const FramePair& pair,
                                                    const DepthOptions& options,
                                                    const std::string& title_prefix, Arena& arena) {
  std::array<Panel, 2> panels;
  const Size size = pair.reference.size;
  if (kind == FrameKind::kImage) {
    const ViewPair views = pair.GetViewPair();
    const auto get_error = [&](size_t i) {
      const uint8_t *x = views.prediction.data + 3 * i, *y = views.reference.data + 3 * i;
      const int error = std::abs(x[0] - y[0]) + std::abs(x[1] - y[1]) + std::abs(x[2] - y[2]);
      return views.mask.data == nullptr || views.mask.data[i] != 0 ? static_cast<float>(error) / 3
                                                                   : NAN;
    };
    ASSIGN_OR_RETURN(panels[0], DrawImage(title_prefix + "Prediction", views.prediction));
    ASSIGN_OR_RETURN(panels[1], DrawValues(title_prefix + "Mean error, in 8-bit levels", size,
                                           {0, 64, cv::COLORMAP_INFERNO}, get_error));
    return panels;
  }
  const Arena::Scope scope(arena);
  const ImageView<float> depth = pair.GetDepthPair().reference.depth;
  const float* aligned = cpu::ComputeAlignedDepth(pair.GetDepthPair(), options, arena);
  const auto get_error = [&](size_t i) {
    return std::abs(aligned[i] - depth.data[i]) / GetValidDepth(depth, i);
  };
  ASSIGN_OR_RETURN(panels[0],
                   DrawValues(title_prefix + "Aligned prediction", size, ComputeDepthScale(depth),
                              [&](size_t i) { return aligned[i]; }));
  ASSIGN_OR_RETURN(panels[1], DrawValues(title_prefix + "Relative error", size,
                                         {0, 0.5F, cv::COLORMAP_INFERNO}, get_error));
  return panels;
}

}  // namespace endoeval
