#include "io/colmap.h"

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/file_tree.h"
#include "base/text.h"

namespace endoeval {
namespace {

// IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME
constexpr size_t kNameColumn = 9;

}  // namespace

bool IsColmapImageList(absl::string_view text) {
  static const LazyRE2 kStartPattern = {
      R"(\A\x{FEFF}?(?:\s*#[^\r\n]*[\r\n])*\s*)"
      R"((?:#\s*IMAGE_ID,\s*QW,\s*QX,\s*QY,\s*QZ,\s*TX,\s*TY,\s*TZ,\s*CAMERA_ID,\s*NAME|)"
      R"(\d+(?:[ \t]+[-+.\deE]+){7}[ \t]+\d+[ \t]+[^\r\n]*\.(?i:png|jpe?g|bmp|tiff?)\s))"};
  return RE2::PartialMatch({text.data(), std::min<size_t>(text.size(), 4096)}, *kStartPattern);
}

absl::StatusOr<Table> ParseColmapImageList(absl::string_view text) {
  Table table{.column_count = 8};
  Cells cells;
  RETURN_IF_ERROR(ForEachLine(text, [&](absl::string_view line, int line_number) -> absl::Status {
    SplitCells(line, ' ', cells);
    if (cells.empty() || absl::StartsWith(cells[0], "#")) return absl::OkStatus();
    // The line after an image line lists its points as triples of numbers. Some tools omit it.
    const bool has_name = cells.size() == kNameColumn + 1 ||
                          (cells.size() > kNameColumn && !ParseNumber(cells[kNameColumn]));
    if (!has_name && (cells.size() % 3 == 0 || cells.size() > kMaxTableColumns))
      return absl::OkStatus();
    const auto make_error = [&] {
      return MakeInputError("line ", line_number,
                            ": expected IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME with the "
                            "frame number in NAME, got '",
                            SanitizeText(line.substr(0, 60)), "'");
    };
    if (!has_name) return make_error();
    const std::optional<double> frame =
        ParseNumber(FindLastNumber(GetStem(cells.back())).value_or(""));
    if (!frame) return make_error();
    if (table.line_numbers.size() == kMaxTableRows)
      return MakeInputError("image count exceeds the maximum of ", kMaxTableRows);
    table.values.push_back(*frame);
    for (const size_t column : {5, 6, 7, 2, 3, 4, 1}) {
      const std::optional<double> value = ParseNumber(cells[column]);
      if (!value) return make_error();
      table.values.push_back(*value);
    }
    table.line_numbers.push_back(line_number);
    return absl::OkStatus();
  }));
  return table;
}

}  // namespace endoeval
