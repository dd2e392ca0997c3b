#include "datasets/labels.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "datasets/directory_index.h"
#include "datasets/release.h"
#include "io/text_cells.h"

namespace endoeval {
namespace {

using Labels = std::vector<std::string>;

// Each pattern captures the value of its label from a name such as
// test_session_002_pig_intestine_zoom_in. The first pattern of a label that matches applies.
Labels ParseNameLabels(const std::string& sequence_name) {
  static const struct {
    const char* label;
    LazyRE2 pattern;
  } kPatterns[] = {
      {"split", {"^(train|test)_session_"}},
      {"session", {"(?:^|_)session_([^_]+)"}},
      {"motion", {"(?:^|_)session_[^_]+_scene_\\d+_([^_]+)"}},
      {"motion", {"(?:^|_)session_.*_(zoom|circular|lateral|left|tool)(?:_|$)"}},
  };
  const std::string name = absl::StrReplaceAll(sequence_name, {{"/", "_"}});
  std::map<std::string, std::string> values;
  for (const auto& [label, pattern] : kPatterns) {
    if (std::string value; RE2::PartialMatch(name, *pattern, &value)) values.emplace(label, value);
  }
  Labels labels;
  for (const auto& [label, value] : values) labels.push_back(absl::StrCat(label, "=", value));
  return labels;
}

// Returns the labels by sequence name. The header is the first line with a cell `sequence`.
absl::StatusOr<std::map<std::string, Labels>> ParseLabelTable(absl::string_view text) {
  std::map<std::string, Labels> table;
  std::vector<std::string> header;
  size_t name_column = 0;
  char separator = ',';
  Cells cells;
  const auto find_header = [&](absl::string_view line) {
    for (const char candidate : {',', ';', '\t'}) {
      SplitCells(line, separator = candidate, cells);
      const auto name = std::ranges::find_if(
          cells, [](auto cell) { return absl::EqualsIgnoreCase(cell, "sequence"); });
      if (name == cells.end()) continue;
      name_column = name - cells.begin();
      for (const absl::string_view cell : cells) header.push_back(absl::AsciiStrToLower(cell));
      return;
    }
  };
  RETURN_IF_ERROR(ForEachLine(text, [&](absl::string_view line, int line_number) {
    if (!IsUtf8(line))
      return MakeInputError("invalid UTF-8 on line ", line_number, "; save the file as UTF-8");
    if (header.empty()) {
      find_header(line);
      return absl::OkStatus();
    }
    SplitCells(line, separator, cells);
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    if (cells.size() <= name_column || absl::StartsWith(cells[0], "#")) return absl::OkStatus();
    if (cells.size() > header.size())
      return MakeInputError("line ", line_number, ": expected at most ", header.size(),
                            " cells, as in the header, got ", cells.size());
    Labels& labels = table[std::string(cells[name_column])];
    for (size_t column = 0; column < cells.size(); ++column) {
      if (column == name_column || header[column].empty() || cells[column].empty()) continue;
      std::string label = SanitizeText(
          absl::StrReplaceAll(absl::StrCat(header[column], "=", cells[column]), {{"\"\"", "\""}}));
      if (!std::ranges::contains(labels, label)) labels.push_back(std::move(label));
    }
    return absl::OkStatus();
  }));
  if (header.empty()) return MakeInputError("no header with a column named sequence");
  return table;
}

// Returns the prefix "label=" of "label=value".
std::string GetLabelPrefix(const std::string& label) {
  return label.substr(0, label.find('=') + 1);
}

// Labels from the table at `path` override labels of the same name from other sources.
absl::Status AddTableLabels(const std::string& path, Layout& layout) {
  ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path, 16 << 20));
  ASSIGN_OR_RETURN(const auto table, AnnotateStatus(path, ParseLabelTable(text)));
  std::vector<std::string> unlisted_names;
  for (SequenceDirectory& sequence : layout.sequences) {
    auto row = table.find(sequence.name);
    if (const std::string alias = GetSequenceAlias(sequence.name);
        row == table.end() && !alias.empty())
      row = table.find(alias);
    if (row == table.end()) {
      unlisted_names.push_back(sequence.name);
      continue;
    }
    std::erase_if(sequence.labels, [&](const std::string& label) {
      return std::ranges::contains(row->second, GetLabelPrefix(label), GetLabelPrefix);
    });
    sequence.labels.append_range(row->second);
  }
  if (unlisted_names.size() == layout.sequences.size())
    return MakeInputError(path, ": no row matches a reference sequence; expected one of ",
                          JoinTruncated(unlisted_names));
  layout.AddWarning("--labels has no row for", unlisted_names);
  return absl::OkStatus();
}

