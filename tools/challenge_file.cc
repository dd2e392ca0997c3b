#include "tools/challenge_file.h"

#include <toml++/toml.h>

#include <format>
#include <map>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "proto/details.h"
#include "scoring/protocols.h"
#include "server/store/challenges.h"
#include "tools/flag_parser.h"
#include "tools/reference_flags.h"
#include "tools/rule_flags.h"

namespace endoeval {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMaxMarkdownSize = 1 << 20;
constexpr int kDefaultMaxPendingTeams = 200, kDefaultMaxTeams = 2000;
constexpr std::string_view kPathSettings[] = {"masks", "exclude_masks", "labels", "lpips_weights"};

using KeyList = std::initializer_list<std::string_view>;

std::string FormatKeyAsFlag(std::string_view key) {
  return key == "members" ? "--member" : "--" + absl::StrReplaceAll(std::string(key), {{"_", "-"}});
}

// Returns nullopt for a table, an array or a boolean, which no flag takes.
std::optional<std::string> FormatScalar(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return absl::StrCat(integer->get());
  if (const auto* number = node.as_floating_point()) return std::format("{}", number->get());
  if (const auto* time = node.as_date_time()) return (std::ostringstream() << time->get()).str();
  if (const auto* date = node.as_date()) return (std::ostringstream() << date->get()).str();
  return std::nullopt;
}

// Rewrites an error that names flags so that it names keys, and the line of the first of them.
struct ErrorLocator {
  std::string file, benchmark;
  uint32_t phase_line = 0;
  std::map<std::string, uint32_t> key_lines = {};

  absl::Status operator()(const absl::Status& status) const {
    if (status.ok()) return status;
    std::string message(status.message());
    uint32_t line = phase_line;
    size_t first_position = std::string::npos;
    std::vector<std::pair<std::string, std::string>> replacements;
    for (const auto& [key, key_line] : key_lines) {
      const size_t position = message.find(FormatKeyAsFlag(key));
      if (position < first_position) std::tie(first_position, line) = std::pair(position, key_line);
      replacements.emplace_back(FormatKeyAsFlag(key), key);
    }
    return AnnotateStatus(absl::StrCat(file, ":", line, ": ", benchmark),
                          {status.code(), absl::StrReplaceAll(message, replacements)});
  }
};

// Resets the rules that the file controls, so that removing a key restores its default. The
// private sequences are retained, because they may have been chosen at random.
void ResetRules(const Protocol& protocol, Rules& rules) {
  rules.clear_feedback();
  rules.set_rank_by(protocol.rank_by);
  rules.clear_further_rank_by();
  rules.clear_opens();
  rules.clear_closes();
  rules.set_grace_minutes(kDefaultGraceMinutes);
  rules.clear_daily_quota();
  rules.clear_total_quota();
  rules.clear_members();
  rules.clear_open_after_reveal();
}

class ChallengeFileReader {
 public:
  explicit ChallengeFileReader(fs::path path) : path_(std::move(path)) {}

  absl::StatusOr<ChallengeDefinition> ReadChallenge(const toml::table& root) {
    for (const auto& [key, node] : root) {
      if (!std::ranges::contains(KeyList{"name", "title", "overview", "terms", "registration",
                                         "max_pending_teams", "max_teams", "tasks"},
                                 key.str()))
        return MakeError(node, "unknown key '", std::string(key.str()), "'");
    }
    ChallengeRules& rules = definition_.rules;
    ASSIGN_OR_RETURN(*rules.mutable_name(), ReadIdentifier(root));
    ASSIGN_OR_RETURN(*rules.mutable_title(), ReadTitle(root, rules.name()));
    ASSIGN_OR_RETURN(*rules.mutable_overview(), ReadMarkdown(root, "overview"));
    ASSIGN_OR_RETURN(*rules.mutable_terms(), ReadMarkdown(root, "terms"));
    ASSIGN_OR_RETURN(const std::string mode, ReadString(root, "registration", "approval"));
    v1::Challenge::Registration registration{};
    if (!v1::Challenge::Registration_Parse(absl::AsciiStrToUpper(mode), &registration))
      return MakeError(*root.get("registration"),
                       "registration: expected open, approval or closed, got '", mode, "'");
    rules.set_registration(registration);
    ASSIGN_OR_RETURN(const int max_pending_teams,
                     ReadCount(root, "max_pending_teams", kDefaultMaxPendingTeams));
    ASSIGN_OR_RETURN(const int max_teams, ReadCount(root, "max_teams", kDefaultMaxTeams));
    rules.set_max_pending_teams(max_pending_teams);
    rules.set_max_teams(max_teams);
    ASSIGN_OR_RETURN(const toml::array* tasks, ReadTables(root, "tasks"));
    for (const toml::node& task : *tasks) RETURN_IF_ERROR(ReadTask(*task.as_table()));
    return definition_;
  }

