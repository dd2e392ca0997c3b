// Arranges a v1::MethodTable as rows and columns of text.
#include <cmath>
#include <ranges>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "report/method_table.h"

namespace endoeval {
namespace {

using Row = v1::MethodTable::Row;
using Group = v1::MethodTable::Group;
using TextValues = google::protobuf::Map<std::string, std::string>;

// One displayed row. The best values are those within a block of lines.
struct Line {
  const Row* row;
  std::string block;
  const Group* group = nullptr;  // Null for the overall scores, or if groups are columns.
};

// A method's mean and standard deviation of one metric.
struct Score {
  std::optional<double> mean, deviation;

  Score() = default;
  template <class RowOrGroup>
  Score(const RowOrGroup& source, const std::string& metric) {
    if (source.metrics().contains(metric)) mean = source.metrics().at(metric);
    if (source.standard_deviations().contains(metric))
      deviation = source.standard_deviations().at(metric);
  }
};

std::string GetText(const TextValues& values, const std::string& name) {
  return values.contains(name) ? values.at(name) : "";
}

std::string FormatGroupName(const Group& group) {
  return group.has_severity() ? absl::StrCat(group.name(), "/", group.severity()) : group.name();
}

class TableLayout {
 public:
  explicit TableLayout(const v1::MethodTable& source)
      : source_(source),
        has_groups_(!source.group_descriptions().empty()),
        has_group_columns_(source.group_descriptions_size() == 1),
        is_by_severity_(has_groups_ && source.by() == "severity") {
    std::set<std::string> names;
    for (const Row& row : source.rows()) {
      for (const Group& group : row.groups()) {
        groups_[{&row, FormatGroupName(group)}] = &group;
        if (names.insert(FormatGroupName(group)).second) distinct_groups_.push_back(&group);
      }
    }
  }

  TextTable BuildTable() && {
    ListLines();
    AddNameColumns();
    AddTextColumns(&Row::settings);
    has_group_columns_ ? AddGroupColumns() : AddMetricColumns();
    AddTextColumns(&Row::labels);
    if (has_deviations_)
      table_.note = absl::StrCat("Mean ± sample standard deviation over ", source_.spread(), ".");
    return std::move(table_);
  }

 private:
  const Group* FindGroup(const Row& row, const std::string& name) const {
    const auto group = groups_.find({&row, name});
    return group == groups_.end() ? nullptr : group->second;
  }

  void ListLines() {
    std::vector<std::string> blocks;
    const auto add_block = [&](const std::string& name) {
      if (!std::ranges::contains(blocks, name)) blocks.push_back(name);
    };
    const auto get_property = [&](const Row& row) {
      return GetText(row.settings().contains(source_.by()) ? row.settings() : row.labels(),
                     source_.by());
    };
    for (const Group* group : distinct_groups_) {
      if (!has_group_columns_) blocks.push_back(FormatGroupName(*group));
      if (has_group_columns_ && is_by_severity_) add_block(group->name());
    }
    for (const std::string& block : blocks) {
      for (const Row& row : source_.rows()) {
        const Group* group = has_group_columns_ ? nullptr : FindGroup(row, block);
        if (has_group_columns_ || group != nullptr) lines_.push_back({&row, block, group});
      }
    }
    blocks.clear();
    for (const Row& row : source_.rows()) {
      if (!is_by_severity_) add_block(has_groups_ ? "" : get_property(row));
    }
    for (const std::string& block : blocks) {
      for (const Row& row : source_.rows()) {
        if (has_groups_ || get_property(row) == block) lines_.push_back({&row, block});
      }
    }
    for (size_t i = 1; i < lines_.size(); ++i) {
      if (lines_[i].block != lines_[i - 1].block &&
          (source_.rows_size() > 1 || lines_[i].block.empty()))
        table_.group_starts.insert(i + 1);
    }
  }

  void AddNameColumns() {
    if (!source_.by().empty() && (!has_group_columns_ || is_by_severity_)) {
      const std::string name =
          is_by_severity_ ? (has_group_columns_ ? "corruption" : "condition") : source_.by();
      table_.AddColumn(
          absl::AsciiStrToUpper(name.substr(0, 1)) + name.substr(1), {{name}}, lines_,
          [&](const Line& line) {
            const bool is_repeated = &line != lines_.data() && (&line - 1)->block == line.block;
            Cell cell(is_repeated
                          ? ""
                          : (!line.block.empty() ? line.block : (has_groups_ ? "Overall" : "-")));
            cell.data = {line.block};
            return cell;
          });
    }
    table_.AddColumn("Method", {{"name"}}, lines_,
                     [](const Line& line) { return line.row->name(); });
    const bool has_repeats =
        std::ranges::any_of(source_.rows(), [](const Row& row) { return row.run_count() > 1; });
    table_.AddColumn("Runs", {{"run_count"}, /*is_optional=*/true}, lines_, [&](const Line& line) {
      const std::string count = absl::StrCat(line.row->run_count());
      return MakeNumberCell(has_repeats ? count : "", {count});
    });
  }

