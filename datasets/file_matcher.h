// Maps frames to files by name alone. See "Finding the predictions" in docs/inputs.md.
#pragma once

#include <vector>

#include "base/file_tree.h"
#include "datasets/file_match_options.h"

namespace endoeval {

// The location of one frame under one condition.
struct Slot {
  int file = -1;  // Index into Match::files, or -1 if the frame is missing.
  int index = 0;  // Frame index within a stack.
};

struct MatchedFile {
  int listing_index = 0;      // Index into Listing::files.
  int stack_frame_count = 0;  // Expected frame count of a stack; 0 for a single-frame file.
  int first_position = 0;     // Index into Match::frame_order.
};

struct Match {
  std::vector<MatchedFile> files;  // The matched files, in listing order.
  std::vector<Slot> slots;         // Indexed by frame * condition count + condition.
  // The global indices of all frames, in stack order. A compressed stack must be read in this
  // order.
  std::vector<int> frame_order;

  // Returns the index into Listing::files of each element of `files`.
  std::vector<int> GetListingIndices() const;
};

// Reports all input errors in one status. Matching a listing of only the matched files gives the
// same result.
absl::StatusOr<Match> MatchFiles(const Listing& listing, const ReferenceIndex& reference,
                                 const FileMatchOptions& options);

}  // namespace endoeval