 private:
  absl::Status Locate(const toml::node& node, const absl::Status& status) const {
    return AnnotateStatus(absl::StrCat(path_.string(), ":", node.source().begin.line), status);
  }
  template <class... Args>
  absl::Status MakeError(const toml::node& node, const Args&... args) const {
    return Locate(node, MakeInputError(args...));
  }

  std::string ResolvePath(const std::string& path) const {
    return NormalizePath(path_.parent_path() / path);
  }

  // The key is required unless it has a `default_value`.
  absl::StatusOr<std::string> ReadString(
      const toml::table& table, const char* key,
      const std::optional<std::string>& default_value = std::nullopt) const {
    const toml::node* node = table.get(key);
    if (node == nullptr && default_value) return *default_value;
    if (node == nullptr) return MakeError(table, "missing key '", key, "'");
    if (!node->is_string()) return MakeError(*node, key, ": expected a string");
    return node->as_string()->get();
  }

  absl::StatusOr<int> ReadCount(const toml::table& table, const char* key,
                                int default_value) const {
    const toml::node* node = table.get(key);
    if (node == nullptr) return default_value;
    if (const int count = node->is_integer() ? node->value_or(0) : 0; count > 0) return count;
    return MakeError(*node, key, ": expected a positive integer");
  }

  absl::StatusOr<const toml::array*> ReadTables(const toml::table& table, const char* key) const {
    const toml::node* node = table.get(key);
    if (node != nullptr && node->is_array_of_tables()) return node->as_array();
    return MakeError(
        node != nullptr ? *node : table, key,
        ": expected at least one table in double brackets, as in [[tasks]] and [[tasks.phases]]");
  }

  absl::StatusOr<std::string> ReadIdentifier(const toml::table& table) const {
    ASSIGN_OR_RETURN(std::string name, ReadString(table, "name"));
    RETURN_IF_ERROR(Locate(*table.get("name"), CheckIdentifier("name", name)));
    return name;
  }

  absl::StatusOr<std::string> ReadTitle(const toml::table& table, const std::string& name) const {
    ASSIGN_OR_RETURN(std::string title, ReadString(table, "title", name));
    if (table.contains("title"))
      RETURN_IF_ERROR(Locate(*table.get("title"), CheckName("title", title)));
    return title;
  }

  absl::StatusOr<std::string> ReadMarkdown(const toml::table& table, const char* key) const {
    if (!table.contains(key)) return "";
    ASSIGN_OR_RETURN(const std::string file, ReadString(table, key));
    const absl::StatusOr<std::string> text = ReadSmallFile(ResolvePath(file), kMaxMarkdownSize);
    RETURN_IF_ERROR(Locate(*table.get(key), text.status()));
    if (!IsUtf8(*text) || text->contains('\0'))
      return MakeError(*table.get(key), file, ": expected UTF-8 text");
    return absl::StrReplaceAll(absl::StripPrefix(*text, "\xEF\xBB\xBF"), {{"\r\n", "\n"}});
  }

  // Sets the flag of each key in `table` other than `skipped_keys`.
  absl::Status ReadFlags(const toml::table& table, KeyList skipped_keys, FlagParser& parser,
                         ErrorLocator& locator) const {
    for (const auto& [toml_key, node] : table) {
      const std::string key(toml_key.str()), flag = FormatKeyAsFlag(key);
      if (std::ranges::contains(skipped_keys, key)) continue;
      if (!parser.HasFlag(flag)) return MakeError(node, "unknown key '", key, "'");
      std::vector<std::string> values;
      const size_t value_count = node.is_array() ? node.as_array()->size() : 1;
      for (size_t i = 0; i < value_count; ++i) {
        const std::optional<std::string> value =
            FormatScalar(node.is_array() ? (*node.as_array())[i] : node);
        if (!value || value->empty())
          return MakeError(node, key,
                           ": expected text, a number or a date and time, or a list of them");
        const bool is_path = std::ranges::contains(kPathSettings, key) && value != "none";
        values.push_back(is_path ? ResolvePath(*value) : *value);
      }
      if (values.empty())
        return MakeError(node, key, ": the list is empty; omit the key for its default");
      locator.key_lines[key] = node.source().begin.line;
      RETURN_IF_ERROR(locator(parser.SetFlag(flag, values)));
    }
    return absl::OkStatus();
  }

