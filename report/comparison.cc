#include "report/comparison.h"

#include <cmath>
#include <map>
#include <optional>

#include "base/statistics.h"

namespace endoeval {
namespace {

using Change = v1::Comparison::Change;
using Part = v1::Comparison::Part;

constexpr size_t kMaxWorstFrameCount = 10;
constexpr int kMaxBlockCount = 20;

constexpr const char* kErrorSubject = "the results cannot be compared";

absl::Status CheckComparable(const v1::Result& base, std::span<const v1::Result> results) {
  for (const v1::Result& result : results) {
    RETURN_IF_ERROR(AnnotateStatus(kErrorSubject,
                                   CheckSameSettings(base, result.protocol(), result.settings())));
    RETURN_IF_ERROR(AnnotateStatus(kErrorSubject, CheckSameData(base, result)));
  }
  return absl::OkStatus();
}

std::optional<double> ComputeDifference(const MetricValues& base, const MetricValues& values,
                                        const std::string& name) {
  const auto before = base.find(name), after = values.find(name);
  if (before == base.end() || after == values.end()) return std::nullopt;
  return after->second - before->second;
}

// Input of the bootstrap: paired differences whose weighted mean is the metric's change.
struct BootstrapSamples {
  std::vector<double> differences, weights;

  // Adjacent frames are correlated, so they are resampled in contiguous blocks.
  void AddFrameBlocks(const v1::Sequence& base, const v1::Sequence& sequence,
                      const std::string& name, double weight) {
    const int64_t frame_count = std::min(base.frames_size(), sequence.frames_size());
    const int64_t block_count = std::min<int64_t>(kMaxBlockCount, (frame_count + 1) / 2);
    for (int64_t block = 0; block < block_count; ++block) {
      const auto first = static_cast<int>(block * frame_count / block_count),
                 end = static_cast<int>((block + 1) * frame_count / block_count);
      double sum = 0;
      for (int i = first; i < end; ++i)
        sum += ComputeDifference(base.frames(i).metrics(), sequence.frames(i).metrics(), name)
                   .value_or(NAN);
      if (std::isnan(sum)) continue;
      differences.push_back(sum / (end - first));
      weights.push_back(weight * (end - first) / static_cast<double>(frame_count));
    }
  }
};

class ComparisonBuilder {
 public:
  ComparisonBuilder(const RunSummary& baseline, const RunSummary& candidate, const Gate& gate)
      : base_(baseline.mean), deviation_(baseline.deviation), result_(candidate.mean), gate_(gate) {
    comparison_.set_baseline_run_count(baseline.run_count);
    comparison_.set_candidate_run_count(candidate.run_count);
  }

  v1::Comparison BuildComparison() {
    *comparison_.mutable_metric_descriptions() = base_.metric_descriptions();
    AddChanges(base_, deviation_, result_, Gate::Level::kOverall, *comparison_.mutable_metrics());
    *comparison_.mutable_warnings() = result_.warnings();
    comparison_.set_focus(base_.rank_by());
    comparison_.set_statistics("No intervals: there are too few sequences and frames to resample.");
    for (Change& change : *comparison_.mutable_metrics()) SetOverallInterval(change);
    absl::StrAppend(comparison_.mutable_statistics(), gate_.DescribeNoiseMargin());
    for (int i = 0; i < base_.sequences_size(); ++i) AddSequence(i);
    for (int i = 0; i < std::min(base_.corruptions_size(), result_.corruptions_size()); ++i)
      AddCorruption(i);
    if (!first_regressed_metric_.empty()) {
      comparison_.set_regressed(true);
      comparison_.set_focus(first_regressed_metric_);
    }
    SortWorstFirst(*comparison_.mutable_sequences());
    SortWorstFirst(*comparison_.mutable_corruptions());
    AddWorstFrames();
    return std::move(comparison_);
  }

