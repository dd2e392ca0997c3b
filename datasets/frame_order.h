// The order of the frames in a stack, and of files that are named by position.
#pragma once

#include <vector>

#include "absl/strings/string_view.h"
#include "datasets/reference.pb.h"

namespace endoeval {

enum class FrameOrder { kNatural, kLexicographic };

// Compares digit runs numerically: "2_1" sorts before "2_10" and "10_1".
bool IsNaturallyBefore(absl::string_view a, absl::string_view b);

// Returns the frame indices of `sequence`, sorted by name. Frames from a stack retain the stack's
// order.
std::vector<int> SortFrames(const SequenceInfo& sequence, FrameOrder order);

// Returns the global indices of all frames (see ListFrameIndices), sorted by sequence and then by
// frame.
std::vector<int> SortFrames(const ReferenceIndex& reference, FrameOrder order);

}  // namespace endoeval
