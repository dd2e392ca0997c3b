#include "io/text_cells.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace endoeval {
namespace {

absl::string_view StripPadding(absl::string_view cell) {
  const auto is_padding = [](char c) { return c == ' ' || c == '\t' || c == '"'; };
  while (!cell.empty() && is_padding(cell.front())) cell.remove_prefix(1);
  while (!cell.empty() && is_padding(cell.back())) cell.remove_suffix(1);
  return cell;
}

// True for "1.5 2", but not for "1.5" or "lost track".
bool HasSeveralNumbers(absl::string_view cell) {
  return absl::StrContains(cell, ' ') && !absl::ascii_isalpha(cell.front());
}

}  // namespace

absl::Status ForEachLine(absl::string_view text,
                         absl::FunctionRef<absl::Status(absl::string_view, int)> visit) {
  if (absl::StrContains(text, '\0'))
    return MakeInputError("expected UTF-8 text, got UTF-16 or binary data; save it as UTF-8");
  absl::ConsumePrefix(&text, "\xEF\xBB\xBF");
  int line_number = 0;
  for (absl::string_view line : absl::StrSplit(text, absl::StrContains(text, '\n') ? '\n' : '\r')) {
    while (absl::ConsumeSuffix(&line, "\r")) {
    }
    RETURN_IF_ERROR(visit(line, ++line_number));
  }
  return absl::OkStatus();
}

void SplitCells(absl::string_view line, char separator, Cells& cells) {
  cells.clear();
  bool is_quoted = false;
  for (size_t start = 0, i = 0; i <= line.size() && cells.size() <= kMaxTableColumns; ++i) {
    if (i < line.size() && line[i] == '"') is_quoted = !is_quoted;
    if (i < line.size() &&
        (is_quoted || (line[i] != separator && (separator != ' ' || line[i] != '\t'))))
      continue;
    const absl::string_view cell = StripPadding(line.substr(start, i - start));
    if (separator != ' ' || !cell.empty()) cells.push_back(cell);
    start = i + 1;
  }
}

void SplitCells(absl::string_view line, Cells& cells) {
  if (absl::StrContains(line, ';')) {
    SplitCells(line, ';', cells);
    if (cells.size() > 1) return;  // Otherwise the semicolon is quoted.
  }
  // Splitting at tabs alone preserves the empty cells of a spreadsheet.
  const bool has_tabs = absl::StrContains(line, '\t');
  if (has_tabs) SplitCells(line, '\t', cells);
  if (!has_tabs || std::ranges::any_of(cells, HasSeveralNumbers)) SplitCells(line, ' ', cells);
  if (!absl::StrContains(line, ',')) return;
  const auto has_separating_comma = [](absl::string_view cell) {
    return absl::StartsWith(cell, ",") || absl::EndsWith(cell, ",") ||
           cell.find(',') != cell.rfind(',');
  };
  if (cells.size() == 1 || std::ranges::any_of(cells, has_separating_comma))
    SplitCells(line, ',', cells);
}

std::optional<double> ParseNumber(absl::string_view cell) {
  absl::ConsumePrefix(&cell, "+");
  double value = 0;
  const auto [end, error] = std::from_chars(cell.begin(), cell.end(), value);
  if (error != std::errc() || end != cell.end()) return std::nullopt;
  return value;
}

}  // namespace endoeval
