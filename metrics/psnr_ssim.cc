// Masked PSNR and SSIM, for novel view synthesis.
#include <cmath>

#include "base/text.h"
#include "metrics/diagnosis.h"
#include "metrics/metric_factories.h"

namespace endoeval {
namespace {

void DiagnoseImage(const ViewPair& pair, WarningCounters& counters) {
  int rgb_error = 0, bgr_error = 0, predicted_sum = 0, reference_sum = 0;
  for (const size_t pixel : SamplePixels(pair.reference.size)) {
    if (pair.mask.data != nullptr && pair.mask.data[pixel] == 0) continue;
    const uint8_t *x = pair.prediction.data + 3 * pixel, *y = pair.reference.data + 3 * pixel;
    predicted_sum += x[0] + x[1] + x[2];
    reference_sum += y[0] + y[1] + y[2];
    rgb_error += std::abs(x[0] - y[0]) + std::abs(x[2] - y[2]);
    bgr_error += std::abs(x[2] - y[0]) + std::abs(x[0] - y[2]);
  }
  counters.Add("black", 50 * predicted_sum < reference_sum);
  counters.Add("bgr", 3 * bgr_error < 2 * rgb_error);
}

bool NeedsKernel(const FramePair& pair) {
  return !pair.IsMissing() && pair.reference.valid_count > 0;
}

class PsnrSsimMetric final : public Metric {
 public:
  explicit PsnrSsimMetric(const ScoringOptions& options)
      : Metric(options,
               {
                   {"psnr", "PSNR", "dB", Direction::kHigherIsBetter, 2,
                    "Peak signal-to-noise ratio over the masked pixels; 80 for equal images.", 2e-4,
                    0},
                   {"ssim", "SSIM", "", Direction::kHigherIsBetter, 4,
                    "Structural similarity, the mean over the masked pixels.", 4e-5, 0},
               }) {}

  absl::StatusOr<std::vector<PairScore>> ScoreBatch(std::span<const FramePair> pairs,
                                                    const ExecutionContext& context,
                                                    WarningCounters& counters) const override {
    const auto view_pairs = pairs | std::views::filter(NeedsKernel) |
                            std::views::transform(&FramePair::GetViewPair) |
                            std::ranges::to<std::vector>();
    ASSIGN_OR_RETURN(const std::vector<ViewSums> batch_sums,
                     ComputeViewSums(view_pairs, options().GetSsimOptions(), context));
    auto next_sums = batch_sums.begin();
    std::vector<PairScore> scores;
    for (const FramePair& pair : pairs) {
      counters.Add("missing", pair.IsMissing());
      if (!NeedsKernel(pair)) {
        scores.push_back({{0, 0}});
        continue;
      }
      if (pair.diagnosis != Diagnosis::kNone) {
        counters.Add("sparse", IsSparse(pair.reference));
        DiagnoseImage(pair.GetViewPair(), counters);
      }
      const ViewSums& sums = *next_sums++;
      const double mse =
          sums.squared_error / (255.0 * 255 * 3 * static_cast<double>(pair.reference.valid_count));
      scores.push_back({{-10 * std::log10(mse + 1e-8),
                         sums.ssim / (3 * static_cast<double>(pair.reference.inner_valid_count))}});
    }
    return scores;
  }

  std::vector<std::string> FormatWarnings(const WarningCounters& counters,
                                          int64_t frame_count) const override {
    std::vector<std::string> warnings;
    if (const int64_t count = counters.Get("missing"); count > 0) {
      warnings.push_back(absl::StrCat("no prediction for ", FormatCount(count, "frame"),
                                      options().settings.has_lpips_network()
                                          ? "; each counts as PSNR 0, SSIM 0 and LPIPS 1"
                                          : "; each counts as PSNR 0 and SSIM 0"));
    }
    if (2 * counters.Get("bgr") > frame_count)
      warnings.emplace_back(
          "the predictions fit far better with red and blue swapped; check whether they are BGR");
    if (2 * counters.Get("black") > frame_count)
      warnings.emplace_back(
          "the predictions are nearly black; 8-bit values range to 255, and 16-bit values to "
          "65535");
    if (2 * counters.Get("sparse") > frame_count) {
      warnings.push_back(absl::StrCat(
          "the masks leave under 1% of the pixels in most frames; check ",
          options().FormatOption("mask"), " against ", options().FormatOption("exclude_mask")));
    }
    return warnings;
  }
};

}  // namespace

std::unique_ptr<Metric> CreatePsnrSsimMetric(const ScoringOptions& options) {
  return std::make_unique<PsnrSsimMetric>(options);
}

}  // namespace endoeval
