#include "report/method_table.h"

#include <charconv>
#include <cmath>
#include <ranges>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "report/gate.h"

namespace endoeval {
namespace {

using Row = v1::MethodTable::Row;
using Group = v1::MethodTable::Group;

// Returns the common value, or else the mean of measurements, or else the list of distinct values.
std::string CombineLabelValues(const std::string& name, const std::vector<std::string>& values) {
  std::vector<std::string> distinct_values;
  double sum = name == "seed" || name == "commit" ? NAN : 0;  // These numbers are identifiers.
  int decimals = 1;
  for (const std::string& value : values) {
    if (!std::ranges::contains(distinct_values, value)) distinct_values.push_back(value);
    sum += ParseDecimal(value).value_or(NAN);
    if (value.contains('.'))
      decimals = std::max(decimals, static_cast<int>(value.size() - value.find('.') - 1));
  }
  if (distinct_values.size() == 1 || !std::isfinite(sum))
    return absl::StrJoin(distinct_values, ", ");
  return absl::StrFormat("%.*f", decimals, sum / static_cast<double>(values.size()));
}

void SetLabels(const Method& method, Row& row) {
  std::map<std::string, std::vector<std::string>> label_values;
  for (const v1::Result& run : method.runs) {
    for (const auto& [name, value] : run.labels()) {
      if (name != kMethodLabel) label_values[name].push_back(value);
    }
  }
  for (const auto& [name, values] : label_values)
    (*row.mutable_labels())[name] = CombineLabelValues(name, values);
}

// Returns the standard deviations of `method`'s mean scores over the sequences at `indices`.
MetricValues ComputeSequenceSpread(const Method& method, const std::vector<int>& indices) {
  std::map<std::string, std::vector<const MetricValues*>> samples;
  for (const int index : indices) {
    const MetricValues& values = method.summary.mean.sequences(index).metrics();
    for (const auto& [name, value] : values) samples[name].push_back(&values);
  }
  // A sequence may lack a metric, such as RPE over more frames than it has.
  MetricValues spread, means;
  for (const auto& [name, metric_samples] : samples) {
    MetricValues deviations;
    SummarizeValues(metric_samples, means, deviations);
    if (deviations.contains(name)) spread[name] = deviations.at(name);
  }
  return spread;
}

// Averages the sequences at `indices` with the weights of the overall score.
absl::StatusOr<MetricValues> AverageSequences(const v1::Result& run,
                                              const std::vector<int>& indices) {
  MetricValues means, total_weights;
  for (const int index : indices) {
    const v1::Sequence& sequence = run.sequences(index);
    const double weight = run.settings().average() == "frames" ? sequence.frames_size() : 1;
    if (weight == 0)
      return MakeInputError("--by: the results average over frames, but do not list them");
    for (const auto& [name, value] : sequence.metrics()) {
      means[name] += weight * value;
      total_weights[name] += weight;
    }
  }
  for (auto& [name, mean] : means) mean /= total_weights[name];
  return means;
}

// The indices of the sequences that have each value of a label.
using SequenceGroups = std::map<std::string, std::vector<int>>;

// Results from arrays have no labels, so those of all `methods` are used.
SequenceGroups GroupSequences(const std::vector<Method>& methods, const std::string& label_name) {
  SequenceGroups groups;
  for (size_t i = 0; i < methods.size() && groups.empty(); ++i) {
    const auto& sequences = methods[i].summary.mean.sequences();
    for (int index = 0; index < sequences.size(); ++index) {
      for (absl::string_view label : sequences[index].labels()) {
        if (absl::ConsumePrefix(&label, label_name + "="))
          groups[std::string(label)].push_back(index);
      }
    }
  }
  return groups;
}

absl::Status AddLabelGroups(const Method& method, const SequenceGroups& groups,
                            const std::string& spread, Row& row) {
  for (const auto& [name, indices] : groups) {
    std::vector<MetricValues> run_values(method.runs.size());
    std::vector<const MetricValues*> samples;
    for (auto&& [run, values] : std::views::zip(method.runs, run_values)) {
      ASSIGN_OR_RETURN(values, AverageSequences(run, indices));
      samples.push_back(&values);
    }
    Group& group = *row.add_groups();
    group.set_name(name);
    SummarizeValues(samples, *group.mutable_metrics(), *group.mutable_standard_deviations());
    if (spread == "sequences")
      *group.mutable_standard_deviations() = ComputeSequenceSpread(method, indices);
  }
  return absl::OkStatus();
}

// Adds the sequences, corruptions or severities of `summary`, or nothing for another value of `by`.
void AddStoredGroups(const RunSummary& summary, const std::string& by, Row& row) {
  const auto add_group = [&](const std::string& name, const auto& mean,
                             const auto& deviation) -> Group& {
    Group& group = *row.add_groups();
    group.set_name(name);
    *group.mutable_metrics() = mean.metrics();
    *group.mutable_standard_deviations() = deviation.metrics();
    return group;
  };
  for (int i = 0; by == "sequence" && i < summary.mean.sequences_size(); ++i)
    add_group(summary.mean.sequences(i).name(), summary.mean.sequences(i),
              summary.deviation.sequences(i));
  for (int i = 0; i < summary.mean.corruptions_size(); ++i) {
    const v1::Corruption &mean = summary.mean.corruptions(i),
                         &deviation = summary.deviation.corruptions(i);
    if (by == "corruption") add_group(mean.name(), mean, deviation);
    for (int j = 0; by == "severity" && j < mean.severities_size(); ++j) {
      add_group(mean.name(), mean.severities(j), deviation.severities(j))
          .set_severity(mean.severities(j).level());
    }
  }
}

bool IsMethodProperty(const std::vector<Method>& methods, const std::string& name) {
  return std::ranges::any_of(methods, [&](const Method& method) {
    return method.settings.contains(name) || method.runs[0].labels().contains(name);
  });
}

absl::Status MakeUnknownGroupError(const std::vector<Method>& methods, const std::string& by) {
  std::set<std::string> names;
  for (const Method& method : methods) {
    const v1::Result& result = method.summary.mean;
    names.insert_range(method.settings | std::views::keys);
    for (const auto& [name, value] : result.labels()) names.insert(name);
    for (const v1::Corruption& corruption : result.corruptions())
      names.insert({"corruption", corruption.severities().empty() ? "corruption" : "severity"});
    for (const v1::Sequence& sequence : result.sequences()) {
      names.insert("sequence");
      for (const std::string& label : sequence.labels())
        names.insert(label.substr(0, label.find('=')));
    }
  }
  names.erase(kMethodLabel);
  return MakeInputError("--by ", by, ": these results can be grouped by ",
                        names.empty() ? "nothing" : absl::StrJoin(names, ", "));
}

// Returns the `available` metrics called `names`, in that order, or all if `names` is empty.
absl::StatusOr<MetricList> SelectMetrics(const MetricList& available,
                                         const std::vector<std::string>& names) {
  if (names.empty()) return available;
  MetricList selected;
  for (const std::string& name : names) {
    const v1::Metric* metric = FindMetric(available, name);
    if (metric == nullptr)
      return MakeInputError("--metric: expected one of ", JoinMetricNames(available), "; got '",
                            name, "'");
    if (FindMetric(selected, name) == nullptr) *selected.Add() = *metric;
  }
  return selected;
}

absl::Status SetDescriptions(const std::vector<Method>& methods, const TableOptions& options,
                             v1::MethodTable& table) {
  const MetricList overall = FilterPresentMetrics(ListDescribedMetrics(methods), table.rows());
  std::vector<Group> groups;
  for (const Row& row : table.rows()) groups.append_range(row.groups());
  MetricList& descriptions =
      *(groups.empty() ? table.mutable_metric_descriptions() : table.mutable_group_descriptions());
  const MetricList available =
      groups.empty()
          ? overall
          : FilterPresentMetrics(ListDescribedMetrics(methods, options.by == "severity"), groups);
  ASSIGN_OR_RETURN(descriptions, SelectMetrics(available, SplitMetricNames(options.metrics)));
  if (options.metrics.empty() && (options.by == "corruption" || options.by == "severity") &&
      descriptions.size() > 1)
    descriptions.DeleteSubrange(1, descriptions.size() - 1);
  if (!groups.empty() && options.by != "severity") {
    for (const v1::Metric& metric : overall) {
      const auto is_shown_beside = [&](const v1::Metric& other) {
        return options.metrics.empty() &&
               std::ranges::contains(ListCompanionMetrics(other.name()), metric.name());
      };
      if (FindMetric(descriptions, metric.name()) != nullptr ||
          std::ranges::any_of(descriptions, is_shown_beside))
        *table.add_metric_descriptions() = metric;
    }
  }
  if (!options.decimals) return absl::OkStatus();
  if (*options.decimals < 0 || *options.decimals > 17)
    return MakeInputError("--decimals must be in [0, 17], got ", *options.decimals);
  for (MetricList* list :
       {table.mutable_metric_descriptions(), table.mutable_group_descriptions()}) {
    // A held-out benchmark's values are rounded, and further digits would be zeros.
    for (v1::Metric& metric : *list) {
      metric.set_decimals(methods[0].runs[0].sequences().empty()
                              ? std::min(*options.decimals, metric.decimals())
                              : *options.decimals);
    }
  }
  return absl::OkStatus();
}

absl::Status HideColumns(const TableOptions& options, v1::MethodTable& table) {
  for (const std::string& name : options.hidden_columns) {
    size_t erased_count = 0;
    for (Row& row : *table.mutable_rows())
      erased_count += row.mutable_labels()->erase(name) + row.mutable_settings()->erase(name);
    if (erased_count == 0 || name == options.by)
      return MakeInputError("--hide ", name,
                            ": expected the column of a label or setting, other than that of --by");
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<double> ParseDecimal(const std::string& text) {
  double value = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value))
    return std::nullopt;
  return value;
}

MetricList ListDescribedMetrics(const std::vector<Method>& methods, bool of_severities) {
  MetricList metrics;
  for (const Method& method : methods) {
    const v1::Result& result = method.summary.mean;
    for (const v1::Metric& metric :
         of_severities ? result.severity_descriptions() : result.metric_descriptions()) {
      if (FindMetric(metrics, metric.name()) == nullptr) *metrics.Add() = metric;
    }
  }
  return metrics;
}

std::vector<std::string> SplitMetricNames(const std::vector<std::string>& flag_values) {
  return absl::StrSplit(absl::StrJoin(flag_values, ","), ',', absl::SkipEmpty());
}

absl::StatusOr<v1::MethodTable> ComputeMethodTable(const std::vector<Method>& methods,
                                                   const TableOptions& options) {
  const v1::Result& first_result = methods[0].runs[0];
  const bool groups_methods =
      options.by.empty() || (options.by != kMethodLabel && IsMethodProperty(methods, options.by));
  const SequenceGroups sequence_groups =
      groups_methods ? SequenceGroups() : GroupSequences(methods, options.by);
  v1::MethodTable table;
  table.set_by(SanitizeText(options.by));
  table.set_spread(options.spread);
  table.set_protocol(first_result.protocol());
  table.set_reference_digest(first_result.reference_digest());
  for (const Method& method : methods) {
    Row& row = *table.add_rows();
    row.set_name(method.name);
    row.set_run_count(method.summary.run_count);
    *row.mutable_metrics() = method.summary.mean.metrics();
    *row.mutable_standard_deviations() =
        options.spread == "sequences"
            ? ComputeSequenceSpread(method, std::views::iota(0, first_result.sequences_size()) |
                                                std::ranges::to<std::vector>())
            : method.summary.deviation.metrics();
    row.mutable_settings()->insert(method.settings.begin(), method.settings.end());
    SetLabels(method, row);
    if (!groups_methods && sequence_groups.empty())
      AddStoredGroups(method.summary, options.by, row);
    RETURN_IF_ERROR(AddLabelGroups(method, sequence_groups, options.spread, row));
    if (!groups_methods && row.groups().empty()) return MakeUnknownGroupError(methods, options.by);
    // A single sequence is named after its directory, which may differ between the results.
    if (options.by == "sequence" && row.groups_size() == 1)
      row.mutable_groups(0)->set_name(table.rows(0).groups(0).name());
    if (options.spread != "none") continue;
    row.clear_standard_deviations();
    for (Group& group : *row.mutable_groups()) group.clear_standard_deviations();
  }
  if (options.spread == "sequences" && first_result.sequences_size() < 2)
    return MakeInputError("--spread sequences needs the scores of 2 or more sequences, got ",
                          first_result.sequences_size());
  if (options.spread == "sequences" && !groups_methods && sequence_groups.empty())
    return MakeInputError("--spread sequences cannot be combined with --by ", options.by,
                          ", whose groups have no scores by sequence");
  RETURN_IF_ERROR(SetDescriptions(methods, options, table));
  RETURN_IF_ERROR(HideColumns(options, table));
  return table;
}

}  // namespace endoeval
