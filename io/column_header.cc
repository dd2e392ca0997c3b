#include "io/column_header.h"

#include <re2/re2.h>

#include <algorithm>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace endoeval {
namespace {

constexpr size_t kUnassigned = SIZE_MAX;
constexpr size_t kMaxWordCount = kMaxTableColumns + 16;

auto CompilePatterns(const std::vector<std::string>& patterns) {
  std::vector<std::unique_ptr<const RE2>> compiled;
  compiled.reserve(patterns.size());
  for (const std::string& pattern : patterns) compiled.push_back(std::make_unique<RE2>(pattern));
  return compiled;
}

bool MatchesAny(const std::string& name, const std::vector<std::unique_ptr<const RE2>>& patterns) {
  return std::ranges::any_of(patterns,
                             [&](const auto& pattern) { return RE2::FullMatch(name, *pattern); });
}

// Returns `text` in lower case, with one name per column and without units or markup.
std::string NormalizeNames(absl::string_view text) {
  struct Rewrite {
    LazyRE2 pattern;
    const char* replacement;
  };
  static const Rewrite kRewrites[] = {
      // quat(wxyz), t_xyz, position (x, y, z).
      {{R"(\b(?:q|quat[a-z]*|rotation|orientation)(?:_?([wx])([xy])([yz])([zw])\b|\s*\(([wx])[ ,]*([xy])[ ,]*([yz])[ ,]*([zw])\)))"},
       R"(q\1\5 q\2\6 q\3\7 q\4\8)"},
      {{R"(\b(?:t|pos[a-z]*|trans[a-z]*)(?:_?xyz\b|\s*\(x[ ,]*y[ ,]*z\)))"}, "tx ty tz"},
      // Units: (mm), [px], _m, /mm.
      {{R"(\s*[(\[][a-zµμ°/^0-9]*[)\]]|[_/](mm|cm|m|px|deg|rad)\b)"}, ""},
      // <tx>, `tx`, 2:tx, and a full stop.
      {{R"([<>`]|\.\s*$)"}, ""},
      {{R"((^|[\s,])\d+:([a-z]))"}, R"(\1\2)"}};
  std::string names = absl::AsciiStrToLower(text);
  for (const auto& [pattern, rewrite] : kRewrites) RE2::GlobalReplace(&names, *pattern, rewrite);
  return names;
}

// Returns the candidate headers in `line`: the substrings between delimiters, first with and then
// without brackets as delimiters.
std::vector<std::string> SplitIntoClauses(const std::string& line) {
  const std::string text = NormalizeNames(line);
  std::vector<std::string> clauses;
  for (const char* delimiters : {":=#()[]", ":=#"}) {
    for (const absl::string_view clause :
         absl::StrSplit(text, absl::ByAnyChar(delimiters), absl::SkipWhitespace())) {
      if (!std::ranges::contains(clauses, clause)) clauses.emplace_back(clause);
    }
  }
  return clauses;
}

// Returns the cells of `clause` if there are `column_count` of them, and otherwise an empty vector.
std::vector<std::string> SplitIntoColumns(absl::string_view clause, size_t column_count) {
  Cells cells;
  for (const char separator : {';', '\t', ',', ' '}) {
    SplitCells(clause, separator, cells);
    while (cells.size() > column_count && cells.back().empty()) cells.pop_back();
    if (cells.size() == column_count + 1 && cells[0].empty()) cells.erase(cells.begin());
    if (cells.size() == column_count) break;
  }
  std::vector<std::string> names;
  if (cells.size() != column_count) return names;
  for (const absl::string_view cell : cells)
    std::ranges::replace(names.emplace_back(cell), ' ', '_');
  return names;
}

}  // namespace

ColumnSchema::ColumnSchema(const std::vector<ColumnLayout>& layouts,
                           const std::vector<std::string>& index_patterns,
                           const std::string& unrelated_pattern, std::string example_header)
    : index_patterns_(CompilePatterns(index_patterns)),
      unrelated_patterns_(CompilePatterns({unrelated_pattern})),
      example_header_(std::move(example_header)) {
  for (const ColumnLayout& layout : layouts) {
    layouts_.push_back(CompilePatterns(layout.field_patterns));
    is_positional_.push_back(layout.is_positional);
  }
}

ColumnSchema::~ColumnSchema() = default;

bool ColumnSchema::IsKnownName(const std::string& name) const {
  return MatchesAny(name, index_patterns_) || MatchesAny(name, unrelated_patterns_) ||
         std::ranges::any_of(layouts_,
                             [&](const Patterns& fields) { return MatchesAny(name, fields); });
}

