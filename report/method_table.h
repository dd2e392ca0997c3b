// The table of several methods that `endoeval table`, endoeval-score and the report show.
#pragma once

#include "endoeval/v1/comparison.pb.h"
#include "report/methods.h"

namespace endoeval {

// The flags of the same names; docs/tables.md defines them.
struct TableOptions {
  std::string by = {}, spread = "runs";
  std::vector<std::string> metrics = {}, hidden_columns = {};
  std::optional<int> decimals = {};
};

// REQUIRES: `methods` is the result of GroupRuns() with options.by as its split label.
absl::StatusOr<v1::MethodTable> ComputeMethodTable(const std::vector<Method>& methods,
                                                   const TableOptions& options);

// Groups are columns if `table` describes one metric of them, and otherwise blocks of rows.
TextTable LayOutMethodTable(const v1::MethodTable& table);

// Returns the metrics that any of `methods` describes. `of_severities` selects those of severities.
MetricList ListDescribedMetrics(const std::vector<Method>& methods, bool of_severities = false);

// Splits the values of --metric at commas.
std::vector<std::string> SplitMetricNames(const std::vector<std::string>& flag_values);

// Returns the value of `text` if it is a plain decimal number, such as "-31.5".
std::optional<double> ParseDecimal(const std::string& text);

}  // namespace endoeval
