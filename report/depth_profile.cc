#include "report/depth_profile.h"

#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>

#include "kernels/cpu/depth.h"

namespace endoeval {
namespace {

// A bin is the exponent and 4 mantissa bits of a positive float: 3% to 6% wide, in any unit.
constexpr int kBinShift = 19;
constexpr size_t kBinCount = size_t{1} << (31 - kBinShift);

// Larger frames are subsampled to about this many pixels.
constexpr size_t kMaxProfiledPixelCount = size_t{1} << 19;
// Clamping limits that affect no plausible depth.
constexpr float kMinProfiledDepth = 1e-9F, kMaxProfiledDepth = 1e9F;

std::vector<float> SubsamplePixels(const float* pixels, Size size) {
  size_t stride = (size.pixel_count() - 1) / kMaxProfiledPixelCount + 1;
  while (std::gcd(stride, size.width) > 1) ++stride;  // So that all columns are sampled.
  return {std::from_range, std::span(pixels, size.pixel_count()) | std::views::stride(stride)};
}

// The alignment is fitted to the whole frame.
std::vector<float> SubsampleAlignedDepth(const DepthPair& pair, const DepthOptions& options,
                                         Arena& arena) {
  const Arena::Scope scope(arena);
  return SubsamplePixels(cpu::ComputeAlignedDepth(pair, options, arena), pair.reference.depth.size);
}

// Returns the slope of the line that maps `unaligned` to `aligned`; for scale and shift, in the
// domain of the fit. It is not finite if clamping or a constant prediction hides it.
double RecoverSlope(std::span<const float> unaligned, std::span<const float> aligned,
                    const DepthOptions& options) {
  const bool has_shift = options.alignment == Alignment::kScaleShift;
  const bool is_inverse = has_shift && options.is_inverse;
  double n = 0, sum_x = 0, sum_y = 0, sum_xx = 0, sum_xy = 0;
  for (size_t i = 0; i < aligned.size(); ++i) {
    if (aligned[i] <= options.clamp_min || aligned[i] >= options.clamp_max ||
        unaligned[i] < 2 * kMinProfiledDepth || unaligned[i] > kMaxProfiledDepth / 2)
      continue;
    const double x = is_inverse ? 1.0 / unaligned[i] : unaligned[i],
                 y = is_inverse ? 1.0 / aligned[i] : aligned[i];
    n += 1;
    sum_x += x;
    sum_y += y;
    sum_xx += x * x;
    sum_xy += x * y;
  }
  return has_shift ? (n * sum_xy - sum_x * sum_y) / (n * sum_xx - sum_x * sum_x) : sum_y / sum_x;
}

}  // namespace

void DepthProfile::AddFrame(int sequence_index, int frame_index, const DepthPair& pair,
                            const DepthOptions& options, Arena& arena) {
  const ImageView<float>& reference = pair.reference.depth;
  const std::vector<float> depths = SubsamplePixels(reference.data, reference.size);
  std::vector<float> aligned = SubsampleAlignedDepth(pair, options, arena);
  bins_.resize(kBinCount);
  for (size_t i = 0; i < depths.size(); ++i) {
    if (depths[i] <= 0) continue;
    Bin& bin = bins_[std::bit_cast<uint32_t>(depths[i]) >> kBinShift];
    bin.depth_sum += depths[i];
    bin.error_sum += std::abs(aligned[i] - depths[i]) / depths[i];
    bin.pixel_count += 1;
  }
  DepthOptions fit_options = options;
  if (options.alignment == Alignment::kNone) {
    fit_options = {Alignment::kMedian, options.is_inverse, kMinProfiledDepth, kMaxProfiledDepth};
    aligned = SubsampleAlignedDepth(pair, fit_options, arena);
  }
  const std::vector<float> unaligned = SubsampleAlignedDepth(
      pair, {Alignment::kNone, options.is_inverse, kMinProfiledDepth, kMaxProfiledDepth}, arena);
  const double scale = RecoverSlope(unaligned, aligned, fit_options);
  if (std::isfinite(scale)) scales_[{sequence_index, frame_index}] = scale;
}

std::vector<Point> DepthProfile::ListScalePoints(int sequence_index) const {
  std::vector<Point> points;
  for (auto entry = scales_.lower_bound({sequence_index, 0});
       entry != scales_.lower_bound({sequence_index + 1, 0}); ++entry)
    points.push_back({static_cast<double>(entry->first.second), entry->second});
  return points;
}

std::vector<Point> DepthProfile::ListErrorPoints() const {
  double pixel_count = 0;
  for (const Bin& bin : bins_) pixel_count += bin.pixel_count;
  std::vector<Point> points;
  for (const Bin& bin : bins_) {
    if (bin.pixel_count > 0 && bin.pixel_count >= 1e-3 * pixel_count)
      points.push_back({bin.depth_sum / bin.pixel_count, bin.error_sum / bin.pixel_count});
  }
  return points;
}

}  // namespace endoeval
