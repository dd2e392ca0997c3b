#include "scoring/metric_set.h"

#include "absl/strings/str_join.h"
#include "metrics/corruption_names.h"
#include "scoring/option_validation.h"

namespace endoeval {

MetricSet::MetricSet(const Protocol& protocol, ScoringOptions options)
    : protocol_(&protocol), options_(std::move(options)) {
  for (MetricFactory* create_metric : protocol.metrics) {
    if (std::unique_ptr<Metric> metric = create_metric(options_))
      metrics_.push_back(std::move(metric));
  }
  conditions_.emplace_back(options_.settings.corruptions().empty() ? "" : kCleanCondition);
  for (const std::string& corruption : options_.settings.corruptions()) {
    for (int severity = 1; severity <= kSeverityCount; ++severity)
      conditions_.push_back(absl::StrCat(corruption, "/", severity));
  }
}

absl::StatusOr<MetricSet> MetricSet::Create(const std::string& protocol, ScoringOptions options) {
  ASSIGN_OR_RETURN(const Protocol* found, FindProtocol(protocol));
  RETURN_IF_ERROR(ValidatePredictionOptions(found->frame_kind, options));
  return MetricSet(*found, std::move(options));
}

std::vector<v1::Metric> MetricSet::GetDescriptors() const {
  std::vector<v1::Metric> descriptors;
  for (const auto& metric : metrics_) {
    for (const MetricDescriptor& descriptor : metric->descriptors())
      descriptors.push_back(descriptor.ToProto());
  }
  return descriptors;
}

absl::Status MetricSet::CheckRankBy(const std::string& metric_name) const {
  std::vector<std::string> names;
  for (const v1::Metric& descriptor : GetDescriptors()) {
    if (!descriptor.secret()) names.push_back(descriptor.name());
  }
  if (std::ranges::contains(names, metric_name)) return absl::OkStatus();
  return MakeInputError(options_.FormatOption("rank_by", metric_name), " cannot rank ",
                        protocol_->name, "; expected one of ", absl::StrJoin(names, ", "));
}

}  // namespace endoeval
