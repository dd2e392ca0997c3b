#include "server/admin/rules.h"

#include <algorithm>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/sha256.h"
#include "base/text.h"
#include "datasets/flag_names.h"
#include "proto/details.h"
#include "server/admin/exposure.h"
#include "server/common/access.h"
#include "server/common/audit.h"

namespace endoeval {
namespace {

absl::Status CheckPrivateSequences(const Rules& rules, const ReferenceIndex& index) {
  std::set<std::string> unmatched(rules.private_sequences().begin(),
                                  rules.private_sequences().end());
  bool has_public = false, has_private = unmatched.empty();
  std::vector<std::string> names;
  for (const SequenceInfo& sequence : index.sequences()) {
    // Valid pixel counts are unknown until the reference is prepared.
    const bool is_scorable = index.digest().empty() ||
                             std::any_of(sequence.frames().begin(), sequence.frames().end(),
                                         [](const FrameInfo& frame) { return frame.valid() > 0; });
    (unmatched.erase(sequence.name()) > 0 ? has_private : has_public) |= is_scorable;
    names.push_back(sequence.name());
  }
  if (!unmatched.empty())
    return MakeInputError("--private: unknown sequence ", *unmatched.begin(),
                          "; the sequences are ", JoinTruncated(names));
  if (!has_public || !has_private)
    return MakeInputError(
        "--private must leave at least one public and one private sequence with valid frames");
  return absl::OkStatus();
}

bool HasScores(Sql& sql, const store::Benchmark& benchmark) {
  return absl::c_any_of(
      store::ListSubmissionsByBenchmark(sql, benchmark.id),
      [&](const store::Submission& submission) { return store::WasScored(sql, submission); });
}

absl::Status ValidateRuleChange(Sql& sql, const LoadedBenchmark& benchmark, const Rules& before) {
  const Rules& rules = benchmark.rules();
  const std::string& name = benchmark.row.name;
  ASSIGN_OR_RETURN(const Exposures accepted,
                   FindExposures(sql, name, before, *benchmark.reference));
  ASSIGN_OR_RETURN(Exposures exposures, FindExposures(sql, name, rules, *benchmark.reference));
  exposures.insert_range(exposures.begin(), CompareRules(before, rules));
  const bool is_split_changed =
      !absl::c_equal(before.private_sequences(), rules.private_sequences());
  if (before.revealed() &&
      (is_split_changed || ListRankingMetrics(before) != ListRankingMetrics(rules))) {
    exposures.emplace_back("rewrite the final standings, which are already published");
  } else if (is_split_changed && before.feedback() != v1::FEEDBACK_NONE &&
             HasScores(sql, benchmark.row)) {
    exposures.emplace_back(
        "move sequences between public and private, so that anyone can derive their scores from "
        "the leaderboards before and after the change");
  }
  return RejectExposures(std::move(exposures), accepted);
}

absl::Status CheckEnded(Sql& sql, const store::Benchmark& benchmark, bool close_now,
                        absl::Time now) {
  const Rules& rules = benchmark.rules;
  const absl::Time end_time = rules.has_closes() ? absl::FromUnixSeconds(rules.closes()) +
                                                       absl::Minutes(rules.grace_minutes())
                                                 : absl::InfiniteFuture();
  if (now < end_time && !close_now) {
    return MakeInputError(
        benchmark.name, " is still open",
        rules.has_closes() ? " to uploads until " + FormatExactTime(end_time) + "; wait, or" : ";",
        " pass --close-now");
  }
  const auto pending_count =
      std::ranges::count_if(store::ListSubmissionsByBenchmark(sql, benchmark.id),
                            [](const store::Submission& submission) {
                              return submission.is_pending() && submission.is_charged();
                            });
  if (pending_count == 0) return absl::OkStatus();
  return MakeInputError(benchmark.name, " has ", FormatCount(pending_count, "submission"),
                        " still to score; wait until the queue is empty");
}

}  // namespace

absl::Status CheckIdentifier(const std::string& subject, const std::string& name) {
  RETURN_IF_ERROR(CheckName(subject, name));
  // In a URL, an extension selects an export format.
  const auto is_allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  if (std::ranges::all_of(name, is_allowed) && absl::ascii_isalnum(name[0]) &&
      !name.ends_with(".json") && !name.ends_with(".csv") && !name.ends_with(".tex")) {
    return absl::OkStatus();
  }
  return MakeInputError(subject,
                        " must consist of letters, digits, '-', '_' and '.', begin with a letter "
                        "or digit, and not end in .json, .csv or .tex; got '",
                        name, "'. A title accepts any text.");
}

absl::Status CheckRules(const Rules& rules, const ReferenceIndex& index) {
  if (!rules.title().empty()) RETURN_IF_ERROR(CheckName("the title", rules.title()));
  RETURN_IF_ERROR(CheckDescription(rules.description()));
  ASSIGN_OR_RETURN(const MetricSet metric_set, CreateMetricSet(index));
  const std::vector<std::string> ranking_metrics = ListRankingMetrics(rules);
  for (const std::string& metric : ranking_metrics) {
    RETURN_IF_ERROR(metric_set.CheckRankBy(metric));
    if (std::ranges::count(ranking_metrics, metric) > 1)
      return MakeInputError("--rank-by names ", metric, " twice");
  }
  for (const std::string& member : rules.members())
    RETURN_IF_ERROR(CheckName("a member's name", member));
  if (rules.has_opens() && rules.has_closes() && rules.opens() >= rules.closes())
    return MakeInputError("--opens must be before --closes");
  if (rules.daily_quota() < 0 || rules.total_quota() < 0 || rules.grace_minutes() < 0) {
    return MakeInputError("--daily-quota, --total-quota and --grace must not be negative, got ",
                          rules.daily_quota(), ", ", rules.total_quota(), " and ",
                          rules.grace_minutes(), "; a quota of 0 is unlimited");
  }
  return CheckPrivateSequences(rules, index);
}

absl::StatusOr<Rules> MakeRules(const std::string& name, const ReferenceIndex& index,
                                const RuleChange& change) {
  RETURN_IF_ERROR(CheckIdentifier("the benchmark's name", name));
  ASSIGN_OR_RETURN(const Protocol* protocol, FindProtocol(index.protocol()));
  Rules rules;
  rules.set_rank_by(protocol->rank_by);
  rules.set_grace_minutes(kDefaultGraceMinutes);
  rules.set_seed(std::stoull(GenerateRandomHex(8), nullptr, 16));
  RETURN_IF_ERROR(change(rules).status());
  RETURN_IF_ERROR(CheckRules(rules, index));
  return rules;
}

absl::StatusOr<std::string> ApplyRuleChange(ReferenceLoader& references, Sql& sql,
                                            const std::string& name, const RuleChange& change,
                                            bool force, absl::Time now) {
  ASSIGN_OR_RETURN(LoadedBenchmark benchmark,
                   FindVisibleBenchmark(references, sql, Principal::MakeOrganiser(), name));
  const Rules before = benchmark.rules();
  Rules& rules = benchmark.row.rules;
  ASSIGN_OR_RETURN(std::string description, change(rules));
  if (NeedsDefaultSplit(rules) && !NeedsDefaultSplit(before) && !HasScores(sql, benchmark.row)) {
    RETURN_IF_ERROR(ChooseDefaultSplit(sql, name, *benchmark.reference, rules));
    if (!rules.private_sequences().empty())
      absl::StrAppend(&description, "; private ", absl::StrJoin(rules.private_sequences(), ", "));
  }
  RETURN_IF_ERROR(CheckRules(benchmark.rules(), benchmark.index()));
  if (!force && !description.empty()) RETURN_IF_ERROR(ValidateRuleChange(sql, benchmark, before));
  store::UpdateBenchmark(sql, benchmark.row);
  if (!description.empty())
    RecordAuditEvent(
        sql, now,
        absl::StrCat("configured ", name, ": ", description, force ? ", by --force" : ""));
  return description;
}

absl::StatusOr<Rules> RuleEditor::ConfigureBenchmark(const std::string& name,
                                                     const RuleChange& change, bool force) {
  return database_.Write([&](Sql& sql) -> absl::StatusOr<Rules> {
    RETURN_IF_ERROR(ApplyRuleChange(references_, sql, name, change, force, clock_()).status());
    return store::FindBenchmark(sql, name)->rules;
  });
}

absl::Status RuleEditor::RevealBenchmark(const std::string& name, bool close_now, bool force) {
  return database_.Write([&](Sql& sql) { return RevealBenchmarks(sql, {name}, close_now, force); });
}

absl::Status RuleEditor::RevealChallenge(const std::string& name, bool close_now, bool force) {
  return database_.Write([&](Sql& sql) {
    std::vector<std::string> names;
    for (const store::Benchmark& benchmark : store::ListAllBenchmarks(sql)) {
      if (!name.empty() && benchmark.rules.challenge() == name) names.push_back(benchmark.name);
    }
    return names.empty() ? MakeInputError("there is no challenge '", name, "'")
                         : RevealBenchmarks(sql, names, close_now, force);
  });
}

absl::Status RuleEditor::RevealBenchmarks(Sql& sql, const std::vector<std::string>& names,
                                          bool close_now, bool force) {
  std::vector<std::pair<LoadedBenchmark, Exposures>> revealed;
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(LoadedBenchmark benchmark,
                     FindVisibleBenchmark(references_, sql, Principal::MakeOrganiser(), name));
    if (benchmark.rules().revealed()) continue;
    RETURN_IF_ERROR(CheckEnded(sql, benchmark.row, close_now, clock_()));
    ASSIGN_OR_RETURN(Exposures accepted,
                     FindExposures(sql, name, benchmark.rules(), *benchmark.reference));
    benchmark.row.rules.set_revealed(true);
    store::UpdateBenchmark(sql, benchmark.row);
    RecordAuditEvent(sql, clock_(), "revealed " + name);
    revealed.emplace_back(std::move(benchmark), std::move(accepted));
  }
  // Checked last, because benchmarks that are revealed together may share private frames.
  for (const auto& [benchmark, accepted] : revealed) {
    ASSIGN_OR_RETURN(Exposures exposures, FindExposures(sql, benchmark.row.name, benchmark.rules(),
                                                        *benchmark.reference));
    if (!force) RETURN_IF_ERROR(RejectExposures(std::move(exposures), accepted));
  }
  return absl::OkStatus();
}

}  // namespace endoeval
