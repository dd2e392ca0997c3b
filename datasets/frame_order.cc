#include "datasets/frame_order.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace endoeval {
namespace {

// Removes the leading run of digits from `text`, and returns it without leading zeros.
absl::string_view ConsumeNumber(absl::string_view& text) {
  absl::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  digits.remove_prefix(std::min(digits.size(), digits.find_first_not_of('0')));
  return digits;
}

template <class Items>
std::vector<int> SortByName(const Items& items, FrameOrder order) {
  auto indices = std::views::iota(0, items.size()) | std::ranges::to<std::vector<int>>();
  const auto is_before = [&](int a, int b) {
    return order == FrameOrder::kNatural ? IsNaturallyBefore(items[a].name(), items[b].name())
                                         : items[a].name() < items[b].name();
  };
  if (!std::ranges::is_sorted(indices, is_before)) std::ranges::sort(indices, is_before);
  return indices;
}

bool IsStack(const SequenceInfo& sequence) {
  return !sequence.has_file_per_frame() &&
         std::ranges::all_of(std::views::iota(0, sequence.frames_size()),
                             [&](int i) { return sequence.frames(i).name() == absl::StrCat(i); });
}

}  // namespace

bool IsNaturallyBefore(absl::string_view a, absl::string_view b) {
  absl::string_view suffix_a = a, suffix_b = b;
  while (!suffix_a.empty() && !suffix_b.empty()) {
    if (absl::ascii_isdigit(suffix_a[0]) && absl::ascii_isdigit(suffix_b[0])) {
      const absl::string_view number_a = ConsumeNumber(suffix_a),
                              number_b = ConsumeNumber(suffix_b);
      if (number_a != number_b)
        return std::pair(number_a.size(), number_a) < std::pair(number_b.size(), number_b);
    } else if (suffix_a[0] != suffix_b[0]) {
      break;
    } else {
      suffix_a.remove_prefix(1);
      suffix_b.remove_prefix(1);
    }
  }
  return std::pair(suffix_a, a) < std::pair(suffix_b, b);
}

std::vector<int> SortFrames(const SequenceInfo& sequence, FrameOrder order) {
  return SortByName(sequence.frames(), IsStack(sequence) ? FrameOrder::kNatural : order);
}

std::vector<int> SortFrames(const ReferenceIndex& reference, FrameOrder order) {
  std::vector<int> first_indices = {0}, global_indices;
  for (const SequenceInfo& sequence : reference.sequences())
    first_indices.push_back(first_indices.back() + sequence.frames_size());
  for (const int sequence : SortByName(reference.sequences(), order)) {
    for (const int frame : SortFrames(reference.sequences(sequence), order))
      global_indices.push_back(first_indices[sequence] + frame);
  }
  return global_indices;
}

}  // namespace endoeval
