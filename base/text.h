// Formatting and sanitising of user-visible text.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace endoeval {

// "1 frame", "3 frames".
std::string FormatCount(int64_t count, absl::string_view noun);

// "a, b, c, d, e and 12 more".
std::string JoinTruncated(const std::vector<std::string>& items);

// "512 B", "1.5 MB".
std::string FormatByteCount(uint64_t bytes);

// "2027-03-01 12:00:59 UTC".
std::string FormatExactTime(absl::Time time);

bool IsUtf8(absl::string_view text);

// Returns `text` with each control character and each invalid UTF-8 byte replaced by '?', so that
// it is safe in a terminal, a log, XML and a protobuf string. Preserves line feeds if `keep_lines`.
std::string SanitizeText(absl::string_view text, bool keep_lines = false);

// Returns the number of code points.
// REQUIRES: `text` is valid UTF-8.
size_t CountCharacters(absl::string_view text);

}  // namespace endoeval