 private:
  // Returns `change` with the sign for which positive means worse.
  double ComputeDegradation(const std::string& metric, double change) const {
    const v1::Metric* description = FindMetric(base_.metric_descriptions(), metric);
    return description != nullptr && description->higher_is_better() ? -change : change;
  }

  static Change MakeChange(const std::string& name, double base, double value) {
    Change change;
    change.set_name(name);
    change.set_base(base);
    change.set_value(value);
    change.set_change(value - base);
    return change;
  }

  // `Scores` is v1::Result, v1::Sequence or v1::Corruption.
  template <class Scores>
  void AddChanges(const Scores& base, const Scores& deviation, const Scores& candidate,
                  Gate::Level level, google::protobuf::RepeatedPtrField<Change>& changes) {
    for (const v1::Metric& metric : base_.metric_descriptions()) {
      const std::string& name = metric.name();
      if (!ComputeDifference(base.metrics(), candidate.metrics(), name)) continue;
      Change& change = *changes.Add() =
          MakeChange(name, base.metrics().at(name), candidate.metrics().at(name));
      if (deviation.metrics().contains(name))
        change.set_standard_deviation(deviation.metrics().at(name));
      gate_.EvaluateChange(level, ComputeDegradation(name, change.change()), change);
      if (change.gated() && change.regressed() && first_regressed_metric_.empty())
        first_regressed_metric_ = name;
    }
  }

  void SetInterval(const BootstrapSamples& samples, Change& change) {
    if (samples.differences.size() < kMinSampleCount) return;
    if (!bootstrap_ || samples.weights != bootstrap_weights_) {
      bootstrap_weights_ = samples.weights;
      bootstrap_.emplace(samples.weights, /*seed=*/1);
    }
    const Range range = ComputeConfidenceInterval(bootstrap_->ResampleMeans(samples.differences));
    change.mutable_interval()->set_low(range.low);
    change.mutable_interval()->set_high(range.high);
  }

  void SetOverallInterval(Change& change) {
    if (FindMetric(base_.metric_descriptions(), change.name())->nonlinear()) return;
    const bool by_sequence = static_cast<size_t>(base_.sequences_size()) >= kMinSampleCount;
    BootstrapSamples samples;
    for (int i = 0; i < base_.sequences_size(); ++i) {
      const v1::Sequence &before = base_.sequences(i), &after = result_.sequences(i);
      // The weight of a sequence in a per-frame average is unknown (0) if its frames are omitted.
      const double weight = base_.settings().average() == "frames" ? before.frames_size() : 1;
      const std::optional<double> difference =
          ComputeDifference(before.metrics(), after.metrics(), change.name());
      if (!difference || weight == 0) continue;
      if (by_sequence) {
        samples.differences.push_back(*difference);
        samples.weights.push_back(weight);
      } else {
        samples.AddFrameBlocks(before, after, change.name(), weight);
      }
    }
    SetInterval(samples, change);
    if (!change.has_interval()) return;
    comparison_.set_statistics(by_sequence ? "Intervals: paired 95% bootstrap over sequences; "
                                             "within a long sequence, over blocks of frames."
                                           : "Intervals: paired 95% bootstrap over blocks of "
                                             "frames; they apply only to these sequences.");
  }

  void AddSequence(int index) {
    const v1::Sequence &before = base_.sequences(index), &after = result_.sequences(index);
    Part& part = *comparison_.add_sequences();
    part.set_name(after.name());
    AddChanges(before, deviation_.sequences(index), after, Gate::Level::kSequence,
               *part.mutable_metrics());
    for (Change& change : *part.mutable_metrics()) {
      BootstrapSamples samples;
      samples.AddFrameBlocks(before, after, change.name(), 1);
      SetInterval(samples, change);
    }
  }

  void AddCorruption(int index) {
    Part& part = *comparison_.add_corruptions();
    part.set_name(result_.corruptions(index).name());
    AddChanges(base_.corruptions(index), deviation_.corruptions(index), result_.corruptions(index),
               Gate::Level::kCorruption, *part.mutable_metrics());
  }

