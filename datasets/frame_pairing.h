// Pairs the files of one sequence with its frames, by name: "Pairing" in docs/inputs.md.
#pragma once

#include <cstdint>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "datasets/file_match_options.h"

namespace endoeval {

inline constexpr int kNoFrame = -1;

struct Pairing {
  enum class Ambiguity { kNone, kNumberOrPosition, kFrameOrder };

  std::vector<int> frames;  // For each stem, the index of its frame, or kNoFrame.
  Ambiguity ambiguity = Ambiguity::kNone;
  int unpaired_count = 0;  // Stems that match no frame, or the frame of an earlier stem.
};

// `sequence` and `options` must outlive the pairer. Immutable, and so thread-safe.
class FramePairer {
 public:
  FramePairer(const SequenceInfo& sequence, const FileMatchOptions& options);

  // Applies the first rule that pairs all `stems` or, for error reporting, the rule with the fewest
  // errors.
  Pairing PairStems(std::span<const absl::string_view> stems) const;

  // Returns true if --frame-order is unset and the natural and lexicographic orders differ.
  bool IsOrderAmbiguous() const;

 private:
  int FindByStem(absl::string_view stem) const;
  int FindByNumber(absl::string_view stem) const;
  int FindByPrefix(absl::string_view stem) const;
  int FindByPosition(absl::string_view stem) const;

  const SequenceInfo& sequence_;
  const FileMatchOptions& options_;
  absl::flat_hash_map<absl::string_view, int> frames_by_stem_, frames_by_number_;
  std::vector<int> frames_by_position_;
};

}  // namespace endoeval
