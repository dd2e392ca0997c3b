// The metrics of one protocol under one set of options.
#pragma once

#include "scoring/protocols.h"

namespace endoeval {

// Immutable, and so thread-safe. Copies share the metrics.
class MetricSet {
 public:
  // Validates options.prediction. REQUIRES: options.settings came from ApplyOverrides().
  static absl::StatusOr<MetricSet> Create(const std::string& protocol, ScoringOptions options);

  const Protocol& protocol() const { return *protocol_; }
  FrameKind frame_kind() const { return protocol_->frame_kind; }
  const ScoringOptions& options() const { return options_; }
  const std::vector<std::shared_ptr<const Metric>>& metrics() const { return metrics_; }

  // Each frame has one prediction for each condition: "clean", "smoke/1" and so on if the settings
  // have corruptions, and otherwise only "".
  const std::vector<std::string>& conditions() const { return conditions_; }

  // Of all metrics, in display order.
  std::vector<v1::Metric> GetDescriptors() const;

  // Fails unless `metric_name` may rank entries.
  absl::Status CheckRankBy(const std::string& metric_name) const;

 private:
  MetricSet(const Protocol& protocol, ScoringOptions options);

  const Protocol* protocol_;
  ScoringOptions options_;
  std::vector<std::shared_ptr<const Metric>> metrics_;
  std::vector<std::string> conditions_;
};

}  // namespace endoeval
