#include "io/camera_files.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"

namespace endoeval {

std::string FormatPose(const Pose& pose) {
  const auto& [frame, t, q] = pose;
  return absl::StrFormat("%.0f %.6f %.6f %.6f %.9f %.9f %.9f %.9f\n", frame, t[0], t[1], t[2], q[0],
                         q[1], q[2], q[3]);
}

std::string FormatIntrinsics(const std::map<std::string, Matrix3>& blocks) {
  std::string text;
  for (const auto& [name, k] : blocks) {
    absl::StrAppendFormat(&text, "# %s\n%.10g %.10g %.10g\n0 %.10g %.10g\n0 0 1\n\n", name, k[0],
                          k[1], k[2], k[4], k[5]);
  }
  return text;
}

absl::Status CheckIntrinsics(const std::string& name, const Matrix3& k) {
  if (IsCameraMatrix(k)) return absl::OkStatus();
  return MakeInputError(name, " is not a camera matrix: expected rows fx s cx, 0 fy cy and 0 0 1");
}

absl::StatusOr<std::map<std::string, Matrix3>> ConvertToIntrinsics(const Table& table) {
  std::map<size_t, std::string> blocks;  // By first row. The nearest comment names a block.
  for (const auto& [row, comment] : table.comment_lines) {
    const std::string text = absl::AsciiStrToUpper(absl::StripLeadingAsciiWhitespace(comment));
    for (const char* name : {"K1_L", "K1_R", "K2_L", "K2_R"}) {
      if (absl::StartsWith(text, name) && row < table.row_count()) blocks[row] = name;
    }
  }
  for (size_t column = 0; column < table.column_count; ++column)
    RETURN_IF_ERROR(table.RequireNumbers(column));
  if (table.column_count != 3 || table.row_count() != 3 * blocks.size()) {
    return MakeInputError("expected blocks of a '# K1_L' line and three rows of three numbers");
  }
  std::map<std::string, Matrix3> matrices;
  for (const auto& [row, name] : blocks) {
    if (row % 3 != 0) return MakeInputError("the block before ", name, " does not have three rows");
    if (matrices.contains(name)) return MakeInputError("duplicate block ", name);
    std::copy_n(table.GetRow(row).data(), 9, matrices[name].begin());
    RETURN_IF_ERROR(CheckIntrinsics(name, matrices[name]));
  }
  return matrices;
}

}  // namespace endoeval
