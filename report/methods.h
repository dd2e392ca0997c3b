// Names results, and groups them into methods with repeated runs.
#pragma once

#include <map>

#include "report/runs.h"

namespace endoeval {

// The label that names a result's method.
inline constexpr const char* kMethodLabel = "method";

struct NamedPath {
  std::string name, path;
  bool has_explicit_name = false;
};

// Parses arguments of the form [NAME=]PATH; an existing path is never split. The default name is
// the file's stem or the directory's name. If two paths would share it, it is the part in which the
// paths differ: "a" and "b" for runs/a/depth and runs/b/depth.
absl::StatusOr<std::vector<NamedPath>> ParseNamedPaths(const std::vector<std::string>& arguments);

// Sets the labels of `result`, whose method is `name`, from --label values of the form
// [NAME:]LABEL=VALUE. `paths` has all valid names.
absl::Status ApplyLabelFlags(const std::vector<std::string>& flags, const std::string& name,
                             const std::vector<NamedPath>& paths, v1::Result& result);

using TextMap = std::map<std::string, std::string>;

// Returns the settings that are set, as text, by field name.
TextMap ListSettings(const v1::Settings& settings);

// One row of a table.
struct Method {
  std::string name;
  std::string legend_name;  // `name`, followed by what distinguishes it from its namesakes.
  TextMap settings;         // Only those that differ between methods; "" if not set.
  std::vector<v1::Result> runs;
  RunSummary summary;
};

// Groups the `results` that have equal names, settings and values of the label `split_label`. Fails
// if the results' protocols or reference data differ.
// REQUIRES: `results` is not empty, and has the length of `paths`.
absl::StatusOr<std::vector<Method>> GroupRuns(const std::vector<NamedPath>& paths,
                                              std::vector<v1::Result> results,
                                              const std::string& split_label = "");

}  // namespace endoeval
