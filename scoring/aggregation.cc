#include "scoring/aggregation.h"

#include <ranges>

#include "base/text.h"
#include "base/version.h"

namespace endoeval {
namespace {

// Sets the overall scores of `result`. Returns the warnings that depend on the reference.
std::vector<std::string> ExportOverallScores(
    const MetricSet& metric_set, const Outcome& outcome,
    absl::FunctionRef<bool(const std::string&)> is_included, v1::Result& result) {
  std::vector<Values> rows;
  std::vector<double> weights;
  std::vector<std::string> empty_frames, warnings;
  for (const SequenceValues& sequence : outcome.sequences()) {
    if (!is_included(sequence.name())) continue;
    for (const std::string& frame : sequence.empty_frames())
      empty_frames.push_back(sequence.name().empty() ? frame
                                                     : absl::StrCat(sequence.name(), "/", frame));
    if (sequence.scored_frames() == 0) continue;
    rows.emplace_back(std::from_range, sequence.values());
    weights.push_back(GetSequenceWeight(sequence, result.settings()));
  }
  result.clear_metrics();
  result.clear_corruptions();
  if (!rows.empty()) result.clear_severity_descriptions();
  const Values means = ComputeColumnMeans(rows, weights);
  std::span<const double> columns = means;
  for (const auto& metric : metric_set.metrics()) {
    // A stored outcome lacks the columns of the metrics that were appended after it.
    if (columns.size() < metric->GetColumnCount()) break;
    warnings.append_range(metric->ExportOverall(columns.first(metric->GetColumnCount()), result));
    columns = columns.subspan(metric->GetColumnCount());
  }
  if (!empty_frames.empty()) warnings.push_back(FormatEmptyFramesWarning(empty_frames));
  return warnings;
}

bool IncludeAll(const std::string& /*sequence*/) { return true; }

// Everything in a result but its scores.
v1::Result MakeResultHeader(const MetricSet& metric_set, const ScoringState& state) {
  v1::Result result;
  result.set_protocol(metric_set.protocol().name);
  result.set_backend(state.used_gpu ? "cuda" : "cpu");
  for (const auto& [metric, counters] : std::views::zip(metric_set.metrics(), state.counters)) {
    for (std::string& warning : metric->FormatWarnings(counters, std::ssize(state.frames)))
      result.add_warnings(std::move(warning));
  }
  *result.mutable_settings() = metric_set.options().settings;
  *result.mutable_options() = metric_set.options().prediction;
  for (v1::Metric& descriptor : metric_set.GetDescriptors())
    *result.add_metric_descriptions() = std::move(descriptor);
  result.set_rank_by(metric_set.protocol().rank_by);
  result.set_version(GetVersion());
  return result;
}

void AddSequenceScores(const MetricSet& metric_set, std::span<const FrameScores* const> frames,
                       SequenceValues& summary, v1::Sequence& sequence) {
  const bool lists_frames = metric_set.frame_kind() != FrameKind::kTrajectory || frames.size() > 1;
  sequence.set_name(summary.name());
  summary.set_scored_frames(static_cast<int>(frames.size()));
  for (size_t i = 0; lists_frames && i < frames.size(); ++i)
    sequence.add_frames()->set_name(frames[i]->name);
  for (const auto& [metric_index, metric] : std::views::enumerate(metric_set.metrics())) {
    std::vector<Values> rows(frames.size());
    for (int i = 0; i < std::ssize(frames); ++i) {
      for (const std::vector<PairScore>& scores : frames[i]->conditions | std::views::values)
        rows[i].append_range(scores[metric_index].values);
      if (lists_frames)
        metric->ExportMetrics(rows[i], *sequence.mutable_frames(i)->mutable_metrics());
    }
    const Values values = metric->CombineFrames(rows);
    summary.mutable_values()->Add(values.begin(), values.end());
    metric->ExportMetrics(values, *sequence.mutable_metrics());
  }
}

}  // namespace

double GetSequenceWeight(const SequenceValues& sequence, const v1::Settings& settings) {
  return settings.average() == "frames" ? sequence.scored_frames() : 1;
}

std::string FormatEmptyFramesWarning(const std::vector<std::string>& frame_names) {
  return absl::StrCat("left out ", FormatCount(std::ssize(frame_names), "reference frame"),
                      " with nothing to score: ", JoinTruncated(frame_names));
}

Outcome AggregateScores(const MetricSet& metric_set, const ScoringState& state) {
  Outcome outcome;
  v1::Result& result = *outcome.mutable_result() = MakeResultHeader(metric_set, state);
  for (const auto frames : SplitBySequence(state)) {
    SequenceValues& summary = *outcome.add_sequences();
    summary.set_name(frames.front().first.sequence);
    std::vector<const FrameScores*> scored_frames;
    for (const FrameScores& frame : frames | std::views::values)
      frame.is_empty ? summary.add_empty_frames(frame.name) : scored_frames.push_back(&frame);
    if (!scored_frames.empty())
      AddSequenceScores(metric_set, scored_frames, summary, *result.add_sequences());
  }
  ExportOverallScores(metric_set, outcome, IncludeAll, result);
  return outcome;
}

absl::StatusOr<v1::Result> ComputeResultOver(
    const Outcome& outcome, absl::FunctionRef<bool(const std::string&)> is_included) {
  v1::Result result = outcome.result();
  ASSIGN_OR_RETURN(const MetricSet metric_set,
                   MetricSet::Create(result.protocol(), {result.settings(), result.options()}));
  auto& sequences = *result.mutable_sequences();
  const auto first_excluded = std::stable_partition(
      sequences.pointer_begin(), sequences.pointer_end(),
      [&](const v1::Sequence* sequence) { return is_included(sequence->name()); });
  sequences.erase(sequences.begin() + (first_excluded - sequences.pointer_begin()),
                  sequences.end());
  for (std::string& warning : ExportOverallScores(metric_set, outcome, is_included, result))
    result.add_warnings(std::move(warning));
  result.mutable_warnings()->MergeFrom(outcome.reference_warnings());
  return result;
}

absl::StatusOr<v1::Result> ComputeFullResult(const Outcome& outcome) {
  return ComputeResultOver(outcome, IncludeAll);
}

}  // namespace endoeval
