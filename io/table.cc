#include "io/table.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <ranges>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/file_tree.h"
#include "base/text.h"
#include "io/frame_file.h"

namespace endoeval {
namespace {

constexpr size_t kMaxCommentLineCount = 1000;

// True for ",0,1,2,3" and "0,1,2,3", which pandas writes above unnamed columns.
bool IsDefaultPandasHeader(std::span<const absl::string_view> cells) {
  if (cells[0].empty()) cells = cells.subspan(1);
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i] != absl::StrCat(i)) return false;
  }
  return cells.size() >= 4;
}

class TableParser {
 public:
  absl::Status AddLine(absl::string_view line, int line_number) {
    if (!table_.line_numbers.empty() && ParsePlainRow(line))
      return AddRow(line_number, row_.size());
    const size_t comment_start = line.find('#');
    if (comment_start != absl::string_view::npos) {
      // A spreadsheet formula error would otherwise be parsed as a comment, which can drop its row.
      for (const char* formula_error :
           {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}) {
        if (absl::StartsWith(line.substr(comment_start), formula_error))
          return MakeInputError("expected a number, got '", formula_error, "' on line ",
                                line_number);
      }
    }
    SplitCells(line.substr(0, comment_start), cells_);
    const auto is_non_empty = [](absl::string_view cell) { return !cell.empty(); };
    if (std::ranges::none_of(cells_, is_non_empty)) {
      if (comment_start != absl::string_view::npos) AddCommentLine(line.substr(comment_start + 1));
      return absl::OkStatus();
    }
    row_.clear();
    text_columns_.clear();
    for (const absl::string_view cell : cells_) {
      const std::optional<double> value = ParseCell(cell);
      if (!value) text_columns_.push_back(row_.size());
      row_.push_back(value.value_or(NAN));
    }
    if (table_.line_numbers.empty() && IsHeaderLine(line)) {
      has_unnamed_index_ |=
          cells_[0].empty() && std::ranges::all_of(cells_ | std::views::drop(1), is_non_empty);
      AddCommentLine(line);
      return absl::OkStatus();
    }
    for (const size_t column : text_columns_) {
      row_[column] =
          ParseNumber(FindLastNumber(GetStem(cells_[column])).value_or("")).value_or(NAN);
      if (table_.text_cells[column].count++ > 0) continue;
      table_.text_cells[column].has_file_names =
          std::ranges::contains(GetExtensions(Content::kImage), GetExtension(cells_[column]));
      table_.text_cells[column].error =
          MakeInputError("expected a number, got '", SanitizeText(cells_[column].substr(0, 40)),
                         "' on line ", line_number);
    }
    size_t filled_count = cells_.size();
    while (cells_[filled_count - 1].empty()) --filled_count;
    const absl::Status status = AddRow(line_number, filled_count);
    return status.ok() || text_columns_.empty() ? status
                                                : table_.text_cells[text_columns_[0]].error;
  }

  Table Finish() && {
    // Spreadsheets add empty columns on the right, and pandas an unnamed row index on the left.
    table_.column_count = column_count_;
    bool has_row_index = has_unnamed_index_ && column_count_ > 1;
    for (size_t row = 0; has_row_index && row < table_.row_count(); ++row)
      has_row_index = table_.GetRow(row)[0] == static_cast<double>(row);
    const size_t first_column = has_row_index ? 1 : 0;
    table_.column_count = filled_column_count_ - std::min(first_column, filled_column_count_);
    if (table_.column_count != column_count_) {
      size_t index = 0;
      std::erase_if(table_.values, [&](double /*value*/) {
        const size_t column = index++ % column_count_;
        return column < first_column || column >= filled_column_count_;
      });
      for (const auto& [column, cells] : std::exchange(table_.text_cells, {}))
        table_.text_cells[column - first_column] = cells;
    }
    return std::move(table_);
  }

 private:
  // True if `line`, parsed into cells_ and row_, is a title or a header: it starts with text and
  // has few numbers.
  bool IsHeaderLine(absl::string_view line) const {
    if (text_columns_.empty())
      return table_.comment_lines.empty() && absl::StrContains(line, ',') &&
             IsDefaultPandasHeader(cells_);
    const auto number_count = std::ranges::count_if(row_, [](double v) { return !std::isnan(v); });
    return std::isnan(row_[0]) && number_count < 4 && 2 * number_count < std::ssize(row_) + 1;
  }

