// The protocol table: each protocol is a kind of frame, a list of metrics and default settings.
#pragma once

#include <span>

#include "metrics/metric.h"

namespace endoeval {

struct Protocol {
  std::string name;
  std::string summary;
  FrameKind frame_kind;
  // Results store the metrics' columns in this order, so a new metric goes last.
  std::vector<MetricFactory*> metrics;
  std::string rank_by;
  v1::Settings settings;
  std::string reference_glob;          // Selects the reference's files by default.
  std::string lpips_range = "signed";  // The default, which applies only with LPIPS weights.
};

std::span<const Protocol> ListProtocols();

absl::StatusOr<const Protocol*> FindProtocol(const std::string& name);

}  // namespace endoeval