  // Marks the best numbers in each block of the last column. Numbers that are displayed as equal
  // tie, and a block in which all do has no best.
  void MarkBestCells(bool higher_is_better) {
    for (size_t first = 0, end = 0; first < lines_.size(); first = end) {
      std::multimap<double, Cell*> cells;
      for (; end < lines_.size() && lines_[end].block == lines_[first].block; ++end) {
        Cell& cell = table_.rows[end + 1].back();
        if (const std::optional<double> value =
                ParseDecimal(cell.text.substr(0, cell.text.find(' '))))
          cells.emplace(higher_is_better ? -*value : *value, &cell);
      }
      for (const auto& [value, cell] : cells)
        cell->is_best = value == cells.begin()->first && value != cells.rbegin()->first;
    }
  }

  // Adds a column for each key of get_values(row), other than the one that forms the blocks.
  void AddTextColumns(const TextValues& (Row::*get_values)() const) {
    std::map<std::string, bool> is_numeric;
    for (const Row& row : source_.rows()) {
      for (const auto& [name, value] : (row.*get_values)())
        is_numeric.emplace(name, true).first->second &=
            value.empty() || ParseDecimal(value).has_value();
    }
    is_numeric.erase(source_.by());
    for (const auto& [name, is_number] : is_numeric) {
      const bool is_frame_rate = is_number && absl::AsciiStrToLower(name).contains("fps");
      table_.AddColumn(is_frame_rate ? name + " ↑" : name, {{name}}, lines_, [&](const Line& line) {
        const std::string value = GetText((line.row->*get_values)(), name);
        Cell cell(value.empty() ? "-" : value);
        cell.is_number = is_number;
        cell.data = {value};
        return cell;
      });
      if (is_frame_rate) MarkBestCells(/*higher_is_better=*/true);
    }
  }

  void AddScoreColumn(const std::string& heading, const std::string& data_name,
                      const v1::Metric& metric,
                      const std::function<Score(const Line&)>& get_score) {
    const std::vector<Score> scores(std::from_range, lines_ | std::views::transform(get_score));
    ColumnOptions options{.data_names = {data_name}, .tooltip = metric.description()};
    if (std::ranges::any_of(scores,
                            [](const Score& score) { return score.deviation.has_value(); })) {
      options.data_names.push_back(data_name + "_std");
      has_deviations_ = true;
    }
    table_.AddColumn(heading, std::move(options), scores, [&](const Score& score) {
      if (!score.mean) return MakeNumberCell("-", {""});
      Cell cell = MakeNumberCell(FormatRounded(*score.mean, metric), {FormatExact(*score.mean)});
      if (!score.deviation) return cell;
      cell.text += " ± " + FormatRounded(*score.deviation, metric);
      cell.data.push_back(FormatExact(*score.deviation));
      return cell;
    });
    MarkBestCells(metric.higher_is_better());
  }

  void AddMetricColumns() {
    for (const v1::Metric& metric :
         has_groups_ ? source_.group_descriptions() : source_.metric_descriptions()) {
      AddScoreColumn(FormatHeading(metric), metric.name(), metric, [&](const Line& line) {
        return line.group != nullptr ? Score(*line.group, metric.name())
                                     : Score(*line.row, metric.name());
      });
    }
  }

  void AddGroupColumns() {
    const v1::Metric& metric = source_.group_descriptions(0);
    table_.title = absl::StrCat(FormatHeading(metric), " by ", source_.by());
    std::set<std::string> added_names;
    for (const Group* group : distinct_groups_) {
      const std::string name = is_by_severity_ ? absl::StrCat(group->severity()) : group->name();
      if (!added_names.insert(name).second) continue;
      const std::string heading =
          !is_by_severity_ ? name : (name == "0" ? "Clean" : "Severity " + name);
      AddScoreColumn(heading + (metric.higher_is_better() ? " ↑" : " ↓"),
                     metric.name() + "/" + name, metric, [&](const Line& line) {
                       const Group* own_group =
                           FindGroup(*line.row, is_by_severity_ ? line.block + "/" + name : name);
                       return own_group != nullptr ? Score(*own_group, metric.name()) : Score();
                     });
    }
    for (const v1::Metric& overall : source_.metric_descriptions()) {
      AddScoreColumn((overall.name() == metric.name() ? "Overall " : "") + FormatHeading(overall),
                     overall.name(), overall,
                     [&](const Line& line) { return Score(*line.row, overall.name()); });
    }
  }

  const v1::MethodTable& source_;
  const bool has_groups_, has_group_columns_, is_by_severity_;
  std::map<std::pair<const Row*, std::string>, const Group*> groups_;  // By FormatGroupName().
  std::vector<const Group*> distinct_groups_;  // The first of each name, in order of appearance.
  std::vector<Line> lines_;
  bool has_deviations_ = false;
  TextTable table_;
};

}  // namespace

TextTable LayOutMethodTable(const v1::MethodTable& table) {
  return TableLayout(table).BuildTable();
}

}  // namespace endoeval
