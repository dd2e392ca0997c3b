#include "base/text.h"

#include <utf8.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace endoeval {
namespace {

// Inclusive ranges in UTF-8: C1 controls, line separators, bidirectional controls, and the
// noncharacters that XML forbids.
constexpr std::pair<std::string_view, std::string_view> kUnsafeRanges[] = {
    {"\xC2\x80", "\xC2\x9F"},
    {"\u2028", "\u202E"},
    {"\u2066", "\u2069"},
    {"\xEF\xBF\xBE", "\xEF\xBF\xBF"}};

}  // namespace

std::string FormatCount(int64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string JoinTruncated(const std::vector<std::string>& items) {
  const auto count = std::ssize(items);
  const auto listed_count = std::min<ptrdiff_t>(count, 5);
  std::string text = absl::StrJoin(items.begin(), items.begin() + listed_count, ", ");
  if (listed_count < count) absl::StrAppend(&text, " and ", count - listed_count, " more");
  return text;
}

std::string FormatByteCount(uint64_t bytes) {
  constexpr std::array kUnits = {"B", "kB", "MB", "GB", "TB"};
  auto value = static_cast<double>(bytes);
  size_t unit = 0;
  for (; value >= 1000 && unit + 1 < kUnits.size(); ++unit) value /= 1000;
  return absl::StrFormat("%.*f %s", unit == 0 ? 0 : 1, value, kUnits[unit]);
}

std::string FormatExactTime(absl::Time time) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S UTC", time, absl::UTCTimeZone());
}

bool IsUtf8(absl::string_view text) { return utf8::is_valid(text.begin(), text.end()); }

std::string SanitizeText(absl::string_view text, bool keep_lines) {
  std::string sanitized(text);
  // utf8::replace_invalid() would replace a whole sequence, and throws on a truncated last one.
  for (auto it = sanitized.begin();
       (it = utf8::find_invalid(it, sanitized.end())) != sanitized.end();)
    *it = '?';
  for (size_t i = 0; i < sanitized.size(); ++i) {
    if (absl::ascii_iscntrl(sanitized[i]) && !(keep_lines && sanitized[i] == '\n'))
      sanitized[i] = '?';
    if (static_cast<uint8_t>(sanitized[i]) < 0xC2) continue;
    for (const auto& [first, last] : kUnsafeRanges) {
      const std::string_view character = std::string_view(sanitized).substr(i, first.size());
      if (character >= first && character <= last) sanitized.replace(i, first.size(), "?");
    }
  }
  return sanitized;
}

size_t CountCharacters(absl::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xC0) != 0x80; });
}

}  // namespace endoeval
