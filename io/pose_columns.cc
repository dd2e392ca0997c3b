#include "io/pose_columns.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>
#include <set>

#include "io/column_header.h"

namespace endoeval {
namespace {

// Layouts from this index on number the quaternion components, and do not identify w.
constexpr size_t kFirstNumberedLayout = 4;

// `components` are the patterns of x, y, z and w. `position_format` is the pattern of a translation
// component, with {0} for the axis.
ColumnLayout MakeQuaternionLayout(const std::array<std::string, 4>& components,
                                  const char* position_format) {
  ColumnLayout layout{{components.begin(), components.end()}};
  for (const char axis : {'x', 'y', 'z'})
    layout.field_patterns.push_back(std::vformat(position_format, std::make_format_args(axis)));
  return layout;
}

// T00 to T23, or r11 to r33 with tx, ty and tz.
ColumnLayout MakeMatrixLayout(int first_index) {
  ColumnLayout layout;
  for (int i = 0; i < 12; ++i) {
    const int row = i / 4 + first_index, column = i % 4 + first_index;
    layout.field_patterns.push_back(std::format("(?:[a-z]+_?){}_?{}", row, column));
    if (i % 4 == 3) layout.field_patterns.back() += std::format("|t?_?{}|t_?{}", "xyz"[i / 4], row);
  }
  return layout;
}

const ColumnSchema& GetPoseSchema() {
  static const auto* const schema = [] {
    // qx, rot_x, pose.orientation.x, x_quat, qi.
    const auto make_component_pattern = [](char axis, const char* aliases) {
      return std::format(
          R"((.*[_.])?(q|r|quat[a-z]*|rot[a-z]*|ori[a-z]*)[_.]?{0}|{0}[_.](q|rot|ori).*|{1})", axis,
          aliases);
    };
    const std::array components = {
        make_component_pattern('x', "qi"), make_component_pattern('y', "qj"),
        make_component_pattern('z', "qk"), make_component_pattern('w', "w|qr|q0")};
    // tx, t_x, pos.x, translation_x, x_pos; or, if nothing else ends in an axis, cam_x.
    const char* position_format =
        R"((.*[_.])?(t|p|pos[a-z]*|trans[a-z]*)[_.]?{0}|{0}([_.](t|p|pos.*|trans.*))?)";
    const char* any_position_format = R"((.*[_.])?[tpc]?{0}|{0}[_.].*)";
    return new ColumnSchema(
        {MakeQuaternionLayout(components, position_format),
         MakeQuaternionLayout(components, any_position_format), MakeMatrixLayout(0),
         MakeMatrixLayout(1),
         MakeQuaternionLayout({"q_?0", "q_?1", "q_?2", "q_?3"}, position_format),
         MakeQuaternionLayout({"q_?1", "q_?2", "q_?3", "q_?4"}, position_format)},
        {"frame([_.]?(id|idx|index|no|num|number))?", "t|ts|(time|stamp|sec)[a-z_]*",
         "(image|img|file)?_?(name|path)|image|img|file", "(.*[_.])?(id|idx|index)"},
        R"((.*[_.])?(roll|pitch|yaw|euler.*|angle.*|alpha|beta|gamma|theta|phi|psi|conf|confidence|scores?|valid|weight|state|status|scale|uncertainty|error))",
        "frame tx ty tz qx qy qz qw");
  }();
  return *schema;
}

// Reorders the first four of `columns`, a quaternion in `order`, to x, y, z, w.
void MoveScalarLast(std::vector<size_t>& columns, std::optional<QuaternionOrder> order) {
  if (order == QuaternionOrder::kWxyz)
    std::rotate(columns.begin(), columns.begin() + 1, columns.begin() + 4);
}

// True if predicate(row) holds for every row whose `column_count` values from `first_column` on are
// finite.
template <class Predicate>
bool HoldsForFiniteRows(const Table& table, size_t first_column, size_t column_count,
                        Predicate predicate) {
  for (size_t row = 0; row < table.row_count(); ++row) {
    const std::span<const double> values = table.GetRow(row).subspan(first_column, column_count);
    if (std::ranges::all_of(values, [](double v) { return std::isfinite(v); }) &&
        !predicate(values))
      return false;
  }
  return true;
}

bool HasDistinctNumbers(const Table& table, size_t column) {
  std::set<double> numbers;
  for (size_t row = 0; row < table.row_count(); ++row) {
    if (std::isnan(table.GetRow(row)[column]) || !numbers.insert(table.GetRow(row)[column]).second)
      return false;
  }
  return true;
}

bool IsIncreasing(const Table& table, size_t column) {
  for (size_t row = 1; row < table.row_count(); ++row) {
    if (table.GetRow(row)[column] <= table.GetRow(row - 1)[column]) return false;
  }
  return true;
}

// Returns the first candidate column whose values can identify rows.
absl::StatusOr<std::optional<size_t>> SelectIndexColumn(const Table& table,
                                                        const ColumnHeader& header) {
  const bool is_inferred = header.index_columns.empty() && header.starts_with_unknown_name;
  for (const size_t column : is_inferred ? std::vector<size_t>{0} : header.index_columns) {
    const auto values =
        std::views::iota(size_t{0}, table.row_count()) |
        std::views::transform([&](size_t row) { return table.GetRow(row)[column]; });
    if (const auto text_entry = table.text_cells.find(column);
        text_entry != table.text_cells.end()) {
      if (text_entry->second.count < table.row_count()) return text_entry->second.error;
      if (HasDistinctNumbers(table, column)) return column;
      if (!text_entry->second.has_file_names) continue;
      return MakeInputError(
          "the last numbers of the file names are not unique; add a `frame` column");
    }
    const auto is_first_value = [&](double value) { return value == values[0]; };
    if (column > 0 && table.row_count() > 1 && std::ranges::all_of(values, is_first_value))
      continue;  // A constant, such as camera_id.
    const auto is_fraction = [](double value) { return value > std::floor(value); };
    if (is_inferred && !IsIncreasing(table, column) && std::ranges::any_of(values, is_fraction))
      return MakeInputError(
          "ambiguous first column: if it holds timestamps, name it `timestamp`; otherwise move it "
          "to the end");
    return column;
  }
  return std::nullopt;
}

bool HasUnitLength(std::span<const double> q) {
  return std::abs(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3] - 1) < 2e-2;
}

absl::StatusOr<std::vector<size_t>> FindUnnamedQuaternion(const Table& table, size_t first_column,
                                                          std::optional<QuaternionOrder> order) {
  if (!HoldsForFiniteRows(table, first_column + 3, 4, HasUnitLength)) {
    if (HoldsForFiniteRows(table, first_column, 4, HasUnitLength)) {
      return MakeInputError(
          "rows appear to have the quaternion before the translation; add a header that names the "
          "columns, such as frame qw qx qy qz tx ty tz");
    }
    if (first_column == 0 && IsIncreasing(table, 0)) {
      return MakeInputError(
          "expected frame tx ty tz qx qy qz qw, got 7 numbers per row that start with a frame "
          "number or timestamp and do not end in a unit quaternion");
    }
  }
  std::vector<size_t> columns = {first_column + 3, first_column + 4, first_column + 5,
                                 first_column + 6, first_column,     first_column + 1,
                                 first_column + 2};
  MoveScalarLast(columns, order);
  return columns;
}

absl::StatusOr<std::vector<size_t>> FindUnnamedMatrix(const Table& table, size_t first_column) {
  size_t row_stride = 4, column_stride = 1;
  const auto is_homogeneous = [&](std::span<const double> m) {
    const auto get_last_row_value = [&](size_t column) {
      return m[3 * row_stride + column * column_stride];
    };
    return std::abs(get_last_row_value(0)) + std::abs(get_last_row_value(1)) +
               std::abs(get_last_row_value(2)) + std::abs(get_last_row_value(3) - 1) <
           1e-5;
  };
  if (table.column_count - first_column == 16 &&
      !HoldsForFiniteRows(table, first_column, 16, is_homogeneous)) {
    std::swap(row_stride, column_stride);
    if (!HoldsForFiniteRows(table, first_column, 16, is_homogeneous))
      return MakeInputError(
          "invalid 4x4 matrices: expected 0 0 0 1 as the last row of all, or as the last column of "
          "all");
  }
  std::vector<size_t> columns(12);
  for (size_t i = 0; i < 12; ++i)
    columns[i] = first_column + i / 4 * row_stride + i % 4 * column_stride;
  return columns;
}

absl::StatusOr<PoseColumns> FindUnnamedColumns(const Table& table,
                                               const TrajectoryOptions& options) {
  for (size_t column = 0; column < table.column_count; ++column)
    RETURN_IF_ERROR(table.RequireNumbers(column));
  for (const size_t value_count : {7, 12, 16}) {
    if (table.column_count != value_count && table.column_count != value_count + 1) continue;
    const size_t first_column = table.column_count - value_count;
    PoseColumns columns{first_column == 1 ? std::optional<size_t>(0) : std::nullopt, {}};
    ASSIGN_OR_RETURN(columns.transform,
                     value_count == 7
                         ? FindUnnamedQuaternion(table, first_column, options.quaternion_order)
                         : FindUnnamedMatrix(table, first_column));
    return columns;
  }
  return MakeInputError(
      "expected tx ty tz qx qy qz qw or a matrix of 12 or 16 values, optionally preceded by the "
      "frame, got ",
      table.column_count, " numbers per row; other columns require a header");
}

}  // namespace

absl::StatusOr<PoseColumns> FindPoseColumns(const Table& table, const TrajectoryOptions& options) {
  ASSIGN_OR_RETURN(const std::optional<ColumnHeader> header, GetPoseSchema().FindHeader(table));
  if (!header) return FindUnnamedColumns(table, options);
  PoseColumns columns{std::nullopt, header->field_columns};
  ASSIGN_OR_RETURN(columns.index, SelectIndexColumn(table, *header));
  if (header->layout >= kFirstNumberedLayout) {
    if (!options.quaternion_order) {
      return MakeInputError(
          "the quaternion components are numbered, so their order is unclear; pass --",
          options.is_reference ? "reference-" : "", "quaternion-order");
    }
    MoveScalarLast(columns.transform, options.quaternion_order);
  }
  for (const size_t column : columns.transform) RETURN_IF_ERROR(table.RequireNumbers(column));
  return columns;
}

}  // namespace endoeval
