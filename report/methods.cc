#include "report/methods.h"

#include <google/protobuf/text_format.h>

#include <filesystem>
#include <ranges>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/text.h"
#include "proto/details.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;

using Components = std::vector<std::string>;

// Removes the leading and trailing components that all `paths` share, but never a path's last one.
void RemoveCommonComponents(std::vector<Components>& paths) {
  const auto is_shared = [&](auto get_component) {
    return std::ranges::all_of(paths, [&](const Components& path) {
      return path.size() > 1 && get_component(path) == get_component(paths[0]);
    });
  };
  while (is_shared([](const Components& path) { return path.back(); })) {
    for (Components& path : paths) path.pop_back();
  }
  while (is_shared([](const Components& path) { return path.front(); })) {
    for (Components& path : paths) path.erase(path.begin());
  }
}

// Returns names that are equal only for equal `paths`.
std::vector<std::string> ChooseDefaultNames(const std::vector<std::string>& paths) {
  std::set<fs::path> distinct_paths;
  std::vector<Components> components;
  std::vector<std::string> names;
  for (const std::string& path : paths) {
    fs::path normalized = NormalizePath(path);
    distinct_paths.insert(normalized);
    if (std::error_code error; !fs::is_directory(path, error)) normalized.replace_extension();
    components.emplace_back(normalized.begin(), normalized.end());
    names.push_back(normalized.filename());
  }
  const auto are_names_distinct = [&] {
    return std::set(names.begin(), names.end()).size() == distinct_paths.size();
  };
  if (are_names_distinct()) return names;
  RemoveCommonComponents(components);
  for (size_t i = 0; i < names.size(); ++i) names[i] = absl::StrJoin(components[i], "/");
  return are_names_distinct() ? names : paths;
}

std::string GetLabel(const v1::Result& result, const std::string& name) {
  const auto label = result.labels().find(name);
  return label == result.labels().end() ? "" : label->second;
}

void KeepDifferingSettings(std::vector<Method>& methods) {
  std::set<std::string> names;
  for (const Method& method : methods) names.insert_range(method.settings | std::views::keys);
  for (const std::string& name : names) {
    std::set<std::string> values;
    for (Method& method : methods) values.insert(method.settings[name]);
    if (values.size() > 1) continue;
    for (Method& method : methods) method.settings.erase(name);
  }
}

}  // namespace

absl::StatusOr<std::vector<NamedPath>> ParseNamedPaths(const std::vector<std::string>& arguments) {
  std::vector<NamedPath> named_paths;
  std::vector<std::string> unnamed_paths;
  for (const std::string& argument : arguments) {
    if (argument.empty()) return MakeInputError("expected [NAME=]PATH, got an empty argument");
    const auto exists = [](const std::string& path) {
      std::error_code error;
      return fs::exists(path, error);
    };
    // Both the name and the path may contain "=", as in "lr=0.1=runs/lr=0.1".
    size_t separator = argument.find('=');
    while (separator != std::string::npos && !exists(argument.substr(separator + 1)))
      separator = argument.find('=', separator + 1);
    if (separator == std::string::npos) separator = argument.rfind('=');
    if (separator == std::string::npos || exists(argument)) {
      named_paths.push_back({"", unnamed_paths.emplace_back(argument)});
      continue;
    }
    named_paths.push_back({argument.substr(0, separator), argument.substr(separator + 1), true});
    RETURN_IF_ERROR(CheckName("the name in " + argument, named_paths.back().name));
  }
  const std::vector<std::string> default_names = ChooseDefaultNames(unnamed_paths);
  auto default_name = default_names.begin();
  for (NamedPath& path : named_paths) {
    if (!path.has_explicit_name) path.name = SanitizeText(*default_name++);
  }
  return named_paths;
}

absl::Status ApplyLabelFlags(const std::vector<std::string>& flags, const std::string& name,
                             const std::vector<NamedPath>& paths, v1::Result& result) {
  for (const std::string& flag : flags) {
    std::string prefix;  // The longest "NAME:" with which `flag` starts.
    for (const NamedPath& path : paths) {
      if (flag.starts_with(path.name + ":") && path.name.size() >= prefix.size())
        prefix = path.name + ":";
    }
    const auto [label, value] = std::pair<std::string, std::string>(
        absl::StrSplit(flag.substr(prefix.size()), absl::MaxSplits('=', 1)));
    if (value.empty() || label.contains(':')) {
      return MakeInputError(
          "--label: expected LABEL=VALUE or NAME:LABEL=VALUE, where NAME is one of ",
          JoinTruncated({std::from_range, paths | std::views::transform(&NamedPath::name)}),
          "; got '", flag, "'");
    }
    RETURN_IF_ERROR(CheckName("--label: a label name", label));
    RETURN_IF_ERROR(CheckName("--label: a label value", value));
    if (prefix.empty() || prefix == name + ":") (*result.mutable_labels())[label] = value;
  }
  return absl::OkStatus();
}

TextMap ListSettings(const v1::Settings& settings) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  v1::Settings::GetReflection()->ListFields(settings, &fields);
  TextMap values;
  for (const google::protobuf::FieldDescriptor* field : fields) {
    std::string value = absl::StrJoin(settings.corruptions(), ",");
    if (!field->is_repeated())
      google::protobuf::TextFormat::PrintFieldValueToString(settings, field, -1, &value);
    values[field->name()] = absl::StrReplaceAll(value, {{"\"", ""}});
  }
  return values;
}

absl::StatusOr<std::vector<Method>> GroupRuns(const std::vector<NamedPath>& paths,
                                              std::vector<v1::Result> results,
                                              const std::string& split_label) {
  for (size_t i = 1; i < results.size(); ++i) {
    RETURN_IF_ERROR(AnnotateStatus(
        absl::StrCat(paths[0].path, " and ", paths[i].path, " cannot be in one table"),
        CheckSameData(results[0], results[i])));
  }
  std::vector<Method> methods;
  for (auto&& [path, result] : std::views::zip(paths, results)) {
    const TextMap settings = ListSettings(result.settings());
    auto method = std::ranges::find_if(methods, [&](const Method& other) {
      return other.name == path.name && other.settings == settings &&
             GetLabel(other.runs[0], split_label) == GetLabel(result, split_label);
    });
    if (method == methods.end())
      method = methods.insert(method, {path.name, path.name, settings, {}, {}});
    method->runs.push_back(std::move(result));
  }
  KeepDifferingSettings(methods);
  for (Method& method : methods) {
    method.summary = SummarizeRuns(method.runs);
    if (std::ranges::count(methods, method.name, &Method::name) == 1) continue;
    std::vector<std::string> details(std::from_range, method.settings | std::views::values);
    details.push_back(GetLabel(method.runs[0], split_label));
    std::erase(details, "");
    absl::StrAppend(&method.legend_name, " (", absl::StrJoin(details, ", "), ")");
  }
  return methods;
}

}  // namespace endoeval
