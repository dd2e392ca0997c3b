#include "datasets/frame_pairing.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/file_tree.h"

namespace endoeval {

FramePairer::FramePairer(const SequenceInfo& sequence, const FileMatchOptions& options)
    : sequence_(sequence),
      options_(options),
      frames_by_position_(
          SortFrames(sequence, options.frame_order.value_or(FrameOrder::kNatural))) {
  for (int i = 0; i < sequence.frames_size(); ++i) {
    const std::string& name = sequence.frames(i).name();
    frames_by_stem_[name] = i;
    if (const auto number = FindLastNumber(name)) {
      const auto [entry, is_new] = frames_by_number_.emplace(*number, i);
      if (!is_new) entry->second = kNoFrame;
    }
  }
}

bool FramePairer::IsOrderAmbiguous() const {
  return !options_.frame_order &&
         frames_by_position_ != SortFrames(sequence_, FrameOrder::kLexicographic);
}

int FramePairer::FindByStem(absl::string_view stem) const {
  const auto entry = frames_by_stem_.find(stem);
  return entry == frames_by_stem_.end() ? kNoFrame : entry->second;
}

int FramePairer::FindByNumber(absl::string_view stem) const {
  const auto entry = frames_by_number_.find(FindLastNumber(stem).value_or(""));
  return entry == frames_by_number_.end() ? kNoFrame : entry->second;
}

// Returns the frame with the longest name that `stem` extends by a suffix, such as "_raw_depth".
int FramePairer::FindByPrefix(absl::string_view stem) const {
  int frame = kNoFrame;
  for (size_t end = stem.size(); frame == kNoFrame && end > 0;) {
    end = stem.find_last_of("_-.", end - 1);
    if (end == absl::string_view::npos) break;
    frame = FindByStem(stem.substr(0, end));
  }
  return frame;
}

int FramePairer::FindByPosition(absl::string_view stem) const {
  size_t position = 0;
  const bool is_position = std::ranges::all_of(stem, absl::ascii_isdigit) &&
                           absl::SimpleAtoi(stem, &position) &&
                           position < frames_by_position_.size();
  return is_position ? frames_by_position_[position] : kNoFrame;
}

Pairing FramePairer::PairStems(std::span<const absl::string_view> stems) const {
  enum Rule : int { kStem, kNumber, kPrefix, kPosition, kRuleCount };
  constexpr std::array<int (FramePairer::*)(absl::string_view) const, kRuleCount> kRules = {
      &FramePairer::FindByStem, &FramePairer::FindByNumber, &FramePairer::FindByPrefix,
      &FramePairer::FindByPosition};

  std::array<Pairing, kRuleCount> pairings;
  std::array<ptrdiff_t, kRuleCount> error_counts = {};
  for (int rule = 0; rule < kRuleCount; ++rule) {
    Pairing& pairing = pairings[rule];
    std::vector<bool> is_paired(frames_by_position_.size());
    for (const absl::string_view stem : stems) {
      const int frame = pairing.frames.emplace_back((this->*kRules[rule])(stem));
      pairing.unpaired_count += static_cast<int>(frame == kNoFrame || is_paired[frame]);
      if (frame != kNoFrame) is_paired[frame] = true;
    }
    error_counts[rule] = pairing.unpaired_count;
    if (options_.is_mask) {
      // Extra masks are allowed if names identify the frames, but make positions ambiguous.
      if (rule != kPosition) error_counts[rule] -= std::ranges::count(pairing.frames, kNoFrame);
      error_counts[rule] += std::ranges::count(is_paired, false);
    }
    if (rule == kStem && error_counts[rule] == 0) return std::move(pairing);
  }

  auto rule = std::ranges::min_element(error_counts) - error_counts.begin();
  if (error_counts[kPosition] == 0 && options_.frame_order) rule = kPosition;
  Pairing pairing = pairings[rule];
  if (error_counts[kPosition] > 0 || options_.frame_order) return pairing;
  // Zero-padded stems for unpadded frame numbers may be indices into a sorted list of names.
  const bool may_be_positions =
      rule == kPosition ||
      (!options_.is_mask && std::ranges::any_of(stems, [](absl::string_view stem) {
        return stem.size() > 1 && stem[0] == '0';
      }));
  if (pairing.frames != pairings[kPosition].frames) {
    pairing.ambiguity = Pairing::Ambiguity::kNumberOrPosition;
  } else if (may_be_positions && IsOrderAmbiguous()) {
    pairing.ambiguity = Pairing::Ambiguity::kFrameOrder;
  }
  return pairing;
}

}  // namespace endoeval
