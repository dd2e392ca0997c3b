// Numeric tables in delimited text, as programs, editors and spreadsheets write them.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "io/text_cells.h"

namespace endoeval {

inline constexpr size_t kMaxTableRows = 2'000'000;

struct Table {
  size_t column_count = 0;
  // Row-major. A text cell has the last number in its stem ("frame_7.png" is 7), or NaN if there is
  // none. An empty cell is NaN.
  std::vector<double> values;
  std::vector<int> line_numbers;  // One-based line number of each row; empty for an array.
  // Comment, title and header lines, each with the index of the row that follows it.
  std::vector<std::pair<size_t, std::string>> comment_lines;
  struct TextCells {
    size_t count = 0;
    bool has_file_names = false;  // The first cell has an image extension.
    absl::Status error;           // Describes the first cell.
  };
  std::map<size_t, TextCells> text_cells;  // By column.

  size_t row_count() const { return column_count == 0 ? 0 : values.size() / column_count; }
  std::span<const double> GetRow(size_t row) const {
    return {&values[row * column_count], column_count};
  }
  // Returns "line 7" for text, or "row 7" for an array.
  std::string FormatLocation(size_t row) const;

  // Fails if `column` has a cell with text.
  absl::Status RequireNumbers(size_t column) const;

  // True if `column` holds strictly increasing integers, as a row index or a frame number does.
  bool IsCounterColumn(size_t column) const;
};

// Cells are separated by spaces, tabs, commas or semicolons, and may be quoted. A decimal comma is
// accepted if the separator is not a comma. Skips blank lines, comments that start with #, and text
// lines above the first row. Error messages omit the file name.
absl::StatusOr<Table> ParseTable(absl::string_view text);

}  // namespace endoeval
