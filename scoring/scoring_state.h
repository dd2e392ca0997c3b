// The scores of the frames added so far, before any averaging.
#pragma once

#include <map>
#include <ranges>

#include "metrics/metric.h"

namespace endoeval {

// Frames are aggregated in this order, whatever the order in which they were added.
struct FrameId {
  std::string sequence;
  int64_t index = 0;  // Within the sequence.

  auto operator<=>(const FrameId&) const = default;
};

// Returns "SEQUENCE/INDEX", for messages.
std::string FormatFrameId(const FrameId& id);

struct FrameScores {
  std::string name;
  bool is_empty = false;  // The reference has nothing to score.
  double reference_median = 0;
  // By the index of the condition: one entry for each metric.
  std::map<int, std::vector<PairScore>> conditions;
};

struct ScoringState {
  std::map<FrameId, FrameScores> frames;
  std::vector<WarningCounters> counters;  // By metric.
  bool used_gpu = false;

  // Adds the scores of `other`. Fails, and changes nothing, if both have the same condition of a
  // frame, or if they disagree about a frame's reference.
  absl::Status Merge(ScoringState other);
};

// Returns a range of the entries of state.frames for each sequence.
inline auto SplitBySequence(const ScoringState& state) {
  return state.frames | std::views::chunk_by([](const auto& a, const auto& b) {
           return a.first.sequence == b.first.sequence;
         });
}

}  // namespace endoeval