absl::Status ApplySelectFilter(const std::string& filter, Layout& layout) {
  const std::pair<std::string, std::string> name_and_values =
      absl::StrSplit(filter, absl::MaxSplits('=', 1));
  // Sequence names are paths and are case-sensitive. Other labels are case-insensitive.
  const auto normalize = [&](std::string label) {
    if (name_and_values.first != "sequence") absl::AsciiStrToLower(&label);
    return label;
  };
  const std::string prefix = normalize(name_and_values.first + "=");
  const auto get_labels = [&](const SequenceDirectory& sequence) {
    if (name_and_values.first != "sequence")
      return sequence.labels | std::views::transform(normalize) | std::ranges::to<Labels>();
    const std::string alias = GetSequenceAlias(sequence.name);
    return Labels{prefix + sequence.name, prefix + (alias.empty() ? sequence.name : alias)};
  };
  std::set<std::string> known_labels, selected_labels;
  for (const SequenceDirectory& sequence : layout.sequences)
    known_labels.insert_range(get_labels(sequence));
  for (const absl::string_view value : absl::StrSplit(name_and_values.second, ',')) {
    const std::string label = normalize(absl::StrCat(prefix, value));
    if (!known_labels.contains(label)) {
      return MakeInputError("--select ", label, " matches no sequence; ",
                            known_labels.empty()
                                ? "the sequences have no labels"
                                : "the remaining labels are " + absl::StrJoin(known_labels, ", "));
    }
    selected_labels.insert(label);
  }
  // A sequence in no task subset has no `task` label; `arucos_present` shows that it has metadata.
  const std::string metadata_prefix = name_and_values.first == "task" ? "arucos_present=" : prefix;
  std::vector<std::string> unlabeled_names;
  std::erase_if(layout.sequences, [&](const SequenceDirectory& sequence) {
    const Labels labels = get_labels(sequence);
    if (std::ranges::none_of(labels, [&](const std::string& label) {
          return label.starts_with(prefix) || label.starts_with(metadata_prefix);
        }))
      unlabeled_names.push_back(sequence.name);
    return std::ranges::none_of(
        labels, [&](const std::string& label) { return selected_labels.contains(label); });
  });
  layout.AddWarning(absl::StrCat("--select found no label ", SanitizeText(name_and_values.first),
                                 " and excluded"),
                    unlabeled_names);
  return absl::OkStatus();
}

}  // namespace

absl::Status LabelAndSelect(const ReferenceSource& source, Layout& layout) {
  ReleaseLabeler labeler;
  for (SequenceDirectory& sequence : layout.sequences) {
    sequence.labels = ParseNameLabels(sequence.name);
    if (layout.kind != LayoutKind::kRelease) continue;
    ASSIGN_OR_RETURN(const Labels labels, labeler.ReadLabels(sequence.path));
    sequence.labels.append_range(labels);
  }
  if (!source.labels_path().empty()) RETURN_IF_ERROR(AddTableLabels(source.labels_path(), layout));
  for (const std::string& filter : source.select())
    RETURN_IF_ERROR(ApplySelectFilter(filter, layout));
  return absl::OkStatus();
}

}  // namespace endoeval
