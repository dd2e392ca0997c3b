#include "scoring/option_validation.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "metrics/corruption_names.h"

namespace endoeval {
namespace {

using google::protobuf::FieldDescriptor;

constexpr int kMaxCorruptionCount = 64;

absl::Status ValidateRange(const std::string& min_option, double min, const std::string& max_option,
                           double max) {
  // Within these limits, no float sum can overflow.
  if (min >= 1e-9 && min < max && max <= 1e9) return absl::OkStatus();
  return MakeInputError(min_option, " must be below ", max_option,
                        ", and both in [1e-9, 1e9]; got ", min, " and ", max);
}

absl::Status ValidateScale(const std::string& option, double scale) {
  if (std::isfinite(scale) && scale > 0) return absl::OkStatus();
  return MakeInputError(option, " must be a positive number, got ", scale);
}

absl::Status ValidateChoices(const ScoringOptions& options) {
  const v1::Settings& settings = options.settings;
  const struct {
    const char* name;
    bool is_set;
    std::string value;
    std::vector<std::string> choices;
  } fields[] = {
      {"align", settings.has_align(), settings.align(), {"median", "none", "scale-shift"}},
      {"average", settings.has_average(), settings.average(), {"sequences", "frames"}},
      {"downscale", settings.has_downscale(), absl::StrCat(settings.downscale()), {"1", "2"}},
      {"overlap", settings.has_overlap(), settings.overlap(), {"geometric", "baseline", "none"}},
      {"ssim", settings.has_ssim(), settings.ssim(), {"3dgs", "imed", "wang"}},
      {"lpips_range", settings.has_lpips_range(), settings.lpips_range(), {"signed", "unit"}},
  };
  for (const auto& [name, is_set, value, choices] : fields) {
    if (!is_set || std::ranges::contains(choices, value)) continue;
    return MakeInputError(options.FormatOption(name), " must be one of ",
                          absl::StrJoin(choices, ", "), "; got '", SanitizeText(value), "'");
  }
  return absl::OkStatus();
}

absl::Status ValidateSettings(const ScoringOptions& options) {
  const v1::Settings& settings = options.settings;
  if (settings.has_min_depth()) {
    RETURN_IF_ERROR(ValidateRange(options.FormatOption("min_depth"), settings.min_depth(),
                                  options.FormatOption("max_depth"), settings.max_depth()));
    RETURN_IF_ERROR(ValidateRange(options.FormatOption("clamp_min"), settings.clamp_min(),
                                  options.FormatOption("clamp_max"), settings.clamp_max()));
  }
  if (settings.has_reference_scale())
    RETURN_IF_ERROR(
        ValidateScale(options.FormatOption("reference_scale"), settings.reference_scale()));
  std::set<std::string> used_names = {kCleanCondition, ""};
  const auto is_name_character = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-';
  };
  for (const std::string& name : settings.corruptions()) {
    if (!used_names.insert(name).second || !std::ranges::all_of(name, is_name_character) ||
        used_names.size() > 2 + kMaxCorruptionCount) {
      return MakeInputError(options.FormatOption("corruptions"), " takes up to ",
                            kMaxCorruptionCount,
                            " distinct names of letters, digits, _ and -, other than clean; got '",
                            SanitizeText(name), "'");
    }
  }
  return ValidateChoices(options);
}

bool AppliesToProtocol(const FieldDescriptor& field, const Protocol& protocol) {
  const v1::Settings& defaults = protocol.settings;
  switch (field.number()) {
    case v1::Settings::kUnitFieldNumber:  // It defines the protocol.
      return false;
    case v1::Settings::kReferenceScaleFieldNumber:
      return defaults.has_unit();
    case v1::Settings::kCropFieldNumber:
      return HasPixels(protocol.frame_kind);
    case v1::Settings::kLpipsNetworkFieldNumber:
    case v1::Settings::kLpipsSha256FieldNumber:
    case v1::Settings::kLpipsRangeFieldNumber:
      return protocol.frame_kind == FrameKind::kImage;
    default:
      return std::ranges::contains(ListSetFields(defaults), &field);
  }
}

}  // namespace

std::vector<const FieldDescriptor*> ListSetFields(const v1::Settings& settings) {
  std::vector<const FieldDescriptor*> fields;
  v1::Settings::GetReflection()->ListFields(settings, &fields);
  return fields;
}

absl::StatusOr<v1::Settings> ApplyOverrides(const Protocol& protocol, v1::Settings base,
                                            const v1::Settings& overrides,
                                            OptionFormatter option_formatter) {
  ScoringOptions options{std::move(base), {}, option_formatter};
  v1::Settings& settings = options.settings;
  for (const FieldDescriptor* field : ListSetFields(overrides)) {
    if (!AppliesToProtocol(*field, protocol))
      return MakeInputError(
          options.FormatOption(field->name() == "lpips_network" ? "lpips_weights" : field->name()),
          " is not a setting of ", protocol.name);
  }
  // Where the table gives one range for both, the clamp range follows the valid range.
  const v1::Settings& defaults = protocol.settings;
  if (defaults.clamp_min() == defaults.min_depth() &&
      defaults.clamp_max() == defaults.max_depth()) {
    if (overrides.has_min_depth() && settings.clamp_min() == settings.min_depth())
      settings.set_clamp_min(overrides.min_depth());
    if (overrides.has_max_depth() && settings.clamp_max() == settings.max_depth())
      settings.set_clamp_max(overrides.max_depth());
  }
  if (!overrides.corruptions().empty()) settings.clear_corruptions();
  settings.MergeFrom(overrides);
  if (settings.has_lpips_network() && !settings.has_lpips_range())
    settings.set_lpips_range(protocol.lpips_range);
  if (settings.has_lpips_range() && !settings.has_lpips_network())
    return MakeInputError(options.FormatOption("lpips_range"), " requires ",
                          options.FormatOption("lpips_weights"));
  if (settings.crop() == "none") settings.clear_crop();
  ASSIGN_OR_RETURN(const std::optional<Rectangle> crop, options.ParseCrop());
  if (crop)
    settings.set_crop(
        absl::StrJoin({crop->left, crop->top, crop->size.width, crop->size.height}, ","));
  RETURN_IF_ERROR(ValidateSettings(options));
  return settings;
}

absl::Status ValidatePredictionOptions(FrameKind kind, const ScoringOptions& options) {
  const v1::PredictionOptions& prediction = options.prediction;
  const struct {
    const char* name;
    bool is_set, applies;
    const char* tasks;
  } fields[] = {
      {"inverse_depth", prediction.inverse_depth(), kind == FrameKind::kDepth, "depth"},
      {"scale", prediction.has_scale() && prediction.scale() != 1, kind == FrameKind::kDepth,
       "depth"},
      {"allow_missing", prediction.allow_missing(),
       kind == FrameKind::kImage || kind == FrameKind::kTrajectory, "views and pose"},
      {"pose_convention", !prediction.pose_convention().empty(), kind == FrameKind::kTrajectory,
       "pose"},
      {"quaternion_order", !prediction.quaternion_order().empty(), kind == FrameKind::kTrajectory,
       "pose"},
      {"image_size", !prediction.image_size().empty(), kind == FrameKind::kMatches, "matching"},
  };
  for (const auto& [name, is_set, applies, tasks] : fields) {
    if (is_set && !applies)
      return MakeInputError(options.FormatOption(name), " applies only to ", tasks,
                            ", which this protocol does not score");
  }
  if (prediction.has_scale())
    RETURN_IF_ERROR(ValidateScale(options.FormatOption("scale"), prediction.scale()));
  return options.ParseImageSize().status();
}

}  // namespace endoeval