  void SortWorstFirst(google::protobuf::RepeatedPtrField<Part>& parts) const {
    const auto get_degradation = [&](const Part* part) {
      const Change* change = GetFocusMetric(*part, comparison_.focus());
      return change != nullptr ? ComputeDegradation(change->name(), change->change()) : 0;
    };
    std::stable_sort(parts.pointer_begin(), parts.pointer_end(), [&](const Part* a, const Part* b) {
      return get_degradation(a) > get_degradation(b);
    });
  }

  void AddWorstFrames() {
    const std::string& focus = comparison_.focus();
    std::multimap<double, Change, std::greater<>> worst_frames;
    for (int sequence_index = 0; sequence_index < base_.sequences_size(); ++sequence_index) {
      const v1::Sequence &before = base_.sequences(sequence_index),
                         &after = result_.sequences(sequence_index);
      for (int i = 0; i < std::min(before.frames_size(), after.frames_size()); ++i) {
        const MetricValues &base_values = before.frames(i).metrics(),
                           &new_values = after.frames(i).metrics();
        const double degradation = ComputeDegradation(
            focus, ComputeDifference(base_values, new_values, focus).value_or(0));
        if (degradation <= 0 || (worst_frames.size() == kMaxWorstFrameCount &&
                                 degradation <= worst_frames.rbegin()->first))
          continue;
        worst_frames.emplace(degradation,
                             MakeChange(absl::StrCat(after.name(), "/", after.frames(i).name()),
                                        base_values.at(focus), new_values.at(focus)));
        if (worst_frames.size() > kMaxWorstFrameCount)
          worst_frames.erase(std::prev(worst_frames.end()));
      }
    }
    for (auto& [degradation, change] : worst_frames)
      *comparison_.add_worst_frames() = std::move(change);
  }

  const v1::Result &base_, &deviation_, &result_;
  const Gate& gate_;
  std::string first_regressed_metric_;
  // The last resamples, which consecutive metrics and sequences of equal length share.
  std::optional<Bootstrap> bootstrap_;
  std::vector<double> bootstrap_weights_;
  v1::Comparison comparison_;
};

}  // namespace

const Change* GetFocusMetric(const Part& part, const std::string& focus) {
  for (const Change& change : part.metrics()) {
    if (change.name() == focus) return &change;
  }
  return part.metrics().empty() ? nullptr : &part.metrics(0);
}

absl::StatusOr<v1::Comparison> CompareResults(std::span<const v1::Result> baselines,
                                              std::span<const v1::Result> candidates,
                                              const GateOptions& options) {
  RETURN_IF_ERROR(CheckComparable(baselines[0], baselines.subspan(1)));
  RETURN_IF_ERROR(CheckComparable(baselines[0], candidates));
  const RunSummary baseline = SummarizeRuns(baselines), candidate = SummarizeRuns(candidates);
  ASSIGN_OR_RETURN(const Gate gate, Gate::Create(baseline, candidate, options));
  return ComparisonBuilder(baseline, candidate, gate).BuildComparison();
}

absl::Status CheckBaselines(std::span<const v1::Result> baselines, const GateOptions& options) {
  RETURN_IF_ERROR(CheckComparable(baselines[0], baselines.subspan(1)));
  const RunSummary baseline = SummarizeRuns(baselines);
  return Gate::Create(baseline, baseline, options).status();
}

absl::Status CheckBaselineCompatibility(const v1::Result& base, const v1::Benchmark& benchmark) {
  if (benchmark.feedback() == v1::FEEDBACK_NONE)
    return MakeInputError("--baseline requires scores, which ", benchmark.name(),
                          " withholds until the reveal");
  RETURN_IF_ERROR(AnnotateStatus(
      kErrorSubject, CheckSameSettings(base, benchmark.protocol(), benchmark.settings())));
  return AnnotateStatus(kErrorSubject,
                        CheckSameReference(base, benchmark.reference_digest(),
                                           benchmark.feedback() != v1::FEEDBACK_SUMMARY));
}

}  // namespace endoeval
