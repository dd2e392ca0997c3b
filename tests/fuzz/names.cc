// Fuzzes file matching, address parsing and SanitizeText(). The input is one byte of options,
// followed by one name per line.
#include "absl/strings/str_split.h"
#include "base/address.h"
#include "base/text.h"
#include "datasets/file_matcher.h"
#include "tests/fuzz/input.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace endoeval;  // NOLINT(google-build-using-namespace)
  if (size == 0) return 0;
  const absl::string_view text = AsText({data + 1, size - 1});
  if (!IsUtf8(SanitizeText(text))) std::abort();
  CheckStatus(Address::Parse(text).status());

  ReferenceIndex index;
  for (int s = 0; s <= (data[0] & 1); ++s) {
    SequenceInfo& sequence = *index.add_sequences();
    sequence.set_name(s == 0 ? "a" : "b");
    for (const char* name : {"f1", "f2"}) sequence.add_frames()->set_name(name);
  }
  FileMatchOptions options{"d", {".npy", ".png"}, {""}, (data[0] & 2) != 0, (data[0] & 4) != 0};
  if (data[0] >= 192) options.glob = "*.npy";
  if ((data[0] & 8) != 0) options.conditions = {"c", "x/1"};
  Listing listing{static_cast<Origin>(data[0] / 16 % 3), {}};
  for (const absl::string_view name : absl::StrSplit(text, '\n'))
    listing.files.push_back({std::string(name), 1});
  const absl::StatusOr<Match> match = MatchFiles(listing, index, options);
  if (!CheckStatus(match.status())) return 0;
  for (const Slot& slot : match->slots) {
    if (slot.file < 0 ? !options.allow_missing
                      : slot.index >= std::max(1, match->files.at(slot.file).stack_frame_count))
      std::abort();
  }
  // The server repeats the matching with only the stored files, and must get the same slots.
  Listing stored_listing{listing.origin, {}};
  for (const int file : match->GetListingIndices())
    stored_listing.files.push_back(listing.files[file]);
  const absl::StatusOr<Match> second_match = MatchFiles(stored_listing, index, options);
  const auto is_same_slot = [](const Slot& a, const Slot& b) {
    return a.file == b.file && a.index == b.index;
  };
  if (!second_match.ok() || !std::ranges::equal(match->slots, second_match->slots, is_same_slot))
    std::abort();
  return 0;
}
