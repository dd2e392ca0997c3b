#include "scoring/scoring_state.h"

#include <ranges>

namespace endoeval {

std::string FormatFrameId(const FrameId& id) {
  return absl::StrCat(id.sequence, id.sequence.empty() ? "" : "/", id.index);
}

absl::Status ScoringState::Merge(ScoringState other) {
  for (const auto& [id, frame] : other.frames) {
    const auto existing = frames.find(id);
    if (existing == frames.end()) continue;
    for (const int condition : frame.conditions | std::views::keys) {
      if (existing->second.conditions.contains(condition))
        return MakeInputError("frame ", FormatFrameId(id), " was already added");
    }
    if (existing->second.is_empty != frame.is_empty ||
        existing->second.reference_median != frame.reference_median)
      return MakeInputError("frame ", FormatFrameId(id),
                            " was already added with another reference");
  }
  frames.merge(other.frames);
  for (auto& [id, frame] : other.frames) frames[id].conditions.merge(frame.conditions);
  counters.resize(std::max(counters.size(), other.counters.size()));
  for (auto [sum, addend] : std::views::zip(counters, other.counters)) sum.Merge(addend);
  used_gpu |= other.used_gpu;
  return absl::OkStatus();
}

}  // namespace endoeval
