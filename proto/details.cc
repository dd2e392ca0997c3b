#include "proto/details.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/text.h"

namespace endoeval {
namespace {

constexpr size_t kMaxNameLength = 200;
constexpr size_t kMaxDescriptionLength = 4000;
constexpr int kMaxLinkCount = 8;
constexpr size_t kMaxLinkLength = 500;
constexpr size_t kMaxLabelCount = 16;

}  // namespace

absl::Status CheckName(absl::string_view field_name, const std::string& name) {
  if (absl::StripAsciiWhitespace(name).empty()) return MakeInputError(field_name, " is empty");
  if (SanitizeText(name) != name)
    return MakeInputError(field_name,
                          " must be one line of UTF-8 text, without control characters");
  if (CountCharacters(name) > kMaxNameLength) {
    return MakeInputError(field_name, " has ", CountCharacters(name),
                          " characters; the maximum is ", kMaxNameLength);
  }
  return absl::OkStatus();
}

absl::Status CheckDescription(const std::string& text) {
  if (!IsUtf8(text)) return MakeInputError("the description must be UTF-8 text");
  if (CountCharacters(text) > kMaxDescriptionLength) {
    return MakeInputError("the description has ", CountCharacters(text),
                          " characters; the maximum is ", kMaxDescriptionLength);
  }
  return absl::OkStatus();
}

absl::Status CheckDetails(const v1::Details& details) {
  RETURN_IF_ERROR(CheckName("the method name", details.method()));
  RETURN_IF_ERROR(CheckDescription(details.description()));
  if (details.links_size() > kMaxLinkCount || details.labels().size() > kMaxLabelCount) {
    return MakeInputError("expected at most ", kMaxLinkCount, " links and ", kMaxLabelCount,
                          " labels, got ", details.links_size(), " and ", details.labels().size());
  }
  for (const std::string& link : details.links()) {
    const bool is_http_url =
        absl::StartsWith(link, "https://") || absl::StartsWith(link, "http://");
    if (!is_http_url || link.size() > kMaxLinkLength || SanitizeText(link) != link ||
        absl::StrContains(link, ' ')) {
      return MakeInputError("invalid link: expected an http(s) URL of at most ", kMaxLinkLength,
                            " characters without spaces, got ", SanitizeText(link.substr(0, 100)));
    }
  }
  for (const auto& [key, value] : details.labels()) {
    RETURN_IF_ERROR(CheckName("a label name", key));
    RETURN_IF_ERROR(CheckName("a label value", value));
  }
  const auto is_valid_fps = [](bool is_set, double fps) {
    return !is_set || (std::isfinite(fps) && fps > 0);
  };
  if (!is_valid_fps(details.has_training_fps(), details.training_fps()) ||
      !is_valid_fps(details.has_rendering_fps(), details.rendering_fps())) {
    return MakeInputError("training_fps and rendering_fps must be positive and finite");
  }
  return absl::OkStatus();
}

}  // namespace endoeval
