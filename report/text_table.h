// The table model behind the terminal, CSV, Markdown, LaTeX and, through HtmlTable, the pages. Each
// format escapes the cells' text.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace endoeval {

struct Cell {
  std::string text;
  bool is_number = false;  // Program-generated, not user input: right-aligned and not escaped.
  bool is_best = false;    // Bold, or followed by "*" in a terminal.
  // The unrounded CSV fields, one for each of ColumnOptions::data_names. If empty, `text` is used.
  std::vector<std::string> data;
  std::string href, css_class;  // HTML only.

  // NOLINTBEGIN(google-explicit-constructor): allows initializing a row from a list of strings.
  Cell(std::string value) : text(std::move(value)) {}
  Cell(const char* value) : text(value) {}
  // NOLINTEND(google-explicit-constructor)
};

Cell MakeNumberCell(std::string text, std::vector<std::string> data = {});

struct ColumnOptions {
  // The CSV headings, such as "interval_low" and "interval_high". If empty, the heading is used.
  std::vector<std::string> data_names = {};
  // If all its cells are "" or "-", the column appears only in CSV, whose header is stable.
  bool is_optional = false;
  std::string tooltip = {};
  // In HTML, the cells are secondary text in the column that has this heading.
  std::string parent_heading = {};
};

// rows[0] is the header. REQUIRES: no row is longer than the header.
struct TextTable {
  std::vector<std::vector<Cell>> rows;
  std::vector<ColumnOptions> columns = {};  // May be shorter than the header.
  std::set<size_t> group_starts = {};       // Indices of `rows` that have a rule above them.
  // CSV headings that precede all others, in this order.
  std::vector<std::string> leading_data_names = {};
  // Plain text above and below the table: absent from CSV. In LaTeX, `note` is a comment.
  std::string title = {}, note = {};

  // Appends a column with the cell make_cell(item) for each of `items`.
  // REQUIRES: all columns have the same number of items.
  template <class Items, class MakeCell>
  void AddColumn(std::string heading, ColumnOptions options, const Items& items,
                 MakeCell make_cell) {
    rows.resize(1 + std::size(items));
    columns.resize(rows[0].size());
    columns.push_back(std::move(options));
    rows[0].emplace_back(std::move(heading));
    size_t row_index = 0;
    for (const auto& item : items) rows[++row_index].emplace_back(make_cell(item));
  }

  // Returns a copy without the empty optional columns, in which `columns` and all rows are as long
  // as the header, and a heading is_number if any cell below it is.
  TextTable PrepareForDisplay() const;

  std::string FormatText() const;
  // RFC 4180. Text that a spreadsheet would evaluate as a formula gets a leading apostrophe.
  std::string FormatCsv() const;
  std::string FormatMarkdown() const;
  // Returns a booktabs tabular environment.
  std::string FormatLatex() const;
};

// Returns "table", "json", "csv", "markdown" and "latex".
const std::vector<std::string>& ListTableFormats();

// Separates the tables by empty lines. `format` is one of ListTableFormats() other than "json".
std::string FormatTables(const std::string& format, const std::vector<TextTable>& tables);

std::string EscapeMarkdown(const std::string& text);

// Escapes `text` for element content and quoted attributes in HTML, SVG and XML.
std::string EscapeMarkup(const std::string& text);

}  // namespace endoeval