  absl::Status ReadTask(const toml::table& table) {
    ChallengeRules::Task task;
    ASSIGN_OR_RETURN(*task.mutable_name(), ReadIdentifier(table));
    if (std::ranges::contains(definition_.rules.tasks(), task.name(), &ChallengeRules::Task::name))
      return MakeError(*table.get("name"), "the task '", task.name(), "' is defined twice");
    ASSIGN_OR_RETURN(*task.mutable_title(), ReadTitle(table, task.name()));
    ASSIGN_OR_RETURN(*task.mutable_description(), ReadString(table, "description", ""));
    if (table.contains("description"))
      RETURN_IF_ERROR(Locate(*table.get("description"), CheckDescription(task.description())));
    ASSIGN_OR_RETURN(const std::string protocol_name, ReadString(table, "protocol"));
    const absl::StatusOr<const Protocol*> protocol = FindProtocol(protocol_name);
    RETURN_IF_ERROR(Locate(*table.get("protocol"), protocol.status()));
    ASSIGN_OR_RETURN(const toml::array* phases, ReadTables(table, "phases"));
    for (const toml::node& phase : *phases)
      RETURN_IF_ERROR(ReadPhase(table, *phase.as_table(), **protocol, task));
    *definition_.rules.add_tasks() = std::move(task);
    return absl::OkStatus();
  }

  // The rules and settings of `task_table` are defaults for its phases.
  absl::Status ReadPhase(const toml::table& task_table, const toml::table& table,
                         const Protocol& protocol, ChallengeRules::Task& task) {
    const std::string& challenge = definition_.rules.name();
    ASSIGN_OR_RETURN(const std::string name, ReadIdentifier(table));
    const std::string benchmark = store::FormatPhaseName(challenge, task.name(), name);
    if (std::ranges::contains(definition_.phases, benchmark, &PhaseDefinition::benchmark))
      return MakeError(*table.get("name"), "the benchmark ", benchmark, " is defined twice");
    task.add_phases(name);
    ErrorLocator locator{path_, benchmark, table.source().begin.line};

    RuleFlags rule_flags{.title = absl::StrCat(task.title(), ": ", name),
                         .description = task.description()};
    FlagParser rule_parser;
    rule_flags.Declare(rule_parser.command());
    RETURN_IF_ERROR(ReadFlags(task_table,
                              {"name", "title", "description", "protocol", "settings", "phases"},
                              rule_parser, locator));
    RETURN_IF_ERROR(ReadFlags(table, {"name", "reference", "settings"}, rule_parser, locator));

    ReferenceFlags reference_flags;
    FlagParser settings_parser;
    reference_flags.Declare(settings_parser.command());
    for (const toml::node* settings : {task_table.get("settings"), table.get("settings")}) {
      if (settings == nullptr) continue;
      if (!settings->is_table())
        return MakeError(*settings, "settings: expected a table, as in { downscale = 1 }");
      RETURN_IF_ERROR(ReadFlags(*settings->as_table(), {}, settings_parser, locator));
    }
    ASSIGN_OR_RETURN(const std::string reference, ReadString(table, "reference"));
    reference_flags.path = ResolvePath(reference);
    locator.phase_line = table.get("reference")->source().begin.line;
    const absl::StatusOr<ReferenceIndex> index =
        reference_flags.MakeIndexForProtocol(protocol.name);
    RETURN_IF_ERROR(locator(index.status()));

    const RuleChange change = [rule_flags, challenge,
                               &protocol](Rules& rules) -> absl::StatusOr<std::string> {
      const Rules before = rules;
      ResetRules(protocol, rules);
      rules.set_challenge(challenge);
      RETURN_IF_ERROR(rule_flags.ApplyTo(rules).status());
      return DescribeRuleChanges(before, rules);
    };
    definition_.phases.push_back({benchmark, *index, change, locator});
    return absl::OkStatus();
  }

  fs::path path_;
  ChallengeDefinition definition_;
};

}  // namespace

absl::StatusOr<ChallengeDefinition> ParseChallenge(std::string_view text, const fs::path& path) {
  try {
    return ChallengeFileReader(path).ReadChallenge(toml::parse(text));
  } catch (const toml::parse_error& error) {
    return MakeInputError(path.string(), ":", error.source().begin.line,
                          ": invalid TOML: ", std::string(error.description()));
  }
}

}  // namespace endoeval
