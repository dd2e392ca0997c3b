#include "io/matches.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "io/column_header.h"
#include "io/npy_header.h"
#include "io/numeric_array.h"

namespace endoeval {
namespace {

constexpr Size kSuperGlueImageSize{640, 480};

const ColumnSchema& GetMatchSchema() {
  static const auto* const schema = [] {
    const std::string x = "(x|u|col)", y = "(y|v|row)";
    // x1, u_0, x1_left, x_cam1, kp1_x, xy1_x, c1.
    const auto make_numbered_pattern = [&](const std::string& axis, int image) {
      return std::format(
          R"(([a-z]+[-_.])?{0}([-_.][a-z]+)?[-_.]?{1}([-_.][a-z]+)?|[a-z_]*{1}[-_.]?{0}|{2}_?{1})",
          axis, image, axis == x ? 'c' : 'r');
    };
    // x, xl, src_x, x_left.
    const auto make_unnumbered_pattern = [](const std::string& axis, char letter) {
      return std::format(R"(([a-z]+[-_.])?({0}|{1}[a-z]'?|{1}')([-_.][a-z]{{2,}}|[-_.][ab])?)",
                         axis, letter);
    };
    return new ColumnSchema({{{make_numbered_pattern(x, 1), make_numbered_pattern(y, 1),
                               make_numbered_pattern(x, 2), make_numbered_pattern(y, 2)}},
                             {{make_numbered_pattern(x, 0), make_numbered_pattern(y, 0),
                               make_numbered_pattern(x, 1), make_numbered_pattern(y, 1)}},
                             {{make_unnumbered_pattern(x, 'x'), make_unnumbered_pattern(y, 'y'),
                               make_unnumbered_pattern(x, 'x'), make_unnumbered_pattern(y, 'y')},
                              true}},
                            {"(match_?)?(id|idx|index)"},
                            R"((\w+_)?(scores?|conf|confidence|certainty|distance|d[xyuv])\d?)",
                            "x1 y1 x2 y2");
  }();
  return *schema;
}

// Without a header the first four columns are taken, unless their values show other content.
absl::Status CheckUnnamedColumns(const Table& table) {
  constexpr size_t kMinRowCount = 5;  // Fewer rows are inconclusive.
  if (table.column_count < 4 || (table.row_count() == 4 && table.column_count > 8)) {
    return MakeInputError("expected 4 numbers in a row (x1 y1 x2 y2), got ", table.column_count);
  }
  if (table.column_count == 4 || table.row_count() < kMinRowCount) return absl::OkStatus();
  const auto is_fraction = [&](size_t column) {
    for (size_t row = 0; row < table.row_count(); ++row) {
      if (std::abs(table.GetRow(row)[column]) > 1) return false;
    }
    return true;
  };
  bool is_constant = true;
  for (size_t row = 0; row < table.row_count(); ++row)
    is_constant &= table.GetRow(row)[0] == table.GetRow(0)[0];
  if (!is_constant && !table.IsCounterColumn(0) && is_fraction(0) == is_fraction(1) &&
      is_fraction(1) == is_fraction(2))
    return absl::OkStatus();
  return MakeInputError("ambiguous columns: an index or a score is among the first four of ",
                        table.column_count,
                        "; put x1 y1 x2 y2 first, or "
                        "name the columns in a header");
}

absl::StatusOr<Matches> ConvertToMatches(const Table& table) {
  Matches matches;
  if (table.row_count() == 0) return matches;
  ASSIGN_OR_RETURN(const std::optional<ColumnHeader> header, GetMatchSchema().FindHeader(table));
  if (!header) RETURN_IF_ERROR(CheckUnnamedColumns(table));
  const std::vector<size_t> columns =
      header ? header->field_columns : std::vector<size_t>{0, 1, 2, 3};
  for (const size_t column : columns) RETURN_IF_ERROR(table.RequireNumbers(column));
  matches.pairs.resize(table.row_count());
  for (size_t row = 0; row < matches.pairs.size(); ++row) {
    for (size_t i = 0; i < 4; ++i) {
      const double value = table.GetRow(row)[columns[i]];
      if (!(std::abs(value) < 1e9)) {
        return MakeInputError(table.FormatLocation(row), ": expected a pixel position, got ", value,
                              "; remove such matches");
      }
      matches.pairs[row][i] = static_cast<float>(value);
    }
  }
  return matches;
}

// matches[i] is the index into keypoints1 for keypoints0[i], or -1.
absl::StatusOr<Table> ReadSuperGlueArrays(const NpzArrays& arrays) {
  ASSIGN_OR_RETURN(const NumericArray first, ReadNpzArray(arrays.at("keypoints0")));
  ASSIGN_OR_RETURN(const NumericArray second, ReadNpzArray(arrays.at("keypoints1")));
  ASSIGN_OR_RETURN(const NumericArray indices, ReadNpzArray(arrays.at("matches")));
  const auto has_point_shape = [](const NumericArray& array) {
    return array.values.empty() || (!array.shape.empty() && array.shape.back() == 2);
  };
  if (!has_point_shape(first) || !has_point_shape(second) ||
      first.values.size() != 2 * indices.values.size() || indices.values.size() > kMaxTableRows) {
    return MakeInputError(
        "expected keypoints0, keypoints1 and matches of shapes (N, 2), (M, 2) and (N,), with N up "
        "to ",
        kMaxTableRows, "; got ", FormatShape(first.shape), ", ", FormatShape(second.shape), " and ",
        FormatShape(indices.shape));
  }
  Table table{.column_count = 4};
  for (size_t i = 0; i < indices.values.size(); ++i) {
    const double index = indices.values[i];
    if (index == -1) continue;
    if (!(index >= 0 && 2 * index < static_cast<double>(second.values.size())) ||
        index != std::round(index))
      return MakeInputError("matches[", i, "] = ", index,
                            " is neither -1 nor an index into keypoints1");
    table.values.append_range(std::span(first.values).subspan(2 * i, 2));
    table.values.append_range(std::span(second.values).subspan(2 * static_cast<size_t>(index), 2));
  }
  return table;
}

}  // namespace

absl::StatusOr<Matches> ReadMatches(const FileRegion& region) {
  thread_local Arena arena;
  const Arena::Scope scope(arena);
  ASSIGN_OR_RETURN(const Bytes file, ViewRegion(region, arena));
  NpzArrays arrays;
  if (IsNpz(file)) {
    ASSIGN_OR_RETURN(arrays, ListNpzArrays(region));
  }
  const bool is_superglue =
      arrays.contains("keypoints0") && arrays.contains("keypoints1") && arrays.contains("matches");
  ASSIGN_OR_RETURN(const Table table,
                   is_superglue ? ReadSuperGlueArrays(arrays)
                                : ParseTableFile(region, file, "matches", /*is_reference=*/false));
  ASSIGN_OR_RETURN(Matches matches, ConvertToMatches(table));
  if (is_superglue) matches.default_image_size = kSuperGlueImageSize;
  return matches;
}

}  // namespace endoeval