  void AddCommentLine(absl::string_view text) {
    if (table_.comment_lines.size() < kMaxCommentLineCount)
      table_.comment_lines.emplace_back(table_.line_numbers.size(), text.substr(0, 1000));
  }

  std::optional<double> ParseCell(absl::string_view cell) {
    if (cell.empty()) return NAN;
    const bool has_comma = absl::StrContains(cell, ',');
    const std::string normalized = has_comma ? absl::StrReplaceAll(cell, {{",", "."}}) : "";
    if (has_comma) cell = normalized;
    const std::optional<double> value = ParseNumber(cell);
    if (value)
      (has_comma ? has_decimal_comma_ : has_decimal_point_) |= absl::StrContains(cell, '.');
    return value;
  }

  // Fast path: parses a line of numbers with a single separator into row_ in one pass. The general
  // path gives the same result at half the speed. Returns false for any other line.
  bool ParsePlainRow(absl::string_view line) {
    row_.clear();
    char separator = 0;
    for (const char* cursor = line.begin(); row_.size() < kMaxTableColumns; ++cursor) {
      const auto [end, error] = std::from_chars(cursor, line.end(), row_.emplace_back());
      if (error != std::errc()) return false;
      if (end == line.end()) {
        has_decimal_point_ = has_decimal_point_ || absl::StrContains(line, '.');
        return true;
      }
      cursor = end;
      if (separator == 0 && (*cursor == ' ' || *cursor == ',' || *cursor == '\t'))
        separator = *cursor;
      if (*cursor != separator) return false;
    }
    return false;
  }

  // Appends row_, whose cells after the first `filled_count` are empty.
  absl::Status AddRow(int line_number, size_t filled_count) {
    if (has_decimal_point_ && has_decimal_comma_) {
      return MakeInputError("numbers contain both decimal points and commas as of line ",
                            line_number, "; write numbers without thousands separators");
    }
    if (table_.line_numbers.empty()) column_count_ = row_.size();
    if (column_count_ > kMaxTableColumns)
      return MakeInputError("column count exceeds the maximum of ", kMaxTableColumns, " on line ",
                            line_number);
    if (filled_count > column_count_ || row_.size() < filled_column_count_) {
      return MakeInputError(
          "expected ", FormatCount(static_cast<int64_t>(filled_column_count_), "number"),
          " as on the preceding lines, got ", filled_count, " on line ", line_number);
    }
    if (table_.line_numbers.size() == kMaxTableRows)
      return MakeInputError("row count exceeds the maximum of ", kMaxTableRows);
    filled_column_count_ = std::max(filled_column_count_, filled_count);
    row_.resize(column_count_, NAN);
    table_.values.insert(table_.values.end(), row_.begin(), row_.end());
    table_.line_numbers.push_back(line_number);
    return absl::OkStatus();
  }

  Table table_;
  Cells cells_;
  std::vector<double> row_;
  std::vector<size_t> text_columns_;
  size_t column_count_ = 0, filled_column_count_ = 0;
  bool has_decimal_point_ = false, has_decimal_comma_ = false, has_unnamed_index_ = false;
};

}  // namespace

std::string Table::FormatLocation(size_t row) const {
  return line_numbers.empty() ? absl::StrCat("row ", row + 1)
                              : absl::StrCat("line ", line_numbers[row]);
}

absl::Status Table::RequireNumbers(size_t column) const {
  const auto cells = text_cells.find(column);
  return cells == text_cells.end() ? absl::OkStatus() : cells->second.error;
}

bool Table::IsCounterColumn(size_t column) const {
  double previous = -1;
  for (size_t row = 0; row < row_count(); ++row) {
    const double value = GetRow(row)[column];
    if (!(value > previous) || value != std::round(value)) return false;
    previous = value;
  }
  return true;
}

absl::StatusOr<Table> ParseTable(absl::string_view text) {
  TableParser parser;
  RETURN_IF_ERROR(ForEachLine(text, [&](absl::string_view line, int line_number) {
    return parser.AddLine(line, line_number);
  }));
  return std::move(parser).Finish();
}

}  // namespace endoeval
