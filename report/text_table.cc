#include "report/text_table.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace endoeval {
namespace {

std::string EscapeCsv(std::string text) {
  const absl::string_view trimmed = absl::StripLeadingAsciiWhitespace(text);
  if (!trimmed.empty() && absl::StrContains("=+-@", trimmed[0])) text.insert(0, "'");
  if (text.find_first_of("\",;") == std::string::npos) return text;
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

using Replacements = std::vector<std::pair<std::string, std::string>>;

Replacements ListLatexReplacements() {
  Replacements replacements = {{"\\", "\\textbackslash{}"},
                               {"^", "\\textasciicircum{}"},
                               {"~", "\\textasciitilde{}"},
                               {"<", "\\textless{}"},
                               {">", "\\textgreater{}"},
                               {"|", "\\textbar{}"},
                               {"[", "{[}"},
                               {"*", "{*}"},
                               {"--", "-{}-{}"},
                               {"²", "$^2$"},
                               {"³", "$^3$"},
                               {"°", "$^\\circ$"}};
  for (const char c : std::string_view("{}$&#%_")) replacements.push_back({{c}, {'\\', c}});
  // pdfLaTeX has these characters only as math symbols.
  for (const absl::string_view symbol : absl::StrSplit(
           "↑:uparrow ↓:downarrow ≤:leq ≥:geq ≈:approx α:alpha β:beta γ:gamma δ:delta ε:epsilon "
           "ζ:zeta η:eta θ:theta ι:iota κ:kappa λ:lambda μ:mu ν:nu ξ:xi π:pi ρ:rho σ:sigma τ:tau "
           "υ:upsilon φ:phi χ:chi ψ:psi ω:omega Γ:Gamma Δ:Delta Θ:Theta Λ:Lambda Ξ:Xi Π:Pi "
           "Σ:Sigma Φ:Phi Ψ:Psi Ω:Omega",
           ' ')) {
    const std::pair<std::string, std::string> character_and_name = absl::StrSplit(symbol, ':');
    replacements.emplace_back(character_and_name.first, "$\\" + character_and_name.second + "$");
  }
  return replacements;
}

std::string FormatLatexCell(const Cell& cell, bool is_heading) {
  static const Replacements replacements = ListLatexReplacements();
  const std::string text = cell.is_number && !is_heading
                               ? absl::StrReplaceAll(cell.text, {{"±", "$\\pm$"}})
                               : absl::StrReplaceAll(SanitizeText(cell.text), replacements);
  return cell.is_best ? "\\textbf{" + text + "}" : text;
}

std::string FormatMarkdownCell(const Cell& cell, bool is_heading) {
  const std::string text =
      cell.is_number && !is_heading ? cell.text : EscapeMarkdown(SanitizeText(cell.text));
  return cell.is_best ? "**" + text + "**" : text;
}

// Returns `text` on one line between `prefix` and `suffix`, or "" if `text` is empty.
std::string EncloseText(const char* prefix, const std::string& text, const char* suffix) {
  return text.empty() ? "" : prefix + SanitizeText(text) + suffix;
}

// Returns the escaped CSV fields of table.rows[row_index].
std::vector<std::string> ListCsvFields(const TextTable& table, size_t row_index) {
  std::vector<std::string> fields;
  for (size_t i = 0; i < table.rows[row_index].size(); ++i) {
    const Cell& cell = table.rows[row_index][i];
    const std::vector<std::string> names =
        i < table.columns.size() ? table.columns[i].data_names : std::vector<std::string>();
    std::vector<std::string> data = row_index == 0 ? names : cell.data;
    if (data.empty()) data = {cell.text};
    data.resize(std::max<size_t>(names.size(), 1));
    for (const std::string& field : data)
      fields.push_back(cell.is_number ? field : EscapeCsv(SanitizeText(field)));
  }
  return fields;
}

}  // namespace

Cell MakeNumberCell(std::string text, std::vector<std::string> data) {
  Cell cell(std::move(text));
  cell.is_number = true;
  cell.data = std::move(data);
  return cell;
}

TextTable TextTable::PrepareForDisplay() const {
  TextTable table{std::vector<std::vector<Cell>>(rows.size()), {}, group_starts, {}, title, note};
  for (size_t i = 0; !rows.empty() && i < rows[0].size(); ++i) {
    const ColumnOptions options = i < columns.size() ? columns[i] : ColumnOptions();
    bool has_value = false, has_number = false;
    for (const auto& row : rows | std::views::drop(1)) {
      if (i >= row.size()) continue;
      has_value |= !row[i].text.empty() && row[i].text != "-";
      has_number |= row[i].is_number;
    }
    if (options.is_optional && !has_value) continue;
    table.columns.push_back(options);
    for (const auto& [row, copy] : std::views::zip(rows, table.rows))
      copy.push_back(i < row.size() ? row[i] : Cell(""));
    table.rows[0].back().is_number = has_number;
  }
  return table;
}

std::string TextTable::FormatText() const {
  TextTable table = PrepareForDisplay();
  std::vector<size_t> widths(table.columns.size());
  for (size_t i = 0; i < widths.size(); ++i) {
    const bool has_best =
        std::ranges::any_of(table.rows, [&](const auto& row) { return row[i].is_best; });
    for (auto& row : table.rows) {
      row[i].text = SanitizeText(row[i].text) + (row[i].is_best ? "*" : (has_best ? " " : ""));
      widths[i] = std::max(widths[i], CountCharacters(row[i].text));
    }
  }
  std::string output = EncloseText("", title, "\n\n");
  for (const auto& row : table.rows) {
    std::string line;
    for (const auto& [cell, heading, width] : std::views::zip(row, table.rows[0], widths)) {
      const std::string padding(width - CountCharacters(cell.text), ' ');
      absl::StrAppend(&line, heading.is_number ? padding + cell.text : cell.text + padding, "  ");
    }
    absl::StrAppend(&output, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return output + EncloseText("\n", note, "\n");
}

std::string TextTable::FormatCsv() const {
  if (rows.empty()) return "";
  const std::vector<std::string> names = ListCsvFields(*this, 0);
  std::vector<size_t> order(names.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) {
    return std::ranges::find(leading_data_names, names[i]) - leading_data_names.begin();
  });
  std::string output;
  for (size_t row_index = 0; row_index < rows.size(); ++row_index) {
    std::vector<std::string> fields = ListCsvFields(*this, row_index);
    fields.resize(names.size());
    const auto append_field = [&](std::string* line, size_t i) { line->append(fields[i]); };
    absl::StrAppend(&output, absl::StrJoin(order, ",", append_field), "\r\n");
  }
  return output;
}

std::string TextTable::FormatMarkdown() const {
  const TextTable table = PrepareForDisplay();
  std::string output = EncloseText("", EscapeMarkdown(title), "\n\n");
  for (const auto& [row_index, row] : std::views::enumerate(table.rows)) {
    for (const Cell& cell : row)
      absl::StrAppend(&output, "| ", FormatMarkdownCell(cell, row_index == 0), " ");
    output += "|\n";
    if (row_index > 0) continue;
    for (const Cell& heading : row) output += heading.is_number ? "| ---: " : "| --- ";
    output += "|\n";
  }
  return output + EncloseText("\n", EscapeMarkdown(note), "\n");
}

std::string TextTable::FormatLatex() const {
  const TextTable table = PrepareForDisplay();
  std::string alignments, body;
  for (const auto& [row_index, row] : std::views::enumerate(table.rows)) {
    if (row_index == 1 || group_starts.contains(row_index)) body += "\\midrule\n";
    for (const Cell& cell : row) {
      if (row_index == 0) alignments += cell.is_number ? 'r' : 'l';
      absl::StrAppend(&body, &cell == row.data() ? "" : " & ",
                      FormatLatexCell(cell, row_index == 0));
    }
    body += " \\\\\n";
  }
  // The title is typeset, because it may be the only text that names the metric.
  if (!title.empty())
    body = absl::StrCat("\\multicolumn{", alignments.size(), "}{c}{",
                        FormatLatexCell(title, /*is_heading=*/true), "} \\\\\n\\midrule\n", body);
  return absl::StrCat("\\begin{tabular}{", alignments, "}\n\\toprule\n", body,
                      "\\bottomrule\n\\end{tabular}\n", EncloseText("% ", note, "\n"));
}

const std::vector<std::string>& ListTableFormats() {
  static const std::vector<std::string> formats = {"table", "json", "csv", "markdown", "latex"};
  return formats;
}

std::string FormatTables(const std::string& format, const std::vector<TextTable>& tables) {
  return absl::StrJoin(tables, "\n", [&](std::string* output, const TextTable& table) {
    if (format == "csv") {
      output->append(table.FormatCsv());
    } else if (format == "markdown") {
      output->append(table.FormatMarkdown());
    } else {
      output->append(format == "latex" ? table.FormatLatex() : table.FormatText());
    }
  });
}

std::string EscapeMarkdown(const std::string& text) {
  std::string output;
  for (const char c : text) {
    if (absl::StrContains("\\`*_[]<>|&~@#$!", c)) output.push_back('\\');
    output.push_back(c);
  }
  return output;
}

std::string EscapeMarkup(const std::string& text) {
  return absl::StrReplaceAll(
      SanitizeText(text, /*keep_lines=*/true),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

}  // namespace endoeval
