// Splits delimited text into lines and cells.
#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/status.h"

namespace endoeval {

inline constexpr size_t kMaxTableColumns = 64;

using Cells = std::vector<absl::string_view>;

// Calls visit(line, line_number) for each line of UTF-8 `text`, without the byte-order mark and
// line endings, until a call fails. Line numbers start at 1.
absl::Status ForEachLine(absl::string_view text,
                         absl::FunctionRef<absl::Status(absl::string_view, int)> visit);

// Splits `line` at each unquoted `separator`, and strips spaces and quotes. A separator of ' '
// matches any run of spaces and tabs. Stops after kMaxTableColumns + 1 cells. `cells` point into
// `line`.
void SplitCells(absl::string_view line, char separator, Cells& cells);

// Like the above, but detects the separator of `line`: a semicolon, tab, comma or space.
void SplitCells(absl::string_view line, Cells& cells);

// Returns the value of `cell` if all of it is one number. Does not accept a decimal comma.
std::optional<double> ParseNumber(absl::string_view cell);

}  // namespace endoeval
