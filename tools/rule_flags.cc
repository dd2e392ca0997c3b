#include "tools/rule_flags.h"

#include <ranges>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "report/text_table.h"
#include "server/common/admission.h"

namespace endoeval {
namespace {

// Returns Unix seconds, or nullopt for "never". A time without a zone is ambiguous, and is
// rejected.
absl::StatusOr<std::optional<int64_t>> ParseTime(const char* flag, const std::string& text) {
  if (text == "never") return std::nullopt;
  if (text == "now") return absl::ToUnixSeconds(absl::Now());
  absl::Time time;
  for (const char* format :
       {"%Y-%m-%dT%H:%M:%S%Ez", "%Y-%m-%dT%H:%M%Ez", "%Y-%m-%d %H:%M:%S%Ez", "%Y-%m-%d %H:%M%Ez"}) {
    const bool is_parsed = absl::ParseTime(format, text, &time, nullptr);
    if (is_parsed && time >= absl::UnixEpoch() && time < absl::FromUnixSeconds(int64_t{1} << 37))
      return absl::ToUnixSeconds(time);
  }
  return MakeInputError(flag,
                        ": expected a time with its zone, such as 2027-09-01T23:59Z or "
                        "2027-09-01T23:59-12:00, or 'never'; got '",
                        text, "'");
}

std::string FormatOptionalTime(bool is_set, int64_t seconds) {
  return is_set ? absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromUnixSeconds(seconds),
                                   absl::UTCTimeZone())
                : "never";
}

std::vector<std::pair<std::string, std::string>> FormatRuleValues(const Rules& rules) {
  const auto format_quota = [](int limit) { return limit > 0 ? absl::StrCat(limit) : "no limit"; };
  const auto format_list = [](const auto& names, const char* placeholder) {
    return names.empty() ? placeholder : absl::StrJoin(names, ", ");
  };
  return {{"title", rules.title()},
          {"description", rules.description()},
          {"feedback",
           absl::AsciiStrToLower(v1::Feedback_Name(rules.feedback()).substr(sizeof "FEEDBACK"))},
          {"rank-by", absl::StrJoin(ListRankingMetrics(rules), ", ")},
          {"opens", rules.has_opens() ? FormatOptionalTime(true, rules.opens()) : "immediately"},
          {"closes", FormatOptionalTime(rules.has_closes(), rules.closes())},
          {"grace", absl::StrCat(rules.grace_minutes(), " minutes")},
          {"daily-quota", format_quota(GetDailyQuota(rules))},
          {"total-quota", format_quota(GetTotalQuota(rules))},
          {"members", format_list(rules.members(), "anyone")},
          {"private", format_list(rules.private_sequences(), "none")},
          {"after-reveal", rules.open_after_reveal() ? "open" : "closed"},
          {"challenge", rules.challenge().empty() ? "none" : rules.challenge()},
          {"revealed", rules.revealed() ? "yes" : "no"}};
}

}  // namespace

