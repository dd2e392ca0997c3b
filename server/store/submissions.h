// The tables of submissions, which also form the job queue, and of their results.
#pragma once

#include "endoeval/v1/challenge.pb.h"
#include "endoeval/v1/upload.pb.h"
#include "scoring/outcome.pb.h"
#include "server/store/records.h"

namespace endoeval::store {

struct Submission {
  v1::Submission proto;  // `metrics` and `queue_position` are unset.
  int64_t team_id = 0;
  int64_t benchmark_id = 0;
  std::string content_digest;
  bool check_only = false;
  // Incremented by every claim, to distinguish a stale result from the current one.
  int attempt_count = 0;
  int failure_count = 0;  // The attempts that count towards kMaxFailureCount.
  std::string worker;
  absl::Time lease_expiry = absl::UnixEpoch();
  bool is_baseline = false;

  int id() const { return proto.id(); }
  v1::Submission::State state() const { return proto.state(); }
  absl::Time submitted() const {
    return absl::FromUnixSeconds(proto.submitted().seconds()) +
           absl::Nanoseconds(proto.submitted().nanos());
  }
  bool is_pending() const {
    return state() == v1::Submission::QUEUED || state() == v1::Submission::RUNNING;
  }
  // True if it has started, and has yielded its worker to another job.
  bool is_paused() const { return state() == v1::Submission::QUEUED && proto.frames_total() > 0; }
  // True if it counts against the quota.
  bool is_charged() const {
    return !check_only && (is_pending() || state() == v1::Submission::SCORED);
  }
};

// Returns a digest of the files' contents alone, regardless of their names and order.
std::string ComputeFilesDigest(const v1::FileList& files);

// Returns the id of the new submission.
int AddSubmission(Sql& sql, const Submission& submission, const v1::FileList& files,
                  absl::Time now);
// Stores the flags, state, progress and lease.
void UpdateSubmission(Sql& sql, const Submission& submission);
void UpdateDetails(Sql& sql, int64_t id, const v1::Details& details);

// All lists are in ascending order of id.
std::optional<Submission> FindSubmission(Sql& sql, int64_t id);
std::vector<Submission> ListSubmissionsByTeam(Sql& sql, int64_t team_id);
std::vector<Submission> ListSubmissionsByBenchmark(Sql& sql, int64_t benchmark_id);
std::vector<Submission> ListSubmissionsByState(Sql& sql, v1::Submission::State state);
int64_t CountSubmissionsInState(Sql& sql, v1::Submission::State state);
// Returns the ids of the first 10 submissions of other teams that have the same files as
// submission `id`. Checks are ignored.
std::vector<int> ListIdenticalSubmissions(Sql& sql, int64_t id);
// Returns nullopt if the list is damaged.
std::optional<v1::FileList> FindSubmissionFiles(Sql& sql, int64_t id);

// Returns the ids of the queued submissions in scheduling order: round-robin across teams and,
// within a team, unstarted jobs before paused ones.
std::vector<int> ListQueuedIds(Sql& sql);
// Renews the leases of the running and paused submissions of `worker`.
void RenewLeases(Sql& sql, const std::string& worker, absl::Time lease_expiry);
void MarkTeamServed(Sql& sql, int64_t team_id);

void AddResult(Sql& sql, int64_t submission_id, int64_t version_id, const Outcome& outcome);
// If `include_frames` is false, loads the summary, which has no per-frame values. Returns nullopt
// if the result is absent or damaged.
std::optional<Outcome> FindResult(Sql& sql, int64_t submission_id, int64_t version_id,
                                  bool include_frames);
bool IsResultIntact(Sql& sql, int64_t submission_id, int64_t version_id);
void DeleteResult(Sql& sql, int64_t submission_id, int64_t version_id);
// Returns the ids of the current and past reference versions for which the submission has a result,
// oldest first.
std::vector<int64_t> ListScoredVersions(Sql& sql, int64_t submission_id);
// Also true for a submission that a rescore dropped, because a later rescore may restore it.
bool WasScored(Sql& sql, const Submission& submission);

}  // namespace endoeval::store
