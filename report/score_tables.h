// Formats results and leaderboards as tables, from their metric descriptions alone.
#pragma once

#include <algorithm>

#include "absl/time/time.h"
#include "endoeval/v1/challenge.pb.h"
#include "endoeval/v1/result.pb.h"
#include "report/text_table.h"

namespace endoeval {

using MetricValues = google::protobuf::Map<std::string, double>;
using MetricList = google::protobuf::RepeatedPtrField<v1::Metric>;

// Returns a pointer into `metrics`, or null if no metric is called `name`.
const v1::Metric* FindMetric(const MetricList& metrics, const std::string& name);

// Returns the `metrics` for which at least one of `rows` has a value.
template <class Rows>
MetricList FilterPresentMetrics(const MetricList& metrics, const Rows& rows) {
  MetricList present;
  for (const v1::Metric& metric : metrics) {
    if (std::any_of(rows.begin(), rows.end(),
                    [&](const auto& row) { return row.metrics().contains(metric.name()); })) {
      *present.Add() = metric;
    }
  }
  return present;
}

// Returns label, unit and direction: "PSNR (dB) ↑".
std::string FormatHeading(const v1::Metric& metric);
// Rounds `value` to metric.decimals().
std::string FormatRounded(double value, const v1::Metric& metric);
// Returns the shortest representation that round-trips.
std::string FormatExact(double value);
// Returns the rounded value, or "-" if `values` lacks `metric`. Its CSV field is unrounded.
Cell MakeValueCell(const MetricValues& values, const v1::Metric& metric);

// Returns, for example, "2027-03-01 12:00 UTC".
std::string FormatTimestamp(absl::Time time);
std::string FormatTimestamp(const google::protobuf::Timestamp& time);
// Returns "opens TIME", "open", "open until TIME", "closed" or "final".
std::string FormatPhase(const v1::Benchmark& benchmark, absl::Time now);

// Returns a table with a column of row names, then one column per present metric.
template <class Rows>
TextTable MakeMetricTable(const std::string& heading, const MetricList& metrics, const Rows& rows) {
  const MetricList present = FilterPresentMetrics(metrics, rows);
  TextTable table{{{heading}}};
  for (const v1::Metric& metric : present) table.rows[0].emplace_back(FormatHeading(metric));
  for (const auto& row : rows) {
    table.rows.push_back({row.name()});
    for (const v1::Metric& metric : present)
      table.rows.back().push_back(MakeValueCell(row.metrics(), metric));
  }
  return table;
}

// Formats `result` for a terminal. Omits the warnings, which the caller prints to stderr.
std::string FormatResult(const v1::Result& result);

// Returns, for CSV, one row per frame, or per sequence if the task has no frames.
TextTable MakeFrameTable(const v1::Result& result);

// The rest is defined in leaderboard_tables.cc.

// Returns one row per entry, with the columns that every format shows.
TextTable MakeLeaderboardTable(const v1::Leaderboard& leaderboard);
// Returns one row per entry: its team, its ranking metric, and `metric` for each corruption.
// REQUIRES: `leaderboard` has at least one entry.
TextTable MakeCorruptionTable(const v1::Leaderboard& leaderboard, const v1::Metric& metric);

// `format` is one of ListTableFormats(). `is_final_preview` means that `leaderboard` has the final
// standings, although its benchmark may not be revealed.
std::string FormatLeaderboard(const std::string& format, const v1::Leaderboard& leaderboard,
                              bool is_final_preview = false);

}  // namespace endoeval
