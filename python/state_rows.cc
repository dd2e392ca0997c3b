#include "python/state_rows.h"

namespace endoeval::python {

StateRows ExportState(const ScoringState& state) {
  std::vector<PairRow> pairs;
  for (const auto& [id, frame] : state.frames) {
    for (const auto& [condition, scores] : frame.conditions) {
      auto& row = pairs.emplace_back(id.sequence, condition, id.index, frame.is_empty,
                                     frame.reference_median, 0);
      for (const PairScore& score : scores)
        std::get<5>(row).emplace_back(score.values, score.is_blank);
    }
  }
  return {std::move(pairs),
          state.counters | std::views::transform(&WarningCounters::counts) |
              std::ranges::to<std::vector>(),
          state.used_gpu};
}

absl::StatusOr<ScoringState> ImportState(const StateRows& rows, const MetricSet& metric_set) {
  const auto& [pairs, counters, used_gpu] = rows;
  ScoringState state{.used_gpu = used_gpu};
  for (const auto& [sequence, condition, index, is_empty, median, scores] : pairs) {
    if (condition < 0 || condition >= std::ssize(metric_set.conditions()) ||
        scores.size() != metric_set.metrics().size())
      return MakeInputError("the state does not belong to this protocol");
    ScoringState pair_state;
    FrameScores& frame =
        pair_state.frames[{sequence, index}] = {absl::StrCat(index), is_empty, median};
    for (const auto& [values, is_blank] : scores)
      frame.conditions[condition].push_back({values, is_blank});
    RETURN_IF_ERROR(state.Merge(std::move(pair_state)));
  }
  for (const auto& counts : counters) {
    WarningCounters& metric_counters = state.counters.emplace_back();
    for (const auto& [name, count] : counts) metric_counters.Add(name, count);
  }
  return state;
}

}  // namespace endoeval::python
