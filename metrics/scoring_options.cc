#include "metrics/scoring_options.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace endoeval {
namespace {

// Returns -1 for each part that is not an integer in [0, kMaxSideLength].
std::vector<int> ParseLengths(const std::string& text, const char* separators) {
  std::vector<int> lengths;
  for (const absl::string_view part : absl::StrSplit(text, absl::ByAnyChar(separators))) {
    int& length = lengths.emplace_back();
    if (!absl::SimpleAtoi(part, &length) || std::cmp_greater(length, kMaxSideLength)) length = -1;
  }
  return lengths;
}

}  // namespace

std::string FormatOptionAsField(const std::string& name, const std::string& value) {
  return value.empty() ? name : absl::StrCat(name, "=", value);
}

void ScoringOptions::SetLpipsNetwork(std::shared_ptr<const LpipsNetwork> network) {
  settings.set_lpips_network(network->architecture->name);
  settings.set_lpips_sha256(network->sha256);
  lpips_network = std::move(network);
}

DepthOptions ScoringOptions::GetDepthOptions() const {
  DepthOptions options{Alignment::kMedian, prediction.inverse_depth(),
                       static_cast<float>(settings.clamp_min()),
                       static_cast<float>(settings.clamp_max())};
  if (settings.align() == "none") options.alignment = Alignment::kNone;
  if (settings.align() == "scale-shift") options.alignment = Alignment::kScaleShift;
  return options;
}

SsimOptions ScoringOptions::GetSsimOptions() const {
  return {settings.ssim() == "imed" ? 1e-8F : 0.0F, settings.ssim() == "wang" ? 5 : 0};
}

absl::StatusOr<std::optional<Rectangle>> ScoringOptions::ParseCrop() const {
  if (!settings.has_crop()) return std::nullopt;
  const std::vector<int> values = ParseLengths(settings.crop(), ",");
  if (values.size() == 4 && std::min(values[0], values[1]) >= 0 &&
      std::min(values[2], values[3]) >= 1)
    return Rectangle{values[0], values[1], {values[2], values[3]}};
  return MakeInputError(FormatOption("crop"),
                        " must be LEFT,TOP,WIDTH,HEIGHT in pixels, such as 180,0,410,288; got '",
                        SanitizeText(settings.crop().substr(0, 40)), "'");
}

absl::StatusOr<std::optional<Size>> ScoringOptions::ParseImageSize() const {
  if (prediction.image_size().empty()) return std::nullopt;
  const std::vector<int> sides = ParseLengths(prediction.image_size(), "xX");
  if (sides.size() == 2 && std::min(sides[0], sides[1]) >= 1) return Size{sides[0], sides[1]};
  return MakeInputError(FormatOption("image_size"), " must be WIDTHxHEIGHT with sides in [1, ",
                        kMaxSideLength, "], such as 640x480; got '",
                        SanitizeText(prediction.image_size().substr(0, 40)), "'");
}

}  // namespace endoeval
