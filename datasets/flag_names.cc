#include "datasets/flag_names.h"

#include <google/protobuf/text_format.h>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "scoring/option_validation.h"

namespace endoeval {

std::string FormatOptionAsFlag(const std::string& name, const std::string& value) {
  if (name == "inverse_depth") return "--kind inverse-depth";
  return absl::StrCat("--", absl::StrReplaceAll(name, {{"_", "-"}}),
                      name.ends_with("mask") ? "s" : "", value.empty() ? "" : " ", value);
}

std::string FormatSettings(const v1::Settings& settings) {
  std::vector<std::string> flags;
  for (const google::protobuf::FieldDescriptor* field : ListSetFields(settings)) {
    if (field->number() == v1::Settings::kUnitFieldNumber ||
        field->number() == v1::Settings::kLpipsSha256FieldNumber)
      continue;
    if (field->number() == v1::Settings::kLpipsNetworkFieldNumber) {
      flags.push_back(absl::StrCat("--lpips-weights ", settings.lpips_network(), ":",
                                   settings.lpips_sha256().substr(0, 12)));
      continue;
    }
    std::string value = absl::StrJoin(settings.corruptions(), ",");
    if (!field->is_repeated())
      google::protobuf::TextFormat::PrintFieldValueToString(settings, field, -1, &value);
    flags.push_back(FormatOptionAsFlag(field->name(), absl::StrReplaceAll(value, {{"\"", ""}})));
  }
  return absl::StrJoin(flags, " ");
}

absl::StatusOr<MetricSet> CreateMetricSet(const ReferenceIndex& index,
                                          const v1::PredictionOptions& options) {
  return MetricSet::Create(index.protocol(), {index.settings(), options, FormatOptionAsFlag});
}

}  // namespace endoeval
