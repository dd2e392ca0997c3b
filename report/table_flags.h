// Flags and output shared by `endoeval table` and endoeval-score.
#pragma once

#include "base/command.h"
#include "report/method_table.h"

namespace endoeval {

struct TableFlags {
  TableOptions options;
  std::vector<std::string> labels;
  std::string plot_path, plot_kind;

  // `can_plot_trajectories` adds that choice of --plot-kind, for which the caller writes the plot.
  void Declare(Command command, bool can_plot_trajectories = false);

  // True if a flag is set that only affects a table.
  bool HasLayoutFlag() const;
  absl::Status Validate() const;

  // Writes the figures to `plot_path`, unless that is empty.
  absl::Status WritePlot(const std::vector<Method>& methods) const;

  // `format` is one of ListTableFormats().
  absl::StatusOr<std::string> FormatTable(const std::string& format,
                                          const std::vector<Method>& methods) const;
};

// Prints each method's warnings to stderr, after its name.
void PrintWarnings(const std::vector<Method>& methods);

}  // namespace endoeval
