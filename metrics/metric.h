// A metric, or a family that shares its computation: batches of frame pairs in, values out.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "metrics/frame.h"
#include "metrics/scoring_options.h"

namespace endoeval {

// The columns of a pair, a frame, a sequence or the whole set. NaN means undefined.
using Values = std::vector<double>;
using MetricMap = google::protobuf::Map<std::string, double>;

// Counts that are summed over all frames, for warnings. Each metric has its own.
class WarningCounters {
 public:
  void Add(const std::string& name, int64_t count = 1) {
    if (count != 0) counts_[name] += count;
  }
  int64_t Get(const std::string& name) const {
    const auto found = counts_.find(name);
    return found != counts_.end() ? found->second : 0;
  }
  void Merge(const WarningCounters& other) {
    for (const auto& [name, count] : other.counts_) Add(name, count);
  }
  const std::map<std::string, int64_t>& counts() const { return counts_; }

 private:
  std::map<std::string, int64_t> counts_;
};

struct PairScore {
  Values values;          // Ignored if the reference has nothing to score.
  bool is_blank = false;  // The prediction gets this score whatever the reference is.
};

enum class Direction { kLowerIsBetter, kHigherIsBetter };

// The fields of v1::Metric, which result.proto documents.
struct MetricDescriptor {
  const char* name;
  const char* label;
  std::string unit;
  Direction direction;
  int decimals;
  const char* description;
  double absolute_tolerance = 1e-9;
  double relative_tolerance = 4e-5;
  bool is_secret = false;
  bool is_nonlinear = false;

  v1::Metric ToProto() const;
};

// Immutable after construction, and so thread-safe. By default, column i is descriptor i, and a
// sequence's values are the means of its frames'.
class Metric {
 public:
  virtual ~Metric() = default;

  // The overall metrics, in display order.
  const std::vector<MetricDescriptor>& descriptors() const { return descriptors_; }

  // Returns one entry for each of `pairs`, which must not depend on the other pairs. It also
  // receives pairs whose reference has nothing to score, and must count their warnings alike:
  // otherwise a warning would reveal which frames of a held-out reference are empty.
  virtual absl::StatusOr<std::vector<PairScore>> ScoreBatch(std::span<const FramePair> pairs,
                                                            const ExecutionContext& context,
                                                            WarningCounters& counters) const = 0;

  // Returns a sequence's GetColumnCount() values. A frame's values are those of its pairs,
  // concatenated in the order of the conditions.
  virtual Values CombineFrames(std::span<const Values> frames) const;

  // Results store a sequence's columns, so they never change: a new column is a new Metric.
  virtual size_t GetColumnCount() const { return descriptors_.size(); }

  // Adds a frame's or a sequence's finite `values` to `metrics`.
  virtual void ExportMetrics(std::span<const double> values, MetricMap& metrics) const;

  // Adds the overall `values` to `result`. Returns warnings that depend on the reference.
  virtual std::vector<std::string> ExportOverall(std::span<const double> values,
                                                 v1::Result& result) const;

  virtual std::vector<std::string> FormatWarnings(const WarningCounters& /*counters*/,
                                                  int64_t /*frame_count*/) const {
    return {};
  }

 protected:
  Metric(ScoringOptions options, std::vector<MetricDescriptor> descriptors)
      : options_(std::move(options)), descriptors_(std::move(descriptors)) {}

  const ScoringOptions& options() const { return options_; }

 private:
  ScoringOptions options_;
  std::vector<MetricDescriptor> descriptors_;
};

// The mean of each column, ignoring NaN. Without `weights`, all rows have the same weight.
Values ComputeColumnMeans(std::span<const Values> rows, std::span<const double> weights = {});

// Returns null if `options` do not enable the metric.
using MetricFactory = std::unique_ptr<Metric>(const ScoringOptions& options);

}  // namespace endoeval
