// Maps the header lines of a table to the columns that a format requires.
#pragma once

#include <memory>
#include <optional>

#include "io/table.h"

namespace re2 {
class RE2;
}

namespace endoeval {

// One naming scheme for the required columns. A pattern is a regular expression for a whole name,
// in lower case and without its unit. A name belongs to the first field whose pattern it matches.
struct ColumnLayout {
  std::vector<std::string> field_patterns;
  // True if the patterns do not distinguish all fields, which must then appear in order.
  bool is_positional = false;
};

struct ColumnHeader {
  size_t layout = 0;                  // An index into the schema's layouts.
  std::vector<size_t> field_columns;  // The column of each field of that layout.
  std::vector<size_t> index_columns;  // Columns with an index name, best first.
  bool starts_with_unknown_name = false;
};

// Thread-safe. Construction compiles the patterns, so reuse each schema.
class ColumnSchema {
 public:
  // `layouts` and `index_patterns` are in order of preference; the latter match the name of a frame
  // number or timestamp column. `unrelated_pattern` matches names that are known not to be fields.
  // `example_header` is a valid header, for error messages.
  ColumnSchema(const std::vector<ColumnLayout>& layouts,
               const std::vector<std::string>& index_patterns, const std::string& unrelated_pattern,
               std::string example_header);
  ~ColumnSchema();

  // Returns the header from the lines above the first row, ignoring units and text around the
  // names, or nullopt if no line names the columns. Fails if two lines conflict, or if a line names
  // the columns but matches no layout. Error messages omit the file name.
  absl::StatusOr<std::optional<ColumnHeader>> FindHeader(const Table& table) const;

 private:
  using Names = std::vector<std::string>;
  using Patterns = std::vector<std::unique_ptr<const re2::RE2>>;

  std::optional<ColumnHeader> MatchNames(const Names& names) const;
  absl::StatusOr<std::optional<ColumnHeader>> MatchClause(const std::string& clause,
                                                          size_t column_count) const;
  absl::Status CheckPartialHeader(const Names& names) const;
  bool IsKnownName(const std::string& name) const;

  std::vector<Patterns> layouts_;
  std::vector<bool> is_positional_;
  Patterns index_patterns_, unrelated_patterns_;
  std::string example_header_;
};

}  // namespace endoeval