void RuleFlags::Declare(Command command) {
  const auto add_rule_flag = [&](const std::string& name, Command::Target target,
                                 const std::string& help) {
    return command.AddOption(name, target, help).SetGroup("Rules");
  };
  add_rule_flag("--title", &title, "The title on the web pages").SetValueName("TEXT");
  add_rule_flag("--description", &description, "The description on the web pages, as plain text")
      .SetValueName("TEXT");
  add_rule_flag(
      "--feedback", &feedback,
      "The detail that teams see; only summary (the default) and none keep the reference secret")
      .SetChoices({"none", "summary", "sequences", "frames"});
  add_rule_flag(
      "--rank-by", &rank_by,
      "The ranking metric (default: the protocol's); with several, the mean of the ranks decides")
      .SetValueName("METRIC,METRIC");
  add_rule_flag("--opens", &opens, "The opening time, such as 2027-06-01T00:00Z, or now")
      .SetValueName("TIME");
  add_rule_flag("--closes", &closes,
                "The closing time, such as 2027-09-01T23:59-12:00, or now, or never")
      .SetValueName("TIME");
  add_rule_flag("--grace", &grace_minutes,
                "Time after --closes in which an upload may finish (default 60)")
      .SetValueName("MINUTES");
  add_rule_flag("--after-reveal", &after_reveal,
                "Whether late submissions, which are ranked apart, are accepted (default closed)")
      .SetChoices({"open", "closed"});
  add_rule_flag("--daily-quota", &daily_quota,
                "Submissions per team and day; 0 is unlimited (default 10 if held out)")
      .SetValueName("N");
  add_rule_flag("--total-quota", &total_quota,
                "Submissions per team in total; 0 is unlimited (default 100 if held out)")
      .SetValueName("N");
  add_rule_flag("--member", &members,
                "Restrict the benchmark to these teams; repeatable, and replaces the list")
      .SetValueName("TEAM");
  add_rule_flag("--public", &is_public, "Make the benchmark visible to anyone (the default)");
  add_rule_flag(
      "--private", &private_sequences,
      "Sequences that count only in the final standings, or none; replaces the list (default: "
      "half, if held out and with --closes)")
      .SetValueName("SEQ,SEQ");
  add_rule_flag("--no-private", &no_private, "The same as --private none");
}

absl::StatusOr<std::string> RuleFlags::ApplyTo(Rules& rules) const {
  if ((is_public && !members.empty()) || (no_private && !private_sequences.empty())) {
    return MakeInputError(
        "--public cannot be combined with --member, nor --no-private with --private");
  }
  const Rules before = rules;
  if (title) rules.set_title(*title);
  if (description) rules.set_description(*description);
  if (v1::Feedback level{};
      feedback && v1::Feedback_Parse("FEEDBACK_" + absl::AsciiStrToUpper(*feedback), &level))
    rules.set_feedback(level);
  if (rank_by) {
    const std::vector<std::string> metrics = absl::StrSplit(SanitizeText(*rank_by), ',');
    rules.set_rank_by(metrics[0]);
    rules.mutable_further_rank_by()->Assign(metrics.begin() + 1, metrics.end());
  }
  if (after_reveal) rules.set_open_after_reveal(*after_reveal == "open");
  if (opens) {
    if (*opens == "never") return MakeInputError("--opens: expected a time or 'now', got 'never'");
    ASSIGN_OR_RETURN(const std::optional<int64_t> time,
                     ParseTime("--opens", *opens == "now" ? "never" : *opens));
    time ? rules.set_opens(*time) : rules.clear_opens();
  }
  if (closes) {
    ASSIGN_OR_RETURN(const std::optional<int64_t> time, ParseTime("--closes", *closes));
    time ? rules.set_closes(*time) : rules.clear_closes();
  }
  if (grace_minutes) rules.set_grace_minutes(*grace_minutes);
  if (daily_quota) rules.set_daily_quota(*daily_quota);
  if (total_quota) rules.set_total_quota(*total_quota);
  if (is_public || !members.empty())
    rules.mutable_members()->Assign(members.begin(), members.end());
  if (no_private || !private_sequences.empty()) {
    std::set<std::string> names =
        absl::StrSplit(absl::StrJoin(private_sequences, ","), ',', absl::SkipEmpty());
    if (names.empty() && !no_private) return MakeInputError("--private names no sequence");
    if (names == std::set<std::string>{"none"}) names.clear();
    rules.mutable_private_sequences()->Assign(names.begin(), names.end());
    rules.set_has_explicit_private(true);
  }
  return DescribeRuleChanges(before, rules);
}

std::string DescribeRuleChanges(const Rules& before, const Rules& after) {
  std::vector<std::string> changes;
  for (const auto& [old_rule, rule] :
       std::views::zip(FormatRuleValues(before), FormatRuleValues(after))) {
    if (rule != old_rule) changes.push_back(absl::StrCat(rule.first, " ", rule.second));
  }
  return absl::StrJoin(changes, "; ");
}

std::string FormatRules(const Rules& rules) {
  TextTable table;
  for (const auto& [name, value] : FormatRuleValues(rules)) table.rows.push_back({name, value});
  return table.FormatText();
}

}  // namespace endoeval
