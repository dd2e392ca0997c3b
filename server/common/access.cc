#include "server/common/access.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "base/file_tree.h"
#include "base/sha256.h"
#include "base/text.h"
#include "datasets/flag_names.h"
#include "datasets/prediction_format.h"
#include "scoring/aggregation.h"
#include "server/common/admission.h"
#include "server/store/challenges.h"

namespace endoeval {
namespace {

bool CanView(const Principal& principal, const Rules& rules) {
  return principal.is_organiser || rules.members().empty() ||
         (principal.team.id != 0 && !principal.team.is_pending() &&
          absl::c_linear_search(rules.members(), principal.team.name));
}

std::vector<const SequenceInfo*> ListSequencesInScope(const LoadedBenchmark& benchmark,
                                                      const Scope& scope) {
  const absl::flat_hash_set<absl::string_view> private_names(
      benchmark.rules().private_sequences().begin(), benchmark.rules().private_sequences().end());
  std::vector<const SequenceInfo*> sequences;
  for (const SequenceInfo& sequence : benchmark.index().sequences()) {
    const bool is_in_split =
        private_names.empty() || private_names.contains(sequence.name()) == scope.is_final;
    if (is_in_split &&
        (scope.label.empty() || absl::c_linear_search(sequence.labels(), scope.label)))
      sequences.push_back(&sequence);
  }
  return sequences;
}

bool IsMetricVisible(const LoadedBenchmark& benchmark, const v1::Metric& metric) {
  return !benchmark.is_held_out() || !metric.secret();
}

void CopyRoundedMetric(const MetricMap& from, const v1::Metric& metric, MetricMap& to) {
  const auto found = from.find(metric.name());
  const double scale = std::pow(10, metric.decimals());
  // Adding 0.0 turns -0.0 into 0.0, because the sign would disclose more than the rounded value.
  if (found != from.end()) to[metric.name()] = std::round(found->second * scale) / scale + 0.0;
}

void AddSummary(const v1::Result& scoped_result, v1::Result& redacted) {
  for (const v1::Metric& metric : redacted.metric_descriptions())
    CopyRoundedMetric(scoped_result.metrics(), metric, *redacted.mutable_metrics());
  for (const v1::Corruption& corruption : scoped_result.corruptions()) {
    v1::Corruption& copy = *redacted.add_corruptions();
    copy.set_name(corruption.name());
    // The first metric is the primary metric of the task.
    CopyRoundedMetric(corruption.metrics(), redacted.metric_descriptions(0),
                      *copy.mutable_metrics());
  }
}

void AddDetail(const v1::Result& scoped_result, bool include_frames, v1::Result& redacted) {
  *redacted.mutable_metrics() = scoped_result.metrics();
  *redacted.mutable_corruptions() = scoped_result.corruptions();
  *redacted.mutable_severity_descriptions() = scoped_result.severity_descriptions();
  for (const v1::Sequence& sequence : scoped_result.sequences()) {
    v1::Sequence& copy = *redacted.add_sequences();
    copy.set_name(sequence.name());
    *copy.mutable_metrics() = sequence.metrics();
    if (include_frames) *copy.mutable_frames() = sequence.frames();
  }
}

}  // namespace

absl::StatusOr<Principal> Authenticate(Database& database, const std::string& token) {
  if (token.empty()) return Principal();
  return database.Read([&](Sql& sql) -> absl::StatusOr<Principal> {
    std::optional<store::Team> team = store::FindTeamByToken(sql, Sha256::ComputeDigest(token));
    if (!team)
      return absl::UnauthenticatedError(
          "the token is unknown or has been revoked; ask the organiser for a new one");
    return Principal{*std::move(team)};
  });
}

absl::Status RequireTeam(const Principal& principal) {
  if (principal.team.id != 0) return absl::OkStatus();
  return absl::UnauthenticatedError(
      "this operation requires your team's token: set ENDOEVAL_TOKEN, or run `endoeval login`");
}

absl::StatusOr<store::Team> FindExistingTeam(Sql& sql, const std::string& name) {
  std::optional<store::Team> team = store::FindTeam(sql, SanitizeText(name));
  if (!team)
    return MakeInputError("there is no team '", name, "'; `endoeval-server teams` lists them");
  return *std::move(team);
}

std::pair<std::string, int64_t> CreateToken(Sql& sql, const store::Team& team, absl::Time now) {
  const std::string token = "endoeval_" + GenerateRandomHex(24);
  return {token, store::AddToken(sql, team.id, Sha256::ComputeDigest(token), now)};
}

absl::StatusOr<store::Benchmark> FindVisibleBenchmarkRow(Sql& sql, const Principal& principal,
                                                         const std::string& name) {
  std::optional<store::Benchmark> row = store::FindBenchmark(sql, SanitizeText(name));
  if (!row || !CanView(principal, row->rules)) {
    std::vector<std::string> names;
    for (const store::Benchmark& other : store::ListAllBenchmarks(sql)) {
      if (CanView(principal, other.rules)) names.push_back(other.name);
    }
    return absl::NotFoundError(
        absl::StrCat("there is no benchmark '", SanitizeText(name.substr(0, 200)),
                     principal.is_organiser ? "'" : "' that is visible to you",
                     names.empty() ? "" : "; available: " + JoinTruncated(names)));
  }
  return *std::move(row);
}

absl::StatusOr<LoadedBenchmark> FindVisibleBenchmark(ReferenceLoader& references, Sql& sql,
                                                     const Principal& principal,
                                                     const std::string& name) {
  ASSIGN_OR_RETURN(store::Benchmark row, FindVisibleBenchmarkRow(sql, principal, name));
  ASSIGN_OR_RETURN(std::shared_ptr<Reference> reference,
                   references.LoadReference(row.reference_version));
  return LoadedBenchmark{std::move(row), std::move(reference)};
}

absl::StatusOr<LoadedBenchmark> FindVisibleBenchmark(ReferenceLoader& references,
                                                     Database& database, const Principal& principal,
                                                     const std::string& name) {
  return database.Read(
      [&](Sql& sql) { return FindVisibleBenchmark(references, sql, principal, name); });
}

std::vector<LoadedBenchmark> ListVisibleBenchmarks(ReferenceLoader& references, Sql& sql,
                                                   const Principal& principal) {
  std::vector<LoadedBenchmark> benchmarks;
  for (store::Benchmark& row : store::ListAllBenchmarks(sql)) {
    if (!CanView(principal, row.rules)) continue;
    if (auto reference = references.LoadReference(row.reference_version); reference.ok())
      benchmarks.push_back({std::move(row), *std::move(reference)});
  }
  return benchmarks;
}

bool IsPublic(const store::Submission& submission) {
  const v1::Submission& redacted = submission.proto;
  return redacted.state() == v1::Submission::SCORED && !redacted.private_() &&
         !redacted.withdrawn() && !redacted.hidden() && !redacted.disqualified();
}

bool CanView(const Principal& principal, const store::Submission& submission) {
  return principal.is_organiser || principal.team.id == submission.team_id || IsPublic(submission);
}

absl::StatusOr<Scope> GetScope(const LoadedBenchmark& benchmark, const Principal& principal,
                               const std::string& label, bool preview_final) {
  const bool is_final = benchmark.rules().revealed() || (preview_final && principal.is_organiser);
  if (label.empty()) return Scope{is_final, ""};
  const std::vector<std::string> labels = ListFilterLabels(benchmark, {is_final, ""});
  if (absl::c_linear_search(labels, label)) return Scope{is_final, label};
  return MakeInputError(benchmark.row.name, " has no filter '", SanitizeText(label.substr(0, 200)),
                        "'", labels.empty() ? "" : "; available: " + JoinTruncated(labels));
}

std::vector<std::string> ListFilterLabels(const LoadedBenchmark& benchmark, const Scope& scope) {
  if (benchmark.is_held_out()) return {};
  const std::vector<const SequenceInfo*> sequences =
      ListSequencesInScope(benchmark, {scope.is_final, ""});
  std::map<std::string, size_t> label_counts;
  for (const SequenceInfo* sequence : sequences) {
    for (const std::string& label : sequence->labels()) ++label_counts[label];
  }
  std::vector<std::string> labels;
  for (const auto& [label, count] : label_counts) {
    if (count < sequences.size()) labels.push_back(label);
  }
  return labels;
}

bool WithholdsScores(const LoadedBenchmark& benchmark, const Scope& scope) {
  return WithholdsScores(benchmark.rules()) && !scope.is_final;
}

bool WithholdsScores(const Rules& rules) {
  return rules.feedback() == v1::FEEDBACK_NONE && !rules.revealed();
}

absl::StatusOr<v1::Result> ComputeResultInScope(const LoadedBenchmark& benchmark,
                                                const Outcome& outcome, const Scope& scope) {
  absl::flat_hash_set<absl::string_view> names;
  for (const SequenceInfo* sequence : ListSequencesInScope(benchmark, scope))
    names.insert(sequence->name());
  return ComputeResultOver(outcome, [&](const std::string& name) { return names.contains(name); });
}

v1::Result RedactResult(const LoadedBenchmark& benchmark, const Outcome& outcome,
                        const v1::Result& scoped_result, bool is_owner) {
  v1::Result redacted;
  redacted.set_protocol(scoped_result.protocol());
  redacted.set_backend(scoped_result.backend());
  redacted.set_version(scoped_result.version());
  redacted.set_reference_digest(scoped_result.reference_digest());
  redacted.set_rank_by(benchmark.rules().rank_by());
  *redacted.mutable_settings() = scoped_result.settings();
  *redacted.mutable_options() = scoped_result.options();
  for (const v1::Metric& metric : scoped_result.metric_descriptions()) {
    if (IsMetricVisible(benchmark, metric)) *redacted.add_metric_descriptions() = metric;
  }
  if (benchmark.is_held_out()) {
    AddSummary(scoped_result, redacted);
  } else {
    AddDetail(scoped_result, benchmark.rules().feedback() == v1::FEEDBACK_FRAMES, redacted);
  }
  if (is_owner)
    *redacted.mutable_warnings() =
        benchmark.is_held_out() ? outcome.result().warnings() : scoped_result.warnings();
  return redacted;
}

v1::Result WithholdScores(const v1::Result& redacted) {
  v1::Result withheld;
  withheld.set_protocol(redacted.protocol());
  withheld.set_backend(redacted.backend());
  withheld.set_version(redacted.version());
  withheld.set_rank_by(redacted.rank_by());
  *withheld.mutable_settings() = redacted.settings();
  *withheld.mutable_options() = redacted.options();
  *withheld.mutable_metric_descriptions() = redacted.metric_descriptions();
  *withheld.mutable_warnings() = redacted.warnings();
  withheld.add_warnings(kWithheldText);
  return withheld;
}

v1::Interval RedactInterval(const LoadedBenchmark& benchmark, const v1::Metric& metric, double low,
                            double high) {
  const double scale = std::pow(10, metric.decimals() - 1);
  v1::Interval interval;
  interval.set_low(benchmark.is_held_out() ? std::floor(low * scale) / scale : low);
  interval.set_high(benchmark.is_held_out() ? std::ceil(high * scale) / scale : high);
  return interval;
}

v1::Submission RedactSubmission(const store::Submission& submission, const Principal& principal) {
  if (principal.is_organiser || principal.team.id == submission.team_id) return submission.proto;
  v1::Submission redacted;
  redacted.set_id(submission.id());
  redacted.set_benchmark(submission.proto.benchmark());
  redacted.set_team(submission.proto.team());
  *redacted.mutable_details() = submission.proto.details();
  *redacted.mutable_submitted() = submission.proto.submitted();
  redacted.set_state(submission.state());
  redacted.set_late(submission.proto.late());
  return redacted;
}

absl::StatusOr<v1::Benchmark> RedactBenchmark(const LoadedBenchmark& benchmark) {
  const Rules& rules = benchmark.rules();
  const ReferenceIndex& index = benchmark.index();
  v1::Benchmark redacted;
  redacted.set_name(benchmark.row.name);
  redacted.set_title(rules.title().empty() ? benchmark.row.name : rules.title());
  redacted.set_description(rules.description());
  redacted.set_protocol(index.protocol());
  *redacted.mutable_settings() = index.settings();
  ASSIGN_OR_RETURN(const MetricSet metric_set, CreateMetricSet(index));
  for (v1::Metric& metric : metric_set.GetDescriptors()) {
    if (IsMetricVisible(benchmark, metric)) *redacted.add_metrics() = std::move(metric);
  }
  redacted.set_rank_by(rules.rank_by());
  redacted.set_feedback(rules.feedback());
  if (rules.has_opens()) redacted.mutable_opens()->set_seconds(rules.opens());
  if (rules.has_closes()) redacted.mutable_closes()->set_seconds(rules.closes());
  redacted.set_grace_minutes(rules.grace_minutes());
  redacted.set_daily_quota(GetDailyQuota(rules));
  redacted.set_total_quota(GetTotalQuota(rules));
  redacted.set_members_only(!rules.members().empty());
  redacted.set_sequences(index.sequences_size());
  for (const SequenceInfo& sequence : index.sequences()) {
    redacted.set_frames(redacted.frames() + CountFrames(sequence));
  }
  redacted.set_private_sequences(rules.private_sequences_size());
  if (!WithholdsScores(rules)) redacted.set_reference_digest(index.digest());
  redacted.set_revealed(rules.revealed());
  *redacted.mutable_notices() = rules.notices();
  redacted.set_challenge(rules.challenge());
  for (std::string& name : ListRankingMetrics(rules)) redacted.add_ranking_metrics(std::move(name));
  redacted.set_open_after_reveal(rules.open_after_reveal());
  return redacted;
}

absl::StatusOr<v1::Challenge> FindRedactedChallenge(ReferenceLoader& references, Sql& sql,
                                                    const Principal& principal,
                                                    const std::string& name) {
  const std::optional<ChallengeRules> rules = store::FindChallenge(sql, SanitizeText(name));
  if (!rules)
    return absl::NotFoundError(
        absl::StrCat("there is no challenge '", SanitizeText(name.substr(0, 200)), "'"));
  v1::Challenge redacted;
  redacted.set_name(rules->name());
  redacted.set_title(rules->title());
  redacted.set_overview(rules->overview());
  redacted.set_terms(rules->terms());
  redacted.set_registration(rules->registration());
  const std::vector<LoadedBenchmark> benchmarks = ListVisibleBenchmarks(references, sql, principal);
  for (const ChallengeRules::Task& task : rules->tasks()) {
    v1::Challenge::Task copy;
    copy.set_name(task.name());
    copy.set_title(task.title());
    copy.set_description(task.description());
    for (const std::string& phase_name : task.phases()) {
      const auto benchmark =
          std::ranges::find(benchmarks, store::FormatPhaseName(name, task.name(), phase_name),
                            [](const LoadedBenchmark& loaded) { return loaded.row.name; });
      if (benchmark == benchmarks.end() || benchmark->rules().challenge() != name) continue;
      v1::Challenge::Phase& phase = *copy.add_phases();
      phase.set_name(phase_name);
      ASSIGN_OR_RETURN(*phase.mutable_benchmark(), RedactBenchmark(*benchmark));
    }
    if (!copy.phases().empty()) *redacted.add_tasks() = std::move(copy);
  }
  return redacted;
}

absl::StatusOr<v1::Manifest> RedactManifest(const LoadedBenchmark& benchmark, bool include_frames) {
  const ReferenceIndex& index = benchmark.index();
  ASSIGN_OR_RETURN(const MetricSet metric_set, CreateMetricSet(index));
  ASSIGN_OR_RETURN(const PredictionFormat format, GetPredictionFormat(metric_set));
  const FileMatchOptions& options = format.match_options;
  v1::Manifest redacted;
  for (const SequenceInfo& sequence : index.sequences()) {
    if (!include_frames) break;
    v1::Manifest::Sequence& copy = *redacted.add_sequences();
    copy.set_name(sequence.name());
    for (const int64_t row : sequence.rows()) copy.add_frames()->set_name(absl::StrCat(row));
    for (const double seconds : sequence.timestamps())
      copy.add_frames()->set_name(std::format("{}", seconds));
    for (int i = 0; i < sequence.frames_size() && !options.has_file_per_sequence(); ++i) {
      v1::Manifest::Frame& frame = *copy.add_frames();
      frame.set_name(sequence.frames(i).name());
      frame.set_width(sequence.frames(i).width());
      frame.set_height(sequence.frames(i).height());
    }
  }
  std::map<std::pair<int, int>, int> frame_counts;
  for (const SequenceInfo& sequence : index.sequences()) {
    for (const FrameInfo& frame : sequence.frames()) {
      if (format.content) ++frame_counts[{frame.width(), frame.height()}];
    }
  }
  for (const auto& [size, frame_count] : frame_counts) {
    v1::Manifest::Size& copy = *redacted.add_sizes();
    copy.set_width(size.first);
    copy.set_height(size.second);
    copy.set_frames(frame_count);
  }
  redacted.set_content(format.description);
  redacted.mutable_extensions()->Add(options.extensions.begin(), options.extensions.end());
  if (options.conditions.size() > 1)
    redacted.mutable_conditions()->Add(options.conditions.begin(), options.conditions.end());
  const SequenceInfo& first = index.sequences(0);
  redacted.set_example(
      JoinPath(JoinPath(options.conditions[0], first.name()), first.frames(0).name()) +
      options.extensions[0]);
  return redacted;
}

}  // namespace endoeval
