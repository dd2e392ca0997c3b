#include "server/admin/reference_change.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "datasets/flag_names.h"
#include "datasets/reference.h"

namespace endoeval {
namespace {

// Formats the flags of `settings` that are absent from `other` or have another value there.
std::string FormatDifferentFlags(const v1::Settings& settings, const v1::Settings& other) {
  const std::vector<std::string> other_flags = absl::StrSplit(" " + FormatSettings(other), " --");
  std::vector<std::string> flags = absl::StrSplit(" " + FormatSettings(settings), " --");
  std::erase_if(flags,
                [&](const std::string& flag) { return std::ranges::contains(other_flags, flag); });
  return flags.empty() ? "the default" : "--" + absl::StrJoin(flags, " --");
}

std::string DescribeReference(const ReferenceIndex& index) {
  int frame_count = 0;
  for (const SequenceInfo& sequence : index.sequences()) frame_count += CountFrames(sequence);
  return absl::StrCat(index.digest().substr(0, 12), " (",
                      FormatCount(index.sequences_size(), "sequence"), ", ",
                      FormatCount(frame_count, "frame"), ")");
}

}  // namespace

std::vector<std::string> ListMissingSequences(const ReferenceIndex& before,
                                              const ReferenceIndex& after) {
  std::map<std::string, int> frame_counts;
  for (const SequenceInfo& sequence : after.sequences())
    frame_counts[sequence.name()] = CountFrames(sequence);
  // A single sequence is named after its directory, which may have been renamed.
  if (before.sequences_size() == 1 && after.sequences_size() == 1)
    frame_counts[before.sequences(0).name()] = CountFrames(after.sequences(0));
  std::vector<std::string> missing;
  for (const SequenceInfo& sequence : before.sequences()) {
    const int frame_count = frame_counts[sequence.name()];
    if (frame_count >= CountFrames(sequence)) continue;
    missing.push_back(frame_count == 0
                          ? sequence.name()
                          : absl::StrCat(FormatCount(CountFrames(sequence) - frame_count, "frame"),
                                         " of ", sequence.name()));
  }
  return missing;
}

std::string DescribeReferenceChange(const ReferenceIndex& before, const ReferenceIndex& after,
                                    bool include_digests) {
  std::vector<std::string> changes;
  if (FormatSettings(before.settings()) != FormatSettings(after.settings())) {
    changes.push_back(absl::StrCat(FormatDifferentFlags(after.settings(), before.settings()),
                                   " instead of ",
                                   FormatDifferentFlags(before.settings(), after.settings())));
  }
  if (!include_digests) {
    changes.emplace_back("the organiser's current reference");
  } else if (before.digest() != after.digest()) {
    changes.push_back(absl::StrCat("reference ", DescribeReference(after), " instead of ",
                                   DescribeReference(before)));
  }
  return changes.empty() ? "the same reference and settings" : absl::StrJoin(changes, ", and ");
}

}  // namespace endoeval
