// The perceptual distance LPIPS, which is scored only if the options have its weights.
#include "kernels/lpips.h"

#include "metrics/metric_factories.h"

namespace endoeval {
namespace {

class LpipsMetric final : public Metric {
 public:
  explicit LpipsMetric(const ScoringOptions& options)
      : Metric(options, {{.name = "lpips",
                          .label = "LPIPS",
                          .direction = Direction::kLowerIsBetter,
                          .decimals = 4,
                          .description = "Learned perceptual distance over the whole frame, with "
                                         "masked pixels black in both images.",
                          .absolute_tolerance = 1e-4,
                          .relative_tolerance = 0}}) {}

  absl::StatusOr<std::vector<PairScore>> ScoreBatch(std::span<const FramePair> pairs,
                                                    const ExecutionContext& context,
                                                    WarningCounters& /*counters*/) const override {
    if (!options().lpips_network)
      return MakeInputError("the LPIPS settings need SetLpipsNetwork()");
    const LpipsRange range =
        options().settings.lpips_range() == "unit" ? LpipsRange::kUnit : LpipsRange::kSigned;
    std::vector<PairScore> scores;
    for (const FramePair& pair : pairs) {
      double distance = 1;
      if (!pair.IsMissing() && pair.reference.valid_count > 0) {
        ASSIGN_OR_RETURN(
            distance, ComputeLpips(*options().lpips_network, pair.GetViewPair(), range, context));
      }
      // NaN would leave the frame out of the mean.
      if (!std::isfinite(distance))
        return MakeInternalError("LPIPS overflowed: the weights are too large");
      scores.push_back({{distance}});
    }
    return scores;
  }
};

}  // namespace

std::unique_ptr<Metric> CreateLpipsMetric(const ScoringOptions& options) {
  return options.settings.has_lpips_network() ? std::make_unique<LpipsMetric>(options) : nullptr;
}

}  // namespace endoeval