// Returns the header for the first layout in which each field matches exactly one of `names`.
std::optional<ColumnHeader> ColumnSchema::MatchNames(const Names& names) const {
  for (size_t layout = 0; layout < layouts_.size(); ++layout) {
    const Patterns& fields = layouts_[layout];
    ColumnHeader header{layout, std::vector(fields.size(), kUnassigned), {}};
    std::vector<size_t> other_columns;
    size_t match_count = 0;
    for (size_t column = 0; column < names.size(); ++column) {
      const auto matches_name = [&](const auto& pattern) {
        return RE2::FullMatch(names[column], *pattern);
      };
      const auto first_match = std::ranges::find_if(fields, matches_name);
      if (first_match == fields.end()) {
        other_columns.push_back(column);
        continue;
      }
      const size_t field = is_positional_[layout] ? match_count : first_match - fields.begin();
      if (++match_count <= fields.size() && matches_name(fields[field]))
        header.field_columns[field] = column;
    }
    if (match_count != fields.size() || std::ranges::contains(header.field_columns, kUnassigned))
      continue;

    for (const auto& pattern : index_patterns_) {
      for (const size_t column : other_columns) {
        if (RE2::FullMatch(names[column], *pattern)) header.index_columns.push_back(column);
      }
    }
    header.starts_with_unknown_name =
        !other_columns.empty() && other_columns[0] == 0 && !IsKnownName(names[0]);
    return header;
  }
  return std::nullopt;
}

// The word count of `clause` may differ from `column_count`: "rows of frame tx ty tz qw qx qy qz".
absl::StatusOr<std::optional<ColumnHeader>> ColumnSchema::MatchClause(const std::string& clause,
                                                                      size_t column_count) const {
  const Names cells = SplitIntoColumns(clause, column_count);
  if (std::optional<ColumnHeader> header = MatchNames(cells)) return header;

  Names words = absl::StrSplit(clause, absl::ByAnyChar(" \t,;|\"'()[]{}"), absl::SkipEmpty());
  if (words.size() + 1 == column_count)
    words.insert(words.begin(), "");  // An unnamed first column.
  if (words.size() > kMaxWordCount) return std::nullopt;
  // Among the windows of `column_count` words that match a layout, those with the most known names.
  std::vector<ColumnHeader> best_headers;
  ptrdiff_t max_known_count = 0;
  for (const auto window : words | std::views::slide(column_count)) {
    const Names names(window.begin(), window.end());
    std::optional<ColumnHeader> header = MatchNames(names);
    // The window must not exclude a preceding index name.
    if (!header ||
        (window.data() != words.data() && MatchesAny(window.begin()[-1], index_patterns_)))
      continue;
    const auto known_count =
        std::ranges::count_if(names, [&](const auto& name) { return IsKnownName(name); });
    if (known_count > max_known_count) best_headers.clear();
    max_known_count = std::max(max_known_count, known_count);
    if (known_count == max_known_count) best_headers.push_back(*std::move(header));
  }
  if (best_headers.size() == 1) return best_headers[0];
  if (!best_headers.empty() || MatchNames(words)) {
    return MakeInputError("ambiguous header: the table has ", column_count,
                          " columns, and it is unclear which of them '",
                          SanitizeText(clause.substr(0, 100)),
                          "' names; give each column one name");
  }
  RETURN_IF_ERROR(
      CheckPartialHeader(cells.empty() && words.size() == column_count ? words : cells));
  return std::nullopt;
}

// Accepts `names` if they are a title or arbitrary, and fails if they describe other columns.
// REQUIRES: `names` match no layout.
absl::Status ColumnSchema::CheckPartialHeader(const Names& names) const {
  constexpr int kMinFieldCount = 3;  // Fewer can occur in a sentence.
  Names other_names;
  int field_count = 0;
  for (const std::string& name : names) {
    if (std::ranges::any_of(layouts_,
                            [&](const Patterns& fields) { return MatchesAny(name, fields); })) {
      ++field_count;
    } else if (!name.empty() && !MatchesAny(name, index_patterns_)) {
      other_names.push_back(SanitizeText(name.substr(0, 40)));
    }
  }
  const auto unrelated_count = std::ranges::count_if(
      other_names, [&](const std::string& name) { return MatchesAny(name, unrelated_patterns_); });
  if (field_count + unrelated_count < kMinFieldCount) return absl::OkStatus();
  if (other_names.empty())
    return MakeInputError("ambiguous header: the column order is unclear; use ", example_header_);
  return MakeInputError("ambiguous header: ", JoinTruncated(other_names),
                        " instead of required columns, so the column order is unclear; use ",
                        example_header_);
}

absl::StatusOr<std::optional<ColumnHeader>> ColumnSchema::FindHeader(const Table& table) const {
  std::optional<ColumnHeader> selected_header;
  absl::Status first_error;
  for (const auto& [row, line] : table.comment_lines) {
    if (row > 0 || table.column_count == 0) break;
    for (const std::string& clause : SplitIntoClauses(line)) {
      const absl::StatusOr<std::optional<ColumnHeader>> result =
          MatchClause(clause, table.column_count);
      first_error.Update(result.status());
      const std::optional<ColumnHeader> header = result.value_or(std::nullopt);
      if (!header) continue;
      if (!selected_header) selected_header = header;
      if (selected_header->field_columns == header->field_columns) break;
      return MakeInputError("two header lines specify different column orders; remove one");
    }
  }
  if (!selected_header) RETURN_IF_ERROR(first_error);
  return selected_header;
}

}  // namespace endoeval
