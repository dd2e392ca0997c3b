#include "report/score_tables.h"

#include <charconv>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"

namespace endoeval {

const v1::Metric* FindMetric(const MetricList& metrics, const std::string& name) {
  const auto entry = std::ranges::find_if(
      metrics, [&](const v1::Metric& metric) { return metric.name() == name; });
  return entry == metrics.end() ? nullptr : &*entry;
}

std::string FormatHeading(const v1::Metric& metric) {
  return absl::StrCat(metric.label(), metric.unit().empty() ? "" : " (" + metric.unit() + ")",
                      metric.higher_is_better() ? " ↑" : " ↓");
}

std::string FormatRounded(double value, const v1::Metric& metric) {
  return absl::StrFormat("%.*f", std::clamp(metric.decimals(), 0, 17), value);
}

std::string FormatExact(double value) {
  char text[32];
  return {text, std::to_chars(text, std::end(text), value).ptr};
}

Cell MakeValueCell(const MetricValues& values, const v1::Metric& metric) {
  const auto entry = values.find(metric.name());
  if (entry == values.end()) return MakeNumberCell("-", {""});
  return MakeNumberCell(FormatRounded(entry->second, metric), {FormatExact(entry->second)});
}

std::string FormatTimestamp(absl::Time time) {
  return absl::FormatTime("%Y-%m-%d %H:%M UTC", time, absl::UTCTimeZone());
}

std::string FormatTimestamp(const google::protobuf::Timestamp& time) {
  return FormatTimestamp(absl::FromUnixSeconds(time.seconds()));
}

std::string FormatPhase(const v1::Benchmark& benchmark, absl::Time now) {
  const int64_t seconds = absl::ToUnixSeconds(now);
  if (benchmark.revealed()) return "final";
  if (benchmark.has_opens() && seconds < benchmark.opens().seconds())
    return "opens " + FormatTimestamp(benchmark.opens());
  if (!benchmark.has_closes()) return "open";
  return seconds < benchmark.closes().seconds()
             ? "open until " + FormatTimestamp(benchmark.closes())
             : "closed";
}

std::string FormatResult(const v1::Result& result) {
  const MetricList& metrics = result.metric_descriptions();
  std::string text = absl::StrCat(SanitizeText(result.protocol()), ", scored on ",
                                  SanitizeText(result.backend()), "\n\n");
  if (result.metrics().empty()) return text;  // The server withholds the scores.
  if (result.sequences_size() > 1)
    absl::StrAppend(&text, MakeMetricTable("Sequence", metrics, result.sequences()).FormatText(),
                    "\n");
  if (!result.corruptions().empty())
    absl::StrAppend(
        &text, MakeMetricTable("Corruption", metrics, result.corruptions()).FormatText(), "\n");
  TextTable overall{{{"Overall", ""}}};
  for (const v1::Metric& metric : metrics)
    overall.rows.push_back({FormatHeading(metric), MakeValueCell(result.metrics(), metric)});
  return text + overall.FormatText();
}

TextTable MakeFrameTable(const v1::Result& result) {
  const bool has_frames = result.sequences().empty() || !result.sequences(0).frames().empty();
  const MetricList metrics =
      has_frames && !result.sequences().empty()
          ? FilterPresentMetrics(result.metric_descriptions(), result.sequences(0).frames())
          : result.metric_descriptions();
  TextTable table{{{"sequence", "frame"}}};
  for (const v1::Metric& metric : metrics) table.rows[0].emplace_back(metric.name());
  const auto add_row = [&](const std::string& sequence, const std::string& frame,
                           const MetricValues& values) {
    table.rows.push_back({sequence, frame});
    for (const v1::Metric& metric : metrics)
      table.rows.back().push_back(MakeValueCell(values, metric));
  };
  for (const v1::Sequence& sequence : result.sequences()) {
    for (const v1::Frame& frame : sequence.frames())
      add_row(sequence.name(), frame.name(), frame.metrics());
    if (!has_frames) add_row(sequence.name(), "", sequence.metrics());
  }
  return table;
}

}  // namespace endoeval
