#include "server/submission/submission_catalog.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>

#include "proto/details.h"
#include "server/common/audit.h"
#include "server/common/data_loss.h"
#include "server/queue/job_queue.h"
#include "server/store/challenges.h"
#include "server/store/refusals.h"

namespace endoeval {
namespace {

struct VisibleSubmission {
  store::Submission submission;
  LoadedBenchmark benchmark;
};

absl::StatusOr<VisibleSubmission> FindVisibleSubmission(ReferenceLoader& references, Sql& sql,
                                                        const Principal& principal, int id) {
  absl::Status not_found =
      absl::NotFoundError(absl::StrCat("there is no submission ", id, " that is visible to you"));
  std::optional<store::Submission> submission = store::FindSubmission(sql, id);
  if (!submission || !CanView(principal, *submission)) return not_found;
  absl::StatusOr<LoadedBenchmark> benchmark =
      FindVisibleBenchmark(references, sql, principal, submission->proto.benchmark());
  if (!benchmark.ok()) return absl::IsNotFound(benchmark.status()) ? not_found : benchmark.status();
  return VisibleSubmission{*std::move(submission), *std::move(benchmark)};
}

enum class ResultDetail { kNone, kSequences, kFrames };

absl::StatusOr<SubmissionView> MakeSubmissionView(Sql& sql, const Principal& principal,
                                                  const LoadedBenchmark& benchmark,
                                                  const store::Submission& submission,
                                                  ResultDetail detail) {
  SubmissionView view{RedactSubmission(submission, principal), std::nullopt,
                      principal.team.id == submission.team_id};
  if (principal.is_organiser) {
    for (const int id : store::ListIdenticalSubmissions(sql, submission.id()))
      view.submission.add_identical_to(id);
  }
  if (submission.state() == v1::Submission::QUEUED) {
    const std::vector<int> queued_ids = store::ListQueuedIds(sql);
    view.submission.set_queue_position(static_cast<int>(
        1 + (std::ranges::find(queued_ids, submission.id()) - queued_ids.begin())));
  }
  if (submission.state() != v1::Submission::SCORED || detail == ResultDetail::kNone) return view;
  const bool include_frames =
      detail == ResultDetail::kFrames && benchmark.rules().feedback() == v1::FEEDBACK_FRAMES;
  const std::optional<Outcome> outcome =
      store::FindResult(sql, submission.id(), benchmark.row.reference_version.id, include_frames);
  if (!outcome) return MakeDamagedResultError(submission.id());
  ASSIGN_OR_RETURN(const Scope scope, GetScope(benchmark, principal));
  ASSIGN_OR_RETURN(const v1::Result scoped_result,
                   ComputeResultInScope(benchmark, *outcome, scope));
  view.result = RedactResult(benchmark, *outcome, scoped_result, view.is_owner);
  if (WithholdsScores(benchmark, scope) && !principal.is_organiser)
    view.result = WithholdScores(*view.result);
  *view.submission.mutable_metrics() = view.result->metrics();
  return view;
}

// True if `change` alters at most the description and the links of `submission`.
bool ChangesOnlyDescription(const v1::Submission& submission, const SubmissionChange& change) {
  v1::Details details = change.details.value_or(submission.details());
  details.set_description(submission.details().description());
  *details.mutable_links() = submission.details().links();
  return !change.is_private && !change.withdrawn && !change.is_final &&
         google::protobuf::util::MessageDifferencer::Equals(details, submission.details());
}

}  // namespace

absl::StatusOr<LoadedBenchmark> SubmissionCatalog::FindBenchmark(const Principal& principal,
                                                                 const std::string& name) {
  return FindVisibleBenchmark(references_, database_, principal, name);
}

absl::StatusOr<std::vector<v1::Benchmark>> SubmissionCatalog::ListBenchmarks(
    const Principal& principal) {
  return database_.Read([&](Sql& sql) -> absl::StatusOr<std::vector<v1::Benchmark>> {
    const std::vector<LoadedBenchmark> benchmarks =
        ListVisibleBenchmarks(references_, sql, principal);
    const std::vector<store::Submission> history =
        store::ListSubmissionsByTeam(sql, principal.team.id);
    std::vector<v1::Benchmark> list;
    for (const LoadedBenchmark& benchmark : benchmarks) {
      ASSIGN_OR_RETURN(list.emplace_back(), RedactBenchmark(benchmark));
      if (principal.team.id == 0) continue;
      v1::Quota& quota = *list.back().mutable_quota();
      if (CheckEligibility(principal.team, benchmark.row).ok()) {
        quota = ComputeRemainingQuota(benchmark.row, principal.team, history, clock_());
      } else {
        quota.set_left_in_total(0);
        quota.set_total_limit(0);
      }
    }
    return list;
  });
}

absl::StatusOr<SubmissionView> SubmissionCatalog::ViewSubmission(const Principal& principal, int id,
                                                                 bool include_result) {
  return database_.Read([&](Sql& sql) -> absl::StatusOr<SubmissionView> {
    ASSIGN_OR_RETURN(VisibleSubmission visible,
                     FindVisibleSubmission(references_, sql, principal, id));
    ASSIGN_OR_RETURN(
        SubmissionView view,
        MakeSubmissionView(sql, principal, visible.benchmark, visible.submission,
                           include_result ? ResultDetail::kFrames : ResultDetail::kNone));
    view.benchmark = std::move(visible.benchmark);
    return view;
  });
}

absl::StatusOr<std::vector<v1::Submission>> SubmissionCatalog::ListSubmissions(
    const Principal& principal, const SubmissionFilter& filter) {
  return database_.Read([&](Sql& sql) -> absl::StatusOr<std::vector<v1::Submission>> {
    std::map<int64_t, LoadedBenchmark> benchmarks;
    if (filter.benchmark.empty()) {
      for (LoadedBenchmark& loaded : ListVisibleBenchmarks(references_, sql, principal))
        benchmarks[loaded.row.id] = std::move(loaded);
    } else {
      ASSIGN_OR_RETURN(LoadedBenchmark loaded,
                       FindVisibleBenchmark(references_, sql, principal, filter.benchmark));
      benchmarks[loaded.row.id] = std::move(loaded);
    }
    std::vector<store::Submission> submissions;
    if (filter.team.empty()) {
      for (const auto& [id, loaded] : benchmarks)
        submissions.append_range(store::ListSubmissionsByBenchmark(sql, id));
      std::ranges::sort(submissions, {}, &store::Submission::id);
    } else {
      ASSIGN_OR_RETURN(const store::Team team, FindExistingTeam(sql, filter.team));
      submissions = store::ListSubmissionsByTeam(sql, team.id);
    }
    std::vector<v1::Submission> list;
    for (const store::Submission& submission : submissions) {
      if (!benchmarks.contains(submission.benchmark_id) || !CanView(principal, submission) ||
          (!filter.method.empty() && submission.proto.details().method() != filter.method))
        continue;
      absl::StatusOr<SubmissionView> view =
          MakeSubmissionView(sql, principal, benchmarks.at(submission.benchmark_id), submission,
                             ResultDetail::kSequences);
      if (absl::IsDataLoss(view.status())) {
        list.emplace_back(RedactSubmission(submission, principal))
            .set_message(std::string(view.status().message()));
        continue;
      }
      RETURN_IF_ERROR(view.status());
      list.push_back(std::move(view->submission));
    }
    return list;
  });
}

absl::StatusOr<std::vector<v1::Refusal>> SubmissionCatalog::ListRefusals(const Principal& principal,
                                                                         const std::string& team) {
  if (!principal.is_organiser) RETURN_IF_ERROR(RequireTeam(principal));
  return database_.Read([&](Sql& sql) -> absl::StatusOr<std::vector<v1::Refusal>> {
    if (!principal.is_organiser || team.empty()) return store::ListRefusals(sql, principal.team.id);
    ASSIGN_OR_RETURN(const store::Team selected, FindExistingTeam(sql, team));
    return store::ListRefusals(sql, selected.id);
  });
}

absl::StatusOr<std::vector<v1::Challenge>> SubmissionCatalog::ListChallenges(
    const Principal& principal) {
  return database_.Read([&](Sql& sql) -> absl::StatusOr<std::vector<v1::Challenge>> {
    std::vector<v1::Challenge> challenges;
    for (const ChallengeRules& rules : store::ListChallenges(sql)) {
      ASSIGN_OR_RETURN(challenges.emplace_back(),
                       FindRedactedChallenge(references_, sql, principal, rules.name()));
    }
    return challenges;
  });
}

absl::StatusOr<v1::Challenge> SubmissionCatalog::FindChallenge(const Principal& principal,
                                                               const std::string& name) {
  return database_.Read(
      [&](Sql& sql) { return FindRedactedChallenge(references_, sql, principal, name); });
}

absl::StatusOr<std::map<v1::Refusal::Cause, int64_t>> SubmissionCatalog::CountRefusals() {
  return database_.Fetch(store::CountRefusals);
}

absl::StatusOr<std::map<v1::Submission::State, int64_t>> SubmissionCatalog::CountSubmissions() {
  return database_.Fetch([](Sql& sql) {
    std::map<v1::Submission::State, int64_t> counts;
    for (int number = v1::Submission::State_MIN; number <= v1::Submission::State_MAX; ++number) {
      const auto state = static_cast<v1::Submission::State>(number);
      counts[state] = store::CountSubmissionsInState(sql, state);
    }
    return counts;
  });
}

absl::Status SubmissionCatalog::CancelSubmission(const Principal& principal, int id) {
  if (!principal.is_organiser) RETURN_IF_ERROR(RequireTeam(principal));
  absl::Status status = database_.Write([&](Sql& sql) {
    const std::optional<store::Submission> submission = store::FindSubmission(sql, id);
    if (!submission || (!principal.is_organiser && submission->team_id != principal.team.id))
      return absl::NotFoundError(
          absl::StrCat("there is no submission ", id, " that you can cancel"));
    if (submission->state() == v1::Submission::FAILED) return absl::OkStatus();  // Idempotent.
    if (!submission->is_pending())
      return MakeInputError("submission ", id, " has already finished");
    FailSubmission(sql, *submission,
                   principal.is_organiser ? "cancelled by the organiser" : "cancelled by its team");
    if (principal.is_organiser)
      RecordAuditEvent(sql, clock_(),
                       absl::StrCat("cancelled submission ", id, " of ", submission->proto.team()));
    return absl::OkStatus();
  });
  submission_updated_.NotifyAll();
  return status;
}

absl::Status SubmissionCatalog::ChangeSubmission(const Principal& principal, int id,
                                                 const SubmissionChange& change) {
  RETURN_IF_ERROR(RequireTeam(principal));
  if (change.details) RETURN_IF_ERROR(CheckDetails(*change.details));
  return database_.Write([&](Sql& sql) -> absl::Status {
    ASSIGN_OR_RETURN(VisibleSubmission visible,
                     FindVisibleSubmission(references_, sql, principal, id));
    store::Submission& submission = visible.submission;
    if (submission.team_id != principal.team.id)
      return MakePermissionError("submission ", id, " belongs to another team");
    v1::Submission& proto = submission.proto;
    if (visible.benchmark.rules().revealed() &&
        (proto.late() ? change.is_final.has_value() : !ChangesOnlyDescription(proto, change)))
      return MakePermissionError(visible.benchmark.row.name,
                                 " has ended: its final standings are published, and only an "
                                 "entry's description and links can change");
    if (change.details) store::UpdateDetails(sql, id, *change.details);
    proto.set_private_(change.is_private.value_or(proto.private_()));
    proto.set_withdrawn(change.withdrawn.value_or(proto.withdrawn()));
    // The organiser can undo hiding, so it does not clear the team's final selection.
    const bool is_eligible = submission.is_charged() && !proto.private_() && !proto.withdrawn();
    if (change.is_final.value_or(false)) {
      if (!is_eligible || proto.hidden())
        return MakeInputError(
            "submission ", id,
            " cannot be final: it must be a public entry, and not withdrawn or hidden");
      for (store::Submission& other : store::ListSubmissionsByTeam(sql, submission.team_id)) {
        if (other.benchmark_id != submission.benchmark_id || !other.proto.final()) continue;
        other.proto.set_final(false);
        store::UpdateSubmission(sql, other);
      }
    }
    proto.set_final(is_eligible && change.is_final.value_or(proto.final()));
    store::UpdateSubmission(sql, submission);
    store::IncrementRevision(sql, submission.benchmark_id);
    return absl::OkStatus();
  });
}

}  // namespace endoeval
